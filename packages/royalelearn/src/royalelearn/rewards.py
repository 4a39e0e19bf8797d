"""The trainer's default reward function, and an optional reward shaping term."""

from typing import Any

import numpy as np

from royalegym import CombinedReward, PotentialReward, default_reward
from royalegym.protocol import Frames
from royalegym.reward.base import Rewards, lead, total_by_seat
from royalelearn.settings import Settings


def default_potential_reward(gamma: float = Settings().gae_gamma) -> CombinedReward:
    """Returns the win/loss reward plus potential-based shaping on tower health.

    Args:
        gamma: The discount factor per env step. A `Learner` replaces it with its `gae_gamma`.
    """
    return default_reward(gamma)


class MaterialPotential(PotentialReward):
    """Potential-based shaping on the team's material minus the enemy's, in elixir.

    Material is the unspent elixir plus the value of the units in the arena. A unit's value is its
    portion of its card's cost, times its remaining fraction of health. A favourable elixir trade
    is therefore rewarded immediately, long before it results in tower damage.
    """

    def potential(self, frames: Frames) -> Rewards:
        units = frames.entities
        # The potential is computed in several statements, because mypy needs minutes to check
        # nested NumPy calls.
        max_hp = np.maximum(units["max_hp"], 1)
        hp_fraction = units["hp"] / max_hp
        unit_elixir = units["elixir_milli"] * hp_fraction
        board_elixir = total_by_seat(len(frames), units, unit_elixir)
        return lead(frames.players["elixir_milli"] + board_elixir) / 1000


def share_discount(reward: Any, gamma: float) -> None:
    """Sets `gamma` on every `PotentialReward` in `reward`, including nested combined rewards.

    Potential-based shaping preserves the optimal policy only if it uses the trainer's discount.
    """
    if isinstance(reward, PotentialReward):
        reward.gamma = gamma
    for term, _ in reward.terms if isinstance(reward, CombinedReward) else ():
        share_discount(term, gamma)
