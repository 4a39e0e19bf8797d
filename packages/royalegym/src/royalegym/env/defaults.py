"""Resolves an env's `engine` argument, and selects its default observation builder and parser."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from royalegym.action import ActionParser, GridActionParser, TileActionParser
from royalegym.decks.traits import DeckTraits
from royalegym.mock_engine import MockEngine
from royalegym.obs import ObsBuilder, SpatialObsBuilder
from royalegym.protocol import Engine
from royalegym.rust_engine import RustEngine
from royalegym.state_mutator import StateMutator, get_deck_traits

_ENGINES: dict[str, type[Engine]] = {"rust": RustEngine, "mock": MockEngine}


def resolve_engine(engine: Any, command_delay_ticks: int | Sequence[int] | None = None) -> Engine:
    """Returns the engine for `engine`: "rust" or `None`, "mock", or an `Engine` instance.

    `command_delay_ticks` is set on the engine unless it is `None`.

    Raises:
        ValueError: `engine` is invalid, or does not support a nonzero `command_delay_ticks`.
    """
    engine = "rust" if engine is None else engine
    if isinstance(engine, str) and (engine_class := _ENGINES.get(engine.strip().lower())):
        engine = engine_class()
    if isinstance(engine, type) or not hasattr(engine, "check_deploy"):
        raise ValueError(f"engine is {engine!r}, but must be 'rust', 'mock' or an engine instance.")
    if command_delay_ticks is None:
        return engine
    if hasattr(engine, "set_command_delay_ticks"):
        engine.set_command_delay_ticks(command_delay_ticks)
    elif np.any(command_delay_ticks):
        raise ValueError(
            f"command_delay_ticks is {command_delay_ticks}, "
            f"but {type(engine).__name__} has no command delay. Omit it, or use engine='rust'."
        )
    return engine


def resolve_default_builder_and_parser(
    builder: ObsBuilder | None, parser: Any, mutator: StateMutator | None, engine: Engine
) -> tuple[ObsBuilder, ActionParser]:
    """Returns `builder` and `parser`, with a default in place of each that is `None`.

    The default observation builder covers every evolution, hero and tower troop that the state
    mutator can deal. A grid parser with `ability_buttons=None` gets ability actions if a deck can
    have a hero or a champion.
    """
    parser = TileActionParser() if parser is None else parser
    infers_buttons = isinstance(parser, GridActionParser) and parser.ability_buttons is None
    # Without a state mutator, assume that no deck has a hero, champion or evolution. Inspecting the
    # default deck instead would fail for an engine that lacks its cards.
    traits = DeckTraits.NONE
    if mutator is not None and (builder is None or infers_buttons):
        traits = get_deck_traits(mutator, engine.cards())
    if builder is None:
        builder = SpatialObsBuilder(
            evolutions=DeckTraits.EVOLUTIONS in traits,
            evolution_progress=DeckTraits.EVOLUTIONS in traits,
            heroes=DeckTraits.HEROES in traits,
            tower_troops=DeckTraits.TOWER_TROOPS in traits,
        )
    return builder, parser.with_buttons() if infers_buttons and traits.has_buttons else parser
