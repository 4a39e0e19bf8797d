"""The counters, timings and battle results of one rollout."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import msgspec

from royalelearn.league.league import BattleResult


class RolloutStats(msgspec.Struct):
    """The statistics from which the metrics of one training update are computed."""

    sums: dict[str, float] = {}
    results: list[BattleResult] = []
    plays: list[tuple[int, int, int]] = []
    """The (card id, tile row, tile column) of each learner play, in its own team's coordinates."""
    deck_play_counts: dict[int, int] = {}
    """By card id, the number of the learner's plays from decks that contain the card."""

    def add_amount(self, name: str, amount: float) -> None:
        """Adds `amount` to `sums[name]`, which starts at 0."""
        self.sums[name] = self.sums.get(name, 0) + amount

    @contextmanager
    def measure_time(self, name: str) -> Iterator[None]:
        """Adds the duration of the `with` block, in seconds, to `sums["time/<name>"]`."""
        start_time = time.perf_counter()
        yield
        self.add_amount(f"time/{name}", time.perf_counter() - start_time)

    @classmethod
    def merge_all(cls, stats_list: Sequence[RolloutStats]) -> RolloutStats:
        """Returns new statistics that sum the counters and join the lists of `stats_list`."""
        merged = cls()
        for stats in stats_list:
            for name, amount in stats.sums.items():
                merged.add_amount(name, amount)
            for card_id, count in stats.deck_play_counts.items():
                merged.deck_play_counts[card_id] = merged.deck_play_counts.get(card_id, 0) + count
            merged.results += stats.results
            merged.plays += stats.plays
        return merged
