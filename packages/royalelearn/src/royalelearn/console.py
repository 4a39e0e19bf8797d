"""Terminal output that tolerates a closed terminal, a broken pipe and unencodable file names."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

from rich.console import Console


def _redirect_to_null_device(stream: IO[str]) -> None:
    """Prevents a failed flush of `stream` at exit, which would change the exit status to 120."""
    with suppress(OSError), Path(os.devnull).open("wb") as null_device:
        os.dup2(null_device.fileno(), stream.fileno())


def discard_broken_streams() -> None:
    """Redirects stdout and stderr to the null device if they can no longer be written."""
    for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
        try:
            # `flush` raises RuntimeError if a signal interrupted a write, or ValueError if closed.
            with suppress(RuntimeError, ValueError):
                os.write(stream.fileno(), b"")
                stream.flush()
        except OSError:
            _redirect_to_null_device(stream)


class _TolerantStream:
    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> None:
        encoding = getattr(self._stream, "encoding", None) or "utf-8"
        try:
            self._stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
            self._stream.flush()
        except OSError:
            _redirect_to_null_device(self._stream)

    def flush(self) -> None:
        """Does nothing, because `write` flushes."""


def create_console(quiet: bool = False) -> Console:
    """Returns a console on stdout whose writes never raise."""
    stream = cast("IO[str]", _TolerantStream(sys.stdout)) if sys.stdout else None
    return Console(file=stream, quiet=quiet, highlight=False)
