"""The heuristic that scores a simulated play, in elixir. Its constants are fitted by self-play."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from royalegym.core.component import Indices
from royalegym.protocol import BLUE, EntityKind, Frames
from royalesim import TILE
from royalesim.constants import ROWS
from royalesim.frames import Table

type Values = NDArray[np.float64]

_TOWER_VALUE, _CROWN_VALUE, _WIN_VALUE = 17.0, 2.5, 30.0
_SQUARED_DAMAGE_WEIGHT = 0.55
"""The weight of squared tower damage, which makes a tower's last hitpoints the most valuable."""
_BUILDING_WEIGHT = 0.6
"""A building's value relative to a troop's. It is lower because a building cannot advance."""

# Each `*_BY_*` constant below holds the (x values, y values) of a curve for `np.interp`.
_OWN_UNIT_WEIGHT_BY_ROW = (12, 24), (1.0, 0.77)
_ENEMY_UNIT_WEIGHT_BY_ROW = (8, 20), (1.05, 0.9)
_OFFENCE_WEIGHT_BY_ENEMY_ELIXIR = (1, 7), (0.72, 0.2)
_COST_WEIGHT_BY_ELIXIR = (6, 10), (1.18, 0.87)
_EXTRA_COST_WEIGHT_BY_UNIT_DEFICIT = (0, 10), (0, 0.34)
_PLAY_BONUS_BY_ELIXIR = (9, 10), (-0.9, 2.6)

_RESERVE_ELIXIR, _SQUARED_SHORTFALL_WEIGHT = 5, 0.06


class PositionValue(NamedTuple):
    """The terms of a battle state's score for the acting team, in elixir, one element per game."""

    defence: Values
    """The penalty, zero or negative, for damage to the team's towers and for losing."""
    offence: Values
    """The bonus for damage to the enemy's towers and for winning."""
    unit_advantage: Values
    """The value of the team's units minus the value of the enemy's units."""
    elixir_spent: Values

    def select_games(self, games: Indices) -> PositionValue:
        """Returns these scores for only the game indices `games`, which may contain repeats."""
        return PositionValue(*(values[games] for values in self))


def compute_unit_values(units: Table) -> Values:
    """Returns each unit's value in elixir: its fraction of its card's cost, scaled by health.

    A unit that cost no elixir is valued by its maximum hitpoints. A tower's value is 0.
    """
    cost, kind = units["elixir_milli"] / 1000, units["kind"]
    full_value = np.where(cost > 0, cost, np.sqrt(units["max_hp"]) / 25)
    weight = (kind == EntityKind.TROOP) + _BUILDING_WEIGHT * (kind == EntityKind.BUILDING)
    # A unit's value is proportional to its health fraction to the power 0.65. It falls more slowly
    # than health, because a damaged unit still deals full damage.
    return weight * full_value * (units["hp"] / units["max_hp"]) ** 0.65


def evaluate_position(frames: Frames, teams: Indices) -> PositionValue:
    """Scores each battle state in `frames` for the team `teams[game]`, term by term."""
    games, winners = np.arange(len(frames)), frames.games["winner"]
    damage = 1 - frames.tower_health
    weighted_damage = damage + _SQUARED_DAMAGE_WEIGHT * damage**2
    tower_loss = (_TOWER_VALUE * weighted_damage + _CROWN_VALUE * (damage == 1)).sum(axis=2)

    units = frames.entities
    team = teams[units["game"]]
    row = np.where(team == BLUE, units["y"], ROWS * TILE - units["y"]) / TILE
    own_weight = np.interp(row, *_OWN_UNIT_WEIGHT_BY_ROW)
    enemy_weight = np.interp(row, *_ENEMY_UNIT_WEIGHT_BY_ROW)
    values = compute_unit_values(units) * np.where(units["team"] == team, own_weight, -enemy_weight)

    ledger = frames.ledger
    own_elixir_changes = ledger["elixir_milli"] * (ledger["team"] == teams[ledger["game"]])
    return PositionValue(
        defence=-tower_loss[games, teams] - _WIN_VALUE * (winners == 1 - teams),
        offence=tower_loss[games, 1 - teams] + _WIN_VALUE * (winners == teams),
        unit_advantage=np.bincount(units["game"], values, len(games)).astype(np.float64),
        elixir_spent=np.bincount(ledger["game"], own_elixir_changes, len(games)) / -1000,
    )


def compute_gains(
    played: PositionValue, idle: PositionValue, elixirs: Values, is_spell: NDArray[np.bool_]
) -> Values:
    """Returns the gain of each candidate action over the no-op, in elixir.

    Args:
        played: The value at the end of each candidate's rollout.
        idle: The value at the end of the corresponding rollout without any play.
        elixirs: The team's and the enemy's elixir before the play, with shape `(candidates, 2)`.
        is_spell: Whether each candidate plays a card with the role `Role.SPELL`.
    """
    elixir, enemy_elixir = elixirs.T
    defence, offence, unit_advantage, spent = (
        new - old for new, old in zip(played, idle, strict=True)
    )
    # The more elixir the enemy has, the less a troop's simulated tower damage counts: the enemy
    # plays no cards in the simulation, but a real enemy would defend.
    troop_offence_weight = np.interp(enemy_elixir, *_OFFENCE_WEIGHT_BY_ENEMY_ELIXIR)
    offence_weight = np.where(is_spell, 1.0, troop_offence_weight)
    # Penalize spending elixir more when the enemy's units are worth more than the acting team's,
    # and less when the acting team's elixir is nearly full.
    extra_cost_weight = np.interp(-idle.unit_advantage, *_EXTRA_COST_WEIGHT_BY_UNIT_DEFICIT)
    cost_weight = np.interp(elixir, *_COST_WEIGHT_BY_ELIXIR) + extra_cost_weight
    shortfall_before, shortfall_after = (
        np.maximum(_RESERVE_ELIXIR - amount, 0) for amount in (elixir, elixir - spent)
    )
    shortfall_cost = _SQUARED_SHORTFALL_WEIGHT * (shortfall_after**2 - shortfall_before**2)
    cost = cost_weight * spent + shortfall_cost
    play_bonus = np.interp(elixir, *_PLAY_BONUS_BY_ELIXIR)
    return defence + offence_weight * offence + unit_advantage - cost + play_bonus
