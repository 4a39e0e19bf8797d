"""The scripted opponents, which are deliberately weak and choose cards from the action mask."""

import math
from abc import abstractmethod
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from royalegym.action import count_ability_actions
from royalegym.core.parameters import parse_integer, parse_number
from royalegym.env.opponent_interface import (
    Actions,
    BatchOpponent,
    CallableOpponent,
    Opponent,
    Player,
    Turn,
    is_opponent,
)
from royalegym.opponents.lookahead import LookaheadOpponent
from royalegym.protocol import HAND_SIZE, NOOP, normalize_name
from royalesim.constants import COLUMNS, ROWS
from royalesim.validation import require_bool

type _PositionValues = NDArray[np.float64]
"""One value for each placement position of a grid action parser."""


class NoopOpponent(BatchOpponent):
    """An opponent that always takes the no-op."""

    def act_batch(self, turn: Turn) -> Actions:
        return np.full(len(turn.seats), NOOP)


class RandomLegalOpponent(BatchOpponent):
    """Takes the no-op with probability `noop_prob`, and otherwise a random legal action.

    An ability activation is as probable as playing a card that is legal on half of the arena.
    """

    def __init__(self, noop_prob: float = 0.9) -> None:
        self.noop_prob = parse_number(noop_prob, "noop_prob", 0, 1)

    def act_batch(self, turn: Turn) -> Actions:
        actions = np.zeros(len(turn.seats), np.int64)
        noop_samples, action_samples = turn.rng.random((2, len(actions)))
        for row in (noop_samples >= self.noop_prob).nonzero()[0].tolist():
            mask = turn.masks[row]
            legal = mask.astype(np.bool_).nonzero()[0][1:]
            first_ability = len(mask) - count_ability_actions(len(mask))
            if len(legal) and legal[-1] >= first_ability:
                ability_weight = first_ability // (2 * HAND_SIZE)
                legal = legal.repeat(np.where(legal < first_ability, 1, ability_weight))
            if len(legal):
                actions[row] = legal[int(action_samples[row] * len(legal))]
        return actions


@cache
def _get_grid_coordinates(position_count: int) -> tuple[_PositionValues, _PositionValues]:
    """Returns the x and y of each grid position, in tiles in the team's own coordinate frame."""
    per_tile = math.isqrt(position_count // (COLUMNS * ROWS))
    if per_tile == 0 or position_count != COLUMNS * ROWS * per_tile**2:
        raise ValueError(
            "This scripted opponent requires the action space of a GridActionParser, but the mask "
            f"has {position_count} positions per hand slot. Use TileActionParser, or the opponent "
            "'random' or 'noop'."
        )
    y, x = (np.indices((ROWS * per_tile, COLUMNS * per_tile)).reshape(2, -1) + 0.5) / per_tile
    return x, y


class _FirstSlotOpponent(BatchOpponent):
    """Plays its first playable card, at the legal position that minimizes `compute_costs`.

    It activates an ability instead if that is legal and the ability's unit is in combat.
    """

    ready = 1
    """The number of cards that must be playable before the opponent plays one."""

    @abstractmethod
    def compute_costs(self, x: _PositionValues, y: _PositionValues) -> _PositionValues:
        """Returns a score for placing a card at each `(x, y)`, in tiles. Lower is better."""

    def act_batch(self, turn: Turn) -> Actions:
        position_count = (turn.masks.shape[1] - 1) // HAND_SIZE
        first_ability = 1 + HAND_SIZE * position_count
        legal = turn.masks[:, 1:first_ability].reshape(-1, HAND_SIZE, position_count) != 0
        playable = legal.any(axis=2)
        actions, (x, y) = np.full(len(legal), NOOP), _get_grid_coordinates(position_count)
        if len(rows := (playable.sum(axis=1) >= self.ready).nonzero()[0]):
            slots = playable[rows].argmax(axis=1)
            costs = np.where(legal[rows, slots], self.compute_costs(x, y), np.inf)
            actions[rows] = 1 + slots * position_count + costs.argmin(axis=1)
        if (abilities := turn.masks[:, first_ability:] != 0).any():
            abilities &= turn.in_a_fight
            ability_actions = first_ability + abilities.argmax(axis=1)
            actions = np.where(abilities.any(axis=1), ability_actions, actions)
        return actions


class FirstAffordableOpponent(_FirstSlotOpponent):
    """Plays its first playable card on the first legal tile."""

    def compute_costs(self, x: _PositionValues, y: _PositionValues) -> _PositionValues:
        return np.zeros_like(x)


class DefendOpponent(_FirstSlotOpponent):
    """Plays its first playable card on the legal tile nearest the center of its own half."""

    def compute_costs(self, x: _PositionValues, y: _PositionValues) -> _PositionValues:
        return (x - 9) ** 2 + (y - 8) ** 2


class PushOpponent(_FirstSlotOpponent):
    """Plays its first playable card as far forward as possible, on the rightmost legal tile.

    With `mirror=True`, it uses the leftmost legal tile.
    """

    def __init__(self, mirror: bool = False) -> None:
        self.mirror = require_bool(mirror, "mirror")

    def compute_costs(self, x: _PositionValues, y: _PositionValues) -> _PositionValues:
        return -100 * y + (x if self.mirror else -x)


class PatientOpponent(PushOpponent):
    """Plays like `PushOpponent`, but only when at least `ready` of its 4 cards are playable."""

    def __init__(self, ready: int = 3, mirror: bool = False) -> None:
        super().__init__(mirror)
        self.ready = parse_integer(ready, "ready", 1, HAND_SIZE)


def ladder() -> list[tuple[str, Opponent]]:
    """Returns the name and a new instance of each scripted opponent."""
    return [
        ("noop", NoopOpponent()),
        ("random", RandomLegalOpponent(noop_prob=0.7)),
        ("first-affordable", FirstAffordableOpponent()),
        ("defend", DefendOpponent()),
        ("push", PushOpponent()),
        ("patient", PatientOpponent()),
    ]


def named_bots() -> list[tuple[str, Opponent]]:
    """Returns the name and a new instance of each scripted opponent, and then of `lookahead`."""
    return [*ladder(), ("lookahead", LookaheadOpponent())]


def resolve_opponent(player: Player) -> Any:
    """Returns the opponent for a name from `named_bots`, a function `fn(obs)`, or an opponent.

    Raises:
        ValueError: If `player` is an unknown name.
        TypeError: If `player` is a class.
    """
    if isinstance(player, str):
        opponents = dict(named_bots())
        if (name := normalize_name(player)) not in opponents:
            raise ValueError(
                f"There is no opponent named {player!r}. "
                f"The built-in opponents are {', '.join(opponents)}."
            )
        return opponents[name]
    if isinstance(player, type):
        raise TypeError(f"{player.__name__} is a class. Pass an instance, {player.__name__}().")
    is_function = callable(player) and not is_opponent(player)
    return CallableOpponent(_IgnoreMaskAdapter(player)) if is_function else player


class _IgnoreMaskAdapter:
    """Adapts `fn(obs)` to the signature `fn(obs, mask)`. Unlike a closure, it can be pickled."""

    def __init__(self, fn: Any) -> None:
        self.fn = fn

    def __call__(self, obs: Any, mask: Any) -> int:
        return int(self.fn(obs))
