"""Only files that the package wrote are deleted or implicitly overwritten."""

import copy
import shutil

import pytest

import royalegym as rg
from royalegym.render.__main__ import main as render_page
from royalegym.replay import SavingReplayRecorder


def record_battles(directory, battle_count):
    recorder = SavingReplayRecorder(
        directory / "replays", every=1, keep=2, manifest_path=directory / "manifest.json"
    )
    env = rg.make_env(recorder=recorder, truncation_cond=rg.StepLimitCondition(2))
    for seed in range(battle_count):
        rg.play_battle(env, "noop", "noop", seed)
    return env.recorder


def read_files(directory):
    return {path: path.read_bytes() for path in (directory / "replays").iterdir()}


def test_new_recorder_deletes_old_replays_after_directory_is_moved(tmp_path):
    record_battles(tmp_path / "old", 2)
    directory = (tmp_path / "old").rename(tmp_path / "new")
    recorder = record_battles(directory, 3)
    assert len(recorder.paths) == 2
    assert read_files(directory).keys() == set(recorder.paths)


def test_user_files_are_never_deleted(tmp_path):
    first_path, second_path = record_battles(tmp_path, 2).paths
    other_run_path = record_battles(tmp_path / "other run", 1).paths[0]
    shutil.copy2(other_run_path, first_path.parent)
    shutil.copy2(first_path, first_path.with_name("20200101-000000-000001-1-abcdef.msgpack"))
    shutil.copy2(first_path, first_path.with_stem(f"{first_path.stem} copy"))
    first_path.rename(first_path.with_name("2026-12-01 best.msgpack"))
    second_path.write_bytes(other_run_path.read_bytes())
    user_files = read_files(tmp_path)

    recorder = record_battles(tmp_path, 4)
    assert read_files(tmp_path).items() >= user_files.items()
    assert read_files(tmp_path).keys() - user_files.keys() == set(recorder.paths)


def test_replay_restored_from_a_backup_is_not_deleted_again(tmp_path):
    (path,) = record_battles(tmp_path, 1).paths
    backup = path.read_bytes()
    record_battles(tmp_path, 2)
    assert not path.exists()
    path.write_bytes(backup)
    record_battles(tmp_path, 3)
    assert path.read_bytes() == backup


@pytest.mark.parametrize("manifest", [b"", b"[1]", b"\xff", b'{"": "0"}'])
def test_corrupt_manifest_deletes_nothing(manifest, tmp_path):
    paths = record_battles(tmp_path, 2).paths
    (tmp_path / "manifest.json").write_bytes(manifest)
    record_battles(tmp_path, 3)
    assert all(path.exists() for path in paths)


def test_copied_recorder_owns_no_files(tmp_path):
    recorder = copy.deepcopy(record_battles(tmp_path, 1))
    assert (recorder.paths, recorder.manifest_path) == ([], None)


def test_default_page_path_overwrites_only_a_replay_page(tmp_path):
    (trace_path,) = record_battles(tmp_path, 1).paths
    page_path = trace_path.with_suffix(".html")
    for _ in range(2):
        render_page([str(trace_path)])
    page_path.write_text("notes")
    with pytest.raises(SystemExit, match="is not a replay page"):
        render_page([str(trace_path)])
    assert page_path.read_text() == "notes"
    render_page([str(trace_path), "-o", str(page_path)])
    assert page_path.read_text("utf-8").startswith("<!doctype html>")
