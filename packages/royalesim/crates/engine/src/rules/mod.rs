//! The game's rules: the schema of the data files, the loader that validates and links them, and
//! the arena's geometry.

pub(crate) mod geometry;
mod loader;
mod schema;
mod table;
pub(crate) mod team;

use std::collections::BTreeMap;
use std::ops::Index;

pub use loader::deserializers::Offset;
pub use loader::entries::RulesError;
pub use schema::areas::*;
pub use schema::arena::Arena;
pub use schema::buffs::*;
pub use schema::cards::*;
pub use schema::effects::*;
pub(crate) use schema::match_rules::scale_by_percent;
pub use schema::match_rules::{Clock, Levels, MAX_LEVEL, Period, Periods, Tiebreak};
pub use schema::projectiles::*;
pub use schema::script::*;
pub use schema::units::*;
pub use table::{EntryType, Id, Link, NameError, Table};

pub type CardId = Id<Card>;

/// The compiled game data. It is immutable, and any number of battles can share it.
#[derive(Debug)]
pub struct Rules {
    pub arena: Arena,
    pub clock: Clock,
    pub tiebreak: Tiebreak,
    pub levels: Levels,
    pub deck_limits: DeckLimits,
    /// The cards, ordered by id.
    pub cards: Table<Card>,
    pub tower_troops: Table<TowerTroop>,
    pub units: Table<UnitType>,
    pub projectiles: Table<ProjectileType>,
    pub areas: Table<AreaType>,
    pub buffs: Table<Buff>,
    /// Every step (one effect) of every card-data script. The steps are named so that a snapshot
    /// can store a scheduled effect by name.
    pub steps: Table<Step>,
    pub decks: BTreeMap<String, Vec<String>>,
    /// A hash of all card data except the named decks. Comments and formatting in the data files do
    /// not affect the hash.
    pub digest: u64,
    /// Every TOML entry of the card data by its key, such as "unit.Name", including the values
    /// inherited through `extends`.
    pub entries: toml::Table,
}

impl Rules {
    /// Compiles the built-in data files with the (path, text) pairs in `patches` applied in order.
    /// A patch is merged key by key into an existing entry, or else adds a new entry.
    pub fn from_patches(patches: &[(&str, &str)]) -> Result<Self, RulesError> {
        let standard_files: Vec<(&str, &str)> = royalesim_data::files().collect();
        Self::from_files(standard_files, patches)
    }

    /// Returns the first unit type that a troop or building card spawns, or `None` for a spell.
    pub fn get_main_unit(&self, card: CardId) -> Option<Id<UnitType>> {
        self[card].iter_spawns().next().map(|spawn| spawn.unit.id)
    }
}

macro_rules! impl_entry_types {
    ($($entry_type:ty => $table:ident, $key:literal;)*) => {$(
        impl EntryType for $entry_type {
            const SECTION: &'static str = $key;
        }

        impl Index<Id<$entry_type>> for Rules {
            type Output = $entry_type;
            fn index(&self, id: Id<$entry_type>) -> &$entry_type {
                &self.$table[id.to_index()]
            }
        }
    )*};
}

impl_entry_types! {
    Card => cards, "card";
    TowerTroop => tower_troops, "tower_troop";
    UnitType => units, "unit";
    ProjectileType => projectiles, "projectile";
    AreaType => areas, "area";
    Buff => buffs, "buff";
    Step => steps, "step";
}
