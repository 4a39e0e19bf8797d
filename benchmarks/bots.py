"""Evaluates a bot against each named opponent on the named decks, and times its decisions."""

import argparse
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

import royalegym as rg
from royalegym.plugins import find_opponent
from royalesim import CardInfo, named_decks


class RandomDeckPairMutator(rg.StateMutator):
    def __init__(self, decks: Sequence[str]) -> None:
        self.decks = decks

    def build(self, rng: Generator, cards: Sequence[CardInfo]) -> rg.MatchSetup:
        return rg.DefaultStateMutator(rng.choice(self.decks, 2).tolist()).build(rng, cards)


def measure_decision_ms(bot: Any, decks: Sequence[str], seed: int) -> float:
    """Returns the mean CPU milliseconds per unbatched decision in one self-play battle per deck."""
    seconds, decision_count, rng = 0.0, 0, np.random.default_rng(seed)
    for deck in decks:
        env = rg.make_env(deck=deck)
        env.reset(seed=seed)
        runner = rg.Seating(bot, env.games)
        runner.reset(env.games.seats)
        while env.agents:
            start_time = time.process_time()
            actions = [runner.act(np.array([team]), rng).item() for team in (rg.BLUE, rg.RED)]
            seconds, decision_count = seconds + time.process_time() - start_time, decision_count + 2
            env.step(dict(zip(env.agents, actions, strict=True)))
    return 1000 * seconds / decision_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bot", nargs="?", default="lookahead", help="a name, or a run directory")
    parser.add_argument("--against", nargs="*", default=[name for name, _ in rg.named_bots()])
    parser.add_argument(
        "--decks", nargs="+", default=list(named_decks()), help='deck names, or "random"'
    )
    parser.add_argument("--games", type=int, default=200, help="battles per matchup (default: 200)")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    bot, matchups = find_opponent(args.bot), []
    for name in args.against:
        opponent = find_opponent(name)
        if isinstance(bot, rg.LookaheadOpponent) and isinstance(opponent, rg.LookaheadOpponent):
            matchups.append((f"budget {4 * bot.budget}", type(bot)(4 * bot.budget), name, opponent))
        else:
            matchups.append((args.bot, bot, name, opponent))
    action_parser_spec = rg.TileActionParser, {"ability_buttons": True}
    env_fn = rg.EnvFactory(
        state_mutator=RandomDeckPairMutator(args.decks), action_parser=action_parser_spec
    )
    print(
        "| Bot | Against | Games | Score | 95% interval | Crown margin |",
        "|---" * 6 + "|",
        sep="\n",
    )
    for name, player, opponent_name, opponent in matchups:
        result = rg.evaluate(player, opponent, env_fn, games=args.games, seed=args.seed)
        low, high = result.interval
        print(
            f"| {name} | {opponent_name} | {result.games} | {result.score_rate:.3f} "
            f"| {low:.3f} to {high:.3f} | {result.mean_crown_margin:+.2f} |",
            flush=True,
        )
    print(
        f"\n{args.bot} takes {measure_decision_ms(bot, args.decks, args.seed):.2f} ms per decision."
    )


if __name__ == "__main__":
    main()
