"""Collective communication between the processes (ranks) of a `torchrun` job."""

import os
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
import torch
import torch.distributed as dist
from torch import Tensor


class ProcessGroup:
    """The ranks of a run. Without `torchrun` there is one rank, and nothing is communicated."""

    def __init__(self, device: torch.device) -> None:
        self.world_size = int(os.environ.get("WORLD_SIZE", 1))
        self.rank = int(os.environ["RANK"]) if self.world_size > 1 else 0
        if self.world_size > 1 and not dist.is_initialized():
            # NCCL is unavailable on Windows, where Gloo also handles the CUDA tensors.
            has_nccl = device.type == "cuda" and dist.is_nccl_available()
            dist.init_process_group("cpu:gloo,cuda:nccl" if has_nccl else "gloo")

    @property
    def is_rank_zero(self) -> bool:
        """Whether this process is rank 0, which is the only rank that writes the run's files."""
        return self.rank == 0

    def all_gather[T](self, value: T, value_type: Any) -> list[T]:
        """Returns the `value` of every rank, in rank order, decoded as `value_type`.

        Values are sent as MessagePack, because `dist.all_gather_object` would use pickle.
        """
        if self.world_size == 1:
            return [value]
        data = msgspec.msgpack.encode(value)
        sizes = [torch.zeros(1, dtype=torch.int64) for _ in range(self.world_size)]
        dist.all_gather(sizes, torch.tensor([len(data)]))
        values = []
        for rank, size in enumerate(sizes):
            buffer = bytearray(data) if rank == self.rank else bytearray(int(size))
            dist.broadcast(torch.frombuffer(buffer, dtype=torch.uint8), rank)
            values.append(msgspec.msgpack.decode(buffer, type=value_type))
        return values

    def broadcast_from_rank_zero[T](self, create_value: Callable[[], T], value_type: Any) -> T:
        """Calls `create_value` on rank 0 only, and returns its result on every rank."""
        value = create_value() if self.is_rank_zero else None
        return self.all_gather(value, value_type | None)[0]  # type: ignore[return-value]

    def average_tensors(self, tensors: Iterable[Tensor]) -> None:
        """Replaces each of `tensors`, in place, with its mean over all ranks."""
        if self.world_size > 1:
            tensors = list(tensors)
            flattened = torch.cat([tensor.flatten() for tensor in tensors]) / self.world_size
            dist.all_reduce(flattened)
            means = flattened.split_with_sizes([tensor.numel() for tensor in tensors])
            for tensor, mean in zip(tensors, means, strict=True):
                tensor.copy_(mean.view_as(tensor))
