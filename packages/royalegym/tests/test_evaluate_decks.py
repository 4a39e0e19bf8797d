"""Assignment of decks and seeds to the two players of `evaluate`."""

import numpy as np
import pytest

from royalegym import (
    BatchOpponent,
    DeckCurriculumStateMutator,
    DefaultStateMutator,
    MatchSetup,
    RustEngine,
    StateMutator,
    StepLimitCondition,
    WeightedStateMutator,
    evaluate,
    make_env,
    read_deck,
)
from royalegym.env.team_swap import has_fixed_decks, swap_decks


class DeckRecorder:
    def __init__(self):
        self.decks = []

    def act_on_view(self, view, team, mask, rng):
        self.decks.append(frozenset(view.players[team].deck))
        return 0


class BatchDeckRecorder(DeckRecorder, BatchOpponent):
    def act_batch(self, turn):
        for view, agent_index in zip(turn.views, turn.seats.tolist(), strict=True):
            self.act_on_view(view, agent_index % 2, None, None)
        return np.zeros(len(turn.seats), np.int64)


class ConstantMutator(StateMutator):
    def build(self, rng, cards):
        return MatchSetup(["hog-cycle", "giant"])


def record_decks(recorder_class=DeckRecorder, seed=0, **env_kwargs):
    first_recorder, second_recorder = recorder_class(), recorder_class()

    def build_env():
        return make_env(truncation_cond=StepLimitCondition(1), **env_kwargs)

    evaluate(first_recorder, second_recorder, build_env, games=6, seed=seed)
    return first_recorder.decks, second_recorder.decks


@pytest.mark.parametrize("recorder_class", [DeckRecorder, BatchDeckRecorder])
@pytest.mark.parametrize(
    "env_kwargs", [{"deck": ["hog-cycle", "giant"]}, {"state_mutator": ConstantMutator()}]
)
def test_players_keep_their_fixed_decks_when_teams_are_swapped(recorder_class, env_kwargs):
    first_decks, second_decks = record_decks(recorder_class, **env_kwargs)
    assert first_decks == [frozenset(read_deck("hog-cycle").cards)] * 6
    assert second_decks == [frozenset(read_deck("giant").cards)] * 6


def test_players_exchange_random_decks():
    first_decks, second_decks = record_decks(deck="random")
    assert len(set(first_decks)) == 6
    assert first_decks[::2] == second_decks[1::2]


def test_consecutive_seeds_sample_disjoint_decks():
    decks = [set(record_decks(deck="random", seed=seed)[0]) for seed in (0, 1, 0)]
    assert decks[0].isdisjoint(decks[1])
    assert decks[0] == decks[2]


def test_swap_decks_moves_every_property_of_a_deck():
    engine = RustEngine(command_delay_ticks=[3, 20])
    setup = MatchSetup(
        [["Evo Knight", *read_deck("hog-cycle").names()[:7]], "giant"],
        levels=[[9] * 8, [13] * 8],
        tower_levels=[8, 14],
        tower_troops=["Cannoneer", None],
        tower_hp=[[100, 200, 300], [400, 500, 600]],
        elixir_milli=[1000, 2000],
    )
    original, swapped = setup.plain(), swap_decks(setup, engine).plain()
    for key in ("decks", "forms", "levels", "tower_levels", "tower_troops", "tower_hp"):
        assert swapped[key] == original[key][::-1] != original[key]
    assert swapped["command_delay_ticks"] == [20, 3]
    assert swapped["elixir_milli"] == [1000, 2000]


def make_weighted_mutator(*deck_pairs):
    return WeightedStateMutator([(DefaultStateMutator(deck_pair), 1) for deck_pair in deck_pairs])


@pytest.mark.parametrize(
    ("mutator", "expected"),
    [
        (DefaultStateMutator("starter"), False),
        (DefaultStateMutator("random-forms"), False),
        (DefaultStateMutator(["starter", "giant"], mirror=True), False),
        (DefaultStateMutator(["starter", "random"]), True),
        (DefaultStateMutator("starter", tower_levels=[9, 11]), True),
        (DeckCurriculumStateMutator("starter", pool=["giant"]), False),
        (DeckCurriculumStateMutator("starter", seat="blue", mirror_p=0.3), True),
        (make_weighted_mutator(["starter", "giant"], ["giant", "starter"]), False),
        (make_weighted_mutator(["starter", "giant"], ["starter", "hog-cycle"]), True),
    ],
)
def test_has_fixed_decks_classifies_mutators(mutator, expected):
    assert has_fixed_decks(mutator, RustEngine(), np.random.default_rng(0)) == expected
