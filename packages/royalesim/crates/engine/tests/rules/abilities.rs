//! Tests the activation rules that all hero and champion abilities share.

use engine::rules::Form;
use engine::{ELIXIR, MAX_ELIXIR, Setup, Status};

use crate::scene::*;

/// Returns Blue's elixir, rounded to the nearest integer.
fn get_rounded_elixir(scene: &Scene) -> i32 {
    (scene.battle.players[Blue].elixir + ELIXIR / 2) / ELIXIR
}

#[test]
fn activation_requires_living_unit_charge_and_elixir_and_is_paid_immediately() {
    let mut scene = Scene::with_hero("Knight");
    assert_eq!(scene.try_activate_ability(0), Status::NoHero);
    let knight = scene.deploy_first_card(PLAY_POSITION);
    assert_eq!(scene.try_activate_ability(1), Status::NoHero);
    scene.battle.players[Blue].elixir = 2 * ELIXIR - 1;
    assert_eq!(scene.try_activate_ability(0), Status::NotEnoughElixir);

    scene.battle.players[Blue].elixir = 2 * ELIXIR;
    assert_eq!((scene.try_activate_ability(0), scene.battle.players[Blue].elixir), (Status::Ok, 0));
    scene.advance_ticks(200);
    assert_eq!(scene.try_activate_ability(0), Status::AbilitySpent);
    scene.kill_unit(knight);
    assert_eq!(scene.try_activate_ability(0), Status::NoHero);
}

#[test]
fn activation_counts_toward_limit_of_one_command_per_tick() {
    let mut scene = Scene::with_hero("Knight");
    scene.deploy_first_card(PLAY_POSITION);
    scene.try_activate_ability(0);

    assert_eq!(scene.play_slot(Blue, 1, PLAY_POSITION).status, Status::DuplicateTeam);
}

#[test]
fn unit_does_not_move_during_cast_time() {
    let mut scene = Scene::with_hero("Knight");
    let knight = scene.deploy_first_card(PLAY_POSITION);
    scene.advance_ticks(5);
    let (activation_tick, start_position) = (scene.get_tick(), scene[knight].position);
    scene.activate_ability();

    assert_eq!(
        scene.run_until(|s| s[knight].position != start_position) - activation_tick,
        1200 / 50
    );
}

#[test]
fn activation_is_deferred_while_unit_deploys() {
    let mut scene = Scene::with_hero("Knight");
    let knight = scene.play_first_card(PLAY_POSITION)[0];
    scene.activate_ability();
    assert_eq!(get_rounded_elixir(&scene), 8);
    let deployed_tick = scene.run_until(|s| s[knight].is_deployed());

    assert_eq!(scene.run_until(|s| s[knight].shield > 0) - deployed_tick, 4);
}

#[test]
fn activation_is_deferred_while_unit_is_stunned() {
    let mut scene = Scene::with_hero("Knight");
    let knight = scene.deploy_first_card(PLAY_POSITION);
    scene.cast_spell_on("Freeze", knight);
    scene.activate_ability();
    let stun_end_tick = scene.run_until(|s| s[knight].get_stun_ticks(&RULES) == 0);

    assert_eq!(scene.run_until(|s| s[knight].shield > 0) - stun_end_tick, 4);
}

#[test]
fn deferred_activation_is_refunded_if_unit_dies() {
    let mut scene = Scene::with_hero("Giant");
    let giant = scene.deploy_first_card(PLAY_POSITION);
    scene.activate_ability();
    scene.advance_ticks(5);
    assert_eq!(get_rounded_elixir(&scene), 8);
    scene.kill_unit(giant);
    scene.advance_ticks(1);

    assert_eq!(scene.battle.players[Blue].elixir, MAX_ELIXIR);
}

