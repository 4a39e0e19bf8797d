"""The inputs for drawing one frame: the battle, the playback time and the display options."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from royalegym.onlooker import Insight
from royalegym.protocol import BLUE, TICK_MS, BattleState
from royaleviser.model.comparison import Comparison, FrameDiff
from royaleviser.model.metric_history import MetricHistory
from royaleviser.model.timeline import Timeline

TICKS_PER_SECOND = 1000 / TICK_MS


@dataclass
class View:
    """The display options, which the viewer's keys toggle."""

    seat: int = BLUE
    """The team at the bottom of the board: 0 for Blue, 1 for Red."""
    names: bool = True
    """Whether to label units with their names."""
    paths: bool = False
    """Whether to draw each unit's path for three seconds before and after the current tick."""
    targets: bool = False
    """Whether to draw a line from each unit to its target."""
    grid: bool = False
    """Whether to draw the tile grid and its coordinates."""
    footprints: bool = False
    """Whether to draw collision circles and building footprints."""
    debug: bool = False
    """Whether to label each entity with its uid and hit points."""
    neighbours: bool = False
    """Whether to highlight the units that touch the selected unit."""
    compared: bool = True
    """Whether to draw the units of the second battle, given with `--compare`."""
    arrows: bool = False
    """Whether to draw arrows from units to their positions in the `--compare` battle."""
    mind: bool = False
    """Whether to show the policy inspector: a trained bot's value and action probabilities."""
    help: bool = True
    """Whether to list the key bindings."""
    pinned: int | None = None
    """The id of the clicked unit, whose fields the right panel shows, or `None`."""


@dataclass
class Scene:
    """The data from which one frame is drawn."""

    timeline: Timeline
    time: float
    """The playback time in ticks. Positions are interpolated when it falls between frames."""
    view: View = field(default_factory=View)
    caption: str = ""
    notice: str = ""
    is_paused: bool = False
    speed: float = 1
    pointer: tuple[int, int] | None = None
    metrics: MetricHistory | None = None
    comparison: Comparison | None = None
    policy_output: Insight | None = None
    """The policy's action probabilities and value for the team `view.seat`."""
    is_human_game: bool = False
    selected_slot: int | None = None
    legal_tiles: NDArray[np.bool_] | None = None

    @cached_property
    def frame_index(self) -> int:
        return self.timeline.find_frame_index(self.time)

    @cached_property
    def state(self) -> BattleState:
        return self.timeline.states[self.frame_index]

    @cached_property
    def interpolation(self) -> tuple[BattleState, float]:
        """The next frame's state, and the elapsed fraction of the interval up to that frame."""
        if self.frame_index + 1 >= len(self.timeline.ticks):
            return self.state, 0.0
        current_tick, next_tick = self.timeline.ticks[self.frame_index : self.frame_index + 2]
        fraction = max(self.time - current_tick, 0) / (next_tick - current_tick)
        return self.timeline.states[self.frame_index + 1], fraction

    @cached_property
    def diff(self) -> FrameDiff | None:
        """How the `--compare` battle differs at `time`, or `None` if it lacks that tick."""
        return self.comparison.compare_at(self.time) if self.comparison else None

    def format_clock(self, tick: int) -> str:
        """Returns the time remaining at `tick` as `M:SS`, like the game's clock."""
        state = self.state
        remaining_ticks = (
            state.regular_ticks - tick + state.overtime_ticks * (tick > state.regular_ticks)
        )
        return "{}:{:02}".format(*divmod(max(-int(-remaining_ticks // TICKS_PER_SECOND), 0), 60))
