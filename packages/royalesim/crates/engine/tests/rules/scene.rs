//! Test fixture: a battle that is controlled by card name and records its units on every tick.

use std::ops::{Index, IndexMut};
use std::sync::LazyLock;

pub use engine::Team::{Blue, Red};
use engine::rules::{CardId, Form, RulesError};
use engine::{
    Battle, Command, HAND_SIZE, MAX_ELIXIR, PlayResult, Point, Rules, Scratch, Setup, Shuffle,
    StartingUnit, Status, Team, Tower, Unit,
};

/// The standard rules plus the test-only dummy cards and units of `dummies.toml`.
pub static RULES: LazyLock<Rules> =
    LazyLock::new(|| compile_patched_rules(include_str!("dummies.toml")).unwrap());

/// Compiles the standard rules with `patch` applied as the file `extra.toml`.
pub fn compile_patched_rules(patch: &str) -> Result<Rules, RulesError> {
    Rules::from_patches(&[("extra.toml", patch)])
}

pub fn get_card_id(name: &str) -> CardId {
    RULES.cards.find_id(name).unwrap()
}

pub const fn point(x: i32, y: i32) -> Point {
    Point::new(x, y)
}

pub const fn tile(column: i32, row: i32) -> Point {
    Point::from_tile(column, row)
}

/// A position on Blue's side that is outside every tower's attack range.
pub const SAFE_POSITION: Point = tile(9, 14);

/// The default position for playing a card. The six tiles in front of it contain no water.
pub const PLAY_POSITION: Point = tile_ahead(0);

/// Returns the position `tile_count` tiles from `PLAY_POSITION` toward Red's side.
pub const fn tile_ahead(tile_count: i32) -> Point {
    tile(9, 8 + tile_count)
}

#[track_caller]
pub fn assert_near(actual: i32, expected: i32, tolerance: i32) {
    assert!(
        (actual - expected).abs() <= tolerance,
        "{actual} is not within {tolerance} of {expected}"
    );
}

/// Returns the difference between each pair of consecutive `ticks`.
pub fn get_intervals(ticks: impl IntoIterator<Item = usize>) -> Vec<i32> {
    Vec::from_iter(ticks).windows(2).map(|pair| (pair[1] - pair[0]) as i32).collect()
}

/// Returns a setup in which both teams have the unshuffled starter deck.
pub fn create_setup() -> Setup {
    let deck: Vec<_> =
        RULES.decks["starter"].iter().map(|name| get_card_id(name).0.into()).collect();
    Setup { shuffle: Shuffle::None, ..Setup::new([deck.clone(), deck]) }
}

/// Returns a setup with unarmed towers, in which Blue's deck is `cards` padded with spells.
pub fn create_setup_with_cards(cards: &[(&str, Form)]) -> Setup {
    let unarmed = RULES.tower_troops.find_id("Unarmed").unwrap().0.into();
    let mut setup = Setup { start_tick: 100, tower_troops: [unarmed; 2], ..create_setup() };
    let spells = ["Arrows", "Fireball", "Rocket", "Poison", "Freeze", "Earthquake", "Lightning"];
    let deck = cards.iter().copied().chain(spells.map(|name| (name, Form::Base)));
    for (slot, (name, form)) in (0..setup.decks[Blue].len()).zip(deck) {
        (setup.decks[Blue][slot], setup.forms[Blue][slot]) =
            (get_card_id(name).0.into(), form as i64);
    }
    setup
}

/// The maximum hitpoints of a team's king, low-x princess and high-x princess towers.
pub const FULL_TOWER_HP: [i64; 3] = [4824, 3052, 3052];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Uid(i32);

/// A test battle, with the state of its units on every tick. Tick numbers count from the first tick
/// that the test runs.
pub struct Scene {
    pub battle: Battle,
    scratch: Scratch,
    /// A copy of `battle.units` from before each tick that has run.
    history: Vec<Vec<Unit>>,
}

impl Scene {
    /// Creates a test battle that contains only the towers, and starts late enough that cards can
    /// be played.
    pub fn new() -> Self {
        Self::with_towers(100, [FULL_TOWER_HP; 2])
    }

    /// Creates a test battle without princess towers, in which tile rows 13 to 18 are outside every
    /// tower's range.
    pub fn without_princess_towers() -> Self {
        Self::with_towers(100, [[FULL_TOWER_HP[0], 0, 0]; 2])
    }

