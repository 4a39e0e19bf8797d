"""The samples of one rollout, and their serialization for checkpoints."""

import io
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from royalelearn.policy.batch import Floats, Indices, Mask, ObservationBatch, PolicyActions


class RolloutBatch(NamedTuple):
    """The input of one PPO update. Checkpoints store the fields by position, not by name."""

    observations: ObservationBatch
    actions: PolicyActions
    advantages: Floats
    is_finished: Mask
    """Whether each sample's reward is complete. Incomplete samples only give bootstrap values."""
    agent_indices: Indices

    def encode(self) -> bytes:
        """Serializes the rollout as MessagePack, with each array in the `.npy` format."""
        return msgspec.msgpack.encode(self, enc_hook=_encode_array)

    @classmethod
    def decode(cls, data: bytes) -> RolloutBatch:
        """Deserializes the result of `encode`."""
        observations, actions, *arrays = msgspec.msgpack.decode(data, ext_hook=_decode_array)
        return cls(ObservationBatch(*observations), PolicyActions(*actions), *arrays)


def _encode_array(array: NDArray[Any]) -> msgspec.msgpack.Ext:
    np.save(file := io.BytesIO(), array, allow_pickle=False)
    return msgspec.msgpack.Ext(0, file.getvalue())


def _decode_array(_: int, data: memoryview) -> Any:
    return np.load(io.BytesIO(data), allow_pickle=False)
