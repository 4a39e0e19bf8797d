import socket

import numpy as np
import pytest

from royalegym import load_trace, verify_trace
from royalegym.plugins import find_opponent
from royalegym.replay import find_newest_trace
from royalegym.viser import messages
from royalelearn.policy.batch import ObservationBatch, get_position_masks


def test_short_run_saves_a_replay(make_learner):
    learner = make_learner()
    learner.learn(2000)
    trace = load_trace(find_newest_trace(learner.save_dir))
    assert (trace.header.run, verify_trace(trace)) == (learner.save_dir.name, [])
    assert any(step.commands for step in trace.steps)


def test_streaming_sends_battles_and_metrics_without_changing_training(make_learner):
    streamed, unstreamed = make_learner(), make_learner()
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as viewer:
        viewer.settimeout(30)
        viewer.sendto(messages.encode_message(messages.Heartbeat(True)), streamed.viser.address)
        assert streamed.viser.wait_for_viewer(30)
        received_messages = []

        def receive_messages(metrics):
            while len(received_messages) < streamed.viser.sent:
                received_messages.append(
                    messages.decode_message(viewer.recv(messages.MAX_DATAGRAM), messages.Message)
                )

        streamed.learn(20_000, on_update=receive_messages)
    assert {message.run for message in received_messages} == {streamed.save_dir.name}
    assert any(message.chunk for message in received_messages)
    assert max(message.status["steps"] for message in received_messages if message.status) > 0
    unstreamed.learn(20_000)
    for name, weights in streamed.policy.state_dict().items():
        assert weights.equal(unstreamed.policy.state_dict()[name])


def test_find_opponent_accepts_a_run_directory_or_a_run_name(make_learner):
    run_directory = make_learner().save_dir
    for name in (str(run_directory), run_directory.name):
        bot = find_opponent(name)
        assert (bot.decision_ms, len(bot.deck)) == (500, 8)
    with pytest.raises(ValueError, match=r"no opponent named 'nobody'.*path of a run directory"):
        find_opponent("nobody")


def test_explain_returns_the_sampling_probabilities(make_learner):
    learner = make_learner()
    bot, env = learner.bot(), learner.build_env()
    obs, _ = env.reset(seed=0)
    assert bot.explain(obs["red"]).plays.sum() == 0
    for _ in range(10):
        obs, *_ = env.step({})
    explanation, policy_spec = bot.explain(obs["red"]), bot.policy.spec
    assert (
        (explanation.plays.ravel() > 0)
        == obs["red"]["action_mask"][1 : policy_spec.first_ability_action]
    ).all()

    batched_obs = {key: value[None].repeat(200, axis=0) for key, value in obs["red"].items()}
    rng = np.random.default_rng(0)
    actions = bot.policy.sample_actions(
        ObservationBatch.from_observations(batched_obs, policy_spec),
        get_position_masks(batched_obs, policy_spec),
        rng,
    )
    play_actions = actions.take(np.flatnonzero(actions.action_type == 0))
    probabilities = explanation.plays.reshape(4, -1)[play_actions.slot, play_actions.position]
    assert len(probabilities) > 10
    np.testing.assert_allclose(probabilities, np.exp(play_actions.log_prob), rtol=1e-4)
    assert explanation.value == pytest.approx(actions.value[0], abs=1e-5)


def test_resumed_run_deletes_only_its_recorded_replays(make_learner, monkeypatch):
    monkeypatch.setattr("royalelearn.monitoring.viewer_stream._MAX_REPLAY_COUNT", 1)
    learner = make_learner()
    learner.learn(1)
    recorded_path = find_newest_trace(learner.save_dir)
    user_path = recorded_path.copy(recorded_path.with_name("2026-12-01 best.msgpack"))
    make_learner(save_dir=learner.save_dir).learn(learner.steps + 1)
    assert (recorded_path.exists(), user_path.exists()) == (False, True)
    assert len(list(recorded_path.parent.iterdir())) == 2
