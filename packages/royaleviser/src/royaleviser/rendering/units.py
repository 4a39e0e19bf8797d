"""Draws troops, buildings and towers."""

import math
from typing import NamedTuple

from pygame import Rect, Surface

from royalegym.protocol import (
    STATUS_HIDDEN,
    STATUS_INTANGIBLE,
    STATUS_UNDERGROUND,
    EntityState,
    TowerSlot,
    status_of,
)
from royalegym.render import sprites, styles
from royalegym.render.styles import TEAM_COLOURS, TEAM_LIGHT_COLOURS, SpriteStyle
from royalegym.replay.events import get_form_from_flags
from royaleviser.rendering.layout import Layout
from royaleviser.rendering.primitives import (
    WHITE,
    Point,
    blit_centred,
    draw_bar,
    rasterize_svg,
    render_circle,
    render_text,
)
from royaleviser.rendering.sprites import draw_token
from royaleviser.scene import TICKS_PER_SECOND, Scene

_FLYING_OFFSET_TILES = 0.75
_LUNGE_TILES = 0.22
_LABEL_GROUP_TILES = 4
"""Identical units of one team within this many tiles of each other share one name label."""
_DIRT_COLOUR = "#6b4a2b"


class EntitySprite(NamedTuple):
    """An entity with its style, and its position and radius on the screen in pixels."""

    entity: EntityState
    style: SpriteStyle
    ground_position: Point
    centre: Point
    radius: float
    status_icons: list[SpriteStyle]
    was_hit: bool


def build_entity_sprites(scene: Scene, layout: Layout) -> list[EntitySprite]:
    """Returns the sprite of every entity in `scene`, at its interpolated position.

    The list is in drawing order: towers, intangible units, ground units, then flying and captive
    units.
    """
    metadata, tile_size = scene.timeline.metadata, layout.tile_size
    next_state, fraction = scene.interpolation
    next_entities = {entity.uid: entity for entity in next_state.entities}
    previous_entities = {
        entity.uid: entity for entity in scene.timeline.get_state_at(scene.state.tick - 2).entities
    }
    teams = {entity.uid: entity.team for entity in scene.state.entities}
    captive_uids = {
        entity.uid
        for entity in scene.state.entities
        if teams.get(entity.mount_uid, entity.team) != entity.team
    }
    entity_sprites = []
    for entity in scene.state.entities:
        next_entity = next_entities.get(entity.uid, entity)
        previous_entity = previous_entities.get(entity.uid, entity)
        x, y = ground_position = layout.to_pixel(
            entity.x + fraction * (next_entity.x - entity.x),
            entity.y + fraction * (next_entity.y - entity.y),
        )
        if entity.tower_slot >= 0:
            is_king = entity.tower_slot == TowerSlot.KING
            troop = styles.get_tower_troop_style(
                metadata, scene.state.players[entity.team].tower_troop
            )
            style = styles.get_style("King Tower") if is_king else troop
            radius_tiles = 0.42 * (sprites.KING_TILES if is_king else sprites.PRINCESS_TILES)
        else:
            style = styles.get_unit_style(
                metadata, entity.card_id, entity.unit_type, get_form_from_flags(entity.status_flags)
            )
            radius_tiles = styles.get_token_radius_tiles(
                entity.kind, entity.radius / metadata.arena.subtile, entity.max_hp
            )
            radius_tiles *= styles.CAPTIVE_SCALE if entity.uid in captive_uids else 1
            has_attacked = (previous_entity.attack_phase, entity.attack_phase) == (1, 2)
            if has_attacked and entity.target_uid in next_entities:
                target = layout.to_pixel(
                    next_entities[entity.target_uid].x, next_entities[entity.target_uid].y
                )
                lunge = _LUNGE_TILES * tile_size / max(math.dist(ground_position, target), 1)
                x, y = x + lunge * (target[0] - x), y + lunge * (target[1] - y)
        centre = x, y - _FLYING_OFFSET_TILES * tile_size * entity.flying
        buffs = (name for name, _ in entity.buffs)
        status_icons = styles.get_status_icons(
            entity.stun_ticks > 0, status_of(entity), buffs, entity.uid in captive_uids
        )
        # Ignore losses of up to 1% of `max_hp`, so a building's decay is not shown as a hit.
        was_hit = (
            previous_entity.hp + previous_entity.shield - entity.hp - entity.shield
            > entity.max_hp / 100
        )
        entity_sprites.append(
            EntitySprite(
                entity,
                style,
                ground_position,
                centre,
                radius_tiles * tile_size,
                status_icons,
                was_hit,
            )
        )

    def get_layer(entity: EntityState) -> int:
        return (
            entity.flying
            + (entity.uid in captive_uids)
            - bool(status_of(entity) & STATUS_INTANGIBLE)
        )

    return sorted(
        entity_sprites,
        key=lambda sprite: (
            sprite.entity.tower_slot < 0,
            get_layer(sprite.entity),
            sprite.ground_position[1],
        ),
    )


