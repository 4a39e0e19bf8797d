"""A resumed run produces the same results as an uninterrupted run."""

import contextlib
import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import royalegym as rg
from royalelearn import Learner
from royalelearn.cli import main
from royalelearn.storage import checkpoint

LEAGUE_SETTINGS = {
    "snapshot_every": 1,
    "pool_size": 2,
    "snapshot_share": 0.4,
    "scripted_share": 0.3,
}
TIMING_METRIC_PREFIXES = ("seconds", "steps_per_s", "rows_per_s", "time/")


def make_short_battle_env():
    late_game_mutator = rg.MidGameStateMutator((3000, 3500), (0, 9000), (600, 300), decks="random")
    return rg.make_env(
        obs_builder=rg.EntitySetObsBuilder(),
        state_mutator=rg.WeightedStateMutator(
            [(late_game_mutator, 1), (rg.DefaultStateMutator("swarm"), 1)]
        ),
        termination_cond=rg.AnyCondition([rg.GameOverCondition(), rg.FirstCrownCondition()]),
        truncation_cond=rg.StepLimitCondition(70),
        command_delay_ticks=15,
    )


@pytest.fixture
def read_run_outputs(read_jsonl):
    """Returns a function that reads a run's non-timing metrics, battle results and weights."""

    def read_outputs(run_directory):
        metrics = [
            {
                name: value
                for name, value in record.items()
                if not name.startswith(TIMING_METRIC_PREFIXES)
            }
            for record in read_jsonl(Path(run_directory, "metrics.jsonl"))
        ]
        parameters = [
            parameter.tolist()
            for parameter in Learner.load_policy(run_directory).policy.parameters()
        ]
        return metrics, Path(run_directory, "results.jsonl").read_text(), parameters

    return read_outputs


@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"shards": 2},
        {"threads": 2, "precision": "bf16"},
        {"optimiser": "adam"},
        {"standardize_returns": True, "critic_hidden": 8, "critic_lr": 0.01},
    ],
)
def test_resume_after_a_crash_in_any_update_is_exact(make_learner, read_run_outputs, overrides):
    stages = [{"at": 0, "weights": [1, 0]}, {"at": 1, "weights": [1, 1]}]
    settings = LEAGUE_SETTINGS | overrides | {"curriculum": stages, "checkpoint_every": 1500}
    make_learner(make_short_battle_env, save_dir="reference", **settings).learn(9000)
    crashed_updates = set()

    def crash_once_per_update(metrics):
        if metrics["updates"] not in crashed_updates:
            crashed_updates.add(metrics["updates"])
            raise MemoryError

    while (
        learner := make_learner(make_short_battle_env, save_dir="resumed", **settings)
    ).steps < 9000:
        with contextlib.suppress(MemoryError):
            learner.learn(9000, on_update=crash_once_per_update)
    assert len(crashed_updates) > 5
    assert read_run_outputs("resumed") == read_run_outputs("reference")


KILL_DURING_SAVE_SCRIPT = """
import itertools, os, signal, sys
from pathlib import Path
from royalelearn import learner
from royalelearn.cli import main

original_replace, file_counter = Path.replace, itertools.count(1)

def replace_or_kill(temporary_path, path):
    if path.suffix == ".safetensors" and next(file_counter) == int(sys.argv[1]):
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
    return original_replace(temporary_path, path)

Path.replace = replace_or_kill
learner.require_preflight_success = lambda *_: None
main(sys.argv[2:])
"""


@pytest.mark.usefixtures("fast_train_command")
def test_train_command_resumes_exactly_after_a_kill_during_a_save(write_config, read_run_outputs):
    command = ["train", "--config", write_config("checkpoint_every = 1"), "--steps", "16000"]
    main([*command, "--out", "reference"])
    # The first process is killed while it writes its 5th safetensors file (a checkpoint), and the
    # second while it writes its 4th (a policy file).
    for kill_at_file in ("5", "4"):
        script_command = [
            sys.executable,
            "-c",
            KILL_DURING_SAVE_SCRIPT,
            kill_at_file,
            *command,
            "--out",
            "resumed",
        ]
        assert subprocess.run(script_command, capture_output=True).returncode not in (0, 1)
    main([*command, "--out", "resumed"])
    assert read_run_outputs("resumed") == read_run_outputs("reference")
    assert not list(Path("resumed").rglob("*.part"))


