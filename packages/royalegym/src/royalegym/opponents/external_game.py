"""Runs an opponent in a battle that no env controls, such as a replay or a human's game."""

import dataclasses
from typing import Any

import numpy as np
from numpy.random import Generator

from royalegym.action import TileActionParser
from royalegym.env import ClashParallelEnv
from royalegym.env.opponent_runner import Seating
from royalegym.onlooker import Insight
from royalegym.protocol import (
    NO_COMMAND,
    BattleState,
    DeployCommand,
    DeployResult,
    Engine,
    Frames,
    LedgerEntry,
)
from royalesim.frames import build_ledger
from royalesim.kernels import advance_memory, start_memory


class PublicStateTracker:
    """Tracks both teams' elixir and card cycle from visible plays, for a battle outside an env.

    Call `add_state` with every new state, and `get_frames` once per decision interval.
    """

    def __init__(self, engine: Engine, initial_state: BattleState) -> None:
        self._cards, self._elixir_periods = engine.cards(), engine.rules().elixir_periods
        self._state = initial_state
        self._plays: list[DeployResult] = []
        self._ledger: list[LedgerEntry] = []
        self._memory = start_memory(Frames.from_states([initial_state], self._cards))

    def add_state(self, state: BattleState) -> None:
        """Stores the battle's new `state`, and queues its card plays and elixir changes."""
        self._state = state
        self._plays += state.plays
        self._ledger += build_ledger(state, self._cards)

    def get_frames(self) -> Frames:
        """Updates the tracked elixir and card cycles, and returns the latest state with them.

        The result equals that of one env step over all states added since the previous call.
        """
        state = dataclasses.replace(self._state, plays=self._plays, ledger=self._ledger)
        self._plays, self._ledger = [], []
        frames = Frames.from_states([state], self._cards)
        self._memory = advance_memory(self._memory, frames, self._elixir_periods)
        return frames.with_memory(self._memory)


class _SharedEngineEnv(ClashParallelEnv):
    """An env that does not copy its engine, because its caller steps that engine."""

    owned_roles = ()


class ExternalGameAgent:
    """Runs `opponent` for `team` in a battle outside an env, such as a replay or a human's game.

    Its methods take the result of `PublicStateTracker.get_frames`. If the opponent has a
    `decision_ms` or `action_parser` attribute, that value takes precedence.
    """

    def __init__(
        self, opponent: Any, team: int, engine: Engine, decision_ms: int | None = None
    ) -> None:
        env_kwargs = {
            name: getattr(opponent, name)
            for name in ("decision_ms", "action_parser")
            if hasattr(opponent, name)
        }
        if decision_ms is not None:
            env_kwargs.setdefault("decision_ms", decision_ms)
        if engine.state().players[team].abilities:
            env_kwargs.setdefault("action_parser", TileActionParser(ability_buttons=True))
        env = _SharedEngineEnv(engine, **env_kwargs)
        self.team, self.decision_ticks = team, env.decision_ticks
        self._agent_indices = np.array([team])
        self._games = env.games
        self._seating = Seating(opponent, self._games)
        self._seating.reset(self._agent_indices)

    def choose_command(self, frames: Frames, rng: Generator) -> DeployCommand | None:
        """Returns the opponent's command in the battle state `frames`, or None for the no-op."""
        self._games.set_external_frames(frames)
        actions = np.zeros((1, 2), np.int64)
        actions[0, self.team] = self._seating.act(self._agent_indices, rng).item()
        commands = self._games.action_adapter.parse_actions(actions, self._games.current)
        slot, x, y = commands[0, self.team].tolist()
        return None if slot == NO_COMMAND else DeployCommand(self.team, slot, x, y)

    def explain(self, frames: Frames) -> Insight:
        """Returns the opponent's action probabilities and value in the battle state `frames`."""
        self._games.set_external_frames(frames)
        obs = self._seating.observer.observe(self._games.current, self._agent_indices)
        return self._seating.opponent.explain({key: rows[0] for key, rows in obs.items()})
