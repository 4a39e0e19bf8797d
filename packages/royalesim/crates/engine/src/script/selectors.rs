//! Evaluates selectors: the region and unit filters that determine which units a script effect or
//! an area effect hits.

use crate::combat::attack;
use crate::rules::{Layers, Pick, Selector, Side};
use crate::state::battle::UnitIndex;
use crate::state::effect_context::EffectContext;
use crate::state::unit_indexing::can_hit;
use crate::{Battle, HEIGHT, Point, Rules, TILE, Team, Unit};

impl Selector {
    /// Returns whether `unit` passes every filter (team, unit type, buffs and others). Does not
    /// test the unit's position.
    pub(crate) fn passes_filters(
        &self,
        index: UnitIndex,
        unit: &Unit,
        context: &EffectContext,
        rules: &Rules,
    ) -> bool {
        (unit.team == context.team) == (self.side == Side::Friends || self.kin)
            && !(self.spares_self && context.actor == Some(index))
            && (self.layers == Layers::All || !unit.is_airborne(rules))
            && (!self.troops_only || rules[unit.type_id].is_troop())
            && (unit.is_interactable() || unit.hp > 0 && (self.kin || self.captives))
            && (self.hidden || !unit.is_fully_hidden(rules))
            && !(self.spares_towers && unit.tower.is_some())
            && (!self.kin || (unit.card, unit.played_tick) == (context.card, context.played_tick))
            && (!self.captives || unit.mount.is_some() && unit.mount == context.actor)
            && self.unit.as_ref().is_none_or(|unit_type| unit.type_id == unit_type.id)
            && self.under.as_ref().is_none_or(|buff| unit.has_buff(buff.id))
            && self.not_under.as_ref().is_none_or(|buff| !unit.has_buff(buff.id))
            && (self.health_above_percent == 0
                || unit.is_hp_above_percent(self.health_above_percent) && !unit.is_copy)
    }

    /// Returns the squared distance from this filter's rectangle (`half_width` by `half_depth`) to
    /// a square with half side `half_side`, whose centre is at `offset` from the rectangle's
    /// centre.
    fn compute_distance_squared(&self, offset: Point, half_side: i32) -> i32 {
        let x = offset.x.abs() - self.half_width - half_side;
        let y = offset.y.abs() - self.half_depth - half_side;
        Point::new(x.clamp(0, HEIGHT), y.clamp(0, HEIGHT)).length_squared()
    }

    fn covers_circle(&self, offset: Point, radius: i32) -> bool {
        self.compute_distance_squared(offset, 0) <= radius.pow(2)
    }

    /// Returns whether an area effect, this filter's rectangle expanded by `radius`, overlaps
    /// `unit` at `offset` from the effect's centre.
    ///
    /// A circular effect treats a building as a square unless `round` is set, and exact contact
    /// with the square does not count. A rectangular effect (`radius` 0) tests every unit's circle,
    /// and excludes exact contact on its high-y edge.
    pub(crate) fn overlaps_unit(
        &self,
        radius: i32,
        offset: Point,
        unit: &Unit,
        rules: &Rules,
    ) -> bool {
        let stats = &rules[unit.type_id];
        if radius == 0 {
            self.covers_circle(offset, stats.radius) && offset.y != self.half_depth + stats.radius
        } else if stats.is_troop() || self.round {
            self.covers_circle(offset, radius + stats.radius)
        } else {
            let half_side = if stats.kind.is_tower() { TILE } else { stats.radius };
            self.compute_distance_squared(offset, half_side) < radius.pow(2)
        }
    }

    /// Returns the units that pass the filters and overlap the configured circle or rectangle
    /// around `context.point`.
    pub(crate) fn iter_matches<'a>(
        &self,
        battle: &'a Battle,
        rules: &Rules,
        context: &EffectContext,
    ) -> impl Iterator<Item = (UnitIndex, &'a Unit)> {
        let is_anywhere = self.anywhere || self.kin || self.captives;
        let is_limited = self.nearest > 0 || self.picks.is_some();
        (0..).zip(&battle.units).filter(move |&(index, unit)| {
            let radius = self.radius + rules[unit.type_id].radius;
            (is_anywhere || self.covers_circle(unit.position - context.point, radius))
                && self.passes_filters(index, unit, context, rules)
                && (!is_limited || unit.team == context.team || unit.is_targetable())
        })
    }

    /// Returns the selection priority of `unit`. Lower keys are selected first.
    fn get_sort_key(&self, unit: &Unit, from: Point) -> (bool, i32, i32) {
        let is_low_priority = self.last_under.as_ref().is_some_and(|buff| unit.has_buff(buff.id));
        let distance_squared = (unit.position - from).length_squared();
        match self.picks {
            None => (is_low_priority, 0, distance_squared),
            Some(Pick::Healthiest) => (is_low_priority, -unit.hp - unit.shield, unit.uid),
            Some(Pick::Frailest) => (is_low_priority, unit.max_hp, -distance_squared),
        }
    }

    /// Fills the empty vector `selected` with the indices of the matching units, limited by
    /// `nearest` or `picks`.
    pub(crate) fn select_units(
        &self,
        selected: &mut Vec<UnitIndex>,
        battle: &Battle,
        rules: &Rules,
        context: &EffectContext,
    ) {
        selected.extend(self.iter_matches(battle, rules, context).map(|(index, _)| index));
        if self.nearest > 0 || self.picks.is_some() {
            selected.sort_by_key(|&index| self.get_sort_key(battle.get_unit(index), context.point));
            selected.truncate(self.nearest.max(1) as usize);
        }
    }

    /// Returns `context` with the highest-priority matching unit as its target, or `None` if no
    /// unit matches.
    pub(crate) fn target_first_match(
        &self,
        battle: &Battle,
        rules: &Rules,
        context: EffectContext,
    ) -> Option<EffectContext> {
        let is_limited = self.nearest > 0 || self.picks.is_some();
        let get_sort_key =
            |&(_, unit): &(_, &Unit)| is_limited.then(|| self.get_sort_key(unit, context.point));
        let (first_index, _) =
            self.iter_matches(battle, rules, &context).min_by_key(get_sort_key)?;
        Some(context.with_target(battle, first_index))
    }
}

/// Returns the targetable enemy of `team` that satisfies `predicate` and is nearest to `from`.
pub fn find_nearest_enemy(
    battle: &Battle,
    team: Team,
    from: Point,
    predicate: impl Fn(UnitIndex, &Unit) -> bool,
) -> Option<UnitIndex> {
    (0..)
        .zip(&battle.units)
        .filter(|&(index, unit)| {
            unit.team != team && unit.is_targetable() && predicate(index, unit)
        })
        .min_by_key(|(_, unit)| (unit.position - from).length_squared())
        .map(|(index, _)| index)
}

/// Returns the nearest enemy in the attack range of `context.actor`, other than `context.target`.
pub fn find_second_target(
    battle: &Battle,
    rules: &Rules,
    context: &EffectContext,
) -> Option<UnitIndex> {
    let actor = battle.get_unit(context.actor?);
    let attack = rules[actor.type_id].attack.as_ref()?;
    find_nearest_enemy(battle, actor.team, actor.position, |index, other| {
        Some(index) != context.target
            && can_hit(attack.targets, other, rules)
            && attack::is_within_range(actor, other, attack.range, rules)
    })
}
