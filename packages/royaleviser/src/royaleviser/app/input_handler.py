"""Translates keyboard and mouse events into viewer actions."""

import math
from typing import Any

import pygame

from royalegym.protocol import BUTTONS, HAND_SIZE
from royaleviser.app.viewer import MAX_SPEED, MIN_SPEED, Viewer
from royaleviser.rendering import frame
from royaleviser.rendering.layout import Layout
from royaleviser.rendering.panels.scoreboard import get_seek_range
from royaleviser.rendering.units import build_entity_sprites, find_sprite_at
from royaleviser.scene import Scene
from royaleviser.sources.human_game import HumanGame

_TOGGLE_KEYS = {
    "l": "names", "p": "paths", "t": "targets", "g": "grid", "b": "footprints", "d": "debug",
    "n": "neighbours", "c": "compared", "v": "arrows", "i": "mind", "h": "help",
}  # fmt: skip
_SPEED_KEYS = {"+": 2.0, "=": 2.0, "]": 2.0, "-": 0.5, "[": 0.5}
_SLOT_KEYS = [str(slot + 1) for slot in range(HAND_SIZE)]
_ABILITY_KEYS = [str(HAND_SIZE + button + 1) for button in range(BUTTONS)]


def _get_step_size(modifiers: int) -> int:
    return 20 if modifiers & pygame.KMOD_SHIFT else 1


class InputHandler:
    """Applies pygame input events to a `Viewer`."""

    def __init__(self, viewer: Viewer) -> None:
        self._viewer = viewer
        self._is_dragging_card = False

    def handle_event(self, event: pygame.Event) -> None:
        """Applies `event`. A `ValueError` or `OSError` is shown as a notice instead of raised."""
        viewer = self._viewer
        try:
            if event.type == pygame.QUIT:
                viewer.is_open = False
            elif event.type == pygame.KEYDOWN:
                self._handle_key(event)
            elif event.type == pygame.MOUSEWHEEL:
                viewer.step_frames(-event.y * _get_step_size(pygame.key.get_mods()))
            elif event.type == pygame.WINDOWLEAVE:
                viewer.pointer = None
            elif event.type in (pygame.MOUSEMOTION, pygame.MOUSEBUTTONDOWN, pygame.MOUSEBUTTONUP):
                self._handle_mouse(event)
        except (ValueError, OSError) as error:
            viewer.report_error(error)

    def _handle_key(self, event: pygame.Event) -> None:
        viewer, key, letter = self._viewer, event.key, event.unicode.lower()
        if key == pygame.K_ESCAPE or letter == "q":
            viewer.is_open = False
        elif key == pygame.K_SPACE:
            viewer.is_paused = not viewer.is_paused
        elif key in (pygame.K_LEFT, pygame.K_RIGHT):
            frame_count = _get_step_size(event.mod)
            viewer.step_frames(frame_count if key == pygame.K_RIGHT else -frame_count)
        elif key == pygame.K_F12 or letter == "s":
            viewer.save_screenshot()
        elif letter in _SPEED_KEYS:
            viewer.speed = min(max(viewer.speed * _SPEED_KEYS[letter], MIN_SPEED), MAX_SPEED)
        elif letter in _TOGGLE_KEYS:
            option = _TOGGLE_KEYS[letter]
            setattr(viewer.view, option, not getattr(viewer.view, option))
        elif letter == "r" and viewer.last_human_game:
            viewer.set_source(viewer.last_human_game.create_rematch())
        elif viewer.human_game:
            if letter in _SLOT_KEYS:
                viewer.human_game.selected_slot = _SLOT_KEYS.index(letter)
            elif letter in _ABILITY_KEYS:
                self._activate_ability(viewer.human_game, _ABILITY_KEYS.index(letter))
        elif key in (pygame.K_HOME, pygame.K_END):
            viewer.seek(math.inf if key == pygame.K_END else -math.inf)
        elif letter == "f":
            viewer.view.seat = 1 - viewer.view.seat
        elif key in (pygame.K_RETURN, pygame.K_KP_ENTER) and (timeline := viewer.source.timeline):
            viewer.take_over(timeline)

    def _activate_ability(self, game: HumanGame, ability_index: int) -> None:
        if rejection := game.activate_ability(ability_index):
            self._viewer.show_notice(rejection)

    def _handle_mouse(self, event: Any) -> None:
        viewer = self._viewer
        viewer.pointer = event.pos
        if viewer.screen is None or viewer.source.timeline is None:
            return
        scene = Scene(viewer.source.timeline, viewer.time, viewer.view)
        layout = frame.create_layout(scene, viewer.screen.get_size())
        is_left = getattr(event, "button", None) == pygame.BUTTON_LEFT
        is_press = is_left and event.type == pygame.MOUSEBUTTONDOWN
        if viewer.human_game:
            self._handle_game_mouse(viewer.human_game, event, layout)
        elif is_left:
            viewer.is_scrubbing = is_press and layout.seek_bar.collidepoint(event.pos)
            if is_press and layout.board.collidepoint(event.pos):
                sprite = find_sprite_at(build_entity_sprites(scene, layout), event.pos)
                viewer.view.pinned = sprite.entity.uid if sprite else None
        if viewer.is_scrubbing and not viewer.human_game:
            first_tick, last_tick = get_seek_range(scene)
            fraction = (event.pos[0] - layout.seek_bar.left) / layout.seek_bar.w
            viewer.seek(round(first_tick + fraction * (last_tick - first_tick)))

    def _handle_game_mouse(self, game: HumanGame, event: Any, layout: Layout) -> None:
        button, is_down = getattr(event, "button", None), event.type == pygame.MOUSEBUTTONDOWN
        if button == pygame.BUTTON_RIGHT:
            game.selected_slot = None
        elif button == pygame.BUTTON_LEFT:
            pointer_rect = pygame.Rect(event.pos, (1, 1))
            slot = pointer_rect.collidelist(layout.get_card_rects(game.team)[:HAND_SIZE])
            ability_index = pointer_rect.collidelist(layout.ability_buttons[game.team])
            tile = layout.find_tile(event.pos)
            if is_down and slot >= 0:
                game.selected_slot = slot
            elif is_down and ability_index >= 0:
                self._activate_ability(game, ability_index)
            elif (
                tile
                and (is_down or self._is_dragging_card)
                and (rejection := game.play_card(*tile))
            ):
                self._viewer.show_notice(rejection)
            self._is_dragging_card = is_down and slot >= 0
