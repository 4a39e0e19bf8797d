"""Drills: short scripted scenarios for scoring a player or for training one skill."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from royalegym.core.component import Indices
from royalegym.core.parameters import parse_integer
from royalegym.decks.sampling import resolve_deck
from royalegym.decks.traits import DeckTraits
from royalegym.drills.catalogue import DRILLS, DrillSelection, resolve_drills
from royalegym.drills.position import (
    Drill,
    Levels,
    build_hand_deck,
    build_position,
    get_scripted_traits,
)
from royalegym.env import EnvFactory
from royalegym.env.batch.game_batch import EpisodeStart, GameBatch
from royalegym.env.opponent_interface import Player
from royalegym.env.opponent_runner import Seating
from royalegym.env.search import require_rust_engine
from royalegym.env.vector import EnvFn, make_games
from royalegym.evaluation import run_episodes
from royalegym.plugins import find_opponent
from royalegym.protocol import AGENTS, CardInfo, Deck, Frames, normalize_name, parse_team
from royalegym.snapshot import Snapshot
from royalegym.state_mutator import DefaultStateMutator, StateMutator
from royalesim import read_deck
from royalesim.validation import validate_integer

__all__ = ["DRILLS", "Drill", "DrillResult", "DrillStateMutator", "run_drills"]

_MAX_TRIES = 1024
_LEVEL_PARAMETERS = ("levels", "tower_levels")


class DrillResult(NamedTuple):
    """A player's mean results over one drill's episodes. Damage is in tower hitpoints."""

    name: str
    damage_taken: float
    damage_dealt: float
    elixir_spent: float
    idle_damage_taken: float
    """The baseline tower damage that the player's team takes in the drill if it plays no card."""
    idle_damage_dealt: float
    """The baseline tower damage that the player's team deals in the drill if it plays no card."""


class DrillStateMutator(StateMutator):
    """Starts each episode from a random drill (a scripted scenario), limited to its `seconds`.

    Args:
        drills: The drills to sample from, as names or `Drill` objects. None means all of `DRILLS`.
        deck: The practising team's deck, which is shuffled, or "random". With None, the team holds
            the drill's `hand`.
        seat: The team that practises the drill: "blue", "red", or "either" for a random one.

    Raises:
        ValueError: If `drills` is empty or has an unknown name, or `seat` is not a team.
    """

    def __init__(
        self, drills: DrillSelection = None, deck: Deck | None = None, seat: int | str = "blue"
    ) -> None:
        # Stores each constructor argument under its own name, which is where `config()` reads it.
        self.drills = list(drills) if isinstance(drills, Iterator) else drills
        self.seat = seat
        self._drills = resolve_drills(self.drills)
        self._team = None if normalize_name(str(seat)) == "either" else parse_team(seat)
        self.deck = deck
        self._levels = Levels()

    def deck_traits(self, cards: Sequence[CardInfo]) -> DeckTraits:
        """Returns the optional features, such as heroes, in all the drills' decks and units."""
        traits = [get_scripted_traits(drill, cards) for drill in self._drills]
        if self.deck is None:
            traits += [
                DeckTraits.from_loadout(build_hand_deck(drill, cards), cards)
                for drill in self._drills
            ]
        else:
            traits.append(DefaultStateMutator([self.deck] * 2).deck_traits(cards))
        return DeckTraits.union(traits)

    def build(self, rng: Generator, cards: Sequence[CardInfo]) -> Snapshot:
        """Samples a drill (a scripted scenario), and returns its initial battle state."""
        drill = self._drills[rng.integers(len(self._drills))]
        team = int(rng.integers(2)) if self._team is None else self._team
        deck = None if self.deck is None else read_deck(resolve_deck(self.deck, rng, cards), cards)
        return build_position(drill, team, deck, self._levels, rng, cards)


def run_drills(
    player: Player,
    env_fn: EnvFn | None = None,
    *,
    drills: DrillSelection = None,
    deck: Deck | None = None,
    tries: int = 8,
    seed: int = 0,
) -> list[DrillResult]:
    """Scores `player` in each drill. The enemy plays nothing after the drill's scripted plays.

    Args:
        player: An opponent, an opponent's name, or a function `fn(obs)`.
        env_fn: A function that creates the env of one game, which must use a `RustEngine`.
        drills: The drills to run, as names or `Drill` objects. None means all of `DRILLS`.
        deck: The player's deck, which is shuffled for each try. None means each drill's `hand`.
        tries: The number of episodes per drill, up to 1024. The player alternates between teams.
        seed: The seed of the initial battle states and of the player.

    Raises:
        ValueError: If a name is unknown, a number is out of range, or a `Drill` is invalid.
        TypeError: If the env's engine is not a `RustEngine`.

    >>> (result,) = run_drills("noop", drills="Hog at the bridge", tries=1)
    >>> result.damage_taken == result.idle_damage_taken > 1000
    True
    """
    selected, seed = resolve_drills(drills), validate_integer(seed, "seed", 0, 2**64)
    env_fn = env_fn or EnvFactory(state_mutator=DrillStateMutator(selected, deck))
    games, envs = make_games(parse_integer(tries, "tries", 1, _MAX_TRIES), env_fn)
    try:
        return _score_drills(player, games, selected, deck, seed)
    finally:
        for env in envs:
            env.close()


def _score_drills(
    player: Player, games: GameBatch, drills: Sequence[Drill], deck: Deck | None, seed: int
) -> list[DrillResult]:
    components = games.components[0]
    levels = Levels(*(getattr(components.state_mutator, key, None) for key in _LEVEL_PARAMETERS))
    cards, rng = require_rust_engine(components.engine).cards(), np.random.default_rng(seed)
    teams = np.arange(len(games)) % 2
    seating, idle_seating = (Seating(find_opponent(spec), games) for spec in (player, "noop"))
    results = []
    for drill in drills:
        mutators = [DrillStateMutator(drill, deck, agent) for agent in AGENTS]
        for mutator in mutators:
            mutator._levels = levels
        starts = [EpisodeStart(seed, mutators[team].build(rng, cards)) for team in teams.tolist()]
        means = _measure_episodes(games, starts, seating, teams, rng)
        idle_means = _measure_episodes(games, starts, idle_seating, teams, rng)
        results.append(DrillResult(drill.name, *means, *idle_means[:2]))
    return results


def _measure_episodes(
    games: GameBatch, starts: list[EpisodeStart], seating: Seating, teams: Indices, rng: Generator
) -> list[float]:
    """Returns the mean damage taken, damage dealt and elixir spent by `teams[game]` per episode."""
    totals = np.zeros((len(starts), 3))
    own_and_enemy = np.arange(len(starts))[:, None], np.column_stack([teams, 1 - teams])

    def accumulate_totals(previous: Frames, current: Frames, running: Indices) -> None:
        damage = (previous.players["tower_hp"] - current.players["tower_hp"]).sum(axis=2)
        ledger = current.ledger
        player_teams = teams[ledger["game"]]
        is_own, is_cost = ledger["team"] == player_teams, ledger["elixir_milli"] < 0
        costs = ledger[is_own & is_cost]
        cost_elixir = -costs["elixir_milli"] / 1000
        spent = np.bincount(costs["game"], cost_elixir, len(starts))
        team_damage = damage[own_and_enemy]
        step_totals = np.column_stack([team_damage, spent])
        totals[running] += step_totals[running]

    run_episodes(games, starts, [(seating, teams)], rng, accumulate_totals)
    means: list[float] = totals.mean(axis=0).tolist()
    return means
