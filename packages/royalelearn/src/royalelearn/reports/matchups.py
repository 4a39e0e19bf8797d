"""Compares decks pairwise, with one player controlling both teams."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations, product
from typing import Any

import numpy as np
from numpy.random import Generator

from royalegym import DefaultStateMutator, MatchResult, Seating, Winner, read_deck
from royalegym.decks.sampling import parse_random_deck_mode
from royalegym.env.batch.game_batch import EpisodeStart, GameBatch
from royalegym.env.vector import make_games
from royalegym.evaluation import run_episodes
from royalegym.protocol import BLUE, RED, Deck, get_catalogue
from royalelearn.envs.factory import BuildEnv, get_short_deck_name
from royalelearn.reports.matchup_table import MatchupTable

MAX_DECK_COUNT, MAX_GAME_COUNT = 32, 10_000
_MAX_BATCH_SIZE = 256


def _play_battles(
    games: GameBatch, runner: Seating, deck_pairs: list[list[Deck]], rng: Generator
) -> list[Winner]:
    """Plays one battle per (Blue deck, Red deck) of `deck_pairs`, and returns the winners."""
    cards = games.components[0].engine.cards()
    setups = [DefaultStateMutator(pair).build(rng, cards) for pair in deck_pairs]
    seeds = rng.integers(2**62, size=len(games)).tolist()
    starts = list(map(EpisodeStart, seeds[: len(setups)], setups, strict=True))
    both_teams = np.tile([BLUE, RED], (len(starts), 1))
    return [battle.winner for battle in run_episodes(games, starts, [(runner, both_teams)], rng)]


def _create_match_result(outcome_counts: Counter[str]) -> MatchResult:
    counts = outcome_counts["win"], outcome_counts["loss"], outcome_counts["draw"]
    return MatchResult(sum(counts), *counts, 0, (), 0, 0)


def play_matchups(
    player: Any,
    decks: Sequence[Deck],
    build_env: BuildEnv,
    game_count: int,
    seed: int,
    player_name: str,
) -> MatchupTable:
    """Plays every pair of `decks`, with `player` controlling both teams.

    Args:
        player: An opponent, such as a trained policy.
        decks: From 2 to `MAX_DECK_COUNT` distinct decks.
        build_env: The function that creates one env.
        game_count: The battles per pair, rounded up to even, so that each deck is Blue in half.
        seed: The random seed for the battles and the player's actions.
        player_name: The name of `player` in the table's title.

    Raises:
        ValueError: A deck is invalid or repeated, or a count or `seed` is out of range.
    """
    cards = build_env().engine.cards()
    decks_by_name = {get_short_deck_name(deck, cards): deck for deck in decks}
    if not 2 <= len(decks_by_name) == len(decks) <= MAX_DECK_COUNT:
        raise ValueError(
            f"decks has {len(decks)} entries, {len(decks_by_name)} of them different. "
            f"Give 2 to {MAX_DECK_COUNT} different decks."
        )
    ranges = ("games", game_count, 1, MAX_GAME_COUNT), ("seed", seed, 0, 2**62)
    for parameter, value, minimum, maximum in ranges:
        if not minimum <= value <= maximum:
            raise ValueError(f"{parameter} is {value}, but must be from {minimum} to {maximum:,}.")
    games_per_team, rng = -(-game_count // 2), np.random.default_rng(seed)
    name_pairs = [
        pair[::direction] for pair, direction in product(combinations(decks_by_name, 2), (1, -1))
    ] * games_per_team
    games, _ = make_games(min(len(name_pairs), _MAX_BATCH_SIZE), build_env)
    runner = Seating(player, games)
    outcome_counts: dict[tuple[str, str | None], Counter[str]] = {}
    for start in range(0, len(name_pairs), len(games)):
        batch_pairs = name_pairs[start : start + len(games)]
        deck_pairs = [[decks_by_name[name] for name in pair] for pair in batch_pairs]
        winners = _play_battles(games, runner, deck_pairs, rng)
        for (pair, winner), team in product(zip(batch_pairs, winners, strict=True), (BLUE, RED)):
            outcome = "draw" if winner == Winner.DRAW else "win" if winner == team else "loss"
            for opposing_deck in (pair[1 - team], None):
                outcome_counts.setdefault((pair[team], opposing_deck), Counter())[outcome] += 1
    results = {key: _create_match_result(counts) for key, counts in outcome_counts.items()}
    ranked_names = sorted(decks_by_name, key=lambda name: -results[name, None].score_rate)
    title = (
        f"{player_name} on both sides, {2 * games_per_team} games per pair: "
        "the row's score against the column, with its 95% interval"
    )
    footnotes = [
        f"{name}: {', '.join(read_deck(decks_by_name[name], cards).names(cards))}"
        for name in ranked_names
        if not (name in get_catalogue(cards).named_decks or parse_random_deck_mode(name))
    ]
    return MatchupTable(ranked_names, results, title, footnotes)
