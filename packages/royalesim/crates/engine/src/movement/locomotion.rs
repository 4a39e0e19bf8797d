//! Moves troops that walk or fly along their paths.

use crate::combat::targeting;
use crate::movement::special_motion;
use crate::pathfinding::cost_grid::MovementType;
use crate::pathfinding::goal_cell::find_goal_cell;
use crate::rules::geometry::{CELL, Cell, DIRECTION_LENGTH};
use crate::rules::{Arena, MovementMode, UnitType};
use crate::spatial::path::Path;
use crate::state::obstacles::ObstacleChange;
use crate::state::unit::FULL_CHARGE;
use crate::{Battle, Motion, Point, Rules, Scratch, Unit};

/// The maximum distance of one movement step.
pub const MAX_STEP_LENGTH: i32 = 250;
const STEERING_DECAY: i32 = 10;
/// A waypoint counts as reached when it is at most this far ahead of the unit, which smooths the
/// corners of a path.
const WAYPOINT_ARRIVAL_DISTANCE: i32 = 1000;

/// Moves the units in creation order. Each unit collides with the updated positions of the units
/// before it.
pub fn move_units(battle: &mut Battle, rules: &Rules, scratch: &mut Scratch) {
    let obstacle_change = battle.obstacles.apply_changes(&battle.units, rules);
    let mover_indices = scratch.broad_phase.get_tower_count()..battle.units.len();
    for index in mover_indices.clone() {
        battle.units[index].last_position = battle.units[index].position;
        special_motion::update_rider_position(battle, index);
    }
    // Rebuilds the spatial index of units only if a script effect has run on this tick. Otherwise
    // the index from the targeting phase is still valid.
    if scratch.effect_count > 0 {
        scratch.broad_phase.index_units(&battle.units, rules);
    }
    for index in mover_indices {
        move_unit(battle, rules, scratch, index, obstacle_change.as_ref());
        scratch.broad_phase.update_position(index, &battle.units[index]);
    }
    scratch.is_movement_done = true;
}

pub fn move_unit(
    battle: &mut Battle,
    rules: &Rules,
    scratch: &mut Scratch,
    index: usize,
    obstacle_change: Option<&ObstacleChange>,
) {
    let unit = &mut battle.units[index];
    let stats = &rules[unit.type_id];
    if unit.motion != Motion::Free {
        special_motion::advance_motion(battle, rules, scratch, index);
    } else if stats.moves == MovementMode::Never {
        unit.position = stop_at_water(&rules.arena, unit.position, std::mem::take(&mut unit.pull));
    } else if stats.is_troop() && !unit.is_waiting() {
        move_free_unit(battle, rules, scratch, index, obstacle_change);
    }
}

fn move_free_unit(
    battle: &mut Battle,
    rules: &Rules,
    scratch: &mut Scratch,
    index: usize,
    obstacle_change: Option<&ObstacleChange>,
) {
    let unit = &battle.units[index];
    let (is_deploying, is_stunned) = (!unit.is_deployed(), unit.is_stunned(rules));
    let is_walking = !is_deploying && !is_stunned && !unit.is_attacking();
    scratch.neighbours.collect_colliders(&scratch.broad_phase, index, unit, &rules[unit.type_id]);
    let fallback_destination =
        if is_walking { update_path(battle, rules, scratch, index, obstacle_change) } else { None };
    if is_walking || is_deploying && !is_stunned {
        scratch.neighbours.update_steering(index, &mut battle.units, rules);
    }
    let push = scratch.neighbours.compute_push(&battle.units[index], &battle.units, rules);

    let unit = &mut battle.units[index];
    let stats = &rules[unit.type_id];
    let is_pulled = std::mem::take(&mut unit.pull) != Point::ZERO;
    let push = if is_pulled && !stats.is_flying() {
        stop_at_water(&rules.arena, unit.position, push) - unit.position
    } else {
        push
    };
    decay_steering(unit);
    if !is_walking && !unit.is_charged() {
        unit.charge = 0;
    }
    let destination = unit.path.get_waypoint().map(Cell::get_centre).or(fallback_destination);
    match destination {
        Some(destination) if is_walking || is_stunned && !is_deploying => {
            let speed = if is_walking { update_walking_speed(unit, stats, rules) } else { 0 };
            follow_path(unit, stats, &rules.arena, destination, speed, push);
        }
        _ if is_deploying && !stats.is_flying() => {
            unit.position = stop_at_water(&rules.arena, unit.position, push);
        }
        _ => unit.position = (unit.position + push).clamp_to_arena(0),
    }
}

