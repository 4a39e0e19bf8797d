"""Validates a `Drill` (a scripted scenario), and builds its initial battle state as a snapshot."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from numpy.random import Generator

from royalegym.core.parameters import parse_integer, parse_number
from royalegym.decks.traits import DeckTraits
from royalegym.protocol import BLUE, DECK_SIZE, MAX_ELIXIR_MILLI, TICK_MS, CardInfo, Form
from royalegym.snapshot import Snapshot, serialize_memory
from royalegym.state_mutator import STARTER_DECK
from royalesim import TILE, Battle, DeployStatus, MatchSetup, ShuffleMode, SpawnSpec, TowerSlot
from royalesim.constants import COLUMNS, ROWS
from royalesim.decks import Loadout, read_deck
from royalesim.kernels import advance_memory, start_memory
from royalesim.name_lookup import Card, card_and_form, format_form_name, split_names
from royalesim.ruleset import get_ruleset

type CardPlacement = tuple[Card, float, float]
"""(card, tile column, tile row). Row 0 is the practising team's. An integer is a tile's center."""

_MAX_SECONDS = 3600


class Drill(NamedTuple):
    """A scripted scenario that one team, the practising team, plays for `seconds` seconds.

    The team starts with `elixir` elixir. `about` is a one-line description. Placements are
    `(card, column, row)` in that team's coordinates, with its king tower at low rows.
    """

    name: str
    about: str
    hand: str | Sequence[Card]
    """The four cards in hand, as a list or comma-separated. Ignored if the drill gets a `deck`."""
    elixir: float
    seconds: float
    enemy_plays: Sequence[CardPlacement] = ()
    """The cards that the enemy plays just before the drill starts. They share 10 elixir."""
    enemy_units: Sequence[CardPlacement] = ()
    own_units: Sequence[CardPlacement] = ()
    enemy_tower_hp: int | None = None
    """The hitpoints of the enemy princess tower in the practising team's left lane."""
    start_tick: int = 1200
    """The battle's initial tick. A negative value counts back from the end of regular time."""


class Levels(NamedTuple):
    """Each team's card levels and tower level, as in `MatchSetup`."""

    cards: Sequence[Sequence[int]] | None = None
    towers: Sequence[int] | None = None


class _Placement(NamedTuple):
    card: str
    """The card's canonical name, which also says whether it is an evolution or a hero."""
    x: int
    y: int


def _describe_field(drill: Drill, field: str) -> str:
    return f"The drill {drill.name!r}: {field}"


def _parse_card(card: Card, cards: Sequence[CardInfo], label: str) -> tuple[int, Form]:
    card_id, form = card_and_form(card, cards, label)
    if not cards[card_id].playable:
        raise ValueError(f"{label} has {card!r}, which is not in the engine's card_names.")
    return card_id, form


def _parse_placements(
    drill: Drill, field: str, team: int, cards: Sequence[CardInfo]
) -> list[_Placement]:
    """Converts the card placements in `drill`'s attribute `field` to engine coordinates."""
    placements = []
    for index, entry in enumerate(getattr(drill, field)):
        label = _describe_field(drill, f"{field}[{index}]")
        if not isinstance(entry, list | tuple) or len(entry) != 3:
            raise ValueError(
                f"{label} is {entry!r}, but must be (card, column, row), "
                f"as in {field}=[('Hog Rider', 3, 17)]."
            )
        card_id, form = _parse_card(entry[0], cards, label)
        column = parse_number(entry[1], f"{label}'s column", 0, COLUMNS - 1)
        row = parse_number(entry[2], f"{label}'s row", 0, ROWS - 1)
        x, y = round((column + 0.5) * TILE), round((row + 0.5) * TILE)
        if team != BLUE:
            x, y = COLUMNS * TILE - x, ROWS * TILE - y
        placements.append(_Placement(format_form_name(cards[card_id], form), x, y))
    return placements


def _complete_deck(first_cards: Sequence[Card], cards: Sequence[CardInfo], label: str) -> Loadout:
    """Returns a deck of `first_cards`, padded to eight cards, preferably from `STARTER_DECK`."""
    forms = dict(_parse_card(card, cards, label) for card in first_cards)
    if len(forms) > DECK_SIZE:
        raise ValueError(f"{label} has {len(forms)} different cards, but a deck has {DECK_SIZE}.")
    starter = [cards[card_and_form(name, cards)[0]] for name in STARTER_DECK]
    for card in (*starter, *cards):
        if len(forms) < DECK_SIZE and card.playable and not card.champion:
            forms.setdefault(card.card_id, Form.BASE)
    return read_deck(
        [format_form_name(cards[card], form) for card, form in forms.items()], cards, label
    )


def build_hand_deck(drill: Drill, cards: Sequence[CardInfo]) -> Loadout:
    """Returns the deck whose first cards are `drill.hand`."""
    hand = split_names(drill.hand) if isinstance(drill.hand, str) else drill.hand
    return _complete_deck(hand, cards, _describe_field(drill, "hand"))


