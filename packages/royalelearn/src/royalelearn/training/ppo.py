"""The PPO loss and the optimisation loop over one rollout."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.optim import Adam, Optimizer

from royalelearn.policy.actor_critic import ActionEvaluation, Policy
from royalelearn.policy.batch import Indices
from royalelearn.policy.layers import to_device
from royalelearn.settings import Settings
from royalelearn.storage.serialization import Tensors, select_by_prefix
from royalelearn.training.distributed import ProcessGroup
from royalelearn.training.muon import Muon
from royalelearn.training.rollout_batch import RolloutBatch

_DEFAULT_LEARNING_RATE = 2e-3
_FINE_TUNING_LEARNING_RATE = 6e-4
"""The fine-tuning learning rate. The default rate degrades a trained policy in ten updates."""
_FINAL_LEARNING_RATE_FRACTION = 0.1
_METRIC_NAMES = ("policy_loss", "value_loss", "gate_entropy", "card_entropy", "tile_entropy", "kl")


class PPO:
    """Trains `policy` with proximal policy optimisation, and owns the optimisers."""

    def __init__(
        self,
        policy: Policy,
        settings: Settings,
        process_group: ProcessGroup,
        is_fine_tuning: bool = False,
    ) -> None:
        self.policy, self.settings, self.process_group = policy, settings, process_group
        default_rate = _FINE_TUNING_LEARNING_RATE if is_fine_tuning else _DEFAULT_LEARNING_RATE
        self._initial_learning_rate = settings.policy_lr or default_rate
        self._parameters = list(policy.parameters())
        muon_parameters = policy.get_hidden_weights() if settings.optimiser == "muon" else []
        critic_parameters = list(policy.value.parameters())
        assigned = {*muon_parameters, *critic_parameters}
        groups: list[dict[str, Any]] = [
            {"params": [parameter for parameter in self._parameters if parameter not in assigned]},
            {"params": critic_parameters, "initial_lr": settings.critic_lr},
        ]
        self._optimisers: dict[str, Optimizer] = {"adam": Adam(groups, fused=True)}
        if muon_parameters:
            dtype = torch.bfloat16 if policy.encoder.is_bf16 else torch.float32
            self._optimisers["muon"] = Muon(muon_parameters, self._initial_learning_rate, dtype)

    def update_policy(
        self, rollout: RolloutBatch, progress: float, rng: Generator
    ) -> dict[str, float]:
        """Trains on the finished samples of `rollout`, and returns the mean loss metrics.

        Args:
            rollout: The samples of this rank.
            progress: The completed fraction of the run, for the decay schedules.
            rng: The generator that shuffles the samples.

        Raises:
            FloatingPointError: A gradient is not finite. That gradient step is not applied.
        """
        settings, device = self.settings, self.policy.gate.weight.device
        self._set_learning_rates(1 - (1 - _FINAL_LEARNING_RATE_FRACTION) * progress)
        exploration_scale = 1 - (1 - settings.last_exploration) * progress
        observations, actions, advantages, is_finished, _ = rollout
        finished_indices = np.flatnonzero(is_finished)
        with np.errstate(all="ignore"):
            centred = advantages - advantages[finished_indices].mean()
            normalized = centred / (advantages[finished_indices].std() + np.float32(1e-8))
            targets = np.stack([normalized, actions.value + advantages, actions.log_prob])

        minibatch_metrics = []
        for minibatches in self._iterate_batches(finished_indices, rng):
            self.policy.zero_grad()
            for indices in minibatches:
                evaluation = self.policy.evaluate_actions(
                    observations.take(indices), actions.take(indices)
                )
                minibatch_targets = to_device(targets[:, indices], device)
                loss, metrics = self._compute_loss(evaluation, minibatch_targets, exploration_scale)
                torch.autograd.backward(loss / len(minibatches))
                minibatch_metrics.append(metrics)
            self._step_optimisers()
        means = torch.stack(minibatch_metrics).mean(dim=0).tolist()
        return dict(zip(_METRIC_NAMES, means, strict=True))

    def _set_learning_rates(self, scale: float) -> None:
        for optimiser in self._optimisers.values():
            for group in optimiser.param_groups:
                group["lr"] = scale * (group.get("initial_lr") or self._initial_learning_rate)

    def _iterate_batches(self, sample_indices: Indices, rng: Generator) -> Iterator[list[Indices]]:
        """Yields, for each gradient step, the sample indices of the step's minibatches."""
        settings = self.settings
        # The batch count ignores the actual sample count, so that every distributed process takes
        # the same number of gradient steps.
        requested_size = settings.ppo_batch_size or settings.ppo_minibatch_size
        batch_size = min(requested_size, settings.rows_per_update)
        batch_count = settings.rows_per_update // batch_size
        for _ in range(settings.ppo_epochs):
            for batch in np.array_split(rng.permutation(sample_indices), batch_count):
                yield np.array_split(batch, max(batch_size // settings.ppo_minibatch_size, 1))

    def _compute_loss(
        self, evaluation: ActionEvaluation, targets: Tensor, exploration_scale: float
    ) -> tuple[Tensor, Tensor]:
        """Returns the total loss, and the metrics in the order of `_METRIC_NAMES`."""
        settings, (advantages, returns, old_log_prob) = self.settings, targets
        log_ratio = evaluation.log_prob - old_log_prob
        ratio = log_ratio.exp()
        clipped_ratio = ratio.clamp(1 - settings.ppo_clip_range, 1 + settings.ppo_clip_range)
        policy_loss = -torch.minimum(ratio * advantages, clipped_ratio * advantages).mean()
        value_loss = (evaluation.value - returns).square().mean()
        type_entropy, card_entropy, position_entropy, card_cross_entropy = (
            term.sum() / max(len(term), 1) for term in evaluation[2:]
        )
        exploration_bonus = exploration_scale * (
            settings.gate_entropy * type_entropy
            + settings.tile_entropy * position_entropy
            - settings.card_variety * card_cross_entropy
        )
        kl = (ratio - 1 - log_ratio).mean()
        metrics = [policy_loss, value_loss, type_entropy, card_entropy, position_entropy, kl]
        loss = policy_loss + settings.value_weight * value_loss - exploration_bonus
        return loss, torch.stack(metrics).detach()

    def _step_optimisers(self) -> None:
        # A parameter that this rank's samples did not use gets a zero gradient, because the
        # all-reduce requires the same tensors from every rank.
        gradients = []
        for parameter in self._parameters:
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
            gradients.append(parameter.grad)
        self.process_group.average_tensors(gradients)
        gradient_norm = torch.nn.utils.clip_grad_norm_(
            self._parameters, self.settings.max_gradient_norm, foreach=True
        )
        if not gradient_norm.isfinite():
            raise FloatingPointError(
                "The gradient of the PPO loss is not finite. Check that reward_fn does not return "
                "extremely large values."
            )
        for optimiser in self._optimisers.values():
            optimiser.step()

    def get_state(self) -> Tensors:
        """Returns the optimisers' state tensors, keyed by "optimiser/parameter/state name"."""
        return {
            f"{optimiser_name}/{parameter_name}/{state_name}": value
            for parameter_name, parameter in self.policy.named_parameters()
            for optimiser_name, optimiser in self._optimisers.items()
            for state_name, value in optimiser.state.get(parameter, {}).items()
        }

    def set_state(self, tensors: Tensors) -> None:
        """Restores the optimisers from `get_state`. A parameter that changed optimiser is reset."""
        names = {parameter: name for name, parameter in self.policy.named_parameters()}
        for optimiser_name, optimiser in self._optimisers.items():
            parameter_states = (
                select_by_prefix(f"{optimiser_name}/{names[parameter]}", tensors)
                for group in optimiser.param_groups
                for parameter in group["params"]
            )
            states = {index: state for index, state in enumerate(parameter_states) if state}
            optimiser.load_state_dict(optimiser.state_dict() | {"state": states})
