"""The history of a learner's training metrics."""

import math
from collections.abc import Mapping

_MAX_METRICS = 64
_MAX_POINTS = 400


class MetricHistory:
    """A bounded series of values for each training metric."""

    def __init__(self) -> None:
        self.series: dict[str, list[float]] = {}
        """Each metric's values, oldest first. Replaced atomically, so any thread may read it."""

    def add_metrics(self, metrics: Mapping[str, object]) -> None:
        """Appends each finite number in `metrics` that differs from that metric's last value.

        A series that reaches `_MAX_POINTS` values is downsampled by half. At most `_MAX_METRICS`
        metrics are tracked.
        """
        series = dict(self.series)
        for name, value in metrics.items():
            has_capacity = name in series or len(series) < _MAX_METRICS
            if has_capacity and isinstance(value, int | float) and math.isfinite(value):
                values = series.get(name, [])
                if not values or values[-1] != value:
                    series[name] = [*(values[::2] if len(values) >= _MAX_POINTS else values), value]
        self.series = series
