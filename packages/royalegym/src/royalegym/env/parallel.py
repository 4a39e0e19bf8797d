"""A PettingZoo parallel env in which the caller controls both teams of one battle."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, cast

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from royalegym.action import ActionParser
from royalegym.core.component import get_component_spec
from royalegym.decks.traits import DeckTraits
from royalegym.done_condition import DoneCondition
from royalegym.env.batch.game_batch import EpisodeStart, GameBatch
from royalegym.env.components import OWNED_ROLES, EnvComponents
from royalegym.env.listener import EpisodeListener
from royalegym.env.text_renderer import render_text
from royalegym.obs import MASK_KEYS, Obs, ObsBuilder, Reveal
from royalegym.plugins import find_renderer
from royalegym.protocol import (
    AGENTS,
    BLUE,
    NO_COMMAND,
    NOOP,
    RED,
    TICK_MS,
    BattleState,
    DeployResult,
    Engine,
    Frames,
    parse_team,
)
from royalegym.reward import RewardFunction
from royalegym.snapshot import Snapshot, serialize_memory
from royalegym.state_mutator import StateMutator
from royalesim.validation import require_bool, validate_integer

type Infos = dict[str, dict[str, Any]]
_ACTION_NAMES = [f"The action of {agent}" for agent in AGENTS]


class _ComponentAttribute[T]:
    """A descriptor that forwards an env attribute, such as `reward_fn`, to `env.components`."""

    def __set_name__(self, cls: type, name: str) -> None:
        self._role = name

    def __get__(self, env: ClashParallelEnv | None, cls: type | None = None) -> T:
        return cast("T", self if env is None else env.components.get_component(self._role))

    def __set__(self, env: ClashParallelEnv, component: T) -> None:
        env.components.set_component(self._role, component)


class ClashParallelEnv(ParallelEnv):  # type: ignore[misc]
    """A battle between the agents "blue" and "red", which both act on every step.

    If the engine rejects an action, the agent plays nothing, and `info["deploy_status"]` has the
    reason. Assigning `reward_fn`, `termination`, `truncation`, `state_mutator`, `recorder`,
    `viser` or `decision_ms` takes effect on the next step.

    The env owns the components that it receives until it is closed or freed. If another env owns
    one of them, this env uses a copy.

    Args:
        engine: "rust" (the default), "mock" or an `Engine`.
        obs_builder: Builds the observations. The default is `SpatialObsBuilder`.
        action_parser: Defines the actions and masks. The default is `TileActionParser`.
        reward_fn: Computes the rewards. The default is `default_reward()`.
        termination_cond: Terminates an episode. The default is `GameOverCondition`.
        truncation_cond: Truncates an episode. The default is no truncation.
        state_mutator: Builds each episode's start. The default deals both teams the starter deck.
        decision_ms: The game time of one step, in milliseconds. It is rounded up to a tick.
        command_delay_ticks: The ticks until a command runs, for both teams or for each team.
        log_reward_terms: Whether each step's info has the reward terms, as `reward/<Term>`.
        render_mode: "ansi", "rgb_array" or `None`.
        recorder: A `ReplayRecorder` that records the episodes.
        viser: A `ViserPublisher` that streams the episodes to a viewer.

    Raises:
        TypeError: A component has the wrong type.
        ValueError: `engine`, `decision_ms`, `command_delay_ticks` or `render_mode` is invalid.
    """

    metadata: dict[str, Any] = {  # noqa: RUF012
        "name": "royalegym_v1",
        "render_modes": ["ansi", "rgb_array"],
        "render_fps": 2,
    }
    owned_roles: ClassVar[tuple[str, ...]] = OWNED_ROLES

    engine = _ComponentAttribute[Engine]()
    obs_builder = _ComponentAttribute[ObsBuilder]()
    action_parser = _ComponentAttribute[ActionParser]()
    reward_fn = _ComponentAttribute[RewardFunction]()
    termination = _ComponentAttribute[DoneCondition]()
    truncation = _ComponentAttribute[DoneCondition | None]()
    state_mutator = _ComponentAttribute[StateMutator]()
    # `recorder` and `viser` are typed `Any`, so that code such as `env.recorder.trace` passes type
    # checking.
    recorder = _ComponentAttribute[Any]()
    viser = _ComponentAttribute[Any]()

    def __init__(
        self,
        engine: Engine | str | None = None,
        *,
        obs_builder: ObsBuilder | None = None,
        action_parser: ActionParser | None = None,
        reward_fn: RewardFunction | None = None,
        termination_cond: DoneCondition | None = None,
        truncation_cond: DoneCondition | None = None,
        state_mutator: StateMutator | None = None,
        decision_ms: int = 500,
        command_delay_ticks: int | Sequence[int] | None = None,
        log_reward_terms: bool = False,
        render_mode: str | None = None,
        recorder: EpisodeListener | None = None,
        viser: EpisodeListener | None = None,
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise ValueError(
                f"render_mode is {render_mode!r}, "
                f"but must be None or one of {self.metadata['render_modes']}."
            )
        self.render_mode = render_mode
        self.log_reward_terms = require_bool(log_reward_terms, "log_reward_terms")
        arguments = {
            "engine": engine,
            "obs_builder": obs_builder,
            "action_parser": action_parser,
            "reward_fn": reward_fn,
            "termination": termination_cond,
            "truncation": truncation_cond,
            "state_mutator": state_mutator,
            "recorder": recorder,
            "viser": viser,
        }
        self.components = EnvComponents(
            arguments, decision_ms, command_delay_ticks, self.owned_roles
        )
        self.metadata = dict(self.metadata)
        self._update_render_fps()
        self.possible_agents = list(AGENTS)
        self.agents: list[str] = []
        self.game = 0
        """The index of this env's battle in the batch `games`. It is 0 outside a vector env."""
        self._observed_agents: tuple[str, ...] = AGENTS

    @property
    def decision_ms(self) -> int:
        """The game time of one step, in milliseconds."""
        return self.components.decision_ms

    @decision_ms.setter
    def decision_ms(self, decision_ms: int) -> None:
        self.components.set_decision_ms(decision_ms)
        self._update_render_fps()

    def _update_render_fps(self) -> None:
        # Update the `metadata` dict in place, so that the wrapper envs that share it, such as
        # `ClashGymEnv`, also report the new `render_fps`.
        self.metadata["render_fps"] = 1000 / (self.decision_ticks * TICK_MS)

    @property
    def decision_ticks(self) -> int:
        """The number of ticks in one step: `decision_ms`, rounded up."""
        return self.components.decision_ticks

    @property
    def np_random(self) -> np.random.Generator:
        """The random generator that samples each episode's start state.

        A copy of the env produces the same random numbers only if the env was seeded.
        """
        return self.components.np_random

    @np_random.setter
    def np_random(self, rng: np.random.Generator) -> None:
        self.components.np_random = rng

    @cached_property
    def games(self) -> GameBatch:
        """The `GameBatch` that steps this env: its own one-game batch, or its vector env's."""
        return GameBatch([self.components], threads=1)

    def _get_own_batch(self) -> GameBatch:
        if len(self.games.components) > 1:
            raise RuntimeError(
                "This env is one game of a vector env. Call step and reset on the vector env."
            )
        return self.games

    @cached_property
    def observation_spaces(self) -> dict[str, spaces.Dict]:
        """The observation space of each agent."""
        return {agent: self.obs_builder.observation_space() for agent in AGENTS}

    @cached_property
    def action_spaces(self) -> dict[str, spaces.Discrete[np.int64]]:
        """The action space of each agent."""
        return {agent: spaces.Discrete(int(self.action_parser.space.n)) for agent in AGENTS}

    def observation_space(self, agent: str = "blue") -> spaces.Dict:
        """Returns the observation space of `agent`."""
        return self.observation_spaces[AGENTS[parse_team(agent)]]

    def action_space(self, agent: str = "blue") -> spaces.Discrete[np.int64]:
        """Returns the action space of `agent`."""
        return self.action_spaces[AGENTS[parse_team(agent)]]

    @cached_property
    def state_space(self) -> spaces.Box:
        """The space of the array that `state` returns."""
        boxes: list[Any] = [
            box for key, box in self.observation_space().items() if key not in MASK_KEYS
        ]
        low, high = (
            np.concatenate([getattr(box, bound).ravel() for box in boxes], dtype=np.float32)
            for bound in ("low", "high")
        )
        return spaces.Box(low, high, dtype=np.float32)

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[dict[str, Obs], Infos]:
        """Starts an episode, and returns each agent's observation and info.

        Args:
            seed: Seeds this episode and the following ones. `None` continues the random stream.
            options: May have a `setup` or a `snapshot` to start from, `max_ticks` after which
                the episode is truncated, and `mask_only`: the agents whose observations contain
                only `action_mask`.

        Raises:
            RuntimeError: The env is one game of a vector env.
            ValueError: `seed` or an option is invalid.
        """
        mask_only = (options or {}).get("mask_only") or ()
        mask_only_teams = set(
            map(parse_team, [mask_only] if isinstance(mask_only, str) else mask_only)
        )
        self._get_own_batch().reset({0: EpisodeStart.from_reset_arguments(seed, options)})
        self._observed_agents = tuple(
            agent for team, agent in enumerate(AGENTS) if team not in mask_only_teams
        )
        self.agents = list(AGENTS)
        infos = self._build_infos([NO_COMMAND] * 2)
        if (snapshot := self.games.episodes.snapshots[0]) and snapshot.seat is not None:
            for info in infos.values():
                info["start_seat"] = snapshot.seat
        return self._build_observations(), infos

    def step(
        self, actions: Mapping[str, int]
    ) -> tuple[dict[str, Obs], dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """Applies `actions` and advances by `decision_ms`. An omitted agent plays nothing.

        Returns:
            The observations, rewards, terminated flags, truncated flags and infos, by agent.

        Raises:
            RuntimeError: No episode is running, or the env is one game of a vector env.
            ValueError: An action is outside the action space.
        """
        games = self._get_own_batch()
        if not self.agents:
            raise RuntimeError("No episode is running. Call reset() first.")
        team_actions = [NOOP, NOOP]
        for agent, action in actions.items():
            team = BLUE if agent == "blue" else RED if agent == "red" else parse_team(agent)
            team_actions[team] = validate_integer(
                action, _ACTION_NAMES[team], 0, games.action_adapter.action_count - 1
            )
        rewards, terminated, truncated = games.step(np.array([team_actions]))
        is_terminated, is_truncated = terminated.item(), truncated.item()

        statuses = [NO_COMMAND] * 2
        for result in self.last_results if any(team_actions) else ():
            statuses[result.team] = int(result.status)
        infos = self._build_infos(statuses)
        if self.log_reward_terms:
            for team, info in enumerate(infos.values()):
                info |= games.get_reward_info(0, team)
        if is_terminated or is_truncated:
            self.agents = []
            for team, info in enumerate(infos.values()):
                info |= games.episodes.get_final_info(games.current.frames, 0, team)
        blue_reward, red_reward = rewards[0].tolist()
        return (
            self._build_observations(),
            {"blue": blue_reward, "red": red_reward},
            {"blue": is_terminated, "red": is_terminated},
            {"blue": is_truncated, "red": is_truncated},
            infos,
        )

    def _build_infos(self, statuses: list[int]) -> Infos:
        current = self.games.current
        tick = current.frames.native.get_ticks()[0]
        infos = {
            "blue": {"tick": tick, "deploy_status": statuses[BLUE]},
            "red": {"tick": tick, "deploy_status": statuses[RED]},
        }
        if (dropped_counts := self.games.observer.count_dropped_entities(current)) is not None:
            for info, count in zip(infos.values(), dropped_counts.tolist(), strict=True):
                info["entities_dropped"] = count
        return infos

    def _build_observations(self) -> dict[str, Obs]:
        games = self.games
        if len(self._observed_agents) == len(AGENTS):
            blue_obs, red_obs = {}, {}
            for key, rows in games.observer.observe(games.current, games.seats).items():
                blue_obs[key], red_obs[key] = rows[0], rows[1]
            return {"blue": blue_obs, "red": red_obs}
        return {
            agent: self.observe(agent)
            if agent in self._observed_agents
            else {"action_mask": self._compute_mask(agent)}
            for agent in AGENTS
        }

    def _get_agent_indices(self, agent: str) -> NDArray[np.int64]:
        return np.array([2 * self.game + parse_team(agent)])

    def _compute_mask(self, agent: str) -> NDArray[np.int8]:
        games, agent_indices = self.games, self._get_agent_indices(agent)
        return games.action_adapter.compute_masks(games.current, agent_indices).reshape(-1)

    def observe(self, agent: str = "blue") -> Obs:
        """Returns the current observation of `agent`, without stepping the env."""
        obs = self.games.observer.observe(self.games.current, self._get_agent_indices(agent))
        return {key: rows[0] for key, rows in obs.items()}

    def action_masks(self, agent: str = "blue") -> NDArray[np.bool_]:
        """Returns a boolean array that is true for each action that is legal for `agent`."""
        return self._compute_mask(agent).astype(np.bool_)

    def state(self) -> NDArray[np.float32]:
        """Returns Blue's observation without the masks, as one flat array in `state_space`."""
        obs = self.observe("blue")
        keys = (key for key in self.observation_space() if key not in MASK_KEYS)
        return np.concatenate([obs[key].ravel() for key in keys], dtype=np.float32)

    @property
    def battle_state(self) -> BattleState:
        """The complete state of the battle, including the information hidden from the agents."""
        return self.games.current.frames.state(self.game)

    @property
    def last_results(self) -> list[DeployResult]:
        """The engine's result for each card play or ability activation of the latest step."""
        return self.games.current.frames.results[self.game]

    def reward_terms(self, team: int) -> dict[str, float]:
        """Returns the total of each weighted `CombinedReward` term for `team` in this episode."""
        return self.games.episodes.get_reward_sums(self.game, team)

    def episode_stats(self, state: BattleState, team: int) -> dict[str, Any]:
        """Returns the episode statistics of `team` up to `state`, keyed by `EPISODE_STAT_KEYS`."""
        frames, row = state.source or (Frames.from_states([state], self.engine.cards()), 0)
        return self.games.episodes.get_stats(frames, row, self.game, team)

    def snapshot(
        self, *, seat: int | str | None = None, max_ticks: int | None = None, tag: str = ""
    ) -> Snapshot:
        """Returns a `Snapshot` of the battle, with the tracked elixir and card-cycle counts.

        To start an episode from it, pass it to `reset` or to a `SnapshotStateMutator`.

        Args:
            seat: The team meant to play from the snapshot. `info["start_seat"]` reports it.
            max_ticks: The number of ticks after which an episode from the snapshot is truncated.
            tag: A label that the episode's last info reports as `start_tag`.
        """
        cards = self.engine.cards()
        memory = serialize_memory(self.games.current.frames.memory[self.game], cards)
        team = None if seat is None else parse_team(seat)
        max_ticks = None if max_ticks is None else validate_integer(max_ticks, "max_ticks", 1)
        traits = DeckTraits.from_state(self.battle_state, cards)
        return Snapshot(self.engine.save_state(), memory, team, max_ticks, tag, traits.value)

    def config(self) -> dict[str, Any]:
        """Returns the env's settings and each component's class and parameters, as JSON data."""
        engine_spec = get_component_spec(self.engine)
        self.state_mutator.set_catalogue(self.engine.cards())
        return {
            "env": f"{type(self).__module__}.{type(self).__qualname__}",
            "decision_ms": self.decision_ms,
            "decision_ticks": self.decision_ticks,
            "log_reward_terms": self.log_reward_terms,
            "reveal": Reveal.from_value(getattr(self.obs_builder, "reveal", None)).as_dict(),
            "engine": engine_spec,
            "obs_builder": get_component_spec(self.obs_builder),
            "action_parser": get_component_spec(self.action_parser),
            "reward_fn": get_component_spec(self.reward_fn),
            "termination_cond": get_component_spec(self.termination),
            "truncation_cond": self.truncation and get_component_spec(self.truncation),
            "state_mutator": get_component_spec(self.state_mutator),
            "calibration_digest": engine_spec["params"].get("rules_digest"),
            "build_digest": engine_spec["params"].get("build_digest"),
        }

    def release_until_reset(self) -> None:
        """Lets another env use the reward and the done conditions until this env's next reset."""
        self.components.release_until_reset()

    def close(self) -> None:
        """Releases the env's components, so that another env can use them without a copy."""
        self.components.owner.set_components(())

    def render(self) -> str | NDArray[np.uint8] | None:
        """Returns the arena as text for `render_mode="ansi"`, or as an image for "rgb_array".

        Raises:
            ImportError: `render_mode` is "rgb_array", and royaleviser is not installed.
        """
        if self.render_mode == "rgb_array":
            return find_renderer()(self.battle_state, self.engine)
        if self.render_mode is None:
            return None
        return render_text(self.battle_state, self.engine.arena(), self.engine.cards())
