"""The argument parser and the entry point of the `royalelearn` command."""

import argparse
import math
import sys
from collections.abc import Callable
from pathlib import Path

from msgspec import structs

from royalegym.core.errors import exit_on_input_error
from royalelearn.cli import commands
from royalelearn.cli.config_file import SECTIONS, get_description
from royalelearn.settings import LOOKAHEAD, SCRIPTED
from royalelearn.torch_environment import limit_openmp_spinning

_SIGINT_EXIT_STATUS = 130
_DECK_HELP = "a deck name, eight comma-separated cards, a share link, random or random-forms"
_BOT_HELP = f"a run directory, pretrained, {LOOKAHEAD}, or one of {', '.join(SCRIPTED)}"


def _parse_positive_float(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError
    return float(text)


# `__name__` is set because argparse names the conversion function in its error message: "invalid
# <function name> value".
_parse_positive_float.__name__ = "positive number"


def _add_config_options(parser: argparse.ArgumentParser, *names: str) -> None:
    """Adds an option for each of the config keys `names`. `Config` validates the values."""
    fields = {
        field.name: field for section in SECTIONS.values() for field in structs.fields(section)
    }
    for name in names:
        flag, metavar = commands.CONFIG_OPTIONS[name]
        description, default = get_description(fields[name]), fields[name].default
        suffix = "" if default is None else f" (default: {default})"
        help_text = description[0].lower() + description[1:].removesuffix(".") + suffix
        parser.add_argument(flag, dest=name, metavar=metavar, help=help_text)


def _add_config_sources(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="a TOML file in the format that `config` prints"
    )
    parser.add_argument(
        "--set",
        dest="assignments",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="override any config key, such as n_envs=64; repeatable",
    )


def _add_run_options(parser: argparse.ArgumentParser) -> None:
    _add_config_sources(parser)
    _add_config_options(parser, "deck", "opponent_deck", "start_from", "seed", "device", "threads")


def _add_match_options(
    parser: argparse.ArgumentParser, default_game_count: int, games_help: str
) -> None:
    parser.add_argument("bot", metavar="BOT", help=_BOT_HELP)
    parser.add_argument(
        "--games",
        type=int,
        default=default_game_count,
        metavar="N",
        help=f"{games_help}, half as Blue and half as Red (default: %(default)s)",
    )
    parser.add_argument(
        "--seed",
        type=int,
        default=0,
        metavar="N",
        help="the random seed for the battles and the bots' actions (default: %(default)s)",
    )


def _add_train_options(parser: argparse.ArgumentParser) -> None:
    _add_run_options(parser)
    _add_config_options(parser, "out", "minutes", "steps")
    parser.add_argument(
        "--fresh", action="store_true", help="start a new run in a new directory, and do not resume"
    )
    parser.add_argument("--no-viser", action="store_true", help="do not stream to royaleviser")


def _add_doctor_options(parser: argparse.ArgumentParser) -> None:
    _add_run_options(parser)
    _add_config_options(parser, "out")


def _add_bench_options(parser: argparse.ArgumentParser) -> None:
    _add_run_options(parser)
    parser.add_argument(
        "--seconds",
        type=_parse_positive_float,
        default=30,
        metavar="S",
        help="the training time per observation builder (default: %(default)s)",
    )
    parser.add_argument(
        "--trunk",
        choices=commands.OBS_BUILDERS_BY_TRUNK,
        help="the observation builder to measure (default: the configured builder, or all three)",
    )


def _add_eval_options(parser: argparse.ArgumentParser) -> None:
    _add_match_options(parser, 200, "the number of battles")
    parser.add_argument(
        "--against", default="random", metavar="BOT", help="the opponent (default: %(default)s)"
    )
    parser.add_argument("--deck", help=f"{_DECK_HELP} (default: the bot's training deck)")
    _add_config_options(parser, "opponent_deck")
    parser.add_argument(
        "--config",
        type=Path,
        metavar="FILE",
        help="use the env of this config file, including its custom components",
    )
    parser.add_argument("--json", action="store_true", help="print the result as a JSON object")


def _add_matchups_options(parser: argparse.ArgumentParser) -> None:
    _add_match_options(parser, 100, "the number of battles per pair of decks")
    parser.add_argument(
        "--decks",
        nargs="+",
        metavar="DECK",
        help=f"the decks to compare, each {_DECK_HELP} (default: all named decks)",
    )
    parser.add_argument(
        "-o",
        "--out",
        type=Path,
        default="matchups.svg",
        metavar="FILE",
        help="the SVG file to write (default: %(default)s)",
    )


def _add_report_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_directory", type=Path, metavar="DIR", help="the run directory")
    parser.add_argument(
        "-o",
        "--out",
        type=Path,
        metavar="FILE",
        help="the HTML file to write (default: DIR/report.html)",
    )


def _add_config_command_options(parser: argparse.ArgumentParser) -> None:
    _add_config_sources(parser)
    parser.add_argument(
        "-o",
        "--out",
        dest="output_path",
        type=Path,
        metavar="FILE",
        help="write the config to this new file, as UTF-8",
    )


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="royalelearn",
        description="Train Clash Royale bots.",
        epilog="Start with `royalelearn train`. Run `royalelearn COMMAND --help` for its options.",
    )
    subparsers = parser.add_subparsers(required=True, title="commands")

    def add_command(
        name: str,
        run_command: Callable[[argparse.Namespace], None],
        add_options: Callable[[argparse.ArgumentParser], None],
        description: str,
    ) -> None:
        subparser = subparsers.add_parser(name, help=description, description=description)
        subparser.set_defaults(run_command=run_command)
        add_options(subparser)

    add_command(
        "train",
        commands.run_training,
        _add_train_options,
        "train a new bot or resume a run, then evaluate the bot",
    )
    add_command(
        "doctor",
        commands.run_doctor,
        _add_doctor_options,
        "run the preflight checks of the env and the machine, which train also runs",
    )
    add_command(
        "bench",
        commands.run_benchmark,
        _add_bench_options,
        "measure the training throughput of each observation builder, without saving a run",
    )
    add_command(
        "eval",
        commands.run_evaluation,
        _add_eval_options,
        "evaluate one bot against another over full battles",
    )
    add_command(
        "matchups",
        commands.run_matchups,
        _add_matchups_options,
        "compare decks pairwise, with one bot playing both teams",
    )
    add_command(
        "report",
        commands.run_report,
        _add_report_options,
        "write an HTML report of a run's metrics, ratings, card placements and drills",
    )
    add_command(
        "config",
        commands.write_config,
        _add_config_command_options,
        "print a config file with every key and its default",
    )
    return parser


def main(argv: list[str] | None = None) -> None:
    """Runs the subcommand in `argv`, whose default is `sys.argv[1:]`.

    Raises:
        SystemExit: The input is invalid, or a signal stopped the command.
    """
    args = _create_parser().parse_args(argv)
    # A command may add its config file's directory to `sys.path`, which is restored afterwards.
    original_sys_path = sys.path.copy()
    try:
        with (
            exit_on_input_error(ValueError, TypeError, OSError, RuntimeError),
            limit_openmp_spinning(),
        ):
            args.run_command(args)
    except KeyboardInterrupt:
        sys.exit(_SIGINT_EXIT_STATUS)
    finally:
        sys.path[:] = original_sys_path
