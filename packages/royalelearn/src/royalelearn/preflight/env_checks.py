"""Preflight checks of the env. Each returns a one-line summary, or raises `PreflightError`."""

import copy
import json

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode

from royalegym import (
    EntityListObsBuilder,
    EntitySetObsBuilder,
    GridActionParser,
    SpatialObsBuilder,
    to_own,
)
from royalegym.action import mask_disagreements, parse_every_action
from royalegym.decks.traits import DeckTraits
from royalegym.env.batch.episode_stats import EPISODE_STAT_KEYS
from royalegym.protocol import (
    AGENTS,
    BLUE,
    BUTTONS,
    HAND_SIZE,
    NOOP,
    RED,
    DeployCommand,
    DeployStatus,
    Engine,
    Placement,
)
from royalelearn.preflight.context import PreflightContext, PreflightError, require_condition

_REQUIRED_KEYS_BY_BUILDER = {
    SpatialObsBuilder: ("spatial", "vector"),
    EntityListObsBuilder: ("entities", "spells", "vector"),
    EntitySetObsBuilder: ("entities", "entity_count", "cards", "vector"),
}
_HAND_FIELDS = ("own_hand_cards", "own_hand_cost", "own_hand_affordable")
_REQUIRED_CONFIG_KEYS = (
    "calibration_digest", "build_digest", "reveal", "engine", "obs_builder", "decision_ms",
)  # fmt: skip
_ELIXIR_REFILL_TICKS = 150
_ABILITY_SAMPLE_COUNT, _TICKS_PER_ABILITY_SAMPLE = 12, 15


def check_observation_keys(context: PreflightContext) -> str:
    """Checks that the required observation keys exist, and that values are within their `Box`."""
    builder, space = context.builder, context.builder.observation_space()
    name, required_keys = type(builder).__name__, ["action_mask"]
    for builder_class, keys in _REQUIRED_KEYS_BY_BUILDER.items():
        if isinstance(builder, builder_class):
            required_keys += keys
    for key in required_keys:
        require_condition(
            key in space.spaces, f"{name} has no {key!r} key. Its keys are {sorted(space)}."
        )
    for key, box in space.items():
        if not isinstance(box, spaces.Box):
            raise PreflightError(
                f"The space of {name}'s {key!r} is a {type(box).__name__}, but must be a Box. "
                "Change that key in observation_space()."
            )
        values = context.observations[key]
        invalid_values = values[(values < box.low) | (values > box.high) | ~np.isfinite(values)]
        require_condition(
            not len(invalid_values),
            f"{name}'s {key!r} has the value {invalid_values[:1]}, outside the bounds of its Box.",
        )
    require_condition(
        context.policy_spec.inputs, f"{name} has no observation keys other than action masks."
    )
    return ", ".join(f"{key} {box.shape}" for key, box in space.items())


def check_hand_fields(context: PreflightContext) -> str:
    """Checks that `vector_layout()` fits the observation array `vector`.

    For a built-in observation builder, the layout must also include the hand's features.
    """
    builder, fields = context.builder, context.builder.vector_offsets()
    if fields:
        declared_size = max(span.stop for span in fields.values())
        actual_size = context.observations["vector"].shape[1]
        require_condition(
            declared_size <= actual_size,
            f"vector_layout() declares {declared_size} values, but 'vector' has {actual_size}.",
        )
    if not isinstance(builder, tuple(_REQUIRED_KEYS_BY_BUILDER)):
        return "not required for a custom observation builder"
    # `EntitySetObsBuilder` stores the hand's cards in the observation array `cards`, so its
    # `vector` array does not need the field `own_hand_cards`.
    required_fields = _HAND_FIELDS[1:] if isinstance(builder, EntitySetObsBuilder) else _HAND_FIELDS
    for key in required_fields:
        require_condition(
            key in fields,
            f"vector_layout() has no {key!r} field. Its fields are {', '.join(fields)}.",
        )
        size = fields[key].stop - fields[key].start
        require_condition(
            size % HAND_SIZE == 0,
            f"The field {key} has {size} values, which is not a multiple of the {HAND_SIZE} slots "
            "in a hand.",
        )
    return ", ".join(required_fields)


