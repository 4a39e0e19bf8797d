"""Reward functions, which compute each team's reward for an env step.

The built-in rewards are exactly zero-sum over the two teams, except those that score only a team's
own behaviour: `ElixirLeakPenalty`, `IllegalActionPenalty` and `PlacementDepthReward`.
"""

from royalegym.reward.base import BatchReward, PotentialReward, RewardFunction, lead, total_by_seat
from royalegym.reward.combined import CombinedReward, default_reward
from royalegym.reward.terms import (
    CrownPotential,
    CrownReward,
    ElixirLeakPenalty,
    ElixirTradeReward,
    IllegalActionPenalty,
    PlacementDepthReward,
    TowerHPPotential,
    TowerHPReward,
    WinLossReward,
)

__all__ = [
    "BatchReward", "CombinedReward", "CrownPotential", "CrownReward", "ElixirLeakPenalty",
    "ElixirTradeReward", "IllegalActionPenalty", "PlacementDepthReward", "PotentialReward",
    "RewardFunction", "TowerHPPotential", "TowerHPReward", "WinLossReward", "default_reward",
    "lead", "total_by_seat",
]  # fmt: skip
