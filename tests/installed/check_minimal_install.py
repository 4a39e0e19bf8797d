"""Checks that a battle runs with only royalesim and royalegym installed."""

from importlib.util import find_spec

from royalegym import make_env, play_battle

assert [name for name in ("torch", "pygame") if find_spec(name)] == []
assert play_battle(make_env(), "push", "noop").crowns[0] > 0