def find_sprite_at(entity_sprites: list[EntitySprite], pixel: Point) -> EntitySprite | None:
    """Returns the topmost sprite that contains `pixel`, or `None`."""
    return next(
        (
            sprite
            for sprite in reversed(entity_sprites)
            if math.dist(sprite.centre, pixel) <= sprite.radius
        ),
        None,
    )


def _draw_tower(screen: Surface, sprite: EntitySprite, scene: Scene, tile_size: int) -> None:
    tower = sprite.entity
    is_king = tower.tower_slot == TowerSlot.KING
    side = round(tile_size * (sprites.KING_TILES if is_king else sprites.PRINCESS_TILES))
    is_active = scene.state.players[tower.team].king_active
    troop = None if is_king else sprite.style
    image = rasterize_svg(sprites.build_tower_svg, side, side, tower.team, troop, is_active)
    blit_centred(screen, image, sprite.centre)
    if sprite.status_icons:
        circle = render_circle(sprite.radius * 0.8, sprite.status_icons[0].tint, 0.4)
        blit_centred(screen, circle, sprite.centre)


def _draw_unit(screen: Surface, sprite: EntitySprite, tile_size: int) -> None:
    unit, style, _, centre, radius, status_icons, was_hit = sprite
    flags, line_width = status_of(unit), tile_size / 9
    is_translucent = flags & styles.TRANSLUCENT_BITS
    if flags & (STATUS_UNDERGROUND | STATUS_HIDDEN):
        circle = render_circle(
            radius * 1.15, _DIRT_COLOUR, 0.9, _DIRT_COLOUR, 2 * line_width, dashes=9
        )
        blit_centred(screen, circle, centre)
    if halo := next((icon for icon in status_icons if icon.shape in styles.HALO_SHAPES), None):
        rim_radius = radius * (sprites.FORM_RIM_SCALE if style.form else 1)
        circle = render_circle(
            rim_radius + 0.8 * line_width, halo.tint, 0.5 if is_translucent else 1
        )
        blit_centred(screen, circle, centre)
    alpha = 0.5 if is_translucent else 0.7 if unit.deploy_ticks > 0 else 1
    draw_token(
        screen,
        style,
        unit.team,
        sprites.get_body_type(unit.kind, unit.flying),
        centre,
        radius,
        alpha,
    )
    if is_translucent:
        circle = render_circle(
            radius, stroke=TEAM_LIGHT_COLOURS[unit.team], width=line_width / 2, dashes=10
        )
        blit_centred(screen, circle, centre)
    if unit.stun_ticks > 0 or was_hit:
        blit_centred(screen, render_circle(radius, WHITE, 0.45 if was_hit else 0.2), centre)
    if unit.shield > 0:
        circle = render_circle(radius, stroke=styles.SHIELD_ICON.tint, width=line_width)
        blit_centred(screen, circle, centre)
    if unit.deploy_ticks > 0:
        remaining_seconds = unit.deploy_ticks / TICKS_PER_SECOND
        circle = render_circle(
            radius + line_width, stroke=WHITE, width=line_width, fraction=remaining_seconds
        )
        blit_centred(screen, circle, centre)


