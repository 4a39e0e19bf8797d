"""State mutators, which start episodes, and done conditions, which end them."""

import json
from collections import Counter
from urllib.parse import quote

import numpy as np
import pytest
from msgspec.structs import replace

import royalegym as rg
from royalegym import BLUE, RED, DeckCurriculumStateMutator, DefaultStateMutator, make_env
from royalegym.core.file_io import FileHeader, encode_versioned

CARDS = rg.RustEngine().cards()
HOG_DECK = [
    "HogRider",
    "MiniPekka",
    "Log",
    "Archer",
    "Skeletons",
    "Fireball",
    "Cannon",
    "Musketeer",
]
HOG_DECK_LINK = "https://link.clashroyale.com/deck/en?deck=" + ";".join(
    str(CARDS[card].game_id) for card in rg.deck_ids(HOG_DECK)
)
HOG_DECK_FORMATS = [
    HOG_DECK,
    ["hog rider", "Mini P.E.K.K.A", "The Log", "Archers", *HOG_DECK[4:]],
    "hog-rider, MINI PEKKA, the_log, " + ", ".join(HOG_DECK[3:]),
    np.array(rg.deck_ids(HOG_DECK)),
    HOG_DECK_LINK,
    quote(HOG_DECK_LINK),
]


def generate_initial_states(mutator, state_count=1, engine="rust"):
    env = make_env(state_mutator=mutator, engine=engine)
    for seed in range(state_count):
        env.reset(seed=seed)
        yield env.battle_state


def sample_setups(mutator, setup_count):
    rng = np.random.default_rng(0)
    return [mutator.build(rng, CARDS) for _ in range(setup_count)]


@pytest.mark.parametrize("deck_spec", HOG_DECK_FORMATS)
def test_every_mutator_accepts_every_deck_format(deck_spec):
    mutators = [
        make_env(deck=deck_spec).state_mutator,
        DefaultStateMutator(["starter", deck_spec]),
        rg.MidGameStateMutator((0, 0), (0, 0), (100, 100), decks=deck_spec),
        rg.ScriptedBoardStateMutator([], deck_spec),
        DeckCurriculumStateMutator(deck_spec, seat="Red"),
        DeckCurriculumStateMutator("starter", seat="blue", pool=[deck_spec]),
    ]
    for mutator in mutators:
        assert set(next(generate_initial_states(mutator)).players[RED].deck) == set(
            rg.deck_ids(HOG_DECK)
        )
        json.dumps(mutator.config())


def test_misspelled_card_error_suggests_closest_name():
    with pytest.raises(ValueError, match=r"Red's deck has no card named 'Hog Ridr'.*'Hog Rider'"):
        make_env(deck=["starter", ["Hog Ridr", *HOG_DECK[1:]]])


def test_random_decks_cover_the_playable_cards_within_the_champion_limit():
    cards = [replace(card, champion=card.champion or card.card_id < 6) for card in CARDS]
    rng = np.random.default_rng(0)
    decks = [rg.random_deck(rng, cards) for _ in range(600)]
    assert all(len(set(deck)) == 8 for deck in decks)
    assert max(sum(cards[card].champion for card in deck) for deck in decks) == 1
    assert set().union(*decks) == {card.card_id for card in CARDS if card.playable}


def test_engine_with_card_names_samples_and_accepts_only_those_cards():
    engine = rg.RustEngine(card_names=[*HOG_DECK, "knight"])
    sampled_cards = {
        card
        for state in generate_initial_states(DefaultStateMutator(), 9, engine)
        for card in state.players[0].deck
    }
    assert sampled_cards == {*rg.deck_ids(HOG_DECK), 0}
    with pytest.raises(ValueError, match="Giant"):
        make_env(engine=engine)


def test_initial_state_is_determined_by_seed():
    states, repeated_states = (
        list(generate_initial_states(DefaultStateMutator(), 5)) for _ in range(2)
    )
    assert states == repeated_states
    assert len({tuple(player.hand) for state in states for player in state.players}) == 10


