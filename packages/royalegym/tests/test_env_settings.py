"""Propagation of an env's ruleset, levels and command delay, and parsing of parameter values."""

import numpy as np
import pytest

import royalegym as rg
import royalesim
from royalegym.env.batch.serialization import capture_batch_state, restore_batch_state
from royalegym.replay import ReplayMetadata

CARD_DATA = """
[card.Squire]
id = 123
title = "Frost Squire"
kind = "troop"
rarity = "rare"
elixir = 3
play = [{ spawn = "Squire" }]

[unit.Squire]
extends = "Knight"

[unit.HogRider]
hitpoints = 1

[deck]
squires = ["Squire", "Archers", "Giant", "Minions", "Fireball", "Zap", "Cannon", "Musketeer"]
starter = ["Squire", "Archers", "Giant", "Minions", "Fireball", "Zap", "Cannon", "Log"]
"""
DRILL = rg.Drill("mine", "", "Knight, Archers, Giant, Zap", 10, 5)


@pytest.fixture
def create_engine(tmp_path, monkeypatch):
    """Returns a factory of patched engines. Any use of the standard ruleset fails the test."""
    (tmp_path / "squire.toml").write_text(CARD_DATA)

    def fail_test():
        pytest.fail("The standard ruleset was used.")

    for module in ("royalesim.ruleset", "royalesim.battle", "royalegym.replay.metadata"):
        monkeypatch.setattr(f"{module}.get_standard_ruleset", fail_test)
    return lambda **kwargs: rg.RustEngine(tmp_path, **kwargs)


def get_deck_names(env):
    return {env.engine.cards()[card].name for card in env.battle_state.players[0].deck}


@pytest.mark.parametrize(
    "create_mutator",
    [
        lambda deck: None,
        rg.DefaultStateMutator,
        lambda deck: rg.DeckCurriculumStateMutator(deck, seat="blue", pool=[deck]),
        lambda deck: rg.MidGameStateMutator((100, 200), (0, 5000), (4824, 3052), decks=deck),
        lambda deck: rg.ScriptedBoardStateMutator(
            [rg.SpawnSpec(1, "Squire", *rg.tile(3, 20))], deck
        ),
        lambda deck: rg.WeightedStateMutator([(rg.DrillStateMutator(deck=deck), 1)]),
    ],
)
@pytest.mark.parametrize("is_loadout", [False, True])
def test_mutators_use_the_decks_of_the_ruleset(create_engine, create_mutator, is_loadout):
    engine = create_engine()
    deck = rg.read_deck("squires", engine.cards()) if is_loadout else "Squires"
    env = rg.make_env(engine=engine, state_mutator=create_mutator(deck))
    assert "squire" in str(env.config()["state_mutator"]).lower()
    env.reset(seed=0)
    assert "Squire" in get_deck_names(env)


def test_a_battle_is_searched_recorded_and_verified_under_the_ruleset(create_engine):
    env = rg.make_env(
        engine=create_engine(command_delay_ticks=21),
        decision_ms=250,
        recorder=rg.ReplayRecorder(False),
        reward=rg.CombinedReward([(rg.ElixirTradeReward(), 1), (rg.PlacementDepthReward(), 1)]),
    )
    rg.play_battle(env, "lookahead", "push")
    trace = env.recorder.trace
    assert rg.verify_trace(trace, env.engine) == []
    assert "verify_trace(trace, env.engine)" in rg.verify_trace(trace)[0]
    assert ReplayMetadata.from_cards(env.engine.cards(), env.engine.arena()) == trace.header.legend


def test_drills_use_the_ruleset(create_engine):
    drills = ["hog-at-the-bridge", DRILL._replace(enemy_plays=[("Frost Squire", 3, 17)])]
    hog, _ = rg.run_drills("noop", rg.EnvFactory(engine=create_engine), drills=drills, tries=2)
    assert hog.damage_taken == 0


def test_drills_use_the_levels():
    def measure_damage(**levels):
        env_fn = rg.EnvFactory(state_mutator=rg.DefaultStateMutator("starter", **levels))
        return rg.run_drills("noop", env_fn, drills="giant-with-support", tries=2)[0].damage_taken

    assert measure_damage(levels=[[9] * 8] * 2) < measure_damage()
    assert measure_damage(tower_levels=[16, 16]) != measure_damage()


def test_raw_snapshot_bytes_are_loaded_with_the_env_ruleset(create_engine):
    engine = create_engine()
    engine.reset(
        0, rg.MatchSetup("Squire, Hero Knight, Giant, Minions, Fireball, Zap, Cannon, Log")
    )
    env = rg.make_env(engine=engine, state_mutator=rg.SnapshotStateMutator([engine.save_state()]))
    assert env.action_parser.ability_buttons


