"""Builds the sprites as text-free SVG, which both browsers and SDL can render."""

import re
from typing import Literal

from royalegym.protocol import EntityKind, Form
from royalegym.render.styles import (
    FORM_COLOURS,
    TEAM_COLOURS,
    TEAM_LIGHT_COLOURS,
    SpriteStyle,
    load_icons,
)
from royalegym.replay.metadata import ArenaGeometry
from royalesim.catalogue import NO_DEPLOY_CELL, WATER_CELL

type BodyType = Literal["ground", "flying", "building"]

OUTLINE_COLOUR = "#161a26"
TOKEN_IMAGE_SCALE = 2.0
"""A unit sprite's width as a multiple of its round body's. The margin leaves room for wings."""
FORM_RIM_SCALE = 1.22
"""The width of the ring around an evolved or hero unit, relative to the unit's round body."""
KING_TILES, PRINCESS_TILES = 3.6, 2.8
_MAX_GEMS = 5
_TEAM_DARK_COLOURS = ("#1a4fb0", "#a31f30")


def _build_svg(left: float, top: float, width: float, height: float, *parts: str) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{left} {top} {width} {height}" '
        f'width="{width}" height="{height}">{"".join(parts)}</svg>'
    )


def _format_paint_attributes(fill: str, stroke_width: float, stroke: str, opacity: float) -> str:
    stroke_attributes = (
        f' stroke="{stroke}" stroke-width="{stroke_width}" stroke-linejoin="round"'
        if stroke_width
        else ""
    )
    return f'fill="{fill}" opacity="{opacity}"{stroke_attributes}'


def _expand_circle_command(match: re.Match[str]) -> str:
    """Replaces the custom circle command `O x y r` in an icon's path with two SVG arcs."""
    x, y, radius = map(float, match.groups())
    half_circle = f"A{radius} {radius} 0 1 1"
    return f"M{x - radius:g} {y}{half_circle} {x + radius:g} {y}{half_circle} {x - radius:g} {y}Z"


def _build_path(
    path_data: str,
    fill: str,
    stroke_width: float = 0,
    stroke: str = OUTLINE_COLOUR,
    opacity: float = 1,
) -> str:
    path_data = re.sub(r"O(\S+) (\S+) (\S+)", _expand_circle_command, path_data)
    return (
        f'<path d="{path_data}" {_format_paint_attributes(fill, stroke_width, stroke, opacity)}/>'
    )


def _build_rect(
    rect: tuple[float, float, float, float],
    fill: str,
    corner_radius: float = 0,
    stroke_width: float = 0,
    opacity: float = 1,
) -> str:
    geometry = 'x="{:g}" y="{:g}" width="{:g}" height="{:g}"'.format(*rect)
    paint_attributes = _format_paint_attributes(fill, stroke_width, OUTLINE_COLOUR, opacity)
    return f'<rect {geometry} rx="{corner_radius}" {paint_attributes}/>'


def _build_icon(shape: str | None, tint: str, x: float, y: float, size: float) -> str:
    """Returns the SVG of the icon named `shape` centred on (x, y), or of a blank disc if `None`."""
    paths = load_icons()["shapes"][shape] if shape else {"body": "O12 12 12"}
    layers = [
        _build_path(paths[layer], fill, stroke_width)
        for layer, fill, stroke_width in (
            ("wood", "#c98f55", 1),
            ("body", tint, 1),
            ("ink", OUTLINE_COLOUR, 0),
        )
        if layer in paths
    ]
    transform = f"translate({x - size / 2} {y - size / 2}) scale({size / 24})"
    return f'<g transform="{transform}">{"".join(layers)}</g>'


def _build_form_icon(form: int, x: float, y: float, size: float) -> str:
    """Returns the SVG symbol of an evolution (a gem) or a hero (a medal), or "" for a base card."""
    if form == Form.BASE:
        return ""
    return _build_icon("gem" if form == Form.EVOLUTION else "medal", FORM_COLOURS[form], x, y, size)


def build_icon_svg(style: SpriteStyle) -> str:
    """Returns the SVG of the icon of `style`, with its evolution or hero symbol."""
    form_icon = _build_form_icon(style.form, 7, -7, 11)
    return _build_svg(-13, -13, 26, 26, _build_icon(style.shape, style.tint, 0, 0, 24), form_icon)


