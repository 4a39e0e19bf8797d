"""The three built-in observation builders.

Each uses the observing team's coordinates, and omits hidden information unless `reveal` adds it.
"""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

import royalesim
from royalegym.obs.base import KernelObsBuilder, Obs
from royalegym.obs.layouts import (
    MAX_ROWS,
    FeatureOptions,
    Reveal,
    create_planes_kernel,
    create_vector_kernel,
)
from royalegym.obs.optional_planes import (
    PlaneGroup,
    make_spell_id_planes,
    make_unit_action_planes,
    make_unit_id_planes,
)
from royalegym.protocol import CardInfo, Engine, Frames
from royalesim.kernels import Kernel, create_kernel, write_observations
from royalesim.name_lookup import get_tower_troops
from royalesim.validation import require_bool, validate_integer


def _validate_card_names(names: Sequence[str], cards: Sequence[CardInfo]) -> None:
    for index, (name, card) in enumerate(zip_longest(names, cards)):
        if name is None or royalesim.card_id(name, cards, "The engine") != index:
            raise ValueError(
                f"card_names has {name!r} as card {index}, but the engine has "
                f"{card and card.name!r}, so a network trained with card_names would misread "
                "card ids. Use an engine with the same card order, or omit card_names."
            )


class _BuiltInObsBuilder(KernelObsBuilder):
    """Holds the options that the built-in observation builders share.

    If the action parser has ability actions, the observation also includes the abilities' state.
    """

    def __init__(
        self, evolutions: bool, evolution_progress: bool, heroes: bool, tower_troops: bool
    ) -> None:
        self.evolutions = require_bool(evolutions, "evolutions")
        self.evolution_progress = require_bool(evolution_progress, "evolution_progress")
        self.heroes = require_bool(heroes, "heroes")
        self.tower_troops = require_bool(tower_troops, "tower_troops")

    def _get_features(self, engine: Engine) -> FeatureOptions:
        troop_count = len(get_tower_troops(engine.cards())) if self.tower_troops else 0
        return FeatureOptions(
            self.evolutions, self.evolution_progress, self.heroes, troop_count, self._has_abilities
        )


