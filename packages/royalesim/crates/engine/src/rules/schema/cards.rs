//! Schema of `[card.*]` and `[tower_troop.*]` entries, and of the `[deck_limits]` section.

use serde::{Deserialize, Serialize};

use crate::rules::loader::deserializers::{
    get_default_count, get_default_true, parse_integer, parse_ticks,
};
use crate::rules::{Effect, Link, Script, Selector, Spawn, UnitType};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Card {
    pub id: u16,
    pub title: String,
    pub game_id: Option<u32>,
    pub kind: CardKind,
    pub rarity: Rarity,
    #[serde(deserialize_with = "parse_integer::<0, 10, _>")]
    pub elixir: i32,
    placement: Option<Placement>,
    /// For a card that spawns a wide formation, the only tiles of the player's territory on which
    /// the formation can be centred. Empty means no restriction.
    #[serde(default)]
    pub centre_tiles: Vec<TileSpan>,
    #[serde(default = "get_default_true")]
    pub starts_in_hand: bool,
    #[serde(default)]
    pub play: Script,
    /// A cheaper variant of the card, which is played instead when the player cannot pay the full
    /// cost.
    pub lesser: Option<LesserVariant>,
    /// The activated ability of a champion card, or `None` for any other card.
    button: Option<Ability>,
    pub evolution: Option<Evolution>,
    pub hero: Option<Hero>,
}

/// The version of a card that is played: base, evolution or hero. The discriminants are part of the
/// Python API.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Form {
    #[default]
    Base,
    Evolution,
    Hero,
}

impl Form {
    pub const ALL: [Self; 3] = [Self::Base, Self::Evolution, Self::Hero];
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Evolution {
    /// The number of times that the card must be played unevolved before each evolved play.
    #[serde(deserialize_with = "parse_integer::<0, 10, _>")]
    pub cycles: i32,
    pub play: Script,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hero {
    pub play: Script,
    button: Ability,
}

/// A champion's or hero's activated ability. It runs the `on.press` script of the card's newest
/// unit that has an `on.press` script.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ability {
    #[serde(deserialize_with = "parse_integer::<0, 10, _>")]
    pub elixir: i32,
    /// The number of times that each deployed unit can use the ability.
    #[serde(default = "get_default_count", deserialize_with = "parse_integer::<1, 100, _>")]
    pub charges: i32,
    #[serde(default, rename = "cooldown_ms", deserialize_with = "parse_ticks")]
    pub cooldown_ticks: u16,
    /// The number of ticks after a unit is created before the ability can first be activated.
    #[serde(default, rename = "first_ms", deserialize_with = "parse_ticks")]
    pub first_ticks: u16,
    /// If set, an activated ability waits until some unit passes this filter. That unit becomes the
    /// target of the ability's script.
    pub waits_for: Option<Selector>,
    /// The number of ticks for which a unit cannot move or attack after its ability is activated.
    #[serde(default, rename = "cast_ms", deserialize_with = "parse_ticks")]
    pub cast_ticks: u16,
    /// If true, the unit keeps its attack progress while it casts its ability. Otherwise the
    /// progress is reset.
    #[serde(default)]
    pub keeps_swing: bool,
    /// The number of ticks after an activation for which the ability is reported as active.
    #[serde(default, rename = "active_ms", deserialize_with = "parse_ticks")]
    pub active_ticks: u16,
}

/// The unit types of a player's king tower and princess towers.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TowerTroop {
    pub id: u16,
    pub title: String,
    pub game_id: Option<u32>,
    pub king: Link<UnitType>,
    pub princess: Link<UnitType>,
}

/// The maximum number of evolution cards and of hero cards in one deck.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeckLimits {
    pub evolutions: usize,
    pub heroes: usize,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LesserVariant {
    #[serde(deserialize_with = "parse_integer::<0, 10, _>")]
    pub elixir: i32,
    pub play: Script,
}

