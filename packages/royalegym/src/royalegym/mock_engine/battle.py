"""The mock engine's battle state and tick function.

Each side stores positions in its team's coordinates, and no phase reads a value that the same phase
writes for the other side. Both sides therefore run identical code, and neither rounding, update
order nor tie-breaking can favour a team.
"""

from collections.abc import Iterator
from math import isqrt

import msgspec

from royalegym.mock_engine.arena import ARENA, RULES, get_next_waypoint
from royalegym.mock_engine.cards import ATTACKS, CARDS, UNIT_STATS, Attack
from royalegym.protocol import (
    MAX_ELIXIR_MILLI,
    TILE,
    ElixirPeriod,
    EntityKind,
    Placement,
    TowerSlot,
    Winner,
)
from royalesim.catalogue import Point

UNITS_PER_MILLI = 10
"""The number of the mock engine's internal elixir units in a thousandth of an elixir."""
UNITS_PER_ELIXIR = 1000 * UNITS_PER_MILLI
DEPLOY_TICKS = 20
LAST_TICK = RULES.regular_ticks + RULES.overtime_ticks
_TOWER_COUNT = len(TowerSlot)
_BUILDING_LIFETIME_TICKS = DEPLOY_TICKS + 600
_SIGHT_RANGE = 6 * TILE
_ROLL_DISTANCE = 10 * TILE
_SPELL_TOWER_DAMAGE_PERCENT = 25


class Unit(msgspec.Struct):
    """A troop, building or tower. `x` and `y` are in its team's coordinates."""

    serial: int
    """The unit's index in its side's creation order. For a tower, this is its `TowerSlot`."""
    name: str
    x: int
    y: int
    hp: int
    age_ticks: int = msgspec.field(default=0, name="age")
    reload_ticks: int = 0

    @property
    def is_tower(self) -> bool:
        return self.serial < _TOWER_COUNT

    def get_mirrored_position(self) -> Point:
        """Returns the unit's position in the enemy team's coordinates."""
        return ARENA.width - self.x, ARENA.height - self.y


class Side(msgspec.Struct):
    """One team's cards, elixir and units."""

    deck: list[str]
    cycle: list[str]
    """The card names in the hand, followed by those in the queue."""
    elixir: int
    """The team's elixir, in ten-thousandths."""
    units: list[Unit] = []
    next_serial: int = msgspec.field(default=0, name="units_made")
    paid_play: tuple[str, int, int] | None = None
    """The (card name, x, y) of an accepted play, which executes on the next tick."""

    def add_unit(self, name: str, x: int, y: int, hp: int, age_ticks: int = 0) -> None:
        """Adds a unit. A destroyed tower (`hp=0`) is not added, but its unit id is reserved."""
        if hp > 0:
            self.units.append(Unit(self.next_serial, name, x, y, hp, age_ticks))
        self.next_serial += 1

    def get_tower_hp(self) -> list[int]:
        """Returns the hitpoints of each `TowerSlot`, with 0 for a destroyed tower."""
        hp_by_serial = {unit.serial: unit.hp for unit in self.units[:_TOWER_COUNT]}
        return [hp_by_serial.get(slot, 0) for slot in range(_TOWER_COUNT)]

    def count_crowns_lost(self) -> int:
        """Returns the number of destroyed towers, or 3 if the king tower is destroyed."""
        tower_hp = self.get_tower_hp()
        return tower_hp.count(0) if tower_hp[TowerSlot.KING] else _TOWER_COUNT

    def is_king_active(self) -> bool:
        """Returns whether the king tower is damaged or a princess tower is destroyed."""
        king_hp, *princess_hp = self.get_tower_hp()
        return king_hp < UNIT_STATS["King"].hitpoints or 0 in princess_hp


class Battle(msgspec.Struct):
    """The complete state of a mock battle. Its encoded field names are the snapshot format."""

    tick: int
    sides: tuple[Side, Side]
    winner: Winner = Winner.NONE

    @property
    def elixir_period(self) -> ElixirPeriod:
        return [period for period in RULES.elixir_periods if period.from_tick <= self.tick][-1]

    def run_tick(self) -> None:
        """Advances the battle by 50 ms."""
        side_pairs = (self.sides, self.sides[::-1])
        elixir_gain = self.elixir_period.per_tick
        for side in self.sides:
            side.elixir = min(side.elixir + elixir_gain, MAX_ELIXIR_MILLI * UNITS_PER_MILLI)
        spells = [_execute_paid_play(side) for side in self.sides]
        damage_events = [
            event
            for (_, enemy), spell in zip(side_pairs, spells, strict=True)
            if spell
            for event in _compute_spell_damage(*spell, enemy)
        ]
        moves: list[tuple[Unit, Point]] = []
        for side, enemy in side_pairs:
            _queue_unit_actions(side, enemy, damage_events, moves)
        for unit, position in moves:
            unit.x, unit.y = position
        for unit, damage in damage_events:
            unit.hp -= damage
        for side in self.sides:
            side.units = [unit for unit in side.units if _is_alive(unit)]
        self.tick += 1
        self.winner = self._determine_winner()

    def _determine_winner(self) -> Winner:
        blue_loss, red_loss = (side.count_crowns_lost() for side in self.sides)
        is_king_destroyed = _TOWER_COUNT in (blue_loss, red_loss)
        if not is_king_destroyed:
            if self.tick < (LAST_TICK if blue_loss == red_loss else RULES.regular_ticks):
                return Winner.NONE
            if blue_loss == red_loss:
                # Tiebreak: the side that owns the surviving tower with the fewest hitpoints loses.
                blue_loss, red_loss = (
                    -min(filter(None, side.get_tower_hp())) for side in self.sides
                )
        if blue_loss == red_loss:
            return Winner.DRAW
        return Winner.BLUE if blue_loss < red_loss else Winner.RED


