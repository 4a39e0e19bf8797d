"""Evolutions, heroes, champion abilities and tower troops in the envs."""

import json
import threading

import numpy as np
import pytest
from gymnasium import spaces
from msgspec.structs import replace

import royalegym as rg
import royalesim
from royalegym import BLUE, RED, Form, MatchSetup, TileActionParser, make_env, read_deck
from royalegym.action import mask_disagreements
from royalegym.protocol import STATUS_EVOLVED, STATUS_HERO, STATUS_UNSPENT, DeployStatus
from royalesim.kernels import get_field_offsets
from royalesim.name_lookup import format_form_name

CARDS = royalesim.cards()
BASE_DECK = ["IceGolemite", "Archer", "Zap", "Giant", "Minions", "Fireball", "Log", "Arrows"]
FORMS_DECK = ["Hero IceGolemite", "Evo Archer", "Evo Zap", *BASE_DECK[3:], "Cannoneer"]
CHAMPION_DECK = ["ArcherQueen", *BASE_DECK[1:]]
FIRST_ABILITY_ACTION = 2305
ABILITY_CARDS = [format_form_name(card, Form.HERO * card.hero) for card in CARDS if card.button]


def create_env_after_first_play(deck=FORMS_DECK, **env_kwargs):
    """Returns an env in which Blue has just deployed the first card of its deck."""
    env = make_env(deck=deck, decision_ms=2000, **env_kwargs)
    env.reset(seed=0, options={"setup": MatchSetup(deck, 0, 100, [10_000] * 2)})
    env.step({"blue": env.action_parser.encode(0, 3, 5)})
    return env


def reset_and_get_decks(env):
    """Resets `env` and returns each team's card names (marked Evo or Hero) and tower troop."""
    env.reset(seed=0)
    players = env.battle_state.players
    return [
        royalesim.Loadout(tuple(player.deck), tuple(player.forms), player.tower_troop).names()
        for player in players
    ]


@pytest.mark.parametrize(
    "mutator",
    [
        rg.DefaultStateMutator(FORMS_DECK),
        rg.DefaultStateMutator([read_deck(FORMS_DECK), "starter"], mirror=True),
        rg.DefaultStateMutator(BASE_DECK, forms=[2, 1, 1, 0, 0, 0, 0, 0], tower_troops="cannoneer"),
        rg.MidGameStateMutator((100, 900), (0, 9000), (4824, 3052), decks=FORMS_DECK),
        rg.ScriptedBoardStateMutator([], ", ".join(FORMS_DECK)),
        rg.DeckCurriculumStateMutator(FORMS_DECK, pool=[FORMS_DECK]),
        rg.DeckCurriculumStateMutator(FORMS_DECK, mirror_p=1),
    ],
)
def test_forms_and_tower_troops_are_preserved_by_mutator_config_and_snapshot(mutator, tmp_path):
    env = make_env(state_mutator=rg.WeightedStateMutator([(mutator, 1)]))
    assert reset_and_get_decks(env) == [FORMS_DECK] * 2
    rg.save_snapshots(tmp_path / "s", [env.snapshot()])
    rebuilt_mutator = type(mutator)(**json.loads(json.dumps(mutator.config())))
    for restored_mutator in (rebuilt_mutator, rg.SnapshotStateMutator(tmp_path / "s")):
        restored_env = make_env(state_mutator=restored_mutator)
        assert reset_and_get_decks(restored_env) == [FORMS_DECK] * 2
        assert restored_env.observation_space() == env.observation_space()
        assert restored_env.action_space() == spaces.Discrete(2308)


def test_make_env_applies_forms_to_every_deck_that_contains_the_card():
    env = make_env(
        deck=[BASE_DECK, "giant"],
        evolved="archers, zap",
        heroes=["Ice Golem"],
        tower_troop=["Cannoneer", None],
    )
    assert reset_and_get_decks(env) == [
        FORMS_DECK,
        ["Evo Archer", *royalesim.named_decks()["giant"][1:]],
    ]


