"""The optional planes of `SpatialObsBuilder`, computed in NumPy, one observation key per group."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from royalegym.core.component import Indices
from royalegym.obs.layouts import Reveal
from royalegym.protocol import (
    BLUE,
    STATUS_ABILITY_ACTIVE,
    STATUS_CHARGED,
    STATUS_CLONE,
    STATUS_WINDUP,
    Frames,
)
from royalesim.constants import COLUMNS, ROWS, TILE
from royalesim.frames import Table
from royalesim.information import select_spells_with_visible_aim, select_visible_entities
from royalesim.kernels import Field, Layout

_SIDES = ("own", "enemy")
_STATUS_BIT_BY_PLANE = {
    "charged": STATUS_CHARGED,
    "windup": STATUS_WINDUP,
    "ability_active": STATUS_ABILITY_ACTIVE,
    "clone": STATUS_CLONE,
}
_ABILITY_TICKS_SCALE = 100


class PlaneGroup(NamedTuple):
    """The layout of one optional observation array, and the function that writes it."""

    layout: Layout
    write: Callable[[Frames, Indices, NDArray[Any]], None]
    """The function that writes game `i`, as team `teams[i]` sees it, to the zeroed `out[i]`."""


def _make_layout(dtype: str, high: float, planes: list[tuple[str, str]]) -> Layout:
    """Returns a layout with an own and an enemy plane per (key, description) in `planes`."""
    fields = (
        Field(f"{side}_{key}", 1, doc, fair=True, is_static=False, high=high)
        for key, doc in planes
        for side in _SIDES
    )
    return Layout(dtype, (2 * len(planes), ROWS, COLUMNS), 0, tuple(fields))


def _get_cell_indices(
    rows: Table, teams: Indices, x: str = "x", y: str = "y"
) -> tuple[Indices, ...]:
    """Returns index arrays (game, is enemy, tile y, tile x) for the units or spells in `rows`.

    Tiles are in the coordinates of the observing team, `teams[game]`.
    """
    team = teams[rows["game"]]
    tiles = []
    for axis, size in ((y, ROWS), (x, COLUMNS)):
        mirrored_positions = size * TILE - rows[axis]
        own_positions = np.where(team == BLUE, rows[axis], mirrored_positions)
        tiles.append((own_positions // TILE).clip(0, size - 1))
    return rows["game"], rows["team"] ^ team, *tiles


def _write_unit_ids(reveal: Reveal, frames: Frames, teams: Indices, out: NDArray[Any]) -> None:
    units = select_visible_entities(frames, teams, reveal.enemy_invisible)
    units = units[np.argsort(units["uid"])]
    # Selects the oldest unit (lowest uid) on each tile: `np.unique` returns the first occurrence.
    cells, oldest_rows = np.unique(
        np.ravel_multi_index(_get_cell_indices(units, teams), out.shape), True
    )
    out.flat[cells] = np.maximum(units["unit_type"][oldest_rows], -1) + 1


def make_unit_id_planes(unit_type_count: int, reveal: Reveal) -> PlaneGroup:
    """Returns the `unit_ids` planes, which hold the type of the oldest unit on each tile."""
    doc = "0 for an empty tile, otherwise the oldest unit's index in unit_types() + 1"
    return PlaneGroup(
        _make_layout("int16", unit_type_count, [("units", doc)]), partial(_write_unit_ids, reveal)
    )


def _write_spell_ids(
    aim_after_ticks: int | None, frames: Frames, teams: Indices, out: NDArray[Any]
) -> None:
    spells = frames.spells
    np.maximum.at(out[:, :2], _get_cell_indices(spells, teams), spells["card_id"] + 1)
    visible_spells = select_spells_with_visible_aim(frames, teams, aim_after_ticks)
    np.maximum.at(
        out[:, 2:],
        _get_cell_indices(visible_spells, teams, "aim_x", "aim_y"),
        visible_spells["card_id"] + 1,
    )


def make_spell_id_planes(card_count: int, aim_after_ticks: int | None) -> PlaneGroup:
    """Returns the `spell_ids` planes, which hold spells' card ids at their positions and targets.

    An enemy spell's target is visible after `aim_after_ticks` ticks of flight, or immediately if
    the spell is not in flight. With `aim_after_ticks=None`, enemy targets are never visible.
    """
    doc = "0 for an empty tile, otherwise the highest card id + 1"
    layout = _make_layout("int16", card_count, [("spells", doc), ("spell_aim", doc)])
    return PlaneGroup(layout, partial(_write_spell_ids, aim_after_ticks))


def _write_unit_actions(reveal: Reveal, frames: Frames, teams: Indices, out: NDArray[Any]) -> None:
    units = select_visible_entities(frames, teams, reveal.enemy_invisible)
    cells, flags = _get_cell_indices(units, teams), np.maximum(units["status_flags"], 0)
    values = [flags & bit > 0 for bit in _STATUS_BIT_BY_PLANE.values()]
    values.append((units["ability_ticks"] / _ABILITY_TICKS_SCALE).clip(0, 1))
    for pair_index, value in enumerate(values):
        rows = np.flatnonzero(value)
        np.maximum.at(out[:, 2 * pair_index :], tuple(axis[rows] for axis in cells), value[rows])


def make_unit_action_planes(reveal: Reveal) -> PlaneGroup:
    """Returns the `unit_actions` planes: four status flags and the remaining ability duration."""
    planes = [(key, "1 where a unit has that status") for key in _STATUS_BIT_BY_PLANE]
    planes.append(("ability_ticks", f"Remaining ability ticks / {_ABILITY_TICKS_SCALE}"))
    return PlaneGroup(_make_layout("float32", 1, planes), partial(_write_unit_actions, reveal))
