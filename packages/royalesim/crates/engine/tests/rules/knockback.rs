//! Tests knockback from spells.

use engine::Point;

use crate::scene::*;

/// Casts `spell` one tile to the left of a dummy unit, and returns that unit's x displacement on
/// each tick of the knockback.
fn measure_knockback(spell: &str) -> Vec<i32> {
    let mut scene = Scene::new();
    let dummy = scene.spawn_unit(Blue, "Dummy", tile(9, 11));
    scene.play_card(Red, spell, tile(8, 11));
    let hit_tick = scene.run_until(|s| !s.get_damage_events(dummy).is_empty());
    assert_eq!(scene[dummy].position, tile(9, 11));
    scene.run_until(|s| !s[dummy].is_in_knockback());
    scene.get_displacements(dummy)[hit_tick + 1..].iter().map(|step| step.x).collect()
}

#[test]
fn fireball_knockback_is_seven_eighths_of_tile() {
    assert_eq!(measure_knockback("Fireball"), [200, 175, 150, 125, 100, 75, 50, 25, 0, -25]);
}

#[test]
fn snowball_and_rocket_knockback_is_1600_millitiles() {
    for spell in ["Snowball", "Rocket"] {
        assert_eq!(measure_knockback(spell).iter().sum::<i32>(), 1600, "{spell}");
    }
}

#[test]
fn only_log_knocks_back_giant() {
    for (spell, expects_knockback) in [("Fireball", false), ("Snowball", false), ("Log", true)] {
        let mut scene = Scene::new();
        let giant = scene.spawn_unit(Red, "Giant", SAFE_POSITION);
        scene.play_card(Blue, spell, tile(9, 13));
        scene.run_until(|s| !s.get_damage_events(giant).is_empty());

        assert_eq!(scene[giant].is_in_knockback(), expects_knockback, "{spell}");
    }
}

#[test]
fn building_is_immune_to_knockback() {
    let mut scene = Scene::new();
    let building = scene.spawn_unit(Red, "DummyBuilding", SAFE_POSITION);
    scene.play_card(Blue, "Log", tile(9, 13));
    scene.run_through(30);

    assert_eq!(scene.get_damage_events(building).len(), 1);
    assert!(scene.get_displacements(building).iter().all(|&step| step == Point::ZERO));
}
