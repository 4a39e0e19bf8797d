//! Computes the action mask, and whether an agent has any legal action other than the no-op.

use engine::{COLUMNS, HAND_SIZE, MAX_ABILITIES, ROWS};
use serde::Deserialize;

use super::{Dtype, Field, Kernel, Layout};
use crate::AgentView;
use crate::frames::TILE;
use crate::visibility::Reveal;

/// Writes whether the agent can play any card or activate any ability.
#[derive(Deserialize)]
pub struct CanPlay {
    first_play_tick: i32,
    buttons: bool,
}

impl CanPlay {
    /// Returns whether each hand slot, and then each hero or champion ability, can be used on the
    /// current tick.
    fn find_usable_slots(&self, view: &AgentView) -> [bool; HAND_SIZE + MAX_ABILITIES] {
        let (game, own) = (view.game, view.own);
        let last_tick = game.regular_ticks.saturating_add(game.overtime_ticks);
        let is_play_allowed =
            game.game_over == 0 && (self.first_play_tick..last_tick).contains(&game.tick);
        std::array::from_fn(|slot| match slot.checked_sub(HAND_SIZE) {
            None => is_play_allowed && own.hand_blocked[slot] == 0 && can_afford_slot(view, slot),
            Some(button) => is_play_allowed && self.buttons && can_activate_ability(view, button),
        })
    }
}

fn can_pay(view: &AgentView, cost: i32) -> bool {
    (0..=(view.own.elixir_milli / 1000).saturating_sub(view.own.pending_cost)).contains(&cost)
}

/// Returns whether hand slot `slot` has an affordable card whose play is not already waiting for
/// the command delay.
pub fn can_afford_slot(view: &AgentView, slot: usize) -> bool {
    let own = view.own;
    own.hand[slot] >= 0 && own.hand_pending[slot] == 0 && can_pay(view, own.hand_costs[slot])
}

pub fn can_activate_ability(view: &AgentView, button: usize) -> bool {
    view.own.ability_available[button] != 0 && can_pay(view, view.own.ability_cost[button])
}

impl Kernel for CanPlay {
    fn build_layout(&self) -> Layout {
        Layout::new(
            Dtype::Int8,
            &[],
            0,
            vec![Field::new("can_play", "1 if any action other than the no-op is legal", 1.0)],
        )
    }

    fn write(&self, view: &AgentView, output: &mut [u8]) {
        output[0] = self.find_usable_slots(view).contains(&true).into();
    }
}

/// Writes the action mask: the no-op, each hand slot's placement positions, and then the hero and
/// champion abilities if they are enabled.
#[derive(Deserialize)]
pub struct Mask {
    can_play: CanPlay,
    /// The number of positions in the action grid.
    position_count: usize,
    /// The placement rule of each card, indexed by card id.
    placements: Vec<u8>,
    /// The ids of the cards, such as Mirror, that use the placement rule of the card that they
    /// copy.
    mirrors: Vec<i32>,
    /// The precomputed masks of legal placement positions, flattened from the axes `[placement
    /// rule, team, bit mask of destroyed enemy princess towers, position]`.
    #[serde(with = "serde_bytes")]
    zones: Vec<u8>,
    /// Indexed by card id: `Some` for a building that may be played only where it fits, without the
    /// engine moving it to a nearby free tile.
    fixed_buildings: Vec<Option<Building>>,
}

#[derive(Deserialize)]
struct Building {
    /// The side length of the building's footprint, in tiles.
    size: u8,
    /// The tiles that the building may cover: a column bit mask per team and row, in the team's own
    /// coordinates.
    buildable_tiles: [[u64; ROWS as usize]; 2],
}

