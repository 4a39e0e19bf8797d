//! Tests properties that must hold in every battle, for every card.

use engine::rules::Form;
use engine::{
    Battle, COLUMNS, Command, HAND_SIZE, HEIGHT, MAX_ABILITIES, ROWS, Scratch, Setup, Status, WIDTH,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::random_battles::{SeededRng, charge_evolutions, sample_setup};
use crate::scene::*;

/// Returns a proptest configuration with a fixed seed, so that every run tests the same cases.
pub fn create_proptest_config(case_count: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(0);
    ProptestConfig {
        cases: case_count,
        rng_seed,
        failure_persistence: None,
        max_shrink_iters: 64,
        ..Default::default()
    }
}

/// The number of valid `hand_slot` values: the hand slots followed by the abilities.
const SLOT_COUNT: i32 = (HAND_SIZE + MAX_ABILITIES) as i32;

/// A battle setup and a cyclic list of commands, legal or illegal, to submit one per tick.
#[derive(Clone, Debug)]
pub struct Scenario {
    setup: Setup,
    seed: u64,
    commands: Vec<Command>,
}

impl Scenario {
    pub fn create_battle(&self) -> Battle {
        charge_evolutions(Battle::new(&RULES, &self.setup, self.seed).unwrap())
    }

    fn get_command(&self, battle: &Battle) -> Command {
        self.commands[battle.tick as usize % self.commands.len()]
    }

    pub fn run_ticks(&self, battle: &mut Battle, scratch: &mut Scratch, tick_count: usize) {
        for _ in 0..tick_count {
            battle.submit_command(&RULES, self.get_command(battle));
            battle.run_ticks(&RULES, scratch, 1);
        }
    }

    /// Runs 300 ticks, and returns the state hash after each tick.
    fn collect_hashes(&self, mut battle: Battle, scratch: &mut Scratch) -> Vec<u64> {
        let run_tick_and_hash = |_| {
            self.run_ticks(&mut battle, scratch, 1);
            battle.compute_state_hash()
        };
        (0..300).map(run_tick_and_hash).collect()
    }
}

fn generate_tile_command() -> impl Strategy<Value = Command> {
    (0..2, 0..SLOT_COUNT, 0..COLUMNS, 0..ROWS).prop_map(|(team, hand_slot, x, y)| Command {
        team,
        hand_slot,
        position: tile(x, y),
    })
}

/// Generates commands in which each field is usually in range, and otherwise any `i32`.
fn generate_any_command() -> impl Strategy<Value = Command> {
    let generate_field = |upper_bound: i32| prop_oneof![4 => 0..upper_bound, 1 => any::<i32>()];
    (generate_field(2), generate_field(SLOT_COUNT), generate_field(WIDTH), generate_field(HEIGHT))
        .prop_map(|(team, hand_slot, x, y)| Command { team, hand_slot, position: point(x, y) })
}

prop_compose! {
    /// Generates scenarios that start in double elixir or later, when battles have many units.
    pub fn generate_scenario()(
        start_tick in 2400..5600i64,
        seed: u64,
        commands in prop::collection::vec(generate_tile_command(), 101),
    ) -> Scenario {
        let setup = Setup { start_tick, ..sample_setup(&RULES, &mut SeededRng(seed)) };
        Scenario { setup, seed, commands }
    }
}

proptest! {
    #![proptest_config(create_proptest_config(24))]

    #[test]
    fn clone_and_loaded_snapshot_match_original_state_hashes(
        scenario in generate_scenario(),
        tick_count in 0..400usize,
    ) {
        let (mut battle, mut scratch) = (scenario.create_battle(), Scratch::default());
        scenario.run_ticks(&mut battle, &mut scratch, tick_count);
        battle.submit_command(&RULES, scenario.get_command(&battle));
        let loaded = Battle::load_snapshot(&RULES, &battle.save_snapshot(&RULES)).unwrap();
        let copies = [battle.clone(), loaded];

        let expected = scenario.collect_hashes(battle, &mut scratch);
        for copy in copies {
            prop_assert_eq!(&scenario.collect_hashes(copy, &mut Scratch::default()), &expected);
        }
    }

    #[test]
    fn sharing_scratch_between_battles_does_not_change_state(
        scenario in generate_scenario(),
        other_scenario in generate_scenario(),
    ) {
        let (mut battle, mut isolated_battle) =
            (scenario.create_battle(), scenario.create_battle());
        let mut other_battle = other_scenario.create_battle();
        let mut shared_scratch = Scratch::default();
        for _ in 0..30 {
            other_scenario.run_ticks(&mut other_battle, &mut shared_scratch, 20);
            scenario.run_ticks(&mut battle, &mut shared_scratch, 20);
            scenario.run_ticks(&mut isolated_battle, &mut Scratch::default(), 20);
            prop_assert_eq!(battle.compute_state_hash(), isolated_battle.compute_state_hash());
        }
    }

    #[test]
    fn submit_command_result_matches_check_command(
        scenario in generate_scenario(),
        commands in prop::collection::vec(generate_any_command(), 100),
    ) {
        let (mut battle, mut scratch) = (scenario.create_battle(), Scratch::default());
        for command in commands {
            let initial_hash = battle.compute_state_hash();
            let check_result = battle.check_command(&RULES, command);
            let submit_result = battle.submit_command(&RULES, command);
            prop_assert_eq!(submit_result.status, check_result.status);
            prop_assert_eq!(submit_result.position, check_result.position);
            let has_changed = battle.compute_state_hash() != initial_hash;
            prop_assert_eq!(has_changed, submit_result.status == Status::Ok);
            battle.run_ticks(&RULES, &mut scratch, 5);
        }
    }
}

#[test]
fn every_card_is_playable_by_both_teams_and_round_trips_through_snapshots() {
    for name in RULES.cards.get_names() {
        let mut scene = Scene::new();
        // Gives each team a Knight, so that the card under test has a target.
        for (team, row) in [(Blue, 13), (Red, 18)] {
            scene.play_card(team, "Knight", tile(3, row));
        }
        scene.run_through(0);
        for (team, row) in [(Blue, 14), (Red, 17)] {
            scene.play_card(team, name, tile(3, row));
        }
        assert_snapshots_round_trip(scene, name);
    }
}

#[test]
fn every_form_and_ability_round_trips_through_snapshots() {
    for (name, card) in RULES.cards.get_names().iter().zip(RULES.cards.iter()) {
        let scenes = [
            card.evolution.as_ref().map(|_| Scene::with_evolution(name)),
            card.hero.as_ref().map(|_| Scene::with_hero(name)),
            card.get_ability(Form::Base).map(|_| Scene::with_champion(name)),
        ];
        for mut scene in scenes.into_iter().flatten() {
            scene.spawn_unit(Red, "Knight", tile(3, 17));
            scene.spawn_unit(Red, "Wizard", tile(3, 19));
            scene.play_first_card(tile(3, 14));
            assert_snapshots_round_trip(scene, name);
        }
    }
}

/// Runs 300 ticks. On every fifth tick, tries to activate Blue's ability, and asserts that a
/// snapshot round trip preserves the state hash.
fn assert_snapshots_round_trip(mut scene: Scene, name: &str) {
    for tick in (0..300).step_by(5) {
        scene.run_through(tick);
        scene.try_activate_ability(0);
        let loaded = Battle::load_snapshot(&RULES, &scene.battle.save_snapshot(&RULES)).unwrap();
        assert_eq!(
            loaded.compute_state_hash(),
            scene.battle.compute_state_hash(),
            "{name} after tick {tick}"
        );
    }
}
