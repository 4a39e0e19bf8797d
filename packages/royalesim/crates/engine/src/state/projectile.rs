//! The state of a projectile in flight.

use serde::{Deserialize, Serialize};

use crate::rules::{Id, ProjectileType};
use crate::{EffectContext, Point};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Projectile {
    pub type_id: Id<ProjectileType>,
    pub position: Point,
    /// The source and target of the projectile. `context.point` is its destination.
    pub context: EffectContext,
    /// The first tick on which the projectile moves.
    pub first_tick: i32,
    /// The unique ids of the units that a projectile has already hit while chaining between
    /// enemies.
    pub(crate) hit_uids: Vec<i32>,
}
