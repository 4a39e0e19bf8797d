//! Moves units: path following, collision response, and special motions such as dashes.

pub mod collision;
pub mod locomotion;
pub mod scripted_motion;
pub mod special_motion;
