"""The `royaleviser` command line."""

import argparse
import copy
import math
import re
import tomllib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

import pygame

from royalegym import RustEngine, named_bots
from royalegym.core.errors import exit_on_input_error
from royalegym.env.defaults import resolve_engine
from royalegym.protocol import BLUE, RED, Engine
from royalegym.viser import messages
from royaleviser.app.viewer import MAX_SPEED, MIN_SPEED, Viewer, ViewerOptions
from royaleviser.app.window import Geometry, open_window, run_event_loop
from royaleviser.model.engines import create_bot_engine
from royaleviser.rendering.frame import save_png
from royaleviser.rendering.layout import DEFAULT_SCALE, SCALES, get_window_size
from royaleviser.scene import View
from royaleviser.sources.base import Source
from royaleviser.sources.files import DirectorySource, open_source
from royaleviser.sources.human_game import HumanGame
from royaleviser.sources.stream import StreamSource

_DEFAULT_ADDRESS = f"{messages.HOST}:{messages.PORT}"
_TEAMS_BY_NAME = {"local": BLUE, "0": BLUE, "blue": BLUE, "1": RED, "red": RED}
_STANDARD_RULES = "standard"
_MAX_WINDOW_SIDE = 8192
_STREAM_SHOT_SECONDS = 5.0
_NEW_BATTLE_OPTIONS = (
    "deck",
    "opponent_deck",
    "tower_troop",
    "opponent_tower_troop",
    "seed",
    "command_delay_ticks",
)
_EXAMPLES = """examples:
  royaleviser                       watch `royalelearn train` while it runs
  royaleviser runs/starter-seed0    watch that run's newest replay
  royaleviser --play --opponent pretrained --deck hog-cycle
"""
_NO_DISPLAY_MESSAGE = (
    "There is no display to open a window on. Make a web page of a replay with "
    "`python -m royalegym.render TRACE -o battle.html`, or a screenshot with --shot."
)


def _make_range_parser(
    number_type: type[float], minimum: float, maximum: float
) -> Callable[[str], float]:
    """Returns an argparse `type` that parses a `number_type` from `minimum` to `maximum`."""

    def parse_number(text: str) -> float:
        with suppress(ValueError, ArithmeticError):
            # A Decimal keeps every digit of a large seed, and accepts "750.0" for an integer.
            number = Decimal(text)
            if minimum <= number <= maximum and (number_type is float or number % 1 == 0):
                return number_type(number)
        type_name = "an integer" if number_type is int else "a number"
        raise argparse.ArgumentTypeError(
            f"{text!r} is not {type_name} from {minimum:g} to {maximum:g}"
        )

    return parse_number


def _parse_geometry(text: str) -> Geometry:
    match = re.fullmatch(
        r"(\d{3,4})x(\d{3,4})(?:([+-]\d{1,5})([+-]\d{1,5}))?", text.strip().lower()
    )
    if not match or max(size := (int(match[1]), int(match[2]))) > _MAX_WINDOW_SIDE:
        raise argparse.ArgumentTypeError(
            f"{text!r} must be WxH or WxH+X+Y, such as 1060x852+0+0, "
            f"with sides of 100 to {_MAX_WINDOW_SIDE} pixels"
        )
    return Geometry(size, (int(match[3]), int(match[4])) if match[3] else None)


def _parse_override(text: str) -> tuple[str, Any]:
    key, _, value = text.partition("=")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not KEY=VALUE with a TOML value, such as card.Knight.elixir=2"
        ) from None


