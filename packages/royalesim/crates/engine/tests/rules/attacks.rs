//! Tests the attack cycle, projectiles, splash damage and shields.

use engine::Team;

use crate::scene::*;

/// Returns a scene with a Blue Knight and a Red Knight in attack range of each other.
fn create_knight_duel() -> (Scene, Uid, Uid) {
    let mut scene = Scene::new();
    let blue = scene.spawn_unit(Blue, "Knight", tile(9, 13));
    let red = scene.spawn_unit(Red, "Knight", point(9500, 14_900));
    (scene, blue, red)
}

/// Returns the ticks, up to `last_tick`, on which Blue's Knight deals damage, given that `team`
/// casts `spell` on that Knight on tick 19.
fn get_hit_ticks_with_spell(team: Team, spell: &str, last_tick: usize) -> Vec<usize> {
    let mut scene = Scene::new();
    scene.spawn_unit(Blue, "Knight", tile(9, 13));
    let dummy = scene.spawn_unit(Red, "Dummy", point(9500, 14_900));
    scene.run_through(18);
    scene.play_card(team, spell, tile(9, 10));
    scene.run_through(last_tick);
    scene.get_damage_ticks(dummy)
}

#[test]
fn two_knights_deal_equal_damage_and_die_on_same_tick() {
    let (mut scene, blue, red) = create_knight_duel();
    assert_eq!(scene[blue].hp, 1766);

    assert_eq!(scene.run_until(|s| !s.is_alive(blue)), 201);
    assert!(!scene.is_alive(red));
    for knight in [blue, red] {
        assert_eq!(
            scene.get_damage_events(knight),
            [9, 33, 57, 81, 105, 129, 153, 177].map(|tick| (tick, 202))
        );
    }
}

#[test]
fn stun_pauses_attack_without_resetting_progress() {
    assert_eq!(get_hit_ticks_with_spell(Red, "Zap", 67), [9, 43, 67]);
    assert_eq!(get_hit_ticks_with_spell(Red, "Freeze", 127), [9, 103, 127]);
}

#[test]
fn rage_increases_attack_speed_for_its_duration() {
    assert_eq!(get_hit_ticks_with_spell(Blue, "Rage", 149), [9, 33, 51, 69, 88, 106, 125, 149]);
}

#[test]
fn stun_does_not_cancel_hit_due_on_same_tick() {
    let (mut scene, _, red) = create_knight_duel();
    scene.run_through(8);
    scene.play_card(Red, "Zap", tile(9, 13));
    scene.run_through(9);

    assert_eq!(scene.get_damage_events(red), [(9, 202)]);
}

#[test]
fn knight_retargets_after_delay_following_kill() {
    let mut scene = Scene::new();
    let knight = scene.spawn_unit(Blue, "Knight", tile(9, 13));
    let first = scene.spawn_unit_with_hp(Red, "Dummy", SAFE_POSITION, Some(1));
    let second = scene.spawn_unit(Red, "Dummy", tile(8, 14) - point(200, 0));

    assert_eq!(scene.run_until(|s| !s.is_alive(first)), 9);
    assert_eq!(scene.run_until(|s| s.get_target(knight) == Some(second)), 15);
    assert_eq!(scene.run_until(|s| !s.get_damage_events(second).is_empty()), 32);
}

#[test]
fn musketeer_projectile_has_travel_time() {
    let mut scene = Scene::new();
    scene.spawn_unit(Blue, "Musketeer", point(9500, 13_500));
    let building = scene.spawn_unit(Red, "DummyBuilding", point(9500, 19_500));

    assert_eq!(scene.run_until(|s| !s.get_projectile_positions().is_empty()), 13);
    assert_eq!(scene.get_projectile_positions(), [point(9500, 13_950)]);
    scene.run_through(18);
    assert_eq!(scene.get_projectile_positions(), [point(9500, 18_950)]);
    scene.run_through(19);
    assert_eq!(scene.get_damage_events(building), [(19, 217)]);
}

#[test]
fn projectile_persists_after_attacker_dies() {
    let mut scene = Scene::new();
    let musketeer = scene.spawn_unit_with_hp(Blue, "Musketeer", tile(9, 13), Some(1));
    let building = scene.spawn_unit(Red, "DummyBuilding", tile(9, 19));
    scene.run_until(|s| !s.get_projectile_positions().is_empty());
    scene.play_card(Red, "Zap", tile(9, 13));

    assert_eq!(scene.run_until(|s| !s.is_alive(musketeer)), 14);
    assert_eq!(scene.run_until(|s| !s.get_damage_events(building).is_empty()), 19);
}

#[test]
fn valkyrie_splash_damages_surrounding_enemies_but_not_allies() {
    let mut scene = Scene::new();
    scene.spawn_unit(Blue, "Valkyrie", tile(9, 13));
    let enemies =
        [tile(9, 14), tile(9, 11)].map(|position| scene.spawn_unit(Red, "Dummy", position));
    let ally = scene.spawn_unit(Blue, "Dummy", tile(11, 13));
    scene.run_through(5);

    assert_eq!(enemies.map(|enemy| scene.get_damage_events(enemy)), [[(1, 266)], [(1, 266)]]);
    assert_eq!(scene.get_damage_events(ally), []);
}

#[test]
fn wizard_splash_is_centered_on_target() {
    let mut scene = Scene::new();
    scene.spawn_unit(Blue, "Wizard", tile(9, 10));
    let [target, near, far] =
        [0, 2000, -2001].map(|x| scene.spawn_unit(Red, "Dummy", point(9000 + x, 14_900)));
    scene.run_until(|s| !s.get_damage_events(target).is_empty());

    assert_eq!(scene.get_damage_events(near), scene.get_damage_events(target));
    assert_eq!(scene.get_damage_events(far), []);
}

#[test]
fn shield_absorbs_excess_damage() {
    let mut scene = Scene::new();
    scene.spawn_unit(Blue, "MiniPekka", tile(9, 13));
    let guard = scene.spawn_unit(Red, "SkeletonWarriors", SAFE_POSITION);
    assert_eq!(scene[guard].shield, 256);
    scene.run_until(|s| s[guard].shield < 256);

    assert_eq!((scene[guard].shield, scene[guard].hp), (0, 81));
}
