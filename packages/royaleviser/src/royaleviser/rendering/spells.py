"""Draws spells, projectiles and the short effects that mark recent events."""

import math

import pygame
from pygame import Rect, Surface, Vector2
from pygame.math import clamp

from royalegym.protocol import SpellMotion, SpellState
from royalegym.render import styles
from royalegym.render.styles import TEAM_COLOURS, TEAM_LIGHT_COLOURS, SpriteStyle
from royaleviser.rendering.layout import Layout
from royaleviser.rendering.primitives import (
    GOLD,
    WHITE,
    Point,
    blit_centred,
    fill_translucent,
    render_circle,
    render_text,
)
from royaleviser.rendering.sprites import draw_icon
from royaleviser.scene import TICKS_PER_SECOND, Scene

_THROWN_MOTIONS = (SpellMotion.FLIGHT, SpellMotion.AIRBORNE)
_EFFECT_TICKS = 12


def _get_pixel_radius(radius: int, layout: Layout) -> float:
    return (
        layout.to_pixel_length(radius)
        if radius > 0
        else styles.DEFAULT_SPELL_RADIUS_TILES * layout.tile_size
    )


def _interpolate_point(start: Point, end: Point, fraction: float) -> Point:
    return start[0] + fraction * (end[0] - start[0]), start[1] + fraction * (end[1] - start[1])


def _locate_spells(scene: Scene, layout: Layout) -> list[tuple[SpellState, SpriteStyle, Point]]:
    """Returns each spell with its style and its interpolated pixel position."""
    next_state, fraction = scene.interpolation
    located_spells = []
    for index, spell in enumerate(scene.state.spells):
        next_spell = next(iter(next_state.spells[index:]), spell)
        # Spells have no id, so assume that a spell has the same index in `next_state.spells`.
        # Interpolate its position only if that entry's flight time, team and card are consistent.
        age_difference = next_spell.ticks_flown - spell.ticks_flown
        has_matching_age = age_difference in (0, next_state.tick - scene.state.tick)
        has_matching_card = (next_spell.team, next_spell.card_id) == (spell.team, spell.card_id)
        if not (has_matching_age and has_matching_card):
            next_spell = spell
        position = _interpolate_point(
            layout.to_pixel(spell.x, spell.y), layout.to_pixel(next_spell.x, next_spell.y), fraction
        )
        style = styles.get_card_style(scene.timeline.metadata, spell.card_id, spell.form)
        located_spells.append((spell, style, position))
    return located_spells


def _draw_spell_label(
    screen: Surface, layout: Layout, style: SpriteStyle, remaining_ticks: int, anchor: Point
) -> None:
    tile_size = layout.tile_size
    seconds = f" {remaining_ticks / TICKS_PER_SECOND:.1f}" * (remaining_ticks > 0)
    text_image = render_text(
        style.title + seconds, round(0.44 * tile_size), style.tint, outlined=True
    )
    rect = text_image.get_rect(center=(anchor[0] + 0.4 * tile_size, anchor[1])).clamp(layout.board)
    blit_centred(screen, text_image, rect.center)
    draw_icon(screen, style, (rect.left - 0.45 * tile_size, rect.centery), 0.9 * tile_size)


