"""Draws optional arena layers: debug views, policy heat map, a second battle and legal tiles."""

import math

import numpy as np
import pygame
from numpy.typing import NDArray
from pygame import Rect, Surface

from royalegym.protocol import BLUE, tile
from royalegym.render import styles
from royalegym.render.styles import TEAM_LIGHT_COLOURS
from royaleviser.rendering.layout import Layout
from royaleviser.rendering.primitives import (
    BACKGROUND,
    GOLD,
    GREEN,
    WHITE,
    blit_centred,
    fill_translucent,
    render_circle,
    render_text,
)
from royaleviser.rendering.sprites import draw_icon
from royaleviser.rendering.units import EntitySprite
from royaleviser.scene import Scene

_PATH_TICKS, _PATH_STRIDE = 60, 6
_ILLEGAL_TILE_RGBA, _LEGAL_TILE_RGBA = (16, 12, 28, 110), (255, 255, 220, 56)
_COMPARED_COLOUR = "#ffe14d"


def _tint_cells(screen: Surface, layout: Layout, rgba: NDArray[np.integer], gap: int) -> None:
    """Fills a grid over the board. `rgba` is indexed `[row, column]` from the bottom left."""
    width, height = layout.board.w / rgba.shape[1], layout.board.h / rgba.shape[0]
    overlay = Surface(layout.board.size, pygame.SRCALPHA)
    for row, column in np.argwhere(rgba[::-1, :, 3]).tolist():
        cell = column * width, row * height, width - gap, height - gap
        overlay.fill(rgba[-1 - row, column].tolist(), cell)
    screen.blit(overlay, layout.board)


def draw_underlays(
    screen: Surface, scene: Scene, layout: Layout, entity_sprites: list[EntitySprite]
) -> None:
    """Draws the layers below the entities: legal tiles, the heat map, the grid and paths."""
    if scene.legal_tiles is not None:
        legal_tiles = (
            scene.legal_tiles if layout.bottom_team == BLUE else scene.legal_tiles[::-1, ::-1]
        )
        _tint_cells(screen, layout, np.where(legal_tiles[..., None], 0, _ILLEGAL_TILE_RGBA), gap=0)
        _tint_cells(screen, layout, np.where(legal_tiles[..., None], _LEGAL_TILE_RGBA, 0), gap=1)
    if scene.policy_output is not None:
        _draw_heat_map(screen, scene, layout, scene.policy_output.plays)
    if scene.view.grid:
        _draw_grid(screen, layout)
    if scene.view.paths:
        _draw_paths(screen, scene, layout, entity_sprites)


def _draw_heat_map(
    screen: Surface, scene: Scene, layout: Layout, plays: NDArray[np.floating]
) -> None:
    """Draws the placement probabilities of the selected or hovered card, or else of all cards."""
    slot = scene.selected_slot
    if scene.pointer is not None and slot is None:
        card_rects = layout.get_card_rects(layout.bottom_team)[: len(plays)]
        slot = next(
            (index for index, rect in enumerate(card_rects) if rect.collidepoint(scene.pointer)),
            None,
        )
    probabilities = plays.sum(axis=0) if slot is None else plays[slot]
    fill_translucent(screen, layout.board, BACKGROUND, 0.35)
    if probabilities.max() > 0:
        heat = probabilities / probabilities.max()
        colour_stops = [
            (170, 40, 220, 0),
            (225, 55, 160, 200),
            (255, 140, 50, 215),
            (255, 250, 150, 240),
        ]
        channels = [
            np.interp(heat, (0.02, 0.3, 0.65, 1), channel_stops)
            for channel_stops in zip(*colour_stops, strict=True)
        ]
        _tint_cells(screen, layout, np.stack(channels, axis=-1).astype(np.uint8), 1)


def _draw_grid(screen: Surface, layout: Layout) -> None:
    board, size = layout.board, round(0.36 * layout.tile_size)
    for column in range(layout.arena.tiles_x):
        x, _ = layout.to_pixel((column + 0.5) * layout.arena.subtile, 0)
        fill_translucent(screen, Rect(x - layout.tile_size / 2, board.top, 1, board.h), WHITE, 0.2)
        blit_centred(screen, render_text(str(column), size, WHITE), (x, board.bottom - size))
    for row in range(layout.arena.tiles_y):
        _, y = layout.to_pixel(0, (row + 0.5) * layout.arena.subtile)
        fill_translucent(screen, Rect(board.left, y - layout.tile_size / 2, board.w, 1), WHITE, 0.2)
        blit_centred(screen, render_text(str(row), size, WHITE), (board.left + size, y))


def _draw_paths(
    screen: Surface, scene: Scene, layout: Layout, entity_sprites: list[EntitySprite]
) -> None:
    """Draws each unit's past positions as a line, and its recorded future positions as dots."""
    trails = {sprite.entity.uid: [sprite.ground_position] for sprite in entity_sprites}
    base_tick = scene.state.tick - scene.state.tick % _PATH_STRIDE
    for offset in range(0, _PATH_TICKS, _PATH_STRIDE):
        for past_entity in scene.timeline.get_state_at(base_tick - offset).entities:
            trails.get(past_entity.uid, []).append(layout.to_pixel(past_entity.x, past_entity.y))
        for future_entity in scene.timeline.get_state_at(
            base_tick + _PATH_STRIDE + offset
        ).entities:
            if future_entity.uid in trails:
                dot = render_circle(layout.tile_size / 14, TEAM_LIGHT_COLOURS[future_entity.team])
                blit_centred(screen, dot, layout.to_pixel(future_entity.x, future_entity.y))
    for sprite in entity_sprites:
        if len(trail := trails[sprite.entity.uid]) > 1:
            pygame.draw.lines(screen, TEAM_LIGHT_COLOURS[sprite.entity.team], False, trail, 2)


