"""Prevents envs from sharing a stateful component, such as a reward function.

The first env that receives an instance owns it, and any other env uses a copy.
"""

import copy
import weakref
from collections.abc import Container, Iterable, Mapping
from typing import Any

from royalegym.core.component import Component
from royalegym.state_mutator import StateMutator

_LINK_ATTRIBUTE = "_owner_link"
_SCALAR_TYPES = frozenset({bool, int, float, str, type(None)})


def find_parts(components: Iterable[Any], extra_ids: Container[int] = ()) -> dict[int, Any]:
    """Returns `components` and the components nested in their attributes, keyed by `id`.

    State mutators are excluded, because envs share them. A nested object that is no `Component`,
    such as an engine, is included only if its `id` is in `extra_ids`.
    """
    parts = {id(component): component for component in components}
    stack, visited_ids = list(parts.values()), set()
    while stack:
        if id(value := stack.pop()) in visited_ids:
            continue
        visited_ids.add(id(value))
        cls = type(value)
        if cls is list or cls is tuple or cls is dict:
            children = value.values() if cls is dict else value
        elif isinstance(value, Component) and StateMutator not in cls.__mro__:
            parts[id(value)], children = value, vars(value).values()
        else:
            if id(value) in extra_ids:
                parts[id(value)] = value
            continue
        stack += [child for child in children if type(child) not in _SCALAR_TYPES]
    return parts


def copy_parts(
    components: Mapping[str, Any], part_ids: set[int], shared: Iterable[Any] = ()
) -> dict[str, Any]:
    """Deep-copies each of `components` that is or contains an object whose `id` is in `part_ids`.

    Other nested components, and the objects in `shared`, are referenced instead of copied.

    Raises:
        TypeError: A component cannot be copied.
    """
    if not part_ids:
        return {}
    root_ids = set(map(id, components.values()))
    # Copy all components with one `deepcopy` memo, so that their copies refer to each other.
    memo = {id(value): value for value in shared}
    for part_id, part in find_parts(components.values()).items():
        if part_id in part_ids and (owner := _get_owner(part)):
            owner.copied_ids.add(part_id)
        elif part_ids.isdisjoint(find_parts([part], root_ids)):
            memo[part_id] = part
    copies = {}
    for name, component in components.items():
        try:
            if (duplicate := copy.deepcopy(component, memo)) is not component:
                copies[name] = duplicate
        except TypeError as error:
            raise TypeError(
                f"The argument {name} is a {type(component).__name__} that another env uses, "
                f"and it cannot be copied: {error}. Create an instance for each env, or call "
                "close() on the other env first."
            ) from error
    return copies


class _OwnerLink:
    """A weak reference from a component to its env's `ComponentOwner`. Copying clears it."""

    def __init__(self, owner: ComponentOwner | None = None) -> None:
        self.reference = owner and weakref.ref(owner)

    def __reduce__(self) -> tuple[Any, ...]:
        return _OwnerLink, ()


def _get_owner(part: Any) -> ComponentOwner | None:
    link = getattr(part, "__dict__", {}).get(_LINK_ATTRIBUTE)
    owner = link and link.reference and link.reference()
    return owner if owner and id(part) in owner.parts else None


class ComponentOwner:
    """The components that one env uses exclusively, until this object is garbage-collected."""

    def __init__(self) -> None:
        self.parts: dict[int, Any] = {}
        """The components that this env owns, including nested ones, keyed by `id`."""
        self.copied_ids: set[int] = set()
        """The `id` of each component of this env that another env has copied."""
        self._link = _OwnerLink(self)

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy of this `ComponentOwner` starts empty, because it tracks components by `id()` and
        # copied components have new ids. A copied env registers its components again.
        return ComponentOwner, ()

    def set_components(self, components: Iterable[Any]) -> None:
        """Takes ownership of `components`, and releases all other components."""
        self.parts = find_parts(components)
        self.copied_ids.intersection_update(self.parts)
        for part in self.parts.values():
            getattr(part, "__dict__", {})[_LINK_ATTRIBUTE] = self._link

    def is_last_owner(self, component: Any) -> bool:
        """Returns whether no other env has used `component`, or a nested one, since this env."""
        parts = find_parts([component]).values()
        return all(vars(part).get(_LINK_ATTRIBUTE) is self._link for part in parts)

    def find_foreign_ids(self, components: Iterable[Any]) -> set[int]:
        """Returns the `id` of each component, nested ones included, that another env may be using.

        An object without a `__dict__` cannot record which env owns it, so it is assumed to be
        owned.
        """
        return {
            part_id
            for part_id, part in find_parts(components).items()
            if part_id not in self.parts and (not hasattr(part, "__dict__") or _get_owner(part))
        }