def test_mirror_option_gives_both_teams_identical_player_state():
    mid_game_mutator = rg.MidGameStateMutator(
        (0, 900), (0, 9000), (4824, 3052), (5, 99), 0.5, mirror=True
    )
    for mutator in (DefaultStateMutator(mirror=True), mid_game_mutator):
        for state in generate_initial_states(mutator, 5):
            assert replace(state.players[RED], team=BLUE) == state.players[BLUE]


def test_unshuffled_deck_keeps_its_order_and_tower_levels_apply():
    (state,) = generate_initial_states(
        DefaultStateMutator(HOG_DECK, rg.ShuffleMode.NONE, tower_levels=[11, 12])
    )
    blue, red = state.players
    assert [*blue.hand, blue.next_card] == rg.deck_ids(HOG_DECK)[:5]
    assert blue.tower_hp[0] == 4824 < red.tower_hp[0]


def test_mid_game_state_is_within_ranges_and_awards_crowns_for_destroyed_towers():
    mutator = rg.MidGameStateMutator((2000, 2002), (1000, 1001), (4000, 3000), (50, 60), 0.25)
    states = list(generate_initial_states(mutator, 60))
    assert {state.tick for state in states} == {2000, 2001, 2002}
    assert {player.elixir_milli for state in states for player in state.players} == {1000, 1001}
    tower_hp = np.array([[player.tower_hp for player in state.players] for state in states])
    crowns = [[player.crowns for player in state.players] for state in states]
    assert set(tower_hp[..., 0].ravel()) <= set(range(2000, 2401))
    assert set(tower_hp[..., 1:].ravel()) <= {0, *range(1500, 1801)}
    assert (tower_hp[..., 1:] == 0).mean() == pytest.approx(0.25, abs=0.1)
    assert (tower_hp == 0).sum(axis=2)[:, ::-1].tolist() == crowns


def test_scripted_board_state_matches_arguments_and_config():
    hog = rg.SpawnSpec(RED, "hog rider", *rg.tile(3, 18), hp=700)
    mutator = rg.ScriptedBoardStateMutator([hog], elixir_milli=[4000, 0], start_tick=500)
    rebuilt_mutator = rg.ScriptedBoardStateMutator(**json.loads(json.dumps(mutator.config())))
    (state,), (rebuilt_state,) = (
        generate_initial_states(mutator),
        generate_initial_states(rebuilt_mutator),
    )
    unit = state.entities[-1]
    assert state == rebuilt_state
    assert (CARDS[unit.card_id].name, unit.x, unit.y, unit.hp) == ("HogRider", hog.x, hog.y, 700)
    assert (state.tick, state.players[BLUE].elixir_milli) == (500, 4000)


@pytest.fixture
def snapshot_file(tmp_path, play_random_steps):
    env = make_env()
    env.reset(seed=0)
    return rg.save_snapshots(
        tmp_path / "drills", [env.snapshot() for _ in play_random_steps(env, 3)]
    )


def test_snapshots_from_file_are_sampled_by_weight(snapshot_file):
    mutator = rg.SnapshotStateMutator(snapshot_file, weights=[1, 0, 3], seat="red")
    tick_counts = Counter(state.tick for state in generate_initial_states(mutator, 80))
    assert tick_counts[20] == 0 < 2 * tick_counts[10] < tick_counts[30]
    vector_env = rg.ClashSelfPlayVecEnv(2, rg.EnvFactory(state_mutator=mutator))
    assert vector_env.reset()[1]["start_seat"].tolist() == [RED] * 4


@pytest.mark.parametrize(
    ("corrupt_bytes", "message"),
    [
        (lambda data: data[:-9], "corrupt"),
        (lambda data: b"", "corrupt"),
        (lambda data: encode_versioned(FileHeader("royalegym snapshots", 99)), "version 99"),
        (lambda data: encode_versioned(FileHeader("shopping", 1)), "is a shopping file"),
    ],
)
def test_invalid_snapshot_file_error_names_file(corrupt_bytes, message, snapshot_file):
    snapshot_file.write_bytes(corrupt_bytes(snapshot_file.read_bytes()))
    with pytest.raises(ValueError, match=f"drills.*{message}"):
        rg.load_snapshots(snapshot_file)


