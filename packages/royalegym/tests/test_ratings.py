"""Tests for the rating model shared by OpponentPool and the trainer's league."""

import pytest

from royalegym import OpponentPool
from royalegym.ratings import RatingEstimate, expected_score
from royalegym.selfplay import Record


@pytest.mark.parametrize("win_count", [2500, 5000, 9000])
def test_estimated_ratings_predict_the_observed_score(win_count):
    estimate = RatingEstimate.from_names(["learner", "opponent"])
    estimate.add_results(("opponent", float(game < win_count)) for game in range(10_000))
    ratings = estimate.compute_ratings(["opponent"], 1000)
    assert ratings["opponent"].elo == pytest.approx(1000)
    assert expected_score(ratings["learner"].elo, 1000) == pytest.approx(win_count / 1e4, abs=1e-3)


def test_count_result_changes_the_record_but_no_rating():
    pool = OpponentPool()
    pool.add("learner", 0, elo=1300)
    pool.add("snapshot", 0, elo=1100)
    pool.count_result("snapshot", "learner", 1)
    assert pool.record("learner", "snapshot") == Record(losses=1)
    assert (pool["learner"].elo, pool["snapshot"].elo) == (1300, 1100)