def _build_enemy_deck(drill: Drill, cards: Sequence[CardInfo]) -> Loadout:
    played = [play.card for play in _parse_placements(drill, "enemy_plays", BLUE, cards)]
    return _complete_deck(played, cards, _describe_field(drill, "enemy_plays"))


def _build_spawns(drill: Drill, team: int, cards: Sequence[CardInfo]) -> list[SpawnSpec]:
    return [
        SpawnSpec(owner, *placement)
        for owner, field in ((team, "own_units"), (1 - team, "enemy_units"))
        for placement in _parse_placements(drill, field, team, cards)
    ]


def get_scripted_traits(drill: Drill, cards: Sequence[CardInfo]) -> DeckTraits:
    """Returns the optional features, such as heroes, in `drill`'s enemy deck and spawned units."""
    enemy_deck, spawns = _build_enemy_deck(drill, cards), _build_spawns(drill, BLUE, cards)
    return DeckTraits.from_setup(MatchSetup(enemy_deck, spawns=spawns), cards)


def _reorder_values(values: Sequence[Any], order: list[int]) -> tuple[Any, ...]:
    return tuple(values[index] for index in order)


def build_position(
    drill: Drill,
    team: int,
    deck: Loadout | None,
    levels: Levels,
    rng: Generator,
    cards: Sequence[CardInfo],
) -> Snapshot:
    """Returns the initial battle state of `drill`, with `team` as the team that practises it.

    That team holds `deck`, shuffled by `rng`, or `drill.hand` if `deck` is None.

    Raises:
        TypeError: If `cards` does not come from a `RustEngine`.
        ValueError: If a field of `drill` is out of range, or the engine rejects a unit or a play.
    """
    if (ruleset := get_ruleset(cards)) is None:
        raise TypeError(
            "Drills require a RustEngine, but the argument cards is from another engine. "
            "Pass the result of RustEngine.cards()."
        )
    card_levels = None if levels.cards is None else list(levels.cards)
    if deck is None:
        deck = build_hand_deck(drill, cards)
    else:
        order = rng.permutation(DECK_SIZE).tolist()
        deck = Loadout(
            _reorder_values(deck.cards, order), _reorder_values(deck.forms, order), deck.tower_troop
        )
        if card_levels is not None:
            card_levels[team] = _reorder_values(card_levels[team], order)

    def parse_field(field: str, low: float, high: float) -> float:
        return parse_number(getattr(drill, field), _describe_field(drill, field), low, high)

    rules, direction = ruleset.deploy_rules, 1 if team == BLUE else -1
    elixir_milli = round(1000 * parse_field("elixir", 0, MAX_ELIXIR_MILLI / 1000))
    max_ticks = round(parse_field("seconds", TICK_MS / 1000, _MAX_SECONDS) * 1000 / TICK_MS)
    start_tick = parse_integer(
        drill.start_tick,
        _describe_field(drill, "start_tick"),
        -rules.regular_ticks,
        rules.regular_ticks + rules.overtime_ticks - 1,
    )
    setup = MatchSetup(
        [deck, _build_enemy_deck(drill, cards)][::direction],
        ShuffleMode.NONE,
        start_tick + rules.regular_ticks if start_tick < 0 else start_tick,
        elixir_milli=[elixir_milli, MAX_ELIXIR_MILLI][::direction],
        levels=card_levels,
        tower_levels=levels.towers,
    )
    tower_hp = Battle(setup, ruleset=ruleset).frames().players["tower_hp"][0].tolist()
    if drill.enemy_tower_hp is not None:
        enemy_hp, label = tower_hp[1 - team], _describe_field(drill, "enemy_tower_hp")
        max_hp = enemy_hp[TowerSlot.RIGHT]
        enemy_hp[TowerSlot.RIGHT] = parse_integer(drill.enemy_tower_hp, label, 0, max_hp)
    spawns = _build_spawns(drill, team, cards)
    setup = msgspec.structs.replace(setup, tower_hp=tower_hp, spawns=spawns)
    try:
        battle = Battle(setup, int(rng.integers(2**63)), ruleset)
    except ValueError as error:
        label = _describe_field(drill, "own_units or enemy_units")
        raise ValueError(f"{label} has an invalid unit: {error}") from None

    frames = battle.frames()
    memory = start_memory(frames)
    for play in _parse_placements(drill, "enemy_plays", team, cards):
        if (status := battle.play(1 - team, *play).status) != DeployStatus.OK:
            raise ValueError(
                f"{_describe_field(drill, 'enemy_plays')} has the card {play.card}, which the "
                f"engine rejects with {status.name}. Change its position, or keep the total cost "
                "of enemy_plays within 10 elixir."
            )
        battle.step()
        frames = battle.frames()
        memory = advance_memory(memory, frames, rules.elixir_periods)
    memory_data = serialize_memory(frames.with_memory(memory).memory[0], cards)
    traits = DeckTraits.from_setup(setup, cards)
    return Snapshot(battle.save(), memory_data, team, max_ticks, drill.name, int(traits))
