"""Looks up cards, evolutions, heroes and tower troops by name, ignoring case and punctuation."""

import difflib
import re
from collections.abc import Iterable, Sequence
from functools import partial

from royalesim.catalogue import CardInfo, TowerTroopInfo, cache_per_catalogue
from royalesim.constants import DECK_SIZE, Form
from royalesim.ruleset import Catalogue, get_standard_ruleset
from royalesim.validation import validate_integer

type Card = int | str
"""A card's id or name."""

_FORM_WORDS = {
    "base": Form.BASE,
    "evolution": Form.EVOLUTION,
    "evolved": Form.EVOLUTION,
    "evo": Form.EVOLUTION,
    "heroic": Form.HERO,
    "hero": Form.HERO,
}
FORM_PREFIXES = ("", "Evo ", "Hero ")
MAX_NAME_LENGTH = 64


def normalize_name(name: str) -> str:
    """Returns `name` in lower case, without spaces and punctuation."""
    return "".join(filter(str.isalnum, name.casefold()))


def format_suggestion(name: str, valid_names: Iterable[str]) -> str:
    """Returns " Did you mean ...?" with the closest of `valid_names`, or "" if none is close."""
    originals = {normalize_name(valid_name): valid_name for valid_name in valid_names}
    query = normalize_name(name)[:MAX_NAME_LENGTH]
    # A prefix match ranks above a weak fuzzy match: "Hog" means "Hog Rider", not "Log".
    prefix_matches = sorted((key for key in originals if query and key.startswith(query)), key=len)
    find_fuzzy_matches = partial(difflib.get_close_matches, query, originals, 1)
    matches = find_fuzzy_matches(cutoff=0.8) or prefix_matches or find_fuzzy_matches()
    return f" Did you mean {originals[matches[0]]!r}?" if matches else ""


@cache_per_catalogue
def _get_card_ids_by_name(cards: Sequence[CardInfo]) -> dict[str, int]:
    names = {card.name: card.card_id for card in cards}
    titles = {card.title: card.card_id for card in cards if card.title}
    return {normalize_name(name): card for name, card in (titles | names).items()} | names


def _parse_card_with_form(name: str, cards: Sequence[CardInfo]) -> tuple[int, Form] | None:
    normalized, ids_by_name = normalize_name(name), _get_card_ids_by_name(cards)
    for word, form in _FORM_WORDS.items():
        for card_name in (normalized.removeprefix(word), normalized.removesuffix(word)):
            if card_name in ids_by_name:
                return ids_by_name[card_name], form
    return None


def _build_error_hint(name: str, cards: Sequence[CardInfo]) -> str:
    if match := _parse_card_with_form(name, cards):
        return f" Only a deck or a spawn can have a form, so give {cards[match[0]].name!r} here."
    if _find_tower_troops(name, get_tower_troops(cards)):
        return " That is a tower troop, which comes after a deck's eight cards."
    titles = (
        FORM_PREFIXES[form] + (card.title or card.name) for card in cards for form in card.forms
    )
    return format_suggestion(name, [*(card.name for card in cards), *titles])


def card_id(card: Card, cards: Sequence[CardInfo] | None = None, where: str = "The game") -> int:
    """Returns the id of `card`, which is an id, a name or a title.

    Args:
        card: The card to look up. Letter case and punctuation are ignored.
        cards: The catalogue to search. Defaults to the standard cards.
        where: The subject of an error message, such as "Blue's deck".

    Raises:
        ValueError: `cards` has no such card.
        TypeError: `card` is neither a string nor an integer.

    >>> card_id("HogRider") == card_id("hog rider") == card_id("hog-rider")
    True
    """
    cards = get_standard_ruleset().cards if cards is None else cards
    if not isinstance(card, str):
        return validate_integer(card, f"{where}: a card id", 0, len(cards) - 1)
    ids_by_name = _get_card_ids_by_name(cards)
    match = ids_by_name.get(card if card in ids_by_name else normalize_name(card))
    if match is None:
        hint = _build_error_hint(card, cards)
        raise ValueError(f"{where} has no card named {card[:MAX_NAME_LENGTH]!r}.{hint}")
    return match


def parse_form(form: int | str, parameter: str = "The form") -> Form:
    """Returns the `Form` for a number or a word such as "evo". Raises ValueError if unknown."""
    if not isinstance(form, str):
        return Form(validate_integer(form, parameter, 0, len(Form) - 1))
    if (match := _FORM_WORDS.get(normalize_name(form))) is None:
        raise ValueError(f"{parameter} is {form!r}, but must be 'base', 'evolution' or 'hero'.")
    return match


