//! Tests each evolution's behaviour.

use engine::Tower;

use crate::scene::*;

#[test]
fn evolved_archers_have_longer_range_and_bonus_damage_at_distance() {
    for (distance_tiles, damage) in [(3, 112), (6, 140)] {
        let mut scene = Scene::with_evolution("Archer");
        let dummy = scene.spawn_dummy(point(9500, 8900 + 1000 * distance_tiles));
        let archer = scene.deploy_single_unit(PLAY_POSITION);

        assert_eq!(scene.run_until_damage(dummy), damage);
        assert_eq!(scene[archer].position.y, PLAY_POSITION.y);
    }
}

#[test]
fn evolved_baby_dragon_area_speeds_up_allies_and_slows_enemies() {
    let mut scene = Scene::with_evolution("BabyDragon");
    let dummy = scene.spawn_dummy(tile_ahead(3));
    scene.deploy_first_card(PLAY_POSITION);
    scene.run_until_damage(dummy);
    let ally = scene.spawn_unit(Blue, "HogRider", tile(7, 9));
    let enemy = scene.spawn_unit(Red, "HogRider", tile(12, 13));
    scene.advance_ticks(2);

    assert_near(scene.measure_speed(ally), 156, 2);
    assert_near(scene.measure_speed(enemy), 84, 2);
}

#[test]
fn evolved_barbarians_attack_faster_after_first_hit() {
    let mut scene = Scene::with_evolution("Barbarians");
    let dummy = scene.spawn_dummy(tile_ahead(2));
    scene.deploy_single_unit(PLAY_POSITION);
    scene.advance_ticks(120);

    get_intervals(scene.get_damage_ticks(dummy))[..3]
        .iter()
        .for_each(|&interval| assert_near(interval, 28 * 100 / 130, 1));
}

#[test]
fn evolved_bats_heal_on_attack_up_to_twice_max_hp() {
    let mut scene = Scene::with_evolution("Bats");
    scene.spawn_dummy(tile_ahead(2));
    let bat = scene.deploy_single_unit(PLAY_POSITION);
    assert_eq!(scene[bat].hp, 122);
    scene.advance_ticks(200);

    assert_eq!(scene[bat].hp, 244);
}

#[test]
fn evolved_battle_ram_knocks_back_troops_and_charges_repeatedly() {
    let mut scene = Scene::with_evolution("BattleRam");
    let (dummy, tower) = (scene.spawn_dummy(tile(3, 19)), scene.get_tower(Red, Tower::LowX));
    let ram = scene.deploy_first_card(tile(3, 9));
    assert_eq!(scene.run_until_damage(dummy), 212);
    assert!(scene[dummy].is_in_knockback());
    assert_eq!([(); 3].map(|()| scene.run_until_damage(tower)), [573; 3]);

    scene.kill_unit(ram);
    assert_eq!(scene.get_unit_names(Blue), ["EvolvedBarbarian"; 2]);
}

#[test]
fn evolved_bomber_projectile_bounces_twice() {
    let mut scene = Scene::with_evolution("Bomber");
    let dummies = [6, 9, 12, 15].map(|column| scene.spawn_dummy(tile(column, 12)));
    scene.deploy_first_card(tile(2, 12));
    scene.advance_ticks(80);

    assert_eq!(
        dummies.map(|dummy| scene.get_damage_amounts(dummy).first().copied()),
        [Some(212), Some(212), Some(212), None]
    );
}

#[test]
fn evolved_cannon_deploy_barrage_hits_once_per_enemy() {
    let mut scene = Scene::with_evolution("Cannon");
    let targets =
        [tile(1, 10), tile(16, 10), tile(2, 17)].map(|position| scene.spawn_dummy(position));
    let out_of_range_dummy = scene.spawn_dummy(tile(9, 21));
    scene.deploy_first_card(PLAY_POSITION);
    scene.advance_ticks(60);

    for dummy in targets {
        assert_eq!(scene.get_damage_amounts(dummy), [261]);
    }
    assert_ne!(scene[targets[0]].position, tile(1, 10));
    assert!(scene.get_damage_amounts(out_of_range_dummy).is_empty());
}

