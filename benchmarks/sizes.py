"""Measures the CPU time and added memory of workloads at a typical size and at ten times it.

Each measurement runs in a new process.
"""

import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil

import royalegym as rg
from royalesim import Batch, Battle, MatchSetup, SpawnSpec, tile


def create_battle(unit_count: int) -> Battle:
    spawns = [
        SpawnSpec(index % 2, "Knight", *tile(index // 2 % 18, (10, 21)[index % 2]))
        for index in range(unit_count)
    ]
    return Battle(MatchSetup(spawns=spawns))


def step_battle(unit_count: int, _: Path) -> object:
    (battle := create_battle(unit_count)).step(ticks=100)
    return battle


def step_batch(battle_count: int, _: Path) -> object:
    template = create_battle(6)
    batch = Batch([template.clone() for _ in range(battle_count)], threads=1)
    return batch, batch.step(ticks=100)


def round_trip_snapshots(snapshot_count: int, path: Path) -> object:
    return rg.load_snapshots(rg.save_snapshots(path, [create_battle(6).save()] * snapshot_count))


def round_trip_pool(entry_count: int, path: Path) -> object:
    pool, weights = rg.OpponentPool(), bytes(range(256)) * 2048
    for step in range(entry_count):
        pool.add(str(step), step, weights)
    return rg.OpponentPool.load(pool.save(path))


def measure_workload(label: str, workload, size: int) -> str:
    create_battle(0)
    with tempfile.TemporaryDirectory() as temp_directory:
        initial_bytes, start_time = psutil.Process().memory_info().rss, time.process_time()
        # `_result` keeps the workload's return value allocated until memory use is measured.
        _result = workload(size, Path(temp_directory, "file"))
        seconds = time.process_time() - start_time
        added_bytes = psutil.Process().memory_info().rss - initial_bytes
    return f"{label} of {size:,}: {1000 * seconds:.1f} ms, {added_bytes / 2**20:.1f} MiB"


if __name__ == "__main__":
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as executor:
        for label, workload, typical_size in (
            ("battle", step_battle, 20),
            ("batch", step_batch, 512),
            ("snapshots", round_trip_snapshots, 1000),
            ("pool", round_trip_pool, 16),
        ):
            for size in (typical_size, 10 * typical_size):
                print(executor.submit(measure_workload, label, workload, size).result())
