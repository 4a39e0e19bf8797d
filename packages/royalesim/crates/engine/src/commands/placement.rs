//! Validates the requested position of a card play, and resolves the position at which the card is
//! placed.

use crate::rules::geometry::create_bit_mask;
use crate::rules::{Arena, Card, CardId, Placement};
use crate::{Battle, COLUMNS, HEIGHT, Point, ROWS, Rules, Status, TILE, Team, Tower, Unit, WIDTH};

/// The maximum distance, in tiles, of the search for a free position.
const MAX_SEARCH_RING: i32 = 30;

/// Returns whether the terrain and the territory of `team` allow a card with `placement` at
/// `position`. Ignores buildings. `open_lanes` is the result of [`Battle::get_open_lanes`].
pub fn check_placement(
    arena: &Arena,
    placement: Placement,
    team: Team,
    open_lanes: [bool; 2],
    position: Point,
) -> Status {
    if position.x <= 0 || position.y <= 0 || position.x >= WIDTH || position.y >= HEIGHT {
        return Status::OutOfArena;
    }
    if matches!(placement, Placement::Spell | Placement::Mirror) {
        return Status::Ok;
    }
    // Tests the adjacent points too, because a placement position on the boundary between two grid
    // cells must be legal in both cells.
    let adjacent_points =
        [(0, 0), (1, 0), (0, 1), (1, 1)].map(|(x, y)| position - Point::new(x, y));
    if adjacent_points.iter().any(|&point| arena.is_water(point)) {
        return Status::Water;
    }
    if matches!(placement, Placement::SpellNotOnWater | Placement::Tunnel) {
        return Status::Ok;
    }
    let is_no_deploy =
        |point: &Point| arena.no_deploy[(point.y / TILE) as usize] >> (point.x / TILE) & 1 == 1;
    let is_on_platform = |king_team: Team| {
        let offset = position - arena.get_tower_centre(king_team, Tower::King);
        let span = -arena.platform_half_size
            ..=arena.platform_half_size - i32::from(placement == Placement::Troop);
        span.contains(&offset.x) && span.contains(&offset.y)
    };
    if adjacent_points.iter().any(is_no_deploy) || Team::BOTH.into_iter().any(is_on_platform) {
        return Status::NoDeploy;
    }
    let is_in_territory = |point: &Point| {
        let is_lane_open = open_lanes[usize::from(!point.is_in_left_half())];
        let can_enter_lane = is_lane_open && placement != Placement::Building;
        to_team_row(team, point.y / TILE)
            < if can_enter_lane { arena.opened_rows } else { arena.territory_rows }
    };
    if adjacent_points.iter().all(is_in_territory) { Status::Ok } else { Status::OutOfTerritory }
}

/// Converts an arena row to a row counted from the back edge of `team`.
fn to_team_row(team: Team, row: i32) -> i32 {
    if team == Team::Blue { row } else { ROWS - 1 - row }
}

/// The square of tiles that a building or crown tower occupies.
#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    pub min_corner: Point,
    pub max_corner: Point,
}

impl Footprint {
    pub fn from_centre(centre: Point, side_tiles: i32) -> Self {
        let half_size = Point::new(side_tiles * TILE / 2, side_tiles * TILE / 2);
        Self { min_corner: centre - half_size, max_corner: centre + half_size }
    }

    /// Returns the footprint of `unit`, or `None` if `unit` is a troop or is underground.
    pub fn from_unit(unit: &Unit, rules: &Rules) -> Option<Self> {
        let stats = &rules[unit.type_id];
        (!stats.is_troop() && !unit.is_underground())
            .then(|| Self::from_centre(unit.position, stats.get_footprint_tiles()))
    }

    fn overlaps(&self, other: &Self) -> bool {
        let (a, b) = (self, other);
        a.min_corner.x < b.max_corner.x
            && b.min_corner.x < a.max_corner.x
            && a.min_corner.y < b.max_corner.y
            && b.min_corner.y < a.max_corner.y
    }