/// Replans the path of the unit at `index` if its goal cell changed, or if a change to its team's
/// buildings affects the path. Returns a point to move toward directly if the unit has no waypoint.
fn update_path(
    battle: &mut Battle,
    rules: &Rules,
    scratch: &mut Scratch,
    index: usize,
    obstacle_change: Option<&ObstacleChange>,
) -> Option<Point> {
    let unit = &battle.units[index];
    let stats = &rules[unit.type_id];
    let target = battle.get_unit(targeting::get_movement_target(
        battle,
        rules,
        &scratch.lethal_damage,
        unit,
    )?);
    let range = stats.attack.as_ref().map_or(stats.radius, |attack| {
        attack.range + if attack.closes_in { 0 } else { stats.radius }
    });
    let (water, blocked) = (&rules.arena.water, &battle.obstacles.cells);
    let (position, target_position) = (unit.position, target.position);
    if stats.moves == MovementMode::Drifting {
        return Some(target_position);
    }
    let water_mask = if stats.is_flying() { 0 } else { u64::MAX };
    let blocked_mask = if rules[target.type_id].is_flying() { 0 } else { water_mask };
    let get_avoided_columns =
        |row: usize| water.0[row] & water_mask | blocked.0[row] & blocked_mask;
    let goal = find_goal_cell(position, target_position, range, get_avoided_columns);

    let mut plan_path = || match stats.moves {
        MovementMode::Flying => Path::from_goal(goal),
        moves => {
            let movement_type = if moves == MovementMode::Walking {
                MovementType::Walker
            } else {
                MovementType::Jumper
            };
            scratch.path_cache.find_path(rules, blocked, position.to_cell(), goal, movement_type)
        }
    };
    let unit = &mut battle.units[index];
    if unit.path.get_goal() != Some(goal) {
        unit.path = plan_path();
    } else if let Some(obstacle_change) =
        obstacle_change.filter(|obstacle_change| obstacle_change.teams[unit.team])
    {
        let was_blocked = |cell| obstacle_change.previous_cells.contains(cell);
        if unit.path.iter_cells().any(|cell| blocked.contains(cell) && !was_blocked(cell)) {
            unit.path = plan_path();
        } else if let Some(new_path) = obstacle_change.frees_cells.then(plan_path)
            && new_path.iter_cells().any(|cell| was_blocked(cell) && !blocked.contains(cell))
        {
            unit.path = new_path;
        }
        unit.path.segment_direction = None;
    }
    (unit.path.len() == 0)
        .then(|| target_position + (position - target_position).scale_to_length(range))
}

pub fn decay_steering(unit: &mut Unit) {
    unit.steering -= unit.steering.clamp(-STEERING_DECAY, STEERING_DECAY);
}

/// Returns the unit's walking speed on this tick, including buffs. For a unit that alternates
/// between moving and pausing (`stats.stomp`), also advances that cycle.
fn update_walking_speed(unit: &mut Unit, stats: &UnitType, rules: &Rules) -> i32 {
    let apply_buffs = |unit: &Unit, base_speed| {
        unit.apply_buff_rates(rules, |buff| buff.walk_percent, base_speed)
    };
    if let Some(stomp) = stats.stomp {
        unit.stomp_ms =
            (unit.stomp_ms + apply_buffs(unit, 100) / 2) % (stomp.stride_ms + stomp.pause_ms);
        if unit.stomp_ms > stomp.stride_ms {
            return 0;
        }
    }
    match stats.charge {
        Some(charge) if unit.is_charged() => {
            apply_buffs(unit, stats.speed) * charge.speed_percent / 100
        }
        _ => apply_buffs(unit, stats.speed),
    }
}