def check_action_encoding(context: PreflightContext) -> str:
    """Checks that each grid action's index maps to the expected hand slot and tile."""
    parser, engine, action_count = context.parser, context.engine, int(context.parser.space.n)
    mask_shape = context.builder.observation_space()["action_mask"].shape
    require_condition(
        mask_shape == (action_count,),
        f"action_mask has shape {mask_shape}, but the action space has {action_count} actions.",
    )
    if not isinstance(parser, GridActionParser):
        return f"{action_count} actions, without a grid"
    slot_count, row_count, column_count = grid_shape = parser.mask_plane_shape()
    require_condition(
        action_count == 1 + slot_count * row_count * column_count + parser.n_buttons,
        f"The action space has {action_count} actions, but must have one no-op, a grid of shape "
        f"{grid_shape} and {parser.n_buttons} ability actions.",
    )
    engine.reset(0, context.create_late_game_setup(context.card_ids, destroy_towers=False))
    arena = engine.arena()
    for team in (BLUE, RED):
        commands = parse_every_action(parser, engine.state(), team)
        for action, (slot, y, x) in enumerate(np.ndindex(grid_shape), 1):
            if team == BLUE and (encoded := parser.encode(slot, x, y)) != action:
                raise PreflightError(
                    f"The action parser's encode({slot}, {x}, {y}) is {encoded}, but must be "
                    f"{action}, the action index of that hand slot and tile."
                )
            if (command := commands[action]) is None:
                raise PreflightError(
                    f"The action parser returns no command for action {action} of {AGENTS[team]}. "
                    "The mask allows that action, so parse() must return a DeployCommand for "
                    f"hand slot {slot} at grid position ({x}, {y})."
                )
            own_x, own_y = to_own(arena, team, command.x, command.y)
            column, row = own_x * column_count // arena.width, own_y * row_count // arena.height
            if (actual := (command.hand_slot, column, row)) != (slot, x, y):
                raise PreflightError(
                    f"Action {action} of {AGENTS[team]} plays (slot, x, y) = {actual}, but the "
                    f"action parser must map that action to {(slot, x, y)}."
                )
    return f"no-op, then {slot_count} slots of {row_count} by {column_count} positions"


def check_noop(context: PreflightContext) -> str:
    """Checks that the no-op action is always legal and is parsed as no command."""
    is_legal = context.observations["action_mask"][:, NOOP]
    require_condition(
        is_legal.all(),
        f"action_mask[{NOOP}] is 0 in observation {is_legal.argmin()}, "
        "but no-op must always be legal.",
    )
    for team in (BLUE, RED):
        command = context.parser.parse(NOOP, context.engine.state(), team)
        require_condition(
            command is None, f"Action {NOOP} must be no-op, but is parsed as {command}."
        )
    return f"legal in all {len(is_legal)} sampled observations"


def check_mask_planes(context: PreflightContext) -> str:
    """Checks that the optional key `mask_planes` equals the card plays of `action_mask`."""
    observations = context.observations
    if "mask_planes" not in observations:
        return "the observation has no mask_planes key"
    planes = observations["mask_planes"].reshape(len(observations["mask_planes"]), -1)
    is_equal = np.array_equal(planes, observations["action_mask"][:, 1 : 1 + planes.shape[1]])
    require_condition(
        is_equal, "mask_planes must equal the reshaped card plays of action_mask, but differs."
    )
    return "equal to the card plays of action_mask"


