"""Tests for OpponentPool: ratings, sampling, eviction, storage and input validation."""

import collections
import copy
import os
import pickle
from pathlib import Path

import msgspec
import numpy as np
import pytest

from royalegym import MatchResult, OpponentPool, save_snapshots
from royalegym.core.file_io import encode_versioned
from royalegym.selfplay import Record, expected_score


def make_pool(*names, **settings):
    pool = OpponentPool(**settings)
    for step, name in enumerate(["learner", *names]):
        pool.add(name, step)
    return pool


def record_scores(pool, player_a, player_b, scores, context=None):
    for score in scores:
        pool.record_result(player_a, player_b, score, context=context)


@pytest.fixture
def rated_pool():
    """Returns a pool where the learner's win rate is 0.8 (weak), 0.5 (even) and 0.2 (strong)."""
    pool = make_pool("weak", "even", "strong")
    record_scores(pool, "learner", "weak", [1, 1, 1])
    record_scores(pool, "strong", "learner", [1, 1, 1])
    return pool


def test_400_elo_difference_gives_ten_to_one_expected_score():
    assert expected_score(1600, 1200) == pytest.approx(10 / 11)
    assert expected_score(1200, 1600) == pytest.approx(1 / 11)
    assert (expected_score(0, 1e9), expected_score(5, 5)) == (0, 0.5)


def test_rating_change_is_k_factor_times_actual_minus_expected_score():
    pool = OpponentPool(k_factor=22, initial_elo=1000)
    pool.add("low", 0)
    pool.add("high", 1, elo=1400)
    assert pool.record_result("low", "high", 1) == pytest.approx((1020, 1380))


def test_results_conserve_total_elo_and_are_recorded_for_both_players():
    pool, rng, result_counts = make_pool("a", "z"), np.random.default_rng(0), collections.Counter()
    for _ in range(300):
        (player_a, player_b), score = (
            rng.choice(list(pool), 2, replace=False),
            rng.choice([0, 0.5, 1]),
        )
        pool.record_result(player_a, player_b, score)
        result_counts.update([(player_a, player_b, score), (player_b, player_a, 1 - score)])
    assert sum(pool[name].elo for name in pool) == pytest.approx(3 * 1200)
    for player_a, player_b, _ in result_counts:
        assert pool.record(player_a, player_b) == Record(
            result_counts[player_a, player_b, 1],
            result_counts[player_a, player_b, 0.5],
            result_counts[player_a, player_b, 0],
        )
        assert pool.win_rate(player_a, player_b) + pool.win_rate(
            player_b, player_a
        ) == pytest.approx(1)


def test_record_counts_draws_separately_from_wins_and_losses():
    pool = make_pool("a", "b")
    record_scores(pool, "learner", "a", [0.5] * 10)
    record_scores(pool, "learner", "b", [0, 1] * 5)
    assert [pool.record("learner", name) for name in "ab"] == [Record(0, 10, 0), Record(5, 0, 5)]
    assert [pool.win_rate("learner", name) for name in "ab"] == [0.5, 0.5]


def test_result_with_context_affects_only_that_context(rated_pool):
    original = copy.deepcopy(rated_pool)
    record_scores(rated_pool, "learner", "weak", [0, 0], context="hog")
    result = MatchResult(10, 4, 3, 2, 1, (), 0, 0, names=("weak", "learner"))
    rated_pool.record_evaluation(result, "giant")
    assert rated_pool.contexts() == ["giant", "hog"]
    records = [
        rated_pool.record("learner", "weak", context=context)
        for context in (None, "hog", "giant", "new")
    ]
    assert records == [Record(3, 0, 0), Record(0, 0, 2), Record(3, 2, 4), Record()]
    assert rated_pool.win_rate("learner", "weak", context="hog") == 0.25
    assert (rated_pool.snapshots, rated_pool.probabilities()) == (
        original.snapshots,
        original.probabilities(),
    )


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({}, [0.04, 0.25, 0.64]),
        ({"power": 1}, [0.2, 0.5, 0.8]),
        ({"power": 1e6}, [0, 0, 1]),
        ({"weighting": "variance"}, [0.16, 0.25, 0.16]),
        ({"strategy": " Uniform"}, [1, 1, 1]),
        ({"strategy": "latest"}, [0, 0, 1]),
    ],
)
def test_sample_frequencies_match_strategy_weights(rated_pool, options, weights):
    expected = dict(zip(["weak", "even", "strong"], np.divide(weights, sum(weights)), strict=True))
    assert rated_pool.probabilities(**options) == pytest.approx(expected)
    rng = np.random.default_rng(0)
    sample_counts = collections.Counter(
        rated_pool.sample(rng, **options).snapshot_id for _ in range(1500)
    )
    assert {name: sample_counts[name] / 1500 for name in expected} == pytest.approx(
        expected, abs=0.04
    )


