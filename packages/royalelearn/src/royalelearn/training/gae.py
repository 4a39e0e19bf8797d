"""Generalized advantage estimation (GAE) for decisions that span a variable number of env steps."""

import math

import numpy as np
from numpy.typing import NDArray

from royalelearn.policy.batch import Floats, Indices
from royalelearn.storage.training_state import ReturnStats

_NO_SAMPLE = -1


class GaeBuffer:
    """Stores the rewards and discounts from which the advantages of one rollout are computed.

    For each sample, the buffer stores the discounted reward accumulated until the same agent's
    next sample, and the discount (`gamma ** step_count`) that applies to that next sample's value.
    A sample is finished once the agent's next sample begins or the episode ends.
    """

    def __init__(self, capacity: int, agent_count: int) -> None:
        self.reward, self.discount = np.zeros((2, capacity), np.float32)
        self.bootstrap_value = np.zeros(capacity, np.float32)
        """The discounted value of the final state, for the last sample of a truncated episode."""
        self.next_sample = np.full(capacity, _NO_SAMPLE)
        self.is_finished = np.zeros(capacity, np.bool_)
        self.size = 0
        self._samples_by_step: list[Indices] = []
        self._current_sample = np.full(agent_count, _NO_SAMPLE)
        self._cumulative_reward = np.zeros(agent_count)
        self._cumulative_discount = np.ones(agent_count)

    def _finish_samples(self, agent_indices: Indices, next_samples: Indices) -> None:
        has_sample = self._current_sample[agent_indices] != _NO_SAMPLE
        finishing_agents = agent_indices[has_sample]
        samples = self._current_sample[finishing_agents]
        self.reward[samples] = self._cumulative_reward[finishing_agents]
        self.discount[samples] = self._cumulative_discount[finishing_agents]
        self.next_sample[samples], self.is_finished[samples] = next_samples[has_sample], True
        self._current_sample[agent_indices] = next_samples
        self._cumulative_reward[agent_indices], self._cumulative_discount[agent_indices] = 0, 1

    def begin_samples(self, agent_indices: Indices) -> None:
        """Appends one sample for each of `agent_indices`, and finishes their previous samples."""
        samples = self.size + np.arange(len(agent_indices))
        self._samples_by_step.append(samples)
        self.size += len(agent_indices)
        self._finish_samples(agent_indices, samples)

    def add_rewards(self, rewards: NDArray[np.float64], gamma: float) -> None:
        """Adds one env step's `rewards`, indexed by agent, to each agent's current sample."""
        self._cumulative_reward += self._cumulative_discount * rewards
        self._cumulative_discount *= gamma

    def end_episodes(self, agent_indices: Indices, final_values: Floats) -> None:
        """Finishes the current samples of `agent_indices`, bootstrapping from `final_values`."""
        samples = self._current_sample[agent_indices]
        has_sample = samples != _NO_SAMPLE
        discounted_values = self._cumulative_discount[agent_indices] * final_values
        self.bootstrap_value[samples[has_sample]] = discounted_values[has_sample]
        self._cumulative_discount[agent_indices] = 0
        self._finish_samples(agent_indices, np.full(len(agent_indices), _NO_SAMPLE))

    def compute_advantages(
        self, values: Floats, gae_lambda: float, reward_scale: float = 1
    ) -> Floats:
        """Returns the advantage of each sample, which is 0 for an unfinished sample.

        Args:
            values: The critic's value of each sample.
            gae_lambda: The GAE lambda, applied once per sample.
            reward_scale: The divisor of the rewards.
        """
        rewards = self.reward / reward_scale + self.bootstrap_value
        return self._compute_gae(rewards, values, gae_lambda)

    def compute_returns(self) -> Floats:
        """Returns the discounted return of each finished sample, without bootstrapping."""
        returns = self._compute_gae(self.reward, np.zeros(self.size, np.float32), 1)
        return returns[self.is_finished[: self.size]]

    def _compute_gae(self, rewards: Floats, values: Floats, gae_lambda: float) -> Floats:
        advantages = np.zeros(self.size, np.float32)
        for step_samples in reversed(self._samples_by_step):
            samples = step_samples[self.is_finished[step_samples]]
            # An episode's last sample has `next_sample` -1. The value read at that index has no
            # effect, because the sample's discount is 0.
            next_samples = self.next_sample[samples]
            next_returns = values[next_samples] + gae_lambda * advantages[next_samples]
            returns = rewards[samples] + self.discount[samples] * next_returns
            advantages[samples] = returns - values[samples]
        return advantages


def update_return_scale(stats: ReturnStats, returns: Floats) -> float:
    """Adds `returns` to `stats`, and returns the running root mean square, or 1 if that is 0."""
    stats.sum_of_squares += float(np.square(returns, dtype=np.float64).sum())
    stats.count += len(returns)
    return math.sqrt(stats.sum_of_squares / stats.count) or 1