    /// Returns the range of tile rows and the bit mask of tile columns that the footprint covers.
    fn get_covered_tiles(&self) -> (std::ops::RangeInclusive<usize>, u32) {
        let (min_corner, max_corner) = (
            self.min_corner.clamp_to_arena(0),
            (self.max_corner - Point::new(1, 1)).clamp_to_arena(0),
        );
        let rows = (min_corner.y / TILE) as usize..=(max_corner.y / TILE) as usize;
        (rows, create_bit_mask(min_corner.x / TILE, max_corner.x / TILE) as u32)
    }
}

/// The data needed to find a free position for one card of one team.
struct PlacementContext<'a> {
    battle: &'a Battle,
    rules: &'a Rules,
    team: Team,
    card: &'a Card,
    /// The side length of the card's footprint in tiles, or `None` if the card is not a building.
    building_size: Option<i32>,
    /// For each tile row, a bit mask of the columns that a building or crown tower occupies.
    occupied_tiles: [u32; ROWS as usize],
}

impl<'a> PlacementContext<'a> {
    fn new(battle: &'a Battle, rules: &'a Rules, team: Team, card: CardId) -> Self {
        let mut occupied_tiles = [0; ROWS as usize];
        for footprint in battle.units.iter().filter_map(|unit| Footprint::from_unit(unit, rules)) {
            let (rows, columns) = footprint.get_covered_tiles();
            occupied_tiles[rows].iter_mut().for_each(|row| *row |= columns);
        }
        let building =
            rules.get_main_unit(card).map(|unit| &rules[unit]).filter(|unit| !unit.is_troop());
        let building_size = building.map(|unit| unit.get_footprint_tiles());
        Self { battle, rules, team, card: &rules[card], building_size, occupied_tiles }
    }

    /// Returns the centre of a building of `size` tiles per side that is placed on the tile
    /// (`column`, `row`), or `None` if the building does not fit.
    fn get_building_position(&self, size: i32, column: i32, row: i32) -> Option<Point> {
        let shift = if size % 2 == 0 { TILE / 2 } else { 0 };
        let centre = Point::from_tile(column, row) - Point::new(shift, shift);
        let footprint = Footprint::from_centre(centre, size);
        if !footprint.min_corner.is_in_arena()
            || footprint.max_corner.x > WIDTH
            || footprint.max_corner.y > HEIGHT
        {
            return None;
        }
        let arena = &self.rules.arena;
        let (mut rows, columns) = footprint.get_covered_tiles();
        let is_free = |row: usize| {
            let is_land = |column| {
                columns >> column & 1 == 0 || !arena.is_water(Point::from_tile(column, row as i32))
            };
            let is_allowed = match self.card.get_placement() {
                Placement::Tunnel => (0..COLUMNS).all(is_land),
                _ => {
                    to_team_row(self.team, row as i32) < arena.territory_rows
                        && arena.no_deploy[row] & columns == 0
                }
            };
            is_allowed && self.occupied_tiles[row] & columns == 0
        };
        rows.all(is_free).then_some(centre)
    }

    fn get_troop_position(&self, column: i32, row: i32) -> Option<Point> {
        let centre = Point::from_tile(column, row);
        let open_lanes = self.battle.get_open_lanes(self.team);
        let status = check_placement(
            &self.rules.arena,
            self.card.get_placement(),
            self.team,
            open_lanes,
            centre,
        );
        let team_row = to_team_row(self.team, row);
        let spans = &self.card.centre_tiles;
        let is_centre_allowed = spans.is_empty()
            || team_row >= self.rules.arena.territory_rows
            || spans.iter().any(|span| span.contains_tile(column, team_row));
        (status == Status::Ok
            && is_centre_allowed
            && self.occupied_tiles[row as usize] >> column & 1 == 0)
            .then_some(centre)
    }

