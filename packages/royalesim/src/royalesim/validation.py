"""Validation of arguments, with errors that name the parameter and its value."""

import math
import operator
import reprlib
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray


def validate_integer(
    value: Any, name: str, minimum: int = -(2**31), maximum: int = 2**31 - 1
) -> int:
    """Returns `value` as an int. An error message refers to the value as `name`.

    Raises:
        TypeError: `value` is neither an integer nor a float with an integer value.
        ValueError: `value` is outside the inclusive range from `minimum` to `maximum`.
    """
    try:
        number = operator.index(value)
    except TypeError:
        if not (isinstance(value, float | np.floating) and float(value).is_integer()):
            raise TypeError(f"{name} is {value!r}, but must be an integer.") from None
        number = int(value)
    if not minimum <= number <= maximum:
        raise ValueError(f"{name} is {number}, but must be from {minimum} to {maximum}.")
    return number


def validate_list[T](item_type: type[T], values: Any, name: str, hint: str = "") -> list[T]:
    """Returns `values` as a list.

    Raises:
        TypeError: `values` is not an iterable of `item_type`. The message ends with `hint`.
    """
    items = list(values) if isinstance(values, Iterable) else None
    if items is None or not all(isinstance(item, item_type) for item in items):
        raise TypeError(
            f"{name} is {reprlib.repr(values)}, but must be a list of {item_type.__name__}.{hint}"
        )
    return items


def validate_integers(
    values: NDArray[Any], name: str, minimum: int, maximum: int = 2**31 - 1
) -> None:
    """Applies `validate_integer` to the smallest and the largest element of `values`."""
    for extreme in (values.min(), values.max()) if values.size else ():
        validate_integer(extreme, name, minimum, maximum)


def _is_castable_float(values: NDArray[Any]) -> bool:
    """Returns whether `values` are floats that NumPy casts to int32 without a warning."""
    return values.dtype.kind == "f" and bool((np.abs(values) < np.float64(2**31)).all())


def as_int32(values: NDArray[Any]) -> NDArray[np.int32] | None:
    """Returns `values` as a contiguous int32 array, or `None` if the cast would change a value."""
    if values.dtype.kind not in "iu" and not _is_castable_float(values):
        return None
    converted = np.ascontiguousarray(values, np.int32)
    return converted if converted is values or (converted == values).all() else None


def require_bool(value: Any, name: str) -> bool:
    """Returns `value` as a bool, or raises TypeError unless it is True, False, 0 or 1.

    Truthiness is not used, because the string "false" is truthy.
    """
    if not isinstance(value, Integral | np.bool_) or value not in (0, 1):
        raise TypeError(f"{name} is {value!r}, but must be True or False.")
    return bool(value)


def require_finite(value: float, name: str) -> float:
    """Returns `value`. Raises TypeError for a non-number, and ValueError for NaN or infinity."""
    try:
        is_finite = math.isfinite(value)
    except TypeError:
        raise TypeError(f"{name} is {value!r}, but must be a number.") from None
    if not is_finite:
        raise ValueError(f"{name} is {value}, but must be a finite number.")
    return value
