//! Collision response: separates overlapping units, and steers units around colliders ahead.

use crate::rules::{MovementMode, UnitType};
use crate::spatial::broad_phase::BroadPhase;
use crate::spatial::circle_set::Circle;
use crate::state::battle::UnitIndex;
use crate::{Point, Rules, Unit};

/// The upper limit of a unit's radius in collisions with buildings, and of the radius of its
/// steering probe (the circle ahead of the unit that detects obstacles).
const MAX_EFFECTIVE_RADIUS: i32 = 500;
const MAX_PUSH: i32 = 150;
const MAX_STEERING: i32 = 200;
/// The original game stores colliders in a grid of square buckets with sides of `1 << BUCKET_BITS`.
/// Of the colliders ahead of a unit, the last in bucket order determines the side to which the unit
/// steers.
const BUCKET_BITS: i32 = 10;
const BUCKET_MARGIN: i32 = 250;

/// The colliders that are close enough to affect the unit that is currently moving.
#[derive(Default)]
pub struct Neighbours {
    colliders: Vec<Circle>,
    /// The colliders that overlap the obstacle-detection circle ahead of the unit, as (grid bucket
    /// x, grid bucket y, unit index).
    probe_hits: Vec<(i32, i32, UnitIndex)>,
}

impl Neighbours {
    /// Collects the colliders near `unit`, for [`Self::compute_push`] and
    /// [`Self::update_steering`].
    #[inline(always)]
    pub fn collect_colliders(
        &mut self,
        broad_phase: &BroadPhase,
        index: usize,
        unit: &Unit,
        stats: &UnitType,
    ) {
        let probe_distance =
            stats.radius.min(MAX_EFFECTIVE_RADIUS) + unit.facing.x.abs().max(unit.facing.y.abs());
        self.colliders.clear();
        broad_phase.for_each_collider(
            unit.position,
            stats.radius.max(probe_distance),
            stats,
            |collider| {
                if usize::from(collider.index) != index {
                    self.colliders.push(collider);
                }
            },
        );
    }

    /// Finds the colliders near the unit at `index`, and returns the unit's displacement from
    /// collisions and pull effects. Does not update the unit's steering.
    pub fn collect_and_compute_push(
        &mut self,
        broad_phase: &BroadPhase,
        index: usize,
        units: &[Unit],
        rules: &Rules,
    ) -> Point {
        let unit = &units[index];
        self.collect_colliders(broad_phase, index, unit, &rules[unit.type_id]);
        self.compute_push(unit, units, rules)
    }

    /// Returns the displacement of `unit` on this tick from collisions and from pull effects.
    #[inline]
    pub fn compute_push(&self, unit: &Unit, units: &[Unit], rules: &Rules) -> Point {
        if self.colliders.is_empty() {
            unit.pull
        } else {
            self.compute_collision_push(unit, units, rules)
        }
    }

    fn compute_collision_push(&self, unit: &Unit, units: &[Unit], rules: &Rules) -> Point {
        let stats = &rules[unit.type_id];
        let (mut total_push, mut contact_count) = (Point::ZERO, 0);
        for collider in self.colliders.iter().filter(|_| !stats.unjostled) {
            // A dead unit does not push `unit` in a collision. `colliders` can contain dead units
            // only if `unit` spawned after this tick's movement phase.
            let Some(other) =
                Some(&units[usize::from(collider.index)]).filter(|other| other.hp > 0)
            else {
                continue;
            };
            let other = &rules[other.type_id];
            let unit_radius = if other.is_troop() {
                stats.radius
            } else {
                stats.radius.min(MAX_EFFECTIVE_RADIUS)
            };
            let contact_distance = unit_radius + collider.radius;
            let mut separation = unit.position - collider.position;
            if separation.length_squared() > contact_distance * contact_distance {
                continue;
            }
            if separation == Point::ZERO {
                separation.y = -unit.team.get_forward_sign();
            }
            let distance = separation.length();
            let force =
                ((contact_distance - distance).min(300) * other.mass / stats.mass).min(299) + 1;
            total_push = total_push + separation.scale_by_ratio(force, distance);
            contact_count += 1;
        }
        if unit.pull != Point::ZERO && (contact_count == 0 || stats.is_flying()) {
            return unit.pull
                + total_push.scale_by_ratio(1, contact_count.max(1)).clamp_axes(MAX_PUSH);
        } else if unit.pull != Point::ZERO {
            (total_push, contact_count) = (total_push + unit.pull, contact_count + 1);
        }
        let push = if contact_count > 1 {
            total_push.scale_by_ratio(1, contact_count)
        } else {
            total_push
        };
        if push.length_squared() > MAX_PUSH * MAX_PUSH {
            push.scale_to_length(MAX_PUSH)
        } else {
            push
        }
    }

