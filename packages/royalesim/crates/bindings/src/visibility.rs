//! Exposes the rules for which units and spell target positions a team can observe to the
//! observation code that is written in NumPy.

use features::frames::{Row, Table};
use features::visibility::Reveal;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::frames::Frames;
use crate::to_value_error;

/// Returns `is_visible(row, teams[game])` for each row of each game of `table`.
fn build_row_mask<'py, R: Row>(
    table: &Table<R>,
    teams: &PyReadonlyArray1<'py, i64>,
    is_visible: impl Fn(&R, i32) -> bool,
) -> PyResult<Bound<'py, PyArray1<bool>>> {
    let (team_array, game_count) = (teams.as_array(), table.offsets.len() - 1);
    if team_array.len() != game_count {
        return Err(to_value_error(format!(
            "teams has length {}, but the frames hold {game_count} games.",
            team_array.len()
        )));
    }
    let mut mask = Vec::with_capacity(table.rows.len());
    for (game, &team) in team_array.iter().enumerate() {
        mask.extend(table.get_rows(game).iter().map(|row| is_visible(row, team as i32)));
    }
    Ok(PyArray1::from_vec(teams.py(), mask))
}

/// Returns whether each row of the entities table is visible to `teams[game]`.
#[pyfunction]
pub fn find_visible_entities<'py>(
    frames: &Frames,
    teams: PyReadonlyArray1<'py, i64>,
    reveal_invisible: bool,
) -> PyResult<Bound<'py, PyArray1<bool>>> {
    let reveal = Reveal { enemy_invisible: reveal_invisible, ..Reveal::default() };
    let entities = &frames.tables.entities;
    build_row_mask(entities, &teams, |entity, team| entity.is_visible_to(team, reveal))
}

/// Returns, for each row of the spells table, whether `teams[game]` can observe the spell's target
/// position, or can infer that position after `min_flight_ticks` ticks of flight.
#[pyfunction]
pub fn find_visible_aims<'py>(
    frames: &Frames,
    teams: PyReadonlyArray1<'py, i64>,
    min_flight_ticks: Option<i32>,
) -> PyResult<Bound<'py, PyArray1<bool>>> {
    build_row_mask(&frames.tables.spells, &teams, |spell, team| {
        spell.is_aim_visible_to(team, Reveal::default())
            || min_flight_ticks.is_some_and(|ticks| spell.is_aim_inferable(ticks))
    })
}
