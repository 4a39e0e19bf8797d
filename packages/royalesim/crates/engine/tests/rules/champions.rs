//! Tests each champion's ability.

use engine::{Status, Tower, WIDTH};

use crate::scene::*;

#[test]
fn archer_queen_ability_increases_attack_speed_and_prevents_targeting_but_not_spell_damage() {
    let mut scene = Scene::with_champion("ArcherQueen");
    let dummy = scene.spawn_dummy(tile_ahead(3));
    let queen = scene.deploy_first_card(PLAY_POSITION);
    let musketeer = scene.spawn_unit(Red, "Musketeer", tile_ahead(6));
    scene.activate_ability();
    scene.advance_ticks(55);
    get_intervals(scene.get_damage_ticks(dummy))[..3]
        .iter()
        .for_each(|&interval| assert_near(interval, 24 * 100 / 280, 1));
    assert_ne!(scene.get_target(musketeer), Some(queen));
    scene.cast_spell_on("Zap", queen);
    assert_eq!(scene.get_damage_amounts(queen), [192]);

    scene.advance_ticks(20);
    assert!(!scene[queen].is_invisible());
}

#[test]
fn golden_knight_dash_hits_ten_enemies_without_repeats() {
    let mut scene = Scene::with_champion("GoldenKnight");
    scene.deploy_first_card(tile(1, 9));
    let positions = (0..12).map(|index| tile(4 + 2 * (index / 2), 9 + 4 * (index % 2)));
    let dummies = Vec::from_iter(positions.map(|position| scene.spawn_dummy(position)));
    scene.activate_ability();
    scene.advance_ticks(140);

    let count_dash_hits = |&dummy: &Uid| {
        scene.get_damage_amounts(dummy).iter().filter(|&&damage| damage == 335).count()
    };
    let hit_counts = Vec::from_iter(dummies.iter().map(count_dash_hits));
    assert_eq!((hit_counts.iter().sum::<usize>(), hit_counts.iter().max()), (10, Some(&1)));
}

#[test]
fn golden_knight_dash_chain_ends_at_tower() {
    let mut scene = Scene::with_champion("GoldenKnight");
    let knight = scene.deploy_first_card(PLAY_POSITION);
    scene[knight].position = tile(3, 21);
    let dummy_behind_tower = scene.spawn_dummy(tile(6, 26));
    scene.activate_ability();

    assert_eq!(scene.run_until_damage(scene.get_tower(Red, Tower::LowX)), 335);
    scene.advance_ticks(30);
    assert!(scene.get_damage_amounts(dummy_behind_tower).is_empty());
}

#[test]
fn golden_knight_moves_faster_without_target_and_does_not_dash_while_frozen() {
    let mut scene = Scene::with_champion("GoldenKnight");
    let knight = scene.deploy_first_card(PLAY_POSITION);
    scene.activate_ability();
    assert_near(scene.measure_speed(knight), 120, 2);
    scene.cast_spell_on("Freeze", knight);
    let dummy = scene.spawn_dummy(tile_ahead(4));

    assert_eq!((scene.run_until_damage(dummy), scene[knight].get_stun_ticks(&RULES)), (335, 0));
}

#[test]
fn skeleton_king_spawns_six_skeletons_plus_one_per_death_up_to_sixteen() {
    for (death_count, skeleton_count) in [(0, 6), (3, 9), (14, 16)] {
        let mut scene = Scene::with_champion("SkeletonKing");
        scene.deploy_first_card(PLAY_POSITION);
        let spawn_and_kill_dummy = |scene: &mut Scene| {
            let victim = scene.spawn_dummy(tile(1, 20));
            scene.kill_unit(victim);
        };
        (0..death_count).for_each(|_| spawn_and_kill_dummy(&mut scene));
        scene.advance_ticks(30);
        if skeleton_count == 16 {
            // Kills one more troop shortly before Skeleton King's ability. That troop's soul is
            // still in flight at activation, and must not reduce the number of summoned skeletons.
            spawn_and_kill_dummy(&mut scene);
            scene.advance_ticks(25);
        }
        scene.activate_ability();
        scene.advance_ticks(100);

        let hitpoints = scene.find_units("Skeleton").into_iter().map(|skeleton| scene[skeleton].hp);
        assert_eq!(Vec::from_iter(hitpoints), vec![1; skeleton_count]);
    }
}

#[test]
fn mighty_miner_drops_bomb_and_burrows_to_other_lane() {
    let mut scene = Scene::with_champion("MightyMiner");
    let miner = scene.deploy_first_card(tile(3, 10));
    let (start_position, dummy) = (scene[miner].position, scene.spawn_dummy(tile(3, 12)));
    scene.activate_ability();
    scene.run_until(|s| s[miner].is_underground());
    scene.cast_spell_on("Zap", miner);

    assert_eq!((scene.run_until_damage(dummy), scene[dummy].is_in_knockback()), (332, true));
    assert_eq!(scene[miner].position, point(WIDTH - start_position.x, start_position.y));
    assert!(scene.get_damage_amounts(miner).is_empty());
}

/// Returns a scene with a Monk whose deflect ability has just started.
fn create_deflecting_monk_scene() -> (Scene, Uid) {
    let mut scene = Scene::with_champion("Monk");
    let monk = scene.deploy_first_card(tile(3, 14));
    scene.activate_ability();
    scene.advance_ticks(15);
    (scene, monk)
}

