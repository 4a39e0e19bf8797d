//! Target selection, attacks, projectiles, areas and buffs, and the queue that applies their
//! effects.

pub mod areas;
pub mod attack;
pub mod buffs;
pub mod effect_queue;
pub mod lethal_damage;
pub mod projectiles;
pub mod targeting;