#[test]
fn started_ability_is_cancelled_without_refund_if_unit_dies() {
    let mut scene = Scene::with_hero("Musketeer");
    let musketeer = scene.deploy_first_card(PLAY_POSITION);
    scene.activate_ability();
    scene.kill_unit(musketeer);
    scene.advance_ticks(20);

    assert_eq!((scene.get_unit_names(Blue), get_rounded_elixir(&scene)), (vec![], 7));
}

#[test]
fn guardian_spawns_if_little_prince_dies_after_activation() {
    let mut scene = Scene::with_champion("LittlePrince");
    let prince = scene.deploy_first_card(PLAY_POSITION);
    scene.activate_ability();
    scene.kill_unit(prince);
    scene.advance_ticks(20);

    assert_eq!(scene.get_unit_names(Blue), ["Guardian"]);
}

#[test]
fn newest_unit_owns_ability_and_charges_are_per_unit() {
    let mut scene = Scene::with_hero("Knight");
    let (older, newer) =
        (scene.deploy_first_card(tile(3, 9)), scene.deploy_first_card(PLAY_POSITION));
    scene.activate_ability();
    scene.advance_ticks(5);
    assert_eq!([older, newer].map(|knight| scene[knight].shield), [0, 512]);
    assert_eq!(scene.try_activate_ability(0), Status::AbilitySpent);

    scene.kill_unit(newer);
    scene.activate_ability();
    scene.advance_ticks(5);
    assert_eq!(scene[older].shield, 512);
}

#[test]
fn hero_ability_indices_precede_champion_ability_indices() {
    let deck = [("Monk", Form::Base), ("Giant", Form::Hero), ("Knight", Form::Hero)];
    let scene = Scene::from_setup(&create_setup_with_cards(&deck));
    let cards = [0, 1, 2].map(|ability_index| {
        scene.battle.get_ability_state(&RULES, Blue, ability_index).unwrap().card
    });

    assert_eq!(cards, ["Giant", "Knight", "Monk"].map(get_card_id));
}

/// Returns a scene with a deployed hero Knight, in which Blue's command delay is 20 ticks.
fn create_command_delay_scene() -> (Scene, Uid) {
    let setup = create_setup_with_cards(&[("Knight", Form::Hero)]);
    let mut scene = Scene::from_setup(&Setup { command_delays: [20, 0], ..setup });
    scene.play_first_card(PLAY_POSITION);
    let knight = scene.run_until_spawned("HeroKnight");
    scene.advance_ticks(20);
    (scene, knight)
}

#[test]
fn delayed_activation_reserves_elixir_and_rejects_duplicate() {
    let (mut scene, knight) = create_command_delay_scene();
    let activation_tick = scene.get_tick();
    scene.activate_ability();
    let blue = &scene.battle.players[Blue];
    assert_eq!((blue.elixir, blue.get_available_elixir()), (MAX_ELIXIR, 8 * ELIXIR));
    assert_eq!(scene.try_activate_ability(0), Status::CardPending);

    assert_eq!(scene.run_until(|s| s[knight].shield > 0) - activation_tick, 23);
    assert_eq!(get_rounded_elixir(&scene), 8);
}

#[test]
fn delayed_activation_costs_nothing_if_unit_dies() {
    let (mut scene, knight) = create_command_delay_scene();
    scene.activate_ability();
    scene.kill_unit(knight);
    scene.advance_ticks(20);

    assert_eq!(scene.battle.players[Blue].get_available_elixir(), MAX_ELIXIR);
}

#[test]
fn tiebreak_rejects_activations_and_clears_deferred_ones() {
    let start_tick = i64::from(RULES.clock.tiebreak_tick) - 30;
    let mut scene = Scene::from_setup(&Setup {
        start_tick,
        ..create_setup_with_cards(&[("Giant", Form::Hero)])
    });
    scene.deploy_first_card(PLAY_POSITION);
    scene.activate_ability();
    scene.advance_ticks(9);
    assert_eq!(scene.try_activate_ability(0), Status::GameOver);

    scene.run_until(|s| s.battle.outcome.is_some());
    assert!(scene.get_unit_names(Blue).is_empty());
}
