"""State mutators, which choose each episode's initial state with the env's random generator."""

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, Self

import msgspec
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from royalegym.core.component import Component
from royalegym.core.file_io import PathLike
from royalegym.core.parameters import parse_elixir_milli, parse_integer, parse_number
from royalegym.decks.sampling import (
    MAX_CHAMPIONS,
    RANDOM,
    RANDOM_FORMS,
    get_random_deck_traits,
    parse_random_deck_mode,
    random_deck,
    random_loadout,
    resolve_deck,
)
from royalegym.decks.traits import DeckTraits
from royalegym.protocol import (
    BLUE,
    MAX_ELIXIR_MILLI,
    RED,
    CardInfo,
    Deck,
    MatchSetup,
    ShuffleMode,
    SpawnSpec,
    parse_team,
)
from royalegym.snapshot import Snapshot, load_snapshots, save_snapshots, to_snapshots
from royalesim import deck_ids, named_decks, read_deck
from royalesim.constants import TEAM_NAMES
from royalesim.decks import Loadout, expand_per_team, read_team_loadout
from royalesim.match_setup import Forms, TowerTroops
from royalesim.name_lookup import get_catalogue, get_tower_troops, tower_troop_id
from royalesim.validation import require_bool, validate_list

__all__ = [
    "MAX_CHAMPIONS", "STARTER_DECK", "DeckCurriculumStateMutator", "DefaultStateMutator",
    "MidGameStateMutator", "ScriptedBoardStateMutator", "Snapshot", "SnapshotStateMutator",
    "StateMutator", "WeightedStateMutator", "deck_ids", "load_snapshots",
    "named_decks", "random_deck", "random_loadout", "read_deck", "save_snapshots",
]  # fmt: skip

STARTER_DECK = tuple(named_decks()["starter"])
_TRAIT_SAMPLE_COUNT = 16
_CACHE_KEY_EXCLUDES = ("_sampled_traits", "_cards")

type _IntegerParser = Callable[[Any, str, int, int], int]
type Decks = Deck | Sequence[Deck]


def _make_setup(decks: Sequence[Loadout], shuffle: ShuffleMode, **fields: Any) -> MatchSetup:
    forms = [list(deck.forms) for deck in decks]
    tower_troops = [deck.tower_troop for deck in decks]
    return MatchSetup(
        [list(deck.cards) for deck in decks],
        shuffle,
        forms=forms if any(map(any, forms)) else None,
        tower_troops=tower_troops if any(tower_troops) else None,
        **fields,
    )


def _parse_pair(value: Sequence[int], name: str, layout: str) -> Sequence[int]:
    if isinstance(value, str) or np.shape(value) != (2,):
        raise ValueError(f"{name} is {value!r}, but must be {layout}.")
    return value


def _parse_range(
    value: Sequence[int], name: str, low: int, high: int, parse: _IntegerParser = parse_integer
) -> tuple[int, int]:
    first, last = _parse_pair(value, name, "(minimum, maximum)")
    minimum = parse(first, f"{name}[0]", low, high)
    return minimum, parse(last, f"{name}[1]", minimum, high)


def _parse_shuffle(shuffle: ShuffleMode | int | str) -> ShuffleMode:
    for mode in ShuffleMode:
        if str(shuffle).strip().upper() == mode.name or shuffle == mode:
            return mode
    names = ", ".join(repr(mode.name.lower()) for mode in ShuffleMode)
    raise ValueError(f"shuffle is {shuffle!r}, but must be a ShuffleMode or one of {names}.")


def _parse_integers(values: Any, name: str, parse: _IntegerParser = parse_integer) -> Any:
    """Converts each number of a nested list. `MatchSetup` validates shapes and ranges."""
    if values is None:
        return None
    if isinstance(values, list | tuple | np.ndarray):
        return [
            _parse_integers(item, f"{name}[{index}]", parse) for index, item in enumerate(values)
        ]
    return parse(values, name, -(2**31), 2**31 - 1)


