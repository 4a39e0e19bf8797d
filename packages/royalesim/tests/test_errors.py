"""Tests that invalid input raises an error that names the cause, without changing the battle."""

import pickle

import pytest

from royalesim import BLUE, RED, Battle, DeployCommand, MatchSetup, SpawnSpec, named_decks, tile

STARTER_DECK = named_decks()["starter"]
LEGAL_COMMAND = DeployCommand(RED, 1, *tile(9, 20))


@pytest.fixture
def assert_rejected(active_battle):
    def assert_call_rejected(call, message):
        initial_state = active_battle.state_hash(), active_battle.state().plays
        with pytest.raises((TypeError, ValueError), match=message):
            call(active_battle)
        assert (active_battle.state_hash(), active_battle.state().plays) == initial_state

    return assert_call_rejected


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"decks": [*STARTER_DECK[:7], "Knigt"]}, "no card named 'Knigt'. Did you mean 'Knight'"),
        ({"decks": STARTER_DECK[:7]}, "7 cards, but a deck is eight different cards"),
        ({"decks": ["Zap"] * 8}, "Zap twice"),
        ({"decks": ["starter", None]}, "Red's deck is None"),
        ({"decks": None}, "Blue's deck is None"),
        ({"decks": set(STARTER_DECK)}, "must be a list of eight cards"),
        ({"shuffle": 3}, "shuffle is 3"),
        ({"start_tick": -1}, "start_tick is -1, but must be from 0 to 5999"),
        ({"start_tick": 10**30}, "start_tick is 1000"),
        ({"elixir_milli": [0, 10_001]}, "Red's elixir .* 10001, but must be from 0 to 10000"),
        ({"elixir_milli": [6.5, 6]}, r"elixir_milli\[0\] is 6.5"),
        ({"elixir_milli": 5000}, "elixir_milli is 5000, but must be a list of 2"),
        ({"tower_hp": [[0, 1, 1], [1, 1, 1]]}, "Blue's king tower is 0"),
        ({"tower_hp": [[1, 1, 1], [1, 1, 9999]]}, "Red's princess tower is 9999, .* to 3052"),
        ({"levels": [[11] * 8, [17] * 8]}, "level of Red is 17, but must be from 1 to 16"),
        ({"levels": [[11] * 8, [11] * 7]}, r"levels\[1\] .* a list of 8"),
        ({"tower_levels": [0, 11]}, "level of Blue is 0"),
        ({"spawns": [SpawnSpec(2, "Knight", 0, 0)]}, r"spawns\[0\].team is 2"),
        ({"spawns": [SpawnSpec(RED, "Knight", *tile(18, 0))]}, "Knight is outside the arena"),
        ({"spawns": [SpawnSpec(RED, "Knight", 0, 0, hp=0)]}, "hp of the starting unit Knight is 0"),
        ({"spawns": [SpawnSpec(RED, "Zap", 0, 0)]}, "Zap is a spell"),
        ({"spawns": [SpawnSpec(RED, "Knight", 0, 0)] * 3000}, "number of starting units is 3000"),
        ({"spawns": [(RED, "Knight", 0, 0)]}, "spawns is .* a list of SpawnSpec"),
    ],
)
def test_invalid_setup_is_rejected(assert_rejected, settings, message):
    assert_rejected(lambda battle: battle.reset(MatchSetup(**settings)), message)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda battle: battle.reset(seed=-1), "seed is -1"),
        (lambda battle: battle.reset(seed=2**64), "seed is 18446744073709551616"),
        (lambda battle: battle.reset("starter"), "must be a MatchSetup"),
        (lambda battle: battle.play(BLUE, "Gient", *tile(9, 9)), "Did you mean 'Giant'"),
        (lambda battle: battle.play(2, "Giant", *tile(9, 9)), "team is 2"),
        (lambda battle: battle.play(BLUE, "Giant", 9.5, 9), "x is 9.5"),
        (lambda battle: battle.play(BLUE, "Log", 9, 9.5), "y is 9.5"),
        (lambda battle: battle.step(10), r"step\(ticks=...\)"),
        (lambda battle: battle.step([LEGAL_COMMAND, (BLUE, 0, 1, 1)]), "a list of DeployCommand"),
        (
            lambda battle: battle.step([LEGAL_COMMAND, DeployCommand(BLUE, 0, 2**40, 1)]),
            "x is 1099",
        ),
        (lambda battle: battle.step([LEGAL_COMMAND], ticks=-1), "ticks is -1"),
    ],
)
def test_invalid_argument_is_rejected(assert_rejected, call, message):
    assert_rejected(call, message)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda snapshot: snapshot[:-1], "truncated or modified"),
        (lambda snapshot: snapshot[:9], "truncated or modified"),
        (lambda snapshot: snapshot + b"\n", "truncated or modified"),
        (lambda snapshot: snapshot.replace(b"Knight", b"Wizard"), "truncated or modified"),
        (lambda snapshot: b"", "not a royalesim snapshot"),
        (pickle.dumps, "not a royalesim snapshot"),
        (lambda snapshot: "battle.bin", r"must be the bytes that save\(\) returned"),
    ],
)
def test_corrupt_snapshot_is_rejected(assert_rejected, corrupt, message):
    assert_rejected(lambda battle: battle.restore(corrupt(battle.save())), message)


def test_snapshot_with_any_flipped_bit_is_rejected(battle):
    snapshot = battle.save()
    for bit_index in range(8 * len(snapshot)):
        corrupted = bytearray(snapshot)
        corrupted[bit_index // 8] ^= 1 << bit_index % 8
        with pytest.raises(ValueError, match=r"checksum does not match|not a royalesim snapshot"):
            Battle.load(corrupted)
