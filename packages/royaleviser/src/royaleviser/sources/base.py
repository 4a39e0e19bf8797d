"""The interface between the viewer and a source of battles."""

from typing import Self

from royaleviser.model.metric_history import MetricHistory
from royaleviser.model.timeline import Timeline


class Source:
    """Provides the battle to show in `timeline`, which is `None` until a battle is available."""

    def __init__(self, timeline: Timeline | None = None) -> None:
        self.timeline = timeline
        self.metrics = MetricHistory()

    def get_status_text(self) -> str:
        """Returns a short status of this battle source, such as "replay", for the caption."""
        return "replay"

    def sync_playback(self, time: float, is_near_end: bool) -> None:
        """Receives the playback position before each frame is drawn.

        `time` is the tick to be drawn, and `is_near_end` is whether playback is about to reach the
        end of `timeline`.
        """

    def load_next_battle(self) -> bool:
        """Replaces `timeline` with a newer battle, if there is one, and returns whether it did."""
        return False

    def close(self) -> None:
        """Releases the source's sockets and threads, if it has any."""
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
