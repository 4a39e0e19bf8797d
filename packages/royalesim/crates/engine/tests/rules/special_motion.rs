//! Tests pulls, dashes, burrowing and units that ride on other units.

use engine::{Motion, Tower};

use crate::scene::*;

#[test]
fn tornado_pulls_hog_rider_to_king_tower_and_activates_it() {
    let is_king_activated = |casts_tornado: bool| {
        let mut scene = Scene::new();
        let hog = scene.spawn_unit(Red, "HogRider", tile(3, 14));
        scene.run_until(|s| s[hog].position.y < 9500);
        if casts_tornado {
            scene.play_card(Blue, "Tornado", tile(8, 6));
        }
        scene.run_through(300);
        scene.battle.players[Blue].is_king_active(scene.battle.tick)
    };
    assert!(is_king_activated(true));
    assert!(!is_king_activated(false));
}

#[test]
fn fisherman_pulls_self_to_building() {
    let mut scene = Scene::without_princess_towers();
    let fisherman = scene.spawn_unit(Blue, "Fisherman", tile(6, 14));
    let building = scene.spawn_unit(Red, "DummyBuilding", tile(12, 14));
    scene.run_until(|s| !s.get_damage_amounts(building).is_empty());

    assert_eq!(scene[building].position, tile(12, 14));
    assert!(scene.get_displacements(fisherman).iter().any(|step| step.x > 400));
}

#[test]
fn bandit_is_invulnerable_during_dash_and_deals_double_damage() {
    let mut scene = Scene::without_princess_towers();
    let bandit = scene.spawn_unit(Blue, "Assassin", tile(6, 14));
    let dummy = scene.spawn_unit(Red, "Dummy", tile(11, 14));
    scene.run_until(|s| matches!(s[bandit].motion, Motion::Dash { .. }));
    scene.play_card(Red, "Zap", tile(7, 14));
    scene.run_until(|s| s.get_damage_amounts(dummy).len() == 2);

    assert_eq!(scene.get_damage_amounts(dummy), [389, 194]);
    assert_eq!(scene.get_damage_amounts(bandit), []);
}

#[test]
fn mega_knight_jump_damages_target_and_adjacent_enemies() {
    let mut scene = Scene::without_princess_towers();
    scene.spawn_unit(Blue, "MegaKnight", tile(5, 14));
    let targets = [(10, 14), (10, 13)].map(|(x, y)| scene.spawn_unit(Red, "Dummy", tile(x, y)));
    scene.run_until(|s| !s.get_damage_amounts(targets[0]).is_empty());

    assert_eq!(targets.map(|dummy| scene.get_damage_amounts(dummy)), [[537]; 2]);
}

#[test]
fn miner_burrows_from_king_tower_and_is_untargetable_underground() {
    let mut scene = Scene::new();
    let miner = scene.deploy_card(Blue, "Miner", tile(3, 28))[0];
    assert!(
        scene[miner].position.is_within(scene[scene.get_tower(Blue, Tower::King)].position, 2000)
    );

    scene.run_until(|s| !s[miner].is_underground());
    assert!(scene[miner].position.is_within(tile(3, 28), 10));
    assert_eq!(
        (scene.get_damage_amounts(miner), scene.get_projectile_positions()),
        (vec![], vec![])
    );
}

#[test]
fn ram_rider_slows_troops_and_is_invulnerable_while_mounted() {
    let mut scene = Scene::new();
    let [ram, rider] = scene.deploy_card(Blue, "RamRider", tile(3, 10))[..] else {
        panic!("RamRider should spawn exactly two units")
    };
    let dummy = scene.spawn_unit(Red, "Dummy", tile(6, 14));
    scene.play_card(Red, "Zap", tile(3, 10));
    scene.run_until(|s| s[dummy].is_slowed(&RULES));

    assert_eq!(
        (scene.get_damage_amounts(ram), scene.get_damage_amounts(rider)),
        (vec![192], vec![])
    );
    scene.run_until(|s| !s.is_alive(ram));
    assert!(!scene.is_alive(rider));
}

#[test]
fn goblin_giant_riders_dismount_on_death() {
    let mut scene = Scene::new();
    scene.spawn_unit_with_hp(Blue, "GoblinGiant", SAFE_POSITION, Some(1));
    assert_eq!(scene.get_unit_names(Blue), ["GoblinGiant", "BackpackGoblin", "BackpackGoblin"]);

    scene.deploy_card(Red, "Zap", SAFE_POSITION);
    assert_eq!(scene.get_unit_names(Blue), ["SpearGoblin"; 2]);
}
