"""Tests for ClashSelfPlayVecEnv, including equivalence with independent single envs."""

import copy
import dataclasses

import numpy as np
import pytest
from gymnasium import spaces

import royalegym as rg
from royalegym import ClashSelfPlayVecEnv, StepLimitCondition, make_env
from royalegym.env import EPISODE_STAT_KEYS

AGENTS = ("blue", "red")


class StepCountReward(rg.RewardFunction):
    def reset(self, state):
        self.call_counts = [0, 0]

    def get_reward(self, team, prev, state, results):
        self.call_counts[team] += 1
        return self.call_counts[team] + len(results) / 10 + len(prev.plays) / 100


class PlayLimitCondition(rg.TruncationCondition):
    def reset(self, state):
        self.play_count = 0

    def is_done(self, state):
        self.play_count += len(state.plays)
        return self.play_count >= 7


class StepCountObsBuilder(rg.SpatialObsBuilder):
    """A test builder that appends a step counter to `obs["vector"]`, and drops "mask_planes"."""

    def reset(self, state):
        self.build_counts = [0, 0]

    def observation_space(self):
        boxes = dict(super().observation_space())
        boxes["vector"] = spaces.Box(0, 1000, (boxes["vector"].shape[0] + 1,), np.float32)
        del boxes["mask_planes"]
        return spaces.Dict(boxes)

    def build(self, state, team, action_mask):
        obs = super().build(state, team, action_mask)
        self.build_counts[team] += 1
        obs["vector"] = np.append(obs["vector"], np.float32(self.build_counts[team]))
        del obs["mask_planes"]
        return obs


def make_short_env_factory(max_steps=5, **components):
    return lambda: make_env(truncation_cond=StepLimitCondition(max_steps), **components)


def step_with_noops(vec_env):
    return vec_env.step(np.zeros(vec_env.num_envs, int))


def make_all_builtin_reward_terms():
    reward_classes = [rg.WinLossReward, rg.CrownReward, rg.TowerHPReward, rg.TowerHPPotential]
    reward_classes += [rg.CrownPotential, rg.ElixirTradeReward, rg.ElixirLeakPenalty]
    reward_classes += [rg.IllegalActionPenalty, rg.PlacementDepthReward]
    return [(reward_class(), 0.1 + index) for index, reward_class in enumerate(reward_classes)]


ENV_FACTORIES = {
    "built-in": lambda: make_env(
        rg.CombinedReward(make_all_builtin_reward_terms()),
        "random",
        termination_cond=rg.FirstCrownCondition(),
        truncation_cond=StepLimitCondition(45),
        decision_ms=1500,
    ),
    "custom": lambda: make_env(
        rg.CombinedReward([(StepCountReward(), 1), (rg.TowerHPReward(), 2)]),
        "random",
        truncation_cond=rg.AnyCondition([PlayLimitCondition(), StepLimitCondition(24)]),
        obs_builder=StepCountObsBuilder(),
    ),
    "mock": lambda: make_env(
        StepCountReward(),
        "random",
        "mock",
        truncation_cond=PlayLimitCondition(),
        obs_builder=rg.EntitySetObsBuilder(),
    ),
}


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("env_fn", ENV_FACTORIES.values(), ids=ENV_FACTORIES)
def test_every_batched_game_is_bitwise_equal_to_a_single_env(
    env_fn, threads, sample_legal_actions, arrays_equal
):
    vec_env, envs = ClashSelfPlayVecEnv(4, env_fn, threads=threads), [env_fn() for _ in range(4)]
    rng, episode_count = np.random.default_rng(0), 0

    def get_game_obs(obs, game):
        return {
            agent: {key: values[2 * game + team] for key, values in obs.items()}
            for team, agent in enumerate(AGENTS)
        }

    obs, _ = vec_env.reset(seed=7)
    assert all(
        arrays_equal(get_game_obs(obs, game), env.reset(seed=7 + game)[0])
        for game, env in enumerate(envs)
    )
    for _ in range(100):
        actions = sample_legal_actions(vec_env, rng)
        obs, rewards, terminated, truncated, infos = vec_env.step(actions)
        for game, env in enumerate(envs):
            slots = slice(2 * game, 2 * game + 2)
            single_obs, *results, info = env.step(dict(zip(AGENTS, actions[slots], strict=True)))
            for batched, single in zip((rewards, terminated, truncated), results, strict=True):
                assert batched[slots].tolist() == list(single.values())
            if not env.agents:
                episode_count += 1
                assert arrays_equal(infos["final_obs"][slots], list(single_obs.values()))
                assert {key: infos["final_info"][key][2 * game] for key in info["blue"]} == info[
                    "blue"
                ]
                single_obs, info = env.reset()
            assert arrays_equal(get_game_obs(obs, game), single_obs)
            assert {key: infos[key][2 * game + 1] for key in info["red"]} == info["red"]
            assert vec_env.envs[game].last_results == env.last_results
    assert episode_count >= 8