@pytest.mark.parametrize(
    ("env_kwargs", "message"),
    [
        ({"evolved": ["Wizard"]}, "Wizard is in evolved or heroes, but in neither deck"),
        ({"evolved": ["Knight"], "deck": "random"}, "random-forms"),
        ({"evolved": ["Fireball"]}, "Fireball has no evolution form"),
        ({"evolved": ["Knight"], "heroes": ["Knight"]}, "both evolved and heroes"),
        ({"evolved": ["Hero Knight"], "heroes": None}, "or a hero listed in `evolved`"),
        ({"evolved": ["Knight"], "engine": "mock"}, "Knight has no evolution form"),
        ({"tower_troop": "Cannoneer", "engine": "mock"}, r"one of: Tower Princess\."),
    ],
)
def test_make_env_rejects_unavailable_form_or_tower_troop(env_kwargs, message):
    with pytest.raises(ValueError, match=message):
        make_env(**env_kwargs)


@pytest.mark.parametrize(
    ("env_kwargs", "expected_action_count"),
    [
        ({}, 2305),
        ({"evolved": ["Zap"]}, 2305),
        ({"deck": "random-forms", "engine": "mock"}, 2305),
        ({"deck": FORMS_DECK}, 2308),
        ({"deck": ["starter", CHAMPION_DECK]}, 2308),
        ({"deck": "random"}, 2308),
        ({"deck": "Random Forms", "action_parser": rg.HalfTileActionParser()}, 9220),
        ({"state_mutator": rg.DeckCurriculumStateMutator("starter")}, 2308),
        ({"deck": FORMS_DECK, "action_parser": TileActionParser(ability_buttons=False)}, 2305),
    ],
)
def test_action_space_includes_abilities_if_decks_can_contain_one(
    env_kwargs, expected_action_count
):
    env = make_env(**env_kwargs)
    obs, _ = env.reset(seed=0)
    assert env.action_space().n == expected_action_count
    assert env.observation_space().contains(obs["red"])
    assert obs["red"]["mask_planes"].size == (expected_action_count - 1) // 2304 * 2304


class RoundRobinMutator(rg.StateMutator):
    def __init__(self, *setups):
        self.setups, self.build_count = setups, 0

    def build(self, rng, cards):
        self.build_count += 1
        return self.setups[(self.build_count - 1) % len(self.setups)]


class HeroMutator(rg.DefaultStateMutator):
    def build(self, rng, cards):
        return replace(super().build(rng, cards), forms=[Form.HERO, *[Form.BASE] * 7])


def test_observation_space_is_inferred_from_custom_mutator_setups():
    snapshot_bytes = royalesim.Battle(MatchSetup(FORMS_DECK)).save()
    for mutator, equivalent_kwargs in (
        (RoundRobinMutator(MatchSetup(BASE_DECK)), {}),
        (
            RoundRobinMutator(MatchSetup(BASE_DECK), MatchSetup([BASE_DECK, CHAMPION_DECK])),
            {"deck": CHAMPION_DECK},
        ),
        (
            RoundRobinMutator(MatchSetup(BASE_DECK), rg.Snapshot(snapshot_bytes)),
            {"deck": FORMS_DECK},
        ),
        (rg.SnapshotStateMutator([snapshot_bytes]), {"deck": FORMS_DECK}),
        (
            rg.WeightedStateMutator([(RoundRobinMutator(MatchSetup(FORMS_DECK)), 1)]),
            {"deck": FORMS_DECK},
        ),
        (HeroMutator(BASE_DECK), {"heroes": "Knight"}),
    ):
        env = make_env(state_mutator=mutator)
        assert env.observation_space() == make_env(**equivalent_kwargs).observation_space()
        assert getattr(mutator, "build_count", 0) == 0
        for _ in range(2):
            env.reset()


def test_modified_mutator_is_probed_again():
    mutator = RoundRobinMutator(MatchSetup(BASE_DECK))
    assert make_env(state_mutator=mutator).action_space().n == 2305
    mutator.setups = [MatchSetup(FORMS_DECK)]
    assert make_env(state_mutator=mutator).action_space().n == 2308


def test_uncopyable_mutator_is_supported():
    mutator = RoundRobinMutator(MatchSetup(BASE_DECK))
    mutator.lock = threading.Lock()
    assert reset_and_get_decks(make_env(state_mutator=mutator)) == [BASE_DECK] * 2


def test_button_of_returns_index_only_for_ability_actions():
    parser = TileActionParser(ability_buttons=True)
    assert list(
        map(
            parser.button_of,
            (0, 1, FIRST_ABILITY_ACTION - 1, FIRST_ABILITY_ACTION, FIRST_ABILITY_ACTION + 2),
        )
    ) == [*[None] * 3, 0, 2]


