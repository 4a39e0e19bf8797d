"""A Gymnasium vector env in which the caller controls both teams of many battles."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from royalegym.core.component import uses_base_methods
from royalegym.done_condition import Flags
from royalegym.env.batch.game_batch import EpisodeStart, GameBatch, get_deploy_statuses
from royalegym.env.batch.serialization import BatchState, capture_batch_state, restore_batch_state
from royalegym.env.listener import EpisodeListener
from royalegym.env.parallel import ClashParallelEnv
from royalegym.obs import Obs
from royalegym.plugins import create_default_publisher
from royalegym.protocol import NO_COMMAND, Frames
from royalesim.battle import MAX_GAMES
from royalesim.validation import validate_integer

type EnvFn = Callable[[], ClashParallelEnv]
type Infos = dict[str, Any]


def _get_space_shapes(env: ClashParallelEnv) -> tuple[Any, ...]:
    layouts = getattr(env.obs_builder, "layouts", {}).values()
    return int(env.action_parser.space.n), *(layout.shape for layout in layouts)


def _validate_envs(envs: Sequence[ClashParallelEnv]) -> None:
    for env in envs:
        if not isinstance(env, ClashParallelEnv):
            raise TypeError(f"env_fn returned {env!r}, but must return a ClashParallelEnv.")
    if len(set(map(id, envs))) < len(envs):
        raise ValueError("env_fn returned the same env twice, but must create a new env per call.")
    for method_name in ("step", "reset"):
        if not uses_base_methods(envs[0], ClashParallelEnv, method_name):
            raise TypeError(
                f"The env class {type(envs[0]).__name__} overrides {method_name}, "
                "which a vector env does not call. "
                "Move the change into a component, such as a reward function or a state mutator."
            )
    if len(set(map(_get_space_shapes, envs))) > 1:
        raise ValueError(
            "env_fn returned envs with different spaces, which happens if only some decks have "
            "champions, heroes or evolutions. Pass every env an obs_builder and an action_parser "
            "with the same settings, and set the parser's ability_buttons."
        )


def make_games(
    count: int, env_fn: EnvFn, threads: int | None = None
) -> tuple[GameBatch, list[ClashParallelEnv]]:
    """Calls `env_fn` `count` times, and returns a batch that steps the envs, and the envs.

    Raises:
        TypeError: `env_fn` does not return a `ClashParallelEnv`, or returns a subclass that
            overrides `step` or `reset`.
        ValueError: `count` is out of range, or the envs are not distinct or have different spaces.
    """
    if not callable(env_fn):
        raise TypeError(f"env_fn is {env_fn!r}, but must be a function that returns an env.")
    envs = [env_fn() for _ in range(validate_integer(count, "num_games", 1, MAX_GAMES))]
    _validate_envs(envs)
    components = [env.components for env in envs]
    if len(envs) > 1:
        for game in components:
            game.acquire_deferred_components()
        for game in components:
            game.detach_shared_components()
    for env in envs[1:]:
        env.viser = None
    games = GameBatch(components, threads)
    for index, env in enumerate(envs):
        env.games, env.game = games, index
    return games, envs


class ClashSelfPlayVecEnv(VectorEnv[Obs, NDArray[np.int64], NDArray[Any]]):
    """A vector env with two slots per game: slot `2 * i` is game `i`'s Blue, `2 * i + 1` its Red.

    A game that ends is reset within the same step. Its last observation and info are then in
    `infos["final_obs"]` and `infos["final_info"]`, at the slots where `infos["_final_obs"]` is set.

    Args:
        num_games: The number of games.
        env_fn: A function that returns a new `ClashParallelEnv`. It is called once per game.
        viser: The `ViserPublisher` that streams game 0, or `None`. "env" selects that game's own
            publisher or, if it has none, the one that the variable `ROYALEVISER` configures.
        autoreset_seed_fn: A function `fn(game, ordinal)` that returns the seed of each episode,
            so that any episode can be reproduced.
        copy: If false, each call overwrites the previous call's observations, which is faster.
        threads: The number of threads, or `None` for one per core. It never changes a result.
    """

    def __init__(
        self,
        num_games: int,
        env_fn: EnvFn = ClashParallelEnv,
        *,
        viser: EpisodeListener | Literal["env"] | None = "env",
        autoreset_seed_fn: Callable[[int, int], int] | None = None,
        copy: bool = True,
        threads: int | None = None,
    ) -> None:
        self.games, self.envs = make_games(num_games, env_fn, threads)
        self._default_publisher = None
        if viser != "env":
            self.envs[0].viser = viser
        elif self.viser is None:
            self.envs[0].viser = self._default_publisher = create_default_publisher()
        self.num_games = len(self.envs)
        self.num_envs = 2 * self.num_games
        self.autoreset_seed_fn = autoreset_seed_fn
        self.copy = copy
        self.metadata = self.envs[0].metadata
        self.metadata["autoreset_mode"] = AutoresetMode.SAME_STEP
        self.render_mode = self.envs[0].render_mode
        self.single_observation_space = self.envs[0].observation_space()
        self.single_action_space = self.envs[0].action_space()
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._all_slots_mask = np.ones(self.num_envs, np.bool_)
        self._ordinals = [0] * self.num_games
        self.alternates_decks = False
        """Whether Blue and Red exchange decks in every second episode of each game."""

    @cached_property
    def observation_space(self) -> spaces.Space[Any]:  # type: ignore[override]
        """The space of a batch of observations."""
        # Build the batched observation space on first access, because its bounds take twice the
        # memory of the observations.
        return batch_space(self.single_observation_space, self.num_envs)

    @property
    def viser(self) -> Any:
        """The `ViserPublisher` that streams game 0, or `None`."""
        return self.envs[0].viser

    def close_extras(self, **kwargs: Any) -> None:
        """Closes each game's env, and the `ViserPublisher` if this vector env created it."""
        self.call("close")
        if self._default_publisher is not None:
            self._default_publisher.close()

    @property
    def frames(self) -> Frames:
        """The current state of every game, including the information hidden from the agents."""
        return self.games.current.frames

    @property
    def episode_ordinals(self) -> list[int]:
        """The number of episodes that each game has started."""
        return list(self._ordinals)

    def set_episode_ordinals(self, ordinals: Sequence[int]) -> None:
        """Restores each game's count of started episodes from a checkpoint. Call before `reset`.

        Raises:
            ValueError: `ordinals` does not have one non-negative integer per game.
        """
        if len(ordinals) != self.num_games:
            raise ValueError(
                f"set_episode_ordinals got {len(ordinals)} episode counts for {self.num_games} "
                "games. Pass one count of started episodes per game."
            )
        self._ordinals = [validate_integer(ordinal, "An ordinal", 0, 2**63) for ordinal in ordinals]

    def get_state(self) -> BatchState:
        """Returns each game's battle, elixir and cycle tracking, counters and random generator."""
        return capture_batch_state(self.games, self.episode_ordinals)

    def set_state(self, state: BatchState) -> None:
        """Restores a `state` from `get_state`, so that every game continues exactly.

        Raises:
            ValueError: `state` has another number of games, or other stateful components.
        """
        restore_batch_state(self.games, state)
        self.set_episode_ordinals(state.ordinals)

    def _should_swap_decks(self, game: int, ordinal: int) -> bool:
        return self.alternates_decks and (game + ordinal) % 2 == 1

    def has_swapped_decks(self, games: Iterable[int]) -> list[bool]:
        """Returns, for each of `games`, whether Blue and Red have swapped decks this episode."""
        return [self._should_swap_decks(game, self._ordinals[game] - 1) for game in games]

    def _reset_games(
        self, seeds_by_game: dict[int, int | None], options: dict[str, Any] | None = None
    ) -> None:
        starts = {}
        for game, seed in seeds_by_game.items():
            if seed is None and self.autoreset_seed_fn is not None:
                seed = self.autoreset_seed_fn(game, self._ordinals[game])
            start = EpisodeStart.from_reset_arguments(seed, options)
            swaps_decks = self._should_swap_decks(game, self._ordinals[game])
            starts[game] = start._replace(swaps_decks=swaps_decks)
        self.games.reset(starts)
        for game in starts:
            self._ordinals[game] += 1

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Obs, Infos]:
        """Starts an episode in every game, and returns the observations and infos of all agents.

        Args:
            seed: One seed per game, or an integer, which gives game `i` the seed `seed + i`.
            options: May have a `setup`, a `snapshot` or `max_ticks`, as in
                `ClashParallelEnv.reset`. With `reset_mask`, which has one flag per slot, only the
                games that have a flagged slot are reset.

        Raises:
            ValueError: `seed` or `reset_mask` has the wrong length.
        """
        if seed is None:
            seeds: Sequence[int | None] = [None] * self.num_games
        elif isinstance(seed, int | np.integer):
            seeds = range(seed, seed + self.num_games)
        elif len(seeds := seed) != self.num_games:
            raise ValueError(
                f"There are {len(seeds)} seeds for {self.num_games} games. "
                "Pass reset() one seed per game, or a single integer."
            )
        games: Sequence[int] = range(self.num_games)
        if (reset_mask := (options or {}).get("reset_mask")) is not None:
            if np.shape(reset_mask) != (self.num_envs,):
                raise ValueError(
                    f"reset_mask has shape {np.shape(reset_mask)}, "
                    f"but must have a flag for each of {self.num_envs} slots (two agents per game)."
                )
            games = np.unique(np.flatnonzero(reset_mask) // 2).tolist()
        self._reset_games({game: seeds[game] for game in games}, options)
        infos = self._build_infos(np.full(self.num_envs, NO_COMMAND))
        self._add_start_seats(infos, games)
        return self.observe(), infos

    def step(self, actions: ArrayLike) -> tuple[Obs, NDArray[np.float64], Flags, Flags, Infos]:
        """Steps every game, and returns observations, rewards, terminated, truncated and infos."""
        result = self.advance(actions)
        return self.observe(), *result

    def advance(self, actions: ArrayLike) -> tuple[NDArray[np.float64], Flags, Flags, Infos]:
        """Steps every game with `actions`, one per agent, without building observations.

        Returns:
            The rewards, terminated flags, truncated flags and infos of all agents.

        Raises:
            ValueError: `actions` has the wrong size or dtype, or an action is out of range.
        """
        games = self.games
        rewards, terminated, truncated = games.step(games.validate_actions(actions))
        statuses = get_deploy_statuses(self.frames)
        infos: Infos = {}
        if self.envs[0].log_reward_terms:
            for name, values in games.rewards.latest_terms.items():
                self._add_info_array(infos, f"reward/{name}", values.reshape(-1).copy())
        if len(ended_games := (terminated | truncated).nonzero()[0]):
            slots = games.seats.reshape(-1, 2)[ended_games].reshape(-1)
            self._add_final_infos(infos, slots, statuses)
            self._reset_games(dict.fromkeys(ended_games.tolist()))
            self._add_start_seats(infos, ended_games.tolist())
            statuses[slots] = NO_COMMAND
        infos |= self._build_infos(statuses)
        return (
            rewards.astype(np.float64).reshape(-1),
            terminated.repeat(2),
            truncated.repeat(2),
            infos,
        )

    def observe(self, slots: ArrayLike | None = None) -> Obs:
        """Returns the observations of the agents `slots`, in order, or of all agents if `None`.

        `slots` is a list of agent indices, `2 * game + team`, or a boolean mask over them.
        """
        agent_indices = self.games.seats
        if slots is not None:
            agent_indices = agent_indices[np.ravel(slots)] if np.size(slots) else agent_indices[:0]
        return self.games.observer.observe(self.games.current, agent_indices, reuse=not self.copy)

    def can_act(self) -> Flags:
        """Returns, for each agent, whether it has a legal action other than the no-op.

        An agent that can only take the no-op needs no observation.
        """
        return self.games.action_adapter.can_act(self.games.current)

    def action_masks(self) -> NDArray[np.bool_]:
        """Returns a boolean `[agent, action]` array that is true for each legal action."""
        games = self.games
        return games.action_adapter.compute_masks(games.current, games.seats).astype(np.bool_)

    def _add_info_array(self, infos: Infos, key: str, values: NDArray[Any]) -> None:
        infos[key], infos[f"_{key}"] = values, self._all_slots_mask.copy()

    def _build_infos(self, statuses: NDArray[np.int64]) -> Infos:
        infos: Infos = {}
        self._add_info_array(infos, "tick", self.frames.games["tick"].repeat(2).astype(np.int64))
        self._add_info_array(infos, "deploy_status", statuses)
        dropped_counts = self.games.observer.count_dropped_entities(self.games.current)
        if dropped_counts is not None:
            self._add_info_array(infos, "entities_dropped", dropped_counts)
        return infos

    def _add_final_infos(
        self, infos: Infos, slots: NDArray[np.int64], statuses: NDArray[np.int64]
    ) -> None:
        obs = self.games.observer.observe(self.games.current, slots)
        ticks = self.frames.games["tick"]
        final_obs, final_info = np.full(self.num_envs, None), dict[str, Any]()
        for row, slot in enumerate(slots.tolist()):
            game, team = divmod(slot, 2)
            info: Infos = {"tick": int(ticks[game]), "deploy_status": int(statuses[slot])}
            if self.envs[0].log_reward_terms:
                info |= self.games.get_reward_info(game, team)
            info |= self.games.episodes.get_final_info(self.frames, game, team)
            final_obs[slot] = {key: rows[row] for key, rows in obs.items()}
            self._add_slot_info(final_info, info, slot)
        has_ended = final_info["_tick"]
        infos |= {"final_obs": final_obs, "_final_obs": has_ended.copy()}
        infos |= {"final_info": final_info, "_final_info": has_ended.copy()}

    def _add_slot_info(self, infos: Infos, info: Infos, slot: int) -> None:
        """Writes one agent's `info` into the batched `infos` arrays, at index `slot`.

        Gymnasium's `_add_info` does the same, but allocates an array per key on every call.
        """
        for key, value in info.items():
            if key not in infos:
                infos[key] = (
                    np.full(self.num_envs, None)
                    if isinstance(value, str)
                    else np.zeros(self.num_envs, type(value))
                )
                infos[f"_{key}"] = np.zeros(self.num_envs, np.bool_)
            infos[key][slot], infos[f"_{key}"][slot] = value, True

    def _add_start_seats(self, infos: Infos, games: Sequence[int]) -> None:
        for game in games:
            if (snapshot := self.games.episodes.snapshots[game]) and snapshot.seat is not None:
                for slot in (2 * game, 2 * game + 1):
                    self._add_slot_info(infos, {"start_seat": snapshot.seat}, slot)

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Calls the method `name` of each game's env, and returns one result per game.

        If the attribute `name` is not callable, its value is returned.
        """
        values = self.get_attr(name)
        return tuple(value(*args, **kwargs) if callable(value) else value for value in values)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Returns the attribute `name` of each game's env."""
        return tuple(getattr(env, name) for env in self.envs)

    def set_attr(self, name: str, values: Any) -> None:
        """Sets the attribute `name` of each game's env to one value, or to one value per game.

        Raises:
            ValueError: `values` is a list or a tuple whose length is not `num_games`.
        """
        values = values if isinstance(values, list | tuple) else [values] * self.num_games
        if len(values) != self.num_games:
            raise ValueError(
                f"There are {len(values)} values for {self.num_games} games. "
                "Pass set_attr one value per game, or a single value."
            )
        for game in self.games.components:
            game.owner.copied_ids.clear()
        try:
            for env, value in zip(self.envs, values, strict=True):
                setattr(env, name, value)
        finally:
            for game in self.games.components:
                game.detach_shared_components()

    def render(self) -> tuple[Any, ...]:
        """Returns the result of each game's `render`."""
        return self.call("render")
