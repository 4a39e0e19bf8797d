"""Action parsers, which convert action indices to engine commands and compute action masks."""

from royalegym.action.base import ActionParser, BatchActionParser, Masks
from royalegym.action.grid import (
    BUILDING_TAP_ARMS,
    GridActionParser,
    HalfTileActionParser,
    TileActionParser,
    count_ability_actions,
)
from royalegym.action.placement import PlacementOracle
from royalegym.action.validation import mask_disagreements, parse_every_action
from royalegym.protocol import NOOP

__all__ = [
    "BUILDING_TAP_ARMS", "NOOP", "ActionParser", "BatchActionParser", "GridActionParser",
    "HalfTileActionParser", "Masks", "PlacementOracle", "TileActionParser", "count_ability_actions",
    "mask_disagreements", "parse_every_action",
]  # fmt: skip
