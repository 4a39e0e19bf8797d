//! The lifecycle of a unit: spawning, per-unit timers, lifetime decay and death.

pub mod formation;
pub mod spawning;

use crate::combat::effect_queue;
use crate::rules::{Timer, TowerRateParams, UnitType};
use crate::script::interpreter;
use crate::state::battle::UnitIndex;
use crate::state::effect_context::EffectContext;
use crate::{Battle, DeathEvent, MAX_ELIXIR, Motion, Rules, Scratch, TICK_MS, Tower, Unit};

/// The number of ticks between the death of a unit's target and the selection of a new target.
pub const RECOVERY_TICKS: u8 = 6;
const MAX_DEATH_ROUNDS: u32 = 32;

/// Decrements each unit's deployment time and status durations, applies lifetime decay, and runs
/// due `on.timer` scripts.
pub fn update_timers(battle: &mut Battle, rules: &Rules, scratch: &mut Scratch) {
    let tower_count = scratch.broad_phase.get_tower_count();
    for index in 0..tower_count {
        if let Some(timer) = &rules[battle.units[index].type_id].timer {
            run_timer(battle, rules, scratch, index as UnitIndex, timer);
        }
    }
    for index in tower_count..battle.units.len() {
        let unit = &mut battle.units[index];
        let stats = &rules[unit.type_id];
        for ticks in [
            &mut unit.untargetable_ticks,
            &mut unit.revealed_ticks,
            &mut unit.immune_ticks,
            &mut unit.parry_cooldown_ticks,
            &mut unit.invisible_ticks,
        ] {
            *ticks = ticks.saturating_sub(1);
        }
        if unit.is_underground() {
            continue;
        } else if unit.wait_ticks > 0 {
            unit.wait_ticks -= 1;
        } else if unit.deploy_ticks > 0 {
            unit.deploy_ticks -= 1;
        } else {
            unit.age_ticks = unit.age_ticks.saturating_add(1);
            if stats.lasts_ms > 0 {
                apply_lifetime_decay(unit, stats);
            }
        }
        if let Some(timer) = &stats.timer
            && unit.is_deployed()
        {
            run_timer(battle, rules, scratch, index as UnitIndex, timer);
        }
    }
}

fn apply_lifetime_decay(unit: &mut Unit, stats: &UnitType) {
    let decay_per_second = i64::from(unit.max_hp) * 100_000 / i64::from(stats.lasts_ms);
    let total_decay =
        i64::from(unit.decay_remainder) + decay_per_second / i64::from(1000 / TICK_MS);
    unit.hp = (i64::from(unit.hp) - total_decay / 100).max(0) as i32;
    unit.decay_remainder = (total_decay % 100) as i32;
}

fn run_timer(
    battle: &mut Battle,
    rules: &Rules,
    scratch: &mut Scratch,
    index: UnitIndex,
    timer: &Timer,
) {
    if battle.is_captive(battle.get_unit(index)) {
        return;
    }
    let tick_elapsed_ms =
        timer.tended.map_or(TICK_MS, |tended| get_tended_elapsed_ms(battle, index, tended));
    let unit = battle.get_unit_mut(index);
    if timer.rests_to_run && unit.is_attacking() {
        unit.timer_ms = timer.pause_ms;
        return;
    }
    let elapsed_ms = unit.apply_buff_rates(rules, |buff| buff.timer_percent, tick_elapsed_ms);
    // A unit's timer stops counting down once it has expired. Otherwise, a postponed run of the
    // unit's periodic `on.timer` script would shorten the interval before the next run.
    unit.timer_ms -= if unit.timer_ms > 0 || unit.age_ticks == 0 { elapsed_ms } else { 0 };
    while elapsed_ms > 0 && battle.get_unit(index).timer_ms <= 0 {
        let Some(context) = get_wave_context(battle, rules, index, timer) else {
            battle.get_unit_mut(index).timer_ms = 0;
            return;
        };
        let unit = battle.get_unit_mut(index);
        unit.wave_firing_count = (unit.wave_firing_count + 1) % timer.per_wave;
        unit.timer_ms += if unit.wave_firing_count == 0 { timer.pause_ms } else { timer.gap_ms };
        unit.timer_firing_count = unit.timer_firing_count.wrapping_add(1);
        interpreter::run_script(&rules[unit.type_id].on.timer, context, battle, rules, scratch);
    }
}

/// Returns the milliseconds by which one tick advances the timer of the unit at `index`. The rate
/// (`tended`) rises with each friendly princess tower that is not attacking, and is 0 if both
/// princess towers are destroyed.
fn get_tended_elapsed_ms(battle: &Battle, index: UnitIndex, tended: TowerRateParams) -> i32 {
    let towers = [Tower::LowX, Tower::HighX]
        .map(|tower| battle.get_tower(battle.get_unit(index).team, tower));
    let idle_tower_count =
        towers.iter().flatten().filter(|tower| !tower.is_attacking()).count() as i32;
    let percent = tended.percent + idle_tower_count * tended.idle_tower_percent;
    if towers.iter().any(Option::is_some) { TICK_MS * percent / 100 } else { 0 }
}

