"""Tests changing the rules at run time with a data directory or with overrides."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from royalesim import (
    BLUE,
    Batch,
    Battle,
    MatchSetup,
    Ruleset,
    ShuffleMode,
    SpawnSpec,
    cards,
    read_deck,
    rules_digest,
    tile,
)

SQUIRE_TOML = """
[card.Squire]
id = 123
title = "Écuyer"
kind = "troop"
rarity = "common"
elixir = 2
play = [{ spawn = "Squire", count = 2 }]

[unit.Squire]
extends = "Knight"
hitpoints = 100

[deck]
squires = ["Squire", "Archers", "Giant", "Minions", "Fireball", "Zap", "Cannon", "Musketeer"]
"""


@pytest.fixture
def write_data_directory(tmp_path):
    def write_files(files):
        for name, text in files.items():
            path = tmp_path / "my rules" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "my rules"

    return write_files


def create_squire_battle(ruleset):
    battle = Battle(MatchSetup("squires", ShuffleMode.NONE, start_tick=100), ruleset=ruleset)
    assert battle.play(BLUE, "écuyer", *tile(3, 14)).cost == 2
    battle.step()
    return battle


def test_override_changes_stat_without_affecting_standard_rules():
    ruleset = Ruleset(overrides={"unit.Knight.hitpoints": np.int64(1000)})
    setup = MatchSetup(spawns=[SpawnSpec(BLUE, "Knight", *tile(3, 14))])

    assert Battle(setup, ruleset=ruleset).state().entities[-1].hp == 2560
    assert Battle(setup).state().entities[-1].hp == 1766
    assert ruleset.digest != rules_digest()


def test_override_changes_one_script_step(battle):
    battle = Battle.load(battle.save(), Ruleset(overrides={"unit.Knight.on.attack.0.damage": 9000}))
    battle.play(BLUE, "Knight", *tile(3, 14))
    battle.step(ticks=300)

    assert battle.state().players[BLUE].crowns >= 1


def test_custom_card_and_deck_are_playable_by_name(write_data_directory):
    ruleset = Ruleset(write_data_directory({"cards/squire.toml": SQUIRE_TOML}))

    assert ruleset.cards[:-1] == cards()
    assert [unit.hp for unit in create_squire_battle(ruleset).state().entities[6:]] == [256, 256]


def test_battle_keeps_ruleset_after_copy_and_data_file_deletion(write_data_directory):
    path = write_data_directory({"squire.toml": SQUIRE_TOML})
    battle = create_squire_battle(Ruleset(path))
    shutil.rmtree(path)
    battles = [battle, battle.clone(), pickle.loads(pickle.dumps(battle))]
    Batch(battles).step(ticks=200)

    assert len({copy.state_hash() for copy in battles}) == 1
    with pytest.raises(ValueError, match="no card named 'Squire'"):
        Battle.load(battle.save())
    with pytest.raises(ValueError, match="the same ruleset"):
        Batch([battle, Battle()])


def test_windows_and_macos_file_conventions_do_not_change_digest(write_data_directory):
    windows_bytes = b"\xef\xbb\xbf" + SQUIRE_TOML.replace("\n", "\r\n").encode()
    path = write_data_directory(
        {"SQUIRE.TOML": windows_bytes, "._SQUIRE.TOML": b"\0\5\x16\xff", "notes.txt": "hello"}
    )
    digest = Ruleset(str(path)).digest

    expected_digest = Ruleset(write_data_directory({"SQUIRE.TOML": SQUIRE_TOML})).digest
    assert digest == expected_digest != rules_digest()


def test_byte_order_mark_line_endings_and_hidden_files_are_ignored(write_data_directory):
    digest = Ruleset(write_data_directory({"écuyer à pied.toml": SQUIRE_TOML})).digest
    files = {".ipynb_checkpoints/old.toml": "card.Giant.elixir = 1"}
    files["écuyer à pied.toml"] = SQUIRE_TOML.replace("\n", "\r\n\r\n").encode("utf-8-sig")

    assert Ruleset(write_data_directory(files)).digest == digest


def test_data_directory_over_entry_limit_is_rejected(write_data_directory, monkeypatch):
    monkeypatch.setattr("royalesim.ruleset.MAX_DIRECTORY_ENTRIES", 3)
    with pytest.raises(ValueError, match="my rules contains over 3 files"):
        Ruleset(write_data_directory({f"photos/{index}.jpg": "" for index in range(3)}))


def test_card_names_in_deck_file_are_normalized(write_data_directory):
    names = [
        "hog rider",
        "EVO KNIGHT",
        "mini p.e.k.k.a",
        "The Log",
        "zap",
        "X-Bow",
        "archers",
        "giant",
    ]
    ruleset = Ruleset(
        write_data_directory({"decks.toml": f"\ufeff[deck]\r\n\r\n'Mon Deck' = {names}\r\n"})
    )

    assert read_deck("mon deck", ruleset.cards) == read_deck(names)


DAMAGE_STEP, HEAL_STEP = {"damage": 100, "after_ms": 500}, {"heal": 100, "after_ms": 500}


@pytest.mark.parametrize(
    ("edited_script", "expects_damage"),
    [
        ([DAMAGE_STEP], True),
        ([HEAL_STEP, DAMAGE_STEP], True),
        ([DAMAGE_STEP | {"after_ms": 0}], True),
        ([HEAL_STEP], False),
    ],
)
def test_delayed_step_in_snapshot_is_matched_against_edited_script(
    battle, edited_script, expects_damage
):
    def create_ruleset(script):
        return Ruleset(
            overrides={"unit.Knight.on.arrive": [step | {"at": "self"} for step in script]}
        )

    battle = Battle.load(battle.save(), create_ruleset([DAMAGE_STEP]))
    battle.play(BLUE, "Knight", *tile(3, 3))
    battle.step(ticks=2)
    reloaded_battle = Battle.load(battle.save(), create_ruleset(edited_script))
    reloaded_battle.step(ticks=60)

    knight = reloaded_battle.state().entities[-1]
    assert (knight.hp < knight.max_hp) == expects_damage


def test_standard_data_directory_has_standard_digest():
    assert Ruleset(Path(__file__).parents[3] / "data").digest == rules_digest()


def test_later_file_takes_precedence_and_overrides_apply_last(write_data_directory):
    path = write_data_directory(
        {"a.toml": "card.Knight.elixir = 1", "b.toml": "card.Knight.elixir = 2"}
    )

    assert Ruleset(path).cards[0].elixir == 2
    assert Ruleset(path, {"card.Knight.elixir": 5}).cards[0].elixir == 5
    assert Ruleset(write_data_directory({"b.toml": "card.Knight.elixir = 4"})).cards[0].elixir == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("unit.Knight.hitpoint = 5", r"unit\.Knight: .*`hitpoint`.*Did you mean 'hitpoints'"),
        ("unit.Knigt.hitpoints = 5", r"unit\.Knigt: .*Did you mean 'Knight'"),
        ("unit.Knight.attack.targets = 'grond'", r"unit\.Knight: .*Did you mean 'ground'"),
        ("card.Zap.play = [{ area = 'Zapp' }]", r"card\.Zap\.play\[0\]: .*Did you mean 'Zap'"),
        ("unit.Knight.hitpoints = 1_000_000_000", r"unit\.Knight: .*between 0 and 100000"),
        ("card.Knight.play.0.count = 1_000_000", r"card\.Knight: .*between 1 and 64"),
        ("unit.Knight.radius_tiles = nan", r"unit\.Knight: NaN is not between"),
        ("\n[unit.Knight", r"(?s:.*)line 2"),
        ("a = " + "[" * 100_000, "syntax"),
    ],
    ids=lambda value: value[:30],
)
def test_data_error_names_file_and_key(write_data_directory, text, message):
    with pytest.raises(ValueError, match=rf"balance\.toml: {message}"):
        Ruleset(write_data_directory({"balance.toml": text}))


@pytest.mark.parametrize(
    ("key", "value", "error", "message"),
    [
        ("Knight.hitpoints", 5, ValueError, "no such section"),
        ("unit.Knight.hitpoints", "many", ValueError, "many"),
        ("unit.Knight.radius_tiles", float("inf"), ValueError, "inf is not between"),
        ("unit.Knight.attack", None, TypeError, "None is not a number"),
    ],
)
def test_invalid_override_error_names_key(key, value, error, message):
    with pytest.raises(error, match=f"the override '{key}'.*{message}"):
        Ruleset(overrides={key: value})


def test_dict_passed_as_directory_error_suggests_overrides():
    with pytest.raises(TypeError, match="overrides="):
        Ruleset({"card.Knight.elixir": 2})


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "not a directory that contains .toml files"),
        ({"a.toml": "# Écuyer".encode("cp1252")}, "Save it as UTF-8"),
        ({"a.toml": "# Squire".encode("utf-16")}, "UTF-16.*Save it as UTF-8"),
        ({"a.toml": b"#" * (9 << 20)}, "over the limit"),
    ],
)
def test_invalid_data_directory_error_names_path(write_data_directory, files, message):
    with pytest.raises(ValueError, match=f"my rules.*{message}"):
        Ruleset(write_data_directory(files))


def test_recursive_spawn_stops_at_entity_limit(battle):
    ruleset = Ruleset(overrides={"unit.Knight.on.arrive": [{"spawn": "Knight", "count": 64}]})
    battle = Battle.load(battle.save(), ruleset)
    battle.play(BLUE, "Knight", *tile(3, 14))
    battle.step(ticks=2)

    assert len(battle.state().entities) == 2048
