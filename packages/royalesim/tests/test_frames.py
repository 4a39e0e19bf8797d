import dataclasses
import pickle

import numpy as np
import pytest

from royalesim import RED, Batch, Battle, BattleState, Frames, card_id

TABLES = ["games", "players", "entities", "spells", "projectiles", "plays", "deaths"]


@pytest.fixture
def frames(active_battle):
    return Batch([Battle(), active_battle]).frames()


def serialize_tables(frames):
    return {name: getattr(frames, name).tobytes() for name in TABLES}


def test_state_includes_troops_stuns_projectiles_spells_and_plays(active_battle):
    state = active_battle.state()

    [knight] = [
        entity
        for entity in state.entities
        if (entity.team, entity.card_id) == (RED, card_id("Knight"))
    ]
    assert (knight.stun_ticks, knight.buffs) == (10, (("Stun", 500),))
    assert {projectile.target_uid for projectile in state.projectiles} == {knight.uid}
    assert [spell.card_id for spell in state.spells] == [card_id("Fireball")]
    assert [play.card_id for play in state.plays] == [card_id("Zap")]


def test_offsets_delimit_table_rows_by_game(frames):
    offsets = frames.offsets("entities")
    for game in range(len(frames)):
        rows = frames.entities[offsets[game] : offsets[game + 1]]
        expected = [
            (game, entity.uid, entity.x, entity.y, entity.hp)
            for entity in frames.state(game).entities
        ]
        assert rows[["game", "uid", "x", "y", "hp"]].tolist() == expected


def test_frames_and_lazy_states_are_unchanged_by_later_steps(active_battle):
    frames, lazy_state = active_battle.frames(), active_battle.state()
    initial_tables, expected = serialize_tables(frames), dataclasses.replace(active_battle.state())

    active_battle.step(ticks=200)
    active_battle.reset()

    assert serialize_tables(frames) == initial_tables
    assert lazy_state == expected


@pytest.mark.parametrize("table", [*TABLES, "tower_health"])
def test_table_is_read_only(frames, table):
    with pytest.raises(ValueError, match="read-only"):
        getattr(frames, table)[...] = 0


def test_state_is_immutable(active_battle):
    with pytest.raises(AttributeError):
        active_battle.state().tick = 0
    with pytest.raises(AttributeError):
        active_battle.state().entities[0].hp = 0


def test_frames_round_trip_through_states(frames):
    detached_states = [dataclasses.replace(frames.state(game)) for game in range(len(frames))]
    assert detached_states[1].source is None

    rebuilt = Frames.from_states(detached_states)

    assert serialize_tables(rebuilt) == serialize_tables(frames)
    assert [rebuilt.state(game) for game in range(len(frames))] == detached_states


def test_step_deaths_match_deaths_inferred_from_states(active_battle):
    previous_state = active_battle.state()
    active_battle.step(ticks=300)

    deaths = active_battle.frames().deaths
    inferred_deaths = Frames.from_states([active_battle.state()], previous=[previous_state]).deaths
    assert len(deaths) > 0
    assert sorted(deaths["uid"]) == sorted(inferred_deaths["uid"])
    active_battle.step(ticks=0)
    assert len(active_battle.frames().deaths) == 0


def test_frames_and_states_round_trip_through_pickle(frames):
    copy, state = pickle.loads(pickle.dumps((frames, frames.state(1))))

    assert serialize_tables(copy) == serialize_tables(frames)
    assert isinstance(state, BattleState)
    assert state == copy.state(1) == frames.state(1)


def test_pickled_state_size_is_independent_of_batch_size():
    single_batch_state, large_batch_state = (
        Batch([Battle() for _ in range(game_count)]).frames().state(0) for game_count in (1, 50)
    )

    assert len(pickle.dumps(large_batch_state)) == len(pickle.dumps(single_batch_state))


def test_select_uses_list_index_semantics(frames):
    selected_frames = frames.select([-1, 0, 1])

    assert [selected_frames.state(game) for game in range(3)] == [
        frames.state(game) for game in (1, 0, -1)
    ]
    assert np.unique(selected_frames.entities["game"]).tolist() == [0, 1, 2]
    with pytest.raises(IndexError, match="no game 2"):
        frames.select([2])
    with pytest.raises(IndexError, match="no game -3"):
        frames.state(-3)