def get_starter_deck(cards: Sequence[CardInfo]) -> tuple[str, ...]:
    """Returns the deck named "starter" in the catalogue `cards`, which a ruleset may redefine."""
    return tuple(get_catalogue(cards).named_decks["starter"])


def _normalize_weights(weights: Sequence[float], count: int) -> NDArray[np.float64]:
    values = np.array(weights, np.float64)
    if values.shape != (count,) or not ((values >= 0).all() and 0 < values.sum() < np.inf):
        raise ValueError(
            f"weights is {weights}, but must be {count} numbers, none negative and not all zero."
        )
    return values / float(values.sum())


class StateMutator(Component, ABC):
    """Base class for choosing each episode's initial state. A subclass implements `build`.

    All games of a batch may share one instance.
    """

    @abstractmethod
    def build(self, rng: Generator, cards: Sequence[CardInfo]) -> MatchSetup | Snapshot:
        """Returns the initial state of the next episode.

        The env calls it on each reset, including autoresets, unless the reset's options contain a
        "setup" or a "snapshot".

        Args:
            rng: The game's generator. Using no other randomness keeps seeded runs reproducible.
            cards: The engine's card catalogue, indexed by card id.
        """

    def deck_traits(self, cards: Sequence[CardInfo]) -> DeckTraits:
        """Returns the optional features, such as heroes, that this mutator's decks can contain.

        An env's constructor calls it to select the default observation builder and action parser.
        The default implementation calls `build` 16 times on a deep copy of the mutator. Override it
        if a feature is rare, if the mutator cannot be copied, or if `build` has external effects.
        """
        # Cache the detected deck features until `cards` or an attribute of the mutator is replaced.
        # A vector env asks once per game, and detection deep-copies the mutator.
        attributes = vars(self)
        cache_key = [cards]
        cache_key += [
            value for name, value in attributes.items() if name not in _CACHE_KEY_EXCLUDES
        ]
        cached_key, traits = attributes.get("_sampled_traits", ([], DeckTraits.NONE))
        if list(map(id, cached_key)) != list(map(id, cache_key)):
            attributes.pop("_sampled_traits", None)
            traits = _sample_deck_traits(self, cards)
            attributes["_sampled_traits"] = cache_key, traits
        return DeckTraits(traits)

    def set_catalogue(self, cards: Sequence[CardInfo]) -> None:
        """Sets the card catalogue that `config()` uses to convert a deck's card ids to names."""
        vars(self)["_cards"] = cards


def _sample_deck_traits(mutator: StateMutator, cards: Sequence[CardInfo]) -> DeckTraits:
    """Returns the deck features, such as heroes, in 16 initial states from a copy of `mutator`."""
    traits = DeckTraits.NONE
    # Ignores all errors, because `deepcopy` can fail for a valid state mutator. An error in its
    # `build` is raised later, when the env resets.
    with suppress(Exception):
        mutator_copy, rng = copy.deepcopy(mutator), np.random.default_rng(0)
        for _ in range(_TRAIT_SAMPLE_COUNT):
            initial_state = mutator_copy.build(rng, cards)
            if isinstance(initial_state, Snapshot):
                traits |= initial_state.deck_traits(cards)
            else:
                traits |= DeckTraits.from_setup(initial_state, cards)
    return traits


def get_deck_traits(mutator: StateMutator, cards: Sequence[CardInfo]) -> DeckTraits:
    """Returns the optional features, such as heroes, in the decks that `mutator` can produce.

    If a user's subclass overrides `build` but not `deck_traits`, the result also includes the
    features found in start states that are sampled from a copy of `mutator`.
    """
    build_is_built_in, deck_traits_is_built_in = (
        method.__module__.startswith("royalegym.")
        for method in (type(mutator).build, type(mutator).deck_traits)
    )
    if build_is_built_in or not deck_traits_is_built_in:
        return mutator.deck_traits(cards)
    traits = StateMutator.deck_traits(mutator, cards)
    # Ignores the `AttributeError` from a mutator subclass that never calls `super().__init__`.
    with suppress(AttributeError):
        traits |= mutator.deck_traits(cards)
    return traits


