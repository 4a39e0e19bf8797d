"""Draws the scoreboard above the board and the seek bar below it."""

import pygame
from pygame import Surface

from royalegym.render import sprites
from royalegym.render.styles import TEAM_COLOURS, TEAM_LIGHT_COLOURS, SpriteStyle
from royaleviser.rendering.layout import Layout
from royaleviser.rendering.primitives import (
    DIM,
    ELIXIR_LIGHT,
    GOLD,
    PANEL,
    RAISED,
    TEXT,
    WHITE,
    blit_centred,
    draw_text,
    rasterize_svg,
    render_circle,
)
from royaleviser.scene import Scene

_MAX_CROWNS = 3


def draw_scoreboard(screen: Surface, scene: Scene, layout: Layout) -> None:
    """Draws both teams' crowns, the clock, and the overtime and elixir rate indicators."""
    state, rect, scale_px = scene.state, layout.scoreboard, layout.scale_px
    for team, edge, direction in ((0, rect.left, 1), (1, rect.right, -1)):
        for index in range(_MAX_CROWNS):
            is_won = index < state.players[team].crowns
            crown = SpriteStyle("", "crown", TEAM_COLOURS[team] if is_won else RAISED)
            centre = edge + direction * scale_px(14 + 28 * index), rect.centery
            image = rasterize_svg(sprites.build_icon_svg, scale_px(28), scale_px(28), crown)
            blit_centred(screen, image, centre)
    colour = "#ffb36b" if state.overtime else TEXT
    draw_text(
        screen,
        scene.format_clock(state.tick),
        scale_px(24),
        colour,
        center=rect.move(0, scale_px(2)).center,
    )
    if state.overtime:
        draw_text(
            screen,
            "OVERTIME",
            scale_px(11),
            colour,
            midright=rect.move(-scale_px(38), scale_px(2)).center,
        )
    if state.elixir_rate > 1:
        rate = f"x{state.elixir_rate} ELIXIR"
        draw_text(
            screen,
            rate,
            scale_px(11),
            ELIXIR_LIGHT,
            midleft=rect.move(scale_px(38), scale_px(2)).center,
        )


def get_seek_range(scene: Scene) -> tuple[int, int]:
    """Returns the first and last tick of the seek bar.

    For a battle that is still in progress, the range covers at least regular time.
    """
    first_tick, last_tick = scene.timeline.ticks[0], scene.timeline.ticks[-1]
    is_complete = (
        scene.timeline.trace is not None or scene.timeline.get_state_at(last_tick).game_over
    )
    return first_tick, max(
        last_tick if is_complete else scene.state.regular_ticks, last_tick, first_tick + 1
    )


def draw_seek_bar(screen: Surface, scene: Scene, layout: Layout) -> None:
    """Draws the seek bar, with markers for card plays, abilities and destroyed towers."""
    rect = layout.seek_bar
    scale_px = layout.scale_px
    (first_tick, last_tick) = get_seek_range(scene)

    def tick_to_x(tick: float) -> float:
        return rect.left + rect.w * (tick - first_tick) / (last_tick - first_tick)

    for end_tick, colour in (
        (last_tick, PANEL),
        (scene.timeline.ticks[-1], RAISED),
        (scene.time, DIM),
    ):
        track = rect.left, rect.centery - scale_px(3), tick_to_x(end_tick) - rect.left, scale_px(6)
        pygame.draw.rect(screen, colour, track, border_radius=scale_px(3))
    for event in scene.timeline.events:
        if event.kind in ("play", "press"):
            colour = GOLD if event.kind == "press" else TEAM_COLOURS[event.team]
            top = rect.centery + (scale_px(5) if event.team == layout.bottom_team else -scale_px(9))
            screen.fill(colour, (tick_to_x(event.tick), top, max(scale_px(1), 1), scale_px(4)))
        elif event.kind == "death" and event.tower_slot >= 0:
            crown = SpriteStyle("", "crown", TEAM_LIGHT_COLOURS[1 - event.team])
            image = rasterize_svg(sprites.build_icon_svg, scale_px(16), scale_px(16), crown)
            blit_centred(screen, image, (tick_to_x(event.tick), rect.centery))
    blit_centred(screen, render_circle(scale_px(6), WHITE), (tick_to_x(scene.time), rect.centery))
    text, colour = ("paused", GOLD) if scene.is_paused else (f"speed {scene.speed:g}", DIM)
    draw_text(screen, text, scale_px(11), colour, midleft=(layout.board.left, rect.centery))
