"""`MatchMemory`: tracking the enemy's elixir and card cycle from observed plays only."""

import dataclasses

import numpy as np
import pytest
from msgspec.structs import replace

import royalegym as rg
from royalegym import BLUE, RED, MatchClock, MatchMemory, fair_fields, make_env
from royalegym.protocol import EMPTY_CARD, Placement
from royalesim import card_id


@pytest.mark.parametrize(("decision_ms", "start_tick"), [(500, 0), (350, 2300), (1950, 4700)])
def test_tracked_enemy_elixir_equals_true_elixir_on_every_step(
    deck, decision_ms, start_tick, play_random_steps
):
    env = make_env(deck=deck, decision_ms=decision_ms)
    setup = rg.MatchSetup(deck, start_tick=start_tick, elixir_milli=[9500, 1234])
    env.reset(seed=0, options={"setup": setup})
    elixir_index = env.obs_builder.vector_offsets()["enemy_elixir"].start
    step_infos = []
    for obs, *_, infos in play_random_steps(env, noop_prob=0.8):
        tracked_elixir = [
            round(10_000 * float(obs[agent]["vector"][elixir_index])) for agent in ("red", "blue")
        ]
        assert tracked_elixir == [player.elixir_milli for player in env.battle_state.players]
        step_infos.append(infos)
    assert env.battle_state.game_over
    assert step_infos[-1]["blue"]["elixir_count_exact"]
    assert env.obs_builder.counts_are_exact(RED)


def test_tracked_elixir_is_exact_through_tiebreak_on_both_engines(play_random_steps):
    for engine in ("rust", "mock"):
        env = make_env(engine=engine)
        setup = rg.MatchSetup(start_tick=5900, tower_hp=[[4000, 900, 900], [4000, 800, 900]])
        env.reset(seed=0, options={"setup": setup})
        *_, (*_, infos) = play_random_steps(env, noop_prob=0)
        assert infos["blue"]["elixir_count_exact"]


def test_play_bypassing_env_marks_tracked_elixir_inexact_without_correcting_it():
    vector_env = rg.ClashSelfPlayVecEnv(2)
    vector_env.reset(options={"setup": rg.MatchSetup(shuffle=0, start_tick=100)})
    vector_env.envs[1].engine.step([rg.protocol.DeployCommand(RED, 0, *rg.tile(9, 20))], 5)
    obs, *_ = vector_env.step([0] * 4)
    exact_flags = [
        env.obs_builder.counts_are_exact(team) for env in vector_env.envs for team in (BLUE, RED)
    ]
    assert exact_flags == [True, True, False, True]
    assert obs["vector"][2, 1] - obs["vector"][3, 0] == pytest.approx(0.3)


@pytest.mark.parametrize("team", [BLUE, RED])
def test_timestamped_play_log_reproduces_observation_fields_without_engine(
    deck, team, play_random_steps
):
    env = make_env(
        deck=deck, obs_builder=rg.SpatialObsBuilder(card_identity=True), decision_ms=2000
    )
    env.reset(seed=0)
    memory, offsets = MatchMemory(), env.obs_builder.vector_offsets()
    memory.start(0, 6000, 6000)

    def make_log_entry(play):
        has_variable_cost = play.card_id == card_id("Spirit Empress")
        return (play.tick, play.card_id, play.cost)[: 2 + has_variable_cost]

    for obs, *_ in play_random_steps(env, 40, noop_prob=0.2):
        state, player = env.battle_state, env.battle_state.players[team]
        commands_by_team = [
            [play for play in state.plays if play.team == acting_team]
            for acting_team in (team, 1 - team)
        ]
        plays = (
            [make_log_entry(play) for play in commands if not play.is_press]
            for commands in commands_by_team
        )
        activations = (
            [(play.tick, play.cost) for play in commands if play.is_press]
            for commands in commands_by_team
        )
        own_grants, enemy_grants = (
            [
                (entry.tick, entry.elixir_milli)
                for entry in state.ledger
                if entry.team == acting_team and entry.elixir_milli > 0
            ]
            for acting_team in (team, 1 - team)
        )
        memory.advance(
            state.tick,
            state.regular_ticks,
            state.overtime,
            *plays,
            *activations,
            own_gifts=own_grants,
            foe_gifts=enemy_grants,
        )
        fields = fair_fields(
            memory, MatchClock.of(state), player.hand, player.next_card, player.elixir_milli,
            enemy_last_card=True, hand_costs=player.hand_costs,
        )  # fmt: skip
        assert len(fields) == len([key for key in offsets if "button" not in key]) - 4
        for key, values in fields.items():
            assert np.array_equal(values, obs[("blue", "red")[team]]["vector"][offsets[key]]), key


