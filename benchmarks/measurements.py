"""Benchmark measurements of this project.

Each measurement takes recorded battles (see `battles.record_battles`) and returns one number.
Rates are per second of CPU time.
"""

import itertools
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import process_time

import numpy as np
from components import SetupCycleMutator

import royalegym as gym
import royalesim
from royalegym.env.batch.game_batch import EpisodeStart
from royalegym.render import render_html

TICKS_PER_STEP = 10
_MIN_MEASUREMENT_SECONDS = 0.3


def measure_call_rate(function, items_per_call=1):
    """Returns the items per second that `function` processes, after one untimed warm-up call."""
    function()
    start_time, call_count = process_time(), 0
    while (seconds := process_time() - start_time) < _MIN_MEASUREMENT_SECONDS:
        function()
        call_count += 1
    return call_count * items_per_call / seconds


def create_match_setup(battle):
    return gym.MatchSetup(battle["decks"], gym.ShuffleMode.NONE)


def create_replay_env(battles, **component_factories):
    """Returns an env that cycles through the setups of `battles`.

    Each keyword is a `make_env` parameter, and its value is a factory for the argument.
    """
    component_factories = {"action_parser": gym.TileActionParser} | component_factories
    components = {name: factory() for name, factory in component_factories.items()}
    parser = components["action_parser"]
    components["action_parser"] = parser.with_buttons(bool(parser.ability_buttons))
    return gym.make_env(
        state_mutator=SetupCycleMutator(list(map(create_match_setup, battles))), **components
    )


def create_initial_battle(battle):
    engine_seed = int(np.random.default_rng(battle["seed"]).integers(2**63))
    return royalesim.Battle(create_match_setup(battle), engine_seed)


def get_commands_by_step(battle):
    steps = [[] for _ in battle["actions"]]
    for step, *command, _ in battle["plays"]:
        steps[step].append(royalesim.DeployCommand(*command))
    return steps


def measure_engine_tick_rate(battles):
    seconds = ticks = 0
    for recording in battles:
        battle, steps = create_initial_battle(recording), get_commands_by_step(recording)
        start_time = process_time()
        for commands in steps:
            battle.step(commands, TICKS_PER_STEP)
        seconds += process_time() - start_time
        ticks += battle.state().tick
    return ticks / seconds


def measure_batch_tick_rate(battles):
    commands = np.full(
        (max(len(battle["actions"]) for battle in battles), len(battles), 2, 3), -1, np.int32
    )
    for game_index, battle in enumerate(battles):
        for step, team, *command, _ in battle["plays"]:
            commands[step, game_index, team] = command
    batch_of_battles = royalesim.Batch(map(create_initial_battle, battles), threads=1)
    start_time = process_time()
    for step_commands in commands:
        frames = batch_of_battles.step(step_commands, TICKS_PER_STEP)
    return int(frames.games["tick"].sum()) / (process_time() - start_time)


def measure_env_step_rate(battles, **component_factories):
    env, seconds = create_replay_env(battles, **component_factories), 0
    for recording in battles:
        steps = [{"blue": blue, "red": red} for blue, red in recording["actions"]]
        start_time = process_time()
        env.reset(seed=recording["seed"])
        for actions in steps:
            env.step(actions)
        seconds += process_time() - start_time
    return sum(len(recording["actions"]) for recording in battles) / seconds


def create_vec_env_and_actions(battles, copy=False, threads=1, **component_factories):
    """Returns a vector env, and its actions with one row per step.

    Game `i` replays battle `i` and then the following battles. The step count is the mean
    length of `battles`.
    """
    step_count = sum(len(recording["actions"]) for recording in battles) // len(battles)
    battle_sequences = [(battles * 8)[game : game + 8] for game in range(len(battles))]
    action_sequences = (
        itertools.chain(*(battle["actions"] for battle in battle_sequence))
        for battle_sequence in battle_sequences
    )
    actions = np.array(
        [list(itertools.islice(sequence, step_count)) for sequence in action_sequences]
    ).swapaxes(0, 1)
    next_battles = iter(battle_sequences)
    env = gym.ClashSelfPlayVecEnv(
        len(battles),
        lambda: create_replay_env(next(next_battles), **component_factories),
        autoreset_seed_fn=lambda *_: battles[0]["seed"],
        copy=copy,
        threads=threads,
    )
    env.reset()
    if (points_per_tile := env.envs[0].action_parser.pitch_div) > 1:
        slot, y, x = np.unravel_index(np.maximum(actions - 1, 0), (4, 32, 18))
        point = slot, y * points_per_tile, x * points_per_tile
        actions = (
            1 + np.ravel_multi_index(point, (4, 32 * points_per_tile, 18 * points_per_tile))
        ) * (actions > 0)
    return env, actions.reshape(step_count, -1)


def measure_vec_env_step_rate(battles, **arguments):
    env, actions = create_vec_env_and_actions(battles, **arguments)
    start_time = process_time()
    for step_actions in actions:
        env.step(step_actions)
    return actions.size / 2 / (process_time() - start_time)


def measure_two_thread_speedup(battles):
    """Returns a vector env's wall time on one thread divided by its wall time on two.

    The two envs run alternately, so a change in machine load affects both equally.
    """
    (one_thread_env, actions), (two_thread_env, _) = (
        create_vec_env_and_actions(battles, threads=thread_count) for thread_count in (1, 2)
    )
    seconds = {one_thread_env: 0, two_thread_env: 0}

    def run_steps(env, steps):
        start_time = time.perf_counter()
        for step_actions in steps:
            env.step(step_actions)
        seconds[env] += time.perf_counter() - start_time

    # Each env is stepped from its own thread, so that the two envs do not share the engine's
    # thread-local pathfinding cache.
    with ThreadPoolExecutor(1) as first_executor, ThreadPoolExecutor(1) as second_executor:
        for steps in np.array_split(actions, 8):
            first_executor.submit(run_steps, one_thread_env, steps).result()
            second_executor.submit(run_steps, two_thread_env, steps).result()
    return seconds[one_thread_env] / seconds[two_thread_env]


