"""`Seating`, which runs an opponent for selected agents of a batch of games."""

import copy
import warnings
from typing import Any

import numpy as np
from numpy.random import Generator

from royalegym.action import GridActionParser
from royalegym.action.batch_adapter import TranslatedActionAdapter
from royalegym.core.component import Indices, uses_base_methods
from royalegym.env.batch.game_batch import GameBatch
from royalegym.env.opponent_interface import Actions, BatchOpponent, Turn, is_opponent
from royalesim.validation import validate_integer


def is_batch_opponent(opponent: Any) -> bool:
    """Returns whether `opponent` is called through `act_batch`.

    Returns false for a `BatchOpponent` that overrides `act` or `reset`, so that the override runs.
    """
    if isinstance(opponent, BatchOpponent):
        return uses_base_methods(opponent, BatchOpponent, "act", "reset")
    return hasattr(opponent, "act_batch")


def _create_opponent_parser(opponent: Any, games: GameBatch) -> GridActionParser | None:
    """Returns an action parser with the opponent's grid and abilities, or None for the env's."""
    opponent_parser, components = getattr(opponent, "action_parser", None), games.components[0]
    if not isinstance(opponent_parser, GridActionParser):
        return None
    if not opponent_parser.has_same_grid(env_parser := components.action_parser):
        parser = copy.copy(opponent_parser)
    elif (
        isinstance(env_parser, GridActionParser)
        and opponent_parser.n_buttons != env_parser.n_buttons
    ):
        parser = env_parser.with_buttons(opponent_parser.n_buttons > 0)
    else:
        return None
    parser.bind(components.engine)
    return parser


class Seating:
    """Runs `opponent` for any agents of `games`, which is an env's `games` attribute.

    The `seats` arguments are arrays of agent indices, `2 * game + team`.

    Raises:
        TypeError: If `opponent` has no `act`, `act_on_view` or `act_batch` method.
    """

    def __init__(self, opponent: Any, games: GameBatch) -> None:
        if not is_opponent(opponent):
            raise TypeError(
                f"The value {opponent!r} is not an opponent. "
                "Pass an object with a method act(obs, mask, rng)."
            )
        self.opponent = opponent
        self._games = games
        self._is_batched = is_batch_opponent(opponent)
        components, parser = games.components[0], _create_opponent_parser(opponent, games)
        if hasattr(opponent, "bind"):
            opponent.bind(components.engine, parser or components.action_parser)
        builder = getattr(opponent, "obs_builder", None)
        self.observer = games.add_observer(builder, parser) if builder or parser else games.observer
        self._instances_by_agent: dict[int, Any] = {}
        opponent_parser = getattr(opponent, "action_parser", None)
        self._checks_missing_abilities = (
            isinstance(opponent_parser, GridActionParser)
            and opponent_parser.ability_buttons is None
        )

    def leave(self) -> None:
        """Removes the opponent's observation builders from the env, after its last action."""
        if self.observer is not self._games.observer:
            self._games.remove_observer(self.observer)

    def _get_instance(self, agent: int) -> Any:
        """Returns the copy of the opponent for `agent`, or the opponent itself in a single game."""
        if len(self._games) == 1:
            return self.opponent
        if agent not in self._instances_by_agent:
            self._instances_by_agent[agent] = copy.deepcopy(self.opponent)
        return self._instances_by_agent[agent]

    def reset(self, seats: Indices) -> None:
        """Notifies the opponent that the agents `seats` are starting a battle."""
        if self._is_batched:
            getattr(self.opponent, "reset_seats", lambda seats: None)(seats)
        elif hasattr(self.opponent, "reset"):
            for agent in seats.tolist():
                self._get_instance(agent).reset()

    def act(self, seats: Indices, rng: Generator) -> Actions:
        """Returns the opponent's action for each of `seats`, in the env's action space.

        Raises:
            ValueError: If the opponent does not return one integer in its action space per agent.
        """
        turn = Turn(seats, rng, self._games, self.observer)
        if self._is_batched:
            actions = np.asarray(self.opponent.act_batch(turn))
        else:
            actions = np.array([self._request_action(turn, row) for row in range(len(seats))])
        if not len(seats):
            return np.zeros(0, np.int64)
        if self._checks_missing_abilities:
            self._warn_of_missing_abilities(seats)
        adapter = self.observer.action_adapter
        if isinstance(adapter, TranslatedActionAdapter):
            self._validate_actions(actions, seats, adapter.action_count)
            return adapter.translate_actions(self._games.current, seats, actions)
        self._validate_actions(actions, seats, self._games.action_adapter.action_count)
        return actions

    def _validate_actions(self, actions: Actions, seats: Indices, action_count: int) -> None:
        name = type(self.opponent).__name__
        if actions.shape != seats.shape or actions.dtype.kind not in "iu":
            raise ValueError(
                f"The opponent {name} returned {actions!r}, but must return one integer action "
                f"per agent ({len(seats)} in total)."
            )
        values = actions.tolist()
        for action in (min(values), max(values)):
            validate_integer(action, f"An action of {name}", 0, action_count - 1)

    def _warn_of_missing_abilities(self, seats: Indices) -> None:
        if self._games.current.frames.players["buttons"].reshape(-1)[seats].any():
            self._checks_missing_abilities = False
            warnings.warn(
                f"{type(self.opponent).__name__} was made without ability buttons, so it plays its "
                "deck's heroes and champions without their abilities. Create or train it with an "
                "action parser that has ability_buttons=True.",
                UserWarning,
                stacklevel=3,
            )

    def _request_action(self, turn: Turn, row: int) -> Any:
        agent = int(turn.seats[row])
        instance = self._get_instance(agent)
        if hasattr(instance, "act_on_view"):
            return instance.act_on_view(turn.views[row], agent % 2, turn.masks[row], turn.rng)
        obs = {key: rows[row] for key, rows in turn.obs.items()}
        return instance.act(obs, obs["action_mask"], turn.rng)
