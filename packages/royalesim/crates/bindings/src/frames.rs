//! The Python `Frames` class, which exposes batched battle-state tables to NumPy without copying
//! them.

use std::collections::HashMap;

use features::frames::{self as rows, Column, Row, Table};
use numpy::ndarray::{Array2, Array3, ArrayView1, Dimension};
use numpy::prelude::*;
use numpy::{Element, PyArray, PyArray1, PyArray2, PyArray3, PyReadonlyArray1};
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;

use crate::thread_pool::ThreadPool;
use crate::to_value_error;

#[pyclass(frozen, module = "royalesim._native")]
pub struct Frames {
    pub tables: features::Frames,
    /// The thread pool of the batch that produced `tables`. Observations of these tables are
    /// computed on the same pool.
    pub thread_pool: ThreadPool,
}

impl From<features::Frames> for Frames {
    fn from(tables: features::Frames) -> Self {
        Self { tables, thread_pool: ThreadPool::default() }
    }
}

/// Maps each battle-state table's name to its columns, each as (name, number of integers, whether
/// both players can observe the column).
#[pyfunction]
pub fn get_columns() -> HashMap<&'static str, Vec<(&'static str, usize, bool)>> {
    let tables = [
        ("games", rows::Game::COLUMNS),
        ("players", rows::Player::COLUMNS),
        ("entities", rows::Entity::COLUMNS),
        ("buffs", rows::Buff::COLUMNS),
        ("spells", rows::Spell::COLUMNS),
        ("projectiles", rows::Projectile::COLUMNS),
        ("plays", rows::Play::COLUMNS),
        ("ledger", rows::LedgerEntry::COLUMNS),
        ("deaths", rows::Death::COLUMNS),
        ("memory", rows::Memory::COLUMNS),
    ];
    let to_tuple = |column: &Column| (column.name, column.width, column.category.is_public());
    tables.map(|(name, columns)| (name, columns.iter().map(to_tuple).collect())).into()
}

pub fn cast_rows<'a, R: bytemuck::Pod>(values: &'a [i32], name: &str) -> PyResult<&'a [R]> {
    let rows = bytemuck::try_cast_slice(values);
    rows.map_err(|_| {
        to_value_error(format!(
            "The length of the {name} table is not a multiple of its row width."
        ))
    })
}

type Arrays<'py> = HashMap<String, PyReadonlyArray1<'py, i32>>;

fn read_rows<R: bytemuck::Pod>(arrays: &Arrays, name: &str) -> PyResult<Vec<R>> {
    arrays
        .get(name)
        .map_or(Ok(Vec::new()), |array| cast_rows(array.as_slice()?, name).map(<[R]>::to_vec))
}

fn read_table<R: Row>(arrays: &Arrays, name: &str, game_count: usize) -> PyResult<Table<R>> {
    Table::from_rows(read_rows(arrays, name)?, game_count).ok_or_else(|| {
        to_value_error(format!(
            "The game column of the {name} table must be sorted and below {game_count}, the \
             number of games."
        ))
    })
}

impl Frames {
    /// Returns the flattened values of the table `name`, and the index of each game's first row.
    /// The tables `games` and `players` have a fixed row count per game, and return no indices.
    fn get_table_data(&self, name: &str) -> PyResult<(&[i32], &[i32])> {
        fn split_table<R: Row>(table: &Table<R>) -> (&[i32], &[i32]) {
            (bytemuck::cast_slice(&table.rows), &table.offsets)
        }
        let tables = &self.tables;
        Ok(match name {
            "games" => (bytemuck::cast_slice(&tables.games), &[]),
            "players" => (bytemuck::cast_slice(&tables.players), &[]),
            "entities" => split_table(&tables.entities),
            "buffs" => split_table(&tables.buffs),
            "spells" => split_table(&tables.spells),
            "projectiles" => split_table(&tables.projectiles),
            "plays" => split_table(&tables.plays),
            "ledger" => split_table(&tables.ledger),
            "deaths" => split_table(&tables.deaths),
            _ => return Err(PyKeyError::new_err(name.to_owned())),
        })
    }
}

