"""Selects the rows and columns of the battle state tables (`Frames`) that a team can observe."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from royalesim.frames import Frames, Table
from royalesim.native import (
    HIDDEN_STATUS_FLAGS,
    PUBLIC_AIM_MOTIONS,
    find_visible_aims,
    find_visible_entities,
    get_columns,
)

__all__ = [
    "HIDDEN_STATUS_FLAGS",
    "PUBLIC_AIM_MOTIONS",
    "PUBLIC_COLUMNS",
    "select_spells_with_visible_aim",
    "select_visible_entities",
]

PUBLIC_COLUMNS = {
    table: frozenset(name for name, _, is_public in columns if is_public)
    for table, columns in get_columns().items()
}
"""The columns of each battle state table that a team can observe in the enemy's rows."""


def _as_int64(teams: ArrayLike) -> NDArray[np.int64]:
    return np.asarray(teams, np.int64)


def select_visible_entities(frames: Frames, teams: ArrayLike, reveal_invisible: bool) -> Table:
    """Returns the rows of `frames.entities` that `teams[game]` can observe.

    Invisible enemy units are included only if `reveal_invisible` is true.
    """
    mask = find_visible_entities(frames.native, _as_int64(teams), bool(reveal_invisible))
    return frames.entities[mask]


def select_spells_with_visible_aim(
    frames: Frames, teams: ArrayLike, min_flight_ticks: int | None
) -> Table:
    """Returns the rows of `frames.spells` whose target position `teams[game]` can observe.

    These are the team's own spells. Unless `min_flight_ticks` is `None`, they also include the
    enemy spells that are not in flight, or that have flown for at least that many ticks.
    """
    return frames.spells[find_visible_aims(frames.native, _as_int64(teams), min_flight_ticks)]
