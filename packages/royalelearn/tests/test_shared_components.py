"""Tests a `Learner` whose `build_env` passes the same component instance to every env."""

from royalegym import EntitySetObsBuilder, RustEngine, StepLimitCondition, make_env, read_deck
from royalelearn import Learner


class DeckRecorder:
    def __init__(self):
        self.decks = set()

    def act_on_view(self, view, team, mask, rng):
        self.decks.add((team, frozenset(view.players[team].deck)))
        return 0


def test_evaluation_keeps_decks_and_leaves_training_battle_unchanged(tmp_path):
    engine, builder, limit = RustEngine(), EntitySetObsBuilder(), StepLimitCondition(5)

    def build_env():
        return make_env(
            deck=["hog-cycle", "giant"],
            engine=engine,
            obs_builder=builder,
            truncation_cond=limit,
            decision_ms=10_000,
        )

    learner = Learner(build_env, save_dir=tmp_path, n_envs=1, device="cpu", doctor=False)
    training_engine = learner.env.envs[0].engine
    expected_hash, opponent = training_engine.state_hash(), DeckRecorder()
    learner.evaluate(opponent, games=2)
    assert training_engine.state_hash() == expected_hash
    assert opponent.decks == {(team, frozenset(read_deck("giant").cards)) for team in (0, 1)}
