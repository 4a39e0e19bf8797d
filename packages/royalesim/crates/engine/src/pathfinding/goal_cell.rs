//! Selects the cell that a unit moves to in order to have its target in range.

use crate::Point;
use crate::rules::geometry::{CELL, CELL_COLUMNS, CELL_ROWS, Cell, compute_square_root};

/// Returns the cell nearest to `position` whose centre is within `range` of `target`.
///
/// `get_avoided_columns` maps a row to a bit mask of columns. Those cells are selected only if no
/// other cell is in range.
pub fn find_goal_cell(
    position: Point,
    target: Point,
    range: i32,
    get_avoided_columns: impl Fn(usize) -> u64,
) -> Cell {
    let (first, last) = get_cell_range(target.y, range, CELL_ROWS);
    let (rows, column_mask) = ((first, last), get_column_mask(target.x, range));
    // A path preferably ends in a cell that `get_avoided_columns` does not exclude. The search for
    // such a cell is skipped if all cells near the target are excluded, as for a melee attack on a
    // tower.
    let has_preferred_cell =
        (first..last + 1).any(|row| column_mask & !get_avoided_columns(row as usize) != 0);
    let preferred = has_preferred_cell
        .then(|| find_nearest_cell(position, target, range, rows, get_avoided_columns))
        .flatten();
    preferred
        .or_else(|| find_nearest_cell(position, target, range, rows, |_| 0))
        .unwrap_or(target.to_cell())
}

/// Returns the first and last index, among `cell_count` cells on one axis, of the cells whose
/// centres are within `range` of `centre`.
fn get_cell_range(centre: i32, range: i32, cell_count: i32) -> (i32, i32) {
    let to_cell_count = |length: i32| (length as u32 / CELL as u32) as i32;
    let (first, last) = (
        to_cell_count((centre - range + CELL / 2 - 1).max(0)),
        to_cell_count(centre + range + CELL / 2) - 1,
    );
    (first, last.min(cell_count - 1))
}

fn get_column_mask(x: i32, range: i32) -> u64 {
    let (first, last) = get_cell_range(x, range, CELL_COLUMNS);
    (u64::MAX << first) & !(u64::MAX << (last + 1))
}

fn find_nearest_cell(
    position: Point,
    target: Point,
    range: i32,
    (first_row, last_row): (i32, i32),
    get_avoided_columns: impl Fn(usize) -> u64,
) -> Option<Cell> {
    // If several cells are equally near to `position`, the lowest row wins. Within a row, the
    // leftmost cell wins if `position` is in the arena's left half, and otherwise the rightmost.
    let column_flip_mask = if position.is_in_left_half() { 0 } else { 63 };
    let get_next_cell_index = |length: i32| (length + CELL / 2) as u32 / CELL as u32;
    let right_mask = u64::MAX << get_next_cell_index(position.x);
    // A sort key packs a cell's squared distance, row and column, from most to least significant
    // bits.
    let mut best_key = u64::MAX;
    // Scans grid rows outward from `position`, until a row is farther away than the nearest cell
    // found so far.
    let split_row = (get_next_cell_index(position.y) as i32).max(first_row).min(last_row + 1);
    for (mut row, end, step) in [(split_row, last_row + 1, 1), (split_row - 1, first_row - 1, -1)] {
        while row != end {
            let y = row * CELL + CELL / 2;
            let row_key = ((y - position.y).pow(2) as u64) << 16 | (row as u64) << 8;
            if row_key > best_key {
                break;
            }
            let half_width = compute_square_root(range.pow(2) - (y - target.y).pow(2));
            let columns =
                get_column_mask(target.x, half_width) & !get_avoided_columns(row as usize);
            let get_sort_key = |column: u32| {
                let x_offset = column as i32 * CELL + CELL / 2 - position.x;
                row_key + ((x_offset.pow(2) as u64) << 16 | u64::from(column ^ column_flip_mask))
            };
            // Compares only the nearest candidate column on each side of `position`, because the
            // other cells of the row are farther away.
            let (right, left) = (columns & right_mask, columns & !right_mask);
            if right != 0 {
                best_key = best_key.min(get_sort_key(right.trailing_zeros()));
            }
            if left != 0 {
                best_key = best_key.min(get_sort_key(left.ilog2()));
            }
            row += step;
        }
    }
    (best_key != u64::MAX).then_some(Cell {
        column: best_key as i8 ^ column_flip_mask as i8,
        row: (best_key >> 8) as i8,
    })
}
