import dataclasses

import numpy as np
import pytest
from msgspec.structs import replace

import royalesim
from royalegym import (
    EntityListObsBuilder,
    EntitySetObsBuilder,
    MatchSetup,
    RandomLegalOpponent,
    RustEngine,
    SpatialObsBuilder,
    TileActionParser,
    Winner,
    tile,
)
from royalegym.protocol import EntityKind, EntityState, SpellMotion, SpellState

PLAYABLE_CARDS = [card.name for card in royalesim.cards() if card.playable]
DECK_COUNT = -(-len(PLAYABLE_CARDS) // 8)
# Build the test decks from strided slices of the card list, so that adjacent cards, such as the
# champions, are in different decks.
DECKS = [
    list(dict.fromkeys([*PLAYABLE_CARDS[deck_index::DECK_COUNT], *PLAYABLE_CARDS]))[:8]
    for deck_index in range(DECK_COUNT)
]
FORM_OPTIONS = dict.fromkeys(["evolutions", "evolution_progress", "heroes", "tower_troops"], True)
# Factories of the observation builders that expose no hidden information.
BUILDER_FACTORIES = {
    "spatial": SpatialObsBuilder,
    "spatial-with-options": lambda: SpatialObsBuilder(
        card_identity=True, unit_status=True, spell_identity=True, unit_actions=True, **FORM_OPTIONS
    ),
    "entity-list": lambda: EntityListObsBuilder(**FORM_OPTIONS),
    "entity-set": EntitySetObsBuilder,
}


@pytest.fixture(params=DECKS, ids=lambda deck: deck[0])
def deck(request):
    """Parametrizes a test over decks that together contain every playable card."""
    return request.param


@pytest.fixture(params=BUILDER_FACTORIES)
def make_builder(request):
    """Parametrizes a test over the observation builder factories in `BUILDER_FACTORIES`."""
    return BUILDER_FACTORIES[request.param]


@pytest.fixture
def play_random_steps():
    """Returns a generator function that steps a parallel env with random legal actions.

    The generator yields each `env.step` result, until the episode ends or `step_count` is reached.
    """

    def generate_steps(env, step_count=10_000, seed=0, noop_prob=0.5):
        rng, opponent = np.random.default_rng(seed), RandomLegalOpponent(noop_prob)
        for _ in range(step_count):
            if not env.agents:
                return
            yield env.step(
                {agent: opponent.act({}, env.action_masks(agent), rng) for agent in env.agents}
            )

    return generate_steps


@pytest.fixture
def sample_legal_actions():
    """Returns a function that samples one legal action for each agent of a vector env."""

    def sample_actions(vector_env, rng):
        opponent = RandomLegalOpponent(0.5)
        return np.array([opponent.act({}, mask, rng) for mask in vector_env.action_masks()])

    return sample_actions


def _convert_to_builtins(value):
    if isinstance(value, dict):
        return {key: _convert_to_builtins(item) for key, item in value.items()}
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, list | tuple | np.ndarray):
        return [_convert_to_builtins(item) for item in value]
    return value


@pytest.fixture
def arrays_equal():
    """Returns a function that tests two nested structures of arrays for bitwise equality."""
    return lambda left, right: _convert_to_builtins(left) == _convert_to_builtins(right)


@pytest.fixture
def build_observation():
    """Returns a function that binds and resets `builder`, then builds `team`'s observation.

    The action mask passed to `builder` is all ones.
    """

    def bind_and_build(builder, state, team=0):
        engine, parser = RustEngine(), TileActionParser()
        parser.bind(engine)
        builder.bind(engine, parser)
        builder.reset(state)
        return builder.build(state, team, np.ones(parser.space.n, np.int8))

    return bind_and_build


class StateFactory:
    """Builds synthetic battle states from a starter-deck battle that starts at tick 200."""

    def __init__(self):
        engine = RustEngine()
        engine.reset(0, MatchSetup("starter", start_tick=200))
        self.initial_state = engine.state()
        self._last_uid = 100

    def make_unit(self, team, column, row, card="Knight", **fields):
        self._last_uid += 1
        card_id, (x, y) = royalesim.card_id(card), tile(column, row)
        unit = EntityState(
            self._last_uid, team, EntityKind.TROOP, card_id, -1, x, y, 500, 1000, 9000, 0, 0
        )
        return replace(unit, **fields)

    def make_spell(self, team, position, target, **fields):
        """Returns a Fireball in flight. `position` and `target` are (column, row) tiles."""
        card_id, motion = royalesim.card_id("Fireball"), SpellMotion.FLIGHT
        spell = SpellState(team, card_id, motion, *tile(*position), *tile(*target), 0, 0, 0, 0)
        return replace(spell, **fields)

    def make_state(self, *units, blue=None, red=None, **fields):
        """Returns `initial_state` plus `units`. `blue` and `red` override player fields."""
        players = [
            replace(player, **(overrides or {}))
            for player, overrides in zip(self.initial_state.players, (blue, red), strict=True)
        ]
        entities = [*self.initial_state.entities, *units]
        return dataclasses.replace(self.initial_state, players=players, entities=entities, **fields)


@pytest.fixture
def state_factory():
    return StateFactory()


@pytest.fixture
def mirror_state():
    """Returns a function that rotates a battle state by 180 degrees and swaps the teams."""
    arena = royalesim.arena()
    extents = {"x": arena.width, "y": arena.height, "aim_x": arena.width, "aim_y": arena.height}

    def mirror_record(record):
        coordinates = {
            name: extent - getattr(record, name)
            for name, extent in extents.items()
            if hasattr(record, name)
        }
        return replace(record, team=1 - record.team, **coordinates)

    def mirror_battle_state(state):
        list_fields = ("entities", "spells", "projectiles", "plays", "ledger")
        swapped_winners = {Winner.BLUE: Winner.RED, Winner.RED: Winner.BLUE}
        return dataclasses.replace(
            state,
            players=[mirror_record(player) for player in reversed(state.players)],
            winner=swapped_winners.get(state.winner, state.winner),
            **{name: list(map(mirror_record, getattr(state, name))) for name in list_fields},
        )

    return mirror_battle_state
