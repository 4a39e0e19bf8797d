//! A unit's remaining path, as a packed sequence of cells.

use serde::{Deserialize, Serialize};

use crate::Point;
use crate::rules::geometry::Cell;

/// The (column, row) offsets of a cell's neighbours, in the order in which A* visits them. A
/// direction is an index into this array.
pub const NEIGHBOURS: [(i8, i8); 8] =
    [(0, -1), (0, 1), (-1, 0), (1, 0), (-1, -1), (-1, 1), (1, 1), (1, -1)];

const DIRECTIONS_PER_WORD: usize = 21;
const WORD_COUNT: usize = 5;
/// The maximum length of a path. A longer path is truncated, and the unit plans a new path at the
/// end of the truncated one.
pub const MAX_CELLS: usize = WORD_COUNT * DIRECTIONS_PER_WORD;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Path {
    waypoint: Cell,
    goal: Cell,
    len: u8,
    /// The number of waypoints that `pop_waypoint` has removed.
    passed_count: u8,
    /// The direction from each cell to the next, in three bits per cell. The packed form avoids a
    /// heap allocation per unit.
    directions: [u64; WORD_COUNT],
    /// The direction vector from the unit to `waypoint`, computed when the waypoint became current.
    pub segment_direction: Option<Point>,
}

impl Path {
    /// Creates a path whose only cell is `goal`.
    pub fn from_goal(goal: Cell) -> Self {
        Self { waypoint: goal, goal, len: 1, ..Self::default() }
    }

    /// Creates a path that starts at `first_cell` and follows `directions`, which are indices into
    /// [`NEIGHBOURS`].
    pub fn new(first_cell: Cell, goal: Cell, directions: impl Iterator<Item = u8>) -> Self {
        let mut path = Self { goal, ..Self::from_goal(first_cell) };
        for (index, direction) in directions.take(MAX_CELLS - 1).enumerate() {
            path.directions[index / DIRECTIONS_PER_WORD] |=
                u64::from(direction) << (index % DIRECTIONS_PER_WORD * 3);
            path.len += 1;
        }
        path
    }

    pub fn len(&self) -> usize {
        usize::from(self.len)
    }

    pub fn get_waypoint(&self) -> Option<Cell> {
        (self.len > 0).then_some(self.waypoint)
    }

    pub fn get_goal(&self) -> Option<Cell> {
        (self.len > 0).then_some(self.goal)
    }

    pub fn pop_waypoint(&mut self) {
        let index = usize::from(self.passed_count);
        let direction =
            self.directions[index / DIRECTIONS_PER_WORD] >> (index % DIRECTIONS_PER_WORD * 3) & 7;
        let (column_offset, row_offset) = NEIGHBOURS[direction as usize];
        self.waypoint = Cell {
            column: self.waypoint.column + column_offset,
            row: self.waypoint.row + row_offset,
        };
        self.passed_count += 1;
        self.len -= 1;
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }

    pub fn iter_cells(mut self) -> impl Iterator<Item = Cell> {
        std::iter::from_fn(move || self.get_waypoint().inspect(|_| self.pop_waypoint()))
    }

    /// Returns whether the path fits in `MAX_CELLS` and every cell is inside the arena.
    pub fn is_valid(&self) -> bool {
        let mut remaining = *self;
        if self.len() + usize::from(self.passed_count) > MAX_CELLS {
            return false;
        }
        while remaining.get_waypoint().is_some_and(Cell::is_in_arena) {
            remaining.pop_waypoint();
        }
        remaining.len == 0
    }
}
