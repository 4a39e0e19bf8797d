"""Formats a battle's events as lines of text for the event log."""

from collections.abc import Iterable
from typing import NamedTuple

from royalegym.protocol import TowerSlot
from royalegym.render.styles import get_unit_style
from royalegym.replay import Event, ReplayMetadata
from royalesim.constants import TEAM_NAMES

_PLAY_SPAWN_WINDOW_TICKS = 60
"""A unit that spawns within this many ticks after its card is played gets no event log line."""
_MERGE_WINDOW_TICKS = 30
"""Identical event log lines within this many ticks are merged into one line with a count."""


class LogLine(NamedTuple):
    """One line of the event log. `is_major` marks card plays, abilities and destroyed towers."""

    tick: int
    team: int
    text: str
    is_major: bool


def format_events(events: Iterable[Event], metadata: ReplayMetadata) -> list[LogLine]:
    """Returns the log lines for `events`, in order.

    Omits the spawns that directly follow a play of their card. Merges identical events that are
    close in time into one line with a count, such as "Red loses Knight x2".
    """
    counted_lines: list[tuple[LogLine, int]] = []
    last_play_ticks: dict[tuple[int, int], int] = {}
    for event in events:
        card_key = event.team, event.card_id
        style = get_unit_style(metadata, event.card_id, event.unit_type, event.form)
        if event.kind == "play":
            last_play_ticks[card_key] = event.tick
            text = f"plays {style.title}"
        elif event.kind == "press":
            text = f"uses {style.title}'s ability".replace("s's ability", "s' ability")
        elif event.kind == "death" and event.tower_slot >= 0:
            is_king = event.tower_slot == TowerSlot.KING
            text = "loses the king tower" if is_king else "loses a princess tower"
        elif event.kind == "death":
            text = f"loses {style.title}"
        elif (
            event.kind == "spawn"
            and event.tick > last_play_ticks.get(card_key, 0) + _PLAY_SPAWN_WINDOW_TICKS
        ):
            text = f"spawns {style.title}"
        else:
            continue
        is_major = event.kind in ("play", "press") or event.tower_slot >= 0
        line = LogLine(event.tick, event.team, f"{TEAM_NAMES[event.team]} {text}", is_major)
        for index in range(max(len(counted_lines) - 3, 0), len(counted_lines)):
            earlier, count = counted_lines[index]
            if earlier.text == line.text and line.tick - earlier.tick <= _MERGE_WINDOW_TICKS:
                counted_lines[index] = earlier, count + 1
                break
        else:
            counted_lines.append((line, 1))
    return [
        line._replace(text=f"{line.text} x{count}") if count > 1 else line
        for line, count in counted_lines
    ]
