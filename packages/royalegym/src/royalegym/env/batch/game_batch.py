"""The reset and step loop that every env class uses, for any number of games."""

import copy
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from royalegym.action import GridActionParser
from royalegym.action.batch_adapter import (
    ActionAdapter,
    BatchActionAdapter,
    ResizedActionAdapter,
    TranslatedActionAdapter,
)
from royalegym.core.component import ChangeFlag
from royalegym.core.component_group import ComponentGroup, FrameCache, GroupFactory
from royalegym.done_condition import Flags
from royalegym.env.batch.done_evaluator import DoneEvaluator
from royalegym.env.batch.engine_batch import create_engine_batch
from royalegym.env.batch.episode_stats import EpisodeStats
from royalegym.env.batch.observation_batcher import ObservationBatcher
from royalegym.env.batch.reward_evaluator import RewardEvaluator, create_reward_evaluator
from royalegym.env.components import EnvComponents
from royalegym.env.listener import EpisodeListener
from royalegym.env.team_swap import swap_decks
from royalegym.obs import ObsBuilder
from royalegym.protocol import AGENTS, NO_COMMAND, BattleState, Frames, MatchSetup
from royalegym.reward.base import Rewards
from royalegym.snapshot import Snapshot, deserialize_memory
from royalesim.kernels import advance_memory, start_memory
from royalesim.validation import validate_integer


class EpisodeStart(NamedTuple):
    """The parameters of one game's next episode.

    `position` is the start state. If it is `None`, the game's state mutator builds one.
    """

    seed: int | None = None
    position: MatchSetup | Snapshot | None = None
    max_ticks: int | None = None
    swaps_decks: bool = False
    """Whether Blue and Red exchange decks. It is ignored when starting from a saved battle."""
    is_resumed: bool = False
    """Whether the episode resumes a saved battle, and so keeps that battle's command delay."""

    @classmethod
    def from_reset_arguments(
        cls, seed: int | None, options: Mapping[str, Any] | None
    ) -> EpisodeStart:
        """Validates and converts the `seed` and `options` arguments of an env's `reset`."""
        options = options or {}
        setup, snapshot, max_ticks = (
            options.get(key) for key in ("setup", "snapshot", "max_ticks")
        )
        if setup is not None and snapshot is not None:
            raise ValueError(
                "The reset options have both a setup and a snapshot. Pass only one of them."
            )
        if isinstance(snapshot, bytes):
            snapshot = Snapshot(snapshot)
        return cls(
            None if seed is None else validate_integer(seed, "seed", 0, 2**128),
            snapshot if setup is None else setup,
            None if max_ticks is None else validate_integer(max_ticks, "max_ticks", 1),
        )


class _StartedEpisode(NamedTuple):
    """An episode's start snapshot, its tick limit, and the public play history that it restores.

    `GameBatch` stores them after it has reset the engines.
    """

    snapshot: Snapshot | None
    max_ticks: int | None
    memory: NDArray[Any] | None


type StepResult = tuple[Rewards, Flags, Flags]
"""The `[game, team]` rewards of a step, and its per-game terminated and truncated flags."""


def _reset_engine(game: EnvComponents, start: EpisodeStart) -> _StartedEpisode:
    rng = game.np_random if start.seed is None else np.random.default_rng(start.seed)
    position, max_ticks, memory = start.position, start.max_ticks, None
    if position is None:
        position = game.state_mutator.build(rng, game.engine.cards())
    if start.swaps_decks and isinstance(position, MatchSetup):
        position = swap_decks(position, game.engine)
    if isinstance(position, Snapshot):
        max_ticks = position.max_ticks if max_ticks is None else max_ticks
        if position.memory is not None:
            memory = deserialize_memory(position.memory, game.engine.cards())
        if not start.is_resumed and hasattr(game.engine, "reset_from_state"):
            game.engine.reset_from_state(position.blob)
        else:
            game.engine.load_state(position.blob)
    elif isinstance(position, MatchSetup):
        game.engine.reset(int(rng.integers(2**63)), position)
    else:
        source = (
            f"{type(game.state_mutator).__name__}.build returned"
            if start.position is None
            else "The setup or snapshot in options is"
        )
        raise TypeError(f"{source} {position!r}, not a MatchSetup or a Snapshot.")
    game.np_random = rng
    return _StartedEpisode(position if isinstance(position, Snapshot) else None, max_ticks, memory)


