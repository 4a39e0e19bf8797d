"""The interface of an opponent.

An opponent is an object with a method `act(obs, mask, rng)`. These members are optional:

- `obs_builder`: builds the opponent's observations in place of the env's builder.
- `action_parser`: if it is a `GridActionParser`, the opponent's masks and actions use its grid.
- `bind(engine, action_parser)`: called when the opponent joins an env. It may raise an error.
- `reset()`: called when a battle starts. In a batch, each agent gets a copy of the opponent.
- `act_on_view(view, team, mask, rng)`: called instead of `act`, with the state visible to `team`.
- `act_batch(turn)`: called instead of either, once for all its agents. See `BatchOpponent`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from royalegym.action import Masks
from royalegym.core.component import Indices
from royalegym.env.batch.game_batch import GameBatch
from royalegym.env.batch.observation_batcher import ObservationBatcher
from royalegym.env.search import Search
from royalegym.obs import Obs, ObsBuilder, fair_view
from royalegym.protocol import BUTTONS, NOOP, STATUS_UNSPENT, BattleState

type Actions = NDArray[np.int64]


class Opponent(Protocol):
    """The minimal interface of an opponent."""

    def act(self, obs: Obs, mask: Masks, rng: Generator) -> int:
        """Returns an action that `mask` allows.

        Use `rng` as the only source of randomness, so that a seed reproduces the battle.
        """


type Player = str | Opponent | Callable[..., int]
"""An opponent, its name, or a function `fn(obs)` that returns an action."""


class Turn:
    """The inputs of one decision for a batch of agents. Row `i` of each array is for `seats[i]`.

    Each property is computed on first access.
    """

    def __init__(
        self, seats: Indices, rng: Generator, games: GameBatch, observer: ObservationBatcher
    ) -> None:
        self.seats = seats
        """The agent index of each row, which is `2 * game + team`."""
        self.rng = rng
        self._games = games
        self._observer = observer

    @cached_property
    def obs(self) -> Obs:
        """The agents' observations, with one row per agent under each key."""
        return self._observer.observe(self._games.current, self.seats)

    @cached_property
    def masks(self) -> Masks:
        """The agents' action masks. Reading them does not build the observations."""
        if "obs" in vars(self):
            return self.obs["action_mask"]
        return self._observer.action_adapter.compute_masks(self._games.current, self.seats)

    @cached_property
    def enemy_played(self) -> NDArray[np.bool_]:
        """Whether each agent's enemy played a card during the latest env step."""
        return self._games.get_enemy_played()[self.seats]

    @cached_property
    def in_a_fight(self) -> NDArray[np.bool_]:
        """Whether each ability's hero or champion is attacking or damaged, by `[row, ability]`."""
        frames = self._games.current.frames
        units = frames.entities
        is_in_combat = (units["attack_phase"] > 0) | (units["hp"] < units["max_hp"])
        units = units[is_in_combat & (np.maximum(units["status_flags"], 0) & STATUS_UNSPENT > 0)]
        agents = 2 * units["game"] + units["team"]
        ability_cards = frames.players["ability_card"].reshape(-1, BUTTONS)
        in_combat = np.zeros((2 * len(frames), BUTTONS), np.bool_)
        np.logical_or.at(in_combat, agents, ability_cards[agents] == units["card_id"][:, None])
        return in_combat[self.seats]

    @cached_property
    def views(self) -> list[BattleState]:
        """Each agent's battle state, without the information that is hidden from its team."""
        frames = self._games.current.frames
        return [fair_view(frames.state(agent // 2), agent % 2) for agent in self.seats.tolist()]

    def search(self, rows: ArrayLike | None = None) -> Search:
        """Returns battle copies for the agents `rows` to simulate, with hidden state resampled.

        `rows` holds indices into `seats`, may repeat an index, and defaults to every row.
        """
        seats = self.seats if rows is None else self.seats[np.ravel(rows)]
        return Search(self._games, seats, self.rng)


class _SingleObservationTurn(Turn):
    """The decision inputs for a direct `BatchOpponent.act` call: one observation, and no env."""

    def __init__(self, obs: Obs, mask: Masks, rng: Generator) -> None:
        self.seats, self.rng, self.masks = np.zeros(1, np.int64), rng, np.asarray(mask)[None]
        self.obs = {key: np.asarray(value)[None] for key, value in (obs or {}).items()}
        self.enemy_played = np.zeros(1, np.bool_)
        self.in_a_fight = np.ones((1, BUTTONS), np.bool_)

    @cached_property
    def views(self) -> list[BattleState]:
        raise _create_missing_battle_error("turn.views")

    def search(self, rows: ArrayLike | None = None) -> Search:
        raise _create_missing_battle_error("turn.search()")


def _create_missing_battle_error(member: str) -> TypeError:
    return TypeError(
        f"{member} requires a battle, but act() receives only an observation. "
        "Pass the opponent to an env, evaluate() or Seating, which call act_batch()."
    )


class BatchOpponent(ABC):
    """The base class of an opponent that acts for many agents in one call, which is fastest.

    A subclass implements `act_batch`. One instance serves all the agents that it controls.
    """

    obs_builder: ObsBuilder | None = None

    def reset_seats(self, seats: Indices) -> None:
        """Called when the agents `seats` start a battle. Override it to reset per-agent state."""

    @abstractmethod
    def act_batch(self, turn: Turn) -> Actions:
        """Returns one action for each agent in `turn.seats`."""

    def reset(self) -> None:
        """Resets the opponent's state for agent index 0, which direct calls to `act` use."""
        self.reset_seats(np.zeros(1, np.int64))

    def act(self, obs: Obs, mask: Masks, rng: Generator) -> int:
        """Returns the action for one observation, by calling `act_batch` on a batch of one."""
        return int(self.act_batch(_SingleObservationTurn(obs, mask, rng))[0])


class CallableOpponent:
    """An opponent that calls the function `fn(obs, mask)`."""

    def __init__(self, fn: Callable[[Obs, Masks], int]) -> None:
        self.fn = fn

    def act(self, obs: Obs, mask: Masks, rng: Generator) -> int:
        """Returns `fn(obs, mask)`, or the no-op if that action is illegal."""
        action = int(self.fn(obs, mask))
        return action if 0 <= action < len(mask) and mask[action] else NOOP


def is_opponent(value: Any) -> bool:
    """Returns whether `value` has an `act`, `act_on_view` or `act_batch` attribute."""
    return any(hasattr(value, name) for name in ("act", "act_on_view", "act_batch"))
