//! Computes the compact observation: integer rows that identify each card by a token (an embedding
//! index) instead of a one-hot vector.

use engine::{HAND_SIZE, MAX_ABILITIES};
use serde::Deserialize;

use super::vector::get_own_cycle;
use super::{Dtype, ExtraFeatures, Field, Kernel, Layout};
use crate::AgentView;
use crate::frames::{HEIGHT, NONE, TILE, WIDTH, kind, status};
use crate::visibility::Reveal;

const TOKEN_DOC: &str =
    "0 if empty, 1 for a king tower, 2 for a princess tower, otherwise card id + 3";
const FIRST_CARD_TOKEN: i32 = 3;
/// The divisor that converts a battle-state coordinate to an observation coordinate, which is in
/// hundredths of a tile.
const POSITION_RESOLUTION: i32 = TILE / 100;
const MAX_HP: i32 = 8000;

const COLUMNS: [(&str, &str, i32); 14] = [
    ("enemy", "1 if the object belongs to the enemy", 1),
    (
        "y",
        "Distance from the agent's back edge, in hundredths of a tile",
        HEIGHT / POSITION_RESOLUTION,
    ),
    (
        "x",
        "Distance from the agent's left edge, in hundredths of a tile",
        WIDTH / POSITION_RESOLUTION,
    ),
    ("hp", "Hitpoints", MAX_HP),
    ("hp_percent", "Hitpoints as a percentage of the maximum", 100),
    ("shield", "1 if the unit has a shield", 1),
    ("flying", "1 if the unit is flying", 1),
    ("building", "1 for a building or a tower", 1),
    ("spell", "1 for a spell", 1),
    ("deploying", "1 if the unit is still deploying", 1),
    ("stunned", "1 if the unit was stunned since the previous observation", 1),
    ("attacking", "1 if the unit is attacking", 1),
    ("charged", "1 if the unit is charging", 1),
    ("concealed", "1 if the unit is underground or invisible", 1),
];

/// The observation values of one unit or spell. Rows are sorted by these values, so that the row
/// order leaks no hidden information.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct TokenRow {
    /// The values (is enemy, y, x, hitpoints) packed into one integer, so that sorting rarely
    /// compares the other fields.
    sort_key: u64,
    hp_percent: i16,
    /// One bit per boolean observation column, starting at the highest bit: the columns of
    /// `COLUMNS`, and then those of `ExtraFeatures`.
    flags: u16,
    token: i16,
}

impl TokenRow {
    fn new(view: &AgentView, team: i32, (x, y): (i32, i32), hp: i32) -> Self {
        let (x, y) = view.to_own_coordinates(x, y);
        let columns = [
            view.is_enemy(team).into(),
            y / POSITION_RESOLUTION,
            x / POSITION_RESOLUTION,
            hp.clamp(0, MAX_HP),
        ];
        let sort_key = columns.iter().fold(0, |sort_key, &column| sort_key << 16 | column as u64);
        Self { sort_key, hp_percent: 0, flags: 0, token: 0 }
    }

    fn write(&self, output: &mut [i16]) {
        let [enemy, y, x, hp, hp_percent, flags @ .., token] = output else { return };
        [*enemy, *y, *x, *hp] = [48, 32, 16, 0].map(|shift| (self.sort_key >> shift) as i16);
        (*hp_percent, *token) = (self.hp_percent, self.token);
        let mut remaining_flags = self.flags;
        while remaining_flags != 0 {
            flags[15 - remaining_flags.trailing_zeros() as usize] = 1;
            remaining_flags &= remaining_flags - 1;
        }
    }
}

fn pack_flags<const N: usize>(flags: [bool; N]) -> u16 {
    (0..N).fold(0, |bits, index| bits | u16::from(flags[index]) << (15 - index))
}

fn encode_card_token(card: i32, card_count: u16) -> i16 {
    if (0..card_count.into()).contains(&card) { (card + FIRST_CARD_TOKEN) as i16 } else { 0 }
}

fn build_token_field(key: &'static str, size: usize, card_count: u16) -> Field {
    Field::new(key, TOKEN_DOC, (i32::from(card_count) + FIRST_CARD_TOKEN - 1) as f32)
        .with_size(size)
}

/// Writes one integer observation row per visible unit and per spell. Unused rows at the end stay
/// zero.
#[derive(Deserialize)]
pub struct TokenRows {
    card_count: u16,
    row_count: usize,
    reveal: Reveal,
    extras: ExtraFeatures,
}

