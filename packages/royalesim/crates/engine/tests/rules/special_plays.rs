//! Tests cards that grant elixir or are played as another card (such as Mirror), and card plays
//! whose execution is delayed.

use engine::{ELIXIR, MAX_ELIXIR, Setup, Shuffle, Status};

use crate::scene::*;

/// Returns Blue's elixir minus Red's elixir.
fn get_elixir_difference(scene: &Scene) -> i32 {
    scene.battle.players[Blue].elixir - scene.battle.players[Red].elixir
}

fn create_scene_without_elixir() -> Scene {
    Scene::from_setup(&Setup { start_tick: 100, elixir_milli: [0; 2], ..create_setup() })
}

/// Returns a scene in which Blue has the card `name` in slot 0, Archers in slot 1, and a command
/// delay of `delay_ticks`.
fn create_scene_with_card(name: &str, elixir_milli: i64, delay_ticks: i64) -> Scene {
    let (elixir_milli, command_delays) = ([elixir_milli; 2], [delay_ticks, 0]);
    let mut scene = Scene::from_setup(&Setup {
        start_tick: 100,
        elixir_milli,
        command_delays,
        ..create_setup()
    });
    scene.battle.players[Blue].deck[0] = get_card_id(name);
    scene
}

#[test]
fn elixir_collector_grants_one_elixir_per_interval_and_one_on_death() {
    let mut scene = create_scene_without_elixir();
    let collector = scene.spawn_unit_with_hp(Blue, "Elixir Collector", SAFE_POSITION, Some(170));
    assert_eq!(scene.run_until(|s| get_elixir_difference(s) != 0), 300);
    assert_eq!(get_elixir_difference(&scene), ELIXIR);

    scene.run_until(|s| !s.is_alive(collector));
    assert_eq!(get_elixir_difference(&scene), 2 * ELIXIR);
}

#[test]
fn elixir_golem_grants_enemy_four_elixir_in_total() {
    let mut scene = create_scene_without_elixir();
    scene.spawn_unit_with_hp(Blue, "ElixirGolem", tile(9, 18), Some(1));
    for column in [6, 12] {
        scene.spawn_unit(Red, "Wizard", tile(column, 22));
    }
    scene.run_until(|s| s.get_unit_names(Blue).is_empty());

    assert_eq!(get_elixir_difference(&scene), -4 * ELIXIR);
}

#[test]
fn mirror_repeats_last_card_with_cost_and_level_increased_by_one() {
    let mut scene = Scene::new();
    assert_eq!(scene.try_play_card(Blue, "Mirror", SAFE_POSITION).status, Status::NothingToMirror);
    scene.deploy_card(Blue, "Knight", SAFE_POSITION);
    assert_eq!(scene.try_play_card(Blue, "Mirror", tile(9, 20)).status, Status::OutOfTerritory);

    assert_eq!(scene.try_play_card(Blue, "Mirror", tile(3, 10)).cost, 4);
    scene.run_through(1);
    assert_eq!(scene.get_unit_names(Blue), ["Knight"; 2]);
    assert_eq!(scene[scene.get_units_spawned_on(1)[0]].level, 12);
}

#[test]
fn opening_hand_excludes_mirror_and_elixir_collector() {
    let excluded_cards = [get_card_id("Mirror"), get_card_id("Elixir Collector")];
    let mut setup = Setup { shuffle: Shuffle::Independent, ..create_setup() };
    setup.decks[Blue][..2].copy_from_slice(&excluded_cards.map(|card| card.0.into()));
    for seed in 0..200 {
        let hand = engine::Battle::new(&RULES, &setup, seed).unwrap().players[Blue].get_hand();
        assert!(hand.iter().flatten().all(|card| !excluded_cards.contains(card)), "seed {seed}");
    }
}

#[test]
fn spirit_empress_is_air_unit_for_six_elixir_and_otherwise_ground_unit_for_three() {
    for (elixir_milli, cost, type_name) in [(6000, 6, "FlyingEmpress"), (5999, 3, "WalkingEmpress")]
    {
        let mut scene = create_scene_with_card("MergeMaiden", elixir_milli, 0);
        assert_eq!(scene.play_slot(Blue, 0, SAFE_POSITION).cost, cost);
        scene.run_through(0);
        assert_eq!(scene.get_unit_names(Blue), [type_name]);
    }
}

#[test]
fn delayed_play_keeps_card_in_hand_until_executed() {
    let mut scene = create_scene_with_card("Knight", 10_000, 20);
    assert_eq!(scene.play_slot(Blue, 0, SAFE_POSITION).status, Status::Ok);
    scene.run_through(19);
    let blue = &scene.battle.players[Blue];
    assert_eq!((blue.get_hand()[0], blue.elixir), (Some(get_card_id("Knight")), MAX_ELIXIR));
    assert_eq!(scene.play_slot(Blue, 0, SAFE_POSITION).status, Status::CardPending);
    assert!(scene.get_unit_names(Blue).is_empty());

    scene.run_through(20);
    assert_eq!(scene.get_unit_names(Blue), ["Knight"]);
    assert_eq!(scene.battle.players[Blue].elixir / ELIXIR, 7);
}

#[test]
fn delayed_play_reserves_elixir() {
    let mut scene = create_scene_with_card("Knight", 5000, 20);
    scene.play_slot(Blue, 0, SAFE_POSITION);
    scene.run_through(0);

    assert_eq!(scene.play_slot(Blue, 1, SAFE_POSITION).status, Status::NotEnoughElixir);
}

#[test]
fn delayed_spirit_empress_variant_depends_on_elixir_at_execution() {
    let mut scene = create_scene_with_card("MergeMaiden", 5900, 20);
    assert_eq!(scene.play_slot(Blue, 0, SAFE_POSITION).cost, 3);
    scene.run_through(20);

    assert_eq!(scene.get_unit_names(Blue), ["FlyingEmpress"]);
}

#[test]
fn delayed_play_that_is_illegal_at_execution_costs_nothing() {
    let mut scene = create_scene_with_card("Knight", 10_000, 20);
    scene.battle.tick = RULES.clock.tiebreak_tick - 20;
    assert_eq!(scene.play_slot(Blue, 0, SAFE_POSITION).status, Status::Ok);
    scene.run_through(20);

    let blue = &scene.battle.players[Blue];
    assert_eq!(
        (blue.get_hand()[0], blue.get_available_elixir()),
        (Some(get_card_id("Knight")), MAX_ELIXIR)
    );
}
