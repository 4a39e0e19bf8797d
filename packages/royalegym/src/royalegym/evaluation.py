"""Plays battles between opponents, and summarizes the results."""

import copy
import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from royalegym.core.component import Indices
from royalegym.core.file_io import PathLike
from royalegym.core.seeding import create_generator, derive_seeds
from royalegym.env import ClashParallelEnv
from royalegym.env.batch.game_batch import EpisodeStart, GameBatch
from royalegym.env.opponent_interface import Player
from royalegym.env.opponent_runner import Seating, is_batch_opponent
from royalegym.env.team_swap import (
    DECK_SAMPLE_COUNT,
    assigns_decks_by_team,
    has_fixed_decks,
    try_copy_mutator,
)
from royalegym.env.vector import EnvFn, make_games
from royalegym.plugins import find_opponent
from royalegym.protocol import AGENTS, BLUE, RED, Frames, Winner
from royalegym.replay import ReplayRecorder, save_trace
from royalesim.validation import validate_integer

_MAX_BATCH_SIZE = 256
_MAX_GAMES = 10_000_000
_PLAYER_STREAM, _BATTLE_STREAM, _DECK_SAMPLE_STREAM = range(3)


class Battle(NamedTuple):
    """The outcome of one battle. `crowns` is (Blue's, Red's), and `ticks` is the final tick."""

    winner: Winner
    """The winner, or `Winner.NONE` if the episode ended before the battle did."""
    crowns: tuple[int, int]
    ticks: int
    path: Path | None = None
    """The path of the battle's replay file, or None if no replay was saved."""


@dataclass(frozen=True)
class SeatResult:
    """The results of player `a` of `evaluate` in the games that it played as the team `seat`."""

    seat: str
    wins: int
    losses: int
    draws: int
    undecided: int


@dataclass(frozen=True)
class MatchResult:
    """The results of `evaluate(a, b)`, from the point of view of the first player, `a`.

    A game is `undecided` if its episode ended before the battle did. All rates exclude such games.
    """

    games: int
    wins: int
    losses: int
    draws: int
    undecided: int
    by_seat: tuple[SeatResult, ...]
    mean_ticks: float
    mean_crown_margin: float
    confidence: float = 0.95
    names: tuple[str, str] = ("A", "B")
    meta: dict[str, Any] = field(default_factory=dict)

    @property
    def decided(self) -> int:
        """The number of games that had a winner."""
        return self.wins + self.losses

    @property
    def win_rate(self) -> float:
        """The fraction of the decided games that the first player won, or 0.5 if there are none."""
        return self.wins / self.decided if self.decided else 0.5

    @property
    def score_rate(self) -> float:
        """The first player's mean score in the finished games, where a draw scores 0.5."""
        return _compute_score_rate(self)

    @property
    def interval(self) -> tuple[float, float]:
        """The Wilson confidence interval of `score_rate`, at the level `confidence`."""
        count, rate = self.games - self.undecided, self.score_rate
        if not count:
            return 0.0, 1.0
        z = NormalDist().inv_cdf((1 + self.confidence) / 2)
        center = (count * rate + z * z / 2) / (count + z * z)
        margin = z * (count * rate * (1 - rate) + z * z / 4) ** 0.5 / (count + z * z)
        return max(min(center - margin, rate), 0.0), min(max(center + margin, rate), 1.0)

    @property
    def better(self) -> str | None:
        """The name of the stronger player, or None if `interval` contains 0.5."""
        low, high = self.interval
        return self.names[0] if low > 0.5 else self.names[1] if high < 0.5 else None

    @property
    def seat_gap(self) -> float:
        """The first player's score rate as Blue minus its score rate as Red."""
        return _compute_score_rate(self.by_seat[BLUE]) - _compute_score_rate(self.by_seat[RED])

    def summary(self) -> str:
        """Returns one line with the score rate, its interval and the counts of each outcome."""
        low, high = self.interval
        undecided = f", {self.undecided} cut short" if self.undecided else ""
        return (
            f"{self.names[0]} against {self.names[1]}: score {self.score_rate:.3f} "
            f"({self.confidence:.0%} interval {low:.3f} to {high:.3f}) over {self.games} games: "
            f"{self.wins} won, {self.losses} lost, {self.draws} drawn{undecided}"
        )


def _compute_score_rate(result: MatchResult | SeatResult) -> float:
    finished_count = result.wins + result.losses + result.draws
    return (result.wins + result.draws / 2) / finished_count if finished_count else 0.5


