//! Fuzzes complete battles with random decks, forms, levels, command delays and tower troops.
//!
//! `FUZZ_SECONDS=600 cargo test --profile soak random_decks -- --nocapture` runs more battles.

use std::collections::BTreeMap;
use std::panic::catch_unwind;
use std::time::{Duration, Instant};

use engine::rules::{CardId, Form, MovementMode};
use engine::{
    Battle, COLUMNS, Command, DECK_SIZE, ELIXIR, HAND_SIZE, MAX_ABILITIES, MAX_ELIXIR, Point, ROWS,
    Rules, Scratch, Setup, Status, TILE, Team, Unit,
};
use xxhash_rust::xxh3::xxh3_64;

use crate::scene::tile;

const MAX_BATTLE_TICKS: i32 = 6300;
/// A troop counts as stuck after this many unstunned ticks without attacking or moving one tile.
const STUCK_TICKS: i32 = 400;

/// Yields the seeds `0..min_count`, and further seeds until `FUZZ_SECONDS` have elapsed.
pub fn iter_seeds(min_count: u64) -> impl Iterator<Item = u64> {
    let seconds = std::env::var("FUZZ_SECONDS").map_or(0., |text| text.parse().unwrap());
    let deadline = Instant::now() + Duration::from_secs_f64(seconds);
    (0..).take_while(move |&seed| seed < min_count || Instant::now() < deadline)
}

#[derive(Clone)]
pub struct SeededRng(pub u64);

impl SeededRng {
    pub fn sample_index(&mut self, bound: usize) -> usize {
        self.0 = xxh3_64(&self.0.to_le_bytes());
        (self.0 % bound as u64) as usize
    }

    /// Returns the card ids and forms (base, evolution or hero) of a random deck with at most
    /// `MAX_ABILITIES` abilities.
    pub fn sample_deck(&mut self, rules: &Rules) -> (Vec<i64>, [i64; DECK_SIZE]) {
        let mut cards: Vec<CardId> = rules.cards.iter_ids().collect();
        let (mut deck, mut forms, mut ability_count) = (Vec::new(), [0; DECK_SIZE], 0);
        while deck.len() < DECK_SIZE {
            let id = cards.swap_remove(self.sample_index(cards.len()));
            // Draws evolution or hero at random three times, and uses the first form that the card
            // supports. Most cards with an evolution or hero form are therefore tested in that
            // form.
            let candidate_forms = [(); 3].map(|()| Form::ALL[1 + self.sample_index(2)]);
            let form =
                candidate_forms.into_iter().find(|&form| rules[id].get_script(form).is_some());
            let form = form.unwrap_or_default();
            let has_ability = rules[id].get_ability(form).is_some();
            if !(has_ability && ability_count == MAX_ABILITIES) {
                (forms[deck.len()], ability_count) =
                    (form as i64, ability_count + usize::from(has_ability));
                deck.push(id.0.into());
            }
        }
        (deck, forms)
    }

    fn sample_level(&mut self) -> i64 {
        1 + self.sample_index(16) as i64
    }
}

/// A battle between two random players. Each player selects a hand slot and submits it at random
/// tiles until the play is accepted, and tries an ability on 10% of ticks.
#[derive(Clone)]
pub struct RandomMatch {
    pub battle: Battle,
    rng: SeededRng,
    selected_slots: [i32; 2],
    activation_count: i64,
}

impl RandomMatch {
    pub fn new(rules: &Rules, setup: &Setup, seed: u64) -> Self {
        let battle = Battle::new(rules, setup, seed).unwrap();
        Self { battle, rng: SeededRng(seed), selected_slots: [0; 2], activation_count: 0 }
    }

