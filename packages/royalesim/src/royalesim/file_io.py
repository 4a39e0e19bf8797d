"""Reads user-supplied files, with a size limit."""

import io
import os
from pathlib import Path

type PathLike = str | os.PathLike[str]
MIB = 2**20


def require_size(size: int, limit: int, path: PathLike) -> None:
    """Raises a ValueError that names `path` if `size` exceeds `limit`. Both are in bytes."""
    if size > limit:
        raise ValueError(
            f"The file {path} is over {limit // MIB:,} MiB, the limit for this file type."
        )


def read_bytes(path: PathLike, limit: int) -> bytes:
    """Returns the contents of `path`. Raises ValueError if they exceed `limit` bytes."""
    resolved_path = Path(path).expanduser()
    require_size(resolved_path.stat().st_size, limit, path)
    with resolved_path.open("rb") as file:
        # A pipe or a device reports no size and may never reach EOF, so the read is capped.
        data = file.read(None if resolved_path.is_file() else limit + 1)
    require_size(len(data), limit, path)
    return data


def read_text(path: PathLike, limit: int) -> str:
    """Returns the UTF-8 text of `path`, without a byte-order mark and with LF line endings.

    Raises:
        ValueError: The file exceeds `limit` bytes, or is not UTF-8.
    """
    data = read_bytes(path, limit)
    try:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{path} is not UTF-8 text: byte {error.start} is {error.object[error.start]:#04x}. "
            "It may be UTF-16, which `>` writes in Windows PowerShell. Save it as UTF-8."
        ) from None
