"""Tests the command `python -m royalesim run FILE [--every N]`."""

import json
import subprocess
import sys

import pytest

from royalesim.__main__ import main

DECK = ["HogRider", "Knight", "Zap", "Rocket", "Cannon", "Archer", "Giant", "Minions"]
FULL_TOWER_HP = [4824, 3052, 3052]
COMMAND = [sys.executable, "-m", "royalesim", "run"]


def build_play(tick=100, team=0, card="HogRider", x=14500, y=14500):
    return {"tick": tick, "team": team, "card": card, "x": x, "y": y}


def format_scenario(**changes):
    scenario = {"name": "hog", "ticks": 400, "decks": [DECK, DECK], "plays": [build_play()]}
    return json.dumps(scenario | changes, ensure_ascii=False)


@pytest.fixture
def scenario_path(tmp_path):
    return tmp_path / "my battles.jsonl"


@pytest.fixture
def run_scenarios(scenario_path, monkeypatch, capsys):
    def run_command(text, *options, encoding="utf-8"):
        if text is not None:
            scenario_path.write_bytes(text.encode(encoding))
        monkeypatch.setattr(sys, "argv", ["royalesim", "run", str(scenario_path), *options])
        main()
        return [json.loads(result) for result in capsys.readouterr().out.splitlines()]

    return run_command


def test_run_command_prints_one_line_per_scenario(scenario_path):
    scenario_path.write_text(
        f"{format_scenario(name='idle', plays=[])}\n{format_scenario()}\n", encoding="utf-8"
    )

    idle, hog = map(json.loads, subprocess.check_output([*COMMAND, scenario_path]).splitlines())

    assert idle == {
        "name": "idle",
        "plays": [],
        "tick": 400,
        "winner": None,
        "crowns": [0, 0],
        "towers": [FULL_TOWER_HP, FULL_TOWER_HP],
        "frames": [],
    }
    assert (hog["name"], hog["plays"]) == ("hog", ["OK"])


def test_closed_stdout_pipe_prints_no_traceback(scenario_path):
    scenario_path.write_text(f"{format_scenario()}\n" * 50, encoding="utf-8")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}

    with subprocess.Popen([*COMMAND, scenario_path, "--every", "1"], **pipes) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_played_unit_appears_on_next_tick_with_millitile_position(run_scenarios):
    [result] = run_scenarios(
        format_scenario(ticks=101, plays=[build_play(card="hog rider")]), "--every", "1"
    )

    assert [frame["units"] for frame in result["frames"][:100]] == [[]] * 100
    assert result["frames"][100] == {
        "tick": 101,
        "towers": [FULL_TOWER_HP, FULL_TOWER_HP],
        "units": [[0, "HogRider", 14500, 14500, 1697]],
    }


def test_every_option_samples_frames_without_changing_result(run_scenarios):
    [without_frames] = run_scenarios(format_scenario())
    [with_frames] = run_scenarios(format_scenario(), "--every", "150")

    assert [frame["tick"] for frame in with_frames["frames"]] == [150, 300]
    assert with_frames | {"frames": []} == without_frames


def test_towers_are_listed_king_then_low_x_then_high_x_for_both_teams(run_scenarios):
    zaps = [
        build_play(team=0, card="Zap", x=3500, y=25500),
        build_play(team=1, card="Zap", x=3500, y=6500),
    ]

    assert run_scenarios(format_scenario(plays=zaps))[0]["towers"] == [[4824, 3004, 3052]] * 2


def test_play_statuses_are_listed_in_file_order(run_scenarios):
    plays = [
        (build_play(tick=101, card="Rocket"), "NOT_ENOUGH_ELIXIR"),
        (build_play(tick=100), "OK"),
        (build_play(tick=100, card="Knight"), "DUPLICATE_TEAM"),
        (build_play(tick=0), "TOO_EARLY"),
        (build_play(tick=200, card="Minions"), "NOT_IN_HAND"),
        (build_play(tick=200, team=1), "OUT_OF_TERRITORY"),
        ({"tick": 160, "team": 0, "ability": 0}, "NO_HERO"),
        (build_play(tick=400, card="Knight"), "GAME_OVER"),
    ]

    [result] = run_scenarios(format_scenario(plays=[play for play, _ in plays]))

    assert result["plays"] == [status for _, status in plays]


