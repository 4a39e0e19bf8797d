"""The shapes and types of a policy's inputs and outputs, derived from an env's components."""

import math
from itertools import accumulate, pairwise
from typing import Any, Literal

import msgspec
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from royalegym import ClashParallelEnv, EntityListObsBuilder, EntitySetObsBuilder
from royalegym.obs import MASK_KEYS
from royalegym.protocol import BUTTONS

type InputType = Literal["units", "cards", "unit_interval", "set", "planes", "ids", "flat"]
type StorageDtype = Literal["uint8", "int16", "float16", "float32"]

ABILITY_CARD_GROUP = "own_buttons"
_ID_PLANE_KEYS = ("card_ids", "unit_ids", "spell_ids")
_ENTITY_SET_INPUT_TYPES: dict[str, InputType] = {
    "entities": "units",
    "cards": "cards",
    "vector": "unit_interval",
}
_MAX_INPUT_COUNT, _MAX_CARD_COUNT, _MAX_GRID_SIZE = 256, 1024, 1024
_MAX_EXACT_FLOAT16_INTEGER = 2048


class InputSpec(msgspec.Struct, frozen=True):
    """Describes how the network stores and encodes one observation key."""

    input_type: InputType = msgspec.field(name="kind")
    shape: tuple[int, ...]
    storage_dtype: StorageDtype = msgspec.field(name="storage")
    """The dtype in which a rollout stores the key's values."""
    token_count: int = msgspec.field(default=0, name="tokens")
    """The number of distinct ids in the observation key's values, or 0 if they are not ids."""
    static_planes: tuple[int, ...] = msgspec.field(default=(), name="static")
    """The indices of the spatial planes that never change, which the network stores only once."""


class PolicySpec(msgspec.Struct, frozen=True):
    """Describes the observation and action spaces that a policy network is built for."""

    inputs: dict[str, InputSpec]
    fields: dict[str, tuple[int, int]]
    """The (start, stop) index range of each named feature in the observation array `vector`."""
    grid: tuple[int, int, int]
    """The shape of the card play actions: (hand slots, rows, columns).

    For an action parser without a grid, the shape is (1, 1, play count). The ability actions
    follow the grid. Every network has ability outputs, which are masked if the env has none.
    """
    unit_columns: dict[str, float] = {}
    """The maximum value of each feature of a unit in the observation. The unit's card is last."""
    card_groups: dict[str, tuple[int, int]] = {}
    """The (start, stop) index range of each card group, such as the hand, in the `cards` array."""

    def __post_init__(self) -> None:
        if len(self.inputs) > _MAX_INPUT_COUNT:
            raise ValueError(
                f"The observation space of obs_builder has {len(self.inputs)} keys, but a policy "
                f"supports at most {_MAX_INPUT_COUNT}"
            )
        bounded_sizes = self.grid if self.grid[1] > 1 else self.grid[:1]
        if min(self.grid) < 1 or max(bounded_sizes) > _MAX_GRID_SIZE:
            raise ValueError(
                f"The action parser's grid of (hand slots, rows, columns) has shape {self.grid}, "
                f"but each dimension must be from 1 to {_MAX_GRID_SIZE}"
            )
        # Limit the number of card entries in the observation. They need no extra weights, so a
        # small policy file could otherwise declare enough entries to exhaust memory.
        card_count = sum(abs(stop - start) for start, stop in self.card_groups.values())
        if card_count > _MAX_CARD_COUNT:
            raise ValueError(
                f"The observation array 'cards' is declared with {card_count} entries, but a "
                f"policy supports at most {_MAX_CARD_COUNT}"
            )

    @property
    def position_count(self) -> int:
        """The number of placement positions per hand slot."""
        return self.grid[1] * self.grid[2]

    @property
    def first_ability_action(self) -> int:
        """The index of the env action that activates the first ability."""
        return 1 + self.grid[0] * self.position_count

    def get_slot_columns(self) -> NDArray[np.int64]:
        """Returns each hand slot's indices in the observation `vector`, as `[slot, feature]`."""
        slot_count = self.grid[0]
        starts = [
            start
            for name, (start, stop) in self.fields.items()
            if name.startswith("own_hand_")
            and stop - start == slot_count
            and "vector" in self.inputs
        ]
        return np.arange(slot_count)[:, None] + np.array(starts, np.int64)

    @classmethod
    def from_components(cls, builder: Any, parser: Any) -> PolicySpec:
        """Derives the spec from an observation builder and an action parser, bound to an engine.

        Raises:
            TypeError: The space of an observation key is not a `Box`.
            ValueError: The observation or the action grid exceeds a size limit.
        """
        space = builder.observation_space()
        boxes = {key: box for key, box in space.items() if key not in MASK_KEYS}
        unit_columns: dict[str, float] = {}
        card_groups: dict[str, tuple[int, int]] = {}
        if isinstance(builder, EntitySetObsBuilder):
            del boxes["entity_count"]
            unit_columns = {column.key: column.high for column in builder.layout("entities")}
            group_sizes = {group.key: group.size for group in builder.layout("cards")}
            card_groups = _compute_spans(group_sizes)
        inputs = {key: _create_input_spec(builder, key, box) for key, box in boxes.items()}
        fields = {key: (span.start, span.stop) for key, span in builder.vector_offsets().items()}
        return cls(inputs, fields, get_action_grid(parser), unit_columns, card_groups)

    @classmethod
    def from_env(cls, env: ClashParallelEnv) -> PolicySpec:
        """Derives the spec from the observation builder and the action parser of `env`."""
        return cls.from_components(env.obs_builder, env.action_parser)

    def find_differences(self, other: PolicySpec) -> list[str]:
        """Returns messages on what makes `other` incompatible with a network for this spec."""
        differences = []
        if self.grid != other.grid:
            differences.append(f"the action grid is {other.grid}, not {self.grid}")
        for label, attribute in (
            ("observation key", "inputs"),
            ("vector field", "fields"),
            ("entity column", "unit_columns"),
            ("card group", "card_groups"),
        ):
            expected, actual = (_strip_token_counts(getattr(s, attribute)) for s in (self, other))
            keys = [key for key in expected | actual if expected.get(key) != actual.get(key)]
            differences += [
                f"the {label} {key!r} is {actual.get(key)}, not {expected.get(key)}"
                for key in keys[:3]
            ]
        return differences


