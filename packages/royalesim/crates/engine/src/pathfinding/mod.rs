//! Finds and caches A* paths on the half-tile cell grid.

pub mod astar;
pub mod cost_grid;
pub mod goal_cell;
pub mod path_cache;
pub mod priority_queue;
