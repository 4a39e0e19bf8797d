//! Schema of the `[clock]`, `[tiebreak]` and `[levels]` sections.

use serde::Deserialize;

use crate::rules::loader::deserializers::{parse_amount, parse_ms, parse_percent};
use crate::rules::{UnitKind, UnitType};

pub const MAX_LEVEL: u8 = 16;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Clock {
    #[serde(deserialize_with = "parse_amount")]
    pub first_play_tick: i32,
    #[serde(deserialize_with = "parse_amount")]
    pub overtime_tick: i32,
    #[serde(deserialize_with = "parse_amount")]
    pub tiebreak_tick: i32,
    #[serde(deserialize_with = "parse_amount")]
    pub king_wakes_after_ticks: i32,
    pub periods: Periods,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Vec<Period>")]
pub struct Periods(pub Vec<Period>);

impl TryFrom<Vec<Period>> for Periods {
    type Error = &'static str;

    fn try_from(periods: Vec<Period>) -> Result<Self, Self::Error> {
        let iter_start_ticks = || periods.iter().map(|period| period.from_tick);
        let are_ordered = iter_start_ticks().next() == Some(0) && iter_start_ticks().is_sorted();
        are_ordered
            .then_some(Self(periods))
            .ok_or("`periods` must be sorted by `from_tick`, and the first `from_tick` must be 0")
    }
}

/// A phase of the match with a constant elixir rate and hand refill time.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Period {
    pub from_tick: i32,
    /// The elixir multiplier that is displayed: 1, 2 or 3.
    pub rate: i32,
    #[serde(deserialize_with = "parse_amount")]
    pub elixir_per_tick: i32,
    #[serde(deserialize_with = "parse_ms")]
    pub refill_ms: i32,
}

impl Periods {
    pub fn get_period(&self, tick: i32) -> &Period {
        self.0.iter().rfind(|period| period.from_tick <= tick).unwrap_or(&self.0[0])
    }

    /// Returns the elixir that a player gains from `start_tick` to `end_tick`, ignoring
    /// `MAX_ELIXIR`.
    pub fn compute_elixir_gain(&self, start_tick: i32, mut end_tick: i32) -> i64 {
        let mut gain = 0;
        for period in self.0.iter().rev() {
            let from_tick = period.from_tick.max(start_tick).min(end_tick);
            gain +=
                (i64::from(end_tick) - i64::from(from_tick)) * i64::from(period.elixir_per_tick);
            end_tick = from_tick;
        }
        gain
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tiebreak {
    #[serde(deserialize_with = "parse_amount")]
    pub clear_tick: i32,
    #[serde(deserialize_with = "parse_amount")]
    pub drain_tick: i32,
    #[serde(deserialize_with = "parse_amount")]
    pub draw_tick: i32,
    drain: Vec<DrainRate>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct DrainRate {
    from_hitpoints: i32,
    #[serde(deserialize_with = "parse_amount")]
    per_tick: i32,
}

impl Tiebreak {
    pub fn get_drain_per_tick(&self, min_tower_hp: i32) -> i32 {
        let rate = self.drain.iter().find(|rate| min_tower_hp >= rate.from_hitpoints);
        rate.map_or(1, |rate| rate.per_tick.max(1))
    }
}

#[derive(Debug, Deserialize)]
struct LevelPercent(#[serde(deserialize_with = "parse_percent")] i32);

/// The stat multiplier for each level, in percent.
#[derive(Debug, Deserialize)]
struct LevelTable([LevelPercent; MAX_LEVEL as usize]);

impl LevelTable {
    fn get_percent(&self, level: u8) -> u16 {
        self.0[usize::from(level) - 1].0 as u16
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Levels {
    card: LevelTable,
    tower: LevelTable,
    king_hitpoints: LevelTable,
}

impl Levels {
    /// Returns the multiplier for a card's damage and shield at `level`, in percent.
    pub fn get_card_percent(&self, level: u8) -> u16 {
        self.card.get_percent(level)
    }

    pub fn get_damage_percent(&self, unit: &UnitType, level: u8) -> u16 {
        let table =
            if unit.kind.is_tower() && !unit.hits_as_card { &self.tower } else { &self.card };
        table.get_percent(level)
    }

    pub fn get_hitpoints(&self, unit: &UnitType, level: u8) -> i32 {
        let percent = match unit.kind {
            UnitKind::KingTower => self.king_hitpoints.get_percent(level),
            UnitKind::PrincessTower => self.tower.get_percent(level),
            _ => self.card.get_percent(level),
        };
        scale_by_percent(unit.hitpoints, percent).max(1)
    }
}

pub(crate) fn scale_by_percent(value: i32, percent: u16) -> i32 {
    (i64::from(value) * i64::from(percent) / 100) as i32
}
