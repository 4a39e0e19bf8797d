"""Converts a batch of running games to and from the data that a checkpoint stores."""

import json
from typing import Any

import msgspec
import numpy as np

from royalegym.env.batch.game_batch import EpisodeStart, GameBatch
from royalegym.snapshot import Snapshot, serialize_memory


class BatchState(msgspec.Struct):
    """The state of all games of a batch. msgspec can encode it, so storing it needs no pickle."""

    snapshots: list[Snapshot]
    generators: list[str]
    """Each game's random generator state. It is JSON text, because its integers have 128 bits."""
    episodes: dict[str, Any]
    component_states: list[tuple[str, Any]] = msgspec.field(name="pieces")
    """The class name and the `get_state()` result of each stateful component."""
    ordinals: list[int]


def _get_stateful_components(games: GameBatch) -> list[Any]:
    return [
        component
        for component in games.get_active_components()
        if hasattr(component, "get_state") and component.get_state() is not None
    ]


def capture_batch_state(games: GameBatch, ordinals: list[int]) -> BatchState:
    """Returns the state of `games`. `ordinals` is the number of episodes each game has started."""
    memory = games.current.frames.memory
    return BatchState(
        [
            Snapshot(game.engine.save_state(), serialize_memory(teams, game.engine.cards()))
            for game, teams in zip(games.components, memory, strict=True)
        ],
        [json.dumps(game.np_random.bit_generator.state) for game in games.components],
        games.episodes.get_state(),
        [
            (type(component).__name__, component.get_state())
            for component in _get_stateful_components(games)
        ],
        ordinals,
    )


def restore_batch_state(games: GameBatch, state: BatchState) -> None:
    """Restores `games` to a `state` that `capture_batch_state` returned.

    Raises:
        ValueError: `state` has another number of games, or other stateful components.
    """
    if len(state.snapshots) != len(games):
        raise ValueError(
            f"The saved state has {len(state.snapshots)} games, but the env has {len(games)}. "
            "Restore it into an env with the same num_games."
        )
    components = _get_stateful_components(games)
    stored_names = [name for name, _ in state.component_states]
    current_names = [type(component).__name__ for component in components]
    if stored_names != current_names:
        raise ValueError(
            f"The saved state has the stateful components {set(stored_names)}, but the env has "
            f"{set(current_names)}. Restore it into an env with the same components."
        )
    starts = (EpisodeStart(position=snapshot, is_resumed=True) for snapshot in state.snapshots)
    games.reset(dict(enumerate(starts)))
    for game, generator_state in zip(games.components, state.generators, strict=True):
        game.np_random = np.random.default_rng()
        game.np_random.bit_generator.state = json.loads(generator_state)
    games.episodes.set_state(state.episodes)
    for component, (_, component_state) in zip(components, state.component_states, strict=True):
        component.set_state(component_state)
