"""Parses decks from lists of cards, deck names and share links."""

import re
from collections.abc import Callable, Iterable, Sequence, Set
from functools import lru_cache, partial
from typing import Any, cast
from urllib.parse import unquote

from royalesim.catalogue import CardInfo, cache_per_catalogue
from royalesim.constants import BUTTONS, DECK_SIZE, Form
from royalesim.name_lookup import (
    MAX_NAME_LENGTH,
    Card,
    card_and_form,
    extract_tower_troop,
    format_form_name,
    format_suggestion,
    get_catalogue,
    get_tower_troops,
    normalize_name,
    parse_form,
    require_form,
    split_names,
    tower_troop_id,
)
from royalesim.ruleset import get_standard_ruleset

type Deck = str | Sequence[Card] | Loadout
"""Eight cards, a deck name, a share link, or a string of eight comma-separated card names.

A card name may include a form ("Evo Knight", "Hero Musketeer"). A ninth name is the tower troop.
"""

_SHARE_LINK = re.compile(r"deck=(\d{1,12}(?:;\d{1,12})*)", re.IGNORECASE)
_LINK_TOWER_TROOP = re.compile(r"[?&;]tt=(\d{1,12})", re.IGNORECASE)
_ALL_BASE = (Form.BASE,) * DECK_SIZE


class Loadout:
    """A deck's cards, their forms (base, evolution or hero) and its tower troop. A valid `Deck`.

    `catalogue` is the catalogue that the ids in `cards` index. `read_deck` sets it, so that the
    loadout means the same cards under any ruleset. If it is `None`, the ids index the catalogue of
    the function that receives the loadout.
    """

    # This class is not a named tuple, which deck parsing would mistake for a list of cards. It is
    # not a dataclass either, which would be serialized with card ids instead of card names.
    __slots__ = ("cards", "catalogue", "forms", "tower_troop")

    def __init__(
        self,
        cards: tuple[int, ...],
        forms: tuple[Form, ...] = _ALL_BASE,
        tower_troop: int = 0,
        catalogue: Sequence[CardInfo] | None = None,
    ) -> None:
        self.cards, self.forms, self.tower_troop = cards, forms, tower_troop
        self.catalogue = catalogue

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Loadout) and self._get_key() == other._get_key()

    def __hash__(self) -> int:
        return hash(self._get_key())

    def __repr__(self) -> str:
        return f"Loadout{self._get_key()}"

    def _get_key(self) -> tuple[tuple[int, ...], tuple[int, ...], int]:
        return tuple(self.cards), tuple(map(int, self.forms)), self.tower_troop

    def names(self, cards: Sequence[CardInfo] | None = None) -> list[str]:
        """Returns the loadout as a list of names, which is a `Deck` that can be serialized.

        `cards` is the catalogue to use if the loadout has none. It defaults to the standard cards.
        """
        cards = self.catalogue or cards or get_standard_ruleset().cards
        names = list(
            map(format_form_name, (cards[card] for card in self.cards), self.forms, strict=True)
        )
        troop = get_tower_troops(cards)[self.tower_troop]
        return [*names, troop.title] if self.tower_troop else names

    def with_forms(
        self, forms: Sequence[Form], cards: Sequence[CardInfo], where: str = "The deck"
    ) -> Loadout:
        """Returns a copy of this deck with the evolutions and heroes of `forms` added to its own.

        Raises:
            ValueError: A card lacks its form or would have two, or the deck would have more than
                `BUTTONS` heroes and champions. The message starts with `where`.
        """
        merged = tuple(max(pair) for pair in zip(self.forms, forms, strict=True))
        for card, old_form, new_form in zip(self.cards, self.forms, forms, strict=True):
            require_form(cards[card], new_form, where)
            if old_form and new_form and old_form != new_form:
                raise ValueError(
                    f"{where} has the card {cards[card].name} as an evolution and as a hero. "
                    "Choose one of the two forms."
                )
        loadout = Loadout(self.cards, merged, self.tower_troop, cards)
        if (button_count := len(loadout.button_cards(cards))) > BUTTONS:
            raise ValueError(
                f"{where} has {button_count} heroes and champions, but the limit is {BUTTONS} "
                "per deck."
            )
        return loadout

    def button_cards(self, cards: Sequence[CardInfo]) -> list[int]:
        """Returns the ids of the deck's heroes and champions with an ability, in deck order."""
        cards_and_forms = zip(self.cards, self.forms, strict=True)
        return [card for card, form in cards_and_forms if cards[card].has_button(form)]


