from urllib.parse import quote

import msgspec
import pytest

from royalesim import Battle, MatchSetup, card_id, cards, deck_ids, named_decks

STARTER_DECK = ["Knight", "Archer", "Giant", "Minions", "Fireball", "Zap", "Cannon", "Musketeer"]
DECK_LINK = (
    "https://link.clashroyale.com/en?clashroyale://copyDeck?deck="
    "26000000;26000001;26000003;26000005;28000000;28000008;27000000;26000014&tt=159000000"
)


def get_card_names(deck):
    return [cards()[card].name for card in deck]


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("hog rider", "HogRider"),
        ("hog-rider", "HogRider"),
        (" HOG_RIDER\r\n", "HogRider"),
        ("Hog\N{NO-BREAK SPACE}Rider", "HogRider"),
        ("Mini P.E.K.K.A", "MiniPekka"),
        ("mini pekka", "MiniPekka"),
        ("The Log", "Log"),
        ("log", "Log"),
        ("archers", "Archer"),
    ],
)
def test_card_lookup_ignores_case_punctuation_and_whitespace(spelling, name):
    assert cards()[card_id(spelling)].name == name


def test_every_card_resolves_by_id_name_and_title():
    for index, card in enumerate(cards()):
        spellings = index, card.name, card.name.lower(), card.title, card.title.upper()
        assert {card_id(spelling) for spelling in spellings} == {card.card_id}


@pytest.mark.parametrize(
    "deck",
    [
        "starter",
        " Starter ",
        STARTER_DECK,
        tuple(STARTER_DECK),
        [0, 1, 3, 5, "fireball", "zap", 87, 14],
        "knight, archers, giant, minions, fireball, zap, cannon, musketeer,",
        "\r\n".join(STARTER_DECK),
        "\ufeff\r\n" + "\r\n\r\n".join(STARTER_DECK).upper() + "\r\n",
        "\r".join(STARTER_DECK),
        "\t".join(STARTER_DECK),
        DECK_LINK,
        f"Try my deck! {DECK_LINK}",
        quote(DECK_LINK, safe=""),
        quote(quote(DECK_LINK, safe=""), safe=""),
    ],
)
def test_deck_is_parsed_from_every_supported_format(deck):
    assert get_card_names(deck_ids(deck)) == STARTER_DECK


def test_named_deck_lookup_ignores_case_and_separators():
    catalogue = [msgspec.structs.replace(card, playable=True) for card in cards()]
    for name, deck in named_decks().items():
        assert get_card_names(deck_ids(name.replace("-", " ").title(), catalogue)) == deck


def test_setup_accepts_shared_deck_or_one_deck_per_team():
    def get_team_decks(deck_spec):
        return [
            get_card_names(player.deck) for player in Battle(MatchSetup(deck_spec)).state().players
        ]

    assert get_team_decks(STARTER_DECK) == [STARTER_DECK, STARTER_DECK]
    assert get_team_decks([DECK_LINK, "giant"]) == [STARTER_DECK, named_decks()["giant"]]


@pytest.mark.parametrize(
    ("deck", "message"),
    [
        ([*STARTER_DECK[:7], "Hog Ridr"], "no card named 'Hog Ridr'. Did you mean 'Hog Rider'"),
        ([*STARTER_DECK[:7], "qqqq"], r"no card named 'qqqq'\.$"),
        ([*STARTER_DECK[:7], "archers"], "Archer twice"),
        ([*STARTER_DECK[:7], 9999], "card id is 9999"),
        (STARTER_DECK[:7], "has 7 cards"),
        ([*STARTER_DECK, "Log"], "has 9 cards"),
        ([*STARTER_DECK[:7], "Hog"], "no card named 'Hog'. Did you mean 'Hog Rider'"),
        ("startr", "names no deck. Did you mean 'starter'"),
        ("", "names no deck"),
        (DECK_LINK.replace("26000014", "26999999"), "unknown card, 26999999"),
        (DECK_LINK.replace(";26000014", ""), "has 7 cards"),
    ],
)
def test_invalid_deck_error_names_team_and_cause(deck, message):
    with pytest.raises(ValueError, match=f"^Red's deck.*{message}"):
        Battle(MatchSetup(["starter", deck]))


def test_unplayable_card_error_names_card():
    catalogue = [msgspec.structs.replace(card, playable=card.name != "Zap") for card in cards()]

    with pytest.raises(ValueError, match=r"leaves out: Zap\."):
        deck_ids("starter", catalogue)