def test_sharing_parser_does_not_change_first_env_action_space():
    base_env = make_env(action_parser=(parser := TileActionParser()))
    assert make_env(deck=FORMS_DECK, action_parser=parser).action_space().n == 2308
    assert len(base_env.reset()[0]["blue"]["action_mask"]) == 2305


def test_vector_env_rejects_games_with_different_spaces():
    decks = iter([BASE_DECK, CHAMPION_DECK])
    with pytest.raises(ValueError, match=r"different spaces.*ability_buttons"):
        rg.ClashSelfPlayVecEnv(2, lambda: make_env(deck=next(decks)))


def test_ability_deck_without_ability_actions_raises_or_warns():
    for env in (make_env(), rg.ClashSelfPlayVecEnv(2)):
        with pytest.raises(
            ValueError, match=r"Red's deck has Hero Ice Golem.*ability_buttons=True"
        ):
            env.reset(options={"setup": MatchSetup([BASE_DECK, FORMS_DECK])})
        with pytest.warns(UserWarning, match="champion"):
            env.reset(options={"snapshot": create_env_after_first_play(CHAMPION_DECK).snapshot()})


def test_ability_mask_matches_engine_validation(play_random_steps):
    for start_index in range(0, len(ABILITY_CARDS), 3):
        ability_cards = ABILITY_CARDS[start_index : start_index + 3]
        deck = [*ability_cards, "Zap", "Log", "Arrows", "Fireball", "Bats", "Bomber", "Rage"][:8]
        env, activation_count = make_env(deck=deck, command_delay_ticks=[0, 15]), 0
        env.reset(seed=start_index, options={"setup": MatchSetup(deck, start_tick=3600)})
        for obs, *_ in play_random_steps(env, 150, start_index):
            for team, agent in enumerate(env.possible_agents):
                commands = (
                    env.action_parser.parse(
                        FIRST_ABILITY_ACTION + ability_index, env.battle_state, team
                    )
                    for ability_index in range(3)
                )
                accepted = [
                    env.engine.check_deploy(command) == DeployStatus.OK for command in commands
                ]
                assert obs[agent]["action_mask"][FIRST_ABILITY_ACTION:].tolist() == accepted, (
                    ability_cards
                )
            activation_count += sum(result.is_press for result in env.last_results)
        assert activation_count
    env = create_env_after_first_play()
    assert mask_disagreements(env.engine, env.action_parser, env.battle_state, BLUE) == []


def test_legal_actions_are_accepted_and_tracked_elixir_is_exact_with_random_forms():
    vector_env = rg.ClashSelfPlayVecEnv(32, lambda: make_env(deck="random-forms"), threads=1)
    vector_env.reset(seed=0)
    seating, rng = (
        rg.Seating(rg.RandomLegalOpponent(0.6), vector_env.games),
        np.random.default_rng(0),
    )
    activation_count = 0
    for _ in range(400):
        actions = seating.act(vector_env.games.seats, rng)
        assert (vector_env.can_act() == vector_env.action_masks()[:, 1:].any(axis=1)).all()
        *_, infos = vector_env.advance(actions)
        assert infos["deploy_status"].max() <= DeployStatus.OK
        assert (
            vector_env.frames.memory["elixir"] // 10 == vector_env.frames.players["elixir_milli"]
        ).all()
        activation_count += (actions >= FIRST_ABILITY_ACTION).sum()
    assert activation_count > 32


def test_ability_is_rewarded_as_elixir_spent_and_not_as_placement():
    terms = [(rg.ElixirTradeReward(1), 1), (rg.PlacementDepthReward(), 1)]
    env = create_env_after_first_play(reward=rg.CombinedReward(terms))
    elixir_cost = env.battle_state.players[BLUE].abilities[0].cost
    assert env.step({"blue": FIRST_ABILITY_ACTION})[1] == {"blue": -elixir_cost, "red": elixir_cost}


