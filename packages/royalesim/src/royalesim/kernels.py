"""Native functions (kernels) that build observations and action masks, and track observed plays."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from royalesim.catalogue import ElixirPeriod
from royalesim.frames import Frames
from royalesim.native import MatchMemoryUpdater, NativeKernel, write_native_observations


class Field(msgspec.Struct, frozen=True):
    """A named part of an observation: `size` planes, columns or elements, from 0 to `high`."""

    key: str
    size: int
    doc: str
    fair: bool
    """False if the field holds hidden information, which only a `Reveal` option adds."""
    is_static: bool
    """Whether this part of the observation is the same in every battle and on every tick."""
    high: float


def get_field_offsets(fields: Sequence[Any]) -> dict[str, slice]:
    """Returns the slice of each of the consecutive `fields`, which need a `key` and a `size`."""
    ends = accumulate(field.size for field in fields)
    return {
        field.key: slice(end - field.size, end) for field, end in zip(fields, ends, strict=True)
    }


class Layout(msgspec.Struct, frozen=True):
    """The dtype, shape and named parts of one agent's observation or action mask array."""

    dtype: str
    shape: tuple[int, ...]
    axis: int
    """The axis along which `fields` are concatenated."""
    fields: tuple[Field, ...]


class Kernel:
    """Writes one observation array per agent. Use `create_kernel` to construct one."""

    def __init__(self, spec: bytes) -> None:
        self._spec = spec
        self.native = NativeKernel(spec)
        self.layout = msgspec.msgpack.decode(self.native.encode_layout(), type=Layout)
        self._row_dtype = np.dtype((self.layout.dtype, self.layout.shape))

    def allocate_output(self, agent_count: int) -> NDArray[Any]:
        """Returns an uninitialized output array with one row for each of `agent_count` agents."""
        return np.empty(agent_count, self._row_dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return _get_cached_kernel, (self._spec,)


@lru_cache(maxsize=128)
def _get_cached_kernel(spec: bytes) -> Kernel:
    return Kernel(spec)


def create_kernel(name: str, **settings: Any) -> Kernel:
    """Returns the native observation or mask builder `name` with `settings`, from a cache."""
    return _get_cached_kernel(msgspec.msgpack.encode({name: settings}))


def _get_packed_memory(frames: Frames) -> NDArray[np.int32]:
    return start_memory(frames) if frames.packed_memory is None else frames.packed_memory


def write_observations(
    frames: Frames, agent_indices: NDArray[np.int64], outputs: Iterable[tuple[Kernel, NDArray[Any]]]
) -> None:
    """Runs each (kernel, array) of `outputs`, writing row `i` for the agent `agent_indices[i]`.

    An agent index is `2 * game + team`.
    """
    native_outputs = [(kernel.native, out) for kernel, out in outputs]
    write_native_observations(
        frames.native, _get_packed_memory(frames), agent_indices, native_outputs
    )


def build_observations(
    frames: Frames, agent_indices: NDArray[np.int64], kernels: Mapping[str, Kernel]
) -> dict[str, NDArray[Any]]:
    """Runs each native array builder of `kernels` on a new array, and returns the arrays by key."""
    arrays, native_outputs, agent_count = {}, [], len(agent_indices)
    for key, kernel in kernels.items():
        arrays[key] = out = kernel.allocate_output(agent_count)
        native_outputs.append((kernel.native, out))
    write_native_observations(
        frames.native, _get_packed_memory(frames), agent_indices, native_outputs
    )
    return arrays


def start_memory(frames: Frames) -> NDArray[np.int32]:
    """Returns the initial elixir and card cycle tracking data of games that start at `frames`."""
    return MatchMemoryUpdater.create_memory(frames.native)


@lru_cache(maxsize=8)
def _get_memory_updater(periods: Sequence[ElixirPeriod]) -> MatchMemoryUpdater:
    return MatchMemoryUpdater(msgspec.msgpack.encode(periods))


def advance_memory(
    memory: NDArray[np.int32], frames: Frames, periods: Sequence[ElixirPeriod]
) -> NDArray[np.int32]:
    """Returns a copy of the elixir and card cycle tracking data `memory`, updated to `frames`."""
    return _get_memory_updater(periods).advance_memory(memory, frames.native)
