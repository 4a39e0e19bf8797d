//! The Python `Ruleset` class, which exposes the compiled rules as builtin Python values.

use std::sync::Arc;

use engine::rules::{Ability, CardId, Form, Placement};
use engine::{CELL_COLUMNS, CELL_ROWS, Point, Rules, Status, Team, Tower, check_placement};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::frame_writer::{self, SCALE};
use crate::to_value_error;

/// Returns the fields of Python's `CardInfo` for the card `id`.
fn build_card_info<'py>(
    py: Python<'py>,
    rules: &Rules,
    id: CardId,
) -> PyResult<Bound<'py, PyDict>> {
    let card = &rules[id];
    let unit = rules.get_main_unit(id).map(|unit| &rules[unit]);
    let metadata = PyDict::new(py);
    metadata.set_item("card_id", id.0)?;
    metadata.set_item("name", rules.cards.get_name(id))?;
    metadata.set_item("title", &card.title)?;
    metadata.set_item("game_id", card.game_id)?;
    metadata.set_item("elixir", card.elixir)?;
    metadata.set_item("placement", card.get_placement() as u8)?;
    metadata.set_item("card_kind", format!("{:?}", card.kind).to_uppercase())?;
    metadata.set_item("champion", card.rarity == engine::rules::Rarity::Champion)?;
    metadata.set_item("count", card.count_members())?;
    let radius =
        unit.map_or_else(|| frame_writer::get_effect_radius(rules, &card.play), |unit| unit.radius);
    metadata.set_item("radius", radius * SCALE)?;
    metadata.set_item("flying", unit.is_some_and(|unit| unit.is_flying()))?;
    let level = engine::STANDARD_LEVEL;
    metadata
        .set_item("hitpoints", unit.map_or(0, |unit| rules.levels.get_hitpoints(unit, level)))?;
    metadata.set_item(
        "footprint_tiles",
        unit.filter(|unit| !unit.is_troop()).map(|unit| unit.get_footprint_tiles()),
    )?;
    metadata.set_item("evo_cycle", card.evolution.as_ref().map(|evolution| evolution.cycles))?;
    metadata.set_item("hero", card.hero.is_some())?;
    let to_tuple = |ability: &Ability| {
        (
            ability.elixir,
            ability.charges,
            ability.cooldown_ticks,
            ability.cast_ticks,
            ability.active_ticks,
        )
    };
    metadata.set_item("button", card.get_ability(Form::Hero).map(to_tuple))?;
    Ok(metadata)
}

/// Returns one byte per half-tile cell in row-major order: 1 for water, 2 for no-deploy, else 0.
fn build_terrain_grid(rules: &Rules) -> Vec<u8> {
    let get_terrain = |column: i32, row: i32| {
        let centre = Point::new(column * 500 + 250, row * 500 + 250);
        match check_placement(&rules.arena, Placement::Troop, Team::Blue, [true; 2], centre) {
            Status::Water => 1,
            Status::NoDeploy => 2,
            _ => 0,
        }
    };
    (0..CELL_ROWS)
        .flat_map(|row| (0..CELL_COLUMNS).map(move |column| get_terrain(column, row)))
        .collect()
}

#[pyclass(frozen, module = "royalesim._native")]
pub struct Ruleset(pub Arc<Rules>);

#[pymethods]
impl Ruleset {
    /// Compiles the standard rules with `patches` applied. Each patch is (source name, TOML text).
    #[new]
    fn new(patches: Vec<(String, String)>) -> PyResult<Self> {
        let patches: Vec<_> =
            patches.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
        Rules::from_patches(&patches).map(|rules| Self(Arc::new(rules))).map_err(to_value_error)
    }

    /// Returns the ruleset's game data (cards, units and all other entries) as one TOML document.
    fn format_entries(&self) -> String {
        self.0.entries.to_string()
    }

    /// Returns the cards, arena, clock and name tables as builtin Python values.
    fn build_metadata<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let rules = &*self.0;
        let get_centres = |team| {
            let get_centre = |tower: Tower| rules.arena.get_tower_centre(team, tower);
            frame_writer::get_towers_in_owner_order(team)
                .map(get_centre)
                .map(|position| (position.x * SCALE, position.y * SCALE))
        };
        let periods = rules.clock.periods.0.iter();
        let periods: Vec<_> = periods
            .map(|period| (period.from_tick, period.rate, period.elixir_per_tick, period.refill_ms))
            .collect();
        let metadata = PyDict::new(py);
        let cards = rules.cards.iter_ids().map(|id| build_card_info(py, rules, id));
        metadata.set_item("cards", cards.collect::<PyResult<Vec<_>>>()?)?;
        let troops = rules.tower_troops.iter_ids().map(|id| {
            let troop = &rules[id];
            let hitpoints = [troop.king.id, troop.princess.id]
                .map(|unit| rules.levels.get_hitpoints(&rules[unit], engine::STANDARD_LEVEL));
            (
                id.0,
                rules.tower_troops.get_name(id),
                &troop.title,
                troop.game_id,
                (hitpoints[0], hitpoints[1]),
            )
        });
        metadata.set_item("tower_troops", troops.collect::<Vec<_>>())?;
        metadata.set_item("decks", &rules.decks)?;
        metadata.set_item("unit_types", rules.units.get_names())?;
        metadata.set_item("buffs", rules.buffs.get_names())?;
        metadata.set_item("grid", build_terrain_grid(rules))?;
        metadata.set_item("tower_centres", Team::BOTH.map(get_centres))?;
        metadata.set_item("first_play_tick", rules.clock.first_play_tick)?;
        metadata.set_item("overtime_tick", rules.clock.overtime_tick)?;
        metadata.set_item("tiebreak_tick", rules.clock.tiebreak_tick)?;
        metadata.set_item("periods", periods)?;
        metadata.set_item("digest", format!("{:016x}", rules.digest))?;
        Ok(metadata)
    }

    /// Returns whether terrain and territory allow each position (`xs[i]`, `ys[i]`). `opened_lanes`
    /// holds whether the enemy princess tower at low x, and the one at high x, is destroyed.
    fn find_legal_positions<'py>(
        &self,
        placement: usize,
        is_red: bool,
        opened_lanes: [bool; 2],
        xs: PyReadonlyArray1<'py, i32>,
        ys: PyReadonlyArray1<'py, i32>,
    ) -> PyResult<Bound<'py, PyArray1<bool>>> {
        let rules = &*self.0;
        let build_error =
            || to_value_error(format!("placement is {placement}, but must be a Placement value."));
        let placement = *Placement::ALL.get(placement).ok_or_else(build_error)?;
        let team = Team::BOTH[usize::from(is_red)];
        let is_legal = |(&x, &y)| {
            check_placement(
                &rules.arena,
                placement,
                team,
                opened_lanes,
                frame_writer::to_engine_position(x, y),
            ) == Status::Ok
        };
        Ok(PyArray1::from_iter(xs.py(), xs.as_slice()?.iter().zip(ys.as_slice()?).map(is_legal)))
    }
}
