//! The buffs that are active on a unit, and queries on a unit's buffs.

use serde::{Deserialize, Serialize};

use crate::rules::{AddBuff, Buff, Id, scale_by_percent};
use crate::state::battle::UnitIndex;
use crate::state::effect_context::{EffectContext, EffectSource};
use crate::{Battle, Rules, Unit};

/// The maximum number of active buffs on one unit.
pub const MAX_BUFFS: usize = 16;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ActiveBuff {
    pub buff: Id<Buff>,
    pub remaining_ticks: u16,
    /// The number of ticks since the buff was applied or last ran its periodic `on.pulse` script.
    /// Refreshing the buff does not reset this value.
    pub(crate) ticks_since_pulse: u16,
    pub(crate) context: EffectContext,
    /// The number of hits that the unit has dealt since the buff last added bonus damage.
    hit_count: u16,
    /// The number of times that the buff has been applied to the unit.
    pub(crate) application_count: u16,
}

impl ActiveBuff {
    pub(crate) fn new(rules: &Rules, effect: &AddBuff, context: &EffectContext) -> Self {
        let context =
            EffectContext { actor: None, target: None, bonus_damage: 0, ..context.to_indirect() };
        let Buff { pulse_ticks, first_pulse_ticks, .. } = rules[effect.buff.id];
        let pulse_clock =
            first_pulse_ticks.map_or(0, |first_ticks| pulse_ticks.saturating_sub(first_ticks));
        Self {
            buff: effect.buff.id,
            remaining_ticks: effect.ticks,
            ticks_since_pulse: pulse_clock,
            context,
            hit_count: 0,
            application_count: 1,
        }
    }

    /// Returns the context for the buff's scripts, whose target is the buffed unit `owner`. If
    /// `owner`'s own team applied the buff, `owner` is also the source of the effects.
    pub(crate) fn create_script_context(&self, battle: &Battle, owner: UnitIndex) -> EffectContext {
        let context = EffectContext {
            victim_count: self.application_count,
            ..self.context.with_target(battle, owner)
        };
        if battle.get_unit(owner).team != context.team {
            return context;
        }
        EffectContext {
            source: EffectSource::Unit,
            actor: Some(owner),
            origin: context.point,
            ..context
        }
    }
}

impl Unit {
    pub(crate) fn has_buff(&self, buff: Id<Buff>) -> bool {
        self.buffs
            .iter()
            .any(|active_buff| active_buff.buff == buff && active_buff.remaining_ticks > 0)
    }

    /// Sets the remaining duration of `buff` to 0. The entry stays in `buffs` until `update_buffs`
    /// removes it.
    pub(crate) fn dispel_buff(&mut self, buff: Id<Buff>) {
        self.buffs
            .iter_mut()
            .filter(|active_buff| active_buff.buff == buff)
            .for_each(|active_buff| active_buff.remaining_ticks = 0);
    }

    pub fn get_stun_ticks(&self, rules: &Rules) -> u16 {
        let stuns = self.buffs.iter().filter(|active_buff| rules[active_buff.buff].stuns);
        stuns.map(|active_buff| active_buff.remaining_ticks).max().unwrap_or(0)
    }

    pub(crate) fn is_stunned(&self, rules: &Rules) -> bool {
        self.buffs.iter().any(|active_buff| rules[active_buff.buff].stuns)
    }

    /// Returns `base_value` scaled by the strongest increase and the strongest decrease among the
    /// unit's buffs. `get_rate` returns the relevant percentage of a buff.
    pub(crate) fn apply_buff_rates(
        &self,
        rules: &Rules,
        get_rate: impl Fn(&Buff) -> i32,
        base_value: i32,
    ) -> i32 {
        if self.buffs.is_empty() {
            return base_value;
        }
        let rates = self
            .buffs
            .iter()
            .map(|active_buff| &rules[active_buff.buff])
            .map(|buff| if buff.stuns { 0 } else { get_rate(buff) });
        let (min_rate, max_rate) = rates.fold((100, 100), |(min_rate, max_rate), rate| {
            (rate.min(min_rate), rate.max(max_rate))
        });
        base_value * max_rate / 100 * min_rate / 100
    }

    pub fn is_slowed(&self, rules: &Rules) -> bool {
        self.buffs.iter().any(|active_buff| rules[active_buff.buff].walk_percent < 100)
    }

    /// Records one hit, and returns the largest bonus damage that a buff adds to that hit.
    pub(crate) fn consume_bonus_damage(&mut self, rules: &Rules) -> i32 {
        let bonuses = self.buffs.iter_mut().filter_map(|active_buff| {
            let bonus = rules[active_buff.buff].bonus?;
            active_buff.hit_count =
                active_buff.hit_count.wrapping_add(1) % bonus.every_nth_hit as u16;
            (active_buff.hit_count == 0)
                .then(|| scale_by_percent(bonus.damage, active_buff.context.damage_percent))
        });
        bonuses.max().unwrap_or(0)
    }
}