class GameBatch:
    """Resets and steps a batch of games. `components` has one `EnvComponents` per game.

    Each player has the agent index `2 * game + team`. The attribute `seats` lists those indices.
    `threads` is the number of threads that step the engines, or `None` for one per core.
    """

    rewards: RewardEvaluator
    """The evaluator of the games' reward functions. The first reset creates it."""

    def __init__(self, components: Sequence[EnvComponents], threads: int | None = None) -> None:
        self.components, self.threads = list(components), threads
        self.seats = np.arange(2 * len(components))
        self.episodes = EpisodeStats(len(components))
        self._decision_ticks = self._get_decision_ticks()
        self._engines = create_engine_batch([game.engine for game in components], threads)
        self._elixir_periods = components[0].engine.rules().elixir_periods
        self.action_adapter = BatchActionAdapter([game.action_parser for game in components])
        builders = [game.obs_builder for game in components]
        self.observer = ObservationBatcher(builders, self.action_adapter)
        self._observers = [self.observer]
        self._current: FrameCache | None = None
        self._expired_states: deque[BattleState] = deque()
        self._evaluator_groups: list[ComponentGroup[Any]] = []
        self._extra_listeners: list[EpisodeListener] = []
        self._change_flag = ChangeFlag()
        for game in components:
            game.change_flag = self._change_flag

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_expired_states": deque()}

    def __len__(self) -> int:
        return len(self.components)

    @property
    def current(self) -> FrameCache:
        """Every game's state after the latest reset or step. Raises `RuntimeError` if none."""
        if self._current is None:
            raise RuntimeError("No battle has started. Call reset() first.")
        return self._current

    def _get_decision_ticks(self) -> int:
        if len(tick_counts := {game.decision_ticks for game in self.components}) > 1:
            raise ValueError(
                "All games of a batch must share decision_ms, but their steps last "
                f"{sorted(tick_counts)} ticks."
            )
        return tick_counts.pop()

    def _get_groups(self) -> list[ComponentGroup[Any]]:
        observer_groups = (observer.group for observer in self._observers)
        return [*self._evaluator_groups, self.action_adapter.group, *observer_groups]

    def _apply_changes(self) -> None:
        """Rebuilds the reward and done evaluators and the listener list if a component changed."""
        if not self._change_flag.is_set:
            return
        games, previous_groups = self.components, self._evaluator_groups
        self._decision_ticks = self._get_decision_ticks()
        for game in games:
            game.acquire_deferred_components()
        factory = GroupFactory(self._change_flag, previous_groups)
        self.rewards = create_reward_evaluator([game.reward_fn for game in games], factory)
        self._termination = DoneEvaluator([game.termination for game in games], factory)
        truncations = [game.truncation for game in games]
        has_truncation = any(condition is not None for condition in truncations)
        self._truncation = DoneEvaluator(truncations, factory) if has_truncation else None
        listeners = [(index, game.recorder) for index, game in enumerate(games)]
        listeners += [(0, listener) for listener in (games[0].viser, *self._extra_listeners)]
        self._listeners = [
            (index, listener) for index, listener in listeners if listener is not None
        ]
        self._evaluator_groups, self._change_flag.is_set = factory.groups, False
        running_ids = {tuple(map(id, group.active_components)) for group in previous_groups}
        for group in factory.groups:
            if tuple(map(id, group.active_components)) not in running_ids:
                self._reset_new_group(group)

    def _reset_new_group(self, group: ComponentGroup[Any]) -> None:
        """Resets the newly added components in `group` for every game, if battles are running."""
        if self._current is not None:
            group.reset(self._current, np.arange(len(self)))

    def get_active_components(self) -> list[Any]:
        """Returns the parser, builder, reward and done-condition instances that a step calls.

        A component that processes all games in one call appears once, and any other once per game.
        """
        self._apply_changes()
        return [component for group in self._get_groups() for component in group.active_components]

    def get_enemy_played(self) -> Flags:
        """Returns, for each agent index, whether the enemy played a card on the latest step."""
        enemy = self.current.frames.memory[:, ::-1]
        return ((enemy["plays"] > 0) & (enemy["last_play_tick"] == enemy["tick"])).reshape(-1)

    def add_observer(
        self, builder: ObsBuilder | None, parser: GridActionParser | None = None
    ) -> ObservationBatcher:
        """Adds and returns a second source of observations, such as an opponent's own builder.

        Args:
            builder: The observation builder to copy per game, or `None` for each game's own.
            parser: A bound action parser whose grid or ability actions differ from the env's.
        """
        builders = [
            copy.deepcopy(builder or game.obs_builder, {id(game.engine): game.engine})
            for game in self.components
        ]
        for game_builder, game in zip(builders, self.components, strict=True):
            game_builder.bind(game.engine, parser or game.action_parser)
        adapter: ActionAdapter = self.action_adapter
        if parser is not None and parser.has_same_grid(self.components[0].action_parser):
            adapter = ResizedActionAdapter(self.action_adapter, int(parser.space.n))
        elif parser is not None:
            adapter = TranslatedActionAdapter(self.action_adapter, parser)
        observer = ObservationBatcher(builders, adapter)
        self._reset_new_group(observer.group)
        self._observers.append(observer)
        return observer

    def remove_observer(self, observer: ObservationBatcher) -> None:
        """Removes an extra source of observations that `add_observer` returned."""
        self._observers.remove(observer)

    def add_listener(self, listener: EpisodeListener) -> None:
        """Reports game 0's resets and steps to `listener`, besides its `recorder` and `viser`."""
        self._extra_listeners.append(listener)
        self._change_flag.is_set = True

    def remove_listener(self, listener: EpisodeListener) -> None:
        """Removes a `listener` that was passed to `add_listener`."""
        self._extra_listeners.remove(listener)
        self._change_flag.is_set = True

    def set_external_frames(self, frames: Frames) -> None:
        """Sets the current battle states to `frames`, when the caller steps the engines itself."""
        is_first_call, self._current = self._current is None, FrameCache(frames)
        for group in self._get_groups() if is_first_call else ():
            self._reset_new_group(group)

    def reset(self, starts: Mapping[int, EpisodeStart]) -> None:
        """Starts an episode in each game index of `starts`. The first call must have every game."""
        self._apply_changes()
        started = {}
        try:
            for game, start in starts.items():
                started[game] = _reset_engine(self.components[game], start)
        finally:
            # If resetting one game raises, still update the cached battle states of the games that
            # were already reset, so that they match their engines.
            if started and (self._current is not None or len(started) == len(self)):
                self._finish_reset(started)

    def _finish_reset(self, started: dict[int, _StartedEpisode]) -> None:
        previous, engines, games = self._current, self._engines, np.array(list(started))
        frames = engines.frames() if previous is None else engines.refresh(previous.frames, started)
        memory = start_memory(frames)
        memory_by_game = memory.reshape(len(self), -1)
        if previous is not None:
            # The games that were not reset keep their tracked elixir and card-cycle counts.
            initial_memory = memory_by_game[games]
            memory_by_game[:] = previous.frames.memory.view(np.int32)
            memory_by_game[games] = initial_memory
            previous.expire_states()
        for game, episode in started.items():
            if episode.memory is not None:
                memory_by_game[game] = episode.memory.view(np.int32)
        self._current = FrameCache(frames := frames.with_memory(memory), self._expired_states)
        for game, episode in started.items():
            self.episodes.start_episode(game, frames, episode.snapshot, episode.max_ticks)
        for group in self._get_groups():
            group.reset(self._current, games)
        for game, listener in self._listeners:
            if game in started:
                listener.on_reset(self.components[game].engine)
        for game in games[frames.players["buttons"][games].any(axis=1)].tolist():
            self.components[game].validate_ability_buttons(frames.state(game))

    def step(self, actions: NDArray[np.int64]) -> StepResult:
        """Applies `actions[game, team]`, and advances every game by one decision interval.

        `actions` is not checked here, so call `validate_actions` first on untrusted input.
        """
        if self._change_flag.is_set:
            self._apply_changes()
        previous, ticks = self.current, self._decision_ticks
        commands = self.action_adapter.parse_actions(actions, previous)
        frames = self._engines.step(commands, ticks)
        assert previous.frames.packed_memory is not None
        memory = advance_memory(previous.frames.packed_memory, frames, self._elixir_periods)
        self._current = current = FrameCache(frames.with_memory(memory), self._expired_states)
        rewards = self.rewards.compute_rewards(previous, current)
        previous.expire_states()
        self.episodes.record_step(self.rewards.latest_terms)
        terminated = self._termination.evaluate(current)
        truncated = self._compute_truncated(current, terminated)
        for game, listener in self._listeners:
            has_ended = terminated.item(game) or truncated.item(game)
            listener.on_step(self.components[game].engine, commands[game], ticks, has_ended)
        return rewards, terminated, truncated

    def _compute_truncated(self, current: FrameCache, terminated: Flags) -> Flags:
        # If a battle is over but no termination condition is true, truncate its episode.
        stopped = current.frames.game_over
        if self._truncation is not None:
            stopped = stopped | self._truncation.evaluate(current)
        if self.episodes.truncation_ticks is not None:
            stopped = stopped | (current.frames.games["tick"] >= self.episodes.truncation_ticks)
        return stopped > terminated

    def get_reward_info(self, game: int, team: int) -> dict[str, float]:
        """Returns the latest step's weighted reward terms, under the info keys `reward/<Term>`."""
        terms = self.rewards.latest_terms.items()
        return {f"reward/{name}": float(values[game, team]) for name, values in terms}

    def validate_actions(self, actions: Any) -> NDArray[np.int64]:
        """Returns `actions`, which has one action per agent index, as a `[game, team]` array.

        Raises:
            ValueError: `actions` has the wrong size or dtype, or an action is out of range.
        """
        array, action_count = np.asarray(actions), self.action_adapter.action_count
        if array.dtype.kind not in "iu" or array.size != len(self.seats):
            raise ValueError(
                f"actions must be {len(self.seats)} integers, one per team of each game, "
                f"but has dtype {array.dtype} and shape {array.shape}."
            )
        flat = array.astype(np.int64).reshape(-1)
        # Viewed as unsigned, a negative action is huge, so one comparison finds both the actions
        # below 0 and those at or above `action_count`.
        if len(invalid_indices := (flat.view(np.uint64) >= action_count).nonzero()[0]):
            game, team = divmod(int(invalid_indices[0]), 2)
            name = f"The action of {AGENTS[team]} in game {game}"
            validate_integer(array.flat[invalid_indices[0]], name, 0, action_count - 1)
        return flat.reshape(-1, 2)


def get_deploy_statuses(frames: Frames) -> NDArray[np.int64]:
    """Returns the latest step's `DeployStatus` per agent index, or `NO_COMMAND` for a no-op."""
    statuses = np.full((len(frames), 2), NO_COMMAND)
    if len(plays := frames.plays):
        statuses[plays["game"], plays["team"]] = plays["status"]
    return statuses.reshape(-1)
