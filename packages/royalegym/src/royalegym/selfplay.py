"""`OpponentPool`: past policies to train against, with ratings and head-to-head records."""

import math
import numbers
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
import numpy as np
from numpy.random import Generator

from royalegym.core.file_io import (
    MIB,
    FileHeader,
    PathLike,
    decode_versioned,
    encode_versioned,
    read_bytes,
    write_atomically,
)
from royalegym.env.opponent_interface import CallableOpponent, Opponent
from royalegym.evaluation import MatchResult
from royalegym.opponents.scripted import NoopOpponent, RandomLegalOpponent
from royalegym.ratings import compute_elo_change, expected_score
from royalesim.validation import validate_integer

__all__ = [
    "CallableOpponent", "NoopOpponent", "Opponent", "OpponentPool", "PoolEntry",
    "RandomLegalOpponent", "Record", "expected_score",
]  # fmt: skip

STRATEGIES = ("uniform", "latest", "pfsp")
WEIGHTINGS = ("hard", "variance")
MAX_DEPTH = 32
"""The maximum nesting depth of the lists and dicts in a pool entry's `payload` or `meta`."""
MAX_GAMES = 2**48
"""The maximum number of games between two pool entries, so that no win rate rounds to 1."""
MAX_FILE_BYTES = 2048 * MIB
_FORMAT, _VERSION = "royalegym opponent pool", 2

type _Count = Annotated[int, msgspec.Meta(ge=0)]


class PoolEntry(msgspec.Struct):
    """One player in an `OpponentPool`. The fields are the arguments of `OpponentPool.add`."""

    snapshot_id: str
    step: int
    payload: Any
    meta: dict[str, Any]
    elo: float


class Record(msgspec.Struct, frozen=True):
    """One player's results against another player."""

    wins: _Count = 0
    draws: _Count = 0
    losses: _Count = 0

    @property
    def games(self) -> int:
        """The total number of games: wins, draws and losses."""
        return self.wins + self.draws + self.losses

    def __add__(self, other: Record) -> Record:
        return Record(self.wins + other.wins, self.draws + other.draws, self.losses + other.losses)

    def swap_players(self) -> Record:
        """Returns the same results from the other player's point of view."""
        return Record(self.losses, self.draws, self.wins)


_RECORDS_BY_SCORE = {1: Record(wins=1), 0.5: Record(draws=1), 0: Record(losses=1)}


class _PoolFile(FileHeader):
    k_factor: float
    initial_elo: float
    max_size: int | None
    learner: str
    entries: list[PoolEntry]
    records: list[tuple[str, str, str | None, Record]]


