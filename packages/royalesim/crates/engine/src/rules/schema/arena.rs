//! Schema of the `[arena]` section: terrain, pathfinding costs, territory and tower positions.

use serde::{Deserialize, Deserializer};

use crate::rules::geometry::{CELL, CELL_COLUMNS, CELL_ROWS, Cell, CellSet};
use crate::rules::loader::deserializers::{parse_short_tiles, parse_tiles};
use crate::{COLUMNS, HEIGHT, Point, ROWS, TILE, Team, Tower, WIDTH};

#[derive(Debug, Deserialize)]
#[serde(try_from = "ArenaFile")]
pub struct Arena {
    pub water: CellSet,
    pub road: CellSet,
    /// For each tile row, a bit mask of the columns in which no troop or building can be placed.
    pub no_deploy: [u32; ROWS as usize],
    /// Half the side length of the square around each king tower in which no unit can be placed.
    pub platform_half_size: i32,
    pub territory_rows: i32,
    pub opened_rows: i32,
    pub route_cost: RouteCost,
    king: Point,
    princess: Point,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RouteCost {
    #[serde(deserialize_with = "parse_cell_cost")]
    pub road: u8,
    #[serde(deserialize_with = "parse_cell_cost")]
    pub grass: u8,
    #[serde(deserialize_with = "parse_cell_cost")]
    pub water: u8,
    #[serde(deserialize_with = "parse_cell_cost")]
    pub water_for_jumpers: u8,
    #[serde(deserialize_with = "parse_cell_cost")]
    pub blocked: u8,
}

/// Parses the pathfinding cost of a grid cell, from 5 to 60. The lower bound keeps the A* heuristic
/// admissible, and the upper bound keeps the cost of any path within 16 bits.
fn parse_cell_cost<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u8, D::Error> {
    crate::rules::loader::deserializers::parse_integer::<5, 60, D>(deserializer)
        .map(|cost| cost as u8)
}

impl Arena {
    pub fn get_tower_centre(&self, team: Team, tower: Tower) -> Point {
        let blue_position = match tower {
            Tower::King => self.king,
            Tower::LowX => self.princess,
            Tower::HighX => Point::new(WIDTH - self.princess.x, self.princess.y),
        };
        if team == Team::Blue {
            blue_position
        } else {
            Point::new(blue_position.x, HEIGHT - blue_position.y)
        }
    }

    pub fn find_nearest_land_point(&self, point: Point) -> Point {
        if !self.is_water(point) {
            return point;
        }
        let offsets = (-2..=2).flat_map(|y| (-2..=2).map(move |x| Point::new(x * CELL, y * CELL)));
        let clamp_to_cell = |probe: Point| {
            let (x, y) = (probe.x / CELL * CELL, probe.y / CELL * CELL);
            Point::new(point.x.clamp(x, x + CELL - 1), point.y.clamp(y, y + CELL - 1))
        };
        offsets
            .map(|offset| point + offset)
            .filter(|&probe| probe.is_in_arena() && !self.is_water(probe))
            .map(clamp_to_cell)
            .min_by_key(|&land_point| (land_point - point).length_squared())
            .unwrap_or(point)
    }

    /// Returns the land point nearest to `position`, among the points of a half-tile lattice around
    /// `position`.
    pub fn find_land_lattice_point(&self, position: Point) -> Point {
        let from = position.clamp_to_arena(CELL / 2);
        let approximate_length = |offset: &Point| {
            let (x, y) = (offset.x.abs(), offset.y.abs());
            x.max(y) + ((53 * x.min(y)) >> 7)
        };
        (-5..=5)
            .flat_map(|j| (0..=10).map(move |i| Point::new(CELL * i - 2250, CELL * j + 250)))
            .filter(|&offset| (from + offset).is_in_arena() && !self.is_water(from + offset))
            .min_by_key(approximate_length)
            .map_or(from, |offset| from + offset)
    }

    pub fn is_water(&self, point: Point) -> bool {
        self.water.contains(point.to_cell())
    }
}

#[derive(Deserialize)]
struct Length(#[serde(deserialize_with = "parse_tiles")] i32);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ArenaFile {
    king_tiles: [Length; 2],
    princess_tiles: [Length; 2],
    #[serde(deserialize_with = "parse_short_tiles")]
    platform_tiles: i32,
    territory_rows: u8,
    opened_rows: u8,
    route_cost: RouteCost,
    ground: Vec<String>,
    no_deploy: Vec<String>,
}

/// Returns the (column, row) of every `marker` character in the text grid `map`. `map` describes
/// one quadrant of the arena, and is mirrored to fill a grid of `columns` by `rows`.
fn find_marked_cells(
    map: &[String],
    marker: u8,
    columns: i32,
    rows: i32,
) -> Result<Vec<(i32, i32)>, String> {
    if map.len() as i32 != rows / 2 || map.iter().any(|line| line.len() as i32 != columns / 2) {
        return Err(format!(
            "each arena map (`ground`, `no_deploy`) must have {} lines of {} characters",
            rows / 2,
            columns / 2
        ));
    }
    let is_marked = |&(column, row): &(i32, i32)| {
        let line = &map[(rows / 2 - 1 - row.min(rows - 1 - row)) as usize];
        line.as_bytes()[column.min(columns - 1 - column) as usize] == marker
    };
    Ok((0..rows)
        .flat_map(|row| (0..columns).map(move |column| (column, row)))
        .filter(is_marked)
        .collect())
}

impl TryFrom<ArenaFile> for Arena {
    type Error = String;

    fn try_from(file: ArenaFile) -> Result<Self, String> {
        let parse_cells = |marker| {
            let mut set = CellSet::default();
            for (column, row) in find_marked_cells(&file.ground, marker, CELL_COLUMNS, CELL_ROWS)? {
                set.insert(Cell::new(column, row));
            }
            Ok::<_, String>(set)
        };
        let mut no_deploy = [0; ROWS as usize];
        for (column, row) in find_marked_cells(&file.no_deploy, b'x', COLUMNS, ROWS)? {
            no_deploy[row as usize] |= 1 << column;
        }
        let [king, princess] =
            [&file.king_tiles, &file.princess_tiles].map(|[x, y]| Point::new(x.0, y.0));
        if [king, princess].iter().any(|&tower| tower != tower.clamp_to_arena(2 * TILE)) {
            return Err(
                "`king_tiles` and `princess_tiles` must be at least 2 tiles inside the arena"
                    .into(),
            );
        }
        Ok(Self {
            water: parse_cells(b'~')?,
            road: parse_cells(b'=')?,
            no_deploy,
            platform_half_size: file.platform_tiles,
            territory_rows: i32::from(file.territory_rows).clamp(2, ROWS),
            opened_rows: i32::from(file.opened_rows).clamp(2, ROWS),
            route_cost: file.route_cost,
            king,
            princess,
        })
    }
}
