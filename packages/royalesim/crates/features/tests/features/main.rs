//! Tests the features crate on manually constructed battle-state tables. All tests share one
//! binary, to keep the build short.

mod fixture;
mod frames;
mod hidden_information;
mod kernels;
mod mask;
mod memory;
