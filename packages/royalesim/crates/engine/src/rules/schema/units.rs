//! Schema of `[unit.*]` entries: the stats, attack, passive abilities and triggers of a troop,
//! building or tower.

use serde::Deserialize;

use crate::TILE;
use crate::rules::loader::deserializers::*;
use crate::rules::{Id, Script, Selector};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UnitType {
    #[serde(default)]
    pub kind: UnitKind,
    #[serde(deserialize_with = "parse_amount")]
    pub hitpoints: i32,
    #[serde(default, deserialize_with = "parse_amount")]
    pub shield: i32,
    #[serde(rename = "radius_tiles", deserialize_with = "parse_short_tiles")]
    pub radius: i32,
    /// The unit's mass in collisions. If the data file omits `mass`, it is computed from `radius`.
    #[serde(default, deserialize_with = "parse_integer::<1, 20, _>")]
    pub mass: i32,
    /// The distance that the unit moves per tick. For a unit that pauses between strides (`stomp`),
    /// this is the speed during a stride, which is higher than the average speed in the data file.
    #[serde(default, rename = "tiles_per_second", deserialize_with = "parse_speed")]
    pub speed: i32,
    #[serde(default)]
    pub moves: MovementMode,
    #[serde(
        default = "get_one_second_ticks",
        rename = "deploy_ms",
        deserialize_with = "parse_ticks"
    )]
    pub deploy_ticks: u16,
    #[serde(default, deserialize_with = "parse_period_ms")]
    pub lasts_ms: i32,
    #[serde(default)]
    pub resists_push: bool,
    /// If true, the unit's death triggers neither the `on.death` scripts of its buffs nor the
    /// `on.witness` scripts of other units.
    #[serde(default)]
    pub resists_curses: bool,
    /// If true, the unit cannot be hit or targeted, and has no collisions.
    #[serde(default)]
    pub intangible: bool,
    /// If true, other units steer around this unit and do not push it.
    #[serde(default)]
    pub unjostled: bool,
    /// If true, damage cannot reduce the unit below one hitpoint.
    #[serde(default)]
    pub unkillable: bool,
    /// If true, the unit reflects enemy projectiles that land on it.
    #[serde(default)]
    pub reflects: bool,
    pub armour: Option<Armour>,
    #[serde(default)]
    pub copies: CopyMode,
    /// The unit type that cloning this unit creates, if this unit is an evolution or a hero, or has
    /// used its ability.
    #[serde(skip)]
    pub copy_type: Id<UnitType>,
    /// If true, a tower's damage scales with the `card` level table instead of the `tower` table.
    #[serde(default)]
    pub hits_as_card: bool,
    pub attack: Option<Attack>,
    pub stomp: Option<Stomp>,
    pub charge: Option<Charge>,
    pub hides: Option<HidingParams>,
    pub fades: Option<InvisibilityParams>,
    pub tunnels: Option<TunnelParams>,
    pub special: Option<SpecialAttack>,
    pub dash: Option<Dash>,
    pub parry: Option<Parry>,
    pub timer: Option<Timer>,
    #[serde(default)]
    pub on: UnitTriggers,
}

impl UnitType {
    pub fn is_troop(&self) -> bool {
        self.kind == UnitKind::Troop
    }

    pub fn is_flying(&self) -> bool {
        matches!(self.moves, MovementMode::Flying | MovementMode::Drifting)
    }

    pub fn is_blocked_by_water(&self) -> bool {
        matches!(self.moves, MovementMode::Walking | MovementMode::Jumping | MovementMode::Never)
    }

    /// Returns the side length, in tiles, of the square that a building or tower occupies.
    pub fn get_footprint_tiles(&self) -> i32 {
        (2 * self.radius + TILE - 1) / TILE + 1
    }

