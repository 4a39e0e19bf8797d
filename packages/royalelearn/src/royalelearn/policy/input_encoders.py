"""One encoder module per input type. Each maps an observation key's values to a feature vector."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import relu

from royalelearn.policy.batch import Indices
from royalelearn.policy.card_features import CARD_FEATURE_COUNT
from royalelearn.policy.layers import compute_symlog, create_linear, sum_by_group, to_device
from royalelearn.policy.spec import InputSpec, PolicySpec

_UNIT_GROUP_COUNT = 8
_ID_CHANNEL_COUNT = 4
_MAX_POOLED_SIZE = 8


class UnitEmbeddings(NamedTuple):
    """The embeddings and positions of the units of all samples, as flattened ragged arrays."""

    features: Tensor
    positions: Indices
    """Each unit's position, as a flat index into the rows and columns of the action grid."""
    counts: Indices
    """The number of units in each sample."""


class CardEmbedding(nn.Module):
    """Embeds a card token as a learned vector plus a linear function of the card's stats.

    Attributes:
        own: The learned vector of each token.
        facts: The output of `compute_card_features` for each token.
        from_facts: The projection from `facts` to the embedding space.
    """

    facts: Tensor

    def __init__(self, token_count: int, width: int) -> None:
        super().__init__()
        self.own = nn.Parameter(0.3 * torch.randn(token_count, width))
        self.from_facts = nn.Parameter(0.15 * torch.randn(CARD_FEATURE_COUNT, width))
        self.register_buffer("facts", torch.zeros(token_count, CARD_FEATURE_COUNT))

    def forward(self, tokens: NDArray[Any]) -> Tensor:
        # A card that was added to the game after training maps to token 0, which means no card.
        known_tokens = np.where(tokens < len(self.own), tokens, 0).astype(np.int64)
        table = self.own.addmm(self.facts, self.from_facts)
        embeddings = table.index_select(0, to_device(known_tokens.ravel(), table.device))
        return embeddings.view(*tokens.shape, table.shape[1])


class CardGroupEncoder(nn.Module):
    """Sums the card embeddings within each card group, such as the hand or the enemy's queue."""

    def __init__(self, spec: PolicySpec, input_spec: InputSpec, width: int) -> None:
        super().__init__()
        group_sizes = [stop - start for start, stop in spec.card_groups.values()]
        self.token = CardEmbedding(input_spec.token_count, width)
        self._group_count = len(group_sizes)
        self._group_by_column = np.arange(self._group_count).repeat(group_sizes)
        self.output_size = self._group_count * width

    def forward(self, tokens: NDArray[Any]) -> Tensor:
        embeddings, sample_count = self.token(tokens.ravel()), len(tokens)
        group_offsets = np.arange(sample_count)[:, None] * self._group_count
        groups = to_device((group_offsets + self._group_by_column).ravel(), embeddings.device)
        sums = sum_by_group(embeddings, groups, sample_count * self._group_count)
        return 0.3 * sums.view(sample_count, -1)


