"""Adapters that run the action parsers of all games, and convert to an opponent's action space.

An agent index is `2 * game + team`.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from royalegym.action.base import ActionParser, Masks
from royalegym.action.grid import GridActionParser
from royalegym.action.validation import parse_every_action
from royalegym.core.component import Indices, validate_returned_array
from royalegym.core.component_group import ComponentGroup, FrameCache
from royalegym.protocol import HAND_SIZE, NO_COMMAND, NOOP, DeployCommand, to_own
from royalesim.kernels import Kernel, write_observations
from royalesim.validation import validate_integer


class BatchActionAdapter:
    """Computes engine commands and action masks for a batch of games, with one parser per game."""

    def __init__(self, parsers: Sequence[ActionParser]) -> None:
        self.group = ComponentGroup(parsers)
        self.action_count = int(parsers[0].space.n)
        kernels = {getattr(parser, "mask_kernel", None) for parser in parsers}
        self.kernel: Kernel | None = kernels.pop() if len(kernels) == 1 else None
        """The Rust routine that computes all games' action masks, or `None` if there is none."""
        self._all_agent_indices = np.arange(2 * len(parsers))

    def parse_actions(self, actions: NDArray[np.int64], cache: FrameCache) -> NDArray[np.int32]:
        """Returns the (hand slot, x, y) command for each `actions[game, team]`.

        Raises:
            TypeError: If a parser's `parse` returns neither `None` nor a command of that team.
            ValueError: If a parser's `commands` returns the wrong shape or dtype.
        """
        if batched_parser := self.group.batched_instance:
            commands = batched_parser.commands(actions, cache.frames)
            if self.group.is_built_in:
                return commands
            return validate_returned_array(
                commands, (*actions.shape, 3), "integers", batched_parser, "commands"
            )
        commands = np.full((*actions.shape, 3), NO_COMMAND, np.int32)
        for game, (parser, team_actions) in enumerate(
            zip(self.group.components, actions.tolist(), strict=True)
        ):
            for team, action in enumerate(team_actions):
                command = parser.parse(action, cache.states[game], team)
                if command is None:
                    continue
                if not isinstance(command, DeployCommand) or command.team != team:
                    raise TypeError(
                        f"{self.group.name}.parse returned {command!r} for team {team}, "
                        "but must return None or a DeployCommand of that team."
                    )
                commands[game, team] = [
                    validate_integer(
                        getattr(command, name), f"The {name} from {self.group.name}.parse"
                    )
                    for name in ("hand_slot", "x", "y")
                ]
        return commands

    def compute_masks(
        self, cache: FrameCache, agent_indices: Indices, out: Masks | None = None
    ) -> Masks:
        """Returns one action mask per element of `agent_indices`, written into `out` if given.

        Raises:
            ValueError: If a parser's mask has the wrong shape or dtype, or excludes the no-op.
        """
        out = np.empty((len(agent_indices), self.action_count), np.int8) if out is None else out
        if self.kernel:
            write_observations(cache.frames, agent_indices, [(self.kernel, out)])
            return out
        if batched_parser := self.group.batched_instance:
            out.fill(0)
            batched_parser.fill_masks(cache.frames, agent_indices, out)
        else:
            for row, agent_index in zip(out, agent_indices.tolist(), strict=True):
                game, team = divmod(agent_index, 2)
                parser = self.group.components[game]
                mask = parser.action_mask(cache.states[game], team)
                row[:] = validate_returned_array(mask, row.shape, "integers", parser, "action_mask")
        if not out[:, NOOP].all():
            raise ValueError(
                f"{self.group.name} masked out action 0, the no-op, which must always be legal. "
                "Set mask[0] to 1."
            )
        return out

    def can_act(self, cache: FrameCache) -> NDArray[np.bool_]:
        """Returns a flag per agent, which is false only if the no-op is its only legal action."""
        if batched_parser := self.group.batched_instance:
            return batched_parser.can_act(cache.frames, self._all_agent_indices)
        masks = self.compute_masks(cache, self._all_agent_indices)
        return np.logical_or.reduce(masks[:, 1:], axis=1)


