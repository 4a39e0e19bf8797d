"""The built-in action parsers, which have a grid of placement positions for each hand slot."""

import copy
from functools import cached_property, lru_cache
from typing import ClassVar, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from royalegym.action.base import ActionParser, BatchActionParser, Masks
from royalegym.action.placement import PlacementOracle, compute_grid_points, get_mask_kernels
from royalegym.core.component import SET_BY_BIND, Indices, uses_base_methods
from royalegym.protocol import (
    BUTTONS,
    HAND_SIZE,
    NO_COMMAND,
    NOOP,
    Arena,
    Engine,
    Frames,
)
from royalesim.constants import COLUMNS, ROWS
from royalesim.kernels import Kernel, write_observations
from royalesim.validation import require_bool, validate_integer

BUILDING_TAP_ARMS = ("any_tap", "taps_where_the_building_stays")
"""The valid values of the `buildings` parameter of `GridActionParser`."""


def count_ability_actions(action_count: int) -> int:
    """Returns how many of a grid parser's `action_count` actions activate abilities: 0 or 3."""
    points_per_tile, remainder = divmod(action_count - 1, HAND_SIZE * COLUMNS * ROWS)
    return BUTTONS if points_per_tile and remainder == BUTTONS else 0


@lru_cache(maxsize=8)
def _build_command_table(arena: Arena, pitch_div: int) -> NDArray[np.int32]:
    """Returns the command (hand slot, engine x, engine y) for each `[team, action]`."""
    points = compute_grid_points(arena, pitch_div).reshape(2, -1, 2)
    first_ability_action = 1 + HAND_SIZE * points.shape[1]
    table = np.zeros((2, first_ability_action + BUTTONS, 3), np.int32)
    table[:, NOOP] = NO_COMMAND
    table[:, 1:first_ability_action, 0] = np.arange(HAND_SIZE).repeat(points.shape[1])
    table[:, 1:first_ability_action, 1:] = np.tile(points, (1, HAND_SIZE, 1))
    table[:, first_ability_action:, 0] = HAND_SIZE + np.arange(BUTTONS)
    return table


