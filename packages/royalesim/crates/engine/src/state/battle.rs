//! The complete state of one battle.

use serde::{Deserialize, Serialize};

use crate::rules::team::Team;
use crate::state::command::{AbilityActivation, AcceptedPlay};
use crate::state::effect_context::{DelayedStep, EffectContext};
use crate::state::obstacles::Obstacles;
use crate::{Area, Player, Projectile, Rules, Tower, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Won(Team),
    Draw,
}

/// An index into [`Battle::units`]. `Battle::remove_units` remaps every stored index.
pub type UnitIndex = u16;

/// The state of one battle.
///
/// Snapshots store these fields, and the fields of nested structs, by position. A new field must be
/// added last and have a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Battle {
    /// The current tick number, which is incremented at the end of each tick.
    pub tick: i32,
    pub outcome: Option<Outcome>,
    pub players: [Player; 2],
    /// The units in creation order, which is also the order in which they move.
    pub units: Vec<Unit>,
    pub projectiles: Vec<Projectile>,
    pub areas: Vec<Area>,
    pub(crate) accepted_plays: Vec<AcceptedPlay>,
    pub(crate) delayed_steps: Vec<DelayedStep>,
    pub(crate) obstacles: Obstacles,
    pub(crate) next_uid: i32,
    pub(crate) random: Random,
    pub(crate) activations: Vec<AbilityActivation>,
}

impl Battle {
    pub fn get_unit(&self, index: UnitIndex) -> &Unit {
        &self.units[usize::from(index)]
    }

    pub(crate) fn get_unit_mut(&mut self, index: UnitIndex) -> &mut Unit {
        &mut self.units[usize::from(index)]
    }

    /// Returns the context for running a script of the unit at `index`. That unit is the source,
    /// and both `origin` and `point` are its position.
    pub(crate) fn create_unit_context(&self, rules: &Rules, index: UnitIndex) -> EffectContext {
        let unit = self.get_unit(index);
        EffectContext {
            card: unit.card,
            form: unit.form,
            played_tick: unit.played_tick,
            damage_percent: rules.levels.get_damage_percent(&rules[unit.type_id], unit.level),
            actor: Some(index),
            is_from_copy: unit.is_copy,
            ..EffectContext::new(rules, unit.team, unit.level, unit.position, self.tick)
        }
    }

    /// Returns the crown tower `tower` of `team`, or `None` if the tower is destroyed.
    pub fn get_tower(&self, team: Team, tower: Tower) -> Option<&Unit> {
        self.players[team].towers[tower as usize].map(|index| self.get_unit(index))
    }

    /// Returns whether an enemy unit has captured `unit`.
    #[inline]
    pub fn is_captive(&self, unit: &Unit) -> bool {
        unit.mount.is_some_and(|mount| self.get_unit(mount).team != unit.team)
    }

    pub fn count_crowns(&self, team: Team) -> i32 {
        match self.players[team.get_enemy()].towers {
            [None, ..] => 3,
            towers => towers.iter().filter(|tower| tower.is_none()).count() as i32,
        }
    }

    /// Returns, for the low-x lane and the high-x lane, whether `team` has destroyed the enemy
    /// princess tower.
    pub fn get_open_lanes(&self, team: Team) -> [bool; 2] {
        [Tower::LowX, Tower::HighX].map(|lane| self.get_tower(team.get_enemy(), lane).is_none())
    }

    /// Removes the units at `removed_indices`, which must be sorted, and remaps every stored
    /// [`UnitIndex`]. A reference to a removed unit becomes `None`.
    pub(crate) fn remove_units(&mut self, removed_indices: &[UnitIndex]) {
        let remap_index = |old_index| {
            removed_indices
                .binary_search(&old_index)
                .err()
                .map(|removed_count| old_index - removed_count as UnitIndex)
        };
        let mut indices = 0..;
        self.units.retain(|_| indices.next().and_then(remap_index).is_some());
        let towers = self.players.iter_mut().flat_map(|player| &mut player.towers);
        let units = self
            .units
            .iter_mut()
            .flat_map(|unit| [&mut unit.target, &mut unit.abandoned_target, &mut unit.mount]);
        let projectiles = self.projectiles.iter_mut().map(|projectile| &mut projectile.context);
        let areas = self.areas.iter_mut().map(|area| &mut area.context);
        let delayed = self.delayed_steps.iter_mut().map(|delayed| &mut delayed.context);
        let contexts = projectiles
            .chain(areas)
            .chain(delayed)
            .flat_map(|context| [&mut context.actor, &mut context.target]);
        let owners = self.activations.iter_mut().map(|activation| &mut activation.owner);
        for reference in towers.chain(units).chain(contexts).chain(owners) {
            *reference = reference.and_then(remap_index);
        }
    }
}

/// A SplitMix64 generator. It is implemented here because stored battles depend on its exact output
/// sequence.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Random(pub u64);

impl Random {
    /// Returns a pseudorandom integer in `0..bound`.
    pub fn sample_below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mut mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        (1..items.len())
            .rev()
            .for_each(|last_index| items.swap(last_index, self.sample_below(last_index + 1)));
    }
}
