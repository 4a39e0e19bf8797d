"""A stored env config restores its rules, command delay and card names."""

import pytest

import royalegym as rg
from royalelearn.envs.factory import create_trained_engine, get_short_deck_name, get_trained_deck

DECK = ["Knight", "Archer", "Giant", "Minions", "Fireball", "Zap", "Cannon", "Golem"]


def test_restored_engine_resolves_custom_deck_names():
    engine = rg.RustEngine(calibration_overrides={"deck.mine": [name.lower() for name in DECK]})
    config = rg.make_env(engine=engine, deck="mine", command_delay_ticks=21).config()
    restored = create_trained_engine(config)
    assert restored.config() == engine.config()
    assert get_trained_deck(config) == DECK
    assert get_short_deck_name(DECK, restored.cards()) == "mine"


def test_component_is_rejected_as_an_engine():
    with pytest.raises(ValueError, match="engine is"):
        create_trained_engine({"engine": {"class": "royalegym.CrownReward"}})
