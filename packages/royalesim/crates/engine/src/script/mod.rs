//! Runs the effect scripts of the card data.

pub mod conditions;
pub mod interpreter;
pub mod selectors;
