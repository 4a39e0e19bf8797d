"""The effect of each `Settings` field on training."""

import numpy as np
import pytest
import torch

import royalegym as rg
from royalelearn import Learner
from royalelearn.policy.spec import PolicySpec
from royalelearn.rewards import MaterialPotential
from royalelearn.settings import Settings
from royalelearn.training.device import HardwareConfig
from royalelearn.training.muon import Muon


def test_learner_accepts_every_documented_setting():
    learner = Learner(
        rg.make_env, n_envs=2, device="cpu", threads=1, save_dir="runs/royalelearn", resume=True,
        opponent="random", timestep_limit=600, checkpoint_every=50_000, n_checkpoints_to_keep=3,
        seed=None, trunk_channels=8, trunk_blocks=2, critic_hidden=64, steps_per_update=64,
        ppo_batch_size=32, ppo_minibatch_size=8, ppo_epochs=3, policy_lr=2e-4, critic_lr=2e-4,
        ppo_clip_range=0.2, gae_lambda=0.99, standardize_returns=True, ppo_ent_coef=0.01,
        gae_gamma=0.997, viser=False, log_to_wandb=False, verbose=False,
    )  # fmt: skip
    learner.learn()
    assert 600 <= learner.steps < 1200
    learner.save("copy")
    obs = Learner.load_env("copy").reset(seed=0)[0]["blue"]
    assert obs["action_mask"][Learner.load_policy("copy", greedy=False)(obs)]


def test_shorthand_sets_its_settings_and_rejects_conflicts():
    bonuses = dict.fromkeys(("gate_entropy", "card_variety", "tile_entropy"), 0.5)
    assert Settings.of(steps_per_update=9, ppo_ent_coef=0.5) == Settings(
        rows_per_update=9, **bonuses
    )
    with pytest.raises(ValueError, match="ppo_ent_coef sets tile_entropy, which is given too"):
        Settings.of(ppo_ent_coef=0.5, tile_entropy=0)


def test_accumulated_minibatch_gradients_match_the_full_batch(make_learner, flatten_weights):
    def compute_weight_change(**sizes):
        # The coefficients `card_variety` and `tile_entropy` are 0, because their losses average
        # over each minibatch's card plays, and so differ between minibatches and the full batch.
        learner = make_learner(card_variety=0, tile_entropy=0, optimiser="adam", **sizes)
        initial_weights = flatten_weights(learner)
        learner.trainer.run_update(0)
        return (flatten_weights(learner) - initial_weights).detach()

    full_batch_change = compute_weight_change(ppo_minibatch_size=256)
    accumulated_error = (
        compute_weight_change(ppo_batch_size=256, ppo_minibatch_size=64) - full_batch_change
    )
    unaccumulated_error = compute_weight_change(ppo_minibatch_size=64) - full_batch_change
    assert accumulated_error.norm() < 0.2 * unaccumulated_error.norm()


def test_critic_layers_use_critic_lr(make_learner):
    learner = make_learner(critic_hidden=7, critic_lr=0.01, policy_lr=1e-6)
    initial_weights = {
        name: parameter.clone() for name, parameter in learner.policy.named_parameters()
    }
    learner.learn(1)
    trained_weights = dict(Learner.load_policy(learner.save_dir).policy.named_parameters())
    changed_names = {
        name
        for name in trained_weights
        if (trained_weights[name] - initial_weights[name]).abs().max() > 1e-3
    }
    assert changed_names == {
        f"value.{layer}.{suffix}" for layer in (0, 2) for suffix in ("weight", "bias")
    }
    assert len(trained_weights["value.0.bias"]) == 7


def test_standardized_returns_are_invariant_to_reward_scale(
    make_learner, make_env_factory, collect_rollout
):
    def collect_advantages(reward_scale, **overrides):
        build_env = make_env_factory(
            reward=rg.CombinedReward([(MaterialPotential(), reward_scale)])
        )
        return collect_rollout(make_learner(build_env, **overrides)).advantages

    small_scale, large_scale = (
        collect_advantages(reward_scale, standardize_returns=True) for reward_scale in (0.001, 1000)
    )
    np.testing.assert_allclose(small_scale, large_scale, atol=1e-4)
    assert 0.3 < large_scale.std() < 3 < 300 < collect_advantages(1000).std()


@pytest.mark.parametrize("shape", [(8, 24), (24, 8)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_muon_matches_torch_muon_in_both_precisions(shape, dtype):
    parameter, reference_parameter = (torch.nn.Parameter(torch.ones(shape)) for _ in range(2))
    reference = torch.optim.Muon([reference_parameter], 0.1, 0.05, adjust_lr_fn="match_rms_adamw")
    optimisers = Muon([parameter], 0.1, dtype), reference
    for gradient in torch.randn(5, *shape, generator=torch.Generator().manual_seed(0)):
        parameter.grad = reference_parameter.grad = gradient
        for optimiser in optimisers:
            optimiser.step()
    assert (parameter - reference_parameter).norm() < 0.03 * (reference_parameter - 1).norm()


@pytest.mark.parametrize(
    ("builder", "width", "expected_thread_count"),
    [
        (rg.EntitySetObsBuilder, 128, 1),
        (rg.EntitySetObsBuilder, 512, 4),
        (rg.SpatialObsBuilder, 128, 8),
    ],
)
def test_torch_thread_count_depends_on_network_size(builder, width, expected_thread_count):
    policy_spec = PolicySpec.from_env(rg.make_env(obs_builder=builder()))
    settings = Settings(threads=16, trunk_width=width)
    hardware = HardwareConfig.from_settings(settings, policy_spec, torch.device("cpu"))
    assert hardware.engine_thread_count == 16
    assert hardware.torch_thread_count == expected_thread_count
