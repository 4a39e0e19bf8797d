"""Draws a player's panel: the hand and the elixir bar."""

import pygame
from pygame import Rect, Surface

from royalegym.protocol import EMPTY_CARD, HAND_SIZE, MAX_ELIXIR_MILLI, Form
from royalegym.render import sprites, styles
from royalegym.render.styles import TEAM_LIGHT_COLOURS
from royalesim.constants import TEAM_NAMES
from royaleviser.rendering.layout import Layout
from royaleviser.rendering.primitives import (
    DIM,
    ELIXIR,
    ELIXIR_LIGHT,
    GOLD,
    INSET,
    PANEL,
    blit_centred,
    draw_bar,
    draw_text,
    rasterize_svg,
    render_text,
)
from royaleviser.rendering.sprites import draw_card
from royaleviser.scene import Scene


def draw_hand(screen: Surface, scene: Scene, layout: Layout, team: int) -> None:
    """Draws the cards and elixir of `team`. A human's opponent shows only its revealed cards."""
    player, panel, scale_px = scene.state.players[team], layout.player_panels[team], layout.scale_px
    metadata, is_bottom_team = scene.timeline.metadata, team == layout.bottom_team
    is_hidden = scene.is_human_game and not is_bottom_team
    pygame.draw.rect(screen, PANEL, panel, border_radius=scale_px(10))
    title = TEAM_NAMES[team] + (" (you)" if scene.is_human_game and is_bottom_team else "")
    draw_text(
        screen,
        title,
        scale_px(15),
        TEAM_LIGHT_COLOURS[team],
        midleft=(panel.x + scale_px(12), panel.y + scale_px(17)),
    )
    troop = metadata.get_tower_troop_title(player.tower_troop)
    draw_text(
        screen,
        troop,
        scale_px(11),
        DIM,
        scale_px(190),
        midright=(panel.right - scale_px(12), panel.y + scale_px(17)),
    )
    card_rects = layout.get_card_rects(team)
    if is_hidden:
        _draw_revealed_cards(screen, scene, layout, team)
    else:
        draw_text(
            screen, "next", scale_px(10), DIM, midbottom=card_rects[-1].move(0, -scale_px(4)).midtop
        )
    for slot, card_id in enumerate([] if is_hidden else [*player.hand, player.next_card]):
        is_selected = is_bottom_team and slot == scene.selected_slot
        rect = card_rects[slot].move(0, -scale_px(5) * is_selected)
        pygame.draw.rect(screen, INSET, rect, border_radius=scale_px(7))
        if card_id != EMPTY_CARD:
            cost = next(iter(player.hand_costs[slot:]), metadata.get_card(card_id).elixir)
            elixir_fraction = player.elixir_milli / max(1000 * cost, 1) if slot < HAND_SIZE else 1
            style = styles.get_card_style(metadata, card_id, player.next_form(card_id))
            draw_card(screen, layout, rect, style, cost, elixir_fraction)
        if is_selected:
            pygame.draw.rect(
                screen,
                GOLD,
                rect.inflate(scale_px(4), scale_px(4)),
                max(scale_px(2), 1),
                scale_px(8),
            )
        for evo in (evo for evo in player.evo if evo.card_id == card_id):
            gems = rasterize_svg(
                sprites.build_charge_svg, scale_px(60), scale_px(14), evo.plays, evo.cycle
            )
            blit_centred(screen, gems, rect.move(0, scale_px(2)).midbottom)
        if is_bottom_team and scene.policy_output is not None and slot < HAND_SIZE:
            probability_text = render_text(
                f"{scene.policy_output.plays[slot].sum():.0%}", scale_px(12), GOLD, outlined=True
            )
            blit_centred(
                screen,
                probability_text,
                probability_text.get_rect(
                    topright=rect.move(-scale_px(2), scale_px(3)).topright
                ).center,
            )
    _draw_elixir_bar(screen, layout, panel, player.elixir_milli)


def _draw_elixir_bar(screen: Surface, layout: Layout, panel: Rect, elixir_milli: int) -> None:
    scale_px = layout.scale_px
    elixir_bar = Rect(
        panel.x + scale_px(36), panel.bottom - scale_px(28), panel.w - scale_px(48), scale_px(16)
    )
    draw_bar(screen, elixir_bar, elixir_milli / MAX_ELIXIR_MILLI, ELIXIR, INSET)
    for notch in range(1, 10):
        screen.fill(
            PANEL, (elixir_bar.x + elixir_bar.w * notch // 10, elixir_bar.y, 1, elixir_bar.h)
        )
    amount = str(elixir_milli // 1000)
    draw_text(
        screen,
        amount,
        scale_px(17),
        ELIXIR_LIGHT,
        center=(panel.x + scale_px(21), elixir_bar.centery + scale_px(1)),
    )


def _draw_revealed_cards(screen: Surface, scene: Scene, layout: Layout, team: int) -> None:
    panel, scale_px, metadata = layout.player_panels[team], layout.scale_px, scene.timeline.metadata
    note_position = panel.x + scale_px(12), panel.y + scale_px(102)
    draw_text(screen, "revealed cards, tracked elixir", scale_px(11), DIM, midleft=note_position)
    forms = {
        event.card_id: event.form
        for event in scene.timeline.events
        if event.team == team and event.form
    }
    for index, card_id in enumerate(scene.state.players[team].deck):
        rect = Rect(
            panel.x + scale_px(12 + 37 * index), panel.y + scale_px(44), scale_px(34), scale_px(43)
        )
        pygame.draw.rect(screen, INSET, rect, border_radius=scale_px(5))
        if card_id != EMPTY_CARD:
            style = styles.get_card_style(metadata, card_id, forms.get(card_id, Form.BASE))
            draw_card(screen, layout, rect, style, metadata.get_card(card_id).elixir)
