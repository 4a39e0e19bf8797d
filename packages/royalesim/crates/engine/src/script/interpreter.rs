//! Runs the scripts in the card data: evaluates each effect's conditions, delay, position and
//! target filter, and applies the effect.

use crate::combat::effect_queue::{QueueEntry, QueuedEffect};
use crate::combat::{areas, projectiles, targeting};
use crate::commands::elixir;
use crate::lifecycle::spawning;
use crate::movement::{scripted_motion, special_motion};
use crate::rules::{Anchor, Condition, Effect, Side, Step, scale_by_percent};
use crate::script::selectors;
use crate::state::buff::ActiveBuff;
use crate::state::effect_context::{DelayedStep, EffectContext, EffectSource};
use crate::{Battle, MAX_OBJECTS, Point, Rules, Scratch, WIDTH};

/// The maximum nesting depth of card scripts. A script that would start deeper is skipped.
const MAX_DEPTH: u8 = 8;
/// The maximum number of script effects per tick. Further effects are skipped, so card scripts that
/// trigger each other always terminate.
pub const MAX_EFFECTS: u32 = 1 << 16;

/// Runs each effect in `script` whose conditions are satisfied, or schedules the effect if it has a
/// delay.
pub fn run_script(
    script: &[Step],
    mut context: EffectContext,
    battle: &mut Battle,
    rules: &Rules,
    scratch: &mut Scratch,
) {
    if script.is_empty()
        || scratch.script_depth == MAX_DEPTH
        || battle.units.len() == MAX_OBJECTS && scratch.script_depth > 0
    {
        return;
    }
    scratch.script_depth += 1;
    for step in script {
        let is_satisfied = |condition: &Condition| condition.is_satisfied(&context, battle, rules);
        if !step.when.as_ref().is_none_or(is_satisfied)
            || step.unless.as_ref().is_some_and(is_satisfied)
        {
            continue;
        }
        if step.delay_ticks == 0 && (!step.late || scratch.is_movement_done) {
            run_step(step, context, battle, rules, scratch);
        } else if battle.delayed_steps.len() < MAX_OBJECTS {
            let due_tick = battle.tick + i32::from(step.delay_ticks);
            let needs_actor = (context.source == EffectSource::Unit || step.at == Anchor::Own)
                && context.actor.is_some_and(|actor| battle.get_unit(actor).hp > 0);
            let context = if needs_actor { context } else { context.to_indirect() };
            battle.delayed_steps.push(DelayedStep {
                due_tick,
                step: step.id,
                context,
                needs_actor,
            });
        }
        if matches!(step.effect, Effect::Damage(_)) {
            context.bonus_damage = 0;
        }
    }
    scratch.script_depth -= 1;
}

/// Runs each scheduled script effect that is due, using the current positions of its source unit
/// and target unit.
pub fn run_delayed_steps(battle: &mut Battle, rules: &Rules, scratch: &mut Scratch) {
    while let Some(due_index) =
        battle.delayed_steps.iter().position(|step| step.due_tick <= battle.tick)
    {
        let DelayedStep { step, mut context, needs_actor, .. } =
            battle.delayed_steps.remove(due_index);
        if needs_actor {
            let Some(actor) = context.actor else { continue };
            context.origin = battle.get_unit(actor).position;
        }
        let context = context.target.map_or(context, |target| context.with_target(battle, target));
        run_step(&rules[step], context, battle, rules, scratch);
    }
}

/// Returns `context` retargeted to the unit or position that `step.at` names, shifted by
/// `step.offset` and `step.ahead`.
fn resolve_anchor(
    step: &Step,
    context: EffectContext,
    battle: &Battle,
    rules: &Rules,
) -> EffectContext {
    let actor = context.actor.map(|actor| battle.get_unit(actor));
    let create_context_at_x =
        |x| EffectContext { point: Point::new(x, context.point.y), target: None, ..context };
    let mut context = match step.at {
        Anchor::Target => context,
        // The effect applies to the unit that runs the card script. Its origin is set to the
        // position that the unit is targeting, so that a knockback such as recoil pushes the unit
        // away from there.
        Anchor::Own => {
            let point = actor.map_or(context.origin, |unit| unit.position);
            EffectContext { origin: context.point, point, target: context.actor, ..context }
        }
        Anchor::SecondTarget => selectors::find_second_target(battle, rules, &context)
            .map_or(context, |other| context.with_target(battle, other)),
        Anchor::Opposite => create_context_at_x(WIDTH - context.point.x),
        Anchor::Middle => create_context_at_x(WIDTH / 2),
    };
    if step.offset.is_some() || step.ahead != 0 {
        let ahead = actor.map_or(Point::ZERO, |unit| unit.facing.scale_to_length(step.ahead));
        let offset = step.offset.unwrap_or_default().to_arena_frame(context.team);
        context.point = (context.point + ahead + offset).clamp_to_arena(0);
    }
    context
}

fn run_step(
    step: &Step,
    context: EffectContext,
    battle: &mut Battle,
    rules: &Rules,
    scratch: &mut Scratch,
) {
    if scratch.effect_count >= MAX_EFFECTS {
        return;
    }
    scratch.effect_count += 1;
    let context = resolve_anchor(step, context, battle, rules);
    let Some(selector) = &step.to else {
        return apply_effect(&step.effect, context, battle, rules, scratch);
    };
    let mut selected = scratch.acquire_index_buffer();
    selector.select_units(&mut selected, battle, rules, &context);
    scratch.effect_count += selected.len() as u32;
    for &index in &selected {
        let context = EffectContext { origin: context.point, ..context.with_target(battle, index) };
        apply_effect(&step.effect, context, battle, rules, scratch);
    }
    scratch.release_index_buffer(selected);
}

