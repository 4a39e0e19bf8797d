"""Stores a battle as its initial state and its commands, which is cheap to record.

Intermediate battle states are computed only on request, by replaying the commands on a copy of the
engine.
"""

import copy
import dataclasses
from collections.abc import Iterable
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec.structs import astuple

import royalesim
from royalegym.env.batch.engine_batch import is_native_engine
from royalegym.env.listener import Commands
from royalegym.protocol import NO_COMMAND, DeployCommand, DeployResult, Engine
from royalegym.replay.frame_sequence import MAX_FRAMES, FrameSequence
from royalesim.frames import DTYPES


class Step(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The arguments of one `Engine.step` call, and the resulting state hash."""

    commands: tuple[DeployCommand, ...]
    ticks: Annotated[int, msgspec.Meta(ge=1, le=MAX_FRAMES)]
    hash: str
    """The engine's `state_hash` after the step, in hex, since JSON readers round large integers."""


def format_state_hash(engine: Engine) -> str:
    """Returns the state hash of `engine` as 16 hexadecimal digits."""
    return f"{engine.state_hash():016x}"


class CommandLog:
    """Records the steps of `engine`, starting from its current state."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.initial_state = engine.save_state()
        self.steps: list[Step] = []
        self.has_ended = False

    def record_step(self, commands: Commands, ticks: int, ended: bool) -> None:
        """Appends a step that the engine has just run. `ended` is whether it ended the episode."""
        deploy_commands = tuple(
            DeployCommand(team, *row)
            for team, row in enumerate(commands.tolist())
            if row[0] != NO_COMMAND
        )
        self.steps.append(Step(deploy_commands, ticks, format_state_hash(self.engine)))
        self.has_ended = ended

    def run_step(self, commands: Iterable[DeployCommand], ticks: int) -> list[DeployResult]:
        """Steps the engine, appends the step, and returns the results of `commands`."""
        commands = tuple(commands)
        results = self.engine.step(commands, ticks)
        self.steps.append(Step(commands, ticks, format_state_hash(self.engine)))
        return results


class Replayer:
    """Replays recorded steps from `initial_state` on a copy of `engine`, collecting the states."""

    def __init__(self, engine: Engine, initial_state: bytes) -> None:
        self.engine: Any = copy.deepcopy(engine)
        self.engine.load_state(initial_state)
        self.hashes: list[str] = []
        """The state hash after each step that has been replayed."""

    def replay_steps(self, steps: Iterable[Step], every_tick: bool = True) -> FrameSequence:
        """Runs `steps`. Returns the battle state before them, then one state per tick or step."""
        is_native = is_native_engine(engine := self.engine)
        # With the Rust engine, capture each state by cloning the battle. That is much faster than
        # building a `BattleState`, and one call converts all the clones to tables.
        stepper = engine.battle if is_native else engine
        capture_state = stepper.clone if is_native else stepper.state
        states = [capture_state()]
        results_by_frame: dict[int, list[DeployResult]] = {}
        for step in steps:
            stride = 1 if every_tick else step.ticks
            for elapsed_ticks in range(0, step.ticks, stride):
                if results := stepper.step(() if elapsed_ticks else step.commands, stride):
                    results_by_frame[len(states)] = results
                states.append(capture_state())
            self.hashes.append(format_state_hash(self.engine))
        convert = self._convert_battles if is_native else self._convert_states
        frames = convert(states, results_by_frame)
        # If the battle ended partway through a step, drop the later states, which repeat its final
        # tick.
        frame_count = frames.ticks.index(frames.ticks[-1]) + 1
        return frames if frame_count == len(frames) else frames.get_range(0, frame_count)

    def _convert_battles(
        self, battles: list[Any], results_by_frame: dict[int, list[DeployResult]]
    ) -> FrameSequence:
        rows = [
            (frame, *astuple(play)) for frame, plays in results_by_frame.items() for play in plays
        ]
        frames = royalesim.Batch(battles, threads=1).frames()
        return FrameSequence.from_frames(frames, plays=np.array(rows, DTYPES["plays"]))

    def _convert_states(
        self, states: list[Any], results_by_frame: dict[int, list[DeployResult]]
    ) -> FrameSequence:
        states = [
            dataclasses.replace(state, plays=results_by_frame.get(frame, []))
            for frame, state in enumerate(states)
        ]
        return FrameSequence.from_states(states, self.engine.cards())
