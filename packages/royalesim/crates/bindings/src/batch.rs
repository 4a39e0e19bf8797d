//! Steps many battles in parallel, with the GIL released.

use std::collections::BTreeSet;

use numpy::PyReadonlyArray3;
use numpy::prelude::*;
use pyo3::prelude::*;

use crate::battle::{Battle, Game};
use crate::frames::Frames;
use crate::thread_pool::ThreadPool;
use crate::to_value_error;

/// The hand slot value that means that a team submits no command.
const NO_COMMAND: i32 = -1;

#[pyclass(frozen, module = "royalesim._native")]
pub struct Batch {
    battles: Vec<Py<Battle>>,
    thread_pool: ThreadPool,
}

impl Batch {
    /// Calls `update(index, game)` for every game in parallel, and returns the games' updated state
    /// tables.
    fn update_and_record(
        &self,
        py: Python,
        ticks: u32,
        update: impl Fn(usize, &mut Game) + Send + Sync,
    ) -> PyResult<Frames> {
        let tables =
            self.thread_pool.run_games(py, self.battles.len(), ticks, |index, frames| {
                let mut game = self.battles[index].get().lock_game();
                update(index, &mut game);
                game.write_frame(frames);
            })?;
        Ok(Frames { tables, thread_pool: self.thread_pool.clone() })
    }
}

#[pymethods]
impl Batch {
    #[new]
    fn new(battles: Vec<Py<Battle>>, threads: usize) -> Self {
        Self { battles, thread_pool: ThreadPool::new(threads) }
    }

    /// Applies `commands[game, team]`, which is (hand slot, x, y), and then runs `ticks` ticks.
    fn step(&self, py: Python, commands: PyReadonlyArray3<i32>, ticks: u32) -> PyResult<Frames> {
        let expected_shape = [self.battles.len(), 2, 3];
        if commands.shape() != expected_shape {
            let shape = commands.shape();
            return Err(to_value_error(format!(
                "commands has shape {shape:?}, but must have shape {expected_shape:?}."
            )));
        }
        let commands: &[[[i32; 3]; 2]] = bytemuck::cast_slice(commands.as_slice()?);
        self.update_and_record(py, ticks, |index, game| {
            let submitted =
                (0..).zip(commands[index]).filter(|(_, [slot, ..])| *slot != NO_COMMAND);
            game.step(submitted.map(|(team, [slot, x, y])| [team, slot, x, y]), ticks);
        })
    }

    fn get_frames(&self, py: Python) -> PyResult<Frames> {
        self.update_and_record(py, 0, |_, _| {})
    }

    /// Returns the state tables of every game. Only the games whose index is in `changed` are
    /// encoded again; the rows of the other games are copied from `earlier`.
    fn refresh(&self, earlier: &Frames, changed: BTreeSet<usize>) -> PyResult<Frames> {
        let game_count = self.battles.len();
        if earlier.tables.games.len() != game_count || changed.last() >= Some(&game_count) {
            return Err(to_value_error(format!(
                "The argument earlier must hold {game_count} games, and each game index in changed \
                 must be below {game_count}."
            )));
        }
        let mut tables = features::Frames::with_capacity(game_count);
        for game in changed {
            tables.append(&earlier.tables, tables.games.len()..game);
            self.battles[game].get().lock_game().write_frame(&mut tables);
        }
        tables.append(&earlier.tables, tables.games.len()..game_count);
        Ok(Frames { tables, thread_pool: self.thread_pool.clone() })
    }
}
