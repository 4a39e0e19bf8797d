"""The game rules: the standard data, optionally with a user's modifications."""

import json
import os
import reprlib
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from royalesim.catalogue import (
    Arena,
    CardInfo,
    DeployRules,
    ElixirPeriod,
    TowerTroopInfo,
)
from royalesim.constants import COLUMNS, ROWS, TILE, Placement
from royalesim.file_io import MIB, read_text
from royalesim.native import NativeRuleset

type Patches = tuple[tuple[str, str], ...]
"""The (source name, TOML text) pairs that are applied to the standard rules, in order."""

MAX_DIRECTORY_BYTES = 8 * MIB
MAX_DIRECTORY_ENTRIES = 10_000


def _walk_visible_paths(directory: Path) -> Iterator[Path]:
    """Yields the paths under `directory`, except hidden ones, which editors and macOS create."""
    for parent, subdirectories, files in os.walk(directory):
        subdirectories[:] = [name for name in subdirectories if not name.startswith(".")]
        names = subdirectories + [name for name in files if not name.startswith(".")]
        yield from (Path(parent, name) for name in names)


def _read_patch_directory(directory: Path) -> Patches:
    paths = list(islice(_walk_visible_paths(directory), MAX_DIRECTORY_ENTRIES + 1))
    if len(paths) > MAX_DIRECTORY_ENTRIES:
        raise ValueError(
            f"{directory} contains over {MAX_DIRECTORY_ENTRIES:,} files. "
            "Move the card data to a directory of its own."
        )
    # Cargo.toml is skipped because a copy of the repository's data directory contains one.
    # Sorting by POSIX path gives the same order on every operating system.
    files = [
        path
        for path in sorted(paths, key=Path.as_posix)
        if path.suffix.lower() == ".toml" and path.is_file() and path.name != "Cargo.toml"
    ]
    if not files:
        raise ValueError(
            f"The card data path {directory} is not a directory that contains .toml files."
        )
    if sum(path.stat().st_size for path in files) > MAX_DIRECTORY_BYTES:
        raise ValueError(
            f"The total size of the .toml files in {directory} is over the limit of "
            f"{MAX_DIRECTORY_BYTES:,} bytes. Remove the files that are not card data."
        )
    return tuple((str(path), read_text(path, MAX_DIRECTORY_BYTES)) for path in files)


def _format_toml(value: Any) -> str:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        pairs = (f"{_format_toml(str(key))} = {_format_toml(item)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_format_toml, value)) + "]"
    if not isinstance(value, str | int | float):
        raise TypeError(f"{value!r} is not a number, a string, a bool, a list or a dict.")
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def _build_override_patch(key: str, value: Any) -> tuple[str, str]:
    source_name = f"the override {key!r}"
    dotted_key = ".".join(map(_format_toml, str(key).split(".")))
    try:
        return source_name, f"{dotted_key} = {_format_toml(value)}"
    except TypeError as error:
        raise TypeError(f"The value of {source_name} has an unsupported type: {error}") from None


class Catalogue(tuple[CardInfo, ...]):
    """A tuple of cards indexed by id, with the named decks and tower troops of the same rules."""

    named_decks: Mapping[str, Sequence[str]]
    tower_troops: Sequence[TowerTroopInfo]
    ruleset: Ruleset | None = None
    """The ruleset that defines the cards, or `None` if another engine defines them."""

    def with_cards(self, cards: Iterable[CardInfo], **attributes: Any) -> Catalogue:
        """Returns a copy of this catalogue with other `cards`, and with `attributes` replaced."""
        catalogue = Catalogue(cards)
        vars(catalogue).update(vars(self), **attributes)
        return catalogue

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