    pub fn run_tick(&mut self, rules: &Rules, scratch: &mut Scratch) {
        for team in Team::BOTH {
            let [column, row] =
                [COLUMNS, ROWS].map(|tiles| self.rng.sample_index(tiles as usize) as i32);
            let (hand_slot, position) = (self.selected_slots[team], tile(column, row));
            let play_command = Command { team: team as i32, hand_slot, position };
            let ability_index = self.rng.sample_index(10 * MAX_ABILITIES);
            if ability_index < MAX_ABILITIES {
                let ability_command =
                    Command { hand_slot: (HAND_SIZE + ability_index) as i32, ..play_command };
                self.activation_count += i64::from(
                    self.battle.submit_command(rules, ability_command).status == Status::Ok,
                );
            }
            let status = self.battle.submit_command(rules, play_command).status;
            // The random player retries one hand slot until the play succeeds, but occasionally
            // switches slots. Otherwise it would retry forever a Mirror that costs more than
            // `MAX_ELIXIR`.
            let should_reselect = self.rng.sample_index(400) == 0;
            if should_reselect || matches!(status, Status::Ok | Status::NothingToMirror) {
                self.selected_slots[team] = self.rng.sample_index(HAND_SIZE) as i32;
            }
        }
        self.battle.run_ticks(rules, scratch, 1);
    }
}

pub fn sample_setup(rules: &Rules, rng: &mut SeededRng) -> Setup {
    let [(blue, blue_forms), (red, red_forms)] = [(); 2].map(|()| rng.sample_deck(rules));
    let tower_troops = [(); 2].map(|()| rng.sample_index(rules.tower_troops.len()) as i64);
    let mut setup =
        Setup { forms: [blue_forms, red_forms], tower_troops, ..Setup::new([blue, red]) };
    // Half of the battles use one level for all cards and towers, because balanced battles last
    // longer.
    let shared_level = (rng.sample_index(2) == 0).then(|| rng.sample_level());
    for level in setup.levels.iter_mut().flatten().chain(&mut setup.tower_levels) {
        *level = shared_level.unwrap_or_else(|| rng.sample_level());
    }
    if rng.sample_index(3) == 0 {
        setup.command_delays = [0; 2].map(|_| rng.sample_index(41) as i64);
    }
    setup
}

/// Returns `battle` with every evolution's cycle requirement already met, so that short battles
/// also include evolutions.
pub fn charge_evolutions(mut battle: Battle) -> Battle {
    battle.players.iter_mut().for_each(|player| player.evolution_charges = [u8::MAX; DECK_SIZE]);
    battle
}

/// Counts the unstunned ticks since a troop last moved one tile or made attack progress.
struct IdleTracker {
    position: Point,
    progress_ms: i32,
    idle_ticks: i32,
}

impl IdleTracker {
    fn from_unit(unit: &Unit) -> Self {
        Self { position: unit.position, progress_ms: unit.attack_progress_ms, idle_ticks: 0 }
    }

    fn update(&mut self, unit: &Unit, rules: &Rules) -> i32 {
        if unit.attack_progress_ms > self.progress_ms
            || !unit.position.is_within(self.position, TILE)
        {
            *self = Self::from_unit(unit);
        }
        self.progress_ms = unit.attack_progress_ms;
        self.idle_ticks += i32::from(unit.get_stun_ticks(rules) == 0);
        self.idle_ticks
    }
}

/// Asserts that each player's elixir equals `previous_elixir` plus regeneration and the last tick's
/// elixir events.
fn assert_elixir_accounting(
    previous_elixir: [i32; 2],
    battle: &Battle,
    rules: &Rules,
    scratch: &Scratch,
) {
    for team in Team::BOTH {
        let events = scratch.elixir_events.iter().filter(|event| event.team == team);
        let (spent, granted): (Vec<i32>, Vec<i32>) = events
            .map(|event| event.elixir_milli * (ELIXIR / 1000))
            .partition(|&amount| amount < 0);
        let income = rules.clock.periods.get_period(battle.tick - 1).elixir_per_tick;
        let expected_elixir =
            previous_elixir[team] + income + spent.iter().chain(&granted).sum::<i32>();
        assert_eq!(
            battle.players[team].elixir,
            expected_elixir.min(MAX_ELIXIR),
            "on tick {}",
            battle.tick
        );
    }
}