def draw_entities(
    screen: Surface, entity_sprites: list[EntitySprite], scene: Scene, tile_size: int
) -> None:
    """Draws the towers, then the units' shadows, then the units."""
    towers = [sprite for sprite in entity_sprites if sprite.entity.tower_slot >= 0]
    for sprite in towers:
        _draw_tower(screen, sprite, scene, tile_size)
    for sprite in entity_sprites[len(towers) :]:
        shadow = render_circle(
            sprite.radius * (0.75 if sprite.entity.flying else 1), "#000000", 0.28
        )
        blit_centred(
            screen,
            shadow,
            (sprite.ground_position[0] + tile_size / 16, sprite.ground_position[1] + tile_size / 8),
        )
    for sprite in entity_sprites[len(towers) :]:
        _draw_unit(screen, sprite, tile_size)


def draw_health_and_status(
    screen: Surface, entity_sprites: list[EntitySprite], tile_size: int
) -> None:
    """Draws health bars, shields and status icons in a separate pass, so no unit covers them."""
    for unit, _, _, (x, y), radius, status_icons, _ in entity_sprites:
        hp_fraction = unit.hp / max(unit.max_hp, 1)
        if unit.tower_slot >= 0:
            rect = Rect(0, 0, 1.8 * radius, 0.56 * tile_size)
            rect.midtop = round(x), round(y + 0.66 * radius)
            draw_bar(screen, rect, hp_fraction, TEAM_COLOURS[unit.team])
            digits = render_text(str(unit.hp), round(0.44 * tile_size), WHITE, outlined=True)
            blit_centred(screen, digits, (x, rect.centery + tile_size / 24))
        elif (hp_fraction != 1 or unit.shield > 0) and not status_of(unit) & STATUS_INTANGIBLE:
            rect = Rect(0, 0, 1.7 * radius, max(0.22 * tile_size, 3))
            rect.midbottom = round(x), round(y - radius + tile_size / 8)
            draw_bar(screen, rect, hp_fraction, TEAM_LIGHT_COLOURS[unit.team])
            if hp_fraction > 1:
                draw_bar(screen, rect.move(0, 1 - rect.h), hp_fraction - 1, styles.OVERHEAL_COLOUR)
        side = round(0.56 * tile_size)
        if unit.shield > 0:
            shield = rasterize_svg(sprites.build_icon_svg, side, side, styles.SHIELD_ICON)
            blit_centred(screen, shield, (x - radius, y - 0.6 * radius))
        for index, icon in enumerate(status_icons):
            position = x + 0.75 * radius - 0.8 * side * index, y + 0.7 * radius
            blit_centred(screen, rasterize_svg(sprites.build_badge_svg, side, side, icon), position)


def draw_names(screen: Surface, entity_sprites: list[EntitySprite], layout: Layout) -> None:
    """Draws one name label per group of identical units, unless it would cover a unit or label."""
    units = [sprite for sprite in entity_sprites if sprite.entity.tower_slot < 0]
    occupied_rects = [
        Rect(sprite.centre, (0, 0)).inflate(1.5 * sprite.radius, 1.5 * sprite.radius)
        for sprite in units
    ]
    label_positions: dict[tuple[int, SpriteStyle], list[Point]] = {}
    # Iterate by unit id, so that the name label of a group of identical units stays on one unit
    # from frame to frame.
    for sprite in sorted(units, key=lambda sprite: sprite.entity.uid):
        team, (x, y) = sprite.entity.team, sprite.centre
        group_positions = label_positions.setdefault((team, sprite.style), [])
        if any(
            math.dist(other, (x, y)) < _LABEL_GROUP_TILES * layout.tile_size
            for other in group_positions
        ):
            continue
        text_image = render_text(
            sprite.style.title, round(0.44 * layout.tile_size), WHITE, outlined=True
        )
        rect = text_image.get_rect(midtop=(x, y + sprite.radius)).clamp(layout.board)
        if rect.collidelist(occupied_rects) < 0:
            blit_centred(screen, text_image, rect.center)
            occupied_rects.append(rect)
            group_positions.append((x, y))
