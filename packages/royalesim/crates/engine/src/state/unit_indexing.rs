//! Classifies units as ground troops, air troops or buildings, and writes them into the spatial
//! index for target searches and collisions.

use crate::rules::Targets;
use crate::spatial::broad_phase::{
    AIR_TROOP, BUILDING, BroadPhase, GROUND_COLLIDER, GROUND_TROOP, get_collision_layer,
    get_target_mask,
};
use crate::spatial::circle_set::Tags;
use crate::{Rules, Unit};

/// The extra distance at which units detect a crown tower.
const TOWER_DETECTION_MARGIN: i32 = 2000;

#[inline(always)]
fn get_target_tag(unit: &Unit, rules: &Rules) -> Tags {
    if !rules[unit.type_id].is_troop() {
        BUILDING
    } else if unit.is_airborne(rules) {
        AIR_TROOP
    } else {
        GROUND_TROOP
    }
}

/// Returns whether an attack with the target filter `targets` can hit `other`.
#[inline(always)]
pub fn can_hit(targets: Targets, other: &Unit, rules: &Rules) -> bool {
    get_target_tag(other, rules) & get_target_mask(targets) != 0
}

impl BroadPhase {
    /// Writes the position, radii and query flags of `units` into the spatial index. Skips the
    /// crown towers that it already contains.
    pub fn index_units(&mut self, units: &[Unit], rules: &Rules) {
        self.circles.resize(units.len());
        for (index, unit) in (self.tower_count..).zip(&units[self.tower_count..]) {
            let stats = &rules[unit.type_id];
            let (mut tags, mut detection_radius) = (0, stats.radius);
            if unit.tower.is_some() {
                tags = GROUND_COLLIDER | BUILDING << unit.team as u8;
                detection_radius += TOWER_DETECTION_MARGIN;
                self.tower_count += 1;
            } else {
                if unit.is_targetable() {
                    tags |= get_target_tag(unit, rules) << unit.team as u8;
                }
                if unit.is_collider() {
                    tags |= get_collision_layer(stats);
                }
            }
            self.circles.set_circle(index, unit.position, [stats.radius, detection_radius], tags);
        }
    }

    /// Updates the position of the unit at `index`, for the collision queries of units that move
    /// later on the same tick.
    #[inline]
    pub fn update_position(&mut self, index: usize, unit: &Unit) {
        self.circles.move_circle(index, unit.position, if unit.is_collider() { !0 } else { 0 });
    }
}
