"""Evaluates a trained bot's policy on the recorded states of a battle."""

from bisect import bisect_right
from typing import Any

from royalegym.onlooker import Insight
from royalegym.opponents.external_game import ExternalGameAgent, PublicStateTracker
from royalegym.protocol import Engine, Frames
from royaleviser.model.timeline import Timeline


class PolicyInspector:
    """Computes the action probabilities and state value that `bot` would output for `team`."""

    def __init__(self, bot: Any, timeline: Timeline, team: int, engine: Engine) -> None:
        self.timeline, self.team = timeline, team
        self._agent = ExternalGameAgent(bot, team, engine)
        self._tracker = PublicStateTracker(engine, timeline.states[0])
        self._decision_frames: list[Frames] = [self._tracker.get_frames()]
        self._decision_ticks = timeline.ticks[:1]
        self._tracked_count = 1
        self._cached_output: tuple[Frames, Insight] | None = None

    def explain_at(self, time: float) -> Insight:
        """Returns the action probabilities and value of the last decision up to tick `time`."""
        for index in range(self._tracked_count, self.timeline.find_frame_index(time) + 1):
            self._tracker.add_state(self.timeline.states[index])
            self._tracked_count = index + 1
            if self.timeline.ticks[index] >= self._decision_ticks[-1] + self._agent.decision_ticks:
                self._decision_frames.append(self._tracker.get_frames())
                self._decision_ticks.append(self.timeline.ticks[index])
        frames = self._decision_frames[max(bisect_right(self._decision_ticks, time) - 1, 0)]
        if self._cached_output is None or self._cached_output[0] is not frames:
            self._cached_output = frames, self._agent.explain(frames)
        return self._cached_output[1]
