"""Base classes of observation builders, action parsers, rewards, done conditions and mutators."""

import inspect
import pickle
from annotationlib import Format
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any, ClassVar, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from royalegym.protocol import BattleState, CardInfo, Engine, Frames
from royalesim.decks import Loadout

type Indices = NDArray[np.int64]
_UNKNOWN_PARAMS_KEY = "unknown_params"


class ChangeFlag:
    """A dirty flag that an env component sets when a setting changes. Each step checks it."""

    def __init__(self) -> None:
        self.is_set = True

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy of this flag starts set, so that a copied env rebuilds its reward evaluator on the
        # next step. A copied `CombinedReward` has no reference to an evaluator until then.
        return ChangeFlag, ()


class _Parameters(NamedTuple):
    names: tuple[str, ...]
    variadic_names: tuple[str, ...]


def _inspect_parameters(cls: type) -> _Parameters:
    """Returns the parameters of `cls.__init__`, and of the base class if it takes `**kwargs`."""
    names: list[str] = []
    variadic_names: list[str] = []
    for base in cls.__mro__[:-1]:
        if "__init__" not in vars(base):
            continue
        signature = inspect.signature(vars(base)["__init__"], annotation_format=Format.FORWARDREF)
        forwards_arguments = False
        for index, (name, parameter) in enumerate(signature.parameters.items()):
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                variadic_names.append(name)
                forwards_arguments = True
            elif index > 0:
                names.append(name)
        if not forwards_arguments:
            break
    return _Parameters(tuple(dict.fromkeys(names)), tuple(variadic_names))


_get_parameters: Callable[[type], _Parameters] = lru_cache(maxsize=256)(_inspect_parameters)


def _get_attributes(component: Component) -> dict[str, Any]:
    """Returns the instance attributes of `component`, including those in `__slots__`."""
    state: Any = object.__getstate__(component)
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    return (attributes or {}) | slots


def _get_arguments(component: Component) -> dict[str, Any]:
    """Returns each constructor argument that `component` stores as `name` or as `_name`."""
    names, variadic_names = _get_parameters(type(component))
    attributes = _get_attributes(component) if names or variadic_names else {}
    return {
        name: attributes[key]
        for name in names + variadic_names
        if (key := name if name in attributes else f"_{name}") in attributes
    }


def _encode_value(value: Any, cards: Sequence[CardInfo] | None) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Loadout):
        return value.names(cards)
    return get_component_spec(value) if isinstance(value, Component) else repr(value)


class Component:
    """The base class of the parts of an env that a user can replace."""

    _cards: Sequence[CardInfo] | None = None
    """The card catalogue of the env's engine, or `None` before the component is bound."""
    _change_flag: ChangeFlag | None = None
    """The flag that tells the env that a setting of this component changed, or `None` if unused."""
    _owner_link: Any = None
    """A weak reference to the env that uses this component, set by `royalegym.env.ownership`."""

    def config(self) -> dict[str, Any]:
        """Returns the current value of each constructor parameter, as JSON data.

        The value of a parameter `name` is the attribute `self.name`, or else `self._name`.
        A parameter that has neither attribute is omitted.
        """
        encode = partial(_encode_value, cards=self._cards)
        config: dict[str, Any] = msgspec.to_builtins(
            _get_arguments(self), enc_hook=encode, str_keys=True
        )
        return config

    def get_state(self) -> Any:
        """Returns the component's per-episode state as builtin data, or `None` if it has none."""

    def set_state(self, state: Any) -> None:
        """Restores a `state` that `get_state` returned. The env resets the component first."""

    def _report_change(self) -> None:
        if self._change_flag is not None:
            self._change_flag.is_set = True


class BatchedComponent(Component):
    """A component that processes all games of a batch in one call.

    Its single-game methods call the batched methods with a batch of one game.
    """

    scalar_methods: ClassVar[tuple[str, ...]] = ()
    """The names of the single-game methods. Overriding one makes the env run a loop over games."""

    def bind(self, engine: Engine, *_: Any) -> None:
        """Reads the card catalogue of `engine`. The env calls it before the first battle."""
        self._cards = engine.cards()

    def reset_games(self, frames: Frames, games: Indices) -> None:
        """Resets any per-game state for the game indices `games`, which start a new battle."""

    def reset(self, state: BattleState) -> None:
        """Resets the component for a single game, which starts a new battle at `state`."""
        self.reset_games(self._get_frames(state), np.zeros(1, np.int64))

    def _get_frames(self, state: BattleState) -> Frames:
        if state.source is None:
            return Frames.from_states([state], self._cards)
        frames, game = state.source
        return frames if len(frames) == 1 else frames.select([game])

    def __setattr__(self, name: str, value: Any) -> None:
        # Tell the env when a setting of this component changes. A vector env uses one instance for
        # all games only while every game's instance has the same settings.
        if self._change_flag is not None:
            names = _get_parameters(type(self)).names
            if name in names or name.removeprefix("_") in names or name in self.scalar_methods:
                self._report_change()
        super().__setattr__(name, value)


