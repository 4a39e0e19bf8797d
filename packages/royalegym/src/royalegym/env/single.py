"""A Gymnasium env in which the caller controls one team, and an opponent controls the other."""

import inspect
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from royalegym.env.opponent_interface import Player
from royalegym.env.opponent_runner import Seating
from royalegym.env.ownership import ComponentOwner, copy_parts
from royalegym.env.parallel import ClashParallelEnv
from royalegym.obs import Obs
from royalegym.plugins import find_opponent
from royalegym.protocol import AGENTS, parse_team

_ASSIGNED_GENERATOR_SEED = -1
"""The value of Gymnasium's `np_random_seed` when a user has set `np_random` directly."""


def _can_have_owner(player: Player | None) -> bool:
    """Returns whether `player` is an opponent instance, and not a name, class or function."""
    return not (isinstance(player, str | type | None) or inspect.isroutine(player))


class ClashGymEnv(gymnasium.Env[Obs, np.int64]):
    """A single-agent env. It wraps a `ClashParallelEnv`, which is the attribute `parallel`.

    If another env already uses the `opponent` instance, this env uses a copy of it.

    Args:
        agent: The team that the caller controls: "blue" or "red".
        opponent: An opponent, its name, or a function `fn(obs)`. With `None`, the other team
            never plays.
        render_mode: "ansi", "rgb_array" or `None`.
        **parallel_kwargs: The arguments of `ClashParallelEnv`.
    """

    metadata = ClashParallelEnv.metadata

    def __init__(
        self,
        agent: str = "blue",
        opponent: Player | None = None,
        render_mode: str | None = None,
        **parallel_kwargs: Any,
    ) -> None:
        team = parse_team(agent)
        self.agent, self._enemy_agent = AGENTS[team], AGENTS[1 - team]
        self._enemy_indices = np.array([1 - team])
        self.parallel = ClashParallelEnv(render_mode=render_mode, **parallel_kwargs)
        self._owner = ComponentOwner()
        self._owned_opponents: list[Any] = []
        self._seating: Seating | None = None
        self._deferred_opponent = opponent
        # Two envs must not share an `opponent` instance. Delay copying it until its first use,
        # because the copy is unnecessary if the other env has been freed by then.
        if not (hasattr(opponent, "__dict__") and self._owner.find_foreign_ids([opponent])):
            try:
                self._set_opponent(opponent)
            except Exception:
                self.parallel.close()
                raise
        # Share one `metadata` dict with the wrapped parallel env, so that `render_fps` follows its
        # `decision_ms`. A subclass's `metadata` entries are merged into that dict.
        metadata = self.parallel.metadata
        metadata.update(self.metadata, render_fps=metadata["render_fps"])
        self.metadata = metadata
        self.render_mode = render_mode
        self.observation_space: Any = self.parallel.observation_space(agent)
        self.action_space = self.parallel.action_space(agent)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._owner.set_components(self._owned_opponents)

    @property
    def decision_ms(self) -> int:
        """The game time of one step, in milliseconds."""
        return self.parallel.decision_ms

    @decision_ms.setter
    def decision_ms(self, decision_ms: int) -> None:
        self.parallel.decision_ms = decision_ms

    @property
    def opponent(self) -> Any:
        """The opponent that controls the other team. It can be assigned between episodes."""
        return self._get_seating().opponent

    @opponent.setter
    def opponent(self, player: Player | None) -> None:
        self._set_opponent(player)

    def _get_seating(self) -> Seating:
        return self._seating or self._set_opponent(self._deferred_opponent)

    def _set_opponent(self, player: Player | None) -> Seating:
        if can_have_owner := _can_have_owner(player):
            copies = copy_parts({"opponent": player}, self._owner.find_foreign_ids([player]))
            player = copies.get("opponent", player)
        opponent = find_opponent("noop" if player is None else player)
        seating = Seating(opponent, self.parallel.games)
        if self._seating is not None:
            self._seating.leave()
        self._seating, self._deferred_opponent = seating, None
        self._owned_opponents = [opponent, player] if can_have_owner else [opponent]
        self._owner.set_components(self._owned_opponents)
        return seating

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Obs, dict[str, Any]]:
        """Starts an episode. `seed` and `options` are those of `ClashParallelEnv.reset`."""
        seating = self._get_seating()
        options = {**(options or {}), "mask_only": [self._enemy_agent]}
        obs, infos = self.parallel.reset(seed, options)
        is_assigned = self._np_random_seed == _ASSIGNED_GENERATOR_SEED
        if seed is not None:
            super().reset(seed=int(seed))
            # Give the opponent a child random generator. Otherwise it would draw the same numbers
            # as the generator that sets up the battle, which has the same `seed`.
            self._np_random = self.np_random.spawn(1)[0]
        elif not self.parallel.components.is_seeded and not is_assigned:
            # If the env was never seeded, discard the opponent's random generator. Gymnasium then
            # creates one from OS entropy, so the opponents in copies of this env act differently.
            self._np_random = self._np_random_seed = None
        seating.reset(self._enemy_indices)
        return obs[self.agent], infos[self.agent]

    def step(self, action: np.int64 | int) -> tuple[Obs, float, bool, bool, dict[str, Any]]:
        """Applies `action` and the opponent's action, and advances the battle by `decision_ms`.

        Returns:
            The observation, reward, terminated flag, truncated flag and info of `agent`. The info
            also has `opponent_deploy_status`.
        """
        enemy_action = self._get_seating().act(self._enemy_indices, self.np_random).item()
        actions: dict[str, Any] = {self.agent: action, self._enemy_agent: enemy_action}
        obs, rewards, terminated, truncated, infos = self.parallel.step(actions)
        enemy_status = infos[self._enemy_agent]["deploy_status"]
        return (
            obs[self.agent],
            rewards[self.agent],
            terminated[self.agent],
            truncated[self.agent],
            infos[self.agent] | {"opponent_deploy_status": enemy_status},
        )

    def action_masks(self) -> NDArray[np.bool_]:
        """Returns the boolean mask of the legal actions, which sb3-contrib's MaskablePPO reads."""
        return self.parallel.action_masks(self.agent)

    def close(self) -> None:
        """Releases the env's components and its opponent, so that another env can use them."""
        self._owner.set_components(())
        self.parallel.close()

    def render(self) -> Any:
        """Returns the result of `ClashParallelEnv.render`."""
        return self.parallel.render()