class Ruleset:
    """The standard rules, patched by the TOML files in `folder` and then by `overrides`.

    A patch to an existing entry changes only the keys that it gives. A new entry is added.

    Args:
        folder: A directory of TOML files, which is searched recursively.
        overrides: Values by dotted key, such as "unit.Knight.hitpoints".

    Raises:
        TypeError: An argument or an override value has an unsupported type.
        ValueError: `folder` has no TOML files or exceeds a size limit, or a patch is invalid.

    >>> Ruleset(overrides={"card.Knight.elixir": 2}).cards[0].elixir
    2
    """

    _patches: Patches
    native: NativeRuleset

    def __new__(
        cls,
        folder: str | os.PathLike[str] | None = None,
        overrides: Mapping[str, Any] | None = None,
    ) -> Ruleset:
        if not isinstance(folder, str | os.PathLike | None) or not isinstance(
            overrides, Mapping | None
        ):
            raise TypeError(
                f"folder is {reprlib.repr(folder)} and overrides is {reprlib.repr(overrides)}, but "
                'they must be a path and a dict, such as overrides={"card.Knight.elixir": 2}.'
            )
        files = () if folder is None else _read_patch_directory(Path(folder).expanduser())
        return _compile_ruleset(
            files + tuple(_build_override_patch(*item) for item in (overrides or {}).items())
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _compile_ruleset, (self._patches,)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    @cached_property
    def _metadata(self) -> dict[str, Any]:
        return self.native.build_metadata()

    @cached_property
    def entries(self) -> dict[str, Any]:
        """The data files' entries by key, such as "unit.Knight", with `extends` applied."""
        return tomllib.loads(self.native.format_entries())

    @cached_property
    def cards(self) -> Catalogue:
        """The cards, indexed by id."""
        cards = Catalogue(msgspec.convert(self._metadata["cards"], tuple[CardInfo, ...]))
        cards.named_decks, cards.tower_troops = self.named_decks, self.tower_troops
        cards.ruleset = self
        return cards

    @cached_property
    def tower_troops(self) -> tuple[TowerTroopInfo, ...]:
        """The tower troops, indexed by id. Id 0 is the Tower Princess."""
        return tuple(map(TowerTroopInfo._make, self._metadata["tower_troops"]))

    @cached_property
    def arena(self) -> Arena:
        grid, centres = self._metadata["grid"], self._metadata["tower_centres"]
        return Arena(
            subtile=TILE,
            tiles_x=COLUMNS,
            tiles_y=ROWS,
            width=COLUMNS * TILE,
            height=ROWS * TILE,
            grid=tuple(
                grid[start : start + 2 * COLUMNS] for start in range(0, len(grid), 2 * COLUMNS)
            ),
            king_centers=tuple(towers[0] for towers in centres),
            princess_centers=tuple(tuple(towers[1:]) for towers in centres),
        )

    @cached_property
    def deploy_rules(self) -> DeployRules:
        metadata = self._metadata
        return DeployRules(
            deploy_lockout_ticks=metadata["first_play_tick"],
            regular_ticks=metadata["overtime_tick"],
            overtime_ticks=metadata["tiebreak_tick"] - metadata["overtime_tick"],
            elixir_periods=tuple(map(ElixirPeriod._make, metadata["periods"])),
            legal_taps=self.legal_taps,
        )

    def legal_taps(
        self,
        placement: Placement,
        team: int,
        opened_lanes: Sequence[bool],
        xs: NDArray[np.int32],
        ys: NDArray[np.int32],
    ) -> NDArray[np.bool_]:
        """Returns which of the positions (`xs`, `ys`) are legal. See `DeployRules.legal_taps`."""
        return self.native.find_legal_positions(placement, bool(team), opened_lanes, xs, ys)

    @property
    def digest(self) -> str:
        """A hash of the rules' values. Comments and formatting in the files do not affect it."""
        return str(self._metadata["digest"])

    @property
    def named_decks(self) -> dict[str, list[str]]:
        """The card names of each named deck."""
        return {name: list(deck) for name, deck in self._metadata["decks"].items()}

    @cached_property
    def unit_types(self) -> tuple[str, ...]:
        """The names that `EntityState.unit_type` indexes."""
        return tuple(self._metadata["unit_types"])

    @cached_property
    def buff_names(self) -> tuple[str, ...]:
        """The buff names, indexed by buff id."""
        return tuple(self._metadata["buffs"])


@lru_cache(maxsize=16)
def _compile_ruleset(patches: Patches) -> Ruleset:
    ruleset = object.__new__(Ruleset)
    ruleset._patches, ruleset.native = patches, NativeRuleset(patches)
    return ruleset


def get_ruleset(cards: Sequence[CardInfo]) -> Ruleset | None:
    """Returns the ruleset that defines `cards`, or `None` if another engine defines them."""
    return cards.ruleset if isinstance(cards, Catalogue) else None


@cache
def get_standard_ruleset() -> Ruleset:
    """Returns the unmodified rules."""
    return Ruleset()


def cards() -> Catalogue:
    """Returns the standard cards, indexed by id. A card's id is the same in every release."""
    return get_standard_ruleset().cards


def tower_troops() -> tuple[TowerTroopInfo, ...]:
    """Returns the standard tower troops, indexed by id."""
    return get_standard_ruleset().tower_troops


def arena() -> Arena:
    """Returns the standard arena's geometry."""
    return get_standard_ruleset().arena


def rules() -> DeployRules:
    """Returns the standard deployment rules."""
    return get_standard_ruleset().deploy_rules


def rules_digest() -> str:
    """Returns the hash of the standard rules. See `Ruleset.digest`."""
    return get_standard_ruleset().digest


def named_decks() -> dict[str, list[str]]:
    """Returns the card names of each standard named deck."""
    return get_standard_ruleset().named_decks
