"""The Muon optimiser: momentum SGD that orthogonalizes the update of each weight matrix.

`torch.optim.Muon` always computes in bf16. On a CPU without native bf16, that takes longer than
the rest of the PPO update, so this implementation takes the dtype as a parameter.
"""

from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

_MOMENTUM = 0.95
_WEIGHT_DECAY = 0.05
"""Weight decay bounds the weights, because Muon's update does not shrink with the gradient."""
_ADAM_UPDATE_RMS = 0.2
"""The typical RMS of an Adam update. Muon matches it, so that both use one learning rate."""
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
_NEWTON_SCHULZ_ITERATIONS = 5


def _orthogonalize_matrix(matrix: Tensor) -> Tensor:
    """Returns a matrix with the singular vectors of `matrix` and singular values near 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalize_matrix(matrix.T).T
    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_NEWTON_SCHULZ_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


class Muon(Optimizer):
    """Optimises the 2D weights `matrices`, and orthogonalizes their updates in `dtype`."""

    def __init__(self, matrices: list[Tensor], lr: float, dtype: torch.dtype) -> None:
        super().__init__(matrices, {"lr": lr})
        self._dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for weight in group["params"]:
            if not (state := self.state[weight]):
                state["momentum_buffer"] = torch.zeros_like(weight)
            momentum = state["momentum_buffer"].lerp_(weight.grad, 1 - _MOMENTUM)
            update = _orthogonalize_matrix(weight.grad.lerp(momentum, _MOMENTUM).to(self._dtype))
            step_size = group["lr"] * _ADAM_UPDATE_RMS * max(weight.shape) ** 0.5
            weight.mul_(1 - group["lr"] * _WEIGHT_DECAY).sub_(update, alpha=step_size)
