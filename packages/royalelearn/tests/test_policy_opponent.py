import msgspec
import numpy as np
import pytest
import safetensors.torch
import torch

from royalegym import (
    ClashGymEnv,
    EntitySetObsBuilder,
    evaluate,
    make_env,
    play_battle,
)
from royalegym.core.file_io import FileHeader
from royalegym.protocol import NO_COMMAND, DeployStatus
from royalelearn import Learner
from royalelearn.policy.categorical import sample_categorical
from royalelearn.storage import serialization


@pytest.fixture
def trained_learner(make_learner):
    learner = make_learner()
    learner.learn(2000)
    return learner


def test_loaded_policy_plays_like_the_trained_policy(trained_learner):
    loaded_bot = Learner.load_policy(trained_learner.save_dir)
    assert evaluate(loaded_bot, "push", games=6) == evaluate(trained_learner.bot(), "push", games=6)


def test_policy_plays_legally_in_an_env_with_another_obs_builder(trained_learner):
    env = ClashGymEnv(opponent=Learner.load_policy(trained_learner.save_dir))
    env.reset(seed=0)
    statuses = {env.step(0)[-1]["opponent_deploy_status"] for _ in range(80)}
    assert statuses == {NO_COMMAND, DeployStatus.OK}


@pytest.mark.parametrize("greedy", [False, True])
def test_policy_is_callable_with_an_observation(trained_learner, greedy):
    bot = Learner.load_policy(trained_learner.save_dir, greedy)
    env = make_env(obs_builder=EntitySetObsBuilder())
    obs, _ = env.reset(seed=0)
    for _ in range(60):
        action = bot(obs["red"])
        assert obs["red"]["action_mask"][action]
        obs, *_ = env.step({"red": action})


def test_policy_rejects_an_incompatible_env(trained_learner):
    bot = Learner.load_policy(trained_learner.save_dir)
    with pytest.raises(ValueError, match="different list of cards"):
        play_battle(make_env(engine="mock"), bot)
    obs = make_env().reset(seed=0)[0]["blue"]
    with pytest.raises(ValueError, match="reads EntitySetObsBuilder"):
        bot.act(obs, obs["action_mask"], np.random.default_rng())


def test_run_never_overwrites_another_run(make_learner):
    first, second = make_learner(seed=7), make_learner(seed=7)
    assert [learner.save_dir.as_posix() for learner in (first, second)] == [
        "runs/starter-seed7",
        "runs/starter-seed7-2",
    ]
    with pytest.raises(FileExistsError, match="already contains a run"):
        make_learner(save_dir=first.save_dir, resume=False)
    with pytest.raises(FileExistsError, match="already contains a run"):
        second.save(first.save_dir)


def test_keyboard_interrupt_saves_the_trained_weights(make_learner):
    def raise_interrupt(metrics):
        raise KeyboardInterrupt

    learner = make_learner()
    with pytest.raises(KeyboardInterrupt):
        learner.learn(minutes=5, on_update=raise_interrupt)
    saved_bot = Learner.load_policy(learner.save_dir)
    assert saved_bot.metadata.steps == learner.steps > 0
    assert torch.equal(saved_bot.policy.gate.weight, learner.policy.gate.weight)


def test_missing_corrupt_foreign_or_newer_policy_file_is_reported(trained_learner, tmp_path):
    policy_path = trained_learner.save_dir / "bot.safetensors"
    valid_data = policy_path.read_bytes()
    with pytest.raises(FileNotFoundError, match="no policy in"):
        Learner.load_policy(tmp_path / "nowhere")
    for data, expected_message in (
        (valid_data[: len(valid_data) // 2], "corrupt"),
        (b"", "corrupt"),
        (safetensors.torch.save({"x": torch.zeros(1)}), "not a royalelearn bot"),
        (
            valid_data[:200_000] + bytes([valid_data[200_000] ^ 1]) + valid_data[200_001:],
            "checksum",
        ),
        (serialization.encode_tensor_file(FileHeader("royalelearn bot", 9), {}), "version 9"),
    ):
        policy_path.write_bytes(data)
        with pytest.raises(ValueError, match=expected_message):
            Learner.load_policy(trained_learner.save_dir)


@pytest.mark.parametrize(
    ("key_path", "value", "expected_message"),
    [
        ("layout.inputs.cards.tokens", 10**11, "more weights than the file contains"),
        ("layout.inputs.vector.shape", [10**6, 10**6], "more weights than the file contains"),
        ("settings.trunk_width", 4096, "more weights than the file contains"),
        ("layout.grid", [4, 2, 5000], "action parser's grid"),
        ("layout.grid", [0, 32, 18], "action parser's grid"),
        ("layout.grid", [2**31, 1, 18], "action parser's grid"),
        ("layout.card_groups.own_buttons", [16, 2**31], "array 'cards' is declared"),
        ("layout.unit_columns", {}, "corrupt"),
        ("env", {}, "missing required field"),
        (
            "env.obs_builder.class",
            "royalegym.SnapshotStateMutator",
            "is not a subclass of ObsBuilder",
        ),
        ("env.obs_builder.params.max_entities", 10**12, "max_entities"),
        ("env.obs_builder.params.max_entities", {"class": "royalegym.RustEngine"}, "'class'"),
    ],
)
def test_policy_file_with_invalid_metadata_is_rejected(
    make_learner, key_path, value, expected_message
):
    learner = make_learner(n_envs=1)
    metadata = table = msgspec.to_builtins(learner.trainer.metadata)
    *parents, last_key = key_path.split(".")
    for key in parents:
        table = table[key]
    table[last_key] = value
    header = {"format": "royalelearn bot", "version": 1, "identity": metadata}
    policy_path = learner.save_dir / "bot.safetensors"
    policy_path.write_bytes(serialization.encode_tensor_file(header, learner.policy.state_dict()))
    with pytest.raises(ValueError, match=expected_message):
        Learner.load_policy(policy_path)


def test_loading_a_policy_leaves_torch_rng_unchanged(make_learner):
    directory, expected_rng_state = make_learner().save_dir, torch.get_rng_state()
    Learner.load_policy(directory)
    assert torch.equal(expected_rng_state, torch.get_rng_state())


def test_export_directory_is_overwritten_only_by_its_own_learner(make_learner):
    learner = make_learner()
    learner.save("best")
    learner.learn(1)
    learner.save("best")
    learner.bot().save("new/directory")
    for directory in ("best", "new/directory"):
        assert Learner.load_policy(directory).metadata.steps == learner.steps
    with pytest.raises(FileExistsError, match="already contains a bot"):
        make_learner().save("best")
    with pytest.raises(FileExistsError, match="no checkpoint"):
        make_learner(save_dir="best")


def test_different_deck_pairs_get_different_run_directories(make_learner, make_env_factory):
    pairs = [["golem", "giant"], ["swarm", "giant"], ["golem", "giant"]]
    first, other, repeated = (
        make_learner(make_env_factory(deck=pair), resume=True).save_dir for pair in pairs
    )
    assert first == repeated != other


def test_cumsum_rounding_error_never_samples_a_masked_action(monkeypatch):
    original_cumsum = torch.Tensor.cumsum
    monkeypatch.setattr(torch.Tensor, "cumsum", lambda x, dim: original_cumsum(x + 0.01, dim))
    log_probs = torch.tensor([[0.5, 0, 0.5, 0]]).log().expand(2000, -1)
    assert set(sample_categorical(log_probs, np.random.default_rng(0))) == {0, 2}
