"""Tests for recording, saving, loading and verifying traces."""

import json
import pickle
import subprocess
import sys

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from royalegym import (
    ClashGymEnv,
    ClashSelfPlayVecEnv,
    EntitySetObsBuilder,
    EnvFactory,
    MockEngine,
    RandomLegalOpponent,
    ReplayRecorder,
    RustEngine,
    Seating,
    StepLimitCondition,
    TileActionParser,
    Winner,
    load_trace,
    make_env,
    play_battle,
    save_snapshots,
    save_trace,
    verify_trace,
)
from royalegym.core.file_io import encode_versioned
from royalegym.onlooker import Insight
from royalegym.opponents.external_game import ExternalGameAgent, PublicStateTracker
from royalegym.protocol import DeployCommand, MatchSetup, ShuffleMode, tile
from royalegym.replay import (
    CommandLog,
    FrameSequence,
    ReplayMetadata,
    SavingReplayRecorder,
    Trace,
    extract_events,
    find_newest_trace,
)


def record_battle(seed=0, max_steps=None, **kwargs):
    """Plays a random battle and returns its trace and the state after reset and each step."""
    limit = max_steps and StepLimitCondition(max_steps)
    env = make_env(**{"recorder": ReplayRecorder(), "truncation_cond": limit} | kwargs)
    opponent, rng = RandomLegalOpponent(0.7), np.random.default_rng(seed)
    obs, _ = env.reset(seed=seed)
    states = [env.battle_state]
    while env.agents:
        obs, *_ = env.step(
            {
                agent: opponent.act(agent_obs, agent_obs["action_mask"], rng)
                for agent, agent_obs in obs.items()
            }
        )
        states.append(env.battle_state)
    return env.recorder.trace, states


def run_batch(vec_env, step_count):
    vec_env.reset(seed=0)
    seating, rng = Seating(RandomLegalOpponent(0.7), vec_env.games), np.random.default_rng(0)
    for _ in range(step_count):
        vec_env.advance(seating.act(vec_env.games.seats, rng))
    return [env.engine.state_hash() for env in vec_env.envs]


@pytest.fixture(scope="module")
def trace():
    return record_battle(max_steps=80)[0]


@pytest.mark.parametrize(("engine", "seed"), [("rust", 0), ("rust", 1), ("rust", 2), ("mock", 0)])
@pytest.mark.parametrize("name", ["battle.msgpack", "My Battle.JSON"])
def test_saved_trace_reproduces_every_tick(engine, seed, name, tmp_path):
    trace, states = record_battle(seed, max_steps=70, engine=engine, deck="random")
    loaded = load_trace(save_trace(trace, tmp_path / "new directory" / name))
    assert loaded == trace
    assert loaded.frames.ticks == list(range(states[-1].tick + 1))
    assert [loaded.frames[state.tick] for state in states] == states
    assert [play for frame in loaded.frames for play in frame.plays] == [
        play for state in states for play in state.plays
    ]
    assert verify_trace(loaded, RustEngine() if engine == "rust" else MockEngine()) == []


def test_frames_equal_env_states_when_frame_every_tick_is_false():
    trace, states = record_battle(recorder=ReplayRecorder(frame_every_tick=False))
    assert list(trace.frames) == states
    assert trace.result.winner == states[-1].winner != Winner.NONE
    assert verify_trace(trace) == []


def test_three_minute_trace_is_under_400_kb(tmp_path):
    traces = (record_battle(seed)[0] for seed in range(20))
    trace = next(trace for trace in traces if trace.result.ticks >= 3600)
    assert save_trace(trace, tmp_path / "a.msgpack").stat().st_size < 400_000


def test_recording_starts_at_the_tick_of_the_restored_snapshot():
    env = make_env(recorder=ReplayRecorder())
    env.reset(seed=0)
    for _ in range(30):
        env.step({})
    env.reset(options={"snapshot": env.snapshot()})
    env.step({})
    assert env.recorder.trace.frames.ticks == list(range(300, 311))
    assert env.recorder.trace.result.winner == Winner.NONE


