"""Scripted battles. The input has one JSON scenario per line, and the output one JSON result."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec

from royalesim.battle import Battle
from royalesim.catalogue import CardInfo
from royalesim.constants import (
    DECK_SIZE,
    HAND_SIZE,
    TILE,
    DeployStatus,
    ShuffleMode,
    Winner,
)
from royalesim.file_io import MIB, read_text
from royalesim.frames import BattleState
from royalesim.match_setup import MatchSetup, SpawnSpec
from royalesim.name_lookup import card_and_form
from royalesim.ruleset import Ruleset
from royalesim.state import DeployCommand

MILLITILE = TILE // 1000
MAX_FILE_BYTES = 64 * MIB

type Team = Annotated[int, msgspec.Meta(ge=0, le=1)]
type Tick = Annotated[int, msgspec.Meta(ge=0, le=1_000_000)]
type Millitiles = Annotated[int, msgspec.Meta(ge=-1_000_000, le=1_000_000)]
type Level = Annotated[int, msgspec.Meta(ge=1, le=16)]
type Elixir = Annotated[float, msgspec.Meta(ge=0, le=10)]


class Play(msgspec.Struct, forbid_unknown_fields=True):
    """A card play at a position in millitiles, or an ability activation, scheduled for `tick`."""

    tick: Tick
    team: Team
    card: str | None = None
    x: Millitiles | None = None
    y: Millitiles | None = None
    ability: Annotated[int, msgspec.Meta(ge=0, le=2)] | None = None

    def __post_init__(self) -> None:
        is_set = [value is not None for value in (self.card, self.x, self.y)]
        if is_set != [self.ability is None] * 3:
            raise ValueError(
                "A play in a scenario needs `card`, `x` and `y` to play a card, or only `ability` "
                "to activate an ability"
            )

    def create_command(self, state: BattleState, cards: Sequence[CardInfo]) -> DeployCommand | None:
        """Returns the command for this play, or `None` if `card` is not in the team's hand."""
        if self.card is None or self.x is None or self.y is None:
            return DeployCommand(self.team, HAND_SIZE + (self.ability or 0), 0, 0)
        hand, card = state.players[self.team].hand, card_and_form(self.card, cards)[0]
        if card not in hand:
            return None
        return DeployCommand(self.team, hand.index(card), self.x * MILLITILE, self.y * MILLITILE)


class Spawn(msgspec.Struct, forbid_unknown_fields=True):
    """A unit that is in the arena when a scenario starts. Its position is in millitiles."""

    team: Team
    card: str
    x: Millitiles
    y: Millitiles
    hp: int = -1
    level: Level | None = None
    form: str | int | None = None

    def create_spec(self) -> SpawnSpec:
        x, y = self.x * MILLITILE, self.y * MILLITILE
        return SpawnSpec(self.team, self.card, x, y, self.hp, self.level, self.form)


class Scenario(msgspec.Struct, forbid_unknown_fields=True):
    """A battle's initial conditions, its scheduled plays and its duration in ticks."""

    name: str
    ticks: Tick
    decks: tuple[list[str] | str, list[str] | str]
    plays: list[Play] = []
    seed: int = 0
    elixir: tuple[Elixir, Elixir] = (6, 6)
    level: Level = 11
    forms: list[list[str]] | None = None
    tower_troops: str | int | list[str | int | None] | None = None
    score_from: int = 0
    spawns: list[Spawn] = []

    def create_battle(self, ruleset: Ruleset | None = None) -> Battle:
        """Returns the initial battle. Raises ValueError if the setup or a card name is invalid."""
        setup = MatchSetup(
            self.decks,
            ShuffleMode.NONE,
            elixir_milli=[round(1000 * elixir) for elixir in self.elixir],
            spawns=[spawn.create_spec() for spawn in self.spawns],
            forms=self.forms or None,
            tower_troops=self.tower_troops,
            levels=[[self.level] * DECK_SIZE] * 2,
            tower_levels=[self.level] * 2,
        )
        battle = Battle(setup, self.seed, ruleset)
        for index, play in enumerate(self.plays):
            if play.card is not None:
                card_and_form(play.card, battle.ruleset.cards, f"plays[{index}]: the game")
        return battle

    def run(self, every: int = 0, ruleset: Ruleset | None = None) -> dict[str, Any]:
        """Runs the scenario and returns its result, with the state every `every` ticks unless 0."""
        play_indices_by_tick = defaultdict(list)
        for index, play in enumerate(self.plays):
            play_indices_by_tick[play.tick].append(index)
        frame_ticks = range(every, self.ticks + 1, every) if every else range(0)
        stop_ticks = {
            self.ticks,
            *frame_ticks,
            *(tick for tick in play_indices_by_tick if tick < self.ticks),
        } - {0}

        battle = self.create_battle(ruleset)
        cards = battle.ruleset.cards
        state, statuses, frames = battle.state(), [DeployStatus.GAME_OVER] * len(self.plays), []
        for stop_tick in sorted(stop_ticks):
            if state.game_over:
                break
            commands = {
                index: self.plays[index].create_command(state, cards)
                for index in play_indices_by_tick[state.tick]
            }
            results = iter(battle.step(filter(None, commands.values()), stop_tick - state.tick))
            for index, command in commands.items():
                statuses[index] = next(results).status if command else DeployStatus.NOT_IN_HAND
            state = battle.state()
            if state.tick in frame_ticks:
                frames.append(
                    {
                        "tick": state.tick,
                        "towers": _get_tower_hitpoints(state),
                        "units": _describe_units(state, cards),
                    }
                )
        return {
            "name": self.name,
            "plays": [status.name for status in statuses],
            "tick": state.tick,
            "winner": int(state.winner) if state.winner in (Winner.BLUE, Winner.RED) else None,
            "crowns": [player.crowns for player in state.players],
            "towers": _get_tower_hitpoints(state),
            "frames": frames,
        }


def _get_tower_hitpoints(state: BattleState) -> list[list[int]]:
    """Returns each team's tower hitpoints in the order king, low x, high x."""
    blue, (king, left, right) = (player.tower_hp for player in state.players)
    return [blue, [king, right, left]]


def _describe_units(state: BattleState, cards: Sequence[CardInfo]) -> list[list[int | str]]:
    return [
        [unit.team, cards[unit.card_id].name, unit.x // MILLITILE, unit.y // MILLITILE, unit.hp]
        for unit in state.entities
        if unit.tower_slot < 0
    ]


def read_scenarios(path: Path, ruleset: Ruleset | None = None) -> Iterator[Scenario]:
    """Yields the validated scenario of each non-blank line of the file at `path`.

    Raises:
        ValueError: The file is empty, or a line is invalid. The message names the file and line.
    """
    lines = read_text(path, MAX_FILE_BYTES).split("\n")
    if not any(map(str.strip, lines)):
        raise ValueError(f"{path} is empty. It must contain one JSON scenario per line.")
    for line_number, line in enumerate(lines, start=1):
        if line.strip():
            try:
                scenario = msgspec.json.decode(line, type=Scenario, strict=False)
                scenario.create_battle(ruleset)
            except (ValueError, TypeError, RecursionError) as error:
                hint = ". Keep each scenario on one line." if "truncated" in str(error) else ""
                raise ValueError(f"{path}, line {line_number}: {error}{hint}") from None
            yield scenario