fn make_read_only<T: Element, D: Dimension>(array: Bound<PyArray<T, D>>) -> Bound<PyArray<T, D>> {
    array.readwrite().make_nonwriteable();
    array
}

/// Returns a read-only NumPy view of `values`, which must be memory owned by `owner`.
fn borrow_array<'py>(owner: &Bound<'py, Frames>, values: &[i32]) -> Bound<'py, PyArray1<i32>> {
    // SAFETY: `values` stays valid and unchanged, because it belongs to the immutable Python object
    // `owner`, and the returned NumPy array holds a reference to `owner`.
    make_read_only(unsafe {
        PyArray1::borrow_from_array(&ArrayView1::from(values), owner.clone().into_any())
    })
}

#[pymethods]
impl Frames {
    #[new]
    fn new(arrays: Arrays) -> PyResult<Self> {
        let (games, players): (Vec<_>, Vec<_>) =
            (read_rows(&arrays, "games")?, read_rows(&arrays, "players")?);
        let game_count = games.len();
        if players.len() != game_count {
            return Err(to_value_error("The players table must have two rows for each game."));
        }
        Ok(Self::from(features::Frames {
            games,
            players,
            entities: read_table(&arrays, "entities", game_count)?,
            buffs: read_table(&arrays, "buffs", game_count)?,
            spells: read_table(&arrays, "spells", game_count)?,
            projectiles: read_table(&arrays, "projectiles", game_count)?,
            plays: read_table(&arrays, "plays", game_count)?,
            ledger: read_table(&arrays, "ledger", game_count)?,
            deaths: read_table(&arrays, "deaths", game_count)?,
        }))
    }

    fn __len__(&self) -> usize {
        self.tables.games.len()
    }

    fn get_table<'py>(this: &Bound<'py, Self>, name: &str) -> PyResult<Bound<'py, PyArray1<i32>>> {
        Ok(borrow_array(this, this.get().get_table_data(name)?.0))
    }

    fn get_offsets<'py>(
        this: &Bound<'py, Self>,
        name: &str,
    ) -> PyResult<Bound<'py, PyArray1<i32>>> {
        Ok(borrow_array(this, this.get().get_table_data(name)?.1))
    }

    fn get_ticks(&self) -> Vec<i32> {
        self.tables.games.iter().map(|game| game.tick).collect()
    }

    fn is_any_over(&self) -> bool {
        self.tables.games.iter().any(|game| game.game_over != 0)
    }

    /// Returns the maximum per-game row count, counting units if `include_units` and spells if
    /// `include_spells`.
    fn get_max_row_count(&self, include_units: bool, include_spells: bool) -> usize {
        let features::Frames { entities, spells, .. } = &self.tables;
        let count_rows = |game| {
            usize::from(include_units) * entities.get_rows(game).len()
                + usize::from(include_spells) * spells.get_rows(game).len()
        };
        (0..self.__len__()).map(count_rows).max().unwrap_or(0)
    }

    fn get_game_over<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<bool>> {
        make_read_only(PyArray1::from_iter(
            py,
            self.tables.games.iter().map(|game| game.game_over != 0),
        ))
    }

    fn get_tower_health<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray3<f64>> {
        let get_fraction = |(game, team, tower): (usize, usize, usize)| {
            self.tables.players[game][team].get_tower_health()[tower]
        };
        make_read_only(Array3::from_shape_fn((self.__len__(), 2, 3), get_fraction).into_pyarray(py))
    }

    fn get_total_tower_health<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<f64>> {
        let get_total = |(game, team): (usize, usize)| {
            self.tables.players[game][team].get_tower_health().iter().sum()
        };
        make_read_only(Array2::from_shape_fn((self.__len__(), 2), get_total).into_pyarray(py))
    }

    fn select(&self, games: Vec<usize>) -> PyResult<Self> {
        let mut selected = features::Frames::with_capacity(games.len());
        for game in games {
            if game >= self.__len__() {
                return Err(to_value_error(format!(
                    "There is no game {game}: the frames hold {} games.",
                    self.__len__()
                )));
            }
            selected.append(&self.tables, game..game + 1);
        }
        Ok(Self::from(selected))
    }
}
