import copy

import numpy as np
import pytest
import torch

from royalegym import (
    STARTER_DECK,
    BatchDoneCondition,
    BatchReward,
    MatchSetup,
    RewardFunction,
    ShuffleMode,
    TowerHPPotential,
    default_reward,
    make_env,
)
from royalelearn import Learner
from royalelearn.policy.batch import PolicyActions
from royalelearn.policy.decision_scheduler import FIRST_ABILITY, PLAY, DecisionScheduler
from royalelearn.policy.spec import PolicySpec
from royalelearn.rewards import MaterialPotential
from royalelearn.training.gae import GaeBuffer


def test_policy_learns_to_beat_the_random_opponent():
    learner = Learner(n_envs=128, rows_per_update=4096, ppo_minibatch_size=512, threads=1)
    initial_score = learner.evaluate(games=100).score_rate
    learner.learn(600_000)
    assert learner.evaluate(games=100).score_rate > max(initial_score + 0.15, 0.75)


class LeftLaneReward(RewardFunction):
    def get_reward(self, team, prev, state, results):
        team_frame_xs = [
            (play.x, 18 * 18_000 - play.x)[team] for play in results if play.team == team
        ]
        return float(sum(1 if x < 9 * 18_000 else -1 for x in team_frame_xs))


def test_python_reward_function_changes_the_policy(make_learner, make_env_factory, collect_rollout):
    learner = make_learner(
        make_env_factory(reward=LeftLaneReward()), gae_gamma=0.5, policy_lr=0.003
    )
    learner.learn(30_000)
    actions = collect_rollout(learner).actions
    columns = actions.position[actions.action_type == PLAY] % 18
    assert (columns < 9).mean() > 0.85


def test_overlap_collects_the_next_rollout_with_the_previous_weights(make_learner):
    learner = make_learner(overlap=True)
    trainer, (collector,) = learner.trainer, learner.trainer.collectors
    trainer.run_update(0)
    previous_policy = copy.deepcopy(learner.policy)
    trainer.run_update(0)
    observations, actions, *_ = collector.pending_rollout
    for policy, is_behavior_policy in ((previous_policy, True), (learner.policy, False)):
        log_probs = policy.evaluate_actions(observations, actions).log_prob.detach().numpy()
        assert np.allclose(log_probs, actions.log_prob, atol=1e-4) == is_behavior_policy


def test_exploration_bonuses_anneal_to_last_exploration(make_learner, flatten_weights):
    def get_updated_weights(progress, **overrides):
        learner = make_learner(**overrides)
        learner.trainer.run_update(progress)
        return flatten_weights(learner)

    no_bonuses = {"gate_entropy": 0, "card_variety": 0, "tile_entropy": 0}
    assert torch.equal(
        get_updated_weights(1, last_exploration=0), get_updated_weights(1, **no_bonuses)
    )
    assert torch.equal(get_updated_weights(0, last_exploration=0), get_updated_weights(0))
    assert not torch.equal(get_updated_weights(1), get_updated_weights(1, **no_bonuses))


def test_material_potential_is_unchanged_by_a_troop_and_reduced_by_a_missed_spell():
    env = make_env(reward=MaterialPotential())
    troop_setup = MatchSetup("starter", ShuffleMode.NONE, 200, [7000, 7000])
    spell_setup = MatchSetup(list(reversed(STARTER_DECK)), ShuffleMode.NONE, 200, [7000, 7000])
    for match_setup, slot, cost in ((troop_setup, 0, 0), (spell_setup, 2, 2)):
        env.reset(seed=0, options={"setup": match_setup})
        _, rewards, *_ = env.step({"blue": env.action_parser.encode(slot, 3, 10), "red": 0})
        assert rewards == pytest.approx({"blue": -cost, "red": cost}, abs=0.01)


def test_same_seed_and_steps_produce_the_same_weights(make_learner, flatten_weights):
    learners = [make_learner(seed=seed) for seed in (3, 3, 4)]
    for learner in learners:
        learner.learn(3000)
    assert torch.equal(flatten_weights(learners[0]), flatten_weights(learners[1]))
    assert not torch.equal(flatten_weights(learners[0]), flatten_weights(learners[2]))


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("bf16", 5e-3)])
def test_update_starts_with_probability_ratios_of_one(
    make_learner, collect_rollout, precision, tolerance
):
    learner = make_learner(precision=precision)
    learner.learn(3000)
    observations, actions, *_ = collect_rollout(learner)
    log_probs = learner.policy.evaluate_actions(observations, actions).log_prob.detach().numpy()
    np.testing.assert_allclose(log_probs, actions.log_prob, atol=tolerance)


