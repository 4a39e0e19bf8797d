"""The policy's action types, and the scheduling of its decisions across env steps."""

import numpy as np

from royalegym.protocol import BUTTONS
from royalelearn.policy.batch import Indices, Mask, PolicyActions
from royalelearn.policy.spec import PolicySpec

WAIT_DURATIONS = (1, 2, 4, 8)
"""The duration, in env steps, of each action with which the policy chooses to wait."""
PLAY, FIRST_ABILITY = 0, 1 + len(WAIT_DURATIONS)
ACTION_TYPE_DURATIONS = np.array([1, *WAIT_DURATIONS, *[1] * BUTTONS])
"""The duration in env steps of each action type: the card play, the waits, then the abilities."""


class DecisionScheduler:
    """Tracks each agent's wait action, so that the policy is not queried until the wait ends."""

    def __init__(self, spec: PolicySpec) -> None:
        self._position_count = spec.position_count
        ability_actions = spec.first_ability_action + np.arange(BUTTONS)
        self._env_action_by_type = np.array([0] * FIRST_ABILITY + ability_actions.tolist())
        self.remaining_steps = np.zeros(0, np.int64)

    def _ensure_capacity(self, agent_indices: Indices) -> None:
        required_size = int(agent_indices.max(initial=-1)) + 1
        if (missing_count := required_size - len(self.remaining_steps)) > 0:
            self.remaining_steps = np.pad(self.remaining_steps, (0, missing_count))

    def reset_agents(self, agent_indices: Indices) -> None:
        """Cancels the wait actions of `agent_indices`."""
        self._ensure_capacity(agent_indices)
        self.remaining_steps[agent_indices] = 0

    def advance_step(self, agent_indices: Indices, can_act: Mask, enemy_played: Mask) -> Indices:
        """Advances the waits by one env step, and returns which of `agent_indices` must act now.

        The result holds indices into `agent_indices`. An agent must act if `can_act` is true and
        its wait action has expired or is interrupted by `enemy_played`.
        """
        self._ensure_capacity(agent_indices)
        remaining_steps = np.where(enemy_played, 0, self.remaining_steps[agent_indices] - 1)
        self.remaining_steps[agent_indices] = remaining_steps
        return np.flatnonzero(can_act & (remaining_steps <= 0))

    def commit_actions(self, agent_indices: Indices, actions: PolicyActions) -> Indices:
        """Starts a timer for each wait action in `actions`, and returns each agent's env action."""
        action_types = actions.action_type
        self.remaining_steps[agent_indices] = ACTION_TYPE_DURATIONS[action_types]
        play_actions = 1 + actions.slot * self._position_count + actions.position
        return np.where(action_types == PLAY, play_actions, self._env_action_by_type[action_types])
