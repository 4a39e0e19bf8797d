//! Deserializers that convert the data files' tiles and milliseconds to range-checked integers, and
//! default values for omitted keys.
//!
//! The range checks keep every multiplication of these values in the engine within 32 bits.

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::{Point, TICK_MS, TILE, Team};

fn parse_bounded_float<'de, D: Deserializer<'de>>(
    deserializer: D,
    min: f64,
    max: f64,
) -> Result<f64, D::Error> {
    let value = f64::deserialize(deserializer)?;
    if (min..=max).contains(&value) {
        Ok(value)
    } else {
        Err(D::Error::custom(format!("{value} is not between {min} and {max}")))
    }
}

fn parse_length<'de, D: Deserializer<'de>>(
    deserializer: D,
    min: f64,
    max: f64,
) -> Result<i32, D::Error> {
    Ok((parse_bounded_float(deserializer, min, max)? * f64::from(TILE)).round() as i32)
}

pub fn parse_tiles<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i32, D::Error> {
    parse_length(deserializer, 0.0, 30.0)
}

pub fn parse_signed_tiles<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i32, D::Error> {
    parse_length(deserializer, -9.0, 9.0)
}

pub fn parse_short_tiles<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i32, D::Error> {
    parse_length(deserializer, 0.01, 4.0)
}

/// Parses a speed in tiles per second, and returns it in thousandths of a tile per tick.
pub fn parse_speed<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i32, D::Error> {
    Ok(parse_length(deserializer, 0.02, 200.0)? * TICK_MS / 1000)
}

pub fn parse_integer<'de, const MIN: i32, const MAX: i32, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<i32, D::Error> {
    let value = i64::deserialize(deserializer)?;
    match i32::try_from(value) {
        Ok(value) if (MIN..=MAX).contains(&value) => Ok(value),
        _ => Err(D::Error::custom(format!("{value} is not between {MIN} and {MAX}"))),
    }
}

pub fn parse_amount<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i32, D::Error> {
    parse_integer::<0, 100_000, D>(deserializer)
}

pub fn parse_percent<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i32, D::Error> {
    parse_integer::<0, 1000, D>(deserializer)
}

pub fn parse_ms<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i32, D::Error> {
    parse_integer::<0, 600_000, D>(deserializer)
}

pub fn parse_period_ms<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i32, D::Error> {
    parse_integer::<TICK_MS, 600_000, D>(deserializer)
}

/// Converts milliseconds to ticks, rounding up.
pub fn parse_ticks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u16, D::Error> {
    Ok((parse_ms(deserializer)? as u32).div_ceil(TICK_MS as u32) as u16)
}

pub fn parse_period_ticks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u16, D::Error> {
    Ok((parse_period_ms(deserializer)? / TICK_MS) as u16)
}

pub fn parse_optional_ticks<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<u16>, D::Error> {
    parse_ticks(deserializer).map(Some)
}

pub fn parse_optional_amount<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<i32>, D::Error> {
    parse_amount(deserializer).map(Some)
}

pub fn get_default_percent() -> i32 {
    100
}

pub fn get_default_count() -> i32 {
    1
}

pub fn get_default_true() -> bool {
    true
}

pub fn get_one_second_ticks() -> u16 {
    20
}

pub fn parse_degrees<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i32, D::Error> {
    parse_integer::<-360, 360, D>(deserializer)
}

pub fn parse_count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i32, D::Error> {
    parse_integer::<1, 64, D>(deserializer)
}

/// An offset that is written as `[x, y]` in tiles, in the coordinate frame of a team.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Offset(
    #[serde(deserialize_with = "parse_signed_tiles")] pub i32,
    #[serde(deserialize_with = "parse_signed_tiles")] pub i32,
);

impl Offset {
    /// Converts the offset from the coordinate frame of `team` to arena coordinates.
    pub fn to_arena_frame(self, team: Team) -> Point {
        Point::new(self.0 * team.get_forward_sign(), self.1 * team.get_forward_sign())
    }
}
