"""Tests that `sample_battle` leaks no hidden information, and `try_plans` matches stepping."""

import numpy as np
import pytest

import royalesim
from royalesim import BLUE, NO_COMMAND, RED, Battle, DeployStatus, MatchSetup, ShuffleMode, tile
from royalesim.kernels import advance_memory, start_memory
from royalesim.search import sample_battle, try_plans

STARTER_DECK = royalesim.named_decks()["starter"]
HIDDEN_INFO_DECK = [
    "Fireball",
    "Arrows",
    "Miner",
    "Ghost",
    "Log",
    "GoblinDrill",
    "Graveyard",
    "Knight",
]
CARD_ID_STRIDE = -(-len(royalesim.cards()) // 8)
OTHER_DECK = ["Fireball", "Prince", "Tesla", "Wizard", "Rocket", "Goblins", "Bats", "Golem"]


class TrackedBattle:
    """A battle, with the elixir and card cycles that are tracked from its observable plays."""

    def __init__(self, blue=STARTER_DECK, red=HIDDEN_INFO_DECK, seed=0, ruleset=None, **setup):
        setup = {"start_tick": 100, "elixir_milli": [10_000] * 2} | setup
        self.battle = Battle(MatchSetup([blue, red], ShuffleMode.NONE, **setup), seed, ruleset)
        self._memory = start_memory(self.battle.frames())

    def play_card(self, card, column, row, ticks, team=RED):
        assert self.battle.play(team, card, *tile(column, row)).status == DeployStatus.OK
        return self.run_ticks(ticks)

    def run_ticks(self, ticks):
        self.battle.step(ticks=ticks)
        periods = royalesim.rules().elixir_periods
        self._memory = advance_memory(self._memory, self.battle.frames(), periods)
        return self

    @property
    def memory(self):
        return self.battle.frames().with_memory(self._memory).memory[0]

    def determinize(self, seed=0, team=BLUE):
        return sample_battle(self.battle, team, self.memory, seed)


def build_deck_starting_with(card):
    return [card, *(other for other in HIDDEN_INFO_DECK if other != card)]


def create_evolved_barrel_battle():
    """Returns a battle in which Red's next Goblin Barrel is evolved."""
    rules = royalesim.Ruleset(overrides={"card.GoblinBarrel.evolution.cycles": 0})
    return TrackedBattle(red=["Evo GoblinBarrel", *STARTER_DECK[1:]], ruleset=rules)


def create_archer_queen_battle(activates_ability):
    game = TrackedBattle(red=["ArcherQueen", *STARTER_DECK[1:]]).play_card("ArcherQueen", 3, 25, 60)
    return game.play_card(royalesim.HAND_SIZE, 0, 0, 0) if activates_ability else game


# Each function in `BATTLE_FACTORIES` takes 0 or 1 and returns a battle. Its two battles differ only
# in information that the Blue team cannot observe.
BATTLE_FACTORIES = {
    "unplayed cards": lambda variant: TrackedBattle(
        red=OTHER_DECK if variant else HIDDEN_INFO_DECK
    ).play_card("Fireball", 3, 6, 80),
    "hand and queue": lambda variant: TrackedBattle(red=HIDDEN_INFO_DECK[:: -1 if variant else 1]),
    "card levels": lambda variant: TrackedBattle(levels=[[11] * 8, [11 + variant] * 8]),
    "rng state": lambda variant: TrackedBattle(seed=variant),
    "actual elixir": lambda variant: TrackedBattle(elixir_milli=[10_000, 1000 + 5000 * variant]),
    "delayed play": lambda variant: TrackedBattle(command_delay_ticks=20).play_card(
        variant, 3, 6, 10
    ),
    "pending play": lambda variant: TrackedBattle().play_card(variant, 3, 6, 0),
    "spell target": lambda variant: TrackedBattle().play_card(
        "Fireball", *[(7, 21), (4, 6)][variant], 3
    ),
    "later volleys": lambda variant: TrackedBattle().play_card(
        "Arrows", *[(7, 21), (4, 6)][variant], 2
    ),
    "decoy": lambda variant: create_evolved_barrel_battle().play_card(
        "GoblinBarrel", 3 + 11 * variant, 6, 10
    ),
    "unplayed forms": lambda variant: TrackedBattle(
        red=[["Knight", "Evo Knight"][variant], *STARTER_DECK[1:]]
    ),
    "unplayed hero": lambda variant: TrackedBattle(
        red=[["Knight", "Hero Knight"][variant], *STARTER_DECK[1:]]
    ),
    "pending ability activation": create_archer_queen_battle,
    "tunnel exit": lambda variant: TrackedBattle().play_card("Miner", 3, 4 + 5 * variant, 4),
    "invisible unit": lambda variant: TrackedBattle().play_card("Ghost", 3 + 11 * variant, 20, 40),
    "uid counter": lambda variant: TrackedBattle(
        spawns=[royalesim.SpawnSpec(RED, "Ghost", *tile(3, 20))] * variant
    ),
}


@pytest.mark.parametrize("hidden_field", BATTLE_FACTORIES)
def test_battles_differing_only_in_hidden_information_produce_same_samples(hidden_field):
    first, second = BATTLE_FACTORIES[hidden_field](0), BATTLE_FACTORIES[hidden_field](1)
    assert first.battle.state_hash() != second.battle.state_hash()
    for seed in range(5):
        second_sample = sample_battle(second.battle, BLUE, first.memory, seed)
        assert second_sample.state_hash() == first.determinize(seed).state_hash()


@pytest.mark.parametrize("form", list(royalesim.Form))
@pytest.mark.parametrize("first_card_id", range(CARD_ID_STRIDE))
def test_sample_preserves_observable_state_and_is_independent_of_hidden_state(first_card_id, form):
    deck = [(first_card_id + CARD_ID_STRIDE * index) % len(royalesim.cards()) for index in range(8)]
    cards = [royalesim.cards()[card] for card in deck]
    cards_with_form = [card for card in cards if form in card.forms and not card.champion]
    if form == royalesim.Form.HERO:
        cards_with_form = cards_with_form[: 3 - sum(card.champion for card in cards)]
    forms = [form * (card in cards_with_form) for card in cards]
    game = TrackedBattle(deck, deck, start_tick=4800, forms=forms)
    rng = np.random.default_rng(first_card_id)
    for step in range(100):
        for team in (BLUE, RED):
            game.battle.play(team, int(rng.integers(7)), *tile(*rng.integers((18, 32))))
        team = step % 2
        sample = game.run_ticks(11).determinize(step, team)
        resampled = sample_battle(game.determinize(step + 1, team), team, game.memory, step)
        assert resampled.state_hash() == sample.state_hash()
        assert Battle.load(sample.save()).state_hash() == sample.state_hash()

        actual, sampled = game.battle.frames(), sample.frames()
        is_invisible = actual.entities["status_flags"] & royalesim.constants.STATUS_INVISIBLE > 0
        visible = actual.entities[(actual.entities["team"] == team) | ~is_invisible]
        columns = ["team", "card_id", "x", "y", "hp", "deploy_ticks"]
        assert sampled.entities[columns].tolist() == visible[columns].tolist()
        own_columns = [
            "hand",
            "next_card",
            "hand_costs",
            "next_forms",
            "ability_available",
            "tower_hp",
        ]
        assert sampled.players[own_columns][0, team] == actual.players[own_columns][0, team]
        assert (sampled.players["elixir_milli"] == actual.players["elixir_milli"]).all()
        sample.step(ticks=40)


def test_sample_randomizes_order_of_own_unplayed_cards_after_next_card():
    def sample_card_after_next(deck, seed):
        sample = TrackedBattle(blue=deck).determinize(seed)
        sample.play(BLUE, 0, *tile(3, 3))
        sample.step(ticks=30)
        return sample.state().players[BLUE].next_card

    sampled_cards = [sample_card_after_next(STARTER_DECK, seed) for seed in range(20)]
    assert sampled_cards == [
        sample_card_after_next(STARTER_DECK[:5] + STARTER_DECK[:4:-1], seed) for seed in range(20)
    ]
    assert set(sampled_cards) == set(map(royalesim.card_id, STARTER_DECK[5:]))


def test_sampled_enemy_hand_is_consistent_with_observed_cycle():
    game = TrackedBattle(start_tick=4800)
    sampled_hands = {tuple(game.determinize(seed).state().players[RED].hand) for seed in range(20)}
    assert len(sampled_hands) == 20

    for card in HIDDEN_INFO_DECK[:5]:
        game.play_card(card, 3, 17, 100)
    red_players = [game.determinize(seed).state().players[RED] for seed in range(20)]
    assert all(royalesim.card_id("Fireball") in red.hand for red in red_players)
    assert {red.next_card for red in red_players} == {royalesim.card_id("Arrows")}

    for card in HIDDEN_INFO_DECK[5:]:
        game.play_card(card, 3, 17, 50)
    actual, sampled = (battle.state().players[RED] for battle in (game.battle, game.determinize()))
    assert (sorted(sampled.hand), sampled.next_card) == (sorted(actual.hand), actual.next_card)


def test_revealed_form_and_charge_persist_in_sample_after_unit_dies():
    deck = "Evo Skeletons, Evo Zap, Hero Ice Golem, Ice Spirit, Bats, Goblins, Log, Fire Spirit"
    game, revealed_forms = TrackedBattle(red=deck, start_tick=2400), set()
    for _ in range(16):
        hand = game.battle.state().players[RED].hand
        card = next(card for card in royalesim.read_deck(deck).cards if card in hand)
        revealed_forms.add((card, game.battle.state().players[RED].next_form(card)))
        game.play_card(hand.index(card), 8, 31, 70)
        actual, sampled = (
            battle.state().players[RED] for battle in (game.battle, game.determinize())
        )
        assert set(sampled.evo) == {row for row in actual.evo if (row.card_id, 1) in revealed_forms}
        assert len(sampled.abilities) == ((actual.abilities[0].card_id, 2) in revealed_forms)
    assert (len(sampled.evo), len(sampled.abilities)) == (2, 1)


def test_sampled_target_of_spell_in_flight_varies_and_is_usually_tower():
    game = TrackedBattle().play_card("Fireball", 3, 6, 10)
    spells = [game.determinize(seed).state().spells[0] for seed in range(40)]
    aim_errors = [
        np.hypot(spell.aim_x - tile(3, 6)[0], spell.aim_y - tile(3, 6)[1]) for spell in spells
    ]
    assert len(set(aim_errors)) > 1
    assert np.mean(np.array(aim_errors) <= 1.5 * royalesim.TILE) > 0.6


@pytest.mark.parametrize("card", ["Log", "Graveyard"])
def test_spell_with_visible_position_deals_same_damage_in_sample(card):
    game = TrackedBattle(red=build_deck_starting_with(card))
    game.play_card(card, 3, 17 if card == "Log" else 6, 3)
    actual, sampled = (
        try_plans(battle, [(0, 0, NO_COMMAND, 0, 0)], 200)
        for battle in (game.battle, game.determinize())
    )
    assert actual.tower_health.min() < 1
    assert (actual.tower_health == sampled.tower_health).all()


@pytest.mark.parametrize("card", ["Miner", "GoblinDrill"])
def test_sampled_burrowing_unit_surfaces_near_tower(card):
    game = TrackedBattle(red=build_deck_starting_with(card))
    sample = game.play_card(card, 9, 25, 1).determinize()
    sample.step(ticks=300)
    assert sample.frames().tower_health[0, BLUE].min() < 1


@pytest.mark.parametrize("threads", [1, 3])
def test_try_plans_matches_stepping_and_does_not_mutate_battles(battle, active_battle, threads):
    battles = [Battle(MatchSetup(start_tick=200), seed=1), active_battle]
    initial_hashes = [start_battle.state_hash() for start_battle in battles]
    rng = np.random.default_rng(0)
    plans = rng.integers((0, 0, -1, 0, 0), (120, 2, 4, *tile(17, 31)), size=(20, 3, 5))
    outcomes = try_plans(battles, plans, 100, np.arange(20) % 2, threads)
    for game, plan in enumerate(plans.tolist()):
        clone, current_tick, results, ledger = battles[game % 2].clone(), 0, [], []
        rows = [*sorted(plan, key=lambda row: row[0]), (100, 0, -1, 0, 0)]
        for after_ticks, team, slot, x, y in rows:
            clone.step(ticks=min(after_ticks, 100) - current_tick)
            ledger += clone.state().ledger
            current_tick = min(after_ticks, 100)
            results += [clone.play(team, slot, x, y)] if slot >= 0 and after_ticks <= 100 else []
        state = outcomes.state(game)
        assert (state.entities, state.players) == (clone.state().entities, clone.state().players)
        assert (state.plays, state.ledger) == (results, ledger)
    assert len(outcomes.ledger) > 5
    assert [start_battle.state_hash() for start_battle in battles] == initial_hashes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"plans": [(0, 0, 0, 0)]}, "after_ticks, team, hand_slot, x, y"),
        ({"plans": [(0, 0, 0, 0.5, 0)]}, "32-bit integers"),
        ({"plans": [(0, 0, 0, 2**40, 0)]}, "32-bit"),
        ({"plans": [(-1, 0, 0, 0, 0)]}, "after_ticks is -1"),
        ({"plans": np.zeros((1, 65, 5), int)}, "from 0 to 64"),
        ({"starts": [1]}, "starts is 1"),
        ({"starts": [0, 0]}, "there are 1 plans"),
        ({"ticks": -1}, "ticks is -1"),
        ({"battles": []}, "number of battles"),
        ({"battles": [Battle(), Battle()]}, "starts is None"),
    ],
)
def test_malformed_plan_is_rejected(arguments, message):
    with pytest.raises(ValueError, match=message):
        try_plans(**{"battles": Battle(), "plans": [(0, 0, 0, 0, 0)], "ticks": 1} | arguments)


def test_memory_with_wrong_tick_or_type_is_rejected():
    game = TrackedBattle()
    with pytest.raises(ValueError, match="memory is at tick 100, but the battle is at 0"):
        sample_battle(Battle(), BLUE, game.memory)
    with pytest.raises(TypeError, match=r"one game's row of Frames\.memory"):
        sample_battle(game.battle, BLUE, game.memory[0])
