"""Draws the right panel: entity details, policy output, battle comparison and key bindings."""

from collections.abc import Iterator
from enum import Enum

import msgspec
from pygame import Rect, Surface

from royalegym import protocol
from royalegym.protocol import EntityState
from royalegym.render import sprites, styles
from royalegym.render.styles import TEAM_LIGHT_COLOURS
from royaleviser.rendering.layout import Layout
from royaleviser.rendering.overlays import are_touching
from royaleviser.rendering.panels.text_panel import TextPanel
from royaleviser.rendering.primitives import DIM, GOLD, INSET, TEXT, draw_bar, draw_text
from royaleviser.rendering.sprites import draw_token
from royaleviser.rendering.units import EntitySprite
from royaleviser.scene import Scene

_REPLAY_KEY_HELP = (
    ("space", "pause"),
    ("left, right", "step 1 frame (shift: 20)"),
    ("home, end", "first frame, last frame"),
    ("+  -", "faster, slower"),
    ("f", "flip the board"),
    ("enter", "play as the bottom team"),
    ("i", "show policy output"),
    ("l", "name labels"),
    ("p  t", "paths, targets"),
    ("g  b  d", "grid, footprints, id and hp"),
    ("n", "pinned unit's contacts"),
    ("c  v", "comparison, offset arrows"),
    ("click", "pin a unit, or seek"),
    ("s  h  q", "screenshot, help, quit"),
)
_HUMAN_GAME_KEY_HELP = (
    ("click, drag", "card, then highlighted tile"),
    ("1 2 3 4", "select a card"),
    ("5 6 7, click", "activate an ability"),
    ("right click", "deselect the card"),
    ("r", "restart the battle"),
    ("space", "pause"),
    ("+  -", "faster, slower"),
    ("i", "show policy output"),
    ("s  h  q", "screenshot, help, quit"),
)


def _format_entity_fields(unit: EntityState, scene: Scene) -> Iterator[tuple[str, str]]:
    metadata = scene.timeline.metadata
    annotations = {
        "team": protocol.AGENTS[unit.team],
        "card_id": metadata.get_card(unit.card_id).name if unit.card_id >= 0 else "",
        "unit_type": metadata.get_unit_type_name(unit.unit_type),
        "status_flags": " ".join(
            flag_name
            for flag_name, bit in styles.STATUS_BITS.items()
            if protocol.status_of(unit) & bit
        ),
    }
    for name, value in msgspec.structs.asdict(unit).items():
        if isinstance(value, Enum):
            yield name, value.name.lower()
        elif name in ("x", "y", "radius"):
            yield name, f"{value}  ({value / metadata.arena.subtile:.2f} tiles)"
        elif name == "footprint" and value:
            yield name, " ".join(f"{edge / metadata.arena.subtile:g}" for edge in value) + " tiles"
        elif name == "buffs":
            yield from ((name, f"{buff} {remaining_ms} ms") for buff, remaining_ms in value)
        else:
            yield name, f"{value}  {annotations.get(name, '')}"


def draw_inspector(
    screen: Surface,
    scene: Scene,
    layout: Layout,
    entity_sprites: list[EntitySprite],
    selected: EntitySprite | None,
) -> None:
    """Draws the right panel, with the fields of `selected`, or a unit list if that is `None`."""
    panel, scale_px = TextPanel(screen, layout, layout.inspector), layout.scale_px
    if selected is not None and (rect := panel.reserve_rect(40)):
        unit = selected.entity
        body = sprites.get_body_type(unit.kind, unit.flying)
        draw_token(
            screen,
            selected.style,
            unit.team,
            body,
            (rect.x + scale_px(18), rect.centery),
            scale_px(14),
        )
        title_position = rect.x + scale_px(50), rect.centery
        draw_text(
            screen,
            selected.style.title,
            scale_px(15),
            TEAM_LIGHT_COLOURS[unit.team],
            rect.w - scale_px(50),
            midleft=title_position,
        )
        for name, value in _format_entity_fields(unit, scene):
            panel.draw_row(name, value)
        if scene.view.neighbours:
            panel.draw_row(
                "contacts",
                " ".join(
                    f"#{sprite.entity.uid}"
                    for sprite in entity_sprites
                    if are_touching(selected, sprite)
                ),
            )
    else:
        _draw_unit_list(panel, entity_sprites, layout)
    if scene.policy_output is not None:
        _draw_policy_output(panel, scene, layout)
    if scene.comparison is not None:
        _draw_comparison(panel, scene)
    if scene.view.help:
        panel.draw_heading("keys")
        for keys, description in _HUMAN_GAME_KEY_HELP if scene.is_human_game else _REPLAY_KEY_HELP:
            panel.draw_row(keys, description, 78)


