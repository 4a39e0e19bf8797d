"""The default engine: an adapter from `royalesim.Battle` to the `Engine` protocol."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec

import royalesim
from royalegym.protocol import (
    Arena,
    BattleState,
    CardInfo,
    DeployCommand,
    DeployResult,
    DeployRules,
    DeployStatus,
    MatchSetup,
)
from royalesim import Ruleset
from royalesim.constants import TEAM_NAMES
from royalesim.figures import UnitHitpoints, unit_hitpoints
from royalesim.match_setup import parse_command_delays
from royalesim.name_lookup import Card, split_names

CORE_IMPORT_ERROR: str | None = None
"""The error from importing royalesim. Always `None`, since royalegym requires royalesim."""


def core_available() -> bool:
    """Returns whether royalesim is installed, which is true whenever royalegym can be imported."""
    return CORE_IMPORT_ERROR is None


@lru_cache(maxsize=8)
def _restrict_catalogue(ruleset: Ruleset, playable_ids: frozenset[int]) -> tuple[CardInfo, ...]:
    """Returns the catalogue of `ruleset`, with only the cards in `playable_ids` playable."""
    return ruleset.cards.with_cards(
        card if card.card_id in playable_ids else msgspec.structs.replace(card, playable=False)
        for card in ruleset.cards
    )


class RustEngine:
    """The default engine, which runs a `royalesim.Battle`. `Engine` documents its core methods.

    Args:
        calibration: A directory of game data files, as for `royalesim.Ruleset`. `None` selects the
            built-in data.
        card_names: The playable cards, or `None` for all. Card ids are unaffected.
        calibration_overrides: New values for individual stats, as for `royalesim.Ruleset`.
        command_delay_ticks: The ticks between accepting a command and executing it, as one value
            for both teams or as (Blue, Red).
    """

    def __init__(
        self,
        calibration: str | os.PathLike[str] | None = None,
        card_names: Sequence[Card] | None = None,
        *,
        calibration_overrides: Mapping[str, Any] | None = None,
        command_delay_ticks: int | Sequence[int] = 0,
    ) -> None:
        self.ruleset = Ruleset(calibration, calibration_overrides)
        self._ruleset_arguments = {
            "calibration": None if calibration is None else os.fspath(calibration),
            "calibration_overrides": dict(calibration_overrides or {}),
        }
        self.battle = royalesim.Battle(ruleset=self.ruleset)
        self.set_command_delay_ticks(command_delay_ticks)
        self._playable_ids: frozenset[int] | None = None
        if isinstance(card_names, str):
            card_names = split_names(card_names)
        if card_names is not None:
            self._playable_ids = frozenset(
                royalesim.card_id(name, self.cards()) for name in card_names
            )

    def set_command_delay_ticks(self, delay: int | Sequence[int]) -> None:
        """Sets the command delay in ticks, as one value for both teams or as (Blue, Red).

        `delay` applies from the next reset. A setup's `command_delay_ticks` takes precedence.
        """
        self.command_delay_ticks = parse_command_delays(delay)

    def cards(self) -> Sequence[CardInfo]:
        playable_ids = self._playable_ids
        return (
            self.ruleset.cards
            if playable_ids is None
            else _restrict_catalogue(self.ruleset, playable_ids)
        )

    def arena(self) -> Arena:
        return self.ruleset.arena

    def rules(self) -> DeployRules:
        return self.ruleset.deploy_rules

    def reset(self, seed: int, setup: MatchSetup) -> None:
        if self._playable_ids is not None:
            # `setup.plain` raises `ValueError` if a deck has a card outside `card_names`.
            setup.plain(self.cards())
        if any(self.command_delay_ticks) and setup.command_delay_ticks is None:
            setup = msgspec.structs.replace(setup, command_delay_ticks=self.command_delay_ticks)
        self.battle.reset(setup, seed)

    def check_deploy(self, command: DeployCommand) -> DeployStatus:
        return self.battle.check(command.team, command.hand_slot, command.x, command.y)

    def step(self, commands: Iterable[DeployCommand], ticks: int) -> list[DeployResult]:
        return self.battle.step(commands, ticks)

    def state(self) -> BattleState:
        return self.battle.state()

    def save_state(self) -> bytes:
        return self.battle.save()

    def load_state(self, blob: bytes) -> None:
        self.battle.restore(blob)

    def reset_from_state(self, blob: bytes) -> None:
        """Starts an episode from the serialized battle `blob`, with this engine's command delay.

        Raises:
            ValueError: If `blob` is invalid, or has a deck with a card outside `card_names`.
        """
        if self._playable_ids is not None:
            players = royalesim.Battle.load(blob, self.ruleset).state().players
            for team, player in zip(TEAM_NAMES, players, strict=True):
                royalesim.read_deck(player.deck, self.cards(), f"{team}'s deck in the snapshot")
        self.load_state(blob)
        self.battle.set_command_delay_ticks(self.command_delay_ticks)

    def state_hash(self) -> int:
        return self.battle.state_hash()

    def building_placement(
        self, team: int, card_name: Card, x: int, y: int
    ) -> tuple[int, int, tuple[int, ...] | None] | None:
        """Returns where the building `card_name` would stand if `team` placed it at `(x, y)`.

        Returns:
            `(centre x, centre y, footprint)` in engine coordinates, like `x` and `y`, or `None` if
            the placement would be rejected.
        """
        return self.battle.landing(team, card_name, x, y)

    def unit_hitpoints(self, card_id: Card, level: int) -> list[UnitHitpoints]:
        """Returns the hitpoints at `level` of each unit type that the card `card_id` can spawn.

        The card's primary unit type is first in the list.
        """
        return unit_hitpoints(self.ruleset, card_id, level)

    def unit_types(self) -> tuple[str, ...]:
        """Returns the unit type names, indexed by `EntityState.unit_type`."""
        return self.ruleset.unit_types

    def config(self) -> dict[str, Any]:
        """Returns the engine's arguments, version, and rules and source hashes, as JSON data."""
        playable_ids = self._playable_ids
        return {
            **msgspec.to_builtins(self._ruleset_arguments, enc_hook=lambda number: number.item()),
            "card_names": playable_ids
            and [self.cards()[card].name for card in sorted(playable_ids)],
            "command_delay_ticks": self.command_delay_ticks,
            "version": royalesim.__version__,
            "rules_digest": self.ruleset.digest,
            "build_digest": royalesim.BUILD_DIGEST,
        }
