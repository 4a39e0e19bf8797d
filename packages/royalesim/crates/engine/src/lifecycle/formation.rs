//! Computes the initial position and the lane of each unit that a `spawn` effect creates.

use crate::rules::geometry::{CELL, compute_sine};
use crate::rules::{Spawn, SpawnLayout, UnitType};
use crate::state::effect_context::{EffectContext, EffectSource};
use crate::{Battle, HEIGHT, Point, Rules, TILE, Team, Tower, Unit};

/// Returns the offset of unit `member_index` in the game's standard formation for `spawn.count`
/// units, for Blue in the right half of the arena.
fn get_formation_offset(spawn: &Spawn, unit: &UnitType, member_index: i32) -> Point {
    let count = spawn.count;
    let spacing = if spawn.ring_radius > 0 { spawn.ring_radius } else { unit.radius };
    let mut radius = match count {
        1 => return Point::ZERO,
        2 => spacing,
        _ => spacing * 577 / (1000 * compute_sine(90 / count) / 1024),
    };
    if count >= 8 {
        radius = (radius * (3 * member_index % 7) / 6).min(HEIGHT);
    }
    let first_angle = match count {
        2 => 270,
        3 | 5 => 180,
        4 => 45,
        _ => 0,
    };
    let angle = 360 * member_index / count + first_angle + spawn.turn_degrees;
    let x = compute_sine(angle) * radius / 1024;
    Point::new(if count == 3 { -x } else { x }, -compute_sine(angle + 90) * radius / 1024)
}

/// Returns the position of unit `member_index` of the spawn effect `spawn`. Units of a
/// `SpawnLayout::Burst` slide outward from the centre, and end at the returned position.
pub fn get_spawn_position(
    battle: &Battle,
    rules: &Rules,
    spawn: &Spawn,
    member_index: i32,
    context: &EffectContext,
) -> Point {
    let unit = &rules[spawn.unit.id];
    let EffectContext { team, point: centre, .. } = *context;
    let actor = context.actor.or(context.target).map(|index| battle.get_unit(index));
    let get_ring_offset = |start_degrees: i32| {
        Point::from_polar(
            start_degrees + (-360 * (member_index + 1)).div_euclid(spawn.count),
            spawn.ring_radius,
        )
    };
    let to_arena_frame = |offset: Point, is_mirrored: bool| {
        let flips_x = if is_mirrored { centre.is_in_left_half() } else { team == Team::Red };
        Point::new(if flips_x { -offset.x } else { offset.x }, offset.y * team.get_forward_sign())
    };
    let get_listed_offset = || {
        spawn
            .offsets
            .get(member_index as usize)
            .map_or(Point::ZERO, |offset| Point::new(offset.0, offset.1))
    };
    let position = match spawn.place {
        _ if !unit.is_troop() => return centre.clamp_to_arena(CELL / 2),
        SpawnLayout::Formation => {
            centre + to_arena_frame(get_formation_offset(spawn, unit, member_index), true)
        }
        SpawnLayout::Scattered => centre,
        SpawnLayout::Beside => {
            let offsets = [(0, 1), (1, 0), (0, -1)]
                .map(|(x, y)| Point::new(x, y).scale_by_ratio(spawn.ring_radius, 1));
            let candidates = offsets.map(|offset| centre + to_arena_frame(offset, true));
            let is_on_land =
                |candidate: &Point| candidate.is_in_arena() && !rules.arena.is_water(*candidate);
            candidates.into_iter().find(is_on_land).unwrap_or(candidates[0])
        }
        SpawnLayout::Offsets => centre + to_arena_frame(get_listed_offset(), spawn.mirrored),
        SpawnLayout::Ring | SpawnLayout::Burst if spawn.mirrored => {
            centre + to_arena_frame(get_ring_offset(spawn.turn_degrees), true)
        }
        SpawnLayout::Ring | SpawnLayout::Burst => centre + get_ring_offset(spawn.turn_degrees),
        SpawnLayout::FacingRing => {
            centre
                + get_ring_offset(
                    actor.map_or(90, |unit| unit.facing.to_degrees()) + spawn.turn_degrees,
                )
        }
        SpawnLayout::Front => find_front_position(
            rules,
            centre,
            actor.map_or(0, |actor| rules[actor.type_id].radius),
            unit,
            actor.map_or(team, |actor| actor.team),
        ),
        SpawnLayout::TowardTarget => {
            // Successive units spawn on alternating sides of the line to the target, starting with
            // the side toward the arena's centre line.
            let is_odd = actor.is_some_and(|unit| unit.timer_firing_count % 2 == 1);
            let side = if is_odd != context.origin.is_in_left_half() {
                team.get_forward_sign()
            } else {
                -team.get_forward_sign()
            };
            context.origin
                + (centre - context.origin)
                    .scale_to_length(spawn.ring_radius)
                    .rotate_by(side * spawn.turn_degrees)
        }
        SpawnLayout::Riding => {
            return actor.map_or(centre.clamp_to_arena(0), |mount| {
                get_rider_position(mount, spawn.ring_radius, spawn.turn_degrees)
            });
        }
    };
    let is_player_placed = context.source == EffectSource::Play
        || context.is_spell() && spawn.place == SpawnLayout::Formation;
    let needs_bias = is_player_placed && !unit.is_flying() && unit.tunnels.is_none();
    // `bias` moves a ground unit's spawn position by up to 0.001 tiles per axis. This decides which
    // pathfinding cell the unit starts in when it is placed exactly on a cell boundary.
    let bias = Point::new(centre.is_in_left_half().into(), (team == Team::Red).into());
    let position = if needs_bias { position - bias } else { position };
    if context.source == EffectSource::Play {
        let is_lane_open = battle.get_open_lanes(team)[usize::from(!centre.is_in_left_half())];
        let stays_in_territory = needs_bias && !is_lane_open;
        if stays_in_territory { clamp_to_territory(rules, position, team) } else { position }
            .clamp_to_arena(CELL / 2)
    } else {
        position.clamp_to_arena(CELL / 2)
    }
}

