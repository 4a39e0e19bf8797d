"""The only importer of the compiled extension, `royalesim._native`.

A native object that has a Python wrapper of the same name is exported with "native" in its name.
"""

from royalesim._native import (
    BUILD_DIGEST,
    HIDDEN_STATUS_FLAGS,
    MAX_COMMAND_DELAY,
    PUBLIC_AIM_MOTIONS,
    MatchMemoryUpdater,
    PlanRunner,
    find_visible_aims,
    find_visible_entities,
    get_columns,
)
from royalesim._native import Batch as NativeBatch
from royalesim._native import Battle as NativeBattle
from royalesim._native import Frames as NativeFrames
from royalesim._native import Kernel as NativeKernel
from royalesim._native import Ruleset as NativeRuleset
from royalesim._native import sample_battle as sample_native_battle
from royalesim._native import write_observations as write_native_observations

__all__ = [
    "BUILD_DIGEST", "HIDDEN_STATUS_FLAGS", "MAX_COMMAND_DELAY", "PUBLIC_AIM_MOTIONS",
    "MatchMemoryUpdater", "NativeBatch", "NativeBattle", "NativeFrames", "NativeKernel",
    "NativeRuleset", "PlanRunner", "find_visible_aims", "find_visible_entities", "get_columns",
    "sample_native_battle", "write_native_observations",
]  # fmt: skip
