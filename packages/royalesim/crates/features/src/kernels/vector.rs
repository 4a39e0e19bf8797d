//! Computes the observation vector: all non-spatial features, as values from 0 to 1.

use engine::rules::Form;
use engine::{DECK_SIZE, ELIXIR, HAND_SIZE, InformationCategory};
use serde::Deserialize;

use super::mask::{can_activate_ability, can_afford_slot};
use super::{
    Dtype, ExtraFeatures, Field, Kernel, Layout, set_card_flag, set_one_hot, to_flag, to_fraction,
};
use crate::AgentView;
use crate::frames::{Frames, Memory, NONE, Player};
use crate::visibility::Reveal;

/// Writes the observation vector.
#[derive(Deserialize)]
pub struct Vector {
    card_count: usize,
    reveal: Reveal,
    enemy_last_card: bool,
    /// If true, omits the one-hot and multi-hot card fields, for observation builders that encode
    /// cards as integer tokens instead.
    compact: bool,
    #[serde(default)]
    extras: ExtraFeatures,
}

/// Splits the observation vector into consecutive named slices, so that one function defines both
/// the layout and the values.
struct FieldWriter<'a> {
    remaining: &'a mut [f32],
    fair: bool,
    /// The field descriptions recorded so far while a layout is being built, or `None` while an
    /// observation is being written.
    fields: Option<Vec<Field>>,
}

impl<'a> FieldWriter<'a> {
    #[cold]
    fn record_field(&mut self, key: &'static str, doc: &'static str, size: usize) {
        let field = Field { fair: self.fair, ..Field::new(key, doc, 1.0).with_size(size) };
        self.fields.get_or_insert_default().push(field);
    }

    #[inline(always)]
    fn take_field(&mut self, key: &'static str, doc: &'static str, size: usize) -> &'a mut [f32] {
        if self.fields.is_some() {
            self.record_field(key, doc, size);
        }
        self.remaining.split_off_mut(..size).expect("the output must have the size of the layout")
    }

    fn write_field<const N: usize>(
        &mut self,
        key: &'static str,
        doc: &'static str,
        values: [f32; N],
    ) {
        self.take_field(key, doc, N).copy_from_slice(&values);
    }
}

/// Returns the three cards after the next card in the agent's queue, or `NONE` for each card whose
/// position the agent has not yet learned by playing it.
pub fn get_own_cycle(view: &AgentView) -> [i32; 3] {
    let queue_length = DECK_SIZE - view.own.hand.iter().filter(|&&card| card >= 0).count();
    [1, 2, 3].map(|offset| view.own_memory.recent[queue_length - 1 - offset])
}

#[inline(always)]
fn get_tower_fractions(player: &Player) -> [f32; 3] {
    [0, 1, 2].map(|tower| to_fraction(player.tower_hp[tower], player.tower_max_hp[tower]))
}

impl Vector {
    fn write_one_hots(
        &self,
        output: &mut FieldWriter,
        key: &'static str,
        doc: &'static str,
        cards: &[i32],
    ) {
        if !self.compact {
            let slots = output.take_field(key, doc, cards.len() * (self.card_count + 1));
            slots
                .chunks_mut(self.card_count + 1)
                .zip(cards)
                .for_each(|(slots, &card)| set_one_hot(slots, card));
        }
    }

    fn write_card_set(
        &self,
        output: &mut FieldWriter,
        key: &'static str,
        doc: &'static str,
        cards: &[&[i32]],
    ) {
        if !self.compact {
            let slots = output.take_field(key, doc, self.card_count);
            cards.iter().copied().flatten().for_each(|&card| set_card_flag(slots, card));
        }
    }

