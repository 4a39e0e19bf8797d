"""Generates the images in this directory: the README's GIF and the manual's screenshots."""

import dataclasses
from pathlib import Path

import numpy as np
import pygame
from msgspec.structs import replace

import royalegym as gym
from royalegym import protocol
from royalegym.render import styles
from royalegym.replay import ReplayMetadata, Trace
from royaleviser.capture import capture
from royaleviser.model.timeline import Timeline
from royaleviser.rendering import frame, primitives
from royaleviser.rendering.layout import get_window_size
from royaleviser.rendering.sprites import draw_token
from royaleviser.scene import Scene, View

OUTPUT_DIRECTORY = Path(__file__).parent
MAX_GIF_BYTES = 1_900_000
GIF_TICKS = 400
DECKS = (
    "Giant, Hero Musketeer, Baby Dragon, Mini PEKKA, Goblins, Archers, Fireball, Poison",
    "Hog Rider, Evo Valkyrie, Wizard, Minions, Skeleton Army, Prince, Arrows, Knight",
)


def find_max_variety_window() -> tuple[Trace, int]:
    """Returns the trace and start tick of the GIF_TICKS window with the most distinct cards."""
    env, candidates = (
        gym.make_env(deck=DECKS, recorder=gym.ReplayRecorder(run="Giant against Hog")),
        [],
    )
    for seed in range(16):
        gym.play_battle(env, "lookahead", "lookahead", seed)
        trace = env.recorder.trace
        tables, card_counts = trace.frames.tables, np.zeros(len(trace.frames))
        for table in ("entities", "spells"):
            np.add.at(card_counts, np.unique(tables[table][["game", "team", "card_id"]])["game"], 1)
        totals = np.convolve(card_counts, np.ones(GIF_TICKS), "valid")
        candidates.append((totals.max(), seed, trace, int(totals.argmax())))
    return max(candidates)[2:]


def count_distinct_cards(state: gym.BattleState) -> int:
    deployed = [unit for unit in state.entities if not unit.deploy_ticks]
    return len({(entity.team, entity.card_id) for entity in (*deployed, *state.spells)})


def save_status_legend(path: Path) -> None:
    """Saves an image of one Knight per status, rendered from a synthetic battle state."""
    statuses = {
        "Blue": {},
        "Red": {"team": 1},
        "hurt": {"hp": 400},
        "overhealed": {"hp": 1400},
        "flying": {"flying": True},
        "building": {"kind": gym.EntityKind.BUILDING},
        "deploying": {"deploy_ticks": 13},
        "shield": {"shield": 200},
        "stunned": {"stun_ticks": 9},
        "poisoned": {"buffs": (("Poison", 500),)},
        **{
            name.replace("_", " "): {"status_flags": bit}
            for name, bit in styles.STATUS_BITS.items()
        },
    }
    engine = gym.RustEngine()
    knight = protocol.EntityState(0, 0, gym.EntityKind.TROOP, 0, -1, 0, 0, 900, 900, 9000, False, 0)
    positions = [
        gym.tile(1 + 3 * (index % 6), 28 - 3 * (index // 6)) for index in range(len(statuses))
    ]
    entities = [
        replace(knight, uid=uid, x=x, y=y, **fields)
        for uid, (fields, (x, y)) in enumerate(zip(statuses.values(), positions, strict=True))
    ]
    timeline = Timeline(ReplayMetadata.from_engine(engine))
    timeline.add_states([dataclasses.replace(engine.state(), entities=entities)])
    screen = pygame.Surface(get_window_size(40))
    layout = frame.draw_scene(screen, Scene(timeline, 0, View(names=False)))
    for name, position in zip(statuses, positions, strict=True):
        x, y = layout.to_pixel(*position)
        primitives.blit_centred(
            screen, primitives.render_text(name, 15, primitives.WHITE, outlined=True), (x, y + 48)
        )
    top = layout.to_pixel(*gym.tile(0, 30))[1] + 12
    frame.save_png(screen.subsurface(layout.board.left, top, layout.board.w, y + 70 - top), path)


def save_card_icons(path: Path) -> None:
    cards, column_count, cell_size = gym.RustEngine().cards(), 11, (96, 66)
    screen = pygame.Surface(
        (column_count * cell_size[0], -(-len(cards) // column_count) * cell_size[1] + 10)
    )
    screen.fill(primitives.PANEL)
    for card in cards:
        row, column = divmod(card.card_id, column_count)
        x, y = (column + 0.5) * cell_size[0], (row + 0.45) * cell_size[1]
        draw_token(screen, styles.get_style(card.title), row % 2, "ground", (x, y), 21)
        primitives.draw_text(screen, card.title, 10, primitives.TEXT, center=(x, y + 32))
    frame.save_png(screen, path)


def main() -> None:
    trace, start_tick = find_max_variety_window()
    for tick_count in range(GIF_TICKS, 0, -40):
        ticks = start_tick, start_tick + tick_count, 2
        gif = capture(
            trace, OUTPUT_DIRECTORY / "battle.gif", ticks=ticks, scale=20, crop="left", fps=20
        )
        if (size := gif.stat().st_size) < MAX_GIF_BYTES:
            break
    print(f"{gif.name}: {tick_count} ticks in {size:,} bytes")
    max_variety_state = max(
        trace.frames[start_tick : start_tick + GIF_TICKS], key=count_distinct_cards
    )
    capture(
        trace,
        OUTPUT_DIRECTORY / "viewer.png",
        ticks=(max_variety_state.tick, max_variety_state.tick + 1),
    )
    save_status_legend(OUTPUT_DIRECTORY / "key.png")
    save_card_icons(OUTPUT_DIRECTORY / "cards.png")


if __name__ == "__main__":
    main()
