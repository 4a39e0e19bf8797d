"""`MockEngine`, which implements the `Engine` protocol for the mock battle."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from royalegym.mock_engine.arena import ARENA, RULES, get_placement_status
from royalegym.mock_engine.battle import DEPLOY_TICKS, UNITS_PER_ELIXIR, UNITS_PER_MILLI, Unit
from royalegym.mock_engine.cards import ATTACKS, CARDS, TOWERS, UNIT_STATS, get_mock_catalogue
from royalegym.mock_engine.setup import (
    LEVEL,
    compute_digest,
    create_battle,
    deserialize_battle,
    serialize_battle,
)
from royalegym.protocol import (
    BLUE,
    BUTTONS,
    EMPTY_CARD,
    HAND_SIZE,
    RED,
    TICK_MS,
    Arena,
    BattleState,
    CardInfo,
    DeployCommand,
    DeployResult,
    DeployRules,
    DeployStatus,
    EntityState,
    MatchSetup,
    PlayerState,
    Winner,
    to_engine,
    to_own,
)
from royalesim import card_id
from royalesim.name_lookup import Card, split_names
from royalesim.validation import validate_integer


class MockEngine:
    """A simplified pure-Python engine with 16 cards. `Engine` documents its methods.

    `card_names` lists the playable cards, or is `None` for all 16. Card ids are unaffected.

    >>> engine = MockEngine()
    >>> engine.reset(0, MatchSetup("starter"))
    >>> _ = engine.step([], 10_000)
    >>> engine.state().tick, engine.state().winner.name
    (6000, 'DRAW')
    """

    def __init__(self, card_names: Sequence[Card] | None = None) -> None:
        cards = get_mock_catalogue(frozenset(CARDS))
        names = CARDS if card_names is None else card_names
        names = split_names(names) if isinstance(names, str) else names
        self._playable_names = frozenset(
            cards[card_id(name, cards, "MockEngine")].name for name in names
        )
        self._battle = create_battle(MatchSetup(), 0, cards)
        self._results: list[DeployResult] = []

    def cards(self) -> Sequence[CardInfo]:
        return get_mock_catalogue(self._playable_names)

    def arena(self) -> Arena:
        return ARENA

    def rules(self) -> DeployRules:
        return RULES

    def reset(self, seed: int, setup: MatchSetup) -> None:
        self._battle, self._results = create_battle(setup, seed, self.cards()), []

    def check_deploy(self, command: DeployCommand) -> DeployStatus:
        return self._get_deploy_status(*_unpack_command(command))

    def _get_deploy_status(self, team: int, slot: int, x: int, y: int) -> DeployStatus:
        battle = self._battle
        if team not in (BLUE, RED):
            return DeployStatus.BAD_TEAM
        if not 0 <= slot < HAND_SIZE + BUTTONS:
            return DeployStatus.BAD_SLOT
        if slot >= HAND_SIZE:
            return DeployStatus.NO_HERO
        side, enemy = battle.sides[team], battle.sides[1 - team]
        card = CARDS[side.cycle[slot]]
        if battle.winner != Winner.NONE:
            return DeployStatus.GAME_OVER
        if side.paid_play:
            return DeployStatus.DUPLICATE_TEAM
        if battle.tick < RULES.deploy_lockout_ticks:
            return DeployStatus.TOO_EARLY
        if side.elixir < card.elixir * UNITS_PER_ELIXIR:
            return DeployStatus.NOT_ENOUGH_ELIXIR
        _, left_hp, right_hp = enemy.get_tower_hp()
        # The enemy faces the other way, so the tower on its right is at low x for `team`.
        open_lanes = not right_hp, not left_hp
        return get_placement_status(card.placement, open_lanes, *to_own(ARENA, team, x, y))

    def step(self, commands: Iterable[DeployCommand], ticks: int) -> list[DeployResult]:
        plays = [_unpack_command(command) for command in commands]
        ticks = validate_integer(ticks, "ticks", 0)
        results = [self._apply_command(*play) for play in plays]
        # Keep the record of card plays from earlier `step` calls with `ticks=0`, so that the env
        # still counts them when it tracks each player's elixir and card cycle.
        self._results = [
            result
            for result in self._results
            if result.tick == self._battle.tick and result.status == DeployStatus.OK
        ] + results
        for _ in range(ticks):
            if self._battle.winner != Winner.NONE:
                break
            self._battle.run_tick()
        return results

    def _apply_command(self, team: int, slot: int, x: int, y: int) -> DeployResult:
        status, tick = self._get_deploy_status(team, slot, x, y), self._battle.tick
        if status in (DeployStatus.BAD_TEAM, DeployStatus.BAD_SLOT, DeployStatus.NO_HERO):
            return DeployResult(team, slot, EMPTY_CARD, status, tick, x, y, 0)
        side = self._battle.sides[team]
        card = CARDS[side.cycle[slot]]
        if status != DeployStatus.OK:
            return DeployResult(team, slot, card.card_id, status, tick, x, y, 0)
        side.elixir -= card.elixir * UNITS_PER_ELIXIR
        side.cycle[slot] = side.cycle.pop(HAND_SIZE)
        side.cycle.append(card.name)
        side.paid_play = (card.name, *to_own(ARENA, team, x, y))
        return DeployResult(team, slot, card.card_id, status, tick, x, y, card.elixir)

    def state(self) -> BattleState:
        battle = self._battle
        return BattleState(
            tick=battle.tick,
            tick_ms=TICK_MS,
            regular_ticks=RULES.regular_ticks,
            overtime_ticks=RULES.overtime_ticks,
            elixir_rate=battle.elixir_period.rate,
            overtime=battle.tick - (battle.winner != Winner.NONE) >= RULES.regular_ticks,
            players=[self._build_player_state(team) for team in (BLUE, RED)],
            entities=[
                _build_entity_state(team, unit)
                for team, side in enumerate(battle.sides)
                for unit in side.units
            ],
            game_over=battle.winner != Winner.NONE,
            winner=battle.winner,
            plays=list(self._results),
        )

    def _build_player_state(self, team: int) -> PlayerState:
        side, enemy = self._battle.sides[team], self._battle.sides[1 - team]
        hand = [CARDS[name] for name in side.cycle[:HAND_SIZE]]
        return PlayerState(
            team=team,
            elixir_milli=side.elixir // UNITS_PER_MILLI,
            hand=[card.card_id for card in hand],
            next_card=CARDS[side.cycle[HAND_SIZE]].card_id,
            crowns=enemy.count_crowns_lost(),
            tower_hp=side.get_tower_hp(),
            tower_max_hp=[tower.max_hp for tower in TOWERS],
            king_active=side.is_king_active(),
            hand_costs=[card.elixir for card in hand],
            hand_blocked=[int(side.paid_play is not None)] * HAND_SIZE,
            deck=[CARDS[name].card_id for name in side.deck],
        )

    def save_state(self) -> bytes:
        return serialize_battle(self._battle)

    def load_state(self, blob: bytes) -> None:
        self._battle, self._results = deserialize_battle(blob, self.cards()), []

    def state_hash(self) -> int:
        return int.from_bytes(compute_digest(self.save_state()))

    def config(self) -> dict[str, Any]:
        """Returns `card_names` and a digest of the mock's rules, as JSON data."""
        names = [card.name for card in self.cards() if card.playable]
        encoded_rules = msgspec.msgpack.encode(
            [CARDS, ATTACKS, UNIT_STATS, ARENA, RULES.elixir_periods]
        )
        return {
            "card_names": None if len(names) == len(CARDS) else names,
            "rules_digest": compute_digest(encoded_rules).hex(),
        }


def _unpack_command(command: DeployCommand) -> list[int]:
    """Returns `[team, hand_slot, x, y]` of `command`, each validated as an integer."""
    return [
        validate_integer(value, name) for name, value in msgspec.structs.asdict(command).items()
    ]


def _build_entity_state(team: int, unit: Unit) -> EntityState:
    stats, card = UNIT_STATS[unit.name], CARDS.get(unit.name)
    x, y = to_engine(ARENA, team, unit.x, unit.y)
    half_width = stats.footprint_width // 2
    return EntityState(
        uid=2 * unit.serial + team,
        team=team,
        kind=stats.kind,
        card_id=card.card_id if card else -1,
        tower_slot=unit.serial if unit.is_tower else -1,
        x=x,
        y=y,
        hp=unit.hp,
        max_hp=stats.hitpoints,
        radius=stats.radius,
        flying=stats.flying,
        deploy_ticks=max(DEPLOY_TICKS - unit.age_ticks, 0),
        footprint=(x - half_width, y - half_width, x + half_width, y + half_width)
        if half_width
        else None,
        level=LEVEL,
        elixir_milli=1000 * card.elixir // stats.unit_count if card else 0,
    )
