"""Runs one measurement on the reference engine (PyPI's royalesim), and prints it as JSON.

The reference engine is also imported as `royalesim`, so this script needs a separate virtual
environment.
"""

import json
import sys
from pathlib import Path
from time import process_time

import msgspec

import royalesim

TICKS_PER_STEP = 10
CARD_TABLE = {"cards.CARD_TABLE": '"client160402017_20261019"'}
"""The override that makes PyPI's royalesim use the same card stats as this project."""
ENGINE = royalesim.Battle(None, [[0, 1, 2]] * 2, calibration_overrides=CARD_TABLE)
CARD_IDS = {row[0]: card_id for card_id, row in enumerate(json.loads(ENGINE.catalogue_json()))}


def reset_engine(battle, spawns=()):
    decks = [[CARD_IDS[name] for name in deck] for deck in battle["decks"]]
    ENGINE.reset(0, decks, 0, 0, [6000, 6000], None, list(spawns))


def replay_battle(battle, max_steps):
    """Replays `battle`. Returns (ticks, steps, seconds stepping, seconds decoding states)."""
    reset_engine(battle)
    state, step_seconds, decode_seconds, step_count = (
        msgspec.json.decode(ENGINE.state_json()),
        0,
        0,
        0,
    )
    while step_count < max_steps and not state["game_over"]:
        hands = [player["hand"] for player in state["players"]]
        commands = [
            (team, hands[team].index(CARD_IDS[card]), x, y)
            for step, team, _, x, y, card in battle["plays"]
            if step == step_count and CARD_IDS[card] in hands[team]
        ]
        start_time = process_time()
        ENGINE.step(commands, TICKS_PER_STEP)
        step_end_time = process_time()
        state = msgspec.json.decode(ENGINE.state_json())
        decode_seconds += process_time() - step_end_time
        step_seconds += step_end_time - start_time
        step_count += 1
    return state["tick"], step_count, step_seconds, decode_seconds


def replay_battles(battles):
    return [replay_battle(battle, len(battle["actions"])) for battle in battles]


def measure_snapshots(battles):
    seconds = total_bytes = 0
    for battle in battles:
        replay_battle(battle, len(battle["actions"]) // 2)
        start_time = process_time()
        ENGINE.load(snapshot := ENGINE.save())
        seconds += process_time() - start_time
        total_bytes += len(snapshot)
    return {"saves": len(battles) / seconds, "kilobytes": total_bytes / len(battles) / 1000}


def measure_tick_cost_ratio(scenarios):
    seconds = []
    for scenario in scenarios:
        reset_engine(
            scenario, [(team, CARD_IDS["Knight"], x, y, -1) for team, x, y in scenario["knights"]]
        )
        start_time = process_time()
        ENGINE.step([], scenario["ticks"])
        seconds.append(process_time() - start_time)
    return {"growth": seconds[1] / seconds[0]}


if __name__ == "__main__":
    _, battles_path, battle_count, function_name = sys.argv
    battles = msgspec.json.decode(Path(battles_path).read_bytes())[: int(battle_count)]
    print(json.dumps(globals()[function_name](battles)))
