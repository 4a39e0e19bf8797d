//! Validates a [`Setup`] and creates the initial state of a battle.

use arrayvec::ArrayVec;

use crate::commands::abilities;
use crate::lifecycle::spawning;
use crate::rules::{Card, CardId, Effect, Form, Id, MAX_LEVEL, Script, Spawn, SpawnLayout};
use crate::state::battle::Random;
use crate::{
    Battle, DECK_SIZE, ELIXIR, HAND_SIZE, MAX_ABILITIES, MAX_ELIXIR, MAX_OBJECTS, Player, Point,
    Rules, Scratch, Team, Tower, Unit,
};

/// The default card and tower level, which is the tournament standard.
pub const STANDARD_LEVEL: u8 = 11;
/// The maximum number of ticks between submitting a command and executing it.
pub const MAX_COMMAND_DELAY: i32 = 200;
const MILLI_ELIXIR: i32 = ELIXIR / 1000;

/// Specifies how the two decks are shuffled at the start of a battle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shuffle {
    None,
    #[default]
    Independent,
    /// Both decks are shuffled with the same permutation.
    Mirrored,
}

/// A unit that is already deployed when the battle starts. Its unit type is the first one that
/// `card` spawns.
#[derive(Clone, Copy, Debug)]
pub struct StartingUnit {
    pub team: Team,
    pub card: i64,
    pub position: Point,
    pub hp: Option<i64>,
    /// The unit's level. Defaults to the card's level in the team's deck, or else to the deck's
    /// median level.
    pub level: Option<i64>,
    pub form: Form,
}

/// The unvalidated parameters of a battle. [`Battle::new`] validates every field. Arrays of two are
/// indexed by [`Team`].
#[derive(Clone, Debug)]
pub struct Setup {
    pub decks: [Vec<i64>; 2],
    pub shuffle: Shuffle,
    pub start_tick: i64,
    pub elixir_milli: [i64; 2],
    /// The initial tower hitpoints, indexed by team and then by [`Tower`]. 0 means that a princess
    /// tower is destroyed.
    pub tower_hp: Option<[[i64; 3]; 2]>,
    pub levels: [[i64; DECK_SIZE]; 2],
    pub tower_levels: [i64; 2],
    /// For each team, the number of ticks between submitting a command and executing it.
    pub command_delays: [i64; 2],
    pub units: Vec<StartingUnit>,
    /// For each team and deck slot, the card's version: 0 for base, 1 for evolution and 2 for hero.
    pub forms: [[i64; DECK_SIZE]; 2],
    pub tower_troops: [i64; 2],
}