def _create_requested_engine(args: argparse.Namespace) -> Engine | None:
    if args.calibration is None and args.override is None:
        return None
    directory = None if args.calibration == _STANDARD_RULES else args.calibration
    return RustEngine(directory, calibration_overrides=dict(args.override or ()))


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="royaleviser",
        usage="%(prog)s [source | --stream [HOST:PORT] | --play] [options]",
        description="Watch a replay or a live run, or play a bot. The window lists the keys.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add_source_argument = parser.add_mutually_exclusive_group().add_argument
    add_source_argument(
        "source",
        nargs="?",
        help="a trace file, or a run or other directory to use its newest trace",
    )
    add_source_argument(
        "--stream",
        nargs="?",
        const=_DEFAULT_ADDRESS,
        metavar="HOST:PORT",
        help=f"watch a live run (the default, at {_DEFAULT_ADDRESS})",
    )
    add_source_argument("--play", action="store_true", help="play against a bot")

    add_argument = parser.add_argument_group("bots").add_argument
    add_argument(
        "--opponent",
        metavar="NAME_OR_RUN",
        help=f"{', '.join(dict(named_bots()))}, pretrained, "
        "or a run's name or directory (default: the run being watched, or random)",
    )
    add_argument(
        "--save", type=Path, metavar="TRACE", help="save the battle that you play to this file"
    )
    add_argument(
        "--bot", metavar="RUN", help="show this bot's action probabilities and value estimate"
    )

    add_argument = parser.add_argument_group("a new battle, with --play").add_argument
    add_argument(
        "--deck",
        help="a deck's name, eight cards such as 'Evo Knight, Hero Musketeer, ...', "
        "a share link, random or random-forms (default: the bot's deck, or starter)",
    )
    add_argument(
        "--opponent-deck",
        metavar="DECK",
        help="the bot's deck (default: its training deck, or your deck)",
    )
    add_argument(
        "--tower-troop",
        metavar="NAME",
        help="your tower troop, such as Cannoneer (default: your deck's)",
    )
    add_argument(
        "--opponent-tower-troop", metavar="NAME", help="the bot's tower troop (default: its deck's)"
    )
    add_argument(
        "--seed",
        type=_make_range_parser(int, 0, 2**63),
        help="the random seed for the shuffle and the bot",
    )
    add_argument(
        "--command-delay-ticks",
        type=_make_range_parser(int, 0, 1e6),
        metavar="N",
        help="ticks between a command and its execution (default: the bot's, or 0)",
    )

    add_argument = parser.add_argument_group(
        "rules (default: the recorded ones, or the bot's)"
    ).add_argument
    add_argument(
        "--calibration", metavar="DIRECTORY", help=f"a directory of card data, or {_STANDARD_RULES}"
    )
    add_argument(
        "--override",
        type=_parse_override,
        action="append",
        metavar="KEY=VALUE",
        help="override a stat, such as card.Knight.elixir=2; repeatable",
    )

    add_argument = parser.add_argument_group("watching").add_argument
    add_argument(
        "--learning",
        metavar="HOST:PORT",
        help="the address of a second publisher that sends training metrics",
    )
    add_argument("--compare", metavar="SOURCE", help="draw a second battle over the first")
    add_argument(
        "--tolerance",
        type=_make_range_parser(float, 0, 1e6),
        default=0,
        metavar="MILLITILES",
        help="the position difference that --compare ignores (default: 0)",
    )
    add_argument(
        "--seat",
        type=str.lower,
        choices=_TEAMS_BY_NAME,
        default="local",
        help="the team at the bottom of the board",
    )
    add_argument(
        "--speed",
        type=_make_range_parser(float, MIN_SPEED, MAX_SPEED),
        default=1.0,
        help="the playback speed, from 0.25 to 8 (default: 1)",
    )
    add_argument(
        "--start-tick",
        type=_make_range_parser(int, 0, 1e6),
        default=0,
        metavar="T",
        help="start at this tick (20 ticks per second)",
    )

    add_argument = parser.add_argument_group("window").add_argument
    add_argument(
        "--scale",
        type=_make_range_parser(int, SCALES[0], SCALES[-1]),
        help="pixels per tile (default: 24)",
    )
    add_argument(
        "--geometry", type=_parse_geometry, metavar="WxH+X+Y", help="the window's size and position"
    )
    add_argument(
        "--seconds",
        type=_make_range_parser(float, 0, 1e9),
        metavar="N",
        help="quit after N seconds",
    )
    add_argument(
        "--shot", type=Path, metavar="PNG", help="save a screenshot on exit; needs no display"
    )
    return parser