class ResizedActionAdapter:
    """Resizes an env's action masks for an opponent that differs only in having ability actions."""

    kernel = None

    def __init__(self, env_adapter: BatchActionAdapter, action_count: int) -> None:
        self._env_adapter, self.action_count = env_adapter, action_count

    def compute_masks(
        self, cache: FrameCache, agent_indices: Indices, out: Masks | None = None
    ) -> Masks:
        """Returns the env's action masks, truncated or zero-padded to `action_count` columns."""
        out = np.empty((len(agent_indices), self.action_count), np.int8) if out is None else out
        common_count = min(self.action_count, self._env_adapter.action_count)
        env_masks = self._env_adapter.compute_masks(cache, agent_indices)
        out[:, :common_count], out[:, common_count:] = env_masks[:, :common_count], 0
        return out


class TranslatedActionAdapter:
    """Translates masks and actions between an env and an opponent with another placement grid.

    An opponent action is legal if a legal env action plays the same hand slot in its grid cell.
    """

    kernel = None

    def __init__(self, env_adapter: BatchActionAdapter, opponent_parser: GridActionParser) -> None:
        self._env_adapter, self._opponent_parser = env_adapter, opponent_parser
        self.action_count = int(opponent_parser.space.n)
        self._action_map_by_team: dict[int, NDArray[np.int64]] = {}

    def _encode_command(self, command: DeployCommand | None) -> int:
        """Returns the opponent's action for `command`, or the no-op if it has no such action."""
        parser, arena = self._opponent_parser, self._opponent_parser.oracle.arena
        if command is None:
            return NOOP
        if command.hand_slot >= HAND_SIZE:
            return parser.encode_press(command.hand_slot - HAND_SIZE) if parser.n_buttons else NOOP
        x, y = to_own(arena, command.team, command.x, command.y)
        x, y = x * parser.nx // arena.width, y * parser.ny // arena.height
        is_on_grid = command.hand_slot >= 0 and 0 <= x < parser.nx and 0 <= y < parser.ny
        return parser.encode(command.hand_slot, x, y) if is_on_grid else NOOP

    def _get_action_map(self, cache: FrameCache, agent_index: int) -> NDArray[np.int64]:
        """Returns an array that maps each env action index to the opponent's action index.

        It is cached only for a `GridActionParser`, since other parsers may depend on the state.
        """
        game, team = divmod(agent_index, 2)
        env_parser = self._env_adapter.group.components[game]
        if team not in self._action_map_by_team or not isinstance(env_parser, GridActionParser):
            commands = parse_every_action(env_parser, cache.states[game], team)
            self._action_map_by_team[team] = np.array(list(map(self._encode_command, commands)))
        return self._action_map_by_team[team]

    def compute_masks(
        self, cache: FrameCache, agent_indices: Indices, out: Masks | None = None
    ) -> Masks:
        """Returns one mask over the opponent's actions per element of `agent_indices`."""
        out = np.empty((len(agent_indices), self.action_count), np.int8) if out is None else out
        out.fill(0)
        env_masks = self._env_adapter.compute_masks(cache, agent_indices)
        for row, agent_index, env_mask in zip(out, agent_indices.tolist(), env_masks, strict=True):
            row[self._get_action_map(cache, agent_index)[env_mask != 0]] = 1
        return out

    def translate_actions(
        self, cache: FrameCache, agent_indices: Indices, actions: Indices
    ) -> Indices:
        """Maps each opponent action to the first equivalent legal env action, or to the no-op."""
        acting_rows, env_actions = np.flatnonzero(actions), np.full(len(agent_indices), NOOP)
        env_masks = self._env_adapter.compute_masks(cache, agent_indices[acting_rows])
        for row, env_mask in zip(acting_rows, env_masks, strict=True):
            is_equivalent = self._get_action_map(cache, int(agent_indices[row])) == actions[row]
            env_actions[row] = np.argmax(is_equivalent & (env_mask != 0))
        return env_actions


type ActionAdapter = BatchActionAdapter | ResizedActionAdapter | TranslatedActionAdapter
