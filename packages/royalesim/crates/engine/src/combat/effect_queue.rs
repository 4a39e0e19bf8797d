//! The queue of effects on units, which is applied near the end of a tick, after every unit has
//! acted.

use crate::combat::buffs;
use crate::movement::special_motion;
use crate::rules::{Push, scale_by_percent};
use crate::script::interpreter;
use crate::state::battle::UnitIndex;
use crate::state::buff::ActiveBuff;
use crate::state::effect_context::{EffectContext, EffectSource};
use crate::{Battle, Point, Rules, Scratch, Tower};

#[derive(Clone, Copy)]
pub struct QueueEntry {
    pub target: UnitIndex,
    pub effect: QueuedEffect,
}

#[derive(Clone, Copy)]
pub enum QueuedEffect {
    Damage {
        amount: i32,
        attacker: Option<UnitIndex>,
        is_direct: bool,
    },
    /// A heal: the hitpoints to restore, and the hitpoint cap as a percentage of `max_hp`.
    Heal(i32, i32),
    /// A hitpoint loss, as a percentage of the unit's `max_hp`.
    Drain(i32),
    Buff(ActiveBuff),
    /// The knockback's parameters, and the position that the unit is pushed away from.
    Push(Push, Point),
    /// A pull: its strength as a percentage of the unit's speed, and the position that the unit is
    /// pulled toward.
    Pull(i32, Point),
}

/// Applies all queued heals, then the other effects in queue order, and clears the queue.
pub fn apply_queued_effects(battle: &mut Battle, rules: &Rules, scratch: &mut Scratch) {
    for &QueueEntry { target: victim, effect } in &scratch.effect_queue {
        if let QueuedEffect::Heal(amount, up_to_percent) = effect {
            battle.get_unit_mut(victim).restore_hp(amount, up_to_percent);
        }
    }
    let (mut next_index, initial_length) = (0, scratch.effect_queue.len());
    while let Some(&QueueEntry { target: victim, effect }) = scratch.effect_queue.get(next_index) {
        next_index += 1;
        let unit = battle.get_unit_mut(victim);
        match effect {
            QueuedEffect::Drain(percent) => {
                let base_hp = unit.max_hp.max(unit.hp);
                unit.hp = (unit.hp - scale_by_percent(base_hp, percent as u16).max(1)).max(0)
            }
            QueuedEffect::Heal(amount, up_to_percent) if next_index > initial_length => {
                unit.restore_hp(amount, up_to_percent)
            }
            QueuedEffect::Heal(..) => {}
            _ if unit.immune_ticks > 0 => {}
            QueuedEffect::Damage { amount, attacker, is_direct } => {
                if !(is_direct && try_parry(battle, rules, scratch, victim, amount, attacker)) {
                    apply_damage(battle, rules, scratch, victim, amount, attacker);
                }
            }
            QueuedEffect::Buff(buff) => buffs::add_buff(unit, rules, buff),
            QueuedEffect::Push(push, source) => {
                special_motion::start_knockback(unit, rules, push, source)
            }
            QueuedEffect::Pull(percent, centre) => {
                special_motion::add_pull(unit, rules, percent, centre)
            }
        }
    }
    scratch.effect_queue.clear();
}

/// Returns the context for a script that `victim` runs in reaction to a hit, with `attacker` as the
/// target.
fn create_reaction_context(
    battle: &Battle,
    rules: &Rules,
    victim: UnitIndex,
    attacker: Option<UnitIndex>,
) -> EffectContext {
    let context =
        EffectContext { source: EffectSource::Shot, ..battle.create_unit_context(rules, victim) };
    attacker.map_or(context, |attacker| context.with_target(battle, attacker))
}

fn apply_damage(
    battle: &mut Battle,
    rules: &Rules,
    scratch: &mut Scratch,
    victim: UnitIndex,
    amount: i32,
    attacker: Option<UnitIndex>,
) {
    let unit = &mut battle.units[usize::from(victim)];
    let (stats, amount) = (&rules[unit.type_id], unit.apply_armour(rules, amount));
    if unit.shield > 0 {
        unit.shield = (unit.shield - amount).max(0);
        if unit.shield == 0 {
            let context = create_reaction_context(battle, rules, victim, attacker);
            interpreter::run_script(&stats.on.shield_break, context, battle, rules, scratch);
        }
        return;
    }
    let was_alive = unit.hp > 0;
    unit.hp = (unit.hp - amount).max((stats.unkillable && was_alive).into());
    if unit.tower == Some(Tower::King) {
        battle.players[unit.team].schedule_king_activation(battle.tick, rules);
    }
    if let Some(killer) = attacker.filter(|_| was_alive && unit.hp == 0) {
        let context = battle.create_unit_context(rules, killer).with_target(battle, victim);
        interpreter::run_script(
            &rules[battle.get_unit(killer).type_id].on.kill,
            context,
            battle,
            rules,
            scratch,
        );
    }
    let script = &stats.on.hurt;
    if !script.is_empty() {
        let first_new_index = scratch.effect_queue.len();
        interpreter::run_script(
            script,
            create_reaction_context(battle, rules, victim, attacker),
            battle,
            rules,
            scratch,
        );
        // Damage from an `on.hurt` script has no attacker, so two units cannot retaliate against
        // each other indefinitely.
        for entry in &mut scratch.effect_queue[first_new_index..] {
            if let QueuedEffect::Damage { attacker, .. } = &mut entry.effect {
                *attacker = None;
            }
        }
    }
}

/// Returns whether `victim` parries the hit. If so, starts the cooldown and runs `on.parry`.
fn try_parry(
    battle: &mut Battle,
    rules: &Rules,
    scratch: &mut Scratch,
    victim: UnitIndex,
    amount: i32,
    attacker: Option<UnitIndex>,
) -> bool {
    const MELEE_RANGE: i32 = 1900;
    let unit = battle.get_unit(victim);
    let stats = &rules[unit.type_id];
    let (Some(parry), Some(attacker)) = (stats.parry, attacker) else { return false };
    let attacker_unit = battle.get_unit(attacker);
    let is_melee = rules[attacker_unit.type_id]
        .attack
        .as_ref()
        .is_some_and(|attack| attack.range <= MELEE_RANGE || attack.shoots);
    if unit.parry_cooldown_ticks > 0
        || !is_melee
        || attacker_unit.is_airborne(rules)
        || unit.is_stunned(rules)
    {
        return false;
    }
    let bonus_damage = scale_by_percent(amount.min(10_000_000), parry.returns_percent as u16);
    let context = EffectContext {
        bonus_damage,
        ..create_reaction_context(battle, rules, victim, Some(attacker))
    };
    let unit = battle.get_unit_mut(victim);
    (unit.parry_cooldown_ticks, unit.attack_progress_ms) = (parry.cooldown_ticks, 0);
    interpreter::run_script(&stats.on.parry, context, battle, rules, scratch);
    true
}