def test_latest_returns_highest_step_excluding_the_learner():
    pool = OpponentPool(learner="main")
    for name, step in [("a", 7), ("b", 7), ("c", 3), ("main", 9)]:
        pool.add(name, step)
    assert (pool.latest().snapshot_id, pool.latest("b").snapshot_id) == ("b", "main")


def test_pool_without_learner_samples_uniformly():
    pool = make_pool("a", "b")
    pool.remove("learner")
    assert pool.probabilities() == {"a": 0.5, "b": 0.5}


def test_eviction_removes_snapshot_with_closest_ratings_and_its_records():
    pool = make_pool(max_size=6)
    for step, elo in enumerate([600, 1000, 1010, 1020, 1500]):
        pool.add(f"s{step}", step, elo=elo)
    record_scores(pool, "learner", "s2", [0.5], context="eval")
    pool.record_result("s2", "s3", 0.5)
    pool.record_result("s1", "s3", 0.5)
    pool.add("new", 9, elo=1300)
    assert list(pool) == ["learner", "s0", "s1", "s3", "s4", "new"]
    assert (pool.contexts(), pool.record("s1", "s3")) == ([], Record(draws=1))
    pool.remove("new")
    pool.add("s2", 10)
    assert pool.record("s2", "s3") == Record()


@pytest.mark.parametrize("max_size", [2, 3, 4, 9])
def test_eviction_keeps_learner_newest_snapshot_and_extreme_ratings(max_size):
    pool, ratings = make_pool(max_size=max_size), np.random.default_rng(0).normal(1200, 200, 80)
    for step, elo in enumerate(ratings):
        pool.add(f"s{step}", step, elo=elo)
        assert len(pool) == min(step + 2, max_size)
        assert {"learner", f"s{step}"} <= set(pool)
    if max_size >= 4:
        assert {ratings.min(), ratings.max()} <= {pool[name].elo for name in pool}


def test_adding_old_snapshot_does_not_evict_the_newest():
    pool = make_pool("a", "b", max_size=3)
    pool.add("old", 0)
    assert list(pool) == ["learner", "b", "old"]


def test_eviction_of_unrated_snapshots_keeps_steps_evenly_spaced():
    pool = make_pool(*(f"s{index}" for index in range(200)), max_size=11)
    steps = sorted(pool[name].step for name in pool)
    assert max(np.diff(steps)) < 50


def test_pool_round_trips_through_save_and_pickle(tmp_path):
    pool = make_pool("a", k_factor=10, initial_elo=0, max_size=5)
    payload = {"weights": b"\x00\xff", "shape": (np.int64(2), 3), "lr": np.float32(0.5), "no": None}
    pool.add("é", 2**40, payload, {"ok": np.True_})
    record_scores(pool, "é", "a", [1, 0.5, 1])
    record_scores(pool, "learner", "a", [0], context="eval")
    for restored_pool in (
        OpponentPool.load(pool.save(tmp_path / "pool")),
        pickle.loads(pickle.dumps(pool)),
    ):
        assert vars(restored_pool) == vars(pool)
    assert pool["é"].payload == {"weights": b"\x00\xff", "shape": [2, 3], "lr": 0.5, "no": None}


