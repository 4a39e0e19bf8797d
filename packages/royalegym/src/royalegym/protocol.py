"""The `Engine` protocol, and the data types that an engine accepts and returns."""

from collections.abc import Iterable, Sequence
from typing import Protocol, runtime_checkable

from royalesim.catalogue import Arena, ButtonInfo, CardInfo, DeployRules, ElixirPeriod
from royalesim.constants import (
    BLUE,
    BUTTONS,
    DECK_SIZE,
    EMPTY_CARD,
    HAND_SIZE,
    NO_COMMAND,
    RED,
    STATUS_ABILITY_ACTIVE,
    STATUS_CHARGED,
    STATUS_CLONE,
    STATUS_EVOLVED,
    STATUS_GROUNDED,
    STATUS_HERO,
    STATUS_HIDDEN,
    STATUS_INTANGIBLE,
    STATUS_INVISIBLE,
    STATUS_RAGED,
    STATUS_SLOWED,
    STATUS_UNDERGROUND,
    STATUS_UNSPENT,
    STATUS_WINDUP,
    TICK_MS,
    TILE,
    DeployStatus,
    EntityKind,
    Form,
    Placement,
    ShuffleMode,
    SpellMotion,
    TowerSlot,
    Winner,
    tile,
)
from royalesim.decks import Deck, Loadout
from royalesim.frames import BattleState, Frames
from royalesim.match_setup import MatchSetup, SpawnSpec
from royalesim.name_lookup import get_catalogue
from royalesim.ruleset import cards, named_decks
from royalesim.state import (
    AbilityState,
    DeployCommand,
    DeployResult,
    EntityState,
    EvoState,
    LedgerEntry,
    PlayerState,
    ProjectileState,
    SpellState,
)

__all__ = [
    "AGENTS",
    "BLUE",
    "BUTTONS",
    "DECK_SIZE",
    "EMPTY_CARD",
    "HAND_SIZE",
    "MAX_ELIXIR_MILLI",
    "NOOP",
    "NO_COMMAND",
    "RED",
    "STATUS_ABILITY_ACTIVE",
    "STATUS_CHARGED",
    "STATUS_CLONE",
    "STATUS_EVOLVED",
    "STATUS_GROUNDED",
    "STATUS_HERO",
    "STATUS_HIDDEN",
    "STATUS_INTANGIBLE",
    "STATUS_INVISIBLE",
    "STATUS_RAGED",
    "STATUS_SLOWED",
    "STATUS_UNDERGROUND",
    "STATUS_UNSPENT",
    "STATUS_WINDUP",
    "TICK_MS",
    "TILE",
    "AbilityState",
    "Arena",
    "BattleState",
    "ButtonInfo",
    "CardInfo",
    "Deck",
    "DeployCommand",
    "DeployResult",
    "DeployRules",
    "DeployStatus",
    "ElixirPeriod",
    "Engine",
    "EntityKind",
    "EntityState",
    "EvoState",
    "Form",
    "Frames",
    "LedgerEntry",
    "Loadout",
    "MatchSetup",
    "Placement",
    "PlayerState",
    "ProjectileState",
    "ShuffleMode",
    "SpawnSpec",
    "SpellMotion",
    "SpellState",
    "TowerSlot",
    "Winner",
    "cards",
    "get_catalogue",
    "named_decks",
    "normalize_name",
    "parse_team",
    "status_of",
    "tile",
    "to_engine",
    "to_own",
]  # fmt: skip

AGENTS = ("blue", "red")
"""The agent names, indexed by team."""
NOOP = 0
"""The action that sends no command. It is legal in every state."""
MAX_ELIXIR_MILLI = 10_000
"""A player's maximum elixir, in thousandths of an elixir."""


@runtime_checkable
class Engine(Protocol):
    """The interface of an engine, which simulates one battle at a time.

    A tick is `TICK_MS` milliseconds. Positions are integers in engine coordinates: a tile is `TILE`
    units wide, and Blue's king is at low y. `royalegym.conformance` tests an implementation.
    """

    def cards(self) -> Sequence[CardInfo]:
        """Returns the card catalogue, in which a card's index is its `card_id`."""

    def arena(self) -> Arena:
        """Returns the arena's geometry, which must be hashable and constant."""

    def rules(self) -> DeployRules:
        """Returns the timing, elixir and placement rules, which must be hashable and constant."""

    def reset(self, seed: int, setup: MatchSetup) -> None:
        """Starts a battle from `setup`. `seed` determines all randomness, such as the card order.

        Raises:
            ValueError: If `setup` is invalid. The current battle is then unchanged.
        """

    def check_deploy(self, command: DeployCommand) -> DeployStatus:
        """Returns the status that `step` would give `command`, without changing the battle."""

    def step(self, commands: Iterable[DeployCommand], ticks: int) -> list[DeployResult]:
        """Applies `commands`, and then advances by `ticks` ticks or until the battle ends.

        At most one command per team is accepted. Its elixir is deducted even if `ticks` is 0.

        Returns:
            One result per command, in the order of `commands`, including rejected commands.
        """

    def state(self) -> BattleState:
        """Returns the current state, which later calls to the engine must not modify."""

    def save_state(self) -> bytes:
        """Serializes the complete battle, including hidden information, for `load_state`."""

    def load_state(self, blob: bytes) -> None:
        """Restores the battle that `save_state` serialized as `blob`, so that it continues exactly.

        Raises:
            ValueError: If `blob` is invalid. The current battle is then unchanged.
        """

    def state_hash(self) -> int:
        """Returns an unsigned 64-bit hash that is equal for equal battles, in any process."""


def to_own(arena: Arena, team: int, x: int, y: int) -> tuple[int, int]:
    """Converts `(x, y)` from engine coordinates to `team`'s, in which its king is at low y.

    Blue's coordinates are the engine's. Red's are rotated by 180 degrees.
    """
    return (x, y) if team == BLUE else (arena.width - x, arena.height - y)


def to_engine(arena: Arena, team: int, x: int, y: int) -> tuple[int, int]:
    """Converts `(x, y)` from `team`'s coordinates to the engine's. It is `to_own`'s inverse."""
    return to_own(arena, team, x, y)


def status_of(entity: EntityState) -> int:
    """Returns the `STATUS_*` bit flags of `entity`, or 0 if its engine does not report them."""
    return max(entity.status_flags, 0)


def parse_team(agent: str | int) -> int:
    """Returns the team index of `agent`: 0 for "blue" or 0, and 1 for "red" or 1.

    Raises:
        ValueError: If `agent` is any other value. Letter case and outer spaces are ignored.
    """
    if agent in (BLUE, RED):
        return int(agent)
    name = str(agent).strip().lower()
    if name not in AGENTS:
        raise ValueError(f"There is no agent {agent!r}. The agents are 'blue' and 'red'.")
    return AGENTS.index(name)


def normalize_name(name: str) -> str:
    """Returns `name` in lower case, with hyphens replacing its spaces and underscores."""
    return "-".join(name.lower().replace("_", " ").split())