    pub fn with_towers(start_tick: i64, tower_hp: [[i64; 3]; 2]) -> Self {
        Self::from_setup(&Setup { start_tick, tower_hp: Some(tower_hp), ..create_setup() })
    }

    pub fn from_setup(setup: &Setup) -> Self {
        let battle = Battle::new(&RULES, setup, 0).unwrap();
        Self { battle, scratch: Scratch::default(), history: Vec::new() }
    }

    /// Adds one unit of the card `name` at `position`, already deployed and ready to attack.
    pub fn spawn_unit(&mut self, team: Team, name: &str, position: Point) -> Uid {
        self.spawn_unit_with_hp(team, name, position, None)
    }

    pub fn spawn_unit_with_hp(
        &mut self,
        team: Team,
        name: &str,
        position: Point,
        hp: Option<i64>,
    ) -> Uid {
        let (card, form) = (get_card_id(name).0.into(), Default::default());
        let unit = StartingUnit { team, card, position, hp, level: None, form };
        self.battle.add_starting_unit(&RULES, &unit).unwrap();
        Uid(self.battle.units.last().unwrap().uid)
    }

    pub fn play_slot(&mut self, team: Team, hand_slot: i32, position: Point) -> PlayResult {
        self.battle.submit_command(&RULES, Command { team: team as i32, hand_slot, position })
    }

    /// Swaps the card `name` into the hand of `team`, fills its elixir, and submits the play.
    pub fn try_play_card(&mut self, team: Team, name: &str, position: Point) -> PlayResult {
        let player = &mut self.battle.players[team];
        let (slot, replaced_card) =
            (0..).zip(player.get_hand()).find_map(|(slot, card)| Some((slot, card?))).unwrap();
        let requested_card = get_card_id(name);
        for entry in
            player.deck.iter_mut().filter(|entry| [replaced_card, requested_card].contains(entry))
        {
            *entry = if *entry == replaced_card { requested_card } else { replaced_card };
        }
        player.elixir = MAX_ELIXIR;
        self.play_slot(team, slot, position)
    }

    /// Plays the card `name` on the next tick, and asserts that the play is accepted.
    #[track_caller]
    pub fn play_card(&mut self, team: Team, name: &str, position: Point) {
        assert_eq!(self.try_play_card(team, name, position).status, Status::Ok);
    }

    /// Plays the card `name`, runs one tick, and returns the units that spawned on that tick.
    #[track_caller]
    pub fn deploy_card(&mut self, team: Team, name: &str, position: Point) -> Vec<Uid> {
        self.play_card(team, name, position);
        self.run_through(self.get_tick());
        self.get_units_spawned_on(self.get_tick() - 1)
    }

    /// Returns the index of the next tick to run.
    pub fn get_tick(&self) -> usize {
        self.history.len()
    }

    pub fn run_through(&mut self, tick: usize) {
        while self.get_tick() <= tick {
            self.history.push(self.battle.units.clone());
            self.battle.run_ticks(&RULES, &mut self.scratch, 1);
        }
    }

    /// Runs ticks until `is_done` returns true, and returns the index of the last tick run.
    #[track_caller]
    pub fn run_until(&mut self, is_done: impl Fn(&Self) -> bool) -> usize {
        loop {
            assert!(self.get_tick() < 10_000, "`is_done` is still false after 10000 ticks");
            self.run_through(self.get_tick());
            if is_done(self) {
                return self.get_tick() - 1;
            }
        }
    }

    pub fn get_tower(&self, team: Team, tower: Tower) -> Uid {
        Uid(self.battle.get_tower(team, tower).unwrap().uid)
    }

    pub fn is_alive(&self, unit: Uid) -> bool {
        find_by_uid(&self.battle.units, unit).is_some()
    }

    pub fn get_target(&self, unit: Uid) -> Option<Uid> {
        self[unit].target.map(|index| Uid(self.battle.get_unit(index).uid))
    }

