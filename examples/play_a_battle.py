"""Steps one battle between two scripted opponents, and prints the result."""

import numpy as np

from royalegym import PushOpponent, RandomLegalOpponent, make_env

env = make_env(deck=["starter", "giant"], render_mode="ansi")
opponents = {"blue": RandomLegalOpponent(noop_prob=0.7), "red": PushOpponent()}
rng = np.random.default_rng(0)

obs, infos = env.reset(seed=0)
while env.agents:
    actions = {
        agent: opponent.act(obs[agent], obs[agent]["action_mask"], rng)
        for agent, opponent in opponents.items()
    }
    obs, rewards, terminated, truncated, infos = env.step(actions)

print(env.render())
print(infos["blue"])
