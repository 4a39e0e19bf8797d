"""Config values from the command line: `--set KEY=VALUE`, and the options that abbreviate it."""

import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from royalelearn.cli.config_file import SECTIONS, Config, convert_config
from royalelearn.envs.factory import DEFAULT_COMPONENT_SPECS
from royalelearn.settings import SHORTHAND_KEYS, normalize_settings
from royalelearn.validation import suggest_key

type Override = tuple[list[str], Any]
"""The path of a config key, such as ["learner", "seed"], and the key's new value."""

_MODULES_KEY = "extra_component_modules"
_FULL_KEYS = {
    _MODULES_KEY: [_MODULES_KEY],
    **{name: ["learner", name] for name in SHORTHAND_KEYS},
    **{
        name: [section, name]
        for section in SECTIONS
        for name in SECTIONS[section].__struct_fields__
    },
}
_STRING_KEYS = ("out", "start_from", "device")
_KEY_PART = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|([^.\[\]]+))""")


def _parse_key(text: str) -> list[str]:
    """Returns the [section, key, ...] path of the config key `text`, which may omit its section."""
    parts = ["".join(groups).strip() for groups in _KEY_PART.findall(text)] or [""]
    section = [parts.pop(0).lower()] if len(parts) > 1 and parts[0].lower() in SECTIONS else []
    name = parts[0].lower().replace("-", "_")
    full_key = _FULL_KEYS.get(name)
    if full_key is not None and section in ([], full_key[:1]):
        return [*full_key, *parts[1:]]
    if full_key is not None:
        hint = f" Did you mean {'.'.join(full_key)!r}?"
    else:
        hint = suggest_key(name, _FULL_KEYS) or suggest_key(
            text, map(".".join, _FULL_KEYS.values())
        )
    raise ValueError(
        f"--set has the unknown key {text.strip()!r}.{hint} `royalelearn config` prints every key."
    )


def _parse_value(text: str) -> Any:
    """Parses `text` as a TOML value, and also accepts strings whose quotes a shell has removed."""
    text = text.strip()
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(f"value = {text}")["value"]
    with suppress(ValueError):
        return float(text)
    if text.startswith("[") and text.endswith("]"):
        return [_parse_value(item) for item in text[1:-1].split(",")]
    return {"true": True, "false": False, "none": None, "null": None}.get(text.lower(), text)


def parse_option(name: str, text: str) -> Override:
    """Returns the override that sets the config key `name` to `text`, the value of its option."""
    return _FULL_KEYS[name], text if name in _STRING_KEYS else _parse_value(text)


def parse_assignment(assignment: str) -> Override:
    """Parses `--set KEY=VALUE`. Raises `ValueError` for an unknown key or a missing `=`."""
    key_text, separator, text = assignment.partition("=")
    if not separator:
        raise ValueError(f"--set is {assignment!r}, but must be KEY=VALUE, such as n_envs=64.")
    key, value = _parse_key(key_text), _parse_value(text)
    if key == [_MODULES_KEY] and isinstance(value, str):
        value = [module.strip() for module in value.split(",")]
    elif len(key) == 2 and key[1] in _STRING_KEYS and not isinstance(value, str | None):
        value = text.strip()
    return key, value


def _assign_value(tables: dict[str, Any], key: list[str], value: Any) -> None:
    container: Any = tables
    for depth, part in enumerate(key):
        index: Any = part
        if isinstance(container, list | tuple) and part.isdecimal() and int(part) < len(container):
            index = int(part)
        elif not isinstance(container, dict):
            raise ValueError(
                f"--set {'.'.join(key)}: the config key {'.'.join(key[:depth])} is {container!r}, "
                f"which has no entry {part!r}."
            )
        if depth == len(key) - 1:
            container[index] = value
            return
        child = container.get(index) if isinstance(container, dict) else container[index]
        if key[0] == "env" and depth == 1 and key[2] in ("class", "params"):
            child = msgspec.to_builtins(child or DEFAULT_COMPONENT_SPECS.get(part))
            child = {"class": child} if isinstance(child, str) else child
        container[index] = (
            list(child) if isinstance(child, tuple) else {} if child is None else child
        )
        container = container[index]


def apply_overrides(config: Config, overrides: Sequence[Override]) -> Config:
    """Returns `config` with `overrides` applied in order.

    An override of `minutes` or `steps` discards both of those limits from `config`.

    Raises:
        ValueError: An override has an invalid key or value.
    """
    tables = msgspec.to_builtins(config)
    if any(key in (["run", "minutes"], ["run", "steps"]) for key, _ in overrides):
        tables["run"] |= {"minutes": None, "steps": None}
    for key, value in overrides:
        if key[0] == "learner" and len(key) == 2:
            tables["learner"] |= normalize_settings({key[1]: value})
        else:
            _assign_value(tables, key, value)
    return convert_config(tables)
