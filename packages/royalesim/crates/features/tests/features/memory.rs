use engine::rules::{Period, Periods};
use engine::{ELIXIR, MAX_ELIXIR};
use features::frames::{LedgerEntry, Memory, NONE};
use features::memory::advance_memories;

use crate::fixture::*;

/// Advances the tracked elixir and card-cycle counts of `scene` to `tick`, at one elixir per 100
/// ticks. Returns Red's counts.
fn advance_to(scene: &mut Scene, tick: i32, ledger: &[LedgerEntry]) -> Memory {
    let period = Period { from_tick: 0, rate: 1, elixir_per_tick: ELIXIR / 100, refill_ms: 0 };
    scene.game.tick = tick;
    let mut frames = scene.build_frames();
    frames.ledger.push_game(ledger.iter().copied());
    advance_memories(std::slice::from_mut(&mut scene.memory), &frames, &Periods(vec![period]));
    scene.memory[1]
}

fn create_red_entry(tick: i32, card_id: i32, cost: i32) -> LedgerEntry {
    LedgerEntry { team: RED, tick, card_id, elixir_milli: -1000 * cost, ..LedgerEntry::default() }
}

#[test]
fn play_updates_only_its_teams_elixir_and_cycle() {
    let mut scene = Scene::default();
    let ledger = [(210, 7), (220, 3), (230, 7)].map(|(tick, id)| create_red_entry(tick, id, 1));
    let red = advance_to(&mut scene, 300, &ledger);

    assert_eq!((red.get_elixir_milli(), red.plays), (3000, 3));
    assert_eq!(red.recent[..4], [7, 3, 7, NONE]);
    assert_eq!(red.seen[..3], [7, 3, NONE]);
    assert_eq!(red.seen_plays[..3], [2, 1, 0]);
    assert_eq!((scene.memory[0].get_elixir_milli(), scene.memory[0].plays), (6000, 0));
}

#[test]
fn ability_cost_is_not_counted_as_a_play() {
    let red = advance_to(&mut Scene::default(), 300, &[create_red_entry(250, NONE, 2)]);
    assert_eq!((red.get_elixir_milli(), red.plays), (4000, 0));
}

#[test]
fn elixir_above_the_maximum_is_counted_as_leaked() {
    let red = advance_to(&mut Scene::default(), 900, &[]);
    assert_eq!((red.elixir, red.leaked), (MAX_ELIXIR, 2 * ELIXIR));
}

#[test]
fn advancing_to_the_same_tick_changes_nothing() {
    let (mut scene, ledger) = (Scene::default(), [create_red_entry(250, 7, 3)]);
    let expected = advance_to(&mut scene, 300, &ledger);
    assert_eq!(advance_to(&mut scene, 300, &ledger), expected);
}

#[test]
fn true_elixir_affects_only_the_exact_flag() {
    let advance_with_true_elixir = |elixir_milli| {
        let mut scene = Scene::default();
        scene.players[1].elixir_milli = elixir_milli;
        advance_to(&mut scene, 300, &[])
    };
    let matching = advance_with_true_elixir(6000);

    assert_eq!(matching.exact, 1);
    assert_eq!(advance_with_true_elixir(1234), Memory { exact: 0, ..matching });
}
