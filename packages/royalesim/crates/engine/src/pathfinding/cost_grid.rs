//! Maps cells to A* node indices, and stores the cost of entering each node.

use crate::pathfinding::priority_queue::NodeArray;
use crate::rules::Arena;
use crate::rules::geometry::{CELL_ROWS, Cell, CellSet, iter_set_bits};

/// The number of nodes per row. The node grid is the cell grid plus a one-cell border, with rows
/// padded to a power of two.
pub const STRIDE: usize = 64;
const USED_NODE_COUNT: usize = (CELL_ROWS as usize + 2) * STRIDE;

pub fn cell_to_node(cell: Cell) -> usize {
    (cell.row as usize + 1) * STRIDE + cell.column as usize + 1
}

pub fn node_to_cell(node: usize) -> Cell {
    Cell::new((node % STRIDE) as i32 - 1, (node / STRIDE) as i32 - 1)
}

/// Selects the terrain costs that apply to a unit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MovementType {
    Walker,
    Jumper,
    Tunneller,
}

/// The cost of entering each cell, for one [`MovementType`].
pub struct CostGrid {
    pub costs: NodeArray<u16>,
    /// The cells that currently have `blocked_cost` in `costs`.
    blocked: CellSet,
    /// The cost of each node when it is not blocked.
    terrain_costs: Vec<u8>,
    blocked_cost: u8,
}

impl CostGrid {
    pub fn new(arena: &Arena, movement_type: MovementType) -> Self {
        let route_cost = &arena.route_cost;
        let get_terrain_cost = |cell: Cell| match cell {
            _ if !cell.is_in_arena() => 0,
            _ if arena.water.contains(cell) && movement_type == MovementType::Jumper => {
                route_cost.water_for_jumpers
            }
            _ if arena.water.contains(cell) => route_cost.water,
            _ if arena.road.contains(cell) && movement_type != MovementType::Tunneller => {
                route_cost.road
            }
            _ => route_cost.grass,
        };
        let terrain_costs: Vec<u8> =
            (0..USED_NODE_COUNT).map(|node| get_terrain_cost(node_to_cell(node))).collect();
        let mut costs = NodeArray::default();
        costs
            .0
            .iter_mut()
            .zip(&terrain_costs)
            .for_each(|(cost, &terrain_cost)| *cost = terrain_cost.into());
        Self { costs, blocked: CellSet::default(), terrain_costs, blocked_cost: route_cost.blocked }
    }

    /// Updates `costs` for each cell whose membership in `blocked` differs from the previous call.
    pub fn set_blocked_cells(&mut self, blocked: &CellSet) {
        if self.blocked.0 == blocked.0 {
            return;
        }
        for (row, (old_mask, &new_mask)) in (0..).zip(self.blocked.0.iter_mut().zip(&blocked.0)) {
            for column in iter_set_bits(std::mem::replace(old_mask, new_mask) ^ new_mask) {
                let node = cell_to_node(Cell::new(column as i32, row));
                let is_blocked = new_mask >> column & 1 == 1;
                let cost = if is_blocked { self.blocked_cost } else { self.terrain_costs[node] };
                *self.costs.get_mut(node) = cost.into();
            }
        }
    }
}