def check_play_masks(context: PreflightContext) -> str:
    """Checks, for every card of the run, that the engine accepts each play that the mask allows."""
    engine, cards = context.engine, context.engine.cards()
    troop_id = next(
        card.card_id for card in cards if card.playable and card.placement == Placement.TROOP
    )
    # Test `BUTTONS` cards per deck. All of them could be champions, and a deck may have at most
    # `BUTTONS` abilities.
    for start in range(0, len(context.card_ids), BUTTONS):
        group_ids = context.card_ids[start : start + BUTTONS]
        deck_ids = [troop_id, *(card_id for card_id in group_ids if card_id != troop_id)]
        for team in (BLUE, RED):
            engine.reset(0, context.create_late_game_setup(deck_ids, destroy_towers=team == RED))
            initial_engines = [copy.deepcopy(engine)] if troop_id in group_ids else []
            # A troop is played first, because Mirror requires a previous play and is never in the
            # starting hand.
            _play_first_card(engine, team, _ELIXIR_REFILL_TICKS)
            for tested_engine in (*initial_engines, engine):
                _compare_mask_with_engine(context, tested_engine, team)
    parser_name = type(context.parser).__name__
    return f"{parser_name} agrees with the engine on {len(context.card_ids)} cards"


def _play_first_card(engine: Engine, team: int, tick_count: int) -> None:
    position = to_own(engine.arena(), team, engine.arena().subtile * 9, engine.arena().subtile)
    engine.step([DeployCommand(team, 0, *position)], tick_count)


def _compare_mask_with_engine(context: PreflightContext, engine: Engine, team: int) -> None:
    state, parser = engine.state(), context.parser
    for action, is_allowed, status in mask_disagreements(engine, parser, state, team):
        # Only an allowed but illegal play is an error, because an action parser may mask legal
        # plays deliberately.
        if is_allowed and (command := parser.parse(action, state, team)) and _is_card_play(command):
            card_name = engine.cards()[state.players[team].hand[command.hand_slot]].name
            raise PreflightError(
                f"The mask allows {AGENTS[team]}'s action {action}, which plays {card_name}, "
                f"but the engine rejects the play with status {status.name}."
            )


def _is_card_play(command: DeployCommand) -> bool:
    return command.hand_slot < HAND_SIZE


def check_ability_masks(context: PreflightContext) -> str:
    """Checks that the mask allows an ability action exactly when the engine accepts the action."""
    engine, parser, cards = context.engine, context.parser, context.engine.cards()
    parser_name = type(parser).__name__
    if not parser.ability_buttons:
        suffix = ", so the decks' abilities are never used" * context.deck_traits.has_buttons
        return f"{parser_name} has no ability actions{suffix}"
    has_heroes = DeckTraits.HEROES in context.deck_traits
    reachable_cards = [cards[card_id] for card_id in context.card_ids]
    owners = [card for card in reachable_cards if card.button and (has_heroes or not card.hero)]
    for team in (BLUE, RED):
        engine.reset(0, context.create_late_game_setup([], destroy_towers=False))
        activations = {
            action: command
            for action, command in enumerate(parse_every_action(parser, engine.state(), team))
            if command and not _is_card_play(command)
        }
        ability_indices = [command.hand_slot - HAND_SIZE for command in activations.values()]
        require_condition(
            activations, f"{parser_name} has ability_buttons, but no action activates an ability."
        )
        if isinstance(parser, GridActionParser):
            expected_actions = list(range(int(parser.space.n))[-BUTTONS:])
            require_condition(
                (list(activations), ability_indices) == (expected_actions, list(range(BUTTONS))),
                f"Actions {expected_actions} must activate the abilities in order, "
                f"but actions {list(activations)} activate the abilities {ability_indices}.",
            )
        for card in owners:
            setup = context.create_late_game_setup(
                [card.card_id], destroy_towers=False, as_hero=card.hero
            )
            engine.reset(0, setup)
            _compare_ability_mask_over_time(context, team, activations, card.name)
    return f"the mask agrees with the engine on the abilities of {len(owners)} cards"


