"""The in-memory training step. `Learner` adds checkpoint files, logging and stop conditions."""

import copy
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean
from typing import Any

import msgspec
import numpy as np
import torch

from royalegym import ClashParallelEnv, ClashSelfPlayVecEnv, GridActionParser
from royalegym.core.errors import is_from_user_code
from royalegym.core.seeding import create_generator
from royalelearn.envs.factory import BuildEnv
from royalelearn.league.league import BattleResult, League
from royalelearn.policy.actor_critic import Policy
from royalelearn.policy.batch import concatenate_batches
from royalelearn.policy.spec import PolicySpec
from royalelearn.rewards import share_discount
from royalelearn.settings import Settings
from royalelearn.storage import checkpoint
from royalelearn.storage.checkpoint import Checkpoint
from royalelearn.storage.run_metadata import RunMetadata
from royalelearn.storage.serialization import (
    Tensors,
    add_prefix,
    report_errors_as_corruption,
    select_by_prefix,
)
from royalelearn.storage.training_state import CollectorState, RunTotals
from royalelearn.training.card_usage import CardUsage
from royalelearn.training.collector import Collector
from royalelearn.training.device import HardwareConfig
from royalelearn.training.distributed import ProcessGroup
from royalelearn.training.metrics import Metrics
from royalelearn.training.ppo import PPO
from royalelearn.training.rollout_batch import RolloutBatch
from royalelearn.training.rollout_stats import RolloutStats

_MIN_PLAYS_PER_MINUTE = 2.5
_BATTLES_PER_SNAPSHOT_CHANGE = 3
"""The number of battles per env after which another past policy is sampled as the opponent.

Each past policy in use needs its own forward pass on every step, so few should be in use at once.
"""
_LEAGUE_STREAM, _ROLLOUT_STREAM, _PPO_STREAM = range(3)
_OPPONENTS_FOR_ANY_PARSER = ("noop", "random")


