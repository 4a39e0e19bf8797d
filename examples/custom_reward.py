"""Implements one reward term twice: per game in Python, and per batch in NumPy."""

import numpy as np

from royalegym import (
    BatchReward,
    ClashSelfPlayVecEnv,
    CombinedReward,
    RandomLegalOpponent,
    RewardFunction,
    Seating,
    WinLossReward,
    make_env,
)


class ReserveReward(RewardFunction):
    """Returns 1 for each step that ends with at least four elixir."""

    def get_reward(self, team, prev, state, results):
        return float(state.players[team].elixir_milli >= 4000)


class BatchReserveReward(BatchReward):
    """Returns, per `[game, team]`, 1 if the team has at least four elixir, and otherwise 0."""

    def rewards(self, prev, now):
        return now.players["elixir_milli"] >= 4000


def build_env():
    terms = [(WinLossReward(), 1.0), (ReserveReward(), 0.001), (BatchReserveReward(), 0.001)]
    return make_env(reward=CombinedReward(terms))


vec = ClashSelfPlayVecEnv(16, build_env)
vec.reset(seed=0)
opponent, rng = Seating(RandomLegalOpponent(), vec.games), np.random.default_rng(0)
agent_indices = np.arange(vec.num_envs)
infos = {}
while "final_info" not in infos:
    rewards, terminated, truncated, infos = vec.advance(opponent.act(agent_indices, rng))

agent_index = infos["_final_info"].argmax()
print("Blue's reward totals in the first finished battle:")
for key, values in infos["final_info"].items():
    if key.startswith("reward_sum/"):
        print(f"  {key}: {values[agent_index]:.3f}")
