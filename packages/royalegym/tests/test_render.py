"""Tests for sprite styles, the event log, the render CLI and the HTML replay page."""

import base64
import dataclasses
import json
import shutil
import subprocess
import time
from collections import Counter
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

import royalesim
from royalegym import (
    MatchSetup,
    ReplayRecorder,
    RustEngine,
    make_env,
    play_battle,
    save_trace,
    tile,
)
from royalegym.protocol import (
    STATUS_INTANGIBLE,
    STATUS_RAGED,
    STATUS_SLOWED,
    DeployCommand,
    Form,
    SpellMotion,
    SpellState,
)
from royalegym.render import sprites, styles
from royalegym.render.__main__ import main
from royalegym.render.event_log import format_events
from royalegym.render.html import render_html
from royalegym.replay import CommandLog, Event, FrameSequence, ReplayMetadata, Trace, extract_events

DECK_WITH_FORMS = (
    "Hero Knight, Evo Skeletons, Evo Ice Spirit, Evo Tesla, Hero Tombstone, Zap, Log, Mirror, Chef"
)
MARKUP = "</script><img src=x onerror='document.title=1'><!--<script>&amp;\"$data é "


def test_every_card_has_a_unique_style():
    style_counts = Counter(styles.get_style(card.title)[1:] for card in royalesim.cards())
    assert len(style_counts) == len(royalesim.cards())


def test_card_without_icon_gets_initials_and_a_distinct_tint():
    first_style, second_style = styles.get_style("Moat Keeper"), styles.get_style("Mud Kraken")
    assert (first_style.shape, first_style.initials) == (None, "MK")
    assert first_style.tint != second_style.tint


def test_every_sprite_is_well_formed_svg():
    for style in (
        *(styles.get_style(card.title) for card in royalesim.cards()),
        styles.get_style(MARKUP),
    ):
        for svg in (
            sprites.build_card_svg(style),
            sprites.build_token_svg(style, 0, "flying"),
            sprites.build_badge_svg(style),
        ):
            assert ElementTree.fromstring(svg).findall(".//{*}path")


def test_spawned_unit_uses_the_style_of_its_unit_type():
    metadata = replace(
        ReplayMetadata.from_engine(RustEngine()), unit_types=("Witch", "Skeleton", "RageBarbarian")
    )
    witch, lumberjack = royalesim.card_id("Witch"), royalesim.card_id("Lumberjack")
    titles = [styles.get_unit_style(metadata, witch, unit).title for unit in (0, 1, -1)]
    assert titles == ["Witch", "Skeleton", "Witch"]
    assert styles.get_unit_style(metadata, lumberjack, 2).title == "Lumberjack"


@pytest.mark.parametrize(
    ("card", "unit", "form", "expected_title", "expected_form"),
    [
        ("Knight", "EvolvedKnight", Form.EVOLUTION, "Evo Knight", Form.EVOLUTION),
        ("Minion Horde", "EvolvedMinion", Form.EVOLUTION, "Evo Minion", Form.EVOLUTION),
        ("Musketeer", "Turret", Form.HERO, "Turret", Form.HERO),
        ("Tombstone", "Skeleton", Form.HERO, "Skeleton", Form.BASE),
    ],
)
def test_unit_style_shows_form_except_for_spawned_base_units(
    card, unit, form, expected_title, expected_form
):
    metadata = ReplayMetadata.from_engine(RustEngine())
    style = styles.get_unit_style(
        metadata, royalesim.card_id(card), metadata.unit_types.index(unit), form
    )
    assert (style.title, style.form) == (expected_title, expected_form)


def test_status_flag_and_matching_buff_share_one_icon():
    icons = styles.get_status_icons(
        True, STATUS_RAGED | STATUS_SLOWED, ["Stun", "Rage", "Poison", "Odd"]
    )
    assert [icon.shape for icon in icons] == ["bolt", "flame", "flask", "snowflake"]


def test_event_log_merges_repeated_deaths_and_omits_spawns_caused_by_a_play():
    knight = royalesim.card_id("Knight")
    ticks_and_types = [
        (100, "play"),
        (101, "spawn"),
        (300, "spawn"),
        (400, "death"),
        (405, "death"),
    ]
    events = [Event(tick, event_type, 1, knight, 0, 0) for tick, event_type in ticks_and_types]
    lines = format_events(events, ReplayMetadata.from_engine(RustEngine()))
    assert [line.text for line in lines] == [
        "Red plays Knight",
        "Red spawns Knight",
        "Red loses Knight x2",
    ]