def test_elixir_regeneration_depends_on_tick_of_play():
    early_play_memory, late_play_memory = MatchMemory(), MatchMemory()
    for memory, tick in ((early_play_memory, 100), (late_play_memory, 380)):
        memory.start(100, 6000, 10_000)
        memory.advance(380, foe_plays=[(tick, "giant")])
    assert early_play_memory.enemy_elixir_milli() == pytest.approx(10_000, abs=20)
    assert late_play_memory.enemy_elixir_milli() == 5000


def test_ability_is_logged_by_cost_or_card_name_and_does_not_advance_cycle():
    memory_by_cost, memory_by_name = MatchMemory(), MatchMemory()
    elixir_cost = rg.RustEngine().cards()[card_id("Monk")].button.elixir
    for memory, activation in ((memory_by_cost, elixir_cost), (memory_by_name, "monk")):
        memory.start(100, 6000, 6000, enemy_hand=[0, 1, 2, 3])
        memory.advance(110, 3600, False, [], [], [], [(105, activation)])
        assert memory.own_elixir_milli() - memory.enemy_elixir_milli() == 1000 * elixir_cost
        assert memory.enemy_possible_hand().all()


def test_unaffordable_play_marks_memory_inexact():
    memory = MatchMemory()
    memory.start(100, 6000, 6000)
    memory.advance(110, foe_plays=[(100, "Giant"), (105, "Fireball")])
    assert (memory.exact, memory.unaffordable) == (False, (0, 1))


def test_logged_mirror_costs_copied_card_plus_its_own_elixir():
    cards = list(rg.RustEngine().cards())
    cards[card_id("Mirror")] = replace(cards[card_id("Mirror")], placement=Placement.MIRROR)
    mirror_memory, reference_memory = MatchMemory(cards), MatchMemory(cards)
    for memory, second_card in ((mirror_memory, "Mirror"), (reference_memory, "Musketeer")):
        memory.start(100, 10_000, 10_000)
        memory.advance(
            110, own_plays=[(105, second_card), (100, "Knight")], foe_plays=[(100, "Knight")]
        )
        memory.advance(120, foe_plays=[(110, second_card)])
    assert mirror_memory.own_elixir_milli() == reference_memory.own_elixir_milli() < 4000
    assert mirror_memory.enemy_elixir_milli() == reference_memory.enemy_elixir_milli() < 4000


def test_card_cycle_constrains_possible_enemy_hand():
    memory, deck = MatchMemory(), rg.deck_ids("starter")
    memory.start(0, 6000, 6000, rg.STARTER_DECK[:4], "Fireball")
    assert memory.own_cycle == [deck[4], *[EMPTY_CARD] * 3]
    for play_number, card in enumerate(deck, 1):
        assert memory.enemy_possible_hand().sum() == len(memory.cards) - min(play_number - 1, 4)
        memory.advance(
            300 * play_number,
            own_plays=[(300 * play_number, card)],
            foe_plays=[(300 * play_number, card)],
        )
    memory.show_own_hand(deck[:4], deck[4])
    assert set(np.flatnonzero(memory.enemy_possible_hand())) == set(deck[:4])
    assert memory.own_cycle == deck[4:]


def test_observe_is_idempotent_and_earlier_state_resets_memory(play_random_steps):
    env, memory = make_env(), MatchMemory()
    env.reset(seed=0)
    initial_state = dataclasses.replace(env.battle_state)
    memory.seed(initial_state, RED)
    for _ in play_random_steps(env, 50):
        state = dataclasses.replace(env.battle_state)
        memory.observe(state, RED)
        memory.observe(state, RED)
        assert memory.enemy_elixir_milli() == state.players[BLUE].elixir_milli
    assert not memory.enemy_possible_hand().all()
    memory.observe(initial_state, RED)
    assert memory.enemy_possible_hand().all()


@pytest.mark.parametrize("engine_class", [rg.RustEngine, rg.MockEngine])
def test_match_clock_from_tick_matches_engine_state(engine_class):
    engine = engine_class()
    engine.reset(0, rg.MatchSetup())
    for tick in (0, 2399, 2400, 2401, 3599, 3600, 3601, 4799, 4800, 4801, 5999):
        engine.step([], tick - engine.state().tick)
        assert MatchClock.at(tick) == MatchClock.of(engine.state())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda memory: memory.advance(50), "tick is 50"),
        (lambda memory: memory.advance(200, foe_plays=[(99, "Zap")]), "play of Zap is 99"),
        (lambda memory: memory.advance(200, foe_plays=[(150, "Zapp")]), "Did you mean 'Zap'"),
        (lambda memory: memory.start(0, 6.5, 6000), "own_elixir_milli is 6.5"),
        (lambda memory: MatchMemory().exact, "not tracking a match yet"),
    ],
)
def test_invalid_log_error_names_value_and_leaves_memory_unchanged(call, message):
    memory = MatchMemory()
    memory.start(100, 6000, 6000)
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        call(memory)
    assert memory.enemy_elixir_milli() == 6000
