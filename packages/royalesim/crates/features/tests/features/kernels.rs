use features::frames::{Entity, NONE};

use crate::fixture::*;

#[test]
fn planes_are_rotated_for_red() {
    let scene = Scene { entities: vec![create_troop(BLUE, 3, 5)], ..Scene::default() };
    let kernel = create_kernel("planes", "");
    let find_tiles = |team, key| find_nonzero_indices(&scene.read_field(&*kernel, team, key));

    assert_eq!(find_tiles(BLUE, "own_ground_troops"), [5 * 18 + 3]);
    assert_eq!(find_tiles(RED, "enemy_ground_troops"), [26 * 18 + 14]);
    assert_eq!(find_tiles(RED, "own_ground_troops"), []);
}

#[test]
fn planes_sum_the_units_on_a_tile() {
    let scene = Scene { entities: vec![create_troop(BLUE, 0, 0); 3], ..Scene::default() };
    let kernel = create_kernel("planes", "");
    let keys = ["own_ground_troops", "own_hp", "own_hp_frac"];

    assert_eq!(keys.map(|key| scene.read_field(&*kernel, BLUE, key)[0]), [3.0, 1.5, 0.5]);
}

#[test]
fn card_planes_show_the_oldest_unit_on_a_tile() {
    let troop = create_troop(BLUE, 0, 0);
    let entities = [(5, 1), (2, 7), (9, 3)].map(|(uid, card_id)| Entity { uid, card_id, ..troop });
    let scene = Scene { entities: entities.to_vec(), ..Scene::default() };

    assert_eq!(scene.read_field(&*create_kernel("card_planes", ""), BLUE, "own_cards")[0], 9.0);
}

#[test]
fn token_rows_list_own_units_first_from_the_back_edge() {
    let entities =
        vec![create_troop(RED, 0, 1), create_troop(BLUE, 0, 9), create_troop(BLUE, 0, 4)];
    let scene = Scene { entities, ..Scene::default() };
    let read_column = |key| scene.read_field(&*create_kernel("token_rows", ""), BLUE, key);

    assert_eq!(read_column("y")[..4], [450.0, 950.0, 150.0, 0.0]);
    assert_eq!(read_column("enemy")[..4], [0.0, 0.0, 1.0, 0.0]);
    assert_eq!(read_column("token")[..4], [5.0, 5.0, 5.0, 0.0]);
}

#[test]
fn rows_beyond_the_limit_are_dropped() {
    let scene = Scene { entities: vec![create_troop(BLUE, 0, 0); 20], ..Scene::default() };

    assert_eq!(scene.run_kernel(&*create_kernel("row_count", ""), BLUE), [12.0]);
    assert_eq!(scene.read_field(&*create_kernel("entity_rows", ""), BLUE, "present"), [1.0; 12]);
}

#[test]
fn stun_that_ended_since_the_previous_observation_is_reported() {
    let troop = create_troop(BLUE, 0, 0);
    let kernel = create_kernel("entity_rows", "");
    for (last_stunned_tick, expected) in [(189, 0.0), (190, 1.0)] {
        let entities = vec![Entity { last_stunned_tick, ..troop }];
        let mut scene = Scene { entities, ..Scene::default() };
        scene.memory[0].previous_tick = 190;
        assert_eq!(scene.read_field(&*kernel, BLUE, "stunned")[0], expected);
    }
}

#[test]
fn enemy_elixir_is_the_estimate_unless_revealed() {
    let mut scene = Scene::default();
    scene.players[1].elixir_milli = 2500;
    let read_elixir =
        |reveal| scene.read_field(&*create_kernel("vector", reveal), BLUE, "enemy_elixir");

    assert_eq!(read_elixir(""), [0.5]);
    assert_eq!(read_elixir("enemy_elixir = true"), [0.25]);
}

#[test]
fn enemy_hand_is_inferred_from_the_card_cycle() {
    let mut scene = Scene::default();
    scene.memory[1].seen = [0, 1, 2, 3, 4, 5, 6, 7];
    scene.memory[1].recent = [7, 6, 5, 4, NONE, NONE, NONE, NONE];
    let possible = scene.read_field(&*create_kernel("vector", ""), BLUE, "enemy_possible_hand");
    let queue = scene.read_field(&*create_kernel("card_tokens", ""), BLUE, "enemy_queue");

    assert_eq!(find_nonzero_indices(&possible), [0, 1, 2, 3]);
    assert_eq!(queue, [7.0, 8.0, 9.0, 10.0]);
}