def build_charge_svg(plays: int, cycle: int) -> str:
    """Returns a 60 by 14 SVG of a card's progress towards its next evolved play.

    It shows one gem for each of the `cycle` plays required, up to `_MAX_GEMS`, and highlights the
    first `plays`.
    """
    count = min(cycle, _MAX_GEMS)
    gems = [
        _build_icon(
            "gem", FORM_COLOURS[Form.EVOLUTION] if index < plays else "#596279", 12 * index, 0, 13
        )
        for index in range(count)
    ]
    return _build_svg(6 * count - 36, -7, 60, 14, *gems)


def build_badge_svg(style: SpriteStyle) -> str:
    """Returns the SVG of a status effect, such as stun: the icon of `style` on a dark disc."""
    background = _build_path("O0 0 15", OUTLINE_COLOUR, 2, style.tint)
    return _build_svg(-16, -16, 32, 32, background, _build_icon(style.shape, style.tint, 0, 0, 23))


def get_body_type(kind: int, is_flying: bool) -> BodyType:
    """Returns the sprite outline, "ground", "flying" or "building", for the `EntityKind` `kind`."""
    return "flying" if is_flying else "ground" if kind == EntityKind.TROOP else "building"


def build_token_svg(style: SpriteStyle, team: int, body: BodyType) -> str:
    """Returns the SVG of a unit's sprite: the icon of `style` on the colour of `team`.

    `body` selects a disc ("ground"), a disc with wings ("flying") or a square ("building").
    """
    colour, dark, light = TEAM_COLOURS[team], _TEAM_DARK_COLOURS[team], TEAM_LIGHT_COLOURS[team]
    rim = [FORM_COLOURS[style.form]] * (style.form != Form.BASE)
    if body == "building":
        parts = [
            *(_build_rect((-20.5, -19.5, 41, 42), fill, 6, 1.3) for fill in rim),
            _build_rect((-17, -16, 34, 35), dark, 4, 1.6),
            _build_rect((-15.5, -14.5, 31, 29.5), colour, 3),
        ]
    else:
        wing = "M{0}12 -6Q{0}22 -17 {0}31 -15Q{0}30 -8 {0}25 -6L{0}28 -4Q{0}25 2 {0}20 1L{0}22 4Q{0}18 8 {0}12 6Z"  # noqa: E501
        wings = [_build_path(wing.format(side), "#ffffff", 1.3) for side in ("", "-")]
        parts = [
            *(wings if body == "flying" else ()),
            *(_build_path(f"O0 0 {16 * FORM_RIM_SCALE:g}", fill, 1.3) for fill in rim),
            _build_path("O0 0 16", dark, 1.6),
            _build_path("O0 -0.5 14", colour, 1.2, light),
        ]
    parts += [
        _build_icon(style.shape, style.tint, 0, -0.5, 22),
        _build_form_icon(style.form, -15, 13, 17),
    ]
    return _build_svg(-32, -32, 64, 64, *parts)


def build_tower_svg(team: int, troop: SpriteStyle | None, is_active: bool = True) -> str:
    """Returns the SVG of a princess tower with the icon of `troop`.

    If `troop` is `None`, returns the king tower, whose crown is gold when `is_active` is true.
    """
    battlements = [
        _build_rect((x, y, 11, 11), "#e6e2d8", 2, 1.2) for x in (-29, -5.5, 18) for y in (-31, 12)
    ]
    icon = (troop.shape, "#ffffff") if troop else ("crown", "#ffd23f" if is_active else "#aab2c2")
    return _build_svg(
        *(-32, -32, 64, 64),
        _build_rect((-26, -22, 57, 54), "#000000", 6, opacity=0.22),
        _build_rect((-27, -24, 54, 53), "#8b877f", 5, 1.3),
        _build_rect((-27, -29, 54, 50), "#c9c4b8", 5, 1.3),
        _build_rect((-20, -22, 40, 36), _TEAM_DARK_COLOURS[team], 3, 1),
        _build_rect((-19, -18, 38, 31), TEAM_COLOURS[team], 2),
        *battlements,
        _build_icon(*icon, 0, -3.5, 25),
    )


def build_rubble_svg() -> str:
    """Returns the SVG of a destroyed tower."""
    stones = (
        "M-20 -8L-12 -17L-3 -12L-6 -2L-16 0Z M4 -16L15 -18L19 -8L9 -5Z M-4 4L7 -1L14 8L7 17L-3 14Z "
        "M-19 9L-11 7L-9 15L-17 17Z M18 3L23 5L21 11L17 9Z"
    )
    scorch = _build_rect((-27, -26, 54, 52), "#2c2a22", 14, opacity=0.35)
    return _build_svg(-32, -32, 64, 64, scorch, _build_path(stones, "#99948a", 1, "#4a4740"))


