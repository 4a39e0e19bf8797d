"""The league keeps one rating per player."""

from royalelearn.league.league import BattleResult


def test_pool_ratings_equal_the_joint_estimate(make_learner):
    learner = make_learner(snapshot_every=1)
    league = learner.trainer.league
    league.update_pool(learner.policy, 1, 1)
    league.record_results([BattleResult("step-1", 0, 1, (1, 0), 1)] * 20)
    estimate = league.ratings.compute_table()
    assert estimate["learner"].elo > estimate["step-1"].elo
    assert {name: league.pool[name].elo for name in league.pool} == {
        name: estimate[name].elo for name in ("learner", "step-1")
    }