#[test]
fn evolved_dart_goblin_area_poison_increases_with_hit_count() {
    let mut scene = Scene::with_evolution("BlowdartGoblin");
    scene.spawn_dummy(tile_ahead(5));
    let bystander = scene.spawn_dummy(tile(10, 14));
    scene.deploy_first_card(PLAY_POSITION);

    assert_eq!(
        [(); 7].map(|()| scene.run_until_damage(bystander)),
        [64, 64, 64, 128, 128, 307, 307]
    );
}

#[test]
fn evolved_electro_dragon_chains_indefinitely_with_reduced_damage_after_three_hits() {
    let mut scene = Scene::with_evolution("ElectroDragon");
    let (first, second) = (scene.spawn_dummy(tile_ahead(3)), scene.spawn_dummy(tile(11, 12)));
    let dragon = scene.deploy_first_card(PLAY_POSITION);
    scene.run_until_damage(first);
    scene.kill_unit(dragon);
    scene.advance_ticks(300);

    assert_eq!(scene.get_damage_amounts(first)[..4], [192, 192, 64, 64]);
    assert_eq!(scene.get_damage_amounts(second)[..3], [192, 64, 64]);
    assert_eq!(scene.run_until_damage(second), 64);
}

#[test]
fn evolved_electro_giant_lowers_enemy_level_every_six_seconds_except_towers() {
    let mut scene = Scene::with_evolution("ElectroGiant");
    let (dummy, tower) = (scene.spawn_dummy(tile(7, 23)), scene.get_tower(Red, Tower::LowX));
    let giant = scene.deploy_first_card(PLAY_POSITION);
    scene[giant].position = tile(3, 23);
    let ticks = [10, 9].map(|level| scene.run_until(|s| s[dummy].level == level));

    assert_eq!(get_intervals(ticks), [120]);
    assert_eq!((scene[dummy].max_hp, scene[tower].level), (8480, 11));
}

#[test]
fn evolved_elite_barbarians_throw_spear_and_gain_speed_from_its_rage() {
    let mut scene = Scene::with_evolution("AngryBarbarians");
    let dummy = scene.spawn_dummy(tile_ahead(5));
    let barbarian = scene.deploy_single_unit(PLAY_POSITION);
    assert_eq!(scene.run_until_damage(dummy), 220);
    assert_eq!(scene.run_until_damage(dummy), 384);

    let max_speed = scene.get_displacements(barbarian).iter().map(|step| step.length()).max();
    assert_near(max_speed.unwrap(), 117, 2);
}

#[test]
fn evolved_executioner_has_bonus_damage_and_knockback_at_close_range() {
    for (distance_tiles, damage, is_pushed) in [(2, 240, true), (5, 179, false)] {
        let mut scene = Scene::with_evolution("AxeMan");
        let dummy = scene.spawn_dummy(tile_ahead(distance_tiles));
        scene.deploy_first_card(PLAY_POSITION);

        assert_eq!(
            (scene.run_until_damage(dummy), scene[dummy].is_in_knockback()),
            (damage, is_pushed)
        );
    }
}

#[test]
fn evolved_firecracker_creates_areas_that_damage_and_slow() {
    let mut scene = Scene::with_evolution("Firecracker");
    let target = scene.spawn_dummy(tile_ahead(5));
    scene.deploy_first_card(PLAY_POSITION);
    scene.run_until_damage(target);
    let late_dummy = scene.spawn_dummy(tile(11, 12));

    assert_eq!([(); 4].map(|()| scene.run_until_damage(late_dummy)), [12; 4]);
    assert!(scene[late_dummy].is_slowed(&RULES));
}