@pytest.fixture(scope="module")
def trace():
    env = make_env(deck=[DECK_WITH_FORMS, "starter"], recorder=ReplayRecorder(run=MARKUP))
    play_battle(env, "random", "push", seed=1)
    trace = env.recorder.trace
    cards = tuple(replace(card, title=card.title + MARKUP) for card in trace.header.legend.cards)
    header = replace(trace.header, legend=replace(trace.header.legend, cards=cards))
    return Trace(header, trace.steps, trace.frames)


def test_play_event_has_the_form_of_the_spawned_unit(trace):
    events = extract_events(trace.frames, trace.header.legend)
    spawned_forms = {
        (event.tick, event.team, event.card_id): event.form
        for event in events
        if event.kind == "spawn"
    }
    plays = [
        event
        for event in events
        if event.kind == "play" and (event.tick, event.team, event.card_id) in spawned_forms
    ]
    assert {play.form for play in plays} == set(Form)
    assert [play.form for play in plays] == [
        spawned_forms[event.tick, event.team, event.card_id] for event in plays
    ]


def test_moving_fuse_produces_one_blast_event(trace):
    fuses = [[SpellState(0, 0, SpellMotion.FUSE, 0, y, 0, y, 3 - y, 0, 0, 0)] for y in range(3)]
    initial_state = RustEngine().state()
    states = [
        dataclasses.replace(initial_state, tick=index, spells=spells)
        for index, spells in enumerate([*fuses, []])
    ]
    events = extract_events(
        FrameSequence.from_states(states, RustEngine().cards()), trace.header.legend
    )
    assert [(event.tick, event.kind, event.y) for event in events] == [(3, "blast", 2)]


def test_trace_records_growing_spell_radius_and_intangible_status():
    engine = RustEngine(calibration_overrides={"card.Tesla.evolution.cycles": 0})
    deck = "Evo Tesla, Hero Tombstone, Zap, Log, Arrows, Fireball, Skeletons, Ice Spirit"
    engine.reset(0, MatchSetup(deck, royalesim.ShuffleMode.NONE, start_tick=100))
    command_log = CommandLog(engine)
    command_log.run_step([DeployCommand(0, 0, *tile(9, 10)), DeployCommand(1, 1, *tile(9, 25))], 80)
    spells, units = (Trace.of(command_log).frames.tables[name] for name in ("spells", "entities"))
    radii = spells["radius"][:25].tolist()
    assert radii == sorted(set(radii)) != []
    intangible = set(units["unit_type"][units["status_flags"] & STATUS_INTANGIBLE > 0].tolist())
    assert [engine.unit_types()[unit] for unit in intangible] == ["SleepingMonster"]


def test_cli_writes_html_file_and_refuses_to_overwrite_the_trace(trace, tmp_path):
    path = save_trace(trace, tmp_path / "my battle.msgpack")
    main([str(tmp_path)])
    assert (tmp_path / "my battle.html").stat().st_size < 600_000
    main([str(path), "-o", str(html_path := tmp_path / "new földer/a.html")])
    assert html_path.read_bytes() == (tmp_path / "my battle.html").read_bytes()
    with pytest.raises(SystemExit, match="is the trace itself"):
        main([str(path), "-o", str(path)])


@pytest.mark.parametrize("name", ["missing.msgpack", "truncated.msgpack", "empty"])
def test_cli_reports_invalid_input_in_one_line(name, tmp_path):
    (tmp_path / "truncated.msgpack").write_bytes(b"\x86\xa6format")
    (tmp_path / "empty").mkdir()
    with pytest.raises(SystemExit, match=rf"^error: [^\n]*{name}[^\n]*$"):
        main([str(tmp_path / name)])


