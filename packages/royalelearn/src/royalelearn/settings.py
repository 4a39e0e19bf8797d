"""The trainer's settings. `royalelearn config` prints each setting with its description."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from royalegym import ladder
from royalegym.opponents.lookahead import DEFAULT_BUDGET
from royalegym.protocol import normalize_name
from royalelearn.validation import reject_non_finite

type Count = Annotated[int, Meta(ge=1, le=2**24)]
type SmallCount = Annotated[int, Meta(ge=1, le=1024)]
type StepCount = Annotated[int, Meta(ge=1, le=2**62)]
type Width = Annotated[int, Meta(ge=1, le=4096)]
type Fraction = Annotated[float, Meta(ge=0, le=1)]
type PositiveFloat = Annotated[float, Meta(gt=0, le=1000)]

SCRIPTED = tuple(name for name, _ in ladder())
"""The names of royalegym's scripted opponents."""
LOOKAHEAD = "lookahead"
_SETTINGS_BY_SHORTHAND = {
    "steps_per_update": ("rows_per_update",),
    "ppo_ent_coef": ("gate_entropy", "card_variety", "tile_entropy"),
}
SHORTHAND_KEYS = (*_SETTINGS_BY_SHORTHAND, "opponent")


def describe_field(description: str) -> Meta:
    """Returns the annotation that gives a field its text in `royalelearn config` and `--help`."""
    return Meta(description=description)