def test_match_memory_uses_the_rules_of_its_catalogue(create_engine):
    engine = create_engine()
    memory = rg.MatchMemory(engine.cards())
    assert memory.rules is engine.rules()
    memory.start(0.0, 6000.0, 6000.0, own_hand="Frost Squire, Archers, Giant, Zap")
    memory.advance(200.0, foe_plays=[(100.0, "Frost Squire")])
    assert memory.enemy_elixir_milli() == 6560


def measure_delay(env):
    """Returns the tick count until Blue's first legal play costs elixir. Needs `decision_ms=50`."""
    elixir_milli, action = (
        env.battle_state.players[0].elixir_milli,
        env.action_masks().nonzero()[0][1],
    )
    env.step({"blue": action})
    tick_count = 0
    while env.battle_state.players[0].elixir_milli >= elixir_milli:
        env.step({})
        tick_count += 1
    return tick_count


@pytest.mark.parametrize(("saved_delay", "delay"), [(0, 21), (21, 0), (5, 30)])
def test_every_start_uses_the_command_delay(saved_delay, delay):
    setup = rg.MatchSetup(start_tick=200)
    source_env = rg.make_env(command_delay_ticks=saved_delay)
    source_env.reset(options={"setup": setup})
    snapshot = source_env.snapshot()
    delays = []
    for mutator, options in [
        (None, {"setup": setup}),
        (None, {"snapshot": snapshot}),
        (rg.SnapshotStateMutator([snapshot]), None),
        (rg.DrillStateMutator(DRILL), None),
    ]:
        env = rg.make_env(command_delay_ticks=delay, decision_ms=50, state_mutator=mutator)
        env.reset(seed=0, options=options)
        delays.append(measure_delay(env))
    assert delays == [delays[0]] * 4
    assert delays[0] == pytest.approx(delay, abs=1)


def test_snapshots_and_drills_are_restricted_to_card_names():
    deck = "Knight, Archers, Giant, Zap, Golem, Bats, Log, Tesla"
    env = rg.make_env(
        engine=rg.RustEngine(card_names=deck), state_mutator=rg.DrillStateMutator(DRILL)
    )
    env.reset(seed=0)
    assert "Golem" in get_deck_names(env)
    expected_hash = env.engine.state_hash()
    with pytest.raises(ValueError, match="Blue's deck in the snapshot"):
        env.reset(options={"snapshot": royalesim.Battle().save()})
    assert env.engine.state_hash() == expected_hash


def test_a_resumed_batch_keeps_the_delay_of_its_setup():
    mutator = rg.DefaultStateMutator("starter")
    source_env, restored_env = (rg.make_env(state_mutator=mutator) for _ in range(2))
    source_env.reset(options={"setup": rg.MatchSetup(command_delay_ticks=21)})
    restored_env.reset()
    restore_batch_state(restored_env.games, capture_batch_state(source_env.games, [0]))
    assert restored_env.engine.state_hash() == source_env.engine.state_hash()


def start_drill(drill, team="blue"):
    env = rg.make_env(state_mutator=rg.DrillStateMutator(drill, seat=team))
    env.reset(seed=0)
    return env


def test_drill_accepts_card_name_variants_and_floats():
    hand = "hero knight, Hog Rider; The Log, Evo Archers"
    drill = rg.Drill("mine", "", hand, 4.5, 2.5, own_units=[("Evo Knight", 3.5, 10.0)])
    for team, expected_x in enumerate([4 * royalesim.TILE, 14 * royalesim.TILE]):
        state = start_drill(drill, team).battle_state
        player = state.players[team]
        assert player.elixir_milli == 4500
        assert player.hand == [
            royalesim.card_id(name) for name in ("Knight", "HogRider", "Log", "Archer")
        ]
        assert list(player.forms[:4]) == [2, 0, 0, 1]
        assert state.entities[-1].x == expected_x


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("elixir", 11),
        ("elixir", float("nan")),
        ("seconds", 0),
        ("hand", "Knight, Nobody"),
        ("enemy_plays", ("Knight", 3, 17)),
        ("enemy_units", [("Knight", 30, 17)]),
        ("own_units", [("Zap", 3, 10)]),
        ("enemy_tower_hp", 10**6),
        ("start_tick", 1.5),
    ],
)
def test_a_drill_error_names_the_field(field, value):
    with pytest.raises((TypeError, ValueError), match=f"drill 'mine': {field}"):
        start_drill(DRILL._replace(**{field: value}))


def test_components_accept_integral_floats():
    assert rg.StepLimitCondition(20.0).config() == {"max_steps": 20}
    assert rg.TickLimitCondition(np.float32(1e3)).max_tick == 1000
    mutator = rg.DefaultStateMutator("starter", "none", tower_levels=[9.0, 9.0])
    setup = mutator.build(np.random.default_rng(0), royalesim.cards())
    assert (setup.shuffle, setup.plain()["tower_levels"]) == (rg.ShuffleMode.NONE, [9, 9])
    with pytest.raises(TypeError, match=r"max_steps is 2\.5"):
        rg.StepLimitCondition(2.5)
