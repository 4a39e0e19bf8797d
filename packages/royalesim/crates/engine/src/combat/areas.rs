//! Creates and updates area effects, which are instant, lingering or rolling.

use crate::combat::effect_queue::QueuedEffect;
use crate::rules::geometry::compute_sine;
use crate::rules::{Anchor, AreaType, CreateArea, PulseSchedule, RollParams};
use crate::script::interpreter;
use crate::state::area::Area;
use crate::state::battle::UnitIndex;
use crate::state::effect_context::{EffectContext, EffectSource};
use crate::{Battle, HEIGHT, MAX_OBJECTS, Point, Rules, Scratch, TILE, Unit};

impl Area {
    /// Returns the number of ticks for which the area effect stays active.
    pub fn get_remaining_ticks(&self, rules: &Rules) -> i32 {
        let stats = &rules[self.type_id];
        let roll_ticks = stats.rolls.map_or(0, |roll| match roll {
            RollParams { return_ticks: 1.., .. } => roll.return_ticks.into(),
            RollParams { aimed_from: Some(_), .. } => {
                (roll.length - roll.start_distance) / roll.speed + self.wait_ticks
            }
            _ => (roll.length + roll.speed - 1) / roll.speed,
        });
        let linger_ticks = stats.lingers.map_or(0, |lingers| lingers.last_tick.into());
        if self.is_finished {
            0
        } else {
            (roll_ticks.max(linger_ticks) + 1 - self.age_ticks).max(0)
        }
    }

    /// Applies the `follows`, `spans` and `ends_with` settings, which tie an area effect's position
    /// or lifetime to the unit that created it or to that unit's target.
    fn follow_anchors(&mut self, stats: &AreaType, units: &[Unit]) {
        let context = self.context;
        let get_unit =
            |anchor| context.get_anchor_unit(anchor).map(|index| &units[usize::from(index)]);
        // An area effect does not follow an invisible unit: both teams observe the effect, which
        // would reveal the unit's position.
        let get_visible_position =
            |anchor| get_unit(anchor).filter(|unit| !unit.is_invisible()).map(|unit| unit.position);
        if let Some(anchor_position) = stats.follows.and_then(get_visible_position) {
            self.position = (anchor_position
                + Point::new(0, stats.ahead * context.team.get_forward_sign()))
            .clamp_near_arena();
            (self.context.origin, self.context.point) = (self.position, self.position);
        }
        if stats.spans {
            self.context.point = get_visible_position(Anchor::Target).unwrap_or(context.point);
        }
        if let Some((anchor, lingers)) = stats.ends_with.zip(stats.lingers)
            && get_unit(anchor).is_none()
        {
            self.age_ticks =
                self.age_ticks.max(lingers.last_tick.saturating_sub(stats.outlasts_ticks).into());
        }
    }

    /// Returns the area effect's radius on the current tick.
    pub fn get_radius(&self, stats: &AreaType) -> i32 {
        match (stats.rolls, stats.lingers) {
            (Some(roll), _) if self.age_ticks == 1 => {
                (stats.covers.radius + roll.start_extra_radius).min(HEIGHT)
            }
            (_, Some(lingers)) if stats.grows => {
                let lifetime_ticks = i32::from(lingers.last_tick) + 1;
                (stats.covers.radius * self.age_ticks.min(lifetime_ticks) / lifetime_ticks).max(1)
            }
            _ => stats.covers.radius,
        }
    }

    /// Returns the area effect's centre or, if the effect spans a line segment, the point of the
    /// segment that is nearest to `position`.
    fn get_nearest_point(&self, stats: &AreaType, position: Point) -> Point {
        if !stats.spans {
            return self.position;
        }
        let line = self.context.point - self.position;
        let projection = (position - self.position).dot(line.scale_to_length(TILE)) / TILE;
        self.position + line.scale_to_length(projection.clamp(0, line.length()))
    }