def test_sigint_during_an_update_completes_the_update_and_saves(make_learner, make_env_factory):
    class InterruptingReward(rg.WinLossReward):
        def rewards(self, prev, now):
            if now.games["tick"][0] == 200:
                signal.raise_signal(signal.SIGINT)
            return super().rewards(prev, now)

    learner, original_handler = (
        make_learner(make_env_factory(reward=InterruptingReward())),
        signal.getsignal(signal.SIGINT),
    )
    with pytest.raises(KeyboardInterrupt):
        learner.learn(minutes=5)
    assert int(checkpoint.list_candidates(learner.save_dir)[-1].stem) == learner.steps > 0
    resumed_totals = make_learner(learner.build_env, save_dir=learner.save_dir).trainer.totals
    assert (resumed_totals.updates, resumed_totals.deadline) == (1, (5, 300))
    assert signal.getsignal(signal.SIGINT) is original_handler


@pytest.mark.parametrize(
    "change",
    [{"n_envs": 5}, {"shards": 3}, {"opponent": "push"}, {"precision": "bf16"}, {"deck": "golem"}],
)
def test_compatible_change_resumes_the_same_policy(
    make_learner, make_env_factory, flatten_weights, change
):
    first = make_learner(make_env_factory(), **LEAGUE_SETTINGS)
    first.learn(3000)
    build_env = make_env_factory(deck=change.get("deck", "starter"))
    settings = LEAGUE_SETTINGS | {key: value for key, value in change.items() if key != "deck"}
    second = make_learner(build_env, save_dir=first.save_dir, **settings)
    assert (second.steps, [*second.trainer.league.pool]) == (
        first.steps,
        [*first.trainer.league.pool],
    )
    assert torch.equal(flatten_weights(first), flatten_weights(second))
    second.learn(first.steps + 1)
    assert second.steps > first.steps


def test_incompatible_change_is_rejected_by_name(make_learner, make_env_factory):
    run_directory = make_learner().save_dir
    expected_files = {path: path.read_bytes() for path in run_directory.rglob("*.safetensors")}
    for build_env, settings, expected_message in (
        (None, {"trunk_width": 64}, "trunk_width is 64, not 128"),
        (rg.make_env, {}, "observation key 'entities' is None"),
        (make_env_factory(action_parser=rg.HalfTileActionParser()), {}, r"grid is \(4, 64, 36\)"),
        (make_env_factory(engine="mock"), {}, "different list of cards"),
    ):
        with pytest.raises(ValueError, match=expected_message):
            make_learner(build_env, save_dir=run_directory, **settings)
    assert expected_files == {
        path: path.read_bytes() for path in run_directory.rglob("*.safetensors")
    }


def test_corrupt_checkpoint_is_reported_and_previous_checkpoint_resumes(make_learner):
    learner = make_learner(checkpoint_every=1, n_checkpoints_to_keep=2)
    learner.learn(6000)
    previous_path, newest_path = checkpoint.list_candidates(learner.save_dir)
    newest_path.write_bytes(newest_path.read_bytes()[:-9])
    with pytest.raises(ValueError, match=f"{newest_path.name} is corrupt.*Move the file"):
        make_learner(save_dir=learner.save_dir)
    newest_path.unlink()
    assert make_learner(save_dir=learner.save_dir).steps == int(previous_path.stem)


def test_two_runs_cannot_share_a_directory(make_learner):
    first, stale_learner = make_learner(save_dir="run"), make_learner(save_dir="run")

    def assert_directory_is_locked(_):
        with pytest.raises(FileExistsError, match="Another run is training in run"):
            make_learner(save_dir="run")

    first.learn(1, on_update=assert_directory_is_locked)
    with pytest.raises(FileExistsError, match="has trained in run since"):
        stale_learner.learn(1)


RANK_SCRIPT = """
import os, torch
from royalelearn import Learner

settings = dict(n_envs=8, rows_per_update=256, ppo_minibatch_size=128, snapshot_every=1)
def raise_interrupt(metrics):
    raise KeyboardInterrupt
outputs = {}
for directory, callbacks in (("reference", [None]), ("resumed", [raise_interrupt, None])):
    for on_update in callbacks:
        learner = Learner(save_dir=directory, device="cpu", threads=1, doctor=False, **settings)
        try:
            learner.learn(14_000, on_update=on_update)
        except KeyboardInterrupt:
            outputs["interrupted_steps"] = learner.steps
    outputs[directory] = torch.nn.utils.parameters_to_vector(learner.policy.parameters()).detach()
outputs["state_hash"] = str(learner.env.envs[0].engine.state_hash())
torch.save(outputs, f"rank{learner.process_group.rank}.pt")
"""


