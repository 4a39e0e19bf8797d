//! Advances each unit's attack cycle and the wind-up of its special attack.

use crate::rules::geometry::DIRECTION_LENGTH;
use crate::rules::{Attack, SpecialAttack, scale_by_percent};
use crate::script::interpreter;
use crate::state::battle::UnitIndex;
use crate::state::effect_context::EffectContext;
use crate::state::unit::FULL_CHARGE;
use crate::{Battle, Motion, Rules, Scratch, TICK_MS, Unit};

/// An attack misses if the target is farther than this distance beyond the attack range.
const MISS_DISTANCE: i32 = 1500;
/// A unit's count of consecutive hits resets if the unit walks for more than this many ticks
/// between two hits.
const STREAK_GRACE_TICKS: u8 = 6;

/// Returns whether the distance between the edges of `unit` and `other` is at most `distance`.
#[inline(always)]
pub fn is_within_range(unit: &Unit, other: &Unit, distance: i32, rules: &Rules) -> bool {
    let radii = rules[unit.type_id].radius + rules[other.type_id].radius;
    unit.position.is_within(other.position, distance + radii)
}

/// Returns whether `unit` has fired fewer than `long_shot.rounds` long-range attacks, and `other`
/// is a valid target for the next one.
#[inline]
pub fn can_use_long_shot(unit: &Unit, other: &Unit, attack: &Attack, rules: &Rules) -> bool {
    let Some(long_shot) =
        attack.long_shot.filter(|long_shot| unit.script_counter < long_shot.rounds)
    else {
        return false;
    };
    let offset = other.position - unit.position;
    let is_in_lane = other.tower.is_none()
        && offset.x.abs() <= long_shot.lane_half_width + rules[other.type_id].radius
        && offset.y * unit.team.get_forward_sign() > 0;
    (long_shot.lane_half_width == 0 || is_in_lane)
        && is_within_range(unit, other, long_shot.max_distance, rules)
        && !is_within_range(unit, other, long_shot.min_distance, rules)
}

pub fn update_attacks(battle: &mut Battle, rules: &Rules, scratch: &mut Scratch) {
    for index in 0..battle.units.len() {
        update_unit_attack(battle, rules, scratch, index);
    }
}

#[inline(always)]
pub fn update_unit_attack(battle: &mut Battle, rules: &Rules, scratch: &mut Scratch, index: usize) {
    let unit = &mut battle.units[index];
    if unit.target.is_none() && unit.reload_ms == 0 && !unit.is_attacking() {
        return;
    }
    if unit.is_stunned(rules) || unit.is_deploying_unloaded(rules) {
        return;
    }
    unit.reload_ms = (unit.reload_ms - TICK_MS).max(0);
    if unit.hold_ticks > 0 {
        unit.hold_ticks -= 1;
        return;
    }
    let is_free = matches!(unit.motion, Motion::Free | Motion::Ride { .. });
    match (&rules[unit.type_id].attack, unit.target.filter(|_| is_free)) {
        (Some(attack), Some(target))
            if attack.rounds.is_none_or(|max_rounds| unit.script_counter < max_rounds) =>
        {
            attack_target(battle, rules, scratch, index as UnitIndex, target, attack)
        }
        _ => (unit.attack_progress_ms, unit.wind_up_ticks) = (0, 0),
    }
}

