"""Pins the state hashes of seeded battles, so that no refactoring changes the rules unnoticed.

After a deliberate rule change, run this file as a script to rewrite `pinned_hashes.json`.
"""

import hashlib
import json
import random
from pathlib import Path

import numpy as np
import pytest

from royalesim import BUTTONS, HAND_SIZE, Batch, Battle, MatchSetup, arena

PINNED_PATH = Path(__file__).with_name("pinned_hashes.json")
TICKS_PER_STEP = 5
STEP_COUNT = 1200


def sample_commands(rng, battle_count):
    """Uses `random.Random`, whose stream is stable across releases, unlike NumPy's."""
    limits = np.array([HAND_SIZE + BUTTONS, arena().width, arena().height])
    uniform = np.array([rng.random() for _ in range(battle_count * 2 * len(limits))])
    return (uniform.reshape(battle_count, 2, -1) * limits).astype(np.int32)


def play_battles(pinned_battles, thread_count):
    """Runs random commands, and returns `pinned_battles` with recomputed hashes and digests."""
    setups = [MatchSetup(**pinned["setup"]) for pinned in pinned_battles]
    batch = Batch([Battle(setup, seed) for seed, setup in enumerate(setups)], thread_count)
    digests, rng = [hashlib.blake2b(digest_size=8) for _ in batch], random.Random(0)
    for _ in range(STEP_COUNT):
        batch.step(sample_commands(rng, len(batch)), TICKS_PER_STEP)
        for battle, digest in zip(batch, digests, strict=True):
            digest.update(str(battle.state_hash()).encode())
    return [
        pinned | {"final_hash": battle.state_hash(), "history_digest": digest.hexdigest()}
        for pinned, battle, digest in zip(pinned_battles, batch, digests, strict=True)
    ]


@pytest.fixture(scope="module")
def pinned_battles():
    return json.loads(PINNED_PATH.read_text("utf-8"))


@pytest.mark.parametrize("thread_count", [1, 2])
def test_state_hashes_match_pinned_values(pinned_battles, thread_count):
    assert play_battles(pinned_battles, thread_count) == pinned_battles


if __name__ == "__main__":
    battles = play_battles(json.loads(PINNED_PATH.read_text("utf-8")), thread_count=1)
    PINNED_PATH.write_text("[\n" + ",\n".join(map(json.dumps, battles)) + "\n]\n", "utf-8")
