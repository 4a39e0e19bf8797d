import shutil
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pygame
import pytest
from msgspec.structs import replace

import royalesim
from royalegym import MatchSetup, RustEngine, load_trace, plugins, tile, verify_trace
from royalegym.opponents import resolve_opponent
from royalegym.plugins import find_opponent
from royalegym.protocol import BUTTONS, EMPTY_CARD, HAND_SIZE, DeployCommand, DeployStatus
from royalegym.render.event_log import format_events
from royalegym.replay import CommandLog, ReplayMetadata, Trace
from royaleviser.cli import main
from royaleviser.rendering.layout import Layout, get_window_size
from royaleviser.rendering.panels.abilities import get_ability_status
from royaleviser.sources.human_game import HumanGame

TROOP_DECK = "Knight, Archers, Giant, Minions, Musketeer, Valkyrie, Wizard, Goblins"
FORMS_DECK = (
    "Hero Musketeer, Boss Bandit, Goblinstein, Evo Skeletons, Evo Bats, Evo Ice Spirit, Zap, Log"
)


def start_human_game(team=0, opponent="noop", deck=TROOP_DECK, seed=0):
    return HumanGame.start(
        RustEngine(), team, find_opponent(opponent), opponent, [deck, "starter"], seed
    )


def get_team_commands(trace, team):
    return [command for step in trace.steps for command in step.commands if command.team == team]


@pytest.mark.parametrize(("team", "row"), [(0, 10), (1, 21)])
def test_card_is_played_by_two_clicks_by_drag_or_by_key(team, row, make_viewer_driver):
    driver = make_viewer_driver(start_human_game(team))
    card_rects, targets = (
        driver.layout.get_card_rects(team),
        [tile(column, row) for column in (2, 8, 15)],
    )
    first_pixel, second_pixel, third_pixel = (driver.layout.to_pixel(*target) for target in targets)
    driver.viewer.advance(15)
    driver.click(card_rects[0].center)
    driver.click(first_pixel)
    driver.viewer.advance(15)
    driver.drag(card_rects[1].center, second_pixel)
    driver.viewer.advance(15)
    driver.press_key("3")
    driver.click(third_pixel)
    driver.viewer.advance(1)
    assert get_team_commands(driver.viewer.human_game.build_trace(), team) == [
        DeployCommand(team, slot, *target) for slot, target in enumerate(targets)
    ]


def test_rejected_play_shows_the_reason_and_keeps_the_selection(make_viewer_driver):
    driver = make_viewer_driver(start_human_game())
    driver.press_key("1")
    for seconds, row, reason in ((0, 10, "not started"), (10, 20, "enemy territory")):
        driver.viewer.advance(seconds)
        driver.click(driver.layout.to_pixel(*tile(9, row)))
        assert reason in driver.viewer.build_scene().notice
        assert driver.viewer.human_game.selected_slot == 0
    driver.click((0, 0), button=3)
    assert driver.viewer.build_scene().legal_tiles is None


@pytest.mark.parametrize("team", [0, 1])
def test_highlighted_tiles_equal_the_tiles_that_the_engine_accepts(team):
    game = start_human_game(team, "noop", "starter", seed=team)
    game.sync_playback(400, False)
    engine = game.build_trace().tape_until(400, RustEngine()).engine
    for game.selected_slot in range(4):
        statuses = [
            [
                engine.check_deploy(DeployCommand(team, game.selected_slot, *tile(x, y)))
                for x in range(18)
            ]
            for y in range(32)
        ]
        assert (game.get_legal_tiles() == (np.array(statuses) == DeployStatus.OK)).all()


def test_timeline_omits_the_opponents_hidden_information():
    game = start_human_game(opponent="random")
    game.sync_playback(2000, False)
    enemies = [state.players[1] for state in game.timeline.states]
    assert {card for enemy in enemies for card in (*enemy.hand, enemy.next_card)} == {EMPTY_CARD}
    assert set(enemies[0].deck) == {EMPTY_CARD} != set(enemies[-1].deck)
    spells = [spell for state in game.timeline.states for spell in state.spells]
    assert {(spell.aim_x - spell.x, spell.aim_y - spell.y) for spell in spells} == {(0, 0)}
    assert {(event.x, event.y) for event in game.timeline.events if event.kind == "play"} == {
        (-1, -1)
    }


def test_finished_game_is_saved_as_a_replay_and_can_be_restarted(make_viewer_driver, tmp_path):
    driver = make_viewer_driver(start_human_game(opponent="push"), save=tmp_path / "mine.msgpack")
    while driver.viewer.human_game:
        driver.viewer.advance(10)
    saved_trace = load_trace(tmp_path / "mine.msgpack")
    assert (saved_trace.result.winner, verify_trace(saved_trace)) == (1, [])
    assert EMPTY_CARD not in driver.viewer.source.timeline.states[0].players[1].hand
    driver.press_key("r")
    assert (driver.viewer.human_game.is_over, driver.viewer.time) == (False, 0)


