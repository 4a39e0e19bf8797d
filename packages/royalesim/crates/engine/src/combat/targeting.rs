//! Selects each unit's attack target, and the crown tower that a troop without a target moves
//! toward.

use crate::combat::attack::{can_use_long_shot, is_within_range};
use crate::combat::lethal_damage::LethalDamageTracker;
use crate::lifecycle::RECOVERY_TICKS;
use crate::rules::{Attack, UnitKind, UnitType};
use crate::script::interpreter;
use crate::script::selectors::find_nearest_enemy;
use crate::spatial::broad_phase::BroadPhase;
use crate::state::battle::UnitIndex;
use crate::state::effect_context::EffectContext;
use crate::state::unit_indexing::can_hit;
use crate::{Battle, Motion, Rules, Scratch, Team, Tower, Unit, WIDTH};

/// The distance beyond its attack range within which a unit keeps its target.
const RETENTION_MARGIN: i32 = 25;
/// The distance beyond its attack range within which a ranged unit keeps its target during an
/// attack.
const RANGED_RETENTION_MARGIN: i32 = 500;
/// A troop stops chasing a target whose y distance exceeds the sight range minus this margin.
const CHASE_MARGIN: i32 = 1000;
/// For this many ticks after deployment, a troop moves toward the tower of the lane in which it was
/// created.
const SPAWN_LANE_TICKS: u16 = 10;

/// Updates the target of every unit, except for inactive king towers.
pub fn update_targets(battle: &mut Battle, rules: &Rules, scratch: &mut Scratch) {
    scratch.broad_phase.index_units(&battle.units, rules);
    scratch.lethal_damage.update_predictions(battle, rules);
    for index in 0..battle.units.len() {
        let unit = &battle.units[index];
        let is_inactive_king = unit.tower == Some(Tower::King)
            && !battle.players[unit.team].is_king_active(battle.tick);
        if !is_inactive_king && !can_skip_target_update(unit, rules, &scratch.broad_phase) {
            update_unit_target(battle, rules, scratch, index);
        }
    }
}

/// Returns whether `unit` has no targeting state to update and no enemy in sight. This fast path
/// applies to most units on most ticks.
fn can_skip_target_update(unit: &Unit, rules: &Rules, broad_phase: &BroadPhase) -> bool {
    let is_idle = unit.target.is_none()
        && unit.abandoned_target.is_none()
        && (unit.recovery_ticks, unit.taunted_ticks, unit.fired_out_of_range) == (0, 0, false);
    is_idle && {
        let stats = &rules[unit.type_id];
        let has_no_enemy_in_sight = |attack: &Attack| {
            let (sight, mut has_enemy_in_sight) =
                (attack.sight + stats.radius, attack.long_shot.is_some());
            broad_phase.for_each_target(
                unit.position,
                sight,
                (unit.team.get_enemy(), attack.targets),
                |other| {
                    has_enemy_in_sight |=
                        other.position.is_within(unit.position, sight + other.radius);
                },
            );
            !has_enemy_in_sight
        };
        stats.hides.is_none() && stats.attack.as_ref().is_none_or(has_no_enemy_in_sight)
    }
}

#[inline(never)]
pub fn update_unit_target(battle: &mut Battle, rules: &Rules, scratch: &mut Scratch, index: usize) {
    let unit = &mut battle.units[index];
    let stats = &rules[unit.type_id];
    let Some(attack) = &stats.attack else { return };
    // A building that hides underground may select a target on the last tick of its
    // deploy time. Other units must finish deploying first.
    let active_deploy_ticks = u16::from(stats.hides.is_some());
    if unit.deploy_ticks > active_deploy_ticks || unit.is_waiting() || unit.is_underground() {
        return;
    }
    if let Some(ticks) = &mut unit.hidden_ticks {
        *ticks = ticks.saturating_add(1);
    }
    if unit.is_stunned(rules) || unit.hold_ticks > 0 || matches!(unit.motion, Motion::Dash { .. }) {
        return;
    }
    unit.recovery_ticks = unit.recovery_ticks.saturating_sub(1);
    unit.taunted_ticks = unit.taunted_ticks.saturating_sub(1);
    if unit.recovery_ticks > 0 {
        return;
    }
    let (unit, Scratch { broad_phase, lethal_damage, .. }) = (&battle.units[index], &*scratch);
    if battle.is_captive(unit) {
        return;
    }
    let (target, abandoned_target) =
        TargetSearch { unit, stats, attack, battle, rules, broad_phase, lethal_damage }
            .choose_target();
    if target != unit.target {
        let is_in_range = target.is_some_and(|new_target| {
            is_within_range(unit, battle.get_unit(new_target), attack.range, rules)
        });
        switch_target(&mut battle.units[index], attack, target, is_in_range);
    }
    let unit = &mut battle.units[index];
    (unit.abandoned_target, unit.fired_out_of_range) = (abandoned_target, false);
    if stats.hides.is_some() {
        let initial_hidden_ticks = if unit.age_ticks == 0 { u16::MAX } else { 0 };
        let is_surfacing = unit.hidden_ticks.is_some() && target.is_some();
        unit.hidden_ticks =
            target.is_none().then(|| unit.hidden_ticks.unwrap_or(initial_hidden_ticks));
        if is_surfacing {
            let context = battle.create_unit_context(rules, index as UnitIndex);
            interpreter::run_script(&stats.on.rise, context, battle, rules, scratch);
        }
    }
}

