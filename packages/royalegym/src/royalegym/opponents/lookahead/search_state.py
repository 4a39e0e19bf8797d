"""One agent's lookahead search: its candidate actions, their scores and the final choice."""

from itertools import cycle, islice
from random import Random
from typing import NamedTuple

import numpy as np

from royalegym.action import GridActionParser, Masks
from royalegym.opponents.lookahead.candidates import CandidateGenerator, Position
from royalegym.opponents.lookahead.card_roles import CardTraits, Role
from royalegym.protocol import HAND_SIZE, NOOP

_MAX_ATTEMPTS_PER_CANDIDATE = 3
_MIN_GAIN_TO_REFINE = -0.5
"""The search tries variations of its best play only if that gains this much elixir or more."""
_DELAY_TICKS = 30
_DELAY_GAIN_TOLERANCE = 0.4
"""The agent waits if delaying its best play by `_DELAY_TICKS` costs less than this, in elixir."""


class CandidateAction(NamedTuple):
    """An action to simulate, `after_ticks` ticks from now."""

    action: int
    slot: int
    """The hand slot of the card, or `HAND_SIZE` for an ability activation."""
    position: Position
    after_ticks: int = 0
    is_spell: bool = False


class SearchState:
    """Proposes candidate actions for one decision of one agent, and chooses among them.

    The caller simulates each candidate, and stores its gain over the no-op in `gains`.
    `hand` holds the traits of each hand slot.
    """

    def __init__(
        self,
        generator: CandidateGenerator,
        hand: list[CardTraits],
        mask: Masks,
        parser: GridActionParser,
        random: Random,
    ) -> None:
        self._generator, self._hand, self._parser, self._random = generator, hand, parser, random
        self._untried = mask.astype(np.bool_)
        self.gains: dict[CandidateAction, float] = {}

    def _create_candidate(self, slot: int, position: Position) -> CandidateAction | None:
        """Returns the play of `slot` at `position`, or None if it is illegal or a duplicate."""
        parser = self._parser
        x = min(max(int(position[0] * parser.pitch_div), 0), parser.nx - 1)
        y = min(max(int(position[1] * parser.pitch_div), 0), parser.ny - 1)
        if not self._untried[action := parser.encode(slot, x, y)]:
            return None
        self._untried[action] = False
        return CandidateAction(action, slot, position, is_spell=self._hand[slot].role == Role.SPELL)

    def sample_initial_candidates(self, count: int) -> list[CandidateAction]:
        """Returns up to `count` actions to simulate: ready abilities, then each card in turn."""
        parser = self._parser
        ability_actions = [parser.encode_press(button) for button in range(parser.n_buttons)]
        candidates = [
            CandidateAction(action, HAND_SIZE, (0, 0))
            for action in ability_actions
            if self._untried[action]
        ]
        play_mask = self._untried[1 : len(self._untried) - len(ability_actions)]
        slots = np.flatnonzero(play_mask.reshape(HAND_SIZE, -1).any(axis=1)).tolist()
        self._random.shuffle(slots)
        for slot in islice(cycle(slots), _MAX_ATTEMPTS_PER_CANDIDATE * count):
            if len(candidates) >= count:
                break
            position = self._generator.sample_position(self._hand[slot])
            if candidate := self._create_candidate(slot, position):
                candidates.append(candidate)
        return candidates[:count]

    def sample_refined_candidates(self, count: int) -> list[CandidateAction]:
        """Returns up to `count` variations of the best actions simulated so far.

        The first is the best action delayed, if an enemy unit threatens. The others move the best
        card plays to nearby positions.
        """
        ranked = sorted(self.gains, key=self.gains.__getitem__, reverse=True)
        if not ranked or self.gains[ranked[0]] < _MIN_GAIN_TO_REFINE:
            return []
        delayed = ranked[0]._replace(after_ticks=_DELAY_TICKS)
        candidates = [delayed] if self._generator.threats else []
        best_plays = [play for play in ranked[: 1 + count // 3] if play.slot < HAND_SIZE]
        for play in islice(cycle(best_plays), _MAX_ATTEMPTS_PER_CANDIDATE * count):
            if len(candidates) >= count:
                break
            x, y = (coordinate + self._random.uniform(-2, 2) for coordinate in play.position)
            if candidate := self._create_candidate(play.slot, (x, y)):
                candidates.append(candidate)
        return candidates[:count]

    def choose_action(self, may_delay: bool) -> int:
        """Returns the immediate action that scored best, or the no-op if none beats the no-op.

        With `may_delay`, it also returns the no-op if a delayed candidate is nearly as good.
        """
        immediate = {play: gain for play, gain in self.gains.items() if not play.after_ticks}
        best = max(immediate, key=immediate.__getitem__, default=None)
        if best is None or immediate[best] <= 0:
            return NOOP
        delayed_gains = (gain for play, gain in self.gains.items() if play.after_ticks)
        threshold = immediate[best] - _DELAY_GAIN_TOLERANCE
        should_wait = may_delay and any(gain > threshold for gain in delayed_gains)
        return NOOP if should_wait else best.action
