"""Conformance checks, which test an implementation of the `Engine` protocol.

>>> from royalegym import MockEngine
>>> check_engine(MockEngine, checks=[invalid_setup_is_rejected_without_state_change])
"""

import copy
import functools
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from royalegym.action import TileActionParser, mask_disagreements
from royalegym.env import ClashParallelEnv
from royalegym.opponents.scripted import RandomLegalOpponent
from royalegym.protocol import (
    BLUE,
    DECK_SIZE,
    HAND_SIZE,
    MAX_ELIXIR_MILLI,
    NOOP,
    RED,
    CardInfo,
    DeployCommand,
    DeployStatus,
    Engine,
    Form,
    MatchSetup,
    Placement,
    ShuffleMode,
    SpawnSpec,
    Winner,
    tile,
    to_engine,
)
from royalegym.state_mutator import STARTER_DECK, random_deck

__all__ = ["CHECKS", "ConformanceError", "check_engine"]

type MakeEngine = Callable[[], Engine]
type Check = Callable[[MakeEngine], None]

CHECKS: list[Check] = []
"""All engine checks. Each takes an engine factory, and raises `ConformanceError` if it fails."""

_TEAMS = (BLUE, RED)
_DECISION_TICKS = 10


class ConformanceError(AssertionError):
    """Raised when an engine violates a rule of the `Engine` protocol."""


def check_engine(make_engine: MakeEngine, checks: Iterable[Check] = CHECKS) -> None:
    """Runs `checks` against an engine implementation.

    Args:
        make_engine: An engine class, or a function without arguments that returns a new engine.
        checks: The checks to run. The default is all of `CHECKS`.

    Raises:
        ConformanceError: If any check fails. The message has one line per failed check.
        TypeError: If `make_engine` is not callable.
    """
    if not callable(make_engine):
        raise TypeError(f"make_engine is {make_engine!r}, but must be a class or a function.")
    failures = []
    for check in checks:
        try:
            check(make_engine)
        except ConformanceError as failure:
            failures.append(failure)
    if failures:
        raise ConformanceError("\n".join(map(str, failures))) from failures[0]


def _register_check(body: Check) -> Check:
    """Appends `body` to `CHECKS`, wrapped so that any exception becomes a `ConformanceError`."""

    @functools.wraps(body)
    def check(make_engine: MakeEngine) -> None:
        try:
            body(make_engine)
        except Exception as error:
            prefix = "" if isinstance(error, ConformanceError) else f"{type(error).__name__}: "
            raise ConformanceError(f"{body.__name__} is broken: {prefix}{error}") from error

    CHECKS.append(check)
    return check


def _assert_true(condition: object, message: str) -> None:
    if not condition:
        raise ConformanceError(message)


def _assert_equal(label: str, actual: object, expected: object) -> None:
    _assert_true(actual == expected, f"{label} is {actual!r}, but must be {expected!r}.")


def _capture_state(engine: Engine) -> tuple[Any, ...]:
    return engine.state_hash(), copy.deepcopy(engine.state())


def _assert_rejected(engine: Engine, label: str, call: Callable[..., None], *args: Any) -> None:
    before = _capture_state(engine)
    try:
        call(*args)
    except ValueError:
        _assert_true(
            _capture_state(engine) == before, f"Rejecting {label} changed the running battle."
        )
    else:
        raise ConformanceError(f"The engine accepted {label} without a ValueError.")


def _select_basic_deck(engine: Engine) -> list[int]:
    """Returns the ids of eight cards with fixed costs and no elixir grants, with a troop first.

    Starter deck cards are preferred.
    """

    def get_sort_key(card: CardInfo) -> tuple[bool, ...]:
        is_special = card.champion or card.placement >= Placement.TUNNEL or "Elixir" in card.name
        return is_special, card.name not in STARTER_DECK, card.placement != Placement.TROOP

    playable = (card for card in engine.cards() if card.playable)
    deck = sorted(playable, key=get_sort_key)[:DECK_SIZE]
    return [card.card_id for card in sorted(deck, key=lambda card: card.placement)]


