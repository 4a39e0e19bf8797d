"""Enumerates a parser's actions, and validates its mask against the engine."""

import numpy as np

from royalegym.action.base import ActionParser, BatchActionParser
from royalegym.action.placement import PlacementOracle
from royalegym.core.component import supports_batching
from royalegym.protocol import (
    EMPTY_CARD,
    NO_COMMAND,
    BattleState,
    DeployCommand,
    DeployStatus,
    Engine,
)


def parse_every_action(
    parser: ActionParser, state: BattleState, team: int
) -> list[DeployCommand | None]:
    """Returns `parser.parse(action, state, team)` for every action, vectorized if possible."""
    actions = np.arange(int(parser.space.n))
    if not (isinstance(parser, BatchActionParser) and supports_batching(parser)):
        return [parser.parse(action, state, team) for action in actions.tolist()]
    repeated_frames = parser._get_frames(state).select([0] * len(actions))
    rows = parser.commands(np.stack([actions] * 2, axis=1), repeated_frames)[:, team].tolist()
    return [None if row[0] == NO_COMMAND else DeployCommand(team, *row) for row in rows]


def mask_disagreements(
    engine: Engine, parser: ActionParser, state: BattleState, team: int
) -> list[tuple[int, int, DeployStatus]]:
    """Returns (action, mask value, engine status) wherever the mask contradicts `check_deploy`.

    `state` must be the current state of `engine`. If the parser's `buildings` is not "any_tap", a
    legal building placement that the mask excludes is not reported.
    """
    mask, oracle = parser.action_mask(state, team).tolist(), PlacementOracle(engine)
    restricted_slots = [
        slot
        for slot, card in enumerate(state.players[team].hand)
        if getattr(parser, "buildings", "any_tap") != "any_tap"
        and card != EMPTY_CARD
        and oracle.placed_as(state, team, card).footprint_tiles
    ]
    disagreements = []
    for action, command in enumerate(parse_every_action(parser, state, team)):
        mask_value = mask[action]
        status = DeployStatus.OK if command is None else engine.check_deploy(command)
        is_restricted = (
            not mask_value and command is not None and command.hand_slot in restricted_slots
        )
        if bool(mask_value) != (status == DeployStatus.OK) and not is_restricted:
            disagreements.append((action, mask_value, status))
    return disagreements