#[test]
fn monk_reduces_damage_and_reflects_projectiles_for_four_seconds() {
    let (mut scene, monk) = create_deflecting_monk_scene();
    let musketeer = scene.spawn_unit(Red, "Musketeer", tile(3, 19));
    assert_eq!((scene.run_until_damage(monk), scene.run_until_damage(musketeer)), (75, 217));

    scene.advance_ticks(60);
    assert_eq!(scene.run_until_damage(monk), 217);
}

#[test]
fn monk_reflects_projectile_spell_to_nearest_enemy_tower() {
    let (mut scene, monk) = create_deflecting_monk_scene();
    scene.cast_spell_on("Fireball", monk);
    scene.advance_ticks(70);

    assert_eq!(scene.get_damage_amounts(scene.get_tower(Red, Tower::LowX)).len(), 1);
    assert!(scene.get_damage_amounts(monk).is_empty());
}

#[test]
fn monk_does_not_reflect_zap_or_log() {
    for (spell, position, damage) in [("Zap", tile(3, 14), 67), ("Log", tile(3, 17), 93)] {
        let (mut scene, monk) = create_deflecting_monk_scene();
        scene[monk].position = position;
        scene.deploy_card(Red, spell, position);
        scene.advance_ticks(40);

        assert_eq!(scene.get_damage_amounts(monk), [damage], "{spell}");
    }
}

#[test]
fn monk_reflects_chain_lightning_to_attacker_and_its_allies() {
    let (mut scene, _) = create_deflecting_monk_scene();
    let dragon = scene.spawn_unit(Red, "ElectroDragon", tile(3, 18));
    let dragon_ally = scene.spawn_dummy(tile(5, 20));

    assert_eq!([dragon, dragon_ally].map(|unit| scene.run_until_damage(unit)), [192; 2]);
}

#[test]
fn guardian_charges_with_knockback_and_then_attacks_normally() {
    let mut scene = Scene::with_champion("LittlePrince");
    let prince = scene.deploy_first_card(PLAY_POSITION);
    let dummy = scene.spawn_dummy(tile_ahead(3));
    scene.activate_ability();
    scene.run_until_spawned("Guardian");
    scene.kill_unit(prince);

    scene.run_until(|s| s[dummy].is_in_knockback());
    assert_eq!(scene.get_damage_amounts(dummy).last(), Some(&320));
    assert_eq!(scene.run_until_damage(dummy), 232);
}

/// Returns a scene and `[monster, doctor, between, aside]`: Goblinstein's two units, one enemy on
/// the line between them, and one enemy off that line.
fn create_goblinstein_scene() -> (Scene, [Uid; 4]) {
    let mut scene = Scene::with_champion("Goblinstein");
    let monster = scene.deploy_first_card(tile_ahead(4));
    let doctor = scene.run_until_spawned("Doctor");
    (scene[monster].position, scene[doctor].position) = (tile(14, 12), tile(3, 12));
    // Gives each of Goblinstein's two units an enemy building to attack, so that neither unit
    // moves.
    for position in [tile(16, 12), tile(1, 12)] {
        scene.spawn_unit(Red, "DummyBuilding", position);
    }
    let (between, aside) = (scene.spawn_dummy(tile(9, 13)), scene.spawn_dummy(tile(9, 9)));
    scene.advance_ticks(2);
    (scene, [monster, doctor, between, aside])
}

#[test]
fn goblinstein_link_damages_enemies_between_doctor_and_living_or_dead_monster() {
    for is_monster_dead in [false, true] {
        let (mut scene, [monster, _, between, aside]) = create_goblinstein_scene();
        if is_monster_dead {
            scene.kill_unit(monster);
            scene.advance_ticks(30);
        }
        scene.activate_ability();
        scene.advance_ticks(120);

        assert_eq!(
            (scene.get_damage_amounts(between), scene.get_damage_amounts(aside)),
            (vec![94; 7], vec![])
        );
    }
}

#[test]
fn goblinstein_link_persists_after_monster_dies_and_ends_when_doctor_dies() {
    let (mut scene, [monster, doctor, between, _]) = create_goblinstein_scene();
    scene.activate_ability();
    scene.run_until_damage(between);
    scene.kill_unit(monster);
    scene.advance_ticks(25);
    scene.kill_unit(doctor);
    scene.advance_ticks(60);

    assert_eq!(scene.get_damage_amounts(between), [94; 3]);
    assert!(scene.battle.areas.is_empty());
}

#[test]
fn boss_bandit_turns_invisible_and_teleports_six_tiles_back_with_two_charges() {
    let mut scene = Scene::with_champion("BossBandit");
    let bandit = scene.deploy_first_card(tile(3, 14));
    for expected_status in [Status::AbilityNotReady, Status::AbilitySpent] {
        scene.activate_ability();
        let start_position = scene[bandit].position;
        scene.advance_ticks(17);
        assert_eq!(scene[bandit].position, start_position - point(0, 6000));
        assert!(scene[bandit].is_invisible());
        assert_eq!(scene.try_activate_ability(0), expected_status);
        scene.advance_ticks(60);
    }
}

#[test]
fn boss_bandit_leaves_river_after_teleporting_into_it() {
    let mut scene = Scene::with_champion("BossBandit");
    let bandit = scene.deploy_first_card(PLAY_POSITION);
    scene[bandit].position = point(9000, 22_000);
    scene.activate_ability();
    scene.advance_ticks(80);

    assert!(!RULES.arena.is_water(scene[bandit].position));
}
