"""Defers stop signals until the current training update is complete and saved."""

import signal
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType, TracebackType
from typing import Any

from royalelearn.console import discard_broken_streams

_STOP_SIGNALS: list[int] = [
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
    if hasattr(signal, name)
]
_SIGNAL_STATUS_OFFSET = 128


class TrainingInterrupt(KeyboardInterrupt):
    """Raised for Ctrl-C in `Learner.learn`. If uncaught, exits with status 130 and no traceback."""


def _create_interrupt() -> TrainingInterrupt:
    """Overrides `sys.excepthook` for the lifetime of the returned exception.

    Python prints a traceback for every `KeyboardInterrupt`, even one that is also a `SystemExit`.
    A plain `SystemExit` would bypass `except KeyboardInterrupt` and close an interactive session.
    """
    previous_hook = sys.excepthook

    def handle_exception(
        error_type: type[BaseException], error: BaseException, traceback: TracebackType | None
    ) -> None:
        if not isinstance(error, TrainingInterrupt):
            previous_hook(error_type, error, traceback)
        elif not (hasattr(sys, "ps1") or sys.flags.inspect):
            sys.exit(_SIGNAL_STATUS_OFFSET + signal.SIGINT)

    def restore_hook() -> None:
        if sys.excepthook is handle_exception:
            sys.excepthook = previous_hook

    interrupt = TrainingInterrupt()
    sys.excepthook = handle_exception
    weakref.finalize(interrupt, restore_hook)
    return interrupt


class StopRequest:
    """Records whether a signal has requested that training stops."""

    signal_number = 0
    """The first stop signal that was received, or 0."""

    def record_signal(self, signal_number: int) -> None:
        """Stores `signal_number`, unless a signal is already stored."""
        self.signal_number = self.signal_number or signal_number


@contextmanager
def defer_stop_signals() -> Iterator[StopRequest]:
    """Records stop signals in the block, and raises for the first one when the block ends.

    SIGINT raises `TrainingInterrupt`, and the others `SystemExit(128 + signal_number)`. Only a
    second SIGINT raises immediately: shells and supervisors send the other signals repeatedly.
    """
    request = StopRequest()
    previous_handlers: dict[int, Any] = {}
    received_signals: set[int] = set()

    def handle_signal(signal_number: int, _frame: FrameType | None) -> None:
        if signal_number == signal.SIGINT and signal_number in received_signals:
            raise _create_interrupt()
        received_signals.add(signal_number)
        request.record_signal(signal_number)
        discard_broken_streams()

    try:
        # Python permits signal handlers in the main thread only.
        if threading.current_thread() is threading.main_thread():
            for signal_number in _STOP_SIGNALS:
                handler = signal.getsignal(signal_number)
                # No handler is installed for a signal that is already ignored, as nohup requires.
                # SIGINT always gets a handler, because a shell ignores it in every background job.
                is_ignored = handler == signal.SIG_IGN and signal_number != signal.SIGINT
                # `getsignal` returns None for a native handler, which Python cannot restore.
                if handler is not None and not is_ignored:
                    previous_handlers[signal_number] = handler
                    signal.signal(signal_number, handle_signal)
        yield request
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
    if not request.signal_number:
        return
    discard_broken_streams()
    for signal_number in sorted(received_signals):
        handler = previous_handlers[signal_number]
        if callable(handler) and handler is not signal.default_int_handler:
            handler(signal_number, None)
    if request.signal_number == signal.SIGINT:
        raise _create_interrupt()
    sys.exit(_SIGNAL_STATUS_OFFSET + request.signal_number)
