"""Layer constructors and tensor operations that the network's modules share."""

import math
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn


def create_linear(input_size: int, output_size: int, gain: float = math.sqrt(2)) -> nn.Linear:
    """Returns a linear layer with orthogonal weights scaled by `gain`, and a zero bias."""
    layer = nn.Linear(input_size, output_size)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


def to_device(array: NDArray[Any], device: torch.device) -> Tensor:
    """Returns `array` as a tensor on `device`. A CPU tensor shares the memory of `array`."""
    tensor = torch.from_numpy(array)
    # Pin the tensor's memory, so that the copy to the GPU does not block the CPU.
    is_cuda = device.type == "cuda"
    return (tensor.pin_memory() if is_cuda else tensor).to(device, non_blocking=is_cuda)


def compute_symlog(values: Tensor) -> Tensor:
    """Returns `sign(values) * log(1 + abs(values))`, which compresses inputs of any magnitude."""
    values = values.float()
    return values.sign() * values.abs().log1p()


def sum_by_group(elements: Tensor, group_indices: Tensor, group_count: int) -> Tensor:
    """Returns `[group, feature]` sums of `elements`, whose row `i` is in `group_indices[i]`."""
    return elements.new_zeros(group_count, elements.shape[1]).index_add_(0, group_indices, elements)