def _compare_ability_mask_over_time(
    context: PreflightContext, team: int, activations: dict[int, DeployCommand], card_name: str
) -> None:
    """Plays hand slot 0, then activates that card's ability whenever the action mask allows it."""
    engine = context.engine
    _play_first_card(engine, team, 1)
    for _ in range(_ABILITY_SAMPLE_COUNT):
        mask = context.parser.action_mask(engine.state(), team)
        for action, command in activations.items():
            status = engine.check_deploy(command)
            require_condition(
                mask[action] == (status == DeployStatus.OK),
                f"After playing {card_name}, the mask has {mask[action]} for {AGENTS[team]}'s "
                f"action {action}, an ability activation, but the engine returns {status.name}.",
            )
        allowed_commands = [command for action, command in activations.items() if mask[action]]
        engine.step(allowed_commands[:1], _TICKS_PER_ABILITY_SAMPLE)


def check_static_planes(context: PreflightContext) -> str:
    """Checks that each plane that `spatial_layout()` declares static is constant."""
    if not (layout := context.builder.spatial_layout()):
        return "the observation builder declares no planes"
    values = context.observations["spatial"]
    require_condition(
        len(layout) == values.shape[1],
        f"spatial_layout() declares {len(layout)} planes, but 'spatial' has {values.shape[1]}.",
    )
    static_planes = {
        name: values[:, index] for index, (name, is_static) in enumerate(layout) if is_static
    }
    for name, plane in static_planes.items():
        require_condition(
            (plane == plane[0]).all(), f"The plane {name!r} is declared static, but changes."
        )
    return f"{', '.join(static_planes) or 'none'}: constant in {len(values)} observations"


def check_autoreset(context: PreflightContext) -> str:
    """Checks that the vector env resets a game in the step that ends the game's episode."""
    vector_env, infos = context.final_step
    mode = vector_env.metadata["autoreset_mode"]
    require_condition(
        mode == AutoresetMode.SAME_STEP, f"The autoreset mode is {mode}, not SAME_STEP."
    )
    for key in ("final_obs", "final_info"):
        require_condition(
            np.all(infos.get(f"_{key}", False)), f"An episode ended without {key} in infos."
        )
    require_condition(
        vector_env.episode_ordinals == [2, 2],
        "An episode ended, but the vector env did not reset the game in the same step.",
    )
    return "in the same step, with final_obs and final_info"


def check_episode_statistics(context: PreflightContext) -> str:
    """Checks that `final_info` has every episode statistic that the trainer reads."""
    final_info = context.final_step[1].get("final_info", {})
    for key in (*EPISODE_STAT_KEYS, "deploy_status"):
        require_condition(key in final_info, f"final_info has no {key!r} key.")
    step_counts = final_info["episode_steps"]
    require_condition(
        (step_counts == 1).all(), f"episode_steps is {step_counts} after one step, not 1."
    )
    return f"all {len(EPISODE_STAT_KEYS)} are in final_info"


def check_env_config(context: PreflightContext) -> str:
    """Checks that `config()` has the required keys, and is equal JSON data for two new envs."""
    config = context.build_env().config()
    for key in _REQUIRED_CONFIG_KEYS:
        require_condition(key in config, f"The env's config() has no {key!r} key.")
    second_config = context.build_env().config()
    for key in config:
        require_condition(
            json.dumps(config[key]) == json.dumps(second_config[key]),
            f"config()[{key!r}] differs between two envs, but must be equal for a run to resume.",
        )
    revealed = [name for name, is_enabled in config["reveal"].items() if is_enabled]
    return f"rules {config['calibration_digest']}, revealing {', '.join(revealed) or 'nothing'}"


def check_curriculum(context: PreflightContext) -> str:
    """Checks that the state mutator accepts the weights of every curriculum stage."""
    stages, mutator = context.settings.curriculum, copy.deepcopy(context.env.state_mutator)
    if not stages:
        return "no curriculum is set"
    if not hasattr(mutator, "set_weights"):
        raise PreflightError(
            "The curriculum setting needs a WeightedStateMutator, "
            f"but state_mutator is a {type(mutator).__name__}."
        )
    for stage in stages:
        mutator.set_weights(stage.weights)
    return f"{len(stages)} stages"
