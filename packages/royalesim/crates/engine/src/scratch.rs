//! Per-thread buffers and caches that the simulation reuses across ticks and across battles.

use crate::Point;
use crate::combat::effect_queue::{QueueEntry, QueuedEffect};
use crate::combat::lethal_damage::LethalDamageTracker;
use crate::movement::collision::Neighbours;
use crate::pathfinding::path_cache::PathCache;
use crate::spatial::broad_phase::BroadPhase;
use crate::state::battle::UnitIndex;
use crate::state::event::{DeathEvent, ElixirEvent};

/// Working memory for one thread. Its contents never affect the result of a battle.
#[derive(Default)]
pub struct Scratch {
    /// The unit deaths during the latest call of [`Battle::run_ticks`](crate::Battle::run_ticks).
    pub deaths: Vec<DeathEvent>,
    /// The elixir costs and grants during the latest call of `run_ticks`.
    pub elixir_events: Vec<ElixirEvent>,
    pub(crate) broad_phase: BroadPhase,
    pub(crate) lethal_damage: LethalDamageTracker,
    pub(crate) neighbours: Neighbours,
    pub(crate) path_cache: PathCache,
    pub(crate) effect_queue: Vec<QueueEntry>,
    /// Whether the movement phase of the current tick has finished.
    pub(crate) is_movement_done: bool,
    /// The number of card scripts that are currently running inside one another.
    pub(crate) script_depth: u8,
    /// The number of script effects run on the current tick, which is limited by `MAX_EFFECTS`.
    pub(crate) effect_count: u32,
    /// While a projectile's `on.land` script runs, the projectile's position before its last move.
    pub(crate) pre_impact_position: Option<Point>,
    index_buffer_pool: Vec<Vec<UnitIndex>>,
}

impl Scratch {
    /// Returns an empty vector of unit indices from a pool, to avoid an allocation. The caller
    /// gives the vector back with `release_index_buffer`.
    pub(crate) fn acquire_index_buffer(&mut self) -> Vec<UnitIndex> {
        self.index_buffer_pool.pop().unwrap_or_default()
    }

    pub(crate) fn release_index_buffer(&mut self, mut buffer: Vec<UnitIndex>) {
        buffer.clear();
        self.index_buffer_pool.push(buffer);
    }

    /// Returns the total damage that `effect_queue` holds for the unit at index `unit`.
    pub(crate) fn sum_queued_damage(&self, unit: UnitIndex) -> i32 {
        let amounts = self.effect_queue.iter().map(|entry| match entry.effect {
            QueuedEffect::Damage { amount, .. } if entry.target == unit => amount,
            _ => 0,
        });
        amounts.fold(0, i32::saturating_add)
    }
}
