"""Base classes for observation builders."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from royalegym.action import ActionParser, Masks
from royalegym.core.component import (
    SET_BY_BIND,
    BatchedComponent,
    Component,
    Indices,
    uses_base_methods,
)
from royalegym.obs.layouts import VectorField, get_vector_fields
from royalegym.obs.memory import MatchMemory
from royalegym.obs.optional_planes import PlaneGroup
from royalegym.protocol import BattleState, Engine, Frames
from royalesim.frames import DTYPES
from royalesim.kernels import Field, Kernel, Layout, get_field_offsets, write_observations
from royalesim.validation import validate_integer

type Obs = dict[str, NDArray[Any]]
"""One observation, or a batch of observations along the first axis of each array."""
MASK_KEYS = ("action_mask", "mask_planes")
"""The observation keys that contain the action mask."""


def get_array_specs(space: spaces.Dict) -> dict[str, tuple[tuple[int, ...], Any]]:
    """Returns the (shape, dtype) of each key of `space`."""
    return {key: (box.shape or (), box.dtype) for key, box in space.items()}


class SharedMatchMemory:
    """The elixir and card cycle of every player in a batch, as deduced from visible plays."""

    packed_memory: NDArray[np.int32] | None = None


class ObsBuilder(Component, ABC):
    """Base class for building one team's observation: a dict of arrays with an `action_mask` key.

    A subclass implements `observation_space` and `build`. The env calls `bind`, then
    `observation_space`, then `reset` per episode and `build` per observation. Each game has a
    separate instance, which both teams use, so a subclass may store per-episode state.
    `BatchObsBuilder` is faster.
    """

    _mask_size: int = SET_BY_BIND
    _mask_plane_shape: tuple[int, ...] | None = SET_BY_BIND
    _shared_memory: tuple[SharedMatchMemory, int] | None = None
    """The env's tracked elixir and card cycles with this game's index, or `None` without an env."""

    def bind(self, engine: Engine, action_parser: ActionParser) -> None:
        """Reads constants from `engine` and `action_parser`, before the first episode.

        An override must call `super().bind`, which `mask_space` depends on.
        """
        self._mask_size = int(action_parser.space.n)
        self._mask_plane_shape = action_parser.mask_plane_shape()
        self._has_abilities = bool(action_parser.ability_buttons)
        self._shared_memory = None
        vars(self).pop("mask_space", None)

    # Create the action mask's Gymnasium space on first access, because a vector env has an
    # observation builder per game but reads the spaces of only a few builders.
    @cached_property
    def mask_space(self) -> spaces.Box:
        """The space of the `action_mask` key. It is available after `bind`."""
        return spaces.Box(0, 1, (self._mask_size,), np.int8)

    def reset(self, state: BattleState) -> None:
        """Clears per-episode state. The env calls it with the first `state` of each episode."""

    @abstractmethod
    def observation_space(self) -> spaces.Dict:
        """Returns the space of one observation, which must map "action_mask" to `mask_space`."""

    @abstractmethod
    def build(self, state: BattleState, team: int, action_mask: Masks) -> Obs:
        """Returns the observation of `team`, matching `observation_space` in keys, shapes, dtypes.

        The env calls it after a reset and after each step, but only for the teams whose
        observations are requested. It may be called more than once for the same state.

        Args:
            state: The complete state in engine coordinates, including hidden information. Use
                `fair_view` to remove what `team` cannot see, and `to_own` to convert positions.
            team: 0 for Blue or 1 for Red.
            action_mask: The team's int8 mask, of shape `(action count,)`, to return under the key
                "action_mask".
        """

    def counts_are_exact(self, team: int) -> bool:
        """Returns whether the enemy elixir that `team` deduced has always been correct."""
        memory, game = self._shared_memory or (SharedMatchMemory(), 0)
        if memory.packed_memory is None:
            return True
        return bool(memory.packed_memory.view(DTYPES["memory"])["exact"][2 * game + 1 - team])

    def dropped(self, frames: Frames) -> NDArray[np.integer] | None:
        """Returns how many entities do not fit in each observation, or `None` if all fit.

        The array is indexed by `2 * game + team`. The env reports it as `entities_dropped`.
        """
        return None

    def channel_names(self) -> list[str]:
        """Returns the names of the observation's spatial planes or entity columns, in order."""
        return [name for name, _ in self.spatial_layout()]

    def spatial_layout(self) -> list[tuple[str, bool]]:
        """Returns (name, is static) per spatial observation plane. A static plane never changes."""
        return []

    def vector_layout(self) -> list[VectorField]:
        """Returns the name and size of each feature in the flat `vector` observation, in order."""
        return []

    def vector_offsets(self) -> dict[str, slice]:
        """Maps each feature name to its slice of the flat `vector` observation array."""
        return get_field_offsets(self.vector_layout())


