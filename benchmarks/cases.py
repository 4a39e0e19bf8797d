"""Defines the benchmark cases. As a script, measures one case and prints its value as JSON."""

import gc
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import components
import msgspec
from measurements import (
    measure_batch_tick_rate,
    measure_clone_rate,
    measure_engine_tick_rate,
    measure_env_creation_rate,
    measure_env_step_rate,
    measure_evaluation_step_rate,
    measure_gym_env_step_rate,
    measure_html_tick_rate,
    measure_memory_kilobytes,
    measure_render_rate,
    measure_reset_rate,
    measure_save_load_rate,
    measure_snapshot_kilobytes,
    measure_startup_seconds,
    measure_tick_cost_ratio,
    measure_trace_tick_rate,
    measure_two_thread_speedup,
    measure_vec_env_step_rate,
)

import royalegym as gym


class BenchmarkCase(NamedTuple):
    """One row of the benchmark's output table."""

    label: str
    measure: Callable
    battle_count: int
    """The number of recorded battles that `measure` receives."""
    reference_metric: str | None = None
    """The reference engine's metric to show beside this case, or `None` for no comparison."""
    deck: str = "random"
    is_charted: bool = False


def create_vec_case(label, game_count=256, deck="random", is_charted=False, **arguments):
    reference_metric = None if deck == "random-forms" else "steps"
    measure = partial(measure_vec_env_step_rate, **arguments)
    return BenchmarkCase(
        f"Vec env of {game_count}, {label}, steps/s",
        measure,
        game_count,
        reference_metric,
        deck,
        is_charted,
    )


def create_full_spatial_builder():
    options = "card_identity unit_status evolutions evolution_progress heroes tower_troops"
    return gym.SpatialObsBuilder(**dict.fromkeys(options.split(), True))


ABILITY_PARSER_FACTORY = partial(gym.TileActionParser, ability_buttons=True)
UNMOVED_BUILDING_PARSER_FACTORY = partial(gym.TileActionParser, "taps_where_the_building_stays")