fn clamp_to_territory(rules: &Rules, position: Point, team: Team) -> Point {
    let front_y = rules.arena.territory_rows * TILE - TILE / 2;
    let y = match team {
        Team::Blue => position.y.min(front_y),
        Team::Red => position.y.clamp(HEIGHT - front_y - 1, HEIGHT - TILE),
    };
    Point::new(position.x, y)
}

/// Returns a spawn position at which `unit` touches the circle (`centre`, `radius`). Tries the
/// front, the outer side, the back and the inner side, and selects the first that is on land.
fn find_front_position(
    rules: &Rules,
    centre: Point,
    radius: i32,
    unit: &UnitType,
    team: Team,
) -> Point {
    let distance = radius + unit.radius;
    let outward = if centre.is_in_left_half() { -distance } else { distance };
    let forward = distance * team.get_forward_sign();
    let is_on_land = |point: &Point| {
        let (edge, corner) = ((unit.radius - 1) * team.get_forward_sign(), unit.radius * 7 / 10);
        let edge_offsets = [
            (0, 0),
            (0, edge),
            (corner, corner * team.get_forward_sign()),
            (-corner, corner * team.get_forward_sign()),
        ];
        edge_offsets
            .iter()
            .all(|&(x, y)| !rules.arena.is_water((*point + Point::new(x, y)).clamp_to_arena(0)))
            && point.is_in_arena()
    };
    let offsets = [(0, forward), (outward, 0), (0, -forward), (-outward, 0)];
    let candidates = offsets.map(|(x, y)| centre + Point::new(x, y));
    candidates
        .into_iter()
        .find(|candidate| unit.is_flying() || is_on_land(candidate))
        .unwrap_or(candidates[0])
}

/// Returns the position of a unit that the unit `mount` carries: at `distance` from `mount`, and at
/// an angle of `degrees` from the facing direction of `mount`.
pub fn get_rider_position(mount: &Unit, distance: i32, degrees: i32) -> Point {
    let offset = if distance == 0 {
        Point::ZERO
    } else {
        Point::from_polar(mount.facing.to_degrees() + degrees, distance)
    };
    (mount.position + offset).clamp_to_arena(0)
}

/// Returns the enemy princess tower that a new unit at `position` first moves toward. For a
/// multi-unit card played at `centre` (`is_played_group`), a unit on the arena's centre line is
/// assigned to the lane that does not contain `centre`.
pub fn get_lane_tower(is_played_group: bool, centre: Point, position: Point) -> Tower {
    Tower::get_princess(match (is_played_group, centre.is_in_left_half()) {
        (false, _) => position.is_in_left_half(),
        (_, true) => position.x < 8995,
        (_, false) => position.x <= 9494,
    })
}
