"""The actor-critic network, with heads for the action type, card, position and state value."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn

from royalelearn.policy.batch import Floats, Indices, Mask, ObservationBatch, PolicyActions
from royalelearn.policy.categorical import compute_entropy, gather_log_probs, sample_categorical
from royalelearn.policy.decision_scheduler import (
    ACTION_TYPE_DURATIONS,
    FIRST_ABILITY,
    PLAY,
    WAIT_DURATIONS,
)
from royalelearn.policy.encoder import Encoder, EncoderOutput
from royalelearn.policy.layers import create_linear, to_device
from royalelearn.policy.spec import PolicySpec
from royalelearn.policy.unit_attention import UnitAttention, create_area_basis
from royalelearn.settings import Settings

_INITIAL_PLAY_PROBABILITY = 0.3
_MASKED_LOGIT = -1e9
"""The logit of an illegal action. With -inf, `probability * log_prob` would be NaN, not 0."""


class ActionEvaluation(NamedTuple):
    """The current policy's log-probabilities, values and entropies for a batch of past actions."""

    log_prob: Tensor
    value: Tensor
    action_type_entropy: Tensor
    card_entropy: Tensor
    """The entropy of the card head, only for the samples whose action is a card play."""
    position_entropy: Tensor
    """The entropy of the position head, only for the samples whose action is a card play."""
    card_uniform_cross_entropy: Tensor
    """The mean negative log-probability of the playable cards, for each card play.

    Unlike the entropy, this term has a gradient for a card whose probability is near 0.
    """


class _HeadLogProbs(NamedTuple):
    action_types: Tensor
    cards: Tensor
    """The log-probability of each hand slot, conditional on the action type `PLAY`."""


def _score_embeddings(embeddings: Tensor, query: Tensor) -> Tensor:
    """Returns the dot products of `embeddings[sample, item]` and `query[sample]`."""
    return (embeddings * query[:, None]).sum(dim=2)


def _create_value_head(input_size: int, hidden_size: int) -> nn.Module:
    if not hidden_size:
        return create_linear(input_size, 1, 0.1)
    return nn.Sequential(
        create_linear(input_size, hidden_size), nn.ReLU(), create_linear(hidden_size, 1, 0.1)
    )


