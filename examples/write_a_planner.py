"""Defines a search bot that simulates random legal actions and chooses the best one."""

import numpy as np

from royalegym import BatchOpponent, run_drills

CANDIDATE_COUNT = 24
HORIZON_TICKS = 200
MIN_GAIN = 0.05
"""A card is played only if it scores this much more than no-op. One tower's health is 1.0."""


class Planner(BatchOpponent):
    def act_batch(self, turn):
        search, indices = turn.search(), np.arange(len(turn.seats))
        actions = np.array(
            [turn.rng.choice(np.flatnonzero(mask), CANDIDATE_COUNT) for mask in turn.masks]
        )
        actions[:, 0] = 0  # The first candidate action is no-op, the baseline for the others.

        outcomes = search.try_actions(indices.repeat(CANDIDATE_COUNT), actions, HORIZON_TICKS)
        health = outcomes.total_tower_health.reshape(len(indices), CANDIDATE_COUNT, 2)
        scores = health[indices, :, search.teams] - health[indices, :, 1 - search.teams]
        scores[:, 0] += MIN_GAIN
        return actions[indices, scores.argmax(axis=1)]


for result in run_drills(Planner(), drills=["hog-at-the-bridge", "minion-horde"], tries=2):
    print(f"{result.name}: {result.damage_taken:.0f} of {result.idle_damage_taken:.0f} damage")
