"""`LookaheadOpponent`, which chooses each action by simulating candidate plays."""

from random import Random

import numpy as np

from royalegym.action import ActionParser, GridActionParser
from royalegym.core.component import Indices
from royalegym.core.parameters import parse_integer
from royalegym.env.opponent_interface import Actions, BatchOpponent, Turn
from royalegym.env.search import Search, require_rust_engine
from royalegym.opponents.lookahead.candidates import (
    PREDICTION_TICKS,
    CandidateGenerator,
    predict_entities,
)
from royalegym.opponents.lookahead.card_roles import get_hand_traits
from royalegym.opponents.lookahead.heuristic import compute_gains, evaluate_position
from royalegym.opponents.lookahead.search_state import CandidateAction, SearchState
from royalegym.protocol import NOOP, Engine
from royalesim.battle import MAX_GAMES

DEFAULT_BUDGET = 8
MAX_BUDGET = 4096
_HORIZON_TICKS, _SEARCH_INTERVAL_TICKS = 220, 20
_REFINEMENT_FRACTION = 0.32
"""The fraction of a decision's rollouts that test variations of the best actions found so far."""
_MIN_ELIXIR_TO_INITIATE = 7.5
"""With less elixir than this, an agent plays only to defend, support a push or finish a tower."""
_MAX_ELIXIR_TO_DELAY = 9.5
"""With more elixir than this, an agent never postpones a play, since its elixir would overflow."""


def _require_grid_parser(parser: ActionParser) -> GridActionParser:
    if not isinstance(parser, GridActionParser):
        raise TypeError(
            f"lookahead requires a GridActionParser, but the env's action_parser is a "
            f"{type(parser).__name__}. Use TileActionParser or HalfTileActionParser."
        )
    return parser


def _create_search_states(turn: Turn, rows: Indices, search: Search) -> dict[int, SearchState]:
    """Returns a `SearchState` per agent that considers a play now, by index in `search.battles`."""
    is_due = search.frames.games["tick"] % _SEARCH_INTERVAL_TICKS < search.decision_ticks
    samples = np.flatnonzero(is_due | turn.enemy_played[rows])
    if not len(samples):
        return {}
    frames, later_frames = (search.wait(samples, count * PREDICTION_TICKS) for count in (1, 2))
    teams, ruleset = search.teams[samples], search.battles[0].ruleset
    players = search.frames.players[samples, teams]
    parser = _require_grid_parser(search.action_parser)
    states, random = {}, Random(int(turn.rng.integers(2**63)))
    for sample, player, entities in zip(
        samples.tolist(), players, predict_entities(frames, later_frames, teams), strict=True
    ):
        generator = CandidateGenerator(entities, random)
        if generator.is_urgent or player["elixir_milli"] >= 1000 * _MIN_ELIXIR_TO_INITIATE:
            hand = get_hand_traits(ruleset, player["hand"].tolist(), int(player["mirror_target"]))
            states[sample] = SearchState(generator, hand, turn.masks[rows[sample]], parser, random)
    return states


class LookaheadOpponent(BatchOpponent):
    """Simulates candidate actions, and takes the one with the highest heuristic gain.

    The rollouts start from a copy of the battle with hidden information resampled, so the opponent
    uses only what its team can see. It keeps no state between decisions.

    Args:
        budget: The maximum number of candidate actions per decision, from 1 to 4096.
    """

    def __init__(self, budget: int = DEFAULT_BUDGET) -> None:
        self.budget = parse_integer(budget, "budget", 1, MAX_BUDGET)

    def bind(self, engine: Engine, action_parser: ActionParser) -> None:
        """Raises `TypeError` unless the env has a `RustEngine` and a `GridActionParser`."""
        require_rust_engine(engine)
        _require_grid_parser(action_parser)

    def act_batch(self, turn: Turn) -> Actions:
        """Returns the best action found for each agent of `turn`, or the no-op."""
        actions = np.full(len(turn.seats), NOOP)
        active_rows = np.flatnonzero(turn.masks[:, 1:].any(axis=1))
        chunk_size = MAX_GAMES // self.budget
        for start in range(0, len(active_rows), chunk_size):
            search = turn.search(rows := active_rows[start : start + chunk_size])
            if states := _create_search_states(turn, rows, search):
                samples = np.array(list(states))
                actions[rows[samples]] = self._run_search(search, samples, list(states.values()))
        return actions

    def _run_search(self, search: Search, samples: Indices, states: list[SearchState]) -> list[int]:
        """Simulates sampled actions, then variations of the best. Returns an action per agent."""
        teams = search.teams[samples]
        own_and_enemy = np.column_stack([teams, 1 - teams])
        elixirs = search.frames.players["elixir_milli"][samples[:, None], own_and_enemy] / 1000
        idle = evaluate_position(search.wait(samples, _HORIZON_TICKS), teams)

        def evaluate_candidates(by_state: list[list[CandidateAction]]) -> None:
            if not (candidates := [candidate for group in by_state for candidate in group]):
                return
            rows = np.repeat(np.arange(len(by_state)), [len(group) for group in by_state])
            actions, _, _, delays, is_spell = zip(*candidates, strict=True)
            outcomes = search.try_actions(samples[rows], actions, _HORIZON_TICKS, delays)
            played = evaluate_position(outcomes, teams[rows])
            gains = compute_gains(
                played, idle.select_games(rows), elixirs[rows], np.array(is_spell)
            )
            for row, candidate, gain in zip(rows.tolist(), candidates, gains.tolist(), strict=True):
                states[row].gains[candidate] = gain

        refined_count = int(self.budget * _REFINEMENT_FRACTION)
        initial_count = self.budget - refined_count
        evaluate_candidates([state.sample_initial_candidates(initial_count) for state in states])
        evaluate_candidates([state.sample_refined_candidates(refined_count) for state in states])
        may_delay = (elixirs[:, 0] <= _MAX_ELIXIR_TO_DELAY).tolist()
        return list(map(SearchState.choose_action, states, may_delay, strict=True))