def _make_ready_engine(make_engine: MakeEngine, **overrides: Any) -> Engine:
    """Returns an engine with unshuffled basic decks and full elixir, at the first playable tick.

    `overrides` replaces fields of its `MatchSetup`.
    """
    engine = make_engine()
    setup: dict[str, Any] = {
        "decks": _select_basic_deck(engine),
        "shuffle": ShuffleMode.NONE,
        "start_tick": engine.rules().deploy_lockout_ticks,
        "elixir_milli": [MAX_ELIXIR_MILLI] * 2,
    }
    engine.reset(0, MatchSetup(**(setup | overrides)))
    return engine


def _make_command(
    engine: Engine, team: int, slot: int = 0, column: int = 3, row: int = 11
) -> DeployCommand:
    """Returns a command that plays hand slot `slot` on tile `(column, row)`, as `team` sees it."""
    return DeployCommand(team, slot, *to_engine(engine.arena(), team, *tile(column, row)))


def _generate_commands(engine: Engine, seed: int, step_count: int) -> Iterator[list[DeployCommand]]:
    """Yields both teams' commands for each step. They may be illegal, and depend only on `seed`."""
    arena = engine.arena()
    limits = HAND_SIZE, arena.tiles_x, arena.tiles_y
    for samples in np.random.default_rng(seed).integers(limits, size=(step_count, 2, 3)).tolist():
        yield [_make_command(engine, team, *sample) for team, sample in enumerate(samples)]


def _run_random_steps(engine: Engine, seed: int, step_count: int = 60) -> list[Any]:
    """Steps `engine` with random commands, and returns each step's results, hash and state."""
    return [
        (engine.step(commands, _DECISION_TICKS), _capture_state(engine))
        for commands in _generate_commands(engine, seed, step_count)
    ]


def _make_mid_battle_engine(make_engine: MakeEngine, seed: int = 0) -> Engine:
    """Returns an engine after 60 random steps, with decks sampled from the entire catalogue."""
    engine, rng = make_engine(), np.random.default_rng(seed)
    engine.reset(seed, MatchSetup([random_deck(rng, engine.cards()) for _ in _TEAMS]))
    for commands in _generate_commands(engine, seed, 60):
        engine.step(commands, _DECISION_TICKS)
    return engine


@_register_check
def cards_are_indexed_by_id_with_unique_names(make_engine: MakeEngine) -> None:
    cards = make_engine().cards()
    _assert_equal("The list of card ids", [card.card_id for card in cards], list(range(len(cards))))
    _assert_equal("The number of distinct names", len({card.name for card in cards}), len(cards))
    _assert_true(
        sum(card.playable for card in cards) >= DECK_SIZE,
        f"Fewer than {DECK_SIZE} cards are playable.",
    )


@_register_check
def arena_and_rules_are_hashable_constants(make_engine: MakeEngine) -> None:
    first, second = ((engine.arena(), engine.rules()) for engine in (make_engine(), make_engine()))
    _assert_true(len({first, second}) == 1, "Two engines have different arenas or rules.")


@_register_check
def initial_state_matches_setup(make_engine: MakeEngine) -> None:
    engine = _make_ready_engine(make_engine)
    deck = _select_basic_deck(engine)
    king, left, right = engine.state().players[BLUE].tower_max_hp
    decks, elixir_milli, towers = [deck, deck[::-1]], [1234, 9000], [[king, 0, 7], [9, left, right]]
    spawn = SpawnSpec(RED, deck[0], *tile(4, 20), hp=1)
    engine.reset(0, MatchSetup(decks, ShuffleMode.NONE, 500, elixir_milli, towers, [spawn]))
    state = engine.state()
    _assert_equal("The tick", state.tick, 500)
    for team, player in enumerate(state.players):
        label = f"players[{team}]"
        _assert_equal(f"{label}.team", player.team, team)
        _assert_equal(
            f"{label}'s cards", [*player.hand, player.next_card], decks[team][: HAND_SIZE + 1]
        )
        _assert_equal(f"{label}.elixir_milli", player.elixir_milli, elixir_milli[team])
        _assert_equal(f"{label}.tower_hp", list(player.tower_hp), towers[team])
        _assert_equal(f"{label}.crowns", player.crowns, towers[1 - team].count(0))
    units = [
        SpawnSpec(entity.team, entity.card_id, entity.x, entity.y, entity.hp)
        for entity in state.entities
        if entity.card_id >= 0
    ]
    _assert_equal("The list of units", units, [spawn])


