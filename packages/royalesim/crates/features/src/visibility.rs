//! Determines which values of the battle-state tables a team can observe, from the engine's
//! [`InformationCategory`] declaration.
//!
//! Each column's category is part of its definition in [`crate::frames`].

use engine::InformationCategory as Category;
use serde::Deserialize;

use crate::frames::{Entity, Spell, motion, status};

/// An enemy entity is hidden if it has any of these status flags.
pub const HIDDEN_STATUS_FLAGS: i32 =
    if Category::InvisibleUnits.is_public() { 0 } else { status::INVISIBLE };

/// The spell motion types whose target position both teams can observe. The target position of a
/// pulsing area effect is the far end of its tether, which is visible in the arena.
pub const PUBLIC_AIM_MOTIONS: [i32; 1] = [motion::PULSING];

/// The kinds of hidden enemy information that an observation exposes on request. By default it
/// exposes none.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Reveal {
    pub enemy_elixir: bool,
    pub enemy_hand: bool,
    pub enemy_next_card: bool,
    pub enemy_deck: bool,
    pub enemy_spell_aim: bool,
    pub enemy_invisible: bool,
}

impl Reveal {
    /// Returns whether an observation may include the enemy's information of kind `category`,
    /// because it is always observable or is revealed on request.
    #[inline(always)]
    pub fn allows(self, category: Category) -> bool {
        category.is_public()
            || match category {
                Category::Elixir => self.enemy_elixir,
                Category::Hand => self.enemy_hand,
                Category::Queue => self.enemy_next_card,
                Category::Deck => self.enemy_deck,
                Category::SpellAim => self.enemy_spell_aim,
                Category::InvisibleUnits => self.enemy_invisible,
                _ => false,
            }
    }
}

impl Entity {
    /// Returns whether `team` can observe this entity.
    #[inline]
    pub fn is_visible_to(&self, team: i32, reveal: Reveal) -> bool {
        reveal.allows(Category::InvisibleUnits)
            || self.team == team
            || !self.has_status(HIDDEN_STATUS_FLAGS)
    }
}

impl Spell {
    /// Returns whether `team` can observe this spell's target position.
    #[inline]
    pub fn is_aim_visible_to(&self, team: i32, reveal: Reveal) -> bool {
        self.team == team || reveal.allows(Category::SpellAim)
    }

    /// Returns whether an opponent is assumed to infer this spell's target position by watching the
    /// spell, which for a spell in flight takes `min_flight_ticks` ticks. Observations use this
    /// inference only on request.
    #[inline]
    pub fn is_aim_inferable(&self, min_flight_ticks: i32) -> bool {
        self.motion != motion::FLIGHT || self.ticks_flown >= min_flight_ticks
    }
}
