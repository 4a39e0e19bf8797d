"""Legal card placement positions, as boolean grids and as Rust action-mask writers."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from royalegym.protocol import (
    BLUE,
    RED,
    Arena,
    BattleState,
    CardInfo,
    DeployRules,
    Engine,
    Placement,
    TowerSlot,
)
from royalesim.catalogue import cache_per_catalogue
from royalesim.kernels import Kernel, create_kernel
from royalesim.name_lookup import Card, card_id

type BoolGrid = NDArray[np.bool_]


def compute_grid_points(arena: Arena, pitch_div: int) -> NDArray[np.int32]:
    """Returns the engine (x, y) of each cell centre, indexed by `[team, y, x]` in team coordinates.

    `pitch_div` is the number of cells per tile along each axis.
    """
    cell_size = arena.subtile // pitch_div
    xs, ys = (np.arange(cell_size // 2, size, cell_size) for size in (arena.width, arena.height))
    blue_points = np.stack(np.meshgrid(xs, ys), axis=-1).astype(np.int32)
    return np.stack([blue_points, blue_points[::-1, ::-1]])


def _get_open_lanes(team: int, is_left_destroyed: bool, is_right_destroyed: bool) -> list[bool]:
    """Reorders the flags of the enemy's left and right towers to (low engine x, high engine x)."""
    # Blue's enemy is Red, whose left tower is at high engine x, so Blue reverses the two flags.
    return [is_left_destroyed, is_right_destroyed][:: -1 if team == BLUE else 1]


@lru_cache(maxsize=64)
def compute_legal_zones(
    arena: Arena, rules: DeployRules, placement: Placement, pitch_div: int
) -> BoolGrid:
    """Returns whether `placement` is legal at each `[team, destroyed, y, x]`, in team coordinates.

    `destroyed` is a bit mask of the enemy's destroyed princess towers: 1 is left and 2 is right.
    The array is cached and read-only.
    """
    points = compute_grid_points(arena, pitch_div)
    is_legal = np.empty((2, 4, *points.shape[1:3]), np.bool_)
    for team in (BLUE, RED):
        xs, ys = points[team].reshape(-1, 2).T.copy()
        for destroyed in range(4):
            open_lanes = _get_open_lanes(team, bool(destroyed & 1), bool(destroyed & 2))
            is_legal[team, destroyed].flat = rules.legal_taps(placement, team, open_lanes, xs, ys)
    is_legal.flags.writeable = False
    return is_legal


def _get_building_spec(arena: Arena, rules: DeployRules, card: CardInfo) -> dict[str, Any] | None:
    """Returns a building's footprint size and a bit mask of buildable tiles per `[team, row]`."""
    if not card.footprint_tiles:
        return None
    # The engine allows a building on a tile if the tile's quarter at the highest engine x and y is
    # legal. In Red's rotated coordinates, that quarter is at the lowest x and y.
    half_tiles = compute_legal_zones(arena, rules, card.placement, 2)[:, 0]
    is_buildable = np.stack([half_tiles[BLUE, 1::2, 1::2], half_tiles[RED, ::2, ::2]])
    column_bits = 1 << np.arange(arena.tiles_x)
    return {"size": card.footprint_tiles, "buildable_tiles": (is_buildable @ column_bits).tolist()}


def _create_mask_kernels(
    cards: Sequence[CardInfo],
    arena: Arena,
    rules: DeployRules,
    pitch_div: int,
    has_abilities: bool,
    exclude_relocations: bool,
) -> tuple[Kernel, Kernel]:
    placements = sorted({card.placement for card in cards})
    zones = np.stack(
        [compute_legal_zones(arena, rules, placement, pitch_div) for placement in placements]
    )
    can_play = {"first_play_tick": rules.deploy_lockout_ticks, "buttons": has_abilities}
    building_specs = (
        [_get_building_spec(arena, rules, card) for card in cards] if exclude_relocations else []
    )
    mask_kernel = create_kernel(
        "mask",
        can_play=can_play,
        position_count=zones[0, 0, 0].size,
        placements=[placements.index(card.placement) for card in cards],
        mirrors=[card.card_id for card in cards if card.placement == Placement.MIRROR],
        zones=zones.tobytes(),
        fixed_buildings=building_specs,
    )
    return mask_kernel, create_kernel("can_play", **can_play)


@cache_per_catalogue
def _get_cached_kernel_factory(cards: Sequence[CardInfo]) -> Callable[..., tuple[Kernel, Kernel]]:
    return lru_cache(maxsize=8)(partial(_create_mask_kernels, cards))


def get_mask_kernels(
    engine: Engine, pitch_div: int, *, has_abilities: bool, exclude_relocations: bool
) -> tuple[Kernel, Kernel]:
    """Returns the cached Rust routines that implement a grid parser's `fill_masks` and `can_act`.

    Args:
        engine: The source of the cards, arena and rules.
        pitch_div: The number of cells per tile along each axis.
        has_abilities: Whether the action space includes ability actions.
        exclude_relocations: Whether to mask out positions from which a building would be relocated.
    """
    factory = _get_cached_kernel_factory(engine.cards())
    return factory(engine.arena(), engine.rules(), pitch_div, has_abilities, exclude_relocations)


class PlacementOracle:
    """Computes the legal placement positions of a card under the rules of `engine`.

    Positions are in engine coordinates. The hand and the elixir are ignored. A position that a
    building occupies is legal, because the engine relocates the card to the nearest free position.
    """

    def __init__(self, engine: Engine) -> None:
        self.arena = engine.arena()
        self.rules = engine.rules()
        self._cards = engine.cards()

    def points(self, pitch_div: int = 1) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Returns the x array and the y array of the cell centres, each indexed by `[y, x]`.

        A cell is a tile with `pitch_div=1`, and a half tile with `pitch_div=2`.
        """
        points = compute_grid_points(self.arena, pitch_div)[BLUE]
        return points[..., 0], points[..., 1]

    def placed_as(self, state: BattleState, team: int, card: CardInfo | Card) -> CardInfo:
        """Returns the card that a Mirror would replay if `card` is a Mirror, or else `card`."""
        card = card if isinstance(card, CardInfo) else self._cards[card_id(card, self._cards)]
        target = state.players[team].mirror_target
        return self._cards[target] if card.placement == Placement.MIRROR and target >= 0 else card

    def legal_points(
        self,
        state: BattleState,
        team: int,
        card: CardInfo | Card,
        px: NDArray[np.integer],
        py: NDArray[np.integer],
    ) -> BoolGrid:
        """Returns whether `team` may place `card` at each position `(px, py)` in `state`.

        `px` and `py` are broadcast against each other, and the result has their common shape.
        """
        card = self.placed_as(state, team, card)
        enemy_hp = state.players[1 - team].tower_hp
        open_lanes = _get_open_lanes(
            team, enemy_hp[TowerSlot.LEFT] <= 0, enemy_hp[TowerSlot.RIGHT] <= 0
        )
        xs, ys = np.broadcast_arrays(px, py)
        flat_axes = (np.array(axis, np.int32).ravel() for axis in (xs, ys))
        return self.rules.legal_taps(card.placement, team, open_lanes, *flat_axes).reshape(xs.shape)

    def point_grid(
        self, state: BattleState, team: int, card: CardInfo | Card, pitch_div: int = 1
    ) -> BoolGrid:
        """Returns whether `team` may place `card` at each `[y, x]` of `points(pitch_div)`."""
        return self.legal_points(state, team, card, *self.points(pitch_div))
