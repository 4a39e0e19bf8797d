//! Schema of the `[projectile.*]` entries in the card data, which define projectile types.

use serde::Deserialize;

use crate::rules::loader::deserializers::*;
use crate::rules::{Anchor, Link, Script};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProjectileType {
    #[serde(rename = "tiles_per_second", deserialize_with = "parse_speed")]
    pub speed: i32,
    /// If true, the projectile follows its target. Otherwise it flies to the position that the
    /// target had at launch.
    #[serde(default)]
    pub homing: bool,
    #[serde(default = "Anchor::get_own")]
    pub from: Anchor,
    #[serde(default, rename = "start_out_tiles", deserialize_with = "parse_short_tiles")]
    pub start_distance: i32,
    #[serde(default, rename = "start_forward_tiles", deserialize_with = "parse_signed_tiles")]
    pub start_forward: i32,
    /// If positive, the projectile starts at the target's position and flies this much farther in
    /// the same direction.
    #[serde(default, rename = "bounces_tiles", deserialize_with = "parse_short_tiles")]
    pub bounce_distance: i32,
    pub chains: Option<Chain>,
    pub on: ProjectileTriggers,
}

/// Makes a projectile continue, after each impact, to the nearest enemy that it has not hit.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Chain {
    #[serde(deserialize_with = "parse_count")]
    pub targets: i32,
    #[serde(rename = "hop_tiles", deserialize_with = "parse_tiles")]
    pub max_hop_distance: i32,
    #[serde(rename = "pause_ms", deserialize_with = "parse_ticks")]
    pub pause_ticks: u16,
    /// If true, a chaining projectile can hit any enemy again except its last two targets. If there
    /// is no other enemy, it returns to the earlier of those two.
    #[serde(default)]
    pub revisits: bool,
    #[serde(default)]
    pub spares_towers: bool,
    /// The projectile type that takes over after a chaining projectile has hit `targets` enemies.
    pub then: Option<Link<ProjectileType>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProjectileTriggers {
    pub land: Script,
}
