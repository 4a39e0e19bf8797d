"""Tests for ViserPublisher, which streams battles to a viewer over UDP."""

import pickle
import select
import socket

import numpy as np
import pytest

from royalegym import (
    ClashSelfPlayVecEnv,
    EnvFactory,
    ReplayRecorder,
    RustEngine,
    StepLimitCondition,
    make_env,
    make_gym_vec_env,
    play_battle,
    viser,
)
from royalegym.replay import FrameSequence
from royalegym.viser import ViserPublisher, messages


class FakeClock:
    time_s, read_count = 100.0, 0

    def __call__(self):
        self.read_count += 1
        return self.time_s


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    monkeypatch.delenv("ROYALEVISER", raising=False)
    monkeypatch.setattr(viser.publisher, "monotonic", clock := FakeClock())
    return clock


@pytest.fixture
def publisher():
    with ViserPublisher(port=0, run="my run") as publisher:
        yield publisher


class FakeViewer:
    def __init__(self, udp_socket, publisher):
        self.socket, self.publisher = udp_socket, publisher
        self.messages, self.datagram_sizes = [], []
        udp_socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, messages.SOCKET_BUFFER_BYTES)
        udp_socket.connect(publisher.address)
        udp_socket.settimeout(5)

    def send(self, data):
        self.socket.send(data)
        select.select([self.publisher._socket], [], [], 5)

    def send_heartbeat(self, wants_battle=True):
        self.send(messages.encode_message(messages.Heartbeat(wants_battle)))

    def receive_battles(self):
        """Receives all pending datagrams and returns one `{tick: state}` dict per battle."""
        while len(self.messages) < self.publisher.sent:
            self.datagram_sizes.append(len(data := self.socket.recv(messages.MAX_DATAGRAM)))
            self.messages.append(messages.decode_message(data, messages.Message))
        battles = {}
        for chunk in filter(None, (message.chunk for message in self.messages)):
            frames = FrameSequence.unpack(chunk.frames)
            battles.setdefault(chunk.battle, {}).update(zip(frames.ticks, frames, strict=True))
        return list(battles.values())


@pytest.fixture
def viewer(publisher):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp_socket:
        yield FakeViewer(udp_socket, publisher)


def make_short_env(publisher, max_steps=30, **kwargs):
    limit = StepLimitCondition(max_steps)
    return make_env(viser=publisher, recorder=ReplayRecorder(), truncation_cond=limit, **kwargs)


def test_step_without_viewer_only_reads_the_clock_once(publisher, clock, monkeypatch):
    env = make_env(viser=publisher)
    env.reset(seed=0)
    env.step({})
    for name in ("_poll_heartbeats", "_serve_viewers"):
        monkeypatch.setattr(publisher, name, None)
    for name in ("save_state", "state_hash"):
        monkeypatch.setattr(RustEngine, name, None)
    initial_read_count = clock.read_count
    env.reset(seed=1)
    for _ in range(50):
        env.step({})
    assert (clock.read_count - initial_read_count, publisher.sent) == (50, 0)
    monkeypatch.undo()


@pytest.mark.parametrize("engine", ["rust", "mock"])
def test_viewer_receives_every_tick(engine, publisher, viewer):
    viewer.send_heartbeat()
    assert publisher.wait_for_viewer(5)
    play_battle(env := make_short_env(publisher, 50, engine=engine), "random", "random")
    (battle,) = viewer.receive_battles()
    assert list(battle.values()) == list(env.recorder.trace.frames)
    assert {message.run for message in viewer.messages} == {"my run"}
    assert (
        messages.unpack_metadata(viewer.messages[-1].chunk.legend)
        == env.recorder.trace.header.legend
    )


def test_publisher_skips_battles_until_viewer_requests_the_next(publisher, viewer):
    viewer.send_heartbeat()
    assert publisher.attached
    env = make_short_env(publisher)
    for seed in range(5):
        play_battle(env, "random", "random", seed)
    assert len(viewer.receive_battles()) == 1
    viewer.send_heartbeat()
    play_battle(env, "random", "random", seed=5)
    _, newest_battle = viewer.receive_battles()
    assert list(newest_battle.values()) == list(env.recorder.trace.frames)


def test_viewer_is_disconnected_after_heartbeat_timeout(publisher, viewer, clock):
    viewer.send_heartbeat()
    assert publisher.attached
    clock.time_s += viser.ATTACH_TIMEOUT_S + 0.1
    assert not publisher.attached
    play_battle(make_short_env(publisher), "random", "random")
    assert viewer.receive_battles() == []


def test_malformed_datagrams_are_counted_and_attach_no_viewer(publisher, viewer):
    heartbeat = messages.encode_message(messages.Heartbeat(True))
    malformed_datagrams = [
        b"",
        b"hello",
        heartbeat[:-1],
        heartbeat + b"x",
        heartbeat[:5] + b"\x91" * 5000,
    ]
    for data in malformed_datagrams:
        viewer.send(data)
        assert not publisher.attached
    assert (publisher.junk, publisher.sent) == (len(malformed_datagrams), 0)


