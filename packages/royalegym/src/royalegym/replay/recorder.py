"""The classes that record an env's battles, passed as its `recorder` argument."""

import hashlib
import os
import time
import uuid
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from royalegym.core.file_io import MIB, PathLike, read_bytes, write_atomically
from royalegym.env.listener import Commands
from royalegym.protocol import Engine
from royalegym.replay.command_log import CommandLog
from royalegym.replay.trace import Trace, save_trace
from royalesim.validation import validate_integer

_MAX_MANIFEST_BYTES = 64 * MIB


class ReplayRecorder:
    """Records each battle of its env as a `Trace`.

    Args:
        frame_every_tick: Whether a trace has one frame per tick, instead of one per env step.
        on_finish: A function that is called with the trace when an episode ends.
        run: A label that is stored in the header of each trace.

    >>> from royalegym import make_env, play_battle
    >>> env = make_env(recorder=ReplayRecorder())
    >>> play_battle(env, "push", "noop").ticks == env.recorder.trace.frames[-1].tick
    True
    """

    def __init__(
        self,
        frame_every_tick: bool = True,
        on_finish: Callable[[Trace], object] | None = None,
        *,
        run: str = "",
    ) -> None:
        self.frame_every_tick, self.on_finish, self.run = frame_every_tick, on_finish, run
        # The command log of each running battle, keyed by `id(engine)`, since the games of a vector
        # env may share one recorder.
        self._active_logs: dict[int, CommandLog] = {}
        self._latest_log: CommandLog | None = None
        self._cache: tuple[CommandLog, Trace] | None = None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_active_logs": {}, "_latest_log": None, "_cache": None}

    @property
    def trace(self) -> Trace | None:
        """The most recently stepped battle, finished or not, or None before the first reset."""
        if (log := self._latest_log) is None:
            return None
        if not self._cache or self._cache[0] is not log or self._cache[1].steps != log.steps:
            self._cache = log, Trace.of(log, self.run, self.frame_every_tick)
        return self._cache[1]

    def on_reset(self, engine: Engine) -> None:
        """Starts recording the new battle in `engine`."""
        log = self._active_logs[id(engine)] = CommandLog(engine)
        # When a vector env resets a game, `trace` still returns the finished battle until the next
        # step.
        if self._latest_log is None or not self._latest_log.has_ended:
            self._latest_log = log

    def on_step(self, engine: Engine, commands: Commands, ticks: int, ended: bool) -> None:
        """Records the step that `engine` has just run, if its battle is being recorded."""
        if (log := self._active_logs.get(id(engine))) is None:
            return
        log.record_step(commands, ticks, ended)
        self._latest_log = log
        if ended:
            del self._active_logs[id(engine)]
            self._finish_episode()

    def _finish_episode(self) -> None:
        if self.on_finish and (trace := self.trace):
            self.on_finish(trace)


def _compute_file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class SavingReplayRecorder(ReplayRecorder):
    """Saves a sample of its env's battles as trace files, and deletes its oldest files.

    Any number of recorders and processes may share `out_dir`. Files are written atomically, and a
    failed write only causes a warning, so a full disk does not stop a run. The recorder deletes a
    file only if both its name and its content are those that the recorder wrote.

    Args:
        out_dir: The output directory, which is created if necessary.
        every: The number of finished battles per saved trace.
        keep: The number of most recent files to keep.
        frame_every_tick: Whether a trace has one frame per tick, instead of one per env step.
        run: A label that is stored in the header of each trace.
        manifest_path: A file that lists the saved traces, so that a later recorder with the same
            `manifest_path` can delete them too.

    Raises:
        OSError: If `out_dir` is not writable.
    """

    def __init__(
        self,
        out_dir: PathLike,
        every: int = 50,
        keep: int = 4,
        frame_every_tick: bool = True,
        *,
        run: str = "",
        manifest_path: PathLike | None = None,
    ) -> None:
        super().__init__(frame_every_tick, run=run)
        self.every = validate_integer(every, "every", 1)
        self.keep = validate_integer(keep, "keep", 1)
        self.out_dir = Path(out_dir).expanduser().absolute()
        self.battle_count = 0
        self._unsaved_log: CommandLog | None = None
        self.manifest_path = Path(manifest_path).expanduser().absolute() if manifest_path else None
        self._digests = self._read_manifest()
        self.paths = [self.out_dir / name for name in self._digests]
        """The replay files that this recorder has saved and may delete, oldest first."""
        try:
            self.out_dir.mkdir(parents=True, exist_ok=True)
            write_atomically(self.out_dir / f".{uuid.uuid4().hex}", b"").unlink()
        except OSError as error:
            raise OSError(
                f"Replays cannot be saved in {out_dir}: {error.strerror}. "
                "Choose a writable directory."
            ) from None

    def __getstate__(self) -> dict[str, object]:
        # A copy of the recorder forgets the saved replay files, so that it cannot delete them.
        ownership: dict[str, object] = {"paths": [], "_digests": {}, "manifest_path": None}
        return super().__getstate__() | ownership | {"_unsaved_log": None}

    def _read_manifest(self) -> dict[str, str]:
        """Returns the manifest's SHA-256 per trace file name, oldest first, or {} if unreadable."""
        if self.manifest_path:
            with suppress(OSError, ValueError):
                data = read_bytes(self.manifest_path, _MAX_MANIFEST_BYTES)
                digests = msgspec.json.decode(data, type=dict[str, str])
                return {Path(name).name: digest for name, digest in digests.items()}
        return {}

    def _finish_episode(self) -> None:
        self.battle_count += 1
        self._unsaved_log = self._latest_log
        if self.battle_count % self.every == 0:
            self.save()

    def save(self) -> None:
        """Saves the last finished battle, unless it is already saved.

        If no battle has finished yet, it saves the battle in progress.
        """
        log = self._unsaved_log if self.battle_count else self._latest_log
        if log is None:
            return
        trace, self._unsaved_log = Trace.of(log, self.run, self.frame_every_tick), None
        timestamp, random_suffix = time.strftime("%Y%m%d-%H%M%S"), uuid.uuid4().hex[:6]
        name = f"{timestamp}-{self.battle_count:06}-{os.getpid()}-{random_suffix}.msgpack"
        try:
            path = save_trace(trace, self.out_dir / name)
            self._digests[name] = _compute_file_digest(path)
            self.paths.append(path)
            self._delete_oldest_files()
            if self.manifest_path:
                write_atomically(self.manifest_path, msgspec.json.encode(self._digests))
        except OSError as error:
            warnings.warn(f"A replay was not saved: {error}", RuntimeWarning, stacklevel=2)

    def _delete_oldest_files(self) -> None:
        # On Windows, deleting an open replay file raises PermissionError. Ignore it, because the
        # next save retries the deletion.
        with suppress(PermissionError):
            while len(self.paths) > self.keep:
                path = self.paths[0]
                if path.is_file() and _compute_file_digest(path) == self._digests.get(path.name):
                    path.unlink(missing_ok=True)
                self._digests.pop(path.name, None)
                del self.paths[0]
