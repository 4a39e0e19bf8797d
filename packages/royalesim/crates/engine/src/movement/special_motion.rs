//! Starts and advances the motions other than path following: river jumps, knockback, pulls, glides
//! (straight-line forced moves), dashes, tunnelling and riding on another unit.

use crate::lifecycle::{formation, spawning};
use crate::movement::locomotion::{MAX_STEP_LENGTH, decay_steering, take_step};
use crate::movement::scripted_motion;
use crate::pathfinding::cost_grid::MovementType;
use crate::rules::geometry::{CELL, Cell, DIRECTION_LENGTH};
use crate::rules::{HookPullParams, MovementMode, Push};
use crate::script::interpreter;
use crate::spatial::path::Path;
use crate::state::battle::UnitIndex;
use crate::state::effect_context::EffectContext;
use crate::state::motion::{KNOCKBACK_DECELERATION, Motion};
use crate::{Battle, Point, Rules, Scratch, TICK_MS, Tower, Unit};

const LEAP_SPEED: i32 = 160;

/// Advances the motion of the unit at `index` by one tick, for every motion except `Motion::Free`.
pub fn advance_motion(battle: &mut Battle, rules: &Rules, scratch: &mut Scratch, index: usize) {
    match battle.units[index].motion {
        Motion::Free => {}
        Motion::Leap => advance_leap(&mut battle.units[index]),
        Motion::Slide { to, speed } => advance_knockback(battle, rules, scratch, index, to, speed),
        Motion::Glide { to, speed, ticks, has_collisions } => {
            let push = if has_collisions {
                scratch.neighbours.collect_and_compute_push(
                    &scratch.broad_phase,
                    index,
                    &battle.units,
                    rules,
                )
            } else {
                Point::ZERO
            };
            let unit = &mut battle.units[index];
            unit.position = (step_toward(unit.position, to, speed) + push).clamp_to_arena(0);
            let ticks = ticks.saturating_sub(1);
            unit.motion = if ticks > 0 {
                Motion::Glide { to, speed, ticks, has_collisions }
            } else {
                Motion::Free
            };
        }
        Motion::Dash { to, ticks } => {
            advance_dash(battle, rules, scratch, index as UnitIndex, to, ticks)
        }
        Motion::Tunnel { to } => advance_tunnel(battle, rules, scratch, index as UnitIndex, to),
        Motion::Carried { .. } => scripted_motion::advance_motion(battle, rules, index),
        Motion::Ride { .. } => {}
    }
}

/// If another unit carries the unit at `index`, moves the carried unit to its offset from the
/// carrier. Runs before the carriers move.
pub fn update_rider_position(battle: &mut Battle, index: usize) {
    if let Unit { mount: Some(mount), motion: Motion::Ride { distance, degrees }, .. } =
        battle.units[index]
    {
        battle.units[index].position =
            formation::get_rider_position(battle.get_unit(mount), distance, degrees);
    }
}

/// Returns the position after one step of length `speed` from `from` toward `to`, with the same
/// rounding as walking. Never overshoots `to`.
pub fn step_toward(from: Point, to: Point, speed: i32) -> Point {
    let distance = (to - from).length().max(1);
    from + (to - from)
        .scale_by_ratio(DIRECTION_LENGTH, distance)
        .scale_by_ratio(speed.min(distance), DIRECTION_LENGTH)
}

fn advance_leap(unit: &mut Unit) {
    decay_steering(unit);
    let landing_position = unit.path.get_waypoint().map_or(unit.position, Cell::get_centre);
    unit.facing = take_step(unit, landing_position, LEAP_SPEED, Point::ZERO).heading;
    if (landing_position - unit.position).length() < 2 * LEAP_SPEED {
        unit.path.clear();
        unit.motion = Motion::Free;
    }
}

