//! Creates units by spawning and copying, and transforms a unit into another unit type.

use crate::combat::{attack, targeting};
use crate::lifecycle::formation;
use crate::movement::{locomotion, special_motion};
use crate::rules::{Become, CopyMode, Form, SeparationParams, Spawn, SpawnLayout, UnitType};
use crate::script::interpreter;
use crate::state::battle::UnitIndex;
use crate::state::effect_context::{EffectContext, EffectSource};
use crate::state::motion::Motion;
use crate::{Battle, HEIGHT, MAX_OBJECTS, Point, ROWS, Rules, Scratch, TILE, Team, Unit};

/// Assigns a uid to `unit` and appends it to `battle.units`. Returns the index, or `None` if the
/// battle already has `MAX_OBJECTS` units.
pub fn add_unit(battle: &mut Battle, rules: &Rules, mut unit: Unit) -> Option<UnitIndex> {
    if battle.units.len() == MAX_OBJECTS {
        return None;
    }
    if !rules[unit.type_id].is_troop() {
        battle.obstacles.mark_changed(unit.team);
    }
    (unit.uid, unit.activation_tick) = (battle.next_uid, battle.tick);
    battle.next_uid += 1;
    battle.units.push(unit);
    Some(battle.units.len() as UnitIndex - 1)
}

pub fn run_arrival_script(
    battle: &mut Battle,
    rules: &Rules,
    scratch: &mut Scratch,
    index: UnitIndex,
) {
    let script = &rules[battle.get_unit(index).type_id].on.arrive;
    interpreter::run_script(
        script,
        battle.create_unit_context(rules, index).with_target(battle, index),
        battle,
        rules,
        scratch,
    );
}

/// Creates the units of a `spawn` effect. A played unit that tunnels starts its tunnel; every other
/// unit runs its `on.arrive` script.
pub fn spawn_units(
    battle: &mut Battle,
    rules: &Rules,
    scratch: &mut Scratch,
    spawn: &Spawn,
    context: EffectContext,
) {
    let first_index = battle.units.len();
    for member_index in 0..spawn.count {
        let mut context = context;
        if spawn.place == SpawnLayout::Scattered {
            let [degrees, extra_distance] =
                [360, TILE as usize].map(|bound| battle.random.sample_below(bound) as i32);
            context.point = context.point.clamp_to_arena(0)
                + Point::from_polar(degrees, spawn.ring_radius + extra_distance);
        }
        let unit =
            create_member(battle, rules, spawn, member_index, &context, scratch.is_movement_done);
        let Some(index) = add_unit(battle, rules, unit) else { break };
        if context.source == EffectSource::Play && rules[spawn.unit.id].tunnels.is_some() {
            special_motion::start_tunnel(battle, rules, scratch, index);
        } else {
            run_arrival_script(battle, rules, scratch, index);
        }
    }
    if scratch.is_movement_done && spawn.starts_at_once && spawn.place != SpawnLayout::Burst {
        update_late_spawns(battle, rules, scratch, first_index);
    }
}

fn create_member(
    battle: &Battle,
    rules: &Rules,
    spawn: &Spawn,
    member_index: i32,
    context: &EffectContext,
    is_movement_done: bool,
) -> Unit {
    let mut position = formation::get_spawn_position(battle, rules, spawn, member_index, context);
    if !spawn.on_water
        && context.source != EffectSource::Play
        && rules[spawn.unit.id].is_blocked_by_water()
    {
        let is_from_rolling_spell = context.is_spell() && spawn.place == SpawnLayout::Offsets;
        let is_death_spawn = context.actor.is_some_and(|actor| battle.get_unit(actor).hp == 0);
        position = match rules.arena.is_water(position) {
            true if !rules[spawn.unit.id].is_troop() => {
                find_own_river_bank(rules, position, context.team)
            }
            true if is_from_rolling_spell || is_death_spawn => {
                rules.arena.find_land_lattice_point(position)
            }
            _ => rules.arena.find_nearest_land_point(position),
        };
    }
    let mut unit = Unit::new(rules, spawn.unit.id, context.team, context.level, position);
    let is_group = |card: crate::rules::CardId| {
        rules[card].count_members() > 1 && rules[card].centre_tiles.is_empty()
    };
    (unit.card, unit.form, unit.played_tick) = (context.card, context.form, context.played_tick);
    unit.lane_tower = formation::get_lane_tower(
        context.source == EffectSource::Play && context.card.is_some_and(is_group),
        context.point,
        position,
    );
    unit.wait_ticks =
        spawn.stagger_ticks.saturating_mul(member_index as u16).saturating_add(spawn.wait_ticks);
    unit.deploy_ticks = spawn.deploy_ticks.unwrap_or(rules[unit.type_id].deploy_ticks);
    unit.untargetable_ticks = spawn.untargetable_ticks.saturating_sub(is_movement_done.into());
    if context.is_from_copy || spawn.as_copy {
        unit.convert_to_copy();
    }
    let actor = context.actor.map(|index| (index, battle.get_unit(index)));
    match (spawn.place, actor) {
        (SpawnLayout::Burst, _) => special_motion::start_burst(
            &mut unit,
            rules,
            context.point.clamp_to_arena(0),
            spawn.slide_ticks,
        ),
        (SpawnLayout::FacingRing, Some((_, parent))) if parent.hp == 0 => {
            unit.facing = parent.facing
        }
        (SpawnLayout::Riding, Some((index, mount))) if rules[unit.type_id].is_troop() => {
            (unit.mount, unit.deploy_ticks) = (Some(index), mount.deploy_ticks);
            unit.motion = Motion::Ride { distance: spawn.ring_radius, degrees: spawn.turn_degrees };
        }
        _ => {}
    }
    unit
}

