//! The elixir, deck, hand and card queue of one team.

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use crate::rules::{CardId, Form, Id, MAX_LEVEL, Period, Placement, TowerTroop, UnitType};
use crate::state::battle::UnitIndex;
use crate::state::command::PendingCommand;
use crate::{Rules, Status, TICK_MS, Tower};

pub const HAND_SIZE: usize = 4;
pub const DECK_SIZE: usize = 8;
/// The maximum number of abilities in a deck. A command with `hand_slot` equal to `HAND_SIZE + i`
/// activates ability `i`.
pub const MAX_ABILITIES: usize = 3;
/// One elixir, in the units of [`Player::elixir`].
pub const ELIXIR: i32 = 10_000;
pub const MAX_ELIXIR: i32 = 10 * ELIXIR;

/// An index into [`Player::deck`].
pub type DeckSlot = u8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Player {
    pub deck: [CardId; DECK_SIZE],
    pub levels: [u8; DECK_SIZE],
    pub tower_level: u8,
    pub elixir: i32,
    pub(crate) hand: [Option<DeckSlot>; HAND_SIZE],
    pub(crate) queue: ArrayVec<DeckSlot, DECK_SIZE>,
    /// The time until an empty hand slot can be refilled, in milliseconds.
    pub(crate) refill_ms: i32,
    /// The unit index of each crown tower, indexed by [`Tower`]. A destroyed tower is `None`.
    pub(crate) towers: [Option<UnitIndex>; 3],
    pub(crate) king_activation_tick: Option<i32>,
    /// The player's latest card play other than Mirror, which is the play that Mirror repeats.
    pub last_play: Option<ResolvedPlay>,
    pub(crate) last_command_tick: i32,
    pub command_delay: u16,
    pub pending_commands: Vec<PendingCommand>,
    pub forms: [Form; DECK_SIZE],
    /// For each deck slot with an evolution, the number of unevolved plays since the last evolved
    /// play.
    pub evolution_charges: [u8; DECK_SIZE],
    pub tower_troop: Id<TowerTroop>,
    /// The deck slots that have an ability: heroes first, then champions.
    pub(crate) ability_slots: ArrayVec<DeckSlot, MAX_ABILITIES>,
}

/// The card, level, version (base, evolution or hero) and elixir cost that result from playing a
/// hand slot.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ResolvedPlay {
    pub card: CardId,
    pub level: u8,
    pub cost: i32,
    /// Whether the card's cheaper `lesser` variant is played, because the player cannot pay the
    /// full cost.
    pub is_lesser: bool,
    pub form: Form,
}

impl Player {
    pub fn get_hand(&self) -> [Option<CardId>; HAND_SIZE] {
        self.hand.map(|entry| entry.map(|slot| self.deck[usize::from(slot)]))
    }

    pub fn get_next_card(&self) -> CardId {
        self.deck[usize::from(self.queue[0])]
    }

    /// Returns the version (base, evolution or hero) that the card in deck slot `slot` has on its
    /// next play.
    pub fn get_next_form(&self, rules: &Rules, slot: usize) -> Form {
        let get_cycles =
            || rules[self.deck[slot]].evolution.as_ref().map_or(i32::MAX, |e| e.cycles);
        match self.forms[slot] {
            Form::Evolution if i32::from(self.evolution_charges[slot]) < get_cycles() => Form::Base,
            form => form,
        }
    }

    pub fn get_tower_type(&self, rules: &Rules, tower: Tower) -> Id<UnitType> {
        let troop = &rules[self.tower_troop];
        if tower == Tower::King { troop.king.id } else { troop.princess.id }
    }

    /// Returns the maximum hitpoints of `tower`, even if the tower is destroyed.
    pub fn get_tower_max_hp(&self, rules: &Rules, tower: Tower) -> i32 {
        rules.levels.get_hitpoints(&rules[self.get_tower_type(rules, tower)], self.tower_level)
    }

    pub fn has_pending_command(&self, hand_slot: usize) -> bool {
        self.pending_commands.iter().any(|command| usize::from(command.hand_slot) == hand_slot)
    }

    /// Returns the player's elixir minus the cost of all pending commands.
    pub fn get_available_elixir(&self) -> i32 {
        self.elixir - self.pending_commands.iter().map(|command| command.cost * ELIXIR).sum::<i32>()
    }

    /// Returns the card, level and cost of playing `hand_slot`, or an error status if the slot is
    /// empty or Mirror has no play to repeat.
    #[inline]
    pub fn resolve_play(&self, rules: &Rules, hand_slot: usize) -> Result<ResolvedPlay, Status> {
        let slot = usize::from(self.hand[hand_slot].ok_or(Status::EmptySlot)?);
        let (card, level) = (self.deck[slot], self.levels[slot]);
        let card_cost = rules[card].elixir;
        if rules[card].get_placement() == Placement::Mirror {
            let last_play = self.last_play.ok_or(Status::NothingToMirror)?;
            let (level, cost) = ((level + 1).min(MAX_LEVEL), last_play.cost + card_cost);
            return Ok(ResolvedPlay { level, cost, form: Form::Base, ..last_play });
        }
        let lesser = rules[card]
            .lesser
            .as_ref()
            .filter(|_| self.get_available_elixir() < card_cost * ELIXIR);
        Ok(ResolvedPlay {
            card,
            level,
            cost: lesser.map_or(card_cost, |lesser| lesser.elixir),
            is_lesser: lesser.is_some(),
            form: self.get_next_form(rules, slot),
        })
    }

    /// Deducts the cost of `play`, and moves the card in `hand_slot` to the back of the queue.
    /// Returns the card that left the hand.
    pub(crate) fn commit_play(&mut self, hand_slot: usize, play: ResolvedPlay) -> CardId {
        let slot = self.hand[hand_slot]
            .take()
            .expect("resolve_play has checked that hand_slot holds a card");
        self.queue.push(slot);
        self.elixir -= play.cost * ELIXIR;
        let slot = usize::from(slot);
        if self.forms[slot] == Form::Evolution {
            let charges = &mut self.evolution_charges[slot];
            *charges = if play.form == Form::Base { charges.saturating_add(1) } else { 0 };
        }
        let card = self.deck[slot];
        if card == play.card {
            self.last_play = Some(play);
        }
        card
    }

    pub fn is_king_active(&self, tick: i32) -> bool {
        self.king_activation_tick.is_some_and(|activation_tick| tick >= activation_tick)
    }

    /// Starts the king tower's activation delay at `tick`, unless the delay has already started.
    pub(crate) fn schedule_king_activation(&mut self, tick: i32, rules: &Rules) {
        self.king_activation_tick.get_or_insert(tick + rules.clock.king_wakes_after_ticks);
    }

    pub(crate) fn refill_hand(&mut self, period: &Period) {
        self.refill_ms = (self.refill_ms - TICK_MS).max(0);
        if self.refill_ms == 0
            && let Some(empty_slot) = self.hand.iter_mut().find(|entry| entry.is_none())
        {
            *empty_slot = self.queue.pop_at(0);
            self.refill_ms = period.refill_ms;
        }
    }
}
