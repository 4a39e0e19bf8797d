"""Deduces both players' elixir and card cycle from visible card plays, outside an env.

An env maintains its own match memory, as `Frames.memory`.
"""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

import royalesim
from royalegym.core.parameters import parse_elixir_milli, parse_integer
from royalegym.obs.layouts import FeatureOptions, Reveal, create_vector_kernel
from royalegym.protocol import (
    BLUE,
    DECK_SIZE,
    EMPTY_CARD,
    HAND_SIZE,
    RED,
    TICK_MS,
    BattleState,
    CardInfo,
    DeployRules,
    EvoState,
    Frames,
    LedgerEntry,
    Placement,
    PlayerState,
    Winner,
    parse_team,
)
from royalesim.kernels import advance_memory, get_field_offsets, start_memory, write_observations
from royalesim.name_lookup import Card, split_names
from royalesim.ruleset import get_ruleset
from royalesim.validation import validate_integer

type LoggedPlay = tuple[int, Card] | tuple[int, Card, int]
"""(tick, card) or (tick, card, elixir cost). A Spirit Empress played on foot needs the cost."""

_UNKNOWN_ELIXIR = -1
_BOARD_FIELDS = ("own_tower_hp", "enemy_tower_hp", "crowns", "king_active")


class MatchClock(NamedTuple):
    """The time-related fields of a `BattleState`. A tick is 50 ms."""

    tick: int
    regular_ticks: int
    overtime_ticks: int
    overtime: bool
    elixir_rate: int

    @classmethod
    def of(cls, state: BattleState) -> MatchClock:
        """Returns the clock of `state`."""
        return cls(*(getattr(state, name) for name in cls._fields))

    @classmethod
    def at(cls, tick: int, rules: DeployRules | None = None) -> MatchClock:
        """Returns the clock of an unfinished match at `tick`, under `rules` or the default ones."""
        rules, tick = rules or royalesim.rules(), parse_integer(tick, "tick", 0)
        rate = [period.rate for period in rules.elixir_periods if period.from_tick <= tick][-1]
        return cls(
            tick, rules.regular_ticks, rules.overtime_ticks, tick >= rules.regular_ticks, rate
        )


def _resolve_card_ids(names: Iterable[Card], cards: Sequence[CardInfo]) -> list[int]:
    names = split_names(names) if isinstance(names, str) else names
    return [
        EMPTY_CARD if name == EMPTY_CARD else royalesim.card_and_form(name, cards)[0]
        for name in names
    ]


def _make_empty_state(clock: MatchClock, elixir_milli: Sequence[int]) -> BattleState:
    """Returns a state with `clock` and each team's `elixir_milli`, but no entities or cards."""
    empty_hand, tower_hp = [EMPTY_CARD] * HAND_SIZE, [1] * 3
    players = [
        PlayerState(team, elixir_milli[team], empty_hand, EMPTY_CARD, 0, tower_hp, tower_hp, False)
        for team in (BLUE, RED)
    ]
    return BattleState(
        tick_ms=TICK_MS,
        players=players,
        entities=[],
        game_over=False,
        winner=Winner.NONE,
        **clock._asdict(),
    )


