import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pygame
import pytest
from PIL import Image

from royalegym import RandomLegalOpponent, save_trace
from royalegym.onlooker import Insight
from royaleviser.app.viewer import RESULT_DISPLAY_SECONDS
from royaleviser.cli import main
from royaleviser.model.comparison import Comparison
from royaleviser.model.timeline import Timeline
from royaleviser.rendering.layout import get_window_size
from royaleviser.rendering.units import build_entity_sprites
from royaleviser.sources import open_source


def test_replay_runs_at_game_speed_and_keys_change_the_speed(make_viewer_driver, trace):
    driver = make_viewer_driver(trace)
    driver.viewer.advance(1)
    assert driver.viewer.time == 20
    for keys, ticks in (("+", 40), ("]]]]", 160), ("-" * 9, 5), (" ", 0)):
        start_time = driver.viewer.time
        for key in keys:
            driver.press_key(key)
        driver.viewer.advance(1)
        assert driver.viewer.time - start_time == ticks


def test_keys_and_seek_bar_set_the_playback_time(make_viewer_driver, trace):
    driver, last_tick = make_viewer_driver(trace), trace.result.ticks
    for key, modifiers, tick in (
        (pygame.K_LEFT, 0, 0),
        (pygame.K_RIGHT, 0, 1),
        (pygame.K_RIGHT, pygame.KMOD_SHIFT, 21),
        (pygame.K_END, 0, last_tick),
        (pygame.K_LEFT, 0, last_tick - 1),
        (pygame.K_HOME, 0, 0),
    ):
        driver.press_key(key, modifiers)
        assert driver.viewer.time == tick
    driver.click(driver.layout.seek_bar.center)
    assert driver.viewer.time == pytest.approx(last_tick / 2, rel=0.02)


def test_unit_positions_are_interpolated_between_ticks(make_viewer_driver, trace):
    driver, positions = make_viewer_driver(trace), []
    for time in (200, 200.5, 201):
        driver.viewer.seek(time)
        sprites = build_entity_sprites(driver.viewer.build_scene(), driver.layout)
        positions.append(
            np.array(
                [
                    sprite.ground_position
                    for sprite in sorted(sprites, key=lambda sprite: sprite.entity.uid)
                ]
            )
        )
    assert (positions[0] != positions[2]).any()
    np.testing.assert_allclose(positions[1], (positions[0] + positions[2]) / 2)


@pytest.mark.parametrize("key", "fptgbdlhcv")
def test_toggle_key_changes_the_image_and_a_second_press_restores_it(
    key, make_viewer_driver, trace, record_trace
):
    driver = make_viewer_driver(
        trace, compare=open_source(record_trace(seed=1)) if key in "cv" else None
    )
    driver.viewer.seek(700)
    if comparison := driver.viewer.build_scene().comparison:
        comparison.find_first_difference()
    initial_pixels = driver.render_pixels()
    driver.press_key(key)
    assert driver.render_pixels() != initial_pixels
    driver.press_key(key)
    assert driver.render_pixels() == initial_pixels


def test_click_pins_a_unit_and_click_on_an_empty_tile_unpins_it(make_viewer_driver, trace):
    driver = make_viewer_driver(trace)
    driver.viewer.seek(700)
    sprite = build_entity_sprites(driver.viewer.build_scene(), driver.layout)[-1]
    driver.click(sprite.centre)
    assert driver.viewer.view.pinned == sprite.entity.uid
    pinned_pixels = driver.render_pixels()
    driver.press_key("n")
    assert driver.render_pixels() != pinned_pixels
    driver.click(driver.layout.board.topleft)
    assert driver.viewer.view.pinned is None


def test_s_key_saves_a_screenshot(make_viewer_driver, trace):
    make_viewer_driver(trace).press_key("s")
    with Image.open(*Path().glob("*.png")) as image:
        assert image.size == get_window_size(16)