impl Setup {
    /// Returns the setup of a standard match between `decks`.
    pub fn new(decks: [Vec<i64>; 2]) -> Self {
        Self {
            decks,
            shuffle: Shuffle::default(),
            start_tick: 0,
            elixir_milli: [6000; 2],
            tower_hp: None,
            levels: [[STANDARD_LEVEL.into(); DECK_SIZE]; 2],
            tower_levels: [STANDARD_LEVEL.into(); 2],
            command_delays: [0; 2],
            units: Vec::new(),
            forms: [[0; DECK_SIZE]; 2],
            tower_troops: [0; 2],
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("{parameter} is {value}, but must be from {min} to {max}.")]
    OutOfRange { parameter: String, value: i64, min: i32, max: i32 },
    #[error("{0:?}'s deck has {1} cards, but a deck is eight different cards.")]
    DeckSize(Team, usize),
    #[error("{0:?}'s deck has {1} twice, but a deck is eight different cards.")]
    DuplicateCard(Team, String),
    #[error("{0:?}'s {1} has no {2} form. Use the card's base form.")]
    NoSuchForm(Team, String, &'static str),
    #[error("{0:?}'s deck has {1} {2}, but the maximum is {3}.")]
    DeckLimitExceeded(Team, usize, &'static str, usize),
    #[error(
        "The card {0} is a spell, so it cannot be a starting unit (a unit that is in the arena \
         when the battle starts). Use a troop or building card."
    )]
    NoUnit(String),
    #[error("The starting unit {0} is outside the arena. Use a position inside the arena.")]
    OutsideArena(String),
}

/// Returns `value` if it is in `min..=max`. Otherwise returns an error that names the parameter
/// with `get_parameter_name`.
fn validate_range(
    value: i64,
    min: i32,
    max: i32,
    get_parameter_name: impl Fn() -> String,
) -> Result<i32, SetupError> {
    match i32::try_from(value) {
        Ok(value) if (min..=max).contains(&value) => Ok(value),
        _ => Err(SetupError::OutOfRange { parameter: get_parameter_name(), value, min, max }),
    }
}

fn validate_card_id(rules: &Rules, team: Team, id: i64) -> Result<CardId, SetupError> {
    let max_id = rules.cards.len() as i32 - 1;
    Ok(CardId::new(
        validate_range(id, 0, max_id, || format!("One of {team:?}'s card ids"))? as usize
    ))
}

fn get_form_script(card: &Card, team: Team, form: Form) -> Result<&Script, SetupError> {
    let form_name = if form == Form::Hero { "hero" } else { "evolved" };
    card.get_script(form).ok_or_else(|| SetupError::NoSuchForm(team, card.title.clone(), form_name))
}

/// Returns the level of `card` in the deck of `player`, or the deck's upper median level if the
/// deck does not contain `card`.
fn get_spawn_level(player: &Player, card: CardId) -> i64 {
    let mut sorted_levels = player.levels;
    sorted_levels.sort_unstable();
    let slot = player.deck.iter().position(|&deck_card| deck_card == card);
    slot.map_or(sorted_levels[DECK_SIZE / 2], |slot| player.levels[slot]).into()
}

/// Validates `form_indices`. Returns the version (base, evolution or hero) of each deck card, and
/// the deck slots whose cards have an activated ability.
fn resolve_forms_and_ability_slots(
    rules: &Rules,
    team: Team,
    deck: [CardId; DECK_SIZE],
    form_indices: [i64; DECK_SIZE],
) -> Result<([Form; DECK_SIZE], ArrayVec<u8, MAX_ABILITIES>), SetupError> {
    let mut forms = [Form::Base; DECK_SIZE];
    for ((form, form_index), card) in forms.iter_mut().zip(form_indices).zip(deck) {
        *form = Form::ALL[validate_range(form_index, 0, 2, || {
            format!("A form index in {team:?}'s deck")
        })? as usize];
        get_form_script(&rules[card], team, *form)?;
    }
    let ability_slots = abilities::find_ability_slots(rules, &deck, &forms);
    let count_form = |form| forms.iter().filter(|&&slot_form| slot_form == form).count();
    for (count, category, max_count) in [
        (count_form(Form::Evolution), "evolutions", rules.deck_limits.evolutions),
        (count_form(Form::Hero), "heroes", rules.deck_limits.heroes),
        (ability_slots.len(), "heroes and champions", MAX_ABILITIES),
    ] {
        if count > max_count {
            return Err(SetupError::DeckLimitExceeded(team, count, category, max_count));
        }
    }
    Ok((forms, ability_slots.into_iter().collect()))
}

/// Creates the player state of `team` from `setup`, or returns an error for an invalid parameter.
/// `order` lists the deck slots in draw order.
fn create_player(
    rules: &Rules,
    setup: &Setup,
    team: Team,
    mut order: [u8; DECK_SIZE],
) -> Result<Player, SetupError> {
    if setup.decks[team].len() != DECK_SIZE {
        return Err(SetupError::DeckSize(team, setup.decks[team].len()));
    }
    let validate_level = |value| {
        validate_range(value, 1, MAX_LEVEL.into(), || format!("A card or tower level of {team:?}"))
    };
    let mut deck = [CardId::default(); DECK_SIZE];
    let mut levels = [0; DECK_SIZE];
    for (slot, &id) in setup.decks[team].iter().enumerate() {
        let card = validate_card_id(rules, team, id)?;
        if deck[..slot].contains(&card) {
            return Err(SetupError::DuplicateCard(team, rules[card].title.clone()));
        }
        deck[slot] = card;
        levels[slot] = validate_level(setup.levels[team][slot])? as u8;
    }
    let can_start_in_hand = |slot: u8| rules[deck[usize::from(slot)]].starts_in_hand;
    let mut queue_indices = HAND_SIZE..DECK_SIZE;
    for hand_index in 0..HAND_SIZE {
        if !can_start_in_hand(order[hand_index])
            && let Some(queue_index) =
                queue_indices.find(|&queue_index| can_start_in_hand(order[queue_index]))
        {
            order.swap(hand_index, queue_index);
        }
    }
    let delay = validate_range(setup.command_delays[team], 0, MAX_COMMAND_DELAY, || {
        format!("{team:?}'s command delay")
    })?;
    let get_parameter_name = || format!("{team:?}'s elixir in thousandths");
    let elixir_milli =
        validate_range(setup.elixir_milli[team], 0, MAX_ELIXIR / MILLI_ELIXIR, get_parameter_name)?;
    let (forms, ability_slots) =
        resolve_forms_and_ability_slots(rules, team, deck, setup.forms[team])?;
    let max_id = rules.tower_troops.len() as i32 - 1;
    let tower_troop_id = validate_range(setup.tower_troops[team], 0, max_id, || {
        format!("{team:?}'s tower troop id")
    })?;
    Ok(Player {
        deck,
        levels,
        tower_level: validate_level(setup.tower_levels[team])? as u8,
        elixir: elixir_milli * MILLI_ELIXIR,
        hand: std::array::from_fn(|slot| Some(order[slot])),
        queue: order[HAND_SIZE..].iter().copied().collect(),
        refill_ms: 0,
        towers: [None; 3],
        king_activation_tick: None,
        last_play: None,
        last_command_tick: -1,
        command_delay: delay as u16,
        pending_commands: Vec::new(),
        forms,
        evolution_charges: [0; DECK_SIZE],
        tower_troop: Id::new(tower_troop_id as usize),
        ability_slots,
    })
}

/// Returns the deck slots of each team in draw order.
fn sample_card_orders(shuffle: Shuffle, random: &mut Random) -> [[u8; DECK_SIZE]; 2] {
    let unshuffled = std::array::from_fn(|slot| slot as u8);
    let mut sample_order = || {
        let mut order = unshuffled;
        random.shuffle(&mut order);
        order
    };
    match shuffle {
        Shuffle::None => [unshuffled; 2],
        Shuffle::Independent => [sample_order(), sample_order()],
        Shuffle::Mirrored => [sample_order(); 2],
    }
}

impl Battle {
    /// Creates a battle from `setup`. `seed` determines the shuffle and every random effect.
    /// Returns an error if a field of `setup` is invalid.
    pub fn new(rules: &Rules, setup: &Setup, seed: u64) -> Result<Self, SetupError> {
        let mut random = Random(seed);
        let [blue, red] = sample_card_orders(setup.shuffle, &mut random);
        let last_tick = rules.clock.tiebreak_tick - 1;
        let mut battle = Self {
            tick: validate_range(setup.start_tick, 0, last_tick, || "start_tick".into())?,
            outcome: None,
            players: [
                create_player(rules, setup, Team::Blue, blue)?,
                create_player(rules, setup, Team::Red, red)?,
            ],
            units: Vec::with_capacity(32),
            projectiles: Vec::new(),
            areas: Vec::new(),
            accepted_plays: Vec::new(),
            delayed_steps: Vec::new(),
            obstacles: Default::default(),
            next_uid: 0,
            random,
            activations: Vec::new(),
        };
        for team in Team::BOTH {
            for tower in Tower::ALL {
                let hp = setup.tower_hp.map(|hp| hp[team][tower as usize]);
                battle.create_tower(rules, team, tower, hp)?;
            }
        }
        let max_unit_count = (MAX_OBJECTS - battle.units.len()) as i32;
        validate_range(setup.units.len() as i64, 0, max_unit_count, || {
            "The number of starting units".into()
        })?;
        for unit in &setup.units {
            battle.add_starting_unit(rules, unit)?;
        }
        Ok(battle)
    }

