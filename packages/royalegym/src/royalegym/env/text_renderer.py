"""Renders a battle as text, for `render_mode="ansi"`."""

from collections.abc import Sequence

from royalegym.protocol import BLUE, RED, Arena, BattleState, CardInfo, EntityKind, Winner
from royalesim.catalogue import WATER_CELL
from royalesim.constants import TEAM_NAMES
from royalesim.name_lookup import format_form_name

_TOWER_LABELS = {EntityKind.KING_TOWER: "[K]", EntityKind.PRINCESS_TOWER: "[P]"}


def render_text(state: BattleState, arena: Arena, cards: Sequence[CardInfo]) -> str:
    """Returns the clock, each team's status and the arena of `state`, three characters per tile.

    Red is at the top in lower case, and Blue at the bottom in upper case. A spell starts with `*`.
    """
    tiles = [
        ["~~~" if cell == WATER_CELL else " . " for cell in row[::2]] for row in arena.grid[::2]
    ]

    def draw_label(team: int, x: int, y: int, label: str) -> None:
        row = min(max(y // arena.subtile, 0), arena.tiles_y - 1)
        column = min(max(x // arena.subtile, 0), arena.tiles_x - 1)
        tiles[row][column] = (label.upper() if team == BLUE else label.lower()).ljust(3)

    for spell in state.spells:
        draw_label(spell.team, spell.x, spell.y, "*" + cards[spell.card_id].name[:2])
    for entity in state.entities:
        draw_label(
            entity.team,
            entity.x,
            entity.y,
            _TOWER_LABELS.get(entity.kind) or cards[entity.card_id].name[:3],
        )

    def format_status(team: int) -> str:
        player = state.players[team]
        card_names = (
            format_form_name(cards[card], player.next_form(card)) if card >= 0 else "-"
            for card in player.hand
        )
        ready_abilities = [
            cards[button.card_id].name for button in player.abilities if button.available
        ]
        hand = ", ".join(card_names) + (
            f", buttons {', '.join(ready_abilities)}" if ready_abilities else ""
        )
        tower_hp = "/".join(map(str, player.tower_hp))
        return (
            f"{TEAM_NAMES[team]}: {player.crowns} crowns, towers {tower_hp}, "
            f"{player.elixir_milli / 1000:.1f} elixir, hand {hand}"
        )

    minutes, seconds = divmod(state.tick * state.tick_ms // 1000, 60)
    clock = f"{minutes}:{seconds:02} (tick {state.tick})"
    if state.game_over:
        clock += ", a draw" if state.winner == Winner.DRAW else f", {TEAM_NAMES[state.winner]} wins"
    return "\n".join(
        [clock, format_status(RED), *("".join(row) for row in reversed(tiles)), format_status(BLUE)]
    )