def _compute_spans(sizes: dict[str, int]) -> dict[str, tuple[int, int]]:
    return dict(zip(sizes, pairwise([0, *accumulate(sizes.values())]), strict=True))


def _strip_token_counts(entries: dict[str, Any]) -> dict[str, Any]:
    """Returns `entries` without their id counts, so that adding cards keeps a policy compatible."""
    return {
        key: (entry.input_type, entry.shape, entry.static_planes)
        if isinstance(entry, InputSpec)
        else entry
        for key, entry in entries.items()
        if key != "token"
    }


def get_action_grid(parser: Any) -> tuple[int, int, int]:
    """Returns the (hand slots, rows, columns) shape of the card play actions of `parser`."""
    shape, action_count = parser.mask_plane_shape(), int(parser.space.n) - 1
    is_grid = shape and len(shape) == 3 and 0 <= action_count - math.prod(shape) <= BUTTONS
    return tuple(shape) if is_grid else (1, 1, action_count)


def _select_storage_dtype(box: spaces.Box) -> StorageDtype:
    low, high = float(box.low.min()), float(box.high.max())
    if np.issubdtype(box.dtype, np.floating):
        return "float16" if max(-low, high) <= _MAX_EXACT_FLOAT16_INTEGER else "float32"
    if low >= 0 and high < 2**8:
        return "uint8"
    return "int16" if max(-low, high) < 2**15 else "float32"


def _create_input_spec(builder: Any, key: str, box: Any) -> InputSpec:
    if not isinstance(box, spaces.Box):
        raise TypeError(
            f"The space of the observation key {key!r} is a {type(box).__name__}, "
            "but must be a Box."
        )
    input_type: InputType = "planes" if len(box.shape) == 3 else "flat"
    if isinstance(builder, EntitySetObsBuilder):
        input_type = _ENTITY_SET_INPUT_TYPES.get(key, input_type)
    elif isinstance(builder, EntityListObsBuilder) and key in ("entities", "spells"):
        input_type = "set"
    elif key in _ID_PLANE_KEYS and input_type == "planes" and np.issubdtype(box.dtype, np.integer):
        input_type = "ids"
    has_tokens = input_type in ("units", "cards", "ids")
    token_count = int(box.high[..., -1].max()) + 1 if has_tokens else 0
    planes = builder.spatial_layout() if (key, input_type) == ("spatial", "planes") else ()
    static_planes = tuple(index for index, (_, is_static) in enumerate(planes) if is_static)
    return InputSpec(input_type, box.shape, _select_storage_dtype(box), token_count, static_planes)