#[test]
fn evolved_furnace_spawns_faster_on_alternating_sides_while_attacking() {
    let mut scene = Scene::with_evolution("FirespiritHut");
    scene.spawn_dummy(tile_ahead(6));
    scene.deploy_first_card(PLAY_POSITION);
    scene.advance_ticks(190);

    let (ticks, positions) = scene.get_spawn_events("FireSpirit");
    assert_eq!(
        Vec::from_iter(positions.iter().map(|position| position.x > PLAY_POSITION.x)),
        [true, false, true, false]
    );
    get_intervals(ticks).into_iter().for_each(|interval| assert_near(interval, 48, 1));
}

#[test]
fn evolved_snowball_moves_troops_four_tiles_and_slows_them() {
    let mut scene = Scene::with_evolution("Snowball");
    let (dummy, building) =
        (scene.spawn_dummy(tile(9, 19)), scene.spawn_unit(Red, "DummyBuilding", tile(11, 20)));
    scene.play_first_card(tile(9, 19));
    assert_eq!(scene.run_until_damage(dummy), 179);
    scene.advance_ticks(20);

    assert_eq!((scene[dummy].position, scene[building].position), (tile(9, 23), tile(11, 20)));
    assert!(scene[dummy].is_slowed(&RULES) && scene.get_damage_amounts(dummy).len() == 1);
}

#[test]
fn evolved_goblin_barrel_spawns_decoys_in_other_lane() {
    let mut scene = Scene::with_evolution("GoblinBarrel");
    scene.play_first_card(tile(3, 22));
    scene.advance_ticks(70);

    for (type_name, is_left, hp) in [("BarrelGoblin", true, 202), ("DecoyGoblin", false, 81)] {
        let get_side_and_hp = |unit| (scene[unit].position.is_in_left_half(), scene[unit].hp);
        assert_eq!(
            Vec::from_iter(scene.find_units(type_name).into_iter().map(get_side_and_hp)),
            [(is_left, hp); 3]
        );
    }
}

#[test]
fn evolved_goblin_cage_captures_and_damages_troop_until_destroyed() {
    let mut scene = Scene::with_evolution("GoblinCage");
    let cage = scene.deploy_first_card(PLAY_POSITION);
    let witch = scene.spawn_unit(Red, "Witch", tile_ahead(3));
    scene[witch].hp = 8000;
    assert_eq!([(); 10].map(|()| scene.run_until_damage(witch)), [366; 10]);
    assert_eq!(get_intervals(scene.get_damage_ticks(witch)), [20; 9]);
    assert_eq!(scene[witch].position, scene[cage].position);
    assert_eq!(scene.get_unit_names(Red), ["Witch"], "a captured unit must not spawn units");

    scene.kill_unit(cage);
    assert!(!scene.battle.is_captive(&scene[witch]));
    assert_eq!(scene.get_unit_names(Blue), ["GoblinBrawler"]);
    scene.run_until_spawned("Skeleton");
}

#[test]
fn evolved_goblin_cage_captures_one_troop_at_a_time() {
    let mut scene = Scene::with_evolution("GoblinCage");
    scene.deploy_first_card(PLAY_POSITION);
    let first = scene.spawn_unit_with_hp(Red, "Dummy", tile_ahead(2), Some(700));
    let second = scene.spawn_dummy(tile_ahead(3));
    scene.run_until(|s| s.battle.is_captive(&s[second]));

    assert!(!scene.is_alive(first));
}

