"""Embeds a recorded battle, its sprites and the playback script in one HTML page."""

import base64
import hashlib
from importlib.resources import files
from string import Template
from typing import Any

import msgspec
import numpy as np

from royalegym.protocol import Form, SpellMotion
from royalegym.render import sprites, styles
from royalegym.render.event_log import format_events
from royalegym.replay import ReplayMetadata, Trace, extract_events
from royalegym.replay.events import get_form_from_flags


def _build_card_data(metadata: ReplayMetadata, card_id: int, form: Form) -> dict[str, Any]:
    style = styles.get_card_style(metadata, card_id, form)
    images = {"svg": sprites.build_card_svg(style), "icon": sprites.build_icon_svg(style)}
    return msgspec.structs.asdict(metadata.get_card(card_id)) | style._asdict() | images


def _build_status_icon_data(style: styles.SpriteStyle) -> dict[str, Any] | None:
    images = {"svg": sprites.build_badge_svg(style), "halo": style.shape in styles.HALO_SHAPES}
    return style._asdict() | images if style.shape else None


def _build_sprite_data(trace: Trace) -> dict[str, Any]:
    """Returns the SVG images and styles that `trace` needs, under the keys that page.js reads."""
    metadata, tables = trace.header.legend, trace.frames.tables
    units = {}
    entities = tables["entities"][tables["entities"]["tower_slot"] < 0]
    fields = ["team", "card_id", "unit_type", "kind", "flying", "radius", "max_hp"]
    for *row, flags in set(entities[[*fields, "status_flags"]].tolist()):
        team, card_id, unit_type, kind, flying, radius, max_hp = row
        style = styles.get_unit_style(metadata, card_id, unit_type, get_form_from_flags(flags))
        units[",".join(map(str, (*row, get_form_from_flags(flags).value)))] = style._asdict() | {
            "initials": style.initials,
            "svg": sprites.build_token_svg(style, team, sprites.get_body_type(kind, flying)),
            "radiusTiles": styles.get_token_radius_tiles(
                kind, radius / metadata.arena.subtile, max_hp
            ),
        }
    player_card_ids = [tables["players"][name] for name in ("hand", "next_card", "ability_card")]
    played_card_ids = [tables[name]["card_id"] for name in ("spells", "plays")]
    cards = {
        card_id: [_build_card_data(metadata, card_id, form) for form in Form]
        for card_id in np.unique(
            np.concatenate([*player_card_ids, *played_card_ids], axis=None)
        ).tolist()
    }
    charges = (tables["players"][name].ravel().tolist() for name in ("evo_plays", "evo_cycle"))
    troops = [
        styles.get_tower_troop_style(metadata, player.tower_troop)
        for player in trace.frames[0].players
    ]

    return {
        "background": sprites.build_arena_svg(metadata.arena),
        "rubble": sprites.build_rubble_svg(),
        "towers": [
            [
                sprites.build_tower_svg(team, troop),
                sprites.build_tower_svg(team, None, False),
                sprites.build_tower_svg(team, None),
            ]
            for team, troop in enumerate(troops)
        ],
        "troops": [troop.title for troop in troops],
        "charges": {
            "{},{}".format(*pair): sprites.build_charge_svg(*pair)
            for pair in sorted(set(zip(*charges, strict=True)))
        },
        "units": dict(sorted(units.items())),
        "cards": cards,
        "shield": sprites.build_icon_svg(styles.SHIELD_ICON),
        "stun": _build_status_icon_data(styles.STUN_ICON),
        "captive": _build_status_icon_data(styles.CAPTIVE_ICON),
        "flags": [
            [bit, _build_status_icon_data(style)] for bit, style in styles.FLAG_ICONS.items()
        ],
        "buffs": [
            _build_status_icon_data(styles.get_style(name)) for name in trace.frames.buff_names
        ],
    }


def render_html(trace: Trace, title: str = "Battle") -> str:
    """Returns a self-contained HTML page that replays `trace`.

    Args:
        trace: The recorded battle.
        title: The page's title, used only if `trace.header.run` is empty.
    """
    metadata, events = trace.header.legend, extract_events(trace.frames, trace.header.legend)
    page_data = {
        "title": trace.header.run or title,
        "arena": metadata.arena,
        "frames": trace.frames.pack(),
        "events": [event._asdict() for event in events if event.kind != "spawn"],
        "lines": [line._asdict() for line in format_events(events, metadata)],
        "sprites": _build_sprite_data(trace),
        "style": {
            "teams": styles.TEAM_COLOURS,
            "teamLights": styles.TEAM_LIGHT_COLOURS,
            "outline": sprites.OUTLINE_COLOUR,
            "tokenScale": sprites.TOKEN_IMAGE_SCALE,
            "rimScale": sprites.FORM_RIM_SCALE,
            "kingTiles": sprites.KING_TILES,
            "princessTiles": sprites.PRINCESS_TILES,
            "spellTiles": styles.DEFAULT_SPELL_RADIUS_TILES,
            "markerTicks": styles.MARKER_MIN_TICKS,
            "translucentBits": styles.TRANSLUCENT_BITS,
            "bits": styles.STATUS_BITS,
            "forms": styles.FORM_COLOURS,
            "overheal": styles.OVERHEAL_COLOUR,
            "captiveScale": styles.CAPTIVE_SCALE,
            "motions": [motion.name for motion in SpellMotion],
        },
    }
    page, script = (
        files(__package__).joinpath(name).read_text("utf-8") for name in ("page.html", "page.js")
    )
    return Template(page).substitute(
        # Escape "<", so that a name in `page_data` cannot close the <script> element.
        data=msgspec.json.encode(page_data).decode().replace("<", "\\u003c"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
