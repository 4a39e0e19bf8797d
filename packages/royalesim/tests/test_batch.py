import pickle

import numpy as np
import pytest

from royalesim import BLUE, NO_COMMAND, RED, Batch, Battle, DeployCommand, DeployStatus, tile


def test_command_applies_only_to_its_game_and_team(battle):
    batch = Batch([battle.clone() for _ in range(3)])
    commands = np.full((3, 2, 3), NO_COMMAND)
    commands[1, RED] = 0, *tile(9, 20)
    commands[2, BLUE] = 0, *tile(9, 20)

    frames = batch.step(commands, ticks=5)

    assert frames.plays[["game", "team", "status"]].tolist() == [
        (1, RED, DeployStatus.OK),
        (2, BLUE, DeployStatus.OUT_OF_TERRITORY),
    ]
    assert np.diff(frames.offsets()).tolist() == [6, 7, 6]
    battle.step([DeployCommand(RED, 0, *tile(9, 20))], ticks=5)
    assert frames.state(1) == battle.state()


def test_battle_reset_between_steps_remains_in_batch():
    batch = Batch([Battle(), Battle()])
    batch.step(ticks=50)

    batch[0].reset()

    assert batch.step(ticks=10).games["tick"].tolist() == [10, 60]


@pytest.mark.parametrize("changed_games", [[], [0], [4], [3, 1, 1], range(5)])
def test_refresh_of_changed_games_matches_full_batch_frames(battle, changed_games):
    batch = Batch([battle.clone() for _ in range(5)])
    previous_frames = batch.step(np.full((5, 2, 3), (0, *tile(9, 10))), ticks=5)
    for game in changed_games:
        batch[game].reset()

    refreshed_frames = batch.refresh(previous_frames, changed_games)
    expected_frames = batch.frames()

    for table in ("games", "players", "entities", "plays", "ledger"):
        assert np.array_equal(getattr(refreshed_frames, table), getattr(expected_frames, table))
    assert np.array_equal(refreshed_frames.offsets(), expected_frames.offsets())
    with pytest.raises(ValueError, match="must hold 5 games"):
        batch.refresh(battle.frames(), changed_games)


def test_finished_battle_does_not_advance_with_rest_of_batch():
    batch = Batch([Battle(), Battle()])
    batch[0].step(ticks=10_000)
    final_tick = batch[0].state().tick

    assert batch.step(ticks=10).games[["tick", "game_over"]].tolist() == [(final_tick, 1), (10, 0)]


def test_pickled_batch_is_independent_copy(active_battle):
    batch = Batch([active_battle, Battle()], threads=2)
    copy = pickle.loads(pickle.dumps(batch))

    expected_frames = batch.step(ticks=50)

    assert copy.frames().games["tick"][1] == 0
    assert copy.step(ticks=50).state(0) == expected_frames.state(0)


@pytest.mark.parametrize(
    "commands",
    [
        np.zeros((2, 2, 3), int),
        np.zeros((1, 3), int),
        np.full((1, 2, 3), 0.5),
        np.full((1, 2, 3), 2**32),
        10,
    ],
)
def test_malformed_commands_are_rejected_without_changing_state(active_battle, commands):
    initial_hash = active_battle.state_hash()

    with pytest.raises(ValueError, match=r"commands .*1, 2, 3"):
        Batch([active_battle]).step(commands)
    assert active_battle.state_hash() == initial_hash


def test_batch_rejects_invalid_battles_and_thread_count(battle):
    with pytest.raises(ValueError, match="same battle twice"):
        Batch([battle] * 2)
    with pytest.raises(ValueError, match="number of battles is 0"):
        Batch([])
    with pytest.raises(ValueError, match="threads is 0"):
        Batch([battle], threads=0)
    with pytest.raises(TypeError, match="battles is 4, but must be a list of Battle"):
        Batch(4)