    /// Updates the steering of the unit at `index` to avoid the colliders ahead, and removes a
    /// waypoint that is inside a static collider.
    pub fn update_steering(&mut self, index: usize, units: &mut [Unit], rules: &Rules) {
        if self.colliders.is_empty() {
            return;
        }
        let &Unit { position, facing, type_id, .. } = &units[index];
        self.collect_probe_hits(
            position + facing,
            rules[type_id].radius.min(MAX_EFFECTIVE_RADIUS),
            units,
            rules,
        );
        let (mut static_side, mut troop_side) = (0, 0);
        for &(_, _, other) in &self.probe_hits {
            let Ok([unit, other]) = units.get_disjoint_mut([index, usize::from(other)]) else {
                continue;
            };
            let stats = &rules[other.type_id];
            let offset = other.position - position;
            let side = if offset.x * facing.y < offset.y * facing.x { 1 } else { -1 };
            if !stats.is_troop()
                || other.is_waiting()
                || other.hp == 0
                || stats.moves == MovementMode::Never
                || stats.unjostled
            {
                static_side = side;
                if let Some(waypoint) = unit.path.get_waypoint().filter(|_| unit.path.len() >= 2)
                    && (waypoint.get_centre() - other.position).length_squared()
                        < stats.radius.pow(2)
                {
                    unit.path.pop_waypoint();
                }
            } else {
                let is_same_direction = !other.is_attacking() && facing.dot(other.facing) > 0;
                let is_charged_through = unit.is_charged() && rules[type_id].mass > stats.mass;
                if !is_same_direction && !is_charged_through {
                    troop_side = if other.steering == 0 { side } else { other.steering.signum() };
                }
            }
        }
        let steering = &mut units[index].steering;
        *steering = match (*steering, static_side) {
            (0, 0) => MAX_STEERING * troop_side,
            (0, side) => MAX_STEERING * side,
            (steering, side) => (steering + 20 * side).clamp(-MAX_STEERING, MAX_STEERING),
        };
    }

    /// Fills `probe_hits` with the colliders that overlap the circle (`probe`, `probe_radius`),
    /// sorted in the order of the original game's collision grid.
    fn collect_probe_hits(
        &mut self,
        probe: Point,
        probe_radius: i32,
        units: &[Unit],
        rules: &Rules,
    ) {
        self.probe_hits.clear();
        for collider in &self.colliders {
            if (collider.position - probe).length_squared()
                < (probe_radius + collider.radius).pow(2)
            {
                let other = &units[usize::from(collider.index)];
                let can_move = rules[other.type_id].is_troop() && !other.is_waiting();
                let extent = collider.radius + if can_move { BUCKET_MARGIN } else { 0 };
                let get_first_shared_bucket = |collider_coordinate: i32, probe_coordinate: i32| {
                    (collider_coordinate - extent).max(probe_coordinate - probe_radius).max(0)
                        >> BUCKET_BITS
                };
                let bucket_position = other.last_position;
                let bucket = (
                    get_first_shared_bucket(bucket_position.x, probe.x),
                    get_first_shared_bucket(bucket_position.y, probe.y),
                );
                self.probe_hits.push((bucket.0, bucket.1, collider.index));
            }
        }
        self.probe_hits.sort_unstable();
    }
}
