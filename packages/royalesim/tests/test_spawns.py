"""Tests the level and the evolution or hero form of units that `MatchSetup.spawns` places."""

import msgspec
import pytest

from royalesim import (
    BLUE,
    RED,
    Battle,
    DeployStatus,
    Form,
    MatchSetup,
    Ruleset,
    SpawnSpec,
    cards,
    tile,
)
from royalesim.constants import STATUS_EVOLVED, STATUS_HERO
from royalesim.figures import unit_hitpoints
from royalesim.name_lookup import format_form_name
from royalesim.scenario import Scenario


def spawn_unit(card, team=BLUE, levels=None, **options):
    setup = MatchSetup(spawns=[SpawnSpec(team, card, *tile(9, 12), **options)], levels=levels)
    return Battle(setup).state().entities[6]


@pytest.mark.parametrize(
    ("card", "team", "level", "expected_level"),
    [
        ("Knight", BLUE, None, 1),
        ("Hog Rider", BLUE, None, 10),
        ("Hog Rider", RED, None, 14),
        ("Knight", BLUE, 16, 16),
        ("Hog Rider", RED, 3, 3),
    ],
)
def test_spawn_level_defaults_to_card_level_or_deck_median(card, team, level, expected_level):
    unit = spawn_unit(card, team, [[1, 16, 9, 9, 10, 9, 12, 12], [14] * 8], level=level)

    assert unit.level == expected_level
    assert unit.hp == unit_hitpoints(Ruleset(), card, expected_level)[0].hitpoints


def test_every_form_spawns_by_name_and_by_parameter():
    flags = {Form.EVOLUTION: STATUS_EVOLVED, Form.HERO: STATUS_HERO}
    for card in cards():
        for form in card.forms[1:] if card.count else ():
            name = format_form_name(card, form)
            unit = spawn_unit(name)

            assert unit == spawn_unit(card.card_id, form=form) == spawn_unit(name, form=form.name)
            assert unit.status_flags & (STATUS_EVOLVED | STATUS_HERO) == flags[form]
            expected_unit = unit_hitpoints(Ruleset(), name, 11)[0].unit
            assert Ruleset().unit_types[unit.unit_type] == expected_unit


def test_spawned_hero_activates_its_ability():
    deck = "Hero Knight, Archers, Giant, Minions, Fireball, Zap, Cannon, Musketeer"
    spawn = SpawnSpec(BLUE, "Hero Knight", *tile(9, 12))
    battle = Battle(MatchSetup(deck, start_tick=100, spawns=[spawn]))

    assert battle.press(BLUE, "Knight").status == DeployStatus.OK


@pytest.mark.parametrize(
    ("card", "options", "message"),
    [
        ("Knight", {"level": 17}, "Knight is 17, but must be from 1 to 16"),
        ("Knight", {"form": "shiny"}, r"spawns\[0\].form is 'shiny'"),
        ("Evo Knight", {"form": "hero"}, "Give the form only once"),
        ("Hog Rider", {"form": "hero"}, "Hog Rider has no hero form"),
        ("Evo Zap", {}, "Zap is a spell"),
    ],
)
def test_invalid_level_or_form_is_rejected(card, options, message):
    with pytest.raises(ValueError, match=message):
        spawn_unit(card, **options)


def test_scenario_spawns_have_levels_and_forms():
    spawn = {"team": 1, "card": "Evo P.E.K.K.A", "x": 3500, "y": 20_500}
    fields = {"name": "a", "ticks": 1, "decks": ["starter"] * 2, "level": 14}
    scenario = msgspec.convert(fields | {"spawns": [spawn, spawn | {"level": 9}]}, Scenario)
    first, second = scenario.create_battle().state().entities[6:]

    assert (first.level, second.level, (first.x, first.y)) == (14, 9, tile(3, 20))
    assert first.status_flags & STATUS_EVOLVED
