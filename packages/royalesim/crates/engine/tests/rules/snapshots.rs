//! Tests loading snapshots under different rules, from other format versions, and when corrupt.

use engine::{Battle, Rules, Scratch, SnapshotError};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};
use rmpv::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::properties::{Scenario, create_proptest_config, generate_scenario};
use crate::random_battles::iter_seeds;
use crate::scene::*;

/// The size in bytes of a snapshot's header: the magic number and the format version.
const HEADER_SIZE: usize = 10;
const CHECKSUM_SIZE: usize = 8;

fn append_checksum(mut contents: Vec<u8>) -> Vec<u8> {
    contents.extend(xxh3_64(&contents).to_le_bytes());
    contents
}

fn save_without_checksum(battle: &Battle) -> Vec<u8> {
    let snapshot = battle.save_snapshot(&RULES);
    snapshot[..snapshot.len() - CHECKSUM_SIZE].to_vec()
}

fn run_to_midgame(scenario: &Scenario) -> Battle {
    let mut battle = scenario.create_battle();
    scenario.run_ticks(&mut battle, &mut Scratch::default(), 300);
    battle
}

/// If `snapshot` loads, runs 40 ticks and checks the invariants. A load error is acceptable; a
/// panic is not.
fn load_and_run(scenario: &Scenario, snapshot: &[u8], scratch: &mut Scratch) {
    if let Ok(mut battle) = Battle::load_snapshot(&RULES, snapshot) {
        scenario.run_ticks(&mut battle, scratch, 40);
        assert_eq!(battle.check_invariants(&RULES), Ok(()));
    }
}

fn collect_leaves(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().flat_map(collect_leaves).collect(),
        Value::Map(entries) => {
            entries.iter_mut().flat_map(|(_, item)| collect_leaves(item)).collect()
        }
        leaf => vec![leaf],
    }
}

/// Returns a snapshot with a valid checksum, in which the scalar value number
/// `select_index(leaf_count)` of the serialized `contents` is replaced by `new_value`.
fn replace_leaf(
    contents: &[u8],
    select_index: impl Fn(usize) -> usize,
    new_value: Value,
) -> Vec<u8> {
    let (header, mut body) = contents.split_at(HEADER_SIZE);
    let mut tree = rmpv::decode::read_value(&mut body).unwrap();
    let mut leaves = collect_leaves(&mut tree);
    let leaf_index = select_index(leaves.len());
    *leaves[leaf_index] = new_value;
    let mut edited = header.to_vec();
    rmpv::encode::write_value(&mut edited, &tree).unwrap();
    append_checksum(edited)
}

fn get_edge_values() -> Vec<Value> {
    let numbers = [i32::MIN, -128, -1, 0, 1, 7, 127, 255, 17_999, 65_535, 1_000_000, i32::MAX];
    numbers.map(Value::from).into_iter().chain([Value::Nil, true.into(), false.into()]).collect()
}

#[test]
fn snapshot_loads_under_rules_with_more_cards() {
    let standard_rules = Rules::from_patches(&[]).unwrap();
    let mut scene = Scene::new();
    scene.spawn_unit(Blue, "Wizard", tile(3, 14));
    let mut standard_battle =
        Battle::load_snapshot(&standard_rules, &scene.battle.save_snapshot(&RULES)).unwrap();

    standard_battle.run_ticks(&standard_rules, &mut Scratch::default(), 120);
    scene.run_through(119);
    let reloaded_battle =
        Battle::load_snapshot(&RULES, &standard_battle.save_snapshot(&standard_rules)).unwrap();
    assert_eq!(reloaded_battle.compute_state_hash(), scene.battle.compute_state_hash());
}

#[test]
fn snapshot_error_names_card_missing_from_rules() {
    let mut scene = Scene::new();
    scene.spawn_unit(Blue, "Dummy", SAFE_POSITION);

    let error = Battle::load_snapshot(
        &Rules::from_patches(&[]).unwrap(),
        &scene.battle.save_snapshot(&RULES),
    )
    .unwrap_err();
    assert!(error.to_string().contains("'Dummy'"), "{error}");
}

