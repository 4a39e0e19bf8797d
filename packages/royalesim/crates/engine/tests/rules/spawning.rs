//! Tests death spawns, transformations and clones.

use crate::scene::*;

/// Returns a scene in which Zap has just killed a Blue unit of the card `name`.
fn create_scene_after_death(name: &str) -> Scene {
    let mut scene = Scene::new();
    scene.spawn_unit_with_hp(Blue, name, SAFE_POSITION, Some(1));
    scene.deploy_card(Red, "Zap", SAFE_POSITION);
    scene
}

#[test]
fn golem_deals_death_damage_and_spawns_two_golemites() {
    let mut scene = Scene::new();
    scene.spawn_unit_with_hp(Blue, "Golem", SAFE_POSITION, Some(1));
    let bystander = scene.spawn_unit(Red, "Dummy", tile(9, 12));
    scene.deploy_card(Red, "Zap", SAFE_POSITION);
    scene.run_through(2);

    assert_eq!(scene.get_unit_names(Blue), ["Golemite"; 2]);
    assert_eq!(scene.get_damage_amounts(bystander), [225]);
}

#[test]
fn phoenix_respawns_from_egg_only_once() {
    let mut scene = create_scene_after_death("Phoenix");
    scene.run_through(2);
    assert_eq!(scene.get_unit_names(Blue), ["PhoenixEgg"]);

    scene.run_until(|s| s.get_unit_names(Blue) == ["RebornPhoenix"]);
    scene.run_until(|s| s.get_unit_names(Blue).is_empty());
    scene.run_through(scene.get_tick() + 5);
    assert!(scene.get_unit_names(Blue).is_empty());
}

#[test]
fn balloon_bomb_explodes_three_seconds_after_death() {
    let mut scene = create_scene_after_death("Balloon");
    let dummy = scene.spawn_unit(Red, "Dummy", SAFE_POSITION);
    scene.run_through(100);

    assert_eq!(scene.get_damage_events(dummy), [(61, 240)]);
}

#[test]
fn cursed_troop_spawns_hog_for_mother_witch_on_death() {
    let mut scene = Scene::new();
    scene.spawn_unit(Blue, "WitchMother", tile(6, 14));
    let skeleton = scene.spawn_unit(Red, "Skeletons", tile(11, 14));
    scene.run_until(|s| !s.is_alive(skeleton));

    assert_eq!(scene.get_unit_names(Blue), ["MotherWitch", "CursedHog"]);
}

#[test]
fn cannon_cart_becomes_decaying_building_at_half_hp() {
    let mut scene = Scene::new();
    let cart = scene.spawn_unit_with_hp(Blue, "MovingCannon", tile(9, 10), Some(1200));
    for type_name in ["CannonCart", "BrokenCannon"] {
        scene.deploy_card(Red, "Zap", scene[cart].position);
        scene.run_through(scene.get_tick() + 20);
        assert_eq!(scene.get_unit_names(Blue), [type_name]);
    }
    let (position, hp) = (scene[cart].position, scene[cart].hp);
    assert!((700..1200 - 2 * 192).contains(&hp));

    scene.run_through(scene.get_tick() + 20);
    assert_eq!(scene[cart].position, position);
    assert!(scene[cart].hp < hp);
}

#[test]
fn clone_copies_allied_troops_with_one_hp_and_one_shield() {
    let mut scene = Scene::new();
    scene.spawn_unit(Blue, "DarkPrince", SAFE_POSITION);
    scene.spawn_unit(Blue, "DummyBuilding", tile(11, 14));
    scene.spawn_unit(Red, "Dummy", tile(7, 14));
    let clones = scene.deploy_card(Blue, "Clone", SAFE_POSITION);

    assert_eq!(scene.get_unit_names(Blue), ["DarkPrince", "DummyBuilding", "DarkPrince"]);
    assert_eq!(
        Vec::from_iter(clones.iter().map(|&clone| (scene[clone].hp, scene[clone].shield))),
        [(1, 1)]
    );
}

#[test]
fn clone_is_not_cloned_again_and_its_death_spawns_are_clones() {
    let mut scene = Scene::new();
    scene.spawn_unit(Blue, "Golem", SAFE_POSITION);
    scene.deploy_card(Blue, "Clone", SAFE_POSITION);
    assert_eq!(scene.deploy_card(Blue, "Clone", SAFE_POSITION).len(), 1);

    let golemites = scene.deploy_card(Red, "Zap", SAFE_POSITION);
    assert_eq!(Vec::from_iter(golemites.iter().map(|&golemite| scene[golemite].hp)), [1; 4]);
}
