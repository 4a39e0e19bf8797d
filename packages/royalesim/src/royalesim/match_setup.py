"""The initial conditions of a battle."""

from collections.abc import Sequence
from typing import Any

import msgspec

from royalesim.catalogue import CardInfo
from royalesim.constants import DECK_SIZE, TEAM_NAMES, Form, ShuffleMode
from royalesim.decks import Deck, Loadout, expand_per_team, read_team_loadout
from royalesim.name_lookup import Card, card_and_form, parse_form, require_form
from royalesim.native import MAX_COMMAND_DELAY
from royalesim.ruleset import get_standard_ruleset
from royalesim.validation import validate_integer, validate_list

type Forms = Sequence[int | str] | Sequence[Sequence[int | str] | None]
type TowerTroops = int | str | Sequence[int | str | None]


class SpawnSpec(msgspec.Struct, frozen=True):
    """One unit of a card that is in the arena, fully deployed, when the battle starts."""

    team: int
    card_id: Card
    x: int
    y: int
    hp: int = -1
    """The unit's hitpoints. -1 means full hitpoints."""
    level: int | None = None
    """The unit's level, 1 to 16. Defaults to its card's level in the deck, or the deck's median."""
    form: int | str | None = None
    """Whether the unit is base, evolved or a hero: a `Form`, or a word such as "evo".

    Defaults to the form in the card's name, as in "Evo Knight".
    """


class MatchSetup(msgspec.Struct, frozen=True):
    """The initial conditions of a battle. Every per-team list has Blue's entry first."""

    decks: Deck | Sequence[Deck] = "starter"
    """A deck for each team, or one deck for both teams."""
    shuffle: ShuffleMode = ShuffleMode.INDEPENDENT
    start_tick: int = 0
    elixir_milli: Sequence[int] | None = None
    """Each team's starting elixir, in thousandths of an elixir. Defaults to 6,000."""
    tower_hp: Sequence[Sequence[int]] | None = None
    """Each team's king, left and right tower hitpoints. Left and right are as that team sees them.

    A princess tower with 0 hitpoints starts destroyed.
    """
    spawns: Sequence[SpawnSpec] = ()
    crowns_from_destroyed_towers: bool = True
    forms: Forms | None = None
    """Each card's `Form` (base, evolution or hero), per team or for both teams.

    Equivalent to card names such as "Evo Knight".
    """
    levels: Sequence[Sequence[int]] | None = None
    """Each team's card levels, from 1 to 16. Defaults to 11."""
    tower_levels: Sequence[int] | None = None
    command_delay_ticks: int | Sequence[int] | None = None
    """The ticks between a command and its execution, per team or for both. Defaults to 0."""
    tower_troops: TowerTroops | None = None
    """A tower troop's name or id, per team or for both teams. Overrides the deck's tower troop."""

    def loadouts(self, cards: Sequence[CardInfo]) -> list[Loadout]:
        """Returns Blue's and Red's `Loadout`, with ids that index `cards`."""
        team_values = map(expand_per_team, (self.decks, self.forms, self.tower_troops))
        return list(map(read_team_loadout, TEAM_NAMES, *team_values, [cards] * 2, strict=True))

    def plain(self, cards: Sequence[CardInfo] | None = None) -> dict[str, Any]:
        """Returns the setup as a dict of builtin values, with names resolved to ids in `cards`.

        Raises:
            TypeError: A field has the wrong type.
            ValueError: A field has the wrong length or an invalid value.
        """
        if not self.crowns_from_destroyed_towers:
            raise ValueError(
                "crowns_from_destroyed_towers is False, but a destroyed tower always counts as a "
                "crown. Remove the argument."
            )
        cards = get_standard_ruleset().cards if cards is None else cards
        blue, red = self.loadouts(cards)
        spawns = validate_list(SpawnSpec, self.spawns, "spawns")
        return {
            "decks": [list(blue.cards), list(red.cards)],
            "forms": [list(blue.forms), list(red.forms)],
            "tower_troops": [blue.tower_troop, red.tower_troop],
            "shuffle": validate_integer(self.shuffle, "shuffle", 0, max(ShuffleMode).value),
            "start_tick": validate_integer(self.start_tick, "start_tick"),
            "elixir_milli": _validate_optional_array(self.elixir_milli, "elixir_milli", 2),
            "tower_hp": _validate_optional_array(self.tower_hp, "tower_hp", 2, 3),
            "levels": _validate_optional_array(self.levels, "levels", 2, DECK_SIZE),
            "tower_levels": _validate_optional_array(self.tower_levels, "tower_levels", 2),
            "command_delay_ticks": parse_command_delays(self.command_delay_ticks),
            "spawns": [
                _resolve_spawn(spawn, f"spawns[{index}]", cards)
                for index, spawn in enumerate(spawns)
            ],
        }


def parse_command_delays(delay: int | Sequence[int] | None) -> list[int]:
    """Returns Blue's and Red's delay in ticks, from a pair or from one value for both teams."""
    pair = delay if hasattr(delay, "__len__") else [delay or 0] * 2
    ticks = _validate_array(pair, "command_delay_ticks", (2,))
    return [
        validate_integer(team_ticks, "command_delay_ticks", 0, MAX_COMMAND_DELAY)
        for team_ticks in ticks
    ]


def _validate_optional_array(value: Any, parameter: str, *shape: int) -> Any:
    return None if value is None else _validate_array(value, parameter, shape)


def _validate_array(value: Any, parameter: str, shape: tuple[int, ...]) -> Any:
    if not shape:
        return validate_integer(value, parameter)
    if not hasattr(value, "__len__") or len(value) != shape[0]:
        raise ValueError(f"{parameter} is {value!r}, but must be a list of {shape[0]} items.")
    return [
        _validate_array(item, f"{parameter}[{index}]", shape[1:])
        for index, item in enumerate(value)
    ]


def _resolve_spawn(
    spawn: SpawnSpec, parameter: str, cards: Sequence[CardInfo]
) -> tuple[bool, int, int, int, int | None, int | None, Form]:
    """Returns (is_red, card id, x, y, hp, level, form). `None` selects the engine's default."""
    card, form = card_and_form(spawn.card_id, cards, parameter)
    if spawn.form is not None:
        named_form, form = form, parse_form(spawn.form, f"{parameter}.form")
        if named_form not in (Form.BASE, form):
            raise ValueError(
                f"{parameter}.form is {spawn.form!r}, but the card name {spawn.card_id!r} "
                "specifies another form. Give the form only once: in card_id or in form."
            )
        require_form(cards[card], form, parameter)
    return (
        bool(validate_integer(spawn.team, f"{parameter}.team", 0, 1)),
        card,
        validate_integer(spawn.x, f"{parameter}.x"),
        validate_integer(spawn.y, f"{parameter}.y"),
        None if spawn.hp == -1 else validate_integer(spawn.hp, f"{parameter}.hp"),
        None if spawn.level is None else validate_integer(spawn.level, f"{parameter}.level"),
        form,
    )
