//! Elixir regeneration and grants, and hand refills.

use crate::{Battle, ELIXIR, ElixirEvent, MAX_ELIXIR, Rules, Scratch, Team};

/// Adds one tick of elixir to each player, and refills an empty hand slot if a refill is due.
pub fn update_elixir_and_hands(battle: &mut Battle, rules: &Rules) {
    let period = rules.clock.periods.get_period(battle.tick);
    for player in &mut battle.players {
        player.elixir = (player.elixir + period.elixir_per_tick).min(MAX_ELIXIR);
        player.refill_hand(period);
    }
}

/// Adds `elixir_milli` thousandths of an elixir to `team`, up to `MAX_ELIXIR`, and records an
/// elixir event.
pub fn grant_elixir(battle: &mut Battle, scratch: &mut Scratch, team: Team, elixir_milli: i32) {
    let player = &mut battle.players[team];
    player.elixir = (player.elixir + elixir_milli * (ELIXIR / 1000)).min(MAX_ELIXIR);
    scratch.elixir_events.push(ElixirEvent::without_card(battle.tick, team, elixir_milli));
}
