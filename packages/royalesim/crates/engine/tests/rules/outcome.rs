//! Tests crowns, overtime and the tiebreak.

use engine::{Outcome, Status, Team, Tower};

use crate::scene::*;

/// Runs until the battle ends, and returns the last battle tick, the outcome and the crown counts.
fn run_to_end(scene: &mut Scene) -> (i32, Outcome, [i32; 2]) {
    scene.run_until(|s| s.battle.outcome.is_some());
    let battle = &scene.battle;
    (battle.tick - 1, battle.outcome.unwrap(), Team::BOTH.map(|team| battle.count_crowns(team)))
}

const LOW_PRINCESS_HP: [i64; 3] = [4824, 1, 3052];
const LOW_KING_HP: [i64; 3] = [1, 3052, 3052];

#[test]
fn team_with_more_crowns_wins_after_three_minutes() {
    let mut scene = Scene::with_towers(3500, [FULL_TOWER_HP, LOW_PRINCESS_HP]);
    scene.play_card(Blue, "Zap", tile(3, 25));

    assert_eq!(run_to_end(&mut scene), (3599, Outcome::Won(Blue), [1, 0]));
}

#[test]
fn destroying_king_tower_gives_three_crowns_and_ends_battle() {
    let mut scene = Scene::with_towers(100, [LOW_KING_HP, FULL_TOWER_HP]);
    scene.play_card(Red, "Zap", tile(9, 2));

    assert_eq!(run_to_end(&mut scene), (100, Outcome::Won(Red), [0, 3]));
}

#[test]
fn both_king_towers_destroyed_on_same_tick_is_draw() {
    let mut scene = Scene::with_towers(100, [LOW_KING_HP; 2]);
    scene.play_card(Red, "Zap", tile(9, 2));
    scene.play_card(Blue, "Zap", tile(9, 29));

    assert_eq!(run_to_end(&mut scene), (100, Outcome::Draw, [3, 3]));
}

#[test]
fn first_crown_in_overtime_wins() {
    let mut scene = Scene::with_towers(3590, [LOW_PRINCESS_HP; 2]);
    scene.run_through(19);
    scene.play_card(Red, "Zap", tile(3, 6));

    assert_eq!(run_to_end(&mut scene), (3610, Outcome::Won(Red), [0, 1]));
}

#[test]
fn simultaneous_crowns_do_not_end_overtime() {
    let mut scene = Scene::with_towers(4000, [LOW_PRINCESS_HP; 2]);
    scene.play_card(Red, "Zap", tile(3, 6));
    scene.play_card(Blue, "Zap", tile(3, 25));
    scene.run_through(10);

    assert_eq!(Team::BOTH.map(|team| scene.battle.count_crowns(team)), [1, 1]);
    assert_eq!(scene.battle.outcome, None);
}

#[test]
fn tiebreak_drains_all_towers_until_lowest_hp_tower_is_destroyed() {
    let mut scene = Scene::with_towers(5990, [FULL_TOWER_HP, [4824, 2893, 3052]]);

    assert_eq!(run_to_end(&mut scene), (6162, Outcome::Won(Blue), [1, 0]));
    let get_tower_hp = |team| {
        Tower::ALL.map(|tower| scene.battle.get_tower(team, tower).map_or(0, |unit| unit.hp))
    };
    assert_eq!(Team::BOTH.map(get_tower_hp), [[1931, 159, 159], [1931, 0, 159]]);
}

#[test]
fn tiebreak_with_equal_tower_hp_is_draw() {
    let mut scene = Scene::with_towers(5990, [FULL_TOWER_HP; 2]);

    assert_eq!(run_to_end(&mut scene), (6147, Outcome::Draw, [0, 0]));
}

#[test]
fn tiebreak_rejects_plays_and_removes_troops() {
    let mut scene = Scene::with_towers(5999, [FULL_TOWER_HP; 2]);
    let knight = scene.deploy_card(Blue, "Knight", SAFE_POSITION)[0];

    assert_eq!(scene.try_play_card(Blue, "Zap", SAFE_POSITION).status, Status::GameOver);
    scene.run_until(|s| !s.is_alive(knight));
    assert_eq!(scene.battle.tick - 1, 6002);
}

#[test]
fn finished_battle_state_does_not_change() {
    let mut scene = Scene::with_towers(3599, [FULL_TOWER_HP, [4824, 0, 3052]]);
    run_to_end(&mut scene);
    let final_hash = scene.battle.compute_state_hash();

    assert_eq!(scene.play_slot(Red, 0, tile(9, 20)).status, Status::GameOver);
    scene.run_through(10);
    assert_eq!(scene.battle.compute_state_hash(), final_hash);
}
