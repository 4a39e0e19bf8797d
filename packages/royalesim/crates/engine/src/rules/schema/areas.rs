//! Schema of the `[area.*]` entries in the card data, which define area effects.

use serde::Deserialize;

use crate::rules::loader::deserializers::*;
use crate::rules::{Anchor, Script, Selector};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AreaType {
    pub covers: Selector,
    pub rolls: Option<RollParams>,
    pub lingers: Option<PulseSchedule>,
    /// If true, each pulse of the area effect hits only one unit: the one with the most hitpoints
    /// plus shield among the units that no earlier pulse has hit.
    #[serde(default)]
    pub picks_healthiest: bool,
    /// Where the area effect is created: at the unit that runs the script, or at the script's
    /// target.
    #[serde(default)]
    pub from: Anchor,
    /// The unit (the creator or its target) that the area effect follows while that unit is alive.
    /// The effect stays `ahead` of the unit, toward the enemy's side.
    pub follows: Option<Anchor>,
    #[serde(default, rename = "ahead_tiles", deserialize_with = "parse_signed_tiles")]
    pub ahead: i32,
    /// The unit (the creator or its target) whose death ends the area effect, `outlasts_ticks`
    /// later.
    pub ends_with: Option<Anchor>,
    #[serde(default, rename = "outlasts_ms", deserialize_with = "parse_ticks")]
    pub outlasts_ticks: u16,
    /// If true, the area effect's radius grows linearly from 0 to its full value over its lifetime.
    #[serde(default)]
    pub grows: bool,
    /// If true, the area effect covers its radius around the whole line segment from its position
    /// to its target.
    #[serde(default)]
    pub spans: bool,
    /// If true, a unit has at most one area effect of this type. Creating another ends the previous
    /// one.
    #[serde(default)]
    pub single: bool,
    #[serde(default)]
    pub on: AreaTriggers,
}

/// Makes an area effect run its `on.pulse` script every `every_ms`, from `first_ms` to `last_ms`
/// after its creation.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PulseSchedule {
    #[serde(default, rename = "first_ms", deserialize_with = "parse_ticks")]
    pub first_tick: u16,
    #[serde(rename = "every_ms", deserialize_with = "parse_period_ticks")]
    pub period_ticks: u16,
    #[serde(rename = "last_ms", deserialize_with = "parse_ticks")]
    pub last_tick: u16,
    /// The age of the area effect, in ticks, by which every buff that it applies has expired.
    #[serde(default, rename = "buffs_end_ms", deserialize_with = "parse_optional_ticks")]
    pub buffs_end_tick: Option<u16>,
}

/// Makes an area effect move in a straight line: toward the enemy's side or, if `aimed_from` is
/// set, toward its target.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RollParams {
    #[serde(rename = "tiles", deserialize_with = "parse_tiles")]
    pub length: i32,
    #[serde(rename = "tiles_per_second", deserialize_with = "parse_speed")]
    pub speed: i32,
    /// If set, the area effect starts at this position (its creator's or its target's), and moves
    /// in the direction of the attack instead of straight toward the enemy's side.
    pub aimed_from: Option<Anchor>,
    #[serde(default, rename = "start_out_tiles", deserialize_with = "parse_tiles")]
    pub start_distance: i32,
    /// The amount added to a moving area effect's radius on its first tick.
    #[serde(default, rename = "start_extra_tiles", deserialize_with = "parse_tiles")]
    pub start_extra_radius: i32,
    /// The upper limit of the random delay before the area effect starts to move, in ticks.
    #[serde(default, rename = "scatter_ms", deserialize_with = "parse_ticks")]
    pub scatter_ticks: u16,
    #[serde(default)]
    pub stops_on_touch: bool,
    /// If positive, the area effect moves out and back in this many ticks, and can hit each unit
    /// once in each direction.
    #[serde(default, rename = "returns_ms", deserialize_with = "parse_period_ticks")]
    pub return_ticks: u16,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct AreaTriggers {
    /// The script that runs once for each unit, when the area effect first covers that unit.
    pub touch: Script,
    /// The script that runs, on each periodic pulse, for each unit that the area effect covers.
    pub pulse: Script,
    /// The script that runs at the area effect's final position when the effect ends.
    pub end: Script,
}