def test_weighted_mutator_samples_by_weight():
    mutators = [rg.ScriptedBoardStateMutator([], "starter", start_tick=tick) for tick in (0, 1)]
    weighted_mutator = rg.WeightedStateMutator([(mutators[0], 1), (mutators[1], 3)])
    assert np.mean(
        [setup.start_tick for setup in sample_setups(weighted_mutator, 400)]
    ) == pytest.approx(0.75, abs=0.07)
    weighted_mutator.set_weights([1, 0])
    with pytest.raises(ValueError, match="weights"):
        weighted_mutator.set_weights([0, 0])
    assert not any(setup.start_tick for setup in sample_setups(weighted_mutator, 50))


def test_curriculum_samples_its_deck_with_configured_probabilities():
    mutator = DeckCurriculumStateMutator(HOG_DECK, p=0.8, mirror_p=0.25, pool=["starter", "giant"])
    setups, hog_card_ids = sample_setups(mutator, 2000), rg.deck_ids(HOG_DECK)
    assignment_counts = Counter(
        tuple(deck == hog_card_ids for deck in setup.decks) for setup in setups
    )
    expected_fractions = {
        (True, True): 0.2,
        (True, False): 0.3,
        (False, True): 0.3,
        (False, False): 0.2,
    }
    assert {
        assignment: count / 2000 for assignment, count in assignment_counts.items()
    } == pytest.approx(expected_fractions, abs=0.04)
    assert (
        sum(setup.shuffle == rg.ShuffleMode.MIRRORED for setup in setups)
        == assignment_counts[True, True]
    )
    mutator_spec = json.loads(json.dumps(make_env(state_mutator=mutator).config()["state_mutator"]))
    assert sample_setups(DeckCurriculumStateMutator.from_config(mutator_spec), 50) == setups[:50]


@pytest.mark.parametrize("overrides", [{"p": 2}, {"seat": "both"}, {"pool": ["giant", "gaint"]}])
def test_rejected_set_curriculum_leaves_mutator_unchanged(overrides):
    mutator = DeckCurriculumStateMutator(HOG_DECK, p=0.5)
    expected_setups = sample_setups(mutator, 10)
    with pytest.raises(ValueError, match=next(iter(overrides))):
        mutator.set_curriculum(mirror_p=1, **overrides)
    assert sample_setups(mutator, 10) == expected_setups


def run_noop_episode(env, **options):
    """Runs an episode of no-op actions and returns (step count, terminated, truncated)."""
    env.reset(seed=0, options=options)
    while env.agents:
        _, _, terminated, truncated, infos = env.step({})
    return infos["blue"]["episode_steps"], terminated["blue"], truncated["blue"]


@pytest.mark.parametrize(
    ("condition", "expected_step_count"),
    [
        (rg.StepLimitCondition(4), 4),
        (rg.TickLimitCondition(55), 6),
        (rg.AnyCondition([rg.TickLimitCondition(55), rg.StepLimitCondition(4)]), 4),
        (rg.AllCondition([rg.TickLimitCondition(55), rg.StepLimitCondition(8)]), 8),
    ],
)
def test_limit_condition_truncates_every_episode_at_same_step(condition, expected_step_count):
    env = make_env(truncation_cond=condition)
    assert run_noop_episode(env) == run_noop_episode(env) == (expected_step_count, False, True)
    env.truncation = None
    env.reset()
    condition.reset(env.battle_state)
    done_flags = [
        env.step({}) and condition.is_done(env.battle_state) for _ in range(expected_step_count)
    ]
    assert done_flags.index(True) == expected_step_count - 1