def _execute_paid_play(side: Side) -> tuple[str, int, int] | None:
    """Clears `side`'s pending card play and spawns its units. A damage spell is returned."""
    play, side.paid_play = side.paid_play, None
    if play is None or play[0] not in UNIT_STATS:
        return play
    stats = UNIT_STATS[play[0]]
    for _ in range(stats.unit_count):
        side.add_unit(*play, stats.hitpoints)
    return None


def _can_hit(attack: Attack, unit: Unit) -> bool:
    stats = UNIT_STATS[unit.name]
    if attack.targets == "buildings":
        return stats.kind != EntityKind.TROOP
    return attack.targets == "all" or not stats.flying


def _compute_edge_distance(x: int, y: int, enemy: Unit) -> int:
    """Returns the distance from `(x, y)`, in the attacker's coordinates, to the edge of `enemy`."""
    enemy_x, enemy_y = enemy.get_mirrored_position()
    return isqrt((enemy_x - x) ** 2 + (enemy_y - y) ** 2) - UNIT_STATS[enemy.name].radius


def _compute_spell_damage(name: str, x: int, y: int, enemy: Side) -> Iterator[tuple[Unit, int]]:
    """Yields (unit, damage) for each unit of `enemy` that the spell `name` at `(x, y)` hits."""
    attack = ATTACKS[name]
    roll_distance = _ROLL_DISTANCE if CARDS[name].placement == Placement.ROLLING else 0
    for unit in enemy.units:
        nearest_y = min(max(unit.get_mirrored_position()[1], y), y + roll_distance)
        if _can_hit(attack, unit) and _compute_edge_distance(x, nearest_y, unit) <= attack.range:
            damage_percent = _SPELL_TOWER_DAMAGE_PERCENT if unit.is_tower else 100
            yield unit, attack.damage * damage_percent // 100


def _queue_unit_actions(
    side: Side, enemy: Side, damage_events: list[tuple[Unit, int]], moves: list[tuple[Unit, Point]]
) -> None:
    """Advances the unit timers of `side`, and appends each ready unit's attack or move."""
    for unit in side.units:
        unit.age_ticks += 1
        unit.reload_ticks = max(unit.reload_ticks - 1, 0)
        if unit.age_ticks <= DEPLOY_TICKS or unit.reload_ticks:
            continue
        if unit.name == "King" and not side.is_king_active():
            continue
        stats = UNIT_STATS[unit.name]
        attack = stats.attack
        distance, target = _select_target(unit, enemy)
        if distance <= attack.range:
            damage_events.append((target, attack.damage))
            unit.reload_ticks = attack.interval_ticks
        elif attack.speed:
            goal = target.get_mirrored_position()
            goal = goal if stats.flying else get_next_waypoint(unit.x, unit.y, goal)
            moves.append((unit, _compute_next_position(unit, goal, attack.speed)))


def _select_target(unit: Unit, enemy: Side) -> tuple[int, Unit]:
    """Returns (edge-to-edge distance, target) for the nearest tower or attackable unit in sight.

    Of equally distant targets, the oldest is selected.
    """
    stats = UNIT_STATS[unit.name]
    sight_range = max(_SIGHT_RANGE, stats.attack.range)
    candidates = [
        (_compute_edge_distance(unit.x, unit.y, target) - stats.radius, target)
        for target in enemy.units
    ]
    return min(
        (
            (distance, target)
            for distance, target in candidates
            if target.is_tower or (distance <= sight_range and _can_hit(stats.attack, target))
        ),
        key=lambda candidate: candidate[0],
    )


def _compute_next_position(unit: Unit, goal: Point, speed: int) -> Point:
    dx, dy = goal[0] - unit.x, goal[1] - unit.y
    distance = max(isqrt(dx * dx + dy * dy), speed)
    return unit.x + dx * speed // distance, unit.y + dy * speed // distance


def _is_alive(unit: Unit) -> bool:
    is_building = UNIT_STATS[unit.name].kind == EntityKind.BUILDING
    return unit.hp > 0 and not (is_building and unit.age_ticks >= _BUILDING_LIFETIME_TICKS)
