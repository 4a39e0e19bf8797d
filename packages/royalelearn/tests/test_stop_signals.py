"""Stop signals save the run, and the time budget excludes suspensions."""

import gc
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from royalelearn import Learner
from royalelearn.training import clock
from royalelearn.training.signals import defer_stop_signals

posix_only = pytest.mark.skipif(os.name != "posix", reason="requires POSIX signals")


@pytest.fixture
def install_handler():
    previous_handlers = {}

    def set_handler(signal_number, handler):
        previous_handlers[signal_number] = signal.signal(signal_number, handler)

    yield set_handler
    for signal_number, handler in previous_handlers.items():
        signal.signal(signal_number, handler)


@pytest.mark.parametrize(
    "name", [name for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
)
def test_repeated_signal_saves_then_calls_previous_handler(make_learner, install_handler, name):
    signal_number, saved_steps, learner = getattr(signal, name), [], make_learner()

    def record_saved_steps(*_):
        saved_steps.append(Learner.load_policy(learner.save_dir).metadata.steps)

    def send_signals(_):
        signal.raise_signal(signal_number)
        signal.raise_signal(signal_number)
        raise BrokenPipeError

    install_handler(signal_number, record_saved_steps)
    with pytest.raises(SystemExit) as exit_info:
        learner.learn(minutes=5, on_update=send_signals)
    assert exit_info.value.code == 128 + signal_number
    assert (saved_steps, learner.trainer.totals.updates) == ([learner.steps], 1)
    assert signal.getsignal(signal_number) is record_saved_steps


@posix_only
def test_ignored_sighup_remains_ignored(install_handler):
    install_handler(signal.SIGHUP, signal.SIG_IGN)
    with defer_stop_signals() as request:
        signal.raise_signal(signal.SIGHUP)
    assert (request.signal_number, signal.getsignal(signal.SIGHUP)) == (0, signal.SIG_IGN)


def test_learn_runs_in_worker_thread(make_learner):
    learner = make_learner()
    with ThreadPoolExecutor(1) as executor:
        executor.submit(learner.learn, 1).result()
    assert learner.trainer.totals.updates == 1


def test_caught_interrupt_restores_excepthook():
    gc.collect()
    expected_hook = sys.excepthook
    with pytest.raises(KeyboardInterrupt), defer_stop_signals():
        signal.raise_signal(signal.SIGINT)
    gc.collect()
    assert sys.excepthook is expected_hook


INTERRUPT_SCRIPT = """
import signal, sys
from royalelearn.training.signals import defer_stop_signals

for _ in range(2):
    with defer_stop_signals():
        print("update")
        for _ in range(int(sys.argv[1])):
            signal.raise_signal(signal.SIGINT)
        print("save")
"""


@pytest.mark.parametrize(("signal_count", "expected"), [(1, "update\nsave\n"), (2, "update\n")])
def test_uncaught_interrupt_exits_without_traceback(signal_count, expected):
    command = [sys.executable, "-c", INTERRUPT_SCRIPT, str(signal_count)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (130, expected, "")


HANGUP_SCRIPT = """
import os, signal, sys
from royalelearn.console import create_console
from royalelearn.training.signals import defer_stop_signals

signal.signal(signal.SIGHUP, signal.SIG_DFL)
controller, terminal = os.openpty()
os.dup2(terminal, 1)
os.dup2(terminal, 2)
with defer_stop_signals():
    os.close(controller)
    create_console().out("before the signal arrives")
    signal.raise_signal(signal.SIGHUP)
    print("a warning", file=sys.stderr)
    open("saved", "x").close()
"""


@posix_only
def test_closed_terminal_does_not_prevent_save(tmp_path):
    assert subprocess.run([sys.executable, "-c", HANGUP_SCRIPT]).returncode == 129
    assert (tmp_path / "saved").exists()


@pytest.mark.parametrize(
    ("intervals", "expected_seconds"),
    [
        pytest.param([(0.1, 0.0)] * 300, 30, id="slow update without CPU time"),
        pytest.param([(0.8, 0.01)] * 10, 8, id="delayed samples"),
        pytest.param([(5, 20)], 5, id="native call that holds the GIL"),
        pytest.param([(0.1, 0.1), (3600, 0.05), (0.1, 0.1)], 0.3, id="suspension"),
    ],
)
def test_clock_excludes_only_suspensions(monkeypatch, intervals, expected_seconds):
    wall_time = cpu_time = 0.0
    fake_time = SimpleNamespace(perf_counter=lambda: wall_time, process_time=lambda: cpu_time)
    monkeypatch.setattr(clock, "time", fake_time)
    training_clock = clock.TrainingClock()
    for wall_interval, cpu_interval in intervals:
        wall_time += wall_interval
        cpu_time += cpu_interval
        training_clock.sample_seconds()
    assert training_clock.sample_seconds() == pytest.approx(expected_seconds)
