"""A run preserves its log records and the user's files."""

import codecs
import json
import os
import random
import shutil
import sys
from pathlib import Path

import pytest

from royalelearn import Learner
from royalelearn.cli import main
from royalelearn.monitoring import jsonl_logger
from royalelearn.storage import checkpoint, log_files
from royalelearn.training.crash_recorder import TrainingFault

USER_LINES = [b"", b"  ", b"# caf\xe9", b'{"note": 1}', b'{"steps": 99}', b"[1]"]


def encode_record(steps):
    return b'{"v":1,"steps":%d}' % steps


def read_column(path, key):
    return [json.loads(record)[key] for record in log_files.read_records(Path(path))]


@pytest.mark.parametrize("seed", range(100))
def test_rollback_removes_only_later_records(tmp_path, seed):
    rng = random.Random(seed)
    entries = rng.choices(USER_LINES + [None] * 6, k=rng.randrange(10))
    saved_steps, bom = rng.randrange(10), rng.choice([b"", codecs.BOM_UTF8])
    newline = rng.choice([b"\n", b"\r\n", b"\r"])
    tail = rng.choice([b"", b'{"v":1,"ste', b"\0\0\0", None])
    lines = {
        steps: (encode_record(steps) if entry is None else entry) + newline
        for steps, entry in enumerate(entries, 1)
    }
    record_steps = [steps for steps, entry in enumerate(entries, 1) if entry is None]
    data = b"".join(lines.values())
    path = tmp_path / "metrics.jsonl"
    path.write_bytes(bom + (data.removesuffix(newline) if tail is None else data + tail))

    log_files.remove_records_after(path, saved_steps)
    expected = b"".join(
        line for steps, line in lines.items() if steps <= saved_steps or steps not in record_steps
    )
    assert path.read_bytes().rstrip(b"\r\n") == (bom + expected).rstrip(b"\r\n")
    assert tail is None or path.read_bytes() == bom + expected
    with path.open("ab") as file:
        file.write(encode_record(100) + b"\n")
    assert read_column(path, "steps") == [
        *(steps for steps in record_steps if steps <= saved_steps),
        100,
    ]


def test_utf16_log_is_rejected_unchanged():
    data = (encode_record(1).decode() + "\r\n").encode("utf-16")
    (path := Path("metrics.jsonl")).write_bytes(data)
    with pytest.raises(ValueError, match=r"metrics\.jsonl is encoded as UTF-16"):
        log_files.remove_records_after(path, 0)
    assert path.read_bytes() == data


def test_resume_preserves_crlf_log(make_learner):
    make_learner(save_dir="run").learn(1)
    path = Path("run/metrics.jsonl")
    edited_data = codecs.BOM_UTF8 + b"\r\n" + path.read_bytes().replace(b"\n", b"\r\n") + b"# note"
    path.write_bytes(edited_data)
    learner = make_learner(save_dir="run")
    learner.learn(learner.steps + 1)
    assert path.read_bytes().startswith(edited_data)
    assert read_column(path, "updates") == [1, 2]


def test_rotation_preserves_every_record(make_learner, monkeypatch):
    monkeypatch.setattr(jsonl_logger, "ROTATION_BYTES", 100)
    learner = make_learner(save_dir="run")
    for _ in range(3):
        learner.learn(learner.steps + 1)
    assert len(list(Path("run").glob("metrics.old*.jsonl"))) == 3
    assert read_column("run/metrics.jsonl", "updates") == [1, 2, 3]


def test_user_files_are_neither_deleted_nor_loaded(make_learner):
    learner = make_learner(save_dir="run", n_checkpoints_to_keep=1)
    (first_path,) = checkpoint.list_candidates(learner.save_dir)
    user_files = {
        "checkpoints/1.safetensors": first_path.read_bytes(),
        "checkpoints/000000000000001.safetensors": first_path.read_bytes(),
        "checkpoints/000000000000002.safetensors": b"notes",
        "checkpoints/999999999999997.safetensors": Path("run/bot.safetensors").read_bytes(),
        "checkpoints/999999999999998.safetensors": first_path.read_bytes(),
        "checkpoints/999999999999999.safetensors": b"",
        "checkpoints/².safetensors": b"notes",
        ".download.safetensors.1.part": b"notes",
        ".lock": b"notes",
    }
    for name, data in user_files.items():
        Path("run", name).write_bytes(data)
    Path("run/checkpoints/000000000000003.safetensors").mkdir()
    learner.learn(1)
    assert make_learner(save_dir="run").steps == learner.steps > 0
    assert {name: Path("run", name).read_bytes() for name in user_files} == user_files
    assert not first_path.exists()


def test_overwritten_newest_checkpoint_is_reported(make_learner):
    make_learner(save_dir="run").learn(1)
    newest_path = checkpoint.list_candidates(Path("run"))[-1]
    newest_path.write_bytes(b"")
    with pytest.raises(ValueError, match=f"{newest_path.name} is corrupt"):
        make_learner(save_dir="run")


def test_repeated_fault_preserves_earlier_diagnostics():
    for message in ("first", "second"):
        TrainingFault(message, lambda: None).save_diagnostics(Path("faults/0"), {})
    paths = Path("faults").glob("*/metrics.json")
    assert {json.loads(path.read_bytes())["fault"] for path in paths} == {"first", "second"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems require Unicode file names")
@pytest.mark.usefixtures("fast_train_command")
def test_run_directory_name_need_not_be_utf8(make_learner, write_config):
    name = os.fsdecode(b"caf\xe9")
    config_path = write_config("tensorboard = true\n")
    main(["train", "--config", config_path, "--steps", "1", "--out", name])
    main(["report", name])
    assert "caf\ufffd" in Path(name, "report.html").read_text(encoding="utf-8")
    assert list(Path(name, "replays").glob("*.msgpack"))
    derived_directory = make_learner(start_from=name).save_dir
    shutil.rmtree(name)
    assert Learner.load_policy(derived_directory).metadata.started_from == "caf\ufffd"
