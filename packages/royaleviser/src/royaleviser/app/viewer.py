"""The viewer's playback state, which is independent of the window."""

import math
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pygame import Surface

from royalegym.core.errors import print_user_traceback
from royalegym.plugins import find_opponent
from royalegym.protocol import Engine
from royalegym.replay import save_trace
from royaleviser.model.comparison import Comparison
from royaleviser.model.engines import select_engine
from royaleviser.model.policy_inspector import PolicyInspector
from royaleviser.model.timeline import Timeline
from royaleviser.rendering import frame
from royaleviser.scene import TICKS_PER_SECOND, Scene, View
from royaleviser.sources.base import Source
from royaleviser.sources.files import DirectorySource
from royaleviser.sources.human_game import HumanGame

MIN_SPEED, MAX_SPEED = 0.25, 8.0
RESULT_DISPLAY_SECONDS = 2.5
"""How long the result of a battle is shown before the next battle starts."""
_PREFETCH_SECONDS = 10
"""The next battle is requested this long before playback reaches the end of the current one.

This gives a learner time to finish an update and respond.
"""
_NOTICE_SECONDS = 3.0


@dataclass
class ViewerOptions:
    """The viewer's settings that do not change while it runs."""

    opponent: str = "random"
    """The name of the bot that plays against the user."""
    bot: str | None = None
    """The name of the bot whose action probabilities are shown. The default is `opponent`."""
    compare: Source | None = None
    tolerance: float = 0
    """The distance, in 1/1000 tile, up to which a unit matches its counterpart in `compare`."""
    save: Path | None = None
    """The trace file to which a battle that the user plays is saved."""
    engine: Engine | None = None
    """The engine for continuing a replay by hand and for `bot`. `None` uses the recorded rules."""