class BatchObsBuilder(BatchedComponent, ObsBuilder):
    """Base class for a vectorized builder. A subclass implements `observation_space` and `fill`.

    One instance handles all games of a batch, so store per-episode state in arrays indexed by
    game, and initialize it in `reset_games`. If a subclass overrides `build` or `reset`, the env
    calls those per game instead, which is slower.
    """

    scalar_methods = ("build", "reset")
    _memory: MatchMemory = SET_BY_BIND

    @abstractmethod
    def fill(self, frames: Frames, seats: Indices, out: Obs) -> None:
        """Writes the observation of agent `seats[i]` into row `i` of each array of `out`.

        The env calls it whenever it needs observations, possibly for only some of the agents. The
        env adds `action_mask` and `mask_planes` afterwards.

        Args:
            frames: The state of all games in engine coordinates, including hidden information.
                `frames.memory` has the elixir and card cycles counted from visible card plays.
            seats: Agent indices, each `2 * game + team`.
            out: The arrays from `empty(len(seats))`, each of shape `(len(seats), *space shape)`.
        """

    @cached_property
    def _array_specs(self) -> dict[str, tuple[tuple[int, ...], Any]]:
        return get_array_specs(self.observation_space())

    def empty(self, seats: int) -> Obs:
        """Allocates zeroed observation arrays for `seats` agents, without the action mask keys."""
        return {
            key: np.zeros((seats, *shape), dtype)
            for key, (shape, dtype) in self._array_specs.items()
            if key not in MASK_KEYS
        }

    def add_masks(self, obs: Obs, masks: Masks) -> None:
        """Stores `masks` in the batch `obs` as `action_mask`, and as `mask_planes` if declared."""
        obs["action_mask"] = masks
        if self._mask_plane_view:
            index, shape = self._mask_plane_view
            obs["mask_planes"] = masks[index].reshape(shape)

    def _get_mask_plane_shape(self) -> tuple[int, ...] | None:
        return self._mask_plane_shape if "mask_planes" in self._array_specs else None

    @cached_property
    def _mask_plane_view(self) -> tuple[tuple[slice, slice], tuple[int, ...]] | None:
        """The slice and shape that turn a batch of flat action masks into per-hand-slot grids."""
        shape = self._get_mask_plane_shape()
        return (np.s_[:, 1 : 1 + math.prod(shape)], (-1, *shape)) if shape else None

    def bind(self, engine: Engine, *parser: Any) -> None:
        BatchedComponent.bind(self, engine)
        ObsBuilder.bind(self, engine, *parser)
        for name in ("_array_specs", "_mask_plane_view"):
            vars(self).pop(name, None)
        self._memory = MatchMemory(engine.cards(), engine.rules())

    def reset(self, state: BattleState) -> None:
        self._memory.seed(state)
        super().reset(state)

    def counts_are_exact(self, team: int) -> bool:
        if self._shared_memory is None:
            return self._memory.is_exact(1 - team)
        return super().counts_are_exact(team)

    def build(self, state: BattleState, team: int, action_mask: Masks) -> Obs:
        obs, frames = self.empty(1), self._memory.frames_at(state)
        self.fill(frames, np.array([validate_integer(team, "team", 0, 1)]), obs)
        self.add_masks(obs, np.array(action_mask, np.int8)[None])
        return {key: rows[0] for key, rows in obs.items()}


