//! The state of a troop, building or crown tower in the arena.

use serde::{Deserialize, Serialize};

use crate::rules::geometry::DIRECTION_LENGTH;
use crate::rules::team::Tower;
use crate::rules::{Attack, CardId, Form, Id, MotionLayer, UnitType, scale_by_percent};
use crate::spatial::path::Path;
use crate::state::battle::UnitIndex;
use crate::state::buff::ActiveBuff;
use crate::state::motion::{KNOCKBACK_DECELERATION, Motion};
use crate::{Point, Rules, TICK_MS, Team};

/// The value of `Unit::charge` at which a unit is fully charged.
pub const FULL_CHARGE: i32 = 10_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unit {
    /// The unit's unique id, assigned in creation order and never reused.
    pub uid: i32,
    pub type_id: Id<UnitType>,
    pub team: Team,
    /// The card whose play created the unit. `None` for a crown tower.
    pub card: Option<CardId>,
    pub tower: Option<Tower>,
    pub level: u8,
    pub hp: i32,
    pub max_hp: i32,
    pub shield: i32,
    /// The unit's portion of the cost of its card, in thousandths of an elixir.
    pub elixir_value_milli: i32,

    pub position: Point,
    /// The unit's position before the latest movement phase.
    pub(crate) last_position: Point,
    pub facing: Point,
    pub motion: Motion,
    pub(crate) path: Path,
    /// The strength with which the unit steers around a unit or building ahead. The sign gives the
    /// side.
    pub(crate) steering: i32,
    pub(crate) stomp_ms: i32,
    pub(crate) charge: i32,
    /// The enemy princess tower in the lane where the unit was created.
    pub(crate) lane_tower: Tower,

    /// The remaining ticks before the unit starts to deploy. Members of a formation wait for
    /// different times.
    pub wait_ticks: u16,
    /// The remaining ticks of deployment, which are counted after `wait_ticks` reaches 0.
    pub deploy_ticks: u16,
    /// The number of ticks since the unit finished deploying.
    pub(crate) age_ticks: u16,

    pub target: Option<UnitIndex>,
    /// An enemy troop that the unit stopped chasing. The unit ignores that troop while the troop is
    /// too far away to chase.
    pub(crate) abandoned_target: Option<UnitIndex>,
    pub has_shot_at_target: bool,
    /// Whether the unit attacked a target beyond its range on the latest tick.
    pub(crate) fired_out_of_range: bool,
    /// The time spent in the current attack. A hit occurs at each multiple of `Attack::every_ms`.
    pub attack_progress_ms: i32,
    pub reload_ms: i32,
    /// The remaining ticks before the unit selects a new target after a kill.
    pub(crate) recovery_ticks: u8,

    pub buffs: Vec<ActiveBuff>,
    /// The latest tick on which the unit was stunned, or -1.
    pub last_stunned_tick: i32,
    /// For a building that is hidden underground, the number of ticks since it hid. Otherwise
    /// `None`.
    pub hidden_ticks: Option<u16>,
    /// The hitpoint loss from a limited lifetime that is not yet subtracted from `hp`, in
    /// hundredths of a hitpoint.
    pub(crate) decay_remainder: i32,
    pub(crate) timer_ms: i32,
    pub(crate) wave_firing_count: i32,
    pub(crate) timer_firing_count: u8,

    /// The unit that this unit rides, or the enemy that has captured this unit.
    pub mount: Option<UnitIndex>,
    pub is_copy: bool,
    /// The displacement that pull effects apply to the unit on the next tick.
    pub(crate) pull: Point,
    /// The number of hits that the unit has dealt. For a unit whose attack speeds up with
    /// consecutive hits, an interruption resets the count.
    pub(crate) hit_count: u16,
    /// The number of ticks that the unit has walked since its latest hit.
    pub(crate) walked_ticks: u8,
    /// The number of ticks that the unit has spent winding up its special attack.
    pub wind_up_ticks: u16,
    /// The remaining ticks for which the unit cannot move and its attack is paused.
    pub(crate) hold_ticks: u16,
    /// The remaining ticks for which enemies cannot target the unit.
    pub(crate) untargetable_ticks: u16,
    /// The remaining ticks before a normally invisible unit becomes invisible again.
    pub(crate) revealed_ticks: u16,
    /// The remaining ticks for which the unit is immune to damage, buffs, knockback and pulls.
    pub(crate) immune_ticks: u16,
    pub(crate) parry_cooldown_ticks: u16,
    pub(crate) has_passive_invisibility: bool,

    /// The version (base, evolution or hero) in which the unit's card was played.
    pub form: Form,
    /// The number of times that the unit's ability has been activated.
    pub(crate) activation_count: u8,
    /// The tick of the latest ability activation, or the creation tick before the first activation.
    pub(crate) activation_tick: i32,
    /// The tick of the card play that created the unit. All units from one play have the same
    /// value.
    pub(crate) played_tick: i32,
    /// A per-unit counter for card scripts: the `tally` effect changes it, and script conditions
    /// test it.
    pub script_counter: u16,
    /// The remaining ticks of the invisibility that an `invisible_ms` effect granted to the unit.
    pub(crate) invisible_ticks: u16,
    /// The remaining ticks for which a taunt forces the unit to keep its target.
    pub(crate) taunted_ticks: u16,
    pub(crate) is_intangible: bool,
    /// Whether the current target was too close for the special attack when the unit first checked.
    /// `None` before that check.
    pub(crate) skips_special: Option<bool>,
}

