//! Computes the observation arrays that list entities and spells as rows of floats, each with a
//! one-hot card encoding.

use serde::Deserialize;

use super::{
    Dtype, ExtraFeatures, Field, Kernel, Layout, set_card_flag, set_one_hot, to_flag, to_fraction,
};
use crate::AgentView;
use crate::frames::{HEIGHT, TILE, WIDTH, motion};
use crate::visibility::Reveal;

#[rustfmt::skip]
const ENTITY_COLUMNS: [&str; 18] = [
    "present", "own", "enemy", "troop", "building", "king", "princess", "x", "y", "hp_frac", "hp",
    "radius", "flying", "deploying", "deploy_ticks", "stunned", "stun_ticks", "knocked_back",
];

#[rustfmt::skip]
const SPELL_COLUMNS: [&str; 14] = [
    "present", "own", "enemy", "flight", "airborne", "rolling", "area", "x", "y", "aim_x", "aim_y",
    "delay_ticks", "travelled", "hits",
];

fn build_fields(prefix: &str, names: &[&str], card_column_count: usize) -> Vec<Field> {
    let build_field = |name| Field::new(format!("{prefix}{name}"), "", 1.0);
    names
        .iter()
        .map(build_field)
        .chain([build_field(&"card").with_size(card_column_count)])
        .collect()
}

fn normalize_position(view: &AgentView, x: i32, y: i32) -> [f32; 2] {
    let (x, y) = view.to_own_coordinates(x, y);
    [to_fraction(x, WIDTH), to_fraction(y, HEIGHT)]
}

/// Sorts observation `rows` by their values, so that the row order leaks no hidden information. The
/// sort key uses bit patterns, which have the same order as the non-negative floats.
fn sort_rows<const N: usize, Extra: Ord + Copy>(rows: &mut [([f32; N], i32, Extra)]) {
    rows.sort_by_cached_key(|(values, card, extra)| {
        let bits = values.map(f32::to_bits);
        (bits[2], bits[8], bits[7], *card, bits, *extra)
    });
}

/// Writes one observation row per visible unit or tower, up to `row_count` rows.
#[derive(Deserialize)]
pub struct EntityRows {
    card_count: usize,
    row_count: usize,
    reveal: Reveal,
    extras: ExtraFeatures,
}

impl Kernel for EntityRows {
    fn build_layout(&self) -> Layout {
        let mut fields = build_fields("", &ENTITY_COLUMNS, self.card_count + 1);
        fields.extend(self.extras.iter_unit_flags().map(|(key, _)| Field::new(key, "", 1.0)));
        Layout::new(Dtype::Float32, &[self.row_count], 1, fields)
    }

    fn write(&self, view: &AgentView, output: &mut [u8]) {
        let included_flags: i32 = self.extras.iter_unit_flags().map(|(_, bit)| bit).sum();
        let mut rows = Vec::with_capacity(32);
        for entity in view.iter_entities(self.reveal) {
            let mut row = [0.0; ENTITY_COLUMNS.len()];
            row[0] = 1.0;
            row[1 + usize::from(view.is_enemy(entity.team))] = 1.0;
            set_card_flag(&mut row[3..7], entity.kind);
            row[7..9].copy_from_slice(&normalize_position(view, entity.x, entity.y));
            row[9..].copy_from_slice(&[
                to_fraction(entity.hp, entity.max_hp),
                to_fraction(entity.hp, 1000),
                to_fraction(entity.radius, TILE),
                to_flag(entity.flying != 0),
                to_flag(entity.deploy_ticks > 0),
                to_fraction(entity.deploy_ticks, 100),
                to_flag(view.was_recently_stunned(entity)),
                to_fraction(entity.stun_ticks, 100),
                to_flag(entity.knockback_ticks > 0),
            ]);
            rows.push((row, entity.card_id, entity.status_flags.max(0) & included_flags));
        }
        sort_rows(&mut rows);
        let base_width = ENTITY_COLUMNS.len() + self.card_count + 1;
        let width = base_width + self.extras.iter_unit_flags().count();
        for (slots, (row, card, bits)) in
            bytemuck::cast_slice_mut(output).chunks_mut(width).zip(rows)
        {
            slots[..row.len()].copy_from_slice(&row);
            set_one_hot(&mut slots[row.len()..base_width], card);
            for (slot, (_, bit)) in
                slots[base_width..].iter_mut().zip(self.extras.iter_unit_flags())
            {
                *slot = to_flag(bits & bit != 0);
            }
        }
    }
}

/// Writes one observation row per active spell, up to `row_count` rows.
#[derive(Deserialize)]
pub struct SpellRows {
    card_count: usize,
    row_count: usize,
    reveal: Reveal,
}

impl Kernel for SpellRows {
    fn build_layout(&self) -> Layout {
        let mut fields = build_fields("spell_", &SPELL_COLUMNS, self.card_count);
        if self.reveal.enemy_spell_aim {
            let keys = ["spell_enemy_aim_x", "spell_enemy_aim_y"];
            fields.extend(keys.map(|key| Field::new(key, "", 1.0).mark_revealed()));
        }
        Layout::new(Dtype::Float32, &[self.row_count], 1, fields)
    }

    fn write(&self, view: &AgentView, output: &mut [u8]) {
        let mut rows = Vec::new();
        for spell in view.spells {
            let is_enemy = view.is_enemy(spell.team);
            let aim = view.get_spell_aim(spell, self.reveal);
            let aim = aim.map_or([0.0; 2], |(x, y)| normalize_position(view, x, y));
            let mut row = [0.0; SPELL_COLUMNS.len()];
            row[0] = 1.0;
            row[1 + usize::from(is_enemy)] = 1.0;
            let motion_class =
                if spell.motion == motion::FUSE { motion::FLIGHT } else { spell.motion };
            set_one_hot(&mut row[3..7], motion_class);
            row[7..9].copy_from_slice(&normalize_position(view, spell.x, spell.y));
            row[9..11].copy_from_slice(if is_enemy { &[0.0; 2] } else { &aim });
            row[11] = to_fraction(spell.delay_ticks, 100);
            row[12] =
                if spell.length > 0 { to_fraction(spell.travelled, spell.length) } else { 0.0 };
            row[13] = to_fraction(spell.hits, 16);
            rows.push((row, spell.card_id, if is_enemy { aim.map(f32::to_bits) } else { [0; 2] }));
        }
        sort_rows(&mut rows);
        let public_width = SPELL_COLUMNS.len() + self.card_count;
        let width = public_width + if self.reveal.enemy_spell_aim { 2 } else { 0 };
        for (slots, (row, card, aim)) in
            bytemuck::cast_slice_mut(output).chunks_mut(width).zip(rows)
        {
            slots[..row.len()].copy_from_slice(&row);
            set_card_flag(&mut slots[row.len()..public_width], card);
            slots[public_width..]
                .iter_mut()
                .zip(aim)
                .for_each(|(slot, bits)| *slot = f32::from_bits(bits));
        }
    }
}
