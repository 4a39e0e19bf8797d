"""`ClashParallelEnv`, `ClashGymEnv`, and their factory functions."""

import copy
import gc
import json
import os
import pickle
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import royalegym as rg
from royalegym import BLUE, RED, ClashGymEnv, ClashParallelEnv, MatchSetup, make_env
from royalegym.env import EPISODE_STAT_KEYS
from royalegym.protocol import NO_COMMAND, DeployStatus

POST_LOCKOUT_SETUP = MatchSetup("starter", rg.ShuffleMode.NONE, start_tick=100)
COPY_FUNCTIONS = {"pickle": lambda env: pickle.loads(pickle.dumps(env)), "deepcopy": copy.deepcopy}


class StepCountReward(rg.RewardFunction):
    def reset(self, state):
        self.call_count = 0

    def get_reward(self, team, prev, state, results):
        self.call_count += 1
        return self.call_count // 2


class EveryFifthStepOpponent:
    obs_builder = rg.EntitySetObsBuilder()

    def reset(self):
        self.step_count = 0

    def act(self, obs, mask, rng):
        self.step_count += 1
        return 0 if self.step_count % 5 else int(rng.choice(np.flatnonzero(mask)))


def create_stateful_components():
    return {
        "reward_fn": rg.CombinedReward([(rg.default_reward(), 1), (StepCountReward(), 0.5)]),
        "truncation_cond": rg.StepLimitCondition(70),
        "state_mutator": rg.DefaultStateMutator(),
        "log_reward_terms": True,
    }


# Importing `pettingzoo.test` creates a PettingZoo env through a deprecated API, which warns.
@pytest.mark.filterwarnings("ignore:The old environment creation API")
def test_parallel_env_passes_pettingzoo_api_and_seed_tests(make_builder):
    from pettingzoo.test import parallel_api_test, parallel_seed_test

    parallel_api_test(make_env(obs_builder=make_builder()), num_cycles=700)
    parallel_seed_test(lambda: make_env(obs_builder=make_builder(), deck="random"))


@pytest.mark.parametrize("env_id", rg.GYM_ENV_IDS)
def test_gym_env_passes_gymnasium_env_checker(env_id, make_builder):
    check_env(gymnasium.make(env_id, obs_builder=make_builder(), opponent="random").unwrapped)


def test_every_constructor_defaults_to_rust_engine():
    envs = [make_env(), ClashParallelEnv(), rg.EnvFactory()(), ClashGymEnv().parallel]
    envs.append(gymnasium.make(rg.GYM_ENV_ID).unwrapped.parallel)
    assert all(type(env.engine) is rg.RustEngine for env in envs)
    assert all(env.config() == envs[0].config() for env in envs)
    assert type(gymnasium.make(rg.GYM_MOCK_ENV_ID).unwrapped.parallel.engine) is rg.MockEngine


@pytest.mark.parametrize("engine", ["rust", "Mock"])
def test_every_observation_is_in_observation_space(engine, make_builder, play_random_steps):
    env = make_env(deck="random", engine=engine, obs_builder=make_builder(), decision_ms=2000)
    obs, _ = env.reset(seed=1)
    for observations in [obs, *(step[0] for step in play_random_steps(env, 40))]:
        assert all(observations[agent] in env.observation_space(agent) for agent in observations)
    assert env.state() in env.state_space


def test_global_state_is_blue_observation_without_masks():
    env = make_env()
    obs, _ = env.reset(seed=0)
    assert np.array_equal(env.state(), np.append(obs["blue"]["spatial"], obs["blue"]["vector"]))


def test_returned_observation_is_not_mutated_by_later_steps(play_random_steps, arrays_equal):
    env = make_env()
    obs, _ = env.reset(seed=0)
    obs_copy = copy.deepcopy(obs)
    list(play_random_steps(env, 30))
    assert arrays_equal(obs, obs_copy)


@pytest.mark.parametrize(("decision_ms", "expected_ticks"), [(1, 1), (50, 1), (120, 3), (500, 10)])
def test_decision_ms_is_rounded_up_to_integer_ticks(decision_ms, expected_ticks):
    env = make_env(decision_ms=decision_ms)
    env.reset()
    assert env.decision_ticks == env.step({})[4]["red"]["tick"] == expected_ticks