class SpatialObsBuilder(_BuiltInObsBuilder):
    """Encodes the arena as planes (`spatial`) and all other features as a flat array (`vector`).

    `spatial` has shape `(planes, 32, 18)`, with one cell per tile. `spatial_layout` and
    `vector_layout` name the planes and fields.

    Args:
        reveal: The hidden information to include, as a `Reveal` or a dict of its options.
        card_identity: Adds the key `card_ids`, the card on each tile, and the enemy's last card.
        card_names: The expected card names in id order. `bind` raises `ValueError` if the engine's
            catalogue differs.
        spell_aim_after_ticks: Adds an enemy spell's target position after this many flight ticks.
        unit_status: Adds planes for shields, speed changes, targets, health and hidden units.
        unit_identity: Adds the key `unit_ids`, the unit type on each tile. `bind` raises
            `TypeError` if the engine has no `unit_types` method.
        spell_identity: Adds the key `spell_ids`, the spell on each tile.
        unit_actions: Adds the key `unit_actions`, the charge, windup, ability and clone status of
            the units on each tile.
        evolutions: Adds planes for evolved units, and flags evolved cards in the team's hand.
        evolution_progress: Adds the charge of each of the team's evolutions.
        heroes: Adds planes for hero units, and flags hero cards in the team's hand.
        tower_troops: Adds both teams' tower troop types.
    """

    def __init__(
        self,
        reveal: Reveal | dict[str, bool] | None = None,
        *,
        card_identity: bool = False,
        card_names: Sequence[str] | None = None,
        spell_aim_after_ticks: int | None = None,
        unit_status: bool = False,
        unit_identity: bool = False,
        spell_identity: bool = False,
        unit_actions: bool = False,
        evolutions: bool = False,
        evolution_progress: bool = False,
        heroes: bool = False,
        tower_troops: bool = False,
    ) -> None:
        super().__init__(evolutions, evolution_progress, heroes, tower_troops)
        self.reveal = Reveal.from_value(reveal)
        self.card_identity = require_bool(card_identity, "card_identity")
        self.card_names = None if card_names is None else list(card_names)
        ticks = spell_aim_after_ticks
        self.spell_aim_after_ticks = (
            None if ticks is None else validate_integer(ticks, "spell_aim_after_ticks", 0)
        )
        self.unit_status = require_bool(unit_status, "unit_status")
        self.unit_identity = require_bool(unit_identity, "unit_identity")
        self.spell_identity = require_bool(spell_identity, "spell_identity")
        self.unit_actions = require_bool(unit_actions, "unit_actions")

    def make_kernels(self, engine: Engine) -> dict[str, Kernel]:
        cards, features = engine.cards(), self._get_features(engine)
        if self.card_names is not None:
            _validate_card_names(self.card_names, cards)
        options = self.reveal, self.spell_aim_after_ticks, self.unit_status, features
        kernels = {
            "spatial": create_planes_kernel(engine.arena(), engine.rules(), *options),
            "vector": create_vector_kernel(
                len(cards), self.reveal, features, last_card=self.card_identity
            ),
        }
        if self.card_identity:
            kernels["card_ids"] = create_kernel(
                "card_planes", card_count=len(cards), reveal=self.reveal
            )
        return kernels

    def make_optional_planes(self, engine: Engine) -> dict[str, PlaneGroup]:
        plane_groups = {}
        if self.unit_identity:
            if not hasattr(engine, "unit_types"):
                raise TypeError(
                    f"{type(engine).__name__} has no unit_types method, which unit_identity=True "
                    "requires. Omit unit_identity."
                )
            plane_groups["unit_ids"] = make_unit_id_planes(len(engine.unit_types()), self.reveal)
        if self.spell_identity:
            aim_after_ticks = 0 if self.reveal.enemy_spell_aim else self.spell_aim_after_ticks
            plane_groups["spell_ids"] = make_spell_id_planes(len(engine.cards()), aim_after_ticks)
        if self.unit_actions:
            plane_groups["unit_actions"] = make_unit_action_planes(self.reveal)
        return plane_groups

    def spatial_layout(self) -> list[tuple[str, bool]]:
        return [(plane.key, plane.is_static) for plane in self.layout("spatial")]

    def config(self) -> dict[str, Any]:
        config = super().config()
        if self.card_identity and self._cards is not None:
            config["card_names"] = [card.name for card in self._cards]
        return config


def _count_dropped_rows(
    frames: Frames, max_rows: int, reveal: Reveal, *, units: bool, spells: bool
) -> NDArray[np.int16] | None:
    """Counts each agent's visible units or spells beyond `max_rows`. Returns `None` if all fit."""
    if frames.native.get_max_row_count(units, spells) <= max_rows:
        return None
    kernel = create_kernel(
        "row_count", max_row_count=2 * MAX_ROWS, units=units, spells=spells, reveal=reveal
    )
    row_counts = kernel.allocate_output(2 * len(frames))
    write_observations(frames, np.arange(len(row_counts)), [(kernel, row_counts)])
    return np.maximum(row_counts[:, 0] - max_rows, 0) if row_counts.max() > max_rows else None


class EntityListObsBuilder(_BuiltInObsBuilder):
    """Encodes a float row per unit (`entities`) and per active spell (`spells`), plus `vector`.

    The observing team's rows come first, ordered from its back edge forward. The arrays have
    `max_entities` and `max_spells` rows, each limit from 1 to 4,096. The step's info reports the
    number of rows that do not fit as `entities_dropped`. The other parameters are as in
    `SpatialObsBuilder`, but add columns instead of planes.
    """

    def __init__(
        self,
        max_entities: int = 192,
        reveal: Reveal | dict[str, bool] | None = None,
        *,
        max_spells: int = 16,
        evolutions: bool = False,
        evolution_progress: bool = False,
        heroes: bool = False,
        tower_troops: bool = False,
    ) -> None:
        super().__init__(evolutions, evolution_progress, heroes, tower_troops)
        self.max_entities = validate_integer(max_entities, "max_entities", 1, MAX_ROWS)
        self.reveal = Reveal.from_value(reveal)
        self.max_spells = validate_integer(max_spells, "max_spells", 1, MAX_ROWS)

    def make_kernels(self, engine: Engine) -> dict[str, Kernel]:
        shared_settings = {"card_count": len(engine.cards()), "reveal": self.reveal}
        features = self._get_features(engine)
        return {
            "entities": create_kernel(
                "entity_rows", row_count=self.max_entities, extras=features, **shared_settings
            ),
            "spells": create_kernel("spell_rows", row_count=self.max_spells, **shared_settings),
            "vector": create_vector_kernel(len(engine.cards()), self.reveal, features),
        }

    def channel_names(self) -> list[str]:
        """Returns the feature names of an `entities` row and then of a `spells` row.

        A one-hot feature has one name for all of its columns.
        """
        return [column.key for key in ("entities", "spells") for column in self.layout(key)]

    def dropped(self, frames: Frames) -> NDArray[np.integer] | None:
        units = _count_dropped_rows(
            frames, self.max_entities, self.reveal, units=True, spells=False
        )
        spells = _count_dropped_rows(frames, self.max_spells, self.reveal, units=False, spells=True)
        return units if spells is None else spells if units is None else units + spells


