"""Swaps Blue's and Red's decks, so that a player keeps its deck when it changes team."""

import copy
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from royalegym.protocol import BLUE, DECK_SIZE, RED, Engine, MatchSetup
from royalegym.snapshot import Snapshot
from royalegym.state_mutator import StateMutator
from royalesim.match_setup import parse_command_delays

DECK_SAMPLE_COUNT = 32


def _get_command_delays(setup: MatchSetup, engine: Engine) -> list[int]:
    if setup.command_delay_ticks is not None:
        return parse_command_delays(setup.command_delay_ticks)
    return parse_command_delays(getattr(engine, "command_delay_ticks", None))


def _reverse_pair(pair: Any) -> Any:
    return None if pair is None else list(pair)[::-1]


def swap_decks(setup: MatchSetup, engine: Engine) -> MatchSetup:
    """Returns `setup` with Blue's and Red's decks exchanged.

    Evolutions, heroes, levels, tower troop, tower level and command delay move with a deck. Elixir
    and units placed at the start stay with their team. `engine` supplies the cards and the default
    command delay.
    """
    blue, red = setup.loadouts(engine.cards())
    delays = _get_command_delays(setup, engine)
    has_equal_towers = blue.tower_troop == red.tower_troop and (
        setup.tower_levels is None or setup.tower_levels[BLUE] == setup.tower_levels[RED]
    )
    forms, tower_troops = [list(red.forms), list(blue.forms)], [red.tower_troop, blue.tower_troop]
    return msgspec.structs.replace(
        setup,
        decks=[list(red.cards), list(blue.cards)],
        forms=forms if any(map(any, forms)) else None,
        tower_troops=tower_troops if any(tower_troops) else None,
        levels=_reverse_pair(setup.levels),
        tower_levels=_reverse_pair(setup.tower_levels),
        # If the teams' towers differ in troop or level, swap their starting hitpoints along with
        # the decks. Otherwise a tower could start above its maximum hitpoints.
        tower_hp=setup.tower_hp if has_equal_towers else _reverse_pair(setup.tower_hp),
        command_delay_ticks=(
            setup.command_delay_ticks if delays[BLUE] == delays[RED] else delays[::-1]
        ),
    )


def _get_deck_keys(setup: MatchSetup, engine: Engine) -> list[tuple[Any, ...]]:
    """Returns a hashable key per team for its cards (in any order), levels, towers and delay."""
    fields, delays = setup.plain(engine.cards()), _get_command_delays(setup, engine)
    levels = fields["levels"] or [[None] * DECK_SIZE] * 2
    tower_levels = fields["tower_levels"] or [None] * 2
    return [
        (
            frozenset(zip(fields["decks"][team], fields["forms"][team], levels[team], strict=True)),
            fields["tower_troops"][team],
            tower_levels[team],
            delays[team],
        )
        for team in (BLUE, RED)
    ]


def assigns_decks_by_team(starts: Iterable[MatchSetup | Snapshot], engine: Engine) -> bool:
    """Returns whether each team has its own fixed decks in the start states `starts`.

    The result is true if one team's decks recur, and no deck is dealt to both teams except in a
    mirror match. Snapshots are ignored.
    """
    pairs = [_get_deck_keys(start, engine) for start in starts if isinstance(start, MatchSetup)]
    pairs = [pair for pair in pairs if pair[BLUE] != pair[RED]]
    blue_decks, red_decks = ({pair[team] for pair in pairs} for team in (BLUE, RED))
    distinct_count = min(len(blue_decks), len(red_decks))
    return 0 < 2 * distinct_count <= len(pairs) and blue_decks.isdisjoint(red_decks)


def try_copy_mutator(mutator: StateMutator) -> StateMutator | None:
    """Returns a deep copy, or `None` if `mutator` cannot be copied, as when it holds a lock."""
    with suppress(Exception):
        return copy.deepcopy(mutator)
    return None


def has_fixed_decks(mutator: StateMutator, engine: Engine, rng: np.random.Generator) -> bool:
    """Returns whether the state mutator `mutator` gives each team its own fixed decks.

    It samples start states from a copy of `mutator`, or from the original if copying fails.
    """
    sampler = try_copy_mutator(mutator) or mutator
    starts = [sampler.build(rng, engine.cards()) for _ in range(DECK_SAMPLE_COUNT)]
    return assigns_decks_by_team(starts, engine)
