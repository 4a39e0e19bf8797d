"""Derives independent random streams from one seed."""

import numpy as np


def create_generator(seed: int | None, *stream_key: int) -> np.random.Generator:
    """Returns a generator whose stream is independent for each `seed` and `stream_key`.

    `default_rng([seed, *stream_key])` would not be independent, because it ignores trailing zeros.
    """
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=stream_key))


def derive_seeds(seed: int, stream_key: int, count: int) -> list[int]:
    """Returns `count` independent seeds. A larger `count` extends the same list."""
    seeds: list[int] = create_generator(seed, stream_key).integers(2**63, size=count).tolist()
    return seeds
