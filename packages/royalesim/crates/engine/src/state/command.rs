//! Command statuses, and the records of commands that are accepted but not yet executed.

use serde::{Deserialize, Serialize};

use crate::rules::CardId;
use crate::state::battle::UnitIndex;
use crate::state::player::ResolvedPlay;
use crate::{Point, Team};

/// The result of validating a command: `Ok`, or the reason for rejection. The discriminants are
/// part of the Python API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Ok,
    BadTeam,
    BadSlot,
    EmptySlot,
    NotEnoughElixir,
    OutOfArena,
    Water,
    NoDeploy,
    OutOfTerritory,
    Occupied,
    GameOver,
    DuplicateTeam,
    TooEarly,
    NothingToMirror,
    NoHero,
    AbilityNotReady,
    AbilitySpent,
    CardPending,
}

/// A card play whose elixir cost is paid, and which takes effect on the next tick.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AcceptedPlay {
    pub team: Team,
    /// The card that left the hand. If it is Mirror, `resolved.card` is the card that Mirror
    /// repeats.
    pub card: CardId,
    pub resolved: ResolvedPlay,
    pub position: Point,
}

/// A submitted command that waits until `due_tick` because of the player's input delay. The card
/// stays in the hand, and `cost` elixir is reserved.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingCommand {
    pub hand_slot: u8,
    pub position: Point,
    pub cost: i32,
    pub due_tick: i32,
}

/// An ability activation whose cost is paid. It waits until the champion or hero unit `owner` can
/// act, and is refunded if that unit dies first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AbilityActivation {
    pub team: Team,
    pub owner: Option<UnitIndex>,
    pub cost: i32,
    pub is_event_emitted: bool,
}
