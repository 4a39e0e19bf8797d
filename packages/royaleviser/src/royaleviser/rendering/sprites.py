"""Draws a `SpriteStyle` (title, icon and colour) as an icon, a unit's sprite or a card."""

from pygame import Rect, Surface

from royalegym.render import sprites
from royalegym.render.styles import SpriteStyle
from royaleviser.rendering.layout import Layout
from royaleviser.rendering.primitives import (
    ELIXIR,
    INSET,
    TEXT,
    WHITE,
    Point,
    blit_centred,
    draw_text,
    fill_translucent,
    rasterize_svg,
    render_circle,
    render_text,
)


def draw_icon(
    screen: Surface, style: SpriteStyle, centre: Point, side: float, alpha: float = 1
) -> None:
    """Draws the icon of `style`, `side` pixels wide, or its title's initials if it has no icon."""
    image = rasterize_svg(sprites.build_icon_svg, round(side), round(side), style)
    blit_centred(screen, image, centre, alpha)
    if style.shape is None:
        image = render_text(style.initials, round(0.45 * side), sprites.OUTLINE_COLOUR)
        blit_centred(screen, image, centre, alpha)


def draw_token(
    screen: Surface,
    style: SpriteStyle,
    team: int,
    body: sprites.BodyType,
    centre: Point,
    radius: float,
    alpha: float = 1,
) -> None:
    """Draws a unit's sprite of `radius` pixels: the icon of `style` on the colour of `team`."""
    side = round(2 * radius * sprites.TOKEN_IMAGE_SCALE)
    image = rasterize_svg(sprites.build_token_svg, side, side, style, team, body)
    blit_centred(screen, image, centre, alpha)
    if style.shape is None:
        image = render_text(style.initials, round(0.9 * radius), sprites.OUTLINE_COLOUR)
        blit_centred(screen, image, centre, alpha)


def draw_card(
    screen: Surface,
    layout: Layout,
    rect: Rect,
    style: SpriteStyle,
    cost: int,
    elixir_fraction: float = 1,
) -> None:
    """Draws a card in `rect`, dimmed if `elixir_fraction` (elixir held / `cost`) is below 1."""
    scale_px = layout.scale_px
    blit_centred(screen, rasterize_svg(sprites.build_card_svg, *rect.size, style), rect.center)
    if style.shape is None:
        draw_text(
            screen,
            style.initials,
            rect.w // 4,
            sprites.OUTLINE_COLOUR,
            center=rect.move(0, -rect.h // 8).center,
        )
    if rect.w > scale_px(40):
        lines = [style.title]
        if render_text(style.title, scale_px(10), TEXT).width > rect.w - scale_px(4):
            lines = style.title.split(" ", 1)
        for row, line in enumerate(lines):
            y = rect.bottom - scale_px(12 + 6 * (len(lines) - 1) - 10 * row)
            draw_text(
                screen,
                line,
                scale_px(10 if len(line) < 10 else 9),
                TEXT,
                rect.w,
                center=(rect.centerx, y),
            )
    if elixir_fraction < 1:
        fill_translucent(screen, rect, INSET, 0.25, scale_px(7))
        fill_translucent(
            screen,
            Rect(rect.topleft, (rect.w, rect.h * (1 - elixir_fraction))),
            INSET,
            0.4,
            scale_px(7),
        )
    draw_cost(screen, layout, rect, cost)


def draw_cost(screen: Surface, layout: Layout, rect: Rect, cost: int) -> None:
    """Draws the elixir `cost` in the top left corner of `rect`."""
    scale_px = layout.scale_px
    corner = rect.left + scale_px(5), rect.top + scale_px(5)
    blit_centred(screen, render_circle(scale_px(8), ELIXIR, 1, sprites.OUTLINE_COLOUR, 1), corner)
    draw_text(screen, str(cost), scale_px(12), WHITE, center=(corner[0], corner[1] + scale_px(1)))