def _parse_deck_text(text: str, cards: Sequence[CardInfo], where: str) -> Sequence[Card]:
    # The text is percent-decoded twice, because a deck share link that is embedded in another URL
    # is encoded twice.
    if link := _SHARE_LINK.search(decoded := unquote(unquote(text))):
        by_game_id = {card.game_id: card.card_id for card in cards}
        game_ids = [int(game_id) for game_id in link[1].split(";")]
        if unknown := [game_id for game_id in game_ids if game_id not in by_game_id]:
            raise ValueError(
                f"{where} is a deck share link with the id of an unknown card, {unknown[0]}. "
                "Replace that card with one that the ruleset defines."
            )
        items: list[Card] = [by_game_id[game_id] for game_id in game_ids]
        if len(items) == DECK_SIZE and (troop_match := _LINK_TOWER_TROOP.search(decoded)):
            troop = tower_troop_id(int(troop_match[1]), cards, f"{where}: the link's tower troop")
            items.append(get_tower_troops(cards)[troop].title)
        return items
    names = split_names(text)
    if len(names) > 1:
        return names
    decks = get_catalogue(cards).named_decks
    for name, deck in decks.items():
        if normalize_name(name) == normalize_name(text):
            return deck
    raise ValueError(
        f"{where} is {text[:MAX_NAME_LENGTH]!r}, which names no deck."
        f"{format_suggestion(text, decks)} Give eight comma-separated cards, a share link, "
        f"or one of: {', '.join(decks)}."
    )


def _build_loadout(cards: Sequence[CardInfo], deck: str | tuple[Card, ...], where: str) -> Loadout:
    items = _parse_deck_text(deck, cards, where) if isinstance(deck, str) else deck
    deck_cards, troop = extract_tower_troop(list(items), cards)
    rule = "but a deck is eight different cards."
    if len(deck_cards) != DECK_SIZE:
        troops = ", ".join(info.title for info in get_tower_troops(cards))
        hint = f" A ninth name must be a tower troop: {troops}." * (len(deck_cards) > DECK_SIZE)
        raise ValueError(f"{where} has {len(deck_cards)} cards, {rule}{hint}")
    # A list of valid card ids skips the name lookup, because random decks are such lists and are
    # parsed for every battle.
    if all(type(card) is int and 0 <= card < len(cards) for card in deck_cards):
        ids, forms = cast(tuple[int, ...], tuple(deck_cards)), _ALL_BASE
    else:
        ids, forms = zip(*(card_and_form(card, cards, where) for card in deck_cards), strict=True)
    if len(set(ids)) < DECK_SIZE:
        raise ValueError(f"{where} has {cards[max(ids, key=ids.count)].name} twice, {rule}")
    if excluded := [
        cards[card].title or cards[card].name for card in ids if not cards[card].playable
    ]:
        playable = ", ".join(card.name for card in cards if card.playable)
        raise ValueError(
            f"{where} has cards that this engine leaves out: {', '.join(excluded)}. "
            f"The playable cards are {playable}."
        )
    loadout = Loadout(ids, tower_troop=troop, catalogue=cards)
    return loadout.with_forms(forms, cards, where) if any(forms) else loadout


@cache_per_catalogue
def _get_cached_builder(
    cards: Sequence[CardInfo],
) -> Callable[[str | tuple[Card, ...], str], Loadout]:
    return lru_cache(maxsize=512)(partial(_build_loadout, cards))


