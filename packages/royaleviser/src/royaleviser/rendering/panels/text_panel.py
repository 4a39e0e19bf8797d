"""A panel that lays out lines of text from top to bottom."""

import pygame
from pygame import Rect, Surface

from royaleviser.rendering.layout import Layout
from royaleviser.rendering.primitives import DIM, PANEL, RAISED, TEXT, draw_text


class TextPanel:
    """Draws a panel and fills it from top to bottom. Lines that do not fit are omitted.

    Heights, font sizes and indents are in pixels at `DEFAULT_SCALE`.
    """

    def __init__(self, screen: Surface, layout: Layout, panel: Rect) -> None:
        pygame.draw.rect(screen, PANEL, panel, border_radius=layout.scale_px(10))
        self.screen, self.scale_px = screen, layout.scale_px
        self.free_rect = panel.inflate(-self.scale_px(24), -self.scale_px(20))

    def reserve_rect(self, height: float) -> Rect | None:
        """Reserves and returns the next `height` pixels of the panel, or `None` if it is full."""
        if (pixels := self.scale_px(height)) > self.free_rect.h:
            return None
        rect = Rect(self.free_rect.topleft, (self.free_rect.w, pixels))
        self.free_rect.update(
            self.free_rect.x, rect.bottom, self.free_rect.w, self.free_rect.h - pixels
        )
        return rect

    def draw_line(self, text: str, size: int = 12, colour: str = TEXT) -> None:
        """Draws one line of `text` in the font size `size`."""
        if rect := self.reserve_rect(size + 5):
            draw_text(self.screen, text, self.scale_px(size), colour, rect.w, midleft=rect.midleft)

    def draw_heading(self, text: str) -> None:
        """Draws a separator, and `text` in upper case below it."""
        if rect := self.reserve_rect(14):
            self.screen.fill(RAISED, (rect.x, rect.centery, rect.w, 1))
        self.draw_line(text.upper(), 10, DIM)

    def draw_row(self, name: str, value: str, indent: int = 112, colour: str = TEXT) -> Rect | None:
        """Draws `name`, and `value` at `indent`. Returns the row, or `None` if it does not fit."""
        if rect := self.reserve_rect(16):
            left, size = self.scale_px(indent), self.scale_px(11)
            draw_text(self.screen, name, size, DIM, left - self.scale_px(4), midleft=rect.midleft)
            draw_text(
                self.screen,
                value,
                size,
                colour,
                rect.w - left,
                midleft=(rect.x + left, rect.centery),
            )
        return rect
