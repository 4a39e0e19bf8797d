"""Tests for the built-in reward functions and CombinedReward."""

import json

import numpy as np
import pytest

import royalegym as rg
from royalegym import BLUE, RED, CombinedReward, Winner, make_env, tile
from royalegym.protocol import DeployResult, DeployStatus, LedgerEntry
from royalesim import card_id

ZERO_SUM_REWARDS = [rg.WinLossReward, rg.CrownReward, rg.TowerHPReward, rg.ElixirTradeReward]
ZERO_SUM_REWARDS += [rg.TowerHPPotential, rg.CrownPotential, rg.default_reward]
PER_TEAM_REWARDS = [rg.ElixirLeakPenalty, rg.IllegalActionPenalty, rg.PlacementDepthReward]


def compute_rewards(reward, prev, state, results=()):
    return [reward.get_reward(team, prev, state, results) for team in (BLUE, RED)]


def make_deploy_result(team, card, row=10, status=DeployStatus.OK):
    return DeployResult(team, 0, card_id(card), status, 200, *tile(9, row))


@pytest.mark.parametrize(
    ("winner", "expected_rewards"),
    [(Winner.BLUE, [1, -1]), (Winner.RED, [-1, 1]), (Winner.DRAW, [-0.25, -0.25])],
)
def test_win_loss_reward_is_nonzero_only_on_the_terminal_transition(
    winner, expected_rewards, state_factory
):
    reward, state = rg.WinLossReward(draw=-0.25), state_factory.make_state()
    terminal_state = state_factory.make_state(game_over=True, winner=winner)
    assert compute_rewards(reward, state, terminal_state) == expected_rewards
    assert (
        compute_rewards(reward, terminal_state, terminal_state)
        == compute_rewards(reward, state, state)
        == [0, 0]
    )


def test_crown_reward_is_the_change_in_crown_difference(state_factory):
    before = state_factory.make_state(blue={"crowns": 1})
    after = state_factory.make_state(blue={"crowns": 1}, red={"crowns": 2})
    assert compute_rewards(rg.CrownReward(), before, after) == [-2, 2]
    assert compute_rewards(rg.CrownPotential(gamma=0.5), before, after) == [-1.5, 1.5]


def test_tower_hp_reward_is_the_weighted_fraction_of_tower_hp_lost(state_factory):
    after = state_factory.make_state(
        blue={"tower_hp": [4824, 1526, 3052]}, red={"tower_hp": [2412, 3052, 0]}
    )
    assert compute_rewards(rg.TowerHPReward(), state_factory.make_state(), after) == [1, -1]
    assert compute_rewards(rg.TowerHPReward(4, 2), state_factory.make_state(), after) == [3, -3]
    assert compute_rewards(rg.TowerHPPotential(), state_factory.make_state(), after) == [1, -1]


def test_elixir_trade_counts_units_at_death_and_spells_at_cast(state_factory):
    before = state_factory.make_state(
        state_factory.make_unit(RED, 3, 3, "Musketeer"),
        state_factory.make_unit(RED, 3, 3, "Archer"),
    )
    casts = [
        make_deploy_result(BLUE, "Fireball"),
        make_deploy_result(RED, "Zap", status=DeployStatus.TOO_EARLY),
    ]
    assert compute_rewards(rg.ElixirTradeReward(1), before, state_factory.make_state(), casts) == [
        1.5,
        -1.5,
    ]
    assert compute_rewards(
        rg.ElixirTradeReward(), before, before, [make_deploy_result(RED, "Giant")]
    ) == [0, 0]
    assert [rg.ElixirTradeReward().unit_value(unit) for unit in before.entities[-3:]] == [0, 4, 1.5]


def test_unbound_elixir_trade_reward_accepts_elixir_grant_in_ledger(state_factory):
    before = state_factory.make_state(state_factory.make_unit(RED, 3, 3, "Musketeer"))
    after = state_factory.make_state(ledger=[LedgerEntry(RED, -1, 201, 1000)])
    assert compute_rewards(rg.ElixirTradeReward(1), before, after) == [4, -4]


