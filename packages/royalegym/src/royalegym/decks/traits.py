"""Flags for optional deck features, such as heroes, that affect observations and actions."""

from collections.abc import Iterable, Sequence
from enum import IntFlag

from royalegym.protocol import BattleState, CardInfo, Form, MatchSetup, SpawnSpec
from royalesim.decks import Loadout
from royalesim.name_lookup import card_and_form, parse_form


class DeckTraits(IntFlag):
    """Bit flags for the optional game features that decks contain. Combine them with `|`."""

    NONE = 0
    EVOLUTIONS = 1
    HEROES = 2
    CHAMPIONS = 4
    TOWER_TROOPS = 8
    """Set if a deck has a tower troop other than the Tower Princess."""

    @property
    def has_buttons(self) -> bool:
        """Whether a deck has a hero or a champion, and so needs ability actions."""
        return bool(self & (DeckTraits.HEROES | DeckTraits.CHAMPIONS))

    @classmethod
    def union(cls, traits: Iterable[int]) -> DeckTraits:
        """Returns the bitwise OR of `traits`."""
        bits = 0
        for trait in traits:
            bits |= int(trait)
        return cls(bits)

    @classmethod
    def from_loadout(cls, deck: Loadout, cards: Sequence[CardInfo]) -> DeckTraits:
        """Returns the optional features, such as heroes, in `deck`. Its card ids index `cards`."""
        presence = {
            cls.EVOLUTIONS: Form.EVOLUTION in deck.forms,
            cls.HEROES: Form.HERO in deck.forms,
            cls.CHAMPIONS: any(cards[card].has_button() for card in deck.cards),
            cls.TOWER_TROOPS: deck.tower_troop,
        }
        return cls.union(trait for trait, is_present in presence.items() if is_present)

    @classmethod
    def from_setup(cls, setup: MatchSetup, cards: Sequence[CardInfo]) -> DeckTraits:
        """Returns the optional features, such as heroes, in the decks and spawns of `setup`."""
        deck_traits = cls.union(cls.from_loadout(deck, cards) for deck in setup.loadouts(cards))
        return deck_traits | cls.from_spawns(setup.spawns, cards)

    @classmethod
    def from_spawns(cls, spawns: Iterable[SpawnSpec], cards: Sequence[CardInfo]) -> DeckTraits:
        """Returns the `HEROES` and `EVOLUTIONS` flags for the units in `spawns`."""
        forms = []
        for index, spawn in enumerate(spawns):
            forms.append(card_and_form(spawn.card_id, cards, f"spawns[{index}]")[1])
            forms.append(parse_form(spawn.form or Form.BASE, f"spawns[{index}].form"))
        return cls.from_loadout(Loadout((), tuple(forms)), cards)

    @classmethod
    def from_state(cls, state: BattleState, cards: Sequence[CardInfo]) -> DeckTraits:
        """Returns the optional features, such as heroes, in both players' decks in `state`."""
        traits = cls.NONE
        for player in state.players:
            card_ids = tuple(card for card in player.deck if card >= 0)
            deck = Loadout(card_ids, tuple(player.forms), player.tower_troop)
            traits |= cls.from_loadout(deck, cards)
        return traits
