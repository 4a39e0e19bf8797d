"""Tests for the scripted opponents, the opponent interfaces, play_battle and evaluate."""

import pickle

import numpy as np
import pytest

import royalegym as rg
from royalegym import BLUE, RED, ClashGymEnv, Seating, Winner, evaluate, make_env, play_battle
from royalegym.core.seeding import derive_seeds
from royalegym.protocol import EMPTY_CARD, DeployStatus

OPPONENT_NAMES = ["noop", "random", "first-affordable", "defend", "push", "patient"]
FAST_ENV_FACTORY = rg.EnvFactory(decision_ms=2000)
PARSER = rg.TileActionParser()


def make_mask(*placements):
    mask = np.zeros(2305, np.int8)
    mask[[0, *(PARSER.encode(*placement) for placement in placements)]] = 1
    return mask


@pytest.mark.parametrize(
    ("opponent", "expected_placement"),
    [
        (rg.NoopOpponent(), None),
        (rg.FirstAffordableOpponent(), (1, 4, 1)),
        (rg.DefendOpponent(), (1, 8, 9)),
        (rg.PushOpponent(), (1, 16, 14)),
        (rg.PushOpponent(mirror=True), (1, 2, 14)),
        (rg.PatientOpponent(), None),
        (rg.PatientOpponent(ready=2), (1, 16, 14)),
    ],
)
def test_scripted_opponent_plays_first_playable_slot_at_expected_tile(opponent, expected_placement):
    mask = make_mask((1, 4, 1), (1, 8, 9), (1, 2, 14), (1, 16, 14), (1, 17, 13), (3, 9, 30))
    rng = np.random.default_rng(0)
    assert PARSER.decode(opponent.act({}, mask, rng)) == expected_placement
    assert opponent.act({}, make_mask(), rng) == 0


def test_random_opponent_follows_noop_prob_and_samples_every_legal_action():
    mask, rng = make_mask((0, 0, 0), (2, 5, 5), (3, 17, 31)), np.random.default_rng(0)
    actions = np.array([rg.RandomLegalOpponent(0.7).act({}, mask, rng) for _ in range(2000)])
    assert set(actions) == set(np.flatnonzero(mask))
    assert (actions == 0).mean() == pytest.approx(0.7, abs=0.04)


@pytest.mark.parametrize("parser_class", [rg.TileActionParser, rg.HalfTileActionParser])
@pytest.mark.parametrize("name", OPPONENT_NAMES[1:])
def test_scripted_opponent_returns_legal_actions_for_a_batch(name, parser_class):
    assert [name for name, _ in rg.ladder()] == OPPONENT_NAMES
    vec_env = rg.ClashSelfPlayVecEnv(
        3, lambda: make_env(deck="random", action_parser=parser_class())
    )
    vec_env.reset(seed=0)
    opponent, rng, statuses = dict(rg.ladder())[name], np.random.default_rng(0), set()
    seating = Seating(opponent, vec_env.games)
    for _ in range(40):
        actions = seating.act(vec_env.games.seats, rng)
        if name != "random":
            assert actions.tolist() == [
                opponent.act({}, mask, rng) for mask in vec_env.action_masks()
            ]
        statuses |= set(vec_env.advance(actions)[3]["deploy_status"])
    assert statuses == {-1, DeployStatus.OK}
    assert seating.act(vec_env.games.seats[:0], rng).tolist() == []


@pytest.mark.parametrize(
    ("returned_action", "expected_action"), [(1, 1), (2, 0), (-1, 0), (9999, 0)]
)
def test_callable_opponent_replaces_illegal_action_with_noop(returned_action, expected_action):
    assert (
        rg.CallableOpponent(lambda obs, mask: returned_action).act({}, make_mask((0, 0, 0)), None)
        == expected_action
    )


class CountingOpponent:
    """Returns the number of `act` calls since the last `reset` as its action."""

    def reset(self):
        self.decision_count = 0

    def act(self, obs, mask, rng):
        self.decision_count += 1
        return self.decision_count


class CountingNoopOpponent(CountingOpponent, rg.NoopOpponent):
    pass


