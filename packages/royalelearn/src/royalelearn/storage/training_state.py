"""The parts of the training state that a checkpoint stores.

The encoded field names are part of the checkpoint format, and must not change.
"""

import msgspec
from msgspec import field

from royalegym.env.batch.serialization import BatchState
from royalegym.ratings import RatingEstimate


class RunTotals(msgspec.Struct):
    """The cumulative counters of a run, summed over all ranks."""

    steps: int = 0
    samples: int = field(default=0, name="rows")
    ability_activations: int = field(default=0, name="presses")
    battles: int = 0
    updates: int = 0
    seconds: float = 0.0
    deadline: tuple[float, float] | None = None
    """For an unfinished `learn` call: its `minutes`, and the value of `seconds` to stop at."""


class LeagueState(msgspec.Struct):
    """The state of a `League`: its snapshot pool, ratings and random generator."""

    encoded_pool: bytes = field(name="pool")
    ratings: RatingEstimate
    recent_scores: dict[str, list[float]] = field(name="recent")
    active_snapshot: str | None = field(name="drawn")
    rng_state: str = field(name="generator")


class ReturnStats(msgspec.Struct):
    """The running sums for the root mean square of all returns, used by `standardize_returns`."""

    sum_of_squares: float = field(default=0, name="squares")
    count: int = 0


class CollectorState(msgspec.Struct):
    """The state of a `Collector`: its running battles, their opponents and its random generator."""

    env: BatchState
    player_names: list[str] = field(name="players")
    snapshot_weights: dict[str, bytes] = field(name="weights")
    remaining_wait_steps: list[int] = field(name="waits")
    rng_state: str = field(name="generator")
    pending_rollout: bytes | None = field(name="latest")
    return_stats: ReturnStats = field(default_factory=ReturnStats, name="return_size")
