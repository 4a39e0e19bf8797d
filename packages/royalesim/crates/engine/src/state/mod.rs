//! The data of a battle, with its serialization and invariants. These modules call no simulation
//! logic, such as combat or movement.

pub mod area;
pub mod battle;
pub mod buff;
pub mod command;
pub mod effect_context;
pub mod event;
pub mod health;
pub mod invariants;
pub mod motion;
pub mod obstacles;
pub mod player;
pub mod projectile;
pub mod snapshot;
pub mod unit;
pub mod unit_indexing;
