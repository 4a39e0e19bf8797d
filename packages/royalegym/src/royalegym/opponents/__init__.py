"""The built-in opponents: the scripted ones, and `lookahead`, which simulates its plays."""

from royalegym.env.opponent_interface import CallableOpponent
from royalegym.opponents.scripted import (
    DefendOpponent,
    FirstAffordableOpponent,
    NoopOpponent,
    PatientOpponent,
    PushOpponent,
    RandomLegalOpponent,
    ladder,
    named_bots,
    resolve_opponent,
)

__all__ = [
    "CallableOpponent",
    "DefendOpponent",
    "FirstAffordableOpponent",
    "NoopOpponent",
    "PatientOpponent",
    "PushOpponent",
    "RandomLegalOpponent",
    "ladder",
    "named_bots",
    "resolve_opponent",
]
