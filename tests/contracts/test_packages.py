"""Tests each package's metadata, its requirements on the other packages, and its imports."""

import importlib
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = ["royalesim", "royalegym", "royaleviser", "royalelearn"]


def read_project_table(package):
    return tomllib.loads((ROOT / "packages" / package / "pyproject.toml").read_text())["project"]


@pytest.mark.parametrize("package", PACKAGES)
def test_package_has_a_version_a_readme_and_py_typed(package):
    module = importlib.import_module(package)
    assert module.__version__ == read_project_table(package)["version"]
    assert (Path(module.__file__).parent / "py.typed").is_file()
    assert package in (ROOT / "packages" / package / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("package", [*PACKAGES[1:], pytest.param("..", id="workspace")])
def test_sibling_version_bounds_exclude_the_unrelated_pypi_packages(package):
    sibling_requirements = [
        requirement
        for requirement in read_project_table(package)["dependencies"]
        if requirement.startswith("royale")
    ]
    assert sibling_requirements
    assert all(requirement.endswith(">=1,<2") for requirement in sibling_requirements)


def test_evaluation_imports_neither_torch_nor_pygame():
    code = (
        "import sys, royalegym; royalegym.evaluate('push', 'noop', games=2);"
        "print(sorted({'torch', 'pygame'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