def build_card_svg(style: SpriteStyle) -> str:
    """Returns the SVG of a card's face, with space for its title below the icon."""
    return _build_svg(
        *(0, 0, 60, 76),
        _build_rect((1, 1, 58, 74), FORM_COLOURS[style.form], 7, 1.5),
        _build_rect((3.5, 3.5, 53, 69), FORM_COLOURS[Form.BASE], 5),
        _build_rect((3, 3, 54, 49), style.tint, 5, opacity=0.2),
        _build_icon(style.shape, style.tint, 30, 28, 38),
        _build_form_icon(style.form, 49, 43, 16),
    )


def _find_cells(arena: ArenaGeometry, cell_type: int) -> list[tuple[float, float]]:
    """Returns the top left corner, in tiles, of every half-tile cell of type `cell_type`."""
    return [
        (column / 2, arena.tiles_y - (row + 1) / 2)
        for row, cells in enumerate(arena.grid)
        for column, cell in enumerate(cells)
        if cell == cell_type
    ]


def _format_squares(corners: list[tuple[float, float]], side: float) -> str:
    return "".join(f"M{x} {y}h{side}v{side}h-{side}Z" for x, y in corners)


def _build_roads(arena: ArenaGeometry) -> list[str]:
    def to_tiles(point: tuple[int, int]) -> tuple[float, float]:
        return point[0] / arena.subtile, arena.tiles_y - point[1] / arena.subtile

    routes = []
    for king, princesses in zip(arena.king_centers, arena.princess_centers, strict=True):
        king_x, king_y = to_tiles(king)
        routes += [
            f"M{king_x} {king_y}H{to_tiles(tower)[0]}V{arena.tiles_y / 2}" for tower in princesses
        ]
    return [_build_path("".join(routes), "none", width, "#d9c48a", 0.3) for width in (1.7, 1.3)]


def _build_river(arena: ArenaGeometry) -> list[str]:
    if not (water := _find_cells(arena, WATER_CELL)):
        return []
    top, bottom = min(y for _, y in water), max(y for _, y in water) + 0.5
    depth, width = bottom - top, arena.tiles_x
    ripples = "".join(
        f"M{x * 1.3 + 0.2:.1f} {top + depth * (0.3 + 0.4 * (x % 2)):.1f}q0.2 -0.15 0.4 0t0.4 0"
        for x in range(width)
    )
    parts = [
        _build_rect((0, top - 0.12, width, depth + 0.24), "#7c6a48"),
        _build_rect((0, top, width, depth), "#3d9fc4"),
        _build_rect((0, top, width, 0.22), "#2b7fa6"),
        _build_path(ripples, "none", 0.06, "#b7ecff", 0.6),
    ]
    water_columns = {x for x, _ in water}
    bridge_mask = "".join(
        " " if column / 2 in water_columns else "#" for column in range(2 * width)
    )
    for bridge in re.finditer("#+", bridge_mask):
        left, bridge_width = bridge.start() / 2, len(bridge[0]) / 2
        planks = "".join(f"M{left} {top + depth * index / 5}h{bridge_width}" for index in range(6))
        parts += [
            _build_rect((left, top - 0.35, bridge_width, depth + 0.7), "#c2955a", 0.1),
            _build_path(planks, "none", 0.05, "#8a6234"),
            *(
                _build_rect((x - 0.11, top - 0.45, 0.22, depth + 0.9), "#7a5429", 0.1)
                for x in (left, left + bridge_width)
            ),
        ]
    return parts


def build_arena_svg(arena: ArenaGeometry) -> str:
    """Returns the SVG of the arena's background, in units of tiles, with Blue at the bottom."""
    width, height = arena.tiles_x, arena.tiles_y
    light_tiles: list[tuple[float, float]] = [
        (x, y) for x in range(width) for y in range(height) if (x + y) % 2
    ]
    return _build_svg(
        *(0, 0, width, height),
        _build_rect((0, 0, width, height), "#578f4f"),
        _build_path(_format_squares(light_tiles, 1), "#5c9654"),
        *_build_roads(arena),
        _build_path(
            _format_squares(_find_cells(arena, NO_DEPLOY_CELL), 0.5), "#22391f", opacity=0.4
        ),
        *_build_river(arena),
    )
