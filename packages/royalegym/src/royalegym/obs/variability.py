"""Measures how much of an observation varies between battle states."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from royalegym.action import Masks
from royalegym.obs.base import MASK_KEYS, ObsBuilder
from royalegym.protocol import BattleState


class Variability(NamedTuple):
    """The result of `measure_variability`. A cell is one element of an observation array."""

    cells: int
    moving_cells: int
    """The number of observation elements that differ between at least two of the states."""
    moving_fraction: float
    """The fraction of observation elements that vary between states: `moving_cells / cells`."""
    max_cosine: float
    """The maximum cosine similarity between the observations of any two states."""
    max_cosine_moving: float
    """The maximum cosine similarity of two observations, over only the elements that vary."""


def _compute_max_cosine(rows: NDArray[np.float64]) -> float:
    norms = np.linalg.norm(rows, axis=1, keepdims=True)
    if not rows.size or np.count_nonzero(norms == 0) > 1:
        return 1.0
    directions = rows / np.where(norms == 0, 1, norms)
    return min(float((directions @ directions.T)[np.triu_indices(len(rows), 1)].max()), 1.0)


def measure_variability(
    builder: ObsBuilder, states: Sequence[BattleState], action_masks: Sequence[Masks], team: int = 0
) -> Variability:
    """Measures how much the observations of `states` differ, ignoring the mask keys.

    Most elements are constant, so any two observations have a cosine similarity near 1. Compare an
    encoder's output similarities with this result on the same states, not with a fixed threshold.

    Args:
        builder: A bound builder. It is reset before each state.
        states: At least two states.
        action_masks: One action mask per state.
        team: The observing team: 0 for Blue or 1 for Red.

    Raises:
        ValueError: If there are fewer than two states, or not exactly one mask per state.
    """
    if len(states) < 2 or len(states) != len(action_masks):
        raise ValueError(
            f"states has {len(states)} elements and action_masks has {len(action_masks)}. "
            "Pass two or more states and one mask per state."
        )
    flat_observations = []
    for state, mask in zip(states, action_masks, strict=True):
        builder.reset(state)
        obs = builder.build(state, team, mask)
        flat_observations.append(
            np.concatenate([np.ravel(obs[key]) for key in sorted(obs) if key not in MASK_KEYS])
        )
    rows = np.array(flat_observations, np.float64)
    is_varying = np.ptp(rows, axis=0) > 0
    return Variability(
        is_varying.size,
        int(is_varying.sum()),
        float(is_varying.mean()),
        _compute_max_cosine(rows),
        _compute_max_cosine(rows[:, is_varying]),
    )
