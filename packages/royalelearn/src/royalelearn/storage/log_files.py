"""Reads, truncates and rotates a run's JSON Lines log files.

Users may edit these files, so a record is located by its `steps` value, never by a byte offset.
"""

import codecs
import mmap
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path

import msgspec

from royalegym.core.file_io import MIB, attach_path_to_os_errors

_MAX_LINE_LENGTH = MIB
_LINE_ENDINGS = (b"\n", b"\r")


class _RecordHeader(msgspec.Struct):
    version: int = msgspec.field(name="v")
    steps: int


def _parse_steps(line: bytes) -> int | None:
    """Returns the `steps` value of a JSON log line, or `None` if the line is not a log record."""
    try:
        return msgspec.json.decode(line, type=_RecordHeader).steps
    except msgspec.DecodeError, UnicodeDecodeError:
        return None


def _is_partial_record(line: bytes) -> bool:
    """Detects a truncated record from a killed process, or null bytes from a power failure."""
    if line.endswith(_LINE_ENDINGS) or not line.startswith((b"{", b"\0")):
        return False
    try:
        msgspec.json.decode(line)
    except msgspec.DecodeError, UnicodeDecodeError:
        return True
    return False


def _read_lines_reversed(path: Path) -> Generator[tuple[int, bytes]]:
    """Yields each line with its offset, last line first. LF, CRLF and CR each end a line."""
    if not (path.is_file() and path.stat().st_size):
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            raise ValueError(f"{path} is encoded as UTF-16. Save it as UTF-8.")
        first_offset = len(codecs.BOM_UTF8) if data[:3] == codecs.BOM_UTF8 else 0
        end = len(data)
        while end > first_offset:
            content_end = end - (2 if data[end - 2 : end] == b"\r\n" else 1)
            start = max(data.rfind(b"\n", 0, content_end) + 1, first_offset)
            start = max(data.rfind(b"\r", start, content_end) + 1, start)
            yield start, data[start:end]
            end = start


def has_record(path: Path, steps: int) -> bool:
    """Returns whether the log at `path` has a record whose step count is `steps`."""
    with closing(_read_lines_reversed(path)) as lines:
        step_counts = (_parse_steps(line) for _, line in lines)
        earlier_counts = (count for count in step_counts if count is not None and count <= steps)
        return next(earlier_counts, None) == steps


def remove_records_after(path: Path, steps: int) -> None:
    """Removes the trailing records whose step count exceeds `steps`, and ends the last line.

    Any line that is not a record belongs to the user, and is preserved.
    """
    preserved_lines: list[bytes] = []
    tail_offset, tail_line_count, is_terminated = None, 0, True
    with closing(_read_lines_reversed(path)) as lines:
        for offset, line in lines:
            record_steps = _parse_steps(line)
            if (record_steps or 0) > steps or _is_partial_record(line):
                tail_offset, tail_line_count = offset, len(preserved_lines)
                continue
            if not preserved_lines:
                is_terminated = line.endswith(_LINE_ENDINGS)
            if record_steps is not None:
                break
            preserved_lines.append(line)
    if tail_offset is None and is_terminated:
        return
    with attach_path_to_os_errors(path), path.open("r+b") as file:
        file.seek(path.stat().st_size if tail_offset is None else tail_offset)
        file.writelines(reversed(preserved_lines[:tail_line_count]))
        file.write(b"" if is_terminated else b"\n")
        file.truncate()


def _list_rotated_logs(path: Path) -> dict[int, Path]:
    """Returns the rotated files of the log `path` by index. `NAME.old.jsonl` has index 1."""
    pattern = re.compile(rf"{re.escape(path.stem)}\.old(?:\.([0-9]{{6}}))?\.jsonl")
    matches = filter(None, (pattern.fullmatch(entry.name) for entry in path.parent.iterdir()))
    return dict(sorted((int(match[1] or 1), path.with_name(match[0])) for match in matches))


def rotate_log(path: Path) -> None:
    """Renames the log `path` to `NAME.old.jsonl`, or to the next `NAME.old.NNNNNN.jsonl`."""
    index = max(_list_rotated_logs(path), default=0) + 1
    path.rename(path.with_suffix(".old.jsonl" if index == 1 else f".old.{index:06}.jsonl"))


def read_records(path: Path) -> Iterator[bytes]:
    """Yields the records of the rotated logs, oldest first, and then those of the log at `path`."""
    for log_path in filter(Path.is_file, (*_list_rotated_logs(path).values(), path)):
        with log_path.open(encoding="utf-8-sig", errors="replace") as file:
            while line := file.readline(_MAX_LINE_LENGTH):
                if len(line) == _MAX_LINE_LENGTH:
                    raise ValueError(
                        f"{log_path} is corrupt: a line is over {_MAX_LINE_LENGTH:,} characters."
                    )
                if _parse_steps(record := line.encode()) is not None:
                    yield record
