"""Draws the panel between the two players' cards: title, training metrics and recent events."""

import pygame
from pygame import Surface

from royalegym.render.event_log import format_events
from royalegym.render.styles import TEAM_LIGHT_COLOURS
from royaleviser.rendering.layout import Layout
from royaleviser.rendering.panels.text_panel import TextPanel
from royaleviser.rendering.primitives import DIM, GREEN, INSET, draw_bar
from royaleviser.scene import Scene

_PRIORITY_METRICS = (
    "score_against_random", "win_rate", "elo", "steps", "battles", "steps_per_s", "policy_loss",
    "value_loss", "kl", "entropy", "gate_entropy", "card_entropy", "tile_entropy",
)  # fmt: skip
_MAX_METRICS = 10
_EVENT_WINDOW_TICKS = 1500


def draw_event_log(screen: Surface, scene: Scene, layout: Layout) -> None:
    """Draws the title, any training metrics, and the recent events with the newest first."""
    panel = TextPanel(screen, layout, layout.event_log)
    panel.draw_line(scene.timeline.title or "Battle", 15)
    panel.draw_line(f"tick {scene.state.tick}  -  {scene.caption}".rstrip(" -"), 11, DIM)
    if scene.metrics and scene.metrics.series:
        _draw_metrics(panel, scene.metrics.series)
    panel.draw_heading("events")
    events = scene.timeline.get_events_between(scene.time - _EVENT_WINDOW_TICKS, scene.time)
    for line in reversed(format_events(events, scene.timeline.metadata)):
        colour = TEAM_LIGHT_COLOURS[line.team] if line.is_major else DIM
        if not panel.draw_row(scene.format_clock(line.tick), line.text, 36, colour):
            break


def _format_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def _draw_metrics(panel: TextPanel, series: dict[str, list[float]]) -> None:
    panel.draw_heading("learner")
    if "progress" in series and (rect := panel.reserve_rect(14)):
        draw_bar(
            panel.screen, rect.inflate(0, -panel.scale_px(5)), series["progress"][-1], GREEN, INSET
        )
    names = [name for name in _PRIORITY_METRICS if name in series]
    names += [name for name in series if name not in (*names, "progress")]
    for name in names[:_MAX_METRICS]:
        values = series[name]
        rect = panel.draw_row(
            name.replace("_per_", " / ").replace("_", " "), _format_number(values[-1]), 134
        )
        if rect and len(values) > 1:
            minimum, maximum, width = min(values), max(values), panel.scale_px(80)
            points = [
                (
                    rect.right - width + width * index / (len(values) - 1),
                    rect.bottom - 3 - (rect.h - 6) * (value - minimum) / (maximum - minimum or 1),
                )
                for index, value in enumerate(values)
            ]
            pygame.draw.aalines(panel.screen, GREEN, False, points)
