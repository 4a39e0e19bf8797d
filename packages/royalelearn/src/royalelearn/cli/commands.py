"""The implementations of the `royalelearn` subcommands.

Modules that import torch are imported inside the functions, so that `--help` and argument errors
do not wait several seconds for torch.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict, replace

from royalegym import EnvFactory, evaluate
from royalegym.core.file_io import write_atomically
from royalegym.plugins import find_opponent
from royalegym.protocol import get_catalogue
from royalelearn.cli.config_file import Config, EnvSection, format_config
from royalelearn.cli.overrides import apply_overrides, parse_assignment, parse_option
from royalelearn.console import create_console
from royalelearn.envs.evaluation_env import make_full_battle_env_factory
from royalelearn.envs.factory import BuildEnv, get_trained_decks, make_evaluation_env_factory
from royalelearn.reports.matchups import play_matchups
from royalelearn.settings import Settings
from royalelearn.storage.policy_lookup import load_initial_policy
from royalelearn.storage.run_directory import RUNS_DIRECTORY
from royalelearn.training.metrics import Metrics

if TYPE_CHECKING:
    from royalelearn.learner import Learner

_DEFAULT_MINUTES = 5.0
CONFIG_OPTIONS = {
    "deck": ("--deck", "DECK"),
    "opponent_deck": ("--opponent-deck", "DECK"),
    "start_from": ("--from", "BOT"),
    "seed": ("--seed", "N"),
    "device": ("--device", "DEVICE"),
    "threads": ("--threads", "N"),
    "out": ("--out", "DIR"),
    "minutes": ("--minutes", "M"),
    "steps": ("--steps", "N"),
}
"""The (flag, metavar) of each config key that has a dedicated command-line option."""
OBS_BUILDERS_BY_TRUNK = {
    "entity-set": "royalegym.EntitySetObsBuilder",
    "entity-list": "royalegym.EntityListObsBuilder",
    "spatial": "royalegym.SpatialObsBuilder",
}
"""The observation builder for each value of the `--trunk` option of `royalelearn bench`."""


def _load_config(args: argparse.Namespace) -> Config:
    """Loads the `--config` file, then applies options such as `--deck`, then each `--set`."""
    config = Config() if args.config is None else Config.load(args.config)
    options = {name: text for name in CONFIG_OPTIONS if (text := vars(args).get(name)) is not None}
    for name in ("deck", "opponent_deck"):
        if name in options and config.env.state_mutator is not None:
            raise ValueError(
                f"{args.config} has a state_mutator, which selects the decks. "
                f"Remove either state_mutator or {CONFIG_OPTIONS[name][0]}."
            )
    overrides = [parse_option(name, str(text)) for name, text in options.items()]
    overrides += map(parse_assignment, vars(args).get("assignments", ()))
    config = apply_overrides(config, overrides)
    if config.extra_component_modules:
        sys.path.append(str(args.config.absolute().parent if args.config else Path.cwd()))
    # Resetting one env reports an invalid deck or component before the slow import of torch.
    config.make_env_factory()().reset(seed=0)
    return config


def _resolve_env_and_settings(config: Config) -> tuple[EnvFactory, Settings]:
    """Returns the env factory and the settings of `config`.

    A `start_from` policy supplies the network sizes, and the default observation builder and action
    parser.
    """
    if config.run.start_from is None:
        return config.make_env_factory(), config.learner
    metadata = load_initial_policy(config.run.start_from)[0].metadata
    return config.make_env_factory(metadata.env), replace(config.learner, **metadata.network_sizes)


def _create_learner(config: Config, **options: Any) -> Learner:
    build_env, settings = _resolve_env_and_settings(config)
    from royalelearn.learner import Learner

    return Learner(build_env, start_from=config.run.start_from, **options, **asdict(settings))


def run_doctor(args: argparse.Namespace) -> None:
    """Prints the result of each preflight check. Raises `ValueError` if any check fails."""
    config = _load_config(args)
    from royalelearn.preflight import run_preflight_checks

    failed_names = []
    run_directory = Path(config.run.out or RUNS_DIRECTORY).expanduser()
    for result in run_preflight_checks(*_resolve_env_and_settings(config), run_directory):
        create_console().out(result)
        if not result.has_passed:
            failed_names.append(result.name)
    if failed_names:
        raise ValueError(
            f"These preflight checks failed: {', '.join(failed_names)}. Each cause is printed "
            "above."
        )


def run_training(args: argparse.Namespace) -> None:
    """Starts or resumes a run, and then evaluates the policy against the random opponent."""
    config = _load_config(args)
    learner = _create_learner(
        config,
        save_dir=config.run.out,
        resume=not args.fresh,
        viser=not args.no_viser,
        verbose=True,
    )
    is_rank_zero, directory = learner.process_group.is_rank_zero, learner.save_dir
    console = create_console(quiet=not is_rank_zero)
    status = f"Continuing from step {learner.steps:,}" if learner.steps else "Training a new bot"
    console.out(f"The checks passed. {status} in {directory}. Press Ctrl-C to save and stop.")
    if learner.viser is not None:
        console.out("To watch, run: royaleviser --stream {}:{}".format(*learner.viser.address))
    minutes = config.run.minutes or (None if config.run.steps else _DEFAULT_MINUTES)
    try:
        learner.learn(config.run.steps, minutes=minutes)
    except KeyboardInterrupt, SystemExit:
        change = f" with --out {directory} in place of --fresh" if args.fresh else ""
        console.out(
            f"Stopped. To resume from the last checkpoint in {directory}, "
            f"run the same command{change}."
        )
        raise
    if is_rank_zero:
        console.out(f"Saved in {directory}.")
        console.out(learner.evaluate("random").summary())


def run_benchmark(args: argparse.Namespace) -> None:
    """Prints the training throughput for each selected observation builder."""
    config = _load_config(args)
    if args.trunk:
        names = [args.trunk]
    elif config.env.obs_builder or config.run.start_from:
        names = ["configured builder"]
    else:
        names = list(OBS_BUILDERS_BY_TRUNK)
    for name in names:
        obs_builder = OBS_BUILDERS_BY_TRUNK.get(name, config.env.obs_builder)
        benchmark_config = replace(config, env=replace(config.env, obs_builder=obs_builder))
        history: list[Metrics] = []
        with tempfile.TemporaryDirectory() as run_directory:
            learner = _create_learner(benchmark_config, save_dir=run_directory)
            learner.learn(minutes=args.seconds / 60, on_update=history.append)
        if history:
            template = "{steps_per_s:,.0f} steps/s and {rows_per_s:,.0f} rows/s"
            time_fractions = [
                f"{fmean(metrics[key] for metrics in history):.0%} {key.removeprefix('time/')}"
                for key in history[-1]
                if key.startswith("time/")
            ]
            throughput = template.format_map(history[-1])
            print(f"{name}: {throughput}; {', '.join(time_fractions)}", flush=True)


def _get_trained_env_config(player: Any) -> dict[str, Any] | None:
    """Returns the training env's config, or `None` if `player` is not a trained policy."""
    # `getattr` is used because an `isinstance` check against the policy class would import torch,
    # even if both players are scripted.
    return getattr(getattr(player, "metadata", None), "env", None)


