"""Trains sb3-contrib's MaskablePPO against the random bot, and counts its illegal plays.

This shows how to use another RL library. `royalelearn train` is much faster.

    python examples/train_maskable_ppo.py --steps 100000 --envs 4 --processes
"""

import argparse

import torch
from gymnasium.wrappers import FilterObservation
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

from royalegym import ClashGymEnv
from royalegym.protocol import DeployStatus


def build_env():
    # Omitting the spatial planes makes the network small enough to train on one core.
    return FilterObservation(ClashGymEnv(opponent="random"), ["vector"])


class StatisticsCallback(BaseCallback):
    def __init__(self):
        super().__init__()
        self.play_count, self.illegal_count, self.outcomes = 0, 0, []

    def _on_step(self):
        for info in self.locals["infos"]:
            self.play_count += info["deploy_status"] >= DeployStatus.OK
            self.illegal_count += info["deploy_status"] > DeployStatus.OK
            if "outcome" in info:
                self.outcomes.append(info["outcome"])
        return True


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--envs", type=int, default=4)
    parser.add_argument("--processes", action="store_true", help="run each env in a subprocess")
    args = parser.parse_args()

    torch.set_num_threads(1)
    env_factories = [build_env] * args.envs
    if args.processes:
        envs = SubprocVecEnv(env_factories, start_method="spawn")
    else:
        envs = DummyVecEnv(env_factories)
    statistics = StatisticsCallback()
    try:
        model = MaskablePPO(
            "MultiInputPolicy",
            envs,
            n_steps=128,
            batch_size=128,
            n_epochs=2,
            gamma=0.997,
            policy_kwargs={"net_arch": [32]},
            device="cpu",
            seed=0,
        )
        model.learn(args.steps, callback=statistics)
    finally:
        envs.close()
    print(f"{model.num_timesteps} steps")
    print(f"{statistics.play_count} plays, {statistics.illegal_count} illegal")
    print(f"Won {statistics.outcomes.count(1)} of {len(statistics.outcomes)} battles")


if __name__ == "__main__":
    main()
