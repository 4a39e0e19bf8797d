//! Tests each hero's ability.

use engine::{Status, Tower};

use crate::scene::*;

#[test]
fn hero_balloon_drops_skeleton_on_nearest_ground_enemy() {
    let mut scene = Scene::with_hero("Balloon");
    let (near, far) = (scene.spawn_dummy(tile(6, 8)), scene.spawn_dummy(tile_ahead(5)));
    scene.deploy_first_card(PLAY_POSITION);
    scene.activate_ability();

    assert_eq!([(); 2].map(|()| scene.run_until_damage(near)), [230, 204]);
    assert_eq!(scene.get_unit_names(Blue), ["HeroBalloon", "Paratrooper"]);
    assert!(scene.get_damage_amounts(far).is_empty());
}

#[test]
fn hero_barbarian_rolls_again_and_heals_half_of_missing_hp() {
    let mut scene = Scene::with_hero("BarbLog");
    scene.play_first_card(tile(9, 6));
    let barbarian = scene.run_until_spawned("HeroBarbarian");
    scene.run_until(|s| s[barbarian].is_deployed());
    let start_position = scene[barbarian].position;
    let dummy = scene.spawn_dummy(start_position + point(1200, 2000));
    scene[barbarian].hp = 116;
    scene.activate_ability();

    assert_eq!(scene.run_until_damage(dummy), 215);
    scene.run_until(|s| !s[barbarian].is_underground());
    assert_eq!(scene[barbarian].hp, 416);
    assert_near(scene[barbarian].position.y - start_position.y, 2000, 100);
}

#[test]
fn hero_berserker_temporarily_gains_attack_speed_and_damage_and_cannot_die() {
    let mut scene = Scene::with_hero("Berserker");
    let dummy = scene.spawn_dummy(tile_ahead(1));
    let berserker = scene.deploy_first_card(PLAY_POSITION);
    scene[berserker].hp = 100;
    scene.activate_ability();
    assert_eq!([(); 3].map(|()| scene.run_until_damage(dummy)), [167; 3]);
    assert_eq!(get_intervals(scene.get_damage_ticks(dummy)), [4, 4]);
    scene.cast_spell_on("Zap", berserker);
    assert_eq!(scene[berserker].hp, 1);

    scene.advance_ticks(40);
    scene.cast_spell_on("Zap", berserker);
    assert!(!scene.is_alive(berserker));
}

#[test]
fn hero_bowler_is_stationary_with_longer_range_until_ability_ends() {
    let mut scene = Scene::with_hero("Bowler");
    let dummy = scene.spawn_dummy(tile(9, 20));
    let bowler = scene.deploy_first_card(PLAY_POSITION);
    scene.activate_ability();
    assert_eq!(scene.run_until_damage(dummy), 384);
    assert_eq!(scene[bowler].position, PLAY_POSITION);

    scene.advance_ticks(120);
    assert_near(scene.measure_speed(bowler), 45, 2);
}

#[test]
fn hero_dark_prince_dismounts_and_rhino_charges_tower() {
    let mut scene = Scene::with_hero("DarkPrince");
    scene.deploy_first_card(PLAY_POSITION);
    let dummy = scene.spawn_dummy(tile(7, 9));
    scene.activate_ability();
    assert_eq!((scene.run_until_damage(dummy), scene[dummy].is_in_knockback()), (307, true));
    assert_eq!(scene.get_unit_names(Blue), ["DismountedPrince", "Rhino"]);

    assert_eq!(scene.run_until_damage(scene.get_tower(Red, Tower::HighX)), 358);
}

#[test]
fn hero_giant_throws_adjacent_troop_with_highest_hp_to_other_lane() {
    let mut scene = Scene::with_hero("Giant");
    scene.deploy_first_card(tile(3, 10));
    let (weak, strong) = (scene.spawn_dummy(tile(2, 11)), scene.spawn_dummy(tile(5, 10)));
    scene[weak].hp = 500;
    scene.activate_ability();

    assert_eq!(scene.run_until_damage(strong), 135);
    assert_near(scene[strong].position.x, tile(14, 10).x, 300);
    assert!(scene[strong].get_stun_ticks(&RULES) > 0 && scene[weak].position.is_in_left_half());
}

#[test]
fn last_hero_goblin_spawns_banner_whose_ability_spawns_two_goblins() {
    let mut scene = Scene::with_hero("Goblins");
    let goblins = scene.play_first_card(PLAY_POSITION);
    scene.advance_ticks(40);
    for goblin in goblins {
        assert_eq!(scene.try_activate_ability(0), Status::NoHero);
        scene.kill_unit(goblin);
    }
    let banner = scene.run_until_spawned("Banner");
    scene.cast_spell_on("Zap", banner);
    scene.activate_ability();
    scene.advance_ticks(20);

    assert_eq!(scene.get_unit_names(Blue), ["BannerGoblin"; 2]);
}