@_register_check
def invalid_setup_is_rejected_without_state_change(make_engine: MakeEngine) -> None:
    engine = _make_mid_battle_engine(make_engine)
    deck = _select_basic_deck(engine)
    for label, setup in {
        "a deck of seven cards": MatchSetup([deck, deck[1:]]),
        "a card twice in a deck": MatchSetup([deck, [deck[1], *deck[1:]]]),
        "an unknown card": MatchSetup([deck, [len(engine.cards()), *deck[1:]]]),
        "a negative start_tick": MatchSetup(deck, start_tick=-1),
        "elixir_milli above the maximum": MatchSetup(deck, elixir_milli=[0, MAX_ELIXIR_MILLI + 1]),
        "a king tower with 0 hitpoints": MatchSetup(deck, tower_hp=[[1, 1, 1], [0, 1, 1]]),
        "a unit outside the arena": MatchSetup(deck, spawns=[SpawnSpec(RED, deck[0], -5, -5)]),
    }.items():
        _assert_rejected(engine, label, engine.reset, 1, setup)


@_register_check
def the_seed_shuffles_the_decks(make_engine: MakeEngine) -> None:
    engine = make_engine()
    for shuffle in (ShuffleMode.INDEPENDENT, ShuffleMode.MIRRORED):
        initial_hands = set()
        for seed in (*range(8), 2**63 - 1):
            engine.reset(seed, MatchSetup(_select_basic_deck(engine), shuffle))
            initial_hands.add(tuple(tuple(player.hand) for player in engine.state().players))
        _assert_true(
            len(initial_hands) > 1, f"Every seed deals the same hands with {shuffle.name}."
        )
        are_equal = all(blue == red for blue, red in initial_hands)
        is_mirrored = shuffle == ShuffleMode.MIRRORED
        _assert_equal(
            f"Whether {shuffle.name} gives both teams the same hand", are_equal, is_mirrored
        )


@_register_check
def same_seed_and_commands_give_same_battle(make_engine: MakeEngine) -> None:
    new_engine = _make_mid_battle_engine(make_engine, 1)
    reused_engine = _make_mid_battle_engine(lambda: _make_mid_battle_engine(make_engine, 2), 1)
    _assert_true(
        _run_random_steps(new_engine, 3) == _run_random_steps(reused_engine, 3),
        "With the same seed and commands, a new engine and a reused engine differ.",
    )


@_register_check
def multi_tick_step_equals_single_tick_steps(make_engine: MakeEngine) -> None:
    multi_tick, single_tick = _make_ready_engine(make_engine), _make_ready_engine(make_engine)
    commands = [_make_command(multi_tick, team) for team in _TEAMS]
    end_tick = multi_tick.state().tick + 300
    multi_tick.step(commands, 300)
    single_tick.step(commands, 0)
    for _ in range(300):
        single_tick.step([], 1)
    _assert_equal("The tick", multi_tick.state().tick, end_tick)
    _assert_true(
        _capture_state(multi_tick) == _capture_state(single_tick),
        "The states after step(commands, 300) and after 300 single-tick steps differ.",
    )


@_register_check
def check_deploy_predicts_status_without_state_change(make_engine: MakeEngine) -> None:
    engine = _make_mid_battle_engine(make_engine)
    for commands in _generate_commands(engine, 1, 60):
        before = _capture_state(engine)
        predicted = [engine.check_deploy(command) for command in commands]
        _assert_true(_capture_state(engine) == before, "check_deploy changed the battle.")
        actual = [result.status for result in engine.step(commands, _DECISION_TICKS)]
        _assert_equal(f"The status list from step({commands})", actual, predicted)


