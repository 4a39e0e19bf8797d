"""The in-memory states and events of one battle."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

from royalegym.protocol import BattleState, Engine
from royalegym.replay import Event, FrameSequence, ReplayMetadata, Trace, extract_events


class Timeline:
    """A battle's states and events, in tick order.

    The lists are append-only, so one thread may add frames while another reads them.
    """

    def __init__(
        self, metadata: ReplayMetadata, title: str = "", trace: Trace | None = None
    ) -> None:
        self.metadata, self.title = metadata, title
        self.trace = trace
        """The recording that the battle was loaded from, if the battle can be re-simulated."""
        self.engine: Engine | None = None
        """The engine that simulated the battle, if the viewer ran it."""
        self.states: list[BattleState] = []
        self.ticks: list[int] = []
        self.events: list[Event] = []

    @classmethod
    def from_trace(cls, trace: Trace, title: str = "") -> Timeline:
        """Returns the timeline of `trace`. `title` is used if `trace.header.run` is empty."""
        timeline = cls(trace.header.legend, trace.header.run or title, trace)
        timeline.add_frames(trace.frames)
        return timeline

    def add_frames(self, frames: FrameSequence) -> None:
        """Appends the states in `frames` that follow the last stored tick, and their events."""
        start = bisect_right(frames.ticks, self.ticks[-1]) if self.ticks else 0
        events = [
            event
            for event in extract_events(frames, self.metadata)
            if not self.ticks or event.tick > self.ticks[-1]
        ]
        self.add_states(frames[start:], events)

    def add_states(self, states: Sequence[BattleState], events: Iterable[Event] = ()) -> None:
        """Appends `states` and `events`, which must be newer than the last stored tick."""
        self.events += events
        self.states += states
        self.ticks += [state.tick for state in states]

    def find_frame_index(self, time: float) -> int:
        """Returns the index of the last frame at or before `time`, in ticks, or 0 if none is."""
        return max(bisect_right(self.ticks, time) - 1, 0)

    def get_state_at(self, time: float) -> BattleState:
        """Returns the last state at or before `time`, in ticks, or the first state if none is."""
        return self.states[self.find_frame_index(time)]

    def get_events_between(self, after: float, until: float) -> list[Event]:
        """Returns the events with `after < event.tick <= until`."""
        start, stop = (
            bisect_right(self.events, tick, key=lambda event: event.tick) for tick in (after, until)
        )
        return self.events[start:stop]
