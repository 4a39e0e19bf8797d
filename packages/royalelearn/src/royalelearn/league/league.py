"""The league, which selects and rates the learner's opponents.

An opponent is the learner itself, a past snapshot of its policy, a scripted opponent or the
search-based opponent `lookahead`.
"""

import json
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import msgspec
import numpy as np
import safetensors.torch
from numpy.random import Generator

from royalegym import OpponentPool
from royalelearn.league.ratings import LEARNER, Ratings
from royalelearn.policy.actor_critic import Policy
from royalelearn.settings import LOOKAHEAD, Settings
from royalelearn.storage.training_state import LeagueState

SELF_PLAY = "self"
_RECENT_SCORE_COUNT = 100


class BattleResult(msgspec.Struct, gc=False):
    """One line of `results.jsonl`: the result of a battle for the learner (Blue in self-play)."""

    opponent: str
    seat: int
    """The learner's team: 0 for Blue, or 1 for Red."""
    score: float | None
    """The learner's score: 1 for a win, 0.5 for a draw, 0 for a loss, `None` if unfinished."""
    crowns: tuple[int, int]
    ticks: int


class OpponentDistribution(NamedTuple):
    """The distribution of opponents for the battles that start during one rollout."""

    probabilities: dict[str, float]
    snapshot_weights: dict[str, bytes]
    """The serialized weights of the past policy that can be sampled as an opponent, by name."""

    def sample_names(self, count: int, rng: Generator) -> list[str]:
        """Returns `count` independently sampled opponent names."""
        weights = np.array(list(self.probabilities.values()))
        return rng.choice(list(self.probabilities), count, p=weights / weights.sum()).tolist()


def encode_rng_state(rng: Generator) -> str:
    """Returns the state of `rng` as JSON, because MessagePack has no 128-bit integers."""
    return json.dumps(rng.bit_generator.state)


def restore_ratings(state: LeagueState) -> Ratings:
    """Returns the ratings in `state`. Raises `ValueError` unless they start with the learner."""
    return Ratings(*msgspec.structs.astuple(state.ratings))


