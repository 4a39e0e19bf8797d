//! The Python `Battle` class, whose state is behind a mutex so that any thread can use it.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use engine::rules::{CardId, Form};
use engine::{DECK_SIZE, Footprint, Rules, Scratch, Setup, Shuffle, StartingUnit, Team};
use features::frames::{Death, LedgerEntry, Play};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::frame_writer::{self, SCALE};
use crate::frames::Frames;
use crate::ruleset::Ruleset;
use crate::to_value_error;

thread_local!(pub static SCRATCH: RefCell<Scratch> = RefCell::default());

/// A battle, its rules, and the events of its latest step.
#[derive(Clone)]
pub struct Game {
    pub rules: Arc<Rules>,
    pub battle: engine::Battle,
    pub plays: Vec<Play>,
    pub ledger: Vec<LedgerEntry>,
    pub deaths: Vec<Death>,
}

impl Game {
    pub fn new(rules: Arc<Rules>, battle: engine::Battle) -> Self {
        Self { rules, battle, plays: Vec::new(), ledger: Vec::new(), deaths: Vec::new() }
    }

    /// Submits `commands`, each (team, hand slot, x, y), and then runs `ticks` ticks.
    pub fn step(&mut self, commands: impl Iterator<Item = [i32; 4]>, ticks: u32) {
        let Self { rules, battle, plays, ledger, deaths } = self;
        // Clears the previous step's command results, except accepted commands that no tick has
        // executed yet.
        plays.retain(|play| play.tick == battle.tick && play.status == 0);
        for command in commands {
            plays.push(frame_writer::encode_play(
                battle.tick,
                command,
                battle.submit_command(rules, frame_writer::decode_command(command)),
            ));
        }
        SCRATCH.with_borrow_mut(|scratch| {
            battle.run_ticks(rules, scratch, ticks);
            ledger.clear();
            ledger.extend(scratch.elixir_events.iter().map(frame_writer::encode_elixir_event));
            deaths.clear();
            deaths.extend(
                scratch.deaths.iter().map(|death| frame_writer::encode_death(rules, death)),
            );
        });
    }

    pub fn write_frame(&self, frames: &mut features::Frames) {
        frame_writer::write_state(frames, &self.battle, &self.rules);
        frames.plays.push_game(self.plays.iter().copied());
        frames.ledger.push_game(self.ledger.iter().copied());
        frames.deaths.push_game(self.deaths.iter().copied());
    }
}

/// The dict that `MatchSetup.plain` returns, in which names are resolved to ids.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct SetupData {
    decks: [Vec<i64>; 2],
    forms: [[i64; DECK_SIZE]; 2],
    tower_troops: [i64; 2],
    shuffle: u8,
    start_tick: i64,
    elixir_milli: Option<[i64; 2]>,
    tower_hp: Option<[[i64; 3]; 2]>,
    levels: Option<[[i64; DECK_SIZE]; 2]>,
    tower_levels: Option<[i64; 2]>,
    command_delay_ticks: [i64; 2],
    spawns: Vec<SpawnTuple>,
}

/// A unit that is present when the battle starts, as (is Red, card id, x, y, hitpoints, level,
/// index into `Form::ALL`).
type SpawnTuple = (bool, i64, i32, i32, Option<i64>, Option<i64>, u8);

impl From<SetupData> for Setup {
    fn from(data: SetupData) -> Self {
        let defaults = Setup::new(data.decks);
        let to_arena_order = |hp: [[i64; 3]; 2]| {
            Team::BOTH.map(|team| {
                frame_writer::get_towers_in_owner_order(team).map(|tower| hp[team][tower as usize])
            })
        };
        let to_starting_unit = |(is_red, card, x, y, hp, level, form): SpawnTuple| {
            let team = if is_red { Team::Red } else { Team::Blue };
            let form = Form::ALL.get(usize::from(form)).copied().unwrap_or_default();
            StartingUnit {
                team,
                card,
                position: frame_writer::to_engine_position(x, y),
                hp,
                level,
                form,
            }
        };
        Self {
            shuffle: match data.shuffle {
                0 => Shuffle::None,
                1 => Shuffle::Independent,
                _ => Shuffle::Mirrored,
            },
            forms: data.forms,
            tower_troops: data.tower_troops,
            start_tick: data.start_tick,
            elixir_milli: data.elixir_milli.unwrap_or(defaults.elixir_milli),
            tower_hp: data.tower_hp.map(to_arena_order),
            levels: data.levels.unwrap_or(defaults.levels),
            tower_levels: data.tower_levels.unwrap_or(defaults.tower_levels),
            command_delays: data.command_delay_ticks,
            units: data.spawns.into_iter().map(to_starting_unit).collect(),
            ..defaults
        }
    }
}

