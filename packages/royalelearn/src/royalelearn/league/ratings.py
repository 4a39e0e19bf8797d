"""Elo ratings of the learner and its opponents. The scripted opponents' mean is held constant."""

from collections.abc import Iterable
from typing import Self

from royalegym.ratings import Rating, RatingEstimate
from royalelearn.settings import SCRIPTED

LEARNER = "learner"
ANCHOR_ELO = 1000.0
"""The mean rating of the scripted opponents."""


class Ratings(RatingEstimate):
    """The ratings of the learner, the scripted opponents and the learner's snapshots."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.names[0] != LEARNER:
            raise ValueError(
                f"the Elo ratings must list the player {LEARNER!r} first, but start with "
                f"{self.names[0]!r}"
            )

    @classmethod
    def create_prior(cls, snapshot_names: Iterable[str] = ()) -> Self:
        """Returns the ratings of a league that has played no game."""
        return cls.from_names([LEARNER, *SCRIPTED, *snapshot_names])

    def compute_table(self) -> dict[str, Rating]:
        """Returns each player's rating by name. The scripted opponents average `ANCHOR_ELO`."""
        return self.compute_ratings(SCRIPTED, ANCHOR_ELO)
