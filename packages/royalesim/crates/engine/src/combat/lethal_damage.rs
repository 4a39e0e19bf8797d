//! Predicts which units the homing projectiles in flight are about to kill.

use crate::state::battle::UnitIndex;
use crate::{Battle, Rules};

/// A death is predicted only if every projectile that targets the unit lands within this many
/// ticks.
const PREDICTION_TICKS: i32 = 12;

#[derive(Default)]
pub struct LethalDamageTracker {
    /// For each unit that a homing projectile targets: the unit's index, the total incoming damage,
    /// and whether any of the projectiles needs more than `PREDICTION_TICKS` ticks to land.
    incoming_damage: Vec<(UnitIndex, i32, bool)>,
    predicted_deaths: Vec<UnitIndex>,
}

impl LethalDamageTracker {
    #[inline]
    pub fn will_be_killed(&self, index: UnitIndex) -> bool {
        !self.predicted_deaths.is_empty() && self.predicted_deaths.contains(&index)
    }

    pub fn clear_predictions(&mut self) {
        self.predicted_deaths.clear();
    }

    pub fn update_predictions(&mut self, battle: &Battle, rules: &Rules) {
        self.incoming_damage.clear();
        self.predicted_deaths.clear();
        for projectile in &battle.projectiles {
            let Some(target) = projectile.context.target else { continue };
            let target_unit = battle.get_unit(target);
            let damage = projectile.compute_damage(rules, rules[target_unit.type_id].kind);
            let max_distance =
                rules[projectile.type_id].speed.saturating_mul(PREDICTION_TICKS).min(40_000);
            let is_far = (projectile.position - target_unit.position).length_squared()
                >= (max_distance + 1).pow(2);
            match self.incoming_damage.iter_mut().find(|(index, ..)| *index == target) {
                Some((_, total_damage, is_any_far)) => {
                    (*total_damage, *is_any_far) =
                        (total_damage.saturating_add(damage), *is_any_far || is_far)
                }
                None => self.incoming_damage.push((target, damage, is_far)),
            }
        }
        for &(index, damage, is_far) in &self.incoming_damage {
            if !is_far && damage >= battle.get_unit(index).hp + battle.get_unit(index).shield {
                self.predicted_deaths.push(index);
            }
        }
    }
}
