"""Tests level scaling, `unit_hitpoints` and the `cards` command."""

import sys

import pytest

from royalesim import BLUE, Battle, MatchSetup, Ruleset, SpawnSpec, cards, tile, tower_troops
from royalesim.__main__ import main
from royalesim.figures import unit_hitpoints


@pytest.fixture
def run_cards_command(monkeypatch, capsys):
    def run_command(*args):
        monkeypatch.setattr(sys, "argv", ["royalesim", "cards", *args])
        main()
        return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]

    return run_command


@pytest.mark.parametrize("level", range(1, 17))
def test_unit_hitpoints_match_max_hp_in_battle(level):
    ruleset, unit_card_ids = Ruleset(), [card.card_id for card in cards() if card.count]
    spawns = [SpawnSpec(BLUE, card, *tile(9, 10)) for card in unit_card_ids]
    setup = MatchSetup(levels=[[level] * 8] * 2, tower_levels=[level] * 2, spawns=spawns)
    units = Battle(setup).state().entities[6:]

    assert len(units) >= len(unit_card_ids)
    for unit in units:
        expected_hitpoints = {
            row.unit: row.hitpoints for row in unit_hitpoints(ruleset, unit.card_id, level)
        }
        assert expected_hitpoints[ruleset.unit_types[unit.unit_type]] == unit.max_hp


def test_card_and_tower_levels_are_independent_per_team():
    spawns = [SpawnSpec(team, "Knight", *tile(9, 10)) for team in (0, 1)]
    setup = MatchSetup(levels=[[1] + [9] * 7, [16] + [9] * 7], tower_levels=[16, 1], spawns=spawns)
    state = Battle(setup).state()

    assert [unit.hp for unit in state.entities[6:]] == [690, 2822]
    assert [player.tower_hp for player in state.players] == [[7728, 4858, 4858], [2400, 1400, 1400]]


@pytest.mark.parametrize(
    ("card", "units"),
    [
        ("Golem", [("own", "Golem", 5120), ("death_spawn", "Golemite", 1039)]),
        ("Witch", [("own", "Witch", 839), ("spawn", "Skeleton", 81)]),
        ("Goblinstein", [("own", "Monster", 2240), ("second_summon", "Doctor", 721)]),
        ("Graveyard", [("release", "Skeleton", 81)]),
        ("Fireball", []),
        ("Mirror", []),
    ],
)
def test_unit_hitpoints_lists_units_with_roles(card, units):
    assert unit_hitpoints(Ruleset(), card, 11) == units


def test_recursively_spawned_unit_is_listed_once():
    ruleset = Ruleset(overrides={"unit.Knight.on.death": [{"spawn": "Knight"}]})
    assert unit_hitpoints(ruleset, "Knight", 1) == [("own", "Knight", 690)]


def test_cards_command_lists_every_card(run_cards_command):
    lines = run_cards_command()

    assert len(lines) == 1 + len(cards()) + len(tower_troops())
    assert lines[22] == "21 HogRider Hog Rider troop 4"


def test_cards_command_prints_stats_at_level(run_cards_command):
    assert {"hitpoints 1766", "on.attack damage 202"} <= set(run_cards_command("Knight"))
    assert "hitpoints 690" in run_cards_command("knight", "--level", "1")
    assert "unit.HogRider" in run_cards_command("hog", "rider")


def test_cards_command_accepts_every_card_title(run_cards_command):
    for card in cards():
        assert f"card.{card.name}" in run_cards_command(card.title)


def test_cards_command_accepts_card_id(run_cards_command):
    assert "card.HogRider" in run_cards_command("21")


def test_cards_command_reads_data_directory(run_cards_command, tmp_path):
    (tmp_path / "patch.toml").write_text("unit.Knight.hitpoints = 100")
    assert "hitpoints 256" in run_cards_command("Knight", "--data", str(tmp_path))


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["Knigt"], "Did you mean 'Knight'"),
        (["Knight", "--level", "0"], "level is 0, but must be from 1 to 16"),
        (["Knight", "--level", "17"], "level is 17"),
        (["--data", "no such directory"], "no such directory is not a directory"),
    ],
)
def test_cards_command_reports_invalid_argument(run_cards_command, args, message):
    with pytest.raises(SystemExit, match=message):
        run_cards_command(*args)
