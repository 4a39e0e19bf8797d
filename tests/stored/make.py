"""Writes one small sample of each file format, which every later release must load.

The output directory must not exist yet: the samples of a release are never regenerated.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import royalegym as rg
from royalegym.replay.command_log import CommandLog
from royalegym.replay.trace import Trace
from royalelearn import Learner
from royalesim import BLUE, RED, DeployCommand, DeployStatus, ShuffleMode, tile

DECKS = [
    "Hero Knight, Evo Skeletons, Archer Queen, Giant, Zap, Cannon, Minions, Fireball, Duchess",
    "Graveyard, Knight, Archers, Giant, Zap, Cannon, Minions, Fireball",
]
SMALL_MODEL_SETTINGS = {"entity_width": 4, "trunk_width": 4, "rows_per_update": 128, "pool_size": 2}


def build_env():
    return rg.make_env(
        deck=DECKS,
        obs_builder=rg.EntitySetObsBuilder(),
        truncation_cond=rg.StepLimitCondition(30),
    )


def store_battle(output_directory):
    """Writes two traces, and a snapshot with pending Graveyard spawns and a pending ability."""
    env = build_env()
    setup = rg.MatchSetup(DECKS, ShuffleMode.NONE, 100, elixir_milli=[10_000] * 2)
    env.reset(options={"setup": setup})
    plays = [(BLUE, 0, *tile(3, 14)), (RED, 0, *tile(14, 6))]
    command_log = CommandLog(env.engine)
    results = command_log.run_step([DeployCommand(*play) for play in plays], 30)
    rg.save_trace(Trace.of(command_log), output_directory / "trace.msgpack")
    rg.save_trace(Trace.of(command_log, frame_every_tick=False), output_directory / "trace.json")
    results.append(env.engine.battle.press(BLUE, "Knight"))
    assert {result.status for result in results} == {DeployStatus.OK}
    (output_directory / "battle.snapshot").write_bytes(env.engine.save_state())


def store_snapshots(output_directory):
    env = build_env()
    env.reset(seed=0, options={"setup": rg.MatchSetup(DECKS, ShuffleMode.NONE, 100)})
    env.step({"blue": env.action_parser.encode(0, 3, 14), "red": 0})
    snapshot = env.snapshot(seat="red", max_ticks=40, tag="défense")
    rg.save_snapshots(output_directory / "positions.msgpack", [snapshot])


def store_pool(output_directory):
    pool = rg.OpponentPool(k_factor=20, max_size=5)
    pool.add("learner", 0)
    pool.add("first", 100, {"weights": b"\0\xff", "sizes": [1, 2.5]}, {"deck": "golem"})
    pool.record_result("learner", "first", 1)
    pool.record_result("learner", "first", 0.5, context="mirror")
    pool.save(output_directory / "pool.msgpack")


def store_run(output_directory):
    settings = {"n_envs": 2, "snapshot_every": 1, "n_checkpoints_to_keep": 1, "overlap": True}
    with tempfile.TemporaryDirectory() as run_directory:
        system_settings = {"device": "cpu", "precision": "fp32", "threads": 1, "doctor": False}
        learner = Learner(
            build_env, save_dir=run_directory, **SMALL_MODEL_SETTINGS, **settings, **system_settings
        )
        learner.learn(1)
        shutil.copytree(
            run_directory, output_directory / "run", ignore=shutil.ignore_patterns(".*", "replays")
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "output_directory", type=Path, help="a new directory, such as tests/stored/1.1"
    )
    output_directory = parser.parse_args().output_directory
    output_directory.mkdir()
    for store_sample in (store_battle, store_snapshots, store_pool, store_run):
        store_sample(output_directory)
