import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from royalegym import (
    ClashSelfPlayVecEnv,
    RandomLegalOpponent,
    ReplayRecorder,
    Seating,
    make_env,
)
from royalegym.viser import ViserPublisher, messages
from royaleviser.app.viewer import RESULT_DISPLAY_SECONDS, Viewer
from royaleviser.cli import main
from royaleviser.model.timeline import Timeline
from royaleviser.sources.stream import StreamSource


def iterate_state_hashes(env):
    """Plays one battle lazily, and yields the engine's state hash after each step."""
    opponent, rng = RandomLegalOpponent(0.7), np.random.default_rng(0)
    obs, _ = env.reset(seed=0)
    while env.agents:
        obs, *_ = env.step(
            {
                agent: opponent.act(agent_obs, agent_obs["action_mask"], rng)
                for agent, agent_obs in obs.items()
            }
        )
        yield env.engine.state_hash()


def test_killing_and_reattaching_a_viewer_does_not_change_the_battle(wait_until):
    expected_hashes = list(iterate_state_hashes(make_env()))
    with ViserPublisher(port=0) as publisher:
        hash_iterator = iterate_state_hashes(env := make_env(viser=publisher))
        actual_hashes = [next(hash_iterator) for _ in range(40)]
        command = [sys.executable, "-m", "royaleviser", "--scale", "8", "--stream"]
        command.append("{}:{}".format(*publisher.address))

        with subprocess.Popen(command) as viewer_process:
            try:
                assert publisher.wait_for_viewer(30)
                initial_sent_count = publisher.sent
                while publisher.sent == initial_sent_count:
                    time.sleep(0.03)
                    actual_hashes.append(next(hash_iterator))
            finally:
                viewer_process.kill()
        actual_hashes += [next(hash_iterator) for _ in range(40)]

        with StreamSource(publisher.address) as stream:
            wait_until(lambda: publisher.attached and stream.received_count)
            actual_hashes += hash_iterator
            wait_until(stream.load_next_battle)
            wait_until(lambda: stream.timeline.states[-1].game_over)
        assert actual_hashes == expected_hashes
        assert stream.timeline.states[-1] == env.battle_state
        assert stream.timeline.ticks == list(
            range(stream.timeline.ticks[0], env.battle_state.tick + 1)
        )
        assert stream.timeline.ticks[0] > 400
        assert (stream.invalid_count, stream.late_count, stream.lost_count) == (0, 0, 0)


def test_stream_preserves_forms_abilities_and_tower_troops(wait_until):
    deck = "Hero Knight, Evo Skeletons, Evo Bats, Ice Spirit, Goblins, Bomber, Zap, Log, Cannoneer"
    with ViserPublisher(port=0) as publisher, StreamSource(publisher.address) as stream:
        assert publisher.wait_for_viewer(30)
        env = make_env(deck=deck, viser=publisher, recorder=ReplayRecorder())
        list(iterate_state_hashes(env))
        wait_until(stream.load_next_battle)
        wait_until(lambda: stream.timeline.states[-1].game_over)
    timeline, recorded_timeline = stream.timeline, Timeline.from_trace(env.recorder.trace)
    assert (timeline.states, timeline.events) == (
        recorded_timeline.states,
        recorded_timeline.events,
    )
    assert {("play", 1), ("play", 2), ("press", 2)} <= {(e.kind, e.form) for e in timeline.events}
    assert (
        timeline.metadata.get_tower_troop_title(timeline.states[0].players[1].tower_troop)
        == "Cannoneer"
    )


