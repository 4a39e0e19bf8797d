"""Draws the ability buttons of heroes and champions."""

import pygame
from pygame import Surface

from royalegym.protocol import HAND_SIZE, STATUS_UNSPENT, BattleState, status_of
from royalegym.render import styles
from royaleviser.rendering.layout import Layout
from royaleviser.rendering.primitives import DIM, GREEN, PANEL, TEXT, WHITE, draw_text
from royaleviser.rendering.sprites import draw_cost, draw_icon
from royaleviser.scene import TICKS_PER_SECOND, Scene


def get_ability_status(state: BattleState, team: int, ability_index: int) -> tuple[str, str]:
    """Returns the status text and colour of the ability `ability_index` of `team`."""
    player = state.players[team]
    ability = player.abilities[ability_index]
    owners = [
        entity
        for entity in state.entities
        if (entity.team, entity.card_id) == (team, ability.card_id)
    ]
    if (active_ticks := max((unit.ability_ticks for unit in owners), default=0)) > 0:
        return f"active {active_ticks / TICKS_PER_SECOND:.1f} s", WHITE
    if ability.spent:
        return "spent", DIM
    if ability.cooldown_ticks > 0:
        return f"in {ability.cooldown_ticks / TICKS_PER_SECOND:.1f} s", DIM
    if not any(status_of(unit) & STATUS_UNSPENT for unit in owners):
        return "not in play", DIM
    return ("needs elixir", DIM) if player.elixir_milli < 1000 * ability.cost else ("ready", GREEN)


def draw_ability_buttons(screen: Surface, scene: Scene, layout: Layout, team: int) -> None:
    """Draws a button for each ability of `team`, with its cost and status."""
    player, metadata, scale_px = scene.state.players[team], scene.timeline.metadata, layout.scale_px
    for ability_index, rect in enumerate(layout.ability_buttons[team]):
        card_id = player.abilities[ability_index].card_id
        text, colour = get_ability_status(scene.state, team, ability_index)
        is_highlighted = colour != DIM
        pygame.draw.rect(screen, PANEL, rect, border_radius=scale_px(8))
        if is_highlighted:
            pygame.draw.rect(screen, colour, rect, max(scale_px(2), 1), scale_px(8))
        style = styles.get_card_style(metadata, card_id, player.next_form(card_id))
        draw_icon(
            screen,
            style,
            (rect.x + scale_px(19), rect.y + scale_px(22)),
            scale_px(26),
            1 if is_highlighted else 0.45,
        )
        draw_cost(screen, layout, rect, player.abilities[ability_index].cost)
        left = rect.x + scale_px(35)
        max_width = rect.w - scale_px(37)
        title_colour = TEXT if is_highlighted else DIM
        draw_text(
            screen,
            metadata.get_card(card_id).title,
            scale_px(10),
            title_colour,
            max_width,
            midleft=(left, rect.y + scale_px(13)),
        )
        draw_text(
            screen, text, scale_px(10), colour, max_width, midleft=(left, rect.y + scale_px(28))
        )
        if scene.is_human_game:
            corner = rect.move(-scale_px(5), -scale_px(2)).bottomright
            draw_text(
                screen, str(HAND_SIZE + ability_index + 1), scale_px(9), DIM, bottomright=corner
            )
