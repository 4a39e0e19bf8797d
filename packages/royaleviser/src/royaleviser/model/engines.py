"""Selects the engine whose rules apply when a battle is played or inspected."""

import copy
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from royalegym import MockEngine, RustEngine
from royalegym.protocol import Engine
from royalegym.replay import ReplayMetadata, TraceHeader
from royaleviser.model.timeline import Timeline


def create_bot_engine(bot: Any) -> Engine:
    """Returns the engine that `bot` was trained in, or the standard one if it specifies none.

    Raises:
        ValueError: The rules that `bot` specifies cannot be loaded.
    """
    try:
        engine: Engine = bot.create_engine() if hasattr(bot, "create_engine") else RustEngine()
    except ValueError as error:
        raise ValueError(
            "The game rules that the bot was trained with cannot be loaded. Pass their data "
            f"directory with --calibration. Cause: {error}"
        ) from None
    return engine


def _is_recorded_engine(engine: Engine, timeline: Timeline) -> bool:
    if timeline.trace is None:
        # A streamed battle has no hash of its game rules. Treat `engine` as matching if its card
        # names and costs equal those in the stream.
        return ReplayMetadata.from_engine(engine).cards == timeline.metadata.cards
    expected, actual = timeline.trace.header, TraceHeader.from_engine(engine, b"")
    return (actual.engine, actual.rules_digest) == (expected.engine, expected.rules_digest)


def select_engine(timeline: Timeline, requested: Engine | None, bots: Iterable[Any]) -> Engine:
    """Returns a new engine with the rules under which the battle `timeline` was played.

    Returns a copy of `timeline.engine` or `requested` if either is set. Otherwise, returns the
    first engine that matches the recording, among those of `bots` and the built-in ones.

    Raises:
        ValueError: No engine matches the recorded rules.
    """
    if known_engine := timeline.engine or requested:
        return copy.deepcopy(known_engine)
    for bot in (*bots, None):
        with suppress(ValueError):
            if _is_recorded_engine(engine := create_bot_engine(bot), timeline):
                return engine
    if _is_recorded_engine(engine := MockEngine(), timeline):
        return engine
    raise ValueError(
        "This battle was recorded under unknown rules, such as edited card stats. Pass the same "
        "rules with --calibration or --override."
    )
