"""Compact batches of observations and actions, used by both the rollout buffer and the network.

A sample is one observation on which the policy makes a decision.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from royalegym import EntitySetObsBuilder
from royalegym.obs import Obs
from royalegym.protocol import BUTTONS
from royalelearn.policy.spec import PolicySpec

type Indices = NDArray[np.int64]
type Mask = NDArray[np.bool_]
type Floats = NDArray[np.float32]


def get_position_masks(obs: Obs, spec: PolicySpec) -> Mask:
    """Returns the card plays of the batched action mask, as `[sample, hand slot, position]`."""
    play_mask = obs["action_mask"][:, 1 : spec.first_ability_action].astype(np.int8, copy=False)
    return play_mask.view(np.bool_).reshape(len(play_mask), spec.grid[0], spec.position_count)


def get_element_indices(counts: Indices, sample_indices: Indices) -> Indices:
    """Returns the indices of the elements of `sample_indices` in a flattened ragged array.

    Sample `i` has `counts[i]` consecutive elements in that array.
    """
    selected_counts = counts[sample_indices]
    offsets = np.cumsum(counts)[sample_indices] - np.cumsum(selected_counts)
    return np.arange(selected_counts.sum()) + offsets.repeat(selected_counts)


class ObservationBatch(NamedTuple):
    """A batch of observations without padding, position masks or static planes.

    Checkpoints store the fields by position, so the field order must not change.
    """

    arrays: dict[str, NDArray[Any]]
    """The observation arrays by key. A key also in `counts` has a flattened ragged array."""
    counts: dict[str, Indices]
    """The number of elements per sample, for each variable-length observation key."""
    playable: Mask
    """Whether a card has any legal position, as `[sample, hand slot]`."""
    activatable: Mask
    """Whether an ability can be activated, as `[sample, ability]`."""

    @classmethod
    def from_observations(cls, obs: Obs, spec: PolicySpec) -> ObservationBatch:
        """Packs the batched `obs` into new arrays, so that the env can reuse its buffers."""
        arrays, counts = {}, {}
        for key, input_spec in spec.inputs.items():
            values = obs[key]
            if input_spec.input_type == "units":
                values = EntitySetObsBuilder.pack(obs)
                counts[key] = obs["entity_count"][:, 0].astype(np.int64)
            elif input_spec.input_type == "set":
                is_used = values.any(axis=2)
                values, counts[key] = values[is_used], is_used.sum(axis=1)
            elif input_spec.static_planes:
                values = np.delete(values, input_spec.static_planes, axis=1)
            arrays[key] = values.astype(input_spec.storage_dtype, copy=values is obs[key])
        ability_mask = obs["action_mask"][:, spec.first_ability_action :]
        activatable = np.zeros((len(ability_mask), BUTTONS), np.bool_)
        activatable[:, : ability_mask.shape[1]] = ability_mask
        playable = np.logical_or.reduce(get_position_masks(obs, spec), axis=2)
        return cls(arrays, counts, playable, activatable)

    def take(self, indices: Indices) -> ObservationBatch:
        """Returns a new batch with the samples at `indices`, like `numpy.take`."""
        arrays = {
            key: values.take(
                get_element_indices(self.counts[key], indices) if key in self.counts else indices,
                axis=0,
            )
            for key, values in self.arrays.items()
        }
        counts = {key: counts[indices] for key, counts in self.counts.items()}
        return ObservationBatch(arrays, counts, self.playable[indices], self.activatable[indices])


class PolicyActions(NamedTuple):
    """The action that the policy selected for each sample, with its log-probability and value.

    `slot`, `position` and `packed_position_mask` are zero unless `action_type` is `PLAY`.
    Checkpoints store the fields by position, so the field order must not change.
    """

    action_type: Indices
    slot: Indices
    position: Indices
    packed_position_mask: NDArray[np.uint8]
    """The legal positions of the selected hand slot, packed as one bit per position."""
    log_prob: Floats
    value: Floats

    def take(self, indices: Indices) -> PolicyActions:
        """Returns the actions of the samples at `indices`, like `numpy.take`."""
        return PolicyActions(*(column[indices] for column in self))  # type: ignore[arg-type]


def concatenate_batches(batches: Sequence[Any]) -> Any:
    """Concatenates arrays along axis 0, recursing into named tuples and dicts of arrays."""
    first_batch = batches[0]
    if len(batches) == 1:
        return first_batch
    if isinstance(first_batch, dict):
        return {key: concatenate_batches([batch[key] for batch in batches]) for key in first_batch}
    if isinstance(first_batch, tuple):
        return type(first_batch)(*map(concatenate_batches, zip(*batches, strict=True)))
    return np.concatenate(batches)
