from pathlib import Path

import msgspec
import pytest
import torch

import royalegym as rg
from royalelearn import Learner
from royalelearn.cli import main
from royalelearn.cli.config_file import Config, format_config
from royalelearn.envs import instantiate


def load_config_text(text, **write_options):
    Path("run.toml").write_text(text, **{"encoding": "utf-8"} | write_options)
    return Config.load("run.toml")


def test_printed_config_equals_the_defaults_with_bom_and_crlf(capsys):
    main(["config"])
    text = capsys.readouterr().out
    assert (
        load_config_text(text)
        == load_config_text(text, encoding="utf-8-sig", newline="\r\n")
        == Config()
    )
    with pytest.raises(ValueError, match=r"run\.toml is not UTF-8.*UTF-16.*Save it as UTF-8"):
        load_config_text(text, encoding="utf-16", newline="\r\n")
    assert all(key in format_config(Config()) for key in msgspec.structs.asdict(Config().learner))


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("[learner]\nlearning_rate = 1", r"run.toml.*unknown field `learning_rate`.*\$.learner"),
        ("[learner]\nn_envs = 0", r">= 1.*n_envs"),
        ("[learner]\nn_envs = 1.5", "Expected `int`.*n_envs"),
        ("[env]\nobs_builder = 'SpatialObsBuilder'", "not a class path, such as 'royalegym."),
        ('[run]\nout = "C:\\Users\\Zoë"', "line 2.*single quotes"),
        ('[run]\nout = "runs\\new"', "control character.*single quotes"),
        ("[envs]", "unknown field `envs`"),
        ("[env\n", "run.toml.*line 1"),
        ("[env]\ndeck = 'golem'\nstate_mutator = 'x'", "both deck and state_mutator"),
        ("[env]\nobs_builder = { max_entities = 3 }", "obs_builder has no class key"),
        ("[env]\nobs_builder = 'royalegym.Spacial'", "'royalegym.Spacial' cannot be found"),
        ("[env.engine]\nclass = 'royalegym.RustEngine'\nlevel = 1", "unknown key 'level'"),
        ("[env.engine]\nclass = 'royalegym.RustEngine'\nparams.level = 1", "does not take.*level"),
    ],
)
def test_invalid_config_error_names_the_cause(text, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        load_config_text(text).make_env_factory()()


@pytest.mark.parametrize(
    "path",
    ["os.getcwd", "royalegymx.Thing", "royalegym.core.file_io.Path",
     "royalegym.core.file_io.write_atomically",
     "royalegym.core.file_io.os.getcwd", "royalelearn.__main__.main", "royalegym.ReplayRecorder"],
)  # fmt: skip
def test_import_constructor_rejects_non_components(path):
    with pytest.raises(ValueError, match=r"not imported|not an env component|cannot be found"):
        instantiate.import_constructor(path)


@pytest.mark.usefixtures("fast_train_command")
def test_user_module_is_imported_only_if_listed_in_extra_component_modules(
    write_config, monkeypatch
):
    monkeypatch.syspath_prepend("nowhere")
    Path("my_rewards.py").write_text(
        "from royalegym import WinLossReward\nclass CustomReward(WinLossReward): pass\n"
    )
    config = Path(write_config("[env]\nreward_fn = 'my_rewards.CustomReward'"))
    with pytest.raises(SystemExit, match="add 'my_rewards' to extra_component_modules"):
        main(["train", "--config", str(config)])
    config.write_text("extra_component_modules = ['my_rewards']\n" + config.read_text())
    main(["train", "--config", str(config), "--steps", "1", "--out", "run"])
    assert type(Learner.load_env("run", ["my_rewards"]).reward_fn).__name__ == "CustomReward"


def test_load_env_restores_the_training_env(make_learner):
    mid_game_mutator = rg.MidGameStateMutator((100, 900), (0, 9000), (3000, 2000), decks="golem")
    board_mutator = rg.ScriptedBoardStateMutator(
        [rg.SpawnSpec(0, "Giant", *rg.tile(3, 9))], "starter"
    )
    build_env = rg.EnvFactory(
        engine=rg.RustEngine(calibration_overrides={"card.Knight.elixir": 2}),
        obs_builder=rg.EntitySetObsBuilder(50, rg.Reveal(enemy_elixir=True)),
        state_mutator=rg.WeightedStateMutator([(mid_game_mutator, 1), (board_mutator, 3)]),
        truncation_cond=rg.AnyCondition([rg.StepLimitCondition(9), rg.TickLimitCondition(900)]),
        command_delay_ticks=(3, 4),
        decision_ms=250,
    )
    env = Learner.load_env(make_learner(build_env, n_envs=1).save_dir)
    assert msgspec.json.encode(env.config()) == msgspec.json.encode(build_env().config())


@pytest.mark.parametrize(
    ("alternative", "canonical"),
    [
        ("scripted = ['Push', 'First Affordable']", "scripted = ['push', 'first-affordable']"),
        ("scripted = 'push, defend'", "scripted = ['push', 'defend']"),
        ("precision = 'BF16'", "precision = 'bf16'"),
        ("opponent = 'Self'", "scripted_share = 0\nsnapshot_share = 0"),
        ("checkpoint_every = 2e6", "checkpoint_every = 2_000_000"),
        ("[run]\nsteps = 1e6", "[run]\nsteps = 1_000_000"),
    ],
)
def test_alternative_spellings_equal_the_canonical_settings(alternative, canonical):
    assert load_config_text(f"[learner]\n{alternative}") == load_config_text(
        f"[learner]\n{canonical}"
    )


def test_learner_accepts_torch_device_and_home_relative_path(make_learner, monkeypatch, tmp_path):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    learner = make_learner(device=torch.device("cpu"), save_dir="~/run")
    assert learner.save_dir == tmp_path / "home" / "run"
    assert Learner.load_policy("~/run").metadata.settings.device == "cpu"


def test_env_instance_is_rejected_as_build_env(make_learner):
    with pytest.raises(TypeError, match="must be a function that makes an env"):
        make_learner(rg.make_env())


def test_import_constructor_never_imports_a_main_module():
    with pytest.raises(ValueError, match="not imported"):
        instantiate.import_constructor("royalelearn.__main__.inner.Thing")