def _create_viewer(args: argparse.Namespace, exit_stack: ExitStack) -> Viewer:
    if args.source:
        source = exit_stack.enter_context(open_source(args.source))
    elif args.play:
        source = Source()
    else:
        address = messages.parse_address(args.stream or _DEFAULT_ADDRESS, "--stream")
        metrics_address = args.learning and messages.parse_address(args.learning, "--learning")
        source = exit_stack.enter_context(StreamSource(address, metrics_address))
    is_run = isinstance(source, DirectorySource) and source.is_run
    options = ViewerOptions(args.opponent or (args.source if is_run else "random"), args.bot)
    options.compare = args.compare and exit_stack.enter_context(open_source(args.compare))
    options.tolerance, options.save = args.tolerance, args.save
    options.engine = _create_requested_engine(args)
    viewer = Viewer(source, View(_TEAMS_BY_NAME[args.seat], mind=bool(args.bot)), options)
    viewer.speed = args.speed
    viewer.seek(args.start_tick)
    if args.bot:
        viewer.load_inspected_bot()
    if args.opponent or args.play:
        bot = viewer.find_bot(options.opponent)
    if args.play:
        engine = copy.deepcopy(options.engine) or create_bot_engine(bot)
        if args.command_delay_ticks is not None:
            engine = resolve_engine(engine, args.command_delay_ticks)
        training_deck = getattr(bot, "deck", None)
        human_deck = args.deck or training_deck or "starter"
        decks = [human_deck, args.opponent_deck or training_deck or human_deck]
        troops = args.tower_troop, args.opponent_tower_troop
        viewer.set_source(
            HumanGame.start(
                engine, viewer.view.seat, bot, options.opponent, decks, args.seed, troops
            )
        )
    return viewer


def _validate_arguments(args: argparse.Namespace) -> None:
    for name in () if args.play else _NEW_BATTLE_OPTIONS:
        if getattr(args, name) is not None:
            raise ValueError(
                f"--{name.replace('_', '-')} applies only to a new battle. Add --play."
            )
    if args.learning and (args.source or args.play):
        raise ValueError(f"--learning {args.learning} requires a live run. Use it with --stream.")
    for path in filter(None, (args.shot, args.save)):
        if path.is_dir() or not path.absolute().parent.is_dir():
            raise ValueError(
                f"The output file {path} cannot be written. "
                "Pass a file path in an existing directory."
            )
    trace_paths = filter(None, (args.source, args.compare, args.save))
    if args.shot and args.shot.resolve() in [Path(path).resolve() for path in trace_paths]:
        raise ValueError(f"--shot is {args.shot}, which would overwrite a trace. Pass a .png path.")


def _run_viewer(args: argparse.Namespace, exit_stack: ExitStack) -> None:
    _validate_arguments(args)
    viewer = _create_viewer(args, exit_stack)
    seconds = math.inf if args.seconds is None else args.seconds
    if window := open_window(args.scale, args.geometry):
        exit_stack.callback(pygame.display.quit)
        exit_stack.callback(window.destroy)
    elif not args.shot:
        raise ValueError(_NO_DISPLAY_MESSAGE)
    elif args.seconds is None:
        seconds = 0 if viewer.source.timeline else _STREAM_SHOT_SECONDS
    exit_stack.callback(viewer.save_human_game)
    size = args.geometry.size if args.geometry else get_window_size(args.scale or DEFAULT_SCALE)
    last_frame = run_event_loop(viewer, window, pygame.Surface(size), seconds)
    if args.shot:
        save_png(last_frame, args.shot)


def main(argv: list[str] | None = None) -> None:
    """Runs the viewer with the arguments `argv`. Exits with a message on invalid input."""
    args = _build_parser().parse_args(argv)
    with (
        exit_on_input_error(ValueError, OSError),
        suppress(KeyboardInterrupt),
        ExitStack() as exit_stack,
    ):
        _run_viewer(args, exit_stack)
