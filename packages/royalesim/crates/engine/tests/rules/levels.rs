//! Tests how stats scale with level.

use engine::{Setup, Tower};

use crate::scene::*;

fn create_scene_at_level(level: i64) -> Scene {
    let levels = [[level; 8]; 2];
    Scene::from_setup(&Setup {
        start_tick: 100,
        levels,
        tower_levels: [level; 2],
        ..create_setup()
    })
}

#[test]
fn hp_and_damage_scale_by_same_level_table_and_timing_is_constant() {
    let level_percents =
        [100, 110, 121, 133, 146, 160, 176, 193, 212, 233, 256, 281, 309, 339, 372, 409];
    for (level, percent) in (1..).zip(level_percents) {
        let mut scene = create_scene_at_level(level);
        let knight = scene.spawn_unit(Blue, "Knight", tile(9, 13));
        let dummy = scene.spawn_unit(Red, "Dummy", SAFE_POSITION);
        scene.run_through(9);

        assert_eq!(scene[knight].max_hp, 690 * percent / 100, "level {level}");
        assert_eq!(scene.get_damage_events(dummy), [(9, 79 * percent / 100)], "level {level}");
    }
}

#[test]
fn towers_scale_by_separate_level_tables() {
    for (level, king_hp, princess_hp, damage) in [
        (1, 2400, 1400, 50),
        (9, 4008, 2534, 90),
        (11, 4824, 3052, 109),
        (14, 6408, 4032, 144),
        (15, 7032, 4424, 158),
        (16, 7728, 4858, 173),
    ] {
        let mut scene = create_scene_at_level(level);
        let dummy = scene.spawn_unit(Red, "Dummy", tile(3, 12));
        scene.run_until(|s| !s.get_damage_events(dummy).is_empty());

        let hp = [Tower::King, Tower::LowX].map(|tower| scene[scene.get_tower(Blue, tower)].hp);
        assert_eq!(
            (hp, scene.get_damage_events(dummy)[0].1),
            ([king_hp, princess_hp], damage),
            "level {level}"
        );
    }
}

#[test]
fn spawned_units_inherit_card_level() {
    let mut scene =
        Scene::from_setup(&Setup { start_tick: 100, levels: [[9; 8]; 2], ..create_setup() });
    scene.play_card(Blue, "GoblinBarrel", tile(9, 11));
    let spawn_tick = scene.run_until(|s| !s.get_units_spawned_on(s.get_tick() - 1).is_empty());

    let hp: Vec<_> =
        scene.get_units_spawned_on(spawn_tick).iter().map(|&goblin| scene[goblin].hp).collect();
    assert_eq!(hp, [167; 3]);
}
