import dataclasses
import shutil

import numpy as np
import pygame
import pytest
from msgspec.structs import replace
from PIL import Image

import royalesim
from royalegym import ClashGymEnv, EntityKind, RustEngine, make_env, plugins, protocol, tile
from royalegym.protocol import EntityState, SpellMotion, SpellState
from royalegym.render.styles import STATUS_BITS
from royalegym.replay import FrameSequence, ReplayMetadata
from royaleviser.capture import capture
from royaleviser.model.timeline import Timeline
from royaleviser.rendering import frame
from royaleviser.rendering.layout import get_window_size
from royaleviser.scene import Scene, View

KNIGHT = EntityState(99, 0, EntityKind.TROOP, 0, -1, *tile(9, 11), 900, 900, 9000, False, 0)
METADATA = ReplayMetadata.from_engine(RustEngine())
RED_KING = next(e for e in RustEngine().state().entities if e.team == 1 and e.tower_slot == 0)


def render_board(entities=(), spells=(), view=None, size=None, tower_troop=0):
    initial_state = royalesim.Battle(royalesim.MatchSetup(tower_troops=tower_troop)).state()
    state = dataclasses.replace(
        initial_state, entities=[*initial_state.entities, *entities], spells=list(spells)
    )
    timeline = Timeline(METADATA)
    timeline.add_frames(FrameSequence.from_states([state], RustEngine().cards()))
    screen = pygame.Surface(size or get_window_size(14))
    layout = frame.draw_scene(screen, Scene(timeline, 0, view or View(names=False)))
    return pygame.image.tobytes(screen.subsurface(layout.board.clip(screen.get_rect())), "RGB")


def test_every_card_renders_differently_without_name_labels():
    cards = royalesim.cards()
    assert len({render_board([replace(KNIGHT, card_id=card.card_id)]) for card in cards}) == len(
        cards
    )


def test_every_entity_state_renders_differently():
    # Do not require a distinct image for STATUS_HIDDEN, which is drawn like STATUS_UNDERGROUND.
    status_bits = set(STATUS_BITS.values()) - {protocol.STATUS_HIDDEN}
    changes = [
        *({}, {"team": 1}, {"hp": 450}, {"hp": 100}, {"shield": 100}, {"flying": True}),
        *({"deploy_ticks": 20}, {"deploy_ticks": 5}, {"stun_ticks": 5}, {"radius": 13500}),
        *({"hp": 1200}, {"hp": 1700}, {"mount_uid": RED_KING.uid}),
        *({"kind": EntityKind.BUILDING}, {"buffs": (("Poison", 500),)}),
        *({"status_flags": bit} for bit in status_bits),
    ]
    assert len({render_board([replace(KNIGHT, **change)]) for change in changes}) == len(changes)


@pytest.mark.parametrize("motion", SpellMotion)
def test_every_spell_motion_is_rendered_in_its_team_colour(motion):
    blue_spell = SpellState(0, 100, motion, *tile(9, 10), *tile(9, 20), 10, 0, 0, 0)
    assert (
        len(
            {
                render_board(),
                render_board(spells=[blue_spell]),
                render_board(spells=[replace(blue_spell, team=1)]),
            }
        )
        == 3
    )


def test_every_tower_troop_renders_differently():
    tower_troops = royalesim.tower_troops()
    assert len(
        {render_board(tower_troop=tower_troop.troop_id) for tower_troop in tower_troops}
    ) == len(tower_troops)


def test_scheduled_spell_renders_like_a_pulsing_spell_and_unlike_a_fuse():
    graveyard, pulsing, fuse = (
        render_board(spells=[SpellState(0, 110, motion, *tile(9, 20), *tile(9, 20), 10, 0, 0, 0)])
        for motion in (SpellMotion.SCHEDULED, SpellMotion.PULSING, SpellMotion.FUSE)
    )
    assert graveyard == pulsing != fuse


@pytest.mark.parametrize("motion", [SpellMotion.FLIGHT, SpellMotion.PULSING])
def test_flying_and_pulsing_spells_are_rendered_up_to_their_aim_position(motion):
    near, far = (
        SpellState(0, 100, motion, *tile(9, 5), *tile(9, row), 0, 0, 0, 0) for row in (12, 22)
    )
    top_third_end = len(render_board()) // 3
    assert (
        render_board(spells=[near])[:top_third_end]
        == render_board()[:top_third_end]
        != render_board(spells=[far])[:top_third_end]
    )