    fn advance_position(&mut self, roll: RollParams) {
        let EffectContext { origin, point, .. } = self.context;
        if roll.return_ticks > 0 {
            // A boomerang area effect moves out and back along a sine curve, evaluated at its age
            // minus one tick. Its list of hit units is cleared halfway, so it can hit them again on
            // the way back.
            let (elapsed_ticks, total_ticks) =
                (self.age_ticks.min(roll.return_ticks.into()) - 1, i32::from(roll.return_ticks));
            let distance = roll.start_distance
                + (roll.length - roll.start_distance)
                    * compute_sine(180 * elapsed_ticks / total_ticks)
                    / 1024;
            self.position = origin + (point - origin).scale_to_length(distance);
            if elapsed_ticks == total_ticks / 2 {
                self.touched_uids.clear();
            }
        } else if self.age_ticks > self.wait_ticks {
            let offset = point - self.position;
            self.position = self.position + offset.scale_to_length(roll.speed.min(offset.length()));
        }
    }
}

/// Creates `effect.count` area effects, or fewer if the battle would exceed `MAX_OBJECTS` of them.
pub fn create_areas(
    battle: &mut Battle,
    rules: &Rules,
    effect: &CreateArea,
    context: EffectContext,
) {
    let type_id = effect.area.id;
    let AreaType { single, spans, follows, ends_with, .. } = rules[type_id];
    if single {
        battle
            .areas
            .iter_mut()
            .filter(|area| area.type_id == type_id && area.context.actor == context.actor)
            .for_each(|area| area.is_finished = true);
    }
    let target =
        context.target.filter(|_| spans || [follows, ends_with].contains(&Some(Anchor::Target)));
    for member_index in 0..effect.count.min((MAX_OBJECTS - battle.areas.len()) as i32) {
        let mut position = context.get_anchor_point(rules[type_id].from);
        let (mut endpoints, mut wait_ticks) = ((position, position), 0);
        if let Some(roll) = rules[type_id].rolls {
            let mut line = Point::new(0, roll.length * context.team.get_forward_sign());
            if let Some(anchor) = roll.aimed_from {
                let direction = Some(context.point - context.origin)
                    .filter(|&offset| offset != Point::ZERO)
                    .unwrap_or(line);
                let angle_degrees = effect.fan_degrees
                    * (member_index + 1).div_euclid(2)
                    * if member_index % 2 == 1 { 1 } else { -1 };
                line = direction.scale_to_length(roll.length).rotate_by(angle_degrees);
                endpoints.0 = context.get_anchor_point(anchor);
                position = endpoints.0 + direction.scale_to_length(roll.start_distance);
            }
            endpoints.1 = endpoints.0 + line;
            if roll.scatter_ticks > 0 {
                wait_ticks = 1 + battle.random.sample_below(roll.scatter_ticks.into()) as i32;
            }
        }
        let bonus_damage = context.bonus_damage / effect.count;
        let context = EffectContext {
            origin: endpoints.0,
            point: endpoints.1,
            target,
            bonus_damage,
            ..context.to_indirect()
        };
        battle.areas.push(Area {
            type_id,
            position,
            context,
            age_ticks: 0,
            wait_ticks,
            touched_uids: Vec::new(),
            is_finished: false,
        });
    }
}

/// Moves each area effect, runs its scripts on the units that it covers, and removes finished area
/// effects.
pub fn update_areas(battle: &mut Battle, rules: &Rules, scratch: &mut Scratch) {
    // The loop bound is fixed, so an area effect created during this loop is first updated on the
    // next tick.
    for index in 0..battle.areas.len() {
        let area = &mut battle.areas[index];
        if area.is_finished {
            area.age_ticks += 1;
            continue;
        }
        let stats = &rules[area.type_id];
        match stats.rolls {
            Some(roll) if area.age_ticks > 0 => area.advance_position(roll),
            Some(_) => {}
            None => area.follow_anchors(stats, &battle.units),
        }
        let age = area.age_ticks;
        area.age_ticks += 1;
        let is_due = |PulseSchedule { first_tick, period_ticks, .. }| {
            age >= first_tick.into() && (age - i32::from(first_tick)) % i32::from(period_ticks) == 0
        };
        let is_pulse_due = stats.lingers.is_some_and(is_due);
        let is_touch_due = !stats.on.touch.is_empty() && (age == 0 || age > area.wait_ticks);
        if is_pulse_due || is_touch_due {
            let first_new_index = scratch.effect_queue.len();
            run_area_scripts(battle, rules, scratch, index, is_pulse_due);
            if let Some(end_tick) = stats.lingers.and_then(|lingers| lingers.buffs_end_tick) {
                for entry in &mut scratch.effect_queue[first_new_index..] {
                    if let QueuedEffect::Buff(buff) = &mut entry.effect {
                        buff.remaining_ticks =
                            buff.remaining_ticks.min((i32::from(end_tick) - age).max(0) as u16);
                    }
                }
            }
        }
        let area = &battle.areas[index];
        if !stats.on.end.is_empty() && area.get_remaining_ticks(rules) == 0 {
            let position = area.position.clamp_to_arena(0);
            interpreter::run_script(
                &stats.on.end,
                EffectContext { origin: position, point: position, ..area.context },
                battle,
                rules,
                scratch,
            );
        }
    }
    battle.areas.retain(|area| area.age_ticks == 0 || area.get_remaining_ticks(rules) > 0);
}

