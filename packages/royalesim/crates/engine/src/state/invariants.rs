//! Invariants that hold for every battle between ticks. Loading a snapshot also checks them.

use crate::rules::MAX_LEVEL;
use crate::rules::geometry::{DIRECTION_LENGTH, MAX_OUTSIDE_DISTANCE};
use crate::state::buff::MAX_BUFFS;
use crate::state::command::PendingCommand;
use crate::state::effect_context::EffectContext;
use crate::state::player::ResolvedPlay;
use crate::state::unit::FULL_CHARGE;
use crate::{
    Battle, DECK_SIZE, HAND_SIZE, MAX_ABILITIES, MAX_ELIXIR, MAX_OBJECTS, Motion, Point, Rules,
    TILE, Team, Tower, Unit,
};

/// An upper bound on any hitpoints, duration or count that the rules can produce. The bound is far
/// below `i32::MAX`.
const VALUE_LIMIT: i32 = 100_000_000;
/// The maximum ratio of `hp` to `max_hp` that healing can produce, including a margin for rounding.
const MAX_OVERHEAL_FACTOR: i32 = 11;

fn check_condition(condition: bool, violation: &'static str) -> Result<(), &'static str> {
    if condition { Ok(()) } else { Err(violation) }
}

fn is_valid_level(level: u8) -> bool {
    (1..=MAX_LEVEL).contains(&level)
}

fn is_valid_play(play: ResolvedPlay) -> bool {
    is_valid_level(play.level) && (0..=20).contains(&play.cost)
}

fn is_within_limit(point: Point, limit: i32) -> bool {
    (-limit..=limit).contains(&point.x) && (-limit..=limit).contains(&point.y)
}

fn is_near_arena(point: Point) -> bool {
    is_within_limit(point, VALUE_LIMIT)
        && is_within_limit(point - point.clamp_to_arena(0), MAX_OUTSIDE_DISTANCE)
}

impl Battle {
    /// Returns a description of the first violated invariant as an error.
    pub fn check_invariants(&self, rules: &Rules) -> Result<(), &'static str> {
        let lengths =
            [self.units.len(), self.projectiles.len(), self.areas.len(), self.delayed_steps.len()];
        check_condition(
            lengths.iter().all(|&length| length <= MAX_OBJECTS),
            "more units, projectiles, areas or delayed steps than MAX_OBJECTS",
        )?;
        check_condition(
            [self.tick, self.next_uid].iter().all(|value| (0..VALUE_LIMIT).contains(value)),
            "a tick or next_uid out of range",
        )?;
        check_condition(self.obstacles.is_valid(), "an obstacle outside the arena")?;
        check_condition(
            self.units.is_sorted_by_key(|unit| unit.tower.is_none()),
            "a crown tower stored after another kind of unit",
        )?;
        Team::BOTH.into_iter().try_for_each(|team| self.check_player(team))?;
        self.units.iter().try_for_each(|unit| self.check_unit(unit, rules))?;
        for play in &self.accepted_plays {
            check_condition(
                is_valid_play(play.resolved) && play.position.is_in_arena(),
                "an accepted play with an invalid level, cost or position",
            )?;
        }
        for activation in &self.activations {
            let is_valid_index =
                activation.owner.is_none_or(|index| usize::from(index) < self.units.len());
            check_condition(
                is_valid_index && (0..=10).contains(&activation.cost),
                "an ability activation with an invalid owner or cost",
            )?;
        }
        for projectile in &self.projectiles {
            check_condition(
                is_near_arena(projectile.position),
                "a projectile far outside the arena",
            )?;
            self.check_context(&projectile.context)?;
        }
        for area in &self.areas {
            let has_valid_timers = [area.age_ticks, area.wait_ticks]
                .iter()
                .all(|value| (0..VALUE_LIMIT).contains(value));
            let EffectContext { origin, point, .. } = area.context;
            let is_close = |a, b| {
                is_within_limit(a, VALUE_LIMIT)
                    && is_within_limit(b, VALUE_LIMIT)
                    && is_within_limit(a - b, 41 * TILE)
            };
            let has_valid_path = is_close(origin, point) && is_close(area.position, point);
            check_condition(
                has_valid_timers && has_valid_path,
                "an area with an invalid age, wait time or position",
            )?;
            self.check_context(&EffectContext { point: origin, ..area.context })?;
        }
        self.delayed_steps.iter().try_for_each(|delayed| self.check_context(&delayed.context))
    }

    fn check_player(&self, team: Team) -> Result<(), &'static str> {
        let player = &self.players[team];
        let slots = || player.hand.iter().flatten().chain(&player.queue);
        let is_present = |slot| slots().any(|&stored_slot| stored_slot == slot);
        let is_permutation = slots().count() == DECK_SIZE && (0..DECK_SIZE as u8).all(is_present);
        check_condition(is_permutation, "a hand and queue that are not a permutation of the deck")?;
        check_condition((0..=MAX_ELIXIR).contains(&player.elixir), "elixir out of range")?;
        check_condition(
            (0..VALUE_LIMIT).contains(&player.refill_ms),
            "a refill time out of range",
        )?;
        let is_valid_command = |command: &PendingCommand| {
            usize::from(command.hand_slot) < HAND_SIZE + MAX_ABILITIES
                && (0..=20).contains(&command.cost)
        };
        let has_valid_commands = player.pending_commands.len() <= HAND_SIZE + MAX_ABILITIES
            && player.pending_commands.iter().all(is_valid_command);
        check_condition(
            has_valid_commands && player.last_play.is_none_or(is_valid_play),
            "a pending command or last_play with an invalid slot, level or cost",
        )?;
        check_condition(
            player.ability_slots.iter().all(|&slot| slot < DECK_SIZE as u8),
            "an ability slot outside the deck",
        )?;
        let has_valid_levels =
            player.levels.into_iter().chain([player.tower_level]).all(is_valid_level);
        check_condition(has_valid_levels, "a level out of range")?;
        for (tower, index) in Tower::ALL.into_iter().zip(player.towers) {
            let is_this_tower = |unit: &Unit| unit.team == team && unit.tower == Some(tower);
            let actual_index = self.units.iter().position(is_this_tower);
            check_condition(
                actual_index == index.map(usize::from),
                "a tower index that does not refer to that tower",
            )?;
        }
        Ok(())
    }

    fn check_unit(&self, unit: &Unit, rules: &Rules) -> Result<(), &'static str> {
        let has_valid_positions = unit.position.is_in_arena() && unit.last_position.is_in_arena();
        check_condition(
            has_valid_positions && unit.path.is_valid(),
            "a unit or its path outside the arena",
        )?;
        check_condition(
            unit.hp > 0 && (unit.hp - 1) / MAX_OVERHEAL_FACTOR < unit.max_hp,
            "hitpoints out of range",
        )?;
        check_condition(is_valid_level(unit.level), "a level out of range")?;
        let is_tower = rules[unit.type_id].kind.is_tower();
        check_condition(
            unit.tower.is_none() || is_tower,
            "a crown tower whose unit type is not a tower",
        )?;
        let &Unit {
            max_hp,
            shield,
            attack_progress_ms: progress_ms,
            reload_ms,
            stomp_ms,
            decay_remainder: decay,
            wave_firing_count: fired_in_wave,
            ..
        } = unit;
        let counters = [max_hp, shield, progress_ms, reload_ms, stomp_ms, decay, fired_in_wave];
        let has_valid_counters = counters.iter().all(|value| (0..VALUE_LIMIT).contains(value))
            && [unit.timer_ms, unit.activation_tick]
                .iter()
                .all(|value| (0..VALUE_LIMIT).contains(value))
            && (0..=FULL_CHARGE).contains(&unit.charge);
        check_condition(has_valid_counters, "a unit's counter out of range")?;
        let directions = [
            unit.facing,
            unit.path.segment_direction.unwrap_or_default(),
            Point::new(unit.steering, 0),
        ];
        check_condition(
            directions.iter().all(|&direction| is_within_limit(direction, DIRECTION_LENGTH)),
            "a direction vector longer than DIRECTION_LENGTH",
        )?;
        let has_valid_motion = match unit.motion {
            Motion::Free | Motion::Leap => true,
            Motion::Slide { to, speed } | Motion::Glide { to, speed, .. } => {
                is_near_arena(to) && (0..=10 * TILE).contains(&speed)
            }
            Motion::Carried { to, speed, .. } => {
                to.is_in_arena() && (0..=10 * TILE).contains(&speed)
            }
            Motion::Dash { to, .. } | Motion::Tunnel { to } => to.is_in_arena(),
            Motion::Ride { distance, degrees } => {
                is_within_limit(Point::new(distance, degrees), 4 * TILE)
            }
        };
        let has_valid_mount = unit.mount.is_none_or(|index| usize::from(index) < self.units.len());
        check_condition(
            has_valid_motion && has_valid_mount && is_within_limit(unit.pull, 2 * TILE),
            "a unit with an invalid motion, mount or pull",
        )?;
        check_condition(unit.buffs.len() <= MAX_BUFFS, "a unit with more buffs than MAX_BUFFS")?;
        check_condition(
            unit.buffs.iter().all(|active_buff| {
                active_buff.context.actor.or(active_buff.context.target).is_none()
            }),
            "a buff whose context has an actor or a target",
        )?;
        unit.buffs.iter().try_for_each(|active_buff| self.check_context(&active_buff.context))?;
        let mut targets = [unit.target, unit.abandoned_target].into_iter().flatten();
        let is_enemy =
            |index| self.units.get(usize::from(index)).is_some_and(|other| other.team != unit.team);
        check_condition(targets.all(is_enemy), "a target that is not an enemy unit")
    }

    fn check_context(&self, context: &EffectContext) -> Result<(), &'static str> {
        let is_valid_index = |index: &u16| usize::from(*index) < self.units.len();
        let has_valid_units = context.target.iter().chain(&context.actor).all(is_valid_index)
            && (0..=VALUE_LIMIT).contains(&context.bonus_damage);
        let has_valid_positions = is_near_arena(context.origin) && is_near_arena(context.point);
        check_condition(
            has_valid_units && has_valid_positions && is_valid_level(context.level),
            "an effect context with an invalid unit index, bonus damage, position or level",
        )
    }
}