class OpponentPool:
    """Stores snapshots of a policy by id, rates them, and samples opponents among them.

    The learner is an entry too, so its rating is on the same scale. A method that receives an id
    that is not in the pool raises `KeyError`.

    Args:
        k_factor: The maximum change of a rating in one game, in Elo points.
        initial_elo: The rating of an entry that is added without `elo`.
        max_size: The maximum number of entries, including the learner. Beyond it, `add` evicts
            the entry whose two neighbours in rating are closest to each other.
        learner: The id of the learner's entry.

    >>> pool = OpponentPool()
    >>> _ = pool.add("learner", step=0), pool.add("first", step=0, payload="first.safetensors")
    >>> pool.record_result("learner", "first", 1)
    (1216.0, 1184.0)
    >>> pool.sample(np.random.default_rng(0)).payload
    'first.safetensors'
    """

    def __init__(
        self,
        k_factor: float = 32.0,
        initial_elo: float = 1200.0,
        max_size: int | None = None,
        *,
        learner: str = "learner",
    ) -> None:
        self.k_factor = _validate_finite(k_factor, "k_factor", minimum=0)
        self.initial_elo = _validate_finite(initial_elo, "initial_elo")
        self.max_size = None if max_size is None else validate_integer(max_size, "max_size", 2)
        self.learner = _validate_string(learner, "learner")
        self.snapshots: dict[str, PoolEntry] = {}
        self._records: dict[tuple[str, str, str | None], Record] = {}
        """Head-to-head results by (first id, second id, evaluation label), for the first player."""

    def __len__(self) -> int:
        return len(self.snapshots)

    def __iter__(self) -> Iterator[str]:
        return iter(self.snapshots)

    def __getitem__(self, snapshot_id: str) -> PoolEntry:
        if snapshot_id not in self.snapshots:
            raise KeyError(
                f"The pool has no {snapshot_id!r}. That snapshot_id was never added, or was "
                "evicted to stay within max_size."
            )
        return self.snapshots[snapshot_id]

    def add(
        self,
        snapshot_id: str,
        step: int,
        payload: Any = None,
        meta: dict[str, Any] | None = None,
        elo: float | None = None,
    ) -> PoolEntry:
        """Adds an entry and returns it. If the pool then exceeds `max_size`, one entry is evicted.

        Args:
            snapshot_id: A unique id.
            step: The training step at which the snapshot was taken.
            payload: The snapshot, such as its weights or their path. It is copied, and may contain
                None, booleans, numbers, strings, bytes, lists, and dicts with string keys.
            meta: A dict of further data, with the same rules as `payload`.
            elo: The initial rating. The default is the pool's `initial_elo`.

        Raises:
            ValueError: If `snapshot_id` is already in the pool, or a value is out of range.
            TypeError: If an argument is or contains an unsupported type.
        """
        if (snapshot_id := _validate_string(snapshot_id, "snapshot_id")) in self.snapshots:
            raise ValueError(
                f"The pool already has {snapshot_id!r}. Give each snapshot a unique snapshot_id."
            )
        if not isinstance(meta, dict | None):
            raise TypeError(f"meta is a {type(meta).__name__}, but must be a dict.")
        entry = self.snapshots[snapshot_id] = PoolEntry(
            snapshot_id,
            validate_integer(step, "step", 0, 2**63 - 1),
            _copy_serializable(payload, "payload"),
            _copy_serializable(meta or {}, "meta"),
            self.initial_elo if elo is None else _validate_finite(elo, "elo"),
        )
        if self.max_size is not None and len(self) > self.max_size:
            self.remove(self._select_entry_to_evict(entry).snapshot_id)
        return entry

    def remove(self, snapshot_id: str) -> PoolEntry:
        """Removes the entry `snapshot_id` and all of its records, and returns the entry."""
        entry = self[snapshot_id]
        del self.snapshots[snapshot_id]
        self._records = {
            key: record for key, record in self._records.items() if snapshot_id not in key[:2]
        }
        return entry

    def _select_entry_to_evict(self, added: PoolEntry) -> PoolEntry:
        opponents = self._get_opponents(self.learner)
        ranked = sorted(opponents, key=lambda entry: (entry.elo, entry.step))
        last_rank, latest = len(ranked) - 1, self.latest()

        def get_retention_priority(rank: int) -> tuple[float, ...]:
            entry = ranked[rank]
            below, above = ranked[max(rank - 1, 0)], ranked[min(rank + 1, last_rank)]
            # Evict the most redundant policy: the one whose next weaker and next stronger policies
            # are closest in Elo. On a tie, compare those two policies' gap in training steps.
            gaps = above.elo - below.elo, abs(above.step - below.step)
            return entry is latest, entry is added, rank in (0, last_rank), *gaps

        return ranked[min(range(len(ranked)), key=get_retention_priority)]

    def record_result(
        self, a: str, b: str, score_a: float, *, context: str | None = None
    ) -> tuple[float, float]:
        """Counts one game between `a` and `b`, updates their Elo ratings, and returns both ratings.

        Args:
            a: The id of the first player.
            b: The id of the second player.
            score_a: 1 if `a` won, 0.5 for a draw, or 0 if `b` won.
            context: If given, the game is an evaluation. It is counted only under this label, and
                changes no rating.

        Raises:
            ValueError: If `score_a` has another value, or `a` equals `b`.
        """
        self.count_result(a, b, score_a, context=context)
        if context is None:
            change = compute_elo_change(self[a].elo, self[b].elo, float(score_a), self.k_factor)
            self[a].elo += change
            self[b].elo -= change
        return self[a].elo, self[b].elo

    def count_result(self, a: str, b: str, score_a: float, *, context: str | None = None) -> None:
        """Counts one game like `record_result`, but changes no rating.

        Use it if you estimate the ratings yourself, and assign them to each entry's `elo`.
        """
        if score_a not in tuple(_RECORDS_BY_SCORE):
            raise ValueError(f"score_a is {score_a!r}, but must be 1 (a won), 0.5 or 0 (b won).")
        self._add_record(a, b, context, _RECORDS_BY_SCORE[float(score_a)])

    def record_evaluation(self, result: MatchResult, context: str) -> None:
        """Counts the finished games of `result`, an evaluation, under the label `context`.

        `result.names` must be ids of entries in the pool.
        """
        record = Record(result.wins, result.draws, result.losses)
        self._add_record(*result.names, _validate_string(context, "context"), record)

    def _add_record(self, a: str, b: str, context: str | None, record: Record) -> None:
        if a == b:
            raise ValueError(
                f"The pool entry {a!r} cannot be scored against itself. "
                "Call add() to store a snapshot of it under another id."
            )
        context = None if context is None else _validate_string(context, "context")
        total = self.record(a, b, context=context) + record
        validate_integer(total.games, f"The number of games between {a!r} and {b!r}", 0, MAX_GAMES)
        a, b = self[a].snapshot_id, self[b].snapshot_id
        self._records[min(a, b), max(a, b), context] = total if a < b else total.swap_players()

    def record(self, a: str, b: str, *, context: str | None = None) -> Record:
        """Returns `a`'s results against `b`: in training, or in the evaluation named `context`."""
        first, second = sorted(self[name].snapshot_id for name in (a, b))
        record = self._records.get((first, second, context), Record())
        return record if a == first else record.swap_players()

    def contexts(self) -> list[str]:
        """Returns the sorted `context` labels under which evaluation games have been recorded."""
        return sorted({context for _, _, context in self._records if context is not None})

    def win_rate(self, a: str, b: str, *, context: str | None = None) -> float:
        """Returns the Laplace-smoothed probability that `a` beats `b`, which starts at 0.5.

        A draw counts as half a win.
        """
        record = self.record(a, b, context=context)
        return (record.wins + record.draws / 2 + 1) / (record.games + 2)

    def _get_opponents(self, learner: str | None) -> list[PoolEntry]:
        learner = self.learner if learner in (None, self.learner) else self[learner].snapshot_id
        entries = [entry for name, entry in self.snapshots.items() if name != learner]
        if not entries:
            raise ValueError(f"The pool has no opponent for {learner!r}. Add a snapshot first.")
        return entries

    def latest(self, learner: str | None = None) -> PoolEntry:
        """Returns the pool entry with the highest training step, other than the entry `learner`.

        `learner` defaults to `self.learner`. Among equal steps, the entry added last is returned.
        """
        return max(reversed(self._get_opponents(learner)), key=lambda entry: entry.step)

    def sample(
        self,
        rng: Generator,
        strategy: str = "pfsp",
        learner: str | None = None,
        weighting: str = "hard",
        power: float = 2.0,
    ) -> PoolEntry:
        """Samples an opponent with `rng`. See `probabilities` for the other arguments."""
        probabilities = self.probabilities(strategy, learner, weighting, power)
        index = rng.choice(len(probabilities), p=list(probabilities.values()))
        return self[list(probabilities)[index]]

    def probabilities(
        self,
        strategy: str = "pfsp",
        learner: str | None = None,
        weighting: str = "hard",
        power: float = 2.0,
    ) -> dict[str, float]:
        """Returns the probability that `sample` selects each opponent, by id.

        Args:
            strategy: "uniform", "latest", or "pfsp" for prioritized fictitious self-play.
            learner: The id of the entry that needs an opponent. The default is the pool's learner.
            weighting: For "pfsp", with `p` as the learner's win rate against an opponent: "hard"
                for the weight `(1 - p) ** power`, or "variance" for the weight `p * (1 - p)`.
            power: The exponent of the "hard" weighting, at least 0.

        Raises:
            ValueError: If an argument is invalid, or the pool has no entry besides the learner.
        """
        strategy = _parse_choice(strategy, "strategy", STRATEGIES)
        weighting = _parse_choice(weighting, "weighting", WEIGHTINGS)
        power = _validate_finite(power, "power", minimum=0)
        names = [entry.snapshot_id for entry in self._get_opponents(learner)]
        learner = self.learner if learner is None else learner
        weights = np.ones(len(names))
        if strategy == "latest":
            weights = np.equal(names, self.latest(learner).snapshot_id).astype(float)
        elif strategy == "pfsp" and learner in self.snapshots:
            p = np.array([self.win_rate(learner, name) for name in names])
            # Divide the learner's loss rates by the highest one, so that raising them to a large
            # `power` cannot make every opponent's sampling weight underflow to 0.
            weights = ((1 - p) / (1 - p.min())) ** power if weighting == "hard" else p * (1 - p)
        return dict(zip(names, (weights / weights.sum()).tolist(), strict=True))

    def save(self, path: PathLike) -> Path:
        """Writes the pool to `path` atomically, so a crash leaves the previous file intact."""
        return write_atomically(path, self.encode(), MAX_FILE_BYTES)

    def encode(self) -> bytes:
        """Returns the contents of the file that `save` writes."""
        settings = self.k_factor, self.initial_elo, self.max_size, self.learner
        records = [(*key, record) for key, record in self._records.items()]
        file = _PoolFile(_FORMAT, _VERSION, *settings, list(self.snapshots.values()), records)
        return encode_versioned(file)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Reads a pool that `save` wrote.

        Raises:
            ValueError: If the file is not a pool, is corrupt, or is from a newer release.
        """
        return cls.decode(read_bytes(path, MAX_FILE_BYTES), path)

    @classmethod
    def decode(cls, data: bytes, path: PathLike = "The pool") -> Self:
        """Decodes the result of `encode`. `path` names the source of `data` in error messages."""
        file = decode_versioned(data, path, _PoolFile, _FORMAT, _VERSION)
        try:
            pool = cls(file.k_factor, file.initial_elo, file.max_size, learner=file.learner)
            validate_integer(len(file.entries), "The number of entries", 0, pool.max_size or 2**31)
            for entry in file.entries:
                pool.add(*msgspec.structs.astuple(entry))
            for record in file.records:
                pool._add_record(*record)
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"The opponent pool file {path} is corrupt: {error.args[0]}") from None
        return pool


def _validate_finite(value: Any, name: str, minimum: float = -math.inf) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} is {value!r}, but must be a number.")
    if not math.isfinite(value) or float(value) < minimum:
        limit = f" and at least {minimum}" if math.isfinite(minimum) else ""
        raise ValueError(f"{name} is {value}, but must be finite{limit}.")
    return float(value)


def _validate_string(value: Any, name: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} is {value!r}, but must be a string.")
    return _copy_serializable(value, name)


def _parse_choice(value: str, name: str, choices: tuple[str, ...]) -> str:
    if (choice := str(value).strip().lower()) not in choices:
        raise ValueError(f"{name} is {value!r}, but must be one of {', '.join(choices)}.")
    return choice


def _copy_serializable(value: Any, name: str, depth: int = 0) -> Any:
    """Returns a deep copy of `value` in the builtin types that saving and loading would produce."""
    if depth > MAX_DEPTH:
        raise ValueError(f"{name} is nested more than {MAX_DEPTH} levels deep, or contains itself.")
    match value:
        case None | bool():
            return value
        case np.bool_():
            return bool(value)
        case int() | np.integer():
            return int(validate_integer(value, name, -(2**63), 2**64 - 1))
        case float() | np.floating():
            return float(value)
        case str():
            # Round-trips the string through UTF-8, so an invalid one raises here and not in `save`.
            return value.encode().decode()
        case bytes() | bytearray() | memoryview():
            return bytes(value)
        case list() | tuple():
            return [
                _copy_serializable(item, f"{name}[{index}]", depth + 1)
                for index, item in enumerate(value)
            ]
        case dict():
            return {
                _validate_string(key, f"A key of {name}"): _copy_serializable(
                    item, f"{name}[{key!r}]", depth + 1
                )
                for key, item in value.items()
            }
    raise TypeError(
        f"{name} is a {type(value).__name__}, but must be None, a number, a string, bytes, or a "
        "list or dict of those. Pass weights as bytes, or their file's path as a string."
    )
