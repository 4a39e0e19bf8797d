"""`Frames`, the state of many games as NumPy tables, and `BattleState`, a view of one game.

The two classes share a module because each one creates or references the other.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from royalesim.catalogue import CardInfo
from royalesim.constants import EMPTY_CARD, TICK_MS, DeployStatus, SpellMotion, Winner
from royalesim.frame_codec import (
    DTYPES,
    GAME_COLUMNS,
    decode_deploy_result,
    decode_entity,
    decode_player,
    encode_entity,
    encode_player,
    get_play_cost,
    get_unit_elixir_milli,
)
from royalesim.native import NativeFrames
from royalesim.ruleset import get_standard_ruleset
from royalesim.state import (
    DeployResult,
    EntityState,
    LedgerEntry,
    PlayerState,
    ProjectileState,
    SpellState,
)

__all__ = ["DTYPES", "BattleState", "Frames", "Table", "build_ledger"]

type Table = NDArray[np.void]

_NATIVE_TABLES = [name for name in DTYPES if name != "memory"]
_GAME_TYPES = {"overtime": bool, "game_over": bool, "winner": Winner}


@dataclass(frozen=True)
class BattleState:
    """The state of one game at one tick. Construct it directly, or get it from an engine or frames.

    A state that comes from `Frames` decodes each field on first access, and never changes.
    """

    tick: int
    tick_ms: int
    regular_ticks: int
    overtime_ticks: int
    elixir_rate: int
    overtime: bool
    players: list[PlayerState]
    entities: list[EntityState]
    game_over: bool
    winner: Winner
    spells: list[SpellState] = field(default_factory=list)
    projectiles: list[ProjectileState] = field(default_factory=list)
    plays: list[DeployResult] = field(default_factory=list, compare=False)
    """The results of the commands of the step that produced this state."""
    ledger: list[LedgerEntry] = field(default_factory=list, compare=False)
    """The last step's elixir changes that both teams can observe. If empty, `plays` is used."""

    @classmethod
    def view(cls, frames: Frames, game: int) -> BattleState:
        """Returns a lazily decoded state of the game at index `game` in the tables `frames`."""
        state = object.__new__(cls)
        state.__dict__["_source"] = frames, game
        return state

    @property
    def source(self) -> tuple[Frames, int] | None:
        """The (`Frames` tables, game index) that this state reads, or `None` if built directly."""
        return self.__dict__.get("_source")

    # `__getattr__` is hidden from type checkers, which would otherwise accept any attribute name.
    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name not in self.__dataclass_fields__:
                raise AttributeError(f"'BattleState' object has no attribute {name!r}")
            frames, game = self._source
            value = self.__dict__[name] = frames.decode(game, name)
            return value

    def __getstate__(self) -> dict[str, Any]:
        if self.source is None:
            return self.__dict__
        frames, game = self.source
        return {"_source": (frames.select([game]), 0)}