/// Advances the attack or special attack of the unit at `index` on `target`, and runs the attack's
/// script when it is due.
#[inline(never)]
fn attack_target(
    battle: &mut Battle,
    rules: &Rules,
    scratch: &mut Scratch,
    index: UnitIndex,
    target: UnitIndex,
    attack: &Attack,
) {
    let Ok([unit, target_unit]) = battle.units.get_disjoint_mut([index, target].map(usize::from))
    else {
        return;
    };
    let stats = &rules[unit.type_id];
    let closes_in = attack.closes_in && unit.is_approaching();
    let is_in_range = is_within_range(
        unit,
        target_unit,
        attack.range - if closes_in { stats.radius } else { 0 },
        rules,
    );
    let active_special = stats.special.filter(|special| {
        unit.wind_up_ticks > 0 || should_start_special(unit, target_unit, special, rules)
    });
    let is_long_shot = !is_in_range && can_use_long_shot(unit, target_unit, attack, rules);
    if !is_in_range
        && !is_long_shot
        && !unit.is_attack_committed(attack)
        && active_special.is_none()
    {
        unit.attack_progress_ms = 0;
        return;
    }
    if stats.is_troop() {
        unit.path.clear();
        unit.facing = (target_unit.position - unit.position).scale_to_length(DIRECTION_LENGTH);
    }
    if let Some(special) = active_special {
        unit.wind_up_ticks = unit.wind_up_ticks.wrapping_add(1) % (special.wind_up_ticks + 1);
        if unit.wind_up_ticks == 0 {
            interpreter::run_script(
                &stats.on.special,
                battle.create_unit_context(rules, index).with_target(battle, target),
                battle,
                rules,
                scratch,
            );
        }
    } else if advance_attack_cycle(unit, attack, rules) {
        unit.reload_ms = attack.load_ms;
        (unit.has_shot_at_target, unit.fired_out_of_range, unit.walked_ticks) =
            (true, !is_in_range, 0);
        unit.hit_count = unit.hit_count.wrapping_add(1);
        let charge =
            if stats.charge.is_some_and(|params| params.survives_hit) { FULL_CHARGE } else { 0 };
        let is_hit = is_within_range(unit, target_unit, attack.range + MISS_DISTANCE, rules);
        let is_long_shot = is_long_shot
            || !is_hit
                && attack.long_shot.is_some_and(|long_shot| unit.script_counter < long_shot.rounds);
        if is_hit || is_long_shot {
            let bonus_damage = unit.consume_bonus_damage(rules);
            let context = EffectContext {
                bonus_damage,
                ..battle.create_unit_context(rules, index).with_target(battle, target)
            };
            let script = if is_long_shot { &stats.on.long_shot } else { &stats.on.attack };
            interpreter::run_script(script, context, battle, rules, scratch);
        }
        let unit = battle.get_unit_mut(index);
        (unit.charge, unit.revealed_ticks) = (charge, stats.fades.map_or(0, |fades| fades.ticks));
    }
}

fn should_start_special(
    unit: &mut Unit,
    target_unit: &Unit,
    special: &SpecialAttack,
    rules: &Rules,
) -> bool {
    let distance =
        (target_unit.position - unit.position).length() - rules[target_unit.type_id].radius;
    let skips_special = *unit.skips_special.get_or_insert(distance < special.min_distance);
    unit.attack_progress_ms == 0
        && !skips_special
        && (special.min_distance..=special.max_distance).contains(&distance)
}

/// Advances the attack cycle of `unit` by one tick. Returns whether a hit is due.
fn advance_attack_cycle(unit: &mut Unit, attack: &Attack, rules: &Rules) -> bool {
    if unit.is_charged() {
        unit.attack_progress_ms = attack.every_ms;
        return true;
    }
    let completed_cycles = unit.attack_progress_ms / attack.every_ms;
    if unit.attack_progress_ms == 0 {
        if attack.load_ms <= attack.every_ms {
            unit.attack_progress_ms = (attack.load_ms - unit.reload_ms).max(0);
        } else if unit.reload_ms > attack.every_ms {
            return false;
        }
        unit.reload_ms = attack.load_ms;
    }
    let mut elapsed_ms = unit.apply_buff_rates(rules, |buff| buff.attack_percent, TICK_MS);
    if !attack.streak.is_empty() {
        if unit.walked_ticks > STREAK_GRACE_TICKS {
            (unit.hit_count, unit.walked_ticks) = (0, 0);
        }
        let current_stage = attack.streak.iter().rfind(|stage| unit.hit_count >= stage.hits);
        elapsed_ms = current_stage
            .map_or(elapsed_ms, |stage| scale_by_percent(elapsed_ms, stage.percent as u16));
    }
    unit.attack_progress_ms += elapsed_ms;
    unit.attack_progress_ms >= (completed_cycles + 1) * attack.every_ms
}
