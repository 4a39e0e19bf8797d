"""Compresses the NumPy tables that hold a recorded battle's states, for storage."""

import zlib
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from royalesim.frames import Table

type _Matrix = NDArray[np.int32]


class PackedTable(msgspec.Struct, frozen=True):
    """The stored form of one table of 32-bit integers."""

    columns: Annotated[
        list[tuple[str, Annotated[int, Meta(ge=1, le=64)]]], Meta(min_length=1, max_length=256)
    ]
    """Each column's name and width in integers. The first column is the replay frame's index."""
    rows: bytes | list[list[int]]
    """The rows as lists, or as zlib bytes of per-column deltas, grouped by byte significance."""


def inflate_bytes(data: bytes, max_bytes: int) -> bytes:
    """Decompresses the zlib stream `data`.

    Raises:
        ValueError: If `data` is corrupt or truncated, or expands to more than `max_bytes`.
    """
    decompressor = zlib.decompressobj()
    try:
        decompressed = decompressor.decompress(data, max_bytes)
    except zlib.error as error:
        raise ValueError(str(error)) from None
    if not decompressor.eof:
        raise ValueError(
            f"the compressed data is truncated, or expands to over {max_bytes // 2**20} MiB"
        )
    return decompressed


def _compress_rows(rows: _Matrix, level: int) -> bytes:
    # Group the table's rows by their position within a frame: every frame's first row, then every
    # second row, and so on. Adjacent rows then tend to be one entity, and compress well.
    index_in_frame = np.arange(len(rows)) - np.searchsorted(rows[:, 0], rows[:, 0])
    columns = rows[np.argsort(index_in_frame, kind="stable")].T
    deltas = np.ascontiguousarray(np.diff(columns, prepend=np.int32(0)), "<i4")
    planes = deltas.view(np.uint8).reshape(*deltas.shape, 4).transpose(0, 2, 1)
    return zlib.compress(planes.tobytes(), level)


def _decode_rows(table: PackedTable, max_bytes: int) -> _Matrix:
    width = sum(size for _, size in table.columns)
    if not isinstance(table.rows, bytes):
        return np.array(table.rows, np.int32).reshape(len(table.rows), width)
    data = np.frombuffer(inflate_bytes(table.rows, max_bytes), np.uint8)
    planes = data.reshape(width, 4, len(data) // (4 * width))
    deltas = np.ascontiguousarray(planes.transpose(0, 2, 1)).view("<i4")[..., 0]
    rows = deltas.cumsum(axis=1, dtype=np.int32).T
    return rows[np.argsort(rows[:, 0], kind="stable")]


def pack_table(table: Table, rows_per_frame: int | None, level: int | None) -> PackedTable:
    """Returns the stored form of `table`.

    Args:
        table: A structured array whose fields are 32-bit integers.
        rows_per_frame: If given, a frame index column is computed from it and prepended.
        level: The zlib compression level, or None to store the rows as lists.
    """
    columns = [(name, table.dtype[name].itemsize // 4) for name in table.dtype.names or ()]
    rows = table.view(np.int32).reshape(-1, table.itemsize // 4)
    if rows_per_frame:
        frame_indices = np.arange(len(rows), dtype=np.int32) // rows_per_frame
        columns, rows = [("game", 1), *columns], np.column_stack([frame_indices, rows])
    return PackedTable(columns, rows.tolist() if level is None else _compress_rows(rows, level))


def unpack_table(packed: PackedTable, dtype: np.dtype[np.void], max_bytes: int) -> Table:
    """Returns `packed` as an array of `dtype`, decompressing at most `max_bytes`.

    A field of `dtype` that `packed` lacks is zero, and a column that `dtype` lacks is skipped.
    """
    rows = _decode_rows(packed, max_bytes)
    table, offset = np.zeros(len(rows), dtype), 0
    for name, size in packed.columns:
        if name in (dtype.names or ()):
            table[name] = rows[:, offset : offset + size].reshape(table[name].shape)
        offset += size
    return table
