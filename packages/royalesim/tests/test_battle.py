import pytest

from royalesim import (
    BLUE,
    RED,
    TILE,
    Battle,
    DeployCommand,
    DeployStatus,
    EntityKind,
    MatchSetup,
    ShuffleMode,
    SpawnSpec,
    Winner,
    arena,
    card_id,
    cards,
    deck_ids,
    rules,
    tile,
)


def get_troops(battle):
    return [unit for unit in battle.state().entities if unit.kind == EntityKind.TROOP]


def test_battle_starts_with_six_towers_and_six_elixir():
    state = Battle().state()

    assert (state.tick, state.game_over, state.winner) == (0, False, Winner.NONE)
    assert len(state.entities) == 6
    for player in state.players:
        assert (player.elixir_milli, player.tower_hp) == (6000, [4824, 3052, 3052])


def test_play_deducts_elixir_immediately_and_spawns_on_next_tick(battle):
    result = battle.play(BLUE, "Knight", *tile(12, 10))

    assert (result.status, result.card_id, result.cost) == (DeployStatus.OK, card_id("Knight"), 3)
    assert battle.state().players[BLUE].elixir_milli == 7000
    assert get_troops(battle) == []
    battle.step()
    [knight] = get_troops(battle)
    assert (knight.x, knight.y, knight.hp) == (*tile(12, 10), cards()[knight.card_id].hitpoints)


def test_play_by_name_slot_and_command_are_equivalent(battle):
    by_slot, by_command = battle.clone(), battle.clone()

    result = battle.play(RED, "giant", *tile(9, 20))

    assert by_slot.play(RED, 2, *tile(9, 20)) == result
    assert by_command.step([DeployCommand(RED, 2, *tile(9, 20))], ticks=0) == [result]
    assert battle.state_hash() == by_slot.state_hash() == by_command.state_hash()


@pytest.mark.parametrize(
    ("team", "card", "position", "status"),
    [
        (BLUE, "Fireball", tile(9, 10), DeployStatus.NOT_IN_HAND),
        (BLUE, "Knight", tile(9, 15), DeployStatus.WATER),
        (BLUE, "Knight", tile(9, 20), DeployStatus.OUT_OF_TERRITORY),
        (BLUE, "Knight", tile(9, 2), DeployStatus.NO_DEPLOY),
        (BLUE, "Knight", tile(-1, 10), DeployStatus.OUT_OF_ARENA),
        (BLUE, 4, tile(9, 10), DeployStatus.NO_HERO),
        (BLUE, 9, tile(9, 10), DeployStatus.BAD_SLOT),
        (2, 0, tile(9, 10), DeployStatus.BAD_TEAM),
    ],
)
def test_rejected_play_returns_status_and_does_not_change_state(
    battle, team, card, position, status
):
    initial_hash = battle.state_hash()

    assert battle.check(team, card, *position) == status
    assert battle.play(team, card, *position).status == status
    assert battle.state_hash() == initial_hash


def test_plays_are_accepted_after_deploy_lockout():
    battle = Battle()
    battle.step(ticks=rules().deploy_lockout_ticks - 1)
    assert battle.check(BLUE, 0, *tile(9, 10)) == DeployStatus.TOO_EARLY

    battle.step()
    assert battle.check(BLUE, 0, *tile(9, 10)) == DeployStatus.OK


def test_second_play_by_same_team_in_one_tick_is_rejected(battle):
    commands = [DeployCommand(BLUE, slot, *tile(9, 10)) for slot in (0, 1)]

    statuses = [result.status for result in battle.step(commands)]

    assert statuses == [DeployStatus.OK, DeployStatus.DUPLICATE_TEAM]


def test_landing_returns_resolved_placement_position(battle):
    footprint = (5 * TILE, 12 * TILE, 8 * TILE, 15 * TILE)
    assert battle.landing(BLUE, "Cannon", *tile(6, 14)) == (*tile(6, 13), footprint)
    assert battle.landing(BLUE, "Cannon", *tile(6, 20)) is None

    result = battle.play(BLUE, "Knight", *tile(3, 7))
    assert battle.landing(BLUE, "Knight", *tile(3, 7)) == (result.x, result.y, None)
    assert (result.x, result.y) == tile(3, 8)


def test_step_stops_when_battle_ends():
    battle = Battle(MatchSetup(tower_hp=[[4824, 3052, 3052], [4824, 0, 3052]]))
    battle.step(ticks=100_000)

    state = battle.state()
    assert (state.tick, state.game_over, state.winner) == (rules().regular_ticks, True, Winner.BLUE)
    assert [player.crowns for player in state.players] == [1, 0]
    assert battle.check(BLUE, 0, *tile(9, 10)) == DeployStatus.GAME_OVER


def test_tower_left_and_right_are_relative_to_owner():
    state = Battle(MatchSetup(tower_hp=[[4000, 1000, 2000], [4001, 1001, 2001]])).state()

    assert [player.tower_hp for player in state.players] == [[4000, 1000, 2000], [4001, 1001, 2001]]
    positions_by_hp = {tower.hp: (tower.x, tower.y) for tower in state.entities}
    assert positions_by_hp[1000] == arena().princess_centers[BLUE][0] == tile(3, 6)
    assert positions_by_hp[1001] == arena().princess_centers[RED][0] == tile(14, 25)


def test_setup_sets_levels_and_starting_units():
    knight = SpawnSpec(RED, "Knight", *tile(9, 20), hp=5)
    battle = Battle(MatchSetup(levels=[[11] * 8, [1] * 8], tower_levels=[9, 11], spawns=[knight]))

    [unit] = get_troops(battle)
    assert (unit.team, unit.hp, unit.max_hp, unit.deploy_ticks) == (RED, 5, 690, 0)
    assert battle.state().players[BLUE].tower_hp == [4008, 2534, 2534]


def collect_opening_hands(shuffle):
    states = [Battle(MatchSetup(shuffle=shuffle), seed).state() for seed in range(20)]
    return {tuple(tuple(player.hand) for player in state.players) for state in states}


def test_opening_hands_depend_on_seed_and_shuffle_mode():
    assert collect_opening_hands(ShuffleMode.NONE) == {(tuple(deck_ids("starter")[:4]),) * 2}
    assert len(collect_opening_hands(ShuffleMode.MIRRORED)) > 10
    assert all(blue == red for blue, red in collect_opening_hands(ShuffleMode.MIRRORED))
    assert any(blue != red for blue, red in collect_opening_hands(ShuffleMode.INDEPENDENT))


def test_reset_and_restore_replace_entire_state(active_battle):
    snapshot, initial_hash = active_battle.save(), active_battle.state_hash()

    active_battle.reset(seed=7)
    assert active_battle.state_hash() == Battle(seed=7).state_hash()
    active_battle.restore(bytearray(snapshot))
    assert active_battle.state_hash() == initial_hash
