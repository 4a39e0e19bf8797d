//! The main loop of a battle, which defines the order of the phases in a tick.

use crate::combat::{areas, attack, buffs, effect_queue, projectiles, targeting};
use crate::commands::{abilities, card_play, elixir};
use crate::movement::locomotion;
use crate::script::interpreter;
use crate::{Battle, Rules, Scratch, lifecycle, outcome};

/// The maximum number of death events, and of elixir events, that one `run_ticks` call reports.
const MAX_EVENTS: usize = 1 << 16;

impl Battle {
    /// Advances the battle by `tick_count` ticks, or until the battle ends. Replaces
    /// `scratch.deaths` and `scratch.elixir_events` with the events of those ticks.
    pub fn run_ticks(&mut self, rules: &Rules, scratch: &mut Scratch, tick_count: u32) {
        scratch.broad_phase.invalidate_towers();
        scratch.deaths.clear();
        scratch.elixir_events.clear();
        for _ in 0..tick_count {
            if self.outcome.is_some() {
                break;
            }
            run_tick(self, rules, scratch);
            scratch.deaths.truncate(MAX_EVENTS);
            scratch.elixir_events.truncate(MAX_EVENTS);
        }
    }
}

/// Advances the battle by 50 ms.
fn run_tick(battle: &mut Battle, rules: &Rules, scratch: &mut Scratch) {
    (scratch.is_movement_done, scratch.effect_count) = (false, 0);
    card_play::execute_due_commands(battle, rules);
    elixir::update_elixir_and_hands(battle, rules);
    outcome::update_tiebreak(battle, rules);
    card_play::start_accepted_plays(battle, rules, scratch);
    abilities::start_ready_abilities(battle, rules, scratch);
    targeting::update_targets(battle, rules, scratch);
    // Attacks run before movement, so a unit whose target is in range attacks instead of moving.
    attack::update_attacks(battle, rules, scratch);
    locomotion::move_units(battle, rules, scratch);
    lifecycle::update_timers(battle, rules, scratch);
    interpreter::run_delayed_steps(battle, rules, scratch);
    projectiles::update_projectiles(battle, rules, scratch);
    areas::update_areas(battle, rules, scratch);
    buffs::update_buffs(battle, rules, scratch);
    effect_queue::apply_queued_effects(battle, rules, scratch);
    lifecycle::remove_dead_units(battle, rules, scratch);
    outcome::check_win_condition(battle, rules);
    battle.tick += 1;
    debug_assert_eq!(battle.check_invariants(rules), Ok(()));
}
