"""Simulates actions in determinizations: copies of a battle with hidden information resampled."""

from functools import cached_property

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from royalegym.core.component import Indices
from royalegym.env.batch.game_batch import GameBatch
from royalegym.protocol import NO_COMMAND, NOOP, Engine, Frames
from royalegym.rust_engine import RustEngine
from royalesim.search import sample_battle, try_plans
from royalesim.validation import validate_integer, validate_integers


def require_rust_engine(engine: Engine) -> RustEngine:
    """Returns `engine`, or raises `TypeError` if it is not a `RustEngine`."""
    if not isinstance(engine, RustEngine):
        raise TypeError(
            f"Searches and drills require a RustEngine, but the env's engine is a "
            f"{type(engine).__name__}. Use the default engine."
        )
    return engine


class Search:
    """One determinization of the battle for each agent in `seats`. `Turn.search` creates it.

    A determinization replaces everything that is hidden from the agent's team with a random
    sample. A planner can therefore read any field of `battles` without using hidden information.
    """

    def __init__(self, games: GameBatch, seats: Indices, rng: Generator) -> None:
        validate_integer(len(seats), "The number of rows to search", 1)
        memory, seeds = games.current.frames.memory, rng.integers(2**63, size=len(seats)).tolist()
        self.teams = seats % 2
        self.action_parser = games.components[0].action_parser
        self.decision_ticks = games.components[0].decision_ticks
        game_indices = (seats // 2).tolist()
        self.battles = [
            sample_battle(
                require_rust_engine(games.components[game].engine).battle, team, memory[game], seed
            )
            for game, team, seed in zip(game_indices, self.teams.tolist(), seeds, strict=True)
        ]
        self._parsers = [games.components[game].action_parser for game in game_indices]
        self._batch_parser = games.action_adapter.group.batched_instance
        self._threads = games.threads

    @cached_property
    def frames(self) -> Frames:
        """The current state of each sampled battle in `battles`, as batched tables."""
        return self.wait(np.arange(len(self.battles)), 0)

    def wait(self, samples: ArrayLike, ticks: int) -> Frames:
        """Simulates `ticks` ticks in which neither team plays, and returns the final states.

        Game `i` of the result starts from a copy of `battles[samples[i]]`.
        """
        plans = np.zeros((np.size(samples), 0, 5), np.int32)
        return try_plans(self.battles, plans, ticks, samples, self._threads)

    def try_actions(
        self, samples: ArrayLike, actions: ArrayLike, ticks: int, after_ticks: ArrayLike = 0
    ) -> Frames:
        """Simulates one action per rollout, and returns each rollout's final battle state.

        The enemy plays nothing. `samples`, `actions` and `after_ticks` are broadcast together.

        Args:
            samples: For each rollout, the index in `battles` of the battle to copy.
            actions: For each rollout, the action that the searching agent takes.
            ticks: The length of every rollout, in ticks.
            after_ticks: For each rollout, the number of ticks before the action is taken.

        Raises:
            ValueError: If a value of `samples` or `actions` is out of range.
        """
        samples, actions, delays = np.broadcast_arrays(samples, np.ravel(actions), after_ticks)
        validate_integers(samples, "One of samples", 0, len(self.battles) - 1)
        validate_integers(actions, "One of actions", 0, int(self._parsers[0].space.n) - 1)
        commands = self._parse_actions(samples, actions)
        plans = np.column_stack([delays, self.teams[samples], commands])
        return try_plans(self.battles, plans, ticks, samples, self._threads)

    def _parse_actions(self, samples: Indices, actions: Indices) -> NDArray[np.int32]:
        """Returns one command row of (hand slot, x, y) per action."""
        teams, rows = self.teams[samples], np.arange(len(samples))
        commands = np.full((len(samples), 3), NO_COMMAND, np.int32)
        if self._batch_parser:
            actions_by_team = np.full((len(samples), 2), NOOP)
            actions_by_team[rows, teams] = actions
            frames = self.frames.select(samples.tolist())
            commands[:] = self._batch_parser.commands(actions_by_team, frames)[rows, teams]
            return commands
        for row, sample, action in zip(commands, samples.tolist(), actions.tolist(), strict=True):
            state, team = self.frames.state(sample), int(self.teams[sample])
            if command := self._parsers[sample].parse(action, state, team):
                row[:] = command.hand_slot, command.x, command.y
        return commands
