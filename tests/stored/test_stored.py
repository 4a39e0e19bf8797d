"""The sample files of every release load without data loss. No test depends on card stats."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest
import safetensors.torch
import torch

import royalegym as rg
from royalegym.render import render_html
from royalelearn import Learner
from royalelearn.league.league import BattleResult
from royalelearn.storage import checkpoint, run_directory, serialization
from royalesim import BLUE, RED, Battle, Form, card_id, tower_troop_id

RELEASE_DIRECTORIES = sorted(Path(__file__).parent.glob("[0-9]*"))


@pytest.fixture(params=RELEASE_DIRECTORIES, ids=lambda path: path.name)
def release_directory(request):
    return request.param


@pytest.fixture
def run_copy(release_directory, tmp_path):
    return shutil.copytree(release_directory / "run", tmp_path / "run")


def test_samples_of_the_first_release_exist():
    assert RELEASE_DIRECTORIES[0].name == "1.0"


def test_battle_snapshot_preserves_forms_pending_ability_and_delayed_effects(release_directory):
    battle = Battle.load((release_directory / "battle.snapshot").read_bytes())
    state = battle.state()
    blue, (knight,) = (
        state.players[BLUE],
        (entity for entity in state.entities if entity.tower_slot < 0),
    )
    assert (state.tick, blue.tower_troop) == (130, tower_troop_id("Duchess"))
    assert list(blue.forms[:3]) == [Form.HERO, Form.EVOLUTION, Form.BASE]
    assert (knight.card_id, knight.shield) == (card_id("Knight"), 0)

    max_shield, skeleton_uids = 0, set()
    for _ in range(200):
        battle.step()
        units = [entity for entity in battle.state().entities if entity.tower_slot < 0]
        max_shield = max([max_shield, *(entity.shield for entity in units if entity.team == BLUE)])
        skeleton_uids |= {entity.uid for entity in units if entity.team == RED}
    assert max_shield > 0
    assert len(skeleton_uids) > 5


def test_snapshot_file_starts_an_episode_with_its_match_memory(release_directory):
    (snapshot,) = rg.load_snapshots(release_directory / "positions.msgpack")
    assert (snapshot.seat, snapshot.max_ticks, snapshot.tag) == (RED, 40, "défense")
    env = rg.make_env(state_mutator=rg.SnapshotStateMutator([snapshot]))
    env.reset(seed=0)
    restored_snapshot = env.snapshot()
    assert restored_snapshot.traits == snapshot.traits
    assert restored_snapshot.memory[BLUE]["seen"] == ["Knight"]
    assert restored_snapshot.memory[BLUE].items() >= snapshot.memory[BLUE].items()
    assert rg.play_battle(env, "noop", "noop").ticks > 0


@pytest.mark.parametrize(("name", "frame_count"), [("trace.msgpack", 31), ("trace.json", 2)])
def test_trace_loads_renders_and_replays_to_a_requested_tick(release_directory, name, frame_count):
    trace = rg.load_trace(release_directory / name)
    metadata, last_frame = trace.header.legend, trace.frames[-1]
    assert (len(trace.frames), last_frame.tick) == (frame_count, 130)
    assert [metadata.get_card(play.card_id).name for play in trace.frames[1].plays] == [
        "Knight",
        "Graveyard",
    ]
    assert [
        metadata.get_unit_type_name(entity.unit_type) for entity in last_frame.entities[6:]
    ] == ["HeroKnight"]
    assert last_frame.entities[6].hp == last_frame.entities[6].max_hp > 0
    assert "Graveyard" in render_html(trace)
    assert trace.tape_until(120, rg.RustEngine()).engine.state().tick == 120


def test_pool_preserves_entries_ratings_and_records(release_directory):
    pool = rg.OpponentPool.load(release_directory / "pool.msgpack")
    entry = pool["first"]
    assert (pool.k_factor, pool.max_size, [*pool]) == (20, 5, ["learner", "first"])
    assert (entry.step, entry.elo, entry.meta) == (100, 1190, {"deck": "golem"})
    assert entry.payload == {"weights": b"\0\xff", "sizes": [1, 2.5]}
    assert pool.record("learner", "first").wins == 1
    assert pool.record("first", "learner", context="mirror").draws == 1


def test_policy_loads_its_weights_and_plays_in_its_env(run_copy):
    opponent, stored_tensors = (
        Learner.load_policy(run_copy),
        safetensors.torch.load_file(run_copy / run_directory.POLICY_FILE),
    )
    assert all(
        torch.equal(stored_tensors[name], tensor)
        for name, tensor in opponent.policy.state_dict().items()
    )
    assert rg.play_battle(Learner.load_env(run_copy), opponent, "noop").ticks > 0


def test_checkpoint_resumes_training_and_preserves_logs(run_copy):
    (path,) = checkpoint.list_candidates(run_copy)
    state, tensors = checkpoint.decode_checkpoint(path.read_bytes(), path)
    logs = {
        name: (run_copy / name).read_bytes()
        for name in (run_directory.METRICS_FILE, run_directory.RESULTS_FILE)
    }
    settings = msgspec.structs.asdict(state.metadata.settings)
    learner = Learner(
        lambda: Learner.load_env(run_copy), save_dir=run_copy, doctor=False, **settings
    )
    resumed_state, resumed_tensors = learner.trainer.get_state()
    assert (resumed_state.totals, resumed_state.league.active_snapshot) == (
        state.totals,
        state.league.active_snapshot,
    )
    for prefix in ("policy", "moments"):
        expected, actual = (
            serialization.select_by_prefix(prefix, tensors),
            serialization.select_by_prefix(prefix, resumed_tensors),
        )
        assert expected and all(torch.equal(expected[name], actual[name]) for name in expected)  # noqa: PT018

    # The checkpoint's battles are loaded explicitly, because resuming under a different engine
    # build discards them.
    learner.trainer.collectors[0].set_state(state.collectors[0][0])
    learner.learn(learner.steps + 1)
    for name, previous_content in logs.items():
        assert (run_copy / name).read_bytes().startswith(previous_content)
    assert learner.trainer.totals.updates == 2


def test_results_log_lines_decode_and_reference_their_context_files(release_directory):
    lines = (release_directory / "run" / run_directory.RESULTS_FILE).read_bytes().splitlines()
    assert len(lines) >= 2
    for line in map(json.loads, lines):
        assert (line["v"], msgspec.convert(line, BattleResult).ticks) == (1, 300)
        context = json.loads(
            (release_directory / "run/contexts" / f"{line['context']}.json").read_bytes()
        )
        assert context["decision_ms"] == 500
