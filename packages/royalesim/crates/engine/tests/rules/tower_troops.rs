//! Tests tower troops. Their published stats are the only source for the expected values.

use engine::{Setup, Tower};

use crate::scene::*;

/// A position that only Blue's low-x princess tower can attack.
const IN_RANGE_POSITION: engine::Point = tile(3, 12);
const ALLY_POSITION: engine::Point = tile(9, 13);

/// Returns a setup in which Blue has the tower troop `name` and Red has unarmed towers.
fn create_tower_troop_setup(name: &str) -> Setup {
    let ids = [name, "Unarmed"].map(|name| RULES.tower_troops.find_id(name).unwrap().0.into());
    Setup { start_tick: 100, tower_troops: ids, ..create_setup() }
}

fn create_tower_troop_scene(name: &str) -> Scene {
    Scene::from_setup(&create_tower_troop_setup(name))
}

#[test]
fn tower_troops_have_expected_hp_damage_and_attack_interval() {
    for (name, hitpoints, damage, interval_ticks) in [
        ("Princess", 3052, 109, 16),
        ("Cannoneer", 2616, 320, 44),
        ("DaggerDuchess", 2768, 107, 10),
        ("RoyalChef", 2703, 109, 20),
    ] {
        let mut scene = create_tower_troop_scene(name);
        let dummy = scene.spawn_dummy(IN_RANGE_POSITION);
        let tower_hp = Tower::ALL.map(|tower| scene[scene.get_tower(Blue, tower)].hp);

        assert_eq!(tower_hp, [4824, hitpoints, hitpoints], "{name}");
        assert_eq!([(); 3].map(|()| scene.run_until_damage(dummy)), [damage; 3], "{name}");
        assert_eq!(get_intervals(scene.get_damage_ticks(dummy)), [interval_ticks; 2], "{name}");
    }
}

#[test]
fn dagger_duchess_attacks_quickly_eight_times_and_then_at_reload_rate() {
    let mut scene = create_tower_troop_scene("DaggerDuchess");
    let dummy = scene.spawn_dummy(IN_RANGE_POSITION);
    scene.advance_ticks(180);

    assert_eq!(
        get_intervals(scene.get_damage_ticks(dummy)),
        [10, 10, 10, 10, 10, 10, 10, 28, 28, 28]
    );
}

#[test]
fn idle_dagger_duchess_reloads_one_dagger_every_900_ms_up_to_eight() {
    for (idle_ticks, dagger_count) in [(3 * 18, 3), (400, 8)] {
        let mut scene = create_tower_troop_scene("DaggerDuchess");
        let first = scene.spawn_dummy(IN_RANGE_POSITION);
        (0..8).for_each(|_| assert_eq!(scene.run_until_damage(first), 107));
        scene.kill_unit(first);
        scene.advance_ticks(idle_ticks);
        let second = scene.spawn_dummy(IN_RANGE_POSITION);
        scene.advance_ticks(130);

        let short_intervals = get_intervals(scene.get_damage_ticks(second))
            .into_iter()
            .take_while(|&interval| interval == 10);
        assert_eq!(1 + short_intervals.count(), dagger_count);
    }
}

/// Spawns a Blue dummy unit, and returns the ticks on which that unit reaches level 12 and level
/// 13.
fn measure_level_up_ticks(mut scene: Scene) -> [usize; 2] {
    let ally = scene.spawn_unit(Blue, "Dummy", ALLY_POSITION);
    [12, 13].map(|level| scene.run_until(|s| s[ally].level == level))
}

#[test]
fn royal_chef_grants_level_after_thirty_seconds_and_then_every_twenty_three() {
    let ticks = measure_level_up_ticks(create_tower_troop_scene("RoyalChef"));

    assert_near(ticks[0] as i32, 600, 20);
    assert_eq!(get_intervals(ticks), [460]);
}

#[test]
fn royal_chef_interval_is_longer_while_tower_attacks() {
    let mut scene = create_tower_troop_scene("RoyalChef");
    let enemy = scene.spawn_dummy(IN_RANGE_POSITION);
    scene[enemy].hp = 100_000;

    assert_eq!(get_intervals(measure_level_up_ticks(scene)), [460 * 100 / 80]);
}

#[test]
fn royal_chef_stops_when_both_princess_towers_are_destroyed() {
    let mut scene = create_tower_troop_scene("RoyalChef");
    let ally = scene.spawn_unit(Blue, "Dummy", ALLY_POSITION);
    scene.advance_ticks(500);
    for tower in [Tower::LowX, Tower::HighX] {
        scene.kill_unit(scene.get_tower(Blue, tower));
    }
    scene.advance_ticks(600);

    assert_eq!(scene[ally].level, 11);
}

#[test]
fn royal_chef_selects_highest_hp_troop_above_one_third_and_prefers_new_targets() {
    let mut scene = create_tower_troop_scene("RoyalChef");
    let building = scene.spawn_unit(Blue, "DummyBuilding", tile(12, 13));
    let [high_hp, medium_hp, low_hp] = [(3, 9000), (6, 5000), (9, 3000)]
        .map(|(column, hp)| scene.spawn_unit_with_hp(Blue, "Dummy", tile(column, 13), Some(hp)));
    scene.advance_ticks(200);
    for levels in [[12, 11, 11, 11], [12, 12, 11, 11], [13, 12, 11, 11]] {
        scene.advance_ticks(460);
        assert_eq!([high_hp, medium_hp, low_hp, building].map(|unit| scene[unit].level), levels);
    }
}

#[test]
fn royal_chef_defers_level_up_until_troop_exists() {
    let mut scene = create_tower_troop_scene("RoyalChef");
    scene.advance_ticks(1500);
    let ticks = measure_level_up_ticks(scene);

    assert_near(ticks[0] as i32, 1500, 20);
    assert_near(get_intervals(ticks)[0], 460, 1);
}
