"""Stores one battle's recorded states (frames) in chronological order, as NumPy tables."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self, overload

import msgspec
import numpy as np

from royalegym.protocol import (
    BUTTONS,
    TICK_MS,
    BattleState,
    CardInfo,
    DeployStatus,
    EntityKind,
    Form,
    Frames,
    SpellMotion,
    Winner,
)
from royalegym.replay.compression import PackedTable, pack_table, unpack_table
from royalesim import ruleset
from royalesim.frames import DTYPES, Table
from royalesim.native import NativeFrames

MAX_TABLE_BYTES = 256 * 2**20
"""The maximum decompressed size of one table, such as the entities, in a replay file."""
MAX_FRAMES = 100_000

_TABLE_NAMES = ("games", "players", "entities", "buffs", "spells", "projectiles", "plays")
_ROWS_PER_FRAME = {"games": 1, "players": 2}
"""The fixed number of rows per frame, for each replay table that has no frame index column."""
_VALID_RANGES = {
    "team": range(2),
    "kind": range(len(EntityKind)),
    "buttons": range(BUTTONS + 1),
    "form": range(len(Form)),
    "forms": range(len(Form)),
    "next_forms": range(len(Form)),
    "motion": range(len(SpellMotion)),
    "status": range(len(DeployStatus)),
    "winner": range(min(Winner), max(Winner) + 1),
}


class PackedFrames(msgspec.Struct, frozen=True):
    """A recorded battle's states (a `FrameSequence`), packed for a file or a datagram."""

    tick_ms: int
    buff_names: list[str]
    tables: dict[str, PackedTable]


class FrameSequence(Sequence[BattleState]):
    """A sequence of one battle's states, by frame index.

    The `frames` attribute holds the states as batched tables, whose game index is the frame index.
    """

    def __init__(self, tables: dict[str, Table], buff_names: Sequence[str]) -> None:
        self.tables, self.buff_names = tables, list(buff_names)
        integer_tables = {name: table.view(np.int32) for name, table in tables.items()}
        self.frames = Frames(NativeFrames(integer_tables), None, self.buff_names)

    @classmethod
    def from_frames(cls, frames: Frames, **replacement_tables: Table) -> Self:
        """Returns a sequence that treats the games of the batch `frames` as successive states.

        Each of `replacement_tables` replaces the table with that name.
        """
        tables = {name: frames.native.get_table(name).view(DTYPES[name]) for name in _TABLE_NAMES}
        if (buff_names := frames._buff_names) is None:
            buff_names = ruleset.get_standard_ruleset().buff_names
        return cls(tables | replacement_tables, buff_names)

    @classmethod
    def from_states(cls, states: Sequence[BattleState], cards: Sequence[CardInfo]) -> Self:
        """Returns a sequence of `states`, whose card ids index `cards`."""
        return cls.from_frames(Frames.from_states(states, cards))

    def __len__(self) -> int:
        return len(self.frames)

    @overload
    def __getitem__(self, index: int) -> BattleState: ...
    @overload
    def __getitem__(self, index: slice) -> list[BattleState]: ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self.frames.state(frame) for frame in range(len(self))[index]]
        return self.frames.state(index)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FrameSequence) and self.pack() == other.pack()

    @cached_property
    def ticks(self) -> list[int]:
        """The game tick of each recorded state."""
        ticks: list[int] = self.tables["games"]["tick"].tolist()
        return ticks

    def get_range(self, start: int, stop: int) -> FrameSequence:
        """Returns the recorded states with indices from `start` up to, but excluding, `stop`."""
        return FrameSequence.from_frames(self.frames.select(range(start, stop)))

    def pack(self, level: int | None = 6) -> PackedFrames:
        """Packs the states for storage. `level` is the zlib level, or None for plain lists."""
        tables = {
            name: pack_table(table, _ROWS_PER_FRAME.get(name), level)
            for name, table in self.tables.items()
        }
        return PackedFrames(TICK_MS, self.buff_names, tables)

    @classmethod
    def unpack(cls, packed: PackedFrames, max_table_bytes: int = MAX_TABLE_BYTES) -> Self:
        """Decodes and validates the result of `pack`.

        Raises:
            ValueError: If a table is missing, is corrupt, exceeds `max_table_bytes` or has a value
                out of range, or if the ticks do not increase.
        """
        if missing := [name for name in _TABLE_NAMES if name not in packed.tables]:
            raise ValueError(f"the recorded frames have no {missing[0]} table")
        try:
            tables = {
                name: unpack_table(packed.tables[name], DTYPES[name], max_table_bytes)
                for name in _TABLE_NAMES
            }
        except OverflowError as error:
            raise ValueError(str(error)) from None
        ranges = _VALID_RANGES | {"buff_id": range(len(packed.buff_names))}
        for name, table in tables.items():
            for column in ranges.keys() & set(table.dtype.names or ()):
                values, allowed = table[column], ranges[column]
                if len(invalid := values[(values < allowed.start) | (values >= allowed.stop)]):
                    raise ValueError(
                        f"the recorded {name} table has a row with {column} {invalid[0]}, "
                        f"outside the valid range {allowed.start} to {allowed.stop - 1}"
                    )
        ticks = tables["games"]["tick"]
        if not 0 < len(ticks) <= MAX_FRAMES or (ticks[1:] <= ticks[:-1]).any():
            raise ValueError(
                f"a recorded battle must have 1 to {MAX_FRAMES:,} frames, in increasing tick order"
            )
        return cls(tables, packed.buff_names)
