"""Logs metrics to TensorBoard and to Weights & Biases, whose packages are imported on first use."""

import importlib
import os
import time
import uuid
from pathlib import Path
from typing import Any

import msgspec

from royalelearn.settings import Settings
from royalelearn.storage.run_directory import decode_file_name, get_run_name
from royalelearn.training.metrics import Metrics, select_numeric_metrics


def get_required_packages(settings: Settings) -> list[str]:
    """Returns the names of the dashboard packages that `settings` enables."""
    return ["tensorboard"] * settings.tensorboard + ["wandb"] * settings.log_to_wandb


class _TensorBoardWriter:
    """Writes an event file directly, because `SummaryWriter` rejects a path that is not UTF-8."""

    def __init__(self, log_directory: Path, first_step: int) -> None:
        self._event_types = importlib.import_module("tensorboard.compat.proto.event_pb2")
        record_writer = importlib.import_module("tensorboard.summary.writer.record_writer")
        log_directory.mkdir(exist_ok=True)
        # The event file's name starts with a timestamp, because TensorBoard reads event files in
        # name order.
        path = log_directory / f"events.out.tfevents.{time.time():.6f}.{uuid.uuid4().hex}"
        self._writer = record_writer.RecordWriter(path.open("xb"))
        self._write_event(file_version="brain.Event:2")
        # A START event makes TensorBoard discard earlier files' events from `first_step` onward.
        self._write_event(step=first_step, session_log={"status": "START"})

    def _write_event(self, **fields: Any) -> None:
        event = self._event_types.Event(wall_time=time.time(), **fields)
        self._writer.write(event.SerializeToString())
        self._writer.flush()

    def write_scalars(self, scalars: dict[str, float], step: int) -> None:
        values = [{"tag": name, "simple_value": value} for name, value in scalars.items()]
        self._write_event(step=step, summary={"value": values})

    def close(self) -> None:
        self._writer.close()


class Dashboards:
    """Sends metrics to the dashboards that `settings` enables."""

    def __init__(self, run_directory: Path, settings: Settings) -> None:
        self._run_directory, self._settings = run_directory, settings
        self._tensorboard_writer: _TensorBoardWriter | None = None
        self._wandb_run: Any = None

    def log_metrics(self, metrics: Metrics) -> None:
        """Logs the numeric values of `metrics` at the step `metrics["steps"]`."""
        if self._settings.tensorboard:
            self._log_to_tensorboard(select_numeric_metrics(metrics), metrics["steps"])
        if self._settings.log_to_wandb:
            self._log_to_wandb(select_numeric_metrics(metrics), metrics["steps"])

    def _log_to_tensorboard(self, scalars: dict[str, float], steps: int) -> None:
        if self._tensorboard_writer is None:
            self._tensorboard_writer = _TensorBoardWriter(
                self._run_directory / "tensorboard", steps
            )
        self._tensorboard_writer.write_scalars(scalars, steps)

    def _log_to_wandb(self, scalars: dict[str, float], steps: int) -> None:
        if self._wandb_run is None:
            # The path that is passed to wandb as `dir` must be valid UTF-8, because wandb sends it
            # in a protobuf string.
            directory = str(self._run_directory.resolve())
            # A wandb run cannot roll back to a checkpoint, so each `learn` call creates a new wandb
            # run, grouped by the name of the run directory.
            self._wandb_run = importlib.import_module("wandb").init(
                project=os.environ.get("WANDB_PROJECT", "royalelearn"),
                group=get_run_name(self._run_directory),
                dir=directory if decode_file_name(directory) == directory else None,
                config=msgspec.to_builtins(self._settings),
            )
        self._wandb_run.log(scalars, step=steps)

    def close(self) -> None:
        if self._tensorboard_writer is not None:
            self._tensorboard_writer.close()
        if self._wandb_run is not None:
            self._wandb_run.finish()
        self._tensorboard_writer = self._wandb_run = None
