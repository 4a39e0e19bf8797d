//! The events that `Battle::run_ticks` reports.

use crate::rules::{CardId, Form, Id, UnitType};
use crate::{Point, Team};

/// A record of a unit at the time of its death.
#[derive(Clone, Copy, Debug)]
pub struct DeathEvent {
    pub tick: i32,
    pub uid: i32,
    pub team: Team,
    pub type_id: Id<UnitType>,
    pub card: Option<CardId>,
    pub position: Point,
    pub elixir_value_milli: i32,
}

/// An elixir change that both teams can observe: a cost (negative) or a grant (positive).
#[derive(Clone, Copy, Debug)]
pub struct ElixirEvent {
    pub tick: i32,
    pub team: Team,
    pub card: Option<CardId>,
    pub elixir_milli: i32,
    /// The version (base, evolution or hero) in which `card` was played.
    pub form: Form,
}

impl ElixirEvent {
    /// Creates an elixir event that has no card: an ability's cost, or elixir granted by an effect.
    pub fn without_card(tick: i32, team: Team, elixir_milli: i32) -> Self {
        Self { tick, team, card: None, elixir_milli, form: Form::Base }
    }
}