    /// Fills in the unit stats that are derived from other fields: the default `mass`, the `speed`
    /// during a stride, and `attack.shoots`.
    pub(in crate::rules) fn compute_derived_stats(&mut self) {
        if self.mass == 0 {
            self.mass = (self.radius * self.radius / 250 * self.radius / 62_500).clamp(1, 20);
        }
        if let Some(Stomp { stride_ms, pause_ms }) = self.stomp {
            self.speed = self.speed * (stride_ms + pause_ms) / stride_ms;
        }
        if let Some(attack) = &mut self.attack {
            attack.shoots |= self.on.attack.iter().any(crate::rules::Step::launches_projectile);
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UnitKind {
    #[default]
    Troop,
    Building,
    KingTower,
    PrincessTower,
}

impl UnitKind {
    pub fn is_tower(self) -> bool {
        matches!(self, Self::KingTower | Self::PrincessTower)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MovementMode {
    #[default]
    Walking,
    /// The unit walks, and jumps across the river.
    Jumping,
    /// The unit walks, and can move over water.
    Hovering,
    Flying,
    /// The unit flies straight toward the centre of its target, without a path.
    Drifting,
    /// The unit is stationary. Collisions and knockback do not move it, but pull effects do.
    Never,
}

/// Determines the unit type that a `copy` effect creates from this unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CopyMode {
    /// Cloning an evolved or hero unit creates the base unit type, at the root of its `extends`
    /// chain.
    #[default]
    Plain,
    Itself,
    Never,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attack {
    #[serde(deserialize_with = "parse_period_ms")]
    pub every_ms: i32,
    /// The part of the attack cycle that a unit completes in advance while it is not attacking.
    #[serde(deserialize_with = "parse_ms")]
    pub load_ms: i32,
    #[serde(rename = "range_tiles", deserialize_with = "parse_tiles")]
    pub range: i32,
    #[serde(rename = "sight_tiles", deserialize_with = "parse_tiles")]
    pub sight: i32,
    pub targets: Targets,
    /// The reduction of the sight range along the x axis, for detecting buildings other than crown
    /// towers.
    #[serde(default, rename = "side_trim_tiles", deserialize_with = "parse_tiles")]
    pub side_trim: i32,
    /// If true, the unit selects a new target immediately after a kill, without the usual delay.
    #[serde(default)]
    pub quick_recovery: bool,
    /// If true, a stun or a change of target resets the attack progress.
    #[serde(default)]
    pub beam: bool,
    /// If true, the unit approaches its target by an extra distance of its own radius before it
    /// attacks.
    #[serde(default)]
    pub closes_in: bool,
    /// If true, the unit must wait the full `load_ms` after deployment and after each stun.
    #[serde(default)]
    pub starts_unloaded: bool,
    #[serde(default, rename = "min_range_tiles", deserialize_with = "parse_tiles")]
    pub min_range: i32,
    /// If true, the unit prefers targets that are not slowed, and switches away from a target that
    /// becomes slowed.
    #[serde(default)]
    pub prefers_unslowed: bool,
    /// The attack speed after given numbers of consecutive hits. Walking or a stun resets the hit
    /// count.
    #[serde(default)]
    pub streak: Vec<Streak>,
    /// If true, the unit counts as ranged when it decides whether to keep a target or to skip one
    /// that is about to die. Set automatically if `on.attack` launches a projectile.
    #[serde(default)]
    pub shoots: bool,
    /// An ammunition limit: the unit cannot attack while the counter that its `tally` effects
    /// change is at least this value.
    pub rounds: Option<u16>,
    pub long_shot: Option<LongShot>,
}

/// Lets a unit run its `on.long_shot` script on a target beyond its attack range, while the counter
/// that its `tally` effects change is less than `rounds`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LongShot {
    pub rounds: u16,
    /// The minimum edge-to-edge distance from the unit to the target of a long-range shot.
    /// `max_distance` is also edge to edge.
    #[serde(rename = "from_tiles", deserialize_with = "parse_tiles")]
    pub min_distance: i32,
    #[serde(rename = "to_tiles", deserialize_with = "parse_tiles")]
    pub max_distance: i32,
    /// If positive, the unit also searches beyond its sight range, for enemies other than towers
    /// that are ahead and within this distance on the x axis.
    #[serde(default, rename = "lane_tiles", deserialize_with = "parse_tiles")]
    pub lane_half_width: i32,
}

/// Reduces all damage that the unit takes to `damage_percent` percent.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Armour {
    #[serde(deserialize_with = "parse_integer::<0, 100, _>")]
    pub damage_percent: i32,
    /// If true, the armour is inactive from the unit's first hit until the unit stops attacking.
    #[serde(default)]
    pub drops_to_attack: bool,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Streak {
    pub hits: u16,
    #[serde(deserialize_with = "parse_percent")]
    pub percent: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Targets {
    Ground,
    All,
    Buildings,
    Troops,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stomp {
    #[serde(deserialize_with = "parse_integer::<50, 10_000, _>")]
    pub stride_ms: i32,
    #[serde(deserialize_with = "parse_integer::<0, 1000, _>")]
    pub pause_ms: i32,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Charge {
    #[serde(rename = "after_tiles", deserialize_with = "parse_short_tiles")]
    pub charge_distance: i32,
    #[serde(deserialize_with = "parse_percent")]
    pub speed_percent: i32,
    #[serde(default)]
    pub survives_hit: bool,
}

/// Makes a building hide underground, where it is untargetable, while it has no target.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HidingParams {
    /// The number of ticks for which the building can still be hit after it hides.
    #[serde(rename = "exposed_ms", deserialize_with = "parse_ticks")]
    pub exposed_ticks: u16,
}

/// Makes a unit invisible, except for `ticks` ticks after each of its hits.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InvisibilityParams {
    #[serde(default)]
    pub starts_visible: bool,
    #[serde(rename = "after_ms", deserialize_with = "parse_ticks")]
    pub ticks: u16,
}

/// Makes a unit travel underground from its king tower to the position at which it is played.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TunnelParams {
    #[serde(rename = "tiles_per_second", deserialize_with = "parse_speed")]
    pub speed: i32,
}

/// When the target is between `min_distance` and `max_distance`, the unit stops, winds up for
/// `wind_up_ticks`, and runs `on.special`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SpecialAttack {
    /// The minimum distance for the special attack, from the unit's centre to the target's edge.
    /// `max_distance` is also centre to edge.
    #[serde(rename = "from_tiles", deserialize_with = "parse_tiles")]
    pub min_distance: i32,
    #[serde(rename = "to_tiles", deserialize_with = "parse_tiles")]
    pub max_distance: i32,
    #[serde(rename = "wind_up_ms", deserialize_with = "parse_period_ticks")]
    pub wind_up_ticks: u16,
}

/// The speed and timing of a unit's dash, which a `dash` effect starts. The unit's `on.dash` script
/// runs when the dash ends.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dash {
    #[serde(rename = "tiles_per_second", deserialize_with = "parse_speed")]
    pub speed: i32,
    /// If true, the dash ends at the target's position instead of next to the target.
    #[serde(default)]
    pub onto_target: bool,
    /// The fixed duration of the dash. If `None`, the dash ends when the target is in range.
    #[serde(default, rename = "lands_after_ms", deserialize_with = "parse_optional_ticks")]
    pub flight_ticks: Option<u16>,
    #[serde(default, rename = "rest_ms", deserialize_with = "parse_ticks")]
    pub rest_ticks: u16,
    /// If positive, the unit is immune to damage during the dash and for this many ticks afterward.
    #[serde(default, rename = "immune_ms", deserialize_with = "parse_ticks")]
    pub immune_ticks: u16,
}

/// Lets a unit block a direct hit from a ground unit, and run `on.parry` with `returns_percent`
/// percent of the blocked damage as bonus damage.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parry {
    #[serde(rename = "every_ms", deserialize_with = "parse_period_ticks")]
    pub cooldown_ticks: u16,
    #[serde(deserialize_with = "parse_percent")]
    pub returns_percent: i32,
}

/// Runs a unit's `on.timer` script in waves: `per_wave` times at intervals of `gap_ms`, with
/// `pause_ms` between waves.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Timer {
    #[serde(default, deserialize_with = "parse_ms")]
    pub first_ms: i32,
    #[serde(default = "get_default_count", deserialize_with = "parse_integer::<1, 32, _>")]
    pub per_wave: i32,
    #[serde(default, deserialize_with = "parse_ms")]
    pub gap_ms: i32,
    #[serde(deserialize_with = "parse_period_ms")]
    pub pause_ms: i32,
    /// If set, the unit's `on.timer` script waits until some unit passes this filter. That unit
    /// becomes the script's target.
    pub waits_for: Option<Selector>,
    /// If true, the unit's `on.timer` script waits while the unit's team has the maximum elixir.
    #[serde(default)]
    pub waits_for_room: bool,
    /// If true, the countdown to the unit's `on.timer` script restarts from `pause_ms` on every
    /// tick on which the unit attacks.
    #[serde(default)]
    pub rests_to_run: bool,
    pub tended: Option<TowerRateParams>,
}