def test_illegal_action_is_noop_and_reports_deploy_status():
    env = make_env()
    env.reset(options={"setup": POST_LOCKOUT_SETUP})
    infos = env.step({"blue": env.action_parser.encode(0, 9, 25), "red": 0})[4]
    assert infos["blue"]["deploy_status"] == DeployStatus.OUT_OF_TERRITORY
    assert infos["red"]["deploy_status"] == NO_COMMAND
    assert env.battle_state.players[BLUE].elixir_milli > 6000
    assert [result.status for result in env.last_results] == [DeployStatus.OUT_OF_TERRITORY]


def test_final_info_contains_episode_statistics(play_random_steps):
    env = make_env(log_reward_terms=True)
    env.reset(seed=3)
    states, steps = [env.battle_state], []
    for step in play_random_steps(env, noop_prob=0.95):
        states.append(env.battle_state)
        steps.append(step)
    final_state = states[-1]
    assert env.agents == []
    assert all("episode_steps" not in step[4]["blue"] for step in steps[:-1])
    for team, agent in enumerate(("blue", "red")):
        info, player = steps[-1][4][agent], final_state.players[team]
        is_elixir_full = np.array([state.players[team].elixir_milli == 10_000 for state in states])
        assert {key: info[key] for key in EPISODE_STAT_KEYS} == env.episode_stats(final_state, team)
        assert (info["episode_steps"], info["episode_ticks"]) == (len(steps), final_state.tick)
        assert info["own_crowns"] == player.crowns
        assert info["enemy_crowns"] == final_state.players[1 - team].crowns
        tower_hp_fraction = np.divide(player.tower_hp, player.tower_max_hp).mean()
        assert info["own_tower_hp_frac"] == pytest.approx(tower_hp_fraction)
        assert info["elixir_leak_steps"] == (is_elixir_full[1:] & is_elixir_full[:-1]).sum() > 0
        assert (info["winner"], info["outcome"]) == (
            final_state.winner,
            1 if final_state.winner == team else -1,
        )
        assert sum(step[1][agent] for step in steps) == pytest.approx(info["outcome"])
        for name, total in env.reward_terms(team).items():
            assert info[f"reward_sum/{name}"] == total
            assert sum(step[4][agent][f"reward/{name}"] for step in steps) == pytest.approx(total)


def test_truncated_episode_has_no_winner(play_random_steps):
    env = make_env()
    env.reset(options={"setup": POST_LOCKOUT_SETUP, "max_ticks": 25})
    *_, (_, _, terminated, truncated, infos) = play_random_steps(env)
    assert (terminated["blue"], truncated["blue"]) == (False, True)
    assert infos["blue"]["episode_ticks"] == 30
    assert "winner" not in infos["blue"]


def test_snapshot_restores_battle_and_match_memory(play_random_steps, arrays_equal, tmp_path):
    env, restored_env = make_env(deck="random"), make_env(deck="random")
    env.reset(seed=5)
    *_, (obs, *_) = play_random_steps(env, 80)
    rg.save_snapshots(tmp_path / "s", [env.snapshot(seat="Red", max_ticks=300, tag="drill")])
    restored_obs, infos = restored_env.reset(
        options={"snapshot": rg.load_snapshots(tmp_path / "s")[0]}
    )
    assert arrays_equal(restored_obs, obs)
    assert infos["blue"]["start_seat"] == RED
    steps = list(play_random_steps(restored_env))
    assert arrays_equal(
        [step[:2] for step in steps], [step[:2] for step in play_random_steps(env, 30)]
    )
    assert steps[-1][4]["red"]["start_tag"] == "drill"


def test_mask_only_agent_observes_only_action_mask():
    env = make_env()
    obs, _ = env.reset(options={"mask_only": ["red"], "setup": POST_LOCKOUT_SETUP})
    assert list(obs["red"]) == list(env.step({})[0]["red"]) == ["action_mask"]
    assert "spatial" in obs["blue"]


