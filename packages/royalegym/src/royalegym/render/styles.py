"""The icon, colour and size of each card, unit and status effect, for HTML replays and viewer."""

import colorsys
import re
import tomllib
import zlib
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

from royalegym import protocol
from royalegym.protocol import EntityKind, Form
from royalegym.replay import ReplayMetadata
from royalesim.name_lookup import FORM_PREFIXES

TEAM_COLOURS = ("#2f7df6", "#ea3d4a")
TEAM_LIGHT_COLOURS = ("#8fc2ff", "#ff9ba1")
FORM_COLOURS = ("#2c3448", "#c65cff", "#ffc933")
"""The colours of base, evolved and hero cards, indexed by `Form`."""
OVERHEAL_COLOUR = "#7fffb0"
DEFAULT_SPELL_RADIUS_TILES = 2.5
"""The radius drawn for a spell if the engine reports no radius."""
MARKER_MIN_TICKS = 6000
"""An area effect whose `delay_ticks` exceeds this outlasts any battle, and only marks a position.

It affects units only while its card's ability is active.
"""
CAPTIVE_SCALE = 0.65
"""The sprite scale of a unit that an enemy has captured, below 1 so the captor stays visible."""


class SpriteStyle(NamedTuple):
    """The title, icon shape, colour and `Form` with which a card, unit or status is drawn."""

    title: str
    shape: str | None
    """The name of a shape in `icons.toml`, or `None` to draw the title's initials."""
    tint: str
    form: int = Form.BASE

    def with_form(self, form: int) -> SpriteStyle:
        """Returns this style for `form` (base, evolution or hero), with the title prefixed."""
        return self._replace(title=FORM_PREFIXES[form] + self.title, form=int(form))

    @property
    def initials(self) -> str:
        """Up to two letters that abbreviate the title, without its evolution or hero prefix."""
        title = self.title.removeprefix(FORM_PREFIXES[self.form])
        words = title.split()
        return "".join(word[0] for word in words[:2]) if len(words) > 1 else title[:2]


@cache
def load_icons() -> dict[str, Any]:
    """Returns the parsed contents of `icons.toml`."""
    return tomllib.loads(files(__package__).joinpath("icons.toml").read_text("utf-8"))


@cache
def _build_keyword_index() -> tuple[dict[str, tuple[str, str]], dict[str, str]]:
    """Returns two maps of the card name keywords in `icons.toml`: to (icon, colour), to colour."""
    shapes = {}
    for name, shape in load_icons()["shapes"].items():
        for entry in shape["words"].split():
            word, _, tint = entry.partition("=")
            shapes[word] = name, tint
    return shapes, {
        word: tint for tint, words in load_icons()["tints"].items() for word in words.split()
    }


def _split_camel_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)


@lru_cache(maxsize=1024)
def get_style(title: str) -> SpriteStyle:
    """Returns the icon and colour that the words of the name `title` select from `icons.toml`.

    If no word selects an icon, the style has no icon, and a colour derived from the title's hash.

    >>> get_style("Ice Wizard").shape, get_style("Wizard").shape
    ('hat', 'hat')
    """
    shapes, tints = _build_keyword_index()
    words = re.findall(r"[a-z]+", _split_camel_case(title).lower().replace(".", ""))
    keywords = [word for word in words if word in shapes]
    if not keywords:
        hue = zlib.crc32(title.encode(errors="replace")) % 360 / 360
        channels = (round(255 * channel) for channel in colorsys.hls_to_rgb(hue, 0.8, 0.9))
        return SpriteStyle(title, None, "#{:02x}{:02x}{:02x}".format(*channels))
    priority_keywords = [
        word for word in keywords if load_icons()["shapes"][shapes[word][0]].get("leads")
    ]
    keyword = (priority_keywords or keywords)[-1]
    shape, fixed_tint = shapes[keyword]
    keyword_tint = next((tints[word] for word in words if word != keyword and word in tints), None)
    return SpriteStyle(
        title, shape, fixed_tint or keyword_tint or load_icons()["shapes"][shape]["tint"]
    )