def _select_decks(
    env_config: dict[str, Any], player_index: int, deck: Any, opponent_deck: Any
) -> Any:
    """Returns the evaluation decks, or `None` to use the state mutator of `env_config`.

    `env_config` belongs to the first trained player, whose index is `player_index`.
    """
    if deck is not None:
        return deck if opponent_deck is None else [deck, opponent_deck]
    if (decks := get_trained_decks(env_config)) is None:
        if opponent_deck is None:
            return None
        raise ValueError(
            "--opponent-deck needs --deck, because the policy was not trained with a fixed deck."
        )
    if opponent_deck is not None:
        return [decks[0], opponent_deck]
    # Player 0 plays the first deck of the returned pair. If the trained policy is player 1, its two
    # training decks are swapped, so that the policy keeps its own deck.
    return decks[::-1] if player_index > 0 and decks[0] != decks[1] else None


def _select_evaluation_env(
    players: list[Any], deck: str | None, opponent_deck: str | None = None
) -> BuildEnv:
    """Returns a factory for the first trained player's env, or for the default env."""
    for player_index, player in enumerate(players):
        if (env_config := _get_trained_env_config(player)) is None:
            continue
        decks = _select_decks(env_config, player_index, deck, opponent_deck)
        try:
            return make_full_battle_env_factory(make_evaluation_env_factory(env_config, decks))
        except ValueError as error:
            if decks is not None:
                raise
            raise ValueError(
                f"The policy's training env cannot be rebuilt for evaluation: {error} "
                "Alternatively, pass --deck or --config."
            ) from None
    return Config(env=EnvSection(deck, opponent_deck)).make_env_factory()