#[test]
fn newer_version_and_invalid_magic_return_distinct_errors() {
    let mut contents = save_without_checksum(&Scene::new().battle);
    contents[HEADER_SIZE - 1] += 1;

    assert!(matches!(
        Battle::load_snapshot(&RULES, &append_checksum(contents)),
        Err(SnapshotError::UnsupportedVersion(_))
    ));
    assert!(matches!(Battle::load_snapshot(&RULES, b"\x89PNG"), Err(SnapshotError::InvalidMagic)));
}

#[test]
fn truncated_or_corrupted_snapshot_is_rejected() {
    let snapshot = Scene::new().battle.save_snapshot(&RULES);
    for index in 0..snapshot.len() {
        let mut corrupted = snapshot.clone();
        corrupted[index] ^= 1;
        assert!(Battle::load_snapshot(&RULES, &corrupted).is_err(), "bit flipped at byte {index}");
        assert!(
            Battle::load_snapshot(&RULES, &snapshot[..index]).is_err(),
            "truncated at byte {index}"
        );
    }
}

#[test]
fn edited_snapshot_cannot_leave_dangling_unit_index() {
    let mut scene = Scene::new();
    let frozen = scene.spawn_dummy(SAFE_POSITION);
    scene.play_card(Blue, "Freeze", SAFE_POSITION);
    scene.run_until(|s| !s[frozen].buffs.is_empty());
    scene.spawn_unit_with_hp(Blue, "Knight", tile(3, 22), Some(1));
    let (contents, last_unit_index) =
        (save_without_checksum(&scene.battle), scene.battle.units.len() - 1);
    let leaf_count =
        collect_leaves(&mut rmpv::decode::read_value(&mut &contents[HEADER_SIZE..]).unwrap()).len();

    for leaf_index in 0..leaf_count {
        if let Ok(mut battle) = Battle::load_snapshot(
            &RULES,
            &replace_leaf(&contents, |_| leaf_index, last_unit_index.into()),
        ) {
            battle.run_ticks(&RULES, &mut Scratch::default(), 50);
            assert_eq!(battle.check_invariants(&RULES), Ok(()));
        }
    }
}

/// Applies 200 separate edits to the snapshot of each of several random battles, and asserts that
/// loading and running the edited snapshots does not panic.
fn assert_no_edit_panics<E: Strategy>(edit: E, apply_edit: impl Fn(&[u8], E::Value) -> Vec<u8>) {
    let cases = (generate_scenario(), prop::collection::vec(edit, 200));
    for seed in iter_seeds(1) {
        let config =
            ProptestConfig { rng_seed: RngSeed::Fixed(seed), ..create_proptest_config(16) };
        let result = TestRunner::new(config).run(&cases, |(scenario, edits)| {
            let (contents, mut scratch) =
                (save_without_checksum(&run_to_midgame(&scenario)), Scratch::default());
            for edit in edits {
                load_and_run(&scenario, &apply_edit(&contents, edit), &mut scratch);
            }
            Ok(())
        });
        assert!(result.is_ok(), "seed {seed} failed");
    }
}

#[test]
fn corrupt_bytes_with_valid_checksum_do_not_panic() {
    assert_no_edit_panics(any::<(Index, u8)>(), |contents, (index, byte)| {
        let mut edited = contents.to_vec();
        *index.get_mut(&mut edited) = byte;
        append_checksum(edited)
    });
}

#[test]
fn corrupt_values_with_valid_checksum_do_not_panic() {
    let edit = (any::<Index>(), select(get_edge_values()));
    assert_no_edit_panics(edit, |contents, (index, value)| {
        replace_leaf(contents, |leaf_count| index.index(leaf_count), value)
    });
}