/// Returns the context for a due `on.timer` script, or `None` if the script must wait for a target
/// (`waits_for`) or for elixir to drop below the maximum (`waits_for_room`).
fn get_wave_context(
    battle: &Battle,
    rules: &Rules,
    index: UnitIndex,
    timer: &Timer,
) -> Option<EffectContext> {
    let context = battle.create_unit_context(rules, index);
    if timer.waits_for_room && battle.players[context.team].elixir == MAX_ELIXIR {
        return None;
    }
    timer
        .waits_for
        .as_ref()
        .map_or(Some(context), |selector| selector.target_first_match(battle, rules, context))
}

/// Runs the death scripts of units with 0 hitpoints and removes those units. Repeats while the
/// scripts kill more units.
pub fn remove_dead_units(battle: &mut Battle, rules: &Rules, scratch: &mut Scratch) {
    while battle.units.iter().any(|unit| unit.hp == 0) {
        for index in 0..battle.units.len() {
            let is_dead = |&other: &UnitIndex| battle.get_unit(other).hp == 0;
            let unit = &battle.units[index];
            if unit.mount.as_ref().is_some_and(is_dead) {
                let is_released = battle.is_captive(unit);
                let unit = &mut battle.units[index];
                if is_released {
                    (unit.mount, unit.motion) = (None, Motion::Free)
                } else {
                    unit.hp = 0
                }
            } else if let Some(victim) = unit.target.filter(is_dead) {
                pause_after_kill(
                    &mut battle.units[index],
                    rules,
                    scratch.lethal_damage.will_be_killed(victim),
                );
            }
        }
        // Each iteration of this death-handling loop counts toward the per-tick limit on card
        // script effects. The loop thus ends even if every unit's death triggers another death.
        scratch.effect_count += interpreter::MAX_EFFECTS / MAX_DEATH_ROUNDS;
        let mut dead_indices = scratch.acquire_index_buffer();
        dead_indices.extend(
            (0..).zip(&battle.units).filter(|(_, unit)| unit.hp == 0).map(|(index, _)| index),
        );
        dead_indices.iter().for_each(|&index| handle_death(battle, rules, scratch, index));
        effect_queue::apply_queued_effects(battle, rules, scratch);

        if dead_indices
            .first()
            .is_some_and(|&first_index| battle.get_unit(first_index).tower.is_some())
        {
            scratch.broad_phase.invalidate_towers();
        }
        battle.remove_units(&dead_indices);
        scratch.lethal_damage.clear_predictions();
        scratch.release_index_buffer(dead_indices);
    }
}

fn handle_death(battle: &mut Battle, rules: &Rules, scratch: &mut Scratch, index: UnitIndex) {
    let &Unit { uid, team, type_id, card, position, elixir_value_milli, tower, .. } =
        battle.get_unit(index);
    let stats = &rules[type_id];
    scratch.deaths.push(DeathEvent {
        tick: battle.tick,
        uid,
        team,
        type_id,
        card,
        position,
        elixir_value_milli,
    });
    if tower.is_some() {
        battle.players[team].schedule_king_activation(battle.tick, rules);
    }
    if !stats.is_troop() {
        battle.obstacles.mark_changed(team);
    }
    interpreter::run_script(
        &stats.on.death,
        battle.create_unit_context(rules, index),
        battle,
        rules,
        scratch,
    );
    if stats.is_troop() && !stats.resists_curses {
        for other in 0..battle.units.len() as UnitIndex {
            let script = &rules[battle.get_unit(other).type_id].on.witness;
            if !script.is_empty() && !battle.get_unit(index).is_copy {
                interpreter::run_script(
                    script,
                    battle.create_unit_context(rules, other),
                    battle,
                    rules,
                    scratch,
                );
            }
        }
        for active_buff in std::mem::take(&mut battle.get_unit_mut(index).buffs) {
            interpreter::run_script(
                &rules[active_buff.buff].on.death,
                active_buff.context.with_target(battle, index),
                battle,
                rules,
                scratch,
            );
        }
    }
}

/// Starts the delay before `unit` selects a new target after its target dies, unless the unit's
/// attack is exempt from that delay.
fn pause_after_kill(unit: &mut Unit, rules: &Rules, was_death_predicted: bool) {
    let Some(attack) = &rules[unit.type_id].attack else { return };
    let skips_recovery =
        attack.quick_recovery || attack.starts_unloaded || attack.shoots && was_death_predicted;
    if unit.attack_progress_ms > 0 && !skips_recovery {
        unit.recovery_ticks = RECOVERY_TICKS;
        unit.attack_progress_ms = 0;
    }
}
