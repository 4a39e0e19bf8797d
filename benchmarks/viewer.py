"""Measures viewer frame rate, streaming overhead and trace size. `nox -s bench` runs it."""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pygame

import royalegym as gym
from royalegym.replay import CommandLog, Trace
from royalegym.viser import ViserPublisher
from royaleviser.app.viewer import MAX_SPEED, Viewer
from royaleviser.rendering.layout import DEFAULT_SCALE, get_window_size
from royaleviser.sources import open_source

MIN_UNIT_COUNT, GAME_COUNT, THREE_MINUTES_TICKS = 100, 256, 3600


def record_crowded_battle(seed: int) -> Trace:
    """Records a battle of 140 random troops until fewer than `MIN_UNIT_COUNT` units remain."""
    engine, rng = gym.RustEngine(), np.random.default_rng(seed)
    troops = [
        card.card_id for card in engine.cards() if card.playable and card.card_kind == "TROOP"
    ]
    spawns = [
        gym.SpawnSpec(team, rng.choice(troops), *gym.tile(rng.integers(1, 17), rng.choice(rows)))
        for team, rows in enumerate((range(8, 14), range(18, 24)))
        for _ in range(70)
    ]
    engine.reset(seed, gym.MatchSetup("starter", spawns=spawns))
    command_log = CommandLog(engine)
    while sum(entity.tower_slot < 0 for entity in engine.state().entities) >= MIN_UNIT_COUNT:
        command_log.run_step([], 1)
    return Trace.of(command_log)


def measure_frame_seconds() -> Iterator[float]:
    screen = pygame.Surface(get_window_size(DEFAULT_SCALE))
    for seed in range(4):
        trace = record_crowded_battle(seed)
        viewer = Viewer(open_source(trace))
        while viewer.time < trace.result.ticks - 1:
            start_time = time.thread_time()
            viewer.advance(1 / 60)
            viewer.draw(screen)
            yield time.thread_time() - start_time


def measure_streaming_overhead(step_count: int, temp_directory: Path) -> tuple[float, int]:
    """Returns the CPU overhead fraction of streaming to the viewer, and the datagram count.

    A streamed and an unstreamed vector env step alternately, so a change in machine load affects
    both equally.
    """
    with ViserPublisher(port=0) as publisher:
        batches = [
            gym.ClashSelfPlayVecEnv(GAME_COUNT, gym.make_env, viser=viser, copy=False, threads=1)
            for viser in (None, publisher)
        ]
        options = f"--speed {MAX_SPEED} --scale 6 --seconds 3600 --shot last.png --stream"
        command = [sys.executable, "-m", "royaleviser", *options.split()]
        command.append("{}:{}".format(*publisher.address))
        headless_env = os.environ | {"SDL_VIDEODRIVER": "dummy"}
        with subprocess.Popen(command, cwd=temp_directory, env=headless_env) as viewer:
            try:
                if not publisher.wait_for_viewer():
                    raise RuntimeError("The viewer subprocess did not connect before the timeout.")
                for batch in batches:
                    batch.reset(seed=0)
                opponent_runner = gym.Seating(gym.RandomLegalOpponent(0.7), batches[0].games)
                rng, seconds = np.random.default_rng(0), [0.0, 0.0]
                for step in range(step_count):
                    actions = opponent_runner.act(batches[0].games.seats, rng)
                    for batch_index in (step % 2, 1 - step % 2):
                        start_time = time.thread_time()
                        batches[batch_index].step(actions)
                        seconds[batch_index] += time.thread_time() - start_time
            finally:
                viewer.kill()
        return seconds[1] / seconds[0] - 1, publisher.sent


def measure_trace_bytes(deck: str, temp_directory: Path) -> list[int]:
    """Returns the trace file sizes, in bytes, of ten battles truncated at three minutes."""
    env = gym.make_env(deck=deck, truncation_cond=gym.TickLimitCondition(THREE_MINUTES_TICKS))
    battles = (
        gym.play_battle(env, "random", "random", seed, temp_directory / "battle.msgpack")
        for seed in itertools.count()
    )
    sizes = (
        battle.path.stat().st_size
        for battle in battles
        if battle.path and battle.ticks >= THREE_MINUTES_TICKS
    )
    return list(itertools.islice(sizes, 10))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--steps", type=int, default=2000, help="the number of steps of the streamed env"
    )
    args = parser.parse_args()

    seconds = np.array(list(measure_frame_seconds()))
    print(
        f"Viewer, {MIN_UNIT_COUNT} to 140 units: {1 / seconds.mean():.0f} frames/s, "
        f"{1 / np.quantile(seconds, 0.99):.0f} at the 99th percentile"
    )
    with tempfile.TemporaryDirectory() as temp_directory:
        overhead, datagram_count = measure_streaming_overhead(args.steps, Path(temp_directory))
        print(
            f"Streaming overhead at {MAX_SPEED:g}x, {GAME_COUNT} games: {overhead:+.1%} "
            f"for {datagram_count} datagrams"
        )
        for deck in ("starter", "random"):
            sizes = np.array(measure_trace_bytes(deck, Path(temp_directory))) / 1000
            print(
                f"Three-minute trace, {deck} decks: {sizes.mean():.0f} KB on average, "
                f"{sizes.max():.0f} KB at most"
            )


if __name__ == "__main__":
    main()