#[test]
fn hero_goblins_dying_on_same_tick_spawn_one_banner_that_expires() {
    let mut scene = Scene::with_hero("Goblins");
    let goblins = scene.play_first_card(PLAY_POSITION);
    scene.advance_ticks(20);
    goblins.into_iter().for_each(|goblin| scene[goblin].hp = 0);
    scene.advance_ticks(130);
    assert_eq!(scene.get_unit_names(Blue), ["Banner"]);

    scene.advance_ticks(1);
    assert_eq!(scene.try_activate_ability(0), Status::NoHero);
}

#[test]
fn hero_ice_golem_area_slows_and_damages_nearby_enemies() {
    let mut scene = Scene::with_hero("IceGolemite");
    let (near, far) = (scene.spawn_dummy(tile(11, 11)), scene.spawn_dummy(tile(3, 8)));
    scene.deploy_first_card(PLAY_POSITION);
    scene.activate_ability();
    scene.advance_ticks(70);

    assert_eq!(
        (scene.get_damage_amounts(near), scene.get_damage_amounts(far)),
        (vec![69; 3], vec![])
    );
    assert!(scene[near].is_slowed(&RULES));
}

#[test]
fn hero_ice_wizard_cube_freezes_enemies_until_destroyed() {
    let mut scene = Scene::with_hero("IceWizard");
    let dummy = scene.spawn_dummy(tile_ahead(4));
    scene.deploy_first_card(PLAY_POSITION);
    scene.activate_ability();
    let cube = scene.run_until_spawned("IceCube");
    assert_eq!(
        scene.get_damage_amounts(dummy),
        [89],
        "the cube must spawn only after the first hit"
    );
    scene.advance_ticks(60);
    assert!(scene[dummy].get_stun_ticks(&RULES) > 0);

    scene.kill_unit(cube);
    scene.advance_ticks(3);
    assert_eq!(scene[dummy].get_stun_ticks(&RULES), 0);
}

#[test]
fn hero_knight_gains_shield_and_taunts_enemies() {
    let mut scene = Scene::with_hero("Knight");
    let knight = scene.deploy_first_card(PLAY_POSITION);
    let ally = scene.spawn_unit(Blue, "Dummy", tile(11, 12));
    let musketeer = scene.spawn_unit(Red, "Musketeer", tile_ahead(5));
    scene.activate_ability();
    assert_eq!(scene.get_target(musketeer), Some(ally));
    scene.advance_ticks(4);

    assert_eq!((scene.get_target(musketeer), scene[knight].shield), (Some(knight), 512));
}

#[test]
fn taunt_ends_when_hero_knight_dies() {
    let mut scene = Scene::with_hero("Knight");
    let knight = scene.deploy_first_card(PLAY_POSITION);
    let cannon = scene.spawn_unit(Red, "Cannon", tile_ahead(5));
    let [first, second] =
        [tile(11, 12), tile(6, 12)].map(|position| scene.spawn_unit(Blue, "Dummy", position));
    scene.activate_ability();
    scene.advance_ticks(4);
    scene.kill_unit(knight);
    scene.run_until(|s| s.get_target(cannon) == Some(first));
    scene[first].position = tile(17, 9);
    scene.advance_ticks(1);

    assert_eq!(scene.get_target(cannon), Some(second));
}

#[test]
fn hero_magic_archer_spawns_decoy_teleports_back_and_fires_one_triple_shot() {
    let mut scene = Scene::with_hero("EliteArcher");
    let dummy = scene.spawn_dummy(tile_ahead(6));
    let archer = scene.deploy_first_card(tile_ahead(3));
    scene.activate_ability();
    let decoy = scene.run_until_spawned("Decoy");
    scene.advance_ticks(3);
    assert_near(scene[decoy].position.y - scene[archer].position.y, 3500, 400);

    assert_eq!([(); 2].map(|()| scene.run_until_damage(dummy)), [3 * 46, 135]);
    scene.advance_ticks(140);
    assert!(!scene.is_alive(decoy));
}

#[test]
fn hero_mega_minion_teleports_to_weakest_enemy_attacks_and_returns() {
    for (hp, max_return_ticks) in [(9000, 100), (100, 50)] {
        let mut scene = Scene::with_hero("MegaMinion");
        scene.spawn_dummy(tile_ahead(2));
        let weakest_enemy = scene.spawn_dummy(tile(3, 22));
        (scene[weakest_enemy].hp, scene[weakest_enemy].max_hp) = (hp, 9000);
        let minion = scene.deploy_first_card(PLAY_POSITION);
        assert_eq!(scene.try_activate_ability(0), Status::AbilityNotReady);
        scene.advance_ticks(10);
        scene.activate_ability();
        let (activation_tick, start_position) = (scene.get_tick(), scene[minion].position);
        scene.run_until(|s| s[minion].position.is_within(tile(3, 22), 1000));
        let return_tick = scene.run_until(|s| s[minion].position == start_position);

        assert!(
            !scene.is_alive(weakest_enemy) || scene.get_damage_amounts(weakest_enemy)[0] == 422
        );
        assert_near((return_tick - activation_tick) as i32, max_return_ticks - 10, 10);
    }
}

