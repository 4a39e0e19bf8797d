"""Appends each update's metrics and battle results to the run's JSON Lines logs."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from royalegym.core.file_io import MIB, attach_path_to_os_errors, write_atomically
from royalelearn.league.league import BattleResult
from royalelearn.storage.log_files import remove_records_after, rotate_log
from royalelearn.storage.run_directory import CONTEXTS_DIRECTORY, METRICS_FILE, RESULTS_FILE
from royalelearn.storage.run_metadata import RunMetadata
from royalelearn.training.metrics import Metrics

VERSION = 1
ROTATION_BYTES = 1024 * MIB


class JsonlLogger:
    """Writes a run's `metrics.jsonl` and `results.jsonl`, and a copy of each env config used."""

    def __init__(self, run_directory: Path, metadata: RunMetadata) -> None:
        self._run_directory, self._metadata = run_directory, metadata
        self._context_id = metadata.context_id

    def _list_paths(self) -> list[Path]:
        paths = (self._run_directory / name for name in (METRICS_FILE, RESULTS_FILE))
        return [path for path in paths if path.exists()]

    def sync_to_disk(self) -> None:
        """Calls fsync on each log, so that a power failure loses no checkpointed records."""
        for path in self._list_paths():
            with attach_path_to_os_errors(path), path.open("ab") as file:
                os.fsync(file.fileno())

    def roll_back_logs(self, steps: int) -> None:
        """Removes the records after step `steps`, which a resumed run writes again."""
        for path in self._list_paths():
            remove_records_after(path, steps)

    def _append_records(self, file_name: str, records: Iterable[dict[str, Any]]) -> None:
        data = msgspec.json.Encoder().encode_lines({"v": VERSION} | record for record in records)
        path = self._run_directory / file_name
        previous_size = path.stat().st_size if path.exists() else 0
        try:
            with attach_path_to_os_errors(path), path.open("ab") as file:
                file.write(data)
        except OSError:
            # A failed write, such as on a full disk, leaves a partial log line. Remove that line.
            with suppress(OSError):
                os.truncate(path, previous_size)
            raise

    def append_update(self, metrics: Metrics, results: Sequence[BattleResult]) -> None:
        """Logs one update's `metrics` and battle `results`, and saves the env config if new."""
        context_path = self._run_directory / CONTEXTS_DIRECTORY / f"{self._context_id}.json"
        if not context_path.exists():
            context_path.parent.mkdir(exist_ok=True)
            context = {"v": VERSION} | self._metadata.context
            write_atomically(context_path, msgspec.json.encode(context))
        header = {"steps": metrics["steps"], "context": self._context_id}
        records = (header | msgspec.structs.asdict(result) for result in results)
        self._append_records(RESULTS_FILE, records)
        self._append_records(METRICS_FILE, [metrics])

    def rotate_full_logs(self) -> None:
        """Rotates each log that is larger than `ROTATION_BYTES`."""
        for path in self._list_paths():
            if path.stat().st_size > ROTATION_BYTES:
                # Windows cannot rename an open file, so log rotation is retried at the next
                # checkpoint.
                with suppress(PermissionError):
                    rotate_log(path)
