"""Tracks the statistics and the tick limit of each game's current episode."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from royalegym.protocol import Frames, Winner
from royalegym.reward.base import Rewards
from royalegym.snapshot import Snapshot

EPISODE_STAT_KEYS = (
    "episode_steps",
    "episode_ticks",
    "own_crowns",
    "own_tower_hp_frac",
    "enemy_crowns",
    "enemy_tower_hp_frac",
    "elixir_leak_steps",
    "elixir_count_exact",
)
"""The statistics that the `info` dict of an episode's last step always contains."""

_NO_LIMIT = 2**31 - 1


class _StoredStats(msgspec.Struct):
    """The schema of `EpisodeStats.get_state`, as checkpoints store it. Lists are per game."""

    steps: list[int]
    first_tick: list[int]
    full_before: list[tuple[int, int]]
    reward_sums: dict[str, list[tuple[float, float]]]
    last_ticks: list[int] | None
    tags: list[Any]


class EpisodeStats:
    """The counters of the current episode of each of `game_count` games."""

    def __init__(self, game_count: int) -> None:
        self.step_count = 0
        """The number of env steps that the batch of games has made, across all episodes."""
        self._first_steps = [0] * game_count
        self._first_ticks = [0] * game_count
        self._initial_leak_steps = [[0, 0]] * game_count
        """Each team's total count of env steps at full elixir when its episode started."""
        self._reward_sums: dict[str, Rewards] = {}
        self.truncation_ticks: NDArray[np.int64] | None = None
        """The tick at which each episode is truncated, or `None` if no `max_ticks` was ever set."""
        self.snapshots: list[Snapshot | None] = [None] * game_count
        """The saved battle from which each game's episode started, or `None` for a new battle."""

    def start_episode(
        self, game: int, frames: Frames, snapshot: Snapshot | None, max_ticks: int | None
    ) -> None:
        """Resets the episode counters of `game`. `frames` holds the battle's initial state."""
        tick = int(frames.games["tick"][game])
        self._initial_leak_steps[game] = frames.memory["full_steps"][game].tolist()
        self._first_steps[game], self._first_ticks[game] = self.step_count, tick
        self.snapshots[game] = snapshot
        for sums in self._reward_sums.values():
            sums[game] = 0
        if max_ticks is not None and self.truncation_ticks is None:
            self.truncation_ticks = np.full(len(self.snapshots), _NO_LIMIT)
        if self.truncation_ticks is not None:
            self.truncation_ticks[game] = _NO_LIMIT if max_ticks is None else tick + max_ticks

    def get_state(self) -> dict[str, Any]:
        """Returns each game's episode counters as plain lists and dicts, for a checkpoint."""
        truncation_ticks = self.truncation_ticks
        return {
            "steps": [self.step_count - first_step for first_step in self._first_steps],
            "first_tick": list(self._first_ticks),
            "full_before": list(self._initial_leak_steps),
            "reward_sums": {name: sums.tolist() for name, sums in self._reward_sums.items()},
            "last_ticks": None if truncation_ticks is None else truncation_ticks.tolist(),
            "tags": [snapshot and snapshot.tag for snapshot in self.snapshots],
        }

    def set_state(self, state: dict[str, Any]) -> None:
        """Restores a `state` from `get_state`. Raises `ValueError` for another number of games."""
        stored, game_count = msgspec.convert(state, _StoredStats), len(self.snapshots)
        columns = stored.steps, stored.first_tick, stored.full_before, stored.last_ticks
        for column in (*columns, stored.tags, *stored.reward_sums.values()):
            if column is not None and len(column) != game_count:
                raise ValueError(
                    f"The saved state has {len(column)} episodes, but the env has {game_count} "
                    "games. Restore it into an env with the same num_games."
                )
        self._first_steps = [self.step_count - step_count for step_count in stored.steps]
        self._first_ticks = stored.first_tick
        self._initial_leak_steps = list(map(list, stored.full_before))
        self._reward_sums = {name: np.array(sums) for name, sums in stored.reward_sums.items()}
        self.truncation_ticks = None if stored.last_ticks is None else np.array(stored.last_ticks)
        self.snapshots = [None if tag is None else Snapshot(b"", tag=tag) for tag in stored.tags]

    def record_step(self, reward_terms: dict[str, Rewards]) -> None:
        """Counts one step, and adds its `reward_terms` to the episode totals."""
        self.step_count += 1
        for name, values in reward_terms.items():
            if name in self._reward_sums:
                self._reward_sums[name] += values
            else:
                self._reward_sums[name] = values.astype(np.float64)

    def get_reward_sums(self, game: int, team: int) -> dict[str, float]:
        """Returns the total of each reward term in the current episode of `game`, for `team`."""
        return {name: float(sums[game, team]) for name, sums in self._reward_sums.items()}

    def get_stats(self, frames: Frames, row: int, game: int, team: int) -> dict[str, Any]:
        """Returns the episode statistics of `team` in `game`, keyed by `EPISODE_STAT_KEYS`.

        The battle's state is read from index `row` of `frames`.
        """
        crowns, health = frames.players["crowns"][row].tolist(), frames.tower_health[row].tolist()
        leak_steps, is_exact = 0, True
        if frames.packed_memory is not None:
            initial_leak_steps = self._initial_leak_steps[game][team]
            leak_steps = frames.memory["full_steps"].item(row, team) - initial_leak_steps
            is_exact = all(frames.memory["exact"][row].tolist())
        values = (
            self.step_count - self._first_steps[game],
            int(frames.games["tick"][row]) - self._first_ticks[game],
            *(crowns[team], sum(health[team]) / 3),
            *(crowns[1 - team], sum(health[1 - team]) / 3),
            leak_steps,
            is_exact,
        )
        return dict(zip(EPISODE_STAT_KEYS, values, strict=True))

    def get_final_info(self, frames: Frames, game: int, team: int) -> dict[str, Any]:
        """Returns the info entries for `team` on the last step of the episode of `game`."""
        info = self.get_stats(frames, game, game, team)
        for name, total in self.get_reward_sums(game, team).items():
            info[f"reward_sum/{name}"] = total
        winner = int(frames.games["winner"][game])
        if winner != Winner.NONE:
            info["winner"] = winner
            info["outcome"] = 0 if winner == Winner.DRAW else 1 if winner == team else -1
        if snapshot := self.snapshots[game]:
            info["start_tag"] = snapshot.tag
        return info
