"""Functions and factories that create envs, and the registration of the Gymnasium ids."""

import copy
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from royalegym.decks.sampling import parse_random_deck_mode
from royalegym.env.defaults import resolve_engine
from royalegym.env.parallel import ClashParallelEnv
from royalegym.env.single import ClashGymEnv
from royalegym.protocol import CardInfo, Deck, Engine, Form
from royalegym.reward import RewardFunction
from royalegym.state_mutator import STARTER_DECK, DefaultStateMutator, get_starter_deck
from royalesim.constants import TEAM_NAMES
from royalesim.decks import expand_per_team, read_deck
from royalesim.match_setup import TowerTroops
from royalesim.name_lookup import Card, card_and_form, split_names
from royalesim.validation import validate_integer

GYM_ENV_ID = "royalegym/ClashRoyale-v0"
GYM_MOCK_ENV_ID = "royalegym/ClashRoyaleMock-v0"
GYM_RUST_ENV_ID = "royalegym/ClashRoyaleRust-v0"
GYM_ENV_IDS = (GYM_ENV_ID, GYM_MOCK_ENV_ID, GYM_RUST_ENV_ID)

type Cards = str | Sequence[Card] | None


def _convert_to_card_list(names: Cards) -> list[Card]:
    return [] if names is None else list(split_names(names) if isinstance(names, str) else names)


def _resolve_forms(
    decks: Any, names_by_form: dict[Form, Cards], cards: Sequence[CardInfo]
) -> list[list[int] | None] | None:
    """Returns the `Form` (base, evolution or hero) of each card in each team's deck.

    Returns `None` if `names_by_form` lists no card.
    """
    forms_by_card: dict[int, Form] = {}
    for form, names in names_by_form.items():
        for name in _convert_to_card_list(names):
            card, spelled_form = card_and_form(name, cards)
            if spelled_form not in (Form.BASE, form):
                raise ValueError(
                    f"The card name {name!r} is an evolution listed in `heroes`, or a hero listed "
                    "in `evolved`. Move it to the other argument."
                )
            if forms_by_card.setdefault(card, form) != form:
                raise ValueError(
                    f"The card {name!r} is in both evolved and heroes. Remove it from one argument."
                )
    if not forms_by_card:
        return None
    team_decks = [
        () if parse_random_deck_mode(deck) else read_deck(deck, cards, f"{team}'s deck").cards
        for team, deck in zip(TEAM_NAMES, expand_per_team(decks), strict=True)
    ]
    for card in forms_by_card.keys() - {card for deck in team_decks for card in deck}:
        raise ValueError(
            f"The card {cards[card].name} is in evolved or heroes, but in neither deck. "
            "Add it to a deck. For a random deck, pass deck='random-forms', which picks "
            "evolutions and heroes at random."
        )
    return [
        [forms_by_card.get(card, Form.BASE).value for card in deck] or None for deck in team_decks
    ]


def make_env(
    reward: RewardFunction | None = None,
    deck: Deck | Sequence[Deck] = STARTER_DECK,
    engine: str | Engine = "rust",
    evolved: Cards = None,
    heroes: Cards = None,
    tower_troop: TowerTroops | None = None,
    **env_kwargs: Any,
) -> ClashParallelEnv:
    """Returns a `ClashParallelEnv` whose default actions and observations suit the decks.

    Args:
        reward: The reward function. The default is `default_reward()`.
        deck: One deck for both teams, one deck per team, or "random".
        engine: "rust", "mock" or an `Engine`.
        evolved: The cards that take their evolved form, in every deck that contains them.
        heroes: The cards that take their hero form, in every deck that contains them.
        tower_troop: One tower troop for both teams, or one per team.
        **env_kwargs: Other arguments of `ClashParallelEnv`.

    Raises:
        TypeError: `env_kwargs` has `reward_fn` together with `reward`, or `state_mutator` together
            with `deck`, `evolved`, `heroes` or `tower_troop`.
        ValueError: A card in `evolved` or `heroes` is in neither deck.

    >>> env = make_env(deck=["starter", "giant"])
    >>> obs, info = env.reset(seed=0)
    >>> blue = obs["blue"]
    >>> blue["spatial"].shape
    (20, 32, 18)
    """
    kwargs = {name: value for name, value in env_kwargs.items() if value is not None}
    for shorthand, is_passed, name in (
        ("reward", reward is not None, "reward_fn"),
        ("deck", deck is not STARTER_DECK, "state_mutator"),
        ("evolved", _convert_to_card_list(evolved), "state_mutator"),
        ("heroes", _convert_to_card_list(heroes), "state_mutator"),
        ("tower_troop", tower_troop is not None, "state_mutator"),
    ):
        if is_passed and name in kwargs:
            raise TypeError(
                f"make_env got both {shorthand} and {name} as arguments. Pass only one of them."
            )
    engine = resolve_engine(engine)
    if deck is STARTER_DECK:
        deck = get_starter_deck(engine.cards())
    forms = _resolve_forms(deck, {Form.EVOLUTION: evolved, Form.HERO: heroes}, engine.cards())
    mutator = DefaultStateMutator(deck, forms=forms, tower_troops=tower_troop)
    defaults: dict[str, Any] = {"reward_fn": reward, "state_mutator": mutator}
    return ClashParallelEnv(engine, **(defaults | kwargs))


