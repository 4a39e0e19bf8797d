"""Draws anti-aliased shapes and text. Each image is rasterized once per size and then cached."""

import io
import math
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any

import pygame
from pygame import Rect, Surface

from royalegym.render.sprites import OUTLINE_COLOUR

BACKGROUND, PANEL, INSET, RAISED = "#10131b", "#1b202c", "#0d1017", "#2c3448"
WHITE, TEXT, DIM = "#ffffff", "#e9edf5", "#8d97ad"
GOLD, GREEN = "#ffd23f", "#7fe3a0"
ELIXIR, ELIXIR_LIGHT = "#d94fe0", "#f0a6ff"

type Point = tuple[float, float]
_MAX_IMAGE_SIDE = 6200
_MAX_CIRCLE_RADIUS = 1200
_MAX_TEXT_LENGTH = 200
_OVERSAMPLING = 3


@lru_cache(maxsize=2048)
def rasterize_svg(
    build_svg: Callable[..., str], width: int, height: int, *args: Hashable
) -> Surface:
    """Returns the SVG from `build_svg(*args)` as a surface of `width` by `height` pixels."""
    size = [min(max(side, 2), _MAX_IMAGE_SIDE) for side in (width, height)]
    loaded = pygame.image.load_sized_svg(io.BytesIO(build_svg(*args).encode()), size)
    # Copy to a standard surface, because blitting the SVG loader's pixel format is slow.
    surface = Surface(loaded.get_size(), pygame.SRCALPHA)
    surface.blit(loaded, (0, 0))
    return surface


def blit_centred(screen: Surface, image: Surface, centre: Point, alpha: float = 1) -> None:
    """Draws `image` centred on the pixel `centre`, with an opacity `alpha` from 0 to 1."""
    image.set_alpha(round(255 * min(max(alpha, 0), 1)))
    screen.blit(image, (centre[0] - image.width / 2 + 0.5, centre[1] - image.height / 2 + 0.5))


def _build_circle_svg(
    radius: int, fill: str, opacity: float, stroke: str, width: int, dash: str
) -> str:
    extent = radius + width + 1
    return (
        f'<svg viewBox="{-extent} {-extent} {2 * extent} {2 * extent}" width="{2 * extent}" '
        f'height="{2 * extent}"><circle r="{radius}" fill="{fill}" fill-opacity="{opacity}" '
        f'stroke="{stroke}" stroke-width="{width}" stroke-dasharray="{dash}" '
        'transform="rotate(-90)"/></svg>'
    )


def render_circle(
    radius: float,
    fill: str = "none",
    opacity: float = 1,
    stroke: str = "none",
    width: float = 0,
    dashes: int = 0,
    fraction: float = 1,
) -> Surface:
    """Returns the image of a circle of `radius` pixels, with an outline of `width` pixels.

    `opacity` applies to `fill`. The outline has the colour `stroke`. It is split into `dashes`
    dashes if that is not 0, and otherwise covers `fraction` of the circumference.
    """
    radius, width = min(max(round(radius), 1), _MAX_CIRCLE_RADIUS), math.ceil(width)
    circumference = 2 * math.pi * radius
    if dashes:
        dash = f"{0.6 * circumference / dashes:.2f} {0.4 * circumference / dashes:.2f}"
    else:
        dash = (
            f"{circumference * math.ceil(fraction * 20) / 20:.2f} {circumference:.2f}"
            if fraction < 1
            else "none"
        )
    side = 2 * (radius + width + 1)
    return rasterize_svg(_build_circle_svg, side, side, radius, fill, opacity, stroke, width, dash)


def fill_translucent(
    screen: Surface, rect: Rect, colour: str, opacity: float, corner_radius: int = 0
) -> None:
    """Fills `rect` with `colour` at an `opacity` from 0 to 1."""
    if rect := rect.clip(screen.get_clip()):
        overlay = Surface(rect.size, pygame.SRCALPHA)
        pygame.draw.rect(overlay, colour, overlay.get_rect(), border_radius=corner_radius)
        blit_centred(screen, overlay, (rect.x + rect.w / 2, rect.y + rect.h / 2), opacity)


def draw_bar(
    screen: Surface, rect: Rect, fraction: float, colour: str, background: str = OUTLINE_COLOUR
) -> None:
    """Draws a progress bar in `rect`, filled from the left up to `fraction` of its width."""
    corner_radius = rect.h // 3
    pygame.draw.rect(screen, background, rect, border_radius=corner_radius)
    if fraction > 0:
        filled = rect.inflate(-2, -2)
        filled.w = max(round(filled.w * min(fraction, 1)), 1)
        pygame.draw.rect(screen, colour, filled, border_radius=max(corner_radius - 1, 0))


@lru_cache(maxsize=64)
def _load_font(size: int) -> pygame.Font:
    pygame.font.init()
    # Use pygame's bundled font, so that rendered images are identical on every machine.
    return pygame.Font(None, round(max(size, 4) / 0.6875))


def _downsample_image(image: Surface) -> Surface:
    size = [max(round(side / _OVERSAMPLING), 1) for side in image.get_size()]
    return pygame.transform.smoothscale(image, size)


@lru_cache(maxsize=4096)
def render_text(
    text: str, size: int, colour: str, outlined: bool = False, max_width: int = 0
) -> Surface:
    """Returns the image of one line of `text`, truncated to `max_width` pixels unless that is 0."""
    # The font's letter spacing is uneven at small sizes, so render large and downsample.
    font = _load_font(_OVERSAMPLING * size)
    text = (
        "".join(
            character if character.isprintable() else " " for character in text[:_MAX_TEXT_LENGTH]
        )
        or " "
    )
    while max_width and len(text) > 4 and font.size(text)[0] > _OVERSAMPLING * max_width:
        text = text.removesuffix("...")[:-1] + "..."
    if not font.size(text)[0]:
        text = " "
    foreground, outline = (
        _downsample_image(font.render(text, True, text_colour))
        for text_colour in (colour, OUTLINE_COLOUR)
    )
    if not outlined:
        return foreground
    outline_width = 1 + size // 20
    surface = Surface(
        (foreground.width + 2 * outline_width, foreground.height + 2 * outline_width),
        pygame.SRCALPHA,
    )
    surface.blits(
        [(outline, (x * outline_width, y * outline_width)) for x in range(3) for y in range(3)]
    )
    surface.blit(foreground, (outline_width, outline_width))
    return surface


def draw_text(
    screen: Surface, text: str, size: int, colour: str, max_width: int = 0, **anchor: Any
) -> Rect:
    """Draws one line of `text` and returns its rectangle.

    `anchor` is a `pygame.Rect` attribute that positions the text, such as `midleft=(x, y)`.
    """
    image = render_text(text, size, colour, max_width=max_width)
    rect = image.get_rect(**anchor)
    image.set_alpha(255)
    screen.blit(image, rect)
    return rect
