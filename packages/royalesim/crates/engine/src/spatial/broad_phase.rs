//! A spatial index of units, for target searches and collision detection.

use crate::rules::{Targets, UnitType};
use crate::spatial::circle_set::{Circle, CircleSet, RadiusType, Tags};
use crate::{Point, Team};

pub const GROUND_COLLIDER: Tags = 1;
const AIR_COLLIDER: Tags = 2;
// Bit masks that filter units by kind when an attacker searches for a target. Each constant matches
// the Blue team's units, and `constant << 1` matches the Red team's.
pub const GROUND_TROOP: Tags = 4;
pub const AIR_TROOP: Tags = 16;
pub const BUILDING: Tags = 64;

pub fn get_target_mask(targets: Targets) -> Tags {
    match targets {
        Targets::Ground => GROUND_TROOP | BUILDING,
        Targets::All => GROUND_TROOP | AIR_TROOP | BUILDING,
        Targets::Buildings => BUILDING,
        Targets::Troops => GROUND_TROOP | AIR_TROOP,
    }
}

pub fn get_collision_layer(stats: &UnitType) -> Tags {
    if stats.is_flying() { AIR_COLLIDER } else { GROUND_COLLIDER }
}

/// A spatial index that stores a circle and bit flags (team, target class and collision layer) for
/// each unit. `index_units` fills it.
#[derive(Default)]
pub struct BroadPhase {
    pub circles: CircleSet,
    /// The number of crown towers in the spatial index. Towers have the lowest unit indices, and
    /// stay in the spatial index until `invalidate_towers` is called.
    pub tower_count: usize,
}

impl BroadPhase {
    pub fn invalidate_towers(&mut self) {
        self.tower_count = 0;
    }

    /// Returns the number of crown towers, which are the first elements of `Battle::units`.
    pub fn get_tower_count(&self) -> usize {
        self.tower_count
    }

    /// Calls `visit` for each targetable unit of `team` that matches `targets` and may be within
    /// `sight` of `point`.
    #[inline(always)]
    pub fn for_each_target(
        &self,
        point: Point,
        sight: i32,
        (team, targets): (Team, Targets),
        visit: impl FnMut(Circle),
    ) {
        self.circles.for_each_near(
            point,
            sight,
            (get_target_mask(targets) << team as u8, RadiusType::Detection),
            visit,
        );
    }

    /// Calls `visit` for each unit that may be within `max_distance` of `point`, and that collides
    /// in the same layer (ground or air) as the unit type `stats`.
    #[inline(always)]
    pub fn for_each_collider(
        &self,
        point: Point,
        max_distance: i32,
        stats: &UnitType,
        visit: impl FnMut(Circle),
    ) {
        self.circles.for_each_near(
            point,
            max_distance,
            (get_collision_layer(stats), RadiusType::Collision),
            visit,
        );
    }
}
