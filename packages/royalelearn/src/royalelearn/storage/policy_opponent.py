"""A trained policy as a royalegym opponent, and the policy file format (`bot.safetensors`)."""

import copy
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from royalegym import ActionParser, BatchOpponent, Engine, ObsBuilder, Turn
from royalegym.core.file_io import MIB, FileHeader, PathLike, read_bytes, write_atomically
from royalegym.obs import Obs
from royalegym.onlooker import Insight
from royalelearn.envs.factory import create_trained_engine, get_trained_deck
from royalelearn.envs.instantiate import TRUSTED_PACKAGES, import_constructor
from royalelearn.policy.actor_critic import Policy
from royalelearn.policy.batch import Indices, ObservationBatch, get_position_masks
from royalelearn.policy.decision_scheduler import DecisionScheduler
from royalelearn.policy.spec import ABILITY_CARD_GROUP, PolicySpec, get_action_grid
from royalelearn.storage.run_directory import POLICY_FILE
from royalelearn.storage.run_metadata import RunMetadata
from royalelearn.storage.serialization import (
    Tensors,
    decode_tensor_file,
    encode_tensor_file,
    report_errors_as_corruption,
)

MAX_FILE_BYTES = 2048 * MIB
_FORMAT, _VERSION = "royalelearn bot", 1


class _PolicyFileHeader(FileHeader):
    metadata: RunMetadata = msgspec.field(name="identity")


def _create_builtin_component(spec: dict[str, Any], base_class: type) -> Any:
    """Builds the stored component `spec`, or returns `None` if its class is a custom class.

    A policy file is untrusted, so it can neither import a module nor build nested components.
    """
    class_path = spec["class"]
    if class_path.partition(".")[0] not in TRUSTED_PACKAGES:
        return None
    cls = import_constructor(class_path)
    if not (isinstance(cls, type) and issubclass(cls, base_class)):
        raise ValueError(
            f"The policy file names the component class {class_path}, which is not a subclass of "
            f"{base_class.__name__}."
        )
    return cls(**spec["params"])


class _ParameterCountLimit(TorchFunctionMode):
    """Limits the tensor elements allocated in a `with` block, to bound a policy file's memory use.

    Building the network on the meta device first would also work, but adds seconds of imports.
    """

    def __init__(self, max_element_count: int) -> None:
        self.remaining_count = max_element_count

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (torch.empty, torch.zeros, torch.randn):
            self.remaining_count -= torch.empty(*args, device="meta").numel()
            if self.remaining_count < 0:
                raise ValueError(
                    "the policy file's metadata describes more weights than the file contains"
                )
        return func(*args, **(kwargs or {}))


def _restore_policy(metadata: RunMetadata, weights: Tensors) -> Policy:
    element_count = sum(tensor.numel() for tensor in weights.values())
    with _ParameterCountLimit(element_count), torch.random.fork_rng([]):
        policy = Policy(metadata.policy_spec, metadata.settings)
    policy.load_state_dict(weights)
    return policy