#[test]
fn evolved_goblin_drill_burrows_and_spawns_goblins_at_two_hp_thresholds() {
    let mut scene = Scene::with_evolution("GoblinDrill");
    let drill = scene.deploy_first_card(tile(9, 21));
    for (percent, expected_spawn_count) in [(66, 2), (33, 1), (20, 0)] {
        let initial_goblin_count = scene.find_units("DrillGoblin").len();
        let hp = scene[drill].max_hp * percent / 100;
        scene[drill].hp = hp;
        scene.advance_ticks(2);
        assert_eq!(
            scene.find_units("DrillGoblin").len() - initial_goblin_count,
            expected_spawn_count
        );

        scene.cast_spell_on("Zap", drill);
        assert_eq!(
            scene[drill].hp > hp - 192,
            expected_spawn_count > 0,
            "Zap must damage the drill only above ground"
        );
        scene.run_until(|s| !s[drill].is_underground());
    }
}

#[test]
fn evolved_goblin_drill_pauses_decay_and_spawning_until_redeployed() {
    let mut scene = Scene::with_evolution("GoblinDrill");
    let drill = scene.deploy_first_card(tile(9, 21));
    scene[drill].hp = 800;
    let burrow_tick = scene.run_until(|s| s[drill].is_underground());
    scene.run_until_damage(drill);

    assert_near((scene.get_tick() - burrow_tick) as i32, 40, 1);
    assert_eq!(scene.get_spawn_events("DrillGoblin").0, [burrow_tick; 2]);
}

#[test]
fn evolved_goblin_giant_spawns_goblins_below_half_hp() {
    let mut scene = Scene::with_evolution("GoblinGiant");
    let giant = scene.deploy_first_card(PLAY_POSITION);
    scene[giant].hp = scene[giant].max_hp / 2 + 200;
    for goblin_count in [0, 3] {
        scene.cast_spell_on("Zap", giant);
        scene.advance_ticks(110);
        assert_eq!(scene.find_units("BannerGoblin").len(), goblin_count);
    }
    assert_near(get_intervals(scene.get_spawn_events("BannerGoblin").0)[1], 44, 0);
}

#[test]
fn evolved_hunter_net_grounds_air_unit_for_three_seconds() {
    let mut scene = Scene::with_evolution("Hunter");
    scene.deploy_first_card(PLAY_POSITION);
    let hound = scene.spawn_unit(Red, "LavaHound", tile_ahead(4));
    let grounded_tick = scene.run_until(|s| !s[hound].is_airborne(&RULES));
    assert_eq!(scene.measure_speed(hound), 0);

    assert_eq!(scene.run_until(|s| s[hound].is_airborne(&RULES)) - grounded_tick, 60);
}

#[test]
fn evolved_ice_spirit_freezes_target_again_after_three_seconds() {
    let mut scene = Scene::with_evolution("IceSpirits");
    let dummy = scene.spawn_dummy(tile_ahead(3));
    scene.play_first_card(PLAY_POSITION);
    assert_eq!(scene.run_until_damage(dummy), 110);
    scene[dummy].position = tile(3, 12);

    assert_eq!((scene.run_until_damage(dummy), scene[dummy].get_stun_ticks(&RULES)), (110, 22));
    assert_eq!(get_intervals(scene.get_damage_ticks(dummy)), [60]);
}

#[test]
fn evolved_ice_spirit_area_does_not_follow_invisible_target() {
    let mut scene = Scene::with_evolution("IceSpirits");
    let dummy = scene.spawn_dummy(tile_ahead(3));
    scene.play_first_card(PLAY_POSITION);
    scene.run_until_damage(dummy);
    scene.advance_ticks(1);
    let ghost = scene.spawn_unit(Red, "Ghost", tile(3, 20));
    scene.battle.areas[0].context.target = Some(scene.battle.units.len() as u16 - 1);
    scene.advance_ticks(5);

    assert!(scene[ghost].is_invisible());
    assert_eq!(scene.battle.areas[0].position, scene[dummy].position);
}

