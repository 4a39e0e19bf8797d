"""Converts a training env that plays partial battles into an evaluation env of full battles."""

from contextlib import closing

import msgspec

from royalegym import (
    STARTER_DECK,
    ClashParallelEnv,
    DefaultStateMutator,
    DrillStateMutator,
    GameOverCondition,
    MidGameStateMutator,
    ScriptedBoardStateMutator,
    SnapshotStateMutator,
    StateMutator,
    WeightedStateMutator,
)
from royalelearn.envs.factory import BuildEnv


def _make_full_battle_mutator(mutator: StateMutator) -> StateMutator:
    match mutator:
        case WeightedStateMutator(mutators=pairs):
            return WeightedStateMutator(
                (_make_full_battle_mutator(child), weight) for child, weight in pairs
            )
        case MidGameStateMutator() | ScriptedBoardStateMutator():
            return DefaultStateMutator(mutator.decks, mirror=mutator.mirror)
        case DrillStateMutator(deck=deck):
            return DefaultStateMutator([STARTER_DECK if deck is None else deck] * 2)
        case SnapshotStateMutator(snapshots=snapshots, weights=weights):
            unlimited = [msgspec.structs.replace(item, max_ticks=None) for item in snapshots]
            return SnapshotStateMutator(unlimited, None if weights is None else weights.tolist())
    return mutator


def make_full_battle_env_factory(build_env: BuildEnv) -> BuildEnv:
    """Returns a factory of envs that play the decks of `build_env` from tick 0 until game over.

    An env that starts from a saved battle or a custom state mutator keeps its initial states, and
    also plays until game over.
    """
    with closing(build_env()) as sample_env:
        mutator = _make_full_battle_mutator(sample_env.state_mutator)

    def build_full_battle_env() -> ClashParallelEnv:
        env = build_env()
        env.state_mutator, env.termination, env.truncation = mutator, GameOverCondition(), None
        return env

    return build_full_battle_env
