"""Units of measure, and the enumerations and bit flags used in battle states."""

from enum import IntEnum

BLUE = 0
RED = 1
TEAM_NAMES = ("Blue", "Red")
HAND_SIZE = 4
DECK_SIZE = 8
BUTTONS = 3
"""The maximum number of abilities in a deck. Hand slot `HAND_SIZE + k` activates ability `k`."""
EMPTY_CARD = -1
NO_COMMAND = -1
TICK_MS = 50
COLUMNS, ROWS = 18, 32
"""The arena's size in tiles."""
TILE = 18_000
"""The number of position units in a tile. Blue's side of the arena is at low y."""

STATUS_UNDERGROUND = 1
STATUS_INVISIBLE = 2
STATUS_HIDDEN = 4
STATUS_EVOLVED = 8
STATUS_HERO = 16
STATUS_CLONE = 32
STATUS_WINDUP = 64
STATUS_ABILITY_ACTIVE = 128
STATUS_CHARGED = 256
STATUS_GROUNDED = 512
STATUS_RAGED = 1024
STATUS_SLOWED = 2048
STATUS_UNSPENT = 4096
"""The entity is a hero or champion whose ability has a charge left."""
STATUS_INTANGIBLE = 8192
"""The entity can neither be hit nor collided with."""


def tile(column: int, row: int) -> tuple[int, int]:
    """Returns the (x, y) position of the centre of a tile: `column` 0 to 17, `row` 0 to 31."""
    return column * TILE + TILE // 2, row * TILE + TILE // 2


class EntityKind(IntEnum):
    TROOP = 0
    BUILDING = 1
    KING_TOWER = 2
    PRINCESS_TOWER = 3


class TowerSlot(IntEnum):
    """A tower's index in `tower_hp`. Left and right are as seen by the tower's own team."""

    KING = 0
    LEFT = 1
    RIGHT = 2


class Winner(IntEnum):
    NONE = -1
    BLUE = 0
    RED = 1
    DRAW = 2


class ShuffleMode(IntEnum):
    NONE = 0
    INDEPENDENT = 1
    MIRRORED = 2


class Form(IntEnum):
    BASE = 0
    EVOLUTION = 1
    HERO = 2


class Placement(IntEnum):
    """The rule that determines the positions at which a card can be played."""

    TROOP = 0
    BUILDING = 1
    SPELL = 2
    ROLLING = 3
    SPELL_NOT_ON_WATER = 4
    TUNNEL = 5
    MIRROR = 6


class SpellMotion(IntEnum):
    FLIGHT = 0
    AIRBORNE = 1
    ROLLING = 2
    AREA = 3
    PULSING = 4
    FUSE = 5
    STRIKES = 6
    SCHEDULED = 7


class DeployStatus(IntEnum):
    """`OK` for an accepted command, or the reason why the command was rejected."""

    OK = 0
    BAD_TEAM = 1
    BAD_SLOT = 2
    EMPTY_SLOT = 3
    NOT_ENOUGH_ELIXIR = 4
    OUT_OF_ARENA = 5
    WATER = 6
    NO_DEPLOY = 7
    OUT_OF_TERRITORY = 8
    OCCUPIED = 9
    GAME_OVER = 10
    DUPLICATE_TEAM = 11
    TOO_EARLY = 12
    NOTHING_TO_MIRROR = 13
    NO_HERO = 14
    ABILITY_NOT_READY = 15
    ABILITY_SPENT = 16
    CARD_PENDING = 17
    NOT_IN_HAND = 18
