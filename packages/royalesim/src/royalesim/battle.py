"""`Battle`, a single match, and `Batch`, which steps many battles in parallel."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from royalesim.constants import BUTTONS, HAND_SIZE, NO_COMMAND, DeployStatus
from royalesim.frame_codec import decode_deploy_result
from royalesim.frames import BattleState, Frames
from royalesim.match_setup import MatchSetup, parse_command_delays
from royalesim.name_lookup import Card, card_and_form
from royalesim.native import NativeBatch, NativeBattle
from royalesim.ruleset import Ruleset, get_standard_ruleset
from royalesim.state import DeployCommand, DeployResult
from royalesim.validation import as_int32, validate_integer, validate_list

MAX_GAMES = 65_536
"""The maximum number of battles in a batch."""
MAX_THREADS = 1024


def _resolve_ruleset(ruleset: Ruleset | None) -> Ruleset:
    if ruleset is not None and not isinstance(ruleset, Ruleset):
        raise TypeError(f"ruleset is {ruleset!r}, but must be a Ruleset, such as Ruleset(folder).")
    return ruleset or get_standard_ruleset()


def _create_native_battle(setup: MatchSetup | None, seed: int, ruleset: Ruleset) -> NativeBattle:
    setup = MatchSetup() if setup is None else setup
    if not isinstance(setup, MatchSetup):
        raise TypeError(f"setup is {setup!r}, but must be a MatchSetup, such as MatchSetup(decks).")
    setup_data = setup.plain(ruleset.cards)
    return NativeBattle(setup_data, validate_integer(seed, "seed", 0, 2**64 - 1), ruleset.native)


def _encode_command(command: DeployCommand) -> list[int]:
    return [
        validate_integer(getattr(command, name), name) for name in DeployCommand.__struct_fields__
    ]


class Battle:
    """One match. The same setup, seed and commands give the same result on any machine.

    A method that raises an exception leaves the battle unchanged. Positions are in position units,
    of which a tile has `TILE`.

    Args:
        setup: The initial conditions. Defaults to `MatchSetup()`.
        seed: The seed of the battle's random number generator, from 0 to 2**64 - 1.
        ruleset: The rules. Defaults to the standard rules.

    Raises:
        TypeError: An argument or a field of `setup` has the wrong type.
        ValueError: `seed` or a field of `setup` has an invalid value.
    """

    def __init__(
        self, setup: MatchSetup | None = None, seed: int = 0, ruleset: Ruleset | None = None
    ) -> None:
        self.ruleset = _resolve_ruleset(ruleset)
        self._native = _create_native_battle(setup, seed, self.ruleset)

    @classmethod
    def _from_native(cls, native: NativeBattle, ruleset: Ruleset) -> Self:
        battle = object.__new__(cls)
        battle._native, battle.ruleset = native, ruleset
        return battle

    def reset(self, setup: MatchSetup | None = None, seed: int = 0) -> None:
        """Restarts the battle from `setup` and `seed`, with the same ruleset."""
        self._native.assign(_create_native_battle(setup, seed, self.ruleset))

    def set_command_delay_ticks(self, delay: int | Sequence[int]) -> None:
        """Sets the delay in ticks of subsequent commands: one value, or (Blue's, Red's)."""
        self._native.set_command_delays(parse_command_delays(delay))

    def _get_card_id(self, card: Card) -> int:
        return card_and_form(card, self.ruleset.cards)[0]

    def _build_command(self, team: int, card: str | int, x: int, y: int) -> DeployCommand | None:
        """Returns the command that plays `card`, or `None` if the named card is not in hand."""
        x, y = validate_integer(x, "x"), validate_integer(y, "y")
        if not isinstance(card, str):
            return DeployCommand(team, card, x, y)
        card_id = self._get_card_id(card)
        hand = self._native.get_hand(bool(validate_integer(team, "team", 0, 1)))
        return DeployCommand(team, hand.index(card_id), x, y) if card_id in hand else None

    def check(self, team: int, card: str | int, x: int, y: int) -> DeployStatus:
        """Returns the status that `play` would return, without changing the battle."""
        command = self._build_command(team, card, x, y)
        if command is None:
            return DeployStatus.NOT_IN_HAND
        return DeployStatus(self._native.check_command(_encode_command(command)))

    def play(self, team: int, card: str | int, x: int, y: int) -> DeployResult:
        """Plays `card`, a name or a hand slot, at (`x`, `y`). Its units appear on the next tick.

        A rejected play does not raise an exception: check the result's `status`.

        Raises:
            ValueError: `card` is not the name of any card.
            TypeError: `x` or `y` is not an integer.
        """
        command = self._build_command(team, card, x, y)
        if command is None:
            tick, status = self.state().tick, DeployStatus.NOT_IN_HAND
            return DeployResult(team, NO_COMMAND, self._get_card_id(card), status, tick, x, y, 0)
        return self.step([command], ticks=0)[0]

    def press(self, team: int, button: int | str = 0) -> DeployResult:
        """Activates a hero's or champion's ability. `button` is its index or the card's name.

        A rejected activation does not raise an exception: check the result's `status`.

        Raises:
            ValueError: `button` is out of range, or is not the name of any card.
        """
        if isinstance(button, str):
            state, card = self.state(), self._get_card_id(button)
            player = state.players[validate_integer(team, "team", 0, 1)]
            button_cards = [ability.card_id for ability in player.abilities]
            if card not in button_cards:
                return DeployResult(
                    team, NO_COMMAND, card, DeployStatus.NO_HERO, state.tick, cost=0
                )
            button = button_cards.index(card)
        return self.play(team, HAND_SIZE + validate_integer(button, "button", 0, BUTTONS - 1), 0, 0)

    def step(self, commands: Iterable[DeployCommand] = (), ticks: int = 1) -> list[DeployResult]:
        """Applies `commands`, then runs `ticks` ticks or until the battle ends.

        Returns one result per command. Each team can play once per tick.

        Raises:
            TypeError: `commands` contains an object that is not a `DeployCommand`.
            ValueError: `ticks` is negative, or a command's field does not fit in 32 bits.
        """
        if commands in ((), []):
            self._native.step((), validate_integer(ticks, "ticks", 0))
            return []
        hint = " To advance time without commands, use step(ticks=...)."
        rows = [
            _encode_command(command)
            for command in validate_list(DeployCommand, commands, "commands", hint)
        ]
        return [
            decode_deploy_result(row)
            for row in self._native.step(rows, validate_integer(ticks, "ticks", 0))
        ]

    def landing(
        self, team: int, card: Card, x: int, y: int
    ) -> tuple[int, int, tuple[int, ...] | None] | None:
        """Returns (x, y, footprint) for `card` if `team` played it at (`x`, `y`).

        The result is `None` if the position is illegal. The footprint is (x0, y0, x1, y1) for a
        building, and otherwise `None`. The hand, elixir and match clock are not checked.
        """
        is_red = bool(validate_integer(team, "team", 0, 1))
        landing = self._native.resolve_placement(
            is_red, self._get_card_id(card), validate_integer(x, "x"), validate_integer(y, "y")
        )
        return landing and (landing[0], landing[1], tuple(landing[2]) if landing[2] else None)

    def frames(self) -> Frames:
        """Returns the current state as `Frames` (NumPy state tables) that contain one game."""
        return Frames(self._native.get_frames(), None, self.ruleset.buff_names)

    def state(self) -> BattleState:
        """Returns the current state, including hidden information."""
        return BattleState.view(self.frames(), 0)

    def state_hash(self) -> int:
        """Returns a 64-bit hash of the full state, including hidden information and RNG state."""
        return self._native.compute_state_hash()

    def clone(self) -> Self:
        """Returns an independent copy of the battle."""
        return self._from_native(self._native.copy(), self.ruleset)

    def save(self) -> bytes:
        """Returns a versioned snapshot, from which `load` resumes the battle exactly."""
        return self._native.save()

    @classmethod
    def load(cls, snapshot: bytes, ruleset: Ruleset | None = None) -> Self:
        """Returns a new battle from a `snapshot` made by `save`, which continues under `ruleset`.

        Raises:
            TypeError: `snapshot` is not bytes.
            ValueError: `snapshot` is corrupt, or is incompatible with `ruleset`.
        """
        if not isinstance(snapshot, bytes | bytearray | memoryview):
            raise TypeError(
                f"snapshot is a {type(snapshot).__name__}, but must be the bytes that save() "
                "returned. To read them from a file, use Path(file).read_bytes()."
            )
        ruleset = _resolve_ruleset(ruleset)
        return cls._from_native(NativeBattle.load(bytes(snapshot), ruleset.native), ruleset)

    def restore(self, snapshot: bytes) -> None:
        """Replaces this battle's state with `snapshot`. Raises the same exceptions as `load`."""
        self._native.assign(self.load(snapshot, self.ruleset)._native)

    def __copy__(self) -> Self:
        return self.clone()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.clone()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).load, (self.save(), self.ruleset)


