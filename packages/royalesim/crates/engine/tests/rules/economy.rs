//! Tests elixir regeneration, card costs and the card cycle.

use engine::{MAX_ELIXIR, Setup, Status};

use crate::scene::*;

#[test]
fn elixir_starts_at_six_and_is_full_after_225_ticks() {
    let mut scene = Scene::from_setup(&create_setup());
    scene.run_through(89);
    assert_eq!(scene.battle.players[Blue].elixir, 76_020);

    assert_eq!(scene.run_until(|s| s.battle.players[Blue].elixir == MAX_ELIXIR), 224);
    scene.run_through(300);
    assert_eq!(scene.battle.players[Red].elixir, MAX_ELIXIR);
}

#[test]
fn elixir_rate_doubles_in_last_regular_minute_and_triples_in_last_overtime_minute() {
    let mut scene = Scene::from_setup(&create_setup());
    let mut elixir_per_tick = Vec::new();
    for tick in 0..6000 {
        scene.battle.players[Blue].elixir = 0;
        scene.run_through(tick);
        elixir_per_tick.push(scene.battle.players[Blue].elixir);
    }

    assert_eq!([2399, 2400, 4799, 4800].map(|tick| elixir_per_tick[tick]), [178, 357, 357, 537]);
    assert_eq!(elixir_per_tick.iter().sum::<i32>(), 1_928_400);
}

#[test]
fn plays_are_rejected_before_tick_90() {
    let mut scene = Scene::from_setup(&create_setup());
    scene.run_through(88);
    assert_eq!(scene.play_slot(Blue, 0, SAFE_POSITION).status, Status::TooEarly);

    scene.run_through(89);
    assert_eq!(scene.play_slot(Blue, 0, SAFE_POSITION).status, Status::Ok);
}

#[test]
fn play_requires_full_elixir_cost() {
    let mut scene =
        Scene::from_setup(&Setup { start_tick: 100, elixir_milli: [3000, 2999], ..create_setup() });

    assert_eq!(scene.play_slot(Red, 0, tile(9, 20)).status, Status::NotEnoughElixir);
    assert_eq!(scene.play_slot(Blue, 0, tile(9, 10)).status, Status::Ok);
    assert_eq!(scene.battle.players[Blue].elixir, 0);
}

#[test]
fn first_hand_slot_refills_immediately_and_later_slots_one_second_apart() {
    let mut scene = Scene::new();
    for slot in 0..3 {
        scene.battle.players[Blue].elixir = MAX_ELIXIR;
        assert_eq!(scene.play_slot(Blue, slot, tile(9, 8)).status, Status::Ok);
        scene.run_through(scene.get_tick());
        assert_eq!(scene.battle.players[Blue].get_hand()[0], Some(get_card_id("Fireball")));
    }
    assert_eq!(scene.play_slot(Blue, 1, SAFE_POSITION).status, Status::EmptySlot);

    assert_eq!(scene.run_until(|s| s.battle.players[Blue].get_hand()[1].is_some()), 20);
    assert_eq!(scene.run_until(|s| s.battle.players[Blue].get_hand()[2].is_some()), 40);
}

#[test]
fn played_card_returns_to_hand_after_four_more_plays() {
    let mut scene = Scene::new();
    let mut played_cards = Vec::new();
    for _ in 0..6 {
        scene.battle.players[Blue].elixir = MAX_ELIXIR;
        played_cards.extend(scene.play_slot(Blue, 0, tile(9, 8)).card);
        scene.run_through(scene.get_tick() + 20);
    }

    assert_eq!(
        played_cards,
        ["Knight", "Fireball", "Zap", "Cannon", "Musketeer", "Knight"].map(get_card_id)
    );
}

#[test]
fn second_play_by_same_team_in_one_tick_is_rejected() {
    let mut scene = Scene::new();
    scene.play_card(Blue, "Knight", SAFE_POSITION);

    assert_eq!(scene.try_play_card(Blue, "Zap", SAFE_POSITION).status, Status::DuplicateTeam);
    assert_eq!(scene.try_play_card(Red, "Zap", SAFE_POSITION).status, Status::Ok);
}