#[pyclass(frozen, module = "royalesim._native")]
pub struct Battle(Mutex<Game>);

impl From<Game> for Battle {
    fn from(game: Game) -> Self {
        Self(Mutex::new(game))
    }
}

impl Battle {
    pub fn lock_game(&self) -> MutexGuard<'_, Game> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Battle {
    #[new]
    fn new(setup: SetupData, seed: u64, ruleset: &Ruleset) -> PyResult<Self> {
        let rules = ruleset.0.clone();
        let battle = engine::Battle::new(&rules, &setup.into(), seed).map_err(to_value_error)?;
        Ok(Self(Mutex::new(Game::new(rules, battle))))
    }

    #[staticmethod]
    fn load(snapshot: &[u8], ruleset: &Ruleset) -> PyResult<Self> {
        let rules = ruleset.0.clone();
        let battle = engine::Battle::load_snapshot(&rules, snapshot).map_err(to_value_error)?;
        Ok(Self(Mutex::new(Game::new(rules, battle))))
    }

    fn save<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        let bytes = {
            let game = self.lock_game();
            game.battle.save_snapshot(&game.rules)
        };
        PyBytes::new(py, &bytes)
    }

    fn copy(&self) -> Self {
        Self(Mutex::new(self.lock_game().clone()))
    }

    /// Overwrites this battle in place with a copy of `other`, so that a `Batch` that contains this
    /// battle uses the new state.
    fn assign(&self, other: &Self) {
        let other = other.lock_game().clone();
        *self.lock_game() = other;
    }

    fn set_command_delays(&self, delay_ticks: [u16; 2]) {
        self.lock_game().battle.set_command_delays(delay_ticks);
    }

    fn compute_state_hash(&self) -> u64 {
        self.lock_game().battle.compute_state_hash()
    }

    fn get_hand(&self, is_red: bool) -> [Option<u16>; 4] {
        self.lock_game().battle.players[usize::from(is_red)]
            .get_hand()
            .map(|slot| slot.map(|card| card.0))
    }

    fn check_command(&self, command: [i32; 4]) -> u8 {
        let game = self.lock_game();
        game.battle.check_command(&game.rules, frame_writer::decode_command(command)).status as u8
    }

    /// Returns the position that `card` would be deployed at, with its footprint if it is a
    /// building. Returns `None` if (`x`, `y`) is illegal.
    fn resolve_placement(
        &self,
        is_red: bool,
        card: usize,
        x: i32,
        y: i32,
    ) -> Option<(i32, i32, Option<[i32; 4]>)> {
        let Game { rules, battle, .. } = &*self.lock_game();
        let card = rules.cards.get(card).map(|_| CardId::new(card))?;
        let team = Team::BOTH[usize::from(is_red)];
        let position = battle
            .resolve_placement(rules, team, card, frame_writer::to_engine_position(x, y))
            .ok()?;
        let unit =
            rules.get_main_unit(card).map(|unit| &rules[unit]).filter(|unit| !unit.is_troop());
        let footprint = unit.map(|unit| {
            frame_writer::encode_footprint(Footprint::from_centre(
                position,
                unit.get_footprint_tiles(),
            ))
        });
        Some((position.x * SCALE, position.y * SCALE, footprint))
    }

    /// Submits `commands`, runs `ticks` ticks, and returns each command's result as a row of the
    /// `plays` table without the `game` column.
    fn step(&self, py: Python, commands: Vec<[i32; 4]>, ticks: u32) -> Vec<Vec<i32>> {
        py.detach(|| {
            let mut game = self.lock_game();
            game.step(commands.iter().copied(), ticks);
            let results = &game.plays[game.plays.len() - commands.len()..];
            results.iter().map(|play| bytemuck::cast_slice(&[*play])[1..].to_vec()).collect()
        })
    }

    fn get_frames(&self) -> Frames {
        let mut frames = features::Frames::default();
        self.lock_game().write_frame(&mut frames);
        Frames::from(frames)
    }
}
