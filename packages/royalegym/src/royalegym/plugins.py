"""Loads opponents, renderers and the viewer's publisher through package entry points.

Other packages can register in two entry-point groups:

- `royalegym.bots`: a function that takes a name or a path. It returns an opponent, or `None` if
  the package has no opponent of that name.
- `royalegym.renderers`: a function that takes a `BattleState` and its `Engine`, and returns an RGB
  array. An env with `render_mode="rgb_array"` calls it.

The group `royalegym.defaults` holds royalegym's own functions that the env must not import.
Each group is read on first use, and cached.
"""

from collections.abc import Callable
from functools import cache
from importlib.metadata import EntryPoint, distribution, entry_points
from typing import Any

import numpy as np
from numpy.typing import NDArray

from royalegym.protocol import BattleState, Engine

BOTS, RENDERERS = "royalegym.bots", "royalegym.renderers"
_DEFAULTS = "royalegym.defaults"
type Renderer = Callable[[BattleState, Engine], NDArray[np.uint8]]


@cache
def _get_entry_points(group: str) -> list[EntryPoint]:
    return list(entry_points(group=group))


@cache
def _load_default(name: str) -> Any:
    for entry_point in distribution("royalegym").entry_points.select(group=_DEFAULTS, name=name):
        return entry_point.load()
    raise ImportError(
        f"The installed metadata of royalegym has no entry point {name!r} in the group "
        f"{_DEFAULTS!r}. Reinstall packages/royalegym."
    )


def find_opponent(player: object) -> Any:
    """Returns the opponent for `player`: a name, a path, a function `fn(obs)` or an opponent.

    Built-in names take priority over those of the loaders in the group `royalegym.bots`.

    Raises:
        TypeError: `player` is a class.
        ValueError: No installed package has an opponent named `player`.
    """
    try:
        return _load_default("resolve_opponent")(player)
    except ValueError as error:
        message = str(error)
    loaders = _get_entry_points(BOTS)
    for loader in loaders:
        if (opponent := loader.load()(player)) is not None:
            return opponent
    hint = (
        "You can also pass 'pretrained' or the path of a run directory."
        if loaders
        else "Install royalelearn to load a trained policy."
    )
    raise ValueError(f"{message} {hint}")


def create_default_publisher() -> Any:
    """Returns a `ViserPublisher` if the environment variable `ROYALEVISER` enables one, or None."""
    return _load_default("create_publisher")()


def find_renderer() -> Renderer:
    """Returns the first function in the group `royalegym.renderers`, or raises `ImportError`."""
    for entry_point in _get_entry_points(RENDERERS):
        return entry_point.load()
    raise ImportError("render_mode='rgb_array' needs royaleviser. Install packages/royaleviser.")
