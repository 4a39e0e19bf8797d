//! The motion state of a unit.

use serde::{Deserialize, Serialize};

use crate::Point;
use crate::rules::MotionLayer;

/// The decrease in a knockback's speed on each tick.
pub const KNOCKBACK_DECELERATION: i32 = 25;

/// Determines how a unit moves on each tick. Snapshots store the variant names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Motion {
    /// The unit controls its own movement.
    Free,
    /// The unit jumps across the river, to the only cell of its path.
    Leap,
    /// The unit is knocked back toward `to`, and `speed` decreases on each tick.
    Slide { to: Point, speed: i32 },
    /// The unit moves toward `to` at a constant speed for `ticks` ticks. If `has_collisions` is
    /// true, other units also push the unit.
    Glide { to: Point, speed: i32, ticks: u16, has_collisions: bool },
    /// The unit dashes toward `to`. `ticks` is the elapsed time.
    Dash { to: Point, ticks: u16 },
    /// The unit follows its path underground, and surfaces at `to`.
    Tunnel { to: Point },
    /// The unit is attached to the unit `Unit::mount`, which carries it or has captured it.
    /// `distance` and `degrees` give its offset relative to the direction that the carrier faces.
    Ride { distance: i32, degrees: i32 },
    /// A `move` effect carries the unit toward `to` without collisions, and releases the unit after
    /// `ticks` ticks.
    Carried { to: Point, speed: i32, ticks: u16, through: MotionLayer, deploy_ticks: u16 },
}