/// Appends the indices of the units that the area effect `area` currently hits to `covered`.
fn collect_covered_units(
    covered: &mut Vec<UnitIndex>,
    area: &Area,
    battle: &Battle,
    rules: &Rules,
    scratch: &Scratch,
) {
    let stats = &rules[area.type_id];
    let new_roll = stats.rolls.filter(|_| area.age_ticks == 1);
    let (selector, radius) = (&stats.covers, area.get_radius(stats));
    // Units attack before they move within a tick. A moving area effect that an attack created on
    // this tick therefore tests for hits against the units' positions before they moved.
    let uses_previous_positions = new_roll.is_some()
        && area.context.source == EffectSource::Shot
        && area.context.start_tick == battle.tick;
    let skips_killed_units = stats.rolls.is_some_and(|roll| roll.stops_on_touch);
    let is_covered = |&(index, unit): &(UnitIndex, &Unit)| {
        let position = if uses_previous_positions { unit.last_position } else { unit.position };
        selector.passes_filters(index, unit, &area.context, rules)
            && selector.overlaps_unit(
                radius,
                position - area.get_nearest_point(stats, position),
                unit,
                rules,
            )
            && !(skips_killed_units && scratch.sum_queued_damage(index) >= unit.hp + unit.shield)
    };
    covered.extend((0..).zip(&battle.units).filter(is_covered).map(|(index, _)| index));
    if stats.picks_healthiest {
        let get_sort_key = |&index: &UnitIndex| {
            let unit = battle.get_unit(index);
            (-unit.hp - unit.shield, (unit.position - area.position).length_squared())
        };
        let untouched = covered
            .iter()
            .copied()
            .filter(|&index| !area.touched_uids.contains(&battle.get_unit(index).uid));
        let healthiest = untouched.min_by_key(get_sort_key);
        covered.clear();
        covered.extend(healthiest);
    }
}

/// Runs the scripts of the area effect at `index`: `on.touch` for each newly covered unit and, if
/// `is_pulse_due`, `on.pulse` for each covered unit.
fn run_area_scripts(
    battle: &mut Battle,
    rules: &Rules,
    scratch: &mut Scratch,
    index: usize,
    is_pulse_due: bool,
) {
    let mut covered = scratch.acquire_index_buffer();
    let area = &battle.areas[index];
    collect_covered_units(&mut covered, area, battle, rules, scratch);
    let stats = &rules[area.type_id];
    let records_touches = area.get_remaining_ticks(rules) > 0
        && (stats.picks_healthiest || !stats.on.touch.is_empty());
    let context = EffectContext {
        origin: area.position.clamp_near_arena(),
        victim_count: covered.len() as u16,
        ..area.context
    };
    for &victim in &covered {
        let (uid, context) = (battle.get_unit(victim).uid, context.with_target(battle, victim));
        let area = &mut battle.areas[index];
        if !area.touched_uids.contains(&uid) {
            area.touched_uids.extend(records_touches.then_some(uid));
            area.is_finished = stats.rolls.is_some_and(|roll| roll.stops_on_touch);
            interpreter::run_script(&stats.on.touch, context, battle, rules, scratch);
        }
        if is_pulse_due {
            interpreter::run_script(&stats.on.pulse, context, battle, rules, scratch);
        }
    }
    scratch.release_index_buffer(covered);
}