class DefaultStateMutator(StateMutator):
    """Starts each episode at the beginning of a standard match.

    Args:
        decks: One deck for both teams, or (Blue's deck, Red's deck). `None` or "random" samples a
            new deck for each episode, and "random-forms" adds evolutions, a hero and a tower troop.
        shuffle: How the decks are shuffled, as a `ShuffleMode` or its name.
        mirror: If true, both teams get Blue's deck, card order and tower troop.
        levels: Each team's card levels, as in `MatchSetup`.
        tower_levels: Each team's tower level, as in `MatchSetup`.
        forms: The cards' forms (base, evolution or hero), as in `MatchSetup`.
        tower_troops: The tower troops, as in `MatchSetup`.
    """

    def __init__(
        self,
        decks: Decks | None = None,
        shuffle: ShuffleMode | str = ShuffleMode.INDEPENDENT,
        mirror: bool = False,
        *,
        levels: Sequence[Sequence[int]] | None = None,
        tower_levels: Sequence[int] | None = None,
        forms: Forms | None = None,
        tower_troops: TowerTroops | None = None,
    ) -> None:
        self.decks = decks
        self.shuffle = _parse_shuffle(shuffle)
        self.mirror = require_bool(mirror, "mirror")
        self.levels = _parse_integers(levels, "levels")
        self.tower_levels = _parse_integers(tower_levels, "tower_levels")
        self.forms = forms
        self.tower_troops = tower_troops

    def _get_team_settings(self) -> list[tuple[str, Any, Any, Any]]:
        """Returns (team name, deck, card forms, tower troop) per team. `mirror` omits Red's."""
        per_team = map(expand_per_team, (self.decks, self.forms, self.tower_troops))
        return list(zip(TEAM_NAMES, *per_team, strict=True))[: 1 if self.mirror else 2]

    def deck_traits(self, cards: Sequence[CardInfo]) -> DeckTraits:
        traits = []
        for team, deck, forms, troop in self._get_team_settings():
            if mode := parse_random_deck_mode(deck):
                if forms is not None:
                    raise ValueError(
                        f"forms is {forms!r}, but {team}'s deck is random, so it takes no forms. "
                        f"Omit forms, or use decks={RANDOM_FORMS!r}."
                    )
                traits.append(get_random_deck_traits(cards)[mode])
                if tower_troop_id(troop or 0, cards):
                    traits.append(DeckTraits.TOWER_TROOPS)
            else:
                traits.append(
                    DeckTraits.from_loadout(
                        read_team_loadout(team, deck, forms, troop, cards), cards
                    )
                )
        return DeckTraits.union(traits)

    def build(self, rng: Generator, cards: Sequence[CardInfo]) -> MatchSetup:
        decks = [
            read_team_loadout(team, resolve_deck(deck, rng, cards), forms, troop, cards)
            for team, deck, forms, troop in self._get_team_settings()
        ]
        return _make_setup(
            decks * 2 if self.mirror else decks,
            ShuffleMode.MIRRORED if self.mirror else self.shuffle,
            levels=self.levels,
            tower_levels=self.tower_levels,
        )