def _draw_unit_list(panel: TextPanel, entity_sprites: list[EntitySprite], layout: Layout) -> None:
    """Lists each team's units by icon and name, since a crowded board omits name labels."""
    panel.draw_line("On the board", 15)
    panel.draw_line("Hover over a unit to inspect it.", 11, DIM)
    scale_px, max_rows = panel.scale_px, 12
    area = panel.reserve_rect(24 * max_rows + 6) or Rect(0, 0, 0, 0)
    for column_index, team in enumerate((layout.bottom_team, 1 - layout.bottom_team)):
        groups: dict[styles.SpriteStyle, list[EntityState]] = {}
        for sprite in sorted(entity_sprites, key=lambda sprite: sprite.entity.uid):
            if sprite.entity.team == team and sprite.entity.tower_slot < 0:
                groups.setdefault(sprite.style, []).append(sprite.entity)
        for row, (style, group) in enumerate(list(groups.items())[:max_rows]):
            x = area.x + column_index * area.w // 2 + scale_px(10)
            y = area.y + scale_px(18 + 24 * row)
            draw_token(
                panel.screen,
                style,
                team,
                sprites.get_body_type(group[0].kind, False),
                (x, y),
                scale_px(10),
            )
            text = style.title if len(group) == 1 else f"{len(group)} x {style.title}"
            max_width = area.w // 2 - scale_px(27)
            draw_text(
                panel.screen, text, scale_px(11), TEXT, max_width, midleft=(x + scale_px(15), y)
            )


def _draw_policy_output(panel: TextPanel, scene: Scene, layout: Layout) -> None:
    assert scene.policy_output is not None
    panel.draw_heading(f"policy output for {protocol.AGENTS[layout.bottom_team]}")
    panel.draw_row("value estimate", f"{scene.policy_output.value:+.3f}")
    probabilities = scene.policy_output.plays.sum(axis=(1, 2)).tolist()
    player = scene.state.players[layout.bottom_team]
    other_actions_name = "wait or ability" if player.abilities else "wait"
    names = [
        scene.timeline.metadata.get_card(card).title if card >= 0 else "-" for card in player.hand
    ]
    for name, probability in zip(
        [other_actions_name, *names], [1 - sum(probabilities), *probabilities], strict=True
    ):
        if rect := panel.draw_row(name, f"{max(probability, 0):.0%}"):
            bar_rect = Rect(
                rect.right - panel.scale_px(90),
                rect.y + panel.scale_px(3),
                panel.scale_px(90),
                panel.scale_px(9),
            )
            draw_bar(panel.screen, bar_rect, probability, GOLD, INSET)


def _draw_comparison(panel: TextPanel, scene: Scene) -> None:
    comparison, diff = scene.comparison, scene.diff
    assert comparison is not None
    panel.draw_heading(f"compared: {comparison.compared.title}".rstrip(": "))
    if comparison.first_difference is not None:
        panel.draw_row("first difference", f"tick {comparison.first_difference}", colour=GOLD)
    else:
        is_done = comparison.scanned_count == len(comparison.primary.ticks)
        panel.draw_row("first difference", "none" if is_done else "searching")
    if diff is None:
        panel.draw_line("The compared battle lacks this tick.", 11, DIM)
        return
    max_distance = max((distance for _, _, distance in diff.displaced_pairs), default=0)
    panel.draw_row("matched units", str(diff.pair_count))
    panel.draw_row(
        "position differs", f"{len(diff.displaced_pairs)}, up to {max_distance:.0f} millitiles"
    )
    panel.draw_row("hp differs", str(diff.hp_mismatch_count))
    panel.draw_row("only in primary", str(diff.primary_only_count))
    panel.draw_row("only in compared", str(diff.compared_only_count))
