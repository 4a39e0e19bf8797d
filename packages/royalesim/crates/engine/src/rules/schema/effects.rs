//! Schema of the effects (damage, heal, spawn and others) that the scripts in the card data can
//! apply.

use serde::{Deserialize, Serialize};

use crate::rules::loader::deserializers::*;
use crate::rules::{
    AreaType, Buff, Link, ProjectileType, Script, Side, UnitKind, UnitType, scale_by_percent,
};

macro_rules! define_effects {
    ($($key:literal => $variant:ident($type:ty),)*) => {
        #[derive(Clone, Debug)]
        pub enum Effect {
            $($variant($type),)*
        }

        impl Effect {
            pub(in crate::rules) const KEYS: &[&str] = &[$($key),*];

            /// Deserializes the TOML `table` as the effect that one of its keys names, such as
            /// `damage`. Returns `None` if no key names an effect.
            pub(in crate::rules) fn from_table(
                table: toml::Table,
            ) -> Option<Result<Self, toml::de::Error>> {
                $(if table.contains_key($key) {
                    return Some(table.try_into().map(Self::$variant));
                })*
                None
            }
        }
    };
}

define_effects! {
    "damage" => Damage(Damage),
    "heal" => Heal(Heal),
    "drain_percent" => Drain(Drain),
    "buff" => Buff(AddBuff),
    "push_tiles" => Push(Push),
    "pull_percent" => Pull(Pull),
    "reel_in" => HookPull(HookPull),
    "dash" => Dash(StartDash),
    "hold_ms" => Hold(Hold),
    "spawn" => Spawn(Spawn),
    "copy" => Copy(CopyUnit),
    "become" => Become(Become),
    "launch" => Launch(Launch),
    "area" => Area(CreateArea),
    "elixir_milli" => Elixir(GrantElixir),
    "do" => Do(RunScript),
    "dispel" => Dispel(Dispel),
    "mend_percent" => Mend(RestoreMissingHp),
    "shield" => Shield(GrantShield),
    "levels" => Levels(ChangeLevel),
    "tally" => Tally(ChangeCounter),
    "invisible_ms" => Vanish(GrantInvisibility),
    "immune_ms" => Protect(GrantImmunity),
    "taunt_ms" => Taunt(Taunt),
    "move" => Move(Move),
    "capture" => Capture(Capture),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Damage {
    #[serde(deserialize_with = "parse_amount")]
    damage: i32,
    /// The percentage of the level-scaled `damage` to deal. It converts a damage per second into a
    /// damage per pulse.
    #[serde(default = "get_default_percent", deserialize_with = "parse_percent")]
    percent: i32,
    #[serde(default = "get_default_percent", deserialize_with = "parse_percent")]
    tower_percent: i32,
    #[serde(default, deserialize_with = "parse_optional_amount")]
    tower_damage: Option<i32>,
    #[serde(default = "get_default_percent", deserialize_with = "parse_percent")]
    building_percent: i32,
}

impl Damage {
    /// Returns the damage dealt to a unit of kind `target_kind`. `level_percent` is the attacker's
    /// level multiplier.
    pub fn compute_amount(&self, target_kind: UnitKind, level_percent: u16) -> i32 {
        let amount =
            scale_by_percent(scale_by_percent(self.damage, level_percent), self.percent as u16);
        match (target_kind, self.tower_damage) {
            (UnitKind::Troop, _) => amount,
            (UnitKind::Building, _) => scale_by_percent(amount, self.building_percent as u16),
            (_, Some(tower_damage)) => scale_by_percent(tower_damage, level_percent),
            (_, None) => (amount as u64 * self.tower_percent as u64).div_ceil(100) as i32,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Heal {
    #[serde(deserialize_with = "parse_amount")]
    heal: i32,
    /// The hitpoints above which this heal cannot raise a unit, as a percentage of its maximum
    /// hitpoints.
    #[serde(default = "get_default_percent", deserialize_with = "parse_percent")]
    pub up_to_percent: i32,
    #[serde(default = "get_default_percent", deserialize_with = "parse_percent")]
    percent: i32,
}

impl Heal {
    pub fn compute_amount(&self, level_percent: u16) -> i32 {
        scale_by_percent(scale_by_percent(self.heal, level_percent), self.percent as u16)
    }
}

/// Removes a percentage of the target's maximum hitpoints, ignoring shield, armour and immunity.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Drain {
    #[serde(rename = "drain_percent", deserialize_with = "parse_percent")]
    pub percent: i32,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AddBuff {
    pub buff: Link<Buff>,
    #[serde(rename = "for_ms", deserialize_with = "parse_ticks")]
    pub ticks: u16,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Push {
    #[serde(rename = "push_tiles", deserialize_with = "parse_short_tiles")]
    pub length: i32,
    #[serde(default)]
    pub irresistible: bool,
    /// If true, the knockback starts immediately instead of being queued until the end of the tick.
    #[serde(default)]
    pub at_once: bool,
}

/// Pulls the target troop toward the effect's origin on the next tick, by `percent` percent of the
/// troop's speed.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pull {
    #[serde(rename = "pull_percent", deserialize_with = "parse_percent")]
    pub percent: i32,
}

/// A hook that pulls a target troop to the attacker, or the attacker to a target building. The
/// attacker's next hit is due on arrival.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HookPull {
    pub reel_in: HookPullParams,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HookPullParams {
    #[serde(rename = "tiles_per_second", deserialize_with = "parse_speed")]
    pub speed: i32,
    #[serde(rename = "self_tiles_per_second", deserialize_with = "parse_speed")]
    pub actor_speed: i32,
    #[serde(rename = "gap_tiles", deserialize_with = "parse_tiles")]
    pub gap: i32,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StartDash {
    pub dash: bool,
}

/// Pauses the unit's movement and attack for `ticks` ticks. The unit keeps its target and attack
/// progress.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hold {
    #[serde(rename = "hold_ms", deserialize_with = "parse_ticks")]
    pub ticks: u16,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spawn {
    #[serde(rename = "spawn")]
    pub unit: Link<UnitType>,
    #[serde(default = "get_default_count", deserialize_with = "parse_count")]
    pub count: i32,
    #[serde(default)]
    pub place: SpawnLayout,
    /// For `SpawnLayout::Formation`, the spacing of the spawned units, which defaults to their
    /// radius. For other layouts, their distance from the spawn point.
    #[serde(default, rename = "ring_tiles", deserialize_with = "parse_short_tiles")]
    pub ring_radius: i32,
    #[serde(default, deserialize_with = "parse_degrees")]
    pub turn_degrees: i32,
    #[serde(default, rename = "offsets_tiles")]
    pub offsets: Vec<Offset>,
    /// If true, the spawned units' offsets or ring angles apply as given in the right half of the
    /// arena, and are mirrored in the left half.
    #[serde(default)]
    pub mirrored: bool,
    /// If true, a unit may spawn in the river. Otherwise a ground unit is moved to land, unless a
    /// card play spawns it directly.
    #[serde(default)]
    pub on_water: bool,
    /// If true, a unit that spawns after the movement phase is updated on the same tick: collisions
    /// push it, and it can act.
    #[serde(default = "get_default_true")]
    pub starts_at_once: bool,
    /// The number of ticks before the first spawned unit starts to deploy.
    #[serde(default, rename = "wait_ms", deserialize_with = "parse_ticks")]
    pub wait_ticks: u16,
    /// The number of ticks between the deployment starts of consecutive units of one spawn.
    #[serde(default, rename = "stagger_ms", deserialize_with = "parse_ticks")]
    pub stagger_ticks: u16,
    #[serde(default, rename = "deploy_ms", deserialize_with = "parse_optional_ticks")]
    pub deploy_ticks: Option<u16>,
    /// The number of ticks for which enemies cannot target a new unit.
    #[serde(default, rename = "unseen_ms", deserialize_with = "parse_ticks")]
    pub untargetable_ticks: u16,
    /// The maximum number of ticks for which spawned units slide outward in `SpawnLayout::Burst`.
    #[serde(default, rename = "slide_ms", deserialize_with = "parse_optional_ticks")]
    pub slide_ticks: Option<u16>,
    /// If true, each spawned unit is a clone with one hitpoint.
    #[serde(default)]
    pub as_copy: bool,
}

impl Spawn {
    pub(in crate::rules) fn has_offset_per_member(&self) -> bool {
        self.place != SpawnLayout::Offsets || self.offsets.len() == self.count as usize
    }
}

/// Determines the positions of the units that a `spawn` effect creates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SpawnLayout {
    /// Places the spawned units in the game's standard formation for `count` units.
    #[default]
    Formation,
    /// Places each spawned unit at its entry of `offsets_tiles`, in the coordinate frame of its
    /// team.
    Offsets,
    /// Places the spawned units on a ring, with angles measured from the arena's x axis.
    Ring,
    /// Places the spawned units on a ring, with angles measured from the direction that their
    /// spawner faces.
    FacingRing,
    /// Slides the spawned units outward from the spawn point to a ring around it.
    Burst,
    /// Places each spawned unit at a random angle from the spawn point, and at a random distance
    /// from `ring_tiles` to `ring_tiles` plus one tile.
    Scattered,
    /// Places the spawned unit `ring_tiles` ahead of the spawn point. If that position is water,
    /// tries the side toward the nearer arena edge, and then behind.
    Beside,
    /// Places the spawned unit directly in front of its spawner, touching it.
    Front,
    /// Places each spawned unit toward the script's target, alternately to the left and to the
    /// right.
    TowardTarget,
    /// Attaches the spawned unit to its spawner, which carries it. The carried unit cannot be
    /// damaged.
    Riding,
}

/// Creates a copy of the target troop with one hitpoint. The original and the copy slide apart.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CopyUnit {
    pub copy: SeparationParams,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SeparationParams {
    #[serde(rename = "tiles_per_second", deserialize_with = "parse_speed")]
    pub speed: i32,
    #[serde(rename = "for_ms", deserialize_with = "parse_period_ticks")]
    pub ticks: u16,
}

/// Transforms the target into another unit type. The target keeps its current hitpoints.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Become {
    #[serde(rename = "become")]
    pub unit: Link<UnitType>,
    /// If true, the transformed unit gets the maximum hitpoints of its new unit type.
    #[serde(default)]
    pub renewed: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Launch {
    #[serde(rename = "launch")]
    pub projectile: Link<ProjectileType>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CreateArea {
    pub area: Link<AreaType>,
    /// The number of area effects to create.
    #[serde(default = "get_default_count", deserialize_with = "parse_count")]
    pub count: i32,
    /// The angle between adjacent area effects that are fired toward a target. They fan out
    /// alternately to the left and to the right.
    #[serde(default, deserialize_with = "parse_degrees")]
    pub fan_degrees: i32,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GrantElixir {
    #[serde(rename = "elixir_milli", deserialize_with = "parse_integer::<1, 10_000, _>")]
    pub elixir_milli: i32,
    pub side: Side,
}

/// Runs a nested script, so that several effects share one target filter or one delay.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RunScript {
    #[serde(rename = "do")]
    pub script: Script,
}

/// Removes a buff from the target, without running the buff's `on.end` script.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dispel {
    pub dispel: Link<Buff>,
}

/// Restores `percent` percent of the target's missing hitpoints.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RestoreMissingHp {
    #[serde(rename = "mend_percent", deserialize_with = "parse_integer::<0, 100, _>")]
    pub percent: i32,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GrantShield {
    #[serde(deserialize_with = "parse_amount")]
    pub shield: i32,
}

/// Adds `levels` to the target's level, and preserves the ratio of its hitpoints to its maximum
/// hitpoints.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChangeLevel {
    #[serde(deserialize_with = "parse_integer::<-15, 15, _>")]
    pub levels: i32,
}

/// Adds `tally` to the counter of the unit that runs the script, which script conditions can test.
/// The counter does not fall below 0, and is not raised above `up_to`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChangeCounter {
    #[serde(deserialize_with = "parse_integer::<-10_000, 10_000, _>")]
    pub tally: i32,
    pub up_to: Option<u16>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GrantInvisibility {
    #[serde(rename = "invisible_ms", deserialize_with = "parse_ticks")]
    pub ticks: u16,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GrantImmunity {
    #[serde(rename = "immune_ms", deserialize_with = "parse_ticks")]
    pub ticks: u16,
}

/// Forces the target to attack only the taunting unit for `ticks` ticks.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Taunt {
    #[serde(rename = "taunt_ms", deserialize_with = "parse_ticks")]
    pub ticks: u16,
}

/// Moves the target in a straight line, ignoring terrain and collisions.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Move {
    #[serde(rename = "move")]
    pub params: MoveParams,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MoveParams {
    #[serde(default)]
    pub to: Destination,
    /// An offset that is added to the move's destination, in the coordinate frame of the team that
    /// runs the script.
    #[serde(default, rename = "offset_tiles")]
    pub offset: Offset,
    /// If true, snaps the move's destination to the centre of its half-tile cell. On a cell
    /// boundary, selects the cell nearer to the lane.
    #[serde(default)]
    pub to_cell: bool,
    /// The maximum distance that a `move` effect moves the unit. 0 means no limit.
    #[serde(default, rename = "tiles", deserialize_with = "parse_tiles")]
    pub max_distance: i32,
    /// The distance moved per tick. 0 means that the unit is teleported.
    #[serde(default, rename = "tiles_per_second", deserialize_with = "parse_speed")]
    pub speed: i32,
    /// The duration of a `move` effect, in ticks. `None` means until the unit arrives.
    #[serde(default, rename = "for_ms", deserialize_with = "parse_optional_ticks")]
    pub ticks: Option<u16>,
    #[serde(default)]
    pub through: MotionLayer,
    /// The number of ticks that the unit spends deploying after a `move` effect ends.
    #[serde(default, rename = "deploy_ms", deserialize_with = "parse_ticks")]
    pub deploy_ticks: u16,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Destination {
    /// The destination is the moved unit's current position.
    #[default]
    Here,
    /// The destination is the effect's origin: the unit or area effect that runs the script or,
    /// with `at = "self"`, the script's target.
    Source,
    /// The destination is the moved unit's position, mirrored into the other lane.
    Opposite,
    /// The destination is the farther side edge of the arena, at the moved unit's y coordinate.
    Across,
    /// The destination is the nearest crown tower of the moved unit's own team.
    Home,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MotionLayer {
    #[default]
    Ground,
    Air,
    /// The unit moves underground, where no attack or area effect can hit it.
    Underground,
}

/// Holds the target troop, unable to act, inside the unit that runs the script, until either unit
/// dies.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Capture {
    pub capture: bool,
}
