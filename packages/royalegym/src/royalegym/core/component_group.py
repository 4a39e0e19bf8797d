"""Runs one kind of env component, such as rewards, for all games, in one call or in a loop."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from royalegym.core.component import (
    ChangeFlag,
    Indices,
    get_component_spec,
    has_complete_config,
    have_equal_attributes,
    supports_batching,
)
from royalegym.protocol import BattleState, Frames

_MAX_EAGER_GAMES = 64
"""The maximum number of `BattleState`s to create at once. More could trigger garbage collection."""


class _LazyStates(Sequence[BattleState]):
    """One `BattleState` per game, each created from the batched state tables on first access."""

    def __init__(self, frames: Frames, expired_states: deque[BattleState]) -> None:
        self._frames, self._expired_states = frames, expired_states
        self._states: list[Any] = [None] * len(frames)
        self._missing_count = len(self._states)

    def __len__(self) -> int:
        return len(self._states)

    def __iter__(self) -> Iterator[BattleState]:
        if self._missing_count == 0:
            return iter(self._states)
        return map(self.__getitem__, range(len(self._states)))

    def __getitem__(self, game: Any) -> Any:
        if (state := self._states[game]) is None:
            # Free one old `BattleState` for each new one, so that Python's garbage collector does
            # not run. It starts when allocations exceed deallocations by 2,000.
            if self._expired_states:
                self._expired_states.popleft()
            state = self._states[game] = BattleState.view(self._frames, game)
            self._missing_count -= 1
        return state

    def expire_states(self) -> None:
        self._expired_states.extend(filter(None, self._states))


class FrameCache:
    """Batched battle-state tables, with a lazy `BattleState` per game that all components share.

    `expired_states` is the batch's queue of old states. Each new state frees the oldest of them.
    """

    def __init__(self, frames: Frames, expired_states: deque[BattleState] | None = None) -> None:
        self.frames = frames
        self._expired_states = expired_states
        self._lazy_states: _LazyStates | None = None

    @cached_property
    def states(self) -> Sequence[BattleState]:
        """One `BattleState` per game, each a view of the batched state tables `frames`."""
        frames = self.frames
        if self._expired_states is None or len(frames) <= _MAX_EAGER_GAMES:
            return [BattleState.view(frames, game) for game in range(len(frames))]
        self._lazy_states = _LazyStates(frames, self._expired_states)
        return self._lazy_states

    def expire_states(self) -> None:
        """Queues the cached `BattleState`s to be freed, when newer states replace this cache."""
        if self._lazy_states is not None:
            self._lazy_states.expire_states()

    def __reduce__(self) -> tuple[Any, ...]:
        return FrameCache, (self.frames,)


def _can_share_instance(components: Sequence[Any], was_batched: bool) -> bool:
    if not all(map(supports_batching, components)):
        return False
    first, *others = components
    if not others:
        return True
    spec = get_component_spec(first)
    if any(type(other) is not type(first) or get_component_spec(other) != spec for other in others):
        return False
    if has_complete_config(first):
        return True
    # Equal `config()` results are not enough if they omit constructor arguments, so compare
    # attributes too. Skip the first game's component if its attributes hold all games' state.
    reference = others[0] if was_batched else first
    return all(have_equal_attributes(reference, other) for other in others)


class ComponentGroup[C]:
    """One env component per game. If all are vectorized and equal, the first runs for all games.

    `was_batched` is whether `components[0]` already ran for all games in a previous group.
    """

    def __init__(self, components: Sequence[C], was_batched: bool = False) -> None:
        self.components = list(components)
        self.name = type(components[0]).__name__
        self.batched_instance: Any = (
            components[0] if _can_share_instance(components, was_batched) else None
        )
        """The component that runs for all games, or `None` if each game runs its own."""
        self.is_built_in = type(self.batched_instance).__module__.startswith("royalegym.")
        """Whether the component that runs for all games is built in, so needs no validation."""

    @property
    def active_components(self) -> list[C]:
        """The components that run: only the first if it handles all games, and otherwise all."""
        return self.components if self.batched_instance is None else self.components[:1]

    def reset(self, current: FrameCache, games: Indices) -> None:
        """Resets the components of the game indices `games`, given their new battle states."""
        if self.batched_instance is not None:
            self.batched_instance.reset_games(current.frames, games)
            return
        for game in games.tolist():
            if reset := getattr(self.components[game], "reset", None):
                reset(current.states[game])


class GroupFactory:
    """Creates `ComponentGroup`s whose components set `change_flag` when a setting changes.

    `previous_groups` are the groups that the new ones replace.
    """

    def __init__(
        self, change_flag: ChangeFlag, previous_groups: Iterable[ComponentGroup[Any]]
    ) -> None:
        self.groups: list[ComponentGroup[Any]] = []
        """Every `ComponentGroup` that `create_group` has returned, in order."""
        self._change_flag = change_flag
        self._batched_ids = {
            tuple(map(id, group.components))
            for group in previous_groups
            if group.batched_instance is not None
        }

    def attach_change_flag(self, components: Iterable[Any]) -> None:
        """Gives each of `components` the dirty flag that it sets when a setting changes."""
        for component in components:
            vars(component)["_change_flag"] = self._change_flag

    def create_group(self, components: Sequence[Any]) -> ComponentGroup[Any]:
        """Returns a new group of `components`, one per game, and appends it to `groups`."""
        self.attach_change_flag(components)
        group = ComponentGroup(components, tuple(map(id, components)) in self._batched_ids)
        self.groups.append(group)
        return group
