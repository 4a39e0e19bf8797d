//! Schema of the scripts in the card data. A script is a list of steps, and a step is one effect
//! with an optional delay, conditions and target filter.

use serde::Deserialize;

use crate::rules::loader::deserializers::{
    Offset, parse_amount, parse_count, parse_optional_amount, parse_percent, parse_signed_tiles,
    parse_ticks, parse_tiles,
};
use crate::rules::table::suggest_name;
use crate::rules::{Buff, Effect, Id, Link, UnitType};

pub type Script = Vec<Step>;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "toml::Table")]
pub struct Step {
    pub effect: Effect,
    pub delay_ticks: u16,
    /// If true, this script effect waits until units have moved on the current tick, even if
    /// `delay_ticks` is 0.
    pub late: bool,
    pub when: Option<Condition>,
    pub unless: Option<Condition>,
    pub at: Anchor,
    /// An offset that is added to the effect's position `at`, in the coordinate frame of the team
    /// that runs the script.
    pub offset: Option<Offset>,
    /// A distance that is added to the effect's position `at`, in the direction that the unit
    /// running the script faces.
    pub ahead: i32,
    /// If set, the effect applies to every unit around the position `at` that passes this filter.
    pub to: Option<Selector>,
    pub id: Id<Step>,
    /// The effect's TOML key, followed by its value if that is a name: "damage" or "spawn Name".
    pub(in crate::rules) effect_label: Box<str>,
    /// The location of this script step in the data files, such as "card.Name.play[0]", for error
    /// messages.
    pub(in crate::rules) key: Box<str>,
}

impl Step {
    pub fn launches_projectile(&self) -> bool {
        matches!(self.effect, Effect::Launch(_))
    }
}

/// The unit or position that a script's effect applies to. In a card's `play` script, the target is
/// the placement position and "self" is the player's king tower.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Anchor {
    #[default]
    Target,
    #[serde(rename = "self")]
    Own,
    /// The nearest enemy in the attacker's range other than its current target, or the current
    /// target if there is no other enemy.
    SecondTarget,
    /// The target's position, mirrored into the other lane.
    Opposite,
    /// The point on the arena's centre line with the same y as the target.
    Middle,
}

impl Anchor {
    pub(in crate::rules) fn get_own() -> Self {
        Self::Own
    }
}

/// A set of tests that must all pass for a script's effect to run. A test applies to the unit that
/// runs the script, unless its name or documentation says otherwise.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Condition {
    pub charged: bool,
    pub attacking: bool,
    pub invisible: bool,
    pub stunned: bool,
    pub under: Option<Link<Buff>>,
    pub tally_from: u16,
    pub tally_under: Option<u16>,
    /// Passes if some unit near the one running the script matches this filter. If `found_under` is
    /// set, passes instead if fewer than `found_under` units match.
    pub finds: Option<Selector>,
    pub found_under: Option<u16>,
    pub attacking_from_ms: i32,
    pub attacking_under_ms: Option<i32>,
    #[serde(deserialize_with = "parse_count")]
    pub every_nth_hit: i32,
    #[serde(deserialize_with = "parse_percent")]
    pub health_at_most_percent: i32,
    /// Passes if the unit running the script is within this distance of its target, edge to edge.
    #[serde(rename = "target_within_tiles", deserialize_with = "parse_tiles")]
    pub target_within: i32,
    pub target_on_ground: bool,
    pub target_is_tower: bool,
    pub target_is_troop: bool,
    /// Passes if the target's hitpoints plus shield, at level 1, are at least this value.
    #[serde(deserialize_with = "parse_amount")]
    pub target_hitpoints_from: i32,
    #[serde(deserialize_with = "parse_optional_amount")]
    pub target_hitpoints_under: Option<i32>,
    /// Passes if the pulsing area effect covers at least this many units or, in a buff's script, if
    /// the buff has been applied at least this many times.
    #[serde(alias = "doses_from")]
    pub victims_from: u16,
    #[serde(alias = "doses_under")]
    pub victims_under: Option<u16>,
}

