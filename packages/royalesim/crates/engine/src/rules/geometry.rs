//! The arena's dimensions, its tile and cell grids, and integer vector arithmetic with the rounding
//! of the original game.

use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

pub const TILE: i32 = 1000;
pub const COLUMNS: i32 = 18;
pub const ROWS: i32 = 32;
pub const WIDTH: i32 = COLUMNS * TILE;
pub const HEIGHT: i32 = ROWS * TILE;

/// The side length of a pathfinding cell, which is half a tile.
pub const CELL: i32 = 500;
pub const CELL_COLUMNS: i32 = WIDTH / CELL;
pub const CELL_ROWS: i32 = HEIGHT / CELL;

/// The maximum distance by which a projectile or an effect may be outside the arena.
pub const MAX_OUTSIDE_DISTANCE: i32 = 4 * TILE;

/// The length to which direction vectors are normalized.
pub const DIRECTION_LENGTH: i32 = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Point {
    pub x: i32,
    pub y: i32,
}

impl Point {
    pub const ZERO: Self = Self::new(0, 0);

    pub const fn new(x: i32, y: i32) -> Self {
        Self { x, y }
    }

    /// Returns the centre of the tile at (`column`, `row`).
    pub const fn from_tile(column: i32, row: i32) -> Self {
        Self::new(column * TILE + TILE / 2, row * TILE + TILE / 2)
    }

    pub fn dot(self, other: Self) -> i32 {
        self.x * other.x + self.y * other.y
    }

    pub fn length_squared(self) -> i32 {
        self.dot(self)
    }

    pub fn length(self) -> i32 {
        compute_square_root(self.length_squared())
    }

    pub fn is_within(self, other: Self, distance: i32) -> bool {
        (self - other).length_squared() <= distance * distance
    }

    /// Multiplies each coordinate by `numerator / denominator`, rounding toward zero.
    pub fn scale_by_ratio(self, numerator: i32, denominator: i32) -> Self {
        Self::new(self.x * numerator / denominator, self.y * numerator / denominator)
    }

    /// Returns this vector rescaled to `length`, keeping its direction. The zero vector stays zero.
    pub fn scale_to_length(self, length: i32) -> Self {
        self.scale_by_ratio(length, self.length().max(1))
    }

    /// Returns the nearest point that is at least `margin` inside the arena.
    pub fn clamp_to_arena(self, margin: i32) -> Self {
        let edge = margin.max(1);
        Self::new(self.x.clamp(margin, WIDTH - edge), self.y.clamp(margin, HEIGHT - edge))
    }

    /// Returns the nearest point that is at most `MAX_OUTSIDE_DISTANCE` outside the arena on each
    /// axis.
    pub fn clamp_near_arena(self) -> Self {
        let inside = self.clamp_to_arena(0);
        inside + (self - inside).clamp_axes(MAX_OUTSIDE_DISTANCE)
    }

    /// Clamps each coordinate to `-limit..=limit`.
    pub fn clamp_axes(self, limit: i32) -> Self {
        Self::new(self.x.clamp(-limit, limit), self.y.clamp(-limit, limit))
    }

    /// Returns the vector of `length` at the angle `degrees`, measured from +x toward +y.
    pub fn from_polar(degrees: i32, length: i32) -> Self {
        Self::new(length, 0).rotate_by(degrees)
    }

    pub fn rotate_by(self, degrees: i32) -> Self {
        let (sin, cos) = (compute_sine(degrees), compute_sine(degrees + 90));
        Self::new(self.x * cos - self.y * sin, self.x * sin + self.y * cos).scale_by_ratio(1, 1024)
    }

    /// Returns the vector's angle from +x toward +y, rounded to the nearest degree.
    pub fn to_degrees(self) -> i32 {
        let (x, y) = (self.x.abs(), self.y.abs());
        let get_error = |degrees: i32| x * compute_sine(degrees) - y * compute_sine(degrees + 90);
        let candidates: [i32; 89] = std::array::from_fn(|index| index as i32 + 1);
        let lower_degrees = candidates.partition_point(|&degrees| get_error(degrees) < 0) as i32;
        let acute_degrees = lower_degrees
            + i32::from(get_error(lower_degrees + 1).abs() < get_error(lower_degrees).abs());
        let unsigned_degrees = if self.x < 0 { 180 - acute_degrees } else { acute_degrees };
        if self.y < 0 { -unsigned_degrees } else { unsigned_degrees }
    }

    pub fn is_in_arena(self) -> bool {
        (0..WIDTH).contains(&self.x) && (0..HEIGHT).contains(&self.y)
    }

