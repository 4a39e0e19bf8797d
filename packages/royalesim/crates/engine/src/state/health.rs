//! Methods that read and change a unit's hitpoints, shield and level.

use crate::rules::{MAX_LEVEL, scale_by_percent};
use crate::{Rules, Unit};

impl Unit {
    pub(crate) fn is_hp_above_percent(&self, percent: i32) -> bool {
        i64::from(self.hp) * 100 > i64::from(self.max_hp) * i64::from(percent)
    }

    /// Adds `amount` hitpoints to a living unit, up to `up_to_percent` percent of `max_hp`.
    pub(crate) fn restore_hp(&mut self, amount: i32, up_to_percent: i32) {
        if self.hp > 0 {
            let hp_limit = scale_by_percent(self.max_hp, up_to_percent as u16).max(self.hp);
            self.hp = self.hp.saturating_add(amount).min(hp_limit);
        }
    }

    /// Restores `percent` percent of the difference between `max_hp` and `hp`.
    pub(crate) fn restore_missing_hp(&mut self, percent: i32) {
        self.restore_hp(scale_by_percent((self.max_hp - self.hp).max(0), percent as u16), 100);
    }

    pub(crate) fn grant_shield(&mut self, shield: i32) {
        self.shield = self.shield.max(shield);
    }

    /// Returns the damage `amount` after the reduction by the unit's armour, if the armour is
    /// active.
    pub(crate) fn apply_armour(&self, rules: &Rules, amount: i32) -> i32 {
        let stats = &rules[self.type_id];
        let has_hit = || {
            stats.attack.as_ref().is_some_and(|attack| self.attack_progress_ms > attack.every_ms)
        };
        let armour = stats.armour.filter(|armour| !(armour.drops_to_attack && has_hit()));
        armour.map_or(amount, |armour| scale_by_percent(amount, armour.damage_percent as u16))
    }

    /// Adds `level_delta` to the unit's level, and preserves the ratio of `hp` to `max_hp`.
    pub(crate) fn change_level(&mut self, rules: &Rules, level_delta: i32) {
        self.level = (i32::from(self.level) + level_delta).clamp(1, MAX_LEVEL.into()) as u8;
        if !self.is_copy && self.hp > 0 {
            let new_max_hp = rules.levels.get_hitpoints(&rules[self.type_id], self.level);
            let hp = i64::from(self.hp) * i64::from(new_max_hp) / i64::from(self.max_hp);
            (self.hp, self.max_hp) = (hp.max(1) as i32, new_max_hp);
        }
    }

    /// Marks the unit as a clone, which has 1 hitpoint and a shield of at most 1.
    pub(crate) fn convert_to_copy(&mut self) {
        (self.is_copy, self.hp, self.max_hp, self.shield) = (true, 1, 1, self.shield.min(1));
    }
}