def test_play_battle_save_to_preserves_the_env_recorder(tmp_path):
    env = make_env(recorder=(env_recorder := ReplayRecorder()))
    battle = play_battle(env, "push", "noop", save_to=tmp_path / "a.msgpack")
    assert tuple(load_trace(battle.path).result) == battle[:3]
    assert load_trace(battle.path).steps == env_recorder.trace.steps
    assert env.recorder is env_recorder
    assert play_battle(env, "push", "noop").path is None


def test_recorder_assigned_mid_episode_starts_at_next_reset():
    env = ClashGymEnv()
    env.reset(seed=0)
    env.parallel.recorder = recorder = ReplayRecorder()
    env.step(0)
    assert recorder.trace is None
    env.reset(seed=0)
    env.step(0)
    assert len(recorder.trace.steps) == 1


def test_invalid_recorder_raises_type_error():
    with pytest.raises(TypeError, match=r"recorder is 'replays'.*ReplayRecorder"):
        make_env(recorder="replays")


def test_shared_recorder_separates_games_and_does_not_change_them():
    traces = []
    shared_recorder = ReplayRecorder(on_finish=traces.append)

    def make_vec_env(recorder):
        limit = StepLimitCondition(40)
        return ClashSelfPlayVecEnv(3, lambda: make_env(truncation_cond=limit, recorder=recorder))

    assert run_batch(make_vec_env(shared_recorder), 100) == run_batch(make_vec_env(None), 100)
    assert [len(trace.steps) for trace in traces] == [40] * 6
    assert len({trace.steps[-1].hash for trace in traces}) == 6
    assert [verify_trace(trace) for trace in traces] == [[]] * 6


def test_trace_frames_are_computed_lazily():
    class StepCountingEngine(RustEngine):
        step_count = 0

        def step(self, commands, ticks):
            StepCountingEngine.step_count += 1
            return super().step(commands, ticks)

    trace, _ = record_battle(max_steps=20, engine=StepCountingEngine())
    assert StepCountingEngine.step_count == 20
    assert len(trace.frames) == 201


def test_stepping_engine_outside_env_warns_when_frames_are_read():
    env = make_env(recorder=ReplayRecorder())
    env.reset(seed=0)
    env.engine.step([], 5)
    env.step({})
    with pytest.warns(RuntimeWarning, match="differs from the battle as it was played"):
        assert len(env.recorder.trace.frames) == 11


def make_altered_frames(trace, tick):
    """Returns the recorded states with 1 hp added to the first troop at `tick`, and its row."""
    tables = {name: table.copy() for name, table in trace.frames.tables.items()}
    units = tables["entities"]
    row = np.flatnonzero((units["game"] == tick) & (units["tower_slot"] < 0))[0]
    units["hp"][row] += 1
    return FrameSequence(tables, trace.frames.buff_names), units[row]


def test_verify_trace_reports_first_field_mismatch(trace):
    frames, unit = make_altered_frames(trace, 400)
    (line,) = verify_trace(Trace(trace.header, trace.steps, frames))
    assert line.startswith("Tick 400: ")
    assert trace.header.legend.get_card(unit["card_id"]).title in line
    assert f"hp {unit['hp'] - 1}, recorded as {unit['hp']}" in line


def test_verify_trace_reports_first_step_with_hash_mismatch(trace):
    first_play_index = next(index for index, step in enumerate(trace.steps) if step.commands)
    steps = [
        replace(step, commands=()) if index == first_play_index else step
        for index, step in enumerate(trace.steps)
    ]
    differences = verify_trace(Trace(trace.header, steps, trace.frames))
    assert differences[0].startswith(f"Tick {10 * first_play_index + 1}: ")
    assert differences[1].startswith(
        f"Step {first_play_index}, from tick {10 * first_play_index}: "
    )


def test_verify_trace_reports_digest_mismatch_only_when_replay_differs(trace):
    header = replace(trace.header, rules_digest="old rules", build_digest="old build")
    assert verify_trace(Trace(header, trace.steps, trace.frames)) == []
    rules_line, build_line, _ = verify_trace(
        Trace(header, trace.steps, make_altered_frames(trace, 400)[0])
    )
    assert rules_line.startswith("The rules differ: recorded with old rules")
    assert build_line.startswith("The engine build differs: recorded with old build")


def test_verify_trace_reports_engine_mismatch_and_preserves_engine_state(trace):
    engine = MockEngine()
    initial_hash = engine.state_hash()
    differences = verify_trace(trace, engine)
    assert differences[0].startswith("The engine differs")
    assert differences[-1].startswith("This engine cannot replay the trace")
    assert engine.state_hash() == initial_hash