class Browser:
    """Controls a headless Chromium process through its DevTools pipe."""

    def __init__(self, process):
        self.process, self.session, self.errors, self.requests = process, {}, [], []
        target = self.call_method("Target.createTarget", url="about:blank")
        self.session = self.call_method("Target.attachToTarget", flatten=True, **target)
        for domain in ("Runtime", "Log", "Network"):
            self.call_method(f"{domain}.enable")

    def call_method(self, method, **params):
        request = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while True:
            data = bytearray()
            while (byte := self.process.stdout.read(1)) not in (b"\0", b""):
                data += byte
            if "id" in (message := json.loads(data)):
                return message["result"]
            if message["method"] in ("Runtime.exceptionThrown", "Log.entryAdded"):
                self.errors.append(message["params"])
            elif message["method"] == "Network.requestWillBeSent":
                self.requests.append(message["params"]["request"]["url"])

    def evaluate_script(self, expression):
        result = self.call_method("Runtime.evaluate", expression=expression, returnByValue=True)
        return result["result"].get("value")

    def wait_until(self, expression):
        deadline = time.monotonic() + 30
        while not self.evaluate_script(expression):
            assert time.monotonic() < deadline, (expression, self.errors)
            time.sleep(0.02)

    def get_texts(self, selector):
        return self.evaluate_script(
            f"[...document.querySelectorAll({selector!r})].map(e => e.textContent)"
        )

    def click(self, selector, x_fraction=0.5):
        box = self.evaluate_script(
            f"(e => (e.scrollIntoView({{block: 'nearest'}}), e.getBoundingClientRect().toJSON()))"
            f"(document.querySelector({selector!r}))"
        )
        position = {"x": box["x"] + x_fraction * box["width"], "y": box["y"] + box["height"] / 2}
        for event_type in ("mousePressed", "mouseReleased"):
            self.call_method(
                "Input.dispatchMouseEvent", type=event_type, button="left", clickCount=1, **position
            )

    def press_key(self, key):
        self.call_method("Input.dispatchKeyEvent", type="keyDown", key=key)

    @property
    def tick(self):
        return self.evaluate_script("+document.getElementById('scrub').value")