def test_scalar_method_override_applies_in_batch():
    class BonusReward(rg.CrownReward):
        def get_reward(self, team, prev, state, results):
            return super().get_reward(team, prev, state, results) + 7

    class DoubledReward(rg.CombinedReward):
        def get_reward(self, team, prev, state, results):
            return 2 * super().get_reward(team, prev, state, results)

    class TickLimitCondition(rg.GameOverCondition):
        def is_done(self, state):
            return state.tick >= 120

    class NoopOnlyParser(rg.TileActionParser):
        def action_mask(self, state, team):
            return super().action_mask(state, team) * (np.arange(self.space.n) == 0)

    def env_fn():
        reward = rg.CombinedReward([(DoubledReward([(BonusReward(), 1)]), 1), (BonusReward(), 10)])
        return make_env(
            reward,
            termination_cond=TickLimitCondition(),
            action_parser=NoopOnlyParser(),
            decision_ms=5000,
        )

    vec_env = ClashSelfPlayVecEnv(3, env_fn)
    vec_env.reset(seed=0)
    obs, rewards, terminated, *_ = step_with_noops(vec_env)
    assert rewards.tolist() == [84] * 6
    assert obs["action_mask"].sum() == 6
    assert not terminated.any()
    assert not vec_env.can_act().any()
    assert step_with_noops(vec_env)[2].all()


def test_shared_stateful_component_is_copied_for_each_game():
    shared_reward = StepCountReward()
    limits = iter([2, 3, 100])
    vec_env = ClashSelfPlayVecEnv(
        3, lambda: make_short_env_factory(next(limits), reward=shared_reward)()
    )
    vec_env.reset(seed=0)
    assert [step_with_noops(vec_env)[1][::2].tolist() for _ in range(4)][2:] == [
        [1, 3, 3],
        [2, 1, 4],
    ]


def test_vector_envs_built_from_the_same_components_are_independent():
    components = {"truncation_cond": StepLimitCondition(3), "reward_fn": StepCountReward()}
    components["engine"] = rg.RustEngine()
    first_vec_env, second_vec_env = (
        ClashSelfPlayVecEnv(game_count, lambda: make_env(**components)) for game_count in (2, 3)
    )
    first_vec_env.reset(seed=0)
    step_with_noops(first_vec_env)
    second_vec_env.reset(seed=0)
    step_with_noops(second_vec_env)
    step_with_noops(first_vec_env)
    _, rewards, _, truncated, infos = step_with_noops(first_vec_env)
    assert rewards.tolist() == [3] * 4
    assert truncated.all()
    assert infos["final_info"]["tick"].tolist() == [30] * 4


@pytest.mark.parametrize(
    "limits", [(100, 100), (100, 200)], ids=["same-config", "different-config"]
)
def test_stateful_batch_reward_is_called_once_per_step(limits):
    class CallCountReward(rg.BatchReward):
        def __init__(self, limit):
            self.limit = limit

        def reset_games(self, frames, games):
            self.call_counts = np.zeros((len(frames), 2))

        def rewards(self, prev, now):
            self.call_counts = self.call_counts + 1
            return self.call_counts

    limit_iterator = iter(limits)
    vec_env = ClashSelfPlayVecEnv(2, lambda: make_env(CallCountReward(next(limit_iterator))))
    vec_env.reset()
    assert [step_with_noops(vec_env)[1].tolist() for _ in range(3)] == [[1] * 4, [2] * 4, [3] * 4]