    /// Returns the type names of the troops and buildings of `team`, in spawn order.
    pub fn get_unit_names(&self, team: Team) -> Vec<&'static str> {
        let team_units =
            self.battle.units.iter().filter(|unit| unit.team == team && unit.tower.is_none());
        team_units.map(|unit| RULES.units.get_name(unit.type_id)).collect()
    }

    pub fn get_projectile_positions(&self) -> Vec<Point> {
        self.battle.projectiles.iter().map(|projectile| projectile.position).collect()
    }

    fn get_units_after(&self, tick: usize) -> &[Unit] {
        self.history.get(tick + 1).unwrap_or(&self.battle.units)
    }

    pub fn get_units_spawned_on(&self, tick: usize) -> Vec<Uid> {
        let uids = self.get_units_after(tick).iter().map(|unit| Uid(unit.uid));
        uids.filter(|&unit| find_by_uid(&self.history[tick], unit).is_none()).collect()
    }

    /// Yields `(tick, state before, state after)` for each tick that `unit` survived.
    fn iter_transitions(&self, unit: Uid) -> impl Iterator<Item = (usize, &Unit, &Unit)> {
        (0..self.get_tick()).filter_map(move |tick| {
            Some((
                tick,
                find_by_uid(&self.history[tick], unit)?,
                find_by_uid(self.get_units_after(tick), unit)?,
            ))
        })
    }

    /// Returns `(tick, damage)` for each non-lethal hitpoint loss of `unit`.
    pub fn get_damage_events(&self, unit: Uid) -> Vec<(usize, i32)> {
        let changes =
            self.iter_transitions(unit).map(|(tick, before, after)| (tick, before.hp - after.hp));
        changes.filter(|&(_, damage)| damage > 0).collect()
    }

    pub fn get_damage_amounts(&self, unit: Uid) -> Vec<i32> {
        self.get_damage_events(unit).into_iter().map(|(_, damage)| damage).collect()
    }

    pub fn get_damage_ticks(&self, unit: Uid) -> Vec<usize> {
        self.get_damage_events(unit).into_iter().map(|(tick, _)| tick).collect()
    }

    /// Returns the displacement of `unit` on each tick that it survived.
    pub fn get_displacements(&self, unit: Uid) -> Vec<Point> {
        self.iter_transitions(unit)
            .map(|(_, before, after)| after.position - before.position)
            .collect()
    }
}

/// Helpers for testing the first card of Blue's deck.
impl Scene {
    /// Creates a test battle in which Blue's next play of the card `name` is evolved.
    pub fn with_evolution(name: &str) -> Self {
        let mut scene = Self::from_setup(&create_setup_with_cards(&[(name, Form::Evolution)]));
        let cycles = RULES[get_card_id(name)].evolution.as_ref().unwrap().cycles;
        scene.battle.players[Blue].evolution_charges[0] = cycles as u8;
        scene
    }

    pub fn with_hero(name: &str) -> Self {
        Self::from_setup(&create_setup_with_cards(&[(name, Form::Hero)]))
    }

    pub fn with_champion(name: &str) -> Self {
        Self::from_setup(&create_setup_with_cards(&[(name, Form::Base)]))
    }

    /// Plays Blue's first card at `position`, and returns the units that spawned. Until that card
    /// is in hand, cycles the deck by playing spells in a corner of the arena.
    #[track_caller]
    pub fn play_first_card(&mut self, position: Point) -> Vec<Uid> {
        loop {
            let blue = &mut self.battle.players[Blue];
            blue.elixir = MAX_ELIXIR;
            let card_slot = blue.get_hand().iter().position(|&card| card == Some(blue.deck[0]));
            let (slot, position) =
                card_slot.map_or((0, tile(0, 0)), |slot| (slot as i32, position));
            let status = self.play_slot(Blue, slot, position).status;
            self.advance_ticks(1);
            if card_slot.is_some() {
                assert_eq!(status, Status::Ok);
                return self.get_units_spawned_on(self.get_tick() - 1);
            }
        }
    }

    /// Plays Blue's first card, runs until its first unit has deployed, and returns that unit.
    #[track_caller]
    pub fn deploy_first_card(&mut self, position: Point) -> Uid {
        let first = self.play_first_card(position)[0];
        self.run_until(|s| s[first].is_deployed());
        first
    }

    /// Like `deploy_first_card`, but removes all of the card's units except the first.
    #[track_caller]
    pub fn deploy_single_unit(&mut self, position: Point) -> Uid {
        let group = self.play_first_card(position);
        self.battle.units.retain(|unit| !group[1..].contains(&Uid(unit.uid)));
        self.run_until(|s| s[group[0]].is_deployed());
        group[0]
    }

