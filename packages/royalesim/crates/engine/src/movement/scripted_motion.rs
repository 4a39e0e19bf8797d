//! Implements the card-script effects `move`, which relocates a unit, and `capture`, which attaches
//! an enemy troop to a unit.

use crate::movement::special_motion::step_toward;
use crate::rules::{Destination, MotionLayer, MoveParams};
use crate::state::battle::UnitIndex;
use crate::state::effect_context::EffectContext;
use crate::{Battle, Motion, Point, Rules, Tower, Unit, WIDTH};

/// A destination within this distance of a cell boundary is snapped to the adjacent cell that is
/// nearer to the lane.
const CELL_EDGE_TOLERANCE: i32 = 20;

fn compute_destination(
    battle: &Battle,
    rules: &Rules,
    unit: &Unit,
    params: MoveParams,
    context: &EffectContext,
) -> Point {
    let position = unit.position;
    let towers = Tower::ALL.into_iter().filter_map(|tower| battle.get_tower(unit.team, tower));
    let to = match params.to {
        Destination::Here => position,
        Destination::Source => context.origin,
        Destination::Opposite => Point::new(WIDTH - position.x, position.y),
        Destination::Across => {
            Point::new(if position.is_in_left_half() { WIDTH } else { 0 }, position.y)
        }
        Destination::Home => towers
            .map(|tower| tower.position)
            .min_by_key(|&tower_position| (tower_position - position).length_squared())
            .unwrap_or(position),
    };
    let mut to = (to + params.offset.to_arena_frame(context.team)).clamp_to_arena(0);
    if params.to_cell {
        let lane_centre =
            rules.arena.get_tower_centre(unit.team, Tower::get_princess(to.is_in_left_half()));
        to = Point::new(
            to.x + (lane_centre.x - to.x).clamp(-CELL_EDGE_TOLERANCE, CELL_EDGE_TOLERANCE),
            to.y,
        )
        .to_cell()
        .get_centre();
    }
    let displacement = to - position;
    position
        + if params.max_distance > 0 && displacement.length() > params.max_distance {
            displacement.scale_to_length(params.max_distance)
        } else {
            displacement
        }
}

/// Starts the `move` effect `params` on the unit at `index`.
pub fn start_motion(
    battle: &mut Battle,
    rules: &Rules,
    index: UnitIndex,
    params: MoveParams,
    context: &EffectContext,
) {
    let unit = battle.get_unit(index);
    let is_troop = rules[unit.type_id].is_troop();
    // A card script's `move` effect never changes a building's position, but may send the building
    // underground. Crown towers ignore the effect.
    let is_fixed = unit.tower.is_some() || !is_troop && params.through != MotionLayer::Underground;
    if is_fixed || unit.mount.is_some() || matches!(unit.motion, Motion::Tunnel { .. }) {
        return;
    }
    let to = if is_troop {
        compute_destination(battle, rules, unit, params, context)
    } else {
        unit.position
    };
    let unit = battle.get_unit_mut(index);
    if params.speed == 0 {
        unit.position = to;
    }
    let travel_ticks =
        ((to - unit.position).length() as u32).div_ceil(params.speed.max(1) as u32) as u16;
    unit.motion = match params.ticks.unwrap_or(travel_ticks) {
        0 => Motion::Free,
        ticks => Motion::Carried {
            to,
            speed: params.speed,
            ticks,
            through: params.through,
            deploy_ticks: params.deploy_ticks,
        },
    };
    (unit.attack_progress_ms, unit.wind_up_ticks, unit.charge) = (0, 0, 0);
    unit.target = unit.target.filter(|_| params.through != MotionLayer::Underground);
    unit.path.clear();
}

pub fn advance_motion(battle: &mut Battle, rules: &Rules, index: usize) {
    let unit = &mut battle.units[index];
    let Motion::Carried { to, speed, ticks, through, deploy_ticks } = unit.motion else { return };
    let has_arrived = unit.position.is_within(to, speed);
    unit.position = if has_arrived { to } else { step_toward(unit.position, to, speed) };
    if ticks > 1 {
        unit.motion = Motion::Carried { to, speed, ticks: ticks - 1, through, deploy_ticks };
        return;
    }
    (unit.motion, unit.deploy_ticks) = (Motion::Free, unit.deploy_ticks.max(deploy_ticks));
    if !rules[unit.type_id].is_troop() {
        battle.obstacles.mark_changed(unit.team);
    }
}

/// Attaches the enemy troop at `index` to the capturing unit (`context.actor`), which then carries
/// the troop.
pub fn capture_unit(battle: &mut Battle, rules: &Rules, index: UnitIndex, context: &EffectContext) {
    let unit = battle.get_unit_mut(index);
    if context.actor.is_some() && unit.team != context.team && rules[unit.type_id].is_troop() {
        (unit.mount, unit.motion) = (context.actor, Motion::Ride { distance: 0, degrees: 0 });
        (unit.target, unit.attack_progress_ms, unit.charge) = (None, 0, 0);
        unit.path.clear();
    }
}
