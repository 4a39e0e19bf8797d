use features::Frames;
use features::frames::{Buff, Entity, NONE, Player, Table, status};
use features::visibility::Reveal;
use proptest::prelude::*;

use crate::fixture::*;

/// Builds battle-state tables in which game `i` has an entity for each unit id in
/// `uids_by_game[i]`.
fn build_frames(uids_by_game: &[Vec<i32>]) -> Frames {
    let mut frames = Frames::default();
    for uids in uids_by_game {
        frames.games.push(Default::default());
        frames.players.push(Default::default());
        frames.entities.push_game(uids.iter().map(|&uid| Entity { uid, ..Entity::default() }));
        frames.buffs.push_game([]);
        frames.spells.push_game([]);
        frames.projectiles.push_game([]);
        frames.plays.push_game([]);
        frames.ledger.push_game([]);
        frames.deaths.push_game([]);
    }
    frames
}

proptest! {
    #![proptest_config(create_seeded_config(64))]

    #[test]
    fn concatenated_chunks_equal_frames_built_at_once(
        uids in prop::collection::vec(prop::collection::vec(0..100, 0..4), 0..9),
        chunk_size in 1..5usize,
    ) {
        let actual = Frames::concatenate(uids.chunks(chunk_size).map(build_frames).collect());
        let expected = build_frames(&uids);
        prop_assert_eq!(actual.games.len(), uids.len());
        prop_assert_eq!(actual.entities.rows, expected.entities.rows);
        prop_assert_eq!(actual.entities.offsets, expected.entities.offsets);
    }
}

#[test]
fn append_renumbers_the_selected_games() {
    let mut selected = Frames::default();
    selected.append(&build_frames(&[vec![1], vec![], vec![2, 3]]), 1..3);

    let rows: Vec<_> = selected.entities.rows.iter().map(|row| (row.game, row.uid)).collect();
    assert_eq!(rows, [(1, 2), (1, 3)]);
    assert_eq!(selected.entities.offsets, [0, 0, 2]);
}

#[test]
fn from_rows_requires_sorted_game_indices_in_range() {
    let get_offsets = |games: &[i32]| {
        let rows = games.iter().map(|&game| Buff { game, ..Buff::default() }).collect();
        Table::from_rows(rows, 3).map(|table| table.offsets)
    };
    assert_eq!(get_offsets(&[0, 0, 2]), Some(vec![0, 2, 2, 3]));
    assert_eq!(get_offsets(&[1, 0]), None);
    assert_eq!(get_offsets(&[3]), None);
    assert_eq!(get_offsets(&[-1]), None);
}

#[test]
fn negative_status_flags_mean_no_flags() {
    assert!(!Entity { status_flags: NONE, ..Entity::default() }.has_status(status::INVISIBLE));
}

#[test]
fn redact_keeps_only_public_and_revealed_columns() {
    let player = Scene::default().players[0];
    let Player { elixir_milli, hand, deck, tower_hp, .. } =
        player.redact(Reveal { enemy_hand: true, ..Reveal::default() });

    assert_eq!((hand, tower_hp), (player.hand, player.tower_hp));
    assert_eq!((elixir_milli, deck), (NONE, [NONE; 8]));
}
