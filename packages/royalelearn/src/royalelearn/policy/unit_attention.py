"""Card placement logits from Gaussians, centered on fixed arena regions and near each unit."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from royalelearn.policy.batch import Indices, get_element_indices
from royalelearn.policy.input_encoders import UnitEmbeddings
from royalelearn.policy.layers import create_linear, sum_by_group, to_device

_UNIT_OFFSETS = (0.0, -0.07, -0.17)
"""The y offsets, in arena lengths, from a unit to the centers of its placement Gaussians.

A negative offset is toward the agent's side of the arena.
"""
_UNIT_STD = 0.04
"""The standard deviation of the Gaussians that score placements near a unit, in arena lengths."""
_AREA_COUNTS = (8, 5)
"""The number of overlapping Gaussian regions along the y axis and the x axis of the arena."""


def _create_gaussian_kernel(size: int, offset: float, std: float) -> Tensor:
    """Returns Gaussian weights between the `size` cells of a grid axis, as `[source, target]`.

    `offset` (the shift of the mean) and `std` are fractions of `size`.
    """
    centers = (torch.arange(size) + 0.5) / size
    kernel = torch.exp(-0.5 * ((centers - centers[:, None] - offset) / std) ** 2)
    # The Gaussian's tails are set to zero, because a CPU multiplies subnormal floats very slowly.
    return kernel * (kernel > 1e-4)


def create_area_basis(row_count: int, column_count: int) -> Tensor:
    """Returns the Gaussian weights of fixed arena regions, as `[region, grid position]`.

    A grid with fewer rows or columns than `_AREA_COUNTS` has no regions.
    """
    if row_count < _AREA_COUNTS[0] or column_count < _AREA_COUNTS[1]:
        return torch.ones(0, row_count * column_count)
    weights_by_axis = []
    for size, area_count in zip((row_count, column_count), _AREA_COUNTS, strict=True):
        center_cells = ((torch.arange(area_count) + 0.5) * size / area_count).long()
        weights_by_axis.append(_create_gaussian_kernel(size, 0, 0.7 / area_count)[center_cells])
    return torch.kron(*weights_by_axis)


class UnitAttention(nn.Module):
    """Computes position logits as Gaussians near each unit, weighted by relevance to the play.

    Attributes:
        query: Maps the position head's hidden features to a query over the unit embeddings.
        pull: Maps `query * unit embedding` to one Gaussian weight per entry of `_UNIT_OFFSETS`.
    """

    row_kernels: Tensor
    column_kernel: Tensor

    def __init__(self, input_size: int, width: int, row_count: int, column_count: int) -> None:
        super().__init__()
        self.query = create_linear(input_size, width, 1.0)
        self.pull = create_linear(width, len(_UNIT_OFFSETS), 0.05)
        kernels = [_create_gaussian_kernel(row_count, y, _UNIT_STD) for y in _UNIT_OFFSETS]
        self.register_buffer("row_kernels", torch.cat(kernels), persistent=False)
        column_std = _UNIT_STD * row_count / column_count
        column_kernel = _create_gaussian_kernel(column_count, 0, column_std)
        self.register_buffer("column_kernel", column_kernel, persistent=False)

    def forward(self, hidden: Tensor, units: UnitEmbeddings, play_indices: Indices) -> Tensor:
        """Returns card placement logits, `[play, row, column]`, for the samples `play_indices`."""
        device, play_count = hidden.device, len(play_indices)
        row_count, column_count = self.row_kernels.shape[1], len(self.column_kernel)
        unit_indices = get_element_indices(units.counts, play_indices)
        play_by_unit = np.arange(play_count).repeat(units.counts[play_indices])
        rows, columns = np.divmod(units.positions[unit_indices], column_count)
        embeddings = units.features.index_select(0, to_device(unit_indices, device))
        queries = self.query(hidden).index_select(0, to_device(play_by_unit, device))
        kernel_offsets = row_count * np.arange(len(_UNIT_OFFSETS))
        kernel_indices = to_device(rows[:, None] + kernel_offsets, device)
        weights = self.pull(queries * embeddings)
        row_logits = embedding_bag(
            kernel_indices, self.row_kernels, per_sample_weights=weights, mode="sum"
        )
        groups = to_device(play_by_unit * column_count + columns, device)
        logits = sum_by_group(row_logits, groups, play_count * column_count)
        logits = logits.view(play_count, column_count, row_count).transpose(1, 2).contiguous()
        return logits @ self.column_kernel