CASES = {
    "engine": BenchmarkCase(
        "Engine, ticks/s", measure_engine_tick_rate, 256, "ticks", is_charted=True
    ),
    "engine-swarm": BenchmarkCase(
        "Engine, swarm deck, ticks/s", measure_engine_tick_rate, 24, "ticks", "swarm", True
    ),
    "engine-forms": BenchmarkCase(
        "Engine, with forms, ticks/s", measure_engine_tick_rate, 64, deck="random-forms"
    ),
    "engine-crowd": BenchmarkCase(
        "Cost of a tick, 300 units against 30", measure_tick_cost_ratio, 2, "growth", "crowd"
    ),
    "batch-small": BenchmarkCase("Batch of 16, ticks/s", measure_batch_tick_rate, 16, "ticks"),
    "batch": BenchmarkCase("Batch of 256, ticks/s", measure_batch_tick_rate, 256, "ticks"),
    "vec": create_vec_case("spatial", is_charted=True),
    "vec-set": create_vec_case("entity set", is_charted=True, obs_builder=gym.EntitySetObsBuilder),
    "vec-small": create_vec_case("spatial", 8),
    "vec-copy": create_vec_case("spatial, copy=True", copy=True),
    "vec-swarm": create_vec_case("spatial, swarm deck", 24, deck="swarm"),
    "vec-forms": create_vec_case(
        "forms and every option",
        64,
        deck="random-forms",
        obs_builder=create_full_spatial_builder,
        action_parser=ABILITY_PARSER_FACTORY,
    ),
    "vec-list": create_vec_case("entity list", 64, obs_builder=gym.EntityListObsBuilder),
    "vec-half-tile": create_vec_case("half tiles", 64, action_parser=gym.HalfTileActionParser),
    "vec-staying": create_vec_case(
        "unmoved buildings", 8, action_parser=UNMOVED_BUILDING_PARSER_FACTORY
    ),
    "vec-python-reward": create_vec_case("Python reward", 64, reward=components.CrownGainReward),
    "vec-python-done": create_vec_case(
        "Python condition", 64, termination_cond=components.GameOverCondition
    ),
    "vec-python-builder": create_vec_case(
        "Python builder", 64, obs_builder=components.TotalHpObsBuilder
    ),
    "vec-python-parser": create_vec_case(
        "Python parser", 16, action_parser=components.PythonActionParser
    ),
    "threads": BenchmarkCase("Two threads against one, 256 games", measure_two_thread_speedup, 256),
    "single": BenchmarkCase(
        "ClashParallelEnv, steps/s", measure_env_step_rate, 64, "steps", is_charted=True
    ),
    "single-set": BenchmarkCase(
        "ClashParallelEnv, entity set, steps/s",
        partial(measure_env_step_rate, obs_builder=gym.EntitySetObsBuilder),
        32,
        "steps",
    ),
    "single-recorded": BenchmarkCase(
        "ClashParallelEnv, recorded, steps/s",
        partial(measure_env_step_rate, recorder=gym.ReplayRecorder),
        32,
        "steps",
    ),
    "gym": BenchmarkCase("ClashGymEnv, steps/s", measure_gym_env_step_rate, 1),
    "gym-vec": BenchmarkCase(
        "make_gym_vec_env of 8, steps/s", partial(measure_gym_env_step_rate, game_count=8), 1
    ),
    "evaluate-small": BenchmarkCase(
        "evaluate, 2 games, steps/s", partial(measure_evaluation_step_rate, game_count=2), 1
    ),
    "evaluate": BenchmarkCase(
        "evaluate, 256 games, steps/s", partial(measure_evaluation_step_rate, game_count=256), 1
    ),
    "evaluate-mock": BenchmarkCase(
        "evaluate on MockEngine, steps/s",
        partial(measure_evaluation_step_rate, game_count=4, engine="mock"),
        1,
    ),
    "reset": BenchmarkCase("One env, resets/s", measure_reset_rate, 1),
    "reset-vec": BenchmarkCase(
        "Vec env of 256, games reset/s", partial(measure_reset_rate, game_count=256), 1
    ),
    "clone": BenchmarkCase(
        "Clone in mid-game, clones/s", measure_clone_rate, 16, "saves", is_charted=True
    ),
    "save": BenchmarkCase(
        "Save and load in mid-game, pairs/s", measure_save_load_rate, 16, "saves", is_charted=True
    ),
    "save-swarm": BenchmarkCase(
        "Save and load, swarm deck, pairs/s", measure_save_load_rate, 4, "saves", deck="swarm"
    ),
    "save-size": BenchmarkCase("Snapshot, KB", measure_snapshot_kilobytes, 16, "kilobytes"),
    "memory": BenchmarkCase("Memory per battle of 4,096, KB", measure_memory_kilobytes, 64),
    "start-up": BenchmarkCase("Import, make an env and reset it, s", measure_startup_seconds, 1),
    "start-up-vec": BenchmarkCase(
        "Vec env of 1,024, games created/s", measure_env_creation_rate, 1
    ),
    "trace-pack": BenchmarkCase(
        "Packing a trace, ticks/s",
        partial(measure_trace_tick_rate, process_trace=lambda trace: trace.frames.pack()),
        4,
    ),
    "trace-verify": BenchmarkCase(
        "verify_trace, ticks/s", partial(measure_trace_tick_rate, process_trace=gym.verify_trace), 2
    ),
    "render-page": BenchmarkCase("HTML page, ticks/s", measure_html_tick_rate, 2),
    "render-text": BenchmarkCase(
        "render, ansi, frames/s", partial(measure_render_rate, mode="ansi"), 1
    ),
    "render-picture": BenchmarkCase(
        "render, rgb_array, frames/s", partial(measure_render_rate, mode="rgb_array"), 1
    ),
}

if __name__ == "__main__":
    _, battles_path, battle_count, case_name = sys.argv
    battles = msgspec.json.decode(Path(battles_path).read_bytes(), type=list[msgspec.Raw])
    battles = list(map(msgspec.json.decode, battles[: int(battle_count)]))
    # `gc.freeze` keeps the garbage collector from rescanning the loaded `battles` during the
    # measurement.
    gc.freeze()
    print(msgspec.json.encode(float(CASES[case_name].measure(battles))).decode())
