//! Finds paths, and caches them across all battles that share one set of working buffers
//! (`Scratch`).

use crate::Rules;
use crate::pathfinding::astar::{AStar, SearchExtent};
use crate::pathfinding::cost_grid::{CostGrid, MovementType};
use crate::rules::geometry::{Cell, CellSet};
use crate::spatial::path::Path;

const CACHE_SET_COUNT: usize = 1 << 15;
/// The minimum distance from start to goal, in cells, for caching a path. Shorter searches are fast
/// and rarely repeated.
const MIN_CACHED_DISTANCE: u8 = 8;
const HASH_MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;

/// A cached path. An A* search depends only on the cells that it examined (`extent`), so `path` is
/// valid whenever the blocked cells in `extent` have the hash `blocked_hash`.
#[derive(Clone, Copy, Default)]
struct CacheEntry {
    key: u64,
    extent: SearchExtent,
    blocked_hash: u64,
    path: Path,
}

#[derive(Default)]
pub struct PathCache {
    /// The digest of the rules that the cache is valid for, and the cost grid of each
    /// [`MovementType`] under those rules.
    cost_grids: Option<(u64, [CostGrid; 3])>,
    /// A two-way set-associative cache. The first entry of each set is the most recently used.
    cache: Vec<[CacheEntry; 2]>,
    search: AStar,
}

fn hash_blocked_cells(blocked: &CellSet, extent: SearchExtent) -> u64 {
    let rows = extent.rows.trailing_zeros() as usize..64 - extent.rows.leading_zeros() as usize;
    let hash_row = |hash: u64, row: &u64| {
        (hash ^ row & extent.columns).wrapping_mul(HASH_MULTIPLIER).rotate_left(29)
    };
    blocked.0[rows].iter().fold(HASH_MULTIPLIER, hash_row)
}

impl PathCache {
    /// Returns the lowest-cost path from `start` to `goal`, excluding `start`.
    pub fn find_path(
        &mut self,
        rules: &Rules,
        blocked: &CellSet,
        start: Cell,
        goal: Cell,
        movement_type: MovementType,
    ) -> Path {
        if start == goal {
            return Path::default();
        }
        self.cost_grids.take_if(|(digest, _)| *digest != rules.digest);
        let (_, cost_grids) = self.cost_grids.get_or_insert_with(|| {
            self.cache = vec![Default::default(); CACHE_SET_COUNT];
            (
                rules.digest,
                [MovementType::Walker, MovementType::Jumper, MovementType::Tunneller]
                    .map(|movement_type| CostGrid::new(&rules.arena, movement_type)),
            )
        });
        let grid = &mut cost_grids[movement_type as usize];
        if start.count_steps_to(goal) < MIN_CACHED_DISTANCE {
            return self.search.find_path(grid, blocked, start, goal).0;
        }
        let key_bytes =
            [start.column, start.row, goal.column, goal.row, movement_type as i8, 0, 0, 0];
        let key = u64::from_le_bytes(key_bytes.map(|byte| byte as u8));
        let cache_set = &mut self.cache
            [(key.wrapping_mul(HASH_MULTIPLIER) >> (64 - CACHE_SET_COUNT.ilog2())) as usize];
        let is_hit = |entry: &CacheEntry| {
            entry.key == key && entry.blocked_hash == hash_blocked_cells(blocked, entry.extent)
        };
        if !is_hit(&cache_set[0]) {
            cache_set.swap(0, 1);
            if !is_hit(&cache_set[0]) {
                let (path, extent) = self.search.find_path(grid, blocked, start, goal);
                let blocked_hash = hash_blocked_cells(blocked, extent);
                cache_set[0] = CacheEntry { key, extent, blocked_hash, path };
            }
        }
        cache_set[0].path
    }
}
