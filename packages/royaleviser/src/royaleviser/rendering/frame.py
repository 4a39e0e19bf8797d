"""Draws the complete window contents: the arena and all panels."""

import io

import pygame
from pygame import Surface

from royalegym.core.file_io import PathLike, write_atomically
from royaleviser.rendering.arena import draw_board
from royaleviser.rendering.layout import Layout
from royaleviser.rendering.panels.abilities import draw_ability_buttons
from royaleviser.rendering.panels.event_log import draw_event_log
from royaleviser.rendering.panels.hand import draw_hand
from royaleviser.rendering.panels.inspector import draw_inspector
from royaleviser.rendering.panels.scoreboard import draw_scoreboard, draw_seek_bar
from royaleviser.rendering.primitives import BACKGROUND, DIM, TEXT, draw_text
from royaleviser.rendering.units import build_entity_sprites, find_sprite_at
from royaleviser.scene import Scene


def create_layout(scene: Scene, size: tuple[int, int]) -> Layout:
    """Returns the layout of `scene` in a window of `size` pixels."""
    ability_counts = [len(player.abilities) for player in scene.state.players]
    return Layout(size, scene.timeline.metadata.arena, scene.view.seat, ability_counts)


def draw_scene(screen: Surface, scene: Scene) -> Layout:
    """Draws `scene` on `screen`, and returns the layout that was used."""
    layout = create_layout(scene, screen.get_size())
    entity_sprites = build_entity_sprites(scene, layout)
    selected = next(
        (sprite for sprite in entity_sprites if sprite.entity.uid == scene.view.pinned), None
    )
    if selected is None and scene.pointer and scene.selected_slot is None:
        selected = find_sprite_at(entity_sprites, scene.pointer)
    screen.fill(BACKGROUND)
    for team in layout.player_panels:
        draw_hand(screen, scene, layout, team)
        draw_ability_buttons(screen, scene, layout, team)
    draw_scoreboard(screen, scene, layout)
    draw_seek_bar(screen, scene, layout)
    draw_event_log(screen, scene, layout)
    draw_inspector(screen, scene, layout, entity_sprites, selected)
    draw_board(screen, scene, layout, entity_sprites, selected)
    return layout


def save_png(screen: Surface, path: PathLike) -> None:
    """Writes `screen` to `path` as a PNG, atomically."""
    pygame.image.save(screen, buffer := io.BytesIO(), "png")
    write_atomically(path, buffer.getvalue())


def draw_waiting_screen(screen: Surface, caption: str) -> None:
    """Draws `caption` and instructions for starting a stream, when there is no battle to show."""
    screen.fill(BACKGROUND)
    x, y = screen.get_rect().center
    draw_text(screen, caption.capitalize(), 22, TEXT, center=(x, y - 30))
    instructions = (
        "Start a run with: royalelearn train",
        "or set ROYALEVISER=1 for a ClashSelfPlayVecEnv,",
        "or pass viser=ViserPublisher() to an env.",
    )
    for row, line in enumerate(instructions):
        draw_text(screen, line, 14, DIM, center=(x, y + 10 + 22 * row))