/// A rectangle of tiles, as inclusive [first, last] ranges. Rows are counted from the back edge of
/// the player who plays the card.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TileSpan {
    pub rows: [i32; 2],
    pub columns: [i32; 2],
}

impl Card {
    /// Returns the card's `play` script for `form` (base, evolution or hero), or `None` if the card
    /// has no such version.
    pub fn get_script(&self, form: Form) -> Option<&Script> {
        match form {
            Form::Base => Some(&self.play),
            Form::Evolution => self.evolution.as_ref().map(|evolution| &evolution.play),
            Form::Hero => self.hero.as_ref().map(|hero| &hero.play),
        }
    }

    pub fn get_ability(&self, form: Form) -> Option<&Ability> {
        let hero = self.hero.as_ref().filter(|_| form == Form::Hero);
        hero.map(|hero| &hero.button).or(self.button.as_ref())
    }

    pub(in crate::rules) fn iter_selectors_mut(&mut self) -> impl Iterator<Item = &mut Selector> {
        let abilities =
            self.button.iter_mut().chain(self.hero.as_mut().map(|hero| &mut hero.button));
        abilities.flat_map(|button| &mut button.waits_for)
    }

    pub(in crate::rules) fn get_scripts_mut(&mut self) -> Vec<(&'static str, &mut Script)> {
        let scripts = [
            Some(("play", &mut self.play)),
            self.lesser.as_mut().map(|lesser| ("lesser.play", &mut lesser.play)),
            self.evolution.as_mut().map(|evolution| ("evolution.play", &mut evolution.play)),
            self.hero.as_mut().map(|hero| ("hero.play", &mut hero.play)),
        ];
        scripts.into_iter().flatten().collect()
    }

    pub fn get_placement(&self) -> Placement {
        self.placement.unwrap_or(match self.kind {
            CardKind::Troop => Placement::Troop,
            CardKind::Building => Placement::Building,
            CardKind::Spell => Placement::Spell,
        })
    }

    /// Returns the `spawn` effects that create a troop or building card's units as soon as the card
    /// is played. Excludes delayed spawns and the spawns of spells.
    pub fn iter_spawns(&self) -> impl Iterator<Item = &Spawn> {
        self.iter_script_spawns(&self.play)
    }

    pub(crate) fn iter_script_spawns<'a>(
        &self,
        script: &'a Script,
    ) -> impl Iterator<Item = &'a Spawn> {
        let is_unit_card = matches!(
            self.get_placement(),
            Placement::Troop | Placement::Building | Placement::Tunnel
        );
        script.iter().filter_map(move |step| match &step.effect {
            Effect::Spawn(spawn) if is_unit_card && step.delay_ticks == 0 && !step.late => {
                Some(spawn)
            }
            _ => None,
        })
    }

    /// Returns the number of units among which the card's cost is divided.
    pub fn count_members(&self) -> i32 {
        self.iter_spawns().map(|spawn| spawn.count).sum()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CardKind {
    Troop,
    Building,
    Spell,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rarity {
    Common,
    Rare,
    Epic,
    Legendary,
    Champion,
}

/// Determines the positions at which a card can be played.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Placement {
    Troop,
    Building,
    Spell,
    /// Lets a rolling spell be played wherever a troop can, and also on tiles that buildings
    /// occupy.
    Rolling,
    SpellNotOnWater,
    /// Lets a tunnelling card be played at any position on land.
    Tunnel,
    /// Replays the player's last card other than Mirror, one level higher, for the sum of both
    /// cards' costs.
    Mirror,
}

impl Placement {
    pub const ALL: [Self; 7] = [
        Self::Troop,
        Self::Building,
        Self::Spell,
        Self::Rolling,
        Self::SpellNotOnWater,
        Self::Tunnel,
        Self::Mirror,
    ];
}

impl TileSpan {
    pub fn contains_tile(&self, column: i32, row: i32) -> bool {
        (self.rows[0]..=self.rows[1]).contains(&row)
            && (self.columns[0]..=self.columns[1]).contains(&column)
    }
}
