"""Resolves the device, precision and thread settings for the current machine."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

import torch

from royalelearn.policy.spec import PolicySpec
from royalelearn.settings import Settings

_MAX_TORCH_THREADS = 8
_TRUNK_WIDTH_PER_THREAD = 128
"""A network for `EntitySetObsBuilder` gets `trunk_width` divided by this many torch threads.

The network's small operations gain little from more threads.
"""


def _is_gpu_usable(name: str) -> bool:
    """Tests the GPU by allocating, as `cuda.is_available()` accepts a full or unsupported GPU."""
    try:
        torch.ones(1, device=name).cpu()
    except RuntimeError as error:
        warnings.warn(f"The CPU is used, because the device {name} failed: {error}", stacklevel=1)
        return False
    return True


def find_device(requested_name: str) -> torch.device:
    """Returns the torch device for the `device` setting: "auto", "cpu", "cuda" or "cuda:N".

    Raises:
        ValueError: The machine has no such device.
    """
    name, local_gpu = requested_name.strip().lower(), f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    if name == "auto":
        # A distributed rank never falls back to the CPU, because ranks on different device types
        # cannot exchange gradients.
        is_distributed = "LOCAL_RANK" in os.environ
        has_gpu = torch.cuda.is_available() and (is_distributed or _is_gpu_usable(local_gpu))
        name = "cuda" if has_gpu else "cpu"
    name = local_gpu if name == "cuda" else name
    available_names = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if name not in available_names:
        raise ValueError(f"device is {name!r}, but this machine has only {available_names}.")
    return torch.device(name)


def _supports_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _count_cores_per_rank() -> int:
    core_count = os.process_cpu_count() or 1
    return max(core_count // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)


class HardwareConfig(NamedTuple):
    """The hardware settings of one rank, with every automatic value resolved."""

    device: torch.device
    is_bf16: bool
    shard_count: int
    overlap: bool
    """Whether the PPO update runs concurrently with the collection of the next rollout."""
    engine_thread_count: int
    """The simulator's thread count, which is every thread available to this process."""
    torch_thread_count: int

    @classmethod
    def from_settings(
        cls, settings: Settings, spec: PolicySpec, device: torch.device
    ) -> HardwareConfig:
        """Resolves the unset and "auto" values of `settings` for a network on `device`."""
        is_gpu, is_entity_set = device.type == "cuda", bool(spec.unit_columns)
        thread_count, overlap = settings.threads or _count_cores_per_rank(), settings.overlap
        if overlap is None:
            overlap = is_entity_set and thread_count > 1 and not is_gpu
        torch_thread_count = min(thread_count // 2 if overlap else thread_count, _MAX_TORCH_THREADS)
        if is_entity_set:
            max_thread_count = settings.trunk_width // _TRUNK_WIDTH_PER_THREAD
            torch_thread_count = min(torch_thread_count, max_thread_count)
        precision = settings.precision
        return cls(
            device,
            _supports_bf16(device) if precision == "auto" else precision == "bf16",
            min(settings.shards or 1 + is_gpu, settings.n_envs),
            overlap,
            thread_count,
            max(torch_thread_count, 1),
        )

    @contextmanager
    def configure_torch(self) -> Iterator[None]:
        """Sets torch's thread count and current CUDA device, and restores both on exit."""
        previous_thread_count = torch.get_num_threads()
        torch.set_num_threads(self.torch_thread_count)
        try:
            with torch.cuda.device(self.device) if self.device.type == "cuda" else nullcontext():
                yield
        finally:
            torch.set_num_threads(previous_thread_count)
