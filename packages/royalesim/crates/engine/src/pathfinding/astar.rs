//! A* search on the cell grid. Ties between equal costs are broken in the same order as in the
//! original game.

use wide::{i16x8, u16x8};

use crate::pathfinding::cost_grid::{CostGrid, STRIDE, cell_to_node, node_to_cell};
use crate::pathfinding::priority_queue::{NodeArray, PriorityQueue};
use crate::rules::geometry::{CELL_COLUMNS, CELL_ROWS, Cell, CellSet, iter_set_bits};
use crate::spatial::path::{NEIGHBOURS, Path};

/// The stored cost of a node that has not been opened. Closed nodes and border nodes store 0, so a
/// single comparison excludes both.
const UNVISITED: u16 = u16::MAX;
/// The movement cost per grid cell that the A* heuristic assumes.
const HEURISTIC_CELL_COST: u16 = 5;
/// The length of a step in each direction of [`NEIGHBOURS`], in tenths of a cell.
const STEP_LENGTHS: u16x8 = u16x8::from_array([10, 10, 10, 10, 14, 14, 14, 14]);

/// For each of the 8 directions, the index of a node's neighbour relative to the index of the
/// diagonal neighbour at (column - 1, row - 1).
const CORNER_OFFSETS: [usize; 8] = {
    let (mut offsets, mut direction) = ([0; 8], 0);
    while direction < 8 {
        let (column_offset, row_offset) = NEIGHBOURS[direction];
        offsets[direction] = (row_offset + 1) as usize * STRIDE + (column_offset + 1) as usize;
        direction += 1;
    }
    offsets
};

fn gather_neighbours(table: &NodeArray<u16>, corner: usize) -> u16x8 {
    u16x8::from_array(CORNER_OFFSETS.map(|offset| table.0[corner + offset]))
}

/// Returns a bit mask of the SIMD lanes in which `comparison` is true.
fn to_bitmask(comparison: u16x8) -> u8 {
    bytemuck::cast::<_, i16x8>(comparison).to_bitmask() as u8
}

fn reverse_direction(direction: u8) -> u8 {
    direction ^ if direction < 4 { 1 } else { 2 }
}

/// The predicted direction of a path's last step, into the goal cell. The prediction is final once
/// the minimum total cost in the A* open set reaches `stop_threshold`.
#[derive(Clone, Copy)]
struct FinalStep {
    direction: u8,
    stop_threshold: u16,
}

impl FinalStep {
    const UNKNOWN: Self = Self { direction: 0, stop_threshold: u16::MAX };
}

/// Bit masks of the grid rows and columns that contain a cell that an A* search examined.
#[derive(Clone, Copy, Default)]
pub struct SearchExtent {
    pub rows: u64,
    pub columns: u64,
}

/// Reusable buffers for the A* search.
#[derive(Default)]
pub struct AStar {
    costs: NodeArray<u16>,
    /// A bit mask of the grid rows in which every node's cost is `UNVISITED`, and which therefore
    /// need no reset before the next search.
    clean_rows: u64,
    /// For each node, the direction (an index into [`NEIGHBOURS`]) of the best known step into the
    /// node.
    entry_directions: NodeArray<u8>,
    open_set: PriorityQueue,
    reversed_directions: Vec<u8>,
}

impl AStar {
    /// Returns the lowest-cost path from `start` to `goal`, excluding `start`, and the rows and
    /// columns that the search examined. `start` and `goal` must differ.
    pub fn find_path(
        &mut self,
        grid: &mut CostGrid,
        blocked: &CellSet,
        start: Cell,
        goal: Cell,
    ) -> (Path, SearchExtent) {
        self.reset_search(grid, blocked, start);
        let (mut current, mut final_step) = (cell_to_node(start), FinalStep::UNKNOWN);
        let mut closed = SearchExtent { rows: 1 << goal.row, columns: 1 << goal.column };
        let final_direction = loop {
            let current_cell = node_to_cell(current);
            closed.rows |= 1 << current_cell.row;
            closed.columns |= 1 << current_cell.column;
            self.expand_node(grid, current, goal);
            if current_cell.count_steps_to(goal) <= 2 {
                final_step = self.predict_final_step(grid, goal);
            }
            if self.open_set.peek_min_cost() >= final_step.stop_threshold {
                break final_step.direction;
            }
            current = self.open_set.pop_min();
        };
        *self.entry_directions.get_mut(cell_to_node(goal)) = final_direction;
        let dilate = |bits: u64| bits | bits << 1 | bits >> 1;
        let extent = SearchExtent { rows: dilate(closed.rows), columns: dilate(closed.columns) };
        self.clean_rows = !extent.rows;
        (self.reconstruct_path(start, goal), extent)
    }

    fn reset_search(&mut self, grid: &mut CostGrid, blocked: &CellSet, start: Cell) {
        grid.set_blocked_cells(blocked);
        for row in iter_set_bits(!std::mem::take(&mut self.clean_rows)) {
            self.costs.0[cell_to_node(Cell::new(0, row as i32))..][..CELL_COLUMNS as usize]
                .fill(UNVISITED);
        }
        *self.costs.get_mut(cell_to_node(start)) = 0;
        self.open_set.clear();
    }

