"""royalelearn leaves process-wide state unchanged."""

import os
import random
import signal
import subprocess
import sys
import threading
import warnings

import numpy as np
import pytest
import torch

from royalelearn import Learner
from royalelearn.cli import main


def capture_process_state():
    return {
        "thread_count": torch.get_num_threads(),
        "torch_rng": torch.get_rng_state().tolist(),
        "numpy_rng": np.random.get_state()[1].tolist(),  # noqa: NPY002
        "numpy_position": np.random.get_state()[2],  # noqa: NPY002
        "python_rng": random.getstate(),
        "environment": dict(os.environ),
        "warning_filters": list(warnings.filters),
        "import_path": list(sys.path),
        "handlers": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "python_thread_count": threading.active_count(),
    }


@pytest.fixture
def three_torch_threads():
    previous_thread_count = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(previous_thread_count)


@pytest.mark.usefixtures("three_torch_threads")
def test_learner_restores_process_state(make_learner):
    def raise_error(_):
        assert torch.get_num_threads() == 1
        raise MemoryError

    # Train once before capturing the process state, because torch's lazy imports add warning
    # filters and environment variables.
    make_learner().learn(1)
    torch.set_num_threads(3)
    expected_state = capture_process_state()
    learner = make_learner(doctor=True)
    assert capture_process_state() == expected_state
    learner.learn(1)
    with pytest.raises(MemoryError):
        learner.learn(minutes=5, on_update=raise_error)
    learner.evaluate(games=2)
    Learner.load_policy(learner.save_dir)
    with pytest.raises(ValueError, match="trunk_width"):
        make_learner(save_dir=learner.save_dir, trunk_width=64)
    assert capture_process_state() == expected_state


def test_command_restores_import_path(tmp_path):
    (tmp_path / "run.toml").write_text("extra_component_modules = ['components']")
    expected_path = list(sys.path)
    main(["config", "--config", "run.toml"])
    assert sys.path == expected_path


def test_import_leaves_environment_unchanged(monkeypatch):
    monkeypatch.delenv("GOMP_SPINCOUNT", raising=False)
    script = "import os; before = dict(os.environ); import royalelearn; assert os.environ == before"
    subprocess.run([sys.executable, "-c", script], check=True)