@pytest.mark.parametrize("opponent_class", [CountingOpponent, CountingNoopOpponent])
def test_stateful_opponent_keeps_separate_state_per_agent(opponent_class):
    vec_env = rg.ClashSelfPlayVecEnv(2)
    vec_env.reset()
    seating, rng = Seating(opponent_class(), vec_env.games), np.random.default_rng(0)
    seating.reset(np.array([0, 1, 3]))
    seating.act(np.array([0, 3]), rng)
    seating.reset(np.array([3]))
    assert seating.act(np.array([0, 1, 3]), rng).tolist() == [2, 1, 1]


def test_reset_override_of_scripted_opponent_is_called_for_each_battle():
    class ResetCountingOpponent(rg.PushOpponent):
        reset_count = 0

        def reset(self):
            self.reset_count += 1

    opponent = ResetCountingOpponent()
    assert evaluate(opponent, "noop", FAST_ENV_FACTORY, games=4).wins == opponent.reset_count == 4


def test_opponent_is_reset_for_each_episode():
    env = ClashGymEnv(opponent=CountingOpponent())
    for step_count in (5, 3):
        env.reset()
        for _ in range(step_count):
            env.step(0)
        assert env.opponent.decision_count == step_count


class RecordingOpponent:
    def __init__(self, builder=None):
        self.obs_builder, self.observations = builder, []

    def act(self, obs, mask, rng):
        self.observations.append(obs)
        return 0


def test_opponent_observes_as_its_team_with_its_own_obs_builder(make_builder, arrays_equal):
    opponent = RecordingOpponent(make_builder())
    env = ClashGymEnv(opponent=opponent, obs_builder=rg.EntityListObsBuilder(8))
    reference_env = make_env(obs_builder=make_builder())
    env.reset(seed=3)
    expected = [reference_env.reset(seed=3)[0]["red"]]
    for _ in range(30):
        action = np.flatnonzero(env.action_masks())[-1]
        env.step(action)
        expected.append(reference_env.step({"blue": action})[0]["red"])
    assert arrays_equal(opponent.observations, expected[:-1])


def test_replacing_opponents_does_not_grow_the_pickled_env():
    env, parallel_env = ClashGymEnv(), FAST_ENV_FACTORY()
    pickle_sizes = []
    for _ in range(4):
        env.opponent = RecordingOpponent(rg.EntityListObsBuilder())
        play_battle(parallel_env, "push", RecordingOpponent(rg.EntityListObsBuilder()))
        pickle_sizes.append(len(pickle.dumps((env, parallel_env))))
    assert pickle_sizes[-1] < pickle_sizes[0] + 100


def test_act_on_view_receives_state_without_hidden_information():
    views = []

    class ViewRecordingOpponent:
        def act_on_view(self, view, team, mask, rng):
            views.append((view, team))
            return 0

    play_battle(FAST_ENV_FACTORY(), "push", ViewRecordingOpponent())
    view, team = views[-1]
    assert team == RED
    assert view.players[BLUE].hand == [EMPTY_CARD] * 4 != view.players[RED].hand
    assert any(
        entity.team == BLUE and entity.card_id >= 0 for view, _ in views for entity in view.entities
    )


def test_batch_opponent_is_called_once_for_all_of_its_agents():
    class RecordingBatchOpponent(rg.BatchOpponent):
        obs_builder = rg.EntitySetObsBuilder()

        def reset_seats(self, seats):
            self.reset_agent_indices, self.batch_sizes = seats.tolist(), []

        def act_batch(self, turn):
            self.batch_sizes.append(
                (len(turn.obs["entity_count"]), len(turn.masks), len(turn.views))
            )
            return np.zeros(len(turn.seats), int)

    opponent = RecordingBatchOpponent()
    assert evaluate(opponent, "push", FAST_ENV_FACTORY, games=6).losses == 6
    assert opponent.reset_agent_indices == [0, 3, 4, 7, 8, 11]
    assert opponent.batch_sizes[0] == (6, 6, 6)


