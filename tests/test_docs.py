"""Tests that the manual's code blocks and example scripts run, and that its references resolve."""

import ast
import inspect
import pkgutil
import re
import runpy
import subprocess
import sys
import types
from pathlib import Path

import pytest
import torch

import royalegym
import royalesim
from royalelearn import Learner
from royalelearn.cli import main

ROOT = Path(__file__).parents[1]
PAGES = sorted(
    [
        ROOT / "README.md",
        ROOT / "data/README.md",
        *ROOT.glob("packages/*/README.md"),
        *ROOT.glob("docs/**/*.md"),
    ]
)
# Scripts named `train_*` are slow, so their package's tests run them with fewer steps.
SCRIPTS = sorted(path for path in ROOT.glob("examples/*.py") if not path.name.startswith("train_"))
PUBLIC_OBJECTS = {
    **{name: getattr(royalegym, name) for name in royalegym.__all__},
    **{name: getattr(royalesim, name) for name in royalesim.__all__},
    "Learner": Learner,
}


@pytest.fixture(autouse=True)
def limit_torch_threads():
    # torch is limited to one thread, because multithreaded inference is much slower while other
    # test processes occupy the cores.
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(thread_count)


def get_test_id(path):
    return path.relative_to(ROOT).as_posix()


def read_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def run_code_block(source, monkeypatch):
    """Runs `source` in an empty namespace, so that it must import every name that it uses."""
    if re.search(r"^import (gymnasium|royale)", source, re.M):
        # The code block runs in a new process, because earlier imports in this process have already
        # registered env ids and loaded submodules.
        subprocess.run([sys.executable, "-Werror", "-c", source], check=True)
    else:
        module = types.ModuleType("code_block")
        monkeypatch.setitem(sys.modules, module.__name__, module)
        exec(compile(source, module.__name__, "exec"), vars(module))


def find_unknown_parameters(markdown):
    """Returns the argument names in `markdown`'s inline calls that the callee does not accept."""
    unknown_parameters = []
    for source, name in re.findall(r"`((\w+)\([^`]*\))`", markdown):
        if name not in PUBLIC_OBJECTS:
            continue
        parameters = inspect.signature(PUBLIC_OBJECTS[name]).parameters
        call = ast.parse(source, mode="eval").body
        while isinstance(call.func, ast.Attribute):
            call = call.func.value
        names = [argument.id for argument in call.args if isinstance(argument, ast.Name)]
        if all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters.values()):
            names += [keyword.arg for keyword in call.keywords]
        unknown_parameters += [f"{name}: {used}" for used in names if used not in parameters]
    return unknown_parameters


@pytest.mark.parametrize(
    "page", [page for page in PAGES if read_code_blocks(page, "python")], ids=get_test_id
)
def test_code_blocks_run(page, tmp_path, monkeypatch):
    # The blocks of one page share a working directory, so a block can read an earlier one's files.
    monkeypatch.chdir(tmp_path)
    for source in read_code_blocks(page, "python"):
        run_code_block(source, monkeypatch)


def test_code_block_cannot_use_import_from_earlier_block(monkeypatch):
    run_code_block("from royalegym import make_env", monkeypatch)
    with pytest.raises(NameError, match="make_env"):
        run_code_block("make_env()", monkeypatch)


def test_code_block_cannot_use_env_id_without_importing_royalegym(monkeypatch, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        run_code_block(f"import gymnasium\ngymnasium.make({royalegym.GYM_ENV_ID!r})", monkeypatch)
    assert "NamespaceNotFound" in capfd.readouterr().err


@pytest.mark.parametrize("page", PAGES, ids=get_test_id)
def test_inline_calls_use_existing_parameters(page):
    assert find_unknown_parameters(page.read_text("utf-8")) == []


def test_unknown_inline_parameters_are_detected():
    markdown = "`SpawnSpec(team, card)` or `SpawnSpec(team=0, name='Knight')`"
    assert find_unknown_parameters(markdown) == ["SpawnSpec: card", "SpawnSpec: name"]


@pytest.mark.parametrize("page", PAGES, ids=get_test_id)
def test_relative_links_resolve(page):
    link_targets = re.findall(r"\]\((?!\w+:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in link_targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/api/*.md")), ids=get_test_id)
def test_api_reference_members_exist(page):
    # The `members:` lists of the API pages are checked, because mkdocstrings silently omits a
    # listed member that does not exist.
    entries = re.findall(
        r"^::: (\S+)\n +options:\n +members: \[(.*?)\]", page.read_text(), re.M | re.S
    )
    assert entries
    for path, members in entries:
        cls = pkgutil.resolve_name(path)
        # Member names come from both `dir` and the class's source code: `dir` omits instance
        # attributes, and the source omits inherited members.
        known_names = {*dir(cls), *re.findall(r"\w+", inspect.getsource(cls))}
        assert set(re.findall(r"\w+", members)) - known_names == set(), path


def test_example_config_passes_preflight_checks(tmp_path):
    (config,) = read_code_blocks(ROOT / "docs/how-to/train.md", "toml")
    (tmp_path / "run.toml").write_text(config)
    main(["doctor", "--config", str(tmp_path / "run.toml"), "--out", str(tmp_path)])


@pytest.mark.parametrize("script", SCRIPTS, ids=get_test_id)
def test_example_script_runs(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
