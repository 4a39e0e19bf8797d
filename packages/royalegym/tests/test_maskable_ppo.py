"""Runs the MaskablePPO training example as a subprocess."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE_PATH = Path(__file__).parents[3] / "examples" / "train_maskable_ppo.py"


@pytest.mark.parametrize("options", [[], ["--processes"]], ids=["in-process", "spawned"])
def test_maskable_ppo_trains_without_an_illegal_play(options):
    command = [sys.executable, EXAMPLE_PATH, "--steps", "1200", "--envs", "2", *options]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    play_count, illegal_play_count, battle_count = re.search(
        r"(\d+) plays, (\d+) illegal\n.* of (\d+)", process.stdout
    ).groups()
    assert int(play_count) > 20
    assert int(battle_count) >= 2
    assert int(illegal_play_count) == 0
