"""The feature layouts of the `spatial` and `vector` observations, and their Rust writers."""

from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

import royalesim
from royalegym.action.placement import compute_legal_zones
from royalegym.protocol import BLUE, RED, Arena, DeployRules, Placement
from royalesim.catalogue import NO_DEPLOY_CELL, WATER_CELL
from royalesim.kernels import Kernel, create_kernel, get_field_offsets
from royalesim.validation import require_bool, validate_integer

MAX_ROWS = 4096


class VectorField(NamedTuple):
    """A named range of `size` consecutive elements of the `vector` observation."""

    key: str
    size: int
    doc: str = ""
    fair: bool = True
    """Whether a player can see this feature. A hidden one is added only by a `Reveal` option."""


def get_vector_fields(kernel: Kernel) -> list[VectorField]:
    """Returns the features that the Rust routine `kernel` writes to the `vector` observation."""
    fields = kernel.layout.fields
    return [VectorField(field.key, field.size, field.doc, field.fair) for field in fields]


@dataclass(frozen=True)
class Reveal:
    """Selects hidden information to include in an observation, for experiments.

    A policy that is trained with an option also needs that option in order to play.
    `enemy_elixir` replaces the counted enemy elixir with the true value. The other options add
    data: the enemy's hand, next card, deck, spell target positions and invisible units.
    """

    enemy_elixir: bool = False
    enemy_hand: bool = False
    enemy_next_card: bool = False
    enemy_deck: bool = False
    enemy_spell_aim: bool = False
    enemy_invisible: bool = False

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require_bool(value, name)

    def as_dict(self) -> dict[str, bool]:
        """Returns a dict from each `Reveal` option's name to whether it is enabled."""
        return asdict(self)

    @classmethod
    def from_value(cls, value: Reveal | dict[str, bool] | None) -> Reveal:
        """Returns `value` as a `Reveal`. A dict sets options by name, and `None` enables none."""
        return value if isinstance(value, Reveal) else cls(**(value or {}))


@dataclass(frozen=True)
class FeatureOptions:
    """The optional game features that an observation encodes. Rust reads these fields by name."""

    evolutions: bool = False
    evolution_progress: bool = False
    heroes: bool = False
    tower_troops: int = 0
    """The number of tower troop types, or 0 to omit tower troops."""
    buttons: bool = False


def create_vector_kernel(
    card_count: int,
    reveal: Reveal,
    features: FeatureOptions,
    *,
    last_card: bool = False,
    compact: bool = False,
) -> Kernel:
    """Returns the Rust routine that writes the flat `vector` observation.

    `last_card` adds the enemy's last played card. `compact` selects `EntitySetObsBuilder`'s layout.
    """
    settings = {"enemy_last_card": last_card, "compact": compact, "extras": features}
    return create_kernel("vector", card_count=card_count, reveal=reveal, **settings)


def vector_layout(
    num_cards: int,
    reveal: Reveal | None = None,
    enemy_last_card: bool = False,
    evolutions: bool = False,
    evolution_progress: bool = False,
) -> list[VectorField]:
    """Lists the `vector` observation's features for `SpatialObsBuilder` and `EntityListObsBuilder`.

    `num_cards` is the size of the card catalogue. `enemy_last_card` corresponds to the builder
    option `card_identity`, and the other parameters to the builder options of the same name.
    """
    card_count = validate_integer(num_cards, "num_cards", 1, MAX_ROWS)
    features = FeatureOptions(evolutions, evolution_progress)
    kernel = create_vector_kernel(
        card_count, Reveal.from_value(reveal), features, last_card=enemy_last_card
    )
    return get_vector_fields(kernel)


def vector_fields(*args: Any, **kwargs: Any) -> list[tuple[str, int]]:
    """Returns (description, size) per `vector` feature. It takes `vector_layout`'s arguments."""
    return [(field.doc, field.size) for field in vector_layout(*args, **kwargs)]


def vector_offsets(*args: Any, **kwargs: Any) -> dict[str, slice]:
    """Maps each feature name to its slice of `vector`. It takes `vector_layout`'s arguments."""
    return get_field_offsets(vector_layout(*args, **kwargs))


def spatial_channels(
    reveal: Reveal | None = None,
    evolutions: bool = False,
    spell_aim: bool = False,
    *,
    heroes: bool = False,
    unit_status: bool = False,
) -> list[tuple[str, str]]:
    """Returns the (name, description) of each `spatial` plane of `SpatialObsBuilder`.

    `spell_aim` says whether the builder's `spell_aim_after_ticks` is set. The other parameters are
    the builder options of the same name.
    """
    options = Reveal.from_value(reveal), 0 if spell_aim else None, unit_status
    planes = create_planes_kernel(
        royalesim.arena(), royalesim.rules(), *options, FeatureOptions(evolutions, heroes=heroes)
    )
    return [(plane.key, plane.doc) for plane in planes.layout.fields]


@lru_cache(maxsize=16)
def create_planes_kernel(
    arena: Arena,
    rules: DeployRules,
    reveal: Reveal,
    aim_after_ticks: int | None,
    unit_status: bool,
    features: FeatureOptions,
) -> Kernel:
    """Returns the cached Rust routine that writes the `spatial` array of `SpatialObsBuilder`."""
    cells = np.frombuffer(b"".join(arena.grid), np.uint8).reshape(arena.tiles_y, 2, -1, 2)
    terrain = np.stack(
        [(cells == cell_type).mean(axis=(1, 3)) for cell_type in (WATER_CELL, NO_DEPLOY_CELL)]
    )
    troop_zones = compute_legal_zones(arena, rules, Placement.TROOP, 1)
    # Show a tile as open to enemy troops only if it is legal for both Blue and Red, so that
    # observations are symmetric. The teams' legal tiles differ only around the king tower.
    enemy_zones = (troop_zones[BLUE] & troop_zones[RED])[:, ::-1, ::-1]
    return create_kernel(
        "planes",
        terrain=np.stack([terrain, terrain[:, ::-1, ::-1]]).ravel().tolist(),
        troop_zones=enemy_zones.astype(float).ravel().tolist(),
        reveal=reveal,
        spell_aim_after_ticks=aim_after_ticks,
        unit_status=unit_status,
        extras=features,
    )
