"""File size limits, and preservation of the existing file after a failed write."""

import errno
import os

import pytest

import royalegym as rg
from royalegym.core.file_io import write_atomically


@pytest.fixture
def save_load_functions():
    """Returns a (save, load) function pair for each royalegym module that stores a file."""
    env = rg.make_env(recorder=rg.ReplayRecorder())
    env.reset(seed=0)
    return {
        "snapshot": (lambda path: rg.save_snapshots(path, [env.snapshot()]), rg.load_snapshots),
        "replay.trace": (lambda path: rg.save_trace(env.recorder.trace, path), rg.load_trace),
        "selfplay": (rg.OpponentPool().save, rg.OpponentPool.load),
    }


@pytest.mark.parametrize("module", ["snapshot", "replay.trace", "selfplay"])
def test_file_over_size_limit_is_neither_read_nor_written(
    save_load_functions, module, tmp_path, monkeypatch
):
    save, load = save_load_functions[module]
    for variable_name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable_name, str(tmp_path))
    path = save("~/mes données")
    load("~/mes données")
    original_bytes = path.read_bytes()

    monkeypatch.setattr(f"royalegym.{module}.MAX_FILE_BYTES", len(original_bytes) - 1)
    for operation in (load, save):
        with pytest.raises(ValueError, match=r"mes données is over .* the limit"):
            operation(path)
    assert path.read_bytes() == original_bytes


def test_integer_is_rejected_as_snapshot():
    with pytest.raises(TypeError, match="bytes"):
        rg.SnapshotStateMutator([10**6])


def make_failing_function(error_code):
    def raise_os_error(*_, **__):
        raise OSError(error_code, os.strerror(error_code))

    return raise_os_error


@pytest.mark.parametrize(
    ("error_code", "failing_targets"),
    [(errno.ENOSPC, ["os.fsync"]), (errno.EROFS, ["pathlib.Path.open", "pathlib.Path.unlink"])],
)
def test_failed_write_reports_path_and_preserves_existing_file(
    error_code, failing_targets, tmp_path, monkeypatch
):
    path = write_atomically(tmp_path / "pool", b"old")
    with monkeypatch.context() as patch:
        for target in failing_targets:
            patch.setattr(target, make_failing_function(error_code))
        with pytest.raises(OSError, match=os.strerror(error_code)) as error:
            write_atomically(path, b"new")
    assert error.value.filename == str(path)
    assert [file_path.read_bytes() for file_path in tmp_path.iterdir()] == [b"old"]
