"""Builds observations from batched battle states, for any subset of the agents."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from royalegym.action.batch_adapter import ActionAdapter
from royalegym.core.component import Indices
from royalegym.core.component_group import ComponentGroup, FrameCache
from royalegym.obs import Obs, ObsBuilder
from royalegym.obs.base import SharedMatchMemory, get_array_specs
from royalesim.kernels import Kernel, build_observations, write_observations


class ObservationBatcher:
    """Builds observations with `builders`, one per game, and action masks from `action_adapter`."""

    def __init__(self, builders: Sequence[ObsBuilder], action_adapter: ActionAdapter) -> None:
        self.group = ComponentGroup(builders)
        self.action_adapter = action_adapter
        space = builders[0].observation_space()
        if "action_mask" not in getattr(space, "spaces", ()):
            raise TypeError(
                f"{self.group.name}.observation_space must return a Dict with an 'action_mask'."
            )
        self._array_specs = get_array_specs(space)
        builder = self.group.batched_instance
        self._is_native = getattr(builder, "is_native", False)
        self._kernels: dict[str, Kernel] = {}
        """The Rust routine that writes each observation key. Empty if any key needs Python."""
        if self._is_native and action_adapter.kernel and not builder.optional_planes:
            self._kernels = builder.kernels | {"action_mask": action_adapter.kernel}
        self._skips_validation = False
        self._buffers: Obs | None = None
        self._shared_memory = SharedMatchMemory()
        for game, game_builder in enumerate(builders):
            game_builder._shared_memory = self._shared_memory, game

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_buffers": None}

    def observe(self, current: FrameCache, agent_indices: Indices, *, reuse: bool = False) -> Obs:
        """Returns the observations of the battle states `current`, one row per `agent_indices`.

        If `reuse` is true, the next call with `reuse` may overwrite the returned arrays.

        Raises:
            ValueError: The builder's output has a NaN, or does not match its observation space.
        """
        frames, builder = current.frames, self.group.batched_instance
        self._shared_memory.packed_memory = frames.packed_memory
        if builder is None:
            obs = self._build_per_agent(current, agent_indices)
        elif self._kernels:
            if reuse:
                obs = self._get_buffers(len(agent_indices))
                outputs = [(self._kernels[key], obs[key]) for key in obs]
                write_observations(frames, agent_indices, outputs)
            else:
                obs = build_observations(frames, agent_indices, self._kernels)
            builder.add_masks(obs, obs["action_mask"])
        else:
            allocate = self._get_buffers if reuse and self._is_native else builder.empty
            obs = allocate(len(agent_indices))
            masks = self.action_adapter.compute_masks(
                current, agent_indices, obs.get("action_mask")
            )
            builder.fill(frames, agent_indices, obs)
            builder.add_masks(obs, masks)
        if not self._skips_validation:
            self._validate_layout(obs, "fill wrote", len(agent_indices))
            for key, rows in obs.items():
                if rows.dtype.kind == "f" and np.isnan(rows).any():
                    raise ValueError(
                        f"The builder {self.group.name} wrote NaN into {key!r} of an observation."
                    )
            # Validate only the first observations that Rust code writes. They cannot contain a NaN,
            # and checking every step would double the time to build them.
            self._skips_validation = self._is_native
        return obs

    def _get_buffers(self, row_count: int) -> Obs:
        if self._buffers is None or len(self._buffers["action_mask"]) < row_count:
            capacity = max(row_count, 2 * len(self.group.components))
            masks = np.empty((capacity, self.action_adapter.action_count), np.int8)
            self._buffers = self.group.batched_instance.empty(capacity) | {"action_mask": masks}
        return {key: rows[:row_count] for key, rows in self._buffers.items()}

    def _build_per_agent(self, current: FrameCache, agent_indices: Indices) -> Obs:
        masks = self.action_adapter.compute_masks(current, agent_indices)
        obs = {
            key: np.empty((len(agent_indices), *shape), dtype)
            for key, (shape, dtype) in self._array_specs.items()
        }
        for row, agent_index in enumerate(agent_indices.tolist()):
            game, team = divmod(agent_index, 2)
            agent_obs = self.group.components[game].build(current.states[game], team, masks[row])
            self._validate_layout(agent_obs, "build returned")
            for key, rows in obs.items():
                rows[row] = agent_obs[key]
        return obs

    def _validate_layout(self, obs: Any, source: str, *batch_shape: int) -> None:
        def raise_mismatch(actual: str, expected: Any) -> NoReturn:
            raise ValueError(
                f"{self.group.name}.{source} {actual}, "
                f"but its observation_space declares {expected}."
            )

        if not isinstance(obs, dict):
            raise_mismatch(type(obs).__name__, "a dict")
        if obs.keys() != self._array_specs.keys():
            raise_mismatch(f"the keys {sorted(obs)}", sorted(self._array_specs))
        for key, (shape, dtype) in self._array_specs.items():
            value = np.asarray(obs[key])
            if value.shape != (*batch_shape, *shape):
                raise_mismatch(f"{key!r} with shape {value.shape}", (*batch_shape, *shape))
            if value.dtype != dtype:
                raise_mismatch(f"{key!r} with dtype {value.dtype}", dtype)

    def count_dropped_entities(self, current: FrameCache) -> NDArray[np.integer] | None:
        """Returns how many entities do not fit in each observation, or `None` if all fit."""
        return self.group.components[0].dropped(current.frames)
