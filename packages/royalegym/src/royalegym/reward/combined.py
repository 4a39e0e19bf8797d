"""A weighted sum of reward functions, and the default reward."""

from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, Protocol

from royalegym.core.component import get_component_spec, require_complete_spec
from royalegym.protocol import BLUE, RED, BattleState, DeployResult, Engine
from royalegym.reward import terms as built_in_terms
from royalegym.reward.base import RewardFunction, Rewards
from royalegym.reward.terms import TowerHPPotential, WinLossReward
from royalesim.validation import require_finite

type Term = tuple[RewardFunction, float]


class TermSource(Protocol):
    """An object that evaluates the terms of a `CombinedReward` for all games of a batch."""

    latest_terms: dict[str, Rewards]


def _validate_term(term: Any) -> None:
    is_pair = isinstance(term, Sequence) and len(term) == 2
    if is_pair and isinstance(term[0], type):
        raise TypeError(f"In terms, {term[0].__name__} is a class. Pass an instance of it.")
    if not (is_pair and isinstance(term[0], RewardFunction) and isinstance(term[1], Real)):
        raise TypeError(f"terms contains {term!r}, which is not a (reward, weight) pair.")
    require_finite(float(term[1]), f"The weight of {type(term[0]).__name__}")


class CombinedReward(RewardFunction):
    """The weighted sum of `terms`, each of which is a `(reward, weight)` pair.

    A batch evaluates each term separately, so a single-game term does not slow the batched terms.

    Raises:
        TypeError: An item of `terms` is not a `(reward, weight)` pair.
        ValueError: A weight is not finite.
    """

    _engine: Engine | None = None
    _terms: tuple[Term, ...] = ()

    def __init__(self, terms: Iterable[Term]) -> None:
        self.terms = tuple(terms)
        self._term_values_by_team: dict[int, dict[str, float]] = {}
        self.served_by: tuple[TermSource, int] | None = None
        """The batch's reward evaluator and this game's index in that batch, or `None` if unused."""

    def __getstate__(self) -> dict[str, Any]:
        # A copy of this reward drops its reference to the vector env's reward evaluator
        # (`served_by`), which would otherwise copy every other game's rewards too.
        return vars(self) | {"_term_values_by_team": self.last_terms, "served_by": None}

    @property
    def terms(self) -> tuple[Term, ...]:
        """The `(reward, weight)` pairs. An assignment takes effect on the env's next step."""
        return self._terms

    @terms.setter
    def terms(self, terms: Iterable[Term]) -> None:
        terms = tuple(terms)
        for term in terms:
            _validate_term(term)
        for reward, _ in terms:
            if self._engine is not None and all(reward is not bound for bound, _ in self._terms):
                reward.bind(self._engine)
        self._terms = tuple((reward, float(weight)) for reward, weight in terms)
        self._report_change()

    def names(self) -> list[str]:
        """Returns each term's class name. A repeated name gets the suffix `_2`, `_3` and so on."""
        counts: Counter[str] = Counter()
        names = []
        for reward, _ in self.terms:
            name = type(reward).__name__
            counts[name] += 1
            names.append(name if counts[name] == 1 else f"{name}_{counts[name]}")
        return names

    def bind(self, engine: Engine) -> None:
        """Binds every reward term to `engine`, including the terms that are assigned later."""
        self._engine = engine
        for reward, _ in self.terms:
            reward.bind(engine)

    def reset(self, state: BattleState) -> None:
        """Resets every reward term for a battle that starts at `state`."""
        self._term_values_by_team = {}
        for reward, _ in self.terms:
            reward.reset(state)

    def get_reward(
        self, team: int, prev: BattleState, state: BattleState, results: Sequence[DeployResult]
    ) -> float:
        """Returns the weighted sum of the terms for `team`, for the step from `prev` to `state`."""
        values = [
            weight * reward.get_reward(team, prev, state, results) for reward, weight in self.terms
        ]
        self._term_values_by_team[team] = dict(zip(self.names(), values, strict=True))
        return float(sum(values))

    def terms_for(self, team: int) -> dict[str, float]:
        """Returns `team`'s weighted reward per term name in the latest step, or `{}` before any."""
        if self.served_by is None:
            return dict(self._term_values_by_team.get(team, {}))
        source, game = self.served_by
        return {name: float(values[game, team]) for name, values in source.latest_terms.items()}

    @property
    def last_terms(self) -> dict[int, dict[str, float]]:
        """The latest step's weighted reward terms, by team and then by term name."""
        return {team: self.terms_for(team) for team in (BLUE, RED)}

    def config(self) -> dict[str, Any]:
        """Returns the class, the parameters and the weight of each reward term, as JSON data."""
        return {
            "terms": [
                {**get_component_spec(reward), "weight": weight} for reward, weight in self.terms
            ]
        }

    @classmethod
    def from_config(
        cls, config: dict[str, Any], classes: Iterable[type[RewardFunction]] = ()
    ) -> CombinedReward:
        """Rebuilds a reward from its `config()`, without importing any module.

        Args:
            config: The result of `config()`, or the `reward_fn` entry of an env's `config()`.
            classes: The classes of the terms that are not built in.

        Raises:
            ValueError: A term's class is unknown, or its config lacks a constructor argument.
        """
        classes = [CombinedReward, *classes]
        classes_by_name = vars(built_in_terms) | {
            term_class.__name__: term_class for term_class in classes
        }

        def build_term(spec: dict[str, Any]) -> RewardFunction:
            term_class = classes_by_name.get(spec["class"].rpartition(".")[2])
            if not (isinstance(term_class, type) and issubclass(term_class, RewardFunction)):
                raise ValueError(f"{spec['class']} is not a built-in reward. Pass it in `classes`.")
            if issubclass(term_class, CombinedReward):
                return term_class.from_config(spec, classes)
            require_complete_spec(spec)
            return term_class(**spec["params"])

        specs = config.get("params", config)["terms"]
        return cls((build_term(spec), spec["weight"]) for spec in specs)


def default_reward(gamma: float = 1.0) -> CombinedReward:
    """Returns the default reward: ±1 for a win or a loss, plus 0.3 times `TowerHPPotential`.

    `gamma` is the discount factor of the potential, from 0 to 1.
    """
    return CombinedReward([(WinLossReward(), 1.0), (TowerHPPotential(gamma), 0.3)])
