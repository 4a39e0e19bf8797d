//! Tracks the pathfinding cells that buildings and crown towers block.

use serde::{Deserialize, Serialize};

use crate::rules::geometry::{CELL, Cell, CellSet, create_bit_mask};
use crate::{Point, Rules, Team, Unit};

/// The pathfinding cells that buildings and towers blocked when units last moved.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Obstacles {
    /// The minimum and maximum corner cells of each building's bounding box.
    boxes: Vec<[Cell; 2]>,
    /// For each team, whether a building was added or removed since the obstacle bounding boxes
    /// were last computed.
    changed: [bool; 2],
    #[serde(skip)]
    pub cells: CellSet,
}

/// Describes an obstacle update: the previously blocked cells, the teams whose buildings changed,
/// and whether any cell became free.
pub struct ObstacleChange {
    pub previous_cells: CellSet,
    pub teams: [bool; 2],
    pub frees_cells: bool,
}

impl Obstacles {
    pub fn mark_changed(&mut self, team: Team) {
        self.changed[team] = true;
    }

    /// Returns the number of buildings and crown towers, or `None` if one was added or removed
    /// since the last `apply_changes` call.
    pub fn get_count(&self) -> Option<usize> {
        (self.changed == [false; 2]).then_some(self.boxes.len())
    }

    pub fn is_valid(&self) -> bool {
        let is_ordered = |[min_corner, max_corner]: &[Cell; 2]| {
            min_corner.row <= max_corner.row && min_corner.column <= max_corner.column
        };
        self.boxes.iter().all(is_ordered)
            && self.boxes.iter().flatten().all(|cell| cell.is_in_arena())
    }

    /// Recomputes the pathfinding cells that the buildings in `units` block. Returns `None` if
    /// `mark_changed` was not called since the last update.
    pub fn apply_changes(&mut self, units: &[Unit], rules: &Rules) -> Option<ObstacleChange> {
        if self.changed == [false; 2] {
            return None;
        }
        let teams = std::mem::take(&mut self.changed);
        let cells_before = self.cells.clone();
        self.boxes.clear();
        for unit in
            units.iter().filter(|unit| !rules[unit.type_id].is_troop() && !unit.is_underground())
        {
            let round_up = |length: i32| (length + CELL - 1) / CELL * CELL;
            let centre = Point::new(round_up(unit.position.x), round_up(unit.position.y));
            let radius = rules[unit.type_id].radius;
            let min_corner = centre - Point::new(radius, radius);
            let max_corner = centre + Point::new(radius - 1, radius - 1);
            if min_corner.is_in_arena() && max_corner.is_in_arena() {
                self.boxes.push([min_corner.to_cell(), max_corner.to_cell()]);
            }
        }
        self.rebuild_cells();
        let frees_cells =
            cells_before.0.iter().zip(&self.cells.0).any(|(old, new)| old & !new != 0);
        Some(ObstacleChange { previous_cells: cells_before, teams, frees_cells })
    }

    /// Recomputes the blocked pathfinding cells from the buildings' bounding boxes, because
    /// snapshots store only the boxes.
    pub fn rebuild_cells(&mut self) {
        self.cells = CellSet::default();
        for [min_corner, max_corner] in &self.boxes {
            let columns = create_bit_mask(min_corner.column.into(), max_corner.column.into());
            self.cells.0[min_corner.row as usize..=max_corner.row as usize]
                .iter_mut()
                .for_each(|row_mask| *row_mask |= columns);
        }
    }
}