def run_episodes(
    games: GameBatch,
    starts: Sequence[EpisodeStart],
    players: Sequence[tuple[Seating, Indices]],
    rng: Generator,
    on_step: Callable[[Frames, Frames, Indices], None] | None = None,
) -> list[Battle]:
    """Plays one episode from each of `starts` to its end, and returns the outcomes in that order.

    Args:
        games: The batch to reset and step. Episode `i` runs in game `i`. Any games beyond
            `len(starts)` reuse those starts, get only no-ops, and are not reported.
        starts: The start of each episode.
        players: Pairs of a player and the teams that it controls, as an array of shape
            `[episode]`, or `[episode, 2]` for both teams. An uncontrolled team takes the no-op.
        rng: The random generator that the opponents share.
        on_step: A function that is called after each env step, with all games' state before the
            step, their state after it, and the indices of the episodes that were running before it.
    """
    games.reset({game: starts[game % len(starts)] for game in range(len(games))})
    running = np.arange(len(starts))
    assignments = [(seating, (2 * running + teams.T).T) for seating, teams in players]
    for seating, agents in assignments:
        seating.reset(agents.ravel())
    battles: dict[int, Battle] = {}
    while len(running):
        previous, actions = games.current.frames, np.zeros(2 * len(games), np.int64)
        for seating, agents in assignments:
            running_agents = agents[running].ravel()
            actions[running_agents] = seating.act(running_agents, rng)
        _, terminated, truncated = games.step(actions.reshape(-1, 2))
        if on_step is not None:
            on_step(previous, games.current.frames, running)
        has_ended = (terminated | truncated)[running]
        for game in running[has_ended].tolist():
            state = games.current.frames.state(game)
            crowns = state.players[BLUE].crowns, state.players[RED].crowns
            battles[game] = Battle(state.winner, crowns, state.tick)
        running = running[~has_ended]
    return [battles[game] for game in range(len(starts))]


def _create_seatings(first: Any, second: Any, games: GameBatch) -> tuple[Seating, Seating]:
    """Prepares two opponents to play in `games`. One object that plays both teams may be copied."""
    if second is first and not is_batch_opponent(first):
        second = copy.deepcopy(first)
    return Seating(first, games), Seating(second, games)


def play_battle(
    env: ClashParallelEnv,
    blue: Player,
    red: Player = "random",
    seed: int = 0,
    save_to: PathLike | None = None,
) -> Battle:
    """Resets `env`, plays one episode, and returns its outcome.

    Args:
        env: A standalone env.
        blue: Blue's player: an opponent, an opponent's name, or a function `fn(obs)`.
        red: Red's player, given like `blue`.
        seed: The seed of the battle and of the players.
        save_to: If given, the file to which the battle's replay trace is written.

    Raises:
        ValueError: If `env` belongs to a vector env, or a player's name is unknown.
    """
    if len(env.games) > 1:
        raise ValueError(
            f"env is one game of a vector env with {len(env.games)} games. "
            "Pass play_battle a standalone env, such as make_env()."
        )
    seed = validate_integer(seed, "seed", 0, 2**64)
    seatings = _create_seatings(find_opponent(blue), find_opponent(red), env.games)
    env.agents = []
    recorder = ReplayRecorder()
    with ExitStack() as cleanup:
        for seating in seatings:
            cleanup.callback(seating.leave)
        cleanup.callback(env.release_until_reset)
        if save_to is not None:
            env.games.add_listener(recorder)
            cleanup.callback(env.games.remove_listener, recorder)
        players = [(seating, np.array([team])) for team, seating in enumerate(seatings)]
        rng = create_generator(seed, _PLAYER_STREAM)
        (battle,) = run_episodes(env.games, [EpisodeStart(seed)], players, rng)
    if save_to is None or recorder.trace is None:
        return battle
    return battle._replace(path=save_trace(recorder.trace, save_to))