def read_deck(
    deck: Deck, cards: Sequence[CardInfo] | None = None, where: str = "The deck"
) -> Loadout:
    """Parses `deck` into eight distinct playable cards, their forms and a tower troop.

    Args:
        deck: Eight cards, a deck name, a share link, comma-separated names, or a `Loadout`.
        cards: The catalogue. Defaults to that of a `Loadout`, or else to the standard cards.
        where: The subject of an error message, such as "Blue's deck".

    Raises:
        TypeError: `deck` is a set or is not iterable.
        ValueError: `deck` is not eight distinct playable cards, or has an unknown name or form.

    >>> read_deck("Knight, evo archers, Giant, Minions, Fireball, Zap, Cannon, Log, Chef").names()
    ['Knight', 'Evo Archer', 'Giant', 'Minions', 'Fireball', 'Zap', 'Cannon', 'Log', 'Royal Chef']
    """
    if isinstance(deck, Loadout):
        cards = cards or deck.catalogue
        deck = deck.names(cards)
    cards = get_standard_ruleset().cards if cards is None else cards
    # A deck cannot be a `set`: card order determines the starting hand, and a set's iteration order
    # can differ between processes.
    if isinstance(deck, Set) or not isinstance(deck, Iterable):
        raise TypeError(f"{where} is {deck!r}, but must be a list of eight cards or a deck's name.")
    items = deck if isinstance(deck, str) else tuple(deck)
    is_cacheable = isinstance(items, str) or set(map(type, items)) <= {int, str}
    return (
        _get_cached_builder(cards)(items, where)
        if is_cacheable
        else _build_loadout(cards, items, where)
    )


def deck_ids(
    names: Deck, cards: Sequence[CardInfo] | None = None, where: str = "The deck"
) -> list[int]:
    """Returns the card ids of the deck `names`. The arguments are those of `read_deck`.

    Raises:
        ValueError: The deck is invalid, or has a form or tower troop, which ids cannot represent.

    >>> deck_ids("starter")
    [0, 1, 3, 5, 100, 108, 87, 14]
    """
    loadout = read_deck(names, cards, where)
    if loadout != (base_loadout := Loadout(loadout.cards, catalogue=loadout.catalogue)):
        lost = [name for name in loadout.names() if name not in base_loadout.names()]
        raise ValueError(
            f"{where} contains {', '.join(lost)}, but deck_ids() returns only card ids, which "
            "cannot represent evolutions, heroes or tower troops. "
            "Use read_deck() instead, or pass the card names directly as the deck."
        )
    return list(loadout.cards)


def expand_per_team(value: Any) -> list[Any]:
    """Returns [Blue's value, Red's value] from a pair, or from one value for both teams."""
    is_pair = hasattr(value, "__len__") and len(value) == 2 and not isinstance(value, str | Set)
    return list(value) if is_pair else [value, value]


def read_team_loadout(
    team: str, deck: Deck, forms: Any, troop: Any, cards: Sequence[CardInfo]
) -> Loadout:
    """Combines one team's `decks`, `forms` and `tower_troops` entries of a `MatchSetup`.

    `team` is the team's name, for error messages.
    """
    loadout = read_deck(deck, cards, where := f"{team}'s deck")
    if forms is not None:
        if not hasattr(forms, "__len__") or len(forms) != DECK_SIZE:
            raise ValueError(
                f"{team}'s forms in MatchSetup are {forms!r}, but must be a list of 8 "
                "items: 'base', 'evolution' or 'hero' for each card in the deck."
            )
        parsed_forms = [parse_form(form, f"One of {team}'s forms") for form in forms]
        loadout = loadout.with_forms(parsed_forms, cards, where)
    if troop is not None:
        troop = tower_troop_id(troop, cards, f"{team}'s tower troop")
        loadout = Loadout(loadout.cards, loadout.forms, troop, cards)
    return loadout
