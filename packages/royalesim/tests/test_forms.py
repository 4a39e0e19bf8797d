"""Tests evolutions, heroes, champion abilities and tower troops through the Python API."""

import dataclasses
import json
import pickle

import pytest

import royalesim as sim
from royalesim import BLUE, RED, Battle, DeployStatus, Form, Frames, MatchSetup, read_deck, tile
from royalesim.__main__ import main
from royalesim.constants import STATUS_EVOLVED, STATUS_HERO, STATUS_UNSPENT
from royalesim.name_lookup import format_form_name

CARDS = sim.cards()
FILLER_CARDS = ["Giant", "Minions", "Fireball", "Arrows", "Log", "Poison", "Rocket", "Golem"]
FORMS = [(card, form) for card in CARDS for form in card.forms[1:]]
ABILITY_CARDS = [format_form_name(card, Form.HERO * card.hero) for card in CARDS if card.button]
DECK_LINK = "copyDeck?deck=26000000;26000001;26000003;26000005;28000000;28000008;27000000;26000014"


def build_deck(*names):
    base_names = [CARDS[sim.card_and_form(name)[0]].name for name in names]
    return [*names, *(name for name in FILLER_CARDS if name not in base_names)][:8]


def create_battle(*names, ruleset=None):
    return Battle(MatchSetup(build_deck(*names), 0, 100, [10_000] * 2), 0, ruleset)


def get_blue_player(battle):
    return battle.state().players[BLUE]


def test_every_form_resolves_from_every_supported_spelling():
    words = {Form.EVOLUTION: ("Evo", "EVOLVED", "evolution"), Form.HERO: ("Hero", "heroic")}
    for card, form in FORMS:
        for word in words[form]:
            for name in (f"{word} {card.title}", f"{word}_{card.name}", f"{card.title} ({word})"):
                assert sim.card_and_form(name) == (card.card_id, form)


def test_form_by_name_equals_form_by_number():
    by_name = Battle(MatchSetup(build_deck("Evo Archers", "Hero Knight")))
    for forms in ([1, 2, *[0] * 6], [["evo", "Hero", *["base"] * 6]] * 2):
        by_number = Battle(MatchSetup(build_deck("Archers", "Knight"), forms=forms))
        assert by_number.state_hash() == by_name.state_hash()
    assert get_blue_player(by_name).forms == [Form.EVOLUTION, Form.HERO, *[Form.BASE] * 6]


@pytest.mark.parametrize("troop", sim.tower_troops(), ids=lambda troop: troop.name)
def test_tower_troop_resolves_from_id_name_title_and_link(troop):
    spellings = troop.troop_id, troop.game_id, troop.name, f" {troop.title.upper()} "
    setups = [MatchSetup(tower_troops=spelling) for spelling in spellings]
    setups += [
        MatchSetup(f"{DECK_LINK}&l=Royals&tt={troop.game_id}"),
        MatchSetup([*FILLER_CARDS, troop.title]),
    ]
    for setup in setups:
        for player in Battle(setup).state().players:
            assert player.tower_troop == troop.troop_id
            assert tuple(player.tower_hp[:2]) == troop.hitpoints


def test_tower_troop_parameter_overrides_only_its_team():
    battle = Battle(MatchSetup(f"{DECK_LINK}&tt=159000001", tower_troops=[None, "chef"]))
    assert [player.tower_troop for player in battle.state().players] == [1, 3]


def test_loadout_round_trips_through_names_and_pickle():
    deck = read_deck(", ".join(["Duchess", *build_deck("evo zap", "hero ice golem", "Princess")]))
    assert deck.names()[:2] == ["Evo Zap", "Hero IceGolemite"]
    assert read_deck(json.loads(json.dumps(deck.names()))) == read_deck(deck) == deck
    assert pickle.loads(pickle.dumps(deck)) == deck
    with pytest.raises(ValueError, match=r"Evo Zap, Hero IceGolemite, Dagger Duchess.*read_deck"):
        sim.deck_ids(deck)


@pytest.mark.parametrize(
    ("setup", "message"),
    [
        (MatchSetup(["Evo Zap", *FILLER_CARDS[:6], "Evo Golem"]), "Golem has no evolution form"),
        (MatchSetup(build_deck("Fireball"), forms=[2, *[0] * 7]), "Fireball has no hero form"),
        (MatchSetup(build_deck("Evo Knight"), forms=[2, *[0] * 7]), "evolution and as a hero"),
        (MatchSetup(["Evo Knight", "Hero Knight", *FILLER_CARDS[:6]]), "Knight twice"),
        (MatchSetup(build_deck(*ABILITY_CARDS[:4])), "4 heroes and champions"),
        (MatchSetup(forms=[3] * 8), "forms is 3"),
        (MatchSetup(forms=["golden"] * 8), "forms is 'golden'"),
        (MatchSetup(forms=[0] * 7), "must be a list of 8"),
        (MatchSetup(tower_troops="Baker"), "'Baker', but must be one of: Tower Princess"),
        (MatchSetup(f"{DECK_LINK}&tt=159000003"), "tower troop is 159000003"),
        (
            MatchSetup([*FILLER_CARDS, "Dutchess"]),
            "ninth name must be a tower troop: .*Dagger Duchess",
        ),
        (MatchSetup([*FILLER_CARDS[1:], "duchess"]), "'duchess'. That is a tower troop"),
        (MatchSetup([*FILLER_CARDS[1:], "evo knigt"]), "Did you mean 'Evo Knight'"),
    ],
)
def test_invalid_form_or_tower_troop_is_rejected(setup, message):
    with pytest.raises(ValueError, match=f"Blue's.*{message}"):
        Battle(setup)


