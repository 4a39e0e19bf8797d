"""Steps one engine per game, and returns the battle states as `Frames` (NumPy tables)."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Protocol, TypeGuard

import numpy as np
from numpy.typing import NDArray

import royalesim
from royalegym.core.component import uses_base_methods
from royalegym.protocol import NO_COMMAND, DeployCommand, Engine, Frames
from royalegym.rust_engine import RustEngine


class EngineBatch(Protocol):
    """The methods of `royalesim.Batch` that `GameBatch` calls to step and read many battles."""

    def step(self, commands: NDArray[np.int32], ticks: int) -> Frames:
        """Applies `commands[game, team]`, a (hand slot, x, y), and advances by `ticks` ticks."""

    def frames(self) -> Frames:
        """Returns the current state of every game."""

    def refresh(self, previous: Frames, changed_games: Iterable[int], /) -> Frames:
        """Returns every game's state, given that only `changed_games` differ from `previous`."""


class _LoopedEngineBatch:
    """An `EngineBatch` for any `Engine`, which calls the engines one at a time."""

    def __init__(self, engines: Sequence[Engine]) -> None:
        self._engines = engines

    def step(self, commands: NDArray[np.int32], ticks: int) -> Frames:
        previous_states, states = [engine.state() for engine in self._engines], []
        for engine, rows in zip(self._engines, commands.tolist(), strict=True):
            game_commands = [
                DeployCommand(team, *row) for team, row in enumerate(rows) if row[0] != NO_COMMAND
            ]
            results = engine.step(game_commands, ticks)
            states.append(dataclasses.replace(engine.state(), plays=results))
        return Frames.from_states(states, self._engines[0].cards(), previous_states)

    def frames(self) -> Frames:
        states = [engine.state() for engine in self._engines]
        return Frames.from_states(states, self._engines[0].cards())

    def refresh(self, previous: Frames, changed_games: Iterable[int], /) -> Frames:
        return self.frames()


def is_native_engine(engine: Engine) -> TypeGuard[RustEngine]:
    """Returns whether `engine` is a `RustEngine` that overrides neither `step` nor `state`."""
    return uses_base_methods(engine, RustEngine, "step", "state")


def create_engine_batch(engines: Sequence[Engine], threads: int | None) -> EngineBatch:
    """Returns an object that steps all `engines` in one call.

    It runs in Rust on `threads` threads if `is_native_engine` holds for every engine, and otherwise
    loops in Python.
    """
    battles = [engine.battle for engine in engines if is_native_engine(engine)]
    if len(battles) == len(engines):
        return royalesim.Batch(battles, threads)
    return _LoopedEngineBatch(engines)
