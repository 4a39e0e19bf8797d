"""Tests for MockEngine: cards, symmetry, combat rules, input validation and snapshots."""

import copy
import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from msgspec.structs import replace

import royalesim
from royalegym import (
    STARTER_DECK,
    ClashSelfPlayVecEnv,
    DefaultStateMutator,
    HalfTileActionParser,
    MockEngine,
    RandomLegalOpponent,
    RustEngine,
    deck_ids,
    evaluate,
    make_env,
    random_deck,
)
from royalegym.action import mask_disagreements
from royalegym.protocol import (
    BLUE,
    RED,
    TILE,
    DeployCommand,
    DeployStatus,
    MatchSetup,
    Placement,
    ShuffleMode,
    SpawnSpec,
    Winner,
    tile,
    to_own,
)
from royalesim.catalogue import WATER_CELL

CARDS, ARENA = MockEngine().cards(), MockEngine().arena()
KING_HP, PRINCESS_HP = 4824, 3052


def make_engine(*spawns, hand=(), **overrides):
    engine = MockEngine()
    deck = list(dict.fromkeys([*hand, *STARTER_DECK]))[:8]
    setup = MatchSetup(deck, ShuffleMode.NONE, 100, [10_000] * 2, spawns=spawns)
    engine.reset(0, replace(setup, **overrides))
    return engine


def find_units(engine, name):
    return [
        entity
        for entity in engine.state().entities
        if entity.card_id == royalesim.card_id(name, CARDS)
    ]


def rotate_position(position):
    return to_own(ARENA, RED, *position)


