"""Compares the entities of two battles, tick by tick."""

import math
from typing import NamedTuple

from royalegym.protocol import BattleState, EntityState
from royaleviser.model.timeline import Timeline

_FRAMES_PER_SCAN = 25


class FrameDiff(NamedTuple):
    """The differences between the entities of the primary and the compared battle at one tick."""

    compared_entities: list[EntityState]
    displaced_pairs: list[tuple[EntityState, EntityState, float]]
    """`(primary unit, compared unit, distance in 1/1000 tile)` for each pair too far apart."""
    pair_count: int
    hp_mismatch_count: int
    primary_only_count: int
    compared_only_count: int

    @property
    def has_difference(self) -> bool:
        return bool(
            self.displaced_pairs
            or self.hp_mismatch_count
            or self.primary_only_count
            or self.compared_only_count
        )


class Comparison:
    """Compares two battles. Position differences up to `tolerance` millitiles are ignored."""

    def __init__(self, primary: Timeline, compared: Timeline, tolerance: float = 0) -> None:
        self.primary, self.compared, self.tolerance = primary, compared, tolerance
        self.first_difference: int | None = None
        self.scanned_count = 0
        """The number of states of the battle `primary` that have been checked for a difference."""

    def compare_at(self, time: float) -> FrameDiff | None:
        """Returns how the two battles differ at tick `time`, or `None` if `compared` lacks it."""
        primary = self.primary.get_state_at(time)
        compared = self.compared.get_state_at(primary.tick)
        return self._match_entities(primary, compared) if primary.tick == compared.tick else None

    def find_first_difference(self) -> int | None:
        """Returns the first tick at which the two battles differ, or `None` if they never do."""
        self.scan_frames(len(self.primary.ticks))
        return self.first_difference

    def scan_frames(self, frame_count: int = _FRAMES_PER_SCAN) -> None:
        """Checks up to `frame_count` more states for the first difference between the battles.

        The scan is incremental so that drawing a frame is never delayed for long.
        """
        for tick in self.primary.ticks[self.scanned_count : self.scanned_count + frame_count]:
            if self.first_difference is not None:
                return
            self.scanned_count += 1
            if (diff := self.compare_at(tick)) and diff.has_difference:
                self.first_difference = tick

    def _match_entities(self, primary: BattleState, compared: BattleState) -> FrameDiff:
        """Pairs the two battles' units by team, card and distance, since their ids may differ."""
        groups: dict[tuple[int, str, int], list[EntityState]] = {}
        for unit in compared.entities:
            key = unit.team, self.compared.metadata.get_card(unit.card_id).name, unit.tower_slot
            groups.setdefault(key, []).append(unit)
        millitile = self.primary.metadata.arena.subtile / 1000
        candidates = [
            (unit, other, math.dist((unit.x, unit.y), (other.x, other.y)) / millitile)
            for unit in primary.entities
            for other in groups.get(
                (unit.team, self.primary.metadata.get_card(unit.card_id).name, unit.tower_slot), ()
            )
        ]
        pairs, matched_primary_uids, matched_compared_uids = [], set(), set()
        for unit, other, distance in sorted(candidates, key=lambda candidate: candidate[2]):
            if unit.uid not in matched_primary_uids and other.uid not in matched_compared_uids:
                pairs.append((unit, other, distance))
                matched_primary_uids.add(unit.uid)
                matched_compared_uids.add(other.uid)
        return FrameDiff(
            compared.entities,
            [pair for pair in pairs if pair[2] > self.tolerance],
            len(pairs),
            sum(unit.hp != other.hp for unit, other, _ in pairs),
            len(primary.entities) - len(pairs),
            len(compared.entities) - len(pairs),
        )
