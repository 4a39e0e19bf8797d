//! Checks that hidden information cannot affect an observation unless it is revealed.

use std::sync::LazyLock;

use features::frames::{Entity, HEIGHT, Memory, Player, Row, Spell, WIDTH, status};
use features::kernels::Kernel;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::fixture::*;

const KERNEL_NAMES: [&str; 8] = [
    "vector",
    "planes",
    "card_planes",
    "entity_rows",
    "spell_rows",
    "token_rows",
    "row_count",
    "card_tokens",
];

static KERNELS: LazyLock<Vec<(&str, Box<dyn Kernel>)>> = LazyLock::new(|| {
    let kernels = KERNEL_NAMES.into_iter().map(|name| (name, create_kernel(name, "")));
    kernels.chain([("mask", create_mask_kernel())]).collect()
});

/// Generates a random table row. Each value is either small enough to be a valid card id or flag,
/// or a coordinate in the arena.
fn generate_row<R: Row + std::fmt::Debug>() -> impl Strategy<Value = R> {
    vec(prop_oneof![2 => -1..10, 1 => 0..WIDTH], size_of::<R>() / 4)
        .prop_map(|values| bytemuck::cast_slice(&values)[0])
}

fn generate_entities() -> impl Strategy<Value = Vec<Entity>> {
    let entity = (generate_row::<Entity>(), 0..2, 0..4, 0..WIDTH, 0..HEIGHT);
    vec(entity.prop_map(|(row, team, kind, x, y)| Entity { team, kind, x, y, ..row }), 0..6)
}

fn generate_scene() -> impl Strategy<Value = Scene> {
    let spell = (generate_row::<Spell>(), 0..2).prop_map(|(row, team)| Spell { team, ..row });
    let players = [generate_row::<Player>(), generate_row()];
    let memory = [generate_row::<Memory>(), generate_row()];
    (players, memory, generate_entities(), vec(spell, 0..4)).prop_map(
        |(players, memory, entities, spells)| Scene {
            players,
            memory,
            entities,
            spells,
            ..Scene::default()
        },
    )
}

/// Copies from `source` into `row` every column that is hidden from the opponent.
fn overwrite_hidden_columns<R: Row>(row: &mut R, source: &R) {
    let values: &mut [i32] = bytemuck::cast_slice_mut(std::slice::from_mut(row));
    let source: &[i32] = bytemuck::cast_slice(std::slice::from_ref(source));
    let categories = R::COLUMNS.iter().flat_map(|column| vec![column.category; column.width]);
    for (index, _) in categories.enumerate().filter(|(_, category)| !category.is_public()) {
        values[index] = source[index];
    }
}

proptest! {
    #![proptest_config(create_seeded_config(96))]

    #[test]
    fn hidden_information_never_changes_an_observation(
        mut scene in generate_scene(),
        source in generate_scene(),
        source_entity in generate_row::<Entity>(),
        source_spell in generate_row::<Spell>(),
        team in 0..2,
    ) {
        let (enemy, enemy_index) = (1 - team, 1 - team as usize);
        // Gives the observing team an affordable hand, so that its action mask has legal card
        // plays.
        let own = &mut scene.players[team as usize];
        (own.elixir_milli, own.hand, own.hand_costs) = (9000, [0, 1, 2, 3], [1; 4]);
        (own.pending_cost, own.hand_pending, own.hand_blocked) = (0, [0; 4], [0; 4]);

        let mut modified = scene.clone();
        overwrite_hidden_columns(&mut modified.players[enemy_index], &source.players[enemy_index]);
        overwrite_hidden_columns(&mut modified.memory[enemy_index], &source.memory[enemy_index]);
        for spell in modified.spells.iter_mut().filter(|spell| spell.team == enemy) {
            overwrite_hidden_columns(spell, &source_spell);
        }
        for entity in modified.entities.iter_mut().filter(|entity| entity.team == enemy) {
            overwrite_hidden_columns(entity, &source_entity);
        }
        for &entity in &source.entities {
            let invisible = Entity { team: enemy, status_flags: status::INVISIBLE, ..entity };
            modified.entities.insert(0, invisible);
        }

        for (name, kernel) in KERNELS.iter() {
            let is_unchanged = modified.run_kernel(&**kernel, team) == scene.run_kernel(&**kernel, team);
            prop_assert!(is_unchanged, "the {name} kernel leaks hidden information");
        }
    }
}

#[test]
fn reveal_option_exposes_its_category() {
    type Modification = fn(&mut Scene);
    let cases: [(&str, &str, Modification); 7] = [
        ("enemy_elixir", "vector", |scene| scene.players[1].elixir_milli = 0),
        ("enemy_hand", "vector", |scene| scene.players[1].hand[0] = 9),
        ("enemy_next_card", "vector", |scene| scene.players[1].next_card = 9),
        ("enemy_deck", "vector", |scene| scene.players[1].deck[0] = 9),
        ("enemy_spell_aim", "planes", |scene| scene.spells[0].aim_x = WIDTH / 2),
        ("enemy_spell_aim", "spell_rows", |scene| scene.spells[0].aim_x = WIDTH / 2),
        ("enemy_invisible", "token_rows", |scene| {
            let troop = create_troop(RED, 9, 9);
            scene.entities.push(Entity { status_flags: status::INVISIBLE, ..troop });
        }),
    ];
    for (option, name, modify) in cases {
        let scene =
            Scene { spells: vec![Spell { team: RED, ..Spell::default() }], ..Scene::default() };
        let mut modified = scene.clone();
        modify(&mut modified);
        let is_observed = |reveal: &str| {
            let kernel = create_kernel(name, reveal);
            modified.run_kernel(&*kernel, BLUE) != scene.run_kernel(&*kernel, BLUE)
        };
        assert!(is_observed(&format!("{option} = true")), "{option} has no effect on {name}");
        assert!(!is_observed(""), "{name} exposes {option} by default");
    }
}