pub struct StepResult {
    pub heading: Point,
    length: i32,
}

/// Moves `unit` one step toward `destination`, deflected by `unit.steering`, and adds the collision
/// displacement `push`.
pub fn take_step(unit: &mut Unit, destination: Point, speed: i32, push: Point) -> StepResult {
    let offset = destination - unit.position;
    let distance = offset.length().max(1);
    let length = speed.min(distance).min(MAX_STEP_LENGTH);
    let heading = offset.scale_by_ratio(DIRECTION_LENGTH, distance);
    let mut step = heading.scale_by_ratio(length, DIRECTION_LENGTH);
    if unit.steering != 0 {
        // Turns the unit's movement vector sideways by `unit.steering`. Each product is divided by
        // 256 separately (`>> 8`), to reproduce Clash Royale's integer rounding.
        let (forward_weight, lateral_weight) =
            (DIRECTION_LENGTH - unit.steering.abs(), unit.steering);
        let x = ((forward_weight * step.x) >> 8) + ((lateral_weight * step.y) >> 8);
        let y = ((forward_weight * step.y) >> 8) + ((-lateral_weight * step.x) >> 8);
        step = Point::new(x, y).scale_to_length(length);
    }
    unit.position = (unit.position + step + push).clamp_to_arena(0);
    StepResult { heading: if offset == Point::ZERO { unit.facing } else { heading }, length }
}

/// Moves `unit` one step, removes a waypoint that the unit has reached, and starts a river jump if
/// the next waypoint is water.
fn follow_path(
    unit: &mut Unit,
    stats: &UnitType,
    arena: &Arena,
    destination: Point,
    speed: i32,
    push: Point,
) {
    let from = unit.position;
    let segment_direction = *unit
        .path
        .segment_direction
        .get_or_insert_with(|| (destination - from).scale_to_length(DIRECTION_LENGTH));
    let step_result = take_step(unit, destination, speed, push);
    unit.facing = step_result.heading;
    unit.walked_ticks = unit.walked_ticks.saturating_add(1);
    if let Some(charge) = stats.charge {
        unit.charge = (unit.charge + step_result.length * FULL_CHARGE / charge.charge_distance)
            .min(FULL_CHARGE);
    }
    let remaining_offset = destination - unit.position;
    if remaining_offset.x * segment_direction.x / DIRECTION_LENGTH
        + remaining_offset.y * segment_direction.y / DIRECTION_LENGTH
        > WAYPOINT_ARRIVAL_DISTANCE
    {
        return;
    }
    if unit.path.len() <= 1 {
        return unit.path.clear();
    }
    unit.path.pop_waypoint();
    let is_land = |cell: &Cell| !arena.water.contains(*cell);
    if stats.moves == MovementMode::Jumping
        && unit.path.len() >= 2
        && unit.path.get_waypoint().is_some_and(|cell| !is_land(&cell))
        && let Some(landing_cell) = unit.path.iter_cells().find(is_land).or(unit.path.get_goal())
    {
        unit.path = Path::from_goal(landing_cell);
        unit.motion = Motion::Leap;
    }
    let get_direction =
        |cell: Cell| (cell.get_centre() - unit.position).scale_to_length(DIRECTION_LENGTH);
    unit.path.segment_direction = unit.path.get_waypoint().map(get_direction);
}

/// Returns `from + push`, limited on each axis so that the result does not enter the river.
fn stop_at_water(arena: &Arena, from: Point, push: Point) -> Point {
    let to = (from + push).clamp_to_arena(0);
    let clamp_to_cell =
        |old: i32, new: i32| new.clamp(old / CELL * CELL, old / CELL * CELL + CELL - 1);
    Point::new(
        if arena.is_water(Point::new(to.x, from.y)) { clamp_to_cell(from.x, to.x) } else { to.x },
        if arena.is_water(Point::new(from.x, to.y)) { clamp_to_cell(from.y, to.y) } else { to.y },
    )
}