@pytest.mark.parametrize("decision_ms", [50, 500])
def test_refunded_ability_is_not_counted_as_elixir_lost(decision_ms):
    overrides = {"unit.ArcherQueen.deploy_ms": 9000, "unit.ArcherQueen.hitpoints": 1}
    engine = rg.RustEngine(calibration_overrides=overrides)
    env = make_env(rg.ElixirTradeReward(1), CHAMPION_DECK, engine, decision_ms=decision_ms)
    env.reset(seed=0, options={"setup": MatchSetup(CHAMPION_DECK, 0, 100, [10_000] * 2)})
    queen_action, zap_action = (
        env.action_parser.encode(0, 3, 5),
        env.action_parser.encode(2, 14, 26),
    )
    elixir_lost, refund_count = 0, 0
    for actions in [
        {"blue": queen_action},
        *[{}] * 8,
        {"blue": FIRST_ABILITY_ACTION},
        {"red": zap_action},
        *[{}] * 20,
    ]:
        elixir_lost -= env.step(actions)[1]["blue"]
        refund_count += sum(entry.elixir_milli > 0 for entry in env.battle_state.ledger)
    assert (refund_count, elixir_lost) == (1, 5 - 2)


def test_observation_contains_own_evolution_progress_abilities_and_both_tower_troops():
    env = create_env_after_first_play([FORMS_DECK, "starter"])
    env.step({"blue": env.action_parser.encode(1, 14, 1)})
    offsets, player = env.obs_builder.vector_offsets(), env.battle_state.players[BLUE]
    while 1 not in player.hand:
        env.step({"blue": env.action_parser.encode(0, 14, 1)})
        player = env.battle_state.players[BLUE]
    vector = env.observe("blue")["vector"]
    expected_progress = [(card == 1) / CARDS[1].evo_cycle for card in player.hand]
    assert vector[offsets["own_hand_evo_progress"]].tolist() == expected_progress
    assert vector[offsets["own_tower_troop"]].tolist() == [0, 1, 0, 0]
    assert vector[offsets["enemy_tower_troop"]].tolist() == [1, 0, 0, 0]

    env = create_env_after_first_play()
    for ready, spent in ((1, 0), (0, 1)):
        vector = env.observe("blue")["vector"]
        assert vector[offsets["own_button_ready"]].tolist() == [ready, 0, 0]
        assert vector[offsets["own_button_spent"]].tolist() == [spent, 0, 0]
        assert vector[offsets["own_button_cards"]].argmax() == royalesim.card_id("Ice Golem")
        env.step({"blue": FIRST_ABILITY_ACTION * ready})


def test_fair_fields_match_observed_evolution_progress(play_random_steps):
    env = make_env(evolved=["Archers", "Zap"], decision_ms=2000)
    env.reset(
        seed=0, options={"setup": MatchSetup(forms=[0, 1, 0, 0, 0, 1, 0, 0], start_tick=3600)}
    )
    offsets, memory, evolved_count = env.obs_builder.vector_offsets(), rg.MatchMemory(), 0
    for obs, *_ in play_random_steps(env, noop_prob=0):
        state, player = env.battle_state, env.battle_state.players[BLUE]
        memory.observe(state)
        fields = rg.fair_fields(
            memory, rg.MatchClock.of(state), player.hand, player.next_card, player.elixir_milli,
            evolutions=True, evolution_progress=True, own_evo=player.evo,
        )  # fmt: skip
        for key in ("own_hand_evolved", "own_next_evolved", "own_hand_evo_progress"):
            assert np.array_equal(fields[key], obs["blue"]["vector"][offsets[key]])
        assert fields["own_hand_evolved"].tolist() == [
            player.next_form(card) for card in player.hand
        ]
        evolved_count += fields["own_hand_evolved"].sum()
    assert evolved_count


@pytest.mark.parametrize(
    ("column", "plane", "status_flag"),
    [
        ("evolved", "enemy_evolved", STATUS_EVOLVED),
        ("hero", "enemy_hero", STATUS_HERO),
        ("unspent", "enemy_hero_unspent", STATUS_UNSPENT),
    ],
)
def test_every_builder_encodes_form_and_unspent_ability_flags(
    column, plane, status_flag, state_factory, build_observation
):
    state = state_factory.make_state(
        state_factory.make_unit(RED, 4, 20, status_flags=status_flag),
        state_factory.make_unit(RED, 9, 22),
    )
    builder = rg.SpatialObsBuilder(evolutions=True, heroes=True)
    planes = build_observation(builder, state)["spatial"]
    assert np.argwhere(planes[20:]).tolist() == [[builder.channel_names().index(plane) - 20, 20, 4]]
    for builder in (
        rg.EntityListObsBuilder(evolutions=True, heroes=True),
        rg.EntitySetObsBuilder(),
    ):
        rows = build_observation(builder, state)["entities"]
        offsets = get_field_offsets(builder.layout("entities"))
        flags = {key: rows[:, offsets[key]].sum() for key in ("evolved", "hero", "unspent")}
        assert flags == dict.fromkeys(flags, 0) | {column: 1}