/// Returns a scene, an evolved Inferno Dragon at its third damage stage, and the dragon's target.
fn create_ramped_dragon_scene() -> (Scene, Uid, Uid) {
    let mut scene = Scene::with_evolution("InfernoDragon");
    let dummy = scene.spawn_dummy(tile_ahead(3));
    let dragon = scene.deploy_first_card(PLAY_POSITION);
    let damage_amounts = [(); 10].map(|()| scene.run_until_damage(dummy));
    assert_eq!(damage_amounts, [35, 35, 35, 35, 120, 120, 120, 120, 120, 422]);
    (scene, dragon, dummy)
}

#[test]
fn evolved_inferno_dragon_keeps_damage_stage_between_targets_for_seven_seconds() {
    for (idle_ticks, damage) in [(100, 422), (140, 35)] {
        let (mut scene, dragon, dummy) = create_ramped_dragon_scene();
        scene.kill_unit(dummy);
        scene.advance_ticks(idle_ticks);
        let next_target = scene.spawn_dummy(scene[dragon].position + point(0, 2000));

        assert_eq!(scene.run_until_damage(next_target), damage);
    }
}

#[test]
fn stun_resets_evolved_inferno_dragon_damage_stage() {
    let (mut scene, dragon, dummy) = create_ramped_dragon_scene();
    scene.cast_spell_on("Zap", dragon);

    assert_eq!(scene.run_until_damage(dummy), 35);
}

#[test]
fn evolved_knight_takes_reduced_damage_until_attacking() {
    let mut scene = Scene::with_evolution("Knight");
    let dummy = scene.spawn_dummy(tile_ahead(4));
    let knight = scene.deploy_first_card(PLAY_POSITION);
    scene.cast_spell_on("Zap", knight);
    scene.run_until_damage(dummy);
    scene.advance_ticks(2);
    scene.cast_spell_on("Zap", knight);

    assert_eq!(scene.get_damage_amounts(knight), [76, 192]);
}

#[test]
fn evolved_lumberjack_spawns_invulnerable_ghost_on_death() {
    let mut scene = Scene::with_evolution("RageBarbarian");
    let lumberjack = scene.deploy_first_card(PLAY_POSITION);
    let dummy = scene.spawn_dummy(tile_ahead(2));
    scene.kill_unit(lumberjack);
    let ghost = scene.run_until_spawned("LumberjackGhost");
    scene.advance_ticks(2);
    scene.cast_spell_on("Zap", ghost);

    assert_eq!(scene.run_until_damage(dummy), 256);
    assert!(scene[ghost].is_invisible());
    let death_tick = scene.run_until(|s| !s.is_alive(ghost));
    assert_eq!(death_tick - scene.get_spawn_events("LumberjackGhost").0[0], 110);
}

#[test]
fn lumberjack_ghost_expires_early_outside_rage_area() {
    let mut scene = Scene::with_evolution("RageBarbarian");
    let lumberjack = scene.deploy_first_card(PLAY_POSITION);
    scene.kill_unit(lumberjack);
    let ghost = scene.run_until_spawned("LumberjackGhost");
    scene.advance_ticks(80);

    assert!(!scene.is_alive(ghost));
}

#[test]
fn evolved_mega_knight_second_hit_knocks_back_troop_but_not_building() {
    for (name, knockback_distance) in [("Dummy", 3125), ("DummyBuilding", 0)] {
        let mut scene = Scene::with_evolution("MegaKnight");
        scene.deploy_first_card(PLAY_POSITION);
        let victim = scene.spawn_unit(Red, name, tile_ahead(2));
        scene.run_until_damage(victim);
        scene.run_until_damage(victim);
        assert_eq!(scene[victim].position, tile_ahead(2));
        scene.advance_ticks(20);

        assert_near((scene[victim].position - tile_ahead(2)).length(), knockback_distance, 10);
        assert_eq!(scene[victim].get_stun_ticks(&RULES) > 0, knockback_distance > 0);
        assert_eq!(scene.run_until_damage(victim), 268);
    }
}

