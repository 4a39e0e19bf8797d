"""The observation encoder: one module per observation key, a hand encoder and a shared trunk."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from royalegym.obs import Obs
from royalegym.protocol import BUTTONS, CardInfo
from royalelearn.policy.batch import ObservationBatch
from royalelearn.policy.card_features import compute_card_features
from royalelearn.policy.input_encoders import (
    CardGroupEncoder,
    PlaneEncoder,
    SetEncoder,
    UnitEmbeddings,
    UnitEncoder,
)
from royalelearn.policy.layers import compute_symlog, create_linear, to_device
from royalelearn.policy.spec import ABILITY_CARD_GROUP, InputSpec, PolicySpec
from royalelearn.settings import Settings

_HAND_FIELD = "own_hand_cards"
_BF16_BATCH_MULTIPLE = 32


class EncoderOutput(NamedTuple):
    """The features that the policy and value heads read."""

    trunk: Tensor
    """The output of the shared trunk, as `[sample, feature]`."""
    hand: Tensor
    """The embeddings of the cards in the hand, as `[sample, hand slot, feature]`."""
    abilities: Tensor | None
    """The embeddings of the cards that own the abilities, as `[sample, ability, feature]`.

    The value is `None` if the observation lacks these cards or no ability is activatable.
    """
    units: UnitEmbeddings | None


class Encoder(nn.Module):
    """Encodes an `ObservationBatch` into the features for the policy and value heads.

    Attributes:
        parts: The encoder of each observation key, in the order of `spec.inputs`.
        held: The card embedding table, if the observation encodes the hand as one-hot vectors.
        slots: One embedding per hand slot, if the observation does not identify the hand's cards.
        slot_state: Embeds a hand slot's state, such as its playability, cost and form.
        whole_hand: Transforms the slot embeddings before they are averaged for the trunk.
    """

    is_bf16 = False
    """Whether the trunk runs in bf16. The heads use fp32, as rounding would bias the PPO ratio."""

    def __init__(self, spec: PolicySpec, settings: Settings) -> None:
        super().__init__()
        self.spec, width, slot_count = spec, settings.entity_width, spec.grid[0]
        # The encoders are stored in a ModuleList, not a ModuleDict, because an observation key may
        # be an invalid module name.
        self.parts, trunk_input_size = nn.ModuleList(), width + BUTTONS
        for input_spec in spec.inputs.values():
            input_encoder, output_size = self._create_input_encoder(input_spec, settings)
            self.parts.append(input_encoder)
            trunk_input_size += output_size
        self.trunk = nn.Sequential(
            create_linear(trunk_input_size, settings.trunk_width, 1.0),
            nn.ReLU(inplace=True),
            create_linear(settings.trunk_width, settings.trunk_width),
            nn.ReLU(inplace=True),
        )
        self.held = self.slots = None
        start, stop = spec.fields.get(_HAND_FIELD, (0, 0))
        if stop > start and (stop - start) % slot_count == 0:
            self.held = nn.Parameter(0.5 * torch.randn((stop - start) // slot_count, width))
        elif spec.card_groups.get("own_hand") != (0, slot_count):
            self.slots = nn.Parameter(0.5 * torch.randn(slot_count, width))
        self._slot_columns = spec.get_slot_columns()
        self.slot_state = create_linear(1 + self._slot_columns.shape[1], width, 1.0)
        self.whole_hand = create_linear(width, width)

    def _create_input_encoder(
        self, input_spec: InputSpec, settings: Settings
    ) -> tuple[nn.Module, int]:
        """Returns the module for one observation key, and the module's output size."""
        width = settings.entity_width
        encoder: CardGroupEncoder | UnitEncoder | SetEncoder | PlaneEncoder
        match input_spec.input_type:
            case "cards":
                encoder = CardGroupEncoder(self.spec, input_spec, width)
            case "units":
                encoder = UnitEncoder(self.spec, input_spec, width)
            case "set":
                encoder = SetEncoder(input_spec, width)
            case "planes" | "ids":
                encoder = PlaneEncoder(input_spec, settings.trunk_channels, settings.trunk_blocks)
            case _:
                return nn.Identity(), math.prod(input_spec.shape)
        return encoder, encoder.output_size

    def set_constant_inputs(self, obs: Obs, cards: Sequence[CardInfo]) -> None:
        """Stores the constant planes of `obs` and the stats of `cards` in the input encoders."""
        for (key, input_spec), encoder in zip(self.spec.inputs.items(), self.parts, strict=True):
            if isinstance(encoder, PlaneEncoder):
                encoder.static.copy_(torch.from_numpy(obs[key][0, list(input_spec.static_planes)]))
            elif isinstance(encoder, CardGroupEncoder | UnitEncoder):
                encoder.token.facts[-len(cards) :] = torch.from_numpy(compute_card_features(cards))

    def _embed_hand(self, observations: ObservationBatch, device: torch.device) -> Tensor:
        """Returns the sum of each hand slot's card embedding and state embedding."""
        state = observations.playable[..., None].astype(np.float32)
        if self._slot_columns.size:
            slot_fields = observations.arrays["vector"][:, self._slot_columns]
            state = np.concatenate([state, slot_fields], axis=2)
        hand: Tensor = self.slot_state(to_device(state, device))
        if self.held is not None:
            vector = to_device(observations.arrays["vector"], device)
            one_hots = vector[:, slice(*self.spec.fields[_HAND_FIELD])]
            return hand + one_hots.float().view(len(hand), -1, len(self.held)) @ self.held
        if self.slots is not None:
            return hand + self.slots
        return hand + self._embed_card_group(observations, "own_hand")

    def _embed_card_group(self, observations: ObservationBatch, group: str) -> Tensor:
        (encoder,) = (module for module in self.parts if isinstance(module, CardGroupEncoder))
        return encoder.token(observations.arrays["cards"][:, slice(*self.spec.card_groups[group])])

    def _run_trunk(self, features: Tensor) -> Tensor:
        if not self.is_bf16:
            return self.trunk(features)
        # The batch is padded to limit the number of distinct batch sizes: on a CPU, torch compiles
        # a bf16 matmul kernel for each new tensor shape, which takes longer than the matmul.
        sample_count = len(features)
        padded = pad(features.bfloat16(), (0, 0, 0, -sample_count % _BF16_BATCH_MULTIPLE))
        with torch.autocast(features.device.type, torch.bfloat16):
            return self.trunk(padded)[:sample_count].float()

    def forward(self, observations: ObservationBatch) -> EncoderOutput:
        device, sample_count = self.whole_hand.weight.device, len(observations.playable)
        hand, units = self._embed_hand(observations, device), None
        features = [
            self.whole_hand(hand).relu_().mean(dim=1),
            to_device(observations.activatable, device).float(),
        ]
        encoder: Any
        for (key, input_spec), encoder in zip(self.spec.inputs.items(), self.parts, strict=True):
            values = observations.arrays[key]
            match input_spec.input_type:
                case "units":
                    output, units = encoder(values, observations.counts[key])
                case "cards":
                    output = encoder(values)
                case "unit_interval":
                    output = 4 * to_device(values, device).float() - 2
                case "set":
                    output = encoder(to_device(values, device), observations.counts[key])
                case "planes" | "ids":
                    uses_bf16 = self.is_bf16 and device.type == "cuda"
                    with torch.autocast(device.type, torch.bfloat16, enabled=uses_bf16):
                        output = encoder(to_device(values, device)).float()
                case "flat":
                    output = compute_symlog(to_device(values, device)).reshape(sample_count, -1)
            features.append(output)
        abilities = None
        if ABILITY_CARD_GROUP in self.spec.card_groups and observations.activatable.any():
            abilities = self._embed_card_group(observations, ABILITY_CARD_GROUP)
        return EncoderOutput(self._run_trunk(torch.cat(features, dim=1)), hand, abilities, units)
