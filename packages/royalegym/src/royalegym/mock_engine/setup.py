"""Creates a mock battle from a `MatchSetup`, and serializes and deserializes it."""

import random
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

import msgspec

from royalegym.mock_engine.arena import ARENA
from royalegym.mock_engine.battle import DEPLOY_TICKS, LAST_TICK, UNITS_PER_MILLI, Battle, Side
from royalegym.mock_engine.cards import TOWER_NAMES, TOWERS, UNIT_STATS
from royalegym.protocol import (
    DECK_SIZE,
    MAX_ELIXIR_MILLI,
    CardInfo,
    EntityKind,
    MatchSetup,
    ShuffleMode,
    to_own,
)
from royalesim import deck_ids
from royalesim.constants import TEAM_NAMES
from royalesim.validation import validate_integer

MAX_SPAWNS = 256
LEVEL = TOWERS[0].level
_START_ELIXIR_MILLI = 6000
_MAGIC_BYTES, _VERSION = b"royalegym mock battle", 1
_DIGEST_BYTES = 8


def create_battle(setup: MatchSetup, seed: int, cards: Sequence[CardInfo]) -> Battle:
    """Returns the initial battle for `setup`. `seed` determines the card order.

    Raises:
        TypeError: If `setup` is not a `MatchSetup`.
        ValueError: If `setup` is invalid, or uses another level, a card form or a command delay.
    """
    if not isinstance(setup, MatchSetup):
        raise TypeError(f"setup is {setup!r}, but must be a MatchSetup.")
    fields = setup.plain(cards)
    for levels in (*(fields["levels"] or ()), fields["tower_levels"] or ()):
        if set(levels) - {LEVEL}:
            raise ValueError(
                f"levels or tower_levels has {levels}, but MockEngine has only level {LEVEL}. "
                "Omit both arguments."
            )
    if any(delays := fields["command_delay_ticks"]):
        raise ValueError(f"command_delay_ticks is {delays}, but MockEngine has no delay. Use 0.")
    rng = random.Random(validate_integer(seed, "seed", 0, 2**64 - 1))
    blue_order, red_order = (rng.sample(range(DECK_SIZE), DECK_SIZE) for _ in TEAM_NAMES)
    orders = {
        ShuffleMode.INDEPENDENT: [blue_order, red_order],
        ShuffleMode.MIRRORED: [blue_order, blue_order],
    }
    blue, red = (
        _create_side(fields, team, order, cards)
        for team, order in enumerate(orders.get(fields["shuffle"], [list(range(DECK_SIZE))] * 2))
    )
    battle = Battle(
        validate_integer(fields["start_tick"], "start_tick", 0, LAST_TICK - 1), (blue, red)
    )
    validate_integer(len(fields["spawns"]), "The number of spawns", 0, MAX_SPAWNS)
    for index, (team, card_id, x, y, hp, level, form) in enumerate(fields["spawns"]):
        label, card = f"spawns[{index}]", cards[card_id]
        if form or level not in (None, LEVEL):
            raise ValueError(f"{label} must be level {LEVEL} and in its base form for MockEngine.")
        if not (card.count and card.playable):
            raise ValueError(f"{label} is {card.title}, but must be a playable troop or building.")
        x, y = (
            validate_integer(x, f"{label}.x", 0, ARENA.width),
            validate_integer(y, f"{label}.y", 0, ARENA.height),
        )
        hp = (
            card.hitpoints if hp is None else validate_integer(hp, f"{label}.hp", 1, card.hitpoints)
        )
        battle.sides[team].add_unit(card.name, *to_own(ARENA, team, x, y), hp, DEPLOY_TICKS)
    return battle


def _create_side(
    fields: dict[str, Any], team: int, order: list[int], cards: Sequence[CardInfo]
) -> Side:
    deck = [cards[card].name for card in fields["decks"][team]]
    elixir = fields["elixir_milli"][team] if fields["elixir_milli"] else _START_ELIXIR_MILLI
    elixir = validate_integer(elixir, f"elixir_milli[{team}]", 0, MAX_ELIXIR_MILLI)
    side = Side(deck, [deck[slot] for slot in order], elixir * UNITS_PER_MILLI)
    for slot, (name, tower) in enumerate(zip(TOWER_NAMES, TOWERS, strict=True)):
        hp = fields["tower_hp"][team][slot] if fields["tower_hp"] else tower.max_hp
        min_hp = int(tower.kind == EntityKind.KING_TOWER)
        hp = validate_integer(hp, f"tower_hp[{team}][{slot}]", min_hp, tower.max_hp)
        side.add_unit(name, tower.x, tower.y, hp, DEPLOY_TICKS)
    return side


def compute_digest(data: bytes) -> bytes:
    """Returns the 8-byte BLAKE2b digest of `data`."""
    return blake2b(data, digest_size=_DIGEST_BYTES).digest()


def serialize_battle(battle: Battle) -> bytes:
    """Returns magic bytes, a version byte, `battle` as MessagePack, and a digest of those three."""
    data = _MAGIC_BYTES + bytes([_VERSION]) + msgspec.msgpack.encode(battle)
    return data + compute_digest(data)


def deserialize_battle(blob: bytes, cards: Sequence[CardInfo]) -> Battle:
    """Returns the battle that `serialize_battle` encoded as `blob`.

    Raises:
        ValueError: If `blob` is corrupt, has a newer format version, has an unknown unit, or has a
            deck with a card that is not playable in `cards`.
    """
    blob = bytes(memoryview(blob))
    data, stored_digest = blob[:-_DIGEST_BYTES], blob[-_DIGEST_BYTES:]
    if not data.startswith(_MAGIC_BYTES) or compute_digest(data) != stored_digest:
        raise ValueError("The snapshot is corrupt, or was not created by MockEngine.save_state.")
    if (version := data[len(_MAGIC_BYTES)]) > _VERSION:
        raise ValueError(
            f"The snapshot has version {version}, but this release reads up to {_VERSION}. "
            "Upgrade royalegym."
        )
    battle = msgspec.msgpack.decode(data[len(_MAGIC_BYTES) + 1 :], type=Battle)
    for team, side in zip(TEAM_NAMES, battle.sides, strict=True):
        deck_ids(side.deck, cards, f"{team}'s deck in the snapshot")
        if unknown_names := sorted({unit.name for unit in side.units} - UNIT_STATS.keys()):
            raise ValueError(f"The snapshot has unit types that MockEngine lacks: {unknown_names}.")
    return battle