/// Selects the units that pass a set of filters and overlap a region. The region is a rectangle
/// expanded by `radius`, which is a circle if `half_width` and `half_depth` are 0.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Selector {
    #[serde(rename = "radius_tiles", deserialize_with = "parse_tiles")]
    pub radius: i32,
    #[serde(rename = "half_width_tiles", deserialize_with = "parse_tiles")]
    pub half_width: i32,
    #[serde(rename = "half_depth_tiles", deserialize_with = "parse_tiles")]
    pub half_depth: i32,
    pub layers: Layers,
    pub side: Side,
    pub troops_only: bool,
    /// If true, the unit filter also matches buildings that are hidden underground.
    pub hidden: bool,
    /// If true, an area effect's overlap test treats a building as a circle instead of a square.
    pub round: bool,
    pub spares_self: bool,
    /// If positive, selects at most this many units, nearest first, and excludes untargetable
    /// enemies.
    #[serde(deserialize_with = "parse_count")]
    pub nearest: i32,
    /// If set, selects only the one matching unit that ranks first by this criterion, and excludes
    /// untargetable enemies.
    pub picks: Option<Pick>,
    /// If true, the filter matches units in the whole arena, ignoring its radius and rectangle.
    pub anywhere: bool,
    pub spares_towers: bool,
    /// If true, matches the living units created by the same card play as the unit running the
    /// script, at any position and even if attacks cannot hit them.
    pub kin: bool,
    /// If true, matches only the units held captive by the unit that runs the script.
    pub captives: bool,
    pub unit: Option<Link<UnitType>>,
    pub under: Option<Link<Buff>>,
    pub not_under: Option<Link<Buff>>,
    /// Units that have this buff are selected only after all other matching units.
    pub last_under: Option<Link<Buff>>,
    #[serde(deserialize_with = "parse_percent")]
    pub health_above_percent: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pick {
    /// Selects the unit with the highest current hitpoints plus shield.
    Healthiest,
    /// Selects the unit with the lowest maximum hitpoints. A tie goes to the farthest unit.
    Frailest,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layers {
    #[default]
    All,
    Ground,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    #[default]
    Enemies,
    Friends,
}

/// The TOML keys (delay, conditions and targeting) that every script step accepts in addition to
/// the keys of its effect.
#[derive(Deserialize)]
struct Modifiers {
    #[serde(default, deserialize_with = "parse_ticks")]
    after_ms: u16,
    #[serde(default)]
    late: bool,
    when: Option<Condition>,
    unless: Option<Condition>,
    #[serde(default)]
    at: Anchor,
    to: Option<Selector>,
    offset_tiles: Option<Offset>,
    #[serde(default, deserialize_with = "parse_signed_tiles")]
    ahead_tiles: i32,
}

const MODIFIERS: [&str; 8] =
    ["after_ms", "late", "when", "unless", "at", "to", "offset_tiles", "ahead_tiles"];

impl TryFrom<toml::Table> for Step {
    type Error = String;

    fn try_from(table: toml::Table) -> Result<Self, String> {
        let (modifiers, effect_table): (toml::Table, toml::Table) =
            table.into_iter().partition(|(key, _)| MODIFIERS.contains(&key.as_str()));
        let iter_effect_keys = || Effect::KEYS.iter().copied();
        let hint = effect_table
            .keys()
            .map(|key| suggest_name(key, iter_effect_keys()))
            .find(|hint| !hint.is_empty());
        let keys: Vec<String> = effect_table.keys().cloned().collect();
        let describe_missing_effect = || {
            let (key_list, hint) = (Effect::KEYS.join(", "), hint.unwrap_or_default());
            format!(
                "a script step has the keys {keys:?}, but needs one of the effect keys \
                 {key_list}.{hint}"
            )
        };
        let effect_label = iter_effect_keys().find_map(|effect_key| {
            match effect_table.get(effect_key)?.as_str() {
                Some(name) => Some(format!("{effect_key} {name}").into()),
                None => Some(effect_key.into()),
            }
        });
        let effect = Effect::from_table(effect_table)
            .ok_or_else(describe_missing_effect)?
            .map_err(|error| error.to_string())?;
        let Modifiers {
            after_ms: delay_ticks,
            late,
            when,
            unless,
            at,
            to,
            offset_tiles: offset,
            ahead_tiles: ahead,
        } = modifiers.try_into().map_err(|error| error.to_string())?;
        let (id, effect_label, key) =
            (Id::default(), effect_label.unwrap_or_default(), Box::default());
        Ok(Self {
            effect,
            delay_ticks,
            late,
            when,
            unless,
            at,
            offset,
            ahead,
            to,
            id,
            effect_label,
            key,
        })
    }
}