/// Starts a knockback of `unit` away from `source`, unless the unit resists. The unit moves in the
/// next movement phase.
pub fn start_knockback(unit: &mut Unit, rules: &Rules, push: Push, source: Point) {
    let stats = &rules[unit.type_id];
    if !stats.is_troop()
        || stats.moves == MovementMode::Never
        || unit.motion != Motion::Free
        || stats.resists_push && !push.irresistible
    {
        return;
    }
    let mut direction = unit.position - source;
    if direction == Point::ZERO {
        direction.x = if unit.uid % 2 == 0 { 1 } else { -1 };
    }
    if push.at_once {
        unit.steering = 0;
    }
    let mut ticks = 1;
    while KNOCKBACK_DECELERATION * ticks * (ticks + 1) / 2 < push.length {
        ticks += 1;
    }
    let to = unit.position + direction.scale_to_length(push.length);
    unit.motion = Motion::Slide { to, speed: KNOCKBACK_DECELERATION * ticks };
    unit.attack_progress_ms = 0;
    (unit.charge, unit.wind_up_ticks) = (0, 0);
}

fn advance_knockback(
    battle: &mut Battle,
    rules: &Rules,
    scratch: &mut Scratch,
    index: usize,
    to: Point,
    speed: i32,
) {
    let push = if speed > 0 {
        scratch.neighbours.collect_and_compute_push(
            &scratch.broad_phase,
            index,
            &battle.units,
            rules,
        )
    } else {
        Point::ZERO
    };
    let unit = &mut battle.units[index];
    if speed > 0 && is_stuck_in_water(unit, rules) {
        unit.position = rules.arena.find_land_lattice_point(unit.position);
    }
    let speed = speed - KNOCKBACK_DECELERATION;
    take_step(unit, to, speed, push);
    unit.motion = if speed < 0 { Motion::Free } else { Motion::Slide { to, speed } };
    if speed < 0 {
        unit.path.clear();
    }
}

fn is_stuck_in_water(unit: &Unit, rules: &Rules) -> bool {
    rules[unit.type_id].is_blocked_by_water() && rules.arena.is_water(unit.position)
}

/// Adds a displacement toward `centre`, of `percent` percent of the troop's speed, to the pull that
/// is applied on the next tick.
pub fn add_pull(unit: &mut Unit, rules: &Rules, percent: i32, centre: Point) {
    let stats = &rules[unit.type_id];
    if stats.is_troop() && unit.motion == Motion::Free {
        let length = (stats.speed * percent / 100).min(2 * CELL);
        unit.pull =
            (unit.pull + (centre - unit.position).scale_to_length(length)).clamp_axes(4 * CELL);
    }
}

/// Starts to move `unit` toward `to` for `ticks` ticks, and resets the unit's path and attack
/// progress.
pub fn start_glide(unit: &mut Unit, to: Point, speed: i32, ticks: u16) {
    if unit.is_interactable() {
        unit.motion = Motion::Glide { to, speed, ticks, has_collisions: false };
        (unit.attack_progress_ms, unit.wind_up_ticks) = (0, 0);
        unit.path.clear();
    }
}

/// Moves a new unit to one step from `centre`, and starts a glide back to the unit's spawn
/// position, for at most `max_ticks` ticks.
pub fn start_burst(unit: &mut Unit, rules: &Rules, centre: Point, max_ticks: Option<u16>) {
    let to = unit.position;
    unit.position = step_toward(centre, to, MAX_STEP_LENGTH);
    if is_stuck_in_water(unit, rules) {
        unit.position = rules.arena.find_land_lattice_point(unit.position);
    }
    let offset = to - unit.position;
    let ticks = (offset.x.abs().max(offset.y.abs()) + MAX_STEP_LENGTH - 1) / MAX_STEP_LENGTH;
    unit.last_position = unit.position;
    let ticks = (ticks as u16).min(max_ticks.unwrap_or(u16::MAX));
    unit.motion = Motion::Glide { to, speed: MAX_STEP_LENGTH, ticks, has_collisions: true };
}

