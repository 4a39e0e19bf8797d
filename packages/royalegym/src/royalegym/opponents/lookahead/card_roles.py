"""Derives each card's tactical role from its stats, so that a new or patched card needs no code."""

from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from royalegym.protocol import Placement
from royalesim import Ruleset
from royalesim.figures import get_card_stats

_RANGED_MIN_TILES, _SIEGE_MIN_TILES = 3, 10
_GROUND_ONLY_TARGETS = ("ground", "buildings", None)


class Role(Enum):
    """A card's tactical type, which determines where the lookahead opponent tries to play it."""

    MELEE = auto()
    RANGED = auto()
    BUILDING_TARGETER = auto()
    """A troop that attacks only buildings."""
    TUNNELLER = auto()
    BUILDING = auto()
    SIEGE = auto()
    SPELL = auto()
    ROLLING_SPELL = auto()
    SPAWN_SPELL = auto()
    """A spell that spawns troops anywhere in the arena, such as Goblin Barrel."""


class CardTraits(NamedTuple):
    """The properties of a card that determine where the lookahead opponent tries to play it."""

    role: Role
    range_tiles: float = 0.0
    """A unit's attack range, or a spell's radius."""
    projectile_speed: float = 0.0
    """The speed of a spell that is launched from the king tower, in tiles per second."""
    hits_air: bool = True


@lru_cache(maxsize=1024)
def get_card_traits(ruleset: Ruleset, card_id: int) -> CardTraits:
    """Returns the tactical role, range and targeting of `card_id`, from its stats in `ruleset`."""
    placement, stats = ruleset.cards[card_id].placement, get_card_stats(ruleset, card_id, level=1)
    units, areas, projectiles = (
        [entry for key, entry in stats.items() if key.startswith(prefix)]
        for prefix in ("unit.", "area.", "projectile.")
    )
    if placement == Placement.TUNNEL:
        return CardTraits(Role.TUNNELLER, hits_air=False)
    if placement == Placement.ROLLING:
        return CardTraits(Role.ROLLING_SPELL, hits_air=False)
    if placement in (Placement.TROOP, Placement.BUILDING) and units:
        attacks = [unit.get("attack", {}) for unit in units]
        range_tiles = attacks[0].get("range_tiles", 0.0)
        hits_air = any(attack.get("targets") not in _GROUND_ONLY_TARGETS for attack in attacks)
        if placement == Placement.BUILDING:
            role = Role.SIEGE if range_tiles >= _SIEGE_MIN_TILES else Role.BUILDING
        elif attacks[0].get("targets") == "buildings":
            role = Role.BUILDING_TARGETER
        else:
            role = Role.RANGED if range_tiles >= _RANGED_MIN_TILES else Role.MELEE
        return CardTraits(role, range_tiles, hits_air=hits_air)
    radius = max((area["covers"].get("radius_tiles", 0.0) for area in areas), default=0.0)
    speed = next((projectile["tiles_per_second"] for projectile in projectiles), 0.0)
    # A spell that spawns troops only through a buff on its victims, such as Goblin Curse, is
    # classed as a damage spell, since it must be cast on enemies.
    spawns_troops = units and not any(key.startswith("buff.") for key in stats)
    return CardTraits(Role.SPAWN_SPELL if spawns_troops else Role.SPELL, radius, speed)


def get_hand_traits(ruleset: Ruleset, hand: list[int], mirror_target: int) -> list[CardTraits]:
    """Returns the `CardTraits` of each card in `hand`. A Mirror gets those of `mirror_target`.

    An empty slot gets placeholder traits, which are never read because the slot is unplayable.
    """
    card_ids = (
        mirror_target if ruleset.cards[card_id].placement == Placement.MIRROR else card_id
        for card_id in hand
    )
    return [
        get_card_traits(ruleset, card_id) if card_id >= 0 else CardTraits(Role.MELEE)
        for card_id in card_ids
    ]
