"""The project's checks, which `uv run nox` runs. Most use the workspace's virtual environment."""

import atexit
import os
import re
import shlex
import shutil
import sys
import tempfile
import tomllib
from pathlib import Path

import nox

nox.options.default_venv_backend = "none"

ROOT = Path(__file__).resolve().parent
OLDEST_PYTHON, NEWEST_PYTHON = "3.14", "3.15"
PACKAGES = ["royalesim", "royalegym", "royaleviser", "royalelearn"]
REFERENCE_WHEEL = "royalesim==0.1.42"
CARGO_ENV = {"PYO3_PYTHON": sys.executable}
PARALLEL_OPTIONS = ["--numprocesses=auto", "--dist=worksteal"]


@nox.session
def lint(session: nox.Session) -> None:
    """Checks Python and Rust code with ruff, rustfmt and clippy."""
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("cargo", "fmt", "--check")
    session.run("cargo", "clippy", "--locked", "--all-targets", "--", "-Dwarnings", env=CARGO_ENV)


@nox.session
def types(session: nox.Session) -> None:
    """Type-checks the source code with mypy in strict mode."""
    session.run("mypy")


@nox.session
def rust(session: nox.Session) -> None:
    """Runs the tests of the engine and features crates."""
    packages = "--package=royalesim-engine", "--package=royalesim-features"
    session.run("cargo", "test", "--locked", *packages)


@nox.session
@nox.parametrize("package", PACKAGES, ids=PACKAGES)
def tests(session: nox.Session, package: str) -> None:
    """Runs the tests and doctests of `package`."""
    session.run("pytest", *PARALLEL_OPTIONS, f"packages/{package}", *session.posargs)


@nox.session
def contracts(session: nox.Session) -> None:
    """Checks the import layers, and runs the cross-package tests and the manual's examples."""
    session.run("lint-imports")
    session.run("pytest", *PARALLEL_OPTIONS, "tests", *session.posargs)


@nox.session
def manual(session: nox.Session) -> None:
    """Builds the manual into site/, and fails on any warning."""
    session.run("mkdocs", "build")


@nox.session(default=False, venv_backend="uv", reuse_venv=True)
def bench(session: nox.Session) -> None:
    """Runs the benchmarks, with the reference engine installed in a separate environment."""
    # Without --no-config, uv would install the workspace's royalesim instead of PyPI's.
    session.install("--no-config", REFERENCE_WHEEL, "msgspec")
    reference_python = Path(session.bin) / ("python.exe" if os.name == "nt" else "python")
    arguments = ["benchmarks/run.py", "--reference", str(reference_python), *session.posargs]
    session.run(sys.executable, *arguments, external=True)


@nox.session(default=False)
def fuzz(session: nox.Session) -> None:
    """Fuzzes each file and message format for 10 minutes, or for the minutes given after `--`."""
    seconds = 60 * float(session.posargs[0] if session.posargs else 10)
    env = {"FUZZ_SECONDS": str(seconds)}
    session.run("pytest", "tests/fuzz", "-rP", env=env)
    cargo_arguments = "--locked", "--package", "royalesim-engine", "--profile", "soak"
    session.run("cargo", "test", *cargo_arguments, "never_panic", env=env)


def _enter_temp_directory(session: nox.Session) -> Path:
    """Changes to a new temporary directory, outside the checkout and its uv configuration."""
    temp_directory = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, temp_directory, ignore_errors=True)
    session.chdir(temp_directory)
    return temp_directory


def _train_and_replay(session: nox.Session) -> None:
    session.run("royalelearn", "train", "--steps", "20000", "--out", "my run", "--no-viser")
    session.run("python", str(ROOT / "tests/installed/record_battle.py"), "my run", "battle.trace")
    session.run("royaleviser", "battle.trace", "--seconds", "1", env={"SDL_VIDEODRIVER": "dummy"})


@nox.session(default=False, venv_backend="venv", python=[OLDEST_PYTHON, NEWEST_PYTHON])
def install_env(session: nox.Session) -> None:
    """Tests the README's pip command, and that royalegym rejects PyPI's unrelated royalesim."""
    output = session.run("pip", "install", "./packages/royalegym", success_codes=[1], silent=True)
    assert "No matching distribution found for royalesim" in str(output), output
    (pip_command,) = re.findall(
        r"^pip install .*", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE
    )
    session.run(*shlex.split(pip_command, comments=True), silent=True)
    _enter_temp_directory(session)
    session.run("python", str(ROOT / "tests/installed/check_minimal_install.py"))
    session.install(REFERENCE_WHEEL)
    output = session.run("python", "-c", "import royalegym", success_codes=[1], silent=True)
    assert "another project" in str(output), output


@nox.session(default=False, venv_backend="uv", python=NEWEST_PYTHON)
def install_wheels(session: nox.Session) -> None:
    """Builds wheels from the sdists, installs them, trains a policy and replays its battle."""
    temp_directory = _enter_temp_directory(session)
    for name in PACKAGES:
        session.run(
            "uv", "build", str(ROOT / "packages" / name), "-o", str(temp_directory), external=True
        )
    session.install(*map(str, temp_directory.glob("*.whl")))
    _train_and_replay(session)


@nox.session(default=False, venv_backend="uv", python=OLDEST_PYTHON)
def install_git(session: nox.Session) -> None:
    """Installs the latest commit by git URL, trains a policy and replays its battle."""
    _enter_temp_directory(session)
    session.install(*(f"git+{ROOT.as_uri()}#subdirectory=packages/{name}" for name in PACKAGES))
    _train_and_replay(session)


@nox.session(default=False)
def pictures(session: nox.Session) -> None:
    """Generates the README's GIF and the manual's screenshots."""
    session.run("python", "docs/pictures/make.py")


@nox.session(default=False)
def pins(session: nox.Session) -> None:
    """Upgrades `constraint-dependencies` in pyproject.toml to the newest compatible versions."""
    pyproject_path = Path("pyproject.toml")
    constraints_pattern = re.compile(
        r"(?<=constraint-dependencies = \[\n).*?(?=^\])", re.DOTALL | re.MULTILINE
    )
    pyproject_text = pyproject_path.read_text()
    pyproject_path.write_text(constraints_pattern.sub("", pyproject_text))
    try:
        session.run("uv", "lock", "--upgrade")
        versions: dict[str, list[dict[str, str]]] = {}
        for package in tomllib.loads(Path("uv.lock").read_text())["package"]:
            if "registry" in package["source"]:
                versions.setdefault(package["name"], []).append(package)
        pyproject_text = constraints_pattern.sub(
            "".join(map(_format_constraints, versions.values())), pyproject_text
        )
    finally:
        pyproject_path.write_text(pyproject_text)


def _format_constraints(versions: list[dict[str, str]]) -> str:
    """Returns a constraint line per locked version of a package, with markers if it has several."""
    lines = []
    for package in versions:
        markers = " or ".join(f"({marker})" for marker in package.get("resolution-markers", ()))
        condition = f" ; {markers}" if len(versions) > 1 else ""
        lines.append(f'  "{package["name"]}=={package["version"]}{condition}",\n')
    return "".join(lines)
