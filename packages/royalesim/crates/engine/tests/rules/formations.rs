//! Tests the spawn positions and deploy times of cards with several units.

use engine::{Point, Team};

use crate::scene::*;

/// A position in the right half of Blue's side, where a formation's spawn offsets are neither
/// mirrored nor adjusted.
const FORMATION_CENTER: Point = tile(11, 11);

/// The card name, the deploy delay between units in ticks, and the unit offsets in spawn order.
type Formation = (&'static str, usize, &'static [(i32, i32)]);

const FORMATIONS: &[Formation] = &[
    ("Archer", 2, &[(-500, 0), (500, 0)]),
    ("AngryBarbarians", 2, &[(-700, 0), (700, 0)]),
    ("Wallbreakers", 2, &[(-750, 0), (750, 0)]),
    ("SkeletonDragons", 2, &[(-1500, 0), (1500, 0)]),
    ("Skeletons", 0, &[(0, 577), (499, -288), (-499, -288)]),
    ("Minions", 2, &[(0, 577), (499, -288), (-499, -288)]),
    ("SkeletonWarriors", 2, &[(0, 923), (799, -461), (-799, -461)]),
    ("MiniSparkys", 2, &[(0, 1154), (999, -577), (-999, -577)]),
    ("Goblins", 4, &[(761, -761), (761, 761), (-761, 761), (-761, -761)]),
    ("Barbarians", 2, &[(0, 1311), (-1246, 404), (-770, -1060), (770, -1060), (1246, 404)]),
    ("Bats", 2, &[(-993, 993), (-1251, -638), (219, -1387), (1387, -219), (638, 1251)]),
    (
        "MinionHorde",
        2,
        &[(0, -1341), (1161, -670), (1161, 670), (0, 1341), (-1161, 670), (-1161, -670)],
    ),
];

fn get_spawn_offsets(team: Team, name: &str, position: Point) -> Vec<Point> {
    let mut scene = Scene::new();
    let units = scene.deploy_card(team, name, position);
    units.iter().map(|&unit| scene[unit].position - position).collect()
}

#[test]
fn units_spawn_at_formation_offsets() {
    for &(name, delay_ticks, expected) in FORMATIONS {
        let actual_offsets = get_spawn_offsets(Blue, name, FORMATION_CENTER);
        assert_eq!(actual_offsets.len(), expected.len(), "{name}");
        for (index, (&actual, &(x, y))) in actual_offsets.iter().zip(expected).enumerate() {
            // Archers, Skeletons and Minions spawn overlapping each other, so collisions push them
            // slightly on the first tick. Their expected positions have a tolerance, unless the
            // unit spawns with a delay.
            let has_overlap = ["Archer", "Skeletons", "Minions"].contains(&name);
            let tolerance = if has_overlap && index * delay_ticks == 0 { 3 } else { 0 };
            assert!(actual.is_within(point(x, y), tolerance), "{name} {index} is at {actual:?}");
        }
    }
}

#[test]
fn units_finish_deploying_at_staggered_ticks() {
    for &(name, delay_ticks, _) in FORMATIONS {
        let mut scene = Scene::new();
        for (index, unit) in scene.deploy_card(Blue, name, FORMATION_CENTER).into_iter().enumerate()
        {
            if !scene[unit].is_deployed() {
                scene.run_until(|s| s[unit].is_deployed());
            }
            assert_eq!(scene.get_tick(), 20 + index * delay_ticks, "{name} {index}");
        }
    }
}

#[test]
fn skeleton_army_spawns_fifteen_units_in_spiral() {
    const MAX_COLLISION_PUSH: i32 = 150;
    let actual = get_spawn_offsets(Blue, "SkeletonArmy", FORMATION_CENTER);

    assert_eq!(actual.len(), 15);
    assert_eq!(actual[1..3], [point(563, -1266), point(2061, -1855)]);
    assert!(
        [0, 7, 14].iter().all(|&index| actual[index].is_within(Point::ZERO, MAX_COLLISION_PUSH))
    );
}

#[test]
fn formation_is_mirrored_in_left_half_and_rotated_for_red() {
    assert_eq!(get_spawn_offsets(Blue, "Goblins", tile(6, 11))[0], point(-762, -761));
    assert_eq!(get_spawn_offsets(Red, "Goblins", tile(11, 20))[0], point(761, 760));
    assert_eq!(get_spawn_offsets(Red, "Goblins", tile(6, 20))[0], point(-762, 760));
}

#[test]
fn only_air_units_spawn_over_river() {
    assert_eq!(get_spawn_offsets(Blue, "Goblins", tile(11, 14))[1], point(761, 0));
    assert!(get_spawn_offsets(Blue, "Minions", tile(11, 14))[0].y > 500);
}

#[test]
fn unit_is_invulnerable_during_stagger_delay() {
    let mut scene = Scene::new();
    scene.play_card(Red, "Zap", FORMATION_CENTER);
    let goblins = scene.deploy_card(Blue, "Goblins", FORMATION_CENTER);

    let hp: Vec<_> = goblins.iter().map(|&goblin| scene[goblin].hp).collect();
    assert_eq!(hp, [10, 202, 202, 202]);
}

#[test]
fn skeleton_army_at_center_splits_between_lanes() {
    let mut scene = Scene::new();
    let army = scene.deploy_card(Blue, "SkeletonArmy", tile(8, 9));
    scene.run_through(80);

    let left_count = army.iter().filter(|&&skeleton| scene[skeleton].position.x < 9000).count();
    assert!((4..=11).contains(&left_count), "{left_count} of 15 skeletons are in the left half");
}
