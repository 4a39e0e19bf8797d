"""Validates numeric constructor arguments, and converts values such as 750.0 or "750" to 750."""

from typing import Any

import msgspec
import numpy as np

from royalegym.protocol import MAX_ELIXIR_MILLI
from royalesim.validation import validate_integer


def _convert_scalar[T](value: Any, name: str, target_type: type[T], description: str) -> T:
    builtin = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    try:
        return msgspec.convert(builtin, target_type, strict=False)
    except msgspec.ValidationError:
        raise TypeError(f"{name} is {value!r}, but must be {description}.") from None


def parse_integer(value: Any, name: str, low: int, high: int = 2**31 - 1) -> int:
    """Returns `value` as an integer from `low` to `high`. `name` is used in error messages."""
    return validate_integer(_convert_scalar(value, name, int, "an integer"), name, low, high)


def parse_elixir_milli(value: Any, name: str, low: int = 0, high: int = MAX_ELIXIR_MILLI) -> int:
    """Returns `value`, in thousandths of an elixir, as an integer from `low` to `high`.

    A small float such as 6.0 raises `TypeError`, because it probably means 6 elixir.
    """
    if isinstance(value, float | np.floating) and 0 < value <= MAX_ELIXIR_MILLI / 1000:
        raise TypeError(
            f"{name} is {value}, but its unit is a thousandth of an elixir. "
            f"Pass {round(1000 * value)}."
        )
    return parse_integer(value, name, low, high)


def parse_number(value: Any, name: str, low: float, high: float) -> float:
    """Returns `value` as a number from `low` to `high`. `name` is used in error messages."""
    number = _convert_scalar(value, name, float, "a number")
    if not low <= number <= high:
        raise ValueError(f"{name} is {value}, but must be from {low:g} to {high:g}.")
    # Do not convert an int to a float: resuming a run compares configs as JSON, where 1 is not 1.0.
    return value if type(value) is int else number
