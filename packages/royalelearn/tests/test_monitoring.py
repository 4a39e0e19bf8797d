"""A run's metrics, warnings, fault diagnostics, report and progress display."""

import json
import re
import sys
from html import escape
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import royalegym as rg
from royalegym.protocol import DeployStatus
from royalelearn import Learner
from royalelearn.cli import main


def test_metrics_cover_rewards_cards_waits_and_time_and_are_logged_to_tensorboard(
    make_learner, read_jsonl
):
    learner = make_learner(tensorboard=True)
    learner.learn(8000)
    records = read_jsonl(learner.save_dir / "metrics.jsonl")
    last_record = records[-1]

    def get_metric_group(prefix):
        return {
            key.removeprefix(prefix): value
            for key, value in last_record.items()
            if key.startswith(prefix)
        }

    assert set(get_metric_group("reward/")) == {"WinLossReward", "TowerHPPotential"}
    assert set(get_metric_group("card/")) == set(rg.STARTER_DECK)
    assert sum(get_metric_group("card/").values()) == pytest.approx(1, abs=1e-3)
    assert sum(get_metric_group("time/").values()) == pytest.approx(1)
    assert 0.4 < records[0]["wait_rate"] < 0.8
    assert last_record["warnings"] == []
    accumulator = EventAccumulator(str(learner.save_dir / "tensorboard")).Reload()
    assert [event.step for event in accumulator.Scalars("kl")] == [
        record["steps"] for record in records
    ]


def test_metrics_are_logged_to_wandb_only_if_enabled(make_learner, read_jsonl, monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", wandb := Mock())
    make_learner().learn(1)
    wandb.init.assert_not_called()
    make_learner(log_to_wandb=True, save_dir="run").learn(3000)
    logged_values = [
        (call.kwargs["step"], call.args[0]["kl"]) for call in wandb.init().log.call_args_list
    ]
    assert logged_values == [
        (record["steps"], record["kl"]) for record in read_jsonl(Path("run/metrics.jsonl"))
    ]
    wandb.init().finish.assert_called_once()


class ZapMaskingParser(rg.TileActionParser):
    def fill_masks(self, frames, seats, out):
        super().fill_masks(frames, seats, out)
        is_zap = frames.players["hand"].reshape(-1, 4)[seats] == rg.deck_ids("starter")[5]
        out[:, 1:] &= ~is_zap.repeat(self.nx * self.ny, axis=1)


def test_unused_card_and_policy_collapse_produce_warnings(make_learner, make_env_factory):
    learner = make_learner(
        make_env_factory(action_parser=ZapMaskingParser()), n_envs=64, rows_per_update=8192
    )
    assert learner.trainer.run_update(0)[0]["warnings"] == ["Zap makes up under 1% of plays"]
    learner = make_learner()
    learner.policy.gate.bias.data[0] = -20
    (warning,) = learner.trainer.run_update(0)[0]["warnings"]
    assert "almost stopped playing" in warning


class LateInvalidMaskParser(rg.TileActionParser):
    def fill_masks(self, frames, seats, out):
        super().fill_masks(frames, seats, out)
        out[(frames.games["tick"][seats // 2] > 1500) & (seats // 2 == 3)] = 1


class OverflowingReward(rg.BatchReward):
    def rewards(self, prev, now):
        return np.where(now.games["tick"][:, None] > 1500, 1e30, 0.0) * np.ones(2)


@pytest.mark.parametrize(
    ("components", "expected_message"),
    [
        ({"action_parser": LateInvalidMaskParser}, "the engine rejected"),
        ({"reward_fn": OverflowingReward}, "not finite"),
    ],
)
def test_training_fault_stops_the_run_and_saves_metrics_and_trace(
    make_learner, components, expected_message
):
    build_env = rg.EnvFactory(obs_builder=rg.EntitySetObsBuilder, **components)
    learner = make_learner(build_env, checkpoint_every=1)
    with pytest.raises(RuntimeError, match=f"{expected_message}.*faults"):
        learner.learn(100_000)
    (fault_directory,) = (learner.save_dir / "faults").iterdir()
    metrics = json.loads((fault_directory / "metrics.json").read_text())
    trace = rg.load_trace(fault_directory / "battle.msgpack")
    assert metrics["steps"] == Learner.load_policy(learner.save_dir).metadata.steps > 0
    assert rg.verify_trace(trace) == []
    if "refused" in expected_message:
        assert trace.steps[-1].hash == f"{learner.env.envs[3].engine.state_hash():016x}"
        assert any(
            play.status != DeployStatus.OK for frame in trace.frames[-11:] for play in frame.plays
        )


def test_report_is_self_contained_and_escapes_names(make_learner, capsys):
    learner = make_learner(save_dir="a&b 'run'", snapshot_every=2)
    main(["report", str(learner.save_dir)])
    learner.learn(8000)
    with (learner.save_dir / "metrics.jsonl").open("a") as log:
        log.write('{"steps": 9999, "reward/<script>": 1, "warnings": ["<b>"]}\n{"steps": 10')
    main(["report", str(learner.save_dir)])
    page = (learner.save_dir / "report.html").read_text("utf-8")
    assert "<h1>a&amp;b &#x27;run&#x27;</h1>" in page
    assert not re.search("<script|<b>|src=|href=", page)
    assert page.count('viewBox="0 0 18 32"') == 8
    assert page.count("<polyline") > 12
    assert all(f"<td>{escape(drill.about)}<td>" in page for drill in rg.DRILLS)
    assert all(f"<td>{name}<td>" in page for name in ("random", *learner.trainer.league.pool))


def test_progress_display_omits_the_score_against_an_unused_opponent(
    make_learner, capsys, monkeypatch
):
    for name, value in (("FORCE_COLOR", "1"), ("TERM", "xterm")):
        monkeypatch.setenv(name, value)
    make_learner(opponent="self").learn(1)
    assert not capsys.readouterr().out
    make_learner(opponent="self", verbose=True).learn(1)
    output = capsys.readouterr().out
    assert "rating" in output
    assert "against random" not in output
