"""Drills (named start states): scoring with `run_drills`, and training with a state mutator."""

import numpy as np
import pytest

import royalegym as rg
from royalegym import BLUE, DRILLS, RED, DrillStateMutator, make_env, run_drills
from royalesim import card_id

ATTACK_DRILLS = ("one-spell-from-falling", "counter-push")


def test_noop_opponent_takes_damage_in_every_defence_drill():
    results = run_drills("noop", tries=2)
    assert [result.name for result in results] == [drill.name for drill in DRILLS]
    for (
        name,
        damage_taken,
        damage_dealt,
        elixir_spent,
        idle_damage_taken,
        idle_damage_dealt,
    ) in results:
        assert (damage_taken, damage_dealt, elixir_spent) == (
            idle_damage_taken,
            idle_damage_dealt,
            0,
        )
        assert (damage_taken > 0) == (name not in ATTACK_DRILLS)


def test_correct_play_is_scored_in_damage_and_elixir_for_both_teams():
    fireball_action = rg.TileActionParser().encode(0, 3, 25)
    (result,) = run_drills(lambda obs: fireball_action, drills=" One spell_from FALLING", tries=2)
    assert result == ("one-spell-from-falling", 0, 100, 4, 0, 0)


def test_results_are_determined_by_seed():
    def get_results(seed):
        return run_drills("random", drills=ATTACK_DRILLS, deck="random", seed=seed)

    assert get_results(0) == get_results(0) != get_results(1)


@pytest.mark.parametrize(("agent", "team", "row"), [("blue", BLUE, 17), ("Red", RED, 14)])
def test_drill_episode_is_truncated_at_its_time_limit(agent, team, row):
    env = make_env(state_mutator=DrillStateMutator("hog-at-the-bridge", seat=agent))
    _, infos = env.reset(seed=0)
    hog, view = env.battle_state.entities[-1], rg.fair_view(env.battle_state, team)
    assert (infos["blue"]["start_seat"], hog.team, hog.y // 18_000) == (team, 1 - team, row)
    assert view.players[1 - team].deck[0] == card_id("Hog Rider")
    step_count = 0
    while env.agents:
        *_, truncated, infos = env.step({})
        step_count += 1
    assert (step_count, truncated["blue"], infos["blue"]["start_tag"]) == (
        24,
        True,
        "hog-at-the-bridge",
    )


def test_drill_mutator_accepts_custom_deck_and_samples_every_drill_and_team():
    mutator, rng = DrillStateMutator(deck="golem", seat="either"), np.random.default_rng(0)
    env = make_env(state_mutator=mutator)
    snapshots = [mutator.build(rng, env.engine.cards()) for _ in range(100)]
    assert {snapshot.tag for snapshot in snapshots} == {drill.name for drill in DRILLS}
    assert {snapshot.seat for snapshot in snapshots} == {BLUE, RED}
    env.reset(options={"snapshot": snapshots[0]})
    assert sorted(env.battle_state.players[snapshots[0].seat].deck) == sorted(rg.deck_ids("golem"))
    assert env.config()["state_mutator"]["params"]["deck"] == "golem"


@pytest.mark.parametrize(
    ("drills", "message"),
    [
        ("hog", "no drill 'hog'. The drills are hog-at-the-bridge"),
        ([], "empty"),
        (rg.Drill("mine", "", (), 5, 5, (("Giant", 3, 5),)), "card Giant, .* OUT_OF_TERR"),
    ],
)
def test_invalid_drill_is_rejected(drills, message):
    with pytest.raises(ValueError, match=message):
        run_drills("noop", drills=drills)


def test_drill_uses_forms_and_tower_troop_of_custom_deck():
    results = run_drills("push", drills="hog-at-the-bridge", deck="random-forms", tries=8)
    assert results[0].elixir_spent > 0
    deck = "Knight, Evo Archers, Giant, Minions, Fireball, Zap, Cannon, Log, Cannoneer"
    env = make_env(state_mutator=DrillStateMutator("hog-at-the-bridge", deck))
    env.reset(seed=0)
    blue = env.battle_state.players[BLUE]
    assert blue.forms[blue.deck.index(card_id("Archers"))]
    assert blue.tower_troop
    assert blue.tower_hp == blue.tower_max_hp
