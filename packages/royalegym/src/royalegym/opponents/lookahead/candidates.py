"""Samples candidate positions for card plays.

Positions are in tiles, in the acting team's coordinate frame: its king tower is at low y.
"""

import math
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

import numpy as np

from royalegym.core.component import Indices
from royalegym.opponents.lookahead.card_roles import CardTraits, Role
from royalegym.opponents.lookahead.heuristic import compute_unit_values
from royalegym.protocol import BLUE, EntityKind, Frames
from royalesim.constants import COLUMNS, ROWS, TICK_MS, TILE

type Position = tuple[float, float]

PREDICTION_TICKS = 24
"""The approximate number of ticks between playing a card and its first effect."""
_CENTER_X = COLUMNS / 2
_RIVER_BANK_Y = 14.5
_POCKET_Y = 20.5
"""A row in the enemy's half where troops can be deployed once a princess tower is destroyed."""
_KING_POSITION = 9.0, 3.0
_THREAT_MAX_Y = 20
_SPELL_FINISH_HP = 700
"""A tower with fewer hitpoints than this is a target for a finishing spell."""
_MIN_PUSH_VALUE = 2
_OFFENSIVE_ROLES = (Role.BUILDING_TARGETER, Role.SPAWN_SPELL, Role.TUNNELLER, Role.SIEGE)


class PredictedEntity(NamedTuple):
    """A troop, building or tower, as predicted `PREDICTION_TICKS` ticks after the decision."""

    x: float
    y: float
    velocity_x: float
    """The x component of the velocity, in tiles per second."""
    velocity_y: float
    value: float
    """The estimated worth of the troop or building, in elixir. It is 0 for a tower."""
    hp: int
    is_flying: bool
    is_friendly: bool
    is_tower: bool


def predict_entities(
    frames: Frames, later_frames: Frames, teams: Indices
) -> Iterator[list[PredictedEntity]]:
    """Returns the units and towers of each game in `frames`, as seen from team `teams[game]`.

    Velocities come from `later_frames`, which must be `PREDICTION_TICKS` ticks after `frames`.
    """
    units, later_units = frames.entities, later_frames.entities
    keys, later_keys = (
        table["game"].astype(np.int64) << 32 | table["uid"] for table in (units, later_units)
    )
    later_indices = np.searchsorted(later_keys, keys).clip(max=len(later_units) - 1)
    team = teams[units["game"]]
    scale = np.where(team == BLUE, 1, -1) / TILE
    survives = later_keys[later_indices] == keys
    velocity_scale = scale * survives * 1000 / (PREDICTION_TICKS * TICK_MS)
    columns = [
        team * COLUMNS + scale * units["x"],
        team * ROWS + scale * units["y"],
        velocity_scale * (later_units["x"][later_indices] - units["x"]),
        velocity_scale * (later_units["y"][later_indices] - units["y"]),
        compute_unit_values(units),
        units["hp"],
        units["flying"] > 0,
        units["team"] == team,
        units["kind"] >= EntityKind.KING_TOWER,
    ]
    rows = zip(*(column.tolist() for column in columns), strict=True)
    entities, offsets = list(map(PredictedEntity._make, rows)), frames.offsets().tolist()
    return (entities[offsets[game] : offsets[game + 1]] for game in range(len(frames)))


