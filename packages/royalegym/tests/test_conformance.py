"""The conformance checks pass on both engines, and each check detects injected faults."""

import contextlib
import dataclasses
import itertools
import subprocess
import sys
import zlib

import pytest
from msgspec.structs import replace

from royalegym import MockEngine, RustEngine
from royalegym.conformance import CHECKS, ConformanceError, check_engine
from royalegym.protocol import DeployStatus, MatchSetup, Placement, Winner

CHECKS_BY_NAME = {check.__name__: check for check in CHECKS}
SEED_COUNTER = itertools.count()


@pytest.mark.parametrize("engine_class", [MockEngine, RustEngine])
@pytest.mark.parametrize("check_name", CHECKS_BY_NAME)
def test_built_in_engines_pass_every_check(engine_class, check_name):
    CHECKS_BY_NAME[check_name](engine_class)


@pytest.mark.parametrize("engine_class", [MockEngine, RustEngine])
def test_engine_without_starter_deck_cards_passes(engine_class):
    card_names = "Goblins Skeletons HogRider MiniPekka BabyDragon Zap Log GoblinBarrel"
    check_engine(lambda: engine_class(card_names=card_names.split()))


def patch_method(method_name, wrapper):
    """Returns a MockEngine subclass that replaces one method with `wrapper`.

    `wrapper` is called as `wrapper(engine, original_method, *args)`.
    """

    def call_wrapper(self, *args):
        return wrapper(self, getattr(super(faulty_class, self), method_name), *args)

    faulty_class = type("Faulty", (MockEngine,), {method_name: call_wrapper})
    return faulty_class


def patch_result(method_name, transform):
    return patch_method(method_name, lambda _, original, *args: transform(original(*args)))


def patch_players(transform):
    return patch_result(
        "state",
        lambda state: dataclasses.replace(
            state, players=[transform(player) for player in state.players]
        ),
    )


class MissingAbilitiesEngine(RustEngine):
    def state(self):
        state = super().state()
        return dataclasses.replace(
            state, players=[replace(player, abilities=[]) for player in state.players]
        )


def patch_uids(get_uid):
    def replace_uids(state):
        entities = [
            replace(entity, uid=get_uid(index)) for index, entity in enumerate(state.entities)
        ]
        return dataclasses.replace(state, entities=entities)

    return patch_result("state", replace_uids)


def reset_before_call(engine, original, *args):
    MockEngine.reset(engine, 0, MatchSetup())
    original(*args)


def suppress_value_error(engine, original, *args):
    with contextlib.suppress(ValueError):
        original(*args)


def execute_checked_command(engine, original, command):
    return engine.step([command], 0)[0].status


def execute_first_command_only(engine, original, commands, ticks):
    return original(commands[:1], ticks) * len(commands)


def advance_tick_after_game_over(engine, original, commands, ticks):
    engine._battle.tick += engine._battle.winner != Winner.NONE
    return original(commands, ticks)


def move_played_card_to_queue_front(engine, original, commands, ticks):
    results = original(commands, ticks)
    cycle = engine._battle.sides[0].cycle
    cycle.insert(4, cycle.pop())
    return results


def subtract_red_elixir(engine, original, commands, ticks):
    engine._battle.sides[1].elixir -= 10
    return original(commands, ticks)


def reuse_entity_list(engine, original):
    state, entities = original(), vars(engine).setdefault("entities", [])
    entities[:] = state.entities
    return dataclasses.replace(state, entities=entities)


def drop_paid_plays(engine, original, blob):
    original(blob)
    for side in engine._battle.sides:
        side.paid_play = None


def swap_opened_lanes(placement, team, opened_lanes, xs, ys):
    return MockEngine().rules().legal_taps(placement, team, opened_lanes[::-1], xs, ys)


def apply_troop_placement_to_barrels(placement, *args):
    is_barrel = placement == Placement.SPELL_NOT_ON_WATER
    return MockEngine().rules().legal_taps(Placement.TROOP if is_barrel else placement, *args)


class AliasingDeepcopyEngine(MockEngine):
    def __deepcopy__(self, memo):
        return self


def patch_legal_taps(legal_taps):
    return patch_result("rules", lambda rules: replace(rules, legal_taps=legal_taps))


