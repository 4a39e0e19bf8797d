"""Rollout collection: steps a vector env and records the learner's decisions as PPO samples."""

import copy
import json
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from royalegym import ClashSelfPlayVecEnv
from royalegym.protocol import AGENTS, BLUE, HAND_SIZE, NO_COMMAND, DeployStatus
from royalelearn.envs.factory import BuildEnv
from royalelearn.league.league import BattleResult, OpponentDistribution, encode_rng_state
from royalelearn.league.opponent_assignment import OpponentAssignment
from royalelearn.policy.actor_critic import Policy
from royalelearn.policy.batch import (
    Floats,
    Indices,
    ObservationBatch,
    PolicyActions,
    concatenate_batches,
    get_position_masks,
)
from royalelearn.policy.decision_scheduler import FIRST_ABILITY, PLAY, DecisionScheduler
from royalelearn.settings import Settings
from royalelearn.storage.training_state import CollectorState, ReturnStats
from royalelearn.training.crash_recorder import CrashRecorder
from royalelearn.training.gae import GaeBuffer, update_return_scale
from royalelearn.training.rollout_batch import RolloutBatch
from royalelearn.training.rollout_stats import RolloutStats

type _StepSamples = tuple[ObservationBatch, PolicyActions, Indices]
"""The learner's observations, actions and agent indices of one env step."""

_MAX_IDLE_STEPS = 20_000