class League:
    """Maintains the snapshot pool, the Elo ratings and the opponent distribution of a run."""

    def __init__(self, settings: Settings, scripted_names: Sequence[str], rng: Generator) -> None:
        self.settings, self.scripted_names, self.rng = settings, scripted_names, rng
        self.pool = OpponentPool(max_size=settings.pool_size + 1, learner=LEARNER)
        self.pool.add(LEARNER, 0)
        self.ratings = Ratings.create_prior()
        self.recent_scores: dict[str, list[float]] = {}
        """The learner's latest scores against each scripted or search-based opponent, by name."""
        self._active_snapshot: str | None = None
        self._add_lookahead_rating()

    def _add_lookahead_rating(self) -> None:
        if self.settings.lookahead_share and LOOKAHEAD not in self.ratings.names:
            self.ratings.add_unrated_player(LOOKAHEAD)

    def get_opponent_distribution(self) -> OpponentDistribution:
        """Returns each opponent's sampling probability. Self-play gets the remainder."""
        # The lower the learner's recent score against a scripted opponent, the more often that
        # opponent is sampled.
        priorities = {
            name: 1.2 - fmean(self.recent_scores.get(name) or [0]) for name in self.scripted_names
        }
        probabilities = {
            name: self.settings.scripted_share * priority / sum(priorities.values())
            for name, priority in priorities.items()
        }
        probabilities[LOOKAHEAD] = self.settings.lookahead_share
        snapshot_name, snapshot_weights = self._active_snapshot, {}
        if snapshot_name is not None and snapshot_name in self.pool.snapshots:
            probabilities[snapshot_name] = self.settings.snapshot_share
            snapshot_weights[snapshot_name] = self.pool[snapshot_name].payload
        remainder = max(1 - sum(probabilities.values()), 0)
        return OpponentDistribution({SELF_PLAY: remainder, **probabilities}, snapshot_weights)

    def record_results(self, results: Sequence[BattleResult]) -> None:
        """Updates the ratings and the recent scores with the `results` that have a score."""
        scores = [(result.opponent, result.score) for result in results if result.score is not None]
        self.ratings.add_results(scores)
        self._copy_ratings_to_pool()
        for opponent, score in scores:
            if opponent in self.pool.snapshots:
                self.pool.count_result(LEARNER, opponent, score)
            elif opponent in (*self.scripted_names, LOOKAHEAD):
                history = [*self.recent_scores.get(opponent, ()), score]
                self.recent_scores[opponent] = history[-_RECENT_SCORE_COUNT:]

    def _copy_ratings_to_pool(self) -> None:
        """Copies Elo ratings to the pool of past policies, which evicts to keep diverse ratings."""
        table = self.ratings.compute_table()
        for name in self.pool:
            self.pool[name].elo = table[name].elo

    def update_pool(self, policy: Policy, update_count: int, step_count: int) -> None:
        """Adds a snapshot of `policy` if `update_count` is a multiple of `snapshot_every`.

        If the snapshot that new battles play against is not in the pool, another is sampled.
        """
        if update_count % self.settings.snapshot_every == 0:
            name = f"step-{step_count}"
            self.ratings.add_snapshot(name)
            self._copy_ratings_to_pool()
            weights = safetensors.torch.save(policy.state_dict())
            self.pool.add(name, step_count, weights, elo=self.ratings.compute_table()[name].elo)
            self._remove_evicted_ratings()
        if self._active_snapshot not in self.pool.snapshots:
            self.sample_snapshot()

    def sample_snapshot(self) -> None:
        """Samples the snapshot opponent for new battles, by prioritized fictitious self-play."""
        if len(self.pool) > 1:
            self._active_snapshot = self.pool.sample(self.rng, "pfsp").snapshot_id

    def _remove_evicted_ratings(self) -> None:
        current_names = {*self.pool, LOOKAHEAD, *Ratings.create_prior().names}
        for name in set(self.ratings.names) - current_names:
            self.ratings.remove_player(name)

    def get_metrics(self) -> dict[str, float]:
        """Returns the learner's Elo rating, its margin of error, and recent scores by opponent."""
        rating = self.ratings.compute_table()[LEARNER]
        mean_scores = {
            f"score_against_{name}": fmean(scores) for name, scores in self.recent_scores.items()
        }
        return {"elo": rating.elo, "elo_margin": rating.margin, **mean_scores}

    def get_state(self) -> LeagueState:
        """Returns the league's state for a checkpoint."""
        return LeagueState(
            self.pool.encode(),
            self.ratings,
            self.recent_scores,
            self._active_snapshot,
            encode_rng_state(self.rng),
        )

    def set_state(self, state: LeagueState, is_same_context: bool) -> None:
        """Restores the league from a checkpoint's `state`.

        Ratings and recent scores are kept only if `is_same_context`, which means that the game
        rules and initial battle states have not changed since the checkpoint.
        """
        stored_pool = OpponentPool.decode(state.encoded_pool)
        self.rng.bit_generator.state = json.loads(state.rng_state)
        self._active_snapshot = state.active_snapshot
        if is_same_context and stored_pool.max_size == self.pool.max_size:
            self.pool = stored_pool
        else:
            for entry in (stored_pool[name] for name in stored_pool if name != LEARNER):
                self.pool.add(entry.snapshot_id, entry.step, entry.payload, elo=entry.elo)
        if is_same_context:
            self.ratings = restore_ratings(state)
            probabilities = self.get_opponent_distribution().probabilities
            self.recent_scores = {
                name: scores
                for name, scores in state.recent_scores.items()
                if probabilities.get(name)
            }
            self._remove_evicted_ratings()
        else:
            self.ratings = Ratings.create_prior(name for name in self.pool if name != LEARNER)
        self._add_lookahead_rating()