def test_failed_save_preserves_the_existing_file(tmp_path, monkeypatch, rated_pool):
    path = make_pool("old").save(tmp_path / "pool")

    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        rated_pool.save(path)
    assert list(OpponentPool.load(path)) == ["learner", "old"]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"version": 3}, "has version 3"),
        ({"k_factor": float("nan")}, "k_factor is nan"),
        ({"max_size": 2}, "number of entries"),
        ({"entries": []}, "has no"),
        ({"records": [["weak", "even", None, {"wins": -1}]]}, ">= 0"),
        ({"records": [["weak", "weak", None, {}]]}, "against itself"),
    ],
)
def test_load_rejects_invalid_field_values(tmp_path, rated_pool, overrides, message):
    path = rated_pool.save(tmp_path / "league")
    path.write_bytes(encode_versioned(msgspec.msgpack.decode(path.read_bytes()) | overrides))
    with pytest.raises(ValueError, match=f"league.*{message}"):
        OpponentPool.load(path)


def test_load_rejects_truncated_file_or_other_format(tmp_path, rated_pool):
    path = rated_pool.save(tmp_path / "league")
    valid_data, snapshot_file_data = path.read_bytes(), save_snapshots(path, []).read_bytes()
    for data in [
        snapshot_file_data,
        pickle.dumps(rated_pool),
        *(valid_data[:length] for length in range(0, len(valid_data), 7)),
    ]:
        path.write_bytes(data)
        with pytest.raises(ValueError, match="league"):
            OpponentPool.load(path)


def test_add_copies_the_payload():
    pool, payload = OpponentPool(), {"layers": [bytearray(b"a")]}
    pool.add("a", 0, payload)
    payload["layers"][0][0] = 0
    assert pool["a"].payload == {"layers": [b"a"]}


CYCLIC_LIST = []
CYCLIC_LIST.append(CYCLIC_LIST)
RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda pool: pool.add("x", 0, {"w": [np.zeros(2)]}),
            TypeError,
            r"payload\['w'\]\[0\] is a nd",
        ),
        (lambda pool: pool.add("x", 0, Path("a")), TypeError, "path as a string"),
        (lambda pool: pool.add("x", 0, {1: 2}), TypeError, "key of payload"),
        (lambda pool: pool.add("x", 0, 2**64), ValueError, "payload is 1844"),
        (lambda pool: pool.add("x", 0, CYCLIC_LIST), ValueError, "contains itself"),
        (lambda pool: pool.add("x", 0, "\ud800"), ValueError, "surrogate"),
        (lambda pool: pool.add("x", 0, meta={"f": print}), TypeError, r"meta\['f'\]"),
        (lambda pool: pool.add("x", 0, meta=[]), TypeError, "must be a dict"),
        (lambda pool: pool.add("x", 0, elo=float("inf")), ValueError, "elo is inf"),
        (lambda pool: pool.add("x", -1), ValueError, "step is -1"),
        (lambda pool: pool.add(7, 0), TypeError, "snapshot_id is 7"),
        (lambda pool: pool.add("weak", 0), ValueError, "already has 'weak'"),
        (lambda pool: pool.record_result("weak", "even", -1), ValueError, "score_a is -1"),
        (lambda pool: pool.record_result("weak", "gone", 1), KeyError, "no 'gone'"),
        (lambda pool: pool.record_result("weak", "weak", 1), ValueError, "against itself"),
        (lambda pool: pool.record_result("weak", "even", 1, context=3), TypeError, "context is 3"),
        (lambda pool: pool.sample(RNG, "best"), ValueError, "uniform, latest, pfsp"),
        (lambda pool: pool.sample(RNG, weighting="easy"), ValueError, "hard, variance"),
        (lambda pool: pool.sample(RNG, power=-1), ValueError, "power is -1"),
        (lambda pool: pool.sample(RNG, learner="lerner"), KeyError, "no 'lerner'"),
        (lambda pool: make_pool().sample(RNG), ValueError, "no opponent"),
        (lambda pool: OpponentPool(max_size=1), ValueError, "max_size is 1"),
    ],
)
def test_invalid_argument_raises_and_leaves_pool_unchanged(rated_pool, call, error, message):
    original = copy.deepcopy(vars(rated_pool))
    with pytest.raises(error, match=message):
        call(rated_pool)
    assert vars(rated_pool) == original


def test_decode_rejects_game_count_above_the_limit(rated_pool):
    stored = msgspec.msgpack.decode(rated_pool.encode())
    stored["records"][0][3]["wins"] = 2**63 - 1
    with pytest.raises(ValueError, match="is corrupt: The number of games"):
        OpponentPool.decode(encode_versioned(stored))
