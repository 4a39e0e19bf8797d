"""The static data that every engine provides: cards, arena geometry and deployment rules."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from royalesim.constants import Form, Placement

type Point = tuple[int, int]
type PlacementRule = Callable[
    [Placement, int, Sequence[bool], NDArray[np.int32], NDArray[np.int32]], NDArray[np.bool_]
]

WATER_CELL = 1
NO_DEPLOY_CELL = 2
_MAX_CACHED_CATALOGUES = 8


class _ImmutableStruct(msgspec.Struct, frozen=True):
    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


class ButtonInfo(NamedTuple):
    """The static data of a champion's or a hero's ability."""

    elixir: int
    charges: int
    """The number of times that each deployed unit can activate the ability."""
    cooldown_ticks: int
    cast_ticks: int
    active_ticks: int


class TowerTroopInfo(NamedTuple):
    """The static data of a tower troop."""

    troop_id: int
    name: str
    title: str
    game_id: int | None
    hitpoints: tuple[int, int]
    """The hitpoints of the king tower and of a princess tower, at level 11."""


class CardInfo(_ImmutableStruct, frozen=True):
    """The static data of a card.

    `count`, `radius`, `flying` and `hitpoints` describe the card's troops or building. For a spell
    without a projectile, `radius` is the radius of the spell's area effect.
    """

    card_id: int
    name: str
    elixir: int
    placement: Placement
    count: int
    radius: int
    flying: bool
    hitpoints: int
    """The hitpoints of the card's unit at level 11."""
    footprint_tiles: int | None = None
    card_kind: str | None = None
    champion: bool = False
    title: str = ""
    """The card's display name in the game."""
    game_id: int | None = None
    """The card's id in the game's deck share links."""
    playable: bool = True
    """False if the engine is configured to exclude the card."""
    evo_cycle: int | None = None
    """The number of unevolved plays before each evolved play, or `None` without an evolution."""
    hero: bool = False
    """Whether the card has a hero form."""
    button: ButtonInfo | None = None
    """The ability of the champion or of the card's hero form, or `None` if the card has neither."""

    @property
    def forms(self) -> list[Form]:
        """The forms (base, evolution or hero) that the card can be played in."""
        has_form = True, self.evo_cycle is not None, self.hero
        return [form for form in Form if has_form[form]]

    def has_button(self, form: int = Form.BASE) -> bool:
        """Returns whether the card has an ability in `form` (base, evolution or hero)."""
        return self.button is not None and (form == Form.HERO or not self.hero)


def cache_per_catalogue[T](
    function: Callable[[Sequence[CardInfo]], T],
) -> Callable[[Sequence[CardInfo]], T]:
    """Decorates `function(cards)` to cache its results for a few recent card catalogues.

    The cache key is `id(cards)`, which is much faster than hashing the cards.
    """
    cache: dict[int, tuple[Sequence[CardInfo], T]] = {}

    @wraps(function)
    def get_cached_result(cards: Sequence[CardInfo]) -> T:
        if (entry := cache.get(id(cards))) is None:
            if len(cache) >= _MAX_CACHED_CATALOGUES:
                cache.clear()
            # The cache key is `id(cards)`. Storing `cards` in the entry prevents its garbage
            # collection, after which another object could get the same id.
            entry = cache[id(cards)] = cards, function(cards)
        return entry[1]

    return get_cached_result


class Arena(_ImmutableStruct, frozen=True):
    """The arena's geometry. Lengths are in position units, of which a tile has `subtile`."""

    subtile: int
    tiles_x: int
    tiles_y: int
    width: int
    height: int
    grid: tuple[bytes, ...]
    """The terrain of each half-tile cell, `[row][column]`: 0, `WATER_CELL` or `NO_DEPLOY_CELL`."""
    king_centers: tuple[Point, ...]
    princess_centers: tuple[tuple[Point, ...], ...]
    """The princess towers' positions, as `[team][left, right]` from that team's perspective."""


class ElixirPeriod(NamedTuple):
    """A phase of the match with a constant elixir rate, which starts at `from_tick`."""

    from_tick: int
    rate: int
    per_tick: int
    """The elixir regenerated per tick, in ten-thousandths of an elixir."""
    refill_ms: int


class DeployRules(_ImmutableStruct, frozen=True):
    """When and where cards can be played."""

    deploy_lockout_ticks: int
    regular_ticks: int
    overtime_ticks: int
    elixir_periods: tuple[ElixirPeriod, ...]
    legal_taps: PlacementRule
    """`legal_taps(placement, team, opened_lanes, xs, ys)` returns which positions are legal.

    Only terrain and territory are checked. `opened_lanes` holds whether the enemy princess tower at
    low x, and the one at high x, is destroyed.
    """
