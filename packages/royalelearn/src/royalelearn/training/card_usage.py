"""Exponentially decayed counts of the learner's card plays, by card and by tile."""

from collections.abc import Sequence

import numpy as np

from royalegym.protocol import Arena
from royalelearn.policy.batch import Floats
from royalelearn.training.rollout_stats import RolloutStats

_DECAY_PER_UPDATE = 0.9
_MIN_DECK_PLAYS_FOR_WARNING = 2000
_UNUSED_CARD_FRACTION = 0.01


def compute_play_fractions(
    placements: Floats, deck_play_counts: Floats, min_deck_plays: float = 1
) -> dict[int, float]:
    """Returns, by card id, the card's fraction of the plays of the decks that contain the card.

    Uniform use of a deck gives each card 1/8.

    Args:
        placements: The play counts, as `[card, tile row, tile column]`.
        deck_play_counts: For each card, the number of plays from decks that contain the card.
        min_deck_plays: A card with a lower `deck_play_counts` is omitted.
    """
    play_counts = placements.sum(axis=(1, 2))
    card_ids = np.flatnonzero(deck_play_counts >= min_deck_plays).tolist()
    return {card: float(play_counts[card] / deck_play_counts[card]) for card in card_ids}


class CardUsage:
    """Tracks how often, and on which tiles, the learner has recently played each card."""

    def __init__(self, card_names: Sequence[str], arena: Arena) -> None:
        self.card_names = card_names
        self.placements = np.zeros((len(card_names), arena.tiles_y, arena.tiles_x), np.float32)
        self.deck_play_counts = np.zeros(len(card_names), np.float32)
        """For each card, the number of plays from decks that contain the card."""

    def add_rollout(self, stats: RolloutStats) -> None:
        """Decays the existing counts, and adds the card plays in `stats`."""
        self.placements *= _DECAY_PER_UPDATE
        self.deck_play_counts *= _DECAY_PER_UPDATE
        np.add.at(self.placements, tuple(np.array(stats.plays, np.int64).reshape(-1, 3).T), 1)
        self.deck_play_counts[list(stats.deck_play_counts)] += list(stats.deck_play_counts.values())

    def get_play_fractions(self, min_deck_plays: float = 1) -> dict[str, float]:
        """Returns, by card name, each card's fraction of the plays of the decks that contain it."""
        fractions = compute_play_fractions(self.placements, self.deck_play_counts, min_deck_plays)
        return {self.card_names[card]: fraction for card, fraction in fractions.items()}

    def find_unused_cards(self) -> list[str]:
        """Returns the names of the cards that make up less than 1% of their decks' plays."""
        fractions = self.get_play_fractions(_MIN_DECK_PLAYS_FOR_WARNING)
        return [name for name, fraction in fractions.items() if fraction < _UNUSED_CARD_FRACTION]
