"""Derives events, such as card plays, spawns and deaths, by comparing consecutive battle states."""

from typing import Literal, NamedTuple

import numpy as np

from royalegym.protocol import (
    HAND_SIZE,
    STATUS_EVOLVED,
    STATUS_HERO,
    DeployResult,
    DeployStatus,
    Form,
    PlayerState,
    SpellMotion,
)
from royalegym.replay.frame_sequence import FrameSequence
from royalegym.replay.metadata import ReplayMetadata
from royalesim.frames import Table

type EventKind = Literal["play", "press", "spawn", "death", "blast"]
"""The type of a battle event. "press" is an ability use, and "blast" a spell's impact or expiry."""

_BLAST_MOTIONS = [SpellMotion.FLIGHT, SpellMotion.AIRBORNE, SpellMotion.AREA, SpellMotion.FUSE]
"""The `SpellMotion` types for which a spell's disappearance is reported as a "blast" (impact)."""
_KEY_STRIDE = 2**32
"""The multiplier that combines a frame index and an entity id into one unique integer key."""


class Event(NamedTuple):
    """A battle event, such as a play or a death. Positions and the radius are in engine units."""

    tick: int
    """The tick of the first recorded state after the event."""
    kind: EventKind
    team: int
    card_id: int
    x: int
    y: int
    radius: int = 0
    unit_type: int = -1
    uid: int = -1
    tower_slot: int = -1
    form: int = Form.BASE


def get_form_from_flags(status_flags: int) -> Form:
    """Returns a unit's `Form` (base, evolution or hero). Negative `status_flags` mean base."""
    flags = max(status_flags, 0)
    if flags & STATUS_EVOLVED:
        return Form.EVOLUTION
    return Form.HERO if flags & STATUS_HERO else Form.BASE


def _create_command_event(tick: int, play: DeployResult, previous: PlayerState) -> Event:
    # A card played through Mirror is never evolved or a hero, even if the original would be.
    is_mirrored = not play.is_press and previous.hand[play.hand_slot % HAND_SIZE] != play.card_id
    form = Form.BASE if is_mirrored else previous.next_form(play.card_id)
    kind: EventKind = "press" if play.is_press else "play"
    return Event(tick, kind, play.team, play.card_id, play.x, play.y, form=form)


def _create_entity_events(kind: EventKind, units: Table, ticks: list[int]) -> list[Event]:
    """Returns an event for each row of `units`, at the tick `ticks[frame index of the row]`."""
    fields = ["team", "card_id", "x", "y", "radius", "unit_type", "uid", "tower_slot"]
    return [
        Event(ticks[frame], kind, *values)._replace(form=get_form_from_flags(flags))
        for frame, flags, *values in units[["game", "status_flags", *fields]].tolist()
    ]


def _extract_blast_events(frames: FrameSequence) -> list[Event]:
    """Returns a "blast" (impact) event for each spell that ends between two recorded states."""
    ticks, spells = frames.ticks, frames.tables["spells"]
    spells = spells[np.isin(spells["motion"], _BLAST_MOTIONS)]
    rows = spells[["game", "form", "team", "card_id", "aim_x", "aim_y", "radius"]].tolist()
    row_set, last_frame = set(rows), len(frames) - 1
    # A delayed spell that follows a unit has a new position in each frame, which would look like
    # one spell ending and another starting. Report its end only when its delay runs out.
    delays = (spells["delay_ticks"] * (spells["motion"] == SpellMotion.FUSE)).tolist()
    return [
        Event(ticks[frame + 1], "blast", *values)._replace(form=form)
        for (frame, form, *values), delay_ticks in zip(rows, delays, strict=True)
        if frame < last_frame
        and delay_ticks <= ticks[frame + 1] - ticks[frame]
        and (frame + 1, form, *values) not in row_set
    ]


def extract_events(frames: FrameSequence, metadata: ReplayMetadata) -> list[Event]:
    """Returns the plays, spawns, deaths and other events in the states `frames`, sorted by tick.

    The first frame has no events, because it has no previous frame to be compared with.
    """
    ticks = frames.ticks
    events = [
        _create_command_event(ticks[frame], play, frames[frame - 1].players[play.team])
        for frame, plays in enumerate(frames.frames.results)
        for play in plays
        if frame > 0 and play.status == DeployStatus.OK
    ]

    units = frames.tables["entities"]
    keys = units["game"].astype(np.int64) * _KEY_STRIDE + units["uid"]
    spawned = units[(units["game"] > 0) & ~np.isin(keys - _KEY_STRIDE, keys)]
    removed = units[(units["game"] < len(frames) - 1) & ~np.isin(keys + _KEY_STRIDE, keys)]
    events += _create_entity_events("spawn", spawned, ticks)
    events += _create_entity_events("death", removed, ticks[1:])

    # A spell that ends within its first tick is in no recorded state. Add an impact event for each
    # spell card play that produced neither a spell nor a unit.
    visible_plays = {
        (ticks[frame], team, card_id)
        for table in (frames.tables["spells"], spawned)
        for frame, team, card_id in table[["game", "team", "card_id"]].tolist()
    }
    events += [
        event._replace(kind="blast", radius=metadata.get_card(event.card_id).radius)
        for event in events
        if event.kind == "play"
        and metadata.get_card(event.card_id).is_cast
        and (event.tick, event.team, event.card_id) not in visible_plays
    ]
    return sorted(events + _extract_blast_events(frames), key=lambda event: event.tick)
