"""The default training and evaluation envs, and the decks that an env config specifies.

An env config is the dict that `ClashParallelEnv.config()` returns.
"""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from royalegym import ClashParallelEnv, EnvFactory, MatchSetup, protocol, read_deck
from royalegym.decks.sampling import parse_random_deck_mode, random_deck
from royalegym.env.defaults import resolve_engine
from royalegym.protocol import CardInfo, Deck, Engine, Loadout, get_catalogue
from royalelearn.envs.instantiate import build_component, make_env_factory, validate_data_paths

type BuildEnv = Callable[[], ClashParallelEnv]

DEFAULT_COMPONENT_SPECS: dict[str, Any] = {
    "obs_builder": {"class": "royalegym.EntitySetObsBuilder"},
    # Ability actions are enabled for every deck, so that a policy can be fine-tuned on any deck.
    "action_parser": {"class": "royalegym.TileActionParser", "params": {"ability_buttons": True}},
    "reward_fn": {"class": "royalelearn.rewards.default_potential_reward"},
}


def get_default_component_specs(initial_env_config: dict[str, Any] | None) -> dict[str, Any]:
    """Returns the {"class", "params"} specs of the default builder, action parser and reward.

    `initial_env_config`, the env config of a `start_from` policy, overrides the builder and parser.
    """
    keys = ("obs_builder", "action_parser")
    inherited_specs = {key: initial_env_config[key] for key in keys} if initial_env_config else {}
    return DEFAULT_COMPONENT_SPECS | validate_data_paths(inherited_specs)


def make_training_env_factory(
    deck: Deck = "starter", initial_env_config: dict[str, Any] | None = None
) -> EnvFactory:
    """Returns a factory of envs with the components of `get_default_component_specs`.

    Both teams play `deck`. With "random" or "random-forms", each team samples a deck per battle.
    """
    mutator_spec = make_default_mutator_spec(_get_card_names(deck, protocol.cards()))
    specs = get_default_component_specs(initial_env_config)
    return make_env_factory(specs | {"state_mutator": mutator_spec})


def make_evaluation_env_factory(env_config: dict[str, Any], decks: Any = None) -> EnvFactory:
    """Returns a factory of envs with the engine, parser and decision interval of `env_config`.

    The envs play `decks`, or use the state mutator of `env_config` if `decks` is `None`.
    """
    specs = {key: env_config[key] for key in ("engine", "action_parser", "decision_ms")}
    specs["state_mutator"] = (
        env_config["state_mutator"] if decks is None else make_default_mutator_spec(decks)
    )
    return make_env_factory(validate_data_paths(specs))


def make_default_mutator_spec(decks: Deck | Sequence[Deck]) -> dict[str, Any]:
    """Returns the component spec of `DefaultStateMutator(decks)`."""
    return {"class": "royalegym.DefaultStateMutator", "params": {"decks": decks}}


def create_trained_engine(env_config: dict[str, Any]) -> Engine:
    """Returns a new engine built from the stored spec `env_config["engine"]`."""
    engine_spec = validate_data_paths(env_config["engine"])
    engine: Engine = resolve_engine(build_component(engine_spec, "env.engine"))
    return engine


def _get_card_names(deck: Any, cards: Sequence[CardInfo]) -> list[str] | str:
    """Returns the card names of `deck`, or "random" or "random-forms" for a random deck."""
    return parse_random_deck_mode(deck) or read_deck(deck, cards).names(cards)


def get_trained_decks(env_config: dict[str, Any]) -> list[list[str] | str] | None:
    """Returns the learner's deck and the opponent's deck, or `None` if they are not fixed.

    Each deck is a list of card names, "random" or "random-forms".
    """
    try:
        cards = create_trained_engine(env_config).cards()
    except ValueError:
        # Use the built-in card list if the stored engine cannot be rebuilt, for example because it
        # needs an untrusted engine class or card data directory.
        cards = protocol.cards()
    return _read_trained_decks(env_config, cards)


def _read_trained_decks(
    env_config: dict[str, Any], cards: Sequence[CardInfo]
) -> list[list[str] | str] | None:
    try:
        params = env_config["state_mutator"]["params"]
        decks = params["decks"] if is_deck_pair(params["decks"]) else [params["decks"]] * 2
        random_modes = [parse_random_deck_mode(deck) for deck in decks]
        # `MatchSetup` cannot parse "random" as a deck, so any valid deck is passed in its place.
        placeholder = random_deck(np.random.default_rng(0), cards)
        fixed_decks = [
            placeholder if mode else deck for mode, deck in zip(random_modes, decks, strict=True)
        ]
        loadout_options = {name: params.get(name) for name in ("forms", "tower_troops")}
        setup = MatchSetup(fixed_decks, **loadout_options).plain(cards)
    except KeyError, TypeError, ValueError:
        return None
    loadouts = map(Loadout, setup["decks"], setup["forms"], setup["tower_troops"], strict=True)
    blue_deck, red_deck = (
        mode or loadout.names(cards) for mode, loadout in zip(random_modes, loadouts, strict=True)
    )
    return None if params.get("mirror") and blue_deck != red_deck else [blue_deck, red_deck]


def is_deck_pair(decks: Any) -> bool:
    """Returns whether `decks` is one deck per team, rather than a single deck."""
    return isinstance(decks, list | tuple) and len(decks) == 2


def get_trained_deck(env_config: dict[str, Any]) -> list[str] | str | None:
    """Returns the learner's deck from `get_trained_decks`, or `None` if it is not fixed."""
    decks = get_trained_decks(env_config)
    return None if decks is None else decks[0]


def get_deck_label(env_config: dict[str, Any]) -> str:
    """Returns a short name for the decks of `env_config` that is valid as a file name."""
    # The label is part of the run directory's name, so it is computed from the built-in card list.
    # Editing custom card data then does not change the directory.
    cards = protocol.cards()
    if (decks := _read_trained_decks(env_config, cards)) is None:
        return compute_digest_label(env_config)
    return "-vs-".join(dict.fromkeys(get_short_deck_name(deck, cards) for deck in decks))


def compute_digest_label(env_config: dict[str, Any]) -> str:
    """Returns "custom-" plus a hash of the state mutator of `env_config`."""
    return f"custom-{_compute_short_hash(json.dumps(env_config['state_mutator'], sort_keys=True))}"


def get_short_deck_name(deck: Deck, cards: Sequence[CardInfo]) -> str:
    """Returns a short name for `deck`: a predefined name, such as "starter" or "random".

    Any other deck is named after its first two cards and a hash of all its cards.
    """
    if isinstance(card_names := _get_card_names(deck, cards), str):
        return card_names
    for deck_name, named_deck in get_catalogue(cards).named_decks.items():
        # A predefined deck, such as "starter", is skipped if one of its cards is not in `cards`.
        with suppress(ValueError):
            if set(_get_card_names(named_deck, cards)) == set(card_names):
                return deck_name
    prefixes = [name.lower().replace(" ", "") for name in card_names[:2]]
    return "-".join([*prefixes, _compute_short_hash(",".join(sorted(card_names)))])


def _compute_short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:6]
