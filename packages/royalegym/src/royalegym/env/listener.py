"""The interface through which an env reports its episodes to a recorder or a stream publisher."""

from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from royalegym.protocol import Engine

type Commands = NDArray[np.int32]
"""One (hand slot, x, y) row per team. The slot is `NO_COMMAND` if the team plays nothing."""


@runtime_checkable
class EpisodeListener(Protocol):
    """The callbacks that an env calls on its `recorder` and on its `viser`."""

    def on_reset(self, engine: Engine) -> None:
        """Called after `engine` has started a new battle."""

    def on_step(self, engine: Engine, commands: Commands, ticks: int, ended: bool) -> None:
        """Called after `engine` has applied `commands` and advanced by `ticks` ticks.

        `ended` is true if the step terminated or truncated the episode.
        """
