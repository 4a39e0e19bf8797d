//! Declares what a team can observe, and samples battles that are consistent with it.

pub mod category;
pub mod determinization;
pub mod information_set;