class CandidateGenerator:
    """Samples plausible arena positions to play cards at, given one game's predicted units."""

    def __init__(self, entities: list[PredictedEntity], random: Random) -> None:
        self._random = random
        units = [entity for entity in entities if not entity.is_tower]
        self._enemies = [unit for unit in units if not unit.is_friendly]
        self._allies = [unit for unit in units if unit.is_friendly]
        # Threats are the enemy units near or past the river, plus stationary ones anywhere, since
        # those may be shooting across the river.
        self.threats = [
            enemy
            for enemy in self._enemies
            if enemy.y < _THREAT_MAX_Y or not (enemy.velocity_x or enemy.velocity_y)
        ]
        towers = [entity for entity in entities if entity.is_tower and not entity.is_friendly]
        self._target_tower = min(towers, key=lambda tower: (tower.hp, tower.x), default=entities[0])
        self._enemy_towers = towers

    @property
    def is_urgent(self) -> bool:
        """Whether there is an enemy threat, a friendly attack, or a nearly destroyed tower."""
        push_value = sum(
            ally.value for ally in self._allies if ally.velocity_y > 0 or ally.y > _RIVER_BANK_Y
        )
        can_finish_tower = self._target_tower.hp < _SPELL_FINISH_HP
        return bool(self.threats) or push_value >= _MIN_PUSH_VALUE or can_finish_tower

    def sample_position(self, card: CardTraits) -> Position:
        """Returns a random, possibly illegal, arena position that suits the type of `card`."""
        if card.role in (Role.SPELL, Role.ROLLING_SPELL):
            return self._sample_spell_position(card)
        reachable = [enemy for enemy in self.threats if card.hits_air or not enemy.is_flying]
        threats = reachable or self.threats
        attack_probability = 0.6 if card.role in _OFFENSIVE_ROLES else 0.12
        if threats and self._random.random() > attack_probability:
            return self._sample_defensive_position(card, self._sample_enemy(threats))
        return self._sample_offensive_position(card)

    def _sample_enemy(self, enemies: list[PredictedEntity]) -> PredictedEntity:
        """Samples one of `enemies`, favouring high value and proximity to the own king tower."""
        weights = [enemy.value / (4 + enemy.y) + 1e-9 for enemy in enemies]
        return self._random.choices(enemies, weights)[0]

    def _sample_defensive_position(self, card: CardTraits, enemy: PredictedEntity) -> Position:
        uniform = self._random.uniform
        inward = math.copysign(1, _CENTER_X - enemy.x)
        if card.role in (Role.BUILDING, Role.SIEGE):
            return _CENTER_X - inward * uniform(0, 2.5), uniform(8, 12.5)
        if card.role == Role.RANGED:
            angle, distance = uniform(-0.3, 1.5), card.range_tiles + uniform(-1, 1.5)
            x = enemy.x + inward * distance * math.sin(angle)
            y = enemy.y - distance * math.cos(angle)
        elif self._random.random() < 0.6:
            x, y = enemy.x + inward * uniform(-1, 2), enemy.y + uniform(-3, 1)
        else:
            x, y = _CENTER_X - inward * uniform(-1, 2), enemy.y - uniform(1, 5)
        return x, min(y, _RIVER_BANK_Y)

    def _sample_offensive_position(self, card: CardTraits) -> Position:
        uniform, random, tower = self._random.uniform, self._random.random, self._target_tower
        if card.role in (Role.SPAWN_SPELL, Role.TUNNELLER):
            return tower.x + uniform(-1, 1), tower.y + uniform(-1.5, 1)
        lane_x = tower.x if tower.x != _CENTER_X else self._random.choice((3.5, 14.5))
        if card.role == Role.SIEGE:
            return lane_x + uniform(-1, 1), _RIVER_BANK_Y - 1
        if card.role == Role.BUILDING:
            return _CENTER_X + uniform(-2, 2), uniform(7, 11)
        if self._allies and random() < 0.65:
            ally = max(self._allies, key=lambda unit: unit.hp * random())
            tiles_behind = uniform(-3, 0) if card.role == Role.BUILDING_TARGETER else uniform(1, 4)
            return ally.x + uniform(-1, 1), min(ally.y - tiles_behind, _RIVER_BANK_Y)
        if random() < 0.4:
            if len(self._enemy_towers) < 3 and random() < 0.5:
                return _CENTER_X + uniform(-1, 1), _POCKET_Y
            return lane_x, _RIVER_BANK_Y
        # Deploy the troop behind the own towers, so that elixir regenerates while it walks. A troop
        # that can attack units goes in an enemy unit's lane, so that it also defends.
        if self._enemies and card.role != Role.BUILDING_TARGETER:
            lane_x = self._sample_enemy(self._enemies).x
        return _CENTER_X + math.copysign(uniform(0.5, 5), lane_x - _CENTER_X), uniform(0, 2)

    def _sample_spell_position(self, card: CardTraits) -> Position:
        """Returns where to cast a spell: at the weakest enemy tower, or at a group of enemies."""
        tower = self._target_tower
        enemies = [enemy for enemy in self._enemies if card.hits_air or not enemy.is_flying]
        if card.role == Role.ROLLING_SPELL:
            target = self._sample_enemy(enemies) if enemies else tower
            return target.x, min(target.y - self._random.uniform(1, 4), _RIVER_BANK_Y)
        if not enemies or self._random.random() < (0.5 if tower.hp < _SPELL_FINISH_HP else 0.1):
            return tower.x, tower.y
        target = self._random.choices(enemies, [enemy.value + 1e-9 for enemy in enemies])[0]
        speed = card.projectile_speed
        flight_seconds = math.dist(_KING_POSITION, target[:2]) / speed if speed else 0.6
        lead_seconds = flight_seconds - PREDICTION_TICKS * TICK_MS / 1000
        group_radius = self._random.uniform(1, 2) * card.range_tiles + 1
        group = [
            entity
            for entity in (*enemies, *self._enemy_towers)
            if math.dist(entity[:2], target[:2]) <= group_radius
        ]
        xs = [entity.x + lead_seconds * entity.velocity_x for entity in group]
        ys = [entity.y + lead_seconds * entity.velocity_y for entity in group]
        return (min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2
