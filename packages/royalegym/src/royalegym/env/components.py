"""Holds one game's engine, reward function and other components, and validates replacements."""

import warnings
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from royalegym.action import ActionParser
from royalegym.core.component import ChangeFlag
from royalegym.done_condition import DoneCondition, GameOverCondition, validate_condition_role
from royalegym.env.defaults import resolve_default_builder_and_parser, resolve_engine
from royalegym.env.listener import EpisodeListener
from royalegym.env.ownership import ComponentOwner, copy_parts, find_parts
from royalegym.obs import ObsBuilder
from royalegym.protocol import TICK_MS, BattleState, Engine
from royalegym.reward import BatchReward, RewardFunction, default_reward
from royalegym.state_mutator import DefaultStateMutator, StateMutator, get_starter_deck
from royalesim.constants import TEAM_NAMES
from royalesim.validation import validate_integer

_ROLE_TYPES: dict[str, type] = {
    "obs_builder": ObsBuilder,
    "action_parser": ActionParser,
    "reward_fn": RewardFunction,
    "state_mutator": StateMutator,
    "termination": DoneCondition,
    "truncation": DoneCondition,
    "recorder": EpisodeListener,
    "viser": EpisodeListener,
}
# A TypeError for the `recorder` or `viser` argument names these public classes as the expected
# type, because users do not know the internal `EpisodeListener` protocol.
_LISTENER_CLASS_NAMES = {"recorder": "ReplayRecorder", "viser": "ViserPublisher"}
_OPTIONAL_ROLES = ("truncation", "recorder", "viser")
_FIXED_ROLES = ("engine", "obs_builder", "action_parser")
_REPLACEABLE_ROLES = ("reward_fn", "termination", "truncation")
_SHARED_ROLES = ("state_mutator", "recorder", "viser")
OWNED_ROLES = (*_FIXED_ROLES, *_REPLACEABLE_ROLES)
"""The env attributes whose values hold per-game state, so two envs must not share an instance."""
_MAX_DECISION_MS = 600_000


def _validate_component(role: str, component: Any) -> None:
    if component is None and role in _OPTIONAL_ROLES:
        return
    if isinstance(component, type):
        raise TypeError(
            f"The argument {role} is the class {component.__name__}. Pass an instance of it."
        )
    if not isinstance(component, _ROLE_TYPES[role]):
        class_name = _LISTENER_CLASS_NAMES.get(role, _ROLE_TYPES[role].__name__)
        raise TypeError(
            f"The argument {role} is {component!r}, but must be an instance of {class_name}."
        )
    if role in ("termination", "truncation"):
        validate_condition_role(component, terminates=role == "termination")


