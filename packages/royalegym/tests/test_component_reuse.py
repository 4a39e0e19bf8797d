"""Tests for env components that are nested, reused between calls, or cannot be copied."""

import multiprocessing

import pytest

from royalegym import (
    BLUE,
    CombinedReward,
    DefaultStateMutator,
    ElixirTradeReward,
    RewardFunction,
    RustEngine,
    StepLimitCondition,
    evaluate,
    make_env,
    play_battle,
    run_drills,
)


class CountingReward(RewardFunction):
    def __init__(self):
        self.call_count = self.bind_count = 0

    def bind(self, engine):
        self.engine = engine
        self.bind_count += 1

    def get_reward(self, team, prev, state, results):
        self.call_count += 1
        return 0.0


def create_env(reward):
    return make_env(reward=reward, truncation_cond=StepLimitCondition(3))


@pytest.mark.parametrize(
    "run_battles",
    [
        lambda env_fn: play_battle(env_fn(), "noop"),
        lambda env_fn: run_drills("noop", env_fn, drills="minion-horde", tries=1),
        lambda env_fn: evaluate(lambda obs: 0, "noop", env_fn, games=2),
    ],
)
def test_every_call_uses_the_passed_reward_instance(run_battles):
    reward = CountingReward()
    run_battles(lambda: create_env(reward))
    first_call_count = reward.call_count
    run_battles(lambda: create_env(reward))
    assert reward.call_count == 2 * first_call_count > 0


def test_an_idle_env_copies_a_reward_that_another_env_acquired():
    reward = CountingReward()
    first_env = create_env(reward)
    for _ in range(2):
        play_battle(first_env, "noop")
    assert (reward.call_count, reward.bind_count) == (12, 1)

    second_env = create_env(reward)
    play_battle(first_env, "noop")
    assert (reward.call_count, first_env.reward_fn.call_count) == (12, 18)
    assert reward.engine is second_env.engine
    assert first_env.reward_fn.engine is first_env.engine


def test_an_idle_env_rebinds_a_reward_that_another_env_released():
    reward = CountingReward()
    first_env = create_env(reward)
    play_battle(first_env, "noop")
    create_env(reward).close()
    first_env.reset()
    assert reward.engine is first_env.engine
    assert create_env(reward).reward_fn is not reward


class DelegatingReward(RewardFunction):
    def __init__(self):
        self.inner = ElixirTradeReward()

    def get_reward(self, team, prev, state, results):
        return self.inner.get_reward(team, prev, state, results)


def test_a_nested_reward_uses_the_custom_cards_of_the_env(tmp_path):
    (tmp_path / "card.toml").write_text('[card.Squire]\nextends = "Knight"\ntitle = "Squire"\n')
    deck = "Squire, Archers, Giant, Minions, Fireball, Zap, Cannon, Log"
    totals = []
    for term in (ElixirTradeReward(), DelegatingReward()):
        reward = CombinedReward([(term, 1.0)])
        env = make_env(reward, deck, RustEngine(tmp_path), truncation_cond=StepLimitCondition(150))
        play_battle(env, "push", "noop")
        totals.append(sum(env.reward_terms(BLUE).values()))
    assert totals[0] == totals[1] != 0


class CountingMutator(DefaultStateMutator):
    def __init__(self, decks):
        super().__init__(decks)
        # Copying a `multiprocessing.Value` raises RuntimeError, so this mutator is uncopyable.
        self.build_count = multiprocessing.Value("i", 0)

    def deck_traits(self, cards):
        return DefaultStateMutator(self.decks).deck_traits(cards)

    def build(self, rng, cards):
        self.build_count.value += 1
        return super().build(rng, cards)


def test_evaluate_plays_every_setup_of_a_mutator_that_cannot_be_copied():
    mutator, played_decks = CountingMutator(["starter", "giant"]), []

    class RecordingOpponent:
        def act_on_view(self, view, team, mask, rng):
            played_decks.append(frozenset(view.players[team].deck))
            return 0

    def create_short_env():
        return make_env(state_mutator=mutator, truncation_cond=StepLimitCondition(1))

    evaluate(RecordingOpponent(), "noop", create_short_env, games=4)
    assert mutator.build_count.value == 2
    assert (len(played_decks), len(set(played_decks))) == (4, 1)
