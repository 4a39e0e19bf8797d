"""Self-play PPO for Clash Royale."""

from typing import TYPE_CHECKING, Any

from royalelearn.torch_environment import limit_openmp_spinning

if TYPE_CHECKING:
    from royalelearn.learner import Learner

__version__ = "1.0.0"
__all__ = ["Learner"]


def __getattr__(name: str) -> Any:
    # `Learner` is imported lazily, so that `--help` and argument errors do not wait for torch.
    if name == "Learner":
        with limit_openmp_spinning():
            from royalelearn.learner import Learner

        return Learner
    raise AttributeError(f"module 'royalelearn' has no attribute {name!r}")
