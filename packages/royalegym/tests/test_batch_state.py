"""Saving and restoring the state of a vector env."""

import msgspec
import numpy as np
import pytest

import royalegym as rg
from royalegym.env.batch.serialization import BatchState


def create_vector_env(game_count=4, **overrides):
    late_game_mutator = rg.MidGameStateMutator(
        (3000, 3500), (0, 9000), (600, 300), tower_down_prob=0.3
    )
    components = {
        "state_mutator": late_game_mutator,
        "termination_cond": rg.AnyCondition([rg.GameOverCondition(), rg.FirstCrownCondition()]),
        "truncation_cond": rg.StepLimitCondition(25),
    }
    return rg.ClashSelfPlayVecEnv(game_count, rg.EnvFactory(**components | overrides))


def test_restored_vector_env_continues_identically(sample_legal_actions, arrays_equal):
    original, restored, rng = create_vector_env(), create_vector_env(), np.random.default_rng(0)
    original.reset(seed=0)
    for _ in range(35):
        original.step(sample_legal_actions(original, rng))
    encoded_state = msgspec.msgpack.encode(original.get_state())
    restored.set_state(msgspec.msgpack.decode(encoded_state, type=BatchState))
    for _ in range(60):
        actions = sample_legal_actions(original, rng)
        assert arrays_equal(original.step(actions), restored.step(actions))
    assert original.episode_ordinals == restored.episode_ordinals


def test_state_of_incompatible_vector_env_is_rejected():
    (env := create_vector_env()).reset(seed=0)
    with pytest.raises(ValueError, match="has 4 games, but the env has 2"):
        create_vector_env(2).set_state(env.get_state())
    with pytest.raises(ValueError, match="StepLimitCondition"):
        create_vector_env(truncation_cond=None).set_state(env.get_state())


@pytest.mark.parametrize(
    "invalid_fields",
    [{"last_ticks": 7}, {"reward_sums": {"WinLossReward": 0.5}}, {"first_tick": [0]}],
)
def test_reset_succeeds_after_invalid_episode_state_is_rejected(invalid_fields):
    (env := create_vector_env()).reset(seed=0)
    state = env.get_state()
    state.episodes.update(invalid_fields)
    with pytest.raises(ValueError, match=r"Expected `array|has 1 episodes"):
        env.set_state(state)
    env.reset(seed=0)
