"""Preflight checks of the machine. Each returns a one-line summary, or raises `PreflightError`."""

import importlib.util
import os
import shutil
import tempfile

import numpy as np
import psutil
import torch

from royalelearn.monitoring.dashboards import get_required_packages
from royalelearn.policy.batch import ObservationBatch, get_position_masks
from royalelearn.preflight.context import PreflightContext, PreflightError, require_condition
from royalelearn.storage.checkpoint import MAX_FILE_BYTES

_MEMORY_BYTES_PER_BATTLE = 150_000
_CHECKPOINT_BYTES_PER_BATTLE = 5_000
_ACTIVATION_BYTES_PER_INPUT_BYTE = 16
_LOG_BYTES = 50 << 20


def _format_gigabytes(byte_count: float) -> str:
    return f"{byte_count / 1e9:.2f} GB"


def _count_weight_bytes(context: PreflightContext) -> int:
    return sum(parameter.nbytes for parameter in context.policy.parameters())


def _estimate_sample_bytes(context: PreflightContext) -> int:
    batch = ObservationBatch.from_observations(context.observations, context.policy_spec)
    batch_bytes = sum(array.nbytes for array in batch.arrays.values())
    return batch_bytes // len(batch.playable) + context.policy_spec.position_count // 8


def _estimate_rollout_bytes(context: PreflightContext) -> int:
    sample_count = context.settings.rows_per_update + 4 * context.settings.n_envs
    return sample_count * _estimate_sample_bytes(context)


def _get_rank_count(environment_variable: str) -> int:
    return int(os.environ.get(environment_variable, 1))


def check_device(context: PreflightContext) -> str:
    """Checks that a forward and backward pass run, and that log-probabilities are reproducible."""
    hardware, spec = context.hardware, context.policy_spec
    indices = np.flatnonzero(context.observations["action_mask"][:, 1:].any(axis=1))[:32]
    require_condition(
        len(indices), "No sampled observation allows an action but no-op, even with full elixir."
    )
    obs = {key: values[indices] for key, values in context.observations.items()}
    batch, policy = ObservationBatch.from_observations(obs, spec), context.policy
    with hardware.configure_torch():
        rng = np.random.default_rng(0)
        actions = policy.sample_actions(batch, get_position_masks(obs, spec), rng)
        log_probs = policy.evaluate_actions(batch, actions).log_prob
        torch.autograd.backward(log_probs.sum())
    max_error = np.abs(log_probs.numpy(force=True) - actions.log_prob).max()
    require_condition(
        max_error < 0.01,
        f"An action's log-probability differs by {max_error:.3g} between sampling and training, "
        "but the tolerance is 0.01.",
    )
    weight_count = _count_weight_bytes(context) // 4
    return (
        f"{hardware.device}, {'bf16' if hardware.is_bf16 else 'fp32'}, "
        f"{hardware.engine_thread_count} threads, {weight_count:,} weights"
    )


def check_memory(context: PreflightContext) -> str:
    """Checks that the estimated memory use of all ranks on this machine is available."""
    settings = context.settings
    observation_bytes = sum(values[0].nbytes for values in context.observations.values())
    minibatch_size = min(settings.ppo_minibatch_size, settings.rows_per_update)
    minibatch_bytes = minibatch_size * _estimate_sample_bytes(context)
    # The rollout's size counts twice, because concatenating its per-step batches makes a copy.
    required_bytes = 2 * _estimate_rollout_bytes(context)
    required_bytes += _ACTIVATION_BYTES_PER_INPUT_BYTE * minibatch_bytes
    required_bytes += settings.n_envs * (2 * observation_bytes + _MEMORY_BYTES_PER_BATTLE)
    required_bytes += 3 * (settings.pool_size + 6) * _count_weight_bytes(context)
    required_bytes *= _get_rank_count("LOCAL_WORLD_SIZE")
    free_bytes = psutil.virtual_memory().available
    required_text, free_text = _format_gigabytes(required_bytes), _format_gigabytes(free_bytes)
    require_condition(
        required_bytes < free_bytes,
        f"The run needs about {required_text} of memory, but {free_text} is free. "
        "Lower n_envs or rows_per_update.",
    )
    return f"needs about {required_text} more, of {free_text} free"


def check_disk(context: PreflightContext) -> str:
    """Checks that the run directory is writable, and has space for the checkpoints and logs."""
    settings, run_directory = context.settings, context.run_directory.absolute()
    directory = next(path for path in (run_directory, *run_directory.parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise PreflightError(
            f"Cannot create a file in {directory}: {error.strerror}. Choose a writable run "
            "directory."
        ) from None
    rank_bytes = settings.n_envs * _CHECKPOINT_BYTES_PER_BATTLE
    rank_bytes += _estimate_rollout_bytes(context) * context.hardware.overlap
    checkpoint_bytes = (settings.pool_size + 6) * _count_weight_bytes(context)
    checkpoint_bytes += rank_bytes * _get_rank_count("WORLD_SIZE")
    require_condition(
        checkpoint_bytes < MAX_FILE_BYTES,
        f"A checkpoint would be about {_format_gigabytes(checkpoint_bytes)}, but the limit is "
        f"{_format_gigabytes(MAX_FILE_BYTES)}. Lower pool_size, n_envs or the network's widths.",
    )
    required_bytes = (settings.n_checkpoints_to_keep + 1) * checkpoint_bytes + _LOG_BYTES
    free_bytes = shutil.disk_usage(directory).free
    required_text, free_text = _format_gigabytes(required_bytes), _format_gigabytes(free_bytes)
    require_condition(
        required_bytes < free_bytes,
        f"The run needs {required_text} of disk space, but {directory} has {free_text} free. "
        "Free some disk space, or lower n_checkpoints_to_keep.",
    )
    return f"needs about {required_text}, of {free_text} free"


def check_dashboards(context: PreflightContext) -> str:
    """Checks that the packages for the `tensorboard` and `log_to_wandb` settings are installed."""
    package_names = get_required_packages(context.settings)
    for name in package_names:
        message = f"The settings enable {name}, which is not installed. Run: pip install {name}"
        require_condition(importlib.util.find_spec(name), message)
    return ", ".join(package_names) or "no dashboard is enabled"