def _create_starts(env: ClashParallelEnv, seed: int, pair_count: int) -> list[EpisodeStart]:
    """Returns two episode starts per battle seed, so that each player is Blue once and Red once."""
    cards, rng = env.engine.cards(), create_generator(seed, _DECK_SAMPLE_STREAM)
    prebuilt_positions = {}
    if try_copy_mutator(env.state_mutator) is not None:
        swaps_decks = has_fixed_decks(env.state_mutator, env.engine, rng)
    else:
        # The mutator cannot be copied, and each `build` call may consume one of its start states.
        # The start states that are built to detect fixed decks are reused, so that none is skipped.
        for pair in range(min(pair_count, DECK_SAMPLE_COUNT)):
            prebuilt_positions[pair] = env.state_mutator.build(rng, cards)
        swaps_decks = assigns_decks_by_team(prebuilt_positions.values(), env.engine)
    starts = []
    for pair, battle_seed in enumerate(derive_seeds(seed, _BATTLE_STREAM, pair_count)):
        start = EpisodeStart(battle_seed, prebuilt_positions.get(pair))
        starts += [start, start._replace(swaps_decks=swaps_decks)]
    return starts


def evaluate(
    a: Player,
    b: Player,
    env_fn: EnvFn = ClashParallelEnv,
    *,
    games: int = 100,
    seed: int = 0,
    confidence: float = 0.95,
    names: tuple[str, str] = ("A", "B"),
) -> MatchResult:
    """Plays `a` against `b` in pairs of games that share a seed, with `a` as Blue and then as Red.

    If the env assigns different decks by team, `a` keeps Blue's deck and `b` keeps Red's. Randomly
    sampled decks stay with their teams, so that each player plays both decks of a pair.

    Two `BatchOpponent`s play up to 256 games at once. Any other opponent may keep state that a copy
    would not isolate, so its games are played sequentially.

    Args:
        a: The first player: an opponent, an opponent's name, or a function `fn(obs)`.
        b: The second player, given like `a`.
        env_fn: A function that creates the env of one game.
        games: The number of games, which is rounded up to an even number.
        seed: The seed of the battles and of the players.
        confidence: The level of `MatchResult.interval`, between 0 and 1.
        names: The names of `a` and `b` in the result.

    Raises:
        ValueError: If a number is out of range, or a player's name is unknown.

    >>> evaluate("push", "noop", games=4).score_rate
    1.0
    """
    pair_count = math.ceil(validate_integer(games, "games", 1, _MAX_GAMES) / 2)
    seed = validate_integer(seed, "seed", 0, 2**64)
    if not 0 < confidence < 1:
        raise ValueError(f"confidence is {confidence}, but must be between 0 and 1.")
    first, second = find_opponent(a), find_opponent(b)
    batch_size = 1
    if is_batch_opponent(first) and is_batch_opponent(second):
        batch_count = math.ceil(2 * pair_count / _MAX_BATCH_SIZE)
        batch_size = math.ceil(2 * pair_count / batch_count)
    batch, envs = make_games(batch_size, env_fn)
    rng, battles = create_generator(seed, _PLAYER_STREAM), list[Battle]()
    try:
        starts = _create_starts(envs[0], seed, pair_count)
        first_seating, second_seating = _create_seatings(first, second, batch)
        for offset in range(0, len(starts), batch_size):
            batch_starts = starts[offset : offset + batch_size]
            first_teams = (offset + np.arange(len(batch_starts))) % 2
            players = [(first_seating, first_teams), (second_seating, 1 - first_teams)]
            battles += run_episodes(batch, batch_starts, players, rng)
    finally:
        for env in envs:
            env.close()
    return _summarize_battles(battles, confidence, names, {"seed": seed, "env": envs[0].config()})


def _summarize_battles(
    battles: list[Battle], confidence: float, names: tuple[str, str], meta: dict[str, Any]
) -> MatchResult:
    """Counts the results of the first player, whose team in `battles[index]` is `index % 2`."""
    by_team = []
    for team, agent in enumerate(AGENTS):
        counts = Counter(battle.winner for battle in battles[team::2])
        outcomes = (Winner(team), Winner(1 - team), Winner.DRAW, Winner.NONE)
        by_team.append(SeatResult(agent, *(counts[outcome] for outcome in outcomes)))
    crown_margins = [
        battle.crowns[index % 2] - battle.crowns[1 - index % 2]
        for index, battle in enumerate(battles)
    ]
    return MatchResult(
        games=len(battles),
        wins=sum(result.wins for result in by_team),
        losses=sum(result.losses for result in by_team),
        draws=sum(result.draws for result in by_team),
        undecided=sum(result.undecided for result in by_team),
        by_seat=tuple(by_team),
        mean_ticks=float(np.mean([battle.ticks for battle in battles])),
        mean_crown_margin=float(np.mean(crown_margins)),
        confidence=confidence,
        names=names,
        meta=meta,
    )