/// Forces the unit at `index` to target the taunting unit (`context.actor`) for `ticks` ticks, if
/// it is able to attack the taunting unit.
pub fn apply_taunt(
    battle: &mut Battle,
    rules: &Rules,
    index: UnitIndex,
    ticks: u16,
    context: &EffectContext,
) {
    let unit = battle.get_unit(index);
    let Some((actor, attack)) = context.actor.zip(rules[unit.type_id].attack.as_ref()) else {
        return;
    };
    let is_in_range = is_within_range(unit, battle.get_unit(actor), attack.range, rules);
    let is_valid_target = unit.team != battle.get_unit(actor).team
        && can_hit(attack.targets, battle.get_unit(actor), rules);
    if is_valid_target && (is_in_range || rules[unit.type_id].is_troop()) {
        let unit = battle.get_unit_mut(index);
        if unit.target != Some(actor) {
            switch_target(unit, attack, Some(actor), is_in_range);
        }
        unit.taunted_ticks = ticks;
    }
}

fn switch_target(unit: &mut Unit, attack: &Attack, target: Option<UnitIndex>, is_in_range: bool) {
    // A unit with a beam attack pauses if it switches mid-attack to a
    // target that is out of range. The pause is as long as the one after killing a target.
    let needs_recovery =
        attack.beam && unit.attack_progress_ms > 0 && unit.target.is_some() && !is_in_range;
    if attack.beam || !is_in_range {
        unit.attack_progress_ms = 0;
    }
    (unit.target, unit.has_shot_at_target, unit.wind_up_ticks) = (target, false, 0);
    unit.skips_special = None;
    unit.taunted_ticks = 0;
    if needs_recovery {
        (unit.target, unit.recovery_ticks) = (None, RECOVERY_TICKS - 1);
    }
}

/// The inputs for selecting the target of `unit` on one tick.
struct TargetSearch<'a> {
    unit: &'a Unit,
    stats: &'a UnitType,
    attack: &'a Attack,
    battle: &'a Battle,
    rules: &'a Rules,
    broad_phase: &'a BroadPhase,
    lethal_damage: &'a LethalDamageTracker,
}

