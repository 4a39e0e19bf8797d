"""Random deck sampling."""

from collections.abc import Sequence
from typing import Any

from numpy.random import Generator

from royalegym.decks.traits import DeckTraits
from royalegym.protocol import (
    DECK_SIZE,
    CardInfo,
    Deck,
    Form,
    normalize_name,
)
from royalesim.catalogue import cache_per_catalogue
from royalesim.decks import Loadout
from royalesim.name_lookup import get_tower_troops

MAX_CHAMPIONS = 1
"""The maximum number of champions in a random deck."""
RANDOM, RANDOM_FORMS = "random", "random-forms"
_MAX_CARDS_PER_FORM = {Form.HERO: 1, Form.EVOLUTION: 2}


@cache_per_catalogue
def _get_playable_cards(cards: Sequence[CardInfo]) -> list[CardInfo]:
    playable = [card for card in cards if card.playable]
    champion_count = sum(card.champion for card in playable)
    if len(playable) - max(champion_count - MAX_CHAMPIONS, 0) < DECK_SIZE:
        raise ValueError(
            f"The engine's {len(playable)} playable cards do not make a deck of {DECK_SIZE} with "
            f"at most {MAX_CHAMPIONS} champion. Add cards to the engine's card_names."
        )
    return playable


def random_deck(rng: Generator, cards: Sequence[CardInfo]) -> list[int]:
    """Samples the ids of eight distinct playable cards from `cards`, with at most one champion.

    Raises:
        ValueError: If the catalogue `cards` has too few playable cards for such a deck.
    """
    playable = _get_playable_cards(cards)
    while True:
        indices = rng.choice(len(playable), DECK_SIZE, replace=False).tolist()
        deck = [playable[index] for index in indices]
        if sum(card.champion for card in deck) <= MAX_CHAMPIONS:
            return [card.card_id for card in deck]


def random_loadout(rng: Generator, cards: Sequence[CardInfo]) -> Loadout:
    """Samples a `random_deck` with up to one hero and two evolutions, and a tower troop."""
    deck, forms = random_deck(rng, cards), [Form.BASE] * DECK_SIZE
    for form, max_count in _MAX_CARDS_PER_FORM.items():
        eligible_slots = [
            slot for slot, card in enumerate(deck) if form in cards[card].forms and not forms[slot]
        ]
        for slot in eligible_slots[:max_count]:
            forms[slot] = form
    return Loadout(tuple(deck), tuple(forms), int(rng.integers(len(get_tower_troops(cards)))))


def parse_random_deck_mode(deck: Any) -> str | None:
    """Returns `RANDOM` or `RANDOM_FORMS` if `deck` requests a random deck, and otherwise `None`.

    `deck=None` means `RANDOM`.
    """
    if not isinstance(deck, str):
        return RANDOM if deck is None else None
    name = normalize_name(deck)
    return name if name in (RANDOM, RANDOM_FORMS) else None


def resolve_deck(deck: Deck | None, rng: Generator, cards: Sequence[CardInfo]) -> Deck:
    """Samples a deck if `deck` is `None`, "random" or "random-forms". Otherwise returns `deck`."""
    mode = parse_random_deck_mode(deck)
    if mode == RANDOM_FORMS:
        return random_loadout(rng, cards)
    return random_deck(rng, cards) if mode or deck is None else deck


@cache_per_catalogue
def get_random_deck_traits(cards: Sequence[CardInfo]) -> dict[str, DeckTraits]:
    """Maps each random deck mode to the optional features, such as heroes, its decks can have."""
    card_ids = tuple(card.card_id for card in _get_playable_cards(cards))
    forms = tuple({form for card_id in card_ids for form in cards[card_id].forms})
    last_tower_troop = len(get_tower_troops(cards)) - 1
    return {
        RANDOM: DeckTraits.from_loadout(Loadout(card_ids), cards),
        RANDOM_FORMS: DeckTraits.from_loadout(Loadout(card_ids, forms, last_tower_troop), cards),
    }
