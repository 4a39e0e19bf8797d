"""Computes the rewards of a batch, in one call per term where possible and otherwise per game."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from royalegym.core.component import uses_base_methods, validate_returned_array
from royalegym.core.component_group import ComponentGroup, FrameCache, GroupFactory
from royalegym.protocol import BLUE, RED
from royalegym.reward import CombinedReward
from royalegym.reward.base import Rewards


class RewardEvaluator(ABC):
    """Evaluates one reward function per game. `create_reward_evaluator` selects the subclass."""

    def __init__(self, reward_fns: Sequence[Any]) -> None:
        self.name = type(reward_fns[0]).__name__
        self.latest_terms: dict[str, Rewards] = {}
        """The latest step's weighted reward terms by name. Empty without a `CombinedReward`."""

    @abstractmethod
    def evaluate(self, previous: FrameCache, current: FrameCache) -> Rewards:
        """Returns the `[game, team]` rewards for the step from `previous` to `current`."""

    def compute_rewards(self, previous: FrameCache, current: FrameCache) -> Rewards:
        """Returns the result of `evaluate`, or raises `ValueError` if a reward is not finite."""
        rewards = self.evaluate(previous, current)
        # Check all rewards at once: their dot product is not finite if any reward is NaN or
        # infinite, and it is the fastest such reduction.
        if not math.isfinite(np.vdot(rewards, rewards)):
            terms = self.latest_terms.items()
            name = next((name for name, term in terms if not np.isfinite(term).all()), self.name)
            raise ValueError(
                f"The reward function {name} returned NaN or infinity, but a reward must be finite."
            )
        return rewards


class _BatchedEvaluator(RewardEvaluator):
    """Computes the rewards of all games with one call to `BatchReward.rewards`."""

    def __init__(self, group: ComponentGroup[Any]) -> None:
        super().__init__(group.components)
        self._reward_fn, self._is_built_in = group.batched_instance, group.is_built_in
        self._shape = len(group.components), 2

    def evaluate(self, previous: FrameCache, current: FrameCache) -> Rewards:
        rewards = self._reward_fn.rewards(previous.frames, current.frames)
        if self._is_built_in:
            return rewards
        validate_returned_array(rewards, self._shape, "numbers", self._reward_fn, "rewards")
        return np.asarray(rewards, float)


class _LoopedEvaluator(RewardEvaluator):
    """Calls `get_reward` on each game's reward function, once per team."""

    def __init__(self, group: ComponentGroup[Any]) -> None:
        super().__init__(group.components)
        self._reward_fns = group.components
        self._combined_rewards = {
            game: reward_fn
            for game, reward_fn in enumerate(group.components)
            if isinstance(reward_fn, CombinedReward)
        }
        for reward_fn in self._combined_rewards.values():
            reward_fn.served_by = None

    def evaluate(self, previous: FrameCache, current: FrameCache) -> Rewards:
        transitions = zip(
            self._reward_fns, previous.states, current.states, current.frames.results, strict=True
        )
        rewards = [
            reward_fn.get_reward(team, previous_state, state, results)
            for reward_fn, previous_state, state, results in transitions
            for team in (BLUE, RED)
        ]
        for cls in set(map(type, rewards)):
            if not issubclass(cls, Real | np.bool_):
                raise TypeError(f"{self.name}.get_reward returned {cls.__name__}, not a number.")
        self.latest_terms = {}
        for game, reward_fn in self._combined_rewards.items():
            for team, terms in reward_fn.last_terms.items():
                for name, value in terms.items():
                    if name not in self.latest_terms:
                        self.latest_terms[name] = np.zeros((len(self._reward_fns), 2))
                    self.latest_terms[name][game, team] = value
        return np.array(rewards, np.float64).reshape(-1, 2)


class _CombinedEvaluator(RewardEvaluator):
    """Evaluates `CombinedReward`s that have the same term names, with one evaluator per term."""

    def __init__(self, reward_fns: Sequence[CombinedReward], factory: GroupFactory) -> None:
        super().__init__(reward_fns)
        factory.attach_change_flag(reward_fns)
        self._terms: list[tuple[str, RewardEvaluator, Rewards | None]] = []
        for index, name in enumerate(reward_fns[0].names()):
            terms, weights = zip(*(reward_fn.terms[index] for reward_fn in reward_fns), strict=True)
            team_weights = None if set(weights) == {1} else np.column_stack([weights, weights])
            self._terms.append((name, create_reward_evaluator(terms, factory), team_weights))
        for game, reward_fn in enumerate(reward_fns):
            reward_fn.served_by = self, game

    def evaluate(self, previous: FrameCache, current: FrameCache) -> Rewards:
        total: Any = None
        self.latest_terms = latest_terms = {}
        for name, evaluator, weights in self._terms:
            values = evaluator.evaluate(previous, current)
            latest_terms[name] = values = values if weights is None else weights * values
            total = values if total is None else total + values
        return total


def create_reward_evaluator(reward_fns: Sequence[Any], factory: GroupFactory) -> RewardEvaluator:
    """Returns the fastest `RewardEvaluator` that supports `reward_fns`, one function per game."""
    if all(uses_base_methods(fn, CombinedReward, "get_reward", "reset") for fn in reward_fns):
        names = reward_fns[0].names()
        if names and all(reward_fn.names() == names for reward_fn in reward_fns):
            return _CombinedEvaluator(reward_fns, factory)
    group = factory.create_group(reward_fns)
    return _LoopedEvaluator(group) if group.batched_instance is None else _BatchedEvaluator(group)
