//! Tests multi-target, piercing, chained, combo and secondary attacks, and counterattacks.

use crate::scene::*;

fn spawn_dummies<const N: usize>(scene: &mut Scene, tiles: [(i32, i32); N]) -> [Uid; N] {
    tiles.map(|(column, row)| scene.spawn_unit(Red, "Dummy", tile(column, row)))
}

#[test]
fn electro_wizard_hits_two_targets_once_or_one_target_twice() {
    let mut scene = Scene::without_princess_towers();
    scene.spawn_unit(Blue, "ElectroWizard", SAFE_POSITION);
    let [first, second, third] = spawn_dummies(&mut scene, [(9, 17), (11, 17), (12, 17)]);
    scene.run_through(20);
    assert_eq!(
        [first, second, third].map(|dummy| scene.get_damage_amounts(dummy)),
        [&[117][..], &[117], &[]]
    );

    let mut scene = Scene::without_princess_towers();
    scene.spawn_unit(Blue, "ElectroWizard", SAFE_POSITION);
    let [only_target] = spawn_dummies(&mut scene, [(9, 17)]);
    scene.run_through(20);
    assert_eq!(scene.get_damage_amounts(only_target), [2 * 117]);
}

#[test]
fn executioner_axe_hits_units_in_line_outbound_and_on_return() {
    let mut scene = Scene::without_princess_towers();
    scene.spawn_unit(Blue, "AxeMan", tile(6, 14));
    let targets = spawn_dummies(&mut scene, [(8, 14), (10, 14), (10, 17)]);
    scene.run_through(45);

    assert_eq!(targets.map(|dummy| scene.get_damage_amounts(dummy).len()), [2, 2, 0]);
}

#[test]
fn electro_dragon_attack_chains_to_three_enemies() {
    let mut scene = Scene::without_princess_towers();
    scene.spawn_unit(Blue, "ElectroDragon", tile(1, 14));
    let targets = spawn_dummies(&mut scene, [(4, 14), (7, 17), (7, 14), (10, 17)]);
    scene.run_through(40);

    assert_eq!(targets.map(|dummy| scene.get_damage_amounts(dummy).len()), [1, 1, 1, 0]);
    assert!(scene.get_damage_ticks(targets[2]) < scene.get_damage_ticks(targets[1]));
}

#[test]
fn monk_third_hit_has_bonus_damage_and_knocks_back_giant() {
    let mut scene = Scene::without_princess_towers();
    scene.spawn_unit(Blue, "Monk", tile(9, 14));
    let giant = scene.spawn_unit(Red, "Giant", tile(10, 14));
    scene.spawn_unit(Blue, "DummyBuilding", tile(12, 14));
    scene.run_until(|s| s[giant].is_in_knockback());

    assert_eq!(scene.get_damage_amounts(giant), [140, 140, 422]);
}

#[test]
fn fisherman_pulls_distant_troop() {
    let mut scene = Scene::without_princess_towers();
    let fisherman = scene.spawn_unit(Blue, "Fisherman", tile(6, 14));
    let [target] = spawn_dummies(&mut scene, [(12, 14)]);
    scene.run_until(|s| !s.get_damage_amounts(target).is_empty());

    assert_eq!(scene[fisherman].position, tile(6, 14));
    assert!(scene[target].position.is_within(tile(6, 14), 2000));
}

#[test]
fn rune_giant_buff_adds_damage_to_every_third_ally_attack() {
    let mut scene = Scene::without_princess_towers();
    scene.spawn_unit(Blue, "GiantBuffer", tile(7, 14));
    scene.spawn_unit(Red, "DummyBuilding", tile(5, 14));
    scene.spawn_unit(Blue, "Knight", SAFE_POSITION);
    let [dummy] = spawn_dummies(&mut scene, [(10, 14)]);
    scene.run_until(|s| s.get_damage_amounts(dummy).len() == 6);

    assert_eq!(scene.get_damage_amounts(dummy), [202, 202, 422].repeat(2));
}

#[test]
fn electro_giant_counterattacks_only_nearby_attackers() {
    let mut scene = Scene::without_princess_towers();
    let giant = scene.spawn_unit(Red, "ElectroGiant", SAFE_POSITION);
    scene.spawn_unit(Blue, "DummyBuilding", tile(11, 14));
    let knight = scene.spawn_unit(Blue, "Knight", tile(8, 14));
    let musketeer = scene.spawn_unit(Blue, "Musketeer", tile(9, 9));
    scene.run_until(|s| s.get_damage_amounts(giant).len() == 2);

    assert_eq!(scene.get_damage_amounts(knight), [192]);
    assert!(scene[knight].last_stunned_tick > 0);
    assert_eq!(scene.get_damage_amounts(musketeer), []);
}

#[test]
fn ronin_blocks_one_melee_hit_and_reflects_double_damage() {
    let mut scene = Scene::without_princess_towers();
    let ronin = scene.spawn_unit(Blue, "Ronin", SAFE_POSITION);
    let knight = scene.spawn_unit(Red, "Knight", tile(10, 14));
    scene.run_through(25);
    assert_eq!(scene.get_damage_amounts(ronin), []);
    assert!(scene.get_damage_amounts(knight).contains(&(2 * 202)));

    scene.run_through(60);
    assert_eq!(scene.get_damage_amounts(ronin), [202]);
}

#[test]
fn royal_ghost_is_untargetable_until_attacking() {
    let mut scene = Scene::without_princess_towers();
    let cannon = scene.spawn_unit(Red, "Cannon", SAFE_POSITION);
    let ghost = scene.spawn_unit(Blue, "Ghost", tile(5, 14));
    let targeted_tick = scene.run_until(|s| s.get_target(cannon) == Some(ghost));

    let first_hit = scene.get_damage_events(cannon).into_iter().find(|&(_, damage)| damage > 200);
    assert_eq!(first_hit.map(|(tick, _)| tick + 1), Some(targeted_tick));
}