def test_goblinstein_tether_is_rendered_only_while_the_ability_is_active():
    card = royalesim.card_id("Goblinstein")
    antenna = SpellState(0, card, SpellMotion.PULSING, *tile(9, 5), *tile(9, 22), 11_900, 0, 0, 0)
    idle, active = ([replace(KNIGHT, card_id=card, ability_ticks=ticks)] for ticks in (0, 20))
    top_third_end = len(render_board()) // 3
    assert render_board(idle) != render_board(idle, [antenna])
    assert (
        render_board(idle, [antenna])[:top_third_end]
        == render_board()[:top_third_end]
        != render_board(active, [antenna])[:top_third_end]
    )


def test_extreme_state_values_render_without_error():
    rng, extremes = np.random.default_rng(0), [-(2**31), -1, 0, 1, 9000, 2**31 - 1]
    view = View(pinned=99, paths=True, targets=True, footprints=True, debug=True, neighbours=True)
    field_names = ("x", "y", "hp", "max_hp", "radius", "deploy_ticks", "shield", "unit_type")
    for motion in [*SpellMotion] * 3:
        unit = replace(
            KNIGHT, elixir_milli=0, **{name: int(rng.choice(extremes)) for name in field_names}
        )
        unit = replace(unit, card_id=int(rng.choice(extremes)), target_uid=0)
        spell = SpellState(1, unit.card_id, motion, *rng.choice(extremes, 8).tolist())
        assert render_board([unit], [spell], view)


@pytest.mark.parametrize("size", [(1, 1), (200, 900), (1900, 300), (2560, 1440)])
def test_layout_fits_any_window_size(size):
    assert render_board([KNIGHT], size=size) is not None
    layout = frame.Layout(size, METADATA.arena, 0)
    assert size[0] < 300 or pygame.Rect((0, 0), size).contains(layout.window)


@pytest.mark.parametrize("bottom_team", [0, 1])
def test_find_tile_inverts_to_pixel(bottom_team):
    layout = frame.Layout((1333, 777), METADATA.arena, bottom_team)
    for tile_coordinates in np.ndindex(18, 32):
        assert (
            layout.find_tile(tuple(map(int, layout.to_pixel(*tile(*tile_coordinates)))))
            == tile_coordinates
        )


def test_png_capture_uses_the_requested_tick_crop_and_view(trace, trace_path):
    def capture_png(source, **options):
        with Image.open(capture(source, "a.png", scale=10, **options)) as image:
            return image.size, image.tobytes()

    assert capture_png(trace)[0] == get_window_size(10)
    board_image = capture_png(trace, ticks=(500, 501), crop="board")
    assert board_image[0] == (180, 320)
    assert board_image == capture_png(trace_path, ticks=(500, 900, 7), crop="board")
    assert board_image != capture_png(trace, ticks=(500, 501), crop="board", view=View(seat=1))
    assert board_image != capture_png(trace, ticks=(500, 501), crop="board", compare=trace)


def test_gif_capture_has_one_frame_per_tick_step(trace):
    with Image.open(
        capture(trace, "new földer/a.GIF", ticks=(500, 560, 5), scale=8, fps=10)
    ) as gif:
        assert (gif.n_frames, gif.info["duration"]) == (12, 100)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
def test_mp4_capture_is_written_with_ffmpeg(trace):
    assert capture(trace, "-a.mp4", ticks=(500, 520), scale=9).read_bytes()[4:8] == b"ftyp"


@pytest.mark.parametrize(
    ("output_path", "options", "message"),
    [
        ("a.bmp", {}, "must end in .png"),
        ("a.png", {"crop": "middle"}, "crop is 'middle'"),
        ("a.png", {"ticks": (9000, 9001)}, "the battle runs from tick 0"),
        ("a.gif", {"ticks": (0, 9, 0)}, "must be .start, stop"),
        ("a.gif", {"scale": 60}, "exceed the GIF limit"),
        ("a.png", {"scale": 0}, "scale is 0"),
    ],
)
def test_invalid_capture_arguments_raise_and_write_no_file(
    output_path, options, message, trace, tmp_path
):
    with pytest.raises(ValueError, match=message):
        capture(trace, output_path, **options)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("engine", ["rust", "mock"])
def test_env_renders_rgb_arrays(engine):
    env = ClashGymEnv(render_mode="rgb_array", engine=engine)
    env.reset(seed=0)
    first_image = env.render()
    for _ in range(4):
        env.step(0)
    assert (first_image.dtype, first_image.ndim, first_image.shape[2]) == (np.uint8, 3, 3)
    assert first_image.shape == env.render().shape
    assert (first_image != env.render()).any()


def test_rgb_array_mode_without_royaleviser_raises_import_error(monkeypatch):
    monkeypatch.setattr(plugins, "_get_entry_points", lambda group: [])
    env = make_env(render_mode="rgb_array")
    env.reset(seed=0)
    with pytest.raises(ImportError, match="needs royaleviser"):
        env.render()
