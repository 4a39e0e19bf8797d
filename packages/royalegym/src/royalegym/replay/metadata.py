"""The names and arena geometry that a viewer needs to draw a recording without its engine."""

from collections.abc import Sequence
from typing import Annotated, Self

import msgspec
from msgspec import Meta

from royalegym.protocol import Arena, CardInfo, Engine, Placement
from royalesim.name_lookup import get_tower_troops
from royalesim.ruleset import get_ruleset, get_standard_ruleset

type _TileCount = Annotated[int, Meta(ge=1, le=64)]
type _Name = Annotated[str, Meta(max_length=200)]


class CardLabel(msgspec.Struct, frozen=True, array_like=True):
    """The properties of a card that a viewer displays."""

    name: _Name
    title: _Name
    elixir: int
    radius: int
    is_cast: bool
    """Whether the card is a spell that takes effect at its placement position."""


def _create_card_label(card: CardInfo) -> CardLabel:
    is_cast = card.card_kind == "SPELL" and card.placement != Placement.MIRROR
    return CardLabel(card.name, card.title or card.name, card.elixir, card.radius, is_cast)


class ArenaGeometry(msgspec.Struct, frozen=True):
    """The fields of an `Arena` that a viewer draws."""

    subtile: Annotated[int, Meta(ge=1)]
    tiles_x: _TileCount
    tiles_y: _TileCount
    grid: tuple[bytes, ...]
    king_centers: tuple[tuple[int, int], tuple[int, int]]
    princess_centers: tuple[tuple[tuple[int, int], ...], tuple[tuple[int, int], ...]]

    def __post_init__(self) -> None:
        row_count, column_count = 2 * self.tiles_y, 2 * self.tiles_x
        if list(map(len, self.grid)) != [column_count] * row_count:
            raise ValueError(
                f"the arena's grid must have {row_count} rows of {column_count} half-tile cells"
            )


class ReplayMetadata(msgspec.Struct, frozen=True):
    """The arena, and lookup tables for the card, unit type and tower troop ids in a replay."""

    cards: tuple[CardLabel, ...]
    """The label of each card, indexed by card id."""
    unit_types: tuple[_Name, ...]
    arena: ArenaGeometry
    tower_troops: tuple[_Name, ...] = ()
    """The title of each tower troop, indexed by `PlayerState.tower_troop`."""

    @classmethod
    def from_engine(cls, engine: Engine) -> Self:
        """Returns the metadata for battles that `engine` runs."""
        unit_types: tuple[str, ...] = getattr(engine, "unit_types", tuple)()
        return cls.from_cards(engine.cards(), engine.arena(), tuple(unit_types))

    @classmethod
    def from_cards(
        cls, cards: Sequence[CardInfo], arena: Arena, unit_types: tuple[str, ...] | None = None
    ) -> Self:
        """Returns the metadata for `cards`. `unit_types` defaults to those of their ruleset."""
        fields = (getattr(arena, name) for name in ArenaGeometry.__struct_fields__)
        geometry = ArenaGeometry(*fields)
        tower_troops = tuple(troop.title for troop in get_tower_troops(cards))
        if unit_types is None:
            unit_types = (get_ruleset(cards) or get_standard_ruleset()).unit_types
        return cls(tuple(map(_create_card_label, cards)), unit_types, geometry, tower_troops)

    def get_card(self, card_id: int) -> CardLabel:
        """Returns the label of `card_id`, or a placeholder if the id is unknown."""
        if 0 <= card_id < len(self.cards):
            return self.cards[card_id]
        return CardLabel(f"#{card_id}", f"#{card_id}", 0, 0, False)

    def get_tower_troop_title(self, index: int) -> str:
        """Returns the title of the tower troop `index`, or "Tower" if the index is unknown."""
        return self.tower_troops[index] if 0 <= index < len(self.tower_troops) else "Tower"

    def get_unit_type_name(self, index: int) -> str:
        """Returns the name of the unit type `index`, or "" if the engine reported none."""
        return self.unit_types[index] if 0 <= index < len(self.unit_types) else ""