def test_frames_exceeding_datagram_size_are_split(publisher, viewer, monkeypatch):
    monkeypatch.setattr(viser.publisher, "MAX_DATAGRAM", 6000)
    viewer.send_heartbeat()
    assert publisher.attached
    play_battle(env := make_short_env(publisher, 60), "random", "random")
    (battle,) = viewer.receive_battles()
    assert list(battle.values()) == list(env.recorder.trace.frames)
    assert max(viewer.datagram_sizes) <= 6000
    assert (publisher.dropped, publisher.sent > 4) == (0, True)


def test_frame_larger_than_max_datagram_is_counted_as_dropped(publisher, viewer, monkeypatch):
    viewer.send_heartbeat()
    assert publisher.attached
    monkeypatch.setattr(viser.publisher, "MAX_DATAGRAM", 500)
    play_battle(make_short_env(publisher, 1), "noop", "noop")
    assert (viewer.receive_battles(), publisher.dropped) == ([], 10)


def test_publish_sends_states_without_an_env(publisher, viewer, clock):
    engine = RustEngine()
    initial_state = engine.state()
    assert not publisher.publish(initial_state, engine.cards(), engine.arena())
    viewer.send_heartbeat()
    clock.time_s += 1
    engine.step([], 7)
    for state in (initial_state, engine.state(), initial_state):
        assert publisher.publish(state, engine.cards(), engine.arena())
    assert viewer.receive_battles() == [{0: initial_state, 7: engine.state()}, {0: initial_state}]


def test_new_viewer_receives_latest_status_metrics(publisher, viewer):
    publisher.publish_status({"elo": np.float32(1200), "kl": 1})
    publisher.publish_status({"kl": 0.5})
    viewer.send_heartbeat()
    assert publisher.attached
    viewer.receive_battles()
    assert [message.status for message in viewer.messages] == [{"elo": 1200, "kl": 0.5}]


def test_only_first_game_of_a_batch_publishes(publisher, viewer):
    viewer.send_heartbeat()
    assert publisher.attached
    vec_env = ClashSelfPlayVecEnv(3, lambda: make_short_env(publisher, 5, deck="random"))
    vec_env.reset(seed=0)
    for _ in range(5):
        vec_env.step(np.zeros(6, int))
    assert list(viewer.receive_battles()[0].values()) == list(vec_env.envs[0].recorder.trace.frames)
    assert [env.viser for env in vec_env.envs] == [publisher, None, None]
    gym_vec_env = make_gym_vec_env(2, viser=publisher)
    assert [env.parallel.viser for env in gym_vec_env.envs] == [publisher, None]


def test_port_conflict_is_reported_once_with_the_fallback_address(publisher, capsys):
    with ViserPublisher(*publisher.address) as second, ViserPublisher(*publisher.address) as third:
        assert len({publisher.address, second.address, third.address}) == 3
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("{}:{} is busy".format(*publisher.address))
    assert line.endswith("--stream {}:{}".format(*second.address))


def test_environment_variable_enables_vec_env_publisher_until_close(monkeypatch):
    monkeypatch.setenv("ROYALEVISER", " 127.0.0.1:0 ")
    monkeypatch.setenv("ROYALEVISER_RUN", "night")
    assert make_env().viser is None
    assert ClashSelfPlayVecEnv(1, viser=None).viser is None
    vec_env = ClashSelfPlayVecEnv(2)
    assert (vec_env.viser.run, vec_env.viser.address[0]) == ("night", "127.0.0.1")
    vec_env.close()
    with ViserPublisher(*vec_env.viser.address) as new_publisher:
        assert new_publisher.address == vec_env.viser.address


@pytest.mark.parametrize("value", ["", "0", "Off"])
def test_false_environment_variable_disables_publishing(value, monkeypatch):
    monkeypatch.setenv("ROYALEVISER", value)
    assert ViserPublisher.from_env() is None


@pytest.mark.parametrize("value", ["1", "TRUE"])
def test_true_environment_variable_selects_default_address(value, monkeypatch):
    monkeypatch.setenv("ROYALEVISER", value)
    monkeypatch.setattr(viser.publisher, "PORT", 0)
    with ViserPublisher.from_env() as publisher:
        assert publisher.address[0] == "127.0.0.1"


@pytest.mark.parametrize("value", ["localhost", "127.0.0.1:99999", "127.0.0.1:-1"])
def test_invalid_environment_variable_error_names_the_variable(value, monkeypatch):
    monkeypatch.setenv("ROYALEVISER", value)
    with pytest.raises(ValueError, match=r"ROYALEVISER is .* must be HOST:PORT"):
        ViserPublisher.from_env()


def test_env_runs_after_publisher_is_closed_or_pickled(publisher, viewer):
    viewer.send_heartbeat()
    assert publisher.attached
    pickled_factory = pickle.dumps(EnvFactory(viser=publisher))
    env = make_short_env(publisher)
    publisher.close()
    assert play_battle(env, "noop", "noop").ticks == 300
    assert not publisher.attached
    with pickle.loads(pickled_factory)().viser as restored_publisher:
        assert restored_publisher.address == publisher.address
