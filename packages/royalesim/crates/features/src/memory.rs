//! Match memory: tracks each team's elixir and card cycle from the plays and elixir changes that
//! both players observe.

use engine::rules::Periods;
use engine::{ELIXIR, MAX_ELIXIR};

use crate::frames::{Frames, LedgerEntry, Memory, NONE};

const UNITS_PER_MILLI_ELIXIR: i32 = ELIXIR / 1000;

impl Memory {
    /// Creates one team's elixir and card-cycle counts at the start of a match, when both players
    /// know the team's elixir.
    pub fn new(tick: i32, elixir_milli: i32) -> Self {
        Self {
            tick,
            previous_tick: tick,
            elixir: elixir_milli.saturating_mul(UNITS_PER_MILLI_ELIXIR),
            last_play_tick: tick,
            recent: [NONE; 8],
            seen: [NONE; 8],
            exact: 1,
            ..Self::default()
        }
    }

    /// Returns the estimated elixir, in thousandths of an elixir.
    pub fn get_elixir_milli(&self) -> i32 {
        self.elixir / UNITS_PER_MILLI_ELIXIR
    }

    fn regenerate(&mut self, periods: &Periods, start_tick: i32, end_tick: i32) {
        let uncapped = i64::from(self.elixir) + periods.compute_elixir_gain(start_tick, end_tick);
        self.elixir = uncapped.min(MAX_ELIXIR.into()) as i32;
        self.leaked = self.leaked.saturating_add((uncapped - i64::from(self.elixir)) as i32);
    }

    fn record_play(&mut self, card: i32, form: i32, tick: i32) {
        self.plays = self.plays.saturating_add(1);
        self.last_play_tick = tick;
        self.recent.rotate_right(1);
        self.recent[0] = card;
        if let Some(slot) = self.seen.iter().position(|id| [NONE, card].contains(id)) {
            self.seen[slot] = card;
            self.seen_plays[slot] = self.seen_plays[slot].saturating_add(1);
            self.seen_forms[slot] = self.seen_forms[slot].max(form);
        }
    }

    /// Advances one team's elixir and card-cycle counts to `tick`, by applying the elixir changes
    /// in `ledger`, which are sorted by tick.
    fn advance<'a>(
        &mut self,
        periods: &Periods,
        tick: i32,
        ledger: impl Iterator<Item = &'a LedgerEntry>,
    ) {
        let (mut regenerated_tick, was_full) = (self.tick, self.elixir == MAX_ELIXIR);
        for entry in ledger {
            self.regenerate(periods, regenerated_tick, entry.tick);
            regenerated_tick = entry.tick;
            let balance = self
                .elixir
                .saturating_add(entry.elixir_milli.saturating_mul(UNITS_PER_MILLI_ELIXIR));
            self.unaffordable = self.unaffordable.saturating_add((balance < 0).into());
            self.elixir = balance.clamp(0, MAX_ELIXIR);
            if entry.card_id != NONE {
                self.record_play(entry.card_id, entry.form, tick);
            }
        }
        self.regenerate(periods, regenerated_tick, tick);
        self.full_steps =
            self.full_steps.saturating_add((was_full && self.elixir == MAX_ELIXIR).into());
        (self.previous_tick, self.tick) = (self.tick, tick);
    }
}

/// Advances each team's elixir and card-cycle counts to its game's tick in `frames`. Counts that
/// are already at or after that tick are unchanged.
pub fn advance_memories(memories: &mut [[Memory; 2]], frames: &Frames, periods: &Periods) {
    for (game, teams) in memories.iter_mut().enumerate() {
        let tick = frames.games[game].tick;
        for (team, memory) in teams.iter_mut().enumerate().filter(|(_, memory)| memory.tick < tick)
        {
            let new_ticks = memory.tick..=tick;
            let is_new_entry =
                |entry: &&LedgerEntry| entry.team == team as i32 && new_ticks.contains(&entry.tick);
            memory.advance(periods, tick, frames.ledger.get_rows(game).iter().filter(is_new_entry));
            // A player's true elixir is hidden from the opponent, so it must not correct the elixir
            // estimate computed from observed plays. It is used only to record in `exact` whether
            // the estimate matches.
            let true_elixir = frames.players[game][team].elixir_milli;
            memory.exact &= i32::from(
                memory.unaffordable == 0
                    && (true_elixir == NONE || memory.get_elixir_milli() == true_elixir),
            );
        }
    }
}