class UnitEncoder(nn.Module):
    """Embeds each unit with an MLP, and sums the embeddings by team, lane and arena half."""

    def __init__(self, spec: PolicySpec, input_spec: InputSpec, width: int) -> None:
        super().__init__()
        column_names, self.grid = list(spec.unit_columns), spec.grid
        self._column_midpoints = np.array(list(spec.unit_columns.values())[:-1], np.float32) / 2
        self._group_columns = [column_names.index(name) for name in ("enemy", "x", "y")]
        self.token = CardEmbedding(input_spec.token_count, width)
        self.first = create_linear(len(column_names) - 1, width)
        self.second = create_linear(width, width)
        self.output_size = _UNIT_GROUP_COUNT * width

    def forward(self, units: NDArray[Any], counts: Indices) -> tuple[Tensor, UnitEmbeddings]:
        device, (_, row_count, column_count) = self.first.weight.device, self.grid
        features = units[:, :-1] / self._column_midpoints
        enemy, x, y = (features[:, column] for column in self._group_columns)
        group_count = len(counts) * _UNIT_GROUP_COUNT
        groups = np.arange(0, group_count, _UNIT_GROUP_COUNT).repeat(counts)
        groups += 4 * (enemy > 1) + 2 * (x > 1) + (y > 1)
        rows, columns = (
            np.clip(coordinate * (size / 2), 0, size - 1).astype(np.int64)
            for coordinate, size in ((y, row_count), (x, column_count))
        )
        for column in self._group_columns:
            features[:, column] -= 1
        hidden = self.first(to_device(features, device)).add_(self.token(units[:, -1]))
        embeddings = self.second(hidden.relu_()).relu_()
        sums = sum_by_group(embeddings, to_device(groups, device), group_count)
        positions = rows * column_count + columns
        return 0.3 * sums.view(len(counts), -1), UnitEmbeddings(embeddings, positions, counts)


class SetEncoder(nn.Module):
    """Encodes an unordered set: embeds each element with an MLP, and sums the embeddings."""

    def __init__(self, input_spec: InputSpec, width: int) -> None:
        super().__init__()
        self.output_size = 4 * width
        self.first = create_linear(input_spec.shape[1], 2 * width)
        self.second = create_linear(2 * width, self.output_size)

    def forward(self, elements: Tensor, counts: Indices) -> Tensor:
        embeddings = relu(self.second(relu(self.first(compute_symlog(elements)))))
        sample_indices = to_device(np.arange(len(counts)).repeat(counts), embeddings.device)
        return 0.3 * sum_by_group(embeddings, sample_indices, len(counts))


class PlaneEncoder(nn.Module):
    """A convolutional encoder for spatial planes of numeric values or of integer ids.

    Attributes:
        ids: The embedding table, if the planes contain ids.
        static: The planes that are equal in every observation.
        halvings: Two convolutions with stride 2.
        blocks: The residual convolutions.
    """

    static: Tensor

    def __init__(self, input_spec: InputSpec, channel_count: int, block_count: int) -> None:
        super().__init__()
        plane_count, *plane_shape = input_spec.shape
        has_ids = input_spec.input_type == "ids"
        self.ids = nn.Embedding(input_spec.token_count, _ID_CHANNEL_COUNT, 0) if has_ids else None
        row_count, column_count = plane_shape
        static_planes = torch.zeros(len(input_spec.static_planes), row_count, column_count)
        self.register_buffer("static", static_planes)
        input_channel_count = plane_count * (_ID_CHANNEL_COUNT if has_ids else 1)
        self.halvings = nn.ModuleList(
            nn.Conv2d(in_channels, channel_count, 3, stride=2, padding=1)
            for in_channels in (input_channel_count, channel_count)
        )
        self.blocks = nn.ModuleList(
            nn.Conv2d(channel_count, channel_count, 3, padding=1) for _ in range(block_count)
        )
        self._pooled_shape = [min(-(-size // 4), _MAX_POOLED_SIZE) for size in plane_shape]
        self.output_size = channel_count * math.prod(self._pooled_shape)

    def forward(self, planes: Tensor) -> Tensor:
        if self.ids:
            hidden = self.ids(planes.long()).movedim(4, 2).flatten(1, 2)
        else:
            static_planes = self.static.expand(len(planes), -1, -1, -1)
            hidden = compute_symlog(torch.cat([planes.float(), static_planes], dim=1))
        for layer in self.halvings:
            hidden = relu(layer(hidden))
        for block in self.blocks:
            hidden = hidden + relu(block(hidden))
        if list(hidden.shape[2:]) != self._pooled_shape:
            height, width = self._pooled_shape
            hidden = nn.functional.adaptive_avg_pool2d(hidden, (height, width))
        return hidden.flatten(1)
