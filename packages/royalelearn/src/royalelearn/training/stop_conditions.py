"""The step limit and the time limit of a `Learner.learn` call."""

import math

from royalelearn.storage.training_state import RunTotals


class TrainingLimits:
    """Measures a run's progress toward `total_steps` and `minutes`, either of which may be `None`.

    If `totals.deadline` is from an interrupted call with the same `minutes`, only the remaining
    time is used. The constructor raises `ValueError` unless there is a positive, finite limit.
    """

    def __init__(self, totals: RunTotals, total_steps: int | None, minutes: float | None) -> None:
        limits = [limit for limit in (total_steps, minutes) if limit is not None]
        if not limits or not all(0 < limit < math.inf for limit in limits):
            raise ValueError(
                "Learner.learn needs total_steps or minutes above zero and finite, but got "
                f"total_steps={total_steps} and minutes={minutes}."
            )
        self._totals, self._total_steps, self._minutes = totals, total_steps, minutes
        previous_minutes, self._end_seconds = totals.deadline or (None, 0.0)
        if minutes and (previous_minutes != minutes or self._end_seconds <= totals.seconds):
            self._end_seconds = totals.seconds + 60 * minutes
            totals.deadline = minutes, self._end_seconds

    @property
    def progress(self) -> float:
        """The larger of the used fractions of the step limit and the time limit, from 0 to 1."""
        totals, total_steps, minutes = self._totals, self._total_steps, self._minutes
        remaining_seconds = self._end_seconds - totals.seconds
        time_fraction = 1 - remaining_seconds / (60 * minutes) if minutes else 0.0
        step_fraction = totals.steps / total_steps if total_steps else 0.0
        return min(max(time_fraction, step_fraction, 0.0), 1.0)
