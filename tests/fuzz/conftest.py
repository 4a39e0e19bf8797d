"""Fixtures that corrupt stored data at random. `FUZZ_SECONDS` sets each test's minimum CPU time."""

import copy
import faulthandler
import itertools
import os
import random
import time
import tracemalloc
from collections import Counter
from pathlib import Path

import msgspec
import pytest

from royalegym.core.file_io import encode_versioned

MAX_PEAK_BYTES = 512 << 20
CASE_TIMEOUT_SECONDS = 300
"""The wall-clock timeout per case. It exits the process, as native calls are uninterruptible."""
BOUNDARY_INTEGERS = [
    -(2**63),
    -(2**31),
    -1,
    0,
    1,
    2,
    7,
    255,
    4096,
    65_536,
    2**31 - 1,
    2**32 - 1,
    2**63 - 1,
]
NON_INTEGER_VALUES = [
    None,
    True,
    0.5,
    -1e300,
    float("nan"),
    float("inf"),
    "",
    "é\0<b>",
    "a" * 999,
    [],
    {},
]


def corrupt_bytes(data, rng):
    start = rng.randrange(len(data) + 1)
    end = start + rng.choice([0, 1, 1, 1, 8, len(data)])
    return (
        data[:start]
        + rng.choice([b"", rng.randbytes(1), b"\xff" * 5, data[start:end] * 2])
        + data[end:]
    )


def corrupt_node(tree, rng):
    """Returns a copy of `tree` with one node changed or deleted.

    A random walk from the root selects the node, so long lists do not dominate the selection.
    """
    if isinstance(tree, dict | list) and tree and rng.random() < 0.95:
        key = rng.choice(list(tree) if isinstance(tree, dict) else range(len(tree)))
        tree = copy.copy(tree)
        if rng.random() < 0.04:
            del tree[key]
        else:
            tree[key] = corrupt_node(tree[key], rng)
        return tree
    if rng.random() < 0.2 or not isinstance(tree, int | float | str | bytes | list):
        return rng.choice(BOUNDARY_INTEGERS + NON_INTEGER_VALUES)
    if isinstance(tree, int | float):
        return rng.choice([*BOUNDARY_INTEGERS, tree // 2, abs(tree) - 1, tree + 1])
    if isinstance(tree, str):
        return corrupt_bytes(tree.encode(), rng).decode(errors="replace")
    return corrupt_bytes(tree, rng) if isinstance(tree, bytes) else tree * 2


class Corruptor(random.Random):
    def corrupt_tree(self, tree):
        for _ in range(self.choice([1, 1, 2, 4])):
            tree = corrupt_node(tree, self)
        return tree

    def corrupt_file(self, data, codec=msgspec.msgpack):
        """Returns corrupted `data`. In 80% of calls it still parses, so validation is tested."""
        if self.random() < 0.2:
            return corrupt_bytes(data, self)
        return codec.encode(self.corrupt_tree(codec.decode(data)))

    def corrupt_document(self, data, codec=msgspec.msgpack):
        """Like `corrupt_file`, but with a valid checksum, so the corruption reaches validation."""
        if self.random() < 0.2:
            return corrupt_bytes(data, self)
        return encode_versioned(self.corrupt_tree(codec.decode(data) | {"version": 2}), codec)


@pytest.fixture
def fuzz(capfd):
    """Returns a function that runs a fuzz case once per seed. Only `ValueError` may be raised."""
    with capfd.disabled():
        stderr_descriptor = os.dup(2)

    def run_cases(run_case, min_case_count):
        deadline, outcomes = (
            time.process_time() + float(os.environ.get("FUZZ_SECONDS", 0)),
            Counter(),
        )
        tracemalloc.start()
        for seed in itertools.takewhile(
            lambda seed: seed < min_case_count or time.process_time() < deadline, itertools.count()
        ):
            tracemalloc.reset_peak()
            faulthandler.dump_traceback_later(
                CASE_TIMEOUT_SECONDS, file=stderr_descriptor, exit=True
            )
            try:
                run_case(Corruptor(seed))
                outcomes["accepted"] += 1
            except ValueError:
                outcomes["rejected"] += 1
            except BaseException as error:
                error.add_note(f"The seed was {seed}.")
                raise
            assert tracemalloc.get_traced_memory()[1] < MAX_PEAK_BYTES, f"The seed was {seed}."
        print(dict(outcomes))
        assert len(outcomes) == 2, f"Expected both accepted and rejected cases, got {outcomes}"

    yield run_cases
    faulthandler.cancel_dump_traceback_later()
    os.close(stderr_descriptor)
    tracemalloc.stop()


@pytest.fixture
def sample_directory(tmp_path, monkeypatch):
    """The directory of valid sample files. Also changes the working directory to `tmp_path`."""
    monkeypatch.chdir(tmp_path)
    return Path(__file__).parents[1] / "stored/1.0"