#[test]
fn evolved_minion_is_invulnerable_for_three_seconds_after_first_damage() {
    let mut scene = Scene::with_evolution("MinionHorde");
    let minion = scene.deploy_single_unit(PLAY_POSITION);
    scene.cast_spell_on("Zap", minion);
    scene.advance_ticks(20);
    scene.cast_spell_on("Zap", minion);
    assert_eq!(scene.get_damage_amounts(minion), [192]);
    assert!(scene[minion].is_invisible() && scene[minion].is_slowed(&RULES));

    scene.advance_ticks(40);
    scene.cast_spell_on("Zap", minion);
    assert!(!scene.is_alive(minion));
}

#[test]
fn evolved_mortar_projectile_spawns_goblin() {
    let mut scene = Scene::with_evolution("Mortar");
    let dummy = scene.spawn_dummy(tile(9, 18));
    scene.deploy_first_card(PLAY_POSITION);
    assert_eq!(scene.run_until_damage(dummy), 266);

    let goblin = scene.find_units("BannerGoblin")[0];
    assert!(scene[goblin].position.is_within(tile(9, 18), 1000));
}

#[test]
fn evolved_musketeer_fires_three_long_range_shots_straight_ahead() {
    let mut scene = Scene::with_evolution("Musketeer");
    let (in_line, off_line) = (scene.spawn_dummy(tile(9, 24)), scene.spawn_dummy(tile(12, 20)));
    scene.deploy_first_card(PLAY_POSITION);
    scene.advance_ticks(120);

    assert_eq!(
        (scene.get_damage_amounts(in_line), scene.get_damage_amounts(off_line)),
        (vec![391; 3], vec![])
    );
}

#[test]
fn evolved_musketeer_long_range_shot_does_not_target_towers() {
    let mut scene = Scene::with_evolution("Musketeer");
    scene.deploy_first_card(tile(3, 10));

    assert_eq!(scene.run_until_damage(scene.get_tower(Red, Tower::LowX)), 217);
}

#[test]
fn evolved_pekka_overheals_on_kill_by_victim_size() {
    for (victim, heal_amount) in [("Skeletons", 168), ("Knight", 320), ("Dummy", 606)] {
        let mut scene = Scene::with_evolution("Pekka");
        let pekka = scene.deploy_first_card(PLAY_POSITION);
        let victim = scene.spawn_unit_with_hp(Red, victim, tile_ahead(2), Some(1));
        scene.run_until(|s| !s.is_alive(victim));
        let hp = scene[pekka].hp;
        scene.advance_ticks(20);

        assert_eq!(scene[pekka].hp - hp, heal_amount);
        assert!(scene[pekka].hp > scene[pekka].max_hp);
    }
}

#[test]
fn evolved_princess_slows_on_every_second_attack_and_on_death() {
    let mut scene = Scene::with_evolution("Princess");
    let (target, edge_dummy) = (scene.spawn_dummy(tile_ahead(6)), scene.spawn_dummy(tile(12, 14)));
    let princess = scene.deploy_first_card(PLAY_POSITION);
    scene.run_until_damage(target);
    assert!(scene[target].is_slowed(&RULES));
    scene.advance_ticks(125);
    assert_eq!([target, edge_dummy].map(|unit| scene.get_damage_amounts(unit).len()), [3, 2]);

    let nearby_dummy = scene.spawn_dummy(tile(9, 6));
    scene.kill_unit(princess);
    scene.advance_ticks(10);
    assert!(scene[nearby_dummy].is_slowed(&RULES));
}

#[test]
fn evolved_royal_ghost_spawns_two_units_when_attacking_while_invisible() {
    let mut scene = Scene::with_evolution("Ghost");
    let dummy = scene.spawn_dummy(tile_ahead(2));
    scene.deploy_first_card(PLAY_POSITION);
    assert_eq!([(); 2].map(|()| scene.run_until_damage(dummy)), [263, 81]);
    scene.advance_ticks(100);

    assert_eq!(scene.get_unit_names(Blue), ["EvolvedRoyalGhost", "Souldier", "Souldier"]);
}

