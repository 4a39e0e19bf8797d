"""The schema, loading and formatting of the TOML file that `--config` reads."""

import re
import tomllib
from typing import Annotated, Any

import msgspec
import tomlkit
from msgspec import Meta, field

from royalegym import EnvFactory
from royalegym.core.file_io import MIB, PathLike, read_text
from royalelearn.envs.factory import (
    DEFAULT_COMPONENT_SPECS,
    get_default_component_specs,
    is_deck_pair,
    make_default_mutator_spec,
)
from royalelearn.envs.instantiate import COMPONENT_KEYS, make_env_factory
from royalelearn.settings import (
    Settings,
    StepCount,
    StrictStruct,
    describe_field,
    normalize_settings,
)
from royalelearn.validation import reject_non_finite, suggest_key

MAX_FILE_BYTES = MIB
_WINDOWS_PATH = re.compile(r'=\s*"[^"\n]*\\')
_QUOTING_HINT = r"Put a path with backslashes in single quotes, as in 'runs\new'"
type ComponentSpec = str | dict[str, Any]
"""An env component in a config file: a class path, or a table with `class` and `params`."""


class RunSection(StrictStruct, frozen=True):
    """The `[run]` table: when training stops, where it is stored, and its initial weights."""

    minutes: Annotated[
        Annotated[float, Meta(gt=0, le=1e7)] | None,
        describe_field("The training time in minutes. The default is 5 unless steps is set."),
    ] = None
    steps: Annotated[
        StepCount | None,
        describe_field(
            "The total step count at which to stop. Without minutes, the run is reproducible."
        ),
    ] = None
    out: Annotated[
        str | None, describe_field("The run directory. The default is runs/DECK-seedSEED.")
    ] = None
    start_from: Annotated[
        str | None,
        describe_field(
            'The source of a new run\'s initial weights: "pretrained", or a run directory.'
        ),
    ] = None

    def __post_init__(self) -> None:
        # In double quotes, TOML parses the "\n" of "runs\new" as a newline character.
        for name in ("out", "start_from"):
            if (path := getattr(self, name)) and min(path) < " ":
                raise ValueError(
                    f"{name} is {path!r}, which contains a control character. {_QUOTING_HINT}"
                )


class EnvSection(StrictStruct, frozen=True):
    """The `[env]` table: the decks, timing and components of the training env."""

    deck: Annotated[
        str | list[Any] | None,
        describe_field(
            'A deck name, eight cards, a share link, "random" or "random-forms". '
            'The default is "starter".'
        ),
    ] = None
    opponent_deck: Annotated[
        str | list[Any] | None, describe_field("The opponent's deck, if it differs from the bot's.")
    ] = None
    decision_ms: Annotated[
        int, Meta(ge=1), describe_field("The game time per env step, in milliseconds.")
    ] = 500
    command_delay_ticks: Annotated[
        int | list[int],
        describe_field("The ticks before a command takes effect. The live game has 21 or 22."),
    ] = 0
    engine: Annotated[
        ComponentSpec,
        describe_field('A component is a class path, or { class = "...", params = { ... } }.'),
    ] = "royalegym.RustEngine"
    obs_builder: Annotated[
        ComponentSpec | None,
        describe_field("The default is the builder of start_from, or else EntitySetObsBuilder."),
    ] = None
    action_parser: Annotated[
        ComponentSpec | None,
        describe_field(
            "The default is the parser of start_from, or else TileActionParser with abilities."
        ),
    ] = None
    reward_fn: ComponentSpec = DEFAULT_COMPONENT_SPECS["reward_fn"]["class"]
    termination_cond: ComponentSpec = "royalegym.GameOverCondition"
    truncation_cond: ComponentSpec | None = None
    state_mutator: Annotated[
        ComponentSpec | None,
        describe_field("Creates each battle's initial state. Replaces deck and opponent_deck."),
    ] = None

    def __post_init__(self) -> None:
        for name in ("deck", "opponent_deck"):
            if getattr(self, name) is not None and self.state_mutator is not None:
                raise ValueError(f"both {name} and state_mutator are set. Remove one of the two")
        if self.opponent_deck is not None and is_deck_pair(self.deck):
            raise ValueError(
                "deck is a list of two decks, but must be one deck if opponent_deck is set"
            )
        for key in COMPONENT_KEYS:
            if isinstance(table := getattr(self, key), dict) and "class" not in table:
                raise ValueError(
                    f"the [env] table {key} has no class key. Add one, as in "
                    f"{{ class = 'royalegym.…' }}"
                )


