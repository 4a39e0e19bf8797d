//! The extension module `royalesim._native`. Its type stubs are in `_native.pyi`.

mod batch;
mod battle;
mod frame_writer;
mod frames;
mod kernel;
mod ruleset;
mod search;
mod thread_pool;
mod visibility;

use std::fmt::Display;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

fn to_value_error(error: impl Display) -> PyErr {
    PyValueError::new_err(error.to_string())
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        batch::Batch,
        battle::Battle,
        frames::{Frames, get_columns},
        kernel::{Kernel, MatchMemoryUpdater, write_observations},
        ruleset::Ruleset,
        search::{PlanRunner, sample_battle},
        visibility::{find_visible_aims, find_visible_entities},
    };

    #[pymodule_export]
    const BUILD_DIGEST: &str = env!("ENGINE_DIGEST");
    #[pymodule_export]
    const MAX_COMMAND_DELAY: i32 = engine::MAX_COMMAND_DELAY;
    #[pymodule_export]
    const HIDDEN_STATUS_FLAGS: i32 = features::visibility::HIDDEN_STATUS_FLAGS;
    #[pymodule_export]
    const PUBLIC_AIM_MOTIONS: [i32; 1] = features::visibility::PUBLIC_AIM_MOTIONS;
}
