"""Search primitives: determinization of hidden information, and parallel rollouts of plans."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from royalesim.battle import MAX_GAMES, Battle, get_shared_ruleset, resolve_thread_count
from royalesim.frames import DTYPES, Frames, Table
from royalesim.native import PlanRunner, sample_native_battle
from royalesim.validation import as_int32, validate_integer, validate_integers, validate_list

MAX_PLAYS = 64
"""The maximum number of card plays in one plan, which is a sequence that `try_plans` simulates."""
_PLAY_FIELDS = ("after_ticks", "team", "hand_slot", "x", "y")

_get_plan_runner = lru_cache(maxsize=8)(PlanRunner)


def sample_battle(battle: Battle, team: int, memory: Table, seed: int = 0) -> Battle:
    """Returns a copy of `battle` in which all information hidden from `team` is resampled.

    The result depends only on `seed`, `memory` and the state that `team` can observe.

    Args:
        battle: The true battle, which is not modified.
        team: The observing team, `BLUE` or `RED`.
        memory: The tracked elixir and card cycles at the battle's tick: `frames.memory[game]`.
        seed: The seed of the sample, from 0 to 2**64 - 1.

    Raises:
        TypeError: `memory` is not the match memory of one game.
        ValueError: `memory` and `battle` are at different ticks.
    """
    (battle,) = validate_list(Battle, [battle], "battle")
    if getattr(memory, "dtype", None) != DTYPES["memory"] or memory.shape != (2,):
        raise TypeError(
            "The argument memory must be one game's row of Frames.memory, which tracks both "
            "teams' elixir and card cycles. Pass frames.memory[game_index]."
        )
    is_red = bool(validate_integer(team, "team", 0, 1))
    seed = validate_integer(seed, "seed", 0, 2**64 - 1)
    packed = np.ascontiguousarray(memory).view(np.int32)
    return Battle._from_native(
        sample_native_battle(battle._native, is_red, packed, seed), battle.ruleset
    )


def try_plans(
    battles: Battle | Iterable[Battle],
    plans: ArrayLike,
    ticks: int,
    starts: ArrayLike | None = None,
    threads: int | None = None,
) -> Frames:
    """Runs each plan on a clone of a battle, and returns the final states as one game per plan.

    The result's events cover all the ticks, and its `plays` include rejected plays.

    Args:
        battles: The initial battle or battles, which are not modified.
        plans: One play, or an equal-length list of plays, per plan. A play is (after_ticks, team,
            hand_slot, x, y). A play whose slot is `NO_COMMAND` is ignored.
        ticks: The number of ticks to run each clone for.
        starts: Each plan's index into `battles`. Optional if there is only one battle.
        threads: The number of threads, which does not affect the result. Defaults to one per CPU.

    Raises:
        ValueError: `plans` or `starts` has the wrong shape or a value out of range.

    >>> from royalesim import BLUE, MatchSetup, tile
    >>> plans = [(0, BLUE, slot, *tile(3, 14)) for slot in range(4)]
    >>> try_plans(Battle(MatchSetup(start_tick=100)), plans, ticks=200).games["tick"].tolist()
    [300, 300, 300, 300]
    """
    battles = (
        [battles] if isinstance(battles, Battle) else validate_list(Battle, battles, "battles")
    )
    ruleset = get_shared_ruleset(battles)
    array = np.asarray(plans)
    array = array[:, None] if array.ndim == 2 else array
    if (rows := as_int32(array)) is None or rows.shape[2:] != (len(_PLAY_FIELDS),):
        raise ValueError(
            f"The argument plans has dtype {array.dtype} and shape {np.shape(plans)}, but must "
            "hold 32-bit integers of shape (plan_count, 5) or (plan_count, play_count, 5). "
            f"The last axis describes one card play: ({', '.join(_PLAY_FIELDS)})."
        )
    validate_integer(len(rows), "The number of plans", 0, MAX_GAMES)
    validate_integer(rows.shape[1], "The number of plays in a plan", 0, MAX_PLAYS)
    validate_integers(rows[..., 0], "A play's after_ticks", 0)
    if starts is None and len(battles) > 1:
        raise ValueError(
            "The argument starts is None, but is required with more than one battle. "
            "For each plan, pass the index of the battle that it starts from."
        )
    indices = np.zeros(len(rows), np.int64) if starts is None else np.asarray(starts)
    if indices.shape != (len(rows),):
        raise ValueError(
            f"The argument starts has shape {indices.shape}, but there are {len(rows)} plans. "
            "For each plan, pass the index of the battle that it starts from."
        )
    validate_integers(indices, "One of starts", 0, len(battles) - 1)
    if (start_indices := as_int32(indices)) is None:
        raise TypeError(
            f"The argument starts is {indices}, but must hold integer indices into battles."
        )
    native_battles, ticks = (
        [battle._native for battle in battles],
        validate_integer(ticks, "ticks", 0),
    )
    outcomes = _get_plan_runner(resolve_thread_count(threads)).run(
        native_battles, start_indices.tolist(), rows, ticks
    )
    return Frames(outcomes, None, ruleset.buff_names)
