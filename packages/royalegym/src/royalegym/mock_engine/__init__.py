"""A small pure-Python engine that is exactly symmetric between Blue and Red.

Its arena, clock, elixir rates and card costs match the real game. Its combat is heavily simplified,
so results on it do not transfer to the real game.
"""

from royalegym.mock_engine.engine import MockEngine

__all__ = ["MockEngine"]
