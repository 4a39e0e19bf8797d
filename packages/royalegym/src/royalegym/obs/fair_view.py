"""Removes from a `BattleState` the information that is hidden from one team."""

import dataclasses
from typing import Any

from msgspec.structs import replace

from royalegym.protocol import (
    EMPTY_CARD,
    HAND_SIZE,
    NO_COMMAND,
    BattleState,
    DeployResult,
    DeployStatus,
    PlayerState,
    SpellState,
    status_of,
)
from royalesim.information import HIDDEN_STATUS_FLAGS, PUBLIC_AIM_MOTIONS, PUBLIC_COLUMNS

# The `PlayerState` fields that both players can see. All other fields of the enemy are hidden.
_PUBLIC_PLAYER_FIELDS = tuple(
    name for name in PlayerState.__struct_fields__ if name in {"team", *PUBLIC_COLUMNS["players"]}
)


def _redact_player(player: PlayerState, elixir_milli: int, seen_cards: list[int]) -> PlayerState:
    """Returns `player` as its enemy sees it: visible fields, counted elixir and seen cards."""
    fields: dict[str, Any] = {
        "elixir_milli": elixir_milli,
        "hand": [EMPTY_CARD] * HAND_SIZE,
        "next_card": EMPTY_CARD,
        "deck": seen_cards,
    }
    for name in _PUBLIC_PLAYER_FIELDS:
        fields[name] = getattr(player, name)
    return PlayerState(**fields)


def _redact_spell(spell: SpellState, team: int) -> SpellState:
    """Returns `spell`. A target point hidden from `team` is replaced by the spell's position."""
    if spell.team == team or spell.motion in PUBLIC_AIM_MOTIONS:
        return spell
    return replace(spell, aim_x=spell.x, aim_y=spell.y)


def _infer_enemy_plays(state: BattleState, team: int) -> list[DeployResult]:
    """Returns the card plays and ability activations of `team`'s enemy that `team` can see."""
    return [
        DeployResult(
            entry.team,
            HAND_SIZE if entry.card_id == EMPTY_CARD else NO_COMMAND,
            entry.card_id,
            DeployStatus.OK,
            entry.tick,
            0,
            0,
            cost,
        )
        for entry in state.ledger
        if entry.team != team and (cost := -entry.elixir_milli // 1000) > 0
    ]


def fair_view(state: BattleState, team: int) -> BattleState:
    """Returns a copy of an env's `state` without the information that is hidden from `team`.

    In the result:

    - The enemy's hand and next card are `EMPTY_CARD`, its deck holds the cards seen so far, and its
      elixir is the amount counted from its visible plays.
    - The enemy has no card forms, evolution charges or abilities. Its units' `status_flags` still
      show which of them are evolutions or heroes.
    - Each enemy spell, except a tether, has its own position as its target point.
    - An enemy play appears once it has executed, without its hand slot or position. An enemy
      ability activation shows only its cost.
    - Invisible enemy units are omitted, as are the projectiles and `target_uid`s that target them.

    Raises:
        ValueError: `state` does not come from an env, so it has no elixir and card-cycle counts.
    """
    if state.source is None:
        raise ValueError(
            "The argument state lacks the elixir and card-cycle counts that an env tracks. "
            "Pass a state that comes from an env, such as env.battle_state."
        )
    frames, game = state.source
    enemy_memory = frames.memory[game, 1 - team]
    players = list(state.players)
    players[1 - team] = _redact_player(
        players[1 - team], int(enemy_memory["elixir"]) // 10, enemy_memory["seen"].tolist()
    )
    hidden_uids = {
        entity.uid
        for entity in state.entities
        if entity.team != team and status_of(entity) & HIDDEN_STATUS_FLAGS
    }
    return dataclasses.replace(
        state,
        players=players,
        entities=[
            replace(entity, target_uid=-1) if entity.target_uid in hidden_uids else entity
            for entity in state.entities
            if entity.uid not in hidden_uids
        ],
        # Sort the spells by position, because their creation order would tell the enemy which of
        # them is a decoy.
        spells=sorted(
            (_redact_spell(spell, team) for spell in state.spells),
            key=lambda spell: (spell.x, spell.y),
        ),
        projectiles=[
            projectile
            for projectile in state.projectiles
            if projectile.target_uid not in hidden_uids
        ],
        plays=[play for play in state.plays if play.team == team] + _infer_enemy_plays(state, team),
    )
