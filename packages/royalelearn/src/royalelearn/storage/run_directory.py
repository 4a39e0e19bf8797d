"""The file names, creation and locking of a run directory, which holds the files of one run."""

import errno
import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from royalegym.core.file_io import PathLike

POLICY_FILE = "bot.safetensors"
METRICS_FILE = "metrics.jsonl"
RESULTS_FILE = "results.jsonl"
CHECKPOINTS_DIRECTORY = "checkpoints"
CONTEXTS_DIRECTORY = "contexts"
FAULTS_DIRECTORY = "faults"
RUNS_DIRECTORY = Path("runs")
"""The default parent of run directories, relative to the working directory."""
_FIXES_BY_ERRNO: dict[int | None, str] = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT), "Free some disk space"),
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), "Make the path writable"),
}


def decode_file_name(name: str) -> str:
    """Returns `name` as valid Unicode, with U+FFFD in place of each byte that is not UTF-8."""
    return os.fsencode(name).decode(errors="replace")


def get_run_name(run_directory: Path) -> str:
    """Returns the label of a run in traces, the viewer, reports and dashboards."""
    return decode_file_name(run_directory.resolve().name)


def create_unique_directory(path: Path) -> Path:
    """Creates and returns the first of `path`, `path-2`, `path-3`, ... that does not exist."""
    path.parent.mkdir(parents=True, exist_ok=True)
    for attempt in itertools.count(1):
        directory = path if attempt == 1 else path.with_name(f"{path.name}-{attempt}")
        try:
            directory.mkdir()
        except FileExistsError:
            continue
        break
    return directory


def validate_subdirectories(run_directory: Path) -> None:
    """Raises `NotADirectoryError` if a file has the name of one of the run's subdirectories."""
    for name in (CHECKPOINTS_DIRECTORY, CONTEXTS_DIRECTORY, FAULTS_DIRECTORY):
        if (path := run_directory / name).is_file():
            raise NotADirectoryError(f"{path} is a file, but must be a directory. Rename the file.")


@contextmanager
def lock_run_directory(run_directory: PathLike) -> Iterator[Path]:
    """Creates `run_directory` if necessary, and holds an exclusive lock on the directory.

    The operating system releases the lock if the process dies.

    Raises:
        NotADirectoryError: `run_directory` is a file.
        FileExistsError: Another run holds the lock.
    """
    directory = Path(run_directory)
    if directory.is_file():
        raise NotADirectoryError(
            f"{directory} is a file, but a run needs a directory. Choose another path."
        )
    with _add_fix_to_write_errors(directory):
        directory.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(directory / ".royalelearn.lock").acquire(blocking=False)
        except filelock.Timeout:
            raise FileExistsError(
                f"Another run is training in {directory}. "
                "Stop that run, or choose another directory."
            ) from None
        with lock:
            yield directory


@contextmanager
def _add_fix_to_write_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        is_in_directory = Path(str(error.filename)).absolute().is_relative_to(directory.absolute())
        if not (error.filename and is_in_directory and error.errno in _FIXES_BY_ERRNO):
            raise
        raise OSError(
            error.errno,
            f"{error.strerror}: {error.filename}. Previously saved files are intact. "
            f"{_FIXES_BY_ERRNO[error.errno]}, and run the command again.",
        ) from None
