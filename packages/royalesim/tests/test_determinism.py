"""Tests that the same setup, seed and commands produce the same state hash on every tick."""

import copy
import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

from royalesim import DECK_SIZE, HAND_SIZE, Batch, Battle, MatchSetup, arena, cards

# A `Batch` with fewer than `GAME_COUNT` games would run on one thread, whatever its `threads`
# argument, and so would not test multithreading.
GAME_COUNT = 16
TICK_COUNT = 400


def create_battles():
    playable = [card.name for card in cards() if card.playable]
    rng = np.random.default_rng(0)
    decks = [
        [rng.choice(playable, DECK_SIZE, replace=False) for _ in "BR"] for _ in range(GAME_COUNT)
    ]
    return [
        Battle(MatchSetup(deck_pair, start_tick=4800), seed) for seed, deck_pair in enumerate(decks)
    ]


def sample_commands():
    limits = HAND_SIZE, arena().width, arena().height
    return np.random.default_rng(1).integers(0, limits, (TICK_COUNT, GAME_COUNT, 2, 3))


def collect_hashes(battles, commands, threads=1):
    """Runs one tick per row of `commands`, and returns the state hashes as `[tick][game]`."""
    batch, state_hashes = Batch(battles, threads), []
    for tick_commands in commands:
        batch.step(tick_commands)
        state_hashes.append([battle.state_hash() for battle in batch])
    return state_hashes


@pytest.fixture(scope="module")
def expected_hashes():
    return collect_hashes(create_battles(), sample_commands())


def test_state_hash_differs_across_games_ticks_and_commands(expected_hashes):
    assert len(set().union(*expected_hashes)) > 0.9 * GAME_COUNT * TICK_COUNT
    reversed_command_hashes = collect_hashes(create_battles(), sample_commands()[::-1])
    assert set(reversed_command_hashes[-1]).isdisjoint(expected_hashes[-1])


def test_state_hashes_match_across_processes(expected_hashes):
    environment = os.environ | {"PYTHONHASHSEED": "random"}
    output = subprocess.check_output([sys.executable, __file__], env=environment)

    assert json.loads(output) == expected_hashes


def test_state_hashes_match_across_thread_counts(expected_hashes):
    assert collect_hashes(create_battles(), sample_commands(), threads=2) == expected_hashes


def test_single_battle_hashes_match_batch_hashes(expected_hashes):
    battle = create_battles()[5]
    for commands, tick_hashes in zip(sample_commands()[:, 5], expected_hashes, strict=True):
        for team, command in enumerate(commands):
            battle.play(team, *command)
        battle.step()
        assert battle.state_hash() == tick_hashes[5]


def test_multi_tick_step_equals_repeated_single_tick_steps(active_battle):
    clone = active_battle.clone()
    active_battle.step(ticks=200)
    for _ in range(200):
        clone.step()

    assert clone.state_hash() == active_battle.state_hash()


@pytest.mark.parametrize(
    "copy_battle",
    [
        Battle.clone,
        copy.copy,
        copy.deepcopy,
        lambda battle: pickle.loads(pickle.dumps(battle)),
        lambda battle: Battle.load(battle.save()),
    ],
    ids=["clone", "copy", "deepcopy", "pickle", "snapshot"],
)
def test_copy_matches_original_hashes_and_does_not_mutate_original(expected_hashes, copy_battle):
    battles, commands, middle_tick = create_battles(), sample_commands(), TICK_COUNT // 2
    collect_hashes(battles, commands[:middle_tick])

    copy_hashes = collect_hashes(map(copy_battle, battles), commands[middle_tick:])
    assert copy_hashes == expected_hashes[middle_tick:]
    assert [battle.state_hash() for battle in battles] == expected_hashes[middle_tick - 1]


if __name__ == "__main__":
    print(json.dumps(collect_hashes(create_battles(), sample_commands())))
