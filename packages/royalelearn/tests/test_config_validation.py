import math
import sys
import traceback
from pathlib import Path

import numpy as np
import pytest

import royalegym as rg
from royalelearn.cli import main
from royalelearn.cli.config_file import Config
from royalelearn.cli.overrides import apply_overrides, parse_assignment
from royalelearn.envs.parameter_conversion import convert_value

USER_MODULE = """
from __future__ import annotations
from pathlib import Path
from typing import TYPE_CHECKING
import royalegym as rg
if TYPE_CHECKING:
    from nowhere import Undefined

class Typed(rg.WinLossReward):
    def __init__(self, flag: bool = True, scales: tuple[float, ...] = (), path: Path | None = None,
                 other: Undefined = None, unannotated=True):
        super().__init__()
        self.arguments = flag, scales, path, other, unannotated
"""


def override_config(*assignments):
    return apply_overrides(Config(), [parse_assignment(assignment) for assignment in assignments])


def build_env(*assignments):
    return override_config(*assignments).make_env_factory()()


@pytest.fixture
def write_module(monkeypatch):
    def write_source(source):
        Path("user_components.py").write_text(source)
        monkeypatch.syspath_prepend(Path.cwd())

    yield write_source
    sys.modules.pop("user_components", None)


def test_quoted_false_disables_an_option():
    env = build_env(
        "state_mutator={class='royalegym.DefaultStateMutator', params.mirror='false'}",
        "action_parser.params.ability_buttons='false'",
        "obs_builder.params.reveal.enemy_elixir='false'",
    )
    assert env.state_mutator.mirror is False
    assert env.action_parser.ability_buttons is False
    assert env.obs_builder.reveal == rg.Reveal()


def test_user_parameters_are_converted_by_annotation(write_module):
    write_module(USER_MODULE)
    env = build_env(
        "extra_component_modules=user_components",
        "reward_fn=user_components.Typed",
        "reward_fn.params={flag='false', scales=['0.5', 2], path='a', other=1}",
        "reward_fn.params.unannotated='false'",
    )
    assert env.reward_fn.arguments == (False, (0.5, 2.0), Path("a"), 1, False)


def test_numpy_annotations_are_converted_and_must_be_finite():
    assert convert_value("0.5", np.float32, "scale") == np.float32(0.5)
    assert convert_value(["1", 2], np.ndarray, "scales").tolist() == [1.0, 2.0]
    with pytest.raises(ValueError, match=r"scales\[0\] is nan"):
        convert_value(["nan"], np.ndarray, "scales")


REWARD_TERM_TEMPLATE = "reward_fn={class='royalegym.CombinedReward', params.terms=[{class='royalegym.WinLossReward', %s}]}"  # noqa: E501


@pytest.mark.parametrize(
    ("assignment", "expected"),
    [
        (REWARD_TERM_TEMPLATE % "weight=nan", "env.reward_fn.params.terms[0].weight is nan"),
        (REWARD_TERM_TEMPLATE % "weight='inf'", "env.reward_fn.params.terms[0].weight is inf"),
        (REWARD_TERM_TEMPLATE % "weight=true", "env.reward_fn.params.terms[0].weight is True"),
        (
            REWARD_TERM_TEMPLATE % "weight=1, params.draw='nan'",
            "env.reward_fn.params.terms[0].params.draw is nan",
        ),
        (REWARD_TERM_TEMPLATE % "params.draw=0", "env.reward_fn.params.terms[0] is"),
        ("obs_builder.params.heroes=maybe", "env.obs_builder.params.heroes is 'maybe'"),
        ("obs_builder.params.hero=true", "Did you mean 'heroes'"),
        ("obs_builder.params.reveal.enemy_elixr=true", "Did you mean 'enemy_elixir'"),
        ("curriculum=[{at=0, weights=['nan']}]", "learner.curriculum[0]"),
        ("policy_lr=inf", "learner.policy_lr is inf"),
        ("policy_lr='nan'", "learner.policy_lr"),
        ("n_env=3", "Did you mean 'n_envs'"),
        ("env.n_envs=3", "Did you mean 'learner.n_envs'"),
        ("n_envs", "must be KEY=VALUE"),
        ("n_envs.x=3", "has no entry 'x'"),
    ],
)
def test_invalid_value_error_names_its_key(assignment, expected):
    with pytest.raises(SystemExit) as exit_info:
        main(["config", "--set", assignment])
    assert expected in str(exit_info.value)
    assert "\n" not in str(exit_info.value)


