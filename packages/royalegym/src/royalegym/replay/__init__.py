"""Records battles as traces (replay files), saves and loads them, and verifies them by replay."""

from royalegym.replay.command_log import CommandLog, Step
from royalegym.replay.events import Event, extract_events
from royalegym.replay.frame_sequence import FrameSequence
from royalegym.replay.metadata import ReplayMetadata
from royalegym.replay.recorder import ReplayRecorder, SavingReplayRecorder
from royalegym.replay.trace import (
    Trace,
    TraceHeader,
    TraceResult,
    find_newest_trace,
    load_trace,
    save_trace,
)
from royalegym.replay.verify import find_first_difference, verify_trace

__all__ = [
    "CommandLog",
    "Event",
    "FrameSequence",
    "ReplayMetadata",
    "ReplayRecorder",
    "SavingReplayRecorder",
    "Step",
    "Trace",
    "TraceHeader",
    "TraceResult",
    "extract_events",
    "find_first_difference",
    "find_newest_trace",
    "load_trace",
    "save_trace",
    "verify_trace",
]  # fmt: skip
