"""Operations on categorical distributions, given as `[sample, category]` log-probabilities."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from royalelearn.policy.batch import Indices
from royalelearn.policy.layers import to_device


def _compute_probabilities(log_probs: Tensor) -> Tensor:
    # Log-probabilities are converted with `softmax`, because `exp` is slow for the very negative
    # logits of masked actions.
    return log_probs.softmax(dim=1)


def compute_entropy(log_probs: Tensor) -> Tensor:
    """Returns the entropy of each sample's distribution, in nats."""
    return -(_compute_probabilities(log_probs) * log_probs).sum(dim=1)


def gather_log_probs(log_probs: Tensor, categories: Indices) -> Tensor:
    """Returns `log_probs[i, categories[i]]` for each sample `i`."""
    return log_probs.gather(1, to_device(categories, log_probs.device)[:, None]).squeeze(1)


def sample_categorical(log_probs: Tensor, rng: Generator | None) -> Indices:
    """Samples one category from each distribution, or returns the argmax if `rng` is `None`."""
    if rng is None:
        return log_probs.argmax(dim=1).numpy(force=True)
    probabilities = _compute_probabilities(log_probs)
    cdf = probabilities.cumsum(dim=1)
    # The random threshold for inverse CDF sampling is in (0, 1], because a threshold of 0 would
    # select the first action even if that action is masked.
    uniform = 1 - rng.random((len(cdf), 1), np.float32)
    thresholds = to_device(uniform, cdf.device) * cdf[:, -1:]
    categories = torch.searchsorted(cdf, thresholds).clamp(max=cdf.shape[1] - 1)
    # GPU rounding in `cumsum` can select a masked action. Use the most probable action instead.
    if (is_masked := probabilities.gather(1, categories) == 0).any():
        categories = torch.where(is_masked, probabilities.argmax(dim=1, keepdim=True), categories)
    return categories.squeeze(1).numpy(force=True)
