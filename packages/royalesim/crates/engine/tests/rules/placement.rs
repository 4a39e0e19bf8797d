//! Tests at which positions a card may be played, and where the card is then placed.

use engine::{Point, Status, Team};

use crate::scene::*;

fn resolve_placement(
    scene: &Scene,
    team: Team,
    name: &str,
    position: Point,
) -> Result<Point, Status> {
    scene.battle.resolve_placement(&RULES, team, get_card_id(name), position)
}

#[test]
fn illegal_position_returns_matching_status() {
    let scene = Scene::new();
    for (name, position, status) in [
        ("Knight", tile(9, 15), Status::Water),
        ("Knight", tile(3, 15), Status::OutOfTerritory),
        ("Knight", tile(9, 17), Status::OutOfTerritory),
        ("Knight", tile(5, 0), Status::NoDeploy),
        ("Knight", tile(0, 14), Status::NoDeploy),
        ("Knight", tile(9, 2), Status::NoDeploy),
        ("Cannon", tile(9, 17), Status::OutOfTerritory),
        ("Log", tile(9, 17), Status::OutOfTerritory),
        ("GoblinBarrel", tile(9, 15), Status::Water),
        ("Fireball", tile(18, 10), Status::OutOfArena),
        ("Fireball", point(i32::MIN, i32::MAX), Status::OutOfArena),
    ] {
        assert_eq!(
            resolve_placement(&scene, Blue, name, position),
            Err(status),
            "{name} at {position:?}"
        );
    }
}

#[test]
fn troops_are_legal_in_fifteen_rows_and_spells_in_all_rows() {
    let scene = Scene::new();
    for (team, name, expected_rows) in
        [(Blue, "Knight", 0..15), (Red, "Knight", 17..32), (Red, "Zap", 0..32)]
    {
        let legal_rows =
            (0..32).filter(|&row| resolve_placement(&scene, team, name, tile(6, row)).is_ok());
        assert!(legal_rows.eq(expected_rows), "{team:?}'s {name}");
    }
}

#[test]
fn position_snaps_to_tile_center() {
    for name in ["Knight", "Cannon", "Fireball"] {
        assert_eq!(
            resolve_placement(&Scene::new(), Blue, name, point(9001, 10_999)),
            Ok(tile(9, 10)),
            "{name}"
        );
    }
}

#[test]
fn destroyed_princess_tower_extends_troop_territory_in_its_lane() {
    let scene = Scene::with_towers(100, [FULL_TOWER_HP, [4824, 0, 3052]]);

    for legal_position in [tile(3, 15), tile(0, 20), tile(8, 20)] {
        assert_eq!(resolve_placement(&scene, Blue, "Knight", legal_position), Ok(legal_position));
    }
    for illegal_position in [tile(3, 21), tile(9, 20), tile(14, 15)] {
        assert_eq!(
            resolve_placement(&scene, Blue, "Knight", illegal_position),
            Err(Status::OutOfTerritory)
        );
    }
    assert_eq!(resolve_placement(&scene, Blue, "Cannon", tile(3, 19)), Err(Status::OutOfTerritory));
    assert_eq!(resolve_placement(&scene, Red, "Knight", tile(3, 12)), Err(Status::OutOfTerritory));
}

#[test]
fn troop_placed_on_own_tower_moves_to_nearest_side() {
    for (position, expected) in [
        (tile(3, 6), tile(3, 4)),
        (tile(3, 7), tile(3, 8)),
        (tile(2, 6), tile(1, 6)),
        (tile(4, 6), tile(5, 6)),
        (tile(2, 7), tile(1, 7)),
    ] {
        assert_eq!(
            resolve_placement(&Scene::new(), Blue, "Knight", position),
            Ok(expected),
            "{position:?}"
        );
    }
}

#[test]
fn blocked_building_moves_to_nearest_free_position() {
    let mut scene = Scene::new();
    scene.spawn_unit(Blue, "Cannon", tile(9, 10));
    for (position, expected) in [
        (tile(6, 14), tile(6, 13)),
        (tile(0, 10), tile(1, 10)),
        (tile(3, 8), tile(3, 9)),
        (tile(11, 10), tile(12, 10)),
    ] {
        assert_eq!(
            resolve_placement(&scene, Blue, "Cannon", position),
            Ok(expected),
            "{position:?}"
        );
    }
}

#[test]
fn tesla_snaps_to_tile_corner() {
    assert_eq!(
        resolve_placement(&Scene::new(), Blue, "Tesla", tile(9, 10)),
        Ok(point(9000, 10_000))
    );
    assert_eq!(
        resolve_placement(&Scene::new(), Red, "Tesla", tile(9, 21)),
        Ok(point(9000, 21_000))
    );
}

#[test]
fn building_is_rejected_when_no_position_is_free() {
    let mut scene = Scene::new();
    while let Ok(position) = resolve_placement(&scene, Blue, "Cannon", tile(9, 10)) {
        scene.spawn_unit(Blue, "Cannon", position);
    }

    assert_eq!(scene.try_play_card(Blue, "Cannon", tile(9, 10)).status, Status::Occupied);
    assert!(!scene.battle.has_free_position(&RULES, Blue, get_card_id("Cannon")));
    assert!(scene.battle.has_free_position(&RULES, Red, get_card_id("Cannon")));
}

#[test]
fn rejected_play_does_not_change_state() {
    let mut scene = Scene::new();
    let initial_hash = scene.battle.compute_state_hash();

    assert_eq!(scene.play_slot(Blue, 0, tile(9, 20)).status, Status::OutOfTerritory);
    assert_eq!(scene.play_slot(Blue, -1, SAFE_POSITION).status, Status::BadSlot);
    assert_eq!(scene.battle.compute_state_hash(), initial_hash);
}
