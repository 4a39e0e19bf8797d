"""The env, sample observations and error type that the preflight checks share."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from royalegym import (
    ClashSelfPlayVecEnv,
    MatchSetup,
    RandomLegalOpponent,
    ShuffleMode,
    Snapshot,
    WeightedStateMutator,
)
from royalegym.obs import Obs
from royalegym.protocol import BUTTONS, DECK_SIZE, Form
from royalegym.state_mutator import get_deck_traits
from royalelearn.envs.factory import BuildEnv
from royalelearn.policy.actor_critic import Policy
from royalelearn.policy.spec import PolicySpec
from royalelearn.settings import Settings
from royalelearn.training.device import HardwareConfig, find_device
from royalelearn.training.trainer import create_policy

_INITIAL_STATE_SAMPLE_COUNT = 200
_STEPS_PER_EPISODE = 40


class PreflightError(Exception):
    """A preflight check failed. The message is shown to the user without a traceback."""


def require_condition(condition: object, message: str) -> None:
    """Raises `PreflightError(message)` if `condition` is false."""
    if not condition:
        raise PreflightError(message)


def _flatten_mutators(mutator: Any) -> list[Any]:
    """Returns the state mutators nested in `mutator`, including those with sampling weight 0."""
    if isinstance(mutator, WeightedStateMutator):
        return [leaf for child, _ in mutator.mutators for leaf in _flatten_mutators(child)]
    return [mutator]


class PreflightContext:
    """The env under test, with lazily computed values that several checks use."""

    def __init__(self, build_env: BuildEnv, settings: Settings, run_directory: Path) -> None:
        self.build_env, self.settings, self.run_directory = build_env, settings, run_directory
        self.env = build_env()
        self.env.viser = self.env.recorder = None
        self.engine, self.parser = self.env.engine, self.env.action_parser
        self.builder = self.env.obs_builder
        self.card_ids = self._find_reachable_card_ids()
        self.deck_traits = get_deck_traits(self.env.state_mutator, self.engine.cards())

    def _find_reachable_card_ids(self) -> list[int]:
        """Returns the ids of the playable cards that occur in the state mutator's decks.

        The cards are found by sampling initial states. If new cards still appear after the first
        tenth of the samples, the decks count as random, and all playable cards are returned.
        """
        cards, rng = self.engine.cards(), np.random.default_rng(0)
        first_sample_by_card: dict[int, int] = {}
        for mutator in _flatten_mutators(self.env.state_mutator):
            for sample_index in range(_INITIAL_STATE_SAMPLE_COUNT):
                initial_state = mutator.build(rng, cards)
                if isinstance(initial_state, Snapshot):
                    self.engine.load_state(initial_state.blob)
                    decks = [player.deck or player.hand for player in self.engine.state().players]
                else:
                    decks = initial_state.plain(cards)["decks"]
                for deck in decks:
                    for card_id in deck:
                        first_sample_by_card.setdefault(card_id, sample_index)
        is_unbounded = max(first_sample_by_card.values()) > _INITIAL_STATE_SAMPLE_COUNT // 10
        return [
            card.card_id
            for card in cards
            if card.playable and (is_unbounded or card.card_id in first_sample_by_card)
        ]

    @cached_property
    def policy_spec(self) -> PolicySpec:
        return PolicySpec.from_env(self.env)

    @cached_property
    def hardware(self) -> HardwareConfig:
        device = find_device(self.settings.device)
        return HardwareConfig.from_settings(self.settings, self.policy_spec, device)

    @cached_property
    def policy(self) -> Policy:
        return create_policy(self.policy_spec, self.settings, self.hardware)

    def create_late_game_setup(
        self, card_ids: list[int], destroy_towers: bool, as_hero: bool = False
    ) -> MatchSetup:
        """Returns a setup with full elixir, 300 ticks before the end of regular time.

        Args:
            card_ids: The first cards of both decks. Other playable cards fill the decks.
            destroy_towers: Whether the setup has destroyed princess towers and damaged king towers.
            as_hero: Whether the first card is in its hero form.
        """
        cards = self.engine.cards()
        filler_ids = [card.card_id for card in cards if card.playable]
        candidate_ids = list(dict.fromkeys([*card_ids, *filler_ids]))
        ability_ids = [card_id for card_id in candidate_ids if cards[card_id].has_button()]
        deck = [card_id for card_id in candidate_ids if card_id not in ability_ids[BUTTONS:]]
        return MatchSetup(
            deck[:DECK_SIZE],
            ShuffleMode.NONE,
            start_tick=self.engine.rules().regular_ticks - 300,
            elixir_milli=[10_000] * 2,
            tower_hp=[[1, 0, 500], [500, 0, 0]] if destroy_towers else None,
            forms=[Form.HERO] + [Form.BASE] * (DECK_SIZE - 1) if as_hero else None,
        )

    def _play_random_episode(self, reset_options: dict[str, Any]) -> Iterator[Obs]:
        env, opponent, rng = self.env, RandomLegalOpponent(0.5), np.random.default_rng(0)
        obs, _ = env.reset(seed=0, options=reset_options)
        for _ in range(_STEPS_PER_EPISODE):
            yield from obs.values()
            if not env.agents:
                break
            obs, *_ = env.step(
                {agent: opponent.act({}, obs[agent]["action_mask"], rng) for agent in env.agents}
            )

    @cached_property
    def observations(self) -> Obs:
        """Both teams' stacked observations, from the env's own reset and two late-game setups."""
        setups = [self.create_late_game_setup(self.card_ids, flag) for flag in (False, True)]
        reset_options = [{}, *({"setup": setup} for setup in setups)]
        samples = [obs for options in reset_options for obs in self._play_random_episode(options)]
        return {key: np.stack([obs[key] for obs in samples]) for key in samples[0]}

    @cached_property
    def final_step(self) -> tuple[ClashSelfPlayVecEnv, dict[str, Any]]:
        """A vector env of two games, and the `infos` of the step that ended both episodes."""
        vector_env = ClashSelfPlayVecEnv(2, self.build_env, viser=None, threads=1)
        vector_env.reset(seed=0, options={"max_ticks": 1})
        return vector_env, vector_env.step(np.zeros(vector_env.num_envs, np.int64))[-1]
