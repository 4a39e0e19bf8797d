"""`LookaheadOpponent`, and the `Search` API that is available to any opponent."""

import pickle

import numpy as np
import pytest

import royalegym as rg
from royalegym import BLUE, RED, LookaheadOpponent, Seating, make_env, tile
from royalegym.protocol import DeployStatus

HIDDEN_STATE_DECK = ["Miner", "Ghost", "GoblinBarrel", "Knight", "Log", "Zap", "Bats", "Golem"]
LOW_TOWER_HP = [[4000, 200, 200], [4000, 3000, 3000]]
UNPLAYED_CARDS = ["Prince", "Tesla", "Wizard", "Rocket", "Goblins"]


def get_blue_actions(variant, card, position, tick_count):
    """Returns `LookaheadOpponent`'s actions as Blue, one per seed, after Red plays `card`.

    `variant` (0 or 1) selects the hidden state: the battle seed and both teams' unplayed cards.
    """
    red_deck = [*HIDDEN_STATE_DECK[:3], *UNPLAYED_CARDS] if variant else HIDDEN_STATE_DECK
    blue_deck = [
        "Knight",
        "Log",
        "Valkyrie",
        "Skeletons",
        "Zap",
        *["Giant", "Bats", "Tesla"][:: -1 if variant else 1],
    ]
    env = make_env(decision_ms=50 * tick_count)
    setup = rg.MatchSetup(
        [blue_deck, red_deck], rg.ShuffleMode.NONE, 1200, [10_000] * 2, LOW_TOWER_HP
    )
    env.reset(seed=variant, options={"setup": setup})
    *_, infos = env.step({"red": env.action_parser.encode(red_deck.index(card), *position)})
    assert infos["red"]["deploy_status"] == DeployStatus.OK
    seating = Seating(LookaheadOpponent(), env.games)
    return [seating.act(np.array([BLUE]), np.random.default_rng(seed))[0] for seed in range(12)]


parametrize_hidden_positions = pytest.mark.parametrize(
    ("card", "positions", "tick_count"),
    [
        ("Ghost", [(3, 14), (14, 14)], 60),
        ("Miner", [(14, 27), (14, 18)], 8),
        ("GoblinBarrel", [(10, 10), (13, 25)], 4),
    ],
)


@parametrize_hidden_positions
def test_hidden_state_does_not_affect_selected_action(card, positions, tick_count):
    assert get_blue_actions(0, card, positions[0], tick_count) == get_blue_actions(
        1, card, positions[1], tick_count
    )


@parametrize_hidden_positions
def test_hidden_state_affects_selected_action_without_determinization(
    card, positions, tick_count, monkeypatch
):
    monkeypatch.setattr("royalegym.env.search.sample_battle", lambda battle, *_: battle.clone())
    assert get_blue_actions(0, card, positions[0], tick_count) != get_blue_actions(
        1, card, positions[1], tick_count
    )


def test_lookahead_plays_only_legal_actions_with_every_deck(deck):
    late_game_mutator = rg.MidGameStateMutator((4800, 4800), (9000, 9000), (4000, 3000), decks=deck)
    vector_env = rg.ClashSelfPlayVecEnv(
        2, lambda: make_env(state_mutator=late_game_mutator), threads=1
    )
    vector_env.reset(seed=0)
    seating, rng, statuses = (
        Seating(LookaheadOpponent(4), vector_env.games),
        np.random.default_rng(0),
        [],
    )
    for _ in range(30):
        statuses += vector_env.advance(seating.act(vector_env.games.seats, rng))[3][
            "deploy_status"
        ].tolist()
    assert set(statuses) == {-1, DeployStatus.OK}


@pytest.mark.parametrize(
    "env_kwargs",
    [
        {"action_parser": rg.HalfTileActionParser},
        {"action_parser": (rg.TileActionParser, {"buildings": "taps_where_the_building_stays"})},
        {"decision_ms": 150},
    ],
)
def test_lookahead_defends_with_other_parsers_and_decision_intervals(env_kwargs):
    env_fn = rg.EnvFactory(**env_kwargs)
    (result,) = rg.run_drills("lookahead", env_fn, drills="hog-at-the-bridge", tries=2)
    assert result.damage_taken < result.idle_damage_taken / 2