class EnvComponents:
    """The engine, the components and the random generator of one game.

    An env and its `GameBatch` both refer to this object, and it refers to neither of them.

    A role is a component's attribute name, such as "reward_fn". An engine, observation builder or
    action parser that another env owns is copied at once. A reward function or done condition that
    another env owns is deferred: it is copied on first use, and only if the other env still owns it
    then. So a loop of `env = make_env(reward)` always uses `reward` itself.

    Args:
        arguments: The component for every role. `None` selects the default.
        decision_ms: The game time of one step, in milliseconds.
        command_delay_ticks: The command delay to set on the engine, or `None` to keep its delay.
        owned_roles: The roles whose components are copied if another env owns them.
    """

    engine: Engine
    obs_builder: ObsBuilder
    action_parser: ActionParser
    reward_fn: RewardFunction
    termination: DoneCondition
    truncation: DoneCondition | None
    state_mutator: StateMutator
    recorder: EpisodeListener | None
    viser: EpisodeListener | None

    def __init__(
        self,
        arguments: dict[str, Any],
        decision_ms: int,
        command_delay_ticks: int | Sequence[int] | None,
        owned_roles: Collection[str],
    ) -> None:
        self.owner = ComponentOwner()
        self.change_flag = ChangeFlag()
        """A flag set when a component is replaced, so that the next step uses the new one."""
        self.is_seeded = False
        self._rng: np.random.Generator | None = None
        self._owned_roles = owned_roles
        self.set_decision_ms(decision_ms)
        vars(self).update(arguments)
        foreign_ids = self._find_foreign_ids(_FIXED_ROLES)
        self._copy_parts(OWNED_ROLES, foreign_ids)
        self._deferred_roles = {
            role for role in _REPLACEABLE_ROLES if self._find_foreign_ids([role])
        }
        self.engine = resolve_engine(self.engine, command_delay_ticks)
        self._set_defaults()
        for role in _ROLE_TYPES:
            _validate_component(role, getattr(self, role))
        self._bind_components()
        # Mark the components as in use only after validation has passed. If this constructor
        # raises, another env can then use the same objects instead of copies.
        self._update_ownership()

    def _set_defaults(self) -> None:
        if self.state_mutator is not None:
            _validate_component("state_mutator", self.state_mutator)
        self.obs_builder, self.action_parser = resolve_default_builder_and_parser(
            self.obs_builder, self.action_parser, self.state_mutator, self.engine
        )
        if self.state_mutator is None:
            self.state_mutator = DefaultStateMutator(get_starter_deck(self.engine.cards()))
        if self.reward_fn is None:
            self.reward_fn = default_reward()
        if self.termination is None:
            self.termination = GameOverCondition()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) if self.is_seeded else vars(self) | {"_rng": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._update_ownership()

    @property
    def np_random(self) -> np.random.Generator:
        """The random generator that samples each episode's start state.

        A copy of the env produces the same random numbers only if the env was seeded.
        """
        if self._rng is None:
            self._rng = np.random.default_rng()
        return self._rng

    @np_random.setter
    def np_random(self, rng: np.random.Generator) -> None:
        self.is_seeded |= rng is not self._rng
        self._rng = rng

    def set_decision_ms(self, decision_ms: int) -> None:
        """Sets `decision_ms`, and `decision_ticks` to that time rounded up to a tick count."""
        self.decision_ms = validate_integer(decision_ms, "decision_ms", 1, _MAX_DECISION_MS)
        self.decision_ticks = -(-self.decision_ms // TICK_MS)
        self.change_flag.is_set = True

    def get_component(self, role: str) -> Any:
        """Returns the component named `role`, such as "reward_fn".

        If another env owns the instance, this env switches to a copy first.
        """
        if role in self._deferred_roles and self._find_foreign_ids([role]):
            self.acquire_deferred_components()
        return getattr(self, role)

    def set_component(self, role: str, component: Any) -> None:
        """Replaces the component named `role`, such as "reward_fn", from the next env step on.

        If another env owns `component`, a copy is used.

        Raises:
            AttributeError: `role` is "engine", "obs_builder" or "action_parser".
            TypeError: `component` has the wrong type for `role`.
        """
        if role in _FIXED_ROLES:
            raise AttributeError(
                f"The attribute {role} cannot be replaced, because it determines the env's spaces. "
                "Make a new env to change it."
            )
        _validate_component(role, component)
        if role in self._owned_roles and component is not None:
            foreign_ids = self.owner.find_foreign_ids([component])
            shared = [getattr(self, name) for name in (*_FIXED_ROLES, *_SHARED_ROLES)]
            component = copy_parts({role: component}, foreign_ids, shared).get(role, component)
        if role == "reward_fn":
            self._bind_reward(component)
        setattr(self, role, component)
        self._deferred_roles.discard(role)
        self.change_flag.is_set = True
        if role in self._owned_roles:
            self._update_ownership()

    def release_until_reset(self) -> None:
        """Lets another env use the reward function and done conditions until this env's reset."""
        self._deferred_roles = set(_REPLACEABLE_ROLES)
        self.change_flag.is_set = True
        self._update_ownership()

    def acquire_deferred_components(self) -> None:
        """Reserves the reward function and done conditions for this env, unless already reserved.

        One that another env still owns is copied first.
        """
        if not (roles := self._deferred_roles):
            return
        self._copy_parts(roles, self._find_foreign_ids(roles))
        if "reward_fn" in roles and not self.owner.is_last_owner(self.reward_fn):
            self._bind_reward(self.reward_fn)
        self._deferred_roles = set()
        self._update_ownership()

    def detach_shared_components(self) -> None:
        """Switches this env to a private copy of each component that another env has copied.

        Otherwise, modifying the original object would affect only the first game of a vector env.
        """
        if not self.owner.copied_ids:
            return
        copied_roles = self._copy_parts(OWNED_ROLES, self.owner.copied_ids)
        if any(role in _FIXED_ROLES for role in copied_roles):
            self._bind_components()
        elif "reward_fn" in copied_roles:
            self._bind_reward(self.reward_fn)
        self.change_flag.is_set = True
        self._update_ownership()

    def _get_instances(self, roles: Iterable[str]) -> dict[str, Any]:
        """Returns the component instances named in `roles` that only one env may use, by name."""
        return {
            role: component
            for role in roles
            if role in self._owned_roles
            and (component := getattr(self, role)) is not None
            and not isinstance(component, (str, type))
        }

    def _find_foreign_ids(self, roles: Iterable[str]) -> set[int]:
        instances = self._get_instances(roles)
        return self.owner.find_foreign_ids(instances.values()) if instances else set()

    def _copy_parts(self, roles: Collection[str], part_ids: set[int]) -> Collection[str]:
        """Copies each component named in `roles` that contains an object with `id` in `part_ids`.

        Returns the names of the copied components.
        """
        if not part_ids:
            return ()
        other_roles = {*_FIXED_ROLES, *_SHARED_ROLES}.difference(roles)
        shared = [getattr(self, role) for role in other_roles]
        copies = copy_parts(self._get_instances(roles), part_ids, shared)
        vars(self).update(copies)
        return copies.keys()

    def _update_ownership(self) -> None:
        roles = (role for role in OWNED_ROLES if role not in self._deferred_roles)
        self.owner.set_components(self._get_instances(roles).values())

    def _bind_components(self) -> None:
        self.action_parser.bind(self.engine)
        self.obs_builder.bind(self.engine, self.action_parser)
        if "reward_fn" not in self._deferred_roles:
            self._bind_reward(self.reward_fn)

    def _bind_reward(self, reward: RewardFunction) -> None:
        reward.bind(self.engine)
        # Give the card catalogue to each `BatchReward` nested in the reward function, because a
        # user-defined wrapper may not call `bind` on the rewards that it contains.
        cards = self.engine.cards()
        for part in find_parts([reward]).values():
            if isinstance(part, BatchReward) and part._cards is not cards:
                part._cards = cards

    def validate_ability_buttons(self, state: BattleState) -> None:
        """Checks that the action parser can activate the hero and champion abilities in `state`.

        Does nothing if the parser's `ability_buttons` is `True` or `False`. Otherwise, a hero
        raises `ValueError`. A champion only warns, because any random deck can contain one.
        """
        if self.action_parser.ability_buttons is not None:
            return
        cards, parser_name = self.engine.cards(), type(self.action_parser).__name__
        message_suffix = (
            f"but the action parser {parser_name} has no actions for abilities. Pass the parser "
            "ability_buttons=True, or ability_buttons=False to play without abilities."
        )
        for team_name, player in zip(TEAM_NAMES, state.players, strict=True):
            for ability in player.abilities:
                if (card := cards[ability.card_id]).hero:
                    raise ValueError(f"{team_name}'s deck has Hero {card.title}, {message_suffix}")
        warnings.warn(f"A deck has a champion, {message_suffix}", UserWarning, stacklevel=2)
