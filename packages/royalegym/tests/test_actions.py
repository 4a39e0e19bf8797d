"""Action encoding, and agreement between action masks and the engine's command validation."""

import numpy as np
import pytest

import royalegym as rg
from royalegym import BLUE, RED, MatchSetup, SpawnSpec, TileActionParser, make_env, tile
from royalegym.action import mask_disagreements, parse_every_action
from royalegym.protocol import TILE, DeployCommand, DeployStatus, Placement
from royalesim import card_id

ARENA = rg.RustEngine().arena()
FILLER_CARDS = ["Skeletons", "Goblins", "Knight", "Archer", "Minions", "Giant", "Zap", "Cannon"]
RESTRICTED_PLACEMENT = "taps_where_the_building_stays"


def make_cannon_spawns(columns, rows):
    return [
        SpawnSpec(team, "Cannon", *rg.to_own(ARENA, team, *tile(column, row)))
        for team in (BLUE, RED)
        for column in columns
        for row in rows
    ]


BOARD_SETUPS = {
    "initial": {},
    "one-tower-destroyed": {
        "tower_hp": [[4000, 0, 900], [4000, 900, 0]],
        "spawns": make_cannon_spawns([4, 9], [10]),
    },
    "both-towers-destroyed": {"tower_hp": [[4000, 0, 0], [4000, 0, 0]]},
    "crowded": {"spawns": make_cannon_spawns(range(1, 18, 3), range(1, 15, 3))},
}


def reset_with_hand(engine, hand, **board_setup):
    """Resets `engine` and returns a state in which both teams hold `hand` and have full elixir.

    Each team has already played one card, so that a Mirror has a card to copy.
    """
    first_card, *filler_cards = (card for card in FILLER_CARDS if card not in hand)
    deck = [first_card, *hand, *filler_cards[:3]]
    engine.reset(0, MatchSetup(deck, 0, start_tick=2400, elixir_milli=[10_000] * 2, **board_setup))
    plays = [DeployCommand(team, 0, *rg.to_own(ARENA, team, *tile(3, 14))) for team in (BLUE, RED)]
    engine.step(plays, 90)
    return engine.state()


def bind_parser(parser, engine):
    parser.bind(engine)
    return parser


@pytest.mark.parametrize("board_setup", BOARD_SETUPS.values(), ids=BOARD_SETUPS)
def test_mask_matches_engine_validation_for_every_card(deck, board_setup):
    engine = rg.RustEngine()
    parser = bind_parser(TileActionParser(), engine)
    for hand in (deck[:4], deck[4:]):
        state = reset_with_hand(engine, hand, **board_setup)
        for team in (BLUE, RED):
            assert mask_disagreements(engine, parser, state, team) == []
            if not board_setup:
                assert set(state.players[team].hand) == set(map(card_id, hand))
                assert parser.action_mask(state, team)[1:].reshape(4, -1).any(axis=1).all()


@pytest.mark.parametrize("engine_class", [rg.RustEngine, rg.MockEngine])
@pytest.mark.parametrize("parser_class", [TileActionParser, rg.HalfTileActionParser])
def test_mask_matches_validation_for_each_parser_and_engine(engine_class, parser_class):
    engine = engine_class()
    state = reset_with_hand(
        engine, ["Giant", "Cannon", "Fireball", "Log"], **BOARD_SETUPS["one-tower-destroyed"]
    )
    for team in (BLUE, RED):
        assert mask_disagreements(engine, bind_parser(parser_class(), engine), state, team) == []


def test_mask_matches_validation_during_random_play(deck, play_random_steps):
    env = make_env(deck=deck)
    env.reset(seed=0)
    rng = np.random.default_rng(0)
    for obs, *_ in play_random_steps(env, 150, noop_prob=0.8):
        for team, agent in enumerate(obs):
            for action in rng.integers(1, 2305, 6):
                command = env.action_parser.parse(action, env.battle_state, team)
                is_accepted = env.engine.check_deploy(command) == DeployStatus.OK
                assert obs[agent]["action_mask"][action] == is_accepted


def test_mask_disagreements_reports_incorrect_entries():
    class IncorrectMaskParser(TileActionParser):
        def action_mask(self, state, team):
            mask = super().action_mask(state, team)
            mask[self.encode(0, 9, 25)], mask[self.encode(0, 9, 10)] = 1, 0
            return mask

    engine = rg.RustEngine()
    state, parser = (
        reset_with_hand(engine, FILLER_CARDS[2:6]),
        bind_parser(IncorrectMaskParser(), engine),
    )
    assert mask_disagreements(engine, parser, state, RED) == [
        (parser.encode(0, 9, 10), 0, DeployStatus.OK),
        (parser.encode(0, 9, 25), 1, DeployStatus.OUT_OF_TERRITORY),
    ]


@pytest.mark.parametrize(
    ("tick", "can_play"), [(89, False), (90, True), (5999, True), (6000, False)]
)
def test_only_noop_is_legal_during_deploy_lockout_and_tiebreak(tick, can_play):
    engine = rg.RustEngine()
    engine.reset(0, MatchSetup(start_tick=tick - 1, tower_hp=[[4000, 900, 900], [4000, 800, 900]]))
    engine.step([], 1)
    parser = bind_parser(TileActionParser(), engine)
    mask = parser.action_mask(engine.state(), BLUE)
    assert (mask[0], mask[1:].any()) == (1, can_play)
    assert mask_disagreements(engine, parser, engine.state(), BLUE) == []