def test_first_crown_condition_ignores_crowns_of_initial_state():
    env = make_env(termination_cond=rg.FirstCrownCondition())
    giant = rg.SpawnSpec(BLUE, "Giant", *rg.tile(3, 19))
    setup = rg.MatchSetup(tower_hp=[[4000, 0, 900], [4000, 300, 300]], spawns=[giant])
    step_count, terminated, _ = run_noop_episode(env, setup=setup)
    assert (step_count > 1, terminated, env.battle_state.game_over) == (True, True, False)
    assert [player.crowns for player in env.battle_state.players] == [1, 1]


def test_termination_takes_precedence_over_truncation_on_same_step():
    env = make_env(truncation_cond=rg.StepLimitCondition(1))
    setup = rg.MatchSetup(start_tick=3595, tower_hp=[[4000, 0, 900], [4000, 900, 900]])
    assert run_noop_episode(env, setup=setup) == (1, True, False)


def test_game_over_ends_episode_regardless_of_conditions():
    env = make_env(termination_cond=rg.FirstCrownCondition())
    setup = rg.MatchSetup(start_tick=3595, tower_hp=[[4000, 0, 900], [4000, 900, 900]])
    assert run_noop_episode(env, setup=setup)[0] == 1


@pytest.mark.parametrize(
    ("parameter_name", "condition"),
    [
        ("termination_cond", rg.StepLimitCondition(5)),
        ("termination_cond", rg.AnyCondition([rg.GameOverCondition(), rg.TickLimitCondition(5)])),
        ("truncation_cond", rg.FirstCrownCondition()),
    ],
)
def test_condition_passed_as_wrong_parameter_is_rejected(parameter_name, condition):
    with pytest.raises(TypeError, match=f"given as {parameter_name}"):
        make_env(**{parameter_name: condition})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rg.MidGameStateMutator((9, 1), (0, 0), (1, 1)), r"tick_range\[1\] is 1"),
        (lambda: rg.MidGameStateMutator((0, 1), 5000, (1, 1)), "elixir_milli_range is 5000"),
        (lambda: rg.SnapshotStateMutator([]), "at least one snapshot"),
        (lambda: rg.SnapshotStateMutator([b"x"], seat=2), "no agent 2"),
        (lambda: DeckCurriculumStateMutator(HOG_DECK, pool="giant"), "list of decks"),
        (lambda: rg.StepLimitCondition(0), "max_steps is 0"),
        (lambda: rg.AnyCondition([rg.GameOverCondition]), "list of one or more"),
    ],
)
def test_invalid_argument_error_names_parameter(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_mutator_subclass_combines_inherited_and_sampled_deck_traits():
    class DeclaredTraitsMutator(rg.StateMutator):
        def deck_traits(self, cards):
            return rg.DeckTraits.HEROES

    class BaseFormMutator(DeclaredTraitsMutator):
        def build(self, rng, cards):
            return rg.MatchSetup()

    class CurriculumMutator(rg.WeightedStateMutator):
        def build(self, rng, cards):
            return super().build(rng, cards)

    class RandomFormsMutator(DefaultStateMutator):
        def build(self, rng, cards):
            return DefaultStateMutator("random-forms").build(rng, cards)

    weighted_mutators = [
        (DefaultStateMutator("starter"), 1),
        (DefaultStateMutator("random-forms"), 0),
    ]
    for mutator in (
        BaseFormMutator(),
        CurriculumMutator(weighted_mutators),
        RandomFormsMutator("starter"),
    ):
        assert make_env(state_mutator=mutator).action_parser.ability_buttons


def test_mutator_is_not_probed_when_builder_and_ability_buttons_are_explicit():
    build_calls = []

    class CountingMutator(rg.StateMutator):
        def build(self, rng, cards):
            build_calls.append(1)
            return rg.MatchSetup()

    parser = rg.TileActionParser(ability_buttons=False)
    env = make_env(
        state_mutator=CountingMutator(), obs_builder=rg.SpatialObsBuilder(), action_parser=parser
    )
    env.reset()
    assert len(build_calls) == 1
