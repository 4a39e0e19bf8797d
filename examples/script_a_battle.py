"""Compares Cannon placements against a Hog Rider, by playing each on a clone of one battle.

To run battles from a file instead, use `python -m royalesim run examples/scenarios.jsonl`.
"""

from royalesim import BLUE, RED, Battle, DeployStatus, MatchSetup, ShuffleMode, tile

DECK = "Hog Rider, Cannon, Knight, Archers, Fireball, Zap, Minions, Musketeer"

battle = Battle(MatchSetup(DECK, shuffle=ShuffleMode.NONE, start_tick=100))
battle.play(RED, "Hog Rider", *tile(3, 17))
battle.step(ticks=20)


def simulate_tower_damage(clone: Battle) -> int:
    """Runs `clone` for 20 seconds, and returns the total damage to the Blue towers."""
    clone.step(ticks=400)
    blue = clone.state().players[BLUE]
    return sum(blue.tower_max_hp) - sum(blue.tower_hp)


print(f"No defence: {simulate_tower_damage(battle.clone())} damage")
print("With a Cannon, by tile (river at the top):")
print("    " + "".join(f"{column:6}" for column in range(4, 12)))
for row in range(13, 8, -1):
    cells = []
    for column in range(4, 12):
        clone = battle.clone()
        result = clone.play(BLUE, "Cannon", *tile(column, row))
        cells.append(simulate_tower_damage(clone) if result.status == DeployStatus.OK else "-")
    print(f"{row:4}" + "".join(f"{cell:>6}" for cell in cells))
