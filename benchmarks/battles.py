"""Generates benchmark inputs that any engine can replay: random battles and crowded arenas."""

from typing import Any

import numpy as np

import royalegym as gym
from royalegym.env.batch.game_batch import EpisodeStart
from royalegym.env.vector import make_games
from royalegym.protocol import HAND_SIZE, NOOP
from royalesim import TILE, Loadout, arena

PLAY_PROBABILITY = 0.4
CROWD_UNIT_COUNTS, CROWD_TICKS = (30, 300), 100


def record_battles(battle_count: int, deck: str, seed: int) -> list[dict[str, Any]]:
    """Plays `battle_count` complete battles with random actions, and returns their recordings.

    Each team samples a hand slot and waits until it can afford that card. It then activates an
    ability if one is ready, and otherwise plays the card on a random legal tile.

    A recording has "decks", "seed", "actions" (one [blue, red] pair per step) and "plays" (one
    [step, team, slot, x, y, card name] per play).
    """
    rng, cards = np.random.default_rng(seed), gym.RustEngine().cards()
    mutator = gym.DefaultStateMutator(deck, gym.ShuffleMode.NONE)
    battles, actions = [], []

    def build_env() -> gym.ClashParallelEnv:
        setup = mutator.build(rng, cards)
        loadouts = zip(
            setup.decks, setup.forms or [[0] * 8] * 2, setup.tower_troops or [0, 0], strict=True
        )
        decks = [Loadout(*loadout).names() for loadout in loadouts]
        battles.append({"decks": decks, "seed": seed, "plays": []})
        parser = gym.TileActionParser(ability_buttons=deck == "random-forms")
        components = {"action_parser": parser, "obs_builder": gym.EntitySetObsBuilder()}
        return gym.make_env(
            state_mutator=gym.DefaultStateMutator(decks, setup.shuffle), **components
        )

    games, envs = make_games(battle_count, build_env, threads=1)
    games.reset(dict.fromkeys(range(battle_count), EpisodeStart(seed)))
    parser, target_slots = envs[0].action_parser, rng.integers(HAND_SIZE, size=2 * battle_count)
    point_count, step_counts = parser.nx * parser.ny, np.zeros(battle_count, int)
    while (is_running := games.current.frames.games["game_over"] == 0).any():
        frames, step_actions = games.current.frames, np.full(2 * battle_count, NOOP)
        costs = frames.players["hand_costs"].reshape(-1, HAND_SIZE)[games.seats, target_slots]
        can_afford = frames.players["elixir_milli"].ravel() >= 1000 * costs
        agent_indices = np.flatnonzero(
            is_running.repeat(2) & can_afford & (rng.random(2 * battle_count) < PLAY_PROBABILITY)
        )
        for agent_index, mask in zip(
            agent_indices,
            games.action_adapter.compute_masks(games.current, agent_indices),
            strict=True,
        ):
            first_action = (
                1
                + (
                    HAND_SIZE
                    if mask[1 + HAND_SIZE * point_count :].any()
                    else target_slots[agent_index]
                )
                * point_count
            )
            if len(legal_points := np.flatnonzero(mask[first_action : first_action + point_count])):
                step_actions[agent_index] = first_action + rng.choice(legal_points)
            target_slots[agent_index] = rng.integers(HAND_SIZE)
        actions.append(step_actions.reshape(-1, 2))
        commands = parser.commands(actions[-1], frames).tolist()
        games.step(actions[-1])
        for game, team, card in games.current.frames.plays[["game", "team", "card_id"]].tolist():
            play = [len(actions) - 1, team, *commands[game][team], cards[card].name]
            battles[game]["plays"].append(play)
        step_counts += is_running
    for battle, battle_actions, step_count in zip(
        battles, np.stack(actions, axis=1), step_counts, strict=True
    ):
        battle["actions"] = battle_actions[:step_count].tolist()
    return battles


def create_crowd_scenarios(seed: int) -> list[dict[str, Any]]:
    """Returns one scenario per entry of `CROWD_UNIT_COUNTS`, with half of the Knights per team.

    A scenario's "knights" lists each unit as [team, x, y].
    """
    rng = np.random.default_rng(seed)

    def sample_positions(team: int, unit_count: int) -> list[list[int]]:
        xs, ys = rng.uniform((1, 9), (17, 14), (unit_count, 2)).T * TILE
        return [
            [team, *gym.to_own(arena(), team, int(x), int(y))] for x, y in zip(xs, ys, strict=True)
        ]

    return [
        {
            "decks": [gym.STARTER_DECK] * 2,
            "ticks": CROWD_TICKS,
            "knights": sample_positions(0, total_units // 2)
            + sample_positions(1, total_units // 2),
        }
        for total_units in CROWD_UNIT_COUNTS
    ]
