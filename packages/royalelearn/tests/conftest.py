import json

import pytest
import torch

from royalegym import EntitySetObsBuilder, make_env
from royalelearn import Learner

SMALL_SETTINGS = {"n_envs": 16, "rows_per_update": 256, "ppo_minibatch_size": 128, "threads": 1}


@pytest.fixture(autouse=True)
def isolate_directory_and_port(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Port 0 selects a free port, so that no test binds the default port of a running viewer.
    monkeypatch.setenv("ROYALEVISER", "127.0.0.1:0")


@pytest.fixture(autouse=True)
def single_torch_thread():
    """Limits torch to one thread, because its threads are very slow on oversubscribed cores."""
    previous_thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(previous_thread_count)


@pytest.fixture
def fast_train_command(monkeypatch):
    """Makes `royalelearn train` skip the preflight checks, and evaluate only 2 games."""
    monkeypatch.setattr("royalelearn.learner.require_preflight_success", lambda *_: None)
    monkeypatch.setattr(Learner.evaluate, "__defaults__", ("random", 2))


@pytest.fixture
def make_learner():
    """Returns a factory of small learners. Without `save_dir`, each gets a new run directory."""

    def create_learner(build_env=None, **overrides):
        defaults = {
            "resume": "save_dir" in overrides,
            "doctor": False,
            "device": "cpu",
            "precision": "fp32",
        }
        return Learner(build_env, **(SMALL_SETTINGS | defaults | overrides))

    return create_learner


@pytest.fixture
def write_config(tmp_path):
    """Returns a function that writes a small `[learner]` table, then `extra_toml`, to run.toml."""

    def write_file(extra_toml=""):
        settings = "".join(f"{key} = {value}\n" for key, value in SMALL_SETTINGS.items())
        (tmp_path / "run.toml").write_text(f"[learner]\ndevice = 'cpu'\n{settings}{extra_toml}")
        return "run.toml"

    return write_file


@pytest.fixture
def make_env_factory():
    """Returns a function that binds `make_env` options, with `EntitySetObsBuilder` by default."""

    def bind_options(**options):
        return lambda: make_env(**({"obs_builder": EntitySetObsBuilder()} | options))

    return bind_options


@pytest.fixture
def collect_rollout():
    def collect_samples(learner, sample_count=256):
        return learner.trainer.collectors[0].collect_rollout(
            sample_count, learner.trainer.league.get_opponent_distribution()
        )

    return collect_samples


@pytest.fixture
def flatten_weights():
    """Returns a function that concatenates the policy parameters of a learner or an opponent."""
    return lambda owner: torch.cat([parameter.flatten() for parameter in owner.policy.parameters()])


@pytest.fixture
def read_jsonl():
    return lambda path: [json.loads(line) for line in path.read_text().splitlines()]
