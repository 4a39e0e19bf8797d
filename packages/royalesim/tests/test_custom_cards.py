"""Tests custom card ids, and the normalization of user-entered names and numbers."""

import pickle

import numpy as np
import pytest

from royalesim import (
    BLUE,
    Batch,
    Battle,
    MatchSetup,
    Ruleset,
    SpawnSpec,
    card_id,
    cards,
    deck_ids,
    read_deck,
    tile,
)
from royalesim.search import try_plans

OTHER_CARDS = ["Archers", "Giant", "Minions", "Fireball", "Zap", "Cannon", "Musketeer"]


def format_card(name, id_line="", title=None):
    return f"""
        [card.{name}]
        {id_line}
        title = "{title or name}"
        kind = "troop"
        rarity = "rare"
        elixir = 2
        play = [{{ spawn = "Knight" }}]
    """


@pytest.fixture
def load_files(tmp_path_factory):
    def load_ruleset(*texts, overrides=None):
        data_directory = tmp_path_factory.mktemp("rules")
        for index, text in enumerate(texts):
            (data_directory / f"{index}.toml").write_text(text)
        return Ruleset(data_directory, overrides)

    return load_ruleset


@pytest.mark.parametrize(
    ("squire_id", "page_id", "expected_names"),
    [
        ("", "", ["Page", "Squire"]),
        ("id = 123", "id = 123", ["Page", "Squire"]),
        ("id = 123", "id = 124.0", ["Squire", "Page"]),
        ("id = 500", "", ["Squire", "Page"]),
        ("id = 0", "id = 123", ["Squire", "Page"]),
    ],
)
def test_ids_are_independent_of_file_order(load_files, squire_id, page_id, expected_names):
    texts = format_card("Squire", squire_id), format_card("Page", page_id)
    ruleset = load_files(*texts)

    assert ruleset.cards[:-2] == cards()
    assert [card.name for card in ruleset.cards[-2:]] == expected_names
    assert ruleset.digest == load_files(*reversed(texts)).digest


def test_extending_card_does_not_inherit_title_or_game_id():
    ruleset = Ruleset(overrides={"card.Longbow.extends": "Archers"})

    assert card_id("Archers", ruleset.cards) == card_id("Archers")
    assert (ruleset.cards[-1].title, ruleset.cards[-1].game_id) == ("Longbow", None)


def test_loadout_resolves_to_same_cards_under_another_ruleset(load_files):
    original_ruleset = load_files(format_card("Squire"))
    shifted_ruleset = load_files(format_card("Squire"), format_card("Page"))
    loadout = pickle.loads(
        pickle.dumps(read_deck(["Squire", *OTHER_CARDS], original_ruleset.cards))
    )
    deck = Battle(MatchSetup(loadout), ruleset=shifted_ruleset).state().players[BLUE].deck

    assert loadout.names()[0] == read_deck(loadout).names()[0] == "Squire"
    assert deck_ids(loadout)[0] == len(cards())
    assert "Squire" in [shifted_ruleset.cards[card].name for card in deck]
    with pytest.raises(ValueError, match="no card named 'Squire'"):
        Battle(MatchSetup(loadout))


@pytest.mark.parametrize("format_title", [str, str.upper, lambda title: title.replace(" ", "_")])
def test_every_card_is_overridden_by_title(format_title):
    expected_costs = [(card.elixir + 1) % 10 for card in cards()]
    keys = [f"card.{format_title(card.title)}.elixir" for card in cards()]
    ruleset = Ruleset(overrides=dict(zip(keys, expected_costs, strict=True)))

    assert [card.elixir for card in ruleset.cards] == expected_costs


@pytest.mark.parametrize(
    ("user_key", "canonical_key", "value"),
    [
        ("card.p.e.k.k.a..elixir", "card.Pekka.elixir", 3),
        ("card.Evo P.E.K.K.A.cycles", "card.Pekka.evolution.cycles", 3),
        ("card.knight hero.button.elixir", "card.Knight.hero.button.elixir", 3),
        ("unit.Mini P.E.K.K.A.hitpoints", "unit.MiniPekka.hitpoints", 750),
        ("unit.Archers.hitpoints", "unit.Archer.hitpoints", 750),
        ("unit.Evo Archers.on.attack.0.after_ms", "unit.EvolvedArcher.on.attack.0.after_ms", 50),
        ("Tower Troop.duchess.game_id", "tower_troop.DaggerDuchess.game_id", 7),
    ],
)
def test_override_keys_and_numbers_are_normalized(user_key, canonical_key, value):
    expected_digest = Ruleset(overrides={canonical_key: value}).digest

    assert expected_digest != Ruleset().digest
    for number in (float(value), np.float32(value)):
        assert Ruleset(overrides={user_key: number}).digest == expected_digest


def test_names_and_numbers_in_files_are_normalized(load_files):
    user_text = """
        card.P.E.K.K.A = { elixir = 3.0, play = [{ spawn = "Hog Rider", count = 2.0 }] }
        unit."Hog Rider" = { hitpoints = 750.0, radius_tiles = 1.0 }
    """
    canonical_text = user_text.replace("P.E.K.K.A", "Pekka").replace("Hog Rider", "HogRider")
    # The card must spawn "hog-rider", not "Hog Rider". If the name matched the TOML table
    # `unit."Hog Rider"` exactly, the table would define a new unit instead of editing the built-in
    # one.
    user_text = user_text.replace('spawn = "Hog Rider"', 'spawn = "hog-rider"')

    assert load_files(user_text).digest == load_files(canonical_text.replace("750.0", "750")).digest


def test_custom_card_is_overridden_by_title(load_files):
    text = format_card("Squire", title="Mr. Frost")

    assert load_files(text, overrides={"card.mr. frost.elixir": 9}).cards[-1].elixir == 9


def test_definition_named_like_standard_title_creates_new_entry(load_files):
    ruleset = load_files(format_card("Bandit"), "unit.Archers = { extends = 'Knight', mass = 1 }")

    assert ruleset.cards[:-1] == cards()
    assert ruleset.entries["unit.Archer"] == Ruleset().entries["unit.Archer"]


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("unit.Goblin Gang.hitpoints", 5, "No standard unit has this name"),
        ("card.Evo Knight.elixir", 5, "unknown field `elixir`"),
        ("unit.Knight.hitpoints", 750.5, "750.5"),
    ],
)
def test_ambiguous_name_or_fraction_is_rejected(key, value, message):
    with pytest.raises(ValueError, match=message):
        Ruleset(overrides={key: value})


def test_parameters_accept_integral_floats():
    def compute_hashes(number_type):
        spawn = SpawnSpec(BLUE, "Knight", *tile(3, 3), hp=number_type(750), level=number_type(14))
        setup = MatchSetup(
            start_tick=number_type(100), elixir_milli=[number_type(9000)] * 2, spawns=[spawn]
        )
        battle = Battle(setup, seed=number_type(3))
        plan = np.array([(0, BLUE, 0, *tile(3, 9))], number_type)
        frames = try_plans(battle, plan, number_type(5), np.zeros(1, number_type))
        Batch([battle]).step(np.array([[(0, *tile(3, 9))] * 2], number_type), number_type(5))
        return battle.state_hash(), frames.entities.tobytes()

    assert compute_hashes(float) == compute_hashes(np.float32) == compute_hashes(int)
