"""The metrics that each training update reports."""

from typing import Any

type Metrics = dict[str, Any]


def select_numeric_metrics(metrics: Metrics) -> dict[str, float]:
    """Returns the entries of `metrics` whose values are numbers."""
    return {name: value for name, value in metrics.items() if isinstance(value, int | float)}