def measure_gym_env_step_rate(battles, game_count=None):
    """Returns the steps per second of a Gymnasium env that plays no-ops against `random`."""
    settings = {"opponent": "random", "state_mutator": gym.DefaultStateMutator()}
    env = (
        gym.make_gym_vec_env(game_count, **settings) if game_count else gym.ClashGymEnv(**settings)
    )
    env.reset(seed=battles[0]["seed"])

    def run_steps():
        for _ in range(200):
            _, _, terminated, *_ = env.step(np.zeros(game_count, int) if game_count else 0)
            if terminated is True:
                env.reset()

    return measure_call_rate(run_steps, 200 * (game_count or 1))


def measure_evaluation_step_rate(battles, game_count, engine="rust"):
    start_time = process_time()
    env_fn = lambda: gym.make_env(deck="random", engine=engine)  # noqa: E731
    result = gym.evaluate("random", "patient", env_fn, games=game_count, seed=battles[0]["seed"])
    return game_count * result.mean_ticks / TICKS_PER_STEP / (process_time() - start_time)


def measure_reset_rate(battles, game_count=None, deck="random"):
    env_fn = lambda: gym.make_env(deck=deck)  # noqa: E731
    env = (
        gym.ClashSelfPlayVecEnv(game_count, env_fn, copy=False, threads=1)
        if game_count
        else env_fn()
    )
    env.reset(seed=battles[0]["seed"])
    return measure_call_rate(env.reset, game_count or 1)


def iterate_midgame_battles(battles):
    for recording in battles:
        battle, steps = create_initial_battle(recording), get_commands_by_step(recording)
        for commands in steps[: len(steps) // 2]:
            battle.step(commands, TICKS_PER_STEP)
        yield battle


def measure_clone_rate(battles):
    midgame_battles = list(iterate_midgame_battles(battles)) * 50
    return measure_call_rate(
        lambda: all(map(royalesim.Battle.clone, midgame_battles)), len(midgame_battles)
    )


def measure_save_load_rate(battles):
    midgame_battles = list(iterate_midgame_battles(battles))
    return measure_call_rate(
        lambda: [royalesim.Battle.load(battle.save()) for battle in midgame_battles],
        len(midgame_battles),
    )


def measure_snapshot_kilobytes(battles):
    return np.mean([len(battle.save()) for battle in iterate_midgame_battles(battles)]) / 1000


def measure_tick_cost_ratio(scenarios):
    """Returns the CPU time to simulate `scenarios[1]` divided by that of `scenarios[0]`."""

    def measure_seconds(scenario):
        spawns = [gym.SpawnSpec(team, "Knight", x, y) for team, x, y in scenario["knights"]]
        battle, start_time = (
            royalesim.Battle(gym.MatchSetup(scenario["decks"], spawns=spawns)),
            process_time(),
        )
        battle.step(ticks=scenario["ticks"])
        return process_time() - start_time

    small_seconds, large_seconds = map(measure_seconds, scenarios)
    return large_seconds / small_seconds


def get_resident_bytes():
    """Returns this process's resident memory in bytes, or NaN if Linux's /proc is missing."""
    status_path = Path("/proc/self/status")
    match = status_path.exists() and re.search(r"VmRSS:\s*(\d+)", status_path.read_text())
    return 1024 * int(match[1]) if match else float("nan")


def measure_memory_kilobytes(battles, game_count=4096):
    """Returns a vector env's resident KB per game after 120 steps that build no observations."""
    gym.make_env().reset()
    initial_bytes, next_battles = get_resident_bytes(), itertools.cycle(battles)
    env = gym.ClashSelfPlayVecEnv(
        game_count, lambda: create_replay_env([next(next_battles)]), threads=1
    )
    env.games.reset(dict.fromkeys(range(game_count), EpisodeStart(battles[0]["seed"])))
    actions = np.array([(battle["actions"] * 2)[:120] for battle in battles]).swapaxes(0, 1)
    for step_actions in actions:
        env.advance(np.resize(step_actions, 2 * game_count))
    return (get_resident_bytes() - initial_bytes) / game_count / 1000


def measure_env_creation_rate(battles, game_count=1024):
    start_time = process_time()
    gym.ClashSelfPlayVecEnv(game_count, lambda: gym.make_env(deck="random"))
    return game_count / (process_time() - start_time)


def measure_startup_seconds(battles):
    """Returns the CPU seconds to start Python, import royalegym and reset an env (best of 3)."""
    script = "import time, royalegym; royalegym.make_env().reset(); print(time.process_time())"
    return min(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(3))


def replay_battle(battle, **settings):
    env = create_replay_env([battle], recorder=gym.ReplayRecorder, **settings)
    env.reset(seed=battle["seed"])
    for blue, red in battle["actions"]:
        env.step({"blue": blue, "red": red})
    return env


def measure_trace_tick_rate(battles, process_trace):
    """Returns the number of recorded ticks that `process_trace` handles per second."""
    recorded_traces, start_time = (
        [replay_battle(battle).recorder.trace for battle in battles],
        process_time(),
    )
    for trace in recorded_traces:
        process_trace(trace)
    return sum(trace.result.ticks for trace in recorded_traces) / (process_time() - start_time)


def measure_html_tick_rate(battles):
    return measure_trace_tick_rate(battles, render_html)


def measure_render_rate(battles, mode):
    return measure_call_rate(replay_battle(battles[0], render_mode=lambda: mode).render)