@pytest.mark.parametrize("returned_action", [None, 1.5, 2305, -1, [0, 0]])
def test_invalid_action_error_names_the_opponent_class(returned_action):
    class InvalidActionOpponent:
        def act(self, obs, mask, rng):
            return returned_action

    with pytest.raises(ValueError, match="InvalidActionOpponent"):
        play_battle(make_env(), InvalidActionOpponent())


def test_play_battle_is_deterministic_and_leaves_final_state_in_env():
    env = make_env()
    battle_results = [play_battle(env, "Random", lambda obs: 0, seed) for seed in (1, 2, 1)]
    final_state = env.battle_state
    assert battle_results[0] == battle_results[2] != battle_results[1]
    assert battle_results[2][:3] == (
        Winner.BLUE,
        (final_state.players[BLUE].crowns, 0),
        final_state.tick,
    )


def test_evaluate_plays_every_seed_as_both_teams():
    env_fn = rg.EnvFactory(state_mutator=rg.DefaultStateMutator, decision_ms=2000)
    result = evaluate("push", "defend", env_fn, games=7, seed=5)
    margins, ticks = [], []
    for team, players in ((BLUE, ("push", "defend")), (RED, ("defend", "push"))):
        battle_results = [play_battle(env_fn(), *players, seed) for seed in derive_seeds(5, 1, 4)]
        winners, team_result = [battle.winner for battle in battle_results], result.by_seat[team]
        assert (team_result.wins, team_result.losses) == (
            winners.count(team),
            winners.count(1 - team),
        )
        margins += [battle.crowns[team] - battle.crowns[1 - team] for battle in battle_results]
        ticks += [battle.ticks for battle in battle_results]
    assert (result.games, result.mean_crown_margin) == (8, np.mean(margins))
    assert result.mean_ticks == np.mean(ticks)


def test_batched_and_unbatched_evaluation_results_are_equal():
    push_opponent = rg.PushOpponent()
    unbatched_opponent = rg.CallableOpponent(
        lambda obs, mask: push_opponent.act(obs, mask, np.random.default_rng())
    )
    assert evaluate(push_opponent, "defend", FAST_ENV_FACTORY, games=6) == evaluate(
        unbatched_opponent, "defend", FAST_ENV_FACTORY, games=6
    )


def test_evaluate_plays_all_games_when_count_exceeds_batch_size():
    env_fn = rg.EnvFactory(truncation_cond=rg.StepLimitCondition(2))
    result = evaluate("random", "random", env_fn, games=530)
    assert (result.games, result.undecided, result.mean_ticks) == (530, 530, 20)
    assert (result.score_rate, result.interval, result.better) == (0.5, (0, 1), None)


def test_opponent_scores_one_half_against_itself():
    assert evaluate("push", "push", FAST_ENV_FACTORY, games=10).score_rate == 0.5
    assert evaluate("noop", "noop", FAST_ENV_FACTORY, games=2).draws == 2


def test_match_result_computes_rates_and_wilson_interval():
    team_results = rg.SeatResult("blue", 45, 5, 0, 0), rg.SeatResult("red", 30, 10, 10, 4)
    result = rg.MatchResult(104, 75, 15, 10, 4, team_results, 3000, 1.0, names=("new", "old"))
    assert (result.decided, result.win_rate, result.score_rate) == (90, 75 / 90, 0.8)
    assert result.interval == pytest.approx((0.7112, 0.8666), abs=1e-4)
    assert (result.better, result.seat_gap) == ("new", pytest.approx(0.2))
    assert "new against old: score 0.800" in result.summary()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: evaluate("push", "noop", games=0), "games is 0"),
        (lambda: evaluate("push", "noop", confidence=95), "confidence is 95"),
        (lambda: evaluate("push", "nop"), "opponents are noop, random"),
        (lambda: evaluate(rg.PushOpponent, "noop"), "PushOpponent is a class"),
        (lambda: evaluate(7, "noop"), "7 is not an opponent"),
        (lambda: rg.RandomLegalOpponent(1.5), "noop_prob is 1.5"),
    ],
)
def test_invalid_argument_error_names_the_argument(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
