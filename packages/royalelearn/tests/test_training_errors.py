"""The command line shows the traceback of a user's component that fails during training."""

import traceback
from pathlib import Path

import pytest

from royalelearn.cli import main

FAILING_REWARD_MODULE = """
from pathlib import Path

import royalegym as rg


class FailingReward(rg.RewardFunction):
    def get_reward(self, *args):
        if any(Path("run").glob("metrics.jsonl")):
            raise ValueError("failure after the first update")
        return 0.0
"""


@pytest.mark.usefixtures("fast_train_command")
def test_exception_after_first_update_keeps_user_frames(write_config):
    Path("failing_reward.py").write_text(FAILING_REWARD_MODULE)
    assignments = [
        "extra_component_modules=failing_reward",
        "reward_fn=failing_reward.FailingReward",
        "n_envs=2",
        "rows_per_update=16",
    ]
    options = ["--config", write_config(), "--out", "run", "--steps", "5000", "--no-viser"]
    with pytest.raises(Exception, match="failure after the first update") as error_info:
        main(["train", *options, *(f"--set={assignment}" for assignment in assignments)])
    assert 'failing_reward.py", line 10' in "".join(traceback.format_exception(error_info.value))