/// Pulls a hooked troop from `hook_position` to the unit that threw the hook or, if a building is
/// hooked, pulls the thrower to the building. The thrower's next hit is due on arrival.
pub fn start_hook_pull(
    battle: &mut Battle,
    rules: &Rules,
    hook_pull: HookPullParams,
    context: EffectContext,
    hook_position: Point,
) {
    let Some(actor) = context.actor else { return };
    battle.get_unit_mut(actor).hold_ticks = 0;
    let Some(Ok([actor_unit, target_unit])) = context
        .target
        .map(|target| battle.units.get_disjoint_mut([actor, target].map(usize::from)))
    else {
        return;
    };
    let min_distance =
        rules[actor_unit.type_id].radius + rules[target_unit.type_id].radius + hook_pull.gap;
    let ticks = if rules[target_unit.type_id].is_troop() {
        if !target_unit.is_interactable() || target_unit.immune_ticks > 0 {
            return;
        }
        target_unit.position = hook_position.clamp_to_arena(0);
        let offset = actor_unit.position - target_unit.position;
        let step_count = ((offset.length() - min_distance) / hook_pull.speed).max(0);
        start_glide(
            target_unit,
            target_unit.position + offset.scale_to_length(step_count * hook_pull.speed),
            hook_pull.speed,
            step_count as u16 + 2,
        );
        target_unit.charge = 0;
        step_count as u16 + 1
    } else if rules[actor_unit.type_id].is_troop() {
        let offset = target_unit.position - actor_unit.position;
        let length = (offset.length() - min_distance).max(0);
        let step_count = ((length + hook_pull.actor_speed - 1) / hook_pull.actor_speed) as u16;
        start_glide(
            actor_unit,
            actor_unit.position + offset.scale_to_length(length),
            hook_pull.actor_speed,
            step_count + 1,
        );
        step_count + 1
    } else {
        return;
    };
    actor_unit.hold_ticks = ticks;
    actor_unit.attack_progress_ms =
        rules[actor_unit.type_id].attack.as_ref().map_or(0, |attack| attack.every_ms - TICK_MS);
}

/// Starts a dash of the unit `context.actor` to the grid cell in which it would touch the unit
/// `context.target`.
pub fn start_dash(battle: &mut Battle, rules: &Rules, context: EffectContext) {
    let Some((actor, target)) = context.actor.zip(context.target) else { return };
    let (unit, target_index, target) = (battle.get_unit(actor), target, battle.get_unit(target));
    let stats = &rules[unit.type_id];
    if stats.dash.is_some()
        && stats.is_troop()
        && unit.motion == Motion::Free
        && unit.team != target.team
    {
        let contact_distance = stats.radius + rules[target.type_id].radius;
        let to = (target.position
            + (unit.position - target.position).scale_to_length(contact_distance))
        .clamp_to_arena(0);
        let unit = battle.get_unit_mut(actor);
        (unit.motion, unit.target) =
            (Motion::Dash { to: to.to_cell().get_centre(), ticks: 0 }, Some(target_index));
    }
}

