//! Tests ground and air movement, river jumps, charging and collisions.

use engine::{Point, Team, Tower};

use crate::scene::*;

/// Plays the card `name`, and asserts its unit's position after each tick count in `expected`. The
/// unit spawns during the first tick.
#[track_caller]
fn assert_path(team: Team, name: &str, play_position: Point, expected: &[(usize, Point)]) {
    let mut scene = Scene::new();
    let unit = scene.deploy_card(team, name, play_position)[0];
    for &(tick_count, position) in expected {
        scene.run_through(tick_count - 1);
        assert_eq!(scene[unit].position, position, "after {tick_count} ticks");
    }
}

#[test]
fn blue_knight_moves_diagonally_to_bridge() {
    let path = [(21, point(9542, 6542)), (60, point(11180, 8180)), (200, point(14071, 15567))];
    assert_path(Blue, "Knight", point(9500, 6500), &path);
}

#[test]
fn red_knight_path_approximately_mirrors_blue_path() {
    let path = [(21, point(8457, 25457)), (60, point(6819, 23819)), (200, point(3926, 16436))];
    assert_path(Red, "Knight", point(8500, 25500), &path);
}

#[test]
fn giant_paths_around_own_tower() {
    let path = [(21, point(3483, 3549)), (60, point(2640, 5046)), (200, point(2693, 10812))];
    assert_path(Blue, "Giant", point(3500, 3500), &path);
}

#[test]
fn hog_rider_jumps_river_on_shortest_path() {
    let path = [(21, point(9584, 12584)), (50, point(12339, 15339)), (100, point(14141, 21178))];
    assert_path(Blue, "HogRider", point(9500, 12500), &path);
}

#[test]
fn air_unit_moves_in_straight_line() {
    let path = [(21, point(6492, 20441)), (100, point(5860, 15780))];
    assert_path(Red, "MegaMinion", point(6500, 20500), &path);
}

#[test]
fn prince_speed_doubles_on_43rd_movement_tick() {
    let path = [(62, point(14708, 10974)), (63, point(14711, 11094)), (100, point(14738, 15534))];
    assert_path(Blue, "Prince", point(14500, 8500), &path);
}

#[test]
fn barbarians_collide_while_moving_to_bridge() {
    let mut scene = Scene::new();
    let barbarians = scene.deploy_card(Blue, "Barbarians", point(3500, 12500));
    scene.run_through(59);

    let positions: Vec<_> = barbarians.iter().map(|&unit| scene[unit].position).collect();
    let expected = [(3289, 16170), (4095, 15027), (4265, 13600), (2733, 13480), (2786, 14694)];
    assert_eq!(positions, expected.map(|(x, y)| point(x, y)));
}

#[test]
fn troop_starts_moving_after_one_second_deploy_time() {
    let mut scene = Scene::new();
    let knight = scene.deploy_card(Blue, "Knight", tile(9, 10))[0];
    let start = scene[knight].position;

    assert_eq!(scene.run_until(|s| s[knight].position != start), 20);
}

#[test]
fn only_jumping_units_cross_river_outside_bridge() {
    for (name, can_jump) in [("HogRider", true), ("Prince", true), ("Knight", false)] {
        let mut scene = Scene::new();
        let unit = scene.spawn_unit(Blue, name, tile(9, 14));
        scene.run_until(|s| s[unit].position.y >= 16_000);

        let is_on_bridge = (13_500..15_500).contains(&scene[unit].position.x);
        assert_eq!(is_on_bridge, !can_jump, "{name}");
        assert_eq!(scene[unit].is_airborne(&RULES), can_jump, "{name}");
    }
}

#[test]
fn troop_targets_king_tower_after_lane_princess_tower_is_destroyed() {
    let mut scene = Scene::with_towers(100, [FULL_TOWER_HP, [4824, 0, 3052]]);
    let giant = scene.spawn_unit(Blue, "Giant", tile(3, 14));
    scene.run_until(|s| s[giant].is_attacking());

    assert_eq!(scene.get_target(giant), Some(scene.get_tower(Red, Tower::King)));
}

#[test]
fn rage_increases_speed_by_30_percent_and_poison_reduces_it_by_15() {
    for (team, spell, speed) in [(Blue, "Rage", 78), (Red, "Poison", 51)] {
        let mut scene = Scene::new();
        let knight = scene.spawn_unit(Blue, "Knight", point(3750, 9250));
        scene.play_card(team, spell, tile(3, 11));
        scene.run_through(20);

        assert_eq!(scene.get_displacements(knight)[20], point(0, speed), "{spell}");
    }
}

#[test]
fn collision_displaces_lighter_troop_more() {
    let mut scene = Scene::new();
    let skeleton = scene.spawn_unit(Blue, "Skeletons", point(3250, 10_000));
    let giant = scene.spawn_unit(Blue, "Giant", point(3750, 10_000));
    scene.run_through(0);

    assert!(scene.get_displacements(skeleton)[0].x < -100);
    assert!(scene.get_displacements(giant)[0].x < 30);
}

#[test]
fn air_unit_does_not_collide_with_ground_troop() {
    let mut scene = Scene::new();
    let dummy = scene.spawn_unit(Blue, "Dummy", tile(3, 11));
    let dragon = scene.spawn_unit(Blue, "BabyDragon", tile(3, 10));
    scene.run_until(|s| s[dragon].position.y > 13_000);

    assert_eq!(scene[dummy].position, tile(3, 11));
}

#[test]
fn charged_prince_hits_immediately_for_double_damage() {
    let mut scene = Scene::new();
    let prince = scene.spawn_unit(Blue, "Prince", tile(3, 9));
    let building = scene.spawn_unit(Red, "DummyBuilding", tile(3, 17));
    let first_hit_tick = scene.run_until(|s| s[prince].is_attacking());
    scene.run_through(first_hit_tick + 28);

    assert_eq!(
        scene.get_damage_events(building),
        [(first_hit_tick, 783), (first_hit_tick + 28, 391)]
    );
}

#[test]
fn stun_or_log_resets_charge() {
    for (spell, play_position) in [("Zap", tile(3, 12)), ("Log", tile(3, 17))] {
        let mut scene = Scene::new();
        let prince = scene.spawn_unit(Blue, "Prince", tile(3, 9));
        scene.run_until(|s| s[prince].is_charged());
        scene.play_card(Red, spell, play_position);
        scene.run_until(|s| s[prince].hp < s[prince].max_hp);

        assert!(!scene[prince].is_charged(), "{spell}");
    }
}