    fn create_tower(
        &mut self,
        rules: &Rules,
        team: Team,
        tower: Tower,
        hp: Option<i64>,
    ) -> Result<(), SetupError> {
        let is_king = tower == Tower::King;
        let player = &mut self.players[team];
        let type_id = player.get_tower_type(rules, tower);
        let centre = rules.arena.get_tower_centre(team, tower);
        let mut unit = Unit::new(rules, type_id, team, player.tower_level, centre);
        unit.tower = Some(tower);
        if let Some(hp) = hp {
            let name = if is_king { "king" } else { "princess" };
            let get_parameter_name = || format!("The tower_hp of {team:?}'s {name} tower");
            unit.hp = validate_range(hp, is_king.into(), unit.max_hp, get_parameter_name)?;
        }
        if unit.hp == 0 || (is_king && unit.hp < unit.max_hp) {
            player.king_activation_tick = Some(self.tick);
        }
        if unit.hp > 0 {
            player.towers[tower as usize] = Some(self.units.len() as u16);
            spawning::add_unit(self, rules, unit);
        }
        Ok(())
    }

    /// Adds `starting_unit` to the arena with no deployment time. Returns an error if a field of
    /// `starting_unit` is invalid.
    pub fn add_starting_unit(
        &mut self,
        rules: &Rules,
        starting_unit: &StartingUnit,
    ) -> Result<(), SetupError> {
        let card = validate_card_id(rules, starting_unit.team, starting_unit.card)?;
        let get_title = || rules[card].title.clone();
        let script = get_form_script(&rules[card], starting_unit.team, starting_unit.form)?;
        let iter_spawns = || rules[card].iter_script_spawns(script);
        let type_id = iter_spawns().next().ok_or_else(|| SetupError::NoUnit(get_title()))?.unit.id;
        if !starting_unit.position.is_in_arena() {
            return Err(SetupError::OutsideArena(get_title()));
        }
        let level = starting_unit
            .level
            .unwrap_or_else(|| get_spawn_level(&self.players[starting_unit.team], card));
        let level = validate_range(level, 1, MAX_LEVEL.into(), || {
            format!("The level of the starting unit {}", get_title())
        })?;
        let mut unit =
            Unit::new(rules, type_id, starting_unit.team, level as u8, starting_unit.position);
        (unit.card, unit.form) = (Some(card), starting_unit.form);
        unit.elixir_value_milli =
            1000 * rules[card].elixir / iter_spawns().map(|spawn| spawn.count).sum::<i32>();
        if let Some(hp) = starting_unit.hp {
            unit.hp = validate_range(hp, 1, unit.max_hp, || {
                format!("The hp of the starting unit {}", get_title())
            })?;
        }
        let Some(index) = spawning::add_unit(self, rules, unit) else { return Ok(()) };
        // A unit that is already in the arena when the battle starts does not trigger its on-deploy
        // effects (`on.arrive`). Only the units that it carries are
        // spawned.
        for step in &rules[type_id].on.arrive {
            if let Effect::Spawn(spawn @ Spawn { place: SpawnLayout::Riding, .. }) = &step.effect {
                let context = self.create_unit_context(rules, index);
                spawning::spawn_units(self, rules, &mut Scratch::default(), spawn, context);
            }
        }
        Ok(())
    }
}