#[test]
fn hero_mini_pekka_gains_levels_by_hit_count_and_heals() {
    for (hit_count, level) in [(0, 12), (3, 13), (5, 14), (8, 16)] {
        let mut scene = Scene::with_hero("MiniPekka");
        let dummy = scene.spawn_dummy(tile_ahead(1));
        let pekka = scene.deploy_first_card(PLAY_POSITION);
        (0..hit_count).for_each(|_| assert_eq!(scene.run_until_damage(dummy), 755));
        scene[pekka].hp = scene[pekka].max_hp / 2;
        scene.activate_ability();
        scene.advance_ticks(4);

        assert_eq!(scene[pekka].level, level);
        assert_near(1000 * scene[pekka].hp / scene[pekka].max_hp, 650, 2);
    }
}

#[test]
fn hero_musketeer_spawns_turret_with_ten_second_lifetime() {
    let mut scene = Scene::with_hero("Musketeer");
    let dummy = scene.spawn_dummy(tile_ahead(4));
    let musketeer = scene.deploy_first_card(PLAY_POSITION);
    scene.activate_ability();
    let turret = scene.run_until_spawned("Turret");
    scene.kill_unit(musketeer);
    assert_eq!(scene[turret].position, PLAY_POSITION + point(0, 2500));
    assert_eq!([(); 3].map(|()| scene.run_until_damage(dummy)), [204, 148, 148]);

    let death_tick = scene.run_until(|s| !s.is_alive(turret));
    assert_near((death_tick - scene.get_spawn_events("Turret").0[0]) as i32, 220, 2);
}

#[test]
fn hero_tombstone_is_replaced_by_monster_that_targets_buildings() {
    let mut scene = Scene::with_hero("Tombstone");
    let tombstone = scene.deploy_first_card(PLAY_POSITION);
    scene.activate_ability();
    scene.advance_ticks(3);
    assert!(!scene.is_alive(tombstone));
    let monster = scene.run_until_spawned("TombMonster");
    scene.find_units("Skeleton").into_iter().for_each(|skeleton| scene.kill_unit(skeleton));

    assert_eq!(
        (scene[monster].hp, scene.run_until_damage(scene.get_tower(Red, Tower::HighX))),
        (4224, 422)
    );
}

#[test]
fn hero_tombstone_ability_is_briefly_available_after_destruction() {
    for (ticks, status) in [(40, Status::Ok), (60, Status::NoHero)] {
        let mut scene = Scene::with_hero("Tombstone");
        let tombstone = scene.deploy_first_card(PLAY_POSITION);
        scene.kill_unit(tombstone);
        scene.advance_ticks(ticks);
        assert_eq!(scene.try_activate_ability(0), status);
        scene.advance_ticks(60);

        assert_eq!(scene.find_units("TombMonster").len(), usize::from(status == Status::Ok));
    }
}

#[test]
fn hero_valkyrie_spin_deals_repeated_damage_and_reduces_damage_taken() {
    let mut scene = Scene::with_hero("Valkyrie");
    let dummy = scene.spawn_dummy(tile_ahead(2));
    let valkyrie = scene.deploy_first_card(PLAY_POSITION);
    scene.activate_ability();
    scene.advance_ticks(60);
    scene.cast_spell_on("Zap", valkyrie);

    assert!(scene.get_damage_amounts(dummy).ends_with(&[97; 11]));
    assert!(get_intervals(scene.get_damage_ticks(dummy)).ends_with(&[5; 10]));
    assert_eq!(scene.get_damage_amounts(valkyrie), [163]);
    scene.advance_ticks(10);
    assert_eq!(scene.run_until_damage(dummy), 266);
}

#[test]
fn hero_wizard_temporarily_flies_and_projectiles_create_damage_area() {
    let mut scene = Scene::with_hero("Wizard");
    let (target, bystander) = (scene.spawn_dummy(tile_ahead(4)), scene.spawn_dummy(tile(12, 13)));
    let wizard = scene.deploy_first_card(PLAY_POSITION);
    scene.activate_ability();
    assert_eq!((scene.run_until_damage(target), scene.run_until_damage(bystander)), (261, 43));
    assert!(scene[wizard].is_airborne(&RULES));

    scene.advance_ticks(50);
    assert!(!scene[wizard].is_airborne(&RULES));
}
