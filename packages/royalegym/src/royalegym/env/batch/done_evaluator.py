"""Evaluates the done conditions of a batch, in one call where possible and otherwise per game."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from royalegym.core.component import validate_returned_array
from royalegym.core.component_group import FrameCache, GroupFactory
from royalegym.done_condition import AllCondition, AnyCondition, BatchDoneCondition, Flags
from royalegym.protocol import Frames


def _get_composite_key(condition: Any) -> tuple[type, int] | None:
    """Returns (class, child count) of an `AnyCondition` or `AllCondition`, or else `None`."""
    is_composite = type(condition) in (AnyCondition, AllCondition)
    return (type(condition), len(condition.conditions)) if is_composite else None


class _NeverDone(BatchDoneCondition):
    """An always-false condition, for a game without a truncation condition when others have one."""

    def are_done(self, frames: Frames) -> Flags:
        return np.zeros(len(frames), np.bool_)


class DoneEvaluator:
    """Evaluates one done condition per game of a batch.

    Each child of an `AnyCondition` or `AllCondition` has its own evaluator.
    """

    def __init__(self, conditions: Sequence[Any], factory: GroupFactory) -> None:
        key = _get_composite_key(conditions[0])
        self._children: list[DoneEvaluator] = []
        if key and all(_get_composite_key(condition) == key for condition in conditions):
            columns = zip(*(condition.conditions for condition in conditions), strict=True)
            self._children = [DoneEvaluator(column, factory) for column in columns]
            self._reduce: Callable[[list[Flags]], Flags] = conditions[0].join.reduce
        else:
            conditions = [condition or _NeverDone() for condition in conditions]
            self._group = factory.create_group(conditions)

    def evaluate(self, current: FrameCache) -> Flags:
        """Returns, for each game, whether its done condition holds in the state `current`."""
        if self._children:
            return self._reduce([child.evaluate(current) for child in self._children])
        group = self._group
        if (instance := group.batched_instance) is not None:
            flags = instance.are_done(current.frames)
            if group.is_built_in:
                return flags
            shape = (len(group.components),)
            return validate_returned_array(flags, shape, "bools", instance, "are_done")
        results = [
            condition.is_done(state)
            for condition, state in zip(group.components, current.states, strict=True)
        ]
        if invalid := [result for result in results if not isinstance(result, bool | np.bool_)]:
            raise TypeError(
                f"The method {group.name}.is_done returned {invalid[0]!r}, not True or False."
            )
        return np.array(results)