@pytest.mark.parametrize("card", [card.name for card in rg.RustEngine().cards()])
def test_elixir_trade_loss_plus_surviving_unit_value_equals_elixir_spent(card):
    other_cards = [name for name in rg.STARTER_DECK if name != card]
    deck = [*other_cards[:4], card, *other_cards[4:7]]
    env = make_env(rg.ElixirTradeReward(scale=1), deck)
    setup = rg.MatchSetup(deck, rg.ShuffleMode.NONE, start_tick=100, elixir_milli=[10_000] * 2)
    env.reset(seed=0, options={"setup": setup})
    played_cards, elixir_spent, elixir_lost = [], 0, 0
    for _ in range(70):
        should_play = len(played_cards) < 2 and env.observe()["mask_planes"][0, 10, 9]
        elixir_lost -= env.step(
            {"blue": env.action_parser.encode(0, 9, 10)} if should_play else {}
        )[1]["blue"]
        played_cards += [result.card_id for result in env.last_results]
        elixir_spent += sum(result.cost for result in env.last_results)
    surviving_value = sum(entity.elixir_milli for entity in env.battle_state.entities) / 1000
    assert played_cards[1] == rg.deck_ids(deck)[4]
    assert elixir_lost + surviving_value == pytest.approx(elixir_spent)


def test_leak_penalty_requires_max_elixir_before_and_after_the_step(state_factory):
    max_elixir = {"elixir_milli": 10_000}
    before = state_factory.make_state(red=max_elixir)
    after = state_factory.make_state(blue=max_elixir, red=max_elixir)
    assert compute_rewards(rg.ElixirLeakPenalty(), before, after) == [0, -1]
    state = state_factory.make_state()
    assert compute_rewards(rg.ElixirLeakPenalty(6000), state, state) == [-1, -1]


def test_illegal_action_penalty_applies_only_to_rejected_commands(state_factory):
    results = [
        make_deploy_result(BLUE, "Knight"),
        make_deploy_result(RED, "Knight", status=DeployStatus.WATER),
    ]
    state = state_factory.make_state()
    assert compute_rewards(rg.IllegalActionPenalty(), state, state, results) == [0, -1]


def test_placement_depth_is_measured_in_team_coordinates(state_factory):
    reward, state = rg.PlacementDepthReward(2), state_factory.make_state()
    results = [make_deploy_result(BLUE, "Zap", row=27), make_deploy_result(RED, "Zap", row=27)]
    assert compute_rewards(reward, state, state, results) == [2 * 11.5 / 16, -2 * 11.5 / 16]
    assert compute_rewards(
        reward, state, state, [make_deploy_result(BLUE, "Zap", status=DeployStatus.WATER)]
    ) == [0, 0]


@pytest.mark.parametrize("engine", ["rust", "mock"])
def test_zero_sum_rewards_sum_to_exactly_zero(engine, play_random_steps):
    reward = CombinedReward(
        [(make_reward(), 0.1 + index / 7) for index, make_reward in enumerate(ZERO_SUM_REWARDS)]
    )
    env = make_env(reward, "random", engine, decision_ms=1000)
    env.reset(seed=1)
    nonzero_terms = set()
    for _, rewards, *_ in play_random_steps(env):
        blue_terms, red_terms = reward.terms_for(BLUE), reward.terms_for(RED)
        assert rewards["blue"] == -rewards["red"] == pytest.approx(sum(blue_terms.values()))
        assert blue_terms == {name: -value for name, value in red_terms.items()}
        nonzero_terms |= {name for name, value in blue_terms.items() if value}
    assert len(nonzero_terms) >= len(ZERO_SUM_REWARDS) - 2


