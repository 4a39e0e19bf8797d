"""Converts between the rows of `Frames` (NumPy state tables) and the objects in a `BattleState`.

Columns are accessed by index, in the order of `DTYPES`: access by name is several times slower.
The rows that these functions take and return exclude the `game` column.
"""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from msgspec.structs import astuple

from royalesim.catalogue import CardInfo
from royalesim.constants import (
    BUTTONS,
    DECK_SIZE,
    EMPTY_CARD,
    HAND_SIZE,
    DeployStatus,
    EntityKind,
    Form,
)
from royalesim.native import get_columns
from royalesim.state import (
    AbilityState,
    DeployResult,
    EntityState,
    EvoState,
    PlayerState,
)

DTYPES = {
    table: np.dtype([(name, np.int32, (width,) if width > 1 else ()) for name, width, _ in columns])
    for table, columns in get_columns().items()
}
"""The structured dtype of each battle state table in `Frames`, by table name."""
GAME_COLUMNS = DTYPES["games"].names or ()

_KINDS, _FORMS = tuple(EntityKind), tuple(Form)
_NO_ABILITY = AbilityState(False, False, 0, 0, 0)


def decode_deploy_result(row: Sequence[int]) -> DeployResult:
    return DeployResult(row[0], row[1], row[2], DeployStatus(row[3]), *row[4:])


def decode_player(team: int, row: list[int]) -> PlayerState:
    deck, forms, abilities, evo = row[22:30], row[37:45], [], []
    for index in range(70, 70 + row[69]):
        available, spent, *rest = row[index::BUTTONS]
        abilities.append(AbilityState(available != 0, spent != 0, *rest))
    for slot, form in enumerate(forms) if Form.EVOLUTION in forms else ():
        if form == Form.EVOLUTION:
            evo.append(EvoState(deck[slot], row[53 + slot], row[45 + slot] == form, row[61 + slot]))
    return PlayerState(
        team, row[0], row[1:5], row[5], row[6], row[7:10], row[10:13], row[13] != 0, abilities,
        evo, row[14:18], row[30], row[18:22], deck, row[31:35], row[35],
        [_FORMS[form] for form in forms], row[36],
    )  # fmt: skip


def encode_player(player: PlayerState, cards: Sequence[CardInfo]) -> list[int]:
    costs = player.hand_costs or [cards[card].elixir if card >= 0 else -1 for card in player.hand]
    deck = player.deck or [EMPTY_CARD] * DECK_SIZE
    has_forms = player.evo or any(player.forms)
    abilities = [*player.abilities, *[_NO_ABILITY] * (BUTTONS - len(player.abilities))]
    return [
        player.elixir_milli, *player.hand, player.next_card, player.crowns,
        *player.tower_hp, *player.tower_max_hp, player.king_active,
        *costs, *(player.hand_blocked or [0] * HAND_SIZE), *deck, player.mirror_target,
        *(player.hand_pending or [0] * HAND_SIZE), player.pending_cost, player.tower_troop,
        *(_encode_forms(player, deck) if has_forms else [0] * (4 * DECK_SIZE)),
        len(player.abilities), *chain(*zip(*abilities, strict=True)),
    ]  # fmt: skip


def _encode_forms(player: PlayerState, deck: list[int]) -> list[int]:
    evo = {progress[0]: progress for progress in player.evo}
    forms = player.forms or [Form.EVOLUTION if card in evo else Form.BASE for card in deck]
    progress = (evo[card][index] if card in evo else 0 for index in (1, 3) for card in deck)
    return [*forms, *map(player.next_form, deck), *progress]


def decode_entity(row: list[int], buffs: Iterable[tuple[str, int]]) -> EntityState:
    footprint = tuple(row[14:18]) if row[16] else None
    return EntityState(
        row[0], row[1], _KINDS[row[2]], row[3], row[4], row[5], row[6], row[7], row[8], row[9],
        row[10] != 0, row[11], row[12], row[13], footprint, row[18], row[19], (row[20], row[21]),
        row[22], tuple(buffs), row[23], row[24], row[28], row[25], row[26], row[27], row[29],
    )  # fmt: skip


def encode_entity(entity: EntityState, cards: Sequence[CardInfo]) -> list[int]:
    return [
        *astuple(entity)[:14],
        *(entity.footprint or (0, 0, 0, 0)),
        entity.target_uid, entity.attack_phase, *entity.facing, entity.shield,
        entity.status_flags, entity.level, entity.unit_type, entity.last_stunned_tick,
        get_unit_elixir_milli(entity, cards), entity.mount_uid, entity.ability_ticks,
    ]  # fmt: skip


def get_unit_elixir_milli(entity: EntityState, cards: Sequence[CardInfo]) -> int:
    """Returns the part of its card's cost that `entity` represents, in thousandths of an elixir."""
    if entity.elixir_milli >= 0 or entity.card_id < 0:
        return max(entity.elixir_milli, 0)
    card = cards[entity.card_id]
    return 1000 * card.elixir // card.count if card.count else 0


def get_play_cost(play: DeployResult, cards: Sequence[CardInfo]) -> int:
    """Returns the elixir paid for `play`, which is 0 if the command was rejected."""
    if play.status != DeployStatus.OK:
        return 0
    if play.cost >= 0:
        return play.cost
    card = cards[play.card_id]
    return card.button.elixir if play.is_press and card.button else card.elixir
