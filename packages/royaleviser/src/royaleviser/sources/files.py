"""Opens a replay file, a directory or a stream address as a `Source` of battles to show."""

import json
import re
from contextlib import suppress
from pathlib import Path

from royalegym.core.file_io import PathLike
from royalegym.replay import Trace, find_newest_trace, load_trace
from royalegym.viser.messages import parse_address
from royaleviser.model.metric_history import MetricHistory
from royaleviser.model.timeline import Timeline
from royaleviser.sources.base import Source
from royaleviser.sources.stream import StreamSource

_METRICS_FILE = "metrics.jsonl"


class DirectorySource(Source):
    """Provides the newest trace in a directory, and checks for a newer one when playback ends."""

    def __init__(self, directory: Path) -> None:
        self.directory, self._trace_path = directory, find_newest_trace(directory)
        self.is_run = (directory / _METRICS_FILE).is_file()
        super().__init__(
            Timeline.from_trace(load_trace(self._trace_path), directory.resolve().name)
        )
        self._read_metrics()

    def get_status_text(self) -> str:
        return f"newest replay: {self._trace_path.name}"

    def load_next_battle(self) -> bool:
        with suppress(OSError, ValueError):
            if (path := find_newest_trace(self.directory)) != self._trace_path:
                self._trace_path = path
                self.timeline = Timeline.from_trace(load_trace(path), self.directory.resolve().name)
                self._read_metrics()
                return True
        return False

    def _read_metrics(self) -> None:
        self.metrics = MetricHistory()
        with suppress(OSError), (self.directory / _METRICS_FILE).open("rb") as lines:
            for line in lines:
                # Skip a line of metrics.jsonl that is not valid JSON, such as a blank line, a
                # user's note or a partially written record.
                with suppress(ValueError):
                    if isinstance(metrics := json.loads(line), dict):
                        self.metrics.add_metrics(metrics)


def open_source(source: PathLike | Trace | Source) -> Source:
    """Returns a source of battles for the viewer or for `capture`.

    Args:
        source: A `Trace`, a trace file, a directory of traces (such as a run directory) or a
            stream's `HOST:PORT`. A `Source` is returned unchanged.

    Raises:
        FileNotFoundError: `source` is neither an existing path nor an address.
        ValueError: The trace file is corrupt.
    """
    if isinstance(source, Source):
        return source
    if isinstance(source, Trace):
        return Source(Timeline.from_trace(source))
    path = Path(source).expanduser()
    if path.is_dir():
        return DirectorySource(path)
    if path.exists():
        return Source(Timeline.from_trace(load_trace(path), path.name))
    if re.fullmatch(r"[\w.-]*:\d+", str(source)):
        return StreamSource(parse_address(str(source)))
    raise FileNotFoundError(
        f"There is no file or directory {source}. Pass a trace file, a directory or HOST:PORT."
    )
