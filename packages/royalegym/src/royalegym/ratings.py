"""The Elo rating model (Bradley-Terry on the Elo scale), and two ways to fit it to results.

`compute_elo_change` updates two ratings after one game. `RatingEstimate` fits the ratings of all
players jointly, with confidence intervals. Both use the same scale and expected-score function.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import msgspec
import numpy as np
from numpy.linalg import eigvalsh
from numpy.typing import ArrayLike, NDArray

_LOGIT_PER_ELO = math.log(10) / 400
"""The Elo scale: a rating difference of 400 points means odds of 10 to 1."""

_PRIOR_STD = 400.0
"""The standard deviation of a rating before any game, in Elo points."""
_LEARNER_DRIFT_STD = 25.0
"""The standard deviation of the learner's Elo change in one training update."""
_SNAPSHOT_STD = 25.0
"""The standard deviation of the Elo difference between the learner and a new snapshot of it."""
_NEWTON_STEP_COUNT, _MAX_NEWTON_STEP_ELO = 30, 100.0
_Z_SCORE_95 = 1.96
_MAX_MAGNITUDE = 1e15


def _compute_expected_scores(logits: ArrayLike) -> NDArray[np.float64]:
    """Returns the logistic function of `logits`, computed with tanh, which cannot overflow."""
    scores: NDArray[np.float64] = (1 + np.tanh(np.divide(logits, 2))) / 2
    return scores


def expected_score(elo_a: float, elo_b: float) -> float:
    """Returns the expected score, from 0 to 1, of a player rated `elo_a` against one rated `elo_b`.

    >>> round(expected_score(1600, 1200), 3)
    0.909
    """
    return float(_compute_expected_scores(_LOGIT_PER_ELO * (elo_a - elo_b)))


def compute_elo_change(elo_a: float, elo_b: float, score_a: float, k_factor: float) -> float:
    """Returns the Elo points that player a gains, and b loses, when a scores `score_a` in a game.

    >>> compute_elo_change(1200, 1200, score_a=1, k_factor=32)
    16.0
    """
    return k_factor * (score_a - expected_score(elo_a, elo_b))


class Rating(NamedTuple):
    """One player's estimated rating, in Elo points."""

    elo: float
    margin: float
    """Half the width of the 95% confidence interval of `elo`."""


class RatingEstimate(msgspec.Struct):
    """A joint normal distribution over the Elo ratings of a learner and its opponents.

    Player 0 is the learner, whose strength changes between updates. The opponents' strengths are
    constant. No game history is kept, so the cost of an update does not grow during a run.
    """

    names: list[str]
    mean: list[float]
    covariance: list[list[float]]

    def __post_init__(self) -> None:
        sizes = {len(self.names), len(self.mean), len(self.covariance), *map(len, self.covariance)}
        if len(sizes) > 1 or not self.names:
            raise ValueError(
                f"the ratings' names, mean and covariance have the sizes {sorted(sizes)}, "
                "but must have one entry for each player"
            )
        values = np.array([self.mean, *self.covariance])
        is_bounded = (abs(values) < _MAX_MAGNITUDE).all()
        if not is_bounded or min(eigvalsh(values[1:] + values[1:].T)) <= 0:
            raise ValueError(
                "the ratings are not a normal distribution: all values must be below "
                f"{_MAX_MAGNITUDE:g}, and the covariance must be positive definite"
            )

    @classmethod
    def from_names(cls, names: Sequence[str]) -> Self:
        """Returns the prior of equal, independent Elo ratings. `names[0]` is the learner."""
        return cls(list(names), [0.0] * len(names), (np.eye(len(names)) * _PRIOR_STD**2).tolist())

    def add_results(self, results: Iterable[tuple[str, float]]) -> None:
        """Updates the rating distribution to the Laplace approximation of its posterior.

        Args:
            results: The opponent's name and the learner's score, for each game of one training
                update. Games against a player that is not in `names` are ignored.
        """
        game_counts, score_sums = np.zeros((2, len(self.names)))
        for opponent, score in results:
            if opponent in self.names:
                game_counts[self.names.index(opponent)] += 1
                score_sums[self.names.index(opponent)] += score
        prior_mean, covariance = np.array(self.mean), np.array(self.covariance)
        covariance[0, 0] += _LEARNER_DRIFT_STD**2
        precision, mean = np.linalg.inv(covariance), prior_mean.copy()
        # `design` maps the players' Elo ratings to the learner's log-odds of beating each player.
        design = _LOGIT_PER_ELO * (np.eye(len(mean))[0] - np.eye(len(mean)))
        for _ in range(_NEWTON_STEP_COUNT):
            expected = _compute_expected_scores(design @ mean)
            residuals = score_sums - game_counts * expected
            gradient = design.T @ residuals - precision @ (mean - prior_mean)
            variances = game_counts * expected * (1 - expected)
            hessian = precision + design.T * variances @ design
            step = np.linalg.solve(hessian, gradient)
            mean += step / max(1, np.abs(step).max() / _MAX_NEWTON_STEP_ELO)
        self.mean, self.covariance = mean.tolist(), np.linalg.inv(hessian).tolist()

    def add_snapshot(self, name: str, std: float = _SNAPSHOT_STD) -> None:
        """Adds a player whose rating is the learner's, plus normal noise of `std` Elo points."""
        self._select_players([*range(len(self.names)), 0])
        self.names[-1] = name
        self.covariance[-1][-1] += std**2

    def add_unrated_player(self, name: str) -> None:
        """Adds a player of unknown strength, with a wide prior around the learner's rating."""
        self.add_snapshot(name, 2 * _PRIOR_STD)

    def remove_player(self, name: str) -> None:
        """Marginalizes the player `name` out of the joint distribution of Elo ratings."""
        self._select_players([index for index, other in enumerate(self.names) if other != name])

    def _select_players(self, indices: list[int]) -> None:
        self.names, self.mean = [self.names[i] for i in indices], [self.mean[i] for i in indices]
        self.covariance = np.array(self.covariance)[np.ix_(indices, indices)].tolist()

    def compute_ratings(self, anchor_names: Sequence[str], anchor_elo: float) -> dict[str, Rating]:
        """Returns each player's rating, shifted so that `anchor_names` average `anchor_elo`."""
        shift = np.eye(len(self.names)) - np.isin(self.names, anchor_names) / len(anchor_names)
        elos = (anchor_elo + shift @ self.mean).tolist()
        margins = (_Z_SCORE_95 * np.sqrt(np.diag(shift @ self.covariance @ shift.T))).tolist()
        return dict(zip(self.names, map(Rating, elos, margins, strict=True), strict=True))
