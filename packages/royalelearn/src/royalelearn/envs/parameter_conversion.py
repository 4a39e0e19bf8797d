"""Converts a component's parameters from a config to the types that its constructor annotates."""

import inspect
import warnings
from annotationlib import Format, ForwardRef
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import is_dataclass
from functools import cache
from pathlib import PurePath
from typing import Any, TypeAliasType, Union, get_args, get_origin, get_type_hints

import msgspec
import numpy as np

from royalelearn.validation import reject_non_finite, suggest_key


@cache
def _inspect_constructor(
    constructor: Callable[..., Any],
) -> tuple[Mapping[str, inspect.Parameter], dict[str, Any]]:
    """Returns the parameters and type hints of `constructor`. Undefined names are `ForwardRef`s."""
    annotated: Any = constructor
    if inspect.isclass(annotated) and not issubclass(annotated, msgspec.Struct):
        if annotated.__init__ is object.__init__:
            return {}, {}
        # `__init__` is inspected directly, because `inspect.signature` of a class may describe a
        # base class's `__new__` instead.
        annotated = annotated.__init__
    signature = inspect.signature(annotated, annotation_format=Format.FORWARDREF)
    parameters = list(signature.parameters.items())[annotated is not constructor :]
    hints = get_type_hints(annotated, include_extras=True, format=Format.FORWARDREF)
    return dict(parameters), hints


def convert_parameters(
    constructor: Callable[..., Any], values: Mapping[str, Any], key: str
) -> dict[str, Any]:
    """Returns `values` as keyword arguments with the types that `constructor` annotates.

    Raises:
        ValueError: A name or a value is invalid. The message starts with the config key `key`.
    """
    parameters, annotations = _inspect_constructor(constructor)
    variadic = next(
        (param for param in parameters.values() if param.kind is param.VAR_KEYWORD), None
    )
    arguments, is_built_in = {}, constructor.__module__.startswith("royalegym.")
    for name, value in values.items():
        if (parameter := parameters.get(name, variadic)) is None:
            raise ValueError(
                f"{key}.{name}: {constructor.__name__} does not take the parameter {name!r}."
                f"{suggest_key(name, parameters)} Its parameters are {list(parameters)}."
            )
        annotation = annotations.get(parameter.name) or _infer_annotation(parameter.default, value)
        converted = convert_value(value, annotation, f"{key}.{name}")
        # Integer arguments of built-in components stay integers, even for float parameters.
        # Changing 1 to 1.0 would change the config hash that is compared when a run resumes.
        is_unchanged = is_built_in and isinstance(value, int) and value == converted
        arguments[name] = value if is_unchanged else converted
    return arguments


def migrate_parameters(
    constructor: Callable[..., Any], values: Mapping[str, Any], key: str
) -> dict[str, Any]:
    """Migrates stored `values` that release 1.0 accepted, but that `constructor` now rejects."""
    arguments = dict(values)
    if not constructor.__module__.startswith(("royalegym.", "royalelearn.")):
        return arguments
    parameters, annotations = _inspect_constructor(constructor)
    for name in arguments.keys() & parameters.keys():
        if annotations.get(name) is bool:
            # Release 1.0 applied `bool()` to boolean parameters, so a stored string "false" means
            # True.
            arguments[name] = bool(values[name])
        elif annotations.get(name) is float and isinstance(parameters[name].default, float):
            arguments[name] = migrate_number(
                values[name], parameters[name].default, f"{key}.{name}"
            )
    return arguments


def migrate_number(value: Any, default: float, key: str) -> Any:
    """Returns the stored number `value`, or `default` if `value` is `None`.

    Release 1.0 stored NaN and infinity as `None`.
    """
    if value is None:
        warnings.warn(f"The stored {key} is not finite, so {default} is used.", stacklevel=1)
        return default
    return float(value) if isinstance(value, bool) else value


def _infer_annotation(default: Any, value: Any) -> Any:
    """Returns the target type for an unannotated parameter, from its bool or numeric `default`."""
    if not isinstance(value, str) or not isinstance(default, int | float):
        return Any
    return bool if isinstance(default, bool) else int | float


def convert_value(value: Any, annotation: Any, key: str) -> Any:
    """Converts `value` to the type `annotation`, or raises a `ValueError` that names `key`."""
    converted = _convert_recursively(value, annotation, key, strict=False)
    reject_non_finite(converted, key)
    return converted


def _convert_recursively(value: Any, annotation: Any, key: str, strict: bool) -> Any:
    """Converts `value` to the type `annotation`, recursing into unions, lists and structs.

    `msgspec.convert` alone rejects some of those types, and ignores unknown struct fields.
    """
    origin, arguments = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, TypeAliasType):
        return _convert_recursively(value, annotation.__value__, key, strict)
    if isinstance(annotation, ForwardRef) or type(value) is annotation:
        return value
    if origin is Union:
        return _convert_union(value, arguments, key, strict)
    if isinstance(value, list) and origin in (Iterable, Collection, Sequence, list) and arguments:
        return [
            _convert_recursively(item, arguments[0], f"{key}[{index}]", strict)
            for index, item in enumerate(value)
        ]
    if isinstance(value, dict) and _is_record_type(annotation):
        fields = convert_parameters(annotation, value, key)
        try:
            return annotation(**fields)
        except TypeError as error:
            raise ValueError(
                f"{key} is {value!r}, which is not a valid {annotation.__name__}: {error}."
            ) from None
    # `Iterable[...]` is treated as `list`, because msgspec would accept a string as an iterable.
    annotation = list if origin is Iterable else annotation
    try:
        return msgspec.convert(value, annotation, strict=strict, dec_hook=_decode_custom_type)
    except msgspec.ValidationError as error:
        raise ValueError(
            f"{key} is {value!r}, which is not valid for that parameter: {error}."
        ) from None
    except TypeError, NameError:
        # If msgspec does not support the type annotation, the value is passed on unconverted for
        # the component's constructor to validate.
        return value


def _convert_union(value: Any, member_types: Sequence[Any], key: str, strict: bool) -> Any:
    """Converts `value` to one of `member_types`, preferring a type that needs no coercion."""
    errors = []
    for is_strict in dict.fromkeys((True, strict)):
        for member_type in member_types:
            try:
                return _convert_recursively(value, member_type, key, is_strict)
            except ValueError as error:
                errors.append(error)
                # If a dict has invalid fields for a struct type in `member_types`, raise that error
                # without trying the other types, whose errors would be less specific.
                if isinstance(value, dict) and _is_record_type(member_type):
                    raise
    raise errors[-len(member_types)]


def _is_record_type(annotation: Any) -> bool:
    return inspect.isclass(annotation) and (
        is_dataclass(annotation) or issubclass(annotation, msgspec.Struct)
    )


def _decode_custom_type(annotation: Any, value: Any) -> Any:
    """Converts `value` to the NumPy or path type `annotation`, as msgspec's `dec_hook`."""
    base_type = get_origin(annotation) or annotation
    if base_type is np.ndarray and isinstance(value, list):
        array = np.array(value)
        return array if array.dtype.kind in "biuf" else array.astype(np.float64)
    if not inspect.isclass(base_type):
        return value
    if issubclass(base_type, np.number | np.bool_):
        return base_type(msgspec.convert(value, type(base_type(0).item()), strict=False))
    if issubclass(base_type, PurePath) and isinstance(value, str):
        return base_type(value)
    return value