def test_retained_prev_state_is_not_mutated_by_later_steps(sample_legal_actions):
    retained_states, expected = [], []

    class StateRetainingReward(rg.RewardFunction):
        def get_reward(self, team, prev, state, results):
            retained_states.append(prev)
            expected.append(dataclasses.replace(copy.deepcopy(prev)))
            return 0

    vec_env = ClashSelfPlayVecEnv(
        2, make_short_env_factory(25, reward=StateRetainingReward()), copy=False
    )
    vec_env.reset(seed=0)
    rng = np.random.default_rng(0)
    for _ in range(40):
        vec_env.step(sample_legal_actions(vec_env, rng))
    assert retained_states == expected
    assert [state.tick for state in retained_states[::4]] == [
        *range(0, 250, 10),
        *range(0, 150, 10),
    ]


@pytest.mark.parametrize("should_copy", [True, False])
def test_final_reward_and_observation_precede_autoreset(should_copy):
    mutator = rg.ScriptedBoardStateMutator(
        [rg.SpawnSpec(rg.BLUE, "Giant", *rg.tile(9, 26))], tower_hp=[[900] * 3, [1, 900, 900]]
    )
    vec_env = ClashSelfPlayVecEnv(
        2,
        lambda: make_env(rg.WinLossReward(), state_mutator=mutator, decision_ms=5000),
        copy=should_copy,
    )
    vec_env.reset(seed=0)
    obs, rewards, terminated, truncated, infos = step_with_noops(vec_env)
    crowns_slice = vec_env.envs[0].obs_builder.vector_offsets()["crowns"]
    assert rewards.tolist() == infos["final_info"]["outcome"].tolist() == [1, -1, 1, -1]
    assert terminated.all()
    assert not truncated.any()
    assert infos["_final_obs"].all()
    assert set(EPISODE_STAT_KEYS) < set(infos["final_info"])
    final_crowns = [final_obs["vector"][crowns_slice].tolist() for final_obs in infos["final_obs"]]
    assert final_crowns[:2] == [[1, 0], [0, 1]]
    assert not obs["vector"][:, crowns_slice].any()
    assert not infos["tick"].any()


def test_observe_with_slots_returns_the_selected_rows(
    make_builder, sample_legal_actions, arrays_equal
):
    vec_env = ClashSelfPlayVecEnv(4, lambda: make_env(obs_builder=make_builder()), copy=False)
    vec_env.reset(seed=0)
    rng, acting_counts = np.random.default_rng(0), set()
    for _ in range(30):
        vec_env.advance(sample_legal_actions(vec_env, rng))
        full_obs, acting_mask = copy.deepcopy(vec_env.observe()), vec_env.can_act()
        assert np.array_equal(acting_mask, full_obs["action_mask"][:, 1:].any(axis=1))
        for slots in (acting_mask, np.array([5, 0, 5])):
            assert arrays_equal(
                vec_env.observe(slots), {key: rows[slots] for key, rows in full_obs.items()}
            )
        acting_counts.add(int(acting_mask.sum()))
    assert full_obs in vec_env.observation_space
    assert len(acting_counts) > 2


@pytest.mark.parametrize("should_copy", [True, False])
def test_observation_buffer_is_reused_only_when_copy_is_false(should_copy):
    vec_env = ClashSelfPlayVecEnv(2, copy=should_copy)
    assert (
        np.shares_memory(vec_env.reset()[0]["spatial"], step_with_noops(vec_env)[0]["spatial"])
        != should_copy
    )


