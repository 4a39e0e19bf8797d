"""A clock that stops while the process is suspended."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SAMPLE_INTERVAL_SECONDS = 0.1
_MIN_SUSPENSION_SECONDS = 1.0


class TrainingClock:
    """Measures wall time without suspensions. Call `sample_seconds` at short intervals.

    SIGSTOP and system sleep cannot be intercepted, so they are detected as a gap between samples.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._elapsed_seconds = 0.0
        self._wall_time, self._cpu_time = time.perf_counter(), time.process_time()

    def sample_seconds(self) -> float:
        """Returns the seconds since construction, excluding suspensions."""
        with self._lock:
            wall_time, cpu_time = time.perf_counter(), time.process_time()
            interval = wall_time - self._wall_time
            if interval > _MIN_SUSPENSION_SECONDS:
                # A long gap between clock readings is either a suspension or a native call that
                # held the GIL. Count only the gap's CPU time, which is zero for a suspension.
                interval = min(interval, max(cpu_time - self._cpu_time, _SAMPLE_INTERVAL_SECONDS))
            self._wall_time, self._cpu_time = wall_time, cpu_time
            self._elapsed_seconds += interval
            return self._elapsed_seconds


@contextmanager
def run_training_clock() -> Iterator[TrainingClock]:
    """Yields a clock that a thread polls, so that a slow update does not count as a suspension."""
    clock, stop_event = TrainingClock(), threading.Event()

    def sample_until_stopped() -> None:
        while not stop_event.wait(_SAMPLE_INTERVAL_SECONDS):
            clock.sample_seconds()

    thread = threading.Thread(target=sample_until_stopped, name="training-clock", daemon=True)
    thread.start()
    try:
        yield clock
    finally:
        stop_event.set()
        thread.join()
