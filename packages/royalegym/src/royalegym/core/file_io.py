"""Atomic writes, and the versioned, checksummed documents that stored files contain."""

import hashlib
import os
import uuid
from collections.abc import Buffer, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType

import msgspec

from royalesim.file_io import MIB, PathLike, read_bytes, read_text, require_size

__all__ = [
    "MIB",
    "FileHeader",
    "PathLike",
    "attach_path_to_os_errors",
    "compute_checksum",
    "decode_versioned",
    "encode_versioned",
    "read_bytes",
    "read_text",
    "replace_atomically",
    "write_atomically",
]  # fmt: skip

_CHECKSUM_KEY = "checksum"


@contextmanager
def attach_path_to_os_errors(path: PathLike) -> Iterator[None]:
    """Adds `path` to any `OSError` from the block. A full-disk error otherwise has no file name."""
    try:
        yield
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from None


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yields a temporary path, which is renamed to `path` if the block raises no exception."""
    temporary_path = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def write_atomically(path: PathLike, data: bytes, limit: int | None = None) -> Path:
    """Replaces `path` atomically, so a crash or a full disk leaves its previous content intact.

    `limit` is the reader's size limit in bytes, so that every saved file can be loaded.
    """
    path = Path(path).expanduser()
    if limit is not None:
        require_size(len(data), limit, path)
    with (
        attach_path_to_os_errors(path),
        replace_atomically(path) as temporary_path,
        temporary_path.open("wb") as file,
    ):
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    return path


class FileHeader(msgspec.Struct):
    """The fields that identify the format and the format version of every stored file."""

    format: str
    version: int


def compute_checksum(fields: Mapping[str, Buffer]) -> bytes:
    """Returns the SHA-256 digest of the name and the content of each field, in order of name."""
    digest = hashlib.sha256()
    for name in sorted(fields):
        digest.update(name.encode())
        digest.update(fields[name])
    return digest.digest()


def _split_fields(data: bytes | str, codec: ModuleType) -> dict[str, msgspec.Raw]:
    return codec.decode(data, type=dict[str, msgspec.Raw])


def _compute_document_checksum(fields: Mapping[str, msgspec.Raw], codec: ModuleType) -> str:
    content: dict[str, Buffer] = {
        name: value for name, value in fields.items() if name != _CHECKSUM_KEY
    }
    if codec is msgspec.json:
        # Re-encodes JSON values, so that the checksum ignores whitespace, escapes and key order.
        content = {
            name: codec.encode(codec.decode(value), order="sorted")
            for name, value in content.items()
        }
    return compute_checksum(content).hex()


def encode_versioned(
    document: object, codec: ModuleType = msgspec.msgpack, **extra_fields: object
) -> bytes:
    """Encodes the `FileHeader` `document`, with `extra_fields` and a checksum, using `codec`."""
    fields = _split_fields(codec.encode(document), codec)
    fields |= _split_fields(codec.encode(extra_fields), codec)
    return codec.encode({**fields, _CHECKSUM_KEY: _compute_document_checksum(fields, codec)})


def _verify_checksum(data: bytes | str, codec: ModuleType, version: int) -> None:
    fields = _split_fields(data, codec)
    if _CHECKSUM_KEY in fields:
        if codec.decode(fields[_CHECKSUM_KEY]) != _compute_document_checksum(fields, codec):
            raise ValueError("the file's checksum does not match its content")
    # Only files of format version 1 may lack a checksum. A corrupt version 2 file is unlikely to
    # pass as version 1, because the two numbers differ in two bits.
    elif version != 1:
        raise ValueError(f"the file lacks the checksum that format version {version} requires")


def decode_versioned[T](
    data: bytes | str,
    path: PathLike,
    document_type: type[T],
    format: str,
    max_version: int,
    codec: ModuleType = msgspec.msgpack,
) -> T:
    """Decodes the output of `encode_versioned` as a `document_type`.

    `path` is used only in error messages.

    Raises:
        ValueError: `data` is corrupt, is not of `format`, or has a version above `max_version`.
    """
    try:
        header = codec.decode(data, type=FileHeader)
        if header.format == format and header.version <= max_version:
            _verify_checksum(data, codec, header.version)
            return codec.decode(data, type=document_type)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise ValueError(f"{path} is corrupt, or is not a {format} file: {error}") from None
    if header.format != format:
        raise ValueError(f"{path} is a {header.format} file, not a {format} file.")
    raise ValueError(
        f"{path} has version {header.version}, but this release reads versions up to "
        f"{max_version}. Upgrade the package. If it is the latest release, the file is corrupt."
    )
