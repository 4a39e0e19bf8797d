//! Schema of the `[buff.*]` entries in the card data, which define timed status effects on units.

use serde::Deserialize;

use crate::rules::Script;
use crate::rules::loader::deserializers::*;

/// A buff type. `walk_percent`, `attack_percent` and `timer_percent` are percentages of the unit's
/// normal rates.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Buff {
    #[serde(default = "get_default_percent", deserialize_with = "parse_percent")]
    pub walk_percent: i32,
    #[serde(default = "get_default_percent", deserialize_with = "parse_percent")]
    pub attack_percent: i32,
    #[serde(default = "get_default_percent", deserialize_with = "parse_percent")]
    pub timer_percent: i32,
    /// If true, the buff stops the unit's movement, attack and timers, and resets its target and
    /// charge.
    #[serde(default)]
    pub stuns: bool,
    /// If true, ground attacks can hit a flying unit that has the buff.
    #[serde(default)]
    pub grounds: bool,
    pub bonus: Option<Bonus>,
    /// If true, a unit can have several instances of this buff, from different sources. Otherwise
    /// applying the buff again refreshes the one instance.
    #[serde(default)]
    pub stacks: bool,
    #[serde(
        default = "get_one_second_ticks",
        rename = "pulse_ms",
        deserialize_with = "parse_period_ticks"
    )]
    pub pulse_ticks: u16,
    /// The ticks before the buff first runs its `on.pulse` script, if fewer than the period
    /// `pulse_ticks`.
    #[serde(default, rename = "first_pulse_ms", deserialize_with = "parse_optional_ticks")]
    pub first_pulse_ticks: Option<u16>,
    /// If true, the buff's periodic `on.pulse` script is timed from the start of the spell that
    /// applied the buff, and also affects buildings that are hidden underground.
    #[serde(default)]
    pub pulses_with_source: bool,
    #[serde(default)]
    pub on: BuffTriggers,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct BuffTriggers {
    pub pulse: Script,
    /// The script that runs when the buff expires.
    pub end: Script,
    /// The script that runs when a troop that has the buff dies. It acts for the team that applied
    /// the buff.
    pub death: Script,
}

/// Adds `damage` to every `every_nth_hit`-th hit of the unit that has the buff.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bonus {
    #[serde(deserialize_with = "parse_amount")]
    pub damage: i32,
    #[serde(deserialize_with = "parse_count")]
    pub every_nth_hit: i32,
}
