//! The types that the TOML card data files deserialize into. A field without `#[serde(rename)]` has
//! the same name as its TOML key.

pub mod areas;
pub mod arena;
pub mod buffs;
pub mod cards;
pub mod effects;
pub mod match_rules;
pub mod projectiles;
pub mod script;
pub mod units;