@_register_check
def rejected_command_reports_status_without_state_change(make_engine: MakeEngine) -> None:
    engine = _make_ready_engine(make_engine)
    x, y = tile(3, 11)
    cases = [
        (engine, DeployCommand(2, 0, x, y), DeployStatus.BAD_TEAM),
        (engine, DeployCommand(-1, 0, x, y), DeployStatus.BAD_TEAM),
        (engine, DeployCommand(BLUE, -1, x, y), DeployStatus.BAD_SLOT),
        (engine, DeployCommand(BLUE, 99, x, y), DeployStatus.BAD_SLOT),
        (engine, DeployCommand(BLUE, 0, -x, y), DeployStatus.OUT_OF_ARENA),
        (engine, _make_command(engine, RED, 0, 9, 15), DeployStatus.WATER),
        (engine, _make_command(engine, RED, 0, 0, 0), DeployStatus.NO_DEPLOY),
        (engine, _make_command(engine, RED, 0, 9, 20), DeployStatus.OUT_OF_TERRITORY),
        (
            _make_ready_engine(make_engine, elixir_milli=[0, 0]),
            _make_command(engine, RED),
            DeployStatus.NOT_ENOUGH_ELIXIR,
        ),
    ]
    if lockout_ticks := engine.rules().deploy_lockout_ticks:
        early_engine = _make_ready_engine(make_engine, start_tick=lockout_ticks - 1)
        cases.append((early_engine, _make_command(early_engine, RED), DeployStatus.TOO_EARLY))
    for engine, command, status in cases:
        before = _capture_state(engine)
        _assert_equal(
            f"The status list for {command}",
            [result.status for result in engine.step([command], 0)],
            [status],
        )
        _assert_true(_capture_state(engine) == before, f"Rejecting {command} changed the battle.")


@_register_check
def one_play_per_team_and_tick_is_charged_immediately(make_engine: MakeEngine) -> None:
    engine = _make_ready_engine(make_engine)
    deck, tick = _select_basic_deck(engine), engine.state().tick
    commands = [
        _make_command(engine, RED, 1),
        _make_command(engine, BLUE, 2),
        _make_command(engine, RED, 0),
    ]
    _assert_equal(
        "The list of (team, hand_slot, status, tick)",
        [
            (result.team, result.hand_slot, result.status, result.tick)
            for result in engine.step(commands, 0)
        ],
        [
            (RED, 1, DeployStatus.OK, tick),
            (BLUE, 2, DeployStatus.OK, tick),
            (RED, 0, DeployStatus.DUPLICATE_TEAM, tick),
        ],
    )
    for command in commands[:2]:
        player, card = engine.state().players[command.team], engine.cards()[deck[command.hand_slot]]
        expected_elixir = MAX_ELIXIR_MILLI - 1000 * card.elixir
        _assert_equal(f"The elixir after {card.name}", player.elixir_milli, expected_elixir)
        _assert_true(
            card.card_id not in player.hand, f"{card.name} is still in the hand after its play."
        )


@_register_check
def result_is_independent_of_command_order(make_engine: MakeEngine) -> None:
    first, second = _make_ready_engine(make_engine), _make_ready_engine(make_engine)
    commands = [_make_command(first, team, team) for team in _TEAMS]
    results = first.step(commands, 200), second.step(commands[::-1], 200)[::-1]
    _assert_true(results[0] == results[1], "The results differ when Red's command comes first.")
    _assert_true(
        _capture_state(first) == _capture_state(second),
        "The battle differs when Red's command comes first.",
    )


@_register_check
def played_card_moves_to_end_of_queue(make_engine: MakeEngine) -> None:
    engine = _make_ready_engine(make_engine)
    deck = _select_basic_deck(engine)
    for card in (deck[0], *deck[HAND_SIZE:], deck[0]):
        # Steps 450 ticks after each play, which regenerates enough elixir for the next card.
        (result,) = engine.step([_make_command(engine, BLUE, 0, 7, 0)], 450)
        _assert_equal("The card played from slot 0", result.card_id, card)
        _assert_equal("The status of the play from slot 0", result.status, DeployStatus.OK)