@pytest.mark.parametrize("copy_env", COPY_FUNCTIONS.values(), ids=COPY_FUNCTIONS)
@pytest.mark.parametrize("engine", ["rust", "mock"])
def test_parallel_env_copied_mid_battle_continues_identically(
    copy_env, engine, play_random_steps, arrays_equal
):
    env = ClashParallelEnv(engine, **create_stateful_components())
    env.reset(seed=2)
    list(play_random_steps(env, 40))
    copied_env = copy_env(env)
    assert copied_env.reward_fn.last_terms == env.reward_fn.last_terms
    steps = list(play_random_steps(env))
    assert len(steps) == 30
    assert arrays_equal(list(play_random_steps(copied_env)), steps)
    assert copied_env.reward_fn.last_terms == env.reward_fn.last_terms
    assert arrays_equal(copied_env.reset(), env.reset())


@pytest.mark.parametrize("copy_env", COPY_FUNCTIONS.values(), ids=COPY_FUNCTIONS)
def test_gym_env_copied_mid_battle_continues_identically(copy_env, arrays_equal):
    env = ClashGymEnv("red", EveryFifthStepOpponent(), **create_stateful_components())
    env.reset(seed=2)
    for _ in range(33):
        env.step(0)
    copied_env = copy_env(env)
    assert arrays_equal([env.step(40) for _ in range(37)], [copied_env.step(40) for _ in range(37)])


@pytest.mark.parametrize("copy_env", COPY_FUNCTIONS.values(), ids=COPY_FUNCTIONS)
def test_vector_env_copied_mid_battle_continues_identically(
    copy_env, sample_legal_actions, arrays_equal
):
    vector_env = rg.ClashSelfPlayVecEnv(
        3, lambda: ClashParallelEnv(**create_stateful_components()), copy=False
    )
    vector_env.reset(seed=2)
    rng = np.random.default_rng(0)
    for _ in range(40):
        vector_env.step(sample_legal_actions(vector_env, rng))
    copied_env = copy_env(vector_env)
    for _ in range(50):
        actions = sample_legal_actions(vector_env, rng)
        assert arrays_equal(vector_env.step(actions), copied_env.step(actions))


def test_components_constructed_from_iterators_are_picklable():
    env = make_env(
        reward=rg.CombinedReward.from_config(rg.default_reward().config()),
        truncation_cond=rg.AnyCondition(rg.StepLimitCondition(max_steps) for max_steps in (5, 9)),
        state_mutator=rg.WeightedStateMutator(zip([rg.DefaultStateMutator()], [1], strict=True)),
    )
    assert COPY_FUNCTIONS["pickle"](env).config() == env.config()


def test_config_is_json_serializable_and_describes_every_component():
    builder = rg.SpatialObsBuilder(rg.Reveal(enemy_hand=True))
    config = json.loads(
        json.dumps(make_env(obs_builder=builder, **create_stateful_components()).config())
    )
    assert len(config) == 14
    assert config["reveal"]["enemy_hand"] is True
    assert config["truncation_cond"]["params"] == {"max_steps": 70}
    assert config["reward_fn"]["params"]["terms"][1]["class"].endswith("StepCountReward")
    assert config["calibration_digest"] != make_env(engine="mock").config()["calibration_digest"]


def test_ansi_render_shows_units_at_their_positions():
    env = make_env(render_mode="ansi")
    env.reset(options={"setup": POST_LOCKOUT_SETUP})
    env.step(dict.fromkeys(env.agents, env.action_parser.encode(0, 2, 10)))
    arena_rows = env.render().splitlines()[2:-1]
    assert arena_rows[31 - 10].index("KNI") == 3 * 2
    assert arena_rows[10].index("kni") == 3 * 15


@pytest.mark.parametrize(("agent", "team"), [("blue", BLUE), ("Red", RED)])
def test_gym_env_agent_can_play_either_team(agent, team):
    env = ClashGymEnv(agent, "push")
    obs, _ = env.reset(seed=0)
    statuses, terminated = set(), False
    while not terminated:
        assert np.array_equal(env.action_masks(), obs["action_mask"])
        obs, _, terminated, _, info = env.step(0)
        statuses.add(info["opponent_deploy_status"])
    assert statuses == {NO_COMMAND, DeployStatus.OK}
    assert (info["winner"], info["outcome"]) == (1 - team, -1)


