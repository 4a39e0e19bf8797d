//! Validates and executes player commands (card plays and ability activations), and updates elixir.

pub mod abilities;
pub mod card_play;
pub mod elixir;
pub mod placement;