class MatchMemory:
    """Tracks both players' elixir and card cycles from visible plays, for one observing team.

    Update it either from states, with `seed` and `observe`, or from a log of plays, with `start`
    and `advance`. `cards` and `rules` default to the built-in catalogue and the catalogue's rules.

    >>> memory = MatchMemory()
    >>> memory.start(0, own_elixir_milli=6000, enemy_elixir_milli=6000)
    >>> memory.advance(200, foe_plays=[(100, "Giant")])
    >>> memory.enemy_elixir_milli(), memory.exact
    (4560, True)
    """

    def __init__(
        self, cards: Sequence[CardInfo] | None = None, rules: DeployRules | None = None
    ) -> None:
        self.cards = royalesim.cards() if cards is None else cards
        if rules is None:
            ruleset = get_ruleset(self.cards)
            rules = ruleset.deploy_rules if ruleset else royalesim.rules()
        self.rules = rules
        self.team = BLUE
        self._frames: Frames | None = None
        self.show_own_hand((), EMPTY_CARD)

    @property
    def frames(self) -> Frames:
        """The latest battle state as NumPy tables, including the tracked elixir and card cycles.

        Raises:
            RuntimeError: If neither `seed` nor `start` has been called.
        """
        if self._frames is None:
            raise RuntimeError(
                "This MatchMemory is not tracking a match yet. "
                "Call its seed(state) or start(tick, ...) method first."
            )
        return self._frames

    def seed(self, state: BattleState, team: int | str | None = None) -> None:
        """Starts tracking elixir and card cycles at `state`, with both teams' elixir known.

        `team` sets the observing team. `None` keeps the current one, which is initially Blue.
        """
        self._frames = None
        self.observe(state, team)

    def frames_at(self, state: BattleState) -> Frames:
        """Advances the elixir and card-cycle counts to `state`, and returns both as `Frames`.

        A state from an env already includes the env's counts, which replace this object's.
        """
        if state.source is None:
            frames = Frames.from_states([state], self.cards)
        else:
            frames = state.source[0].select([state.source[1]])
        if frames.packed_memory is None:
            if self._frames is None or state.tick < self._get_record(BLUE)["tick"]:
                memory = start_memory(frames)
            else:
                previous_memory = self._frames.memory.view(np.int32).ravel()
                memory = advance_memory(previous_memory, frames, self.rules.elixir_periods)
            frames = frames.with_memory(memory)
        self._frames = frames
        return frames

    def observe(
        self, state: BattleState, team: int | str | None = None, presses: object = None
    ) -> None:
        """Advances the elixir and card-cycle counts to `state`, from its log of elixir changes.

        Args:
            state: The next state. If its tick is earlier than the memory's, a new match starts.
            team: The observing team, or `None` to keep the current one.
            presses: Ignored, because the ledger includes ability activations.
        """
        self.team = self.team if team is None else parse_team(team)
        self.frames_at(state)
        self.show_own_hand(state.players[self.team].hand, state.players[self.team].next_card)

    def show_own_hand(self, hand: Sequence[Card], next_card: Card) -> None:
        """Sets the observing team's `hand` and `next_card`, which a log of plays does not have."""
        self._hand = _resolve_card_ids(hand if len(hand) else [EMPTY_CARD] * HAND_SIZE, self.cards)
        (self._next_card,) = _resolve_card_ids([next_card], self.cards)

    def start(
        self,
        tick: int,
        own_elixir_milli: int,
        enemy_elixir_milli: int,
        own_hand: Sequence[Card] = (),
        next_card: Card = EMPTY_CARD,
        enemy_hand: Sequence[Card] | None = None,
    ) -> None:
        """Starts counting a match at `tick`, without a `BattleState`. Elixir is in thousandths.

        `own_hand` and `next_card` are as in `show_own_hand`. `enemy_hand` is ignored, because it
        is hidden information.
        """
        elixir_milli = [
            parse_elixir_milli(own_elixir_milli, "own_elixir_milli"),
            parse_elixir_milli(enemy_elixir_milli, "enemy_elixir_milli"),
        ]
        self.seed(_make_empty_state(MatchClock.at(tick, self.rules), elixir_milli), BLUE)
        self.show_own_hand(own_hand, next_card)

    def advance(
        self,
        tick: int,
        regular_ticks: int | None = None,
        overtime: bool | None = None,
        own_plays: Iterable[LoggedPlay] = (),
        foe_plays: Iterable[LoggedPlay] = (),
        own_presses: Iterable[tuple[int, int | str]] = (),
        foe_presses: Iterable[tuple[int, int | str]] = (),
        *,
        own_gifts: Iterable[tuple[int, int]] = (),
        foe_gifts: Iterable[tuple[int, int]] = (),
    ) -> None:
        """Updates both players' inferred elixir and card order to `tick`, from public events.

        Args:
            tick: The new tick, which must not be earlier than that of the previous call.
            regular_ticks: Ignored, because `tick` determines the elixir rate.
            overtime: Ignored, like `regular_ticks`.
            own_plays: The observing team's card plays, as (tick, card) or (tick, card, cost).
            foe_plays: The enemy's card plays, in the same format.
            own_presses: The observing team's ability activations, as (tick, cost in elixir) or
                (tick, name of the hero or champion).
            foe_presses: The enemy's ability activations, in the same format.
            own_gifts: The observing team's elixir grants from an Elixir Collector or an Elixir
                Golem, as (tick, thousandths of an elixir).
            foe_gifts: The enemy's elixir grants, in the same format.

        Raises:
            ValueError: If an event is outside the elapsed tick range or names an unknown card, or
                if there are events and `tick` equals the memory's tick.
        """
        start_tick = int(self._get_record(self.team)["tick"])
        tick = parse_integer(tick, "tick", start_tick)
        ledger: list[LedgerEntry] = []
        for team, plays, activations, grants in (
            (self.team, own_plays, own_presses, own_gifts),
            (1 - self.team, foe_plays, foe_presses, foe_gifts),
        ):
            ledger += self._convert_plays(team, plays, start_tick, tick)
            events = [
                (event_tick, "an elixir grant", parse_elixir_milli(amount, "An elixir grant"))
                for event_tick, amount in grants
            ]
            events += [
                (event_tick, "an ability activation", -1000 * self._get_ability_cost(ability))
                for event_tick, ability in activations
            ]
            for event_tick, label, change_milli in events:
                entry_tick = parse_integer(event_tick, f"The tick of {label}", start_tick, tick)
                ledger.append(LedgerEntry(team, EMPTY_CARD, entry_tick, change_milli))
        ledger.sort(key=lambda entry: entry.tick)
        if ledger and tick == start_tick:
            raise ValueError(
                f"MatchMemory.advance got new events with tick={tick}, which is already its "
                "current tick. Pass a tick that is later than the events."
            )
        state = _make_empty_state(MatchClock.at(tick, self.rules), [_UNKNOWN_ELIXIR] * 2)
        self.frames_at(dataclasses.replace(state, ledger=ledger))

    def _get_ability_cost(self, cost_or_name: int | str) -> int:
        if not isinstance(cost_or_name, str):
            return parse_integer(cost_or_name, "The cost of an ability activation", 0, 10)
        card = self.cards[royalesim.card_and_form(cost_or_name, self.cards)[0]]
        if card.button is None:
            raise ValueError(
                f"An ability activation in own_presses or foe_presses names the card {card.name}, "
                "which has no ability. Pass a hero's or champion's name, or the elixir cost."
            )
        return card.button.elixir

    def _convert_plays(
        self, team: int, plays: Iterable[LoggedPlay], min_tick: int, max_tick: int
    ) -> Iterator[LedgerEntry]:
        """Yields each play's elixir charge, in tick order. A Mirror adds the copied card's cost."""
        recent_ids = self._get_record(team)["recent"]
        recent_cards = [self.cards[card_id] for card_id in recent_ids if card_id != EMPTY_CARD]
        copied_cost = next(
            (card.elixir for card in recent_cards if card.placement != Placement.MIRROR), 0
        )
        for play_tick, name, *explicit_cost in sorted(plays, key=lambda play: play[0]):
            card_id, form = royalesim.card_and_form(name, self.cards)
            card = self.cards[card_id]
            is_mirror = card.placement == Placement.MIRROR
            cost = card.elixir + (copied_cost if is_mirror else 0)
            if explicit_cost:
                cost = parse_integer(explicit_cost[0], f"The cost of {card.name}", 0, 20)
            copied_cost = copied_cost if is_mirror else cost
            label = f"The tick of the play of {card.name}"
            tick = parse_integer(play_tick, label, min_tick, max_tick)
            yield LedgerEntry(team, card_id, tick, -1000 * cost, form)

    def _get_record(self, team: int) -> np.void:
        """Returns the table row that holds the counted elixir and card cycle of `team`."""
        record: np.void = self.frames.memory[0, team]
        return record

    def is_exact(self, team: int) -> bool:
        """Returns whether the elixir deduced from `team`'s plays has always been correct."""
        return bool(self._get_record(team)["exact"])

    @property
    def exact(self) -> bool:
        """Whether both teams' counted elixir has been correct throughout the match.

        It stays false once a count differs from a state's elixir, or is less than a play's cost.
        """
        return self.is_exact(BLUE) and self.is_exact(RED)

    @property
    def unaffordable(self) -> tuple[int, int]:
        """The (own, enemy) counts of plays that cost more elixir than the tracker had deduced."""
        own_count, enemy_count = (
            int(self._get_record(team)["unaffordable"]) for team in (self.team, 1 - self.team)
        )
        return own_count, enemy_count

    def own_elixir_milli(self) -> int:
        """Returns the observing team's elixir as deduced from its plays, in thousandths."""
        return int(self._get_record(self.team)["elixir"]) // 10

    def enemy_elixir_milli(self) -> int:
        """Returns the enemy's elixir as deduced from its visible plays, in thousandths."""
        return int(self._get_record(1 - self.team)["elixir"]) // 10

    def _compute_fields(self) -> dict[str, NDArray[np.float32]]:
        clock = MatchClock.at(int(self._get_record(self.team)["tick"]), self.rules)
        return fair_fields(self, clock, self._hand, self._next_card, self.own_elixir_milli())

    def enemy_possible_hand(self) -> NDArray[np.bool_]:
        """Returns a flag per card id: whether the card cycle allows it in the enemy's hand."""
        return self._compute_fields()["enemy_possible_hand"] > 0

    @property
    def own_cycle(self) -> list[int]:
        """The ids of the observing team's four queued cards, with `EMPTY_CARD` where unknown."""
        card_ids = self._compute_fields()["own_cycle_6_8"].reshape(3, -1).argmax(axis=1)
        later_cards = np.where(card_ids < len(self.cards), card_ids, EMPTY_CARD)
        return [self._next_card, *later_cards.tolist()]