class EntitySetObsBuilder(_BuiltInObsBuilder):
    """Encodes royalelearn's compact observation, in which cards are integer tokens, not one-hots.

    - `entities`: `max_entities` int16 rows. The leading rows hold one unit or active spell each,
      with its token in the last column.
    - `entity_count`: the number of rows in use. `pack` extracts those rows from a batch.
    - `cards`: tokens for the team's hand and queue, and for the enemy cards seen so far. If the
      action parser has ability actions, the abilities' cards are included.
    - `vector`: elixir, tower health, crowns and the clock.

    The other parameters are as in `SpatialObsBuilder`, but the boolean ones default to `True`.

    Raises:
        ValueError: If `max_entities` is not from 1 to 4,096, or if `reveal` enables an option other
            than `enemy_elixir` and `enemy_invisible`.
    """

    has_mask_planes = False

    def __init__(
        self,
        max_entities: int = 192,
        reveal: Reveal | dict[str, bool] | None = None,
        *,
        evolutions: bool = True,
        evolution_progress: bool = True,
        heroes: bool = True,
        tower_troops: bool = True,
    ) -> None:
        super().__init__(evolutions, evolution_progress, heroes, tower_troops)
        self.max_entities = validate_integer(max_entities, "max_entities", 1, MAX_ROWS)
        self.reveal = Reveal.from_value(reveal)
        if self.reveal != Reveal(
            self.reveal.enemy_elixir, enemy_invisible=self.reveal.enemy_invisible
        ):
            raise ValueError(
                f"reveal is {self.reveal}, but EntitySetObsBuilder can reveal only enemy_elixir "
                "and enemy_invisible. Disable the other options."
            )

    def make_kernels(self, engine: Engine) -> dict[str, Kernel]:
        card_count, max_rows, reveal = len(engine.cards()), self.max_entities, self.reveal
        features = self._get_features(engine)
        return {
            "entities": create_kernel(
                "token_rows",
                card_count=card_count,
                row_count=max_rows,
                reveal=reveal,
                extras=features,
            ),
            "entity_count": create_kernel(
                "row_count", max_row_count=max_rows, units=True, spells=True, reveal=reveal
            ),
            "cards": create_kernel("card_tokens", card_count=card_count, extras=features),
            "vector": create_vector_kernel(card_count, reveal, features, compact=True),
        }

    def channel_names(self) -> list[str]:
        return [column.key for column in self.layout("entities")]

    def dropped(self, frames: Frames) -> NDArray[np.integer] | None:
        return _count_dropped_rows(frames, self.max_entities, self.reveal, units=True, spells=True)

    @staticmethod
    def pack(obs: Obs) -> NDArray[np.int16]:
        """Concatenates the used `entities` rows of the batch `obs`, in batch order.

        The result has shape `(obs["entity_count"].sum(), column count)`.
        """
        rows, counts = obs["entities"], obs["entity_count"][:, 0].astype(np.int64)
        padding_before = np.arange(len(rows)) * rows.shape[1] - (np.cumsum(counts) - counts)
        return rows.reshape(-1, rows.shape[2]).take(
            np.arange(counts.sum()) + padding_before.repeat(counts), axis=0
        )