#[test]
fn evolved_royal_giant_recoil_damages_and_knocks_back_nearby_enemies() {
    let mut scene = Scene::with_evolution("RoyalGiant");
    scene.spawn_unit(Red, "DummyBuilding", tile_ahead(5));
    let dummy = scene.spawn_dummy(tile(11, 8));
    scene.deploy_first_card(PLAY_POSITION);

    assert_eq!((scene.run_until_damage(dummy), scene[dummy].is_in_knockback()), (81, true));
}

#[test]
fn evolved_royal_hogs_fly_until_hit_and_deal_landing_damage() {
    let mut scene = Scene::with_evolution("RoyalHogs");
    let hog = scene.deploy_single_unit(PLAY_POSITION);
    scene.advance_ticks(20);
    assert!(scene[hog].is_airborne(&RULES));
    let dummy = scene.spawn_dummy(scene[hog].position + point(1500, 0));
    scene.cast_spell_on("Zap", hog);

    assert_eq!((scene.run_until_damage(dummy), scene[hog].is_airborne(&RULES)), (43, false));
}

#[test]
fn evolved_royal_hogs_land_after_attacking() {
    let mut scene = Scene::with_evolution("RoyalHogs");
    let hog = scene.deploy_single_unit(PLAY_POSITION);
    scene.run_until_damage(scene.get_tower(Red, Tower::HighX));
    assert!(scene[hog].is_airborne(&RULES));
    scene.advance_ticks(12);

    assert!(!scene[hog].is_airborne(&RULES));
}

#[test]
fn evolved_royal_recruits_charge_after_shield_breaks() {
    let mut scene = Scene::with_evolution("RoyalRecruits");
    let recruit = scene.deploy_single_unit(PLAY_POSITION);
    scene.cast_spell_on("Zap", recruit);
    scene.advance_ticks(70);
    assert!(!scene[recruit].is_charged());

    scene.cast_spell_on("Zap", recruit);
    assert_eq!(scene.run_until_damage(scene.get_tower(Red, Tower::HighX)), 266);
}

#[test]
fn evolved_skeleton_army_respawns_as_shadows_until_general_dies() {
    let mut scene = Scene::with_evolution("SkeletonArmy");
    let soldier = scene.deploy_first_card(PLAY_POSITION);
    let general = scene.run_until_spawned("General");
    scene[general].position = tile(1, 12);
    scene.kill_unit(soldier);
    let shadow = scene.find_units("Shadow")[0];
    scene.cast_spell_on("Zap", shadow);
    assert!(scene[shadow].is_invisible() && scene.get_damage_amounts(shadow).is_empty());
    assert_eq!(scene.get_unit_names(Blue).len(), 16);

    let soldier_count = scene.find_units("Soldier").len();
    scene.kill_unit(general);
    assert_eq!(scene.get_unit_names(Blue), vec!["Soldier"; soldier_count]);
}

#[test]
fn evolved_skeleton_barrel_drops_one_barrel_when_hit_and_one_on_death() {
    let mut scene = Scene::with_evolution("SkeletonBalloon");
    let barrel = scene.deploy_first_card(PLAY_POSITION);
    scene.cast_spell_on("Zap", barrel);
    scene.advance_ticks(20);
    assert_eq!(scene.find_units("Skeleton").len(), 7);

    scene.cast_spell_on("Zap", barrel);
    scene.kill_unit(barrel);
    scene.advance_ticks(20);
    assert_eq!(scene.get_spawn_events("Skeleton").0.len(), 14);
}

#[test]
fn evolved_skeletons_duplicate_on_hit_up_to_eight() {
    let mut scene = Scene::with_evolution("Skeletons");
    scene.spawn_dummy(tile_ahead(2));
    let first = scene.deploy_first_card(PLAY_POSITION);
    scene.advance_ticks(120);
    assert_eq!(scene.get_unit_names(Blue).len(), 8);

    scene.kill_unit(first);
    scene.advance_ticks(30);
    assert_eq!(scene.get_unit_names(Blue).len(), 8);
}