def test_optional_keys_are_applied(run_scenarios):
    options = {"seed": 3, "level": 9, "forms": [["base"] * 8] * 2, "score_from": 5}
    plays = [build_play(card="Rocket"), build_play(team=1, card="Rocket")]

    [result] = run_scenarios(format_scenario(elixir=[4.5, 4], ticks=101, plays=plays, **options))

    assert result["plays"] == ["OK", "NOT_ENOUGH_ELIXIR"]
    assert result["towers"] == [[4008, 2534, 2534]] * 2


def test_battle_that_ends_before_tick_limit_reports_winner(run_scenarios):
    plays = [build_play(team=1, y=17500), build_play(tick=120, team=1, card="Knight", y=17500)]

    [result] = run_scenarios(
        format_scenario(ticks=9000, elixir=[10, 10], plays=[*plays, build_play(tick=8000)])
    )

    assert (result["tick"], result["winner"], result["crowns"]) == (3600, 1, [0, 1])
    assert result["plays"] == ["OK", "OK", "GAME_OVER"]


def test_draw_has_no_winner(run_scenarios):
    [result] = run_scenarios(format_scenario(ticks=9000, plays=[]))

    assert (result["tick"], result["winner"]) == (6148, None)


@pytest.mark.parametrize(
    "template", ["{0}\r\n{0}\r\n", "\ufeff{0}\n{0}", "\n \n{0}\n\n\t{0} \n\n", "{0}\r{0}"]
)
def test_line_endings_byte_order_mark_and_blank_lines_are_ignored(run_scenarios, template):
    text = format_scenario(name="Höhe \N{LINE SEPARATOR} 猪")

    assert run_scenarios(template.format(text)) == run_scenarios(text) * 2


def test_byte_order_mark_and_letter_case_are_ignored(run_scenarios):
    mixed_case_text = format_scenario(
        forms=[["Base"] * 8] * 2, decks=[[name.upper() for name in DECK]] * 2
    )

    assert run_scenarios(mixed_case_text, encoding="utf-8-sig") == run_scenarios(
        format_scenario(decks=[DECK] * 2)
    )


def test_integer_fields_accept_integral_floats(run_scenarios):
    assert run_scenarios(
        format_scenario(ticks=400.0, plays=[build_play(x=14500.0)])
    ) == run_scenarios(format_scenario())


@pytest.mark.parametrize(
    ("invalid_line", "message"),
    [
        (format_scenario()[:-1], "truncated. Keep each scenario on one line"),
        ("[]", "Expected `object`"),
        ('{"name": "hog"}', "missing required field `ticks`"),
        (format_scenario(tics=5), "unknown field `tics`"),
        (format_scenario(ticks=-1), r">= 0 .*\.ticks"),
        (format_scenario(ticks=1.5), r"Expected `int`.*\.ticks"),
        (format_scenario(level=17), r"<= 16 .*\.level"),
        (format_scenario(elixir=[6, 11]), r"<= 10.*\.elixir\[1\]"),
        (format_scenario(tower_troops=["Chef"] * 3), "Blue's tower troop"),
        (format_scenario(seed=-1), "seed is -1"),
        (format_scenario(decks=[DECK, DECK[:7]]), "Red's deck has 7 cards"),
        (format_scenario(forms=[["base"], ["base"]]), "Blue's forms"),
        (
            format_scenario(plays=[build_play(card="Hog Ridr")]),
            r"plays\[0\]: .*Did you mean 'Hog Rider'",
        ),
        (format_scenario(plays=[build_play(team=2)]), r"\.plays\[0\]\.team"),
        (format_scenario(plays=[build_play(x=10**12)]), r"\.plays\[0\]\.x"),
        (
            format_scenario(plays=[{"tick": 100, "team": 0, "card": "Zap"}]),
            "needs `card`, `x` and `y`",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_line_is_reported_before_any_scenario_runs(
    run_scenarios, capsys, invalid_line, message
):
    with pytest.raises(SystemExit, match=f"my battles.jsonl, line 3: .*{message}"):
        run_scenarios(f"{format_scenario()}\n\n{invalid_line}\n")
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        (None, "utf-8", "No such file"),
        ("\n", "utf-8", "is empty"),
        ("é", "cp1252", "as UTF-8"),
        ("{}", "utf-16", "UTF-16.*as UTF-8"),
    ],
)
def test_unreadable_file_error_names_path(run_scenarios, text, encoding, message):
    with pytest.raises(SystemExit, match=message) as exit_info:
        run_scenarios(text, encoding=encoding)
    assert "my battles.jsonl" in str(exit_info.value)


def test_negative_every_option_is_rejected(run_scenarios):
    with pytest.raises(SystemExit, match="--every is -5"):
        run_scenarios(format_scenario(), "--every", "-5")
