"""The policy output that the viewer displays."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Insight(NamedTuple):
    """A policy's output for one observation, as an opponent's `explain(obs)` returns it."""

    plays: NDArray[np.floating]
    """The probability of each card play, indexed `[hand slot, y, x]` with the acting team's king
    at low y. The remaining probability belongs to the actions that play no card."""
    value: float
    """The policy's estimate of the return."""