def format_form_name(card: CardInfo, form: int) -> str:
    """Returns the name of `card` in `form`, such as "Knight" or "Evo Knight"."""
    return FORM_PREFIXES[form] + card.name


def require_form(card: CardInfo, form: Form, where: str) -> None:
    """Raises a ValueError, prefixed with `where`, if `card` lacks the evolution or hero `form`."""
    if form != Form.BASE and form not in card.forms:
        title, form_name = card.title or card.name, form.name.lower()
        raise ValueError(
            f"{where} has {FORM_PREFIXES[form]}{title}, but {title} has no {form_name} form."
        )


def card_and_form(
    card: Card, cards: Sequence[CardInfo] | None = None, where: str = "The game"
) -> tuple[int, Form]:
    """Returns the id and the form of `card`, whose name may start or end with a form such as "evo".

    The arguments and errors are those of `card_id`. A form that the card lacks is a ValueError.

    >>> card_and_form("evolved archers")
    (1, <Form.EVOLUTION: 1>)
    """
    cards = get_standard_ruleset().cards if cards is None else cards
    if not isinstance(card, str):
        return card_id(card, cards, where), Form.BASE
    if card in (ids_by_name := _get_card_ids_by_name(cards)):
        return ids_by_name[card], Form.BASE
    if normalize_name(card) not in ids_by_name and (match := _parse_card_with_form(card, cards)):
        require_form(cards[match[0]], match[1], where)
        return match
    return card_id(card, cards, where), Form.BASE


def get_catalogue(cards: Sequence[CardInfo] | None) -> Catalogue:
    """Returns `cards` if it is a `Catalogue`, and otherwise the standard catalogue."""
    return cards if isinstance(cards, Catalogue) else get_standard_ruleset().cards


def get_tower_troops(cards: Sequence[CardInfo] | None) -> Sequence[TowerTroopInfo]:
    """Returns the tower troops of the catalogue `cards`, or else the standard ones."""
    return get_catalogue(cards).tower_troops


def _find_tower_troops(name: str, troops: Sequence[TowerTroopInfo]) -> list[int]:
    """Returns the ids of the tower troops whose name, title or last word ("Chef") is `name`."""
    return [
        troop.troop_id
        for troop in troops
        if normalize_name(name)
        in map(normalize_name, (troop.name, troop.title, troop.title.rpartition(" ")[2]))
    ]


def tower_troop_id(
    troop: int | str, cards: Sequence[CardInfo] | None = None, what: str = "The tower troop"
) -> int:
    """Returns the id of `troop`, which is an id, a share-link id, a name or a title.

    Args:
        troop: The tower troop to look up. Letter case and punctuation are ignored.
        cards: The catalogue whose tower troops are searched. Defaults to the standard one.
        what: The subject of an error message.

    Raises:
        ValueError: There is no such tower troop.

    >>> tower_troop_id("dagger duchess") == tower_troop_id("Duchess") == tower_troop_id(159000002)
    True
    """
    troops = get_tower_troops(cards)
    if isinstance(troop, str):
        troop_ids = _find_tower_troops(troop, troops)
    else:
        number = validate_integer(troop, what, 0, 10**12)
        troop_ids = [info.troop_id for info in troops if number in (info.troop_id, info.game_id)]
    if not troop_ids:
        titles = ", ".join(info.title for info in troops)
        raise ValueError(
            f"{what} is {repr(troop)[:MAX_NAME_LENGTH]}, but must be one of: {titles}."
        )
    return troop_ids[0]


def split_names(text: str) -> list[str]:
    """Splits `text` into names at commas, semicolons, tabs and line breaks."""
    return [name.strip() for name in re.split(r"[,;\t\r\n]", text) if normalize_name(name)]


def extract_tower_troop(items: list[Card], cards: Sequence[CardInfo]) -> tuple[list[Card], int]:
    """Returns the cards of `items` and the tower troop id, which is 0 unless there are nine items.

    A name that is both a card and a tower troop ("Princess") is the troop only as the last item.
    """
    if len(items) == DECK_SIZE + 1:
        troops, ids_by_name = get_tower_troops(cards), _get_card_ids_by_name(cards)
        for index, name in reversed(list(enumerate(items))):
            if isinstance(name, str) and (
                index == DECK_SIZE or normalize_name(name) not in ids_by_name
            ):
                for troop in _find_tower_troops(name, troops):
                    return items[:index] + items[index + 1 :], troop
    return items, 0
