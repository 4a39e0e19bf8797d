"""The PettingZoo parallel env, the Gymnasium single-agent env and the self-play vector env."""

from royalegym.env.batch.episode_stats import EPISODE_STAT_KEYS
from royalegym.env.factory import (
    GYM_ENV_ID,
    GYM_ENV_IDS,
    GYM_MOCK_ENV_ID,
    GYM_RUST_ENV_ID,
    EnvFactory,
    make_env,
    make_gym_vec_env,
)
from royalegym.env.parallel import ClashParallelEnv
from royalegym.env.single import ClashGymEnv
from royalegym.env.vector import ClashSelfPlayVecEnv
from royalegym.protocol import AGENTS, NO_COMMAND

__all__ = [
    "AGENTS", "EPISODE_STAT_KEYS", "GYM_ENV_ID", "GYM_ENV_IDS", "GYM_MOCK_ENV_ID",
    "GYM_RUST_ENV_ID", "NO_COMMAND", "ClashGymEnv", "ClashParallelEnv", "ClashSelfPlayVecEnv",
    "EnvFactory", "make_env", "make_gym_vec_env",
]  # fmt: skip