def _find_unknown_parameters(component: Any, config: Mapping[str, Any]) -> list[str]:
    """Returns the constructor parameters whose values a component's `config` does not record."""
    cls = type(component)
    if not (isinstance(component, Component) and cls.config.__module__.startswith("royalegym.")):
        return []
    return [name for name in _get_parameters(cls).names if name not in config]


def get_component_spec(component: Any) -> dict[str, Any]:
    """Returns the class path and the `config()` of a component or an engine, as JSON data.

    If `config()` omits constructor parameters, the key "unknown_params" lists their names.
    """
    cls = type(component)
    config: dict[str, Any] = getattr(component, "config", dict)()
    spec = {"class": f"{cls.__module__}.{cls.__qualname__}", "params": config}
    if unknown_names := _find_unknown_parameters(component, config):
        spec[_UNKNOWN_PARAMS_KEY] = unknown_names
    return spec


def require_complete_spec(spec: Mapping[str, Any]) -> None:
    """Raises `ValueError` if `spec`, from `get_component_spec`, lacks a constructor argument."""
    if unknown_names := spec.get(_UNKNOWN_PARAMS_KEY):
        raise ValueError(
            f"Cannot rebuild {spec['class']}: its config has no value for the constructor "
            f"parameters {unknown_names}. Create the instance yourself. To record the values, "
            "store each argument in an attribute of the same name, or override config()."
        )


def has_complete_config(component: Component) -> bool:
    """Returns whether `component` has an attribute for every constructor argument it can take."""
    names, variadic_names = _get_parameters(type(component))
    return not variadic_names and len(_get_arguments(component)) == len(names)


def have_equal_attributes(first: Component, second: Component) -> bool:
    """Returns whether two instances of one class are known to have equal instance attributes.

    Two values are equal if they are one object or if they pickle to the same bytes.
    """
    first_attributes, second_attributes = _get_attributes(first), _get_attributes(second)
    for name in first_attributes.keys() | second_attributes.keys():
        is_cached = isinstance(getattr(type(first), name, None), cached_property)
        if is_cached or hasattr(Component, name):
            continue
        try:
            value, other = first_attributes[name], second_attributes[name]
            if value is not other and pickle.dumps(value) != pickle.dumps(other):
                return False
        except Exception:
            # The two components count as unequal if an attribute is missing or cannot be pickled.
            return False
    return True


def uses_base_methods(instance: Any, base: type, *method_names: str) -> bool:
    """Returns whether `instance` is a `base` that overrides none of `method_names`."""
    return isinstance(instance, base) and all(
        getattr(getattr(instance, name), "__func__", None) is getattr(base, name)
        for name in method_names
    )


def supports_batching(component: Any) -> bool:
    """Returns whether `component` can process all games in one call, without a per-game loop."""
    if not isinstance(component, BatchedComponent):
        return False
    base = next(cls for cls in type(component).__mro__ if "scalar_methods" in vars(cls))
    return uses_base_methods(component, base, *component.scalar_methods)


class _UnboundAttribute:
    def __get__(self, component: Any, cls: type) -> Self:
        if component is None:
            return self
        raise AttributeError(f"{cls.__name__} is not bound to an engine. Call its bind() first.")


SET_BY_BIND: Any = _UnboundAttribute()
"""A placeholder for a component attribute. Reading it before `bind` raises an error."""

_DTYPE_KINDS = {"numbers": "fiub", "integers": "iub", "bools": "b"}


def validate_returned_array(
    array: Any, shape: tuple[int, ...], element_type: str, component: Any, method_name: str
) -> NDArray[Any]:
    """Returns `array`, which the method `method_name` of `component` returned.

    Raises:
        ValueError: `array` is not a NumPy array of `shape` and of `element_type`, which is
            "numbers", "integers" or "bools".
    """
    if not isinstance(array, np.ndarray):
        actual = repr(array)[:80]
    elif array.shape != shape or array.dtype.kind not in _DTYPE_KINDS[element_type]:
        actual = f"{array.dtype} of shape {array.shape}"
    else:
        return array
    raise ValueError(
        f"{type(component).__name__}.{method_name} returned {actual}, "
        f"but must return an array of {element_type} of shape {shape}."
    )
