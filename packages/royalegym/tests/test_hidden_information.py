"""Observations contain no hidden information, and are symmetric between the two teams."""

import dataclasses
import random

import numpy as np
import pytest
from msgspec.structs import replace

import royalegym as rg
from royalegym import BLUE, RED, Frames, Reveal, fair_view, make_env
from royalegym.protocol import (
    EMPTY_CARD,
    STATUS_INVISIBLE,
    AbilityState,
    DeployResult,
    DeployStatus,
    EvoState,
    Form,
    ProjectileState,
    SpellMotion,
    SpellState,
    status_of,
)


def attach_match_memory(env_state, state):
    """Returns `state` with the tracked elixir and card-cycle counts of `env_state` attached."""
    return Frames.from_states([state]).with_memory(env_state.source[0].packed_memory).state(0)


def modify_hidden_state(state, team, invisible_unit):
    """Returns `state` with the values hidden from `team` changed and `invisible_unit` added."""
    enemy, other_card_ids = state.players[1 - team], list(range(20, 28))
    players = list(state.players)
    players[1 - team] = replace(
        enemy,
        elixir_milli=(enemy.elixir_milli + 4321) % 10_000,
        hand=other_card_ids[:4],
        next_card=other_card_ids[4],
        deck=other_card_ids,
        hand_costs=[9, 1, 9, 1],
        hand_blocked=[1, 0, 1, 0],
        hand_pending=[0, 1, 0, 0],
        pending_cost=1,
        forms=[Form.EVOLUTION, Form.HERO, *[Form.BASE] * 6],
        evo=[EvoState(other_card_ids[0], 2, True, 2)],
        abilities=[AbilityState(True, False, 2, other_card_ids[1], 7)],
    )
    invisible_uids = {
        entity.uid
        for entity in state.entities
        if entity.team != team and status_of(entity) & STATUS_INVISIBLE
    }
    entities = [
        replace(entity, x=entity.y // 2, hp=1) if entity.uid in invisible_uids else entity
        for entity in state.entities
    ]
    aim = {"aim_x": 1234, "aim_y": 56_789}
    return dataclasses.replace(
        state,
        players=players,
        entities=[invisible_unit, *entities],
        spells=[
            spell
            if spell.team == team or spell.motion == SpellMotion.PULSING
            else replace(spell, **aim)
            for spell in state.spells
        ],
        plays=[
            play
            if play.team == team
            else replace(play, hand_slot=6 if play.is_press else 3, x=1, y=2)
            for play in state.plays
        ],
    )


def test_modifying_hidden_state_does_not_change_observation_or_fair_view(
    deck, make_builder, play_random_steps, state_factory, arrays_equal
):
    env = make_env(deck=deck, obs_builder=make_builder())
    env.reset(seed=0, options={"setup": rg.MatchSetup(deck, start_tick=2400)})
    for obs, *_ in play_random_steps(env, 60):
        env_state = env.battle_state
        team = env_state.tick // 10 % 2
        invisible_unit = state_factory.make_unit(
            1 - team, 9, 9, uid=10**6, status_flags=STATUS_INVISIBLE
        )
        modified_state = attach_match_memory(
            env_state, modify_hidden_state(env_state, team, invisible_unit)
        )
        mask = env.action_parser.action_mask(modified_state, team)
        assert arrays_equal(
            env.obs_builder.build(modified_state, team, mask), obs[("blue", "red")[team]]
        )
        view, expected_view = fair_view(modified_state, team), fair_view(env_state, team)
        assert (view.players, view.spells) == (expected_view.players, expected_view.spells)
        assert (view.entities, view.plays) == (expected_view.entities, expected_view.plays)


@pytest.mark.parametrize("builder_class", [rg.SpatialObsBuilder, rg.EntityListObsBuilder])
@pytest.mark.parametrize("reveal_option", Reveal().as_dict())
def test_every_reveal_option_exposes_hidden_state(
    builder_class, reveal_option, state_factory, arrays_equal
):
    env = make_env(obs_builder=builder_class(reveal={reveal_option: True}))
    env.reset(seed=0)
    env_state = env.battle_state
    state = dataclasses.replace(env_state, spells=[state_factory.make_spell(RED, (9, 20), (3, 6))])
    invisible_unit = state_factory.make_unit(RED, 9, 9, status_flags=STATUS_INVISIBLE)
    original_obs, modified_obs = (
        env.obs_builder.build(attach_match_memory(env_state, input_state), BLUE, env.action_masks())
        for input_state in (state, modify_hidden_state(state, BLUE, invisible_unit))
    )
    assert not arrays_equal(original_obs, modified_obs)


def test_unplayed_enemy_cards_and_seed_do_not_affect_observations_or_infos(
    make_builder, play_random_steps, arrays_equal
):
    def get_blue_outputs(red_deck, seed):
        env = make_env(obs_builder=make_builder())
        setup = rg.MatchSetup(["starter", red_deck], rg.ShuffleMode.NONE, start_tick=100)
        env.reset(seed=seed, options={"setup": setup})
        knight_action = env.action_parser.encode(red_deck.index("Knight"), 3, 13)
        steps = [env.step({"red": knight_action}), *(env.step({}) for _ in range(20))]
        return [(obs["blue"], infos["blue"]) for obs, *_, infos in steps]

    other_deck = ["Log", "Prince", "Knight", "Tesla", "Wizard", "Rocket", "Goblins", "Arrows"]
    assert arrays_equal(get_blue_outputs(list(rg.STARTER_DECK), 0), get_blue_outputs(other_deck, 1))


def test_spell_row_order_does_not_leak_enemy_spell_targets(
    make_builder, state_factory, build_observation, arrays_equal
):
    def observe_spells(*targets):
        spells = [
            state_factory.make_spell(RED, (9, 20), target, delay_ticks=3 + index)
            for index, target in enumerate(targets)
        ]
        return build_observation(make_builder(), state_factory.make_state(spells=spells))

    assert arrays_equal(observe_spells((3, 6), (14, 6)), observe_spells((14, 6), (3, 6)))


def test_fair_view_keeps_endpoint_of_enemy_tether(state_factory):
    tether = SpellState(RED, 81, SpellMotion.PULSING, *rg.tile(3, 20), *rg.tile(3, 16), 9, 0, 0, 0)
    env = make_env()
    env.reset(seed=0)
    state = attach_match_memory(env.battle_state, state_factory.make_state(spells=[tether]))
    assert fair_view(state, BLUE).spells == [tether]


def test_team_observes_its_own_invisible_units(
    make_builder, state_factory, build_observation, arrays_equal
):
    invisible_unit = state_factory.make_unit(BLUE, 9, 9, status_flags=STATUS_INVISIBLE)
    assert not arrays_equal(
        build_observation(make_builder(), state_factory.make_state(invisible_unit)),
        build_observation(make_builder(), state_factory.make_state()),
    )


def test_fair_view_removes_invisible_enemy_and_all_references_to_it(state_factory):
    env = make_env()
    env.reset(seed=0)
    invisible_unit = state_factory.make_unit(RED, 9, 9, status_flags=STATUS_INVISIBLE)
    attacker = state_factory.make_unit(BLUE, 9, 7, target_uid=invisible_unit.uid)
    projectile = ProjectileState(
        BLUE, attacker.x, attacker.y, invisible_unit.x, invisible_unit.y, invisible_unit.uid, 0, 0
    )
    rejected_play = DeployResult(RED, 0, 3, DeployStatus.NOT_ENOUGH_ELIXIR, 0)
    state = state_factory.make_state(
        invisible_unit, attacker, projectiles=[projectile], plays=[rejected_play]
    )
    state = attach_match_memory(env.battle_state, state)
    view = fair_view(state, BLUE)
    assert [(entity.uid, entity.target_uid) for entity in view.entities[6:]] == [(attacker.uid, -1)]
    assert view.projectiles == view.plays == []
    assert view.players[RED].hand == [EMPTY_CARD] * 4
    assert view.source is None
    assert len(fair_view(state, RED).entities) == 8


def test_mirrored_state_gives_opposite_team_identical_observation(
    deck, make_builder, play_random_steps, mirror_state, arrays_equal
):
    env, builder = make_env(deck=deck, obs_builder=make_builder()), make_builder()
    env.reset(seed=0, options={"setup": rg.MatchSetup(deck, start_tick=2400)})
    builder.bind(env.engine, env.action_parser)
    builder.reset(mirror_state(env.battle_state))
    shuffle = random.Random(0).shuffle
    for obs, *_ in play_random_steps(env, 60):
        state = mirror_state(env.battle_state)
        shuffle(state.entities)
        shuffle(state.spells)
        for team, expected_obs in ((RED, obs["blue"]), (BLUE, obs["red"])):
            assert arrays_equal(
                builder.build(state, team, expected_obs["action_mask"]), expected_obs
            )


def test_mirrored_actions_on_mock_engine_give_both_teams_identical_observations(
    make_builder, arrays_equal
):
    mutator = rg.DefaultStateMutator(mirror=True)
    env = make_env(engine="mock", obs_builder=make_builder(), state_mutator=mutator)
    obs, _ = env.reset(seed=0)
    rng, opponent = np.random.default_rng(0), rg.RandomLegalOpponent(0.5)
    for _ in range(120):
        action = opponent.act({}, obs["blue"]["action_mask"], rng)
        obs, rewards, *_ = env.step({"blue": action, "red": action})
        assert arrays_equal(obs["blue"], obs["red"])
        assert rewards == {"blue": 0, "red": 0}


def test_decoy_barrel_is_indistinguishable_from_real_barrel(make_builder, arrays_equal):
    def get_blue_outputs(column):
        engine = rg.RustEngine(calibration_overrides={"card.GoblinBarrel.evolution.cycles": 0})
        env = make_env(engine=engine, obs_builder=make_builder())
        decks = ["starter", ["Evo GoblinBarrel", *rg.STARTER_DECK[1:]]]
        env.reset(seed=0, options={"setup": rg.MatchSetup(decks, rg.ShuffleMode.NONE, 100)})
        obs, *_ = env.step({"red": env.action_parser.encode(0, column, 25)})
        return obs["blue"], fair_view(env.battle_state, BLUE).spells

    (obs, spells), (other_obs, other_spells) = get_blue_outputs(3), get_blue_outputs(14)
    assert len(spells) == 2
    assert spells == other_spells
    assert arrays_equal(obs, other_obs)