def create_policy(spec: PolicySpec, settings: Settings, hardware: HardwareConfig) -> Policy:
    """Returns a network seeded by `settings.seed`, without changing torch's global state."""
    with hardware.configure_torch(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        policy = Policy(spec, settings).to(hardware.device)
    policy.encoder.is_bf16 = hardware.is_bf16
    return policy


class Trainer:
    """Alternates rollout collection and PPO updates.

    Each rank plays separate battles, and all ranks have identical weights and league state.

    Args:
        build_env: The function that creates one env.
        metadata: The run's settings, policy spec and env config.
        hardware: The device and thread counts of this rank.
        process_group: The ranks of the run.
        resumed: The checkpoint and its tensors, to resume a run.
        initial_policy: The policy whose weights a new run starts with. The default is random.
    """

    def __init__(
        self,
        build_env: BuildEnv,
        metadata: RunMetadata,
        hardware: HardwareConfig,
        process_group: ProcessGroup,
        resumed: tuple[Checkpoint, Tensors] | None = None,
        initial_policy: Policy | None = None,
    ) -> None:
        self._build_env, self.metadata, self.process_group = build_env, metadata, process_group
        self.settings = settings = metadata.settings
        self.totals = RunTotals() if resumed is None else resumed[0].totals
        self.policy = create_policy(metadata.policy_spec, settings, hardware)
        self._ppo = PPO(self.policy, settings, process_group, bool(metadata.started_from))
        self._actor = copy.deepcopy(self.policy) if hardware.overlap else self.policy
        shards = np.array_split(range(settings.n_envs), hardware.shard_count)
        self.collectors = [
            self._create_collector(shard_index, len(games), hardware.engine_thread_count)
            for shard_index, games in enumerate(shards)
        ]
        if resumed is not None:
            self.set_state(*resumed)
            return
        self._reset_league_and_card_usage()
        self._reset_battles()
        if initial_policy is None:
            env = self.collectors[0].env
            self.policy.encoder.set_constant_inputs(env.observe([0]), env.envs[0].engine.cards())
        else:
            self.policy.load_state_dict(initial_policy.state_dict())

    def _create_collector(self, shard_index: int, game_count: int, thread_count: int) -> Collector:
        rank = self.process_group.rank
        viser: Any = "env" if rank == 0 and shard_index == 0 else None
        env = ClashSelfPlayVecEnv(
            game_count, self._create_env, viser=viser, copy=False, threads=thread_count
        )
        rng = create_generator(
            self.settings.seed, _ROLLOUT_STREAM, self.totals.updates, rank, shard_index
        )
        return Collector(env, self._create_env, self._actor, self.settings, rng)

    def _reset_league_and_card_usage(self) -> None:
        settings, env = self.settings, self.collectors[0].env.envs[0]
        has_grid = isinstance(env.action_parser, GridActionParser)
        names = [
            name for name in settings.scripted if has_grid or name in _OPPONENTS_FOR_ANY_PARSER
        ]
        if settings.scripted_share and not names:
            raise ValueError(
                f"The scripted opponents {settings.scripted} need a GridActionParser, but "
                f"action_parser is {type(env.action_parser).__name__}. Set scripted to "
                f"{' or '.join(_OPPONENTS_FOR_ANY_PARSER)}, which work with any parser, or set "
                "scripted_share to 0."
            )
        self.league = League(settings, names, create_generator(settings.seed, _LEAGUE_STREAM))
        self.card_usage = CardUsage(self.metadata.card_names, env.engine.arena())

    def _create_env(self) -> ClashParallelEnv:
        env = self._build_env()
        share_discount(env.reward_fn, self.settings.gae_gamma)
        return env

    def _reset_battles(self) -> None:
        self._apply_curriculum(0)
        for collector in self.collectors:
            collector.reset_battles(self.league.get_opponent_distribution())

    def _apply_curriculum(self, progress: float) -> None:
        if stages := self.settings.curriculum:
            stage_progress = [stage.at for stage in stages]
            schedules = np.array([stage.weights for stage in stages]).T
            weights = [float(np.interp(progress, stage_progress, values)) for values in schedules]
            envs = [env for collector in self.collectors for env in collector.env.envs]
            for mutator in {id(env.state_mutator): env.state_mutator for env in envs}.values():
                mutator.set_weights(weights)  # type: ignore[attr-defined]

    def _collect_rollouts(self) -> list[RolloutBatch]:
        sample_count = -(-self.settings.rows_per_update // len(self.collectors))
        opponents = self.league.get_opponent_distribution()

        def collect_shard(collector: Collector) -> RolloutBatch:
            return collector.collect_rollout(sample_count, opponents)

        if len(self.collectors) == 1:
            return [collect_shard(self.collectors[0])]
        # Each collector runs on its own thread. The engine and torch release the GIL, so one
        # collector steps its envs while another runs inference.
        with ThreadPoolExecutor(len(self.collectors)) as executor:
            return list(executor.map(collect_shard, self.collectors))

    def _train_on_rollouts(
        self, rollouts: list[RolloutBatch], progress: float, stats: RolloutStats
    ) -> Metrics:
        rank = self.process_group.rank
        rng = create_generator(self.settings.seed, _PPO_STREAM, self.totals.samples, rank)
        try:
            with stats.measure_time("learning"):
                return self._ppo.update_policy(concatenate_batches(rollouts), progress, rng)
        except FloatingPointError as error:
            magnitudes = np.abs(np.nan_to_num(rollouts[0].advantages, nan=np.inf))
            game_index = rollouts[0].agent_indices[magnitudes.argmax()] // 2
            raise self.collectors[0].crash_recorder.create_fault(str(error), game_index) from None

    def _collect_and_train(self, progress: float, stats: RolloutStats) -> Metrics:
        if self._actor is self.policy:
            return self._train_on_rollouts(self._collect_rollouts(), progress, stats)
        self._actor.load_state_dict(self.policy.state_dict())
        if pending := [shard.pending_rollout for shard in self.collectors if shard.pending_rollout]:
            with ThreadPoolExecutor(1) as executor:
                future = executor.submit(self._train_on_rollouts, pending, progress, stats)
                rollouts = self._collect_rollouts()
            loss_metrics = future.result()
        else:
            rollouts = self._collect_rollouts()
            loss_metrics = self._train_on_rollouts(rollouts, progress, stats)
        for collector, rollout in zip(self.collectors, rollouts, strict=True):
            collector.pending_rollout = rollout
        return loss_metrics

    def run_update(self, progress: float) -> tuple[Metrics, list[BattleResult]]:
        """Collects one rollout and runs one PPO update. Every rank must call this method.

        Args:
            progress: The completed fraction of the run, from 0 to 1.

        Returns:
            The update's metrics, and the results of the battles that ended on all ranks.

        Raises:
            TrainingFault: A value is not finite, or the engine rejects an unmasked action.
        """
        self._apply_curriculum(progress)
        loss_metrics = self._collect_and_train(progress, ppo_stats := RolloutStats())
        shard_stats = [collector.stats for collector in self.collectors]
        rank_stats = RolloutStats.merge_all([*shard_stats, ppo_stats])
        stats = RolloutStats.merge_all(self.process_group.all_gather(rank_stats, RolloutStats))
        totals = self.totals
        totals.steps += int(stats.sums["steps"])
        totals.samples += int(stats.sums["samples"])
        totals.ability_activations += int(stats.sums["ability_activations"])
        totals.battles += len(stats.results)
        totals.updates += 1
        self.card_usage.add_rollout(stats)
        self.league.record_results(stats.results)
        self.league.update_pool(self.policy, totals.updates, totals.steps)
        env_count = self.settings.n_envs * self.process_group.world_size
        if totals.battles % (_BATTLES_PER_SNAPSHOT_CHANGE * env_count) < len(stats.results):
            self.league.sample_snapshot()
        return self._compute_metrics(stats) | loss_metrics, stats.results

    def _compute_metrics(self, stats: RolloutStats) -> Metrics:
        sums, totals = stats.sums, self.totals
        game_minutes = sums["steps"] * self.metadata.env["decision_ms"] / 60_000
        seconds = sum(amount for name, amount in sums.items() if name.startswith("time/"))
        metrics: Metrics = {
            "steps": totals.steps,
            "rows": totals.samples,
            "battles": totals.battles,
            "updates": totals.updates,
            **self.league.get_metrics(),
            "plays_per_minute": len(stats.plays) / game_minutes,
            "presses_per_minute": sums["ability_activations"] / game_minutes,
            "wait_rate": sums["waits"] / sums["samples"],
        }
        if stats.results:
            metrics["battle_ticks"] = fmean(result.ticks for result in stats.results)
        for name, amount in sums.items():
            if "/" in name:
                metrics[name] = amount / (seconds if name.startswith("time/") else game_minutes)
        for name, fraction in self.card_usage.get_play_fractions().items():
            metrics[f"card/{name}"] = round(fraction, 4)
        unused_cards = self.card_usage.find_unused_cards()
        messages = [f"{name} makes up under 1% of plays" for name in unused_cards]
        if metrics["plays_per_minute"] < _MIN_PLAYS_PER_MINUTE:
            messages.append(
                "The policy has almost stopped playing cards. "
                "Check whether reward_fn penalizes card plays."
            )
        return metrics | {"warnings": messages}

    def get_state(self) -> tuple[Checkpoint, Tensors]:
        """Returns the run's checkpoint and its tensors. Every rank must call this method."""
        collector_states = [collector.get_state() for collector in self.collectors]
        state = Checkpoint(
            checkpoint.FORMAT,
            checkpoint.VERSION,
            msgspec.structs.replace(self.metadata, steps=self.totals.steps),
            self.totals,
            self.league.get_state(),
            self.process_group.all_gather(collector_states, list[CollectorState]),
        )
        return state, {
            **add_prefix("policy", self.policy.state_dict()),
            **add_prefix("moments", self._ppo.get_state()),
            checkpoint.PLACEMENTS_KEY: torch.from_numpy(self.card_usage.placements),
            checkpoint.DECK_PLAY_COUNTS_KEY: torch.from_numpy(self.card_usage.deck_play_counts),
        }

    def set_state(self, state: Checkpoint, tensors: Tensors) -> None:
        """Resumes from a checkpoint. Battles restart if the env config or env partition changed.

        Raises:
            ValueError: The checkpoint's contents do not fit the network or the league.
        """
        self.totals = state.totals
        self._reset_league_and_card_usage()
        with report_errors_as_corruption("The run's newest checkpoint"):
            self.policy.load_state_dict(select_by_prefix("policy", tensors))
            self._ppo.set_state(select_by_prefix("moments", tensors))
            is_same_context = state.metadata.context_id == self.metadata.context_id
            self.league.set_state(state.league, is_same_context)
            if is_same_context:
                usage = self.card_usage
                usage.placements[:] = tensors[checkpoint.PLACEMENTS_KEY].numpy()
                usage.deck_play_counts[:] = tensors[checkpoint.DECK_PLAY_COUNTS_KEY].numpy()
        if state.metadata.env != self.metadata.env or not self._restore_battles(state.collectors):
            self._reset_battles()

    def _restore_battles(self, states_by_rank: list[list[CollectorState]]) -> bool:
        """Loads the stored battles into the collectors, and returns whether that succeeded."""
        stored_sizes = [[len(state.env.snapshots) for state in states] for states in states_by_rank]
        shard_sizes = [collector.env.num_games for collector in self.collectors]
        if stored_sizes != [shard_sizes] * self.process_group.world_size:
            return False
        try:
            states = states_by_rank[self.process_group.rank]
            for collector, state in zip(self.collectors, states, strict=True):
                collector.set_state(state)
        # Any exception while restoring the stored battles is caught, because a custom component can
        # raise anything, and the run can continue with new battles.
        except Exception as error:
            message = f"The checkpoint's battles failed to load, so new battles start: {error!r}"
            if is_from_user_code(error):
                message += f"\n{traceback.format_exc()}"
            warnings.warn(message, stacklevel=1)
            return False
        return True
