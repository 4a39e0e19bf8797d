from collections import Counter

import numpy as np
import pytest

import royalegym as rg
from royalegym.selfplay import expected_score
from royalelearn.league.league import BattleResult
from royalelearn.league.ratings import ANCHOR_ELO, LEARNER, Ratings
from royalelearn.settings import SCRIPTED

ENDGAME_MUTATOR = rg.MidGameStateMutator(
    (5900, 5950), (5000, 9000), (900, 900), (5, 100), decks="starter"
)


def test_opponents_are_sampled_as_configured_and_every_battle_is_logged(
    make_learner, make_env_factory, read_jsonl
):
    league_settings = {"snapshot_share": 0.3, "scripted_share": 0.2, "scripted": ["noop", "push"]}
    learner = make_learner(
        make_env_factory(state_mutator=ENDGAME_MUTATOR), snapshot_every=1, **league_settings
    )
    learner.learn(25_000)
    results = read_jsonl(learner.save_dir / "results.jsonl")
    assert len(results) == learner.trainer.totals.battles > 400
    opponent_counts = Counter(result["opponent"].split("-")[0] for result in results)
    assert set(opponent_counts) == {"self", "step", "noop", "push"}
    assert opponent_counts["step"] / len(results) == pytest.approx(0.3, abs=0.08)
    assert opponent_counts["self"] / len(results) == pytest.approx(0.5, abs=0.08)
    assert {result["seat"] for result in results if result["opponent"] == "push"} == {0, 1}
    assert all(
        result["crowns"][0] >= result["crowns"][1] for result in results if result["score"] == 1
    )


def test_lookahead_opponent_is_sampled_rated_and_scored(make_learner, make_env_factory, read_jsonl):
    league_settings = {"scripted_share": 0, "snapshot_share": 0, "lookahead_share": 0.3}
    build_env = make_env_factory(state_mutator=ENDGAME_MUTATOR)
    learner = make_learner(build_env, save_dir="run", lookahead_budget=2, **league_settings)
    learner.learn(5000)
    opponent_counts = Counter(
        result["opponent"] for result in read_jsonl(learner.save_dir / "results.jsonl")
    )
    assert opponent_counts["lookahead"] / opponent_counts.total() == pytest.approx(0.3, abs=0.12)
    league = make_learner(build_env, save_dir="run", **league_settings).trainer.league
    assert league.ratings.names.count("lookahead") == 1
    assert "score_against_lookahead" in league.get_metrics()


def test_only_learner_agents_are_collected_and_counted(make_learner, collect_rollout):
    learner = make_learner(opponent="push")
    collector, batch = learner.trainer.collectors[0], collect_rollout(learner, 64)
    assert set(batch.agent_indices) == set(
        np.flatnonzero(collector.assignment.player_names == "self")
    )
    assert collector.stats.sums["steps"] == 16 * learner.env.games.episodes.step_count


def test_changed_card_data_creates_a_new_context_and_resets_ratings(
    make_learner, make_env_factory, read_jsonl
):
    patched_engine = rg.RustEngine(calibration_overrides={"unit.Knight.hitpoints": 1})
    for engine in (rg.RustEngine(), patched_engine):
        build_env = rg.EnvFactory(
            engine=engine, obs_builder=rg.EntitySetObsBuilder, state_mutator=ENDGAME_MUTATOR
        )
        learner = make_learner(build_env, save_dir="run", opponent="noop")
        assert learner.trainer.league.ratings.compute_table()[LEARNER].elo == ANCHOR_ELO
        learner.learn(learner.steps + 2000)
    contexts = {result["context"] for result in read_jsonl(learner.save_dir / "results.jsonl")}
    assert contexts == {path.stem for path in (learner.save_dir / "contexts").iterdir()}
    assert len(contexts) == 2


@pytest.mark.parametrize("covariance", [[[1, 0], [0, -1]], [[1, 9], [0, 1]], [[1, 0], [0, np.nan]]])
def test_invalid_stored_covariance_is_rejected(covariance):
    with pytest.raises(ValueError, match="not a normal distribution"):
        Ratings([LEARNER, "noop"], [0, 0], covariance)


def test_ratings_estimate_true_elo_within_their_intervals():
    true_elos = dict(zip(SCRIPTED, [600, 900, 1000, 1050, 1150, 1300], strict=True)) | {
        LEARNER: 1100
    }
    rng, ratings = np.random.default_rng(0), Ratings.create_prior()
    prior_margin = ratings.compute_table()[LEARNER].margin
    for _ in range(30):
        ratings.add_results(
            (name, float(rng.random() < expected_score(true_elos[LEARNER], true_elos[name])))
            for name in SCRIPTED * 10
        )
    table = ratings.compute_table()
    assert np.mean([table[name].elo for name in SCRIPTED]) == pytest.approx(ANCHOR_ELO)
    assert all(
        abs(table[name].elo - elo) < 1.5 * table[name].margin for name, elo in true_elos.items()
    )
    assert table[LEARNER].margin < prior_margin / 8


def test_full_pool_keeps_weakest_snapshot_and_prioritizes_winning_opponents(make_learner):
    learner = make_learner(snapshot_every=1, pool_size=4)
    league = learner.trainer.league
    for update in range(1, 21):
        league.record_results(
            [BattleResult(name, 0, 1, (1, 0), 1) for name in [*league.pool][1:] * 5]
        )
        league.update_pool(learner.policy, update, update)
    names = [*league.pool][1:]
    assert (len(names), names[0], names[-1]) == (4, "step-1", "step-20")
    assert set(league.ratings.names) == {LEARNER, *SCRIPTED, *names}
    league.record_results([BattleResult("step-20", 0, 0, (0, 1), 1)] * 50)
    assert league.pool.probabilities()["step-20"] > 0.9


def test_curriculum_weights_anneal_over_the_run(make_learner):
    mutator = rg.WeightedStateMutator([(ENDGAME_MUTATOR, 1), (rg.DefaultStateMutator("golem"), 1)])
    stages = [{"at": 0.2, "weights": [1, 0]}, {"at": 0.6, "weights": [0, 1]}]
    build_env = rg.EnvFactory(obs_builder=rg.EntitySetObsBuilder, state_mutator=mutator)
    trainer = make_learner(build_env, curriculum=stages).trainer
    env = trainer.collectors[0].env
    assert (env.frames.games["tick"] >= 5900).all()
    for progress, expected_weights in ((0.1, [1, 0]), (0.3, [0.75, 0.25]), (0.9, [0, 1])):
        trainer.run_update(progress)
        assert [weight for _, weight in env.envs[-1].state_mutator.mutators] == pytest.approx(
            expected_weights
        )
    assert (env.frames.games["tick"] < 5900).all()