class ConstantReward(BatchReward):
    def rewards(self, prev, now):
        return np.ones((len(now), 2))


class Tick200Condition(BatchDoneCondition):
    def are_done(self, frames):
        return frames.games["tick"] >= 200


@pytest.mark.parametrize("condition_parameter", ["termination_cond", "truncation_cond"])
def test_return_sums_discounted_rewards_and_bootstraps_only_on_truncation(
    make_learner, make_env_factory, collect_rollout, condition_parameter
):
    gamma, value = 0.9, 5.0
    build_env = make_env_factory(
        reward=ConstantReward(), **{condition_parameter: Tick200Condition()}
    )
    learner = make_learner(build_env, gae_gamma=gamma, gae_lambda=1.0, opponent="self")
    learner.policy.value.weight.data.zero_()
    learner.policy.value.bias.data.fill_(value)
    observations, actions, advantages, *_ = collect_rollout(learner)

    clock_index = learner.policy.spec.fields["clock"][0]
    remaining_time_fraction = observations.arrays["vector"][:, clock_index]
    remaining_steps = np.round((200 - 3600 * (1 - remaining_time_fraction.astype(float))) / 10)
    expected = (1 - gamma**remaining_steps) / (1 - gamma)
    expected += value * gamma**remaining_steps if condition_parameter == "truncation_cond" else 0
    first_episodes = slice(0, np.argmax(np.diff(remaining_steps) > 0))
    assert len(set(remaining_steps[first_episodes])) > 5
    returns = actions.value + advantages
    np.testing.assert_allclose(returns[first_episodes], expected[first_episodes], atol=1e-4)


@pytest.mark.parametrize(("last_value", "expected_returns"), [(0, [4, 8]), (16, [6, 16])])
def test_returns_stop_at_an_autoreset(last_value, expected_returns):
    buffer, agent_indices = GaeBuffer(4, 1), np.array([0])
    for rewards, is_episode_end in (([1, 2], False), ([8], True), ([100], False), ([], False)):
        buffer.begin_samples(agent_indices)
        for reward in rewards:
            buffer.add_rewards(np.array([reward]), gamma=0.5)
        if is_episode_end:
            buffer.end_episodes(agent_indices, np.array([last_value]))
    values = np.array([3, 5, 7, 10], np.float32)
    # With gamma 0.5 and no final value, sample 0 has the return 1 + 2 / 2 + 8 / 4. The return of
    # sample 2 is its reward 100 plus half the value of sample 3.
    returns = values + buffer.compute_advantages(values, 1.0)
    assert returns[:3].tolist() == [*expected_returns, 105]
    assert buffer.is_finished.tolist() == [True, True, True, False]


def test_potentials_use_the_learner_discount_factor(make_learner, make_env_factory):
    learner = make_learner(make_env_factory(reward=default_reward()), gae_gamma=0.9)
    terms = [term for env in learner.env.envs for term, _ in env.reward_fn.terms]
    assert {term.gamma for term in terms if isinstance(term, TowerHPPotential)} == {0.9}


def count_steps_until_next_decision(action_type, enemy_play_step=None):
    scheduler = DecisionScheduler(PolicySpec({}, {}, (4, 32, 18)))
    agent_indices, true_flags = np.array([5]), np.array([True])
    scheduler.reset_agents(agent_indices)
    scheduler.commit_actions(
        agent_indices,
        PolicyActions(
            np.array([action_type]), agent_indices, agent_indices, np.zeros((1, 576)), None, None
        ),
    )
    decision_counts = (
        len(scheduler.advance_step(agent_indices, true_flags, np.array([step == enemy_play_step])))
        for step in range(1, 99)
    )
    return 1 + next(step for step, decision_count in enumerate(decision_counts) if decision_count)


def test_wait_lasts_its_selected_duration_unless_the_enemy_plays():
    step_counts = list(map(count_steps_until_next_decision, range(FIRST_ABILITY)))
    assert step_counts == [1, 1, 2, 4, 8]
    assert count_steps_until_next_decision(FIRST_ABILITY - 1, enemy_play_step=3) == 3


def test_invalid_setting_is_rejected_by_name(make_learner, tmp_path):
    for overrides, expected_message in (
        ({"learning_rate": 1}, "unknown field `learning_rate`"),
        ({"gae_gamma": 1.5}, "gae_gamma"),
        ({"opponent": "nobody"}, "scripted has 'nobody'"),
        ({"snapshot_share": 0.95}, "must not be more than 1"),
        ({"device": "cuda:99"}, "device is 'cuda:99'"),
    ):
        with pytest.raises(ValueError, match=expected_message):
            make_learner(**overrides)
    assert not (tmp_path / "runs").exists()
