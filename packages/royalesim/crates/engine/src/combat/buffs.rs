//! Applies and updates buffs: timed effects such as stuns, slows, speed boosts and damage over
//! time.

use crate::script::interpreter;
use crate::state::battle::UnitIndex;
use crate::state::buff::{ActiveBuff, MAX_BUFFS};
use crate::{Battle, Rules, Scratch, Unit};

/// Decrements each buff's duration, runs its due `on.pulse` and `on.end` scripts, and removes
/// expired buffs. Runs before this tick's new buffs are applied.
pub fn update_buffs(battle: &mut Battle, rules: &Rules, scratch: &mut Scratch) {
    for index in 0..battle.units.len() {
        let unit = &mut battle.units[index];
        if unit.buffs.is_empty() {
            continue;
        }
        if unit.is_stunned(rules) {
            unit.last_stunned_tick = battle.tick;
        }
        for buff_index in 0..unit.buffs.len() {
            let unit = &mut battle.units[index];
            let active_buff = &mut unit.buffs[buff_index];
            let buff = &rules[active_buff.buff];
            let Some(remaining_ticks) = active_buff.remaining_ticks.checked_sub(1) else {
                continue;
            };
            active_buff.remaining_ticks = remaining_ticks;
            active_buff.ticks_since_pulse =
                active_buff.ticks_since_pulse.wrapping_add(1) % buff.pulse_ticks;
            let source_age = (battle.tick + 1).wrapping_sub(active_buff.context.start_tick);
            let pulse_phase = if buff.pulses_with_source {
                source_age % i32::from(buff.pulse_ticks)
            } else {
                active_buff.ticks_since_pulse.into()
            };
            let active_buff = *active_buff;
            let is_pulse_due =
                pulse_phase == 0 && (buff.pulses_with_source || !unit.is_fully_hidden(rules));
            for (is_due, script) in
                [(is_pulse_due, &buff.on.pulse), (remaining_ticks == 0, &buff.on.end)]
            {
                if is_due && !script.is_empty() {
                    let context = active_buff.create_script_context(battle, index as UnitIndex);
                    interpreter::run_script(script, context, battle, rules, scratch);
                }
            }
        }
        battle.units[index].buffs.retain(|active_buff| active_buff.remaining_ticks > 0);
    }
}

/// Adds `new_buff` to `unit`, or refreshes the duration of a matching buff. A stun also resets the
/// unit's target, charge and wind-up.
pub fn add_buff(unit: &mut Unit, rules: &Rules, new_buff: ActiveBuff) {
    let buff = &rules[new_buff.buff];
    let is_same = |existing: &&mut ActiveBuff| {
        existing.buff == new_buff.buff
            && (!buff.stacks || existing.context.start_tick == new_buff.context.start_tick)
    };
    if let Some(existing) = unit.buffs.iter_mut().find(is_same) {
        existing.remaining_ticks = existing.remaining_ticks.max(new_buff.remaining_ticks);
        existing.application_count = existing.application_count.saturating_add(1);
    } else if unit.buffs.len() < MAX_BUFFS {
        unit.buffs.push(new_buff);
    }
    if buff.stuns {
        (unit.target, unit.charge, unit.wind_up_ticks) = (None, 0, 0);
        match &rules[unit.type_id].attack {
            Some(attack) if attack.beam => unit.attack_progress_ms = 0,
            Some(attack) if attack.starts_unloaded => {
                (unit.attack_progress_ms, unit.reload_ms) = (0, attack.load_ms)
            }
            Some(attack) if !attack.streak.is_empty() => unit.hit_count = 0,
            _ => {}
        }
    }
}