class GridActionParser(BatchActionParser):
    """A parser with one action per hand slot and cell of a grid of `ny` rows and `nx` columns.

    Action 0 is the no-op. Action `1 + (slot * ny + y) * nx + x` plays the card in hand slot `slot`
    at the centre of cell `(x, y)`, in the acting team's coordinates.

    Args:
        buildings: The engine relocates a building that does not fit at the requested position.
            With "any_tap" the mask allows such positions, and with "taps_where_the_building_stays"
            it excludes them.
        ability_buttons: Whether to append three actions that activate hero and champion abilities.
            With `None`, an env enables them if its decks can contain a hero or a champion.

    Raises:
        ValueError: If `buildings` has any other value.
    """

    pitch_div: ClassVar[int] = 1
    """The number of grid cells per tile along each axis."""
    oracle: PlacementOracle = SET_BY_BIND
    _mask_kernel: Kernel = SET_BY_BIND
    _can_act_kernel: Kernel = SET_BY_BIND

    def __init__(self, buildings: str = "any_tap", ability_buttons: bool | None = None) -> None:
        if buildings not in BUILDING_TAP_ARMS:
            raise ValueError(f"buildings is {buildings!r}, but must be one of {BUILDING_TAP_ARMS}.")
        self.buildings = buildings
        self.ability_buttons = (
            None if ability_buttons is None else require_bool(ability_buttons, "ability_buttons")
        )
        self.nx, self.ny = COLUMNS * self.pitch_div, ROWS * self.pitch_div

    @property
    def n_buttons(self) -> int:
        """The number of ability actions: 3 with `ability_buttons`, and otherwise 0."""
        return BUTTONS if self.ability_buttons else 0

    @cached_property
    def space(self) -> spaces.Discrete[np.int64]:
        return spaces.Discrete(self._first_ability_action + self.n_buttons)

    @property
    def _first_ability_action(self) -> int:
        return 1 + HAND_SIZE * self.ny * self.nx

    def has_same_grid(self, other: ActionParser) -> bool:
        """Returns whether `other` is a grid parser with the same card-play actions."""
        return isinstance(other, GridActionParser) and other.pitch_div == self.pitch_div

    def with_buttons(self, are_on: bool = True) -> Self:
        """Returns a parser with hero and champion ability actions if `are_on`, or else without.

        Before `bind`, this parser is modified and returned. After `bind`, an env may be using it,
        so a copy is returned, which must be bound again.
        """
        parser = copy.copy(self) if "oracle" in vars(self) else self
        vars(parser).update(ability_buttons=are_on)
        vars(parser).pop("space", None)
        return parser

    def mask_plane_shape(self) -> tuple[int, ...]:
        return HAND_SIZE, self.ny, self.nx

    def encode(self, slot: int, x: int, y: int) -> int:
        """Returns the action that plays hand slot `slot` at cell `(x, y)`, in team coordinates.

        Raises:
            ValueError: If `slot`, `x` or `y` is out of range.
        """
        slot = validate_integer(slot, "slot", 0, HAND_SIZE - 1)
        x, y = validate_integer(x, "x", 0, self.nx - 1), validate_integer(y, "y", 0, self.ny - 1)
        return 1 + (slot * self.ny + y) * self.nx + x

    def encode_press(self, button: int) -> int:
        """Returns the action that activates the ability with index `button`, from 0 to 2.

        Raises:
            ValueError: If `button` is out of range, or `ability_buttons` is not enabled.
        """
        if not self.ability_buttons:
            raise ValueError("This parser has no ability actions. Pass ability_buttons=True.")
        return self._first_ability_action + validate_integer(button, "button", 0, BUTTONS - 1)

    def button_of(self, action: int) -> int | None:
        """Returns the ability index that `action` activates, or `None` for a no-op or card play."""
        button = (
            validate_integer(action, "action", 0, int(self.space.n) - 1)
            - self._first_ability_action
        )
        return button if button >= 0 else None

    def decode(self, action: int) -> tuple[int, int, int] | None:
        """Returns the (hand slot, cell x, cell y) of `action`, or `None` for the no-op.

        The action for ability `k` decodes to `(HAND_SIZE + k, 0, 0)`.

        Raises:
            ValueError: If `action` is outside the action space.
        """
        if validate_integer(action, "action", 0, int(self.space.n) - 1) == NOOP:
            return None
        if (button := self.button_of(action)) is not None:
            return HAND_SIZE + button, 0, 0
        slot, cell = divmod(int(action) - 1, self.ny * self.nx)
        return slot, cell % self.nx, cell // self.nx

    def bind(self, engine: Engine) -> None:
        super().bind(engine)
        restricts_building_placement = self.buildings != "any_tap"
        if restricts_building_placement and not hasattr(engine, "building_placement"):
            raise TypeError(
                f"{type(engine).__name__} has no building_placement method, which "
                f"buildings={self.buildings!r} requires. Use buildings='any_tap'."
            )
        self.oracle = PlacementOracle(engine)
        self._mask_kernel, self._can_act_kernel = get_mask_kernels(
            engine,
            self.pitch_div,
            has_abilities=bool(self.ability_buttons),
            exclude_relocations=restricts_building_placement,
        )

    @cached_property
    def _command_lookup(self) -> tuple[NDArray[np.int32], Indices]:
        """The command (hand slot, x, y) of each team's actions, and each team's first row index."""
        table = _build_command_table(self.oracle.arena, self.pitch_div)
        return table.reshape(-1, 3), np.array([[0, table.shape[1]]])

    def commands(self, actions: NDArray[np.int64], frames: Frames) -> NDArray[np.int32]:
        table, team_offsets = self._command_lookup
        return table.take(actions + team_offsets, 0)

    @property
    def mask_kernel(self) -> Kernel | None:
        """The Rust action-mask writer, or `None` if `fill_masks` or `action_mask` is overridden."""
        return (
            self._mask_kernel
            if uses_base_methods(self, GridActionParser, "fill_masks", "action_mask")
            else None
        )

    def can_act(self, frames: Frames, seats: Indices) -> NDArray[np.bool_]:
        if self.mask_kernel is None:
            return super().can_act(frames, seats)
        out = self._can_act_kernel.allocate_output(len(seats))
        write_observations(frames, seats, [(self._can_act_kernel, out)])
        return out.reshape(-1).view(np.bool_)

    def fill_masks(self, frames: Frames, seats: Indices, out: Masks) -> None:
        write_observations(frames, seats, [(self._mask_kernel, out)])


class TileActionParser(GridActionParser):
    """The default action parser: a cell per tile, so 2,305 actions, or 2,308 with abilities."""


class HalfTileActionParser(GridActionParser):
    """A parser with half-tile cells, giving 9,217 actions, or 9,220 with abilities.

    The engine snaps most placement positions to tiles.
    """

    pitch_div = 2