def test_enemy_forms_and_evolution_progress_are_hidden_until_played(make_builder, arrays_equal):
    def get_blue_outputs(red_deck):
        parser = TileActionParser(ability_buttons=True)
        env = make_env(obs_builder=make_builder(), action_parser=parser, decision_ms=3000)
        env.reset(seed=0, options={"setup": MatchSetup(["starter", red_deck], 0, 100)})
        outputs = []
        for slot in (1, 2, None, None):
            obs, *step_results = env.step({"red": parser.encode(slot, 3, 1)} if slot else {})
            view = rg.fair_view(env.battle_state, BLUE)
            outputs.append(
                [obs["blue"], [result["blue"] for result in step_results], view, view.plays]
            )
        return outputs

    assert arrays_equal(get_blue_outputs(BASE_DECK), get_blue_outputs(FORMS_DECK[:8]))


@pytest.mark.parametrize(
    "opponent_name", ["random", "first-affordable", "defend", "push", "patient"]
)
def test_scripted_opponents_activate_abilities_and_traces_verify(opponent_name, tmp_path):
    deck = ["Hero Ice Golem", "ArcherQueen", *FORMS_DECK[1:7]]
    env = make_env(
        state_mutator=rg.DefaultStateMutator(deck, 0), truncation_cond=rg.TickLimitCondition(1500)
    )
    trace = rg.load_trace(rg.play_battle(env, opponent_name, "push", save_to=tmp_path / "t").path)
    plays = [play for state in trace.frames for play in state.plays]
    assert {play.status for play in plays} == {DeployStatus.OK}
    assert any(play.is_press and play.team == BLUE for play in plays)
    assert trace.frames[-1].players == env.battle_state.players
    assert rg.verify_trace(trace) == []


@pytest.mark.parametrize("deck", ["starter", FORMS_DECK])
def test_opponents_with_and_without_ability_actions_can_be_evaluated_together(deck):
    class ShapeRecordingOpponent(rg.PushOpponent):
        def __init__(self, ability_buttons):
            super().__init__()
            self.action_parser = TileActionParser(ability_buttons=ability_buttons)
            self.obs_builder, self.input_shapes = rg.EntitySetObsBuilder(), set()

        def act_batch(self, turn):
            self.input_shapes.add((turn.obs["cards"].shape[1], turn.masks.shape[1]))
            return super().act_batch(turn)

    without_abilities, with_abilities = ShapeRecordingOpponent(False), ShapeRecordingOpponent(True)
    assert (
        rg.evaluate(
            without_abilities, with_abilities, lambda: make_env(deck=deck), games=2
        ).undecided
        == 0
    )
    assert (without_abilities.input_shapes, with_abilities.input_shapes) == (
        {(16, 2305)},
        {(19, 2308)},
    )


def test_opponent_without_ability_actions_warns_if_its_deck_has_ability():
    opponent, env_kwargs = rg.PushOpponent(), {"truncation_cond": rg.StepLimitCondition(3)}
    opponent.action_parser = TileActionParser()
    rg.play_battle(make_env(deck=[BASE_DECK, CHAMPION_DECK], **env_kwargs), opponent, "noop")
    with pytest.warns(UserWarning, match="PushOpponent was made without ability buttons"):
        rg.play_battle(make_env(deck=[CHAMPION_DECK, BASE_DECK], **env_kwargs), opponent, "noop")


def test_deck_names_of_patched_ruleset_work_in_make_env_and_curriculum():
    for card_names in (None, BASE_DECK):
        engine = rg.RustEngine(None, card_names, calibration_overrides={"deck.mine": BASE_DECK})
        assert reset_and_get_decks(make_env(deck="Mine", engine=engine)) == [BASE_DECK] * 2
        mutator = rg.DeckCurriculumStateMutator("mine", pool=["mine"])
        assert (
            reset_and_get_decks(make_env(engine=engine, state_mutator=mutator)) == [BASE_DECK] * 2
        )
