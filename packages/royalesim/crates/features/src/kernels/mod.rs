//! Observation kernels. Each kernel computes one array of an agent's observation, and describes
//! that array's layout.

mod entity_list;
mod entity_set;
mod mask;
mod planes;
mod vector;

use serde::{Deserialize, Serialize};

use crate::AgentView;
use crate::frames::status;

/// Computes one array of an observation.
pub trait Kernel: Send + Sync {
    /// Describes the array that `write` produces for one agent.
    fn build_layout(&self) -> Layout;

    /// Writes the array for `view`. `output` must be zeroed, and have the layout's size and dtype.
    fn write(&self, view: &AgentView, output: &mut [u8]);
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Dtype {
    Float32,
    Int16,
    Int8,
    Uint8,
}

#[derive(Clone, Debug, Serialize)]
pub struct Layout {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    /// The axis along which `fields` are concatenated.
    pub axis: usize,
    pub fields: Vec<Field>,
}

/// A named slice of an observation array: `size` planes, columns or elements, with values from 0 to
/// `high`.
#[derive(Clone, Debug, Serialize)]
pub struct Field {
    pub key: String,
    pub size: usize,
    pub doc: &'static str,
    /// False if the field holds hidden information, which only a `Reveal` option adds.
    pub fair: bool,
    /// Whether the values are the same in every battle and on every tick.
    pub is_static: bool,
    pub high: f32,
}

impl Field {
    fn new(key: impl Into<String>, doc: &'static str, high: f32) -> Self {
        Self { key: key.into(), size: 1, doc, fair: true, is_static: false, high }
    }

    fn with_size(self, size: usize) -> Self {
        Self { size, ..self }
    }

    fn mark_revealed(self) -> Self {
        Self { fair: false, ..self }
    }
}

impl Layout {
    /// Creates a layout with `fields` along `axis`. `other_axes` has the remaining axes' lengths.
    fn new(dtype: Dtype, other_axes: &[usize], axis: usize, fields: Vec<Field>) -> Self {
        let mut shape = other_axes.to_vec();
        shape.insert(axis, fields.iter().map(|field| field.size).sum());
        Self { dtype, shape, axis, fields }
    }
}

/// The optional game features (evolutions, heroes, abilities and tower troops) that an observation
/// includes.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default)]
struct ExtraFeatures {
    evolutions: bool,
    evolution_progress: bool,
    heroes: bool,
    buttons: bool,
    /// The number of tower troop types, or 0 to omit tower troops.
    tower_troops: u8,
}

impl ExtraFeatures {
    /// Iterates over the (column name, status flag) of each evolution or hero column that is added
    /// to a unit's observation row.
    fn iter_unit_flags(self) -> impl Iterator<Item = (&'static str, i32)> {
        let evolution_flag = self.evolutions.then_some(("evolved", status::EVOLVED));
        let hero_flags = [("hero", status::HERO), ("unspent", status::UNSPENT)];
        evolution_flag.into_iter().chain(hero_flags.into_iter().filter(move |_| self.heroes))
    }
}

/// An observation kernel's name and settings, as serialized by `royalesim.kernels.create_kernel`.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Spec {
    Mask(mask::Mask),
    CanPlay(mask::CanPlay),
    Vector(vector::Vector),
    Planes(planes::Planes),
    CardPlanes(planes::CardPlanes),
    EntityRows(entity_list::EntityRows),
    SpellRows(entity_list::SpellRows),
    TokenRows(entity_set::TokenRows),
    RowCount(entity_set::RowCount),
    CardTokens(entity_set::CardTokens),
}

impl Spec {
    /// Builds the observation kernel, or returns an error message if its settings are inconsistent.
    pub fn into_kernel(self) -> Result<Box<dyn Kernel>, &'static str> {
        Ok(match self {
            Self::Mask(kernel) => Box::new(kernel.validate()?),
            Self::CanPlay(kernel) => Box::new(kernel),
            Self::Vector(kernel) => Box::new(kernel),
            Self::Planes(kernel) => Box::new(kernel.validate()?),
            Self::CardPlanes(kernel) => Box::new(kernel),
            Self::EntityRows(kernel) => Box::new(kernel),
            Self::SpellRows(kernel) => Box::new(kernel),
            Self::TokenRows(kernel) => Box::new(kernel),
            Self::RowCount(kernel) => Box::new(kernel),
            Self::CardTokens(kernel) => Box::new(kernel),
        })
    }
}

/// Returns `numerator / denominator`, clamped to the range 0 to 1.
fn to_fraction(numerator: i32, denominator: i32) -> f32 {
    (numerator as f32 / denominator.max(1) as f32).clamp(0.0, 1.0)
}

fn to_flag(value: bool) -> f32 {
    u8::from(value).into()
}

/// Sets `values[card]` to 1, unless `card` is out of range.
fn set_card_flag(values: &mut [f32], card: i32) {
    if let Some(value) = values.get_mut(card as usize) {
        *value = 1.0;
    }
}

/// Sets `values[card]` to 1, or the last element if `card` is out of range (no card).
fn set_one_hot(values: &mut [f32], card: i32) {
    values[(card as usize).min(values.len() - 1)] = 1.0;
}
