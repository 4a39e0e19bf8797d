//! Spatial data structures: the broad phase for proximity queries, and packed cell paths.

pub mod broad_phase;
pub mod circle_set;
pub mod path;
