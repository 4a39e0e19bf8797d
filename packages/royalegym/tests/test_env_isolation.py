"""Envs share no component, random stream or metadata."""

import copy
import pickle
import threading
from functools import partial

import gymnasium
import numpy as np
import pytest

from royalegym import (
    AnyCondition,
    ClashGymEnv,
    ClashParallelEnv,
    ClashSelfPlayVecEnv,
    CombinedReward,
    DefaultStateMutator,
    ReplayRecorder,
    RewardFunction,
    RustEngine,
    SpatialObsBuilder,
    StepLimitCondition,
    TileActionParser,
    evaluate,
    make_env,
    make_gym_vec_env,
    plugins,
)
from royalegym.env import GYM_ENV_ID


class StepCountReward(RewardFunction):
    step_count = 0

    def reset(self, state):
        self.step_count = 0

    def get_reward(self, team, prev, state, results):
        self.step_count += team == 0
        return self.step_count


class WrapperReward(RewardFunction):
    def __init__(self, inner, engine=None):
        self.inner, self.engine = inner, engine

    def get_reward(self, *args):
        return self.inner.get_reward(*args)


class CountingOpponent:
    call_count = 0

    def act(self, obs, mask, rng):
        self.call_count += 1
        return 0


def create_components():
    return {
        "engine": RustEngine(),
        "obs_builder": SpatialObsBuilder(),
        "action_parser": TileActionParser(),
        "reward_fn": StepCountReward(),
        "truncation_cond": StepLimitCondition(4),
    }


def create_sync_env(env_count, **kwargs):
    return gymnasium.vector.SyncVectorEnv([partial(ClashGymEnv, **kwargs)] * env_count)


@pytest.mark.parametrize(
    "factory", [partial(gymnasium.make_vec, GYM_ENV_ID), make_gym_vec_env, create_sync_env]
)
def test_vector_factories_isolate_components(factory):
    vector_env = factory(3, opponent=CountingOpponent(), **create_components())
    vector_env.reset(seed=0)
    for step in range(1, 5):
        _, rewards, _, truncated, infos = vector_env.step(np.zeros(3, np.int64))
        assert rewards.tolist() == [step] * 3
        assert infos["tick"].tolist() == [10 * step] * 3
        assert truncated.tolist() == [step == 4] * 3
    assert [env.unwrapped.opponent.call_count for env in vector_env.envs] == [4] * 3


def test_first_env_owns_components_until_close():
    components, opponent = create_components(), CountingOpponent()
    first_env, second_env = (ClashGymEnv(opponent=opponent, **components) for _ in range(2))
    first_env.close()
    third_env = ClashGymEnv(opponent=opponent, **components)
    for role in ("engine", "obs_builder", "action_parser", "reward_fn"):
        assert (
            getattr(first_env.parallel, role)
            is getattr(third_env.parallel, role)
            is components[role]
        )
        assert getattr(second_env.parallel, role) is not components[role]
    assert first_env.opponent is third_env.opponent is opponent is not second_env.opponent


def test_mutator_and_recorder_stay_shared():
    mutator, recorder = DefaultStateMutator(), ReplayRecorder()
    vector_env = gymnasium.make_vec(GYM_ENV_ID, 2, state_mutator=mutator, recorder=recorder)
    for env in vector_env.envs:
        assert env.unwrapped.parallel.state_mutator is mutator
        assert env.unwrapped.parallel.recorder is recorder


def test_nested_components_are_copied_with_their_references():
    term, limit, engine = StepCountReward(), StepLimitCondition(3), RustEngine()
    envs = []
    for is_first in (True, False):
        new_term = StepCountReward()
        reward = CombinedReward([(WrapperReward(term, engine), 1), (new_term, 1)])
        env = make_env(reward, engine=engine, truncation_cond=AnyCondition([limit]))
        envs.append(env)
        (wrapper, _), (second_term, _) = env.reward_fn.terms
        assert (wrapper.inner is term) == (env.truncation.conditions[0] is limit) == is_first
        assert wrapper.engine is env.engine
        assert second_term is new_term


