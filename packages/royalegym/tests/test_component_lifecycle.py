"""Tests for the configs of env components, the detection of their changes, and env lifetime."""

import gc
import inspect
import weakref
from functools import partial

import numpy as np
import pytest

import royalegym as rg
from royalegym.core.component import Component, _get_parameters, get_component_spec


@pytest.fixture
def without_garbage_collector():
    gc.disable()
    yield
    gc.enable()


class CallCountReward(rg.RewardFunction):
    call_count = 0

    def get_reward(self, team, prev, state, results):
        self.call_count += 1
        return state.players[team].crowns


class CallCountOpponent:
    call_count = 0

    def act(self, obs, mask, rng):
        self.call_count += 1
        return 0


class RenamedScaleReward(rg.BatchReward):
    """A test reward that stores `scale` as `factor`, and counts the calls to `rewards`."""

    def __init__(self, scale=1.0):
        self.factor, self.step_count = scale, 0

    def rewards(self, prev, now):
        self.step_count += 1
        return np.full((len(now), 2), self.factor)


class PrivateScaleReward(rg.BatchReward):
    def __init__(self, scale):
        self._scale = scale

    def rewards(self, prev, now):
        return np.full((len(now), 2), self._scale)


class ForwardingReward(rg.TowerHPReward):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)


def create_vector_env(rewards):
    iterator = iter(rewards)
    vector_env = rg.ClashSelfPlayVecEnv(len(rewards), lambda: rg.make_env(next(iterator)))
    vector_env.reset(seed=0)
    return vector_env


def step_blue_rewards(vector_env):
    return vector_env.advance([0] * vector_env.num_envs)[0][::2].tolist()


REQUIRED_ARGUMENTS = {
    "conditions": [rg.GameOverCondition()],
    "deck": "starter",
    "elixir_milli_range": (0, 1000),
    "max_steps": 5,
    "max_tick": 5,
    "max_tower_hp": (4000, 2500),
    "mutators": [(rg.DefaultStateMutator(), 1)],
    "snapshots": [b"blob"],
    "spawns": [],
    "terms": [(rg.CrownReward(), 1)],
    "tick_range": (0, 10),
}
BUILT_IN_CLASSES = [
    cls
    for cls in vars(rg).values()
    if isinstance(cls, type) and issubclass(cls, Component) and not inspect.isabstract(cls)
]


@pytest.mark.parametrize("cls", BUILT_IN_CLASSES)
def test_built_in_config_has_every_parameter(cls):
    names = _get_parameters(cls).names
    arguments = {name: value for name, value in REQUIRED_ARGUMENTS.items() if name in names}
    assert list(cls(**arguments).config()) == list(names)


def test_config_reads_private_attributes_and_forwarded_arguments():
    assert PrivateScaleReward(2).config() == {"scale": 2}
    assert ForwardingReward(king_weight=3).config() == {"king_weight": 3, "princess_weight": 1}


def test_incomplete_config_is_not_rebuilt_with_defaults():
    reward = RenamedScaleReward(2.0)
    assert get_component_spec(reward)["unknown_params"] == ["scale"]
    config = rg.CombinedReward([(reward, 1)]).config()
    with pytest.raises(ValueError, match=r"no value for the constructor parameters \['scale'\]"):
        rg.CombinedReward.from_config(config, [RenamedScaleReward])


@pytest.mark.parametrize("cls", [RenamedScaleReward, PrivateScaleReward])
def test_instances_with_different_settings_are_not_merged(cls):
    assert step_blue_rewards(create_vector_env([cls(1.0), cls(2.0), cls(1.0)])) == [1, 2, 1]


def test_equal_instances_with_incomplete_config_stay_batched():
    rewards = [RenamedScaleReward(2.0) for _ in range(3)]
    vector_env = create_vector_env(rewards)
    step_blue_rewards(vector_env)
    vector_env.set_attr("decision_ms", 100)
    assert step_blue_rewards(vector_env) == [2, 2, 2]
    assert [reward.step_count for reward in rewards] == [2, 0, 0]


def test_changed_setting_applies_to_its_game_and_rebuilds_only_its_batch():
    rewards = [PrivateScaleReward(1.0) for _ in range(2)]
    vector_env, other_env = create_vector_env(rewards), create_vector_env([PrivateScaleReward(1.0)])
    other_evaluator = other_env.games.rewards
    rewards[1]._scale = 3.0
    assert (step_blue_rewards(vector_env), step_blue_rewards(other_env)) == ([1, 3], [1])
    assert other_env.games.rewards is other_evaluator


@pytest.mark.usefixtures("without_garbage_collector")
@pytest.mark.parametrize(
    ("create_env", "action"),
    [
        (rg.make_env, {}),
        (partial(rg.ClashGymEnv, opponent="random"), 0),
        (partial(rg.ClashSelfPlayVecEnv, 2), [0] * 4),
    ],
)
def test_dropped_env_is_freed_by_reference_counting(create_env, action):
    env = create_env()
    env.reset(seed=0)
    env.step(action)
    references = weakref.ref(env), weakref.ref(getattr(env, "parallel", env).games)
    del env
    assert [reference() for reference in references] == [None, None]


@pytest.mark.usefixtures("without_garbage_collector")
def test_env_created_in_loop_without_close_uses_passed_instances():
    reward, opponent, limit = CallCountReward(), CallCountOpponent(), rg.StepLimitCondition(9)
    for iteration in range(1, 5):
        env = rg.ClashGymEnv(opponent=opponent, reward_fn=reward, truncation_cond=limit)
        env.reset(seed=0)
        env.step(0)
        assert (reward.call_count, opponent.call_count) == (2 * iteration, iteration)
        assert env.parallel.truncation is limit


def test_looped_reward_does_not_disable_or_trigger_the_garbage_collector():
    class CheckingReward(CallCountReward):
        def get_reward(self, team, prev, state, results):
            assert gc.isenabled()
            return super().get_reward(team, prev, state, results)

    vector_env = create_vector_env([CheckingReward() for _ in range(256)])
    for _ in range(3):
        step_blue_rewards(vector_env)
    gc.collect()
    collection_count = gc.get_stats()[0]["collections"]
    for _ in range(3):
        step_blue_rewards(vector_env)
    assert gc.get_stats()[0]["collections"] == collection_count
