"""The built-in drills (short scripted scenarios), and their lookup by name."""

from collections.abc import Iterable

from royalegym.drills.position import Drill
from royalegym.protocol import normalize_name
from royalesim.name_lookup import split_names

type DrillSelection = str | Drill | Iterable[str | Drill] | None
"""Drills or their names (a string may be comma-separated), or None for all built-in drills."""

# fmt: off
DRILLS = (
    Drill("hog-at-the-bridge", "A Hog Rider lands at the bridge",
          ("Cannon", "Knight", "Fireball", "Archer"), 4, 12, (("HogRider", 3, 17),)),
    Drill("barrel-on-the-tower", "A Goblin Barrel is thrown at a princess",
          ("Log", "Knight", "Giant", "Fireball"), 3, 10, (("GoblinBarrel", 14, 6),)),
    Drill("giant-with-support", "A Giant crosses with a Musketeer behind him",
          ("MiniPekka", "Cannon", "Knight", "Minions"), 7, 22,
          enemy_units=(("Giant", 3, 17), ("Musketeer", 3, 21))),
    Drill("one-spell-from-falling", "Three seconds are left, and a princess is all but down",
          ("Fireball", "Knight", "Giant", "Cannon"), 4, 3, enemy_tower_hp=100, start_tick=-60),
    Drill("balloon-at-the-bridge", "A Balloon floats over the river",
          ("Musketeer", "Knight", "Giant", "Log"), 4, 14, (("Balloon", 14, 17),)),
    Drill("minion-horde", "Six Minions fly at a princess",
          ("Arrows", "Knight", "Giant", "Cannon"), 3, 10, (("MinionHorde", 3, 17),)),
    Drill("prince-charging", "A Prince sets off down a lane",
          ("SkeletonArmy", "Fireball", "Giant", "Archer"), 3, 12, (("Prince", 14, 17),)),
    Drill("graveyard-behind-a-tank", "A Knight draws the tower's fire from a Graveyard",
          ("Valkyrie", "Archer", "Fireball", "Cannon"), 6, 14, (("Graveyard", 3, 6),),
          enemy_units=(("Knight", 3, 15),)),
    Drill("miner-on-the-tower", "A Miner digs toward a princess",
          ("Knight", "Goblins", "Giant", "Fireball"), 3, 12, (("Miner", 15, 8),)),
    Drill("x-bow-at-the-river", "An X-Bow is set up within reach of a princess",
          ("Giant", "Knight", "Musketeer", "Zap"), 6, 20, (("Xbow", 3, 18),)),
    Drill("both-lanes", "A Battle Ram comes down one lane, and a Bandit down the other",
          ("Knight", "Tombstone", "MiniPekka", "Zap"), 7, 14,
          (("BattleRam", 3, 17), ("Assassin", 14, 17))),
    Drill("counter-push", "A Musketeer has survived, and the enemy's bar is spent on a Golem",
          ("HogRider", "Knight", "Cannon", "Zap"), 5, 12, (("Golem", 10, 31),),
          own_units=(("Musketeer", 3, 12),)),
)
# fmt: on

_DRILLS_BY_NAME = {drill.name: drill for drill in DRILLS}


def _find_drill(name: object) -> Drill:
    if (drill := _DRILLS_BY_NAME.get(normalize_name(str(name)))) is None:
        raise ValueError(
            f"There is no drill {name!r}. The drills are {', '.join(_DRILLS_BY_NAME)}."
        )
    return drill


def resolve_drills(drills: DrillSelection) -> list[Drill]:
    """Returns the selected drills. Raises `ValueError` for an unknown name or an empty list."""
    if drills is None:
        return list(DRILLS)
    if isinstance(drills, Drill):
        return [drills]
    items = split_names(drills) if isinstance(drills, str) else drills
    if not (resolved := [item if isinstance(item, Drill) else _find_drill(item) for item in items]):
        raise ValueError("drills is empty. Pass at least one drill, or None for all of them.")
    return resolved