def test_seeded_actions_are_independent_of_thread_count():
    def collect_actions(thread_count, seed):
        vector_env = rg.ClashSelfPlayVecEnv(
            4, lambda: make_env(deck="random"), threads=thread_count
        )
        vector_env.reset(seed=0)
        opponent = pickle.loads(pickle.dumps(LookaheadOpponent(8)))
        seating, rng, actions = Seating(opponent, vector_env.games), np.random.default_rng(seed), []
        for _ in range(25):
            actions.append(seating.act(vector_env.games.seats, rng).tolist())
            vector_env.advance(actions[-1])
        return actions

    assert collect_actions(1, 0) == collect_actions(3, 0) != collect_actions(1, 1)


def test_lookahead_beats_scripted_opponent_as_either_team():
    assert rg.evaluate("Lookahead", "patient", games=2).score_rate == 1


def test_lookahead_defends_aims_spells_and_counter_pushes():
    results = {result.name: result for result in rg.run_drills("lookahead", tries=2)}
    damage_taken, idle_damage_taken = np.sum(
        [(result.damage_taken, result.idle_damage_taken) for result in results.values()], axis=0
    )
    assert damage_taken < idle_damage_taken / 5
    assert results["minion-horde"].damage_taken < 200
    assert results["one-spell-from-falling"].damage_dealt == 100
    assert results["counter-push"].damage_dealt > results["counter-push"].idle_damage_dealt


def test_lookahead_accumulates_elixir_without_threat_and_plays_before_cap():
    env = rg.ClashGymEnv(opponent="lookahead")
    env.reset(seed=0, options={"setup": rg.MatchSetup(start_tick=100, elixir_milli=[0, 0])})
    elixir_history = []
    while env.step(0)[-1]["opponent_deploy_status"] != DeployStatus.OK:
        elixir_history.append(env.parallel.battle_state.players[RED].elixir_milli)
    assert 6000 < elixir_history[-1] < 10_000


def test_lookahead_rejects_mock_engine_unbatched_call_and_zero_budget():
    with pytest.raises(TypeError, match=r"RustEngine, but the env.s engine is a MockEngine"):
        rg.ClashGymEnv(opponent="lookahead", engine="mock")
    with pytest.raises(TypeError, match="which call act_batch"):
        LookaheadOpponent().act({}, np.ones(2305, np.int8), np.random.default_rng(0))
    with pytest.raises(ValueError, match="budget is 0"):
        LookaheadOpponent(0)


def test_try_actions_decodes_actions_like_env_and_validates_arguments():
    env = make_env()
    env.reset(seed=0, options={"setup": rg.MatchSetup(shuffle=rg.ShuffleMode.NONE, start_tick=100)})
    search = rg.Search(env.games, np.array([BLUE, RED]), np.random.default_rng(0))
    knight_action = env.action_parser.encode(0, 3, 14)
    outcomes = search.try_actions(
        [0, 1, 1], [knight_action, knight_action, 0], ticks=40, after_ticks=[0, 10, 0]
    )
    plays = outcomes.plays[["game", "team", "tick", "x", "y"]].tolist()
    assert plays == [(0, BLUE, 100, *tile(3, 14)), (1, RED, 110, *tile(14, 17))]
    with pytest.raises(ValueError, match="One of actions is 99999"):
        search.try_actions(0, 99_999, 10)
    with pytest.raises(ValueError, match="One of samples is 2"):
        search.try_actions(2, 0, 10)


def test_lookahead_activates_beneficial_ability():
    champion_deck = ["ArcherQueen", *HIDDEN_STATE_DECK[1:]]
    spawns = [
        rg.SpawnSpec(BLUE, "ArcherQueen", *tile(3, 12)),
        rg.SpawnSpec(RED, "MiniPekka", *tile(3, 16)),
    ]
    mutator = rg.ScriptedBoardStateMutator(
        spawns, [champion_deck, "starter"], [1500, 0], start_tick=1200
    )
    env = make_env(state_mutator=mutator)
    env.reset(seed=0)
    seating, rng, actions = Seating(LookaheadOpponent(), env.games), np.random.default_rng(0), []
    for _ in range(5):
        actions.append(seating.act(np.array([BLUE]), rng).item())
        env.step({"blue": actions[-1]})
    assert env.action_parser.encode_press(0) in actions