    /// If `position` is on a friendly building, returns the centre of the tile just outside the
    /// building's nearest side, provided that a troop can be placed on that tile.
    fn find_position_beside_building(&self, position: Point) -> Option<Point> {
        let tile = position.snap_to_tile();
        let friendly_units = self.battle.units.iter().filter(|unit| unit.team == self.team);
        let (centre, footprint) = friendly_units
            .filter_map(|unit| Some((unit.position, Footprint::from_unit(unit, self.rules)?)))
            .find(|(_, footprint)| footprint.overlaps(&Footprint::from_centre(tile, 1)))?;
        let offset = position - centre;
        let exits = [
            (-offset.y, Point::new(tile.x, footprint.min_corner.y - TILE / 2)),
            (-offset.x, Point::new(footprint.min_corner.x - TILE / 2, tile.y)),
            (offset.y, Point::new(tile.x, footprint.max_corner.y + TILE / 2)),
            (offset.x, Point::new(footprint.max_corner.x + TILE / 2, tile.y)),
        ];
        let (_, exit) = exits.into_iter().min_by_key(|(offset, _)| -offset)?;
        self.get_troop_position(exit.x.div_euclid(TILE), exit.y.div_euclid(TILE))
    }

    fn get_position(&self, column: i32, row: i32) -> Option<Point> {
        match self.building_size {
            Some(size) => self.get_building_position(size, column, row),
            None => self.get_troop_position(column, row),
        }
    }
}

/// Searches square rings of tiles outward from `position`. Returns the result of `get_candidate`
/// that is nearest to `position`, from the first ring that has a result.
fn search_rings(
    position: Point,
    get_candidate: impl Fn(i32, i32) -> Option<Point>,
) -> Option<Point> {
    let (column, row) = (position.x / TILE, position.y / TILE);
    let find_nearest_in_ring = |radius: i32| {
        (0..2 * radius)
            .flat_map(|step| {
                [
                    (step - radius, -radius),
                    (-radius, radius - step),
                    (radius - step, radius),
                    (radius, step - radius),
                ]
            })
            .filter_map(|(column_offset, row_offset)| {
                get_candidate(column + column_offset, row + row_offset)
            })
            .min_by_key(|&candidate| (candidate - position).length_squared())
    };
    get_candidate(column, row).or_else(|| (1..=MAX_SEARCH_RING).find_map(find_nearest_in_ring))
}

impl Battle {
    /// Returns the position at which `card` is placed if `team` plays it at `position`, or the
    /// rejection status. Does not check the hand or the elixir.
    pub fn resolve_placement(
        &self,
        rules: &Rules,
        team: Team,
        card: CardId,
        position: Point,
    ) -> Result<Point, Status> {
        let placement = rules[card].get_placement();
        let status =
            check_placement(&rules.arena, placement, team, self.get_open_lanes(team), position);
        if status != Status::Ok {
            return Err(status);
        }
        if rules.get_main_unit(card).is_none() {
            return Ok(position.snap_to_tile());
        }
        let context = PlacementContext::new(self, rules, team, card);
        let can_move_aside =
            context.building_size.is_none() && context.card.centre_tiles.is_empty();
        let adjacent_position =
            can_move_aside.then(|| context.find_position_beside_building(position));
        adjacent_position
            .flatten()
            .or_else(|| search_rings(position, |column, row| context.get_position(column, row)))
            .ok_or(Status::Occupied)
    }

    /// Returns whether the arena has at least one free position at which `team` can place `card`.
    pub fn has_free_position(&self, rules: &Rules, team: Team, card: CardId) -> bool {
        // Eight obstacles (six towers and two buildings) cannot cover a team's half of the arena.
        // With at most that many, a free tile must exist, so no search is needed.
        const MAX_OBSTACLES_WITHOUT_SEARCH: usize = 8;
        if self.obstacles.get_count().is_some_and(|count| count <= MAX_OBSTACLES_WITHOUT_SEARCH)
            || rules.get_main_unit(card).is_none()
        {
            return true;
        }
        let context = PlacementContext::new(self, rules, team, card);
        (0..ROWS).any(|row| (0..COLUMNS).any(|column| context.get_position(column, row).is_some()))
    }
}