/// Makes a unit's timer run only while its team has a princess tower. The timer's speed is
/// `percent` percent, plus `idle_tower_percent` for each princess tower that is not attacking.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TowerRateParams {
    #[serde(deserialize_with = "parse_percent")]
    pub percent: i32,
    #[serde(deserialize_with = "parse_percent")]
    pub idle_tower_percent: i32,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct UnitTriggers {
    /// The script that runs when the unit spawns or, for a tunnelling unit, surfaces.
    pub arrive: Script,
    pub attack: Script,
    pub long_shot: Script,
    pub special: Script,
    pub dash: Script,
    pub timer: Script,
    /// The script that runs after a hit reduces the unit's hitpoints. Its target is the attacker,
    /// if any.
    pub hurt: Script,
    pub parry: Script,
    /// The script that runs when the player activates the unit's champion or hero ability.
    pub press: Script,
    pub shield_break: Script,
    /// The script that runs when a building that was hidden underground surfaces.
    pub rise: Script,
    /// The script that runs when the unit's hit kills another unit. Its target is the killed unit.
    pub kill: Script,
    /// The script that runs when any other troop dies, unless that troop is a clone.
    pub witness: Script,
    pub death: Script,
}

impl UnitTriggers {
    pub(in crate::rules) fn get_scripts_mut(&mut self) -> Vec<(&'static str, &mut Script)> {
        vec![
            ("on.arrive", &mut self.arrive),
            ("on.attack", &mut self.attack),
            ("on.special", &mut self.special),
            ("on.dash", &mut self.dash),
            ("on.timer", &mut self.timer),
            ("on.hurt", &mut self.hurt),
            ("on.parry", &mut self.parry),
            ("on.press", &mut self.press),
            ("on.long_shot", &mut self.long_shot),
            ("on.shield_break", &mut self.shield_break),
            ("on.rise", &mut self.rise),
            ("on.kill", &mut self.kill),
            ("on.witness", &mut self.witness),
            ("on.death", &mut self.death),
        ]
    }
}