    pub fn is_in_left_half(self) -> bool {
        self.x < WIDTH / 2
    }

    /// Returns the half-tile grid cell that contains this point, which must be inside the arena.
    pub fn to_cell(self) -> Cell {
        Cell::new(self.x / CELL, self.y / CELL)
    }

    pub fn snap_to_tile(self) -> Self {
        Self::from_tile(self.x / TILE, self.y / TILE)
    }
}

impl Add for Point {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y)
    }
}

impl Sub for Point {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self::new(self.x - other.x, self.y - other.y)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cell {
    pub column: i8,
    pub row: i8,
}

impl Cell {
    pub fn new(column: i32, row: i32) -> Self {
        Self { column: column as i8, row: row as i8 }
    }

    pub fn get_centre(self) -> Point {
        Point::new(i32::from(self.column) * CELL + CELL / 2, i32::from(self.row) * CELL + CELL / 2)
    }

    /// Returns the Chebyshev distance to `other`, in cells.
    pub fn count_steps_to(self, other: Self) -> u8 {
        self.column.abs_diff(other.column).max(self.row.abs_diff(other.row))
    }

    pub fn is_in_arena(self) -> bool {
        (self.column as u8) < CELL_COLUMNS as u8 && (self.row as u8) < CELL_ROWS as u8
    }
}

/// A set of cells, stored as one bit mask of columns per row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CellSet(pub [u64; CELL_ROWS as usize]);

impl Default for CellSet {
    fn default() -> Self {
        Self([0; CELL_ROWS as usize])
    }
}

impl CellSet {
    pub fn contains(&self, cell: Cell) -> bool {
        self.0[cell.row as usize] >> cell.column & 1 == 1
    }

    pub fn insert(&mut self, cell: Cell) {
        self.0[cell.row as usize] |= 1 << cell.column;
    }
}

/// Returns a mask in which the bits `first..=last` are set.
pub fn create_bit_mask(first: i32, last: i32) -> u64 {
    (u64::MAX << first) & (u64::MAX >> (63 - last))
}

/// Returns the indices of the set bits of `bits`, in ascending order.
pub fn iter_set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

/// Returns the sine of `degrees`, multiplied by 1024.
pub fn compute_sine(degrees: i32) -> i32 {
    const QUARTER_WAVE: [i16; 91] = [
        0, 18, 36, 54, 71, 89, 107, 125, 143, 160, 178, 195, 213, 230, 248, 265, 282, 299, 316,
        333, 350, 367, 384, 400, 416, 433, 449, 465, 481, 496, 512, 527, 543, 558, 573, 587, 602,
        616, 630, 644, 658, 672, 685, 698, 711, 724, 737, 749, 761, 773, 784, 796, 807, 818, 828,
        839, 849, 859, 868, 878, 887, 896, 904, 912, 920, 928, 935, 943, 949, 956, 962, 968, 974,
        979, 984, 989, 994, 998, 1002, 1005, 1008, 1011, 1014, 1016, 1018, 1020, 1022, 1023, 1023,
        1024, 1024,
    ];
    let reduced_degrees = degrees.rem_euclid(180);
    let magnitude = i32::from(QUARTER_WAVE[reduced_degrees.min(180 - reduced_degrees) as usize]);
    if degrees.rem_euclid(360) < 180 { magnitude } else { -magnitude }
}

/// Returns the integer square root of `value`, like `isqrt` but without a division. Interpolating
/// in a table gives the root or the root minus one, and one comparison corrects the estimate.
pub fn compute_square_root(value: i32) -> i32 {
    const FRACTION_BITS: u32 = 8;
    static ROOTS: [u32; 1025] = {
        let (mut roots, mut index) = ([0; 1025], 0);
        while index < roots.len() {
            roots[index] = ((index as u64) << (22 + 2 * FRACTION_BITS)).isqrt() as u32;
            index += 1;
        }
        roots
    };
    let shift = (value | 1).leading_zeros() & !1;
    let scaled = (value as u32) << shift;
    let (index, fraction) = ((scaled >> 22) as usize, scaled >> 10 & 0xFFF);
    let estimate = ROOTS[index] + (((ROOTS[index + 1] - ROOTS[index]) * fraction) >> 12);
    let root = estimate >> (FRACTION_BITS + shift / 2);
    (root + u32::from((root + 1).wrapping_mul(root + 1) <= value as u32)) as i32
}

#[test]
fn square_root_is_exact_at_and_below_every_perfect_square() {
    for value in (1..=i32::MAX.isqrt()).flat_map(|root| [root * root - 1, root * root]) {
        assert_eq!(compute_square_root(value), value.isqrt());
    }
}
