"""Plays random battles with evolutions, heroes and tower troops, and checks two env invariants.

The engine must accept every action that the action mask allows. The enemy elixir that the env
computes from observed plays must equal the true elixir on every step.
"""

import argparse
import secrets
import sys
from collections import Counter

import numpy as np

import royalegym as gym
from royalegym.env.batch.game_batch import EpisodeStart
from royalegym.protocol import BUTTONS, HAND_SIZE, DeployStatus
from royalesim import Loadout, tower_troops


class RandomFormsMutator(gym.StateMutator):
    """Samples decks with random evolutions and heroes, and at most `BUTTONS` abilities."""

    def build(self, rng, cards):
        decks = [self.sample_deck(rng, cards) for _ in range(2)]
        return gym.MatchSetup(decks, command_delay_ticks=rng.choice([0, 0, 7, 25], 2).tolist())

    def sample_deck(self, rng, cards):
        while True:
            card_ids = rng.choice(len(cards), 8, replace=False).tolist()
            forms = [gym.Form(rng.choice(cards[card].forms)) for card in card_ids]
            deck = Loadout(tuple(card_ids), tuple(forms), int(rng.integers(len(tower_troops()))))
            if len(deck.button_cards(cards)) <= BUTTONS:
                return deck


def run_soak_test(battle_count: int, seed: int) -> Counter[str]:
    parser = gym.TileActionParser, {"ability_buttons": True}
    factory = gym.EnvFactory(
        state_mutator=RandomFormsMutator, action_parser=parser, obs_builder=gym.EntitySetObsBuilder
    )
    env = gym.ClashSelfPlayVecEnv(min(battle_count, 256), factory)
    env.reset(seed=seed)
    opponent_runner, rng = (
        gym.Seating(gym.RandomLegalOpponent(0.7), env.games),
        np.random.default_rng(seed),
    )
    counts = Counter(battles=0, plays=0, abilities=0, rejected=0, inexact=0)
    while counts["battles"] < battle_count:
        _, terminated, truncated = env.games.step(
            opponent_runner.act(env.games.seats, rng).reshape(-1, 2)
        )
        frames, ended = env.frames, terminated | truncated
        counts["plays"] += int((frames.plays["hand_slot"] < HAND_SIZE).sum())
        counts["abilities"] += int((frames.plays["hand_slot"] >= HAND_SIZE).sum())
        counts["rejected"] += int((frames.plays["status"] != DeployStatus.OK).sum())
        counts["inexact"] += int((frames.memory["exact"][ended] == 0).any(axis=1).sum())
        counts["battles"] += int(ended.sum())
        env.games.reset(dict.fromkeys(np.flatnonzero(ended).tolist(), EpisodeStart()))
    return counts


if __name__ == "__main__":
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("battles", type=int)
    argument_parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    args = argument_parser.parse_args()
    counts = run_soak_test(args.battles, args.seed)
    print(f"Seed {args.seed}:", ", ".join(f"{count:,} {name}" for name, count in counts.items()))
    sys.exit(counts["rejected"] + counts["inexact"] > 0)