impl Building {
    /// Clears the positions in `mask` at which the engine would move the building to make it fit.
    fn mask_displaced_positions(&self, view: &AgentView, mask: &mut [u8]) {
        let mut free_tiles = self.buildable_tiles[view.team];
        for [x0, y0, x1, y1] in view.iter_entities(Reveal::default()).map(|entity| entity.footprint)
        {
            let (corner, opposite) =
                (view.to_own_coordinates(x0, y0), view.to_own_coordinates(x1, y1));
            let get_tile_range = |start: i32, end: i32| {
                (start.min(end) / TILE) as usize..(start.max(end) as usize).div_ceil(TILE as usize)
            };
            let columns =
                get_tile_range(corner.0, opposite.0).fold(0, |bits, column| bits | 1 << column);
            free_tiles[get_tile_range(corner.1, opposite.1)]
                .iter_mut()
                .for_each(|row| *row &= !columns);
        }
        // A building with an even side length is centred on the low-x, low-y corner of the selected
        // tile. In Red's rotated coordinates, that is the high-x, high-y corner.
        let size = usize::from(self.size).clamp(1, COLUMNS as usize);
        let anchor_offset = (size - view.team) / 2;
        let positions_per_tile = (mask.len() / (COLUMNS * ROWS) as usize).isqrt().max(1);
        for (grid_row, row_mask) in
            mask.chunks_mut(positions_per_tile * COLUMNS as usize).enumerate()
        {
            let first_row = (grid_row / positions_per_tile).checked_sub(anchor_offset);
            let covered_rows =
                first_row.and_then(|first_row| free_tiles.get(first_row..first_row + size));
            let free_columns =
                covered_rows.map_or(0, |rows| rows.iter().fold(!0, |bits, row| bits & row));
            let valid_anchors =
                (0..size).fold(!0, |bits, step| bits & (free_columns << anchor_offset) >> step);
            for (column, tile_mask) in row_mask.chunks_mut(positions_per_tile).enumerate() {
                tile_mask
                    .iter_mut()
                    .for_each(|is_legal| *is_legal &= (valid_anchors >> column & 1) as u8);
            }
        }
    }
}

impl Mask {
    pub fn validate(self) -> Result<Self, &'static str> {
        let placement_count = self.placements.iter().max().map_or(0, |&last| usize::from(last) + 1);
        let is_valid = self.position_count > 0
            && self.zones.len() / self.position_count >= placement_count * 8;
        is_valid
            .then_some(self)
            .ok_or("`zones` must hold 8 masks of `position_count` bytes for each placement")
    }
}

impl Kernel for Mask {
    fn build_layout(&self) -> Layout {
        let plays = Field::new("plays", "1 for each legal (hand slot, position)", 1.0);
        let mut fields = vec![
            Field::new("noop", "The no-op action, which is always legal", 1.0),
            plays.with_size(HAND_SIZE * self.position_count),
        ];
        if self.can_play.buttons {
            fields.push(
                Field::new("presses", "1 for each ability that can be activated", 1.0)
                    .with_size(MAX_ABILITIES),
            );
        }
        Layout::new(Dtype::Int8, &[], 0, fields)
    }

    fn write(&self, view: &AgentView, output: &mut [u8]) {
        output[0] = 1;
        let destroyed_towers = view.get_enemy(Reveal::default()).get_destroyed_princess_mask();
        let usable_slots = self.can_play.find_usable_slots(view);
        let (plays, ability_mask) = output[1..].split_at_mut(HAND_SIZE * self.position_count);
        ability_mask
            .iter_mut()
            .zip(&usable_slots[HAND_SIZE..])
            .for_each(|(value, &is_usable)| *value = is_usable.into());
        for (slot, slot_mask) in plays.chunks_exact_mut(self.position_count).enumerate() {
            let hand_card = view.own.hand[slot];
            let card =
                if self.mirrors.contains(&hand_card) { view.own.mirror_target } else { hand_card };
            if let Some(&placement) = self.placements.get(card as usize)
                && usable_slots[slot]
            {
                let zone = (usize::from(placement) * 2 + view.team) * 4 + destroyed_towers;
                slot_mask.copy_from_slice(
                    &self.zones[zone * self.position_count..][..self.position_count],
                );
                if let Some(Some(building)) = self.fixed_buildings.get(card as usize) {
                    building.mask_displaced_positions(view, slot_mask);
                }
            }
        }
    }
}