impl TargetSearch<'_> {
    /// Returns the unit's attack target for this tick, and the enemy that the unit has stopped
    /// chasing (`Unit::abandoned_target`).
    #[inline(always)]
    fn choose_target(&self) -> (Option<UnitIndex>, Option<UnitIndex>) {
        let unit = self.unit;
        let abandoned_target = unit
            .abandoned_target
            .filter(|&index| self.is_beyond_chase_limit(self.battle.get_unit(index)));
        if unit.taunted_ticks > 0 && unit.target.is_some() {
            return (unit.target, None);
        }
        if self.attack.long_shot.is_some()
            && let Some(long_shot_target) = self.find_long_shot_target()
        {
            return (Some(long_shot_target), abandoned_target);
        }
        let current_target = match unit.target {
            Some(current_target) if self.can_keep_target(current_target) => current_target,
            _ => return (self.find_target(abandoned_target), abandoned_target),
        };
        let target = self.battle.get_unit(current_target);
        if unit.wind_up_ticks > 0 || self.is_locked_on(target) && !self.is_low_priority(target) {
            return (Some(current_target), abandoned_target);
        }
        if target.hidden_ticks.is_some() && self.stats.is_troop() && !unit.is_attacking() {
            return (Some(current_target), abandoned_target);
        }
        let is_troop_chase = self.stats.is_troop() && self.rules[target.type_id].is_troop();
        if is_troop_chase && self.has_just_escaped(target) {
            return (self.find_target(Some(current_target)), Some(current_target));
        }
        let keeps_chasing = is_troop_chase
            && !unit.is_attacking()
            && !self.is_beyond_chase_limit(target)
            && !self.is_overkill(current_target);
        (
            self.find_target(abandoned_target).or(keeps_chasing.then_some(current_target)),
            abandoned_target,
        )
    }

    /// Returns a target for the unit's long-range attack (`attack.long_shot`): the current target
    /// if it qualifies, or else the nearest qualifying enemy. Does not acquire a new target while
    /// an enemy is in normal range.
    #[cold]
    fn find_long_shot_target(&self) -> Option<UnitIndex> {
        let Self { unit, attack, battle, rules, .. } = *self;
        attack.long_shot.filter(|long_shot| {
            long_shot.lane_half_width > 0 && unit.script_counter < long_shot.rounds
        })?;
        let is_long_shot_target = |other: &Unit| can_use_long_shot(unit, other, attack, rules);
        let current_target = unit.target.filter(|&current_target| {
            self.can_keep_target(current_target) && !self.is_overkill(current_target)
        });
        let find_target_in_range = || {
            self.find_target(None)
                .filter(|&index| self.is_within_range(battle.get_unit(index), attack.range))
        };
        if current_target
            .is_some_and(|current_target| is_long_shot_target(battle.get_unit(current_target)))
        {
            return current_target;
        } else if find_target_in_range().is_some() {
            return None;
        }
        find_nearest_enemy(battle, unit.team, unit.position, |index, other| {
            is_long_shot_target(other)
                && can_hit(attack.targets, other, rules)
                && !self.is_overkill(index)
        })
    }

    #[inline(always)]
    fn is_within_range(&self, other: &Unit, distance: i32) -> bool {
        is_within_range(self.unit, other, distance, self.rules)
    }

    #[inline(always)]
    fn can_keep_target(&self, index: UnitIndex) -> bool {
        let other = self.battle.get_unit(index);
        can_hit(self.attack.targets, other, self.rules)
            && !other.is_invisible()
            && other.is_interactable()
            && !self.is_too_close(other)
            && (self.unit.has_shot_at_target || !self.is_overkill(index))
    }

    #[inline]
    fn is_too_close(&self, other: &Unit) -> bool {
        self.attack.min_range > 0 && self.is_within_range(other, self.attack.min_range - 1)
    }

    fn is_low_priority(&self, other: &Unit) -> bool {
        self.attack.prefers_unslowed && other.is_slowed(self.rules)
    }

    /// Returns whether the unit is ranged and projectiles in flight will already kill the candidate
    /// at `index`. A ranged unit does not fire at such a candidate.
    fn is_overkill(&self, index: UnitIndex) -> bool {
        self.attack.shoots && self.lethal_damage.will_be_killed(index)
    }

    #[inline(always)]
    fn is_locked_on(&self, target: &Unit) -> bool {
        let Self { unit, stats, attack, .. } = self;
        if unit.is_in_knockback() {
            return target.tower.is_some()
                || self.is_within_range(target, attack.sight + RETENTION_MARGIN);
        }
        let margin = match stats.kind {
            _ if attack.closes_in && unit.is_approaching() => RETENTION_MARGIN - stats.radius,
            _ if !attack.shoots => RETENTION_MARGIN,
            UnitKind::Troop if unit.is_attacking() && !unit.fired_out_of_range => {
                RANGED_RETENTION_MARGIN
            }
            UnitKind::Troop => RETENTION_MARGIN,
            UnitKind::PrincessTower if !unit.is_attack_committed(attack) => 0,
            _ if unit.attack_progress_ms > 0 && unit.attack_progress_ms % attack.every_ms == 0 => 0,
            _ => RANGED_RETENTION_MARGIN,
        };
        self.is_within_range(target, attack.range + margin)
    }

    fn get_chase_limit(&self, other: &Unit) -> i32 {
        self.attack.sight + self.stats.radius + self.rules[other.type_id].radius - CHASE_MARGIN
    }

    /// Returns the y distance between the searching unit and `other`, before and after the latest
    /// movement phase.
    fn get_y_distances(&self, other: &Unit) -> (i32, i32) {
        let previous_distance = (other.last_position.y - self.unit.last_position.y).abs();
        (previous_distance, (other.position.y - self.unit.position.y).abs())
    }

    fn is_beyond_chase_limit(&self, other: &Unit) -> bool {
        self.get_y_distances(other).1 > self.get_chase_limit(other)
    }

    fn has_just_escaped(&self, other: &Unit) -> bool {
        let (previous_distance, current_distance) = self.get_y_distances(other);
        let limit = self.get_chase_limit(other);
        let is_moving_away = other.motion == Motion::Free
            && other.is_deployed()
            && !other.is_attacking()
            && (other.position - other.last_position).dot(other.position - self.unit.position) > 0;
        previous_distance <= limit && current_distance > limit && is_moving_away
    }

    /// Returns whether target selection skips the enemy at `index`: `abandoned_target`, a building
    /// too far away on the x axis, or a troop beyond chase range that is behind the searching unit
    /// or is moving away while that unit follows a path.
    fn should_ignore(&self, index: UnitIndex, abandoned_target: Option<UnitIndex>) -> bool {
        let (unit, other) = (self.unit, self.battle.get_unit(index));
        let offset = other.position - unit.position;
        match self.rules[other.type_id].kind {
            UnitKind::Building => {
                let limit = self.get_chase_limit(other) + CHASE_MARGIN - self.attack.side_trim;
                offset.x.abs() > limit
            }
            UnitKind::Troop if self.is_beyond_chase_limit(other) && unit.target != Some(index) => {
                let (previous_distance, current_distance) = self.get_y_distances(other);
                let is_behind = offset.y * unit.team.get_forward_sign() < 0;
                let is_following_path = unit.target.is_none() && unit.path.len() > 0;
                abandoned_target == Some(index)
                    || is_behind
                    || is_following_path && current_distance > previous_distance
            }
            _ => abandoned_target == Some(index),
        }
    }

    /// Returns the nearest eligible enemy in sight. If distances are equal, the unit that was
    /// created later is selected.
    fn find_target(&self, abandoned_target: Option<UnitIndex>) -> Option<UnitIndex> {
        let preferred = self.attack.prefers_unslowed.then(|| {
            self.find_nearest_candidate(abandoned_target, |other| !self.is_low_priority(other))
        });
        preferred.flatten().or_else(|| {
            self.find_nearest_candidate(abandoned_target, |other| !self.is_too_close(other))
        })
    }

    fn find_nearest_candidate(
        &self,
        abandoned_target: Option<UnitIndex>,
        is_eligible: impl Fn(&Unit) -> bool,
    ) -> Option<UnitIndex> {
        let enemy = self.unit.team.get_enemy();
        let is_troop = self.stats.is_troop();
        let ignores_towers = self.unit.tower.is_some();
        let (sight, filter) = (self.attack.sight + self.stats.radius, (enemy, self.attack.targets));
        let (mut nearest_index, mut min_distance_squared) = (None, i32::MAX);
        self.broad_phase.for_each_target(self.unit.position, sight, filter, |candidate| {
            let distance_squared = (candidate.position - self.unit.position).length_squared();
            if distance_squared <= min_distance_squared.min((sight + candidate.radius).pow(2))
                && !self.is_overkill(candidate.index)
                && !(ignores_towers && self.battle.get_unit(candidate.index).tower.is_some())
                && is_eligible(self.battle.get_unit(candidate.index))
                && !(is_troop && self.should_ignore(candidate.index, abandoned_target))
            {
                (nearest_index, min_distance_squared) = (Some(candidate.index), distance_squared);
            }
        });
        nearest_index
    }
}

/// Returns the unit that `unit` moves toward: its attack target, or else an enemy crown tower.
pub fn get_movement_target(
    battle: &Battle,
    rules: &Rules,
    lethal_damage: &LethalDamageTracker,
    unit: &Unit,
) -> Option<UnitIndex> {
    unit.target.or_else(|| {
        let is_ranged = rules[unit.type_id].attack.as_ref().is_some_and(|attack| attack.shoots);
        let towers = &battle.players[unit.team.get_enemy()].towers;
        let get_eligible_tower = |tower: Tower| {
            towers[tower as usize]
                .filter(|&index| !(is_ranged && lethal_damage.will_be_killed(index)))
        };
        let x = unit.position.x;
        let current_lane_tower =
            Tower::get_princess(x < WIDTH / 2 || x == WIDTH / 2 && unit.team == Team::Blue);
        let preferred_tower =
            if unit.age_ticks < SPAWN_LANE_TICKS { unit.lane_tower } else { current_lane_tower };
        get_eligible_tower(unit.lane_tower)
            .and(get_eligible_tower(preferred_tower))
            .or(towers[Tower::King as usize])
    })
}