@_register_check
def action_mask_matches_engine_validation(make_engine: MakeEngine) -> None:
    engine, parser = _make_ready_engine(make_engine), TileActionParser()
    parser.bind(engine)
    basic_deck, max_hp = _select_basic_deck(engine), engine.state().players[BLUE].tower_max_hp
    cards = [card for card in engine.cards() if card.playable and not card.champion]
    card_per_placement = list({card.placement: card.card_id for card in cards}.values())
    for start in range(0, len(card_per_placement), HAND_SIZE):
        hand = card_per_placement[start : start + HAND_SIZE]
        deck = list(dict.fromkeys(hand + basic_deck))[:DECK_SIZE]
        # Destroy only each team's left princess tower, so that this check fails for an engine that
        # confuses left and right.
        engine = _make_ready_engine(
            make_engine, decks=deck, tower_hp=[[max_hp[0], 0, max_hp[2]]] * 2
        )
        for team in _TEAMS:
            mismatches = mask_disagreements(engine, parser, engine.state(), team)
            _assert_equal(
                f"Team {team}'s first mask mismatch (action, mask, status)", mismatches[:1], []
            )


@_register_check
def ability_is_masked_charged_and_counted_like_a_play(make_engine: MakeEngine) -> None:
    engine = _make_ready_engine(make_engine)
    ability_command = DeployCommand(BLUE, HAND_SIZE, 0, 0)
    _assert_true(
        engine.check_deploy(ability_command) != DeployStatus.OK,
        "check_deploy accepts an ability command for a deck without abilities.",
    )
    ability_cards = [card for card in engine.cards() if card.playable and card.button]
    if not ability_cards:
        return
    card = max(ability_cards, key=lambda card: card.champion)
    form = Form.HERO if card.hero else Form.BASE
    deck = list(dict.fromkeys([card.card_id, *_select_basic_deck(engine)]))[:DECK_SIZE]
    setup = MatchSetup(deck, ShuffleMode.NONE, 500, [MAX_ELIXIR_MILLI] * 2, forms=[form, *[0] * 7])
    parser = TileActionParser(ability_buttons=True)
    env = ClashParallelEnv(engine, action_parser=parser, decision_ms=2000)
    env.reset(seed=0, options={"setup": setup})
    for action in (parser.encode(0, 3, 1), parser.encode_press(0), NOOP):
        mismatches = mask_disagreements(engine, parser, engine.state(), BLUE)
        _assert_equal("The first mask mismatch (action, mask, status)", mismatches[:1], [])
        env.step({"blue": action})
    _assert_true(
        env.obs_builder.counts_are_exact(RED),
        f"The counted elixir is wrong after {card.name}'s ability. Report its cost in the ledger.",
    )


@_register_check
def counted_elixir_matches_true_elixir(make_engine: MakeEngine) -> None:
    engine, opponent, rng = make_engine(), RandomLegalOpponent(), np.random.default_rng(0)
    env, deck = ClashParallelEnv(engine), _select_basic_deck(engine)
    for period in engine.rules().elixir_periods:
        setup = MatchSetup(deck, start_tick=max(period.from_tick - 205, 0))
        obs, info = env.reset(seed=0, options={"setup": setup, "max_ticks": 600})
        while env.agents:
            actions = {
                name: opponent.act(agent_obs, agent_obs["action_mask"], rng)
                for name, agent_obs in obs.items()
            }
            obs, _, _, _, info = env.step(actions)
        _assert_true(
            all(agent_info["elixir_count_exact"] for agent_info in info.values()),
            f"From tick {setup.start_tick}, a player's elixir differs from the amount "
            "computed from the card costs and rules().elixir_periods.",
        )


@_register_check
def entity_uids_are_unique_and_never_reused(make_engine: MakeEngine) -> None:
    live_uids: set[int] = set()
    dead_uids: set[int] = set()
    for _, (_, state) in _run_random_steps(_make_ready_engine(make_engine), 0, 120):
        uids = {entity.uid for entity in state.entities}
        _assert_equal(f"The number of uids on tick {state.tick}", len(uids), len(state.entities))
        _assert_true(
            not uids & dead_uids, f"The uids {uids & dead_uids} of dead entities are used again."
        )
        dead_uids, live_uids = dead_uids | (live_uids - uids), uids


@_register_check
def returned_state_is_immutable(make_engine: MakeEngine) -> None:
    engine, reference = _make_ready_engine(make_engine), _make_ready_engine(make_engine)
    retained, expected = engine.state(), copy.deepcopy(reference.state())
    _run_random_steps(engine, 0, 30)
    _assert_true(retained == expected, "A BattleState from state() changed during later steps.")