def _draw_capsule(screen: Surface, layout: Layout, spell: SpellState, style: SpriteStyle) -> None:
    """Draws the region within `spell.radius` of the line from the spell to its target point."""
    board, line_width = layout.board, layout.tile_size / 16
    start, end = (
        Vector2(clamp(x - board.x, 0, board.w), clamp(y - board.y, 0, board.h))
        for x, y in (layout.to_pixel(spell.x, spell.y), layout.to_pixel(spell.aim_x, spell.aim_y))
    )
    spell_radius = min(_get_pixel_radius(spell.radius, layout), board.h)
    normal = Vector2(0, 1).rotate((end - start).as_polar()[1])
    overlay = Surface(board.size, pygame.SRCALPHA)
    for radius, colour in (
        (spell_radius + line_width, TEAM_COLOURS[spell.team]),
        (spell_radius - line_width, f"{style.tint}55"),
    ):
        offset = radius * normal
        pygame.draw.polygon(
            overlay, colour, [start + offset, end + offset, end - offset, start - offset]
        )
        for point in (start, end):
            pygame.draw.circle(overlay, colour, point, radius)
    pygame.draw.line(overlay, style.tint, start, end, max(layout.tile_size // 8, 1))
    screen.blit(overlay, board)


def _is_idle_marker(spell: SpellState, scene: Scene) -> bool:
    """Returns whether `spell` is a permanent area effect whose card's ability is inactive now."""
    return spell.delay_ticks > styles.MARKER_MIN_TICKS and not any(
        (unit.team, unit.card_id) == (spell.team, spell.card_id) and unit.ability_ticks > 0
        for unit in scene.state.entities
    )


def draw_spell_areas(screen: Surface, scene: Scene, layout: Layout) -> None:
    """Draws each spell's area of effect: solid if it is active, dashed if it is pending."""
    labelled = set()
    for spell, style, position in _locate_spells(scene, layout):
        aim, colour = layout.to_pixel(spell.aim_x, spell.aim_y), TEAM_COLOURS[spell.team]
        spell_radius, line_width = _get_pixel_radius(spell.radius, layout), layout.tile_size / 8
        is_aimed = (spell.x, spell.y) != (spell.aim_x, spell.aim_y)
        if _is_idle_marker(spell, scene):
            draw_icon(screen, style, position, layout.tile_size, 0.6)
        elif spell.motion == SpellMotion.ROLLING:
            lane = Rect(
                position[0] - spell_radius,
                min(position[1], aim[1]),
                2 * spell_radius,
                abs(aim[1] - position[1]),
            )
            fill_translucent(screen, lane, colour, 0.3)
        elif spell.motion == SpellMotion.PULSING and is_aimed:
            _draw_capsule(screen, layout, spell, style)
        elif spell.motion not in _THROWN_MOTIONS:
            opacity, dashes = (0.2, 20) if spell.motion == SpellMotion.FUSE else (0.33, 0)
            circle = render_circle(spell_radius, style.tint, opacity, colour, line_width, dashes)
            blit_centred(screen, circle, position)
            # If a team has several area effects of the same card, label only the first.
            if (spell.team, style) not in labelled:
                labelled.add((spell.team, style))
                _draw_spell_label(
                    screen,
                    layout,
                    style,
                    spell.delay_ticks,
                    (position[0], position[1] - spell_radius),
                )
        # Draw a thrown spell's landing zone, unless its target point is hidden from the user. A
        # hidden target point is reported as the spell's own position.
        elif is_aimed:
            circle = render_circle(spell_radius, style.tint, 0.2, colour, line_width, dashes=20)
            blit_centred(screen, circle, aim)
            pygame.draw.aaline(screen, TEAM_LIGHT_COLOURS[spell.team], position, aim)
            blit_centred(screen, render_circle(line_width, colour), aim)


def draw_spells(screen: Surface, scene: Scene, layout: Layout) -> None:
    """Draws the spells that are rolling or in flight."""
    tile_size = layout.tile_size
    for spell, style, position in _locate_spells(scene, layout):
        colour, spell_radius = TEAM_COLOURS[spell.team], _get_pixel_radius(spell.radius, layout)
        if spell.motion == SpellMotion.ROLLING:
            roller = Rect(position, (0, 0)).inflate(2 * spell_radius, 0.7 * tile_size)
            pygame.draw.rect(screen, style.tint, roller, border_radius=tile_size // 3)
            pygame.draw.rect(screen, colour, roller, max(tile_size // 10, 1), tile_size // 3)
            draw_icon(screen, style, position, tile_size)
        elif spell.motion in _THROWN_MOTIONS:
            circle = render_circle(0.75 * tile_size, style.tint, 0.35, colour, tile_size / 12)
            blit_centred(screen, circle, position)
            draw_icon(screen, style, position, 1.3 * tile_size)


def draw_projectiles(screen: Surface, scene: Scene, layout: Layout) -> None:
    """Draws each projectile at its interpolated position, with a short trail."""
    next_state, fraction = scene.interpolation
    for projectile in scene.state.projectiles:
        position = layout.to_pixel(projectile.x, projectile.y)
        aim = layout.to_pixel(projectile.aim_x, projectile.aim_y)
        # Projectiles have no unique id. To interpolate one, use the nearest projectile in the next
        # state that has the same target and card, and is closer to the impact point.
        next_positions = [
            candidate
            for other in next_state.projectiles
            if (other.target_uid, other.firer_card_id)
            == (projectile.target_uid, projectile.firer_card_id)
            and math.dist(candidate := layout.to_pixel(other.x, other.y), aim)
            < math.dist(position, aim)
        ]
        head = _interpolate_point(
            position,
            min(next_positions, key=lambda point: math.dist(point, position), default=position),
            fraction,
        )
        tail = _interpolate_point(head, aim, -0.6 * layout.tile_size / max(math.dist(head, aim), 1))
        colour = TEAM_COLOURS[projectile.team]
        radius = layout.tile_size * (0.2 if projectile.splash else 0.12)
        pygame.draw.line(
            screen, TEAM_LIGHT_COLOURS[projectile.team], tail, head, max(layout.tile_size // 12, 1)
        )
        blit_centred(screen, render_circle(radius, WHITE, 1, colour, layout.tile_size / 24), head)


def draw_event_effects(screen: Surface, scene: Scene, layout: Layout) -> None:
    """Draws a fading circle for each recent spell impact, death, ability use and card play."""
    metadata, tile_size = scene.timeline.metadata, layout.tile_size
    for event in scene.timeline.get_events_between(scene.time - _EFFECT_TICKS, scene.time):
        age, position = (scene.time - event.tick) / _EFFECT_TICKS, layout.to_pixel(event.x, event.y)
        style = styles.get_card_style(metadata, event.card_id, event.form)
        light_colour = TEAM_LIGHT_COLOURS[event.team]
        if event.kind == "blast":
            burst = render_circle(
                _get_pixel_radius(event.radius, layout), style.tint, 0.6, WHITE, tile_size / 10
            )
            blit_centred(screen, burst, position, 1 - age)
            draw_icon(screen, style, position, 1.6 * tile_size, 1 - age)
        elif event.kind == "death":
            radius = (
                layout.to_pixel_length(event.radius) * (1 + age) * (1 + (event.tower_slot >= 0))
            )
            circle = render_circle(radius, WHITE, 0.3, light_colour, tile_size / 10, dashes=8)
            blit_centred(screen, circle, position, 1 - age)
        elif event.kind == "press" and event.x >= 0:
            circle = render_circle(tile_size * (0.8 + 1.6 * age), stroke=GOLD, width=tile_size / 6)
            blit_centred(screen, circle, position, 1 - age)
        elif event.kind == "play" and event.x >= 0:
            circle = render_circle(
                tile_size * (1.6 - age), stroke=light_colour, width=tile_size / 12
            )
            blit_centred(screen, circle, position, 1 - age)
