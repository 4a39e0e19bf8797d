import time

import pygame
import pytest

from royalegym import ReplayRecorder, make_env, play_battle, save_trace
from royaleviser.app.input_handler import InputHandler
from royaleviser.app.viewer import Viewer, ViewerOptions
from royaleviser.rendering.frame import create_layout
from royaleviser.rendering.layout import get_window_size
from royaleviser.sources import open_source

TIMEOUT_SECONDS = 30


@pytest.fixture(autouse=True)
def use_headless_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "ROYALEVISER"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")


@pytest.fixture(scope="session")
def record_trace():
    def record_trace(blue="random", red="random", seed=0, **kwargs):
        env = make_env(recorder=ReplayRecorder(), **kwargs)
        play_battle(env, blue, red, seed)
        return env.recorder.trace

    return record_trace


@pytest.fixture(scope="session")
def trace(record_trace):
    return record_trace()


@pytest.fixture
def trace_path(trace, tmp_path):
    return str(save_trace(trace, tmp_path / "battle.msgpack"))


@pytest.fixture
def wait_until():
    def wait_until(condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert time.monotonic() < deadline, f"The condition is false after {TIMEOUT_SECONDS} s."
            time.sleep(0.005)

    return wait_until


class ViewerDriver:
    """Sends keyboard and mouse events to a `Viewer` that renders to an off-screen surface."""

    def __init__(self, source, **options):
        self.viewer = Viewer(open_source(source), options=ViewerOptions(**options))
        self.input_handler = InputHandler(self.viewer)
        self.screen = pygame.Surface(get_window_size(16))
        self.render_pixels()

    def render_pixels(self):
        self.viewer.draw(self.screen)
        return pygame.image.tobytes(self.screen, "RGB")

    @property
    def layout(self):
        return create_layout(self.viewer.build_scene(), self.screen.get_size())

    def press_key(self, key, modifiers=0):
        key_code, character = (ord(key), key) if isinstance(key, str) else (key, "")
        self.input_handler.handle_event(
            pygame.Event(pygame.KEYDOWN, key=key_code, unicode=character, mod=modifiers)
        )

    def drag(self, start, end, button=1):
        for event_type, position in ((pygame.MOUSEBUTTONDOWN, start), (pygame.MOUSEBUTTONUP, end)):
            self.input_handler.handle_event(
                pygame.Event(event_type, pos=tuple(map(int, position)), button=button)
            )

    def click(self, position, button=1):
        self.drag(position, position, button)


@pytest.fixture
def make_viewer_driver():
    return ViewerDriver
