"""Done conditions, which decide when an episode ends.

Termination means that the outcome is final and there is no further reward. Truncation means that
the episode was stopped early, so a learner should bootstrap from the final observation.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from royalegym.core.component import BatchedComponent, Component, Indices
from royalegym.core.parameters import parse_integer
from royalegym.protocol import BattleState, Frames

type Flags = NDArray[np.bool_]


class DoneCondition(Component, ABC):
    """Base class for a condition that ends an episode. A subclass implements `is_done`.

    Each game has a separate instance, so a subclass may store per-episode state. Implement
    `get_state` and `set_state` to include that state in checkpoints.
    """

    def reset(self, state: BattleState) -> None:
        """Clears per-episode state. The env calls it with the first `state` of each episode."""

    @abstractmethod
    def is_done(self, state: BattleState) -> bool:
        """Returns whether the episode ends at `state`, for both teams.

        The env calls it once per env step, after the engine has advanced and the rewards have been
        computed. A result that is not a `bool` or `np.bool_` makes the env raise `TypeError`.
        """


class TerminationCondition(DoneCondition):
    """A condition that an env accepts as `termination_cond` but not as `truncation_cond`."""


class TruncationCondition(DoneCondition):
    """A condition that an env accepts as `truncation_cond` but not as `termination_cond`."""


class BatchDoneCondition(BatchedComponent, DoneCondition):
    """Base class for a vectorized done condition. A subclass implements `are_done` in NumPy.

    One instance evaluates all games of a batch, so store per-episode state in arrays indexed by
    game, and initialize it in `reset_games`. If a subclass overrides `is_done` or `reset`, the env
    calls those once per game instead, which is slower.
    """

    scalar_methods = ("is_done", "reset")

    @abstractmethod
    def are_done(self, frames: Frames) -> Flags:
        """Returns a bool array of shape `(len(frames),)`, true for each game whose episode ends.

        The env calls it once per env step, with the state of all games after that step.
        """

    def is_done(self, state: BattleState) -> bool:
        return bool(self.are_done(self._get_frames(state))[0])


class GameOverCondition(BatchDoneCondition, TerminationCondition):
    """Terminates the episode when the battle ends in a win or a draw."""

    def are_done(self, frames: Frames) -> Flags:
        return frames.game_over


def _resize_to_batch(counters: NDArray[np.int64], frames: Frames) -> NDArray[np.int64]:
    """Returns the per-game `counters`, or new zeros if the number of games has changed."""
    return counters if len(counters) == len(frames) else np.zeros(len(frames), np.int64)


class FirstCrownCondition(BatchDoneCondition, TerminationCondition):
    """Terminates the episode when either team destroys a tower during the episode."""

    def __init__(self) -> None:
        self._initial_crowns = np.zeros(1, np.int64)

    def reset_games(self, frames: Frames, games: Indices) -> None:
        self._initial_crowns = _resize_to_batch(self._initial_crowns, frames)
        self._initial_crowns[games] = frames.players["crowns"][games].sum(axis=1)

    def are_done(self, frames: Frames) -> Flags:
        crowns: NDArray[np.int64] = frames.players["crowns"].sum(axis=1)
        return crowns > self._initial_crowns

    def get_state(self) -> list[int]:
        return self._initial_crowns.tolist()

    def set_state(self, state: list[int]) -> None:
        self._initial_crowns[:] = state


class StepLimitCondition(BatchDoneCondition, TruncationCondition):
    """Truncates the episode after `max_steps` env steps. `max_steps` must be at least 1."""

    def __init__(self, max_steps: int) -> None:
        self.max_steps = parse_integer(max_steps, "max_steps", 1)
        self._step_counts = np.zeros(1, np.int64)

    def reset_games(self, frames: Frames, games: Indices) -> None:
        self._step_counts = _resize_to_batch(self._step_counts, frames)
        self._step_counts[games] = 0

    def are_done(self, frames: Frames) -> Flags:
        self._step_counts += 1
        return self._step_counts >= self.max_steps

    def get_state(self) -> list[int]:
        return self._step_counts.tolist()

    def set_state(self, state: list[int]) -> None:
        self._step_counts[:] = state


class TickLimitCondition(BatchDoneCondition, TruncationCondition):
    """Truncates the episode when the battle's tick reaches `max_tick`.

    Ticks are 50 ms each and count from the start of the battle, not of the episode.
    """

    def __init__(self, max_tick: int) -> None:
        self.max_tick = parse_integer(max_tick, "max_tick", 0)

    def are_done(self, frames: Frames) -> Flags:
        return frames.games["tick"] >= self.max_tick


class _CompositeCondition(DoneCondition):
    """Combines done conditions without short-circuiting, so step limits count every step."""

    join: ClassVar[np.ufunc]
    """The NumPy logical operator (and, or) that combines the child conditions' done flags."""

    def __init__(self, conditions: Iterable[DoneCondition]) -> None:
        self.conditions = tuple(conditions)
        are_valid = all(isinstance(condition, DoneCondition) for condition in self.conditions)
        if not (self.conditions and are_valid):
            raise TypeError(
                f"conditions is {list(self.conditions)!r}, but {type(self).__name__} "
                "needs a list of one or more DoneCondition instances."
            )

    def reset(self, state: BattleState) -> None:
        for condition in self.conditions:
            condition.reset(state)

    def is_done(self, state: BattleState) -> bool:
        return bool(self.join.reduce([condition.is_done(state) for condition in self.conditions]))


class AnyCondition(_CompositeCondition):
    """Ends the episode when at least one of `conditions` is done.

    It is valid as `termination_cond` or `truncation_cond` if each of `conditions` is.
    """

    join = np.logical_or


class AllCondition(_CompositeCondition):
    """Ends the episode when all of `conditions` are done on the same step.

    It is valid as `termination_cond` or `truncation_cond` if each of `conditions` is.
    """

    join = np.logical_and


def validate_condition_role(condition: Any, *, terminates: bool) -> None:
    """Validates `condition` as a `termination_cond` if `terminates`, or else a `truncation_cond`.

    Swapping the two roles would bias the value targets near the end of every episode.

    Raises:
        TypeError: If `condition`, or a condition nested in it, is declared for the other role.
    """
    for child in getattr(condition, "conditions", ()):
        validate_condition_role(child, terminates=terminates)
    if isinstance(condition, TruncationCondition if terminates else TerminationCondition):
        actual_role = "termination" if terminates else "truncation"
        expected_role = "truncation" if terminates else "termination"
        raise TypeError(
            f"{type(condition).__name__} is a {expected_role} condition, but was given as "
            f"{actual_role}_cond. Pass it as {expected_role}_cond."
        )