    #[rustfmt::skip]
    fn write_fields(&self, view: &AgentView, output: &mut FieldWriter) {
        let AgentView { own, own_memory, enemy_memory, game, .. } = *view;
        let enemy = &view.get_enemy(self.reveal);
        let enemy_elixir = if self.reveal.allows(InformationCategory::Elixir) { enemy.elixir_milli } else { enemy_memory.get_elixir_milli() };
        let ticks_since_play = game.tick.saturating_sub(own_memory.last_play_tick);
        let regular_ticks_left = game.regular_ticks.saturating_sub(game.tick);
        let overtime_ticks_left = if game.overtime == 0 { 0 } else { regular_ticks_left.saturating_add(game.overtime_ticks) };

        output.write_field("own_elixir", "Elixir / 10", [to_fraction(own.elixir_milli, 10_000)]);
        output.write_field("enemy_elixir", "The enemy's elixir, estimated from its plays, / 10", [to_fraction(enemy_elixir, 10_000)]);
        self.write_one_hots(output, "own_hand_cards", "A one-hot card vector per hand slot", &own.hand);
        output.write_field("own_hand_cost", "The elixir cost of each hand slot / 10", own.hand_costs.map(|cost| to_fraction(cost, 10)));
        output.write_field("own_hand_affordable", "1 for each affordable hand slot", [0, 1, 2, 3].map(|slot| to_flag(can_afford_slot(view, slot))));
        output.write_field("own_hand_pending", "1 for each hand slot whose play is pending", own.hand_pending.map(|value| to_flag(value != 0)));
        output.write_field("own_pending_cost", "The elixir cost of the pending commands / 10", [to_fraction(own.pending_cost, 10)]);
        self.write_one_hots(output, "own_next_card", "A one-hot card vector", &[own.next_card]);
        self.write_one_hots(output, "own_cycle_6_8", "A one-hot vector for each queued card after the next", &get_own_cycle(view));
        self.write_card_set(output, "own_deck", "1 for each own card known so far", &[&own.hand, &[own.next_card], &own_memory.seen]);
        self.write_one_hots(output, "own_last_card", "A one-hot card vector", &own_memory.recent[..1]);
        output.write_field("own_ticks_since_play", "Ticks since the latest own play / 600", [to_fraction(ticks_since_play, 600)]);
        output.write_field("own_elixir_leaked", "Elixir lost at the maximum / 20", [to_fraction(own_memory.leaked, 20 * ELIXIR)]);
        self.write_card_set(output, "enemy_cards_seen", "1 for each card that the enemy has played", &[&enemy_memory.seen]);
        if !self.compact {
            write_possible_hand(enemy_memory, output.take_field("enemy_possible_hand", "1 for each card that could be in the enemy's hand", self.card_count));
        }
        output.write_field("enemy_plays", "The enemy's play count / 40", [to_fraction(enemy_memory.plays, 40)]);
        output.write_field("own_tower_hp", "Hitpoint fractions of the king, left and right towers", get_tower_fractions(own));
        output.write_field("enemy_tower_hp", "Hitpoint fractions of the enemy's king, left and right towers, from its perspective", get_tower_fractions(enemy));
        output.write_field("crowns", "Own and enemy crowns / 3", [own, enemy].map(|player| to_fraction(player.crowns, 3)));
        output.write_field("king_active", "1 if the own king, and the enemy king, is active", [own, enemy].map(|player| to_flag(player.king_active != 0)));
        output.write_field("clock", "The fraction of regular time left, 1 in overtime, and the fraction of overtime left",
            [to_fraction(regular_ticks_left, game.regular_ticks), to_flag(game.overtime != 0), to_fraction(overtime_ticks_left, game.overtime_ticks)]);
        output.write_field("elixir_rate", "A one-hot vector: single, double or triple elixir", [1, 2, 3].map(|rate| to_flag(game.elixir_rate == rate)));
        if self.enemy_last_card {
            self.write_one_hots(output, "enemy_last_card", "A one-hot card vector", &enemy_memory.recent[..1]);
        }
        if self.compact {
            let just_played = enemy_memory.plays > 0 && enemy_memory.last_play_tick == game.tick;
            output.write_field("enemy_just_played", "1 if the enemy played a card during the latest step", [to_flag(just_played)]);
        }
        self.write_extra_fields(view, output);

        output.fair = false;
        if self.reveal.enemy_hand {
            self.write_one_hots(output, "enemy_hand_cards", "A one-hot card vector per hand slot", &enemy.hand);
        }
        if self.reveal.enemy_next_card {
            self.write_one_hots(output, "enemy_next_card", "A one-hot card vector", &[enemy.next_card]);
        }
        if self.reveal.enemy_deck {
            self.write_card_set(output, "enemy_deck", "1 for each card in the enemy's deck", &[&enemy.deck]);
        }
    }