class Collector:
    """Collects rollouts from one vector env.

    An agent index is `2 * game + team`. Observations are built only for the agents that have a
    legal action other than no-op and are not in a wait action.
    """

    def __init__(
        self,
        env: ClashSelfPlayVecEnv,
        build_env: BuildEnv,
        policy: Policy,
        settings: Settings,
        rng: Generator,
    ) -> None:
        self.env, self.policy, self.settings, self.rng = env, policy, settings, rng
        self.stats = RolloutStats()
        self.pending_rollout: RolloutBatch | None = None
        """The rollout that PPO trains on while the next one is collected, if `overlap` is set."""
        self.crash_recorder = CrashRecorder(env, build_env)
        self.assignment = OpponentAssignment(env, policy, settings)
        self._scheduler = DecisionScheduler(policy.spec)
        self._return_stats = ReturnStats()
        self._agent_indices, self._game_indices = np.arange(env.num_envs), np.arange(env.num_games)
        self._arena = env.envs[0].engine.arena()
        self._plays_and_decks: list[tuple[NDArray[Any], NDArray[Any]]] = []
        """For each step of the current rollout, the learner's card plays and each play's deck."""

    def reset_battles(self, opponents: OpponentDistribution) -> None:
        """Starts a new battle in every game, against an opponent sampled from `opponents`."""
        self.env.reset(seed=self.rng.integers(2**62, size=self.env.num_games).tolist())
        self._begin_episodes(self._game_indices, opponents)
        self.pending_rollout = None

    def _begin_episodes(self, game_indices: Indices, opponents: OpponentDistribution) -> None:
        self._scheduler.reset_agents(self._agent_indices.reshape(-1, 2)[game_indices].ravel())
        self.assignment.assign_opponents(game_indices, opponents, self.rng)
        self.crash_recorder.record_resets(game_indices)

    def get_state(self) -> CollectorState:
        """Returns the state from which `set_state` continues the running battles exactly."""
        return CollectorState(
            self.env.get_state(),
            self.assignment.player_names.tolist(),
            self.assignment.snapshot_weights,
            self._scheduler.remaining_steps.tolist(),
            encode_rng_state(self.rng),
            self.pending_rollout.encode() if self.pending_rollout else None,
            copy.copy(self._return_stats),
        )

    def set_state(self, state: CollectorState) -> None:
        """Restores the battles, opponents and random state that `get_state` returned."""
        self.env.set_state(state.env)
        self.assignment.set_state(state.player_names, state.snapshot_weights)
        self._scheduler.remaining_steps = np.array(state.remaining_wait_steps, np.int64)
        self.rng.bit_generator.state = json.loads(state.rng_state)
        encoded_rollout = state.pending_rollout
        self.pending_rollout = RolloutBatch.decode(encoded_rollout) if encoded_rollout else None
        self._return_stats = state.return_stats
        self.crash_recorder.record_resets(self._game_indices)

    def collect_rollout(self, sample_count: int, opponents: OpponentDistribution) -> RolloutBatch:
        """Steps the env until the learner has `sample_count` or more samples with complete rewards.

        Battles that start during the rollout sample their opponent from `opponents`.

        Raises:
            ValueError: The learner never has a legal action other than no-op.
            TrainingFault: The network's output is not finite, or the engine rejects an action.
        """
        # One extra sample per agent is collected, because the reward of each agent's last sample
        # can still be incomplete when the rollout ends.
        agent_count = len(self._agent_indices)
        target_size = sample_count + agent_count
        buffer = GaeBuffer(target_size + agent_count, agent_count)
        samples: list[_StepSamples] = []
        self.stats, self._plays_and_decks, idle_step_count = RolloutStats(), [], 0
        while buffer.size < target_size:
            previous_size = buffer.size
            with self.stats.measure_time("deciding"):
                env_actions = self._select_actions(buffer, samples)
            with self.stats.measure_time("stepping"):
                self._step_env(env_actions, buffer, opponents)
            idle_step_count = 0 if buffer.size > previous_size else idle_step_count + 1
            if idle_step_count > _MAX_IDLE_STEPS:
                raise ValueError(
                    f"The learner had no legal action other than no-op for {_MAX_IDLE_STEPS} "
                    "consecutive steps. Check that termination_cond and truncation_cond do not "
                    "end every episode before cards may be played (deploy_lockout_ticks)."
                )
        observations, actions, agent_indices = map(concatenate_batches, zip(*samples, strict=True))
        activation_count = int(np.count_nonzero(actions.action_type >= FIRST_ABILITY))
        wait_count = int(np.count_nonzero(actions.action_type != PLAY)) - activation_count
        self.stats.add_amount("samples", buffer.size)
        self.stats.add_amount("ability_activations", activation_count)
        self.stats.add_amount("waits", wait_count)
        self._record_play_stats()
        scale = 1.0
        if self.settings.standardize_returns:
            scale = update_return_scale(self._return_stats, buffer.compute_returns())
        advantages = buffer.compute_advantages(actions.value, self.settings.gae_lambda, scale)
        is_finished = buffer.is_finished[: buffer.size]
        return RolloutBatch(observations, actions, advantages, is_finished, agent_indices)

    def _select_actions(self, buffer: GaeBuffer, samples: list[_StepSamples]) -> Indices:
        """Returns every agent's env action, and appends the learner's decisions to `samples`."""
        all_indices, can_act = self._agent_indices, self.env.can_act()
        env_actions = np.zeros(len(all_indices), np.int64)
        is_deciding = np.zeros(len(all_indices), np.bool_)
        enemy_played = self.env.games.get_enemy_played()
        is_deciding[self._scheduler.advance_step(all_indices, can_act, enemy_played)] = True
        for policy, agent_indices in self.assignment.iterate_policies(is_deciding):
            obs = self.env.observe(agent_indices)
            observations = ObservationBatch.from_observations(obs, policy.spec)
            position_masks = get_position_masks(obs, policy.spec)
            actions = policy.sample_actions(observations, position_masks, self.rng)
            if len(failed_agents := agent_indices[~np.isfinite(actions.log_prob + actions.value)]):
                raise self.crash_recorder.create_fault(
                    "The network's output is not finite. Check that obs_builder returns no NaN or "
                    "infinite values.",
                    failed_agents[0] // 2,
                )
            env_actions[agent_indices] = self._scheduler.commit_actions(agent_indices, actions)
            if policy is self.policy:
                samples.append((observations, actions, agent_indices))
                buffer.begin_samples(agent_indices)
        for runner, agent_indices in self.assignment.iterate_scripted_opponents(can_act):
            env_actions[agent_indices] = runner.act(agent_indices, self.rng)
        return env_actions

    def _step_env(
        self, env_actions: Indices, buffer: GaeBuffer, opponents: OpponentDistribution
    ) -> None:
        self.crash_recorder.record_actions(env_actions)
        rewards, terminated, truncated, infos = self.env.advance(env_actions)
        buffer.add_rewards(rewards, self.settings.gae_gamma)
        statuses, done_agents = infos["deploy_status"], np.flatnonzero(terminated | truncated)
        if len(done_agents):
            statuses[done_agents] = infos["final_info"]["deploy_status"][done_agents]
        is_rejected = (statuses != DeployStatus.OK) & (statuses != NO_COMMAND)
        for agent_index in np.flatnonzero(is_rejected)[:1].tolist():
            raise self.crash_recorder.create_fault(
                f"The action mask allowed action {env_actions[agent_index]} of "
                f"{AGENTS[agent_index % 2]}, but the engine rejected the action with status "
                f"{DeployStatus(statuses[agent_index]).name}.",
                agent_index // 2,
            )
        self._record_step_stats()
        if len(done_agents):
            final_values = np.zeros(len(done_agents), np.float32)
            if (is_truncated := truncated[done_agents]).any():
                final_observations = infos["final_obs"][done_agents[is_truncated]]
                final_values[is_truncated] = self._predict_values(final_observations)
            buffer.end_episodes(done_agents, final_values)
            blue_agents = done_agents[::2]
            self.stats.results += [
                self._create_result(index, infos["final_info"]) for index in blue_agents.tolist()
            ]
            self._begin_episodes(blue_agents // 2, opponents)

    def _record_step_stats(self) -> None:
        stats, is_learner, frames = self.stats, self.assignment.is_learner, self.env.frames
        stats.add_amount("steps", int(np.count_nonzero(is_learner)))
        for name, rewards in self.env.games.rewards.latest_terms.items():
            learner_rewards = rewards.reshape(-1)[is_learner]
            stats.add_amount(f"reward/{name}", float(learner_rewards.sum()))
            stats.add_amount(f"reward_size/{name}", float(np.abs(learner_rewards).sum()))
        game_offsets = 2 * frames.plays["game"]
        agent_indices = game_offsets + frames.plays["team"]
        is_learner_play = is_learner[agent_indices]
        plays = frames.plays[is_learner_play & (frames.plays["hand_slot"] < HAND_SIZE)]
        self._plays_and_decks.append((plays, frames.players["deck"][plays["game"], plays["team"]]))

    def _record_play_stats(self) -> None:
        plays, decks = map(concatenate_batches, zip(*self._plays_and_decks, strict=True))
        stats, arena, is_blue = self.stats, self._arena, plays["team"] == BLUE

        def get_own_tiles(positions: Indices, size: int) -> Indices:
            mirrored_positions = size - 1 - positions
            own_positions = np.where(is_blue, positions, mirrored_positions)
            return own_positions.clip(0, size - 1) // arena.subtile

        rows = get_own_tiles(plays["y"], arena.height)
        columns = get_own_tiles(plays["x"], arena.width)
        stats.plays += zip(plays["card_id"].tolist(), rows.tolist(), columns.tolist(), strict=True)
        card_ids, counts = np.unique(decks[decks >= 0], return_counts=True)
        stats.deck_play_counts = dict(zip(card_ids.tolist(), counts.tolist(), strict=True))

    def _create_result(self, blue_index: int, final_info: dict[str, Any]) -> BattleResult:
        learner_index = blue_index if self.assignment.is_learner[blue_index] else blue_index + 1
        has_outcome = "outcome" in final_info and final_info["_outcome"][learner_index]
        return BattleResult(
            self.assignment.player_names[learner_index ^ 1],
            int(learner_index % 2),
            (int(final_info["outcome"][learner_index]) + 1) / 2 if has_outcome else None,
            (
                int(final_info["own_crowns"][learner_index]),
                int(final_info["enemy_crowns"][learner_index]),
            ),
            int(final_info["episode_ticks"][learner_index]),
        )

    def _predict_values(self, observations: Any) -> Floats:
        stacked = {key: np.stack([obs[key] for obs in observations]) for key in observations[0]}
        batch = ObservationBatch.from_observations(stacked, self.policy.spec)
        return self.policy.predict_values(batch)