def test_fast_run_is_displayed_as_complete_battles_at_game_speed(wait_until):
    with ViserPublisher(port=0, run="fast") as publisher, StreamSource(publisher.address) as stream:
        assert publisher.wait_for_viewer(30)
        viewer, vec_env = Viewer(stream), ClashSelfPlayVecEnv(2, viser=publisher)
        opponent_runner, rng = (
            Seating(RandomLegalOpponent(0.7), vec_env.games),
            np.random.default_rng(0),
        )
        vec_env.reset(seed=0)

        def run_one_battle():
            ordinal = vec_env.episode_ordinals[0]
            while vec_env.episode_ordinals[0] == ordinal:
                vec_env.advance(opponent_runner.act(vec_env.games.seats, rng))
            return True

        for _ in range(3):
            run_one_battle()
        publisher.publish_status({"kl": 0.25})
        wait_until(lambda: stream.metrics.series == {"kl": [0.25]})
        viewer.advance(0)
        first_timeline = stream.timeline
        viewer.advance(1)
        assert (viewer.time, first_timeline.title, first_timeline.states[-1].game_over) == (
            20,
            "fast",
            True,
        )
        assert first_timeline.ticks == list(range(len(first_timeline.ticks)))

        viewer.seek(first_timeline.ticks[-1] - 40)
        viewer.advance(1)
        received_count = stream.received_count
        wait_until(lambda: run_one_battle() and stream.received_count > received_count)
        viewer.advance(0.5)
        assert stream.timeline is first_timeline
        viewer.advance(RESULT_DISPLAY_SECONDS + 1)
        assert (stream.timeline is first_timeline, viewer.time) == (False, 0)


@pytest.fixture
def fake_publisher():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp_socket:
        udp_socket.bind(("127.0.0.1", 0))
        udp_socket.settimeout(30)
        yield udp_socket


def test_invalid_truncated_and_out_of_order_datagrams_are_counted_and_dropped(
    fake_publisher, trace, wait_until, make_viewer_driver
):
    metadata = messages.pack_metadata(trace.header.legend)

    def encode_datagram(sequence_number, metadata=metadata):
        frames = trace.frames.get_range(
            100 * sequence_number - 100, 100 * sequence_number + 1
        ).pack()
        return messages.encode_message(
            messages.Message(7, sequence_number, "a\0<b>", messages.FrameChunk(1, metadata, frames))
        )

    invalid_datagrams = [
        b"",
        b"junk",
        np.random.default_rng(0).bytes(9000),
        encode_datagram(2, metadata[:-5]),
    ]
    invalid_datagrams += [encode_datagram(2)[:end] for end in (3, 40, 3000, -1)]
    with StreamSource(fake_publisher.getsockname()) as stream:
        _, viewer_address = fake_publisher.recvfrom(100)
        for data in (
            encode_datagram(1),
            *invalid_datagrams,
            encode_datagram(2),
            encode_datagram(4),
            encode_datagram(3),
            encode_datagram(4),
        ):
            fake_publisher.sendto(data, viewer_address)
        wait_until(lambda: stream.late_count == 2)
    assert (stream.received_count, stream.invalid_count, stream.lost_count) == (
        3,
        len(invalid_datagrams),
        1,
    )
    assert stream.get_status_text().endswith(f"{len(invalid_datagrams)} invalid, 2 late, 1 lost")
    driver = make_viewer_driver(stream)
    driver.viewer.advance(0)
    assert stream.timeline.ticks == [*range(201), *range(300, 401)]
    assert stream.timeline.states[-1] == trace.frames[400]
    driver.viewer.seek(250)
    assert driver.render_pixels()


def test_metrics_can_come_from_a_second_publisher(fake_publisher, wait_until):
    with ViserPublisher(port=0) as metrics_publisher:
        metrics_publisher.publish_status({"elo": 1250, "kl": float("nan")})
        with StreamSource(fake_publisher.getsockname(), metrics_publisher.address) as stream:
            wait_until(
                lambda: metrics_publisher.attached and stream.metrics.series == {"elo": [1250]}
            )


def test_viewer_without_frames_sends_a_heartbeat_and_saves_a_screenshot(fake_publisher):
    address = "{}:{}".format(*fake_publisher.getsockname())
    main(["--stream", address, "--seconds", "0.1", "--shot", "a.png"])
    assert messages.decode_message(fake_publisher.recv(100), messages.Heartbeat).wants_battle
    assert Path("a.png").exists()