def test_set_episode_ordinals_resumes_the_autoreset_seed_sequence(arrays_equal):
    def compute_seed(game, ordinal):
        return 100 * game + ordinal

    def make_vec_env():
        return ClashSelfPlayVecEnv(
            2, make_short_env_factory(2, deck="random"), autoreset_seed_fn=compute_seed
        )

    vec_env, resumed_vec_env = make_vec_env(), make_vec_env()
    vec_env.reset()
    for _ in range(5):
        step_with_noops(vec_env)
    assert vec_env.episode_ordinals == [3, 3]
    resumed_vec_env.set_episode_ordinals(vec_env.episode_ordinals)
    assert arrays_equal(resumed_vec_env.reset()[0], step_with_noops(vec_env)[0])
    single_env = make_env(deck="random")
    single_env.reset(seed=103)
    assert vec_env.envs[1].battle_state == single_env.battle_state


def test_reset_mask_resets_only_selected_games():
    vec_env = ClashSelfPlayVecEnv(3)
    vec_env.reset()
    step_with_noops(vec_env)
    _, infos = vec_env.reset(options={"reset_mask": np.arange(6) == 3})
    assert infos["tick"].tolist() == [10, 10, 0, 0, 10, 10]


def test_component_changes_mid_battle_apply_on_the_next_step():
    vec_env = ClashSelfPlayVecEnv(2, make_short_env_factory(4, reward=rg.ElixirLeakPenalty()))
    vec_env.reset()
    assert step_with_noops(vec_env)[1].tolist() == [0] * 4
    vec_env.envs[1].reward_fn.max_milli = 0
    assert step_with_noops(vec_env)[1].tolist() == [0, 0, -1, -1]
    vec_env.set_attr("reward_fn", StepCountReward())
    assert step_with_noops(vec_env)[1].tolist() == [1] * 4
    _, rewards, _, truncated, _ = step_with_noops(vec_env)
    assert rewards.tolist() == [2] * 4
    assert truncated.all()


def test_shared_state_mutator_update_applies_to_every_game():
    mutator = rg.DeckCurriculumStateMutator("starter", mirror_p=1)
    vec_env = ClashSelfPlayVecEnv(3, make_short_env_factory(1, state_mutator=mutator))
    vec_env.reset()
    mutator.set_curriculum(deck="giant")
    step_with_noops(vec_env)
    decks = [set(state.players[1].deck) for state in vec_env.get_attr("battle_state")]
    assert decks == [set(rg.deck_ids("giant"))] * 3


def test_call_returns_one_result_per_game():
    vec_env = ClashSelfPlayVecEnv(2, lambda: make_env(deck="random", render_mode="ansi"))
    vec_env.reset(seed=0, options={"max_ticks": 500})
    for _ in range(10):
        step_with_noops(vec_env)
    assert np.array_equal(vec_env.call("action_masks", "red"), vec_env.action_masks()[1::2])
    assert vec_env.call("decision_ticks") == (10, 10)
    assert len(set(vec_env.render())) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda vec_env: vec_env.step([0, 0, 0]), "must be 4 integers"),
        (lambda vec_env: vec_env.step([0.0] * 4), "float64"),
        (lambda vec_env: vec_env.step([0, 0, 0, -1]), "red in game 1 is -1"),
        (lambda vec_env: vec_env.reset(seed=[1]), "1 seeds for 2 games"),
        (lambda vec_env: vec_env.set_episode_ordinals([1]), "1 episode counts for 2 games"),
        (lambda vec_env: vec_env.set_attr("decision_ms", [1, 2, 3]), "3 values for 2 games"),
        (lambda vec_env: vec_env.envs[0].step({}), "one game of a vector env"),
        (lambda vec_env: ClashSelfPlayVecEnv(0), "num_games is 0"),
        (lambda vec_env: ClashSelfPlayVecEnv(2, make_env()), "a function that returns an env"),
        (lambda vec_env: ClashSelfPlayVecEnv(2, rg.ClashGymEnv), "must return a ClashParallelEnv"),
        (lambda vec_env: ClashSelfPlayVecEnv(2, lambda: vec_env.envs[0]), "same env twice"),
    ],
)
def test_invalid_call_raises_and_leaves_state_unchanged(call, message):
    vec_env = ClashSelfPlayVecEnv(2)
    vec_env.reset()
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        call(vec_env)
    assert step_with_noops(vec_env)[4]["tick"].tolist() == [10] * 4
