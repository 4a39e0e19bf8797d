"""Tests the royalegym behaviour that royalelearn depends on."""

import numpy as np
import pytest

from royalegym import ClashSelfPlayVecEnv, RandomLegalOpponent, Seating, TileActionParser
from royalegym.protocol import BUTTONS, HAND_SIZE, NO_COMMAND, DeployStatus
from royalelearn.envs.factory import make_training_env_factory
from royalelearn.policy.batch import ObservationBatch
from royalelearn.policy.spec import PolicySpec


@pytest.fixture
def random_play_steps():
    """An iterator of (env, step result) for a vector env with random decks and random actions."""

    def iterate_steps():
        env = ClashSelfPlayVecEnv(8, make_training_env_factory("random-forms"), copy=False)
        env.reset(seed=0)
        opponent_runner, rng = (
            Seating(RandomLegalOpponent(0.6), env.games),
            np.random.default_rng(0),
        )
        for _ in range(450):
            yield env, env.advance(opponent_runner.act(env.games.seats, rng))

    return iterate_steps()


def test_action_index_is_ordered_by_slot_then_row_then_column():
    parser = TileActionParser()
    slots, rows, columns = parser.mask_plane_shape()
    actions = [parser.encode(slot, x, y) for slot, y, x in np.ndindex(slots, rows, columns)]
    assert actions == list(range(1, parser.space.n))


def test_ability_actions_follow_the_grid_actions():
    env = make_training_env_factory()()
    first_ability_action = PolicySpec.from_env(env).first_ability_action
    ability_actions = [env.action_parser.encode_press(button) for button in range(BUTTONS)]
    assert ability_actions == list(range(first_ability_action, env.action_space().n))


def test_can_act_is_true_exactly_when_the_mask_allows_a_card_or_an_ability(random_play_steps):
    ability_only_count = 0
    for env, _ in random_play_steps:
        batch = ObservationBatch.from_observations(env.observe(), PolicySpec.from_env(env.envs[0]))
        can_play, can_activate = batch.playable.any(axis=1), batch.activatable.any(axis=1)
        assert (env.can_act() == can_play | can_activate).all()
        ability_only_count += (can_activate > can_play).sum()
    assert ability_only_count


def test_observing_a_subset_of_agents_equals_indexing_the_full_observation(random_play_steps):
    agent_indices = np.array([13, 2, 7])
    for env, _ in random_play_steps:
        spec = PolicySpec.from_env(env.envs[0])
        expected = ObservationBatch.from_observations(env.observe(), spec).take(agent_indices)
        np.testing.assert_equal(
            ObservationBatch.from_observations(env.observe(agent_indices), spec), expected
        )


def test_enemy_just_played_feature_matches_the_plays_and_get_enemy_played(random_play_steps):
    play_count = 0
    for env, (*_, infos) in random_play_steps:
        statuses = infos["deploy_status"]
        assert set(statuses.tolist()) <= {NO_COMMAND, DeployStatus.OK}
        column = PolicySpec.from_env(env.envs[0]).fields["enemy_just_played"][0]
        enemy_just_played = env.observe()["vector"][:, column] > 0
        card_plays = env.frames.plays[env.frames.plays["hand_slot"] < HAND_SIZE]
        assert set(np.flatnonzero(enemy_just_played) ^ 1) == set(
            2 * card_plays["game"] + card_plays["team"]
        )
        assert (enemy_just_played == env.games.get_enemy_played()).all()
        play_count += enemy_just_played.sum()
    assert play_count > 100


def test_win_loss_reward_is_returned_on_the_terminal_step(random_play_steps):
    episode_count = 0
    for _, (rewards, terminated, _, infos) in random_play_steps:
        assert (abs(rewards[~terminated]) < 0.4).all()
        for agent_index in np.flatnonzero(terminated):
            final_info = infos["final_info"]
            assert (
                final_info["reward_sum/WinLossReward"][agent_index]
                == final_info["outcome"][agent_index]
            )
            episode_count += 1
    assert episode_count