fn advance_dash(
    battle: &mut Battle,
    rules: &Rules,
    scratch: &mut Scratch,
    index: UnitIndex,
    to: Point,
    ticks: u16,
) {
    let unit = battle.get_unit(index);
    let stats = &rules[unit.type_id];
    let Some(dash) = stats.dash else {
        return battle.get_unit_mut(index).motion = Motion::Free;
    };
    let target = unit.target.map(|target| battle.get_unit(target));
    let range = stats.radius + stats.attack.as_ref().map_or(0, |attack| attack.range);
    let is_in_range = |point: Point| {
        target.is_some_and(|target| {
            point.is_within(target.last_position, range + rules[target.type_id].radius)
        })
    };
    let (mut position, mut remaining_distance) = (unit.position, dash.speed);
    let to = target.filter(|_| dash.onto_target).map_or(to, |target| target.position);
    let mut has_arrived = dash.flight_ticks.is_some_and(|flight_ticks| ticks >= flight_ticks);
    while remaining_distance > 0 && !(has_arrived && dash.flight_ticks.is_none()) {
        let next_position = step_toward(position, to, remaining_distance.min(MAX_STEP_LENGTH));
        has_arrived |= dash.flight_ticks.is_none()
            && (next_position == position || !dash.onto_target && is_in_range(next_position));
        (position, remaining_distance) = (next_position, remaining_distance - MAX_STEP_LENGTH);
    }
    let hit_target = unit.target.filter(|_| is_in_range(position));

    let unit = battle.get_unit_mut(index);
    if to != unit.position {
        unit.facing = (to - unit.position).scale_to_length(DIRECTION_LENGTH);
    }
    (unit.position, unit.immune_ticks) =
        (position, dash.immune_ticks + u16::from(dash.immune_ticks > 0));
    unit.motion = if has_arrived {
        Motion::Free
    } else {
        Motion::Dash { to, ticks: ticks.saturating_add(1) }
    };
    if has_arrived {
        if is_stuck_in_water(unit, rules) {
            unit.position = rules.arena.find_land_lattice_point(unit.position);
        }
        unit.path.clear();
        if dash.rest_ticks > 0 {
            start_glide(unit, unit.position, 0, dash.rest_ticks);
        }
        // The end of a dash counts as an attack. The unit pauses for `dash.rest_ticks` ticks, and
        // then waits a full attack interval before it attacks again.
        (unit.hold_ticks, unit.attack_progress_ms) = (dash.rest_ticks, TICK_MS);
        unit.reload_ms = stats.attack.as_ref().map_or(0, |attack| attack.load_ms);
        let context = battle.create_unit_context(rules, index);
        let context = hit_target.map_or(context, |target| context.with_target(battle, target));
        interpreter::run_script(&stats.on.dash, context, battle, rules, scratch);
    }
}

/// Moves a newly played unit to its king tower, and starts it tunnelling to the position at which
/// it was played.
pub fn start_tunnel(battle: &mut Battle, rules: &Rules, scratch: &mut Scratch, index: UnitIndex) {
    let unit = battle.get_unit_mut(index);
    let (from, to) = (rules.arena.get_tower_centre(unit.team, Tower::King), unit.position);
    (unit.position, unit.motion) = (from, Motion::Tunnel { to });
    unit.path = scratch.path_cache.find_path(
        rules,
        &Default::default(),
        from.to_cell(),
        to.to_cell(),
        MovementType::Tunneller,
    );
    // A tunnelling unit moves twice on the tick when it is played: once in this
    // call, and once in the tick's movement phase.
    advance_tunnel(battle, rules, scratch, index, to);
}

fn advance_tunnel(
    battle: &mut Battle,
    rules: &Rules,
    scratch: &mut Scratch,
    index: UnitIndex,
    to: Point,
) {
    let unit = &mut battle.units[usize::from(index)];
    let speed = rules[unit.type_id].tunnels.map_or(MAX_STEP_LENGTH, |tunnels| tunnels.speed);
    let mut remaining_distance = speed;
    while let Some(waypoint) =
        unit.path.get_waypoint().map(Cell::get_centre).filter(|_| remaining_distance > 0)
    {
        unit.position =
            step_toward(unit.position, waypoint, remaining_distance.min(MAX_STEP_LENGTH));
        remaining_distance -= MAX_STEP_LENGTH;
        if (waypoint - unit.position).length() <= speed + 1 {
            unit.path.pop_waypoint();
        }
    }
    if unit.path.len() == 0 {
        (unit.position, unit.last_position, unit.motion, unit.path) =
            (to, to, Motion::Free, Path::default());
        if !rules[unit.type_id].is_troop() {
            battle.obstacles.mark_changed(unit.team);
        }
        spawning::run_arrival_script(battle, rules, scratch, index);
    }
}