def test_only_noop_is_legal_after_game_over(play_random_steps):
    env = make_env(decision_ms=3000)
    env.reset(seed=0)
    *_, (obs, *_) = play_random_steps(env)
    assert np.flatnonzero(obs["red"]["action_mask"]).tolist() == [0]


@pytest.mark.parametrize(
    ("parser_class", "action_count"), [(TileActionParser, 2305), (rg.HalfTileActionParser, 9217)]
)
def test_action_encodes_hand_slot_and_team_relative_position(parser_class, action_count):
    env = make_env(action_parser=parser_class())
    obs, _ = env.reset(options={"setup": MatchSetup(start_tick=100)})
    parser, state = env.action_parser, env.battle_state
    slot_count, row_count, column_count = parser.mask_plane_shape()
    points = [
        (slot, x, y)
        for slot in range(slot_count)
        for y in range(row_count)
        for x in range(column_count)
    ]
    assert env.action_space().n == action_count
    assert [parser.encode(*point) for point in points] == list(range(1, action_count))
    assert [parser.decode(action) for action in range(action_count)] == [None, *points]
    assert np.array_equal(obs["red"]["mask_planes"].ravel(), obs["red"]["action_mask"][1:])
    cell_size = ARENA.width // column_count
    x, y = 3 * cell_size + cell_size // 2, 7 * cell_size + cell_size // 2
    assert parser.parse(0, state, BLUE) is None
    assert parser.parse(parser.encode(2, 3, 7), state, BLUE) == DeployCommand(BLUE, 2, x, y)
    rotated_command = DeployCommand(RED, 2, ARENA.width - x, ARENA.height - y)
    assert parser.parse(parser.encode(2, 3, 7), state, RED) == rotated_command


@pytest.mark.parametrize("parser_class", [TileActionParser, rg.HalfTileActionParser])
@pytest.mark.parametrize("building", ["Cannon", "Tesla", "GoblinDrill"])
def test_restricted_mask_allows_only_positions_where_building_is_not_moved(parser_class, building):
    engine, rng = rg.RustEngine(), np.random.default_rng(0)
    parser, unrestricted_parser = (
        bind_parser(parser_class(RESTRICTED_PLACEMENT), engine),
        bind_parser(parser_class(), engine),
    )
    random_spawns = [
        SpawnSpec(index % 2, card, *tile(*rng.integers((2, 2), (16, 30))))
        for index, card in enumerate(["Tesla", "Cannon", "Tesla"] * 3)
    ]
    for board_setup in (
        BOARD_SETUPS["initial"],
        BOARD_SETUPS["one-tower-destroyed"],
        {"spawns": random_spawns},
    ):
        state = reset_with_hand(engine, ["Knight", "Giant", "Zap", building], **board_setup)
        for team in (BLUE, RED):
            expected_mask, slot = unrestricted_parser.action_mask(state, team), 0
            assert state.players[team].hand[slot] == card_id(building)
            for action, command in enumerate(parse_every_action(parser, state, team)):
                if expected_mask[action] and command and command.hand_slot == slot:
                    x, y, _ = engine.building_placement(team, building, command.x, command.y)
                    expected_mask[action] = (x // TILE, y // TILE) == (
                        command.x // TILE,
                        command.y // TILE,
                    )
            assert parser.action_mask(state, team).tolist() == expected_mask.tolist()
            assert 0 < expected_mask.sum() < unrestricted_parser.action_mask(state, team).sum()
    assert mask_disagreements(engine, parser, state, RED) == []


def test_placement_oracle_matches_engine_validation_and_mask(deck):
    engine = rg.RustEngine()
    state, oracle = (
        reset_with_hand(engine, deck[:4], **BOARD_SETUPS["one-tower-destroyed"]),
        rg.PlacementOracle(engine),
    )
    xs, ys = np.random.default_rng(0).integers(-TILE, [[19 * TILE], [33 * TILE]], (2, 300))
    for team in (BLUE, RED):
        planes = (
            bind_parser(TileActionParser(), engine).action_mask(state, team)[1:].reshape(4, 32, 18)
        )
        for slot, card in enumerate(
            engine.cards()[hand_card_id] for hand_card_id in state.players[team].hand
        ):
            if card.placement == Placement.MIRROR:
                continue
            commands = [DeployCommand(team, slot, x, y) for x, y in zip(xs, ys, strict=True)]
            accepted = [engine.check_deploy(command) == DeployStatus.OK for command in commands]
            assert oracle.legal_points(state, team, card, xs, ys).tolist() == accepted
            grid = oracle.point_grid(state, team, card.name.lower())
            assert np.array_equal(np.rot90(grid, 2 * team), planes[slot])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: TileActionParser("anywhere"), "buildings is 'anywhere'"),
        (lambda: TileActionParser().encode(0, 18, 0), "x is 18"),
        (lambda: TileActionParser().decode(2305), "action is 2305"),
        (lambda: TileActionParser().action_mask(rg.RustEngine().state(), 0), "bind"),
    ],
)
def test_invalid_argument_error_names_parameter(call, message):
    with pytest.raises((ValueError, AttributeError), match=message):
        call()
