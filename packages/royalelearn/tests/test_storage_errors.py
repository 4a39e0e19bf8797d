"""Write failures, concurrent writers, data path restrictions and file size limits."""

import errno
import os
from pathlib import Path

import pytest

import royalegym as rg
from royalelearn import Learner
from royalelearn.cli import main
from royalelearn.storage import run_directory


def read_tensor_files(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*.safetensors*")}


@pytest.mark.parametrize(
    ("error_code", "name", "expected_advice"),
    [
        (errno.ENOSPC, "metrics.jsonl", "Free some disk space"),
        (errno.ENOSPC, ".safetensors", "Free some disk space"),
        (errno.EROFS, "results.jsonl", "Make the path writable"),
        (errno.EACCES, ".safetensors", "Make the path writable"),
    ],
)
def test_failed_write_is_reported_and_run_resumes_from_last_checkpoint(
    make_learner, monkeypatch, error_code, name, expected_advice
):
    learner = make_learner(save_dir="mon run", n_checkpoints_to_keep=1)
    learner.learn(1)
    steps, expected_files, original_open = learner.steps, read_tensor_files("mon run"), Path.open

    def open_and_fail(path, mode="r", *args, **options):
        if name not in path.name or "r" in mode or learner.steps == steps:
            return original_open(path, mode, *args, **options)
        with original_open(path, mode) as file:
            file.write(b"partial write")
        raise OSError(error_code, os.strerror(error_code))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", open_and_fail)
        with pytest.raises(
            OSError, match=f"{os.strerror(error_code)}: mon run.*{name}.*intact. {expected_advice}"
        ):
            learner.learn(steps + 1)
    assert read_tensor_files("mon run") == expected_files
    resumed = make_learner(save_dir="mon run")
    assert resumed.steps == steps
    resumed.learn(steps + 1)
    assert not any(b"partial write" in log.read_bytes() for log in Path("mon run").glob("*.jsonl"))


def test_directory_creation_failure_is_reported(make_learner, monkeypatch):
    def raise_read_only_error(path, *_, **__):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(path))

    monkeypatch.setattr(Path, "mkdir", raise_read_only_error)
    with pytest.raises(OSError, match=r"Read-only.*: run\..*Make the path writable"):
        make_learner(save_dir="run")


def test_stale_learner_does_not_overwrite_newer_checkpoint(make_learner):
    stale_learner = make_learner(save_dir="run")
    make_learner(save_dir="run").learn(1)
    expected_files = read_tensor_files("run")
    with pytest.raises(FileExistsError, match="has trained in run since"):
        stale_learner.save()
    assert read_tensor_files("run") == expected_files


@pytest.mark.parametrize(
    ("stages", "expected_weights"), [([{"at": 0, "weights": [0, 1]}], [0, 1]), ([], [3, 2])]
)
def test_resumed_run_applies_a_changed_curriculum(
    make_learner, make_env_factory, stages, expected_weights
):
    def build_env():
        mutators = rg.DefaultStateMutator("golem"), rg.DefaultStateMutator("swarm")
        return make_env_factory(
            state_mutator=rg.WeightedStateMutator(zip(mutators, [3, 2], strict=True))
        )()

    original = make_learner(build_env, curriculum=[{"at": 0, "weights": [1, 0]}])
    original.learn(1)
    resumed = make_learner(build_env, save_dir=original.save_dir, curriculum=stages)
    state_hashes = [
        [env.engine.state_hash() for env in learner.env.envs] for learner in (original, resumed)
    ]
    assert (resumed.steps, state_hashes[1]) == (original.steps, state_hashes[0])
    resumed.learn(original.steps + 1)
    for env in resumed.env.envs:
        assert [weight for _, weight in env.state_mutator.mutators] == expected_weights


@pytest.mark.parametrize("parameter", ["calibration", "snapshots"])
def test_stored_env_cannot_read_paths_outside_the_working_directory(
    make_learner, make_env_factory, tmp_path, monkeypatch, parameter
):
    data_directory, env = tmp_path / "data", rg.make_env()
    data_directory.mkdir()
    (data_directory / "patch.toml").write_text("card.Knight.elixir = 2")
    env.reset(seed=0)
    snapshot_mutator = rg.SnapshotStateMutator(
        rg.save_snapshots(data_directory / "starts", [env.snapshot()])
    )
    components_by_parameter = {
        "calibration": {"engine": rg.RustEngine(data_directory)},
        "snapshots": {"state_mutator": rg.WeightedStateMutator([(snapshot_mutator, 1)])},
    }
    directory = make_learner(
        make_env_factory(**components_by_parameter[parameter]), n_envs=1, save_dir=tmp_path / "run"
    ).save_dir
    config = Learner.load_env(directory).config()

    monkeypatch.chdir(directory)
    with pytest.raises(ValueError, match=f"{parameter} is .* outside the working directory"):
        Learner.load_env(directory)
    assert Learner.load_env(directory, data_folders=["../data"]).config() == config
    if parameter == "calibration":
        with pytest.raises(SystemExit, match="outside the working directory"):
            main(["eval", str(directory)])


def test_oversized_policy_file_is_rejected(make_learner, monkeypatch):
    directory = make_learner(n_envs=1).save_dir
    monkeypatch.setattr("royalelearn.storage.policy_opponent.MAX_FILE_BYTES", 1000)
    with pytest.raises(ValueError, match=f"{run_directory.POLICY_FILE} is over"):
        Learner.load_policy(directory)


def test_oversized_checkpoint_is_neither_written_nor_read(make_learner, monkeypatch):
    learner = make_learner(save_dir="run")
    expected_files = read_tensor_files("run")
    monkeypatch.setattr("royalelearn.storage.checkpoint.MAX_FILE_BYTES", 1000)
    for operation in (lambda: learner.learn(1), lambda: make_learner(save_dir="run")):
        with pytest.raises(ValueError, match=r"\d\.safetensors is over"):
            operation()
    assert read_tensor_files("run") == expected_files


def test_full_log_is_rotated_and_resumed_run_duplicates_no_record(
    make_learner, read_jsonl, monkeypatch
):
    def raise_error(_):
        raise MemoryError

    make_learner(save_dir="run").learn(3000)
    with monkeypatch.context() as patch:
        patch.setattr("royalelearn.monitoring.jsonl_logger.ROTATION_BYTES", 100)
        make_learner(save_dir="run").learn(3000)
    with pytest.raises(MemoryError):
        make_learner(save_dir="run").learn(9000, on_update=raise_error)
    (learner := make_learner(save_dir="run")).learn(9000)
    rotated_records, current_records = (
        read_jsonl(Path("run", name)) for name in ("metrics.old.jsonl", "metrics.jsonl")
    )
    assert rotated_records[-1]["steps"] >= 3000
    assert [record["updates"] - 1 for record in rotated_records + current_records] == [
        *range(learner.trainer.totals.updates)
    ]


def test_log_with_oversized_line_is_rejected(make_learner):
    make_learner(save_dir="run", n_envs=1)
    Path("run/metrics.jsonl").write_bytes(bytes(2**21))
    with pytest.raises(SystemExit, match=r"metrics\.jsonl is corrupt: a line is over"):
        main(["report", "run"])
