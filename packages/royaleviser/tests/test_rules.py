"""The viewer plays and inspects a battle under that battle's rules."""

import pygame
import pytest

from royalegym import RustEngine, load_trace, verify_trace
from royalegym.opponents import NoopOpponent
from royaleviser.cli import main
from royaleviser.model.engines import select_engine
from royaleviser.model.timeline import Timeline


def create_engine():
    # This rule override affects no starter deck card, so replaying the battle under the standard
    # rules gives identical states.
    return RustEngine(calibration_overrides={"card.Golem.elixir": 2})


class PatchedOpponent(NoopOpponent):
    create_engine = staticmethod(create_engine)


@pytest.fixture(scope="module")
def patched_trace(record_trace):
    return record_trace("push", "noop", engine=create_engine(), decision_ms=250)


def test_takeover_requires_the_recorded_rules(make_viewer_driver, patched_trace):
    driver = make_viewer_driver(patched_trace)
    driver.press_key(pygame.K_RETURN)
    assert driver.viewer.human_game is None
    assert "--calibration" in driver.viewer.build_scene().notice

    driver = make_viewer_driver(patched_trace, engine=create_engine())
    driver.press_key(pygame.K_RETURN)
    assert (
        driver.viewer.human_game.build_trace().header.rules_digest
        == patched_trace.header.rules_digest
    )
    assert driver.viewer.human_game.create_rematch()._opponent.decision_ticks == 5


def test_opponent_rules_are_used_only_if_the_digest_matches(patched_trace, trace):
    for recorded_trace in (patched_trace, trace):
        engine = select_engine(Timeline.from_trace(recorded_trace), None, [PatchedOpponent()])
        assert engine.ruleset.digest == recorded_trace.header.rules_digest


def test_new_battle_uses_rules_from_the_command_line():
    arguments = "--play --override card.Golem.elixir=2 --command-delay-ticks 21.0"
    main([*arguments.split(), "--seconds", "0.2", "--save", "a.msgpack", "--shot", "a.png"])
    trace = load_trace("a.msgpack")
    assert trace.header.rules_digest == create_engine().ruleset.digest
    assert verify_trace(trace, create_engine()) == []
