"""Checkpoint files, which contain the complete state that is needed to resume a run exactly."""

import re
from contextlib import suppress
from pathlib import Path

import msgspec

from royalegym.core.file_io import MIB, FileHeader, read_bytes, write_atomically
from royalelearn.storage.log_files import has_record
from royalelearn.storage.run_directory import (
    CHECKPOINTS_DIRECTORY,
    METRICS_FILE,
    POLICY_FILE,
    RESULTS_FILE,
)
from royalelearn.storage.run_metadata import RunMetadata
from royalelearn.storage.serialization import Tensors, decode_tensor_file, encode_tensor_file
from royalelearn.storage.training_state import CollectorState, LeagueState, RunTotals

FORMAT, VERSION = "royalelearn checkpoint", 2
MAX_FILE_BYTES = 4096 * MIB
PLACEMENTS_KEY, DECK_PLAY_COUNTS_KEY = "placements", "chances"
"""The tensor keys of two play counts: per card and tile, and per card over decks that have it."""
_CHECKPOINT_NAME = re.compile(r"[0-9]{15}\.safetensors")
_TEMPORARY_NAME = re.compile(r"\.([0-9]{15}|bot)\.safetensors\.[0-9a-f]{32}\.part")
_HEADER_MARKER = f'"{PLACEMENTS_KEY}"'.encode()
"""A tensor key in every checkpoint's header, which identifies even a truncated checkpoint."""


class Checkpoint(FileHeader):
    """A checkpoint's non-tensor data. The tensors are weights, optimiser state and card usage."""

    metadata: RunMetadata = msgspec.field(name="identity")
    totals: RunTotals
    league: LeagueState
    collectors: list[list[CollectorState]]
    """The saved battles of each vector env, as `collectors[process rank][vector env index]`."""


def read_checkpoint_bytes(path: Path) -> bytes:
    """Returns the contents of `path`. Raises `ValueError` if the size exceeds `MAX_FILE_BYTES`."""
    return read_bytes(path, MAX_FILE_BYTES)


def decode_checkpoint(data: bytes, path: Path) -> tuple[Checkpoint, Tensors]:
    """Decodes the contents `data` of the file `path`. Raises `ValueError` if `data` is invalid."""
    try:
        return decode_tensor_file(data, path, Checkpoint, FORMAT, VERSION)
    except ValueError as error:
        raise ValueError(
            f"Cannot load the checkpoint: {error} Move the file out of its directory to resume "
            "from the previous checkpoint."
        ) from None


def _list_files(directory: Path, pattern: re.Pattern[str]) -> list[Path]:
    paths = directory.glob("*")
    return sorted(path for path in paths if pattern.fullmatch(path.name) and path.is_file())


def list_candidates(run_directory: Path) -> list[Path]:
    """Returns the files that are named like checkpoints, oldest first, including a user's files."""
    return _list_files(run_directory / CHECKPOINTS_DIRECTORY, _CHECKPOINT_NAME)


class CheckpointStore:
    """Finds, writes and deletes the checkpoints of one run.

    A file counts as a checkpoint only if its name equals the step count stored in the file.
    """

    def __init__(self, run_directory: Path) -> None:
        self._run_directory = run_directory
        self._validity_cache: dict[tuple[Path, int], bool] = {}

    def _is_checkpoint(self, path: Path) -> bool:
        """Returns whether `path` is a checkpoint, as opposed to a user's file with a similar name.

        A corrupt checkpoint raises `ValueError`.
        """
        key, steps = (path, path.stat().st_mtime_ns), int(path.stem)
        if key not in self._validity_cache:
            data = read_checkpoint_bytes(path)
            try:
                self._validity_cache[key] = decode_checkpoint(data, path)[0].totals.steps == steps
            except ValueError:
                metrics_path = self._run_directory / METRICS_FILE
                if not steps or _HEADER_MARKER in data or has_record(metrics_path, steps):
                    raise
                self._validity_cache[key] = False
        return self._validity_cache[key]

    def find_newest(self) -> Path | None:
        """Returns the newest checkpoint's path, or `None`. Raises `ValueError` if it is corrupt."""
        candidates = reversed(list_candidates(self._run_directory))
        return next(filter(self._is_checkpoint, candidates), None)

    def require_no_run(self) -> None:
        """Raises `FileExistsError` if a new run would overwrite a file in the run directory."""
        directory = self._run_directory
        if self.find_newest():
            raise FileExistsError(
                f"{directory} already contains a run. Choose another directory, or delete the run."
            )
        for name in (POLICY_FILE, METRICS_FILE, RESULTS_FILE):
            if (directory / name).exists():
                raise FileExistsError(
                    f"{directory} already contains a {name}, but no checkpoint to resume from. "
                    "Choose another directory."
                )

    def write_checkpoint(self, state: Checkpoint, tensors: Tensors, keep_count: int) -> None:
        """Writes `state` and `tensors`, and deletes all but the newest `keep_count` checkpoints."""
        path = self._run_directory / CHECKPOINTS_DIRECTORY / f"{state.totals.steps:015}.safetensors"
        path.parent.mkdir(exist_ok=True)
        write_atomically(path, encode_tensor_file(state, tensors), MAX_FILE_BYTES)
        self._validity_cache[path, path.stat().st_mtime_ns] = True
        checkpoint_paths = []
        for candidate in list_candidates(self._run_directory):
            # A file that cannot be read as a checkpoint is not deleted, because it may belong to
            # the user.
            with suppress(ValueError, OSError):
                if self._is_checkpoint(candidate):
                    checkpoint_paths.append(candidate)
        stale_paths = checkpoint_paths[:-keep_count]
        # A process that is killed during a write leaves a temporary file, which is deleted too.
        for directory in (self._run_directory, path.parent):
            stale_paths += _list_files(directory, _TEMPORARY_NAME)
        for stale_path in stale_paths:
            # Windows cannot delete an open file. The next checkpoint retries the deletion.
            with suppress(PermissionError):
                stale_path.unlink(missing_ok=True)
