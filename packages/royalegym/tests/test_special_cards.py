"""Tests for env invariants with special cards, command delays and calibration overrides."""

import pickle

import numpy as np
import pytest

import royalegym as rg
from royalegym import BLUE, RED, MatchSetup, ShuffleMode, fair_view, make_env
from royalegym.action import mask_disagreements
from royalegym.protocol import STATUS_INVISIBLE, DeployStatus
from royalesim import card_id

ELIXIR_EFFECTS_DECK = (
    "Knight, Elixir Golem, Zap, Skeletons, Mirror, Elixir Collector, Spirit Empress, Cannon"
)


def start_env(deck=ELIXIR_EFFECTS_DECK, **env_kwargs):
    env = make_env(**env_kwargs)
    setup = MatchSetup(deck, ShuffleMode.NONE, start_tick=100, elixir_milli=[10_000] * 2)
    env.reset(seed=0, options={"setup": setup})
    return env


def play_card(env, agent, card, column=9, row=10):
    hand = env.battle_state.players[agent == "red"].hand
    return env.step({agent: env.action_parser.encode(hand.index(card_id(card)), column, row)})


def get_vector_field(env, agent, name):
    return env.observe(agent)["vector"][env.obs_builder.vector_offsets()[name]].tolist()


@pytest.mark.parametrize("buildings", rg.action.BUILDING_TAP_ARMS)
@pytest.mark.parametrize("copied_card", ["Knight", "Zap", "Cannon", "Miner"])
def test_mirror_has_the_action_mask_of_the_copied_card(copied_card, buildings):
    deck = [copied_card, "Giant", "Archers", "Minions", "Mirror", "Fireball", "Log", "Tesla"]
    env = start_env(deck, action_parser=rg.TileActionParser(buildings))
    play_card(env, "red", copied_card, 5, 8)
    for _ in range(8):
        env.step({})
    state, oracle = env.battle_state, rg.PlacementOracle(env.engine)
    assert state.players[RED].hand[0] == card_id("Mirror")
    assert env.observe("red")["mask_planes"][0].any()
    assert mask_disagreements(env.engine, env.action_parser, state, RED) == []
    assert (
        oracle.point_grid(state, RED, "Mirror") == oracle.point_grid(state, RED, copied_card)
    ).all()


@pytest.mark.parametrize("delay", [0, 7, (21, 22)])
def test_enemy_elixir_estimate_is_exact_with_mirror_collector_and_elixir_golem(delay):
    env, elixir_grants, played_cards = start_env(command_delay_ticks=delay), set(), set()
    play_counts = dict.fromkeys(env.agents, 0)
    while env.agents:
        # Each agent plays its hand slots in round-robin order, so that expensive cards get played
        # too.
        requested_actions = {
            agent: env.action_parser.encode(play_count % 4, 3, 10)
            for agent, play_count in play_counts.items()
        }
        actions = {
            agent: action
            for agent, action in requested_actions.items()
            if env.action_masks(agent)[action]
        }
        play_counts |= {agent: play_counts[agent] + 1 for agent in actions}
        *_, infos = env.step(actions)
        state = env.battle_state
        estimated_elixir = [
            round(10_000 * get_vector_field(env, agent, "enemy_elixir")[0]) for agent in infos
        ]
        assert estimated_elixir[::-1] == [player.elixir_milli for player in state.players]
        assert all(info["deploy_status"] <= DeployStatus.OK for info in infos.values())
        elixir_grants |= {entry.elixir_milli for entry in state.ledger if entry.card_id < 0}
        played_cards |= {entry.card_id for entry in state.ledger}
    assert elixir_grants == {500, 1000}
    assert played_cards >= set(rg.deck_ids(ELIXIR_EFFECTS_DECK))


def test_delayed_play_reserves_card_and_elixir_until_executed():
    env = start_env("starter", command_delay_ticks=21)
    play_card(env, "blue", "Giant")
    assert get_vector_field(env, "blue", "own_hand_pending") == [0, 0, 1, 0]
    assert get_vector_field(env, "blue", "own_pending_cost") == [0.5]
    assert get_vector_field(env, "blue", "own_elixir") == [1]
    play_card(env, "blue", "Knight")
    assert not env.action_masks("blue")[1:].any()
    assert mask_disagreements(env.engine, env.action_parser, env.battle_state, BLUE) == []
    assert len(env.battle_state.entities) == 6
    env.step({})
    assert [entity.card_id for entity in env.battle_state.entities[6:]] == [card_id("Giant")]


