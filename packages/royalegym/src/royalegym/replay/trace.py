"""`Trace`, a recorded battle, and its file format."""

import copy
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec

from royalegym.core.component import get_component_spec
from royalegym.core.file_io import (
    MIB,
    FileHeader,
    PathLike,
    decode_versioned,
    encode_versioned,
    read_bytes,
    read_text,
    write_atomically,
)
from royalegym.protocol import BLUE, RED, Engine, Winner
from royalegym.replay.command_log import CommandLog, Replayer, Step
from royalegym.replay.frame_sequence import MAX_FRAMES, FrameSequence, PackedFrames
from royalegym.replay.metadata import ReplayMetadata

MAX_FILE_BYTES = 256 * MIB
REPLAYS_DIRECTORY = "replays"
_FORMAT, _VERSION = "royalegym trace", 2
_SIGNATURE_BYTES = 100
_SIGNATURE = re.compile(rb"\W*format\W+" + _FORMAT.encode())
"""Matches the first bytes of a trace file, in MessagePack or JSON."""


class TraceHeader(msgspec.Struct, frozen=True):
    """The initial state of a recorded battle, and the identity of the engine that recorded it."""

    run: str
    """A label for the source of the battle, such as the name of a training run."""
    engine: str
    """The import path of the engine's class."""
    rules_digest: str | None
    build_digest: str | None
    frame_every_tick: bool
    legend: ReplayMetadata
    start: bytes
    """The initial state, as returned by the engine's `save_state`."""

    @classmethod
    def from_engine(
        cls, engine: Engine, start: bytes, run: str = "", frame_every_tick: bool = True
    ) -> Self:
        """Returns the header of a battle that `engine` runs from the saved state `start`."""
        spec, metadata = get_component_spec(engine), ReplayMetadata.from_engine(engine)
        digests = spec["params"].get("rules_digest"), spec["params"].get("build_digest")
        return cls(run, spec["class"], *digests, frame_every_tick, metadata, start)


class TraceResult(NamedTuple):
    """The outcome of a recorded battle, as of its last recorded state."""

    winner: Winner
    """The winner, or `Winner.NONE` if the recording ends before the battle does."""
    crowns: tuple[int, int]
    ticks: int


class Trace:
    """A recorded battle.

    An engine can replay it from `header.start` and `steps`. Displaying its `frames` needs no
    engine. The `frames` argument may be a function, which is called on first access.
    """

    def __init__(
        self,
        header: TraceHeader,
        steps: list[Step],
        frames: FrameSequence | Callable[[], FrameSequence],
    ) -> None:
        self.header, self.steps, self._frames = header, steps, frames

    @classmethod
    def of(cls, tape: CommandLog, run: str = "", frame_every_tick: bool = True) -> Self:
        """Returns a recording of the steps in `tape`. Its states are computed on first access.

        Args:
            tape: The command log. Steps that are added to it later do not change the trace.
            run: A label for the source of the battle.
            frame_every_tick: Whether to keep one frame per tick, instead of one per step.
        """
        replayer, steps = Replayer(tape.engine, tape.initial_state), list(tape.steps)

        def compute_frames() -> FrameSequence:
            frames = replayer.replay_steps(steps, frame_every_tick)
            if replayer.hashes != [step.hash for step in steps]:
                warnings.warn(
                    "The recording differs from the battle as it was played. Either the engine's "
                    "state was modified between the env's steps, or it is not deterministic.",
                    RuntimeWarning,
                    stacklevel=3,
                )
            return frames

        header = TraceHeader.from_engine(tape.engine, tape.initial_state, run, frame_every_tick)
        return cls(header, steps, compute_frames)

    @cached_property
    def frames(self) -> FrameSequence:
        """The battle's states in chronological order."""
        return self._frames if isinstance(self._frames, FrameSequence) else self._frames()

    @property
    def result(self) -> TraceResult:
        """The winner, crowns and tick of the last recorded state."""
        last = self.frames[-1]
        return TraceResult(last.winner, (last.players[0].crowns, last.players[1].crowns), last.tick)

    def tape_until(self, tick: int, engine: Engine) -> CommandLog:
        """Replays the battle up to `tick` on a copy of `engine`, and returns the command log.

        The log's `engine` attribute is that copy, from which the battle can be continued.
        """
        engine = copy.deepcopy(engine)
        engine.load_state(self.header.start)
        command_log, remaining_ticks = CommandLog(engine), tick - engine.state().tick
        for step in self.steps:
            if (ticks := min(step.ticks, remaining_ticks)) <= 0:
                break
            command_log.run_step(step.commands, ticks)
            remaining_ticks -= ticks
        return command_log

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Trace) and self.__reduce__() == other.__reduce__()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack_trace, (self.header, self.steps, self.frames.pack())


