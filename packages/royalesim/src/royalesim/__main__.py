"""The command line: `python -m royalesim run FILE` and `python -m royalesim cards [NAME]`."""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from royalesim.figures import get_card_stats
from royalesim.ruleset import Ruleset
from royalesim.scenario import read_scenarios


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m royalesim", description="The battle engine.")
    commands = parser.add_subparsers(required=True, title="commands")
    description = "run each scenario in a file, and print one line of JSON per scenario"
    run = commands.add_parser("run", help=description, description=description)
    run.set_defaults(handler=_run_scenarios)
    run.add_argument("file", type=Path, help="one JSON scenario per line")
    run.add_argument(
        "--every", type=int, default=0, metavar="N", help="include the board every N ticks"
    )

    description = "list the cards and tower troops, or print one card's stats"
    cards = commands.add_parser("cards", help=description, description=description)
    cards.set_defaults(handler=_describe_cards)
    cards.add_argument("name", nargs="*", help='an id, or a name such as "evo knight"')
    cards.add_argument("--level", type=int, default=11, help="from 1 to 16 (default: 11)")
    for command in (run, cards):
        command.add_argument(
            "--data",
            type=Path,
            metavar="DIR",
            help="a directory of TOML files that patch the standard rules",
        )
    return parser


def _run_scenarios(args: argparse.Namespace, ruleset: Ruleset) -> Iterator[str]:
    if args.every < 0:
        raise ValueError(f"--every is {args.every}, but must be a positive number of ticks.")
    for scenario in list(read_scenarios(args.file, ruleset)):
        yield json.dumps(scenario.run(args.every, ruleset))


def _list_cards(ruleset: Ruleset) -> Iterator[str]:
    yield f"{'id':>3}  {'name':18}{'title':20}{'kind':10}elixir  forms"
    for card in ruleset.cards:
        forms = [] if card.evo_cycle is None else [f"evolution (cycle {card.evo_cycle})"]
        if card.button:
            forms.append(f"{'hero' if card.hero else 'champion'} (button {card.button.elixir})")
        row = f"{card.card_id:3}  {card.name:18}{card.title:20}{(card.card_kind or '').lower():10}"
        yield f"{row}{card.elixir:6}  {', '.join(forms)}".rstrip()
    for troop in ruleset.tower_troops:
        yield f"{troop.troop_id:3}  {troop.name:18}{troop.title:20}tower troop"


def _describe_cards(args: argparse.Namespace, ruleset: Ruleset) -> Iterator[str]:
    if not args.name:
        yield from _list_cards(ruleset)
        return
    query = " ".join(args.name)
    stats = get_card_stats(ruleset, int(query) if query.isdecimal() else query, args.level)
    yield f"At level {args.level}:"
    for key, entry in stats.items():
        yield f"\n{key}"
        scripts = {f"on.{trigger}": script for trigger, script in entry.get("on", {}).items()}
        for name, value in (entry | scripts).items():
            if name != "on":
                is_script = name == "play" or name in scripts
                yield from (
                    f"  {name:18}{_format_value(item)}"
                    for item in (value if is_script else [value])
                )


def _format_value(value: object) -> str:
    if not isinstance(value, dict):
        return str(value)
    parts = (
        f"{key} ({_format_value(item)})" if isinstance(item, dict) else f"{key} {item}"
        for key, item in value.items()
    )
    return ", ".join(parts)


def main() -> None:
    args = _build_parser().parse_args()
    try:
        for line in args.handler(args, Ruleset(args.data)):
            print(line, flush=True)
    except BrokenPipeError:
        # The reading process (such as `head`) closed the pipe. Redirect stdout, or the flush at
        # interpreter exit would raise BrokenPipeError again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
