"""Safetensors files with a versioned MessagePack header and a checksum. Nothing is pickled."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import safetensors
import safetensors.torch
import torch
from torch import Tensor

from royalegym.core.file_io import FileHeader, compute_checksum, decode_versioned, encode_versioned

type Tensors = dict[str, Tensor]

_HEADER_KEY, _CHECKSUM_KEY = "plain_data", "sha256"
_CORRUPTION_ERRORS = (
    ArithmeticError, AssertionError, LookupError, RuntimeError, TypeError, ValueError,
)  # fmt: skip


def _convert_to_byte_tensor(data: bytes) -> Tensor:
    return torch.frombuffer(bytearray(data), dtype=torch.uint8)


class _TensorIndex(msgspec.Struct):
    tensor_specs: dict[str, str] | None = None
    """Each tensor's dtype and shape, stored so that the checksum covers them. Absent in 1.0."""


def _describe_tensors(tensors: Tensors) -> dict[str, str]:
    return {name: f"{tensor.dtype}{list(tensor.shape)}" for name, tensor in tensors.items()}


def _compute_tensor_checksum(tensors: Tensors) -> bytes:
    arrays = {name: tensor.contiguous().numpy(force=True) for name, tensor in tensors.items()}
    return compute_checksum({name: array.data for name, array in arrays.items()})


def encode_tensor_file(header: FileHeader, tensors: Tensors) -> bytes:
    """Returns the contents of a safetensors file with `tensors`, `header` and their checksum."""
    encoded_header = encode_versioned(header, tensor_specs=_describe_tensors(tensors))
    tensors = tensors | {_HEADER_KEY: _convert_to_byte_tensor(encoded_header)}
    checksum = _convert_to_byte_tensor(_compute_tensor_checksum(tensors))
    return safetensors.torch.save(tensors | {_CHECKSUM_KEY: checksum})


def decode_tensor_file[T: FileHeader](
    data: bytes, path: Path, header_type: type[T], format_name: str, max_version: int
) -> tuple[T, Tensors]:
    """Returns the header and the tensors in `data`, which is the contents of the file `path`.

    Raises:
        ValueError: `data` is corrupt, is not a `format_name` file, or is newer than `max_version`.
    """
    try:
        tensors = safetensors.torch.load(data)
        if tensors.pop(_CHECKSUM_KEY).numpy().tobytes() != _compute_tensor_checksum(tensors):
            raise ValueError("the file's stored checksum does not match its tensors")
        encoded_header = tensors.pop(_HEADER_KEY).numpy().tobytes()
        expected_specs = msgspec.msgpack.decode(encoded_header, type=_TensorIndex).tensor_specs
        if expected_specs not in (None, _describe_tensors(tensors)):
            raise ValueError(
                "a tensor's dtype or shape differs from the one recorded in the file's header"
            )
    except (safetensors.SafetensorError, msgspec.DecodeError, *_CORRUPTION_ERRORS) as error:
        raise ValueError(f"{path} is corrupt, or is not a {format_name} file: {error}") from None
    return decode_versioned(encoded_header, path, header_type, format_name, max_version), tensors


@contextmanager
def report_errors_as_corruption(file_name: Path | str) -> Iterator[None]:
    """Converts an error in the block into a `ValueError` that reports `file_name` as corrupt.

    Use it around code that applies a file's contents, which may be well-typed but inconsistent.
    """
    try:
        yield
    except _CORRUPTION_ERRORS as error:
        raise ValueError(
            f"{file_name} is corrupt: its contents are inconsistent ({error})"
        ) from None


def add_prefix(prefix: str, tensors: Tensors) -> Tensors:
    """Returns `tensors` with "<prefix>/" prepended to each key."""
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def select_by_prefix(prefix: str, tensors: Tensors) -> Tensors:
    """Returns the tensors whose key starts with "<prefix>/", with that prefix removed."""
    key_prefix = f"{prefix}/"
    return {
        name.removeprefix(key_prefix): tensor
        for name, tensor in tensors.items()
        if name.startswith(key_prefix)
    }
