"""Environment variables that must be set while torch is imported."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

_SPIN_COUNT_VARIABLE = "GOMP_SPINCOUNT"


@contextmanager
def limit_openmp_spinning() -> Iterator[None]:
    """Sets GOMP_SPINCOUNT inside the `with` block, unless the variable is already set.

    On a busy machine, idle OpenMP threads that spin for long slow down the working threads. OpenMP
    reads the variable once, so the limit applies only if torch is first imported in the block.
    """
    if _SPIN_COUNT_VARIABLE in os.environ:
        yield
        return
    os.environ[_SPIN_COUNT_VARIABLE] = "20000"
    try:
        yield
    finally:
        os.environ.pop(_SPIN_COUNT_VARIABLE, None)
