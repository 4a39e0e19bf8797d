//! A deterministic Clash Royale battle simulator that uses only integer arithmetic.
//!
//! [`Rules`] is compiled from the data files, and is shared between battles. [`Battle`] holds the
//! complete state of one match. [`Scratch`] holds buffers and caches, which never affect a result.
//! `tick.rs` lists the phases of a tick in order.
//!
//! Modules are layered, and import only from their own layer or a lower one: `rules`, `spatial`,
//! `state`, the systems that `tick.rs` calls, and `information`.
//!
//! Lengths are in thousandths of a tile, and Blue's side is at low y. Durations are in ticks of 50
//! ms unless the name ends in `_ms`.

mod combat;
mod commands;
mod information;
mod lifecycle;
mod movement;
mod outcome;
mod pathfinding;
pub mod rules;
mod scratch;
mod script;
mod setup;
mod spatial;
mod state;
mod tick;

pub use commands::abilities::AbilityState;
pub use commands::card_play::{Command, PlayResult};
pub use commands::placement::{Footprint, check_placement};
pub use information::category::InformationCategory;
pub use information::information_set::{InformationSet, ObservedHistory};
pub use rules::Rules;
pub use rules::geometry::{CELL_COLUMNS, CELL_ROWS, COLUMNS, HEIGHT, Point, ROWS, TILE, WIDTH};
pub use rules::team::{Team, Tower};
pub use scratch::Scratch;
pub use setup::{MAX_COMMAND_DELAY, STANDARD_LEVEL, Setup, SetupError, Shuffle, StartingUnit};
pub use state::area::Area;
pub use state::battle::{Battle, Outcome};
pub use state::command::Status;
pub use state::effect_context::EffectContext;
pub use state::event::{DeathEvent, ElixirEvent};
pub use state::motion::Motion;
pub use state::player::{DECK_SIZE, ELIXIR, HAND_SIZE, MAX_ABILITIES, MAX_ELIXIR, Player};
pub use state::projectile::Projectile;
pub use state::snapshot::SnapshotError;
pub use state::unit::Unit;

/// The duration of one tick, in milliseconds.
pub const TICK_MS: i32 = 50;
/// The maximum number of units in one battle. The same limit applies separately to projectiles,
/// area effects and scheduled script effects. Objects beyond the limit are not created.
pub const MAX_OBJECTS: usize = 2048;