class Viewer:
    """Holds the battle source, playback time and display options, and draws the current scene."""

    def __init__(
        self, source: Source, view: View | None = None, options: ViewerOptions | None = None
    ) -> None:
        self.view, self.options = view or View(), options or ViewerOptions()
        self.speed = 1.0
        self.is_open = True
        self.pointer: tuple[int, int] | None = None
        self.find_bot = cache(find_opponent)
        self._notice, self._notice_seconds_left = "", 0.0
        self.is_scrubbing = False
        self.screen: Surface | None = None
        """The surface that was last passed to `draw`."""
        self._policy_inspector: PolicyInspector | None = None
        self._comparison: Comparison | None = None
        self.last_human_game: HumanGame | None = None
        self.set_source(source)

    def set_source(self, source: Source) -> None:
        """Starts showing the battle that `source` provides, from its beginning."""
        self.source, self.is_paused = source, False
        if isinstance(source, HumanGame):
            self.view.seat, self.last_human_game = source.team, source
        self._reset_playback()

    def _reset_playback(self) -> None:
        self.time = float(self.source.timeline.ticks[0]) if self.source.timeline else 0.0
        self._seconds_at_end, self.view.pinned = 0.0, None

    @property
    def human_game(self) -> HumanGame | None:
        """The battle that the user is playing, or `None` while watching a replay or a stream."""
        return self.source if isinstance(self.source, HumanGame) else None

    def show_notice(self, notice: str) -> None:
        """Shows `notice` over the board for `_NOTICE_SECONDS`."""
        self._notice, self._notice_seconds_left = notice, _NOTICE_SECONDS

    def report_error(self, error: Exception) -> None:
        """Shows `error` in the window, and prints its traceback if a user's code raised it."""
        print_user_traceback(error)
        self.show_notice(str(error))

    def seek(self, tick: float) -> None:
        """Sets the playback time to `tick`, clamped to the battle's first and last tick."""
        if timeline := self.source.timeline:
            self.time = min(max(tick, timeline.ticks[0]), timeline.ticks[-1])

    def step_frames(self, frame_count: int) -> None:
        """Pauses a replay and moves by `frame_count` frames, backwards if it is negative."""
        if (timeline := self.source.timeline) and not self.human_game:
            index = min(
                max(timeline.find_frame_index(self.time) + frame_count, 0), len(timeline.ticks) - 1
            )
            self.time, self.is_paused = timeline.ticks[index], True

    def advance(self, seconds: float) -> None:
        """Advances playback by `seconds` of real time, and loads the next battle when due."""
        self._notice_seconds_left -= seconds
        source = self.source
        if (timeline := source.timeline) is None:
            if source.load_next_battle():
                self._reset_playback()
            return
        ticks_per_second = TICKS_PER_SECOND * self.speed
        is_stopped = self.is_paused or self.is_scrubbing
        target_time = self.time if is_stopped else self.time + seconds * ticks_per_second
        is_near_end = timeline.ticks[-1] - target_time < _PREFETCH_SECONDS * ticks_per_second
        source.sync_playback(target_time, is_near_end)
        self._seconds_at_end = (
            self._seconds_at_end + seconds if target_time > timeline.ticks[-1] else 0
        )
        self.seek(target_time)
        if self.human_game and self.human_game.is_over:
            self._finish_human_game(self.human_game)
        elif self._seconds_at_end > RESULT_DISPLAY_SECONDS:
            self._seconds_at_end = RESULT_DISPLAY_SECONDS - 0.5
            if source.load_next_battle():
                self._reset_playback()

    def take_over(self, timeline: Timeline) -> None:
        """Lets the user play the recorded battle `timeline` from the current tick on.

        The user controls the team at the bottom of the board.
        """
        name = self.options.opponent
        bot = self.find_bot(name)
        engine = self._select_engine(timeline)
        self.set_source(HumanGame.take_over(timeline, self.time, engine, self.view.seat, bot, name))

    def _select_engine(self, timeline: Timeline) -> Engine:
        names = [self.options.bot, self.options.opponent]
        if isinstance(self.source, DirectorySource) and self.source.is_run:
            names.append(str(self.source.directory))
        bots = []
        for name in filter(None, names):
            # Skip a bot that fails to load, such as a run with no saved policy yet. The bots only
            # supply candidate game rules, and the default rules are tried too.
            with suppress(ValueError, OSError):
                bots.append(self.find_bot(name))
        return select_engine(timeline, self.options.engine, bots)

    def _finish_human_game(self, game: HumanGame) -> None:
        self.save_human_game()
        timeline = Timeline.from_trace(game.build_trace())
        timeline.engine = game.engine
        self.set_source(Source(timeline))
        self.seek(math.inf)
        self.show_notice("Press r to play again, or seek to any tick and press enter to take over.")

    def save_human_game(self) -> None:
        """Saves the battle that the user is playing to `options.save`, if that is set."""
        if self.human_game and self.options.save:
            try:
                save_trace(self.human_game.build_trace(), self.options.save)
            except OSError as error:
                print(f"Cannot save the battle to {self.options.save}: {error}", file=sys.stderr)

    def build_scene(self) -> Scene | None:
        """Returns the scene at the playback time, or `None` if the source has no battle yet."""
        if (timeline := self.source.timeline) is None:
            return None
        scene = Scene(timeline, self.time, self.view, self.source.get_status_text())
        scene.is_paused, scene.speed, scene.pointer = self.is_paused, self.speed, self.pointer
        scene.metrics = self.source.metrics
        if game := self.human_game:
            scene.is_human_game = True
            scene.selected_slot, scene.legal_tiles = game.selected_slot, game.get_legal_tiles()
        else:
            scene.comparison = self._update_comparison(timeline)
        if self.view.mind:
            try:
                scene.policy_output = self._get_policy_inspector(timeline).explain_at(self.time)
            except (ValueError, OSError) as error:
                self.view.mind = False
                self.report_error(error)
        scene.notice = self._notice if self._notice_seconds_left > 0 else ""
        return scene

    def load_inspected_bot(self) -> Any:
        """Returns the bot whose policy is shown. Raises `ValueError` if it has no `explain`."""
        bot = self.find_bot(name := self.options.bot or self.options.opponent)
        if not hasattr(bot, "explain"):
            raise ValueError(
                f"The bot {name} has no explain method, so its policy cannot be shown. "
                "Pass a run directory as --bot."
            )
        return bot

    def _get_policy_inspector(self, timeline: Timeline) -> PolicyInspector:
        inspector, team = self._policy_inspector, self.view.seat
        if inspector is None or (inspector.timeline, inspector.team) != (timeline, team):
            bot, engine = self.load_inspected_bot(), self._select_engine(timeline)
            inspector = self._policy_inspector = PolicyInspector(bot, timeline, team, engine)
        return inspector

    def _update_comparison(self, timeline: Timeline) -> Comparison | None:
        if (compared_source := self.options.compare) is None:
            return None
        if compared_source.timeline is None:
            compared_source.load_next_battle()
            return None
        if self._comparison is None or self._comparison.primary is not timeline:
            self._comparison = Comparison(
                timeline, compared_source.timeline, self.options.tolerance
            )
        self._comparison.scan_frames()
        return self._comparison

    def draw(self, screen: Surface) -> None:
        """Draws the current scene on `screen`, or a waiting message if there is no battle yet."""
        self.screen = screen
        if scene := self.build_scene():
            frame.draw_scene(screen, scene)
        else:
            frame.draw_waiting_screen(screen, self.source.get_status_text())

    def save_screenshot(self) -> None:
        """Saves the last drawn frame as a timestamped PNG in the working directory."""
        if self.screen is not None:
            path = Path(time.strftime(f"royaleviser-%Y%m%d-%H%M%S-tick{int(self.time)}.png"))
            frame.save_png(self.screen, path)
            self.show_notice(f"Saved {path}")