#[test]
fn evolved_tesla_stuns_nearby_enemies_when_revealed() {
    let mut scene = Scene::with_evolution("Tesla");
    scene.deploy_first_card(PLAY_POSITION);
    scene.advance_ticks(60);
    let far = scene.spawn_dummy(tile(3, 9));
    scene.spawn_dummy(tile_ahead(3));

    assert_eq!((scene.run_until_damage(far), scene[far].get_stun_ticks(&RULES)), (148, 10));
}

#[test]
fn evolved_valkyrie_attack_pulls_enemies() {
    let mut scene = Scene::with_evolution("Valkyrie");
    scene.spawn_dummy(tile_ahead(2));
    scene.deploy_first_card(PLAY_POSITION);
    let balloon = scene.spawn_unit(Red, "Balloon", tile(13, 9));

    assert_eq!(scene.run_until_damage(balloon), 42);
    assert!(scene[balloon].position.x < tile(13, 9).x - 500);
}

#[test]
fn evolved_wall_breaker_explodes_and_spawns_runner_when_killed() {
    let mut scene = Scene::with_evolution("Wallbreakers");
    let breaker = scene.deploy_single_unit(PLAY_POSITION);
    let dummy = scene.spawn_dummy(scene[breaker].position + point(0, -1500));
    scene.kill_unit(breaker);

    assert_eq!(scene.run_until_damage(dummy), 192);
    assert_eq!(scene.get_unit_names(Blue), ["Runner"]);
}

#[test]
fn evolved_wall_breaker_spawns_no_runner_after_reaching_building() {
    let mut scene = Scene::with_evolution("Wallbreakers");
    let building = scene.spawn_unit(Red, "DummyBuilding", tile_ahead(4));
    scene.deploy_single_unit(PLAY_POSITION);
    scene.advance_ticks(80);

    assert_eq!(
        (scene.get_damage_amounts(building), scene.get_unit_names(Blue)),
        (vec![302], vec![])
    );
}

#[test]
fn evolved_witch_overheals_when_own_skeletons_die() {
    let mut scene = Scene::with_evolution("Witch");
    let witch = scene.deploy_first_card(PLAY_POSITION);
    let (own_skeleton, other_skeleton) =
        (scene.run_until_spawned("SoulSkeleton"), scene.spawn_unit(Blue, "Skeletons", tile(3, 12)));
    scene.kill_unit(own_skeleton);
    scene.kill_unit(other_skeleton);
    scene.advance_ticks(25);

    assert_eq!(scene[witch].hp - scene[witch].max_hp, 153);
}

#[test]
fn evolved_wizard_shield_explodes_on_break() {
    let mut scene = Scene::with_evolution("Wizard");
    let wizard = scene.deploy_first_card(PLAY_POSITION);
    let dummy = scene.spawn_dummy(tile_ahead(2));
    scene.cast_spell_on("Zap", wizard);

    assert_eq!((scene.run_until_damage(dummy), scene[dummy].is_in_knockback()), (281, true));
    assert!(scene.get_damage_amounts(wizard).is_empty());
}

#[test]
fn evolved_zap_hits_second_time_with_larger_radius() {
    let mut scene = Scene::with_evolution("Zap");
    let (inner, outer) =
        (scene.spawn_dummy(PLAY_POSITION), scene.spawn_dummy(PLAY_POSITION + point(0, 3300)));
    scene.play_first_card(PLAY_POSITION);
    scene.advance_ticks(60);

    assert_eq!(scene.get_damage_events(inner), [(0, 192), (29, 192)]);
    assert_eq!(scene.get_damage_events(outer), [(29, 192)]);
}