class Frames:
    """The immutable state of every game in a batch, and the events of the step that produced it.

    Each table is a structured array of 32-bit integers. `games` has one row per game, and `players`
    is indexed by `[game, team]`. The other tables hold the rows of all games in game order, with a
    `game` column. Columns have the names of the fields of `BattleState` and its members.

    >>> from royalesim import Batch, Battle
    >>> frames = Batch([Battle(seed=seed) for seed in range(3)]).frames()
    >>> frames.players["tower_hp"].shape
    (3, 2, 3)
    """

    def __init__(
        self,
        native: NativeFrames,
        memory: NDArray[np.int32] | None = None,
        buff_names: Sequence[str] | None = None,
    ) -> None:
        self.native = native
        self.packed_memory = memory
        self._buff_names = buff_names

    def __len__(self) -> int:
        return len(self.native)

    def _get_table(self, name: str) -> Table:
        return np.frombuffer(self.native.get_table(name), DTYPES[name])

    @cached_property
    def games(self) -> Table:
        return self._get_table("games")

    @cached_property
    def players(self) -> Table:
        return self._get_table("players").reshape(-1, 2)

    @cached_property
    def entities(self) -> Table:
        return self._get_table("entities")

    @cached_property
    def spells(self) -> Table:
        return self._get_table("spells")

    @cached_property
    def projectiles(self) -> Table:
        return self._get_table("projectiles")

    @cached_property
    def plays(self) -> Table:
        """The result of each of the step's commands, including rejected commands."""
        return self._get_table("plays")

    @cached_property
    def ledger(self) -> Table:
        """The elixir changes that both teams can observe: card plays, ability costs and grants.

        An ability's cost or a grant (an Elixir Collector's) has the card id -1.
        """
        return self._get_table("ledger")

    @cached_property
    def deaths(self) -> Table:
        """The entities that died during the step."""
        return self._get_table("deaths")

    @cached_property
    def memory(self) -> Table:
        """The elixir and card cycle of each `[game, team]`, as tracked from observable plays.

        Raises:
            ValueError: The frames have no match memory, because they do not come from an env.
        """
        if self.packed_memory is None:
            raise ValueError(
                "Frames.memory is unavailable, because a Battle or Batch does not track elixir and "
                "card cycles from observed plays. Use the Frames of a royalegym env instead."
            )
        return np.frombuffer(self.packed_memory, DTYPES["memory"]).reshape(-1, 2)

    @cached_property
    def tower_health(self) -> NDArray[np.float64]:
        """Each tower's hitpoints as a fraction of its maximum, indexed `[game, team, tower]`."""
        return self.native.get_tower_health()

    @property
    def total_tower_health(self) -> NDArray[np.float64]:
        """The sum of `tower_health` over the three towers, indexed `[game, team]`."""
        return self.native.get_total_tower_health()

    @cached_property
    def game_over(self) -> NDArray[np.bool_]:
        return self.native.get_game_over()

    @property
    def any_over(self) -> bool:
        """Whether any game is over. This is faster than `game_over.any()`."""
        return self.native.is_any_over()

    def offsets(self, table: str = "entities") -> NDArray[np.int32]:
        """Returns the row offsets of `table`: game `i` has rows `offsets[i]:offsets[i + 1]`."""
        return self.native.get_offsets(table)

    def with_memory(self, memory: NDArray[np.int32]) -> Frames:
        """Returns these tables with the tracked play history `memory`, which becomes read-only."""
        memory.setflags(write=False)
        return Frames(self.native, memory, self._buff_names)

    def select(self, games: Sequence[int]) -> Frames:
        """Returns the state tables of the games at indices `games`, or raises IndexError."""
        games, memory = [self._normalize_index(game) for game in games], self.packed_memory
        if memory is not None:
            memory = memory.reshape(len(self), -1)[games].ravel()
            memory.flags.writeable = False
        return Frames(self.native.select(games), memory, self._buff_names)

    def state(self, game: int) -> BattleState:
        """Returns a view of the game at index `game`. Raises IndexError if out of range."""
        return BattleState.view(self, self._normalize_index(game))

    def _normalize_index(self, game: int) -> int:
        try:
            return range(len(self))[game]
        except IndexError:
            raise IndexError(
                f"There is no game {game}: this Frames object has {len(self)} games. "
                f"Pass a game index below {len(self)}."
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        tables = {name: self.native.get_table(name) for name in _NATIVE_TABLES}
        return _build_frames, (tables, self.packed_memory, self._buff_names)

    # The `games` and `players` tables are converted to int32 matrices once for the whole batch and
    # cached, which is much faster than converting each game's rows separately.
    @cached_property
    def _game_matrix(self) -> NDArray[np.int32]:
        return self._get_matrix("games")

    @cached_property
    def _player_matrix(self) -> NDArray[np.int32]:
        return self._get_matrix("players").reshape(len(self), 2, -1)

    def _get_matrix(self, table: str) -> NDArray[np.int32]:
        return self.native.get_table(table).reshape(-1, DTYPES[table].itemsize // 4)

    @cached_property
    def _table_cache(self) -> dict[str, tuple[NDArray[np.int32], list[int]]]:
        """Caches (values without the `game` column, per-game row offsets) by state table name."""
        return {}

    def _get_rows(self, table: str, game: int) -> list[list[int]]:
        if table not in self._table_cache:
            self._table_cache[table] = self._get_matrix(table)[:, 1:], self.offsets(table).tolist()
        matrix, offsets = self._table_cache[table]
        return matrix[offsets[game] : offsets[game + 1]].tolist()

    @cached_property
    def results(self) -> list[list[DeployResult]]:
        """The rows of `plays` as `DeployResult` objects, in one list per game."""
        results: list[list[DeployResult]] = [[] for _ in range(len(self))]
        for game, *row in self._get_matrix("plays").tolist():
            results[game].append(decode_deploy_result(row))
        return results

    def decode(self, game: int, field: str) -> Any:
        """Returns the value of the `BattleState` field named `field` for the game at `game`."""
        match field:
            case "players":
                blue_row, red_row = self._player_matrix[game].tolist()
                return [decode_player(0, blue_row), decode_player(1, red_row)]
            case "entities":
                names = (
                    get_standard_ruleset().buff_names
                    if self._buff_names is None
                    else self._buff_names
                )
                buffs: dict[int, list[tuple[str, int]]] = {}
                for uid, buff, ms_left in self._get_rows("buffs", game):
                    buffs.setdefault(uid, []).append((names[buff], ms_left))
                return [
                    decode_entity(row, buffs.get(row[0], ())) for row in self._get_rows(field, game)
                ]
            case "spells":
                rows = self._get_rows(field, game)
                return [SpellState(row[0], row[1], SpellMotion(row[2]), *row[3:]) for row in rows]
            case "projectiles":
                return [ProjectileState(*row) for row in self._get_rows(field, game)]
            case "ledger":
                return [LedgerEntry(*row) for row in self._get_rows(field, game)]
            case "plays":
                return self.results[game]
            case "tick_ms":
                return TICK_MS
        value = self._game_matrix.item(game, GAME_COLUMNS.index(field))
        return _GAME_TYPES.get(field, int)(value)

    @classmethod
    def from_states(
        cls,
        states: Sequence[BattleState],
        cards: Sequence[CardInfo] | None = None,
        previous: Sequence[BattleState] | None = None,
    ) -> Frames:
        """Builds the batched state tables from one `BattleState` per game, of any engine.

        Args:
            states: One state per game.
            cards: The engine's catalogue. Defaults to the standard cards.
            previous: Each game's previous state. Its entities that are missing from the current
                state are recorded in `deaths`.
        """
        cards = get_standard_ruleset().cards if cards is None else cards
        entities = (entity for state in states for entity in state.entities)
        names = sorted({name for entity in entities for name, _ in entity.buffs})
        rows: dict[str, list[Sequence[int]]] = {name: [] for name in _NATIVE_TABLES}
        for game, state in enumerate(states):
            previous_entities = previous[game].entities if previous else []
            state_rows = _encode_state(game, state, previous_entities, cards, names)
            for name, table_rows in state_rows.items():
                rows[name] += table_rows
        tables = {name: np.array(table, np.int32).ravel() for name, table in rows.items()}
        return _build_frames(tables, None, names)


def build_ledger(state: BattleState, cards: Sequence[CardInfo]) -> list[LedgerEntry]:
    """Returns the elixir changes in `state.ledger`, or if empty, the costs of `state.plays`."""
    return state.ledger or [
        LedgerEntry(
            play.team,
            EMPTY_CARD if play.is_press else play.card_id,
            play.tick,
            -1000 * get_play_cost(play, cards),
        )
        for play in state.plays
        if play.status == DeployStatus.OK and not state.players[play.team].pending_cost
    ]


def _encode_death(entity: EntityState, tick: int, cards: Sequence[CardInfo]) -> list[int]:
    identity = entity.uid, entity.team, entity.kind, entity.card_id
    return [*identity, tick, entity.x, entity.y, get_unit_elixir_milli(entity, cards)]


def _encode_state(
    game: int,
    state: BattleState,
    previous_entities: Sequence[EntityState],
    cards: Sequence[CardInfo],
    buff_names: Sequence[str],
) -> dict[str, list[Sequence[int]]]:
    """Returns the table rows of `state`, by table name.

    Each of `previous_entities` that is missing from `state` gets a row in `deaths`.
    """
    entities, alive_uids = state.entities, {entity.uid for entity in state.entities}
    return {
        "games": [[getattr(state, name) for name in GAME_COLUMNS]],
        "players": [encode_player(player, cards) for player in state.players],
        "entities": [[game, *encode_entity(entity, cards)] for entity in entities],
        "buffs": [
            [game, entity.uid, buff_names.index(name), ms_left]
            for entity in entities
            for name, ms_left in entity.buffs
        ],
        "spells": [[game, *astuple(spell)] for spell in state.spells],
        "projectiles": [[game, *astuple(projectile)] for projectile in state.projectiles],
        "plays": [[game, *astuple(play)[:-1], get_play_cost(play, cards)] for play in state.plays],
        "ledger": [[game, *astuple(entry)] for entry in build_ledger(state, cards)],
        "deaths": [
            [game, *_encode_death(entity, state.tick, cards)]
            for entity in previous_entities
            if entity.uid not in alive_uids
        ],
    }


def _build_frames(
    tables: dict[str, NDArray[np.int32]],
    memory: NDArray[np.int32] | None,
    buff_names: Sequence[str] | None,
) -> Frames:
    return Frames(NativeFrames(tables), memory, buff_names)
