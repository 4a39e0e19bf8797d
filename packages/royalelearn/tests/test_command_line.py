import json
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import royalegym as rg
from royalelearn import Learner
from royalelearn.cli import main
from royalelearn.cli.config_file import Config


def test_train_saves_and_evaluates_a_policy_and_eval_prints_json(capsys):
    main(["train", "--minutes", "0.01", "--seed", "2", "--deck", "Giant"])
    assert capsys.readouterr().out.splitlines()[-1].startswith("bot against random: score ")
    main(["eval", "runs/giant-seed2", "--against", "noop", "--games", "4", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert result["games"] == 4
    assert result["interval"][0] <= result["score_rate"] == 1.0


def test_eval_accepts_two_run_directories(make_learner, capsys):
    first_directory, second_directory = (str(make_learner().save_dir) for _ in range(2))
    main(["eval", first_directory, "--against", second_directory, "--games", "2"])
    assert capsys.readouterr().out.startswith(
        f"{first_directory} against {second_directory}: score "
    )


def test_eval_accepts_two_scripted_opponents(capsys):
    main(["eval", "push", "--against", "noop", "--games", "2", "--deck", "hog cycle"])
    assert capsys.readouterr().out.startswith("push against noop: score 1.000")


@pytest.mark.usefixtures("fast_train_command")
def test_repeated_train_command_resumes_unless_fresh_is_passed(write_config, capsys):
    command = ["train", "--config", write_config(), "--steps"]
    for extra_args in (["1000"], ["4000"], ["1000", "--fresh"]):
        main(command + extra_args)
    status_lines = [
        line for line in capsys.readouterr().out.splitlines() if "checks passed" in line
    ]
    assert ["Continuing from step" in line for line in status_lines] == [False, True, False]
    assert sorted(path.name for path in Path("runs").iterdir()) == [
        "starter-seed0",
        "starter-seed0-2",
    ]


def test_bench_prints_throughput_and_time_fractions_per_trunk_and_saves_no_run(
    write_config, capsys
):
    main(["bench", "--config", write_config(), "--seconds", "0.2"])
    lines = capsys.readouterr().out.splitlines()
    assert [line.split(":")[0] for line in lines] == ["entity-set", "entity-list", "spatial"]
    for line in lines:
        assert "steps/s and" in line
        assert sum(map(int, re.findall(r"(\d+)%", line))) == pytest.approx(100, abs=2)
    assert not Path("runs").exists()


def test_module_and_console_script_print_the_same_help():
    script = Path(sysconfig.get_path("scripts")) / "royalelearn"
    help_texts = [
        subprocess.check_output([*command, "--help"], text=True)
        for command in ([script], [sys.executable, "-m", "royalelearn"])
    ]
    assert help_texts[0] == help_texts[1]
    assert "train" in help_texts[0]


@pytest.mark.parametrize(
    ("args", "expected_message"),
    [
        (["train", "--deck", "startr"], "Did you mean 'starter'"),
        (["train", "--deck", "Knight, Zap"], "has 2 cards"),
        (["train", "--deck", ""], "deck"),
        (["train", "--seed", "-1"], "seed"),
        (["train", "--minutes", "0"], "run.minutes"),
        (["train", "--minutes", "nan"], "run.minutes is nan"),
        (["eval", "nowhere"], "no opponent named 'nowhere'"),
        (["train", "--from", "nowhere"], "no trained policy 'nowhere' to start from"),
        (["train", "--from", "push"], "no trained policy 'push'"),
        (["matchups", "push", "--decks", "golem"], "Give 2 to 32 different"),
        (["matchups", "push", "--decks", "golem", "Golem", "giant"], "2 of them different"),
        (["matchups", "push", "--decks", "golem", "gaint"], "Did you mean 'giant'"),
        (["matchups", "push", "--games", "0"], "games is 0"),
        (["matchups", "push", "-o", "table.png"], "Give an .svg"),
        (["report", "nowhere"], "no run in nowhere"),
        (["train", "--config", "none.toml"], "none.toml"),
    ],
)
def test_invalid_argument_is_reported_and_creates_no_run(args, expected_message, capsys):
    with pytest.raises(SystemExit) as exit_info:
        main(args)
    assert expected_message in f"{exit_info.value}{capsys.readouterr().err}"
    assert not Path("runs").exists()


def test_deck_option_conflicts_with_configured_state_mutator(write_config):
    config = write_config("[env]\nstate_mutator = 'royalegym.DefaultStateMutator'")
    with pytest.raises(SystemExit, match=r"run\.toml has a state_mutator.*--deck"):
        main(["doctor", "--config", config, "--deck", "golem"])


@pytest.mark.usefixtures("fast_train_command")
def test_interrupted_fresh_run_prints_how_to_resume(write_config, monkeypatch, capsys):
    def raise_interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(Learner, "learn", raise_interrupt)
    with pytest.raises(SystemExit, match="130"):
        main(["train", "--config", write_config(), "--fresh"])
    assert f"--out {Path('runs/starter-seed0')} in place of --fresh" in capsys.readouterr().out


def test_eval_loads_custom_components_from_a_config(write_config, monkeypatch, capsys):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("my_parser.py").write_text(
        "from royalegym import TileActionParser\nclass CustomParser(TileActionParser): pass\n"
    )
    config = Path(write_config("[env]\naction_parser = 'my_parser.CustomParser'"))
    config.write_text("extra_component_modules = ['my_parser']\n" + config.read_text())
    Learner(
        Config.load(config).make_env_factory(), save_dir="custom", n_envs=1, threads=1, doctor=False
    )
    with pytest.raises(SystemExit, match="--config"):
        main(["eval", "custom"])
    main(["eval", "custom", "--config", str(config), "--games", "2"])
    assert capsys.readouterr().out.startswith("custom against random: score ")


def test_eval_uses_first_policy_rules_and_warns_about_second_policy(
    make_learner, make_env_factory, capsys
):
    engine = rg.RustEngine(calibration_overrides={"card.Knight.elixir": 2})
    make_learner(rg.EnvFactory(engine=engine, decision_ms=1000), save_dir="patched", n_envs=1)
    make_learner(make_env_factory(), save_dir="default", n_envs=1)
    main(["eval", "patched", "--against", "default", "--games", "2"])
    decision_ms_warning, rules_warning = capsys.readouterr().err.splitlines()
    assert (
        decision_ms_warning == "warning: default trained with decision_ms 500, but plays with 1000."
    )
    assert rules_warning.endswith(f"but plays with {engine.ruleset.digest}.")


@pytest.mark.parametrize(
    "env_toml",
    [
        "state_mutator = 'royalegym.DrillStateMutator'",
        "truncation_cond = { class = 'royalegym.StepLimitCondition', params.max_steps = 30 }",
    ],
)
def test_run_with_short_episodes_is_evaluated_on_full_battles(write_config, capsys, env_toml):
    config = write_config(f"[env]\n{env_toml}")
    main(["train", "--config", config, "--steps", "1", "--out", "run"])
    assert re.search(r"over 200 games: .* drawn$", capsys.readouterr().out)
    for extra_args in ([], ["--config", config]):
        main(["eval", "run", "--against", "noop", "--games", "2", *extra_args])
        assert capsys.readouterr().out.endswith("2 won, 0 lost, 0 drawn\n")


@pytest.mark.parametrize(
    "command", ["train", "doctor", "bench", "eval", "matchups", "report", "config"]
)
def test_help_describes_every_option(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "400")
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    _, description, *sections = re.sub(r"\n {8,}", "  ", capsys.readouterr().out).split("\n\n")
    assert len(description.split()) > 5
    for section in sections:
        for option in section.splitlines()[1:]:
            assert re.search(r"\S {2,}[a-z]\S* \S+", option), option