def save_edited_trace(trace, output_directory, edit_data):
    path = save_trace(trace, output_directory / "a.json")
    edit_data(data := json.loads(path.read_text()))
    path.write_bytes(encode_versioned(data, msgspec.json))
    return path


def test_load_trace_accepts_different_rules_and_columns(trace, tmp_path):
    def edit_data(data):
        data["header"] |= {"start": "", "rules_digest": "other"}
        data["header"]["legend"]["cards"][0][1] = "Old Knight"
        table = data["frames"]["tables"]["entities"]
        table["columns"] = [table["columns"][0], ["unknown_column", 2], *table["columns"][1:-1]]
        table["rows"] = [[row[0], 7, 7, *row[1:-1]] for row in table["rows"]]

    loaded = load_trace(save_edited_trace(trace, tmp_path, edit_data))
    assert loaded.header.legend.get_card(0).title == "Old Knight"
    assert [(entity.x, entity.hp) for entity in loaded.frames[-1].entities] == [
        (entity.x, entity.hp) for entity in trace.frames[-1].entities
    ]


@pytest.mark.parametrize(
    ("edit_data", "message"),
    [
        (lambda data: data.update(version=99), "has version 99"),
        (lambda data: data["frames"]["tables"].pop("players"), "no players table"),
        (lambda data: data["frames"]["tables"]["entities"]["rows"][3].__setitem__(2, 5), "team 5"),
        (
            lambda data: data["frames"]["tables"]["games"]["rows"][3].__setitem__(1, 0),
            "increasing tick order",
        ),
        (
            lambda data: data["frames"]["tables"]["games"]["rows"][3].__setitem__(1, 2**40),
            "corrupt",
        ),
        (lambda data: data["frames"]["tables"]["players"]["rows"].pop(), "players table"),
        (lambda data: data["header"]["legend"]["arena"].update(tiles_x=5), "grid"),
        (lambda data: data["steps"][0].__setitem__(1, 99_999), "over the limit"),
        (
            lambda data: data["steps"][0][0].append({"team": -7, "hand_slot": 0, "x": 0, "y": 0}),
            "invalid team -7",
        ),
    ],
)
def test_load_trace_rejects_invalid_contents(edit_data, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        load_trace(save_edited_trace(record_battle(max_steps=2)[0], tmp_path, edit_data))


def test_truncated_or_non_trace_file_raises_one_line_error_with_path(trace, tmp_path):
    path = tmp_path / "a.msgpack"
    valid_data = save_trace(trace, path).read_bytes()
    other_formats = [b"", b"\x89PNG\r\n", b"{}", msgspec.msgpack.encode([1]), pickle.dumps(trace)]
    other_formats.append(save_snapshots(path, [b""]).read_bytes())
    for data in (
        *other_formats,
        *(valid_data[:length] for length in range(1, len(valid_data), 997)),
    ):
        path.write_bytes(data)
        with pytest.raises(ValueError, match=r"^\S+a\.msgpack is [^\n]*royalegym trace[^\n]*$"):
            load_trace(path)


def test_events_match_entity_spawns_deaths_and_plays(trace):
    events, frames = extract_events(trace.frames, trace.header.legend), trace.frames
    alive_uids = {entity.uid for entity in frames[0].entities}
    alive_uids |= {event.uid for event in events if event.kind == "spawn"}
    alive_uids -= {event.uid for event in events if event.kind == "death"}
    assert alive_uids == {entity.uid for entity in frames[-1].entities}
    play_event_count = sum(event.kind == "play" for event in events)
    assert play_event_count == sum(len(step.commands) for step in trace.steps) > 0


@pytest.mark.parametrize("spell", ["Zap", "Fireball"])
def test_spell_produces_one_blast_event_at_its_target(spell):
    deck = [spell, "Knight", "Archers", "Giant", "Minions", "Cannon", "Musketeer", "Wizard"]
    engine = RustEngine()
    engine.reset(0, MatchSetup(deck, ShuffleMode.NONE, start_tick=100))
    command_log = CommandLog(engine)
    command_log.run_step([DeployCommand(0, 0, *tile(9, 20))], 100)
    events = extract_events(Trace.of(command_log).frames, ReplayMetadata.from_engine(engine))
    assert [(event.x, event.y) for event in events if event.kind == "blast"] == [tile(9, 20)]


def test_saving_recorder_deletes_only_its_own_oldest_files(tmp_path):
    (tmp_path / "unrelated.msgpack").write_text("not a replay")
    recorder_spec = (SavingReplayRecorder, {"out_dir": str(tmp_path), "every": 2, "keep": 2})
    factory = EnvFactory(
        recorder=recorder_spec, truncation_cond=(StepLimitCondition, {"max_steps": 3})
    )
    vec_env = ClashSelfPlayVecEnv(2, pickle.loads(pickle.dumps(factory)))
    run_batch(vec_env, 3 * 7)
    saved_paths = [path for env in vec_env.envs for path in env.recorder.paths]
    assert [path.name.split("-")[2] for path in saved_paths] == ["000004", "000006"] * 2
    assert set(tmp_path.iterdir()) == {*saved_paths, tmp_path / "unrelated.msgpack"}
    assert find_newest_trace(tmp_path) in saved_paths


@pytest.mark.parametrize("name", ["Ma Bataille é.JSON", "battle.trace"])
def test_find_newest_trace_identifies_traces_by_content(name, trace, tmp_path):
    path = save_trace(trace, tmp_path / name)
    save_trace(trace, tmp_path / ".draft.part")
    (tmp_path / "errors.log").write_text("a.msgpack is a damaged royalegym trace")
    assert find_newest_trace(tmp_path) == path


def test_concurrent_writers_never_expose_partial_trace_files(tmp_path):
    script = (
        "import sys, royalegym as g, royalegym.replay as r\n"
        "env = g.make_env(recorder=r.SavingReplayRecorder(sys.argv[1], every=1, keep=9))\n"
        "for seed in range(4): g.play_battle(env, 'push', 'noop', seed)"
    )
    writers = [subprocess.Popen([sys.executable, "-c", script, tmp_path]) for _ in range(2)]
    winners_by_path = {}
    while True:
        is_done = None not in [writer.poll() for writer in writers]
        winners_by_path |= {
            path: load_trace(path).result.winner
            for path in tmp_path.glob("*.msgpack")
            if path not in winners_by_path
        }
        if is_done:
            break
    assert list(winners_by_path.values()) == [Winner.BLUE] * 8


def test_saving_recorder_rejects_unusable_directory_at_construction(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match=r"Replays cannot be saved in .*file"):
        SavingReplayRecorder(tmp_path / "file" / "replays")


def test_failed_save_warns_and_the_battle_completes(tmp_path):
    env = make_env(recorder=SavingReplayRecorder(tmp_path / "replays", every=1))
    (tmp_path / "replays").rmdir()
    (tmp_path / "replays").touch()
    with pytest.warns(RuntimeWarning, match="A replay was not saved"):
        assert play_battle(env, "push", "noop").winner == Winner.BLUE


def test_external_game_agent_observations_match_env_observations():
    class ObservationEchoOpponent(RandomLegalOpponent):
        obs_builder = EntitySetObsBuilder()
        action_parser = TileActionParser(ability_buttons=True)

        def explain(self, obs):
            return Insight(obs, 0)

    env = make_env(obs_builder=EntitySetObsBuilder(), recorder=ReplayRecorder(), deck="random")
    opponent, rng = ObservationEchoOpponent(0.7), np.random.default_rng(0)
    env_observations = [env.reset(seed=3)[0]]
    for _ in range(100):
        actions = {
            agent: opponent.act(agent_obs, agent_obs["action_mask"], rng)
            for agent, agent_obs in env_observations[-1].items()
        }
        env_observations.append(env.step(actions)[0])

    frames, engine = env.recorder.trace.frames, RustEngine()
    tracker, external_agent = (
        PublicStateTracker(engine, frames[0]),
        ExternalGameAgent(opponent, 1, engine),
    )
    for state in frames[1:]:
        tracker.add_state(state)
        if state.tick % external_agent.decision_ticks == 0:
            obs = external_agent.explain(tracker.get_frames()).plays
            np.testing.assert_equal(obs, env_observations[state.tick // 10]["red"])
