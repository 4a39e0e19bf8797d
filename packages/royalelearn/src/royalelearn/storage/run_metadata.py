"""The settings and env config that a policy was trained with, and compatibility checks on them."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from royalegym import ClashParallelEnv
from royalelearn.policy.spec import PolicySpec
from royalelearn.settings import Settings

_NETWORK_SETTINGS = ("entity_width", "trunk_width", "critic_hidden")
_CONVOLUTION_SETTINGS = ("trunk_channels", "trunk_blocks")
_CONTEXT_KEYS = (
    "engine", "decision_ms", "state_mutator", "termination_cond", "truncation_cond", "reveal",
)  # fmt: skip


class _ComponentSpec(msgspec.Struct):
    class_path: str = msgspec.field(name="class")
    params: dict[str, Any]


class _RequiredEnvConfig(msgspec.Struct):
    """The keys of an env's `config()` that are required to load a policy."""

    engine: _ComponentSpec
    obs_builder: _ComponentSpec
    action_parser: _ComponentSpec
    state_mutator: _ComponentSpec
    decision_ms: int


def _format_constructor_call(spec: dict[str, Any]) -> str:
    # Print a stored `ability_buttons=None` as False. In a stored config None disables ability
    # actions, but passed to the constructor it would enable them for decks with abilities.
    arguments = (
        f"{key}={bool(value) if key == 'ability_buttons' else value!r}"
        for key, value in spec["params"].items()
    )
    return f"{spec['class'].rpartition('.')[2]}({', '.join(arguments)})"


class RunMetadata(msgspec.Struct):
    """Describes how a policy was trained. Every policy file and checkpoint stores this struct."""

    policy_spec: PolicySpec = msgspec.field(name="layout")
    card_names: list[str]
    """The names of the engine's cards, indexed by card id."""
    settings: Settings
    env: dict[str, Any]
    """The training env's `config()`."""
    steps: int = 0
    started_from: str | None = None
    """The label of the policy that supplied the run's initial weights, if any."""

    def __post_init__(self) -> None:
        msgspec.convert(self.env, _RequiredEnvConfig)

    @classmethod
    def from_env(cls, env: ClashParallelEnv, settings: Settings) -> RunMetadata:
        """Returns the metadata of a new run that trains in `env` with `settings`."""
        card_names = [card.name for card in env.engine.cards()]
        env_config = msgspec.json.decode(msgspec.json.encode(env.config()))
        return cls(PolicySpec.from_env(env), card_names, settings, env_config)

    @property
    def context(self) -> dict[str, Any]:
        """The parts of the env config that affect battle results, such as the hash of the rules."""
        return {"cards": self.card_names, **{key: self.env.get(key) for key in _CONTEXT_KEYS}}

    @property
    def context_id(self) -> str:
        """A hash of the rules and env options. Only results with equal hashes are comparable."""
        return hashlib.sha256(msgspec.json.encode(self.context, order="sorted")).hexdigest()[:12]

    @property
    def network_sizes(self) -> dict[str, int]:
        """The settings that determine the shapes of the network's weights."""
        input_specs = self.policy_spec.inputs.values()
        has_planes = any(spec.input_type in ("planes", "ids") for spec in input_specs)
        names = *_NETWORK_SETTINGS, *(_CONVOLUTION_SETTINGS if has_planes else ())
        return {name: getattr(self.settings, name) for name in names}

    def find_card_differences(self, card_names: Sequence[str]) -> list[str]:
        """Returns a message on the first trained card whose id differs in `card_names`, if any.

        Additional cards at the end of `card_names` are not a difference.
        """
        card_ids = {name: card_id for card_id, name in enumerate(card_names)}
        for trained_id, name in enumerate(self.card_names):
            if (card_id := card_ids.get(name)) != trained_id:
                current_status = "is missing" if card_id is None else f"has id {card_id}"
                return [
                    f"the engine has a different list of cards: {name!r} had id {trained_id} in "
                    f"training, but {current_status} (use the standard cards and the card files of "
                    "training, and order additional cards after them with `id`)"
                ]
        return []

    def merge_for_resume(self, requested: RunMetadata, run_directory: Path) -> RunMetadata:
        """Returns `requested` with the `policy_spec` and `started_from` of this stored run.

        Raises:
            FileExistsError: `requested` has a different `started_from`.
            ValueError: The stored network is incompatible with `requested`.
        """
        if requested.started_from not in (None, self.started_from):
            raise FileExistsError(
                f"Cannot resume the run in {run_directory}, because it did not start from "
                f"{requested.started_from}. Remove start_from (--from), or choose another "
                "directory."
            )
        if incompatibilities := self._find_incompatibilities(requested):
            raise ValueError(
                f"Cannot resume the run in {run_directory}: the checkpoint is incompatible with "
                f"the current settings ({'; '.join(incompatibilities)}). "
                "Restore those values, or choose another directory."
            )
        return msgspec.structs.replace(
            requested, policy_spec=self.policy_spec, started_from=self.started_from
        )

    def merge_for_fine_tuning(self, requested: RunMetadata, label: str) -> RunMetadata:
        """Returns `requested` for a new run that starts from this policy, whose name is `label`.

        Raises:
            ValueError: This policy's network is incompatible with `requested`.
        """
        if incompatibilities := self._find_incompatibilities(requested):
            builder_call, parser_call = (
                _format_constructor_call(self.env[key]) for key in ("obs_builder", "action_parser")
            )
            raise ValueError(
                f"This run cannot start from {label}: {incompatibilities[0]}. That policy was "
                f"trained with obs_builder={builder_call} and action_parser={parser_call}. "
                "Use the same components in this run's env."
            )
        return msgspec.structs.replace(requested, policy_spec=self.policy_spec, started_from=label)

    def _find_incompatibilities(self, requested: RunMetadata) -> list[str]:
        size_differences = [
            f"{name} is {getattr(requested.settings, name)}, not {size}"
            for name, size in self.network_sizes.items()
            if getattr(requested.settings, name) != size
        ]
        return size_differences + (
            self.find_card_differences(requested.card_names)
            or self.policy_spec.find_differences(requested.policy_spec)
        )