def test_assignment_follows_ownership():
    reward, envs = StepCountReward(), [make_env() for _ in range(3)]
    envs[0].reward_fn = envs[1].reward_fn = reward
    assert envs[0].reward_fn is reward is not envs[1].reward_fn
    envs[0].reward_fn = StepCountReward()
    envs[2].reward_fn = reward
    assert envs[2].reward_fn is reward


def test_copied_env_owns_its_components():
    env = copy.deepcopy(ClashGymEnv(opponent=CountingOpponent()))
    other_env = ClashGymEnv(opponent=env.opponent, engine=env.parallel.engine)
    assert other_env.opponent is not env.opponent
    assert other_env.parallel.engine is not env.parallel.engine


def test_command_delay_does_not_change_another_envs_engine():
    first_env = make_env(engine=RustEngine())
    make_env(engine=first_env.engine, command_delay_ticks=20)
    assert first_env.engine.command_delay_ticks == [0, 0]


def test_failed_constructor_and_evaluate_release_components():
    limit = StepLimitCondition(1)
    with pytest.raises(ValueError, match="no opponent named"):
        ClashGymEnv(opponent="missing", truncation_cond=limit)
    evaluate(CountingOpponent(), "noop", partial(make_env, truncation_cond=limit), games=2)
    assert make_env(truncation_cond=limit).truncation is limit


def test_uncopyable_component_raises_for_second_env():
    reward = StepCountReward()
    reward.lock = threading.Lock()
    first_env = make_env(reward)
    with pytest.raises(TypeError, match="reward_fn is a StepCountReward that another env uses"):
        make_env(reward).reset()
    assert first_env.reward_fn is reward


def copy_by_pickle(env):
    return pickle.loads(pickle.dumps(env))


def play_steps(env):
    for _ in range(30):
        env.step(0)
    return env.parallel.engine.state_hash()


@pytest.mark.parametrize("copy_env", [copy.deepcopy, copy_by_pickle])
@pytest.mark.parametrize("seed", [None, 0])
def test_copies_share_later_episodes_only_if_seeded(copy_env, seed):
    env = ClashGymEnv(opponent="random")
    env.reset(seed=seed)
    env.step(0)
    envs = [env, copy_env(env), copy_env(env)]
    assert len(set(map(play_steps, envs))) == 1
    for env_instance in envs:
        env_instance.reset()
    expected_count = 3 if seed is None else 1
    assert (
        len({env_instance.parallel.engine.state_hash() for env_instance in envs}) == expected_count
    )
    assert len({env_instance.np_random.random() for env_instance in envs}) == expected_count


def test_copies_of_new_env_start_different_battles():
    env = make_env(deck="random")
    envs = [env, copy.deepcopy(env), copy_by_pickle(env)]
    for env_instance in envs:
        env_instance.reset()
    assert len({env_instance.engine.state_hash() for env_instance in envs}) == 3


def test_rgb_array_needs_renderer_only_to_render(monkeypatch):
    monkeypatch.setattr(plugins, "_get_entry_points", lambda group: [])
    env = gymnasium.make(GYM_ENV_ID, render_mode="rgb_array")
    env.reset(seed=0)
    env.step(0)
    with pytest.raises(ImportError, match="royaleviser"):
        env.render()


def test_render_fps_follows_decision_ms():
    parallel_env, gym_env = make_env(decision_ms=230), gymnasium.make(GYM_ENV_ID, decision_ms=230)
    vector_env = ClashSelfPlayVecEnv(2, partial(make_env, decision_ms=230))
    assert [env.metadata["render_fps"] for env in (parallel_env, gym_env, vector_env)] == [4] * 3
    parallel_env.decision_ms = gym_env.unwrapped.decision_ms = 100
    vector_env.set_attr("decision_ms", 100)
    assert [env.metadata["render_fps"] for env in (parallel_env, gym_env, vector_env)] == [10] * 3
    assert ClashParallelEnv.metadata["render_fps"] == ClashGymEnv.metadata["render_fps"] == 2
    assert "autoreset_mode" not in ClashParallelEnv.metadata
