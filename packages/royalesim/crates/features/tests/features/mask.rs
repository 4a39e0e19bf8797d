use features::frames::{Entity, TILE, kind};

use crate::fixture::*;

/// Returns the hand slots that have a legal placement position in Blue's action mask.
fn find_playable_slots(scene: &Scene) -> Vec<usize> {
    let plays = scene.read_field(&*create_mask_kernel(), BLUE, "plays");
    (0..4).filter(|slot| plays[slot * TILE_COUNT..][..TILE_COUNT].contains(&1.0)).collect()
}

#[test]
fn mask_excludes_unaffordable_blocked_and_pending_slots() {
    let mut scene = Scene::default();
    assert_eq!(find_playable_slots(&scene), [0, 1, 2]);
    scene.players[0].pending_cost = 1;
    assert_eq!(find_playable_slots(&scene), [0, 1]);
    scene.players[0].hand_blocked[0] = 1;
    assert_eq!(find_playable_slots(&scene), [1]);
    scene.players[0].hand_pending[1] = 1;
    assert_eq!(find_playable_slots(&scene), []);
}

#[test]
fn only_noop_is_legal_outside_the_play_period() {
    let kernel = create_mask_kernel();
    for (tick, game_over) in [(99, 0), (6000, 0), (200, 1)] {
        let mut scene = Scene::default();
        (scene.game.tick, scene.game.game_over) = (tick, game_over);
        assert_eq!(find_nonzero_indices(&scene.run_kernel(&*kernel, BLUE)), [0]);
    }
}

#[test]
fn ability_must_be_available_and_affordable() {
    let mut scene = Scene::default();
    scene.players[0].ability_available = [1, 1, 0];
    scene.players[0].ability_cost = [5, 6, 1];
    assert_eq!(scene.read_field(&*create_mask_kernel(), BLUE, "presses"), [1.0, 0.0, 0.0]);
}

#[test]
fn mirror_uses_zone_of_copied_card_and_destroyed_towers() {
    // `zones` lists the masks of legal placement positions. Here mask `i` is the single byte `i`,
    // so the computed action mask shows which of them was selected.
    let settings = format!(
        "can_play = {{ first_play_tick = 0, buttons = false }}
        position_count = 1
        placements = [0, 0, 0, 0, 1]
        mirrors = [1]
        zones = {:?}
        fixed_buildings = []",
        Vec::from_iter(0..16)
    );
    let kernel = try_create_kernel("mask", &settings).unwrap();
    let mut scene = Scene::default();
    scene.players[1].mirror_target = 4;
    scene.players[0].tower_hp[2] = 0;

    assert_eq!(scene.read_field(&*kernel, RED, "plays"), [6.0, 14.0, 6.0, 0.0]);
}

#[test]
fn building_cannot_overlap_a_footprint() {
    let footprint = [8, 8, 11, 11].map(|tile| tile * TILE);
    let building = Entity { kind: kind::BUILDING, footprint, ..create_troop(BLUE, 9, 9) };
    let scene = Scene { entities: vec![building], ..Scene::default() };
    let plays = scene.read_field(&*create_mask_kernel(), BLUE, "plays");

    assert_eq!(
        find_nonzero_indices(&plays[9 * 18..][..18]),
        [1, 2, 3, 4, 5, 6, 12, 13, 14, 15, 16]
    );
}

#[test]
fn mask_with_too_few_zones_is_rejected() {
    let settings = "can_play = { first_play_tick = 0, buttons = false }
        position_count = 1
        placements = [0]
        mirrors = []
        zones = [1, 1]
        fixed_buildings = []";
    assert!(try_create_kernel("mask", settings).is_err_and(|error| error.contains("`zones`")));
}
