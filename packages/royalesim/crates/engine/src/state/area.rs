//! The state of an active area effect.

use serde::{Deserialize, Serialize};

use crate::rules::{AreaType, Id};
use crate::{EffectContext, Point};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Area {
    pub type_id: Id<AreaType>,
    pub position: Point,
    /// The source and target of the area effect. `context.origin` and `context.point` are the
    /// endpoints of the line along which the effect moves.
    pub context: EffectContext,
    /// The number of ticks since the area effect was created.
    pub age_ticks: i32,
    /// The number of ticks that a moving area effect waits before it starts to move.
    pub(crate) wait_ticks: i32,
    /// The unique ids of the units for which the area effect has already run its `on.touch` script.
    pub touched_uids: Vec<i32>,
    pub(crate) is_finished: bool,
}
