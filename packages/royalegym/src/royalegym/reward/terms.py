"""The built-in reward terms, which also serve as short NumPy examples of `BatchReward`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from royalegym.protocol import (
    BLUE,
    EMPTY_CARD,
    HAND_SIZE,
    MAX_ELIXIR_MILLI,
    CardInfo,
    DeployStatus,
    EntityState,
    Frames,
    Winner,
)
from royalegym.reward.base import BatchReward, PotentialReward, Rewards, lead, total_by_seat
from royalesim import cards
from royalesim.catalogue import cache_per_catalogue
from royalesim.constants import ROWS, TILE
from royalesim.frame_codec import get_unit_elixir_milli
from royalesim.validation import require_finite


class WinLossReward(BatchReward):
    """Gives +1 for a win, -1 for a loss and `draw` for a draw, on the step that ends the battle."""

    def __init__(self, draw: float = 0.0) -> None:
        self.draw = require_finite(draw, "draw")

    def rewards(self, prev: Frames, now: Frames) -> Rewards:
        if not now.any_over:
            return np.zeros((len(now), 2))
        # Each row is (Blue's, Red's) reward for one `Winner`: Blue, Red, a draw, or none yet.
        rewards_by_winner = np.array([[1, -1], [-1, 1], [self.draw] * 2, [0, 0]], np.float64)
        return rewards_by_winner[np.where(prev.game_over, Winner.NONE, now.games["winner"])]


class CrownReward(BatchReward):
    """Gives the crowns that a team gained during the step, minus those that its enemy gained."""

    def rewards(self, prev: Frames, now: Frames) -> Rewards:
        return lead(now.players["crowns"] - prev.players["crowns"])


class TowerHPReward(BatchReward):
    """Gives the tower damage that a team dealt during the step, minus the damage that it took.

    Damage is a fraction of the tower's maximum hitpoints, so destroying an undamaged tower gives
    `king_weight` or `princess_weight` in total.
    """

    def __init__(self, king_weight: float = 1.0, princess_weight: float = 1.0) -> None:
        self.king_weight = require_finite(king_weight, "king_weight")
        self.princess_weight = require_finite(princess_weight, "princess_weight")

    def rewards(self, prev: Frames, now: Frames) -> Rewards:
        king, left, right = (now.tower_health - prev.tower_health).transpose(2, 0, 1)
        return lead(self.king_weight * king + self.princess_weight * (left + right))


class TowerHPPotential(PotentialReward):
    """Reward shaping whose potential is own minus enemy tower health. An undamaged tower is 1."""

    def potential(self, frames: Frames) -> Rewards:
        return lead(frames.total_tower_health)


class CrownPotential(PotentialReward):
    """Reward shaping whose potential is a team's crowns minus its enemy's crowns."""

    def potential(self, frames: Frames) -> Rewards:
        return lead(frames.players["crowns"])


@cache_per_catalogue
def _get_card_tables(cards: Sequence[CardInfo]) -> tuple[NDArray[np.bool_], list[int]]:
    """Returns two tables by card id: is-spell flags, and ability costs in elixir thousandths."""
    ability_costs = [1000 * card.button.elixir if card.button else 0 for card in cards]
    return np.array([card.count == 0 for card in cards]), ability_costs


class ElixirTradeReward(BatchReward):
    """Gives the elixir that the enemy lost minus the elixir that the team lost, over `scale`.

    A troop or building counts as lost when it dies or expires, at its fraction of the card's cost.
    A spell counts as lost when it is cast, and an ability when it is activated, unless it is
    refunded. Each play therefore counts exactly once, and units that a spell or another unit spawns
    count as zero. A policy trained on this reward alone does best by never playing a card.

    Raises:
        ValueError: If `scale`, which is in elixir, is not above zero.
    """

    def __init__(self, scale: float = 10.0) -> None:
        if require_finite(scale, "scale") <= 0:
            raise ValueError(f"scale is {scale}, but must be above zero.")
        self.scale = scale

    def unit_value(self, entity: EntityState) -> float:
        """Returns the elixir that counts as lost when the unit `entity` dies."""
        return get_unit_elixir_milli(entity, self._cards or cards()) / 1000

    def rewards(self, prev: Frames, now: Frames) -> Rewards:
        is_spell, _ = _get_card_tables(self._cards or cards())
        card_ids, costs = now.ledger["card_id"], np.maximum(-now.ledger["elixir_milli"], 0)
        # The elixir spent on a spell or an ability counts as lost immediately. In the log of elixir
        # changes, an ability's cost has the card id `EMPTY_CARD`.
        immediate_losses = costs * (is_spell[card_ids] | (card_ids == EMPTY_CARD))
        lost = total_by_seat(len(now), now.ledger, immediate_losses)
        lost += total_by_seat(len(now), now.deaths, now.deaths["elixir_milli"])
        elixir_change = self._sum_refunds(prev, now) - lost
        return lead(elixir_change) / (1000 * self.scale)

    def _sum_refunds(self, prev: Frames, now: Frames) -> Rewards:
        """Returns the refunded ability costs by `[game, team]`, in thousandths of an elixir.

        An elixir grant is a refund if it equals the ability cost of a unit that died a tick before.
        """
        refunds, grants = np.zeros((len(now), 2)), now.ledger[now.ledger["elixir_milli"] > 0]
        if not len(grants):
            return refunds
        _, ability_costs = _get_card_tables(self._cards or cards())
        expected_refunds = {
            (game, team, tick + 1, ability_costs[card])
            for deaths in (prev.deaths, now.deaths)
            for game, team, tick, card in deaths[["game", "team", "tick", "card_id"]].tolist()
            if card != EMPTY_CARD
        }
        for game, team, tick, amount in grants[["game", "team", "tick", "elixir_milli"]].tolist():
            refunds[game, team] += amount * ((game, team, tick, amount) in expected_refunds)
        return refunds


class ElixirLeakPenalty(BatchReward):
    """Gives -1 if a team's elixir is at least `max_milli` both before and after the step.

    `max_milli` is in thousandths of an elixir. `None` means the maximum, 10,000.
    """

    def __init__(self, max_milli: int | None = None) -> None:
        self.max_milli = None if max_milli is None else require_finite(max_milli, "max_milli")

    def rewards(self, prev: Frames, now: Frames) -> Rewards:
        threshold = MAX_ELIXIR_MILLI if self.max_milli is None else self.max_milli
        min_elixir = np.minimum(prev.players["elixir_milli"], now.players["elixir_milli"])
        return np.where(min_elixir >= threshold, -1.0, 0.0)


class IllegalActionPenalty(BatchReward):
    """Gives -1 for each command that the engine rejects. Actions that the mask allows give 0."""

    def rewards(self, prev: Frames, now: Frames) -> Rewards:
        is_rejected = now.plays["status"] != DeployStatus.OK
        return total_by_seat(len(now), now.plays, np.where(is_rejected, -1.0, 0.0))


class PlacementDepthReward(BatchReward):
    """Rewards each card play by its y: `-weight` at the own back edge, `+weight` at the enemy's.

    `Frames.plays` is in engine coordinates, so this reward flips the y of Red's plays.
    """

    def __init__(self, weight: float = 1.0) -> None:
        self.weight = require_finite(weight, "weight")

    def rewards(self, prev: Frames, now: Frames) -> Rewards:
        plays = now.plays[
            (now.plays["status"] == DeployStatus.OK) & (now.plays["hand_slot"] < HAND_SIZE)
        ]
        middle_y = ROWS * TILE // 2
        blue_depth = plays["y"] - middle_y
        depth = np.where(plays["team"] == BLUE, blue_depth, -blue_depth)
        weighted_depth = self.weight * depth
        return total_by_seat(len(now), plays, weighted_depth / middle_y)
