"""The `lookahead` opponent, which chooses its plays by simulating candidate actions."""

from royalegym.opponents.lookahead.opponent import DEFAULT_BUDGET, LookaheadOpponent

__all__ = ["DEFAULT_BUDGET", "LookaheadOpponent"]