def test_two_ranks_train_one_policy_on_separate_battles_and_resume(read_run_outputs):
    Path("rank.py").write_text(RANK_SCRIPT)
    torchrun_args = (
        "-m torch.distributed.run --nproc-per-node 2 --rdzv-backend c10d --local-addr 127.0.0.1"
    )
    command = [sys.executable, *torchrun_args.split(), "--rdzv-endpoint", "127.0.0.1:0", "rank.py"]
    loopback_environment = {"linux": {"GLOO_SOCKET_IFNAME": "lo"}}.get(sys.platform, {})
    subprocess.run(command, check=True, timeout=300, env=os.environ | loopback_environment)
    first, second = (torch.load(f"rank{rank}.pt", weights_only=True) for rank in range(2))
    assert torch.equal(first["reference"], second["reference"])
    assert first["state_hash"] != second["state_hash"]
    assert 0 < first["interrupted_steps"] == second["interrupted_steps"] < 14_000
    assert read_run_outputs("resumed") == read_run_outputs("reference")


@pytest.mark.parametrize("completed_update_count", [0, 3])
def test_learn_resumes_exactly_after_two_sigints(
    make_learner, read_run_outputs, monkeypatch, completed_update_count
):
    settings = LEAGUE_SETTINGS | {"checkpoint_every": 1500}
    make_learner(make_short_battle_env, save_dir="reference", **settings).learn(6000)
    learner = make_learner(make_short_battle_env, save_dir="resumed", **settings)
    original_step = learner.trainer._ppo._optimisers["adam"].step

    def step_and_interrupt():
        original_step()
        if learner.trainer.totals.updates == completed_update_count:
            signal.raise_signal(signal.SIGINT)
            signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr(learner.trainer._ppo._optimisers["adam"], "step", step_and_interrupt)
        with pytest.raises(KeyboardInterrupt):
            learner.learn(6000)
    learner.learn(6000)
    assert read_run_outputs("resumed") == read_run_outputs("reference")


@pytest.mark.parametrize(
    "writer",
    [
        "storage.checkpoint.CheckpointStore.write_checkpoint",
        "storage.policy_opponent.PolicyOpponent.save",
        "monitoring.jsonl_logger.JsonlLogger._append_records",
    ],
)
def test_learn_resumes_exactly_after_a_full_disk(
    make_learner, read_run_outputs, monkeypatch, writer
):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    make_learner(save_dir="reference").learn(3000)
    learner = make_learner(save_dir="resumed", checkpoint_every=1)
    with monkeypatch.context() as patch:
        patch.setattr(f"royalelearn.{writer}", raise_disk_full)
        with pytest.raises(OSError, match="No space"):
            learner.learn(3000)
    learner.learn(3000)
    assert read_run_outputs("resumed") == read_run_outputs("reference")


def test_time_limit_restarts_after_a_run_reaches_its_step_limit(make_learner):
    learner, deadlines = make_learner(), []
    learner.learn(1, minutes=5)
    elapsed_seconds, totals = learner.trainer.totals.seconds, learner.trainer.totals
    learner.learn(
        learner.steps + 1, minutes=5, on_update=lambda _: deadlines.append(totals.deadline)
    )
    assert deadlines == [(5, elapsed_seconds + 300)]


def test_corrupt_stored_battles_are_replaced_with_new_battles(make_learner, flatten_weights):
    first = make_learner()
    first.learn(1)
    state, tensors = first.trainer.get_state()
    snapshots = state.collectors[0][0].env.snapshots
    snapshots[3] = rg.Snapshot(snapshots[3].blob[:-9])
    checkpoint.CheckpointStore(first.save_dir).write_checkpoint(state, tensors, keep_count=1)
    with pytest.warns(UserWarning, match="battles failed to load"):
        second = make_learner(save_dir=first.save_dir)
    assert torch.equal(flatten_weights(first), flatten_weights(second))
    second.learn(first.steps + 1)
    assert second.steps > first.steps


def test_resume_with_smaller_league_drops_old_snapshots_and_scores(make_learner):
    first = make_learner(
        make_short_battle_env, **LEAGUE_SETTINGS | {"pool_size": 8, "scripted_share": 0.6}
    )
    first.learn(6000)
    assert set(first.trainer.league.recent_scores) - {"push"}
    assert len(first.trainer.league.pool) > 3
    second = make_learner(
        make_short_battle_env, save_dir=first.save_dir, **LEAGUE_SETTINGS, scripted=["push"]
    )
    updates = []
    second.learn(first.steps + 1, on_update=updates.append)
    assert {name for name in updates[0] if "against" in name} <= {"score_against_push"}
    assert len(second.trainer.league.pool) == 3
