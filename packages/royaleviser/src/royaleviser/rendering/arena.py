"""Draws the board: the background, entities, spells and overlays, in z-order."""

from functools import lru_cache

import pygame
from pygame import Rect, Surface

from royalegym.protocol import BLUE, Winner
from royalegym.render import sprites
from royalegym.render.styles import TEAM_LIGHT_COLOURS
from royalegym.replay.metadata import ArenaGeometry
from royalesim.constants import TEAM_NAMES
from royaleviser.rendering import overlays, spells, units
from royaleviser.rendering.layout import Layout
from royaleviser.rendering.primitives import (
    BACKGROUND,
    DIM,
    GOLD,
    TEXT,
    blit_centred,
    draw_text,
    fill_translucent,
    rasterize_svg,
)
from royaleviser.rendering.units import EntitySprite
from royaleviser.scene import Scene


@lru_cache(maxsize=4)
def _render_background(arena: ArenaGeometry, size: tuple[int, int], bottom_team: int) -> Surface:
    surface = Surface(size)
    surface.blit(rasterize_svg.__wrapped__(sprites.build_arena_svg, *size, arena), (0, 0))
    return pygame.transform.flip(surface, bottom_team != BLUE, bottom_team != BLUE)


def draw_board(
    screen: Surface,
    scene: Scene,
    layout: Layout,
    entity_sprites: list[EntitySprite],
    selected: EntitySprite | None,
) -> None:
    """Draws the arena and any message over it. `selected` is the clicked or hovered entity."""
    screen.set_clip(layout.board)
    screen.blit(
        _render_background(layout.arena, layout.board.size, layout.bottom_team), layout.board
    )
    _draw_rubble(screen, scene, layout)
    overlays.draw_underlays(screen, scene, layout, entity_sprites)
    spells.draw_spell_areas(screen, scene, layout)
    units.draw_entities(screen, entity_sprites, scene, layout.tile_size)
    spells.draw_projectiles(screen, scene, layout)
    spells.draw_event_effects(screen, scene, layout)
    units.draw_health_and_status(screen, entity_sprites, layout.tile_size)
    if scene.view.names:
        units.draw_names(screen, entity_sprites, layout)
    spells.draw_spells(screen, scene, layout)
    overlays.draw_overlays(screen, scene, layout, entity_sprites, selected)
    if scene.state.game_over:
        _draw_result(screen, scene, layout)
    screen.set_clip(None)
    if scene.notice:
        _draw_notice(screen, scene.notice, layout)


def _draw_rubble(screen: Surface, scene: Scene, layout: Layout) -> None:
    side, arena = round(sprites.PRINCESS_TILES * layout.tile_size), layout.arena
    for player, king, princesses in zip(
        scene.state.players, arena.king_centers, arena.princess_centers, strict=True
    ):
        for hp, centre in zip(player.tower_hp, (king, *princesses), strict=False):
            if hp <= 0:
                image = rasterize_svg(sprites.build_rubble_svg, side, side)
                blit_centred(screen, image, layout.to_pixel(*centre))


def _draw_result(screen: Surface, scene: Scene, layout: Layout) -> None:
    winner, scale_px = scene.state.winner, layout.scale_px
    banner = Rect(layout.board.center, (0, 0)).inflate(layout.board.w, scale_px(92))
    fill_translucent(screen, banner, BACKGROUND, 0.88)
    if winner in (Winner.BLUE, Winner.RED):
        text, colour = f"{TEAM_NAMES[winner]} wins", TEAM_LIGHT_COLOURS[winner]
    else:
        text, colour = "Draw", TEXT
    draw_text(
        screen, text, scale_px(32), colour, center=(banner.centerx, banner.centery - scale_px(12))
    )
    crowns = " - ".join(str(player.crowns) for player in scene.state.players)
    draw_text(
        screen, crowns, scale_px(18), DIM, center=(banner.centerx, banner.centery + scale_px(24))
    )


def _draw_notice(screen: Surface, notice: str, layout: Layout) -> None:
    scale_px = layout.scale_px
    centre = (layout.board.centerx, layout.board.top + layout.scale_px(150))
    rect = draw_text(
        screen, notice, scale_px(14), GOLD, layout.window.w - scale_px(80), center=centre
    )
    fill_translucent(
        screen, rect.inflate(scale_px(24), scale_px(16)), BACKGROUND, 0.92, scale_px(8)
    )
    draw_text(screen, notice, scale_px(14), GOLD, layout.window.w - scale_px(80), center=centre)