def draw_overlays(
    screen: Surface,
    scene: Scene,
    layout: Layout,
    entity_sprites: list[EntitySprite],
    selected: EntitySprite | None,
) -> None:
    """Draws the layers above the entities, such as targets, selection rings and the cursor."""
    view, by_uid = scene.view, {sprite.entity.uid: sprite for sprite in entity_sprites}
    for sprite in entity_sprites:
        unit = sprite.entity
        if (view.targets or sprite is selected) and (target := by_uid.get(unit.target_uid)):
            pygame.draw.aaline(screen, TEAM_LIGHT_COLOURS[unit.team], sprite.centre, target.centre)
            circle = render_circle(layout.tile_size / 9, TEAM_LIGHT_COLOURS[unit.team])
            blit_centred(screen, circle, target.centre)
        if view.footprints:
            circle = render_circle(layout.to_pixel_length(unit.radius), stroke=WHITE, width=1)
            blit_centred(screen, circle, sprite.ground_position)
            if unit.footprint:
                (x0, y0), (x1, y1) = (
                    layout.to_pixel(*unit.footprint[index : index + 2]) for index in (0, 2)
                )
                pygame.draw.lines(screen, GOLD, True, [(x0, y0), (x1, y0), (x1, y1), (x0, y1)])
        if view.debug:
            debug_text = render_text(
                f"#{unit.uid} {unit.hp}", round(0.4 * layout.tile_size), GOLD, outlined=True
            )
            blit_centred(screen, debug_text, sprite.centre)
    if selected is not None:
        highlighted = [
            (selected, WHITE),
            *(
                (other, GREEN)
                for other in entity_sprites
                if view.neighbours and are_touching(selected, other)
            ),
        ]
        for sprite, colour in highlighted:
            circle = render_circle(sprite.radius * 1.3, stroke=colour, width=2)
            blit_centred(screen, circle, sprite.centre)
    if view.compared and scene.diff:
        _draw_compared_units(screen, scene, layout)
    if scene.legal_tiles is not None:
        _draw_cursor(screen, scene, layout, scene.legal_tiles)
    if scene.policy_output is not None:
        text_image = render_text(
            f"value estimate {scene.policy_output.value:+.2f}", layout.scale_px(13), WHITE
        )
        rect = text_image.get_rect(
            bottomright=layout.board.move(-layout.scale_px(12), -layout.scale_px(6)).bottomright
        )
        fill_translucent(
            screen,
            rect.inflate(layout.scale_px(14), layout.scale_px(8)),
            BACKGROUND,
            0.85,
            layout.scale_px(6),
        )
        blit_centred(screen, text_image, rect.center)


def are_touching(first_sprite: EntitySprite, second_sprite: EntitySprite) -> bool:
    """Returns whether the collision circles of two entities touch, with a tolerance of 5%.

    A flying entity never touches a ground entity.
    """
    first, second = first_sprite.entity, second_sprite.entity
    distance = math.dist((first.x, first.y), (second.x, second.y))
    return (
        first is not second
        and first.flying == second.flying
        and distance <= 1.05 * (first.radius + second.radius)
    )


def _draw_compared_units(screen: Surface, scene: Scene, layout: Layout) -> None:
    assert scene.diff is not None
    for unit in scene.diff.compared_entities:
        if unit.tower_slot < 0:
            outline = render_circle(
                layout.to_pixel_length(unit.radius),
                TEAM_LIGHT_COLOURS[unit.team],
                0.35,
                _COMPARED_COLOUR,
                2,
                8,
            )
            blit_centred(screen, outline, layout.to_pixel(unit.x, unit.y))
    for primary, compared, _ in scene.diff.displaced_pairs if scene.view.arrows else ():
        start, end = (
            pygame.Vector2(layout.to_pixel(unit.x, unit.y)) for unit in (primary, compared)
        )
        if arrowhead := start - end:
            arrowhead.scale_to_length(0.3 * layout.tile_size)
            pygame.draw.aaline(screen, _COMPARED_COLOUR, start, end)
            pygame.draw.polygon(
                screen,
                _COMPARED_COLOUR,
                [end, end + arrowhead.rotate(25), end + arrowhead.rotate(-25)],
            )


def _draw_cursor(
    screen: Surface, scene: Scene, layout: Layout, legal_tiles: NDArray[np.bool_]
) -> None:
    if (
        scene.selected_slot is None
        or not scene.pointer
        or not (hovered_tile := layout.find_tile(scene.pointer))
    ):
        return
    centre = layout.to_pixel(*tile(*hovered_tile))
    is_legal = legal_tiles[hovered_tile[1], hovered_tile[0]]
    rect = Rect(centre, (0, 0)).inflate(layout.tile_size + 4, layout.tile_size + 4)
    pygame.draw.rect(screen, WHITE if is_legal else "#ff5560", rect, 2, 4)
    card = scene.state.players[layout.bottom_team].hand[scene.selected_slot]
    style = styles.get_card_style(scene.timeline.metadata, card)
    draw_icon(screen, style, centre, layout.tile_size, 1 if is_legal else 0.4)