/// Applies `effect` immediately, or adds it to `scratch.effect_queue`. An effect that needs a
/// target unit is skipped if `context` has none.
fn apply_effect(
    effect: &Effect,
    context: EffectContext,
    battle: &mut Battle,
    rules: &Rules,
    scratch: &mut Scratch,
) {
    match (effect, context.target) {
        (Effect::Spawn(spawn), _) => spawning::spawn_units(battle, rules, scratch, spawn, context),
        (Effect::Launch(launch), _) => {
            projectiles::launch_projectile(battle, rules, launch.projectile.id, context)
        }
        (Effect::Area(create_area), _) => areas::create_areas(battle, rules, create_area, context),
        (Effect::Elixir(grant), _) => {
            let team =
                if grant.side == Side::Friends { context.team } else { context.team.get_enemy() };
            elixir::grant_elixir(battle, scratch, team, grant.elixir_milli);
        }
        (Effect::HookPull(hook_pull), _) => special_motion::start_hook_pull(
            battle,
            rules,
            hook_pull.reel_in,
            context,
            scratch.pre_impact_position.unwrap_or(context.point),
        ),
        (Effect::Dash(_), _) => special_motion::start_dash(battle, rules, context),
        (Effect::Do(nested), _) => run_script(&nested.script, context, battle, rules, scratch),
        (Effect::Tally(change), _) => {
            if let Some(unit) = context.actor.map(|actor| battle.get_unit_mut(actor)) {
                let max_value = change.up_to.unwrap_or(u16::MAX).max(unit.script_counter).into();
                unit.script_counter =
                    (i32::from(unit.script_counter) + change.tally).clamp(0, max_value) as u16;
            }
        }
        (_, None) => {}
        (Effect::Move(move_effect), Some(index)) => {
            scripted_motion::start_motion(battle, rules, index, move_effect.params, &context)
        }
        (Effect::Capture(_), Some(index)) => {
            scripted_motion::capture_unit(battle, rules, index, &context)
        }
        (Effect::Taunt(taunt), Some(index)) => {
            targeting::apply_taunt(battle, rules, index, taunt.ticks, &context)
        }
        (Effect::Dispel(dispel), Some(index)) => {
            battle.get_unit_mut(index).dispel_buff(dispel.dispel.id)
        }
        (Effect::Levels(change), Some(index)) => {
            battle.get_unit_mut(index).change_level(rules, change.levels)
        }
        (Effect::Mend(mend), Some(index)) => {
            battle.get_unit_mut(index).restore_missing_hp(mend.percent)
        }
        (Effect::Shield(grant), Some(index)) => battle
            .get_unit_mut(index)
            .grant_shield(scale_by_percent(grant.shield, context.damage_percent)),
        // Ignores invisibility and immunity effects on crown towers, because `update_timers` does
        // not count those durations down for towers, so they would never end.
        (Effect::Vanish(_) | Effect::Protect(_), Some(index))
            if battle.get_unit(index).tower.is_some() => {}
        (Effect::Vanish(vanish), Some(index)) => {
            battle.get_unit_mut(index).invisible_ticks = vanish.ticks
        }
        (Effect::Protect(protect), Some(index)) => {
            battle.get_unit_mut(index).immune_ticks = protect.ticks
        }
        (Effect::Copy(copy), Some(original)) => {
            spawning::copy_unit(battle, rules, original, copy.copy, context)
        }
        (Effect::Become(change), Some(index)) => {
            spawning::transform_unit(battle, rules, index, change)
        }
        (Effect::Hold(hold), Some(index)) => battle.get_unit_mut(index).hold_ticks = hold.ticks,
        (Effect::Push(push), Some(index)) if push.at_once => {
            special_motion::start_knockback(
                battle.get_unit_mut(index),
                rules,
                *push,
                context.origin,
            );
        }
        (effect, Some(victim)) => {
            let unit = battle.get_unit(victim);
            let queued_effect = match effect {
                Effect::Damage(damage) => QueuedEffect::Damage {
                    amount: damage
                        .compute_amount(rules[unit.type_id].kind, context.damage_percent)
                        .saturating_add(context.bonus_damage),
                    attacker: context.actor,
                    is_direct: context.source == EffectSource::Unit,
                },
                Effect::Heal(heal) => QueuedEffect::Heal(
                    heal.compute_amount(context.damage_percent),
                    heal.up_to_percent,
                ),
                Effect::Drain(drain) => QueuedEffect::Drain(drain.percent),
                Effect::Buff(add_buff) => {
                    QueuedEffect::Buff(ActiveBuff::new(rules, add_buff, &context))
                }
                Effect::Push(push) => QueuedEffect::Push(*push, context.origin),
                Effect::Pull(pull) => QueuedEffect::Pull(pull.percent, context.origin),
                _ => return,
            };
            scratch.effect_queue.push(QueueEntry { target: victim, effect: queued_effect });
        }
    }
}
