//! Tests target selection and king tower activation.

use engine::Tower;

use crate::scene::*;

#[test]
fn troop_targets_nearest_enemy() {
    let mut scene = Scene::new();
    let knight = scene.spawn_unit(Blue, "Knight", tile(9, 10));
    let [_, near, _] = [tile(9, 14), tile(11, 12), tile(5, 10)]
        .map(|position| scene.spawn_unit(Red, "Dummy", position));
    scene.run_through(0);

    assert_eq!(scene.get_target(knight), Some(near));
}

#[test]
fn only_anti_air_units_target_air_units() {
    for (name, attacks_air) in [("Knight", false), ("Cannon", false), ("Musketeer", true)] {
        let mut scene = Scene::new();
        let unit = scene.spawn_unit(Blue, name, tile(9, 13));
        let dragon = scene.spawn_unit(Red, "BabyDragon", SAFE_POSITION);
        scene.run_through(0);

        assert_eq!(scene.get_target(unit) == Some(dragon), attacks_air, "{name}");
    }
}

#[test]
fn giant_ignores_troops_and_targets_building() {
    let mut scene = Scene::new();
    let giant = scene.spawn_unit(Red, "Giant", tile(3, 14));
    scene.spawn_unit(Blue, "Knight", tile(3, 12));
    let cannon = scene.spawn_unit(Blue, "Cannon", tile(8, 10));
    scene.run_through(0);

    assert_eq!(scene.get_target(giant), Some(cannon));
}

#[test]
fn moving_troop_retargets_to_nearer_enemy_but_attacking_troop_does_not() {
    for (distance, expects_retarget) in [(4000, true), (2000, false)] {
        let mut scene = Scene::new();
        let knight = scene.spawn_unit(Blue, "Knight", tile(9, 10));
        let first = scene.spawn_unit(Red, "Dummy", tile(9, 10) + point(0, distance));
        scene.run_through(0);
        let nearer = scene.spawn_unit(Red, "Dummy", tile(9, 10) + point(1200, 0));
        scene.run_through(1);

        assert_eq!(scene.get_target(knight), Some(if expects_retarget { nearer } else { first }));
    }
}

#[test]
fn zap_makes_tower_retarget_to_nearest_enemy() {
    let mut scene = Scene::new();
    let tower = scene.get_tower(Blue, Tower::LowX);
    let far = scene.spawn_unit(Red, "Dummy", tile(3, 13));
    scene.run_through(0);
    let near = scene.spawn_unit(Red, "Dummy", tile(3, 9));
    scene.run_through(30);
    assert_eq!(scene.get_target(tower), Some(far));

    scene.play_card(Red, "Zap", tile(3, 6));
    assert_eq!(scene.run_until(|s| s.get_target(tower) == Some(near)), 42);
}

#[test]
fn ranged_unit_skips_target_with_pending_lethal_damage_but_melee_unit_does_not() {
    for (name, skips_dying_target) in [("Archer", true), ("Knight", false)] {
        let mut scene = Scene::new();
        scene.spawn_unit(Blue, "Musketeer", tile(9, 8));
        let dying_dummy = scene.spawn_unit_with_hp(Red, "Dummy", SAFE_POSITION, Some(217));
        scene.run_until(|s| !s.get_projectile_positions().is_empty());
        let attacker = scene.spawn_unit(Blue, name, tile(8, 14));
        let healthy_dummy = scene.spawn_unit(Red, "Dummy", tile(6, 14));
        scene.run_through(scene.get_tick());

        assert_eq!(
            scene.get_target(attacker),
            Some(if skips_dying_target { healthy_dummy } else { dying_dummy }),
            "{name}"
        );
    }
}

#[test]
fn princess_tower_attacks_every_16_ticks_within_range() {
    for (y, hit_count) in [(15_500, 3), (15_501, 0)] {
        let mut scene = Scene::new();
        let dummy = scene.spawn_unit(Red, "Dummy", point(3500, y));
        scene.run_through(62);

        assert_eq!(scene.get_damage_events(dummy), [(30, 109), (46, 109), (62, 109)][..hit_count]);
    }
}

/// Spawns a Red dummy unit that only Blue's king tower attacks, and returns that tower and that
/// unit. Two other dummy units serve as the princess towers' targets.
fn spawn_dummy_near_king_tower(scene: &mut Scene) -> (Uid, Uid) {
    scene.spawn_unit(Red, "Dummy", tile(0, 6));
    scene.spawn_unit(Red, "Dummy", tile(17, 6));
    (scene.get_tower(Blue, Tower::King), scene.spawn_unit(Red, "Dummy", tile(9, 7)))
}

#[test]
fn undamaged_king_tower_is_inactive() {
    let mut scene = Scene::new();
    let (_, dummy) = spawn_dummy_near_king_tower(&mut scene);
    scene.run_through(300);

    assert_eq!(scene.get_damage_events(dummy), []);
}

#[test]
fn king_tower_activates_71_ticks_after_damage() {
    let mut scene = Scene::new();
    let (king, dummy) = spawn_dummy_near_king_tower(&mut scene);
    scene.play_card(Red, "Zap", tile(9, 2));

    assert_eq!(scene.run_until(|s| s.get_target(king) == Some(dummy)), 71);
    let is_firing = |s: &Scene| {
        s.get_projectile_positions()
            .iter()
            .any(|projectile| projectile.is_within(s[king].position, 1200))
    };
    assert_eq!([scene.run_until(is_firing), scene.run_until(is_firing)], [80, 100]);
}

#[test]
fn king_tower_activates_when_princess_tower_is_destroyed() {
    let mut scene = Scene::with_towers(100, [[4824, 1, 3052], FULL_TOWER_HP]);
    let (king, dummy) = spawn_dummy_near_king_tower(&mut scene);
    scene.play_card(Red, "Zap", tile(1, 8));

    assert_eq!(scene.run_until(|s| s.get_target(king) == Some(dummy)), 71);
    assert_eq!(scene.get_damage_events(king), []);
}