@pytest.mark.parametrize("make_reward", ZERO_SUM_REWARDS + PER_TEAM_REWARDS)
def test_get_reward_matches_env_reward_and_is_symmetric_between_teams(
    make_reward, play_random_steps, mirror_state
):
    env, standalone_reward = make_env(make_reward(), decision_ms=2000), make_reward()
    env.reset(seed=2)
    prev = env.battle_state
    for _, rewards, *_ in play_random_steps(env, noop_prob=0.7):
        state = env.battle_state
        assert compute_rewards(standalone_reward, prev, state, env.last_results) == list(
            rewards.values()
        )
        before, after = mirror_state(prev), mirror_state(state)
        mirrored_rewards = compute_rewards(standalone_reward, before, after, after.plays)
        before, after = mirror_state(before), mirror_state(after)
        assert mirrored_rewards[::-1] == compute_rewards(
            standalone_reward, before, after, after.plays
        )
        prev = state


@pytest.mark.parametrize("gamma", [1.0, 0.99])
def test_default_reward_discounted_return_equals_discounted_outcome(gamma, play_random_steps):
    env = make_env(rg.default_reward(gamma))
    env.reset(seed=0)
    steps = list(play_random_steps(env))
    rewards = np.array([step[1]["blue"] for step in steps])
    discounts = gamma ** np.arange(len(steps))
    assert np.count_nonzero(rewards) > 10
    assert rewards @ discounts == pytest.approx(steps[-1][4]["blue"]["outcome"] * discounts[-1])


class ConstantReward(rg.RewardFunction):
    def __init__(self, value=1.0):
        self.value = value

    def bind(self, engine):
        self.card_count = len(engine.cards())

    def get_reward(self, team, prev, state, results):
        return self.value * (team + 1)


def test_combined_reward_stores_weighted_terms_per_team(state_factory):
    reward = CombinedReward([(ConstantReward(), 2), (ConstantReward(5), -1)])
    assert reward.terms_for(BLUE) == {}
    state = state_factory.make_state()
    assert compute_rewards(reward, state, state) == [-3, -6]
    assert reward.last_terms == {
        BLUE: {"ConstantReward": 2, "ConstantReward_2": -5},
        RED: {"ConstantReward": 4, "ConstantReward_2": -10},
    }


def test_combined_reward_sums_boolean_terms_as_numbers():
    class AlwaysTrueReward(rg.BatchReward):
        def rewards(self, prev, now):
            return np.ones((len(now), 2), bool)

    env = make_env(CombinedReward([(AlwaysTrueReward(), 1), (AlwaysTrueReward(), 1)]))
    env.reset()
    assert env.step({})[1]["red"] == 2


def test_term_added_mid_battle_is_bound_and_evaluated():
    env, added_term = make_env(), ConstantReward()
    env.reset()
    env.reward_fn.terms += ((added_term, 3),)
    assert env.step({})[1] == {"blue": 3, "red": 6}
    assert added_term.card_count == len(env.engine.cards())


def test_from_config_requires_custom_classes_to_be_passed_explicitly():
    reward = CombinedReward([(rg.default_reward(0.9), 1), (ConstantReward(4), 0.5)])
    config = json.loads(json.dumps(reward.config()))
    assert CombinedReward.from_config(config, [ConstantReward]).config() == config
    with pytest.raises(ValueError, match="ConstantReward is not a built-in"):
        CombinedReward.from_config(config)


@pytest.mark.parametrize(
    ("construct_reward", "message"),
    [
        (lambda: CombinedReward([rg.CrownReward()]), r"not a \(reward, weight\) pair"),
        (lambda: CombinedReward([(1.0, rg.CrownReward())]), r"not a \(reward, weight\) pair"),
        (lambda: CombinedReward([(rg.CrownReward, 1.0)]), "CrownReward is a class"),
        (lambda: rg.ElixirTradeReward(0), "scale is 0"),
        (lambda: rg.default_reward(99), "gamma is 99"),
    ],
)
def test_invalid_argument_error_names_the_argument(construct_reward, message):
    with pytest.raises((TypeError, ValueError), match=message):
        construct_reward()