@_register_check
def battle_ends_and_then_stays_unchanged(make_engine: MakeEngine) -> None:
    rules = make_engine().rules()
    last_regular_tick = rules.regular_ticks - 1
    for towers, winner, end_tick in (
        ([[9, 9, 9], [9, 0, 9]], Winner.BLUE, rules.regular_ticks),
        ([[9, 9, 0], [9, 9, 9]], Winner.RED, rules.regular_ticks),
        (None, Winner.DRAW, None),
    ):
        engine = _make_ready_engine(make_engine, start_tick=last_regular_tick, tower_hp=towers)
        engine.step([], rules.overtime_ticks + 1000)
        state, before = engine.state(), _capture_state(engine)
        _assert_equal("(game_over, winner)", (state.game_over, state.winner), (True, winner))
        _assert_equal("The last tick", state.tick, end_tick or state.tick)
        (result,) = engine.step([_make_command(engine, BLUE)], _DECISION_TICKS)
        _assert_equal("The status of a play after the end", result.status, DeployStatus.GAME_OVER)
        _assert_true(_capture_state(engine) == before, "The battle changed after its end.")


@_register_check
def snapshot_resumes_identically_in_another_engine(make_engine: MakeEngine) -> None:
    with_pending_play = _make_ready_engine(make_engine)
    with_pending_play.step([_make_command(with_pending_play, RED)], 0)
    for engine in (with_pending_play, _make_mid_battle_engine(make_engine)):
        restored, blob = _make_mid_battle_engine(make_engine, 1), engine.save_state()
        _assert_true(
            isinstance(blob, bytes), f"save_state returned {type(blob).__name__}, not bytes."
        )
        restored.load_state(blob)
        _assert_true(
            _capture_state(restored) == _capture_state(engine),
            "The state after load_state differs from the saved state.",
        )
        _assert_true(
            _run_random_steps(restored, 2) == _run_random_steps(engine, 2),
            "The battle diverges after load_state.",
        )


@_register_check
def corrupt_snapshot_is_rejected_without_state_change(make_engine: MakeEngine) -> None:
    engine = _make_ready_engine(make_engine)
    blob = _make_mid_battle_engine(make_engine).save_state()
    for label, corrupt_blob in {
        "an empty snapshot": b"",
        "half a snapshot": blob[: len(blob) // 2],
        "a snapshot without its last byte": blob[:-1],
        "arbitrary text as a snapshot": b"not a snapshot",
    }.items():
        _assert_rejected(engine, label, engine.load_state, corrupt_blob)


@_register_check
def state_hash_is_64_bits_and_covers_hidden_state(make_engine: MakeEngine) -> None:
    *leading_cards, second_last, last = _select_basic_deck(make_engine())
    hashes = {
        label: _make_ready_engine(make_engine, **overrides).state_hash()
        for label, overrides in dict[str, dict[str, Any]](
            baseline={},
            tick={"start_tick": 1000},
            elixir={"elixir_milli": [MAX_ELIXIR_MILLI, 1]},
            queue={"decks": [*leading_cards, last, second_last]},
            board={"spawns": [SpawnSpec(BLUE, leading_cards[0], *tile(3, 11))]},
        ).items()
    }
    _assert_true(
        all(0 <= value < 2**64 for value in hashes.values()),
        f"The hashes are {hashes}, but each must be from 0 to 2**64 - 1.",
    )
    baseline = hashes.pop("baseline")
    for label, value in hashes.items():
        _assert_true(value != baseline, f"The hash ignores the {label}.")


@_register_check
def copy_and_pickle_resume_independently(make_engine: MakeEngine) -> None:
    engine = _make_mid_battle_engine(make_engine)
    # Unpickling is safe here, because this process has just created the data.
    unpickled, rules = pickle.loads(pickle.dumps((engine, engine.rules())))
    _assert_true(rules == engine.rules(), "The rules change when they are pickled.")
    copies = {"deep copy": copy.deepcopy(engine), "pickle": unpickled}
    expected = _run_random_steps(engine, 1, 30)
    for label, engine_copy in copies.items():
        _assert_true(
            _run_random_steps(engine_copy, 1, 30) == expected,
            f"The {label} diverges from the original engine.",
        )