impl Unit {
    /// Creates a deployed unit with full hitpoints. `spawning::add_unit` assigns its unique id
    /// later.
    pub(crate) fn new(
        rules: &Rules,
        type_id: Id<UnitType>,
        team: Team,
        level: u8,
        position: Point,
    ) -> Self {
        let stats = &rules[type_id];
        let hp = rules.levels.get_hitpoints(stats, level);
        Self {
            uid: 0,
            type_id,
            team,
            card: None,
            tower: None,
            level,
            hp,
            max_hp: hp,
            shield: scale_by_percent(stats.shield, rules.levels.get_card_percent(level)),
            elixir_value_milli: 0,
            position,
            last_position: position,
            facing: Point::new(0, DIRECTION_LENGTH * team.get_forward_sign()),
            motion: Motion::Free,
            path: Path::default(),
            steering: 0,
            stomp_ms: 0,
            charge: 0,
            lane_tower: Tower::get_princess(position.is_in_left_half()),
            wait_ticks: 0,
            deploy_ticks: 0,
            age_ticks: 0,
            target: None,
            abandoned_target: None,
            has_shot_at_target: false,
            fired_out_of_range: false,
            attack_progress_ms: 0,
            reload_ms: stats
                .attack
                .as_ref()
                .filter(|attack| attack.starts_unloaded)
                .map_or(0, |attack| attack.load_ms),
            recovery_ticks: 0,
            buffs: Vec::new(),
            last_stunned_tick: -1,
            hidden_ticks: None,
            decay_remainder: 0,
            timer_ms: stats.timer.as_ref().map_or(0, |timer| timer.first_ms),
            wave_firing_count: 0,
            timer_firing_count: 0,
            mount: None,
            is_copy: false,
            pull: Point::ZERO,
            hit_count: 0,
            walked_ticks: 0,
            wind_up_ticks: 0,
            hold_ticks: 0,
            untargetable_ticks: 0,
            revealed_ticks: stats
                .fades
                .filter(|params| params.starts_visible)
                .map_or(0, |fades| fades.ticks),
            immune_ticks: 0,
            parry_cooldown_ticks: 0,
            has_passive_invisibility: stats.fades.is_some(),
            form: Form::Base,
            activation_count: 0,
            activation_tick: 0,
            played_tick: 0,
            script_counter: 0,
            invisible_ticks: 0,
            taunted_ticks: 0,
            is_intangible: stats.intangible,
            skips_special: None,
        }
    }

    pub fn is_waiting(&self) -> bool {
        self.wait_ticks > 0
    }

    pub fn is_deployed(&self) -> bool {
        self.wait_ticks == 0 && self.deploy_ticks == 0
    }

    pub fn is_charged(&self) -> bool {
        self.charge >= FULL_CHARGE
    }

    pub fn is_in_knockback(&self) -> bool {
        matches!(self.motion, Motion::Slide { .. })
    }

    /// Returns the remaining ticks of the unit's knockback, or 0 if there is no knockback.
    pub fn get_knockback_ticks(&self) -> i32 {
        match self.motion {
            Motion::Slide { speed, .. } => speed / KNOCKBACK_DECELERATION + 1,
            _ => 0,
        }
    }

    /// Returns whether the unit is stationary because of an attack, a special attack's wind-up, a
    /// `hold_ms` effect or the delay after a kill.
    pub fn is_attacking(&self) -> bool {
        self.attack_progress_ms > 0
            || self.recovery_ticks > 0
            || self.wind_up_ticks > 0
            || self.hold_ticks > 0
    }

    pub(crate) fn is_approaching(&self) -> bool {
        self.attack_progress_ms == 0 && self.walked_ticks > 0
    }

    /// Returns whether the current attack cycle completes even if the target leaves the attack
    /// range.
    pub(crate) fn is_attack_committed(&self, attack: &Attack) -> bool {
        self.attack_progress_ms > 0 && self.attack_progress_ms % attack.every_ms > TICK_MS
    }

    #[inline(always)]
    pub fn is_airborne(&self, rules: &Rules) -> bool {
        let is_grounded = || self.buffs.iter().any(|active| rules[active.buff].grounds);
        rules[self.type_id].is_flying() && !is_grounded()
            || matches!(
                self.motion,
                Motion::Leap | Motion::Carried { through: MotionLayer::Air, .. }
            )
    }

    /// Returns whether a building has been underground for longer than `exposed_ticks`. From that
    /// time, only effects whose target filter sets `hidden` can hit it.
    pub(crate) fn is_fully_hidden(&self, rules: &Rules) -> bool {
        self.hidden_ticks.is_some_and(|ticks| {
            rules[self.type_id].hides.is_some_and(|hides| ticks > hides.exposed_ticks)
        })
    }

    pub fn is_underground(&self) -> bool {
        matches!(
            self.motion,
            Motion::Tunnel { .. } | Motion::Carried { through: MotionLayer::Underground, .. }
        )
    }

    pub fn is_invisible(&self) -> bool {
        self.has_passive_invisibility && self.revealed_ticks == 0 || self.invisible_ticks > 0
    }

    /// Returns whether attacks and area effects can hit the unit.
    pub(crate) fn is_interactable(&self) -> bool {
        self.hp > 0
            && !self.is_waiting()
            && !self.is_underground()
            && self.mount.is_none()
            && !self.is_intangible
    }

    pub(crate) fn is_targetable(&self) -> bool {
        self.is_interactable()
            && self.hidden_ticks.is_none()
            && self.untargetable_ticks == 0
            && !self.is_invisible()
    }

    /// Returns whether the unit pushes other units and makes them steer around it.
    pub(crate) fn is_collider(&self) -> bool {
        matches!(self.motion, Motion::Free | Motion::Slide { .. } | Motion::Glide { .. })
            && !self.is_intangible
    }

    pub(crate) fn is_deploying_unloaded(&self, rules: &Rules) -> bool {
        self.deploy_ticks > 0
            && rules[self.type_id].attack.as_ref().is_some_and(|attack| attack.starts_unloaded)
    }
}
