"""Opens the window and runs its event loop."""

import os
import sys
import time
from typing import NamedTuple

import pygame
from pygame import Surface

from royalegym.render import sprites, styles
from royaleviser.app.input_handler import InputHandler
from royaleviser.app.viewer import Viewer
from royaleviser.rendering.layout import DEFAULT_SCALE, get_max_scale, get_window_size
from royaleviser.rendering.primitives import rasterize_svg

FRAMES_PER_SECOND = 60
_MAX_FRAME_SECONDS = 0.25
"""The maximum seconds of playback per redraw, so that playback does not jump after a stall."""
_DESKTOP_MARGIN = 110
_DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")


class Geometry(NamedTuple):
    """A window's size and optional position, in pixels."""

    size: tuple[int, int]
    position: tuple[int, int] | None = None


def open_window(scale: int | None, geometry: Geometry | None) -> pygame.Window | None:
    """Opens the viewer's window, or returns `None` if there is no display.

    `geometry` takes precedence over `scale` (pixels per tile). If both are `None`, the window has
    the default scale, reduced if necessary to fit the desktop.
    """
    # On Linux, check for a display before initializing SDL, which otherwise prints its own errors.
    if sys.platform == "linux" and not any(map(os.environ.get, _DISPLAY_VARIABLES)):
        return None
    try:
        pygame.display.init()
    except pygame.error:
        return None
    driver = pygame.display.get_driver()
    if driver in ("offscreen", "dummy") and driver != os.environ.get("SDL_VIDEODRIVER"):
        pygame.display.quit()
        return None
    width, height = pygame.display.get_desktop_sizes()[0]
    fitting_scale = min(DEFAULT_SCALE, get_max_scale((width, height - _DESKTOP_MARGIN)))
    size, position = geometry or Geometry(get_window_size(scale or fitting_scale))
    window = pygame.Window(
        "royaleviser", size, position or pygame.WINDOWPOS_CENTERED, resizable=True
    )
    window.set_icon(rasterize_svg(sprites.build_icon_svg, 64, 64, styles.get_style("King")))
    pygame.key.set_repeat(300, 40)
    return window


def run_event_loop(
    viewer: Viewer, window: pygame.Window | None, screen: Surface, seconds: float
) -> Surface:
    """Handles input and draws frames until the user quits or `seconds` pass.

    Draws on `screen` if `window` is `None`. Returns the surface that holds the last frame.
    """
    clock, input_handler = pygame.Clock(), InputHandler(viewer)
    start_time = previous_time = time.monotonic()
    while True:
        for event in pygame.event.get() if window else ():
            input_handler.handle_event(event)
        screen = window.get_surface() if window else screen
        viewer.draw(screen)
        if window:
            window.flip()
        if not viewer.is_open or previous_time - start_time >= seconds:
            return screen
        clock.tick(FRAMES_PER_SECOND)
        current_time = time.monotonic()
        viewer.advance(min(current_time - previous_time, _MAX_FRAME_SECONDS))
        previous_time = current_time