class MidGameStateMutator(DefaultStateMutator):
    """Starts each episode partway through a match, with random time, elixir and tower health.

    Each range is (minimum, maximum), includes both ends, and is sampled uniformly.

    Args:
        tick_range: The range of the start tick. A tick is 50 ms.
        elixir_milli_range: The range of each team's elixir, in thousandths.
        max_tower_hp: The (king, princess) hitpoints that count as 100 percent. Other tower troops
            scale them by their own hitpoints relative to the Tower Princess's.
        tower_hp_percent: The range of each tower's hitpoints, as a percentage of `max_tower_hp`.
        tower_down_prob: The probability that each princess tower is already destroyed.
        decks: As in `DefaultStateMutator`.
        mirror: If true, both teams get the same cards, elixir and tower hitpoints.
    """

    def __init__(
        self,
        tick_range: Sequence[int],
        elixir_milli_range: Sequence[int],
        max_tower_hp: Sequence[int],
        tower_hp_percent: Sequence[int] = (100, 100),
        tower_down_prob: float = 0.0,
        decks: Decks | None = None,
        mirror: bool = False,
    ) -> None:
        super().__init__(decks, mirror=mirror)
        self.tick_range = _parse_range(tick_range, "tick_range", 0, 2**31 - 1)
        self.elixir_milli_range = _parse_range(
            elixir_milli_range, "elixir_milli_range", 0, MAX_ELIXIR_MILLI, parse_elixir_milli
        )
        tower_hp = _parse_pair(max_tower_hp, "max_tower_hp", "(king, princess)")
        king, princess = (parse_integer(hp, "max_tower_hp", 1) for hp in tower_hp)
        self.max_tower_hp = king, princess
        self.tower_hp_percent = _parse_range(tower_hp_percent, "tower_hp_percent", 0, 100)
        self.tower_down_prob = parse_number(tower_down_prob, "tower_down_prob", 0, 1)

    def build(self, rng: Generator, cards: Sequence[CardInfo]) -> MatchSetup:
        percent = rng.integers(*self.tower_hp_percent, size=(2, 3), endpoint=True)
        is_standing = rng.random((2, 2)) >= self.tower_down_prob
        elixir = rng.integers(*self.elixir_milli_range, size=2, endpoint=True)
        source_teams = [BLUE, BLUE if self.mirror else RED]
        setup, troops = super().build(rng, cards), get_tower_troops(cards)
        troop_hp = np.array(
            [troops[troop].hitpoints for troop in expand_per_team(setup.tower_troops or 0)]
        )
        max_hp = troop_hp * self.max_tower_hp // troops[0].hitpoints
        tower_hp = np.maximum(percent * max_hp[:, [0, 1, 1]] // 100, 1)
        tower_hp[:, 1:] *= is_standing
        return msgspec.structs.replace(
            setup,
            start_tick=int(rng.integers(*self.tick_range, endpoint=True)),
            elixir_milli=elixir[source_teams].tolist(),
            tower_hp=tower_hp[source_teams].tolist(),
        )


class ScriptedBoardStateMutator(DefaultStateMutator):
    """Starts each episode with the same units on the board, such as an attack to defend against.

    Args:
        spawns: The units to place, as `SpawnSpec` objects or dicts of their fields.
        decks: As in `DefaultStateMutator`.
        elixir_milli: (Blue's, Red's) elixir in thousandths, or `None` for the default.
        tower_hp: Each team's (king, left, right) hitpoints, or `None` for undamaged towers.
        start_tick: The tick at which the episode starts. A tick is 50 ms.
        mirror: As in `DefaultStateMutator`. It does not affect `spawns`.
    """

    def __init__(
        self,
        spawns: Iterable[SpawnSpec],
        decks: Decks | None = None,
        elixir_milli: Sequence[int] | None = None,
        tower_hp: Sequence[Sequence[int]] | None = None,
        start_tick: int = 0,
        mirror: bool = False,
    ) -> None:
        super().__init__(decks, mirror=mirror)
        specs = [SpawnSpec(**spawn) if isinstance(spawn, dict) else spawn for spawn in spawns]
        self.spawns = validate_list(SpawnSpec, specs, "spawns")
        self.elixir_milli = _parse_integers(elixir_milli, "elixir_milli", parse_elixir_milli)
        self.tower_hp = _parse_integers(tower_hp, "tower_hp")
        self.start_tick = parse_integer(start_tick, "start_tick", 0)

    def deck_traits(self, cards: Sequence[CardInfo]) -> DeckTraits:
        return super().deck_traits(cards) | DeckTraits.from_spawns(self.spawns, cards)

    def config(self) -> dict[str, Any]:
        config = super().config()
        # Omit the `None` fields of each spawned unit, as checkpoints of format version 1 do.
        # Resuming training compares this config with the checkpoint's.
        for spawn in config.get("spawns", ()):
            for key in [key for key, value in spawn.items() if value is None]:
                del spawn[key]
        return config

    def build(self, rng: Generator, cards: Sequence[CardInfo]) -> MatchSetup:
        return msgspec.structs.replace(
            super().build(rng, cards),
            spawns=self.spawns,
            elixir_milli=self.elixir_milli,
            tower_hp=self.tower_hp,
            start_tick=self.start_tick,
        )


class SnapshotStateMutator(StateMutator):
    """Starts each episode from a randomly sampled snapshot.

    Args:
        snapshots: The snapshots, or the path of a file that `save_snapshots` wrote.
        weights: The relative probability of each snapshot, or `None` for a uniform distribution.
        seat: If given, the team to train, which replaces each snapshot's `seat`. The episode's
            first info reports it as `start_seat`.

    Raises:
        ValueError: If `snapshots` is empty, or `weights` or `seat` is invalid.
    """

    def __init__(
        self,
        snapshots: Iterable[Snapshot | bytes] | PathLike,
        weights: Sequence[float] | None = None,
        seat: int | str | None = None,
    ) -> None:
        if isinstance(snapshots, str | os.PathLike):
            self._path: str | None = os.fspath(snapshots)
            snapshots = load_snapshots(snapshots)
        else:
            self._path = None
        self.snapshots = to_snapshots(snapshots)
        if not self.snapshots:
            raise ValueError("snapshots is empty, but must contain at least one snapshot.")
        self.weights = None if weights is None else _normalize_weights(weights, len(self.snapshots))
        self.seat = None if seat is None else parse_team(seat)
        self._cached_traits: tuple[Sequence[CardInfo], DeckTraits] | None = None

    def deck_traits(self, cards: Sequence[CardInfo]) -> DeckTraits:
        # Cache which optional features, such as heroes, the snapshots' decks contain, because a
        # vector env asks once per game.
        if self._cached_traits is None or self._cached_traits[0] is not cards:
            traits = DeckTraits.union(snapshot.deck_traits(cards) for snapshot in self.snapshots)
            self._cached_traits = cards, traits
        return self._cached_traits[1]

    def build(self, rng: Generator, cards: Sequence[CardInfo]) -> Snapshot:
        snapshot = self.snapshots[int(rng.choice(len(self.snapshots), p=self.weights))]
        return snapshot if self.seat is None else msgspec.structs.replace(snapshot, seat=self.seat)

    def config(self) -> dict[str, Any]:
        weights = None if self.weights is None else self.weights.tolist()
        return {
            "snapshots": self._path or len(self.snapshots),
            "weights": weights,
            "seat": self.seat,
        }


class WeightedStateMutator(StateMutator):
    """Delegates each episode to one of `mutators`, which are (mutator, weight) pairs.

    Each mutator is sampled with a probability proportional to its weight.
    """

    def __init__(self, mutators: Iterable[tuple[StateMutator, float]]) -> None:
        self.mutators = list(mutators)
        self.set_weights([weight for _, weight in self.mutators])

    def set_catalogue(self, cards: Sequence[CardInfo]) -> None:
        for mutator, _ in self.mutators:
            mutator.set_catalogue(cards)

    def set_weights(self, weights: Sequence[float]) -> None:
        """Replaces the mutators' weights, starting with the next episode.

        Raises:
            ValueError: If `weights` is not one non-negative number per mutator, or is all zeros.
        """
        self._probabilities = _normalize_weights(weights, len(self.mutators))
        self.mutators = [
            (mutator, float(weight))
            for (mutator, _), weight in zip(self.mutators, weights, strict=True)
        ]

    def deck_traits(self, cards: Sequence[CardInfo]) -> DeckTraits:
        return DeckTraits.union(get_deck_traits(mutator, cards) for mutator, _ in self.mutators)

    def build(self, rng: Generator, cards: Sequence[CardInfo]) -> MatchSetup | Snapshot:
        mutator, _ = self.mutators[int(rng.choice(len(self.mutators), p=self._probabilities))]
        return mutator.build(rng, cards)


class DeckCurriculumStateMutator(StateMutator):
    """Starts matches between one deck and decks that are sampled from a pool.

    Args:
        deck: The deck to train with.
        p: The probability that an episode uses `deck`. A team without `deck` samples from `pool`.
        seat: The team that gets `deck`: "blue", "red", or "either" for a random team.
        mirror_p: The probability that both teams get `deck`, in the same card order, given that
            the episode uses `deck`.
        pool: The other decks, which may include "random" and "random-forms". `None` is "random".
        shuffle: How the decks are shuffled outside mirror matches, as a `ShuffleMode` or its name.

    Raises:
        ValueError: If `p` or `mirror_p` is not from 0 to 1, or `seat`, `pool` or `shuffle` is
            invalid.
    """

    def __init__(
        self,
        deck: Deck,
        *,
        p: float = 1.0,
        seat: str = "either",
        mirror_p: float = 0.0,
        pool: Sequence[Deck] | None = None,
        shuffle: ShuffleMode | str = ShuffleMode.INDEPENDENT,
    ) -> None:
        if (seat := str(seat).strip().lower()) not in ("blue", "red", "either"):
            raise ValueError(f"seat is {seat!r}, but must be 'blue', 'red' or 'either'.")
        if pool is not None and (isinstance(pool, str) or not len(pool)):
            raise ValueError(
                f"pool is {pool!r}, but must be a list of decks, or None for random decks."
            )
        self.deck = deck
        self.p = parse_number(p, "p", 0, 1)
        self.seat = seat
        self.mirror_p = parse_number(mirror_p, "mirror_p", 0, 1)
        self.pool = pool
        self.shuffle = _parse_shuffle(shuffle)
        self._cached_decks: tuple[Sequence[CardInfo], Loadout, list[Any]] | None = None

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """Creates a mutator from its `config()`, or from its entry in an env's `config()`."""
        return cls(**config.get("params", config))

    def set_curriculum(self, **changes: Any) -> None:
        """Updates the constructor arguments named in `changes`, starting with the next episode.

        If any value is invalid, this raises the constructor's error and changes nothing.
        """
        updated = type(self)(**(self.config() | changes))
        updated._cards = self._cards
        if self._cached_decks is not None:
            updated._resolve_decks(self._cached_decks[0])
        vars(self).update(vars(updated))

    def _resolve_decks(self, cards: Sequence[CardInfo]) -> tuple[Loadout, list[Any]]:
        # Validates all decks in `pool` at once, so a misspelled card raises before it is sampled.
        if self._cached_decks is None or self._cached_decks[0] is not cards:
            pool = [
                parse_random_deck_mode(deck) or read_deck(deck, cards, f"pool[{index}]")
                for index, deck in enumerate([RANDOM] if self.pool is None else self.pool)
            ]
            self._cards = cards
            self._cached_decks = cards, read_deck(self.deck, cards), pool
        return self._cached_decks[1:]

    def deck_traits(self, cards: Sequence[CardInfo]) -> DeckTraits:
        deck, pool = self._resolve_decks(cards)
        return DeckTraits.union(
            get_random_deck_traits(cards)[entry]
            if isinstance(entry, str)
            else DeckTraits.from_loadout(entry, cards)
            for entry in (deck, *pool)
        )

    def build(self, rng: Generator, cards: Sequence[CardInfo]) -> MatchSetup:
        deck, pool = self._resolve_decks(cards)
        sampled_decks = (
            resolve_deck(pool[rng.integers(len(pool))], rng, cards) for _ in TEAM_NAMES
        )
        decks = [read_deck(entry, cards) for entry in sampled_decks]
        if rng.random() < self.p:
            if rng.random() < self.mirror_p:
                return _make_setup([deck, deck], ShuffleMode.MIRRORED)
            decks[int(rng.integers(2)) if self.seat == "either" else parse_team(self.seat)] = deck
        return _make_setup(decks, self.shuffle)