FAULTS = {
    "cards_are_indexed_by_id_with_unique_names": [
        (patch_result("cards", lambda cards: cards[::-1]), "card ids"),
        (patch_result("cards", lambda cards: [replace(card, name="A") for card in cards]), "names"),
    ],
    "arena_and_rules_are_hashable_constants": [
        (patch_result("arena", lambda arena: replace(arena, grid=list(arena.grid))), "unhashable"),
        (patch_result("rules", lambda rules: replace(rules, legal_taps=lambda: 0)), "different"),
    ],
    "initial_state_matches_setup": [
        (
            patch_method(
                "reset", lambda _, original, seed, setup: original(seed, replace(setup, spawns=()))
            ),
            "units",
        ),
        (patch_players(lambda player: replace(player, crowns=0)), "crowns"),
    ],
    "invalid_setup_is_rejected_without_state_change": [
        (patch_method("reset", reset_before_call), "changed the running battle"),
        (patch_method("reset", suppress_value_error), "without a ValueError"),
    ],
    "the_seed_shuffles_the_decks": [
        (patch_method("reset", lambda _, original, seed, setup: original(0, setup)), "same hands"),
        (
            patch_method(
                "reset", lambda _, original, seed, setup: original(seed, replace(setup, shuffle=1))
            ),
            "MIRRORED",
        ),
    ],
    "same_seed_and_commands_give_same_battle": [
        (
            patch_method(
                "reset", lambda _, original, seed, setup: original(next(SEED_COUNTER), setup)
            ),
            "differ",
        ),
    ],
    "multi_tick_step_equals_single_tick_steps": [
        (
            patch_method(
                "step", lambda _, original, commands, ticks: original(commands, min(ticks, 50))
            ),
            "The tick",
        ),
        (
            patch_method(
                "step", lambda _, original, commands, ticks: original(commands, max(ticks, 1))
            ),
            "differ",
        ),
    ],
    "check_deploy_predicts_status_without_state_change": [
        (patch_result("check_deploy", lambda _: DeployStatus.OK), "status list"),
        (patch_method("check_deploy", execute_checked_command), "changed the battle"),
    ],
    "rejected_command_reports_status_without_state_change": [
        (
            patch_result("_get_deploy_status", lambda status: min(status, DeployStatus.WATER)),
            "NO_DEPLOY",
        ),
        (patch_method("step", subtract_red_elixir), "changed the battle"),
    ],
    "one_play_per_team_and_tick_is_charged_immediately": [
        (
            patch_result("step", lambda results: sorted(results, key=lambda result: result.team)),
            "list of",
        ),
        (patch_players(lambda player: replace(player, elixir_milli=10_000)), "elixir"),
    ],
    "result_is_independent_of_command_order": [
        (patch_method("step", execute_first_command_only), "differ"),
    ],
    "played_card_moves_to_end_of_queue": [
        (patch_method("step", move_played_card_to_queue_front), "card played"),
    ],
    "action_mask_matches_engine_validation": [
        (patch_legal_taps(swap_opened_lanes), "mask mismatch"),
        (patch_legal_taps(apply_troop_placement_to_barrels), "mask mismatch"),
    ],
    "ability_is_masked_charged_and_counted_like_a_play": [
        (patch_result("check_deploy", lambda _: DeployStatus.OK), "deck without abilities"),
        (MissingAbilitiesEngine, "mask mismatch"),
    ],
    "counted_elixir_matches_true_elixir": [
        (patch_method("step", subtract_red_elixir), "elixir differs")
    ],
    "entity_uids_are_unique_and_never_reused": [
        (patch_uids(lambda index: 0), "number of uids"),
        (patch_uids(lambda index: index), "used again"),
    ],
    "returned_state_is_immutable": [(patch_method("state", reuse_entity_list), "changed")],
    "battle_ends_and_then_stays_unchanged": [
        (patch_method("step", advance_tick_after_game_over), "after its end"),
        (
            patch_result("state", lambda state: dataclasses.replace(state, winner=Winner.BLUE)),
            "winner",
        ),
    ],
    "snapshot_resumes_identically_in_another_engine": [
        (patch_method("load_state", drop_paid_plays), "differs"),
        (patch_result("save_state", bytearray), "bytearray"),
    ],
    "corrupt_snapshot_is_rejected_without_state_change": [
        (patch_method("load_state", reset_before_call), "changed the running battle"),
        (patch_method("load_state", suppress_value_error), "without a ValueError"),
    ],
    "state_hash_is_64_bits_and_covers_hidden_state": [
        (patch_result("state_hash", lambda value: -value), "hashes are"),
        (
            patch_method(
                "state_hash", lambda engine, _: zlib.crc32(repr(engine.state().players).encode())
            ),
            "tick",
        ),
    ],
    "copy_and_pickle_resume_independently": [(AliasingDeepcopyEngine, "deep copy")],
}


@pytest.mark.parametrize("check_name", CHECKS_BY_NAME)
def test_every_check_detects_its_injected_faults(check_name):
    for faulty_class, message in FAULTS[check_name]:
        with pytest.raises(ConformanceError, match=f"^{check_name} is broken: .*{message}"):
            CHECKS_BY_NAME[check_name](faulty_class)


def test_error_lists_exactly_the_failed_checks(monkeypatch):
    monkeypatch.setattr(MockEngine, "load_state", lambda *_: None)
    with pytest.raises(ConformanceError) as error:
        check_engine(MockEngine)
    assert [line.split()[0] for line in str(error.value).splitlines()] == [
        "snapshot_resumes_identically_in_another_engine",
        "corrupt_snapshot_is_rejected_without_state_change",
    ]


def test_engine_instance_is_rejected_as_factory():
    with pytest.raises(TypeError, match="class or a function"):
        check_engine(MockEngine())


def test_checks_run_without_pytest_and_with_assertions_disabled():
    script = (
        "import sys; sys.modules['pytest'] = None\n"
        "from royalegym import MockEngine, conformance\n"
        "MockEngine.state_hash = lambda self: 1\n"
        "conformance.state_hash_is_64_bits_and_covers_hidden_state(MockEngine)"
    )
    process = subprocess.run([sys.executable, "-O", "-c", script], capture_output=True, text=True)
    assert "is broken: The hash ignores" in process.stderr
