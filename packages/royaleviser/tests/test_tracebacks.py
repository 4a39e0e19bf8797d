"""The viewer prints a traceback for an exception in a user's opponent, not for invalid input."""

import pygame

from royalegym.opponents import NoopOpponent


class FailingOpponent(NoopOpponent):
    def bind(self, engine, action_parser):
        raise ValueError("invalid weights")


def test_opponent_exception_prints_its_traceback(make_viewer_driver, trace, capsys):
    driver = make_viewer_driver(trace)
    driver.viewer.find_bot = lambda name: FailingOpponent()
    driver.press_key(pygame.K_RETURN)
    assert driver.viewer.build_scene().notice == "invalid weights"
    assert "in bind" in capsys.readouterr().err


def test_input_error_prints_no_traceback(make_viewer_driver, trace, capsys):
    viewer = make_viewer_driver(trace).viewer
    viewer.view.mind = True
    assert "--bot" in viewer.build_scene().notice
    assert not capsys.readouterr().err