def test_directory_source_opens_the_newest_trace_and_loads_a_newer_one_after_it(
    make_viewer_driver, trace, record_trace, tmp_path
):
    def save_with_age(trace, name, age_seconds):
        os.utime(
            save_trace(trace, tmp_path / "replays" / name), (1e9 - age_seconds, 1e9 - age_seconds)
        )

    older, newer = record_trace("push", "noop"), record_trace("noop", "push")
    save_with_age(older, "z.msgpack", 20)
    save_with_age(trace, "a.msgpack", 10)
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "metrics.jsonl").write_text('{"kl": 1, "note": "x"}\n{"kl": 2}\n{"kl"')
    viewer = make_viewer_driver(tmp_path).viewer
    assert viewer.source.timeline.trace == trace
    assert viewer.source.metrics.series == {"kl": [1, 2]}
    save_with_age(newer, "b.json", 0)
    viewer.seek(10**6)
    viewer.advance(RESULT_DISPLAY_SECONDS / 2)
    assert viewer.source.timeline.trace == trace
    viewer.advance(RESULT_DISPLAY_SECONDS)
    assert (viewer.source.timeline.trace, viewer.time) == (newer, 0)


def test_comparison_finds_the_first_tick_that_differs_beyond_the_tolerance(record_trace):
    push_timeline, noop_timeline = (
        Timeline.from_trace(record_trace(blue, "noop")) for blue in ("push", "noop")
    )
    defend_timeline = Timeline.from_trace(record_trace("defend", "noop"))

    def find_first_difference(*args):
        return Comparison(*args).find_first_difference()

    first_spawn_tick = next(event.tick for event in push_timeline.events if event.kind == "spawn")
    assert find_first_difference(push_timeline, push_timeline) is None
    assert (
        find_first_difference(push_timeline, noop_timeline)
        == find_first_difference(push_timeline, defend_timeline)
        == first_spawn_tick
    )
    assert find_first_difference(push_timeline, defend_timeline, 40_000) > first_spawn_tick


def test_policy_output_is_displayed_for_the_bottom_team(make_viewer_driver, trace):
    class ExplainingOpponent(RandomLegalOpponent):
        def explain(self, obs):
            return Insight(obs["mask_planes"] / 4000, float(obs["action_mask"].sum()))

    driver = make_viewer_driver(trace)
    driver.viewer.find_bot = lambda name: ExplainingOpponent()
    driver.viewer.seek(90)
    initial_pixels = driver.render_pixels()
    driver.press_key("i")
    assert driver.render_pixels() != initial_pixels
    assert driver.viewer.build_scene().policy_output.value > 1
    driver.viewer.seek(89)
    assert driver.viewer.build_scene().policy_output.value == 1


def test_policy_output_without_a_trained_policy_shows_a_notice(make_viewer_driver, trace):
    driver = make_viewer_driver(trace)
    driver.press_key("i")
    assert "Pass a run directory as --bot" in driver.viewer.build_scene().notice


def test_cli_opens_a_window_of_the_requested_size(trace_path):
    for options, size in (
        (["--scale", "10"], get_window_size(10)),
        (["--geometry=640x480+5+5"], (640, 480)),
    ):
        main([trace_path, "--seconds", "0.05", "--shot", "a.png", "--seat", "1", *options])
        with Image.open("a.png") as image:
            assert image.size == size


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.msgpack"], "There is no file or directory missing.msgpack"),
        (["cut.msgpack"], "cut.msgpack is corrupt"),
        (["empty"], "no recorded battle in empty"),
        (["--stream", "somewhere"], "--stream is 'somewhere'"),
        (["--play", "--opponent", "nobody"], "no opponent named 'nobody'"),
        (["--play", "--deck", "Knight, Giant"], "has 2 cards"),
        (["--opponent", "push", "--deck", "golem"], "Add --play"),
        (["battle.msgpack", "--learning", "9871"], "requires a live run"),
        (["battle.msgpack", "--bot", "push"], "has no explain method"),
        (["battle.msgpack", "--shot", "nowhere/a.png"], "cannot be written"),
    ],
)
def test_invalid_arguments_exit_with_a_one_line_error(arguments, message, trace_path):
    Path("cut.msgpack").write_bytes(Path(trace_path).read_bytes()[:5000])
    Path("empty").mkdir()
    with pytest.raises(SystemExit, match=rf"^error: [^\n]*{message}[^\n]*$"):
        main(arguments)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_missing_display_suggests_the_html_renderer_and_still_allows_a_screenshot(
    trace_path, monkeypatch
):
    monkeypatch.delenv("SDL_VIDEODRIVER")
    command = [sys.executable, "-m", "royaleviser", trace_path]
    process = subprocess.run(command, capture_output=True, text=True)
    assert (process.returncode, process.stdout) == (1, "")
    (line,) = process.stderr.splitlines()
    assert "no display" in line
    assert "python -m royalegym.render" in line
    main([trace_path, "--shot", "a.png", "--start-tick", "500"])
    assert Path("a.png").stat().st_size > 10_000
