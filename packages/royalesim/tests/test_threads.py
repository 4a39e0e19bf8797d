"""Tests concurrent use of one battle from several threads, and Ctrl-C during a long native call."""

import _thread
import itertools
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from royalesim import NO_COMMAND, Batch, Battle, search

FULL_BATTLE_TICKS = 10_000


def test_concurrent_calls_on_one_battle_are_serialized(active_battle):
    single_threaded_battle = active_battle.clone()
    start_tick = active_battle.state().tick
    batch = Batch([active_battle])

    def read_snapshot_tick():
        return Battle.load(active_battle.save()).state().tick

    with ThreadPoolExecutor(4) as executor:
        calls = [
            lambda: active_battle.step(ticks=5),
            lambda: batch.step(ticks=5),
            read_snapshot_tick,
        ] * 100
        results = list(executor.map(lambda call: call(), calls))
    single_threaded_battle.step(ticks=1000)

    assert active_battle.state_hash() == single_threaded_battle.state_hash()
    assert all((tick - start_tick) % 5 == 0 for tick in results[2::3])


def assert_interruptible(call, has_started):
    def send_interrupt():
        while not has_started():
            pass
        _thread.interrupt_main()

    def run_call():
        interrupt_thread.start()
        call()
        interrupt_thread.join()

    interrupt_thread = threading.Thread(target=send_interrupt, daemon=True)
    # Python's default SIGINT handler is installed, because a process that is started in the
    # background inherits an ignored SIGINT.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        run_call()
    interrupt_thread.join()
    signal.signal(signal.SIGINT, previous_handler)


@pytest.mark.parametrize("threads", [1, 2])
def test_keyboard_interrupt_stops_batch_step_between_battles(threads):
    batch = Batch([Battle() for _ in range(4000)], threads)
    assert_interruptible(
        lambda: batch.step(ticks=FULL_BATTLE_TICKS), lambda: batch[0].state().game_over
    )

    games = batch.frames().games
    assert set(games[["tick", "game_over"]].tolist()) == {(games["tick"][0], 1), (0, 0)}


def test_keyboard_interrupt_stops_try_plans(active_battle, monkeypatch):
    plans, outcomes = np.full((4000, 5), NO_COMMAND), []
    plans[:, 0] = 0
    plan_runner, started = search._get_plan_runner(1), threading.Event()

    class RecordingPlanRunner:
        def run(self, *arguments):
            # `outcomes` must record whether `plan_runner.run` finished. `extend` calls it and
            # stores its result in C code, so a KeyboardInterrupt cannot occur between the two.
            started.set()
            outcomes.extend(itertools.starmap(plan_runner.run, [arguments]))

    monkeypatch.setattr(search, "_get_plan_runner", lambda threads: RecordingPlanRunner())
    assert_interruptible(
        lambda: search.try_plans(active_battle, plans, FULL_BATTLE_TICKS), started.wait
    )

    assert not outcomes
