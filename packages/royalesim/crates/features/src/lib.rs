//! Computes observations, action masks and match memory (the elixir and card-cycle counts tracked
//! from public plays).
//!
//! This crate reads only battle-state tables ([`Frames`]), so it works with any engine that writes
//! those tables.

mod agent_view;
pub mod frames;
pub mod kernels;
pub mod memory;
pub mod visibility;

pub use agent_view::AgentView;
pub use frames::Frames;
