"""Computes a card's stats at a given level from the data entries that the card references."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from royalesim.constants import Form
from royalesim.name_lookup import Card, card_and_form
from royalesim.ruleset import Ruleset
from royalesim.validation import validate_integer

_LEVEL_SCALED_KEYS = {"hitpoints", "shield", "damage", "tower_damage", "heal"}
_ENTRY_TYPE_BY_EFFECT = {
    "spawn": "unit",
    "become": "unit",
    "launch": "projectile",
    "area": "area",
    "buff": "buff",
}


class UnitHitpoints(NamedTuple):
    """The hitpoints of one unit type that a card can create."""

    role: str
    """How the unit is created: "own", "second_summon", "spawn", "death_spawn" or "release"."""
    unit: str
    hitpoints: int


def _scale_stats(value: Any, percent: int) -> Any:
    if isinstance(value, dict):
        return {
            key: item * percent // 100 if key in _LEVEL_SCALED_KEYS else _scale_stats(item, percent)
            for key, item in value.items()
        }
    return [_scale_stats(item, percent) for item in value] if isinstance(value, list) else value


def _iter_references(entry: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yields (trigger, entry key) for each card data entry that the effects of `entry` refer to."""
    plays = [*entry.get("play", ()), *entry.get("lesser", {}).get("play", ())]
    for trigger, script in {"play": plays, **entry.get("on", {})}.items():
        for step in script:
            yield from (
                (trigger, f"{_ENTRY_TYPE_BY_EFFECT[effect]}.{step[effect]}")
                for effect in _ENTRY_TYPE_BY_EFFECT
                if effect in step
            )


def _collect_scaled_entries(
    ruleset: Ruleset, key: str, entry: dict[str, Any], level: int
) -> dict[str, dict[str, Any]]:
    level_percents = ruleset.entries["levels"]["card"]
    percent = level_percents[validate_integer(level, "level", 1, len(level_percents)) - 1]
    entries = [(key, entry)]
    for _, source in entries:
        new_keys = dict.fromkeys(
            key for _, key in _iter_references(source) if key not in dict(entries)
        )
        entries += [(key, ruleset.entries[key]) for key in new_keys]
    return {key: _scale_stats(entry, percent) for key, entry in entries}


def get_card_stats(ruleset: Ruleset, card: Card, level: int) -> dict[str, dict[str, Any]]:
    """Returns the data entries of `card` and of all that it creates, by key, scaled to `level`.

    A name such as "Evo Knight" selects the stats of the evolution or hero.

    Raises:
        ValueError: `card` is unknown, or `level` is out of range.
    """
    card_id, form = card_and_form(card, ruleset.cards)
    entry = dict(ruleset.entries[key := f"card.{ruleset.cards[card_id].name}"])
    forms = {member: entry.pop(member.name.lower(), {}) for member in Form}
    return _collect_scaled_entries(ruleset, key, entry | forms[form], level)


def unit_hitpoints(ruleset: Ruleset, card: Card, level: int) -> list[UnitHitpoints]:
    """Returns the hitpoints at `level` of each unit type that `card` can create, main unit first.

    Raises:
        ValueError: `card` is unknown, or `level` is out of range.
    """
    stats = get_card_stats(ruleset, card, level)
    is_summoned = ruleset.cards[card_and_form(card, ruleset.cards)[0]].count > 0
    units: dict[str, UnitHitpoints] = {}
    for source, entry in stats.items():
        for trigger, key in _iter_references(entry):
            entry_type, name = key.split(".", 1)
            if entry_type != "unit" or name in units:
                continue
            if trigger == "play" and is_summoned:
                role = "second_summon" if units else "own"
            elif source.startswith("unit."):
                role = "death_spawn" if trigger == "death" else "spawn"
            else:
                role = "release"
            units[name] = UnitHitpoints(role, name, stats[key]["hitpoints"])
    return list(units.values())
