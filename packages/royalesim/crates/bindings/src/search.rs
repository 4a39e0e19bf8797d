//! Primitives for lookahead search: resampling of hidden information, and parallel rollouts of
//! planned card plays on cloned battles.

use engine::rules::{CardId, Form};
use engine::{ObservedHistory, Rules, Team};
use features::frames::Memory;
use numpy::prelude::*;
use numpy::{PyReadonlyArray1, PyReadonlyArray3};
use pyo3::prelude::*;

use crate::battle::{Battle, Game, SCRATCH};
use crate::frames::{Frames, cast_rows};
use crate::thread_pool::ThreadPool;
use crate::to_value_error;

/// A card play in a rollout, as (ticks after the rollout starts, team, hand slot, x, y). A play
/// with a negative hand slot is ignored.
type PlannedPlay = [i32; 5];

/// Converts one team's tracked elixir and card-cycle counts (`memory`) to an `ObservedHistory`.
/// Card ids that `rules` does not define are skipped.
fn build_history(rules: &Rules, memory: &Memory) -> ObservedHistory {
    let find_card = |id: i32| rules.cards.get(id as usize).map(|_| CardId::new(id as usize));
    let find_cards = |ids: &[i32]| ids.iter().filter_map(|&id| find_card(id)).collect();
    let get_seen_form = |index: usize| {
        let forms = [Form::Evolution, Form::Hero];
        let form = forms.into_iter().find(|&form| form as i32 == memory.seen_forms[index])?;
        Some((find_card(memory.seen[index])?, form, memory.seen_plays[index]))
    };
    ObservedHistory {
        elixir: memory.elixir,
        seen_cards: find_cards(&memory.seen),
        recent_cards: find_cards(&memory.recent),
        seen_forms: (0..memory.seen.len()).filter_map(get_seen_form).collect(),
    }
}

/// Returns a copy of `battle` in which the information hidden from the observing team (Red if
/// `is_red`) is resampled. `memory` holds each team's tracked elixir and card-cycle counts.
#[pyfunction]
pub fn sample_battle(
    battle: &Battle,
    is_red: bool,
    memory: PyReadonlyArray1<i32>,
    seed: u64,
) -> PyResult<Battle> {
    let memory: [Memory; 2] = cast_rows(memory.as_slice()?, "memory")?
        .try_into()
        .map_err(|_| to_value_error("memory must have exactly two rows, one for each team."))?;
    let Game { rules, battle, .. } = &*battle.lock_game();
    if memory.iter().any(|row| row.tick != battle.tick) {
        let (memory_tick, tick) = (memory[0].tick, battle.tick);
        return Err(to_value_error(format!(
            "The argument memory is at tick {memory_tick}, but the battle is at {tick}. \
             Pass a Frames.memory row from the battle's current tick."
        )));
    }
    let histories = memory.map(|row| build_history(rules, &row));
    let information_set = battle.build_information_set(Team::BOTH[usize::from(is_red)], histories);
    let sample =
        SCRATCH.with_borrow_mut(|scratch| information_set.sample_battle(rules, scratch, seed));
    Ok(Game::new(rules.clone(), sample).into())
}

/// Simulates a clone of `start` for `ticks` ticks, submitting the card plays in `plan`. Returns the
/// final game, with the events of all simulated ticks.
fn run_plan(start: &Game, plan: &[PlannedPlay], ticks: u32) -> Game {
    let mut game = Game::new(start.rules.clone(), start.battle.clone());
    let (mut plays, mut ledger, mut deaths) = (Vec::new(), Vec::new(), Vec::new());
    let mut steps: Vec<_> =
        plan.iter().filter(|step| step[2] >= 0 && step[0] as u32 <= ticks).collect();
    steps.sort_by_key(|step| step[0]);
    let (mut elapsed_ticks, mut command) = (0, None);
    let stops =
        steps.into_iter().map(|&[after_ticks, command @ ..]| (after_ticks as u32, Some(command)));
    for (stop_tick, next_command) in stops.chain([(ticks, None)]) {
        game.step(command.into_iter(), stop_tick - elapsed_ticks);
        plays.append(&mut game.plays);
        ledger.append(&mut game.ledger);
        deaths.append(&mut game.deaths);
        (elapsed_ticks, command) = (stop_tick, next_command);
    }
    (game.plays, game.ledger, game.deaths) = (plays, ledger, deaths);
    game
}

#[pyclass(frozen, module = "royalesim._native")]
pub struct PlanRunner(ThreadPool);

#[pymethods]
impl PlanRunner {
    #[new]
    fn new(threads: usize) -> Self {
        Self(ThreadPool::new(threads))
    }

    /// Returns state tables in which game `i` is the result of simulating the card plays `plans[i]`
    /// for `ticks` ticks on a clone of `battles[starts[i]]`.
    fn run(
        &self,
        py: Python,
        battles: Vec<Py<Battle>>,
        starts: Vec<usize>,
        plans: PyReadonlyArray3<i32>,
        ticks: u32,
    ) -> PyResult<Frames> {
        let plan_length = plans.shape()[1];
        let is_valid = plans.shape() == [starts.len(), plan_length, 5]
            && starts.iter().all(|&start| start < battles.len());
        if !is_valid {
            return Err(to_value_error(
                "plans must have shape (len(starts), play_count, 5), and each element of starts \
                 must be an index into battles.",
            ));
        }
        let steps: &[PlannedPlay] = bytemuck::cast_slice(plans.as_slice()?);
        let games: Vec<Game> =
            battles.iter().map(|battle| battle.get().lock_game().clone()).collect();
        let outcomes = self.0.run_games(py, starts.len(), ticks, |index, frames| {
            let plan = &steps[index * plan_length..][..plan_length];
            run_plan(&games[starts[index]], plan, ticks).write_frame(frames);
        });
        outcomes.map(Frames::from)
    }
}