    #[rustfmt::skip]
    fn write_extra_fields(&self, view: &AgentView, output: &mut FieldWriter) {
        let (own, enemy) = (view.own, view.get_enemy(self.reveal));
        let find_deck_slot = |card| own.deck.iter().position(|&deck_card| deck_card == card && card != NONE);
        let has_next_form = |form: Form| move |card| to_flag(find_deck_slot(card).is_some_and(|slot| own.next_forms[slot] == form as i32));
        if self.extras.evolutions {
            output.write_field("own_hand_evolved", "1 for each hand slot whose next play is evolved", own.hand.map(has_next_form(Form::Evolution)));
            output.write_field("own_next_evolved", "1 if the next card's next play is evolved", [own.next_card].map(has_next_form(Form::Evolution)));
        }
        if self.extras.evolution_progress {
            let get_progress = |card| find_deck_slot(card).map_or(0.0, |slot| to_fraction(own.evo_plays[slot], own.evo_cycle[slot]));
            output.write_field("own_hand_evo_progress", "Each hand slot's evolution charge, as a fraction of its cycle", own.hand.map(get_progress));
        }
        if self.extras.heroes {
            output.write_field("own_hand_hero", "1 for each hand slot that holds a hero", own.hand.map(has_next_form(Form::Hero)));
        }
        if self.extras.buttons {
            self.write_one_hots(output, "own_button_cards", "A one-hot card vector per ability button", &view.get_ability_cards());
            output.write_field("own_button_ready", "1 for each ability that is available and affordable", [0, 1, 2].map(|button| to_flag(can_activate_ability(view, button))));
            output.write_field("own_button_available", "1 for each ability that is available, ignoring elixir", own.ability_available.map(|value| to_flag(value != 0)));
            output.write_field("own_button_spent", "1 for each ability whose unit has no charges left", own.ability_spent.map(|value| to_flag(value != 0)));
            output.write_field("own_button_cost", "The elixir cost of each ability / 10", own.ability_cost.map(|cost| to_fraction(cost, 10)));
            output.write_field("own_button_cooldown", "The remaining cooldown ticks of each ability / 600", own.ability_cooldown.map(|ticks| to_fraction(ticks, 600)));
        }
        if let troop_count @ 1.. = self.extras.tower_troops.into() {
            set_card_flag(output.take_field("own_tower_troop", "A one-hot tower troop vector", troop_count), own.tower_troop);
            set_card_flag(output.take_field("enemy_tower_troop", "A one-hot tower troop vector", troop_count), enemy.tower_troop);
        }
    }
}

/// Sets `slots[card]` to 1 for each card that could be in the team's hand. Excludes the four most
/// recently played cards and, once all eight deck cards are seen, every unseen card.
fn write_possible_hand(memory: &Memory, slots: &mut [f32]) {
    if memory.seen.contains(&NONE) {
        slots.fill(1.0);
    } else {
        memory.seen.iter().for_each(|&card| set_card_flag(slots, card));
    }
    for &card in &memory.recent[..DECK_SIZE - HAND_SIZE] {
        if let Some(slot) = slots.get_mut(card as usize) {
            *slot = 0.0;
        }
    }
}

impl Kernel for Vector {
    fn build_layout(&self) -> Layout {
        let mut empty_frames = Frames {
            games: vec![Default::default()],
            players: vec![Default::default()],
            ..Default::default()
        };
        empty_frames.entities.push_game([]);
        empty_frames.spells.push_game([]);
        let mut buffer = vec![0.0; 32 * (self.card_count + 32)];
        let mut writer =
            FieldWriter { remaining: &mut buffer, fair: true, fields: Some(Vec::new()) };
        self.write_fields(&AgentView::new(&empty_frames, &[Default::default()], 0), &mut writer);
        Layout::new(Dtype::Float32, &[], 0, writer.fields.unwrap_or_default())
    }

    fn write(&self, view: &AgentView, output: &mut [u8]) {
        self.write_fields(
            view,
            &mut FieldWriter {
                remaining: bytemuck::cast_slice_mut(output),
                fair: true,
                fields: None,
            },
        );
    }
}