impl Kernel for TokenRows {
    fn build_layout(&self) -> Layout {
        let columns = COLUMNS.map(|(key, doc, high)| Field::new(key, doc, high as f32));
        let flags = self
            .extras
            .iter_unit_flags()
            .map(|(key, _)| Field::new(key, "1 if the unit has this status", 1.0));
        let fields = columns
            .into_iter()
            .chain(flags)
            .chain([build_token_field("token", 1, self.card_count)])
            .collect();
        Layout::new(Dtype::Int16, &[self.row_count], 1, fields)
    }

    fn write(&self, view: &AgentView, output: &mut [u8]) {
        let width = COLUMNS.len() + self.extras.iter_unit_flags().count() + 1;
        let mut bits = [0; 3];
        bits.iter_mut().zip(self.extras.iter_unit_flags()).for_each(|(slot, (_, bit))| *slot = bit);
        let mut rows = Vec::with_capacity(32);
        for unit in view.iter_entities(self.reveal) {
            rows.push(TokenRow {
                hp_percent: (unit.hp.saturating_mul(100) / unit.max_hp.max(1)).clamp(0, 100) as i16,
                flags: pack_flags([
                    unit.shield > 0,
                    unit.flying != 0,
                    unit.kind != kind::TROOP,
                    false,
                    unit.deploy_ticks > 0,
                    view.was_recently_stunned(unit),
                    unit.attack_phase > 0,
                    unit.has_status(status::CHARGED),
                    unit.has_status(status::HIDDEN | status::UNDERGROUND | status::INVISIBLE),
                    unit.has_status(bits[0]),
                    unit.has_status(bits[1]),
                    unit.has_status(bits[2]),
                ]),
                token: match unit.kind {
                    kind::KING_TOWER => 1,
                    kind::PRINCESS_TOWER => 2,
                    _ => encode_card_token(unit.card_id, self.card_count),
                },
                ..TokenRow::new(view, unit.team, (unit.x, unit.y), unit.hp)
            });
        }
        rows.extend(view.spells.iter().map(|spell| TokenRow {
            flags: pack_flags([false, false, false, true]),
            token: encode_card_token(spell.card_id, self.card_count),
            ..TokenRow::new(view, spell.team, (spell.x, spell.y), 0)
        }));
        rows.sort_unstable();
        let slots = bytemuck::cast_slice_mut::<u8, i16>(output).chunks_exact_mut(width);
        slots.zip(&rows).for_each(|(slot, row)| row.write(slot));
    }
}

/// Writes the number of visible units, spells or both, up to `max_row_count`.
#[derive(Deserialize)]
pub struct RowCount {
    max_row_count: u16,
    units: bool,
    spells: bool,
    reveal: Reveal,
}

impl Kernel for RowCount {
    fn build_layout(&self) -> Layout {
        Layout::new(
            Dtype::Int16,
            &[],
            0,
            vec![Field::new("rows", "The number of rows in use", self.max_row_count.into())],
        )
    }

    fn write(&self, view: &AgentView, output: &mut [u8]) {
        let unit_count = if self.units { view.iter_entities(self.reveal).count() } else { 0 };
        let row_count = unit_count + if self.spells { view.spells.len() } else { 0 };
        output.copy_from_slice(&(row_count.min(self.max_row_count.into()) as i16).to_ne_bytes());
    }
}

/// Writes a token (an embedding index) for each card in the agent's hand and queue, and for each
/// card that the enemy has played.
#[derive(Deserialize)]
pub struct CardTokens {
    card_count: u16,
    extras: ExtraFeatures,
}

impl Kernel for CardTokens {
    fn build_layout(&self) -> Layout {
        let keys = ["own_hand", "own_queue", "enemy_queue", "enemy_held"];
        let mut fields =
            keys.map(|key| build_token_field(key, HAND_SIZE, self.card_count)).to_vec();
        fields.extend(
            self.extras
                .buttons
                .then(|| build_token_field("own_buttons", MAX_ABILITIES, self.card_count)),
        );
        Layout::new(Dtype::Int16, &[], 0, fields)
    }

    fn write(&self, view: &AgentView, output: &mut [u8]) {
        let [sixth, seventh, eighth] = get_own_cycle(view);
        let own = [view.own.hand, [view.own.next_card, sixth, seventh, eighth]];
        let queued = &view.enemy_memory.recent[..HAND_SIZE];
        let possibly_in_hand =
            view.enemy_memory.seen.iter().filter(|&&card| card != NONE && !queued.contains(&card));
        let cards = own.as_flattened().iter().chain(queued.iter().rev()).chain(possibly_in_hand);
        let (slots, buttons) =
            bytemuck::cast_slice_mut::<u8, i16>(output).split_at_mut(4 * HAND_SIZE);
        let buttons = buttons.iter_mut().zip(view.get_ability_cards());
        for (slot, card) in slots.iter_mut().zip(cards.copied()).chain(buttons) {
            *slot = encode_card_token(card, self.card_count);
        }
    }
}
