//! The single declaration of which information is hidden from a player.
//!
//! Every field of the enemy [`Player`](crate::Player) and every column of the batched battle-state
//! tables belongs to one [`InformationCategory`]. Determinization, the observation builders and the
//! Python views all call [`InformationCategory::is_public`] to decide what to remove.

/// A group of battle-state fields that are either all visible to the opponent or all hidden.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InformationCategory {
    /// The clock, the towers, and the visible units, projectiles and spells.
    Board,
    /// The card plays and ability activations that have executed, and everything that can be
    /// inferred from them.
    PlayHistory,
    /// A player's true elixir. The opponent can only estimate it from the play history.
    Elixir,
    Hand,
    /// The card queue, including the next card.
    Queue,
    /// The deck's cards and their levels.
    Deck,
    /// The version (base, evolution or hero) of each deck card, and each evolution's progress
    /// toward its next evolved play.
    Forms,
    /// The champion and hero abilities that a player can activate.
    Abilities,
    /// Submitted commands, including rejected ones and those that have not executed yet.
    Commands,
    /// The position at which a spell will land.
    SpellAim,
    /// The position at which a tunnelling unit will surface.
    TunnelDestination,
    /// Invisible units, and every reference to them, such as another unit's target.
    InvisibleUnits,
    /// The state of the battle's random number generator.
    RandomState,
}

impl InformationCategory {
    /// Returns whether a player can observe this part of the enemy's state.
    pub const fn is_public(self) -> bool {
        match self {
            Self::Board | Self::PlayHistory => true,
            Self::Elixir
            | Self::Hand
            | Self::Queue
            | Self::Deck
            | Self::Forms
            | Self::Abilities
            | Self::Commands
            | Self::SpellAim
            | Self::TunnelDestination
            | Self::InvisibleUnits
            | Self::RandomState => false,
        }
    }

    /// Returns a copy of `value` if the opponent can observe this kind of state, and otherwise
    /// `placeholder`.
    pub(crate) fn redact<T: Clone>(self, value: &T, placeholder: T) -> T {
        if self.is_public() { value.clone() } else { placeholder }
    }
}