def get_team_state(state, team):
    """Returns the player and entities of `team`, normalized to that team's coordinate frame."""
    entities = [
        replace(entity, uid=entity.uid // 2, team=0, x=x, y=y, footprint=None)
        for entity in state.entities
        for x, y in [to_own(ARENA, team, entity.x, entity.y)]
        if entity.team == team
    ]
    return replace(state.players[team], team=0), entities


def test_mock_cards_match_real_cards_except_for_ids_and_forms():
    assert [card.card_id for card in CARDS] == list(range(16))
    for card in CARDS:
        real_card = royalesim.cards()[royalesim.card_id(card.name)]
        assert card == replace(
            real_card, card_id=card.card_id, evo_cycle=None, hero=False, button=None
        )
    assert {card.placement for card in CARDS} == set(Placement) - {
        Placement.TUNNEL,
        Placement.MIRROR,
    }


def test_deck_ids_accepts_links_names_and_presets_with_mock_cards():
    link = "https://example.com/?deck=" + ";".join(str(card.game_id) for card in CARDS[8:])
    names = (
        "arrows, Mini P.E.K.K.A, hog-rider, Skeletons, goblins, baby dragon, The Log, GoblinBarrel"
    )
    assert deck_ids(link, CARDS) == deck_ids(names, CARDS) == list(range(8, 16))
    assert deck_ids("starter", CARDS) == list(range(8))


def test_card_names_restricts_playable_cards_and_preserves_ids():
    engine = MockEngine([*STARTER_DECK, "the log"])
    assert [card.card_id for card in engine.cards() if card.playable] == [*range(8), 14]
    assert (
        MockEngine(json.loads(json.dumps(engine.config()))["card_names"]).cards() == engine.cards()
    )
    with pytest.raises(ValueError, match="leaves out: Arrows"):
        engine.reset(0, MatchSetup("giant"))
    with pytest.raises(ValueError, match="no card named 'Pekka'"):
        MockEngine(["Pekka"])


@pytest.mark.parametrize("seed", range(4))
def test_swapping_teams_mirrors_the_battle(seed):
    rng = np.random.default_rng(seed)
    decks = [random_deck(rng, CARDS) for _ in range(2)]
    engine, mirrored_engine = MockEngine(), MockEngine()
    engine.reset(0, MatchSetup(decks, ShuffleMode.NONE))
    mirrored_engine.reset(0, MatchSetup(decks[::-1], ShuffleMode.NONE))
    accepted_count = 0
    while not engine.state().game_over:
        # About half of the sampled placements lie on grid cell boundaries, to expose rounding that
        # differs between Blue and Red.
        grid_step = rng.choice([1, TILE // 2])
        samples = rng.integers(
            (4, ARENA.width // grid_step, ARENA.height // grid_step), size=(2, 3)
        )
        plays = [
            (team, slot, x * grid_step, y * grid_step) for team, (slot, x, y) in enumerate(samples)
        ]
        results = engine.step([DeployCommand(*play) for play in plays], 10)
        mirrored_results = mirrored_engine.step(
            [
                DeployCommand(1 - team, slot, *rotate_position(position))
                for team, slot, *position in plays
            ],
            10,
        )
        assert [result.status for result in results] == [
            result.status for result in mirrored_results
        ]
        accepted_count += sum(result.status == DeployStatus.OK for result in results)
        for team in (BLUE, RED):
            assert get_team_state(engine.state(), team) == get_team_state(
                mirrored_engine.state(), 1 - team
            )
    assert accepted_count > 20
    assert {engine.state().winner, mirrored_engine.state().winner} == {Winner.BLUE, Winner.RED}


@pytest.mark.parametrize("seed", range(3))
def test_mirrored_battle_stays_symmetric_and_ends_in_a_draw(seed):
    env = make_env(engine="mock", state_mutator=DefaultStateMutator(mirror=True))
    opponent, rng = RandomLegalOpponent(0.7), np.random.default_rng(seed)
    obs, _ = env.reset(seed=seed)
    while env.agents:
        action = opponent.act(obs["blue"], obs["blue"]["action_mask"], rng)
        obs, rewards, _, _, info = env.step({"blue": action, "red": action})
        assert get_team_state(env.battle_state, BLUE) == get_team_state(env.battle_state, RED)
        assert all(np.array_equal(obs["blue"][key], obs["red"][key]) for key in obs["blue"])
        assert rewards["blue"] == rewards["red"] == 0
    assert info["blue"]["winner"] == Winner.DRAW
    assert info["blue"]["own_tower_hp_frac"] < 1
    assert info["blue"]["elixir_count_exact"]


@pytest.mark.parametrize("hand", [["Knight", "Cannon", "Log", "GoblinBarrel"], ["Zap"]])
def test_half_tile_mask_matches_engine_validation(hand):
    engine = make_engine(
        hand=hand, tower_hp=[[KING_HP, PRINCESS_HP, 0], [KING_HP, 0, 0]], elixir_milli=[3000] * 2
    )
    parser = HalfTileActionParser()
    parser.bind(engine)
    for team in (BLUE, RED):
        assert mask_disagreements(engine, parser, engine.state(), team) == []


def test_mask_blocks_team_plays_until_the_tick_after_its_play():
    engine, parser = make_engine(), HalfTileActionParser()
    parser.bind(engine)
    engine.step([DeployCommand(RED, 0, *tile(3, 20))], 0)
    assert [parser.action_mask(engine.state(), team)[1:].any() for team in (BLUE, RED)] == [1, 0]


@pytest.mark.parametrize("start_tick", [0, 2390, 3599, 3600, 4790])
def test_clock_and_elixir_match_rust_engine(start_tick):
    histories = []
    for engine in (MockEngine(), RustEngine()):
        engine.reset(0, MatchSetup(shuffle=ShuffleMode.NONE, start_tick=start_tick))
        histories.append([])
        for step in range(40):
            engine.step([DeployCommand(BLUE, 0, *tile(7, 0))] if step == 20 else [], 5)
            state = engine.state()
            elixir = [player.elixir_milli for player in state.players]
            histories[-1].append((state.tick, state.overtime, state.elixir_rate, elixir))
    assert histories[0] == histories[1]


def test_state_lists_plays_since_the_previous_tick_advance():
    engine = make_engine()
    accepted_results = engine.step([DeployCommand(BLUE, 0, *tile(3, 10))], 0)
    rejected_results = engine.step([DeployCommand(RED, 9, 0, 0)], 5)
    assert engine.state().plays == accepted_results + rejected_results
    engine.step([], 1)
    assert engine.state().plays == []


def test_troop_moves_only_after_one_second_deploy_time():
    engine = make_engine()
    engine.step([DeployCommand(BLUE, 0, *tile(3, 10))], 20)
    assert [
        (entity.x, entity.y, entity.deploy_ticks) for entity in find_units(engine, "Knight")
    ] == [(*tile(3, 10), 0)]
    engine.step([], 1)
    assert find_units(engine, "Knight")[0].y > tile(3, 10)[1]


@pytest.mark.parametrize("column", [0, 3, 8, 9, 17])
def test_ground_troop_reaches_tower_without_entering_water(column):
    engine = make_engine(SpawnSpec(BLUE, "Giant", *tile(column, 13)))
    for _ in range(150):
        engine.step([], 3)
        (giant,) = find_units(engine, "Giant")
        assert ARENA.grid[2 * giant.y // TILE][2 * giant.x // TILE] != WATER_CELL
    _, left_hp, right_hp = engine.state().players[RED].tower_hp
    assert (left_hp < PRINCESS_HP, right_hp < PRINCESS_HP) == (column >= 9, column < 9)


def test_knight_ignores_air_units_and_giant_ignores_troops():
    engine = make_engine(
        SpawnSpec(BLUE, "Knight", *tile(3, 15)),
        SpawnSpec(BLUE, "Giant", *tile(3, 15)),
        SpawnSpec(RED, "Minions", *tile(3, 16)),
    )
    engine.step([], 30)
    assert {entity.team for entity in engine.state().entities if entity.hp < entity.max_hp} == {
        BLUE
    }


def test_fireball_damages_only_enemies_and_activates_king_tower():
    position = tile(9, 27)
    engine = make_engine(
        SpawnSpec(RED, "Archer", *position), SpawnSpec(BLUE, "Giant", *position), hand=["Fireball"]
    )
    assert not engine.state().players[RED].king_active
    engine.step([DeployCommand(BLUE, 0, *position)], 1)
    red = engine.state().players[RED]
    assert (find_units(engine, "Archer"), red.king_active) == ([], True)
    assert find_units(engine, "Giant")[0].hp > 3968 - 700


def test_log_hits_only_ground_units_in_its_path():
    engine = make_engine(
        SpawnSpec(RED, "Goblins", *tile(9, 22)),
        SpawnSpec(RED, "Skeletons", *tile(13, 20)),
        SpawnSpec(RED, "Minions", *tile(9, 18)),
        hand=["Log"],
    )
    engine.step([DeployCommand(BLUE, 0, *tile(9, 14))], 1)
    assert [len(find_units(engine, name)) for name in ("Goblins", "Skeletons", "Minions")] == [
        0,
        1,
        1,
    ]


def test_goblin_barrel_splits_its_elixir_cost_between_three_goblins():
    engine = make_engine(hand=["GoblinBarrel"])
    engine.step([DeployCommand(BLUE, 0, *tile(3, 24))], 1)
    assert [entity.elixir_milli for entity in find_units(engine, "GoblinBarrel")] == [1000] * 3


def test_building_expires_after_thirty_seconds():
    engine = make_engine(SpawnSpec(BLUE, "Cannon", *tile(9, 10)))
    engine.step([], 599)
    assert [(entity.x, entity.y) for entity in find_units(engine, "Cannon")] == [tile(9, 10)]
    engine.step([], 1)
    assert find_units(engine, "Cannon") == []


def test_destroying_king_tower_gives_three_crowns_and_ends_the_battle():
    engine = make_engine(hand=["Zap"], tower_hp=[[KING_HP, 0, 0], [1, PRINCESS_HP, PRINCESS_HP]])
    engine.step([DeployCommand(BLUE, 0, *ARENA.king_centers[RED])], 50)
    state = engine.state()
    assert (state.tick, state.winner, [player.crowns for player in state.players]) == (
        101,
        BLUE,
        [3, 2],
    )


def test_team_with_lowest_tower_hp_loses_overtime_tiebreak():
    engine = make_engine(start_tick=5990, tower_hp=[[KING_HP, 0, 100], [101, 101, 0]])
    engine.step([], 50)
    assert (engine.state().tick, engine.state().winner) == (6000, Winner.RED)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"levels": [[11] * 8, [12] * 8]}, "only level 11"),
        ({"tower_levels": [11, 9]}, "only level 11"),
        ({"start_tick": 6000}, "start_tick is 6000"),
        ({"tower_hp": [[KING_HP, 1, 1], [KING_HP, 1, KING_HP]]}, r"tower_hp\[1\]\[2\]"),
        ({"spawns": [SpawnSpec(BLUE, "Zap", 1, 1)]}, r"spawns\[0\] is Zap"),
        ({"spawns": [SpawnSpec(BLUE, "Knight", 1, 1, hp=0)]}, r"spawns\[0\].hp"),
        ({"spawns": [SpawnSpec(BLUE, "Knight", 1, 1)] * 257}, "number of spawns"),
    ],
)
def test_invalid_setup_error_names_the_field(overrides, message):
    with pytest.raises(ValueError, match=message):
        MockEngine().reset(0, MatchSetup(**overrides))


def test_step_that_raises_leaves_state_unchanged():
    engine, valid_command = make_engine(), DeployCommand(BLUE, 0, *tile(3, 10))
    initial_hash = engine.state_hash()
    with pytest.raises(TypeError, match=r"x is 1\.5"):
        engine.step([valid_command, DeployCommand(RED, 0, 1.5, 0)], 1)
    with pytest.raises(ValueError, match="ticks is -1"):
        engine.step([valid_command], -1)
    assert engine.state_hash() == initial_hash


def test_load_state_rejects_corrupt_or_incompatible_snapshot():
    engine, snapshot = MockEngine(), make_engine(SpawnSpec(RED, "Giant", 5, 5)).save_state()
    initial_hash = engine.state_hash()
    corrupt_snapshots = [
        snapshot[:index] + bytes([snapshot[index] ^ 1]) + snapshot[index + 1 :]
        for index in range(len(snapshot))
    ]
    for invalid_snapshot in [*corrupt_snapshots, RustEngine().save_state(), pickle.dumps(engine)]:
        with pytest.raises(ValueError, match="corrupt"):
            engine.load_state(invalid_snapshot)
    assert engine.state_hash() == initial_hash


def test_load_state_rejects_newer_snapshot_version(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("royalegym.mock_engine.setup._VERSION", 2)
        snapshot = MockEngine().save_state()
    with pytest.raises(ValueError, match="has version 2"):
        MockEngine().load_state(snapshot)


def test_snapshot_stores_cards_by_name():
    snapshot = make_engine(hand=["HogRider"]).save_state()
    assert b"HogRider" in snapshot
    with pytest.raises(ValueError, match="leaves out: Hog Rider"):
        MockEngine(STARTER_DECK).load_state(snapshot)


def test_state_hash_is_equal_across_processes():
    script = (
        "from royalegym.protocol import *; from royalegym import MockEngine\n"
        "engine = MockEngine(); engine.reset(7, MatchSetup('giant', start_tick=90))\n"
        "engine.step([DeployCommand(BLUE, 0, *tile(3, 14))], 400)\n"
    )
    namespace = {}
    exec(script, namespace)
    subprocess_hash = subprocess.check_output(
        [sys.executable, "-c", script + "print(engine.state_hash())"],
        env=os.environ | {"PYTHONHASHSEED": "1"},
    )
    assert int(subprocess_hash) == namespace["engine"].state_hash()


def test_self_play_env_can_be_copied_and_pickled_mid_battle():
    env = ClashSelfPlayVecEnv(2, lambda: make_env(engine="mock", deck="random", decision_ms=2000))
    rng = np.random.default_rng(0)
    obs, _ = env.reset(seed=0)
    for step in range(30):
        actions = [rng.choice(np.flatnonzero(mask)) for mask in obs["action_mask"]]
        if step == 10:
            env_copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
        obs, _, _, _, info = env.step(actions)
        assert (info["deploy_status"] <= DeployStatus.OK).all()
        for env_copy in env_copies if step >= 10 else ():
            assert np.array_equal(env_copy.step(actions)[0]["spatial"], obs["spatial"])


def test_push_opponent_beats_noop_opponent_as_either_team():
    result = evaluate("push", "noop", lambda: make_env(engine="mock"), games=2)
    assert [team_result.wins for team_result in result.by_seat] == [1, 1]
