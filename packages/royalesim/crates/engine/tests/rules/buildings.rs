//! Tests building lifetimes, spawners, ramping damage and hidden buildings.

use crate::scene::*;

#[test]
fn cannon_decay_starts_after_deployment() {
    let mut scene = Scene::new();
    let cannon = scene.deploy_card(Blue, "Cannon", tile(9, 10))[0];

    for (tick, hp) in [(19, 824), (20, 823), (21, 822), (22, 820), (23, 819)] {
        scene.run_through(tick);
        assert_eq!(scene[cannon].hp, hp, "tick {tick}");
    }
    assert_eq!(scene.run_until(|s| !s.is_alive(cannon)), 621);
}

/// Plays the card `name`, and returns the spawn tick of each unit from tick 1 to `last_tick`.
fn get_spawn_ticks(name: &str, last_tick: usize) -> Vec<usize> {
    let mut scene = Scene::new();
    scene.play_card(Blue, name, tile(6, 0));
    scene.run_through(last_tick);
    (1..=last_tick).flat_map(|tick| vec![tick; scene.get_units_spawned_on(tick).len()]).collect()
}

#[test]
fn tombstone_spawns_skeletons_in_pairs() {
    assert_eq!(get_spawn_ticks("Tombstone", 200), [19, 28, 98, 108, 178, 188]);
}

#[test]
fn witch_spawns_four_skeletons_every_seven_seconds() {
    assert_eq!(get_spawn_ticks("Witch", 320), [[38; 4], [178; 4], [318; 4]].concat());
}

fn create_inferno_tower_scene() -> (Scene, Uid) {
    let mut scene = Scene::new();
    scene.spawn_unit(Blue, "InfernoTower", tile(9, 10));
    let dummy = scene.spawn_unit(Red, "Dummy", SAFE_POSITION);
    (scene, dummy)
}

#[test]
fn inferno_tower_damage_increases_every_two_seconds() {
    let (mut scene, dummy) = create_inferno_tower_scene();
    scene.run_through(87);

    let damage = [43, 43, 43, 43, 158, 158, 158, 158, 158, 847, 847];
    assert_eq!(scene.get_damage_events(dummy), (7..).step_by(8).zip(damage).collect::<Vec<_>>());
}

#[test]
fn zap_resets_inferno_tower_damage() {
    let (mut scene, dummy) = create_inferno_tower_scene();
    scene.run_through(48);
    scene.play_card(Red, "Zap", tile(9, 10));
    scene.run_through(80);

    assert_eq!(scene.get_damage_events(dummy)[5..], [(47, 158), (80, 43)]);
}

/// Casts `spell` on `tesla`, and returns whether `tesla` loses more hitpoints than its lifetime
/// decay alone removes.
fn takes_spell_damage(scene: &mut Scene, tesla: Uid, spell: &str) -> bool {
    let cast_tick = scene.get_tick();
    scene.play_card(Red, spell, scene[tesla].position);
    scene.run_through(cast_tick + 40);
    scene.get_damage_events(tesla).iter().any(|&(tick, damage)| tick >= cast_tick && damage > 3)
}

#[test]
fn only_earthquake_and_freeze_damage_hidden_tesla() {
    for spell in ["Fireball", "Zap", "Arrows", "Poison", "Earthquake", "Freeze"] {
        let mut scene = Scene::new();
        let tesla = scene.deploy_card(Blue, "Tesla", tile(9, 10))[0];
        scene.run_through(40);

        let expects_damage = ["Earthquake", "Freeze"].contains(&spell);
        assert_eq!(takes_spell_damage(&mut scene, tesla, spell), expects_damage, "{spell}");
    }
}

#[test]
fn hidden_tesla_is_untargetable_until_enemy_is_in_range() {
    let mut scene = Scene::new();
    let tesla = scene.spawn_unit(Blue, "Tesla", tile(5, 10));
    scene.run_through(0);
    let hog = scene.spawn_unit(Red, "HogRider", tile(3, 18));

    let reveal_tick = scene.run_until(|s| s.get_target(tesla) == Some(hog));
    assert_ne!(scene.get_target(hog), Some(tesla));
    assert_eq!(scene.run_until(|s| s.get_target(hog) == Some(tesla)), reveal_tick + 1);
    assert!(takes_spell_damage(&mut scene, tesla, "Zap"));
}

#[test]
fn tesla_hides_again_after_target_dies() {
    for (delay_ticks, is_exposed) in [(10, true), (30, false)] {
        let mut scene = Scene::new();
        let tesla = scene.spawn_unit(Blue, "Tesla", tile(9, 10));
        let dummy = scene.spawn_unit_with_hp(Red, "Dummy", SAFE_POSITION, Some(1));
        let kill_tick = scene.run_until(|s| !s.is_alive(dummy));
        scene.run_through(kill_tick + delay_ticks);

        assert_eq!(
            takes_spell_damage(&mut scene, tesla, "Zap"),
            is_exposed,
            "after {delay_ticks} ticks"
        );
    }
}
