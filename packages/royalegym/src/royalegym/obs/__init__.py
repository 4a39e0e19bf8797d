"""Observation builders, which convert the battle state to each team's observation."""

from royalegym.obs.base import MASK_KEYS, BatchObsBuilder, Obs, ObsBuilder
from royalegym.obs.builders import EntityListObsBuilder, EntitySetObsBuilder, SpatialObsBuilder
from royalegym.obs.fair_view import fair_view
from royalegym.obs.layouts import (
    Reveal,
    VectorField,
    spatial_channels,
    vector_fields,
    vector_layout,
    vector_offsets,
)
from royalegym.obs.memory import MatchClock, MatchMemory, fair_fields
from royalegym.obs.variability import Variability, measure_variability

__all__ = [
    "MASK_KEYS", "BatchObsBuilder", "EntityListObsBuilder", "EntitySetObsBuilder", "MatchClock",
    "MatchMemory", "Obs", "ObsBuilder", "Reveal", "SpatialObsBuilder", "Variability", "VectorField",
    "fair_fields", "fair_view", "measure_variability", "spatial_channels", "vector_fields",
    "vector_layout", "vector_offsets",
]  # fmt: skip