@pytest.fixture(scope="module")
def browser(trace, tmp_path_factory):
    if not (chromium := shutil.which("chromium")) or not shutil.which("sh"):
        pytest.skip("Chromium is not installed")
    output_directory = tmp_path_factory.mktemp("page")
    main(
        [
            str(save_trace(trace, output_directory / "a.msgpack")),
            "-o",
            str(output_directory / "a.html"),
        ]
    )
    flags = "--headless --no-sandbox --disable-gpu --disable-dev-shm-usage --window-size=1000,900"
    offline_flags = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [
        chromium,
        *flags.split(),
        *offline_flags,
        "--no-proxy-server",
        "--remote-debugging-pipe",
    ]
    # Chromium reads DevTools requests from file descriptor 3 and writes responses to 4.
    shell_wrapper = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
    with subprocess.Popen(
        [*shell_wrapper, *command, f"--user-data-dir={output_directory / 'profile'}"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        try:
            browser = Browser(process)
            browser.call_method("Page.navigate", url=(output_directory / "a.html").as_uri())
            browser.wait_until("document.getElementById('clock')?.textContent")
            yield browser
        finally:
            process.terminate()


@pytest.fixture
def page(browser):
    browser.press_key("Home")
    yield browser
    assert browser.errors == []


def test_page_escapes_markup_in_names(page):
    assert page.get_texts("h1") == [MARKUP]
    assert all(title.endswith(MARKUP) for title in page.get_texts(".card span"))
    assert page.evaluate_script("document.title").startswith("</script><img")
    assert page.evaluate_script("[document.images.length, document.scripts.length]") == [0, 2]


def test_page_requests_no_external_resources(page):
    assert [url.rpartition("/")[2] for url in page.requests if not url.startswith("data:")] == [
        "a.html"
    ]


def test_play_button_starts_and_pauses_playback(page):
    page.click("#play")
    page.wait_until("document.getElementById('scrub').value > 3")
    page.click("#play")
    paused_tick = page.tick
    time.sleep(0.2)
    assert (page.tick, page.get_texts("#play")) == (paused_tick, ["Play"])


def test_speed_setting_scales_ticks_per_second(page):
    def count_ticks_per_second(speed):
        # Mock requestAnimationFrame so that the result does not depend on wall-clock time.
        page.press_key("Home")
        page.evaluate_script(
            "window.originalRequestFrame = requestAnimationFrame; window.onFrame = null"
        )
        page.evaluate_script(
            "window.requestAnimationFrame = (callback) => (window.onFrame = callback)"
        )
        page.wait_until("onFrame !== null")
        page.evaluate_script(f"onFrame(0); document.getElementById('speed').value = {speed}")
        page.click("#play")
        page.evaluate_script("for (let ms = 100; ms <= 1000; ms += 100) onFrame(ms)")
        page.click("#play")
        page.evaluate_script("window.requestAnimationFrame = originalRequestFrame")
        page.evaluate_script("requestAnimationFrame(onFrame)")
        return page.tick

    assert [count_ticks_per_second(speed) for speed in (4, 1)] == [80, 20]


def test_seeking_updates_arena_hands_and_elixir(page, trace):
    def capture_canvas():
        return page.evaluate_script("document.getElementById('board').toDataURL()")

    initial_image = capture_canvas()
    page.click("#scrub", x_fraction=0.6)
    state, metadata = trace.frames[page.tick], trace.header.legend
    assert state.tick == pytest.approx(0.6 * trace.result.ticks, rel=0.05)
    for player in state.players:
        cards = [card for card in (*player.hand, player.next_card) if card >= 0]
        expected_titles = [
            styles.get_card_style(metadata, card, player.next_form(card)).title for card in cards
        ]
        assert page.get_texts(f"#player{player.team} .card span") == expected_titles
        assert page.get_texts(f"#player{player.team} .elixir span") == [
            str(player.elixir_milli // 1000)
        ]
    assert capture_canvas() != initial_image
    assert len(base64.b64decode(capture_canvas().partition(",")[2])) > 20_000


def test_page_shows_tower_troops_evolution_charges_and_ability_activation(page, trace):
    assert page.get_texts(".troop") == ["Tower Princess", "Royal Chef"]
    lines = page.get_texts("#events li")
    activation_index = next(
        index for index, text in enumerate(lines) if "Blue uses Hero Knight" in text
    )
    page.click(f"#events li:nth-child({activation_index + 1}) button")
    player = trace.frames[page.tick].players[0]
    assert page.get_texts(".ability b") == [str(button.cost) for button in player.abilities]
    assert page.get_texts(".ability.active span") == ["Knight" + MARKUP]
    evolution_card_ids = {evo.card_id for evo in player.evo} & {*player.hand, player.next_card}
    assert len(page.get_texts(".card i")) == len(evolution_card_ids) > 0


def test_antenna_tether_is_drawn_only_while_the_ability_is_active(page, trace, tmp_path):
    def open_url(url):
        page.call_method("Page.navigate", url=url)
        page.wait_until(
            f"location.href == '{url}' && document.getElementById('clock')?.textContent"
        )

    def sum_far_end_pixels(name, spells, ability_ticks):
        units = [
            replace(entity, card_id=0, ability_ticks=ability_ticks)
            for entity in initial_state.entities
        ]
        state = dataclasses.replace(initial_state, spells=spells, entities=units)
        frames = FrameSequence.from_states([state], RustEngine().cards())
        (tmp_path / name).write_text(render_html(Trace(trace.header, [], frames)), "utf-8")
        open_url((tmp_path / name).as_uri())
        return page.evaluate_script(
            "(board => board.getContext('2d').getImageData(0, 0, board.width, board.height / 3))"
            "(document.getElementById('board')).data.reduce((a, b) => a + b)"
        )

    initial_state, original_url = RustEngine().state(), page.evaluate_script("location.href")
    endpoints = *royalesim.tile(9, 5), *royalesim.tile(9, 26)
    antenna = SpellState(0, 0, SpellMotion.PULSING, *endpoints, 11_900, 0, 0, 0)
    try:
        baseline_sum = sum_far_end_pixels("baseline.html", [], 0)
        assert (
            sum_far_end_pixels("idle.html", [antenna], 0)
            == baseline_sum
            != sum_far_end_pixels("active.html", [antenna], 20)
        )
    finally:
        open_url(original_url)


def test_clicking_event_seeks_to_its_tick_and_last_frame_shows_winner(page, trace):
    lines = format_events(extract_events(trace.frames, trace.header.legend), trace.header.legend)
    assert [text[4:] for text in page.get_texts("#events li")] == [line.text for line in lines]
    page.click("#events li:nth-child(5) button")
    assert page.tick == lines[4].tick
    page.press_key("End")
    assert page.get_texts("#result") == [["Blue wins", "Red wins", "Draw"][trace.result.winner]]