def fair_fields(
    memory: MatchMemory,
    clock: MatchClock,
    hand: Sequence[Card],
    next_card: Card,
    own_elixir_milli: int,
    cards: Sequence[CardInfo] | None = None,
    max_mana: int = 10,
    *,
    enemy_elixir_milli: int | None = None,
    enemy_last_card: bool = False,
    hand_costs: Sequence[int] | None = None,
    own_pending: Iterable[Card] = (),
    evolutions: bool = False,
    evolution_progress: bool = False,
    own_evo: Iterable[Sequence[int]] = (),
) -> dict[str, NDArray[np.float32]]:
    """Computes the `vector` observation's card, elixir and clock features, without an engine.

    Args:
        memory: The observing team's elixir and card-cycle counts, advanced to `clock.tick`.
        clock: The current match time.
        hand: The four cards in the team's hand.
        next_card: The first card in the team's queue.
        own_elixir_milli: The team's elixir, in thousandths.
        cards: The card catalogue. It defaults to `memory.cards`.
        max_mana: The maximum elixir, which must be 10.
        enemy_elixir_milli: If given, replaces the counted enemy elixir.
        enemy_last_card: Whether to add the enemy's last played card.
        hand_costs: The elixir cost of each card in `hand`. It defaults to the catalogue's costs.
        own_pending: The cards in `hand` whose plays are waiting for the command delay to elapse.
        evolutions: As in `SpatialObsBuilder`.
        evolution_progress: As in `SpatialObsBuilder`.
        own_evo: The team's `PlayerState.evo`, which `evolutions` and `evolution_progress` read.

    Raises:
        ValueError: If `hand` does not have four cards, a card is unknown, or `max_mana` is not 10.
    """
    validate_integer(max_mana, "max_mana", 10, 10)
    cards = memory.cards if cards is None else cards
    hand_ids = _resolve_card_ids(hand, cards)
    if len(hand_ids) != HAND_SIZE:
        raise ValueError(f"hand has {len(hand_ids)} cards, but must have {HAND_SIZE}.")
    (next_card_id,) = _resolve_card_ids([next_card], cards)
    state = _make_empty_state(clock, [enemy_elixir_milli or 0] * 2)
    costs = list(hand_costs or (cards[card].elixir if card >= 0 else -1 for card in hand_ids))
    pending_ids = set(_resolve_card_ids(own_pending, cards))
    state.players[memory.team] = replace(
        state.players[memory.team],
        elixir_milli=own_elixir_milli,
        hand=hand_ids,
        next_card=next_card_id,
        hand_costs=costs,
        hand_pending=[int(card in pending_ids) for card in hand_ids],
        pending_cost=sum(
            cost for card, cost in zip(hand_ids, costs, strict=True) if card in pending_ids
        ),
        deck=[*hand_ids, next_card_id, *[EMPTY_CARD] * (DECK_SIZE - HAND_SIZE - 1)],
        evo=list(map(EvoState._make, own_evo)),
    )
    frames = Frames.from_states([state], cards).with_memory(
        memory.frames.memory.view(np.int32).ravel()
    )
    reveal = Reveal(enemy_elixir=enemy_elixir_milli is not None)
    features = FeatureOptions(evolutions, evolution_progress)
    kernel = create_vector_kernel(len(cards), reveal, features, last_card=enemy_last_card)
    vectors = kernel.allocate_output(1)
    write_observations(frames, np.array([memory.team]), [(kernel, vectors)])
    return {
        key: vectors[0, field_slice]
        for key, field_slice in get_field_offsets(kernel.layout.fields).items()
        if key not in _BOARD_FIELDS
    }
