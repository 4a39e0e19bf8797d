"""Benchmarks this project and PyPI's royalesim on the same battles. Run `nox -s bench`.

Each case runs in a separate process, so no case benefits from another's pathfinding cache.
"""

import argparse
import json
import os
import platform
import secrets
import subprocess
import sys
import tempfile
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from battles import create_crowd_scenarios, record_battles
from cases import CASES, BenchmarkCase

from royalelearn.reports.charts import render_ratio_chart

BENCHMARK_DIRECTORY = Path(__file__).parent
CHART_PATH = BENCHMARK_DIRECTORY.parent / "docs" / "pictures" / "speed.svg"
REPORT_COMMANDS = {
    "watching": [str(BENCHMARK_DIRECTORY / "viewer.py")],
    "training": ["-m", "royalelearn", "bench", "--seconds", "20"],
}
"""The interpreter arguments of each benchmark script that prints its own results, by name."""
# One BLAS thread, because NumPy's idle BLAS threads busy-wait and would add CPU time.
# Bytecode caching is enabled, as in a normal installation.
SUBPROCESS_ENV = os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": ""}


class BenchmarkRunner:
    """Records the input battles once per deck, and runs each case in a subprocess."""

    def __init__(
        self, cases: list[BenchmarkCase], args: argparse.Namespace, temp_directory: Path
    ) -> None:
        self.cases, self.args, self.temp_directory = cases, args, temp_directory
        self._replays: dict[str, list[list[float]]] = {}

    def _ensure_battles_file(self, deck: str) -> Path:
        if not (path := self.temp_directory / f"{deck}.json").exists():
            battle_count = max(case.battle_count for case in CASES.values() if case.deck == deck)
            deck_spec, seed = self.args.deck if deck == "random" else deck, self.args.seed
            battles = (
                create_crowd_scenarios(seed)
                if deck == "crowd"
                else record_battles(battle_count, deck_spec, seed)
            )
            path.write_text(json.dumps(battles))
        return path

    def _run_script(self, script: str, deck: str, battle_count: int, name: str) -> Any:
        python, env = sys.executable, SUBPROCESS_ENV
        if script == "reference_engine.py":
            python, env = self.args.reference, env | {"PYTHONPATH": ""}
        command = [
            python,
            str(BENCHMARK_DIRECTORY / script),
            str(self._ensure_battles_file(deck)),
            str(battle_count),
            name,
        ]
        return json.loads(subprocess.check_output(command, env=env))

    def measure_project(self, name: str) -> float | None:
        return self._run_script("cases.py", CASES[name].deck, CASES[name].battle_count, name)

    def measure_reference(self, case: BenchmarkCase) -> float | None:
        if case.reference_metric is None or self.args.reference is None:
            return None
        if case.reference_metric not in ("ticks", "steps"):
            function_name = (
                "measure_tick_cost_ratio" if case.deck == "crowd" else "measure_snapshots"
            )
            return self._run_script(
                "reference_engine.py", case.deck, case.battle_count, function_name
            )[case.reference_metric]
        if case.deck not in self._replays:
            similar_cases = (
                other
                for other in self.cases
                if other.deck == case.deck and other.reference_metric in ("ticks", "steps")
            )
            battle_count = max(other.battle_count for other in similar_cases)
            self._replays[case.deck] = self._run_script(
                "reference_engine.py", case.deck, battle_count, "replay_battles"
            )
        columns = zip(*self._replays[case.deck][: case.battle_count], strict=True)
        ticks, steps, step_seconds, decode_seconds = map(sum, columns)
        return (
            ticks / step_seconds
            if case.reference_metric == "ticks"
            else steps / (step_seconds + decode_seconds)
        )


def format_value(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def main() -> None:
    names = [*CASES, *REPORT_COMMANDS]
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"The rows: {', '.join(names)}.")
    parser.add_argument(
        "rows", nargs="*", help="row names, or patterns such as 'vec*' (default: all)"
    )
    parser.add_argument("--reference", help="a Python executable with the reference engine")
    parser.add_argument("--deck", default="random", help="the deck for rows that use random decks")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument(
        "--chart", action="store_true", help=f"write docs/pictures/{CHART_PATH.name}"
    )
    args = parser.parse_args()
    for pattern in args.rows:
        if not any(fnmatch(name, pattern) for name in names):
            parser.error(f"There is no row {pattern!r}. The rows are {', '.join(names)}.")
    selected_names = [
        name for name in names if any(fnmatch(name, pattern) for pattern in args.rows or ["*"])
    ]
    cases = {name: case for name, case in CASES.items() if name in selected_names}
    charted_names = [name for name, case in CASES.items() if case.is_charted]
    if args.chart and not (args.reference and set(charted_names) <= set(cases)):
        parser.error(f"--chart requires --reference and the rows {' '.join(charted_names)}.")

    print(f"Deck {args.deck}, seed {args.seed}, {platform.platform()}")
    format_line, ratios = "{:20}{:48}{:>11}{:>11}{:>9}".format, {}
    print(format_line("Row", "One core, CPU time", "Ours", "Reference", "Ratio"))
    with tempfile.TemporaryDirectory() as temp_directory:
        runner = BenchmarkRunner(list(cases.values()), args, Path(temp_directory))
        for name, case in cases.items():
            reference_value, project_value, ratio = (
                runner.measure_reference(case),
                runner.measure_project(name),
                "",
            )
            if (
                project_value
                and reference_value
                and case.reference_metric in ("ticks", "steps", "saves")
            ):
                ratios[name], ratio = (
                    project_value / reference_value,
                    f"{format_value(project_value / reference_value)}x",
                )
            print(
                format_line(
                    name,
                    case.label,
                    format_value(project_value),
                    format_value(reference_value),
                    ratio,
                ),
                flush=True,
            )
    print("A reference step includes simulation and state decoding, but no observation or reward.")
    if args.chart:
        bars = {CASES[name].label.rpartition(",")[0]: ratios[name] for name in charted_names}
        CHART_PATH.write_text(
            render_ratio_chart(bars, "Times the reference engine's rate"), encoding="utf-8"
        )
    for command in (command for name, command in REPORT_COMMANDS.items() if name in selected_names):
        subprocess.run([sys.executable, *command], check=True, env=SUBPROCESS_ENV)


if __name__ == "__main__":
    main()
