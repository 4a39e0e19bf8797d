"""Base classes and helper functions for reward functions."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from royalegym.core.component import BatchedComponent, Component, validate_returned_array
from royalegym.protocol import BLUE, RED, BattleState, DeployResult, Engine, Frames
from royalesim.validation import require_finite

type Rewards = NDArray[np.float64]
"""An array of rewards of shape `(game_count, 2)`, indexed by `[game, team]`."""
_ENEMY_BY_TEAM = np.array([RED, BLUE])


class RewardFunction(Component, ABC):
    """Base class for a reward that is computed per game. A subclass implements `get_reward`.

    Each game has a separate instance, so a subclass may store per-episode state. Implement
    `get_state` and `set_state` to include that state in checkpoints. `BatchReward` is faster.
    """

    def bind(self, engine: Engine) -> None:
        """Lets the reward read constants, such as `engine.cards()`, before the first episode."""

    def reset(self, state: BattleState) -> None:
        """Clears per-episode state. The env calls it with the first `state` of each episode."""

    @abstractmethod
    def get_reward(
        self, team: int, prev: BattleState, state: BattleState, results: Sequence[DeployResult]
    ) -> float:
        """Returns the reward of `team` for one env step, which must be a finite number.

        The env calls it twice per step, for Blue and then for Red, before any autoreset.

        Args:
            team: 0 for Blue or 1 for Red.
            prev: The state before the step. Positions are in engine coordinates.
            state: The state after the step.
            results: The results of both teams' commands, including rejected commands.
        """


class BatchReward(BatchedComponent, RewardFunction):
    """Base class for a vectorized reward. A subclass implements `rewards` in NumPy.

    One instance evaluates all games of a batch, so store per-episode state in arrays indexed by
    game, and initialize it in `reset_games`. If a subclass overrides `get_reward` or `reset`, the
    env calls those per game instead, which is slower.
    """

    scalar_methods = ("get_reward", "reset")
    _cached_step: tuple[BattleState, BattleState, list[DeployResult], Rewards] | None = None
    """The arguments and both teams' rewards from the last `get_reward` call, cached for Red."""

    @abstractmethod
    def rewards(self, prev: Frames, now: Frames) -> Rewards:
        """Returns finite rewards of shape `(len(now), 2)`, indexed by `[game, team]`.

        The env calls it once per env step, before any autoreset.

        Args:
            prev: The state of all games before the step.
            now: The state of all games after the step, with the step's `plays` and `deaths`.
        """

    def get_reward(
        self, team: int, prev: BattleState, state: BattleState, results: Sequence[DeployResult]
    ) -> float:
        # Compute both teams' rewards in the call for Blue, and reuse them in the call for Red. The
        # `rewards` method may be stateful, so it must run only once per env step.
        step, results = self._cached_step, list(results)
        is_cached = step and step[0] is prev and step[1] is state and step[2] == results
        if team == BLUE or not (step and is_cached):
            if state.source is not None and results == state.plays:
                frames = self._get_frames(state)
            else:
                state_with_results = dataclasses.replace(state, plays=results)
                frames = Frames.from_states([state_with_results], self._cards, [prev])
            step = prev, state, results, self.rewards(self._get_frames(prev), frames)
        self._cached_step = step if team == BLUE else None
        return float(validate_returned_array(step[3], (1, 2), "numbers", self, "rewards")[0, team])


def lead(values: NDArray[np.float64] | NDArray[np.int32]) -> Rewards:
    """Returns each team's value minus the enemy team's, which is exactly zero-sum in each game.

    `values` and the result have shape `(game_count, 2)`, indexed by `[game, team]`.
    """
    floats = np.asarray(values, np.float64)
    return floats - floats.take(_ENEMY_BY_TEAM, 1)


def total_by_seat(games: int, rows: NDArray[np.void], values: NDArray[Any]) -> Rewards:
    """Sums `values` by game and team, into an array of shape `(games, 2)`.

    Args:
        games: The number of games, which is `len(frames)`.
        rows: A table with `game` and `team` columns, such as `frames.deaths`.
        values: One number per row of `rows`.
    """
    totals = np.bincount(2 * rows["game"] + rows["team"], values, minlength=2 * games)
    return totals.reshape(games, 2).astype(np.float64, copy=False)


class PotentialReward(BatchReward):
    """Base class for potential-based reward shaping. A subclass implements `potential`.

    A step's reward is `gamma * potential(now) - potential(prev)`. A finished battle's potential
    is zero, so an episode's return depends only on its initial state, and the shaping does not
    change the optimal policy.

    Args:
        gamma: The discount per env step. Pass the learner's discount to make that guarantee exact
            under discounting.

    Raises:
        ValueError: If `gamma` is not from 0 to 1.
    """

    gamma = 1.0
    _cached_potential: tuple[Frames, Rewards] | None = None

    def __init__(self, gamma: float = 1.0) -> None:
        if not 0 <= require_finite(gamma, "gamma") <= 1:
            raise ValueError(f"gamma is {gamma}, but must be from 0 to 1.")
        self.gamma = gamma

    @abstractmethod
    def potential(self, frames: Frames) -> Rewards:
        """Returns each team's shaping potential, indexed by `[game, team]`. Higher is better.

        The result must depend only on the battle states `frames`, since the next step reuses it.
        """

    def _compute_masked_potential(self, frames: Frames) -> Rewards:
        """Returns each team's shaping potential, with zeros for the games that are over."""
        potential = validate_returned_array(
            self.potential(frames), (len(frames), 2), "numbers", self, "potential"
        )
        return np.where(frames.game_over[:, None], 0.0, potential) if frames.any_over else potential

    def rewards(self, prev: Frames, now: Frames) -> Rewards:
        # The state before this step is usually the state after the last, so reuse its potential.
        cached = self._cached_potential
        before = cached[1] if cached and cached[0] is prev else self._compute_masked_potential(prev)
        after = self._compute_masked_potential(now)
        self.__dict__["_cached_potential"] = now, after
        return (after if self.gamma == 1 else self.gamma * after) - before