@pytest.mark.parametrize(
    ("options", "opponent"),
    [({}, "push"), ({"engine": "mock"}, "push"), ({"deck": FORMS_DECK}, "lookahead")],
)
def test_enter_key_takes_over_a_team_at_the_current_tick(
    options, opponent, make_viewer_driver, record_trace
):
    trace = record_trace("push", "random", **options)
    driver = make_viewer_driver(trace, opponent=opponent)
    driver.viewer.seek(523.4)
    driver.press_key("f")
    driver.press_key(pygame.K_RETURN)
    game = driver.viewer.human_game
    assert (game.team, driver.viewer.time) == (1, 523)
    assert game.timeline.states[0].players[1] == trace.frames[523].players[1]
    assert (
        game.timeline.states[0].players[0].elixir_milli == trace.frames[523].players[0].elixir_milli
    )
    driver.viewer.advance(15)
    continued_frames = game.build_trace().frames
    assert continued_frames[:524] == trace.frames[:524]
    assert {play_card.team for state in continued_frames[524:] for play_card in state.plays} == {0}


def test_takeover_is_rejected_if_the_replay_diverges_from_the_trace(make_viewer_driver, trace):
    steps = [replace(step, commands=()) for step in trace.steps]
    driver = make_viewer_driver(Trace(trace.header, steps, trace.frames))
    driver.viewer.seek(500)
    driver.press_key(pygame.K_RETURN)
    assert driver.viewer.human_game is None
    assert "rules play the battle differently" in driver.viewer.build_scene().notice


def start_unshuffled_game(team=0, opponent="noop"):
    engine = RustEngine()
    engine.reset(0, MatchSetup(FORMS_DECK, royalesim.ShuffleMode.NONE, start_tick=100))
    return HumanGame(CommandLog(engine), None, team, resolve_opponent(opponent), "a bot", seed=0)


def get_major_event_texts(timeline):
    return [
        line.text for line in format_events(timeline.events, timeline.metadata) if line.is_major
    ]


@pytest.mark.parametrize(("team", "row"), [(0, 1), (1, 30)])
def test_ability_is_activated_by_click_or_key_and_shows_its_status(team, row, make_viewer_driver):
    driver = make_viewer_driver(start_unshuffled_game(team))

    def get_status_word(button):
        return get_ability_status(driver.viewer.build_scene().state, team, button)[0].split()[0]

    def advance_and_get_status(seconds, button):
        driver.viewer.advance(seconds)
        return get_status_word(button)

    def play_card(key):
        driver.press_key(key)
        driver.click(driver.layout.to_pixel(*tile(4, row)))

    driver.press_key("5")
    assert (get_status_word(0), driver.viewer.build_scene().notice) == (
        "not",
        "That ability's unit is not in play",
    )
    play_card("1")
    assert [advance_and_get_status(1.5, 0), advance_and_get_status(3, 0)] == ["needs", "ready"]
    driver.click(driver.layout.ability_buttons[team][0].center)
    assert [advance_and_get_status(0.2, 0), advance_and_get_status(3, 0)] == ["active", "spent"]
    driver.press_key("5")
    assert driver.viewer.build_scene().notice == "That ability is already used"
    driver.viewer.advance(20)
    play_card("2")
    assert advance_and_get_status(2, 1) == "ready"
    driver.press_key("6")
    assert [advance_and_get_status(0.2, 1), advance_and_get_status(2.5, 1)] == ["active", "in"]
    team_name = ("Blue", "Red")[team]
    assert [
        text.removeprefix(f"{team_name} ")
        for text in get_major_event_texts(driver.viewer.human_game.timeline)
    ] == [
        *("plays Hero Musketeer", "uses Hero Musketeer's ability"),
        *("plays Boss Bandit", "uses Boss Bandit's ability"),
    ]


def test_overlapping_spells_are_displayed_once_per_cast():
    engine, deck = RustEngine(), "Poison, Fireball, Knight, Archers, Giant, Minions, Zap, Log"
    engine.reset(0, MatchSetup(deck, royalesim.ShuffleMode.NONE, 100, [10_000] * 2))
    game = HumanGame(CommandLog(engine), None, 0, resolve_opponent("noop"), "a bot", seed=0)
    for game.selected_slot, row, end_tick in ((0, 20, 130), (1, 28, 135)):
        assert game.play_card(14, row) is None
        game.sync_playback(end_tick, False)
    displayed_spells = game.timeline.states[-1].spells
    assert len(displayed_spells) == 2
    assert set(displayed_spells) == set(engine.state().spells)


def test_ability_key_shows_a_notice_if_the_deck_has_no_ability(make_viewer_driver):
    driver = make_viewer_driver(start_human_game())
    driver.press_key("7")
    assert driver.viewer.build_scene().notice == "Your deck has no ability for that key"