@pytest.mark.parametrize(
    "construct",
    [
        lambda: rg.DefaultStateMutator(mirror="false"),
        lambda: rg.TileActionParser(ability_buttons="false"),
        lambda: rg.SpatialObsBuilder(unit_status="false"),
        lambda: rg.EntitySetObsBuilder(reveal={"enemy_elixir": "false"}),
        lambda: rg.WinLossReward(draw=math.nan),
        lambda: rg.TowerHPReward(king_weight=math.inf),
        lambda: rg.ElixirTradeReward(scale=math.inf),
        lambda: rg.CombinedReward([(rg.WinLossReward(), math.nan)]),
    ],
)
def test_constructor_rejects_string_flags_and_non_finite_numbers(construct):
    with pytest.raises((TypeError, ValueError), match=r"must be (True or False|a finite number)"):
        construct()


def test_set_parses_values_as_typed():
    config = override_config(
        "n_envs=64", "learner.policy_lr=1e-3", "device=cpu", "Gae-Lambda = .5", "out=2024",
        "overlap=False", "scripted=[push, defend]", "env.deck=hog cycle", "steps=1e6",
    )  # fmt: skip
    settings = config.learner
    assert (settings.n_envs, settings.policy_lr, settings.device) == (64, 0.001, "cpu")
    assert (settings.gae_lambda, settings.overlap) == (0.5, False)
    assert settings.scripted == ("push", "defend")
    assert (config.run.out, config.run.steps, config.env.deck) == ("2024", 10**6, "hog cycle")


def test_config_output_file_round_trips_and_is_never_overwritten():
    assignments = [
        "out=runs/Zoë",
        "curriculum=[{at=0, weights=[1]}]",
        REWARD_TERM_TEMPLATE % "weight=1",
    ]
    main(["config", "-o", "run.toml", *(f"--set={assignment}" for assignment in assignments)])
    content = Path("run.toml").read_bytes()
    assert "Zoë".encode() in content
    assert b"# The number of passes over each rollout.\nppo_epochs = " in content
    assert Config.load("run.toml") == override_config(*assignments)
    with pytest.raises(SystemExit, match="already exists"):
        main(["config", "-o", "run.toml"])
    assert Path("run.toml").read_bytes() == content


FAILING_MODULE = """
import royalegym as rg
def fail_in(phase):
    if phase == {phase!r}:
        raise {error_type}("user failure")
fail_in("import")
class Failing(rg.RewardFunction):
    def __init__(self):
        fail_in("construction")
    def get_reward(self, *arguments):
        fail_in("step")
"""
FAILING_CONFIG = """
extra_component_modules = ["user_components"]
env.reward_fn = "user_components.Failing"
learner = { device = "cpu", n_envs = 2, threads = 1 }
"""


@pytest.mark.parametrize("phase", ["import", "construction", "step"])
@pytest.mark.parametrize(
    "error_type", ["ValueError", "AttributeError", "ImportError", "SystemExit"]
)
def test_user_exception_keeps_its_traceback(write_module, phase, error_type):
    write_module(FAILING_MODULE.format(phase=phase, error_type=error_type))
    Path("run.toml").write_text(FAILING_CONFIG)
    with pytest.raises(Exception, match="user failure") as error_info:
        main(["eval", "noop", "--games", "2", "--config", "run.toml"])
    assert "in fail_in" in "".join(traceback.format_exception(error_info.value))


def test_doctor_reports_user_traceback_once(write_module, capsys):
    write_module(FAILING_MODULE.format(phase="step", error_type="KeyError"))
    Path("run.toml").write_text(FAILING_CONFIG)
    with pytest.raises(SystemExit, match="checks failed"):
        main(["doctor", "--config", "run.toml"])
    assert capsys.readouterr().out.count("in fail_in") == 1
