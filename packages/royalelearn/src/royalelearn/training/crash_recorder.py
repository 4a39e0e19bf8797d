"""Records the initial state and actions of each running battle, to replay it after an error."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from royalegym import ClashSelfPlayVecEnv, ReplayRecorder, save_trace
from royalegym.core.file_io import write_atomically
from royalegym.protocol import AGENTS
from royalegym.replay import Trace
from royalelearn.envs.factory import BuildEnv
from royalelearn.policy.batch import Indices
from royalelearn.storage.run_directory import create_unique_directory


class TrainingFault(RuntimeError):
    """An error that stops training. `create_trace` replays the battle that caused the error."""

    def __init__(self, message: str, create_trace: Callable[[], Trace | None]) -> None:
        super().__init__(message)
        self.create_trace = create_trace

    def save_diagnostics(self, path: Path, metrics: dict[str, Any]) -> RuntimeError:
        """Writes `metrics` and the battle's trace into a new directory named after `path`.

        Returns:
            The error to raise, whose message includes the directory.
        """
        output_directory = create_unique_directory(path)
        diagnostics = msgspec.json.encode(metrics | {"fault": str(self)})
        write_atomically(output_directory / "metrics.json", diagnostics)
        if trace := self.create_trace():
            save_trace(trace, output_directory / "battle.msgpack")
        return RuntimeError(
            f"{self} The metrics and the trace of the affected battle are in {output_directory}. "
            "The last checkpoint is intact."
        )


class CrashRecorder:
    """Stores the data that is needed to replay the current episode of any game of `env`."""

    def __init__(self, env: ClashSelfPlayVecEnv, build_env: BuildEnv) -> None:
        self._env, self._build_env = env, build_env
        self._initial_states = [b""] * env.num_games
        self._step_counts = np.zeros(env.num_games, np.int64)
        self._action_history: list[Indices] = []

    def record_resets(self, game_indices: Indices) -> None:
        """Saves the engine state of `game_indices`, and discards actions that no replay needs."""
        for game_index in game_indices.tolist():
            self._initial_states[game_index] = self._env.envs[game_index].engine.save_state()
        self._step_counts[game_indices] = 0
        del self._action_history[: len(self._action_history) - self._step_counts.max()]

    def record_actions(self, actions: Indices) -> None:
        """Saves the env actions of all agents for one step."""
        self._action_history.append(actions)
        self._step_counts += 1

    def _create_trace(self, game_index: int) -> Trace | None:
        env = self._build_env()
        env.recorder = recorder = ReplayRecorder(run="fault")
        env.viser = None
        env.reset(options={"snapshot": self._initial_states[game_index]})
        first_step = len(self._action_history) - self._step_counts[game_index]
        for actions in self._action_history[first_step:]:
            if env.agents:
                game_actions = actions[2 * game_index : 2 * game_index + 2]
                env.step(dict(zip(AGENTS, game_actions, strict=True)))
        return recorder.trace

    def create_fault(self, message: str, game_index: int) -> TrainingFault:
        """Returns a `TrainingFault` that can replay the current episode of `game_index`."""
        return TrainingFault(message, lambda: self._create_trace(game_index))