def test_gym_vector_env_creates_components_per_env():
    truncation_spec = (rg.StepLimitCondition, {"max_steps": 3})
    vector_env = rg.make_gym_vec_env(
        2, truncation_cond=truncation_spec, opponent=lambda obs: 0, engine="mock"
    )
    vector_env.reset(seed=0)
    assert [vector_env.step([0, 0])[3].tolist() for _ in range(3)][1:] == [[False] * 2, [True] * 2]


def test_env_factory_is_picklable_and_creates_new_components_per_call():
    factory = rg.EnvFactory(
        engine=rg.MockEngine,
        reward_fn=rg.default_reward,
        truncation_cond=(rg.StepLimitCondition, {"max_steps": 4}),
        obs_builder=rg.EntityListObsBuilder(32),
    )
    env, unpickled_factory_env = factory(), COPY_FUNCTIONS["pickle"](factory)()
    assert env.config() == unpickled_factory_env.config()
    assert env.obs_builder is not factory().obs_builder
    assert (env.truncation.max_steps, env.obs_builder.max_entities) == (4, 32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: make_env(engine="real"), "'real', but must be 'rust', 'mock'"),
        (lambda: make_env(reward=rg.CrownReward), "the class CrownReward"),
        (
            lambda: make_env(obs_builder=rg.DefaultStateMutator()),
            "must be an instance of ObsBuilder",
        ),
        (lambda: make_env(decision_ms=0), "decision_ms is 0"),
        (lambda: make_env(render_mode="human"), "render_mode is 'human'"),
        (lambda: make_env(rg.CrownReward(), reward_fn=rg.CrownReward()), "both reward and"),
        (lambda: make_env(deck=["Knight"] * 8), "Knight twice"),
        (lambda: rg.CrownReward(0.5), r"CrownReward\(\) takes no arguments"),
        (lambda: rg.EnvFactory(rewards=None), "'rewards'"),
        (lambda: ClashGymEnv("green"), "no agent 'green'"),
        (lambda: ClashGymEnv(opponent="rando"), "no opponent named 'rando'"),
        (lambda: make_env().step({}), "Call reset"),
    ],
)
def test_invalid_argument_error_names_parameter(call, message):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda env: env.step({"blue": 5, "red": 2305}), "action of red is 2305"),
        (lambda env: env.step({"blue": 1.5}), "action of blue is 1.5"),
        (lambda env: env.step({"green": 0}), "no agent 'green'"),
        (lambda env: env.reset(seed=-1), "seed is -1"),
        (lambda env: env.reset(options={"setup": MatchSetup("nothing")}), "names no deck"),
        (lambda env: env.reset(options={"setup": "starter"}), "not a MatchSetup"),
        (lambda env: env.reset(options={"snapshot": b"junk"}), "snapshot"),
        (lambda env: setattr(env, "decision_ms", -5), "decision_ms is -5"),
        (lambda env: setattr(env, "obs_builder", rg.EntityListObsBuilder()), "new env"),
    ],
)
def test_rejected_call_leaves_battle_unchanged(call, message, play_random_steps, arrays_equal):
    env = make_env()
    env.reset(seed=0)
    list(play_random_steps(env, 20))
    copied_env = copy.deepcopy(env)
    with pytest.raises((TypeError, ValueError, AttributeError), match=message):
        call(env)
    assert arrays_equal(list(play_random_steps(env, 5)), list(play_random_steps(copied_env, 5)))


@pytest.mark.parametrize("set_gc_state", [gc.disable, gc.enable])
def test_step_preserves_garbage_collector_state(set_gc_state):
    env = make_env()
    env.reset()
    set_gc_state()
    try:
        env.step({})
        assert gc.isenabled() == (set_gc_state is gc.enable)
    finally:
        gc.enable()


def test_import_fails_if_royalesim_is_an_unrelated_package(tmp_path):
    (tmp_path / "royalesim.py").write_text("__version__ = '0.1.9'\n")
    command = [sys.executable, "-c", "import royalegym"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "ImportError" in process.stderr
    assert "royalesim.py is another project" in process.stderr
