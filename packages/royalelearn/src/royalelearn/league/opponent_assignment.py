"""Assigns the learner or an opponent to each agent of a vector env."""

import copy
from collections.abc import Iterator

import numpy as np
import safetensors.torch
from numpy.random import Generator

from royalegym import ClashSelfPlayVecEnv, LookaheadOpponent, Seating, ladder
from royalegym.env.team_swap import has_fixed_decks
from royalegym.protocol import BLUE, RED
from royalelearn.league.league import SELF_PLAY, OpponentDistribution
from royalelearn.policy.actor_critic import Policy
from royalelearn.policy.batch import Indices, Mask
from royalelearn.settings import LOOKAHEAD, Settings


class OpponentAssignment:
    """Tracks which player controls each agent index (`2 * game + team`) of `env`.

    An opponent stays assigned until its battle ends, even if the league evicts that opponent.
    """

    def __init__(self, env: ClashSelfPlayVecEnv, policy: Policy, settings: Settings) -> None:
        self._env, self._policy = env, policy
        self.player_names = np.full(env.num_envs, SELF_PLAY, object)
        self.snapshot_weights: dict[str, bytes] = {}
        """The serialized weights of each snapshot that controls an agent, by snapshot name."""
        self._snapshot_policies: dict[str, Policy] = {}
        self._runners: dict[str, Seating] = {}
        self._scripted_opponents = dict(ladder())
        self._scripted_opponents[LOOKAHEAD] = LookaheadOpponent(settings.lookahead_budget)
        first_env = env.envs[0]
        env.alternates_decks = has_fixed_decks(
            first_env.state_mutator, first_env.engine, np.random.default_rng(0)
        )
        self._group_agents_by_player()

    def assign_opponents(
        self, game_indices: Indices, opponents: OpponentDistribution, rng: Generator
    ) -> None:
        """Samples an opponent for each of `game_indices`, whose episodes have just started.

        With two fixed decks, the opponent gets the team that has the second deck.
        """
        self.player_names.reshape(-1, 2)[game_indices] = SELF_PLAY
        if self._env.alternates_decks:
            opponent_teams = np.where(self._env.has_swapped_decks(game_indices), BLUE, RED)
        else:
            opponent_teams = rng.integers(2, size=len(game_indices))
        opponent_indices = 2 * game_indices + opponent_teams
        self.player_names[opponent_indices] = opponents.sample_names(len(game_indices), rng)
        self.snapshot_weights |= opponents.snapshot_weights
        self._group_agents_by_player()

    def set_state(self, player_names: list[str], snapshot_weights: dict[str, bytes]) -> None:
        """Restores each agent's player and the snapshots' weights from a checkpoint."""
        self.player_names[:], self.snapshot_weights = player_names, snapshot_weights
        self._group_agents_by_player()

    def _group_agents_by_player(self) -> None:
        names = sorted(set(self.player_names) | {SELF_PLAY})
        self._agent_masks: dict[str, Mask] = {name: self.player_names == name for name in names}
        # A scripted opponent is bound to the env only when first needed, because binding the
        # search-based opponent `lookahead` raises an error in envs that it does not support.
        for name in (self._scripted_opponents.keys() - self._runners.keys()).intersection(names):
            self._runners[name] = Seating(self._scripted_opponents[name], self._env.games)
        self.is_learner = self._agent_masks[SELF_PLAY]
        weights = self.snapshot_weights
        self.snapshot_weights = {name: weights[name] for name in names if name in weights}
        self._snapshot_policies = {
            name: self._snapshot_policies.get(name) or self._load_snapshot(name)
            for name in self.snapshot_weights
        }

    def _load_snapshot(self, name: str) -> Policy:
        policy = copy.deepcopy(self._policy)
        policy.load_state_dict(safetensors.torch.load(self.snapshot_weights[name]))
        return policy

    def iterate_policies(self, is_deciding: Mask) -> Iterator[tuple[Policy, Indices]]:
        """Yields (policy, agent indices) for the learner and for each past snapshot of it.

        Only the agents for which `is_deciding` is true are included.
        """
        for name, policy in ((SELF_PLAY, self._policy), *self._snapshot_policies.items()):
            if len(agent_indices := np.flatnonzero(is_deciding & self._agent_masks[name])):
                yield policy, agent_indices

    def iterate_scripted_opponents(self, can_act: Mask) -> Iterator[tuple[Seating, Indices]]:
        """Yields (`Seating`, agent indices) for each scripted or search-based opponent.

        Only the agents for which `can_act` is true are included.
        """
        for name, agent_mask in self._agent_masks.items():
            if name in self._runners and len(agent_indices := np.flatnonzero(can_act & agent_mask)):
                yield self._runners[name], agent_indices
