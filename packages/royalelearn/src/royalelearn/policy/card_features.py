"""Static card stats as network features, so that learning generalizes across similar cards."""

import math
from collections.abc import Sequence

import numpy as np

from royalegym.protocol import CardInfo, Placement
from royalelearn.policy.batch import Floats

_STAT_GETTERS = (
    lambda card: card.elixir,
    lambda card: math.log1p(card.count),
    lambda card: card.radius**0.5,
    lambda card: card.flying,
    lambda card: card.hitpoints**0.5,
    lambda card: card.champion,
)
CARD_FEATURE_COUNT = len(_STAT_GETTERS) + len(Placement)


def compute_card_features(cards: Sequence[CardInfo]) -> Floats:
    """Returns each card's standardized stats and one-hot placement type, as `[card, feature]`."""
    stats = np.array([[get_stat(card) for get_stat in _STAT_GETTERS] for card in cards], np.float32)
    standardized_stats = (stats - stats.mean(axis=0)) / (stats.std(axis=0) + 1e-6)
    placements = [[card.placement == placement for placement in Placement] for card in cards]
    return np.concatenate([standardized_stats, placements], axis=1, dtype=np.float32)