def test_delayed_play_is_hidden_from_enemy_until_executed(make_builder, arrays_equal):
    idle_env, playing_env = (
        start_env(obs_builder=make_builder(), command_delay_ticks=21) for _ in range(2)
    )
    for action in ({"red": playing_env.action_parser.encode(0, 9, 10)}, {}):
        assert arrays_equal(idle_env.step({})[0]["blue"], playing_env.step(action)[0]["blue"])
        idle_view, playing_view = (
            fair_view(env.battle_state, BLUE) for env in (idle_env, playing_env)
        )
        assert (playing_view, playing_view.plays, playing_view.ledger) == (idle_view, [], [])
    assert not arrays_equal(idle_env.step({})[0]["blue"], playing_env.step({})[0]["blue"])
    assert [play.card_id for play in fair_view(playing_env.battle_state, BLUE).plays] == [
        card_id("Knight")
    ]


def test_per_team_command_delay_applies_from_the_next_reset():
    env = start_env()
    env.engine.set_command_delay_ticks((0, 30))
    env = pickle.loads(pickle.dumps(env))
    env.reset(seed=0, options={"setup": MatchSetup(shuffle=ShuffleMode.NONE, start_tick=100)})
    env.step(dict.fromkeys(env.agents, env.action_parser.encode(0, 9, 10)))
    assert [entity.team for entity in env.battle_state.entities[6:]] == [BLUE]
    assert env.config()["engine"]["params"]["command_delay_ticks"] == [0, 30]


def test_unsupported_command_delay_is_rejected_at_construction():
    with pytest.raises(ValueError, match=r"command_delay_ticks is -1.*0 to 200"):
        make_env(command_delay_ticks=-1)
    with pytest.raises(ValueError, match="MockEngine has no command delay"):
        make_env(engine="mock", command_delay_ticks=21)


def test_invisible_enemy_position_does_not_affect_observations(make_builder, arrays_equal):
    deck = ["Royal Ghost", *rg.STARTER_DECK[1:]]
    left_env, right_env = (start_env(deck, obs_builder=make_builder()) for _ in range(2))
    play_card(left_env, "red", "Royal Ghost", 2, 3)
    play_card(right_env, "red", "Royal Ghost", 15, 3)
    for _ in range(10):
        (left_obs, *_), (right_obs, *_) = left_env.step({}), right_env.step({})
        assert left_env.battle_state.entities[-1].status_flags & STATUS_INVISIBLE
        assert arrays_equal(left_obs["blue"], right_obs["blue"])
        assert not arrays_equal(left_obs["red"], right_obs["red"])


def test_random_deck_samples_every_playable_card():
    rng, cards = np.random.default_rng(0), rg.RustEngine().cards()
    assert len({card for _ in range(300) for card in rg.random_deck(rng, cards)}) == 123


def test_calibration_overrides_apply_in_vector_env_after_pickling(tmp_path):
    (tmp_path / "patch.toml").write_text("[unit.Knight]\nhitpoints = 1000\n")
    engine = rg.RustEngine(tmp_path, calibration_overrides={"card.Knight.elixir": 9})
    vec_env = pickle.loads(pickle.dumps(rg.ClashSelfPlayVecEnv(2, rg.EnvFactory(engine=engine))))
    vec_env.reset(
        options={"setup": MatchSetup(shuffle=0, start_tick=100, elixir_milli=[9000, 8000])}
    )
    knight_action = vec_env.envs[0].action_parser.encode(0, 9, 10)
    assert vec_env.action_masks()[:, knight_action].tolist() == [True, False] * 2
    vec_env.step([knight_action, 0, 0, 0])
    assert vec_env.envs[0].battle_state.entities[-1].max_hp == 2560
    assert engine.unit_hitpoints("Knight", 11) == [("own", "Knight", 2560)]
    assert (
        vec_env.envs[0].config()["calibration_digest"] != make_env().config()["calibration_digest"]
    )