def _make_box_space(layout: Layout) -> spaces.Box:
    fields = layout.fields
    bounds = np.repeat([field.high for field in fields], [field.size for field in fields])
    bounds_shape = [-1 if axis == layout.axis else 1 for axis in range(len(layout.shape))]
    high = np.broadcast_to(bounds.reshape(bounds_shape), layout.shape).astype(layout.dtype)
    return spaces.Box(np.zeros_like(high), high, dtype=high.dtype.type)


class KernelObsBuilder(BatchObsBuilder):
    """An observation builder whose arrays are written by Rust `kernels` and NumPy functions."""

    kernels: dict[str, Kernel] = SET_BY_BIND
    optional_planes: dict[str, PlaneGroup] = SET_BY_BIND
    has_mask_planes = True
    """Whether the observation includes `mask_planes` when the parser's actions form a grid."""

    @abstractmethod
    def make_kernels(self, engine: Engine) -> dict[str, Kernel]:
        """Returns the Rust routine that writes each observation key. `bind` calls this method."""

    def make_optional_planes(self, engine: Engine) -> dict[str, PlaneGroup]:
        """Returns the NumPy writer of each optional observation key. `bind` calls this method."""
        return {}

    def bind(self, engine: Engine, *parser: Any) -> None:
        super().bind(engine, *parser)
        self.kernels = self.make_kernels(engine)
        self.optional_planes = self.make_optional_planes(engine)

    @property
    def layouts(self) -> dict[str, Layout]:
        """The dtype, shape and fields of each observation key except the mask keys."""
        writers: dict[str, Kernel | PlaneGroup] = {**self.kernels, **self.optional_planes}
        return {key: writer.layout for key, writer in writers.items()}

    def observation_space(self) -> spaces.Dict:
        boxes = {key: _make_box_space(layout) for key, layout in self.layouts.items()}
        boxes["action_mask"] = self.mask_space
        if shape := self._get_mask_plane_shape():
            boxes["mask_planes"] = spaces.Box(0, 1, shape, np.int8)
        return spaces.Dict(dict(boxes))

    @property
    def is_native(self) -> bool:
        """Whether the Rust code alone writes the observation, because `fill` is not overridden."""
        return uses_base_methods(self, KernelObsBuilder, "fill")

    def empty(self, seats: int) -> Obs:
        """Allocates observation arrays for `seats` agents, zeroed only if `fill` is overridden."""
        # Allocate the shapes that the Rust code writes (`layouts`), not those of
        # `observation_space`, which a subclass may have changed.
        if self.is_native:
            return {
                key: np.empty((seats, *layout.shape), layout.dtype)
                for key, layout in self.layouts.items()
            }
        return super().empty(seats)

    def _get_mask_plane_shape(self) -> tuple[int, ...] | None:
        return self._mask_plane_shape if self.has_mask_planes else None

    def fill(self, frames: Frames, seats: Indices, out: Obs) -> None:
        outputs = [(kernel, out[key]) for key, kernel in self.kernels.items()]
        write_observations(frames, seats, outputs)
        if self.optional_planes:
            frames_per_agent = frames.select((seats // 2).tolist())
            for key, plane_group in self.optional_planes.items():
                out[key].fill(0)
                plane_group.write(frames_per_agent, seats % 2, out[key])

    def layout(self, key: str) -> list[Field]:
        """Returns the name, size and value bound of each feature in `observation[key]`."""
        return list(self.layouts[key].fields)

    def vector_layout(self) -> list[VectorField]:
        return get_vector_fields(self.kernels["vector"])
