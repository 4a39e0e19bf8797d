"""A failed or mistyped command leaves existing files intact."""

import shutil

import pytest

import royalegym as rg
from royaleviser.capture import capture
from royaleviser.cli import main


@pytest.fixture
def short_trace_path(tmp_path):
    env = rg.make_env(truncation_cond=rg.StepLimitCondition(2))
    return rg.play_battle(env, "noop", "noop", save_to=tmp_path / "battle.msgpack").path


def test_screenshot_does_not_overwrite_the_trace(short_trace_path):
    expected = short_trace_path.read_bytes()
    with pytest.raises(SystemExit, match="would overwrite a trace"):
        main([str(short_trace_path), "--shot", str(short_trace_path)])
    assert short_trace_path.read_bytes() == expected


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
def test_interrupted_video_capture_keeps_the_previous_file(short_trace_path, monkeypatch):
    video_path = capture(short_trace_path, short_trace_path.with_suffix(".mp4"), scale=8)
    expected = video_path.read_bytes()
    assert expected[4:8] == b"ftyp"

    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("PIL.Image.Image.tobytes", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        capture(short_trace_path, video_path, scale=8)
    assert video_path.read_bytes() == expected
