"""Validation helpers for settings and config values."""

import difflib
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np


def suggest_key(key: str, known_keys: Iterable[str]) -> str:
    """Returns " Did you mean ...?" with the entry of `known_keys` most similar to `key`, or ""."""
    matches = difflib.get_close_matches(key, list(known_keys), 1)
    return f" Did you mean {matches[0]!r}?" if matches else ""


def reject_non_finite(value: Any, key: str) -> None:
    """Raises a `ValueError` that names `key` if `value` has a NaN or an infinity at any depth."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{key} is {value}, but must be a finite number.")
    if isinstance(value, Mapping):
        for name, item in value.items():
            reject_non_finite(item, f"{key}.{name}".removeprefix("."))
    elif isinstance(value, list | tuple | set | frozenset):
        for index, item in enumerate(value):
            reject_non_finite(item, f"{key}[{index}]")