def run_evaluation(args: argparse.Namespace) -> None:
    """Plays `args.bot` against `args.against`, and prints the score."""
    names = args.bot, args.against
    player, opponent = players = [find_opponent(name) for name in names]
    if args.config is None:
        build_env = _select_evaluation_env(players, args.deck, args.opponent_deck)
    else:
        build_env = make_full_battle_env_factory(_load_config(args).make_env_factory())
    env_config = build_env().config()
    for name, trained_config in zip(names, map(_get_trained_env_config, players), strict=True):
        if trained_config is None:
            continue
        for key in ("decision_ms", "calibration_digest"):
            if (trained_value := trained_config.get(key)) != env_config[key]:
                message = f"trained with {key} {trained_value}, but plays with {env_config[key]}"
                print(f"warning: {name} {message}.", file=sys.stderr)
    result = evaluate(player, opponent, build_env, games=args.games, seed=args.seed, names=names)
    keys = ("score_rate", "interval", "confidence", "games", "wins", "losses", "draws", "names")
    create_console().out(
        json.dumps({key: getattr(result, key) for key in keys}) if args.json else result.summary()
    )


def run_matchups(args: argparse.Namespace) -> None:
    """Plays every pair of decks, prints the score table, and writes the table as SVG."""
    output_path = args.out.expanduser()
    has_parent = output_path.absolute().parent.is_dir()
    if output_path.suffix.lower() != ".svg" or output_path.is_dir() or not has_parent:
        raise ValueError(f"--out is {output_path}. Give an .svg file in an existing directory.")
    player = find_opponent(args.bot)
    # Decks with heroes or champions need ability actions, so the env is built with the deck mode
    # "random-forms", which enables those actions.
    build_env = _select_evaluation_env([player], "random-forms")
    decks = args.decks or list(get_catalogue(build_env().engine.cards()).named_decks)
    table = play_matchups(player, decks, build_env, args.games, args.seed, args.bot)
    create_console().out(table.format_text())
    create_console().out(write_atomically(output_path, table.render_svg().encode()))


def run_report(args: argparse.Namespace) -> None:
    """Writes the HTML report of `args.run_directory`, and prints the report's path."""
    from royalelearn.reports.run_report import write_report

    create_console().out(write_report(args.run_directory, args.out))


def write_config(args: argparse.Namespace) -> None:
    """Prints the complete config as TOML, or writes it to the new file `args.output_path`."""
    text = format_config(_load_config(args))
    if args.output_path is None:
        print(text, end="")
        return
    output_path = args.output_path.expanduser()
    if output_path.exists():
        raise FileExistsError(f"{output_path} already exists. Delete it, or give -o another path.")
    create_console().out(write_atomically(output_path, text.encode()))