class PolicyOpponent(BatchOpponent):
    """An opponent that selects its actions with a trained policy network.

    The opponent has its own observation builder, so the env may use a different builder.

    Args:
        policy: The network, which is shared and not copied.
        metadata: The settings and the env config that `policy` was trained with.
        greedy: Whether to select the most probable action instead of sampling.
        obs_builder: The builder for the policy's observations. The default is the built-in builder
            in `metadata`. A custom builder must be given here or be the env's builder.
    """

    def __init__(
        self,
        policy: Policy,
        metadata: RunMetadata,
        greedy: bool = False,
        obs_builder: ObsBuilder | None = None,
    ) -> None:
        self.policy, self.metadata, self.greedy = policy, metadata, greedy
        self.obs_builder = obs_builder or _create_builtin_component(
            metadata.env["obs_builder"], ObsBuilder
        )
        self._scheduler = DecisionScheduler(metadata.policy_spec)
        self._rng = np.random.default_rng(metadata.settings.seed)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copies the per-agent state, but shares `policy` so that copies get weight updates."""
        memo[id(self)] = duplicate = copy.copy(self)
        state = {name: value for name, value in vars(self).items() if name != "policy"}
        vars(duplicate).update(copy.deepcopy(state, memo))
        return duplicate

    def bind(self, engine: Engine, parser: ActionParser) -> None:
        """Binds the opponent's observation builder to `engine` and `parser`.

        Raises:
            ValueError: The card ids, observations or actions differ from those of training.
        """
        trained_spec = self.metadata.policy_spec
        differences = self.metadata.find_card_differences([card.name for card in engine.cards()])
        if not differences and self.obs_builder is not None:
            self.obs_builder.bind(engine, parser)
            current_spec = PolicySpec.from_components(self.obs_builder, parser)
            differences = trained_spec.find_differences(current_spec)
        elif get_action_grid(parser) != trained_spec.grid:
            differences.append(
                f"the action parser has {parser.space.n} actions, "
                f"which do not match the trained action grid {trained_spec.grid}"
            )
        if differences:
            raise ValueError(
                f"The env is incompatible with the trained policy: {'; '.join(differences)}."
            )

    def reset_seats(self, seats: Indices) -> None:
        """Cancels the pending waits of the agent indices `seats`, whose episodes have restarted."""
        self._scheduler.reset_agents(seats)

    def _pad_ability_fields(self, obs: Obs) -> Obs:
        """Inserts zeros for the observation's ability features if the env has no abilities."""
        spec = self.policy.spec
        lacks_fields = "cards" in obs and obs["action_mask"].shape[1] == spec.first_ability_action
        if not (lacks_fields and ABILITY_CARD_GROUP in spec.card_groups):
            return obs
        padded = dict(obs)
        for key, spans in (("cards", spec.card_groups), ("vector", spec.fields)):
            for name, (start, stop) in spans.items():
                if name.startswith("own_button") and start <= padded[key].shape[1]:
                    padded[key] = np.insert(padded[key], [start] * (stop - start), 0, axis=1)
        return padded

    def _create_batch(self, obs: Obs) -> ObservationBatch:
        obs = self._pad_ability_fields(obs)
        for key, input_spec in self.policy.spec.inputs.items():
            if key not in obs or obs[key].shape[1:] != input_spec.shape:
                builder_name = self.metadata.env["obs_builder"]["class"].rpartition(".")[2]
                raise ValueError(
                    f"This policy reads {builder_name}'s observations, and requires the key "
                    f"{key!r} with shape {input_spec.shape}. Pass that builder as obs_builder to "
                    "the env or to load_policy."
                )
        return ObservationBatch.from_observations(obs, self.policy.spec)

    def act_batch(self, turn: Turn) -> Indices:
        """Returns an env action for each agent of `turn`. An agent that is waiting gets no-op."""
        spec, enemy_played = self.policy.spec, turn.enemy_played
        batch, position_masks = self._create_batch(turn.obs), get_position_masks(turn.obs, spec)
        # Prefer the observation's `enemy_just_played` feature to detect an enemy play, because
        # `turn.enemy_played` is not set when this opponent is called through `act`.
        if span := spec.fields.get("enemy_just_played"):
            enemy_played = batch.arrays["vector"][:, span[0]] > 0
        can_act = np.logical_or.reduce(np.hstack([batch.playable, batch.activatable]), axis=1)
        indices = self._scheduler.advance_step(turn.seats, can_act, enemy_played)
        env_actions = np.zeros(len(turn.seats), np.int64)
        if len(indices):
            rng = None if self.greedy else turn.rng
            actions = self.policy.sample_actions(batch.take(indices), position_masks[indices], rng)
            env_actions[indices] = self._scheduler.commit_actions(turn.seats[indices], actions)
        return env_actions

    def explain(self, obs: Obs) -> Insight:
        """Returns the play probabilities and the state value of one observation, for the viewer."""
        batched_obs, spec = {key: value[None] for key, value in obs.items()}, self.policy.spec
        batch, position_masks = (
            self._create_batch(batched_obs),
            get_position_masks(batched_obs, spec),
        )
        probabilities = self.policy.compute_play_probabilities(batch, position_masks)
        value = float(self.policy.predict_values(batch)[0])
        return Insight(probabilities.reshape(spec.grid), value)

    @property
    def decision_ms(self) -> int:
        """The game time per env step that the policy was trained with, in milliseconds."""
        return self.metadata.env["decision_ms"]

    @property
    def action_parser(self) -> ActionParser | None:
        """A new instance of the action parser of training, or `None` for a custom class."""
        spec = self.metadata.env["action_parser"]
        parser: ActionParser | None = _create_builtin_component(spec, ActionParser)
        return parser

    def create_engine(self) -> Engine:
        """Returns a new engine with the rules and the command delay of training."""
        return create_trained_engine(self.metadata.env)

    @property
    def deck(self) -> list[str] | str | None:
        """The training deck: card names, "random", "random-forms", or `None` if not fixed."""
        return get_trained_deck(self.metadata.env)

    def __call__(self, obs: Obs) -> int:
        """Returns the action for `obs`, with an internal RNG. Call it every step, for one agent."""
        return self.act(obs, obs["action_mask"], self._rng)

    def save(self, output_directory: PathLike) -> Path:
        """Writes `bot.safetensors` into `output_directory`, and returns the file's path."""
        header = _PolicyFileHeader(_FORMAT, _VERSION, self.metadata)
        data = encode_tensor_file(header, self.policy.state_dict())
        directory = Path(output_directory).expanduser()
        directory.mkdir(parents=True, exist_ok=True)
        return write_atomically(directory / POLICY_FILE, data, MAX_FILE_BYTES)

    @classmethod
    def load(
        cls, location: PathLike, greedy: bool = False, obs_builder: ObsBuilder | None = None
    ) -> PolicyOpponent:
        """Loads the policy at `location`, which is a policy file or a directory that has one.

        Raises:
            FileNotFoundError: There is no policy file at `location`.
            ValueError: The file is corrupt, too large, or from a later release.
        """
        path = Path(location).expanduser()
        path = path if path.is_file() else path / POLICY_FILE
        if not path.is_file():
            raise FileNotFoundError(
                f"There is no policy in {location}: the file {POLICY_FILE} is missing."
            )
        data = read_bytes(path, MAX_FILE_BYTES)
        header, weights = decode_tensor_file(data, path, _PolicyFileHeader, _FORMAT, _VERSION)
        with report_errors_as_corruption(path):
            policy = _restore_policy(header.metadata, weights)
            return cls(policy, header.metadata, greedy, obs_builder)