def _unpack_trace(header: TraceHeader, steps: list[Step], frames: PackedFrames) -> Trace:
    return Trace(header, steps, FrameSequence.unpack(frames))


class _TraceFile(FileHeader):
    header: TraceHeader
    result: tuple[int, tuple[int, int], int]
    steps: list[Step]
    frames: PackedFrames


def _has_json_suffix(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".json"


def save_trace(trace: Trace, path: PathLike) -> Path:
    """Writes `trace` to `path` atomically, creating missing directories, and returns the path.

    The format is JSON with uncompressed rows if `path` ends in `.json`, and otherwise MessagePack.

    Raises:
        TypeError: If `trace` is not a `Trace`.
        OSError: If the file cannot be written.
    """
    if not isinstance(trace, Trace):
        raise TypeError(
            f"trace is {trace!r}, but must be a Trace. "
            "Call the env's reset() before reading recorder.trace."
        )
    is_json = _has_json_suffix(path)
    frames = trace.frames.pack(None) if is_json else trace.frames.pack()
    file = _TraceFile(_FORMAT, _VERSION, trace.header, trace.result, trace.steps, frames)
    Path(path).expanduser().parent.mkdir(parents=True, exist_ok=True)
    data = encode_versioned(file, msgspec.json if is_json else msgspec.msgpack)
    return write_atomically(path, data, MAX_FILE_BYTES)


def load_trace(path: PathLike) -> Trace:
    """Reads a trace, as JSON if `path` ends in `.json` and otherwise as MessagePack.

    Loading needs neither the engine nor the rules that recorded the trace.

    Raises:
        OSError: If the file cannot be read.
        ValueError: If the file is not a trace, is corrupt, or is from a newer release.
    """
    is_json = _has_json_suffix(path)
    data = read_text(path, MAX_FILE_BYTES) if is_json else read_bytes(path, MAX_FILE_BYTES)
    codec = msgspec.json if is_json else msgspec.msgpack
    try:
        file = decode_versioned(data, path, _TraceFile, _FORMAT, _VERSION, codec)
    except ValueError as error:
        raise ValueError(
            f"{error} (A .json file is read as JSON, any other as MessagePack.)"
        ) from None
    try:
        if (tick_count := sum(step.ticks for step in file.steps)) > MAX_FRAMES:
            raise ValueError(
                f"the recorded steps total {tick_count:,} ticks, over the limit {MAX_FRAMES:,}"
            )
        teams = {command.team for step in file.steps for command in step.commands}
        if invalid_teams := teams - {BLUE, RED}:
            raise ValueError(f"a recorded command has the invalid team {min(invalid_teams)}")
        return _unpack_trace(file.header, file.steps, file.frames)
    except ValueError as error:
        raise ValueError(f"{path} is a corrupt {_FORMAT}: {error}") from None


def find_newest_trace(directory: PathLike) -> Path:
    """Returns the most recently modified trace in `directory` or its `replays` subdirectory.

    Traces are recognized by their content, not by their file name.

    Raises:
        FileNotFoundError: If neither directory contains a trace.
    """
    root, times_and_paths = Path(directory).expanduser(), []
    # Hidden files are skipped, because an atomic write in progress uses one. An OSError is
    # ignored, because a running recorder can delete a file at any time.
    for path in (*root.glob("[!.]*"), *root.glob(f"{REPLAYS_DIRECTORY}/[!.]*")):
        with suppress(OSError):
            if path.is_file():
                times_and_paths.append((path.stat().st_mtime_ns, path))
    for _, path in sorted(times_and_paths, reverse=True):
        with suppress(OSError), path.open("rb") as file:
            if _SIGNATURE.match(file.read(_SIGNATURE_BYTES)):
                return path
    raise FileNotFoundError(f"There is no recorded battle in {directory}.")
