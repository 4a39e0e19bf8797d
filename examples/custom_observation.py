"""Defines an observation builder, and an opponent that uses it in place of the env's builder."""

import numpy as np
from gymnasium import spaces

from royalegym import EntityKind, ObsBuilder, TileActionParser, evaluate, fair_view, to_own


class LaneThreatObsBuilder(ObsBuilder):
    """Observes the hitpoints of enemy troops in the team's half, for the left and right lanes."""

    def bind(self, engine, action_parser):
        super().bind(engine, action_parser)
        self.arena = engine.arena()

    def observation_space(self):
        return spaces.Dict({"threat": spaces.Box(0, np.inf, (2,)), "action_mask": self.mask_space})

    def build(self, state, team, action_mask):
        threat = np.zeros(2, np.float32)
        for unit in fair_view(state, team).entities:
            x, y = to_own(self.arena, team, unit.x, unit.y)
            if unit.team != team and unit.kind == EntityKind.TROOP and y < self.arena.height / 2:
                threat[int(x > self.arena.width / 2)] += unit.hp
        return {"threat": threat, "action_mask": action_mask}


class LaneDefender:
    """Plays a card in front of the princess tower whose lane has the greater threat."""

    obs_builder = LaneThreatObsBuilder()
    parser = TileActionParser()

    def act(self, obs, mask, rng):
        if not obs["threat"].any():
            return 0
        column = (3, 14)[obs["threat"].argmax()]
        actions = [self.parser.encode(slot, column, 10) for slot in range(4)]
        return next((action for action in actions if mask[action]), 0)


print(evaluate(LaneDefender(), "random", games=10, names=("lane defender", "random")).summary())