def _is_factory(function: Callable[..., Any]) -> bool:
    """Returns whether `function` is a class, or can be called without arguments."""
    try:
        inspect.signature(function).bind()
    except TypeError:
        return isinstance(function, type)
    return True


def _instantiate_spec(spec: Any) -> Any:
    """Calls `spec` if it is a factory or a `(factory, kwargs)` pair, and otherwise copies it."""
    match spec:
        case (factory, dict() as kwargs) if callable(factory):
            return factory(**copy.deepcopy(kwargs))
        case _ if callable(spec) and _is_factory(spec):
            return spec()
    return copy.deepcopy(spec)


def _instantiate_specs(specs: dict[str, Any]) -> dict[str, Any]:
    return {name: _instantiate_spec(spec) for name, spec in specs.items()}


class EnvFactory:
    """A picklable factory. Each call returns a `ClashParallelEnv` with its own components.

    The factory takes the arguments of `ClashParallelEnv`. A component is a class, a
    `(class, kwargs)` pair, or an instance that is copied. An unknown argument raises `TypeError`.

    >>> from royalegym import StepLimitCondition
    >>> EnvFactory(truncation_cond=(StepLimitCondition, {"max_steps": 50}))().truncation.max_steps
    50
    """

    def __init__(self, **spec: Any) -> None:
        try:
            inspect.signature(ClashParallelEnv).bind(**spec)
        except TypeError as error:
            raise TypeError(
                "EnvFactory accepts only the keyword arguments of ClashParallelEnv, "
                f"but it {error}. Correct or remove that argument."
            ) from None
        self.spec = spec

    def __call__(self) -> ClashParallelEnv:
        return ClashParallelEnv(**_instantiate_specs(self.spec))


def make_gym_vec_env(
    num_envs: int, autoreset_mode: AutoresetMode = AutoresetMode.NEXT_STEP, **env_kwargs: Any
) -> SyncVectorEnv:
    """Returns a Gymnasium `SyncVectorEnv` of `num_envs` `ClashGymEnv`s.

    `env_kwargs` are the arguments of `ClashGymEnv`, with components specified as for `EnvFactory`.
    Only the first env gets `viser`. The games are stepped one at a time, so `ClashSelfPlayVecEnv`
    is many times faster.
    """
    env_fns = [lambda: ClashGymEnv(**_instantiate_specs(env_kwargs))]
    kwargs_without_viser = env_kwargs | {"viser": None}
    env_fns += [lambda: ClashGymEnv(**_instantiate_specs(kwargs_without_viser))] * (
        validate_integer(num_envs, "num_envs", 1) - 1
    )
    return SyncVectorEnv(env_fns, autoreset_mode=autoreset_mode)


for _env_id in GYM_ENV_IDS:
    _kwargs = {"engine": "mock" if _env_id == GYM_MOCK_ENV_ID else "rust"}
    gymnasium.register(_env_id, f"{ClashGymEnv.__module__}:ClashGymEnv", kwargs=_kwargs)
