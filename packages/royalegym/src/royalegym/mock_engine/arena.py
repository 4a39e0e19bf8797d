"""The mock engine's placement rules and river crossing, with each team's own king at low y."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

import royalesim
from royalegym.protocol import BLUE, TILE, DeployStatus, Placement, to_own
from royalesim.catalogue import NO_DEPLOY_CELL, WATER_CELL, Point

ARENA = royalesim.arena()
_CELL_SIZE = TILE // 2
_RIVER_Y = ARENA.height // 2
_TERRITORY_END_Y, _OPEN_LANE_END_Y = _RIVER_Y - TILE, _RIVER_Y + 5 * TILE
_BRIDGE_XS = [x for x, _ in ARENA.princess_centers[BLUE]]


def get_placement_status(
    placement: Placement, open_lanes: Sequence[bool], x: int, y: int
) -> DeployStatus:
    """Validates a card's position `(x, y)`, in team coordinates, against terrain and territory.

    `open_lanes` says whether the enemy princess tower is destroyed at low x, and at high x.
    """
    if not (0 < x < ARENA.width and 0 < y < ARENA.height):
        return DeployStatus.OUT_OF_ARENA
    cell = ARENA.grid[y // _CELL_SIZE][x // _CELL_SIZE]
    if cell == WATER_CELL and placement != Placement.SPELL:
        return DeployStatus.WATER
    if placement in (Placement.SPELL, Placement.SPELL_NOT_ON_WATER):
        return DeployStatus.OK
    if cell == NO_DEPLOY_CELL:
        return DeployStatus.NO_DEPLOY
    is_lane_open = open_lanes[x >= ARENA.width // 2] and placement != Placement.BUILDING
    is_in_territory = y < (_OPEN_LANE_END_Y if is_lane_open else _TERRITORY_END_Y)
    return DeployStatus.OK if is_in_territory else DeployStatus.OUT_OF_TERRITORY


def _compute_legal_positions(
    placement: Placement,
    team: int,
    opened_lanes: Sequence[bool],
    xs: NDArray[np.int32],
    ys: NDArray[np.int32],
) -> NDArray[np.bool_]:
    """Returns whether `team` may place a card at each engine position `(xs[i], ys[i])`."""
    open_lanes = opened_lanes if team == BLUE else opened_lanes[::-1]
    positions = (to_own(ARENA, team, x, y) for x, y in zip(xs.tolist(), ys.tolist(), strict=True))
    statuses = [get_placement_status(placement, open_lanes, x, y) for x, y in positions]
    return np.array(statuses) == DeployStatus.OK


RULES = replace(royalesim.rules(), legal_taps=_compute_legal_positions)


def _get_river_side(y: int) -> int:
    """Returns -1 if `y` is on the team's side of the river, 1 on the enemy's, and 0 within it."""
    return (y >= _RIVER_Y + TILE) - (y < _RIVER_Y - TILE)


def get_next_waypoint(x: int, y: int, goal: Point) -> Point:
    """Returns the point that a ground unit at `(x, y)` moves towards in order to reach `goal`.

    To cross the river, the unit moves to the end of the nearer bridge, and then along the y axis.
    """
    river_side = _get_river_side(y)
    if river_side and river_side == _get_river_side(goal[1]):
        return goal
    bridge_x = min(_BRIDGE_XS, key=lambda candidate_x: abs(candidate_x - x))
    if river_side and x != bridge_x:
        return bridge_x, _RIVER_Y + river_side * (TILE + _CELL_SIZE)
    return x, goal[1]