def test_opponent_evolution_and_ability_state_is_hidden_but_activations_are_visible():
    def choose_ability_or_card(obs):
        legal_actions = np.flatnonzero(mask := obs["action_mask"])
        can_afford_all_cards = mask[1:-BUTTONS].reshape(HAND_SIZE, -1).any(axis=1).all()
        return (
            legal_actions[-1] if mask[-BUTTONS:].any() else legal_actions[int(can_afford_all_cards)]
        )

    game = start_unshuffled_game(opponent=choose_ability_or_card)
    game.sync_playback(1500, False)
    assert any(evo.plays for state in game.build_trace().frames for evo in state.players[1].evo)
    for human_player, opponent_player in (state.players for state in game.timeline.states):
        assert (
            len(human_player.evo),
            opponent_player.evo,
            opponent_player.forms,
            opponent_player.abilities,
        ) == (3, [], [], [])
    assert {(e.team, e.x) for e in game.timeline.events if e.kind == "press"} == {(1, -1)}


@pytest.mark.parametrize("opponent", ["Lookahead", "my bot"])
def test_cli_accepts_forms_tower_troops_and_opponent_names(opponent, monkeypatch):
    entry_point = SimpleNamespace(load=lambda: {"my bot": find_opponent("push")}.get)
    monkeypatch.setattr(plugins, "_get_entry_points", lambda group: [entry_point])
    options = "--play --seat red --speed 8 --seconds 0 --save a.msgpack --shot a.png --scale 8"
    decks = ["--deck", f"{FORMS_DECK}, Chef", "--opponent-tower-troop", "dagger duchess"]
    main([*options.split(), *decks, "--opponent", opponent])
    players = load_trace("a.msgpack").frames[0].players
    assert [(p.tower_troop, len(p.evo), len(p.abilities)) for p in players] == [
        (2, 3, 3),
        (3, 3, 3),
    ]


def test_lookahead_opponent_plays_cards_before_and_after_a_restart():
    game = start_unshuffled_game(opponent="lookahead")
    for current_game in (game, game.create_rematch()):
        current_game.sync_playback(500, False)
        assert get_team_commands(current_game.build_trace(), 1)


@pytest.fixture
def x_display(monkeypatch):
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("Xvfb and xdotool are not installed")
    command = [
        "Xvfb",
        "-displayfd",
        "1",
        "-nolisten",
        "tcp",
        "-noreset",
        "-screen",
        "0",
        "1280x1024x24",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            monkeypatch.setenv("DISPLAY", f":{int(server.stdout.readline())}")
            monkeypatch.setenv("SDL_VIDEODRIVER", "x11")
            yield
        finally:
            server.terminate()


def click_and_get_commands(attempt_count):
    """Runs the viewer in a real window, clicks in it, and returns Blue's recorded commands."""
    # Hero Knight is inserted at the deck index that seed 0 deals into hand slot 2.
    initial_player = start_human_game().timeline.states[0].players[0]
    cards = ["Archers", "Giant", "Minions", "Musketeer", "Valkyrie", "Wizard", "Goblins"]
    cards.insert(initial_player.deck.index(initial_player.hand[2]), "Hero Knight")
    deck = ",".join(cards)

    def run_xdotool(*arguments):
        process = subprocess.run(["xdotool", *map(str, arguments)], capture_output=True, timeout=30)
        return process.stdout.decode().split()

    options = "--play --opponent noop --seed 0 --speed 8 --scale 12 --save mine.msgpack"
    command = [sys.executable, "-m", "royaleviser", *options.split(), "--deck", deck]
    with subprocess.Popen([*command, "--seconds", "60"]) as viewer_process:
        (window_id,) = run_xdotool("search", "--sync", "--onlyvisible", "--pid", viewer_process.pid)
        run_xdotool(
            "windowmove", window_id, 0, 0, "windowsize", "--sync", window_id, *get_window_size(18)
        )
        run_xdotool("windowfocus", "--sync", window_id)
        layout = Layout(
            get_window_size(18),
            ReplayMetadata.from_engine(RustEngine()).arena,
            0,
            ability_counts=(1, 1),
        )
        click_positions = (
            layout.get_card_rects(0)[2].center,
            layout.to_pixel(*tile(3, 12)),
            layout.ability_buttons[0][0].center,
        )
        # Repeat the clicks, because the engine rejects card plays at the start of a battle.
        for _ in range(attempt_count):
            time.sleep(0.3)
            for x, y in click_positions:
                run_xdotool("mousemove", "--window", window_id, int(x), int(y), "click", 1)
        run_xdotool("key", "q")
    assert viewer_process.returncode == 0
    return set(get_team_commands(load_trace("mine.msgpack"), 0))


@pytest.mark.usefixtures("x_display")
def test_x11_clicks_in_a_resized_window_play_a_card_and_activate_an_ability():
    expected = {DeployCommand(0, 2, *tile(3, 12)), DeployCommand(0, HAND_SIZE, 0, 0)}
    # On a busy machine, the battle's initial no-deploy period can outlast 8 click attempts, so
    # retry with 60.
    assert click_and_get_commands(8) == expected or click_and_get_commands(60) == expected


def test_lookahead_opponent_responds_to_a_human_card_play():
    game = start_human_game(opponent="lookahead", deck=TROOP_DECK)
    game.sync_playback(100, False)
    game.selected_slot = 0
    assert game.play_card(3, 14) is None
    game.sync_playback(400, False)
    assert get_team_commands(game.build_trace(), 1)
    assert verify_trace(game.build_trace(), RustEngine()) == []