/// Runs one battle and checks its invariants on every tick. Returns the tick count, the ability
/// activation count, and the maximum idle ticks of any troop.
fn run_checked_battle(rules: &Rules, seed: u64) -> (i32, i64, i32) {
    let mut rng = SeededRng(!seed);
    let mut game = RandomMatch::new(rules, &sample_setup(rules, &mut rng), seed);
    let (mut scratch, mut idle_trackers, mut max_idle_ticks) =
        (Scratch::default(), BTreeMap::new(), 0);
    let mut copies = Vec::new();
    while game.battle.outcome.is_none() {
        let elixir = Team::BOTH.map(|team| game.battle.players[team].elixir);
        game.run_tick(rules, &mut scratch);
        let battle = &game.battle;
        assert_elixir_accounting(elixir, battle, rules, &scratch);
        assert_eq!(battle.check_invariants(rules), Ok(()), "on tick {}", battle.tick);
        assert!(
            battle.tick < MAX_BATTLE_TICKS,
            "the battle did not end within {MAX_BATTLE_TICKS} ticks"
        );

        let can_move = |unit: &&Unit| {
            let stats = &rules[unit.type_id];
            stats.is_troop() && stats.moves != MovementMode::Never && unit.mount.is_none()
        };
        for unit in battle.units.iter().filter(can_move) {
            let idle_ticks = idle_trackers
                .entry(unit.uid)
                .or_insert(IdleTracker::from_unit(unit))
                .update(unit, rules);
            let name = rules.units.get_name(unit.type_id);
            assert!(
                idle_ticks < STUCK_TICKS,
                "a {name} is stuck on tick {}: {unit:?}",
                battle.tick
            );
            max_idle_ticks = max_idle_ticks.max(idle_ticks);
        }

        if rng.sample_index(500) == 0 {
            let loaded = Battle::load_snapshot(rules, &battle.save_snapshot(rules)).unwrap();
            assert_eq!(
                loaded.compute_state_hash(),
                battle.compute_state_hash(),
                "on tick {}",
                battle.tick
            );
            // Keeps only the most recent clone and reloaded snapshot of the battle, because
            // simulating all earlier ones to the end of the battle would be slow.
            copies = vec![game.clone(), RandomMatch { battle: loaded, ..game.clone() }];
        }
    }
    for mut copy in copies {
        let mut scratch = Scratch::default();
        (copy.battle.tick..game.battle.tick).for_each(|_| copy.run_tick(rules, &mut scratch));
        assert_eq!(
            copy.battle.compute_state_hash(),
            game.battle.compute_state_hash(),
            "a cloned or reloaded battle ended in a different state than the original"
        );
    }
    (game.battle.tick, game.activation_count, max_idle_ticks)
}

#[test]
fn battles_between_random_decks_satisfy_invariants_and_terminate() {
    let rules = Rules::from_patches(&[]).unwrap();
    let mut battle_count = 0;
    let (mut failed_seeds, mut tick_count, mut activation_count, mut max_idle_ticks) =
        (Vec::new(), 0, 0, 0);
    for seed in iter_seeds(40) {
        battle_count += 1;
        match catch_unwind(|| run_checked_battle(&rules, seed)) {
            Ok((battle_ticks, battle_activations, idle_ticks)) => {
                activation_count += battle_activations;
                (tick_count, max_idle_ticks) =
                    (tick_count + i64::from(battle_ticks), max_idle_ticks.max(idle_ticks))
            }
            Err(_) => failed_seeds.push(seed),
        }
    }
    println!(
        "{battle_count} battles, {tick_count} ticks, {activation_count} activations, \
         max idle ticks: {max_idle_ticks}"
    );
    assert!(failed_seeds.is_empty(), "the battles with these seeds failed: {failed_seeds:?}");
}
