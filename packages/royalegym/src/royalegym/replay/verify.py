"""Verifies a recorded battle by re-simulating it and comparing the result with the recording."""

from collections.abc import Iterator
from typing import Any

import msgspec

from royalegym.protocol import BattleState, Engine, EntityState
from royalegym.replay.command_log import Replayer
from royalegym.replay.frame_sequence import FrameSequence
from royalegym.replay.metadata import ReplayMetadata
from royalegym.replay.trace import Trace, TraceHeader
from royalegym.rust_engine import RustEngine
from royalesim.constants import TEAM_NAMES

_RULESET_DEPENDENT_FIELDS = ("unit_type",)
"""Id fields that replay verification skips, because adding a card renumbers them harmlessly."""
_ITEM_NAMES = {
    "plays": "play",
    "entities": "unit",
    "spells": "spell",
    "projectiles": "projectile",
    "players": "player state",
}
"""The `BattleState` lists that verification compares, and each one's noun in error messages."""


def verify_trace(trace: Trace, engine: Engine | None = None) -> list[str]:
    """Replays `trace` on a copy of `engine`, which defaults to a new `RustEngine`.

    Returns:
        An empty list if the replay is identical to the recording. Otherwise, one message for each
        difference in the engine's class, rules or build, followed by messages for the first
        differing field of a frame and for the first step with a different state hash.
    """
    is_default_engine = engine is None
    engine = RustEngine() if engine is None else engine
    try:
        replayer = Replayer(engine, trace.header.start)
        frames = replayer.replay_steps(trace.steps, trace.header.frame_every_tick)
    except ValueError as error:
        differences = [f"This engine cannot replay the trace: {error}"]
    else:
        differences = [*_compare_frames(trace, frames), *_compare_hashes(trace, replayer.hashes)]
    if not differences:
        return []
    header = TraceHeader.from_engine(engine, b"")
    differences[:0] = _compare_engines(trace.header, header)
    if is_default_engine and header.rules_digest != trace.header.rules_digest:
        differences[0] += (
            " Pass the engine that recorded it, as in verify_trace(trace, env.engine)."
        )
    return differences


def _compare_engines(recorded: TraceHeader, replayed: TraceHeader) -> Iterator[str]:
    for field, summary in (
        ("engine", "The engine differs"),
        ("rules_digest", "The rules differ"),
        ("build_digest", "The engine build differs"),
    ):
        if (expected := getattr(recorded, field)) != (actual := getattr(replayed, field)):
            yield f"{summary}: recorded with {expected}, replayed with {actual}."


def _compare_hashes(trace: Trace, hashes: list[str]) -> Iterator[str]:
    tick = trace.frames.ticks[0]
    for index, (step, actual) in enumerate(zip(trace.steps, hashes, strict=True)):
        if step.hash != actual:
            yield f"Step {index}, from tick {tick}: the hash is {actual}, recorded as {step.hash}."
            return
        tick += step.ticks


def _compare_frames(trace: Trace, frames: FrameSequence) -> Iterator[str]:
    if trace.frames == frames:
        return
    for recorded, replayed in zip(trace.frames, frames, strict=False):
        if difference := find_first_difference(recorded, replayed, trace.header.legend):
            yield f"Tick {replayed.tick}: {difference}."
            return
    if len(frames) != len(trace.frames):
        yield f"The battle ends at tick {frames.ticks[-1]}, recorded as {trace.frames.ticks[-1]}."


def _describe_item(item: Any, item_name: str, metadata: ReplayMetadata) -> str:
    if isinstance(item, EntityState):
        title = "tower" if item.tower_slot >= 0 else metadata.get_card(item.card_id).title
        item_name = f"{title} (uid {item.uid})"
    return f"{TEAM_NAMES[item.team]}'s {item_name}"


def find_first_difference(
    recorded: BattleState, replayed: BattleState, metadata: ReplayMetadata
) -> str | None:
    """Describes the first value of `replayed` that differs from `recorded`, or returns None."""
    for field, item_name in _ITEM_NAMES.items():
        recorded_items, items = getattr(recorded, field), getattr(replayed, field)
        for recorded_item, item in zip(recorded_items, items, strict=False):
            if recorded_item == item:
                continue
            for key, actual in msgspec.structs.asdict(item).items():
                expected = getattr(recorded_item, key)
                if actual != expected and key not in _RULESET_DEPENDENT_FIELDS:
                    subject = _describe_item(item, item_name, metadata)
                    return f"{subject} has {key} {actual!r}, recorded as {expected!r}"
        if len(recorded_items) != len(items):
            return f"there are {len(items)} {field}, recorded as {len(recorded_items)}"
    for field in ("tick", "elixir_rate", "overtime", "winner"):
        if (expected := getattr(recorded, field)) != (actual := getattr(replayed, field)):
            return f"{field} is {actual!r}, recorded as {expected!r}"
    return None
