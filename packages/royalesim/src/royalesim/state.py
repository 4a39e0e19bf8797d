"""The commands, results and objects that make up a `BattleState`.

Positions and lengths are in position units, of which a tile has `TILE`.
"""

from typing import NamedTuple

import msgspec

from royalesim.constants import HAND_SIZE, DeployStatus, EntityKind, Form, SpellMotion


class DeployCommand(msgspec.Struct, frozen=True):
    """A request to play a card at position (`x`, `y`), or to activate an ability."""

    team: int
    hand_slot: int
    """A hand slot from 0 to 3, or `HAND_SIZE + k` to activate ability `k`, ignoring x and y."""
    x: int
    y: int


class DeployResult(msgspec.Struct, frozen=True):
    """The engine's response to a `DeployCommand`."""

    team: int
    hand_slot: int
    card_id: int
    status: DeployStatus
    tick: int
    x: int = 0
    """(`x`, `y`) is the card's final position, or the requested position of a rejected command."""
    y: int = 0
    cost: int = -1
    """The elixir paid. -1 means the card's standard cost."""

    @property
    def is_press(self) -> bool:
        """Whether the command activates an ability. If so, (`x`, `y`) is its unit's position."""
        return self.hand_slot >= HAND_SIZE


class LedgerEntry(msgspec.Struct, frozen=True, gc=False):
    """A change to a team's elixir that both players can observe."""

    team: int
    card_id: int
    """The card that was played, or -1 for an ability's cost or a grant (an Elixir Collector's)."""
    tick: int
    elixir_milli: int
    form: int = Form.BASE
    """The form (base, evolution or hero) that the card was played in."""


class AbilityState(NamedTuple):
    """The state of one of a player's hero or champion abilities."""

    available: bool
    """Whether the ability can be activated, ignoring elixir and the match clock."""
    spent: bool
    """Whether the ability's unit has no charges left."""
    cost: int
    card_id: int
    cooldown_ticks: int


class EvoState(NamedTuple):
    """The progress of one of a player's evolution cards towards its next evolved play."""

    card_id: int
    plays: int
    """The number of unevolved plays of the card since its last evolved play."""
    next_evolved: bool
    cycle: int


class PlayerState(msgspec.Struct, frozen=True, gc=False):
    """One player's elixir, cards and towers."""

    team: int
    elixir_milli: int
    hand: list[int]
    """The card id in each hand slot, or `EMPTY_CARD` in a slot that has not been refilled yet."""
    next_card: int
    crowns: int
    tower_hp: list[int]
    """The hitpoints of the king, left and right towers. Left and right are as this player sees."""
    tower_max_hp: list[int]
    king_active: bool
    abilities: list[AbilityState] = []
    """The state of the player's abilities: those of heroes first, then those of champions."""
    evo: list[EvoState] = []
    hand_costs: list[int] = []
    """The elixir cost of each hand slot. An empty list means the cards' standard costs."""
    mirror_target: int = -1
    """The id of the card that a Mirror would copy, or -1 if there is none."""
    hand_blocked: list[int] = []
    """1 for each hand slot that is unplayable for a reason other than elixir or the match clock."""
    deck: list[int] = []
    hand_pending: list[int] = []
    """1 for each hand slot whose play was accepted, but has not yet executed (command delay)."""
    pending_cost: int = 0
    """The total elixir cost of the accepted commands that have not yet executed (command delay)."""
    forms: list[Form] = []
    """The form (base, evolution or hero) of each card of `deck`. Empty means that all are base."""
    tower_troop: int = 0

    def next_form(self, card: int) -> Form:
        """Returns the form (base, evolution or hero) in which the card `card` is next played."""
        if any(row[0] == card and row[2] for row in self.evo):
            return Form.EVOLUTION
        is_hero = (card, Form.HERO) in zip(self.deck, self.forms, strict=False)
        return Form.HERO if is_hero else Form.BASE


class EntityState(msgspec.Struct, frozen=True, gc=False):
    """A troop, building or tower in the arena."""

    uid: int
    team: int
    kind: EntityKind
    card_id: int
    """The id of the card whose play created the entity, or -1 for a tower."""
    tower_slot: int
    x: int
    y: int
    hp: int
    max_hp: int
    radius: int
    flying: bool
    deploy_ticks: int
    stun_ticks: int = 0
    knockback_ticks: int = 0
    footprint: tuple[int, ...] | None = None
    """The rectangle (x0, y0, x1, y1) that a building or tower covers. `None` for a troop."""
    target_uid: int = -1
    attack_phase: int = -1
    """0 when idle, 1 while winding up an attack, and 2 while recovering after an attack."""
    facing: tuple[int, ...] = (0, 0)
    shield: int = 0
    buffs: tuple[tuple[str, int], ...] = ()
    """The name and the remaining milliseconds of each active buff."""
    status_flags: int = -1
    level: int = -1
    mount_uid: int = -1
    unit_type: int = -1
    last_stunned_tick: int = -1
    elixir_milli: int = -1
    """The entity's portion of its card's cost, in thousandths of an elixir.

    -1 means that the cost is divided equally among the card's units.
    """
    ability_ticks: int = 0
    """The number of ticks for which the entity's ability remains active."""


class SpellState(msgspec.Struct, frozen=True, gc=False):
    """A spell in flight or in effect."""

    team: int
    card_id: int
    motion: SpellMotion
    x: int
    y: int
    aim_x: int
    aim_y: int
    delay_ticks: int
    travelled: int
    length: int
    hits: int
    ticks_flown: int = 0
    radius: int = 0
    """The radius of the spell's effect."""
    form: int = Form.BASE


class ProjectileState(msgspec.Struct, frozen=True, gc=False):
    """A projectile that a unit or tower has fired."""

    team: int
    x: int
    y: int
    aim_x: int
    aim_y: int
    target_uid: int
    splash: int
    firer_card_id: int
    """The card id of the unit that fired the projectile, or -1 for a tower."""
