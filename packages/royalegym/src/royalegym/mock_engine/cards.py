"""The mock engine's 16 cards and its towers.

Costs, hitpoints and sizes are the real game's. Attack stats are rounded approximations.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec.structs import replace

import royalesim
from royalegym.protocol import BLUE, TILE, CardInfo, EntityKind, Placement


class Attack(NamedTuple):
    """The attack stats of a unit or a spell. Distances are in `1 / TILE` of a tile."""

    damage: int
    range: int
    """A unit's edge-to-edge range, a spell's radius, or half of a rolling spell's width."""
    targets: Literal["ground", "all", "buildings"]
    interval_ticks: int = 0
    speed: int = 0
    """The attacking unit's movement speed, in `1 / TILE` of a tile per tick."""


_MELEE, _SLOW, _MEDIUM, _FAST = TILE, 800, 1100, 2200
_GOBLIN = Attack(125, _MELEE // 2, "ground", 22, _FAST)
ATTACKS = {
    "Knight": Attack(200, _MELEE, "ground", 24, _MEDIUM),
    "Archer": Attack(110, 5 * TILE, "all", 18, _MEDIUM),
    "Giant": Attack(250, _MELEE, "buildings", 30, _SLOW),
    "Minions": Attack(110, 2 * TILE, "all", 24, _FAST),
    "Fireball": Attack(700, 5 * TILE // 2, "all"),
    "Zap": Attack(200, 5 * TILE // 2, "all"),
    "Cannon": Attack(200, 5 * TILE, "ground", 20),
    "Musketeer": Attack(220, 6 * TILE, "all", 20, _MEDIUM),
    "Arrows": Attack(370, 7 * TILE // 2, "all"),
    "MiniPekka": Attack(750, _MELEE, "ground", 32, _MEDIUM),
    "HogRider": Attack(320, _MELEE, "buildings", 32, _FAST),
    "Skeletons": Attack(80, _MELEE // 2, "ground", 22, _FAST),
    "Goblins": _GOBLIN,
    "BabyDragon": Attack(160, 3 * TILE, "all", 30, _MEDIUM),
    "Log": Attack(270, 2 * TILE, "ground"),
    "GoblinBarrel": _GOBLIN,
}
_NO_FORMS = {"evo_cycle": None, "hero": False, "button": None}
CARDS = {
    name: replace(royalesim.cards()[royalesim.card_id(name)], card_id=card_id, **_NO_FORMS)
    for card_id, name in enumerate(ATTACKS)
}
TOWERS = sorted(
    (tower for tower in royalesim.Battle().state().entities if tower.team == BLUE),
    key=lambda tower: tower.tower_slot,
)
"""Blue's initial towers, by `TowerSlot`. In team coordinates, Red's are identical."""


class UnitStats(NamedTuple):
    """The stats of a tower, or of each of the `unit_count` units that a card spawns."""

    kind: EntityKind
    hitpoints: int
    radius: int
    attack: Attack
    flying: bool = False
    footprint_width: int = 0
    unit_count: int = 1


def _make_unit_stats(card: CardInfo, attack: Attack) -> UnitStats:
    kind = EntityKind.BUILDING if card.placement == Placement.BUILDING else EntityKind.TROOP
    width = (card.footprint_tiles or 0) * TILE
    return UnitStats(kind, card.hitpoints, card.radius, attack, card.flying, width, card.count)


UNIT_STATS = {
    name: _make_unit_stats(card, ATTACKS[name]) for name, card in CARDS.items() if card.count
}
UNIT_STATS["GoblinBarrel"] = UNIT_STATS["Goblins"]._replace(unit_count=3)
TOWER_NAMES = ("King", "Left", "Right")
UNIT_STATS |= {
    name: UnitStats(
        tower.kind,
        tower.max_hp,
        tower.radius,
        Attack(110, 7 * TILE, "all", 18),
        footprint_width=tower.footprint[2] - tower.footprint[0] if tower.footprint else 0,
    )
    for name, tower in zip(TOWER_NAMES, TOWERS, strict=True)
}


@lru_cache(maxsize=8)
def get_mock_catalogue(playable_names: frozenset[str]) -> Sequence[CardInfo]:
    """Returns the catalogue of all 16 cards, with only those in `playable_names` playable."""
    cards = (replace(card, playable=name in playable_names) for name, card in CARDS.items())
    return royalesim.cards().with_cards(
        cards, tower_troops=royalesim.tower_troops()[:1], ruleset=None
    )