class Policy(nn.Module):
    """An actor-critic network that selects an action type and, for a play, a card and a position.

    Attributes:
        gate: The action type head: play a card, wait, or activate an ability.
        card_query: Produces the query that scores the cards in the hand.
        button_query: Produces the query that scores the abilities.
        place: The hidden layer of the position head.
        tiles: Produces one position logit per tile, per grid row and per grid column.
        area: Produces one position logit per Gaussian arena region of `area_basis`.
        aim: Produces position logits relative to the units in the arena.
    """

    area_basis: Tensor

    def __init__(self, spec: PolicySpec, settings: Settings) -> None:
        super().__init__()
        self.spec, (_, row_count, column_count) = spec, spec.grid
        entity_width, trunk_width = settings.entity_width, settings.trunk_width
        position_width = trunk_width // 2 or 1
        self.encoder = Encoder(spec, settings)
        self.value = _create_value_head(trunk_width, settings.critic_hidden)
        self.gate = create_linear(trunk_width, len(ACTION_TYPE_DURATIONS), 0.01)
        self.card_query = create_linear(trunk_width, entity_width, 0.01)
        self.button_query = create_linear(trunk_width, entity_width, 0.01)
        self.place = create_linear(trunk_width + entity_width, position_width)
        logit_count = spec.position_count + row_count + column_count
        self.tiles = create_linear(position_width, logit_count, 0.01)
        area_basis = create_area_basis(row_count, column_count)
        self.register_buffer("area_basis", area_basis, persistent=False)
        area_count = len(area_basis)
        self.area = create_linear(position_width, area_count, 0.01) if area_count else None
        self.aim = (
            UnitAttention(position_width, entity_width, row_count, column_count)
            if spec.unit_columns and row_count > 1
            else None
        )
        play_to_wait_ratio = _INITIAL_PLAY_PROBABILITY / (1 - _INITIAL_PLAY_PROBABILITY)
        self.gate.bias.data[PLAY] = math.log(play_to_wait_ratio * len(WAIT_DURATIONS))

    def get_hidden_weights(self) -> list[Tensor]:
        """Returns the weights of the hidden linear layers, excluding embeddings and outputs."""
        layers = (*self.encoder.modules(), self.place)
        return [layer.weight for layer in layers if isinstance(layer, nn.Linear)]

    def _move_to_device(self, array: NDArray[Any]) -> Tensor:
        return to_device(array, self.gate.weight.device)

    def _compute_head_log_probs(
        self, encoded: EncoderOutput, observations: ObservationBatch
    ) -> _HeadLogProbs:
        playable_counts = observations.playable.sum(axis=1, dtype=np.float32)
        offsets = np.zeros((len(playable_counts), len(ACTION_TYPE_DURATIONS)), np.float32)
        offsets[:, PLAY] = -np.log(np.maximum(playable_counts, 1))
        offsets[:, FIRST_ABILITY:] = _MASKED_LOGIT * ~observations.activatable
        card_logits = _score_embeddings(encoded.hand, self.card_query(encoded.trunk))
        playable = self._move_to_device(observations.playable)
        card_logits = torch.where(playable, card_logits, _MASKED_LOGIT)
        type_logits = self.gate(encoded.trunk) + self._move_to_device(offsets)
        # Add the log-mean-exp of the playable cards' logits to the logit for playing a card, so
        # that one high-scoring card makes playing more likely than waiting. `offsets` already holds
        # the -log(card count) term of the mean.
        type_logits[:, PLAY] += card_logits.logsumexp(dim=1)
        if encoded.abilities is not None:
            ability_query = self.button_query(encoded.trunk)
            type_logits[:, FIRST_ABILITY:] += _score_embeddings(encoded.abilities, ability_query)
        return _HeadLogProbs(type_logits.log_softmax(dim=1), card_logits.log_softmax(dim=1))

    def _compute_position_log_probs(
        self, encoded: EncoderOutput, play_indices: Indices, slots: Indices, position_mask: Mask
    ) -> Tensor:
        slot_count, row_count, column_count = self.spec.grid
        trunk = encoded.trunk.index_select(0, self._move_to_device(play_indices))
        card_indices = self._move_to_device(play_indices * slot_count + slots)
        cards = encoded.hand.flatten(0, 1).index_select(0, card_indices)
        hidden = self.place(torch.cat([trunk, cards], dim=1)).relu_()
        # A tile's logit includes terms that it shares with its row, its column and its arena
        # region, so that the gradient of one card play also updates the neighbouring tiles.
        tile_logits, row_logits, column_logits = self.tiles(hidden).split(
            [row_count * column_count, row_count, column_count], dim=1
        )
        shared_logits = row_logits[:, :, None] + column_logits[:, None, :]
        if self.area is not None:
            tile_logits = tile_logits.addmm(self.area(hidden), self.area_basis)
        if self.aim is not None:
            shared_logits = shared_logits + self.aim(hidden, encoded.units, play_indices)
        logits = tile_logits + shared_logits.flatten(1)
        return torch.where(self._move_to_device(position_mask), logits, _MASKED_LOGIT).log_softmax(
            dim=1
        )

    @torch.no_grad()
    def predict_values(self, observations: ObservationBatch) -> Floats:
        """Returns the critic's state value for each sample of `observations`."""
        return self.value(self.encoder(observations).trunk).squeeze(1).numpy(force=True)

    @torch.inference_mode()
    def sample_actions(
        self, observations: ObservationBatch, position_masks: Mask, rng: Generator | None
    ) -> PolicyActions:
        """Samples one action for each sample of `observations`.

        Args:
            observations: Every sample must have a playable card or an activatable ability.
            position_masks: The legal positions, as `get_position_masks` returns them.
            rng: The source of randomness. With `None`, each head selects its most probable output.
        """
        encoded = self.encoder(observations)
        type_log_probs, card_log_probs = self._compute_head_log_probs(encoded, observations)
        action_types = sample_categorical(type_log_probs, rng)
        log_probs = gather_log_probs(type_log_probs, action_types).numpy(force=True)
        slots, positions = np.zeros((2, len(action_types)), np.int64)
        packed_masks = np.zeros((len(action_types), -(-self.spec.position_count // 8)), np.uint8)
        if len(play_indices := np.flatnonzero(action_types == PLAY)):
            card_log_probs = card_log_probs.index_select(0, self._move_to_device(play_indices))
            slots[play_indices] = play_slots = sample_categorical(card_log_probs, rng)
            mask = position_masks[play_indices, play_slots]
            position_log_probs = self._compute_position_log_probs(
                encoded, play_indices, play_slots, mask
            )
            positions[play_indices] = play_positions = sample_categorical(position_log_probs, rng)
            packed_masks[play_indices] = np.packbits(mask, axis=1)
            card_terms = gather_log_probs(card_log_probs, play_slots)
            position_terms = gather_log_probs(position_log_probs, play_positions)
            log_probs[play_indices] += (card_terms + position_terms).numpy(force=True)
        values = self.value(encoded.trunk).squeeze(1).numpy(force=True)
        return PolicyActions(action_types, slots, positions, packed_masks, log_probs, values)

    @torch.no_grad()
    def compute_play_probabilities(
        self, observations: ObservationBatch, position_masks: Mask
    ) -> Floats:
        """Returns the probability of every card play, as `[sample, hand slot, position]`."""
        encoded, sample_count = self.encoder(observations), len(position_masks)
        type_log_probs, card_log_probs = self._compute_head_log_probs(encoded, observations)
        sample_indices = np.arange(sample_count)
        position_log_probs = [
            self._compute_position_log_probs(
                encoded, sample_indices, np.full(sample_count, slot), position_masks[:, slot].copy()
            )
            for slot in range(position_masks.shape[1])
        ]
        slot_log_probs = type_log_probs[:, PLAY, None, None] + card_log_probs[..., None]
        play_log_probs = slot_log_probs + torch.stack(position_log_probs, dim=1)
        return play_log_probs.exp().numpy(force=True) * position_masks

    def evaluate_actions(
        self, observations: ObservationBatch, actions: PolicyActions
    ) -> ActionEvaluation:
        """Computes the differentiable terms of the PPO loss for previously sampled `actions`."""
        encoded = self.encoder(observations)
        play_indices = np.flatnonzero(actions.action_type == PLAY)
        type_log_probs, card_log_probs = self._compute_head_log_probs(encoded, observations)
        card_log_probs = card_log_probs.index_select(0, self._move_to_device(play_indices))
        slots, playable = actions.slot[play_indices], observations.playable[play_indices]
        packed_masks = actions.packed_position_mask[play_indices]
        mask = np.unpackbits(packed_masks, axis=1, count=self.spec.position_count).view(np.bool_)
        position_log_probs = self._compute_position_log_probs(encoded, play_indices, slots, mask)
        card_terms = gather_log_probs(card_log_probs, slots)
        position_terms = gather_log_probs(position_log_probs, actions.position[play_indices])
        play_terms = card_terms + position_terms
        type_terms = gather_log_probs(type_log_probs, actions.action_type)
        log_probs = type_terms.index_add(0, self._move_to_device(play_indices), play_terms)
        uniform = (playable / playable.sum(axis=1, keepdims=True)).astype(np.float32)
        cross_entropy = -(self._move_to_device(uniform) * card_log_probs).sum(dim=1)
        values = self.value(encoded.trunk).squeeze(1)
        return ActionEvaluation(
            log_probs,
            values,
            compute_entropy(type_log_probs),
            compute_entropy(card_log_probs),
            compute_entropy(position_log_probs),
            cross_entropy,
        )
