"""Env components written as a user would write them: in pure Python, for one game at a time."""

import itertools

import numpy as np
from gymnasium import spaces

import royalegym as gym


class SetupCycleMutator(gym.StateMutator):
    def __init__(self, setups):
        self.setup_cycle = itertools.cycle(setups)

    def build(self, rng, cards):
        return next(self.setup_cycle)


class CrownGainReward(gym.RewardFunction):
    def get_reward(self, team, prev, state, results):
        return state.players[team].crowns - prev.players[team].crowns


class GameOverCondition(gym.TerminationCondition):
    def is_done(self, state):
        return state.game_over


class TotalHpObsBuilder(gym.ObsBuilder):
    def observation_space(self):
        return spaces.Dict(hp=spaces.Box(0, np.inf, (1,)), action_mask=self.mask_space)

    def build(self, state, team, action_mask):
        hp = sum(entity.hp for entity in state.entities if entity.team == team)
        return {"hp": np.array([hp], np.float32), "action_mask": action_mask}


class PythonActionParser(gym.TileActionParser):
    def parse(self, action, state, team):
        return super().parse(action, state, team) if action else None
