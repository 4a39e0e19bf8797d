"""Saved battles from which an episode can start, and the file format that stores them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
import numpy as np
from msgspec import Meta

from royalegym.core.file_io import (
    MIB,
    FileHeader,
    PathLike,
    decode_versioned,
    encode_versioned,
    read_bytes,
    write_atomically,
)
from royalegym.decks.traits import DeckTraits
from royalegym.protocol import EMPTY_CARD, CardInfo
from royalesim import Battle, card_id
from royalesim.frames import DTYPES, Table
from royalesim.ruleset import get_ruleset

MAX_FILE_BYTES = 256 * MIB
_FORMAT, _VERSION = "royalegym snapshots", 2
_CARD_COLUMNS = ("recent", "seen")


class Snapshot(msgspec.Struct, frozen=True):
    """The exact state of a battle, as `ClashParallelEnv.snapshot` returns it."""

    blob: bytes
    """The bytes that the engine's `save_state` returned."""
    memory: list[dict[str, Any]] | None = None
    """Each team's elixir and card cycle as counted from its plays. `None` restarts the count."""
    seat: Annotated[int, Meta(ge=0, le=1)] | None = None
    """The team that should train on this state. The episode's first info has it as `start_seat`."""
    max_ticks: Annotated[int, Meta(ge=1, lt=2**31)] | None = None
    """The number of ticks after which an episode from this snapshot is truncated."""
    tag: str = ""
    """A free-text label for the snapshot. The episode's last info dict has it as `start_tag`."""
    traits: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    """The `DeckTraits` bits (evolutions, heroes, champions, tower troops) of both teams' decks."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def deck_traits(self, cards: Sequence[CardInfo] | None = None) -> DeckTraits:
        """Returns the optional features, such as heroes, that this snapshot's decks contain.

        If `traits` and `memory` are unset and `blob` is from a `RustEngine`, the decks are read
        from `blob`, under the ruleset of the catalogue `cards`.
        """
        if not self.traits and self.memory is None:
            with suppress(ValueError):
                battle = Battle.load(self.blob, get_ruleset(cards or ()))
                return DeckTraits.from_state(battle.state(), battle.ruleset.cards)
        return DeckTraits(self.traits)


def to_snapshots(items: Iterable[Snapshot | bytes]) -> list[Snapshot]:
    """Returns `items` as a list, in which each bytes object is wrapped in a `Snapshot`."""
    # Convert with `memoryview` so that an integer raises TypeError. `bytes(5)` would give five
    # zeros.
    return [
        item if isinstance(item, Snapshot) else Snapshot(bytes(memoryview(item))) for item in items
    ]


def serialize_memory(teams: Table, cards: Sequence[CardInfo]) -> list[dict[str, Any]]:
    """Converts each team's counted elixir and card cycle to a dict, with card names for ids."""
    rows = [{name: team[name].tolist() for name in teams.dtype.names or ()} for team in teams]
    for row in rows:
        for column in _CARD_COLUMNS:
            row[column] = [cards[card].name for card in row[column] if card != EMPTY_CARD]
    return rows


def deserialize_memory(rows: list[dict[str, Any]], cards: Sequence[CardInfo]) -> Table:
    """Rebuilds the table of elixir and card-cycle counts from `serialize_memory`'s `rows`.

    Raises:
        ValueError: `rows` is not one valid dict per team.
    """
    teams = np.zeros(2, DTYPES["memory"])
    try:
        for team, row in zip(teams, rows, strict=True):
            for column, value in row.items():
                if column in _CARD_COLUMNS:
                    team[column] = EMPTY_CARD
                    team[column][: len(value)] = [card_id(name, cards) for name in value]
                else:
                    team[column] = value
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(
            f"The snapshot's elixir and card-cycle counts are corrupt: {error}"
        ) from None
    return teams


class _SnapshotFile(FileHeader):
    snapshots: list[Snapshot]


def save_snapshots(path: PathLike, snapshots: Iterable[Snapshot | bytes]) -> Path:
    """Writes `snapshots` to the file `path` atomically, and returns the path.

    Raises:
        ValueError: The file would exceed `MAX_FILE_BYTES`.
    """
    file = _SnapshotFile(_FORMAT, _VERSION, to_snapshots(snapshots))
    return write_atomically(path, encode_versioned(file), MAX_FILE_BYTES)


def load_snapshots(path: PathLike) -> list[Snapshot]:
    """Reads the snapshots that `save_snapshots` wrote to `path`.

    Raises:
        ValueError: The file is corrupt, is too large, or was written by a later release.
    """
    data = read_bytes(path, MAX_FILE_BYTES)
    return decode_versioned(data, path, _SnapshotFile, _FORMAT, _VERSION).snapshots