/// Returns the position for a building that was to spawn in the river: the first land row toward
/// the side of `team`.
fn find_own_river_bank(rules: &Rules, water_position: Point, team: Team) -> Point {
    let get_row_position = |row_offset| {
        Point::new(
            water_position.x,
            water_position.snap_to_tile().y - row_offset * TILE * team.get_forward_sign(),
        )
    };
    (0..ROWS)
        .map(|row_offset| get_row_position(row_offset).clamp_to_arena(0))
        .find(|&position| !rules.arena.is_water(position))
        .unwrap_or(water_position)
}

/// Runs targeting, attack and movement for the units from `first_index` on, which spawned after
/// this tick's movement phase. These units collide with older units, but not with each other.
fn update_late_spawns(
    battle: &mut Battle,
    rules: &Rules,
    scratch: &mut Scratch,
    first_index: usize,
) {
    let new_indices = first_index..battle.units.len();
    if battle.units[first_index..].iter().any(Unit::is_deployed) {
        scratch.broad_phase.index_units(&battle.units, rules);
        for index in new_indices.clone() {
            targeting::update_unit_target(battle, rules, scratch, index);
            attack::update_unit_attack(battle, rules, scratch, index);
        }
    }
    scratch.broad_phase.index_units(&battle.units[..first_index], rules);
    for index in new_indices {
        if battle.units[index].motion == Motion::Free {
            locomotion::move_unit(battle, rules, scratch, index, None);
        }
    }
}

/// Clones the troop at `index` and the units that ride on it, and moves the original and the clone
/// apart.
pub fn copy_unit(
    battle: &mut Battle,
    rules: &Rules,
    index: UnitIndex,
    separation: SeparationParams,
    context: EffectContext,
) {
    let original = battle.get_unit(index);
    let stats = &rules[original.type_id];
    if original.is_copy || !stats.is_troop() || stats.copies == CopyMode::Never {
        return;
    }
    let Some(duplicate) = add_unit(battle, rules, create_copy(original.clone(), rules, &context))
    else {
        return;
    };
    for rider in 0..duplicate {
        if battle.get_unit(rider).mount == Some(index) && !battle.is_captive(battle.get_unit(rider))
        {
            let motion = battle.get_unit(rider).motion;
            let unit = create_copy(battle.get_unit(rider).clone(), rules, &context);
            add_unit(battle, rules, Unit { mount: Some(duplicate), motion, ..unit });
        }
    }
    for (index, direction_sign) in [(index, 1), (duplicate, -1)] {
        let unit = battle.get_unit_mut(index);
        let edge_y = if direction_sign * unit.team.get_forward_sign() > 0 { HEIGHT - 1 } else { 0 };
        let to = Point::new(unit.position.x, edge_y).to_cell().get_centre();
        special_motion::start_glide(unit, to, separation.speed, separation.ticks);
    }
}

fn create_copy(original: Unit, rules: &Rules, context: &EffectContext) -> Unit {
    let is_special = original.form != Form::Base || original.activation_count > 0;
    let type_id = if is_special { rules[original.type_id].copy_type } else { original.type_id };
    let new_unit = Unit::new(rules, type_id, original.team, context.level, original.position);
    let mut duplicate =
        Unit { card: original.card, shield: original.shield, buffs: original.buffs, ..new_unit };
    // A cloned unit does not inherit the buffs that came from the original unit's own ability or
    // evolution.
    duplicate.buffs.retain(|active_buff| {
        !is_special
            || active_buff.context.card != duplicate.card
            || active_buff.context.team != duplicate.team
    });
    duplicate.convert_to_copy();
    duplicate
}

/// Changes the unit at `index` into the unit type that `effect` names. Crown towers are not
/// transformed.
pub fn transform_unit(battle: &mut Battle, rules: &Rules, index: UnitIndex, effect: &Become) {
    let type_id = effect.unit.id;
    let unit = &mut battle.units[usize::from(index)];
    let (old_stats, new_stats) = (&rules[unit.type_id], &rules[type_id]);
    if unit.tower.is_some() || unit.type_id == type_id {
        return;
    }
    if old_stats.kind != new_stats.kind
        || !new_stats.is_troop() && old_stats.radius != new_stats.radius
    {
        battle.obstacles.mark_changed(unit.team);
        (unit.motion, unit.mount) = (Motion::Free, None);
    }
    let get_targets = |stats: &UnitType| stats.attack.as_ref().map(|attack| attack.targets);
    if get_targets(old_stats) != get_targets(new_stats) {
        (unit.target, unit.attack_progress_ms) = (None, 0);
    }
    (unit.type_id, unit.last_position) = (type_id, unit.position);
    (unit.has_passive_invisibility, unit.is_intangible) =
        (new_stats.fades.is_some(), new_stats.intangible);
    unit.timer_ms = new_stats.timer.as_ref().map_or(0, |timer| timer.first_ms);
    if effect.renewed && !unit.is_copy && unit.hp > 0 {
        unit.max_hp = rules.levels.get_hitpoints(new_stats, unit.level);
        unit.hp = unit.max_hp;
    }
    if (old_stats.moves, old_stats.speed) != (new_stats.moves, new_stats.speed) {
        unit.path.clear();
    }
}