class StrictStruct(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The base class of config sections, which are immutable and reject unknown keys."""


class CurriculumStage(StrictStruct, frozen=True):
    """A curriculum stage: the `WeightedStateMutator` weights at the training progress `at`."""

    at: Fraction
    weights: list[float]

    def __post_init__(self) -> None:
        reject_non_finite(self.weights, "weights")


class Settings(StrictStruct, frozen=True):
    """The hyperparameters of a run: `Learner`'s keywords, and a config file's `[learner]` table.

    A step is one env step of one team that the learner controls. A sample (a "row" in the names of
    settings and metrics) is a step on which the policy made a decision. A rank is one process of
    a `torchrun` job.
    """

    seed: Annotated[
        int,
        Meta(ge=0, le=2**62),
        describe_field("The random seed for the initial weights and for all sampling."),
    ] = 0
    n_envs: Annotated[
        int, Meta(ge=1, le=65_536), describe_field("The number of parallel battles per process.")
    ] = 1024
    threads: Annotated[
        SmallCount | None, describe_field("The number of CPU threads. The default is one per core.")
    ] = None
    device: Annotated[
        str, describe_field('The torch device: "cpu", "cuda:1", or "auto" for a GPU if available.')
    ] = "auto"
    precision: Annotated[
        Literal["auto", "fp32", "bf16"],
        describe_field('The precision of the network trunk. "auto" is bf16 if the device has it.'),
    ] = "auto"
    shards: Annotated[
        SmallCount | None,
        describe_field(
            "The number of battle groups. One group steps while another runs inference. "
            "The default is 2 on a GPU, else 1."
        ),
    ] = None
    overlap: Annotated[
        bool | None,
        describe_field(
            "Whether PPO trains on one rollout while the next is collected. The default is true "
            "for EntitySetObsBuilder on a CPU with several threads."
        ),
    ] = None

    entity_width: Annotated[Width, describe_field("The size of a unit or card embedding.")] = 32
    trunk_width: Annotated[
        Width, describe_field("The size of the two hidden layers that all network heads share.")
    ] = 128
    trunk_channels: Annotated[
        Width, describe_field("The number of convolution channels for spatial observations.")
    ] = 32
    trunk_blocks: Annotated[
        int,
        Meta(ge=0, le=64),
        describe_field("The number of residual convolution blocks for spatial observations."),
    ] = 1
    critic_hidden: Annotated[
        int,
        Meta(ge=0, le=4096),
        describe_field("The size of the value head's hidden layer, or 0 for no hidden layer."),
    ] = 0

    rows_per_update: Annotated[
        Count, describe_field("The number of samples (policy decisions) per update and process.")
    ] = 16_384
    ppo_minibatch_size: Annotated[
        Count, describe_field("The number of samples per forward and backward pass of a process.")
    ] = 1024
    ppo_batch_size: Annotated[
        Count | None,
        describe_field(
            "The number of samples per gradient step and process. "
            "The default is ppo_minibatch_size."
        ),
    ] = None
    ppo_epochs: Annotated[Count, describe_field("The number of passes over each rollout.")] = 1
    optimiser: Annotated[
        Literal["adam", "muon"],
        describe_field('The optimiser of the hidden layers. All other layers use "adam".'),
    ] = "muon"
    policy_lr: Annotated[
        PositiveFloat | None,
        describe_field(
            "The initial learning rate, which decays linearly to 10% over the run. "
            "The default is 0.002, or 0.0006 with start_from."
        ),
    ] = None
    critic_lr: Annotated[
        PositiveFloat | None,
        describe_field("The initial learning rate of the value head. The default is policy_lr."),
    ] = None
    ppo_clip_range: Annotated[
        PositiveFloat, describe_field("PPO clips the probability ratio to 1 +/- this value.")
    ] = 0.2
    value_weight: Annotated[Fraction, describe_field("The coefficient of the value loss.")] = 0.5
    max_gradient_norm: Annotated[
        PositiveFloat, describe_field("The L2 norm to which the gradient is clipped.")
    ] = 0.5
    gae_gamma: Annotated[
        Fraction,
        describe_field("The discount factor per env step, also used by potential-based rewards."),
    ] = 0.997
    gae_lambda: Annotated[
        Fraction, describe_field("GAE lambda, applied once per policy decision, not per env step.")
    ] = 0.95
    standardize_returns: Annotated[
        bool,
        describe_field(
            "Whether rewards are divided by the root mean square of the returns. "
            "Use it for rewards whose magnitude is far from 1."
        ),
    ] = False
    gate_entropy: Annotated[
        Fraction,
        describe_field("The entropy bonus coefficient of the action type: play, wait or ability."),
    ] = 0.01
    card_variety: Annotated[
        Fraction,
        describe_field("The coefficient of the penalty for a playable card's low probability."),
    ] = 0.04
    tile_entropy: Annotated[
        Fraction, describe_field("The entropy bonus coefficient of the placement position.")
    ] = 0.003
    last_exploration: Annotated[
        Fraction,
        describe_field(
            "The fraction to which gate_entropy, card_variety and tile_entropy decay over the run."
        ),
    ] = 1.0

    snapshot_share: Annotated[
        Fraction, describe_field("The fraction of battles against earlier snapshots of the policy.")
    ] = 0.15
    scripted_share: Annotated[
        Fraction,
        describe_field(
            "The fraction of battles against scripted opponents. "
            "Battles that no share setting covers are self-play."
        ),
    ] = 0.1
    scripted: Annotated[
        tuple[str, ...], describe_field("The names of the scripted opponents to train against.")
    ] = SCRIPTED
    lookahead_share: Annotated[
        Fraction,
        describe_field(
            "The fraction of battles against the lookahead opponent. "
            "Each takes as long as dozens of other battles."
        ),
    ] = 0.0
    lookahead_budget: Annotated[
        Width, describe_field("The number of candidate plays that lookahead tries per decision.")
    ] = DEFAULT_BUDGET
    snapshot_every: Annotated[
        Count, describe_field("The number of updates between snapshots of the policy.")
    ] = 20
    pool_size: Annotated[
        int, Meta(ge=2, le=256), describe_field("The maximum number of snapshot opponents.")
    ] = 16
    curriculum: Annotated[
        tuple[CurriculumStage, ...],
        describe_field(
            "The weights of a WeightedStateMutator, interpolated over the run's progress "
            "from 0 to 1: [{ at = 0, weights = [1, 0] }, ...]"
        ),
    ] = ()

    checkpoint_every: Annotated[
        StepCount,
        describe_field(
            "The maximum number of steps between checkpoints. One is also saved every minute."
        ),
    ] = 5_000_000
    n_checkpoints_to_keep: Annotated[
        SmallCount, describe_field("The number of checkpoints to keep. Older ones are deleted.")
    ] = 3
    tensorboard: Annotated[
        bool, describe_field("Whether to log to TensorBoard. Requires royalelearn[tensorboard].")
    ] = False
    log_to_wandb: Annotated[
        bool, describe_field("Whether to send the metrics to Weights & Biases. Requires wandb.")
    ] = False

    def __post_init__(self) -> None:
        if (total := self.snapshot_share + self.scripted_share + self.lookahead_share) > 1:
            raise ValueError(
                f"snapshot_share, scripted_share and lookahead_share add up to {total:g}, "
                "but the sum must not be more than 1"
            )
        if unknown_names := set(self.scripted) - set(SCRIPTED):
            raise ValueError(
                f"the setting scripted has {min(unknown_names)!r}, which is not the name of a "
                f"scripted opponent. Choose from {SCRIPTED}"
            )
        if self.scripted_share and not self.scripted:
            raise ValueError(
                f"scripted_share is {self.scripted_share}, but the setting scripted lists no "
                "opponents. Add an opponent's name to scripted, or set scripted_share to 0"
            )
        if (fractions := [stage.at for stage in self.curriculum]) != sorted(set(fractions)):
            raise ValueError(
                f"the curriculum stages have the `at` values {fractions}, but those values must be "
                "strictly increasing"
            )

    @classmethod
    def of(cls, **changes: Any) -> Settings:
        """Returns validated settings in which `changes` replace the defaults.

        Three shorthand keywords are accepted. `opponent` selects a single opponent: "self",
        "lookahead" or a scripted opponent's name. `steps_per_update` sets `rows_per_update`, and
        `ppo_ent_coef` sets `gate_entropy`, `card_variety` and `tile_entropy`.

        Raises:
            ValueError: A keyword is unknown, or its value is invalid.
        """
        try:
            values = msgspec.to_builtins(changes, enc_hook=_convert_to_builtin)
            return msgspec.convert(normalize_settings(values), cls, strict=False)
        except msgspec.ValidationError as error:
            raise ValueError(
                f"Invalid setting name or value passed to Learner: {error}. `royalelearn config` "
                "lists the settings."
            ) from None


def normalize_settings(values: dict[str, Any]) -> dict[str, Any]:
    """Returns `values` with the shorthand keys expanded, and with name values normalized.

    Raises:
        ValueError: `values` has both a shorthand key and a setting that the key expands to.
    """
    settings = {key: value for key, value in values.items() if (key, value) != ("seed", None)}
    for shorthand, keys in _SETTINGS_BY_SHORTHAND.items():
        if (value := settings.pop(shorthand, None)) is not None:
            if conflicts := settings.keys() & keys:
                raise ValueError(
                    f"the shorthand setting {shorthand} sets {min(conflicts)}, which is given too. "
                    "Remove one of the two settings"
                )
            settings |= dict.fromkeys(keys, value)
    if (opponent := _normalize_if_string(settings.pop("opponent", None))) is not None:
        settings |= {"snapshot_share": 0, "scripted_share": 0, "lookahead_share": 0}
        if opponent == LOOKAHEAD:
            settings["lookahead_share"] = 1
        elif opponent != "self":
            settings |= {"scripted_share": 1, "scripted": [opponent]}
    if isinstance(names := settings.get("scripted"), str):
        names = names.split(",")
    if isinstance(names, list | tuple):
        settings["scripted"] = [_normalize_if_string(name) for name in names]
    name_keys = values.keys() & {"precision", "optimiser"}
    return settings | {key: _normalize_if_string(values[key]) for key in name_keys}


def _normalize_if_string(value: Any) -> Any:
    return normalize_name(value) if isinstance(value, str) else value


def _convert_to_builtin(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
