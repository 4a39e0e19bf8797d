"""Base classes for action parsers."""

from abc import ABC, abstractmethod

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from royalegym.core.component import BatchedComponent, Component, Indices
from royalegym.protocol import (
    NO_COMMAND,
    BattleState,
    DeployCommand,
    Engine,
    Frames,
)
from royalesim.validation import validate_integer

type Masks = NDArray[np.int8]
"""One action mask or a batch of them. The last axis is the action: 1 is legal and 0 is illegal."""


class ActionParser(Component, ABC):
    """Base class for a discrete action space, in which action 0 must be the no-op.

    A subclass implements `space`, `action_mask` and `parse`. Each game has a separate instance,
    which both teams use. `BatchActionParser` is faster.
    """

    ability_buttons: bool | None = None
    """Whether the parser has actions that activate hero and champion abilities.

    `False` declares that abilities are omitted on purpose, and `None` leaves it unspecified.
    """

    @property
    @abstractmethod
    def space(self) -> spaces.Discrete[np.int64]:
        """The action space, which is the same for both teams and constant after `bind`."""

    def bind(self, engine: Engine) -> None:
        """Lets the parser read constants, such as `engine.arena()`, before the first episode."""

    @abstractmethod
    def action_mask(self, state: BattleState, team: int) -> Masks:
        """Returns the legal actions of `team` (0 for Blue, 1 for Red) in `state`.

        The env calls it for each observation and may call it again, so it must not modify state.

        Returns:
            An int8 array of shape `(space.n,)`, with 1 for each action whose command the engine
            would accept. Element 0 must be 1.
        """

    @abstractmethod
    def parse(self, action: int, state: BattleState, team: int) -> DeployCommand | None:
        """Returns the engine command for `action`, or `None` for the no-op.

        The env calls it for each team on every env step, even if the mask excludes `action`.

        Args:
            action: An index from 0 to `space.n - 1`.
            state: The state before the step.
            team: 0 for Blue or 1 for Red. The command must have this team, and a position in engine
                coordinates (see `to_engine`).
        """

    def mask_plane_shape(self) -> tuple[int, ...] | None:
        """Returns the grid shape of the card-play actions, or `None` if they do not form a grid.

        The `mask_planes` observation is `mask[1 : 1 + prod(shape)]`, reshaped to this shape.
        """
        return None


class BatchActionParser(BatchedComponent, ActionParser):
    """Base class for a vectorized parser. A subclass implements `space`, `commands`, `fill_masks`.

    One instance handles all games of a batch. If a subclass overrides `action_mask`, `parse` or
    `reset`, the env calls those per game instead, which is slower.
    """

    scalar_methods = ("action_mask", "parse", "reset")

    @abstractmethod
    def commands(self, actions: NDArray[np.int64], frames: Frames) -> NDArray[np.int32]:
        """Converts both teams' actions in all games to commands. The env calls it once per step.

        Args:
            actions: Action indices of shape `(len(frames), 2)`, indexed by `[game, team]`.
            frames: The state of all games before the step.

        Returns:
            An integer array of shape `(len(frames), 2, 3)`, whose last axis is (hand slot, x, y)
            in engine coordinates. The hand slot is `NO_COMMAND` for the no-op, and `HAND_SIZE + k`
            to activate ability `k`.
        """

    @abstractmethod
    def fill_masks(self, frames: Frames, seats: Indices, out: Masks) -> None:
        """Sets `out[i, action]` to 1 for each action that is legal for agent `seats[i]`.

        The env calls it whenever it needs masks, possibly for only some of the agents.

        Args:
            frames: The current state of all games.
            seats: Agent indices, each `2 * game + team`.
            out: A zeroed int8 array of shape `(len(seats), space.n)`. Column 0 must be set to 1.
        """

    def can_act(self, frames: Frames, seats: Indices) -> NDArray[np.bool_]:
        """Returns a flag per agent, which is false only if the no-op is its only legal action.

        `seats` holds agent indices, each `2 * game + team`.
        The default implementation computes full masks. A subclass may use a cheaper test.
        """
        masks = np.zeros((len(seats), int(self.space.n)), np.int8)
        self.fill_masks(frames, seats, masks)
        return np.logical_or.reduce(masks[:, 1:], axis=1)

    def action_mask(self, state: BattleState, team: int) -> Masks:
        masks = np.zeros((1, int(self.space.n)), np.int8)
        agent_indices = np.array([validate_integer(team, "team", 0, 1)])
        self.fill_masks(self._get_frames(state), agent_indices, masks)
        return masks.reshape(-1)

    def parse(self, action: int, state: BattleState, team: int) -> DeployCommand | None:
        actions = np.zeros((1, 2), np.int64)
        actions[0, team] = validate_integer(action, "action", 0, int(self.space.n) - 1)
        slot, x, y = self.commands(actions, self._get_frames(state))[0, team].tolist()
        return None if slot == NO_COMMAND else DeployCommand(team, slot, x, y)
