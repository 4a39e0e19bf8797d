"""A deterministic, integer-only Clash Royale battle simulator.

>>> from royalesim import BLUE, Battle, MatchSetup, ShuffleMode, tile
>>> battle = Battle(MatchSetup("starter", shuffle=ShuffleMode.NONE))
>>> _ = battle.step(ticks=100)
>>> battle.play(BLUE, "Knight", *tile(3, 14)).status.name
'OK'
>>> _ = battle.step(ticks=400)
>>> battle.state().players[1].tower_hp
[4824, 3052, 1638]
"""

from royalesim.battle import Batch, Battle
from royalesim.catalogue import Arena, ButtonInfo, CardInfo, DeployRules, TowerTroopInfo
from royalesim.constants import (
    BLUE,
    BUTTONS,
    DECK_SIZE,
    EMPTY_CARD,
    HAND_SIZE,
    NO_COMMAND,
    RED,
    TICK_MS,
    TILE,
    DeployStatus,
    EntityKind,
    Form,
    Placement,
    ShuffleMode,
    SpellMotion,
    TowerSlot,
    Winner,
    tile,
)
from royalesim.decks import Loadout, deck_ids, read_deck
from royalesim.frames import BattleState, Frames
from royalesim.match_setup import MatchSetup, SpawnSpec
from royalesim.name_lookup import card_and_form, card_id, tower_troop_id
from royalesim.native import BUILD_DIGEST
from royalesim.ruleset import Ruleset, arena, cards, named_decks, rules, rules_digest, tower_troops
from royalesim.state import (
    AbilityState,
    DeployCommand,
    DeployResult,
    EntityState,
    EvoState,
    PlayerState,
    ProjectileState,
    SpellState,
)

__version__ = "1.0.0"

__all__ = [
    "BLUE", "BUILD_DIGEST", "BUTTONS", "DECK_SIZE", "EMPTY_CARD", "HAND_SIZE", "NO_COMMAND", "RED",
    "TICK_MS", "TILE", "AbilityState", "Arena", "Batch", "Battle", "BattleState", "ButtonInfo",
    "CardInfo", "DeployCommand", "DeployResult", "DeployRules", "DeployStatus", "EntityKind",
    "EntityState", "EvoState", "Form", "Frames", "Loadout", "MatchSetup", "Placement",
    "PlayerState", "ProjectileState", "Ruleset", "ShuffleMode", "SpawnSpec", "SpellMotion",
    "SpellState", "TowerSlot", "TowerTroopInfo", "Winner", "arena", "card_and_form", "card_id",
    "cards", "deck_ids", "named_decks", "read_deck", "rules", "rules_digest", "tile",
    "tower_troop_id", "tower_troops",
]  # fmt: skip