    /// Submits a command to activate Blue's ability `ability_index`, without adding elixir.
    pub fn try_activate_ability(&mut self, ability_index: usize) -> Status {
        self.play_slot(Blue, (HAND_SIZE + ability_index) as i32, Point::ZERO).status
    }

    /// Fills Blue's elixir, activates Blue's first ability, and runs one tick.
    #[track_caller]
    pub fn activate_ability(&mut self) {
        self.battle.players[Blue].elixir = MAX_ELIXIR;
        assert_eq!(self.try_activate_ability(0), Status::Ok);
        self.advance_ticks(1);
    }

    pub fn advance_ticks(&mut self, tick_count: usize) {
        self.run_through(self.get_tick() + tick_count - 1);
    }

    pub fn spawn_dummy(&mut self, position: Point) -> Uid {
        self.spawn_unit(Red, "Dummy", position)
    }

    /// Casts `spell` for Red at the position of `unit`, and runs one tick.
    #[track_caller]
    pub fn cast_spell_on(&mut self, spell: &str, unit: Uid) {
        self.deploy_card(Red, spell, self[unit].position);
    }

    /// Sets the hitpoints of `unit` to 0, and runs one tick.
    #[track_caller]
    pub fn kill_unit(&mut self, unit: Uid) {
        self[unit].hp = 0;
        self.advance_ticks(1);
    }

    /// Runs until `unit` next loses hitpoints, and returns the amount lost.
    #[track_caller]
    pub fn run_until_damage(&mut self, unit: Uid) -> i32 {
        let get_damage =
            |s: &Self| find_by_uid(&s.history[s.get_tick() - 1], unit).unwrap().hp - s[unit].hp;
        self.run_until(|s| get_damage(s) > 0);
        get_damage(self)
    }

    /// Runs one tick, and returns the distance that `unit` moved during that tick.
    #[track_caller]
    pub fn measure_speed(&mut self, unit: Uid) -> i32 {
        let start = self[unit].position;
        self.advance_ticks(1);
        (self[unit].position - start).length()
    }

    #[track_caller]
    pub fn get_type_name(&self, unit: Uid) -> &'static str {
        RULES.units.get_name(self[unit].type_id)
    }

    /// Returns the living units of type `type_name`, in spawn order.
    #[track_caller]
    pub fn find_units(&self, type_name: &str) -> Vec<Uid> {
        let type_id = RULES.units.find_id(type_name).unwrap();
        self.battle
            .units
            .iter()
            .filter(|unit| unit.type_id == type_id)
            .map(|unit| Uid(unit.uid))
            .collect()
    }

    /// Runs until a unit of type `type_name` exists, and returns the earliest spawned.
    #[track_caller]
    pub fn run_until_spawned(&mut self, type_name: &str) -> Uid {
        if self.find_units(type_name).is_empty() {
            self.run_until(|s| !s.find_units(type_name).is_empty());
        }
        self.find_units(type_name)[0]
    }

    /// Returns the spawn ticks and spawn positions of all units of type `type_name`.
    pub fn get_spawn_events(&self, type_name: &str) -> (Vec<usize>, Vec<Point>) {
        let type_id = RULES.units.find_id(type_name).unwrap();
        let spawns = (0..self.get_tick()).flat_map(|tick| {
            let units = self
                .get_units_spawned_on(tick)
                .into_iter()
                .flat_map(move |uid| find_by_uid(self.get_units_after(tick), uid));
            units.filter(|unit| unit.type_id == type_id).map(move |unit| (tick, unit.position))
        });
        spawns.unzip()
    }
}

fn find_by_uid(units: &[Unit], Uid(uid): Uid) -> Option<&Unit> {
    units.iter().find(|unit| unit.uid == uid)
}

impl Index<Uid> for Scene {
    type Output = Unit;

    #[track_caller]
    fn index(&self, unit: Uid) -> &Unit {
        find_by_uid(&self.battle.units, unit).expect("no living unit has this uid")
    }
}

impl IndexMut<Uid> for Scene {
    #[track_caller]
    fn index_mut(&mut self, Uid(uid): Uid) -> &mut Unit {
        self.battle
            .units
            .iter_mut()
            .find(|unit| unit.uid == uid)
            .expect("no living unit has this uid")
    }
}
