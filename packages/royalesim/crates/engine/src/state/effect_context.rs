//! The source and target of an effect in a card's script, and effects that are scheduled for a
//! later tick.

use serde::{Deserialize, Serialize};

use crate::rules::{Anchor, CardId, Form, Id, Step};
use crate::state::battle::UnitIndex;
use crate::{Battle, Point, Rules, Team};

/// The kind of object that causes a script effect. Snapshots store the variant names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EffectSource {
    /// The effect comes from a card's `play` script, on the tick on which the card is played.
    Play,
    /// The effect comes from a projectile, area effect, buff or scheduled effect that a card play
    /// created, rather than a unit.
    Spell,
    /// The effect comes directly from a unit, as in a melee attack.
    Unit,
    /// The effect comes from a projectile, area effect or buff that a unit created.
    Shot,
}

/// The source and the target of an effect. `origin` and `actor` are the source position and unit;
/// `point` and `target` are the target position and unit.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct EffectContext {
    pub team: Team,
    pub card: Option<CardId>,
    pub level: u8,
    /// The damage multiplier for `level`, in percent.
    pub damage_percent: u16,
    pub source: EffectSource,
    pub origin: Point,
    pub point: Point,
    pub actor: Option<UnitIndex>,
    pub target: Option<UnitIndex>,
    /// The tick on which the card play or unit action behind this effect started. It distinguishes
    /// two casts of the same spell.
    pub start_tick: i32,
    /// Extra damage that is added to the first `damage` effect of the running script.
    pub bonus_damage: i32,
    /// In an area effect's script, the number of units that the effect covers. In a buff's script,
    /// the number of times that the buff was applied.
    pub victim_count: u16,
    /// Whether the effect comes from a cloned unit. Units that a clone's effects spawn are clones
    /// too.
    pub is_from_copy: bool,
    /// The version (base, evolution or hero) in which `card` was played.
    pub form: Form,
    /// The tick on which `card` was played.
    pub played_tick: i32,
}

impl EffectContext {
    pub fn new(rules: &Rules, team: Team, level: u8, position: Point, tick: i32) -> Self {
        Self {
            team,
            card: None,
            level,
            damage_percent: rules.levels.get_card_percent(level),
            source: EffectSource::Unit,
            origin: position,
            point: position,
            actor: None,
            target: None,
            start_tick: tick,
            bonus_damage: 0,
            victim_count: 0,
            is_from_copy: false,
            form: Form::Base,
            played_tick: tick,
        }
    }

    pub fn get_anchor_point(&self, anchor: Anchor) -> Point {
        if anchor == Anchor::Own { self.origin } else { self.point }
    }

    pub fn get_anchor_unit(&self, anchor: Anchor) -> Option<UnitIndex> {
        if anchor == Anchor::Own { self.actor } else { self.target }
    }

    pub fn is_spell(&self) -> bool {
        matches!(self.source, EffectSource::Play | EffectSource::Spell)
    }

    /// Returns this context with its source marked as indirect, for use by a projectile, area
    /// effect, buff or scheduled effect.
    pub fn to_indirect(self) -> Self {
        Self {
            source: if self.is_spell() { EffectSource::Spell } else { EffectSource::Shot },
            ..self
        }
    }

    pub fn with_target(self, battle: &Battle, target: UnitIndex) -> Self {
        Self { point: battle.get_unit(target).position, target: Some(target), ..self }
    }
}

/// One effect of a card's script that is scheduled to run on `due_tick`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DelayedStep {
    pub due_tick: i32,
    pub step: Id<Step>,
    pub context: EffectContext,
    /// If true, the scheduled effect is cancelled when its source unit, `context.actor`, dies
    /// before `due_tick`.
    pub needs_actor: bool,
}