class Config(StrictStruct, frozen=True):
    """The contents of a config file."""

    extra_component_modules: Annotated[
        tuple[str, ...],
        describe_field("The Python modules from which custom components may be imported."),
    ] = ()
    run: RunSection = field(default_factory=RunSection)
    env: EnvSection = field(default_factory=EnvSection)
    learner: Settings = field(default_factory=Settings)

    @classmethod
    def load(cls, path: PathLike) -> Config:
        """Reads the TOML file at `path`. Raises a `ValueError` that names `path` if invalid."""
        text = read_text(path, MAX_FILE_BYTES)
        try:
            return convert_config(tomllib.loads(text))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            hint = f" {_QUOTING_HINT}." if _WINDOWS_PATH.search(text) else ""
            raise ValueError(
                f"The config file {path} cannot be parsed as TOML: {error}.{hint}"
            ) from None
        except ValueError as error:
            raise ValueError(f"The config file {path} is invalid: {error}") from None

    def make_env_factory(self, initial_env_config: dict[str, Any] | None = None) -> EnvFactory:
        """Returns the env factory for the `[env]` table.

        Args:
            initial_env_config: The env config of the `start_from` policy, which supplies the
                default observation builder and action parser.
        """
        specs = msgspec.structs.asdict(self.env)
        defaults = get_default_component_specs(initial_env_config)
        specs |= {key: spec for key, spec in defaults.items() if specs[key] is None}
        if specs["state_mutator"] is None:
            deck = "starter" if specs["deck"] is None else specs["deck"]
            decks = deck if specs["opponent_deck"] is None else [deck, specs["opponent_deck"]]
            specs["state_mutator"] = make_default_mutator_spec(decks)
        for key in COMPONENT_KEYS:
            if isinstance(specs[key], str):
                specs[key] = {"class": specs[key]}
        return make_env_factory(specs, self.extra_component_modules, convert_types=True)


SECTIONS: dict[str, type[StrictStruct]] = {
    "run": RunSection,
    "env": EnvSection,
    "learner": Settings,
}


def convert_config(tables: dict[str, Any]) -> Config:
    """Converts parsed TOML `tables` to a `Config`. A `ValueError` names the invalid key."""
    reject_non_finite(tables, "")
    if isinstance(tables.get("learner"), dict):
        tables = tables | {"learner": normalize_settings(tables["learner"])}
    try:
        return msgspec.convert(tables, Config, strict=False)
    except msgspec.ValidationError as error:
        hint = ""
        if match := re.search(r"unknown field `(.*?)`(?: - at `\$\.(\w+)`)?", str(error)):
            hint = suggest_key(match[1], SECTIONS.get(match[2], Config).__struct_fields__)
        raise ValueError(
            f"A config key or its value is not accepted: {error}.{hint} `royalelearn config` "
            "prints every key."
        ) from None


def get_description(key_field: msgspec.structs.FieldInfo) -> str:
    """Returns the help text in the type annotation of the config key `key_field`, or ""."""
    metadata = getattr(key_field.type, "__metadata__", ())
    return " ".join(meta.description for meta in metadata if meta.description)


def _add_fields(table: Any, section: StrictStruct) -> None:
    for key_field in msgspec.structs.fields(section):
        name, value = key_field.name, getattr(section, key_field.name)
        if description := get_description(key_field):
            table.add(tomlkit.comment(description))
        if isinstance(value, StrictStruct):
            _add_fields(subtable := tomlkit.table(), value)
            table.add(name, subtable)
        elif value is None:
            table.add(tomlkit.comment(f"{name} ="))
        else:
            # Wrapping `value` in an array makes tomlkit write a dict as an inline table. Under a
            # `[table]` header, the dict would absorb all the keys written after it.
            array = tomlkit.array()
            array.append(msgspec.to_builtins(value))
            table.add(name, array.item(0))


def format_config(config: Config) -> str:
    """Returns `config` as TOML, with every key, and each key's description as a comment."""
    document = tomlkit.document()
    document.add(tomlkit.comment("Use this file with `royalelearn train --config FILE`."))
    document.add(tomlkit.nl())
    _add_fields(document, config)
    return document.as_string()
