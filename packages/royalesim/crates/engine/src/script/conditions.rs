//! Evaluates the `when` and `unless` conditions that decide whether an effect in a card's script
//! runs.

use crate::combat::attack::is_within_range;
use crate::rules::Condition;
use crate::state::effect_context::EffectContext;
use crate::{Battle, Rules, Unit};

/// Returns whether `value` is at least `min` and, if `exclusive_max` is given, less than
/// `exclusive_max`.
fn is_between<T: PartialOrd>(value: T, min: T, exclusive_max: Option<T>) -> bool {
    value >= min && exclusive_max.is_none_or(|exclusive_max| value < exclusive_max)
}

impl Condition {
    pub(crate) fn is_satisfied(
        &self,
        context: &EffectContext,
        battle: &Battle,
        rules: &Rules,
    ) -> bool {
        let actor = context.actor.map(|index| battle.get_unit(index));
        let target = context.target.map(|index| battle.get_unit(index));
        let is_near = |(unit, other)| is_within_range(unit, other, self.target_within, rules);
        self.matches_actor(actor, rules)
            && self.matches_target(target, rules)
            && (self.target_within == 0 || actor.zip(target).is_some_and(is_near))
            && is_between(context.victim_count, self.victims_from, self.victims_under)
            && self.finds.as_ref().is_none_or(|selector| {
                let point = actor.map_or(context.point, |unit| unit.position);
                let match_count = selector
                    .iter_matches(battle, rules, &EffectContext { point, ..*context })
                    .count();
                self.found_under.map_or(match_count > 0, |limit| match_count < limit.into())
            })
    }

    fn matches_actor(&self, actor: Option<&Unit>, rules: &Rules) -> bool {
        let actor_satisfies = |predicate: &dyn Fn(&Unit) -> bool| actor.is_some_and(predicate);
        let (progress_ms, counter) =
            actor.map_or((0, 0), |unit| (unit.attack_progress_ms, unit.script_counter));
        (!self.charged || actor_satisfies(&Unit::is_charged))
            && (!self.attacking || actor_satisfies(&Unit::is_attacking))
            && (!self.invisible || actor_satisfies(&Unit::is_invisible))
            && (!self.stunned || actor_satisfies(&|unit| unit.is_stunned(rules)))
            && self
                .under
                .as_ref()
                .is_none_or(|buff| actor_satisfies(&|unit| unit.has_buff(buff.id)))
            && is_between(progress_ms, self.attacking_from_ms, self.attacking_under_ms)
            && is_between(counter, self.tally_from, self.tally_under)
            && (self.every_nth_hit == 0
                || actor_satisfies(&|unit| i32::from(unit.hit_count) % self.every_nth_hit == 0))
            && (self.health_at_most_percent == 0
                || actor_satisfies(&|unit| !unit.is_hp_above_percent(self.health_at_most_percent)))
    }

    fn matches_target(&self, target: Option<&Unit>, rules: &Rules) -> bool {
        let base_hitpoints =
            target.map_or(0, |unit| rules[unit.type_id].hitpoints + rules[unit.type_id].shield);
        (!self.target_on_ground || target.is_some_and(|unit| !unit.is_airborne(rules)))
            && (!self.target_is_tower || target.is_some_and(|unit| unit.tower.is_some()))
            && (!self.target_is_troop || target.is_some_and(|unit| rules[unit.type_id].is_troop()))
            && is_between(base_hitpoints, self.target_hitpoints_from, self.target_hitpoints_under)
    }
}