def resolve_thread_count(threads: int | None) -> int:
    """Returns `threads`, or if it is `None`, the number of CPUs available to this process."""
    if threads is not None:
        return validate_integer(threads, "threads", 1, MAX_THREADS)
    return os.process_cpu_count() or 1


def get_shared_ruleset(battles: list[Battle]) -> Ruleset:
    """Returns the ruleset of `battles`.

    Raises:
        ValueError: `battles` is empty, exceeds `MAX_GAMES`, or has differing rules.
    """
    validate_integer(len(battles), "The number of battles", 1, MAX_GAMES)
    if len({ruleset.digest for ruleset in {battle.ruleset for battle in battles}}) > 1:
        raise ValueError(
            "The battles have different rules. Create every Battle with the same ruleset argument."
        )
    return battles[0].ruleset


class Batch:
    """Steps many battles in one call, on `threads` threads (by default, one per CPU).

    The batch references `battles` without copying them, so `batch[i]` can be reset, cloned or saved
    between steps. Results do not depend on the number of threads.

    Raises:
        ValueError: `battles` is empty, contains a battle twice, or has differing rules.
    """

    def __init__(self, battles: Iterable[Battle], threads: int | None = None) -> None:
        self._battles = validate_list(Battle, battles, "battles")
        self.ruleset = get_shared_ruleset(self._battles)
        if len(set(map(id, self._battles))) < len(self._battles):
            raise ValueError(
                "The argument battles contains the same battle twice. "
                "Replace the duplicate with battle.clone()."
            )
        self._threads = threads
        native_battles = [battle._native for battle in self._battles]
        self._native = NativeBatch(native_battles, resolve_thread_count(threads))

    def __len__(self) -> int:
        return len(self._battles)

    def __getitem__(self, game: int) -> Battle:
        return self._battles[game]

    def __iter__(self) -> Iterator[Battle]:
        return iter(self._battles)

    def step(self, commands: ArrayLike | None = None, ticks: int = 1) -> Frames:
        """Applies `commands`, then runs every battle for `ticks` ticks or until it ends.

        `commands[game, team]` is (hand slot, x, y). The slot `NO_COMMAND` means no command.
        After a KeyboardInterrupt, each battle has run either the complete step or none of it.

        Raises:
            ValueError: `commands` is not an integer array of shape (games, 2, 3).
        """
        array = np.full((len(self), 2, 3), NO_COMMAND) if commands is None else np.asarray(commands)
        if (rows := as_int32(array)) is None or rows.ndim != 3:
            raise ValueError(
                f"commands must be 32-bit integers of shape ({len(self)}, 2, 3), "
                f"but is {array.dtype} of shape {array.shape}."
            )
        return Frames(
            self._native.step(rows, validate_integer(ticks, "ticks", 0)),
            None,
            self.ruleset.buff_names,
        )

    def frames(self) -> Frames:
        """Returns the current state of every battle."""
        return Frames(self._native.get_frames(), None, self.ruleset.buff_names)

    def refresh(self, earlier: Frames, changed: Iterable[int]) -> Frames:
        """Returns every battle's state tables, copying the unchanged games from `earlier`.

        `changed` must contain the index of every game that has changed since `earlier`.
        """
        games = {
            validate_integer(game, "An index in changed", 0, len(self) - 1) for game in changed
        }
        return Frames(self._native.refresh(earlier.native, games), None, self.ruleset.buff_names)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._battles, self._threads)