def get_card_style(metadata: ReplayMetadata, card_id: int, form: int = Form.BASE) -> SpriteStyle:
    """Returns the sprite style of the card `card_id` in `form`: base, evolution or hero."""
    return get_style(metadata.get_card(card_id).title).with_form(form)


def get_tower_troop_style(metadata: ReplayMetadata, troop: int) -> SpriteStyle:
    """Returns the style of the tower troop with the id `troop`."""
    return get_style(metadata.get_tower_troop_title(troop))


def get_unit_style(
    metadata: ReplayMetadata, card_id: int, unit_type: int, form: int = Form.BASE
) -> SpriteStyle:
    """Returns the style of a unit of type `unit_type` that the card `card_id` spawned.

    This is the card's style, unless the unit is a distinct troop, such as a Witch's skeleton.
    """
    card, type_name = metadata.get_card(card_id), metadata.get_unit_type_name(unit_type)
    # Draw a spawned unit without evolution or hero marking if it is another card's troop. For
    # example, a hero Tombstone's skeletons have the hero flag, but are ordinary skeletons.
    if form and any(
        other.name in (type_name, f"{type_name}s") for other in metadata.cards if other is not card
    ):
        form = Form.BASE
    return _resolve_unit_style(card.name, card.title, type_name, form)


@lru_cache(maxsize=1024)
def _resolve_unit_style(card_name: str, card_title: str, type_name: str, form: int) -> SpriteStyle:
    base_name = re.sub(r"^(Evolved|Hero)(?=[A-Z])", "", type_name)
    unit_style = get_style(_split_camel_case(base_name))
    if (
        base_name.lower().rstrip("s") != card_name.lower().rstrip("s")
        and unit_style.shape is not None
    ):
        # Draw a unit that only an evolution or hero spawns, such as a turret, with the evolution or
        # hero symbol. Its title gets no "Evo" or "Hero" prefix.
        return (
            unit_style._replace(form=int(form))
            if base_name == type_name
            else unit_style.with_form(form)
        )
    is_singular = base_name and not base_name.endswith("s")
    title = card_title.removesuffix("s") if is_singular else card_title
    return get_style(card_title)._replace(title=title).with_form(form)


def get_token_radius_tiles(kind: int, radius_tiles: float, max_hp: int) -> float:
    """Returns the radius, in tiles, at which a unit with collision radius `radius_tiles` is drawn.

    Most units have the same collision radius, so those with a low `max_hp` are drawn smaller.
    """
    min_radius = 0.85 if kind == EntityKind.BUILDING else 0.45
    return min(0.75 * max(radius_tiles, min_radius) + (0.1 if max_hp < 260 else 0.21), 1.1)


SHIELD_ICON = SpriteStyle("Shield", "shield", "#ffe9a8")
STUN_ICON = get_style("Stun")
CAPTIVE_ICON = get_style("Cage")
HALO_SHAPES = ("bolt", "flame", "spark")
"""A unit whose status effect has one of these icons is also drawn with a ring around it."""
STATUS_BITS = {
    name.removeprefix("STATUS_").lower(): bit
    for name, bit in vars(protocol).items()
    if name.startswith("STATUS_")
}
TRANSLUCENT_BITS = sum(
    STATUS_BITS[name] for name in ("underground", "invisible", "hidden", "intangible")
)
FLAG_ICONS = {bit: get_style(name) for name, bit in STATUS_BITS.items() if get_style(name).shape}


def get_status_icons(
    is_stunned: bool, flags: int, buffs: Iterable[str], is_captive: bool = False
) -> list[SpriteStyle]:
    """Returns the icons of a unit's status effects, such as stun or rage, without duplicates.

    `flags` is the unit's status bit mask, and `buffs` holds the names of its buffs.
    """
    flag_icons = [icon for bit, icon in FLAG_ICONS.items() if flags & bit]
    status_icons = (
        [STUN_ICON] * is_stunned
        + [CAPTIVE_ICON] * is_captive
        + [*map(get_style, buffs), *flag_icons]
    )
    return list({icon.shape: icon for icon in status_icons if icon.shape}.values())
