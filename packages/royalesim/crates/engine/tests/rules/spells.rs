//! Tests the timing, targets and damage of spells.

use engine::{Point, Tower};

use crate::scene::*;

const RED_TOWER_POSITION: Point = point(3500, 25_500);

/// Casts `spell` on Red's low-x princess tower, and returns the damage events of that tower and of
/// an adjacent dummy unit.
fn measure_spell_damage(spell: &str) -> [Vec<(usize, i32)>; 2] {
    let mut scene = Scene::new();
    let dummy = scene.spawn_unit(Red, "Dummy", RED_TOWER_POSITION + point(1600, 0));
    scene.play_card(Blue, spell, RED_TOWER_POSITION);
    scene.run_through(200);
    [scene.get_tower(Red, Tower::LowX), dummy].map(|unit| scene.get_damage_events(unit))
}

#[test]
fn spells_hit_on_expected_ticks_with_reduced_tower_damage() {
    let spells: [(&str, &[usize], i32, i32); 9] = [
        ("Fireball", &[38], 159, 688),
        ("Rocket", &[66], 342, 1484),
        ("Snowball", &[28], 45, 179),
        ("Arrows", &[21, 25, 29], 25, 122),
        ("Zap", &[0], 48, 192),
        ("Freeze", &[0], 38, 148),
        ("Rage", &[11], 46, 179),
        ("Poison", &[25, 45, 65, 85, 105, 125, 145, 165], 21, 92),
        ("Earthquake", &[19, 39, 59], 49, 81),
    ];
    for (spell, ticks, tower_damage, troop_damage) in spells {
        let build_events = |damage| ticks.iter().map(|&tick| (tick, damage)).collect::<Vec<_>>();
        assert_eq!(
            measure_spell_damage(spell),
            [build_events(tower_damage), build_events(troop_damage)],
            "{spell}"
        );
    }
}

#[test]
fn fireball_launches_from_caster_king_tower() {
    let mut scene = Scene::new();
    scene.play_card(Blue, "Fireball", RED_TOWER_POSITION);
    scene.run_through(0);

    assert_eq!(scene.get_projectile_positions(), [point(8858, 3582)]);
}

#[test]
fn goblin_barrel_spawns_three_goblins_at_target() {
    let mut scene = Scene::new();
    scene.play_card(Blue, "GoblinBarrel", RED_TOWER_POSITION);
    scene.run_through(57);

    let goblins = scene.get_units_spawned_on(57);
    assert_eq!(goblins.len(), 3);
    assert!(
        goblins.iter().all(|&goblin| scene[goblin].position.is_within(RED_TOWER_POSITION, 1000))
    );
}

#[test]
fn log_hits_once_per_unit_in_path() {
    let mut scene = Scene::new();
    let building = scene.spawn_unit(Red, "DummyBuilding", point(3500, 19_500));
    scene.play_card(Blue, "Log", point(3500, 14_500));
    scene.run_through(100);

    assert_eq!(scene.get_damage_events(building), [(28, 268)]);
    assert_eq!(scene.get_damage_events(scene.get_tower(Red, Tower::LowX)), [(56, 35)]);
}

#[test]
fn log_and_earthquake_do_not_hit_air_units() {
    for (spell, hits_air) in [("Log", false), ("Earthquake", false), ("Arrows", true)] {
        let mut scene = Scene::new();
        let dragon = scene.spawn_unit(Blue, "BabyDragon", tile(9, 14));
        scene.play_card(Red, spell, tile(9, 17));
        scene.run_through(25);

        assert_eq!(!scene.get_damage_events(dragon).is_empty(), hits_air, "{spell}");
    }
}

#[test]
fn zap_uses_circular_hitbox_for_troops_and_square_hitbox_for_buildings() {
    for (name, distance, is_hit) in [
        ("Dummy", 3000, true),
        ("Dummy", 3001, false),
        ("DummyBuilding", 3099, true),
        ("DummyBuilding", 3100, false),
    ] {
        let mut scene = Scene::new();
        let unit = scene.spawn_unit(Red, name, tile(9, 20) + point(distance, 0));
        scene.play_card(Blue, "Zap", tile(9, 20));
        scene.run_through(0);

        assert_eq!(!scene.get_damage_events(unit).is_empty(), is_hit, "{name} at {distance}");
    }
}

#[test]
fn earthquake_deals_bonus_damage_to_buildings() {
    let mut scene = Scene::new();
    let building = scene.spawn_unit(Red, "DummyBuilding", tile(9, 20));
    scene.play_card(Blue, "Earthquake", tile(9, 20));
    scene.run_through(100);

    assert_eq!(scene.get_damage_events(building), [(19, 283), (39, 283), (59, 283)]);
}

#[test]
fn poison_damage_stacks() {
    let mut scene = Scene::new();
    let dummy = scene.spawn_unit(Red, "Dummy", tile(9, 20));
    for tick in 0..2 {
        scene.play_card(Blue, "Poison", tile(9, 20));
        scene.run_through(tick);
    }
    scene.run_through(200);

    assert_eq!(scene[dummy].max_hp - scene[dummy].hp, 2 * 8 * 92);
}

#[test]
fn spell_does_not_damage_allies() {
    let mut scene = Scene::new();
    let [ally, enemy] = [(Blue, tile(8, 14)), (Red, SAFE_POSITION)]
        .map(|(team, position)| scene.spawn_unit(team, "Dummy", position));
    scene.play_card(Blue, "Rocket", SAFE_POSITION);
    scene.run_until(|s| !s.get_damage_events(enemy).is_empty());

    assert_eq!(scene.get_damage_events(ally), []);
}