    /// Predicts the path's last step into `goal`, so that A* can stop early and still return the
    /// path of a full search. A full search, as in the original game, expands most of the arena if
    /// `goal` is inside a tower.
    fn predict_final_step(&self, grid: &CostGrid, goal: Cell) -> FinalStep {
        let corner = (cell_to_node(goal) - STRIDE - 1) % (CELL_ROWS as usize * STRIDE);
        let (path_costs, cell_costs) =
            (gather_neighbours(&self.costs, corner), gather_neighbours(&grid.costs, corner));
        let (goal_path_cost, goal_cell_cost) =
            (self.costs.0[cell_to_node(goal)], grid.costs.0[cell_to_node(goal)]);
        let is_closed = path_costs.simd_eq(u16x8::ZERO);
        let candidate_costs =
            (path_costs | is_closed).saturating_add(STEP_LENGTHS * goal_cell_cost);
        let min_cost = candidate_costs.to_array().into_iter().min().unwrap_or(UNVISITED);
        let best_directions = to_bitmask(candidate_costs.simd_eq(u16x8::splat(min_cost)));
        let (cost_bound, direction) = if goal_path_cost <= min_cost {
            (goal_path_cost, self.entry_directions.0[cell_to_node(goal)])
        } else if best_directions.is_power_of_two() {
            (min_cost + 1, reverse_direction(best_directions.trailing_zeros() as u8))
        } else {
            // The path's last step cannot be predicted, because several neighbours of the goal cell
            // tie for the lowest path cost. The A* search must continue to break the tie.
            return FinalStep::UNKNOWN;
        };
        if cost_bound == UNVISITED {
            return FinalStep::UNKNOWN;
        }
        // The A* heuristic underestimates the cost of a path's last two steps: into a neighbour of
        // the goal cell, then into the goal cell. `excess_costs` is a lower bound on that error,
        // per neighbour.
        let excess_costs = cell_costs.saturating_sub(u16x8::splat(HEURISTIC_CELL_COST)) * 10
            + STEP_LENGTHS * goal_cell_cost.saturating_sub(HEURISTIC_CELL_COST);
        let min_excess = (excess_costs | is_closed).to_array().into_iter().min().unwrap_or(0);
        FinalStep { stop_threshold: cost_bound.saturating_sub(min_excess), direction }
    }

    fn expand_node(&mut self, grid: &CostGrid, current: usize, goal: Cell) {
        let current_cost = std::mem::take(self.costs.get_mut(current));
        // The modulo never changes the node index, but lets the compiler remove the array bounds
        // checks.
        let corner = (current - STRIDE - 1) % (CELL_ROWS as usize * STRIDE);
        let costs =
            u16x8::splat(current_cost) + gather_neighbours(&grid.costs, corner) * STEP_LENGTHS;
        let improved = !to_bitmask(
            gather_neighbours(&self.costs, corner).saturating_sub(costs).simd_eq(u16x8::ZERO),
        );
        let totals = costs.saturating_add(compute_heuristics(node_to_cell(current), goal));
        for direction in iter_set_bits(improved.into()).map(|direction| direction % 8) {
            let node = corner + CORNER_OFFSETS[direction];
            let old_cost = std::mem::replace(self.costs.get_mut(node), costs.as_array()[direction]);
            *self.entry_directions.get_mut(node) = direction as u8;
            self.open_set.push_or_decrease(
                node,
                totals.as_array()[direction],
                old_cost == UNVISITED,
            );
        }
    }

    fn reconstruct_path(&mut self, start: Cell, goal: Cell) -> Path {
        self.reversed_directions.clear();
        let mut cell = goal;
        loop {
            let direction = *self.entry_directions.get_mut(cell_to_node(cell));
            let (column_offset, row_offset) = NEIGHBOURS[usize::from(direction)];
            let parent = Cell { column: cell.column - column_offset, row: cell.row - row_offset };
            if parent == start {
                return Path::new(cell, goal, self.reversed_directions.iter().rev().copied());
            }
            self.reversed_directions.push(direction);
            cell = parent;
        }
    }
}

/// Returns the heuristic cost from each neighbour of `cell` to `goal`.
fn compute_heuristics(cell: Cell, goal: Cell) -> u16x8 {
    let get_distances = |offset: i8, steps: [i16; 8]| {
        (i16x8::splat(offset.into()) + i16x8::from_array(steps)).abs()
    };
    let column_distances =
        get_distances(cell.column - goal.column, NEIGHBOURS.map(|step| step.0.into()));
    let row_distances = get_distances(cell.row - goal.row, NEIGHBOURS.map(|step| step.1.into()));
    bytemuck::cast(
        column_distances.max(row_distances) * 50 + column_distances.min(row_distances) * 20,
    )
}

#[test]
fn early_termination_finds_same_path_as_full_search() {
    use crate::pathfinding::cost_grid::MovementType;

    let rules = crate::Rules::from_patches(&[]).unwrap();
    let (mut random, mut search) = (crate::state::battle::Random(1), AStar::default());
    let mut sample_below = |bound: i32| random.sample_below(bound as usize) as i32;
    for movement_type in [MovementType::Walker, MovementType::Jumper] {
        let mut grid = CostGrid::new(&rules.arena, movement_type);
        for _ in 0..1500 {
            let (column, row) = (sample_below(CELL_COLUMNS - 6), sample_below(CELL_ROWS - 6));
            let (mut blocked, side) = (CellSet::default(), sample_below(7));
            (0..side * side).for_each(|index| {
                blocked.insert(Cell::new(column + index % side, row + index / side))
            });
            let start = Cell::new(sample_below(CELL_COLUMNS), sample_below(CELL_ROWS));
            let goal = Cell::new(column + sample_below(7), row + sample_below(7));
            if start == goal {
                continue;
            }
            let early_path = search.find_path(&mut grid, &blocked, start, goal).0;
            search.reset_search(&mut grid, &blocked, start);
            let mut current = cell_to_node(start);
            while current != cell_to_node(goal) {
                search.expand_node(&grid, current, goal);
                current = search.open_set.pop_min();
            }
            assert!(
                early_path.iter_cells().eq(search.reconstruct_path(start, goal).iter_cells()),
                "{start:?} {goal:?}"
            );
        }
    }
}
