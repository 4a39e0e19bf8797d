//! Activates the abilities of champions and heroes.

use crate::commands::elixir;
use crate::rules::{Ability, CardId, Form};
use crate::script::interpreter;
use crate::state::battle::UnitIndex;
use crate::state::command::AbilityActivation;
use crate::state::effect_context::EffectContext;
use crate::state::player::DeckSlot;
use crate::{Battle, ELIXIR, ElixirEvent, Rules, Scratch, Status, Team, Unit};

/// The current state of one of a player's abilities.
#[derive(Clone, Copy, Debug)]
pub struct AbilityState {
    pub card: CardId,
    pub cost: i32,
    /// The unit that would use the ability: the team's newest unit of `card` that has an ability.
    pub owner: Option<UnitIndex>,
    pub is_spent: bool,
    pub cooldown_ticks: i32,
}

impl AbilityState {
    /// Returns the unit that would use the ability if the ability is ready, or else the rejection
    /// status. Does not check the elixir or the match clock.
    pub fn get_ready_owner(&self) -> Result<UnitIndex, Status> {
        match self.owner {
            None => Err(Status::NoHero),
            _ if self.is_spent => Err(Status::AbilitySpent),
            _ if self.cooldown_ticks > 0 => Err(Status::AbilityNotReady),
            Some(owner) => Ok(owner),
        }
    }
}

/// Returns the deck slots that have an ability: heroes first, then champions.
pub fn find_ability_slots(rules: &Rules, deck: &[CardId], forms: &[Form]) -> Vec<DeckSlot> {
    let has_ability = |&slot: &usize| rules[deck[slot]].get_ability(forms[slot]).is_some();
    let mut slots: Vec<_> =
        (0..deck.len()).filter(has_ability).map(|slot| slot as DeckSlot).collect();
    slots.sort_by_key(|&slot| forms[usize::from(slot)] != Form::Hero);
    slots
}

impl Unit {
    fn get_ability<'a>(&self, rules: &'a Rules) -> Option<&'a Ability> {
        rules[self.card?].get_ability(self.form)
    }

    fn has_ability(&self, rules: &Rules) -> bool {
        !rules[self.type_id].on.press.is_empty() && !self.is_copy
    }

    /// Returns whether the unit has an ability with at least one unused charge.
    pub fn has_ability_charge(&self, rules: &Rules) -> bool {
        self.has_ability(rules)
            && self
                .get_ability(rules)
                .is_some_and(|ability| i32::from(self.activation_count) < ability.charges)
    }

    /// Returns the number of ticks after `tick` for which the unit's latest ability activation
    /// stays active.
    pub fn get_active_ability_ticks(&self, rules: &Rules, tick: i32) -> i32 {
        let get_duration =
            |ability: &Ability| i32::from(ability.active_ticks.max(ability.cast_ticks));
        let ability = (self.activation_count > 0).then(|| self.get_ability(rules)).flatten();
        ability.map_or(0, |ability| (self.activation_tick + get_duration(ability) - tick).max(0))
    }
}

impl Battle {
    /// Returns the state of ability `ability_index` of `team`, or `None` if the deck has no such
    /// ability.
    pub fn get_ability_state(
        &self,
        rules: &Rules,
        team: Team,
        ability_index: usize,
    ) -> Option<AbilityState> {
        let player = &self.players[team];
        let slot = usize::from(*player.ability_slots.get(ability_index)?);
        let (card, form) = (player.deck[slot], player.forms[slot]);
        let ability = rules[card].get_ability(form)?;
        let is_owner =
            |unit: &Unit| unit.team == team && unit.card == Some(card) && unit.has_ability(rules);
        let owner = self.units.iter().rposition(is_owner);
        let unit = owner.map(|index| &self.units[index]);
        let is_spent = unit.is_some_and(|unit| i32::from(unit.activation_count) >= ability.charges);
        let get_ready_tick = |unit: &Unit| {
            let wait_ticks = if unit.activation_count == 0 {
                ability.first_ticks
            } else {
                ability.cooldown_ticks
            };
            unit.activation_tick + i32::from(wait_ticks)
        };
        let unspent_owner = unit.filter(|_| !is_spent);
        Some(AbilityState {
            card,
            cost: ability.elixir,
            owner: owner.map(|index| index as UnitIndex),
            is_spent,
            cooldown_ticks: unspent_owner
                .map_or(0, |unit| (get_ready_tick(unit) - self.tick).max(0)),
        })
    }

    pub(crate) fn queue_activation(&mut self, owner: UnitIndex, cost: i32) {
        let tick = self.tick;
        let unit = self.get_unit_mut(owner);
        (unit.activation_count, unit.activation_tick) =
            (unit.activation_count.saturating_add(1), tick);
        let team = unit.team;
        self.players[team].elixir -= cost * ELIXIR;
        self.activations.push(AbilityActivation {
            team,
            owner: Some(owner),
            cost,
            is_event_emitted: false,
        });
    }
}

/// Starts each queued ability activation whose hero or champion can act, and refunds the elixir of
/// each activation whose hero or champion has died.
pub fn start_ready_abilities(battle: &mut Battle, rules: &Rules, scratch: &mut Scratch) {
    let mut index = 0;
    while let Some(activation) = battle.activations.get_mut(index) {
        let AbilityActivation { team, owner, cost, is_event_emitted } = *activation;
        activation.is_event_emitted = true;
        if !is_event_emitted {
            let elixir_milli = -1000 * cost;
            scratch.elixir_events.push(ElixirEvent::without_card(battle.tick, team, elixir_milli));
        }
        let context = owner.and_then(|owner| get_activation_context(battle, rules, owner));
        if owner.is_some() && context.is_none() {
            index += 1;
            continue;
        }
        battle.activations.remove(index);
        match owner.zip(context) {
            Some((owner, context)) => start_ability(battle, rules, scratch, owner, context),
            None => elixir::grant_elixir(battle, scratch, team, 1000 * cost),
        }
    }
}

/// Returns the context for the ability script of the hero or champion `owner`, or `None` if that
/// unit cannot act yet or has no required target.
fn get_activation_context(
    battle: &Battle,
    rules: &Rules,
    owner: UnitIndex,
) -> Option<EffectContext> {
    let (unit, context) = (
        battle.get_unit(owner),
        battle.create_unit_context(rules, owner).with_target(battle, owner),
    );
    if !unit.is_deployed() || unit.is_stunned(rules) || battle.is_captive(unit) {
        return None;
    }
    let waits_for = unit.get_ability(rules).and_then(|ability| ability.waits_for.as_ref());
    waits_for.map_or(Some(context), |selector| selector.target_first_match(battle, rules, context))
}

fn start_ability(
    battle: &mut Battle,
    rules: &Rules,
    scratch: &mut Scratch,
    owner: UnitIndex,
    context: EffectContext,
) {
    let unit = &mut battle.units[usize::from(owner)];
    unit.activation_tick = battle.tick;
    unit.path.clear();
    if let Some(ability) = unit.get_ability(rules).filter(|ability| ability.cast_ticks > 0) {
        // The unit stands still while it casts its ability. `recovery_ticks = 1` prevents the unit
        // from moving on the last tick of the cast.
        (unit.hold_ticks, unit.recovery_ticks) = (ability.cast_ticks, 1);
        unit.attack_progress_ms = if ability.keeps_swing { unit.attack_progress_ms } else { 0 };
    }
    interpreter::run_script(&rules[unit.type_id].on.press, context, battle, rules, scratch);
}