def test_card_id_rejects_form_name():
    with pytest.raises(ValueError, match="can have a form, so give 'Knight'"):
        sim.card_id("Evo Knight")


def test_evo_cycle_is_nonzero_only_for_evolution_form():
    players = create_battle("Hero Knight", "Evo Archers", "Musketeer").frames().players
    assert players["evo_cycle"][0, BLUE].tolist() == [0, CARDS[1].evo_cycle, *[0] * 6]


def test_evolution_is_played_after_cycle_and_sets_status_flag():
    zero_cost_ruleset = sim.Ruleset(overrides={f"card.{card.name}.elixir": 0 for card in CARDS})
    for card in (card for card, form in FORMS if form == Form.EVOLUTION):
        battle, evolution_states = create_battle(f"Evo {card.name}", ruleset=zero_cost_ruleset), []
        while len(evolution_states) <= card.evo_cycle and not battle.state().game_over:
            player = get_blue_player(battle)
            name = card.name if card.card_id in player.hand else 0
            if battle.play(BLUE, name, *tile(3, 3)).status == DeployStatus.OK and name:
                evolution_states.append(player.evo[0])
                battle.step(ticks=1)
                state = battle.state()
                has_evolved_flag = any(
                    entity.status_flags & STATUS_EVOLVED for entity in state.entities
                )
                has_evolved_flag |= any(spell.form for spell in state.spells)
                assert has_evolved_flag <= player.evo[0].next_evolved
                assert has_evolved_flag or not (player.evo[0].next_evolved and card.count), (
                    card.name
                )
            battle.step(ticks=20)
        cycle = card.evo_cycle
        assert evolution_states == [
            (card.card_id, charge, charge == cycle, cycle) for charge in range(cycle + 1)
        ], card.name


@pytest.mark.parametrize("name", ABILITY_CARDS)
def test_ability_requires_owner_and_deducts_elixir_cost(name):
    battle, card = create_battle(name), CARDS[sim.card_and_form(name)[0]]
    assert get_blue_player(battle).abilities == [
        (False, False, card.button.elixir, card.card_id, 0)
    ]
    assert battle.press(BLUE).status == DeployStatus.NO_HERO
    battle.play(BLUE, name, *tile(3, 14))
    battle.step(ticks=40)
    while not get_blue_player(battle).abilities[0].available and battle.state().tick < 1000:
        battle.step()
    ability_owners = [
        entity for entity in battle.state().entities if entity.status_flags & STATUS_UNSPENT
    ]
    assert {
        (entity.card_id, entity.status_flags & STATUS_HERO > 0) for entity in ability_owners
    } == {(card.card_id, card.hero)}
    assert (
        battle.press(RED, name).status == battle.press(BLUE, "Zap").status == DeployStatus.NO_HERO
    )
    initial_elixir_milli, result = get_blue_player(battle).elixir_milli, battle.press(BLUE, name)
    assert (result.status, result.is_press, result.cost) == (0, True, card.button.elixir)
    assert initial_elixir_milli - get_blue_player(battle).elixir_milli == 1000 * result.cost
    assert not get_blue_player(battle).abilities[0].available
    battle.step()
    state = battle.state()
    assert (state.ledger[0].card_id, state.ledger[0].elixir_milli) == (-1, -1000 * result.cost)
    assert Battle.load(battle.save()).state() == state
    rebuilt = Frames.from_states([dataclasses.replace(state)])
    assert rebuilt.players.tobytes() == battle.frames().players.tobytes()
    assert rebuilt.state(0) == state


def test_scenario_accepts_forms_abilities_and_tower_troops(tmp_path, monkeypatch, capsys):
    plays = [{"tick": 100, "team": 0, "card": "Hero Ice Golem", "x": 3500, "y": 9500}]
    plays.append({"tick": 140, "team": 0, "ability": 0})
    decks = [build_deck("Hero Ice Golem"), "starter"]
    scenario = {"name": "", "ticks": 150, "decks": decks, "plays": plays}
    (tmp_path / "scenario.jsonl").write_text(
        json.dumps(scenario | {"tower_troops": [None, "Cannoneer"]})
    )
    monkeypatch.setattr("sys.argv", ["royalesim", "run", str(tmp_path / "scenario.jsonl")])
    main()
    result = json.loads(capsys.readouterr().out)
    assert result["plays"] == ["OK", "OK"]
    assert [towers[1] for towers in result["towers"]] == [
        troop.hitpoints[1] for troop in sim.tower_troops()[:2]
    ]


def test_cards_command_prints_forms_and_their_stats(monkeypatch, capsys):
    def run_cards_command(*arguments):
        monkeypatch.setattr("sys.argv", ["royalesim", "cards", *arguments])
        main()
        return capsys.readouterr().out

    listing = run_cards_command()
    assert listing.count("evolution (") + listing.count("hero (") == len(FORMS)
    assert "Dagger Duchess" in listing
    for card, form in FORMS:
        assert run_cards_command(format_form_name(card, form)) != run_cards_command(card.name)
