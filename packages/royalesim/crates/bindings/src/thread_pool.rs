//! The thread pool that steps a batch of battles and computes the batch's observations.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use features::Frames;
use pyo3::{PyResult, Python};
use rayon::ThreadPoolBuilder;

/// The minimum job count for parallel execution. With fewer jobs, waking a thread costs more time
/// than it saves.
const MIN_PARALLEL_JOBS: usize = 16;
/// The number of job chunks per thread. With several chunks each, one slow chunk does not leave the
/// other threads idle.
const CHUNKS_PER_THREAD: usize = 12;
/// The approximate number of ticks that each thread runs between checks for Ctrl-C.
const TICKS_PER_ROUND: usize = 1 << 18;

/// A cloneable handle to a lazily started pool. The default runs all jobs on the calling thread.
#[derive(Clone, Default)]
pub struct ThreadPool(Option<Arc<SharedPool>>);

struct SharedPool {
    thread_count: usize,
    /// The id of the process that created the pool. Threads do not survive a fork, so a child
    /// process runs its jobs serially.
    process_id: u32,
    /// The `thread_count - 1` worker threads. The calling thread is the remaining one.
    worker_pool: OnceLock<Option<rayon::ThreadPool>>,
}

impl ThreadPool {
    pub fn new(thread_count: usize) -> Self {
        let create_pool = || SharedPool {
            thread_count,
            process_id: std::process::id(),
            worker_pool: OnceLock::new(),
        };
        Self((thread_count > 1).then(|| Arc::new(create_pool())))
    }

    /// Returns the worker threads, starting them on first use, or `None` to run serially.
    fn get_workers(&self, job_count: usize) -> Option<&rayon::ThreadPool> {
        let pool = self.0.as_ref().filter(|shared| {
            job_count >= MIN_PARALLEL_JOBS && shared.process_id == std::process::id()
        })?;
        let start_workers =
            || ThreadPoolBuilder::new().num_threads(pool.thread_count - 1).build().ok();
        pool.worker_pool.get_or_init(start_workers).as_ref()
    }

    /// Returns the number of jobs per chunk when `job_count` jobs are distributed over the threads.
    pub fn get_chunk_size(&self, job_count: usize) -> usize {
        let chunk_count = self
            .get_workers(job_count)
            .map_or(1, |pool| (pool.current_num_threads() + 1) * CHUNKS_PER_THREAD);
        job_count.div_ceil(chunk_count).max(1)
    }

    /// Calls `run_game(index, frames)` for each game with the GIL released, and returns the
    /// concatenated state tables that the calls write.
    ///
    /// `ticks` is the duration of each game's run. Long calls are split into rounds of complete
    /// games, and Ctrl-C is checked between rounds.
    pub fn run_games(
        &self,
        py: Python,
        game_count: usize,
        ticks: u32,
        run_game: impl Fn(usize, &mut Frames) + Send + Sync,
    ) -> PyResult<Frames> {
        let thread_count = self.0.as_ref().map_or(1, |pool| pool.thread_count);
        let round_size =
            thread_count * (TICKS_PER_ROUND / ticks.max(1) as usize).max(MIN_PARALLEL_JOBS);
        py.detach(|| {
            let mut chunk_frames = Vec::new();
            for round_start in (0..game_count).step_by(round_size) {
                if round_start > 0 {
                    Python::attach(|py| py.check_signals())?;
                }
                let round_end = game_count.min(round_start + round_size);
                let chunk_size = self.get_chunk_size(round_end - round_start);
                let chunks = (round_start..round_end)
                    .step_by(chunk_size)
                    .map(|start| start..round_end.min(start + chunk_size));
                chunk_frames.extend(self.map(chunks.collect(), |chunk: Range<usize>| {
                    let mut frames = Frames::with_capacity(chunk.len());
                    chunk.for_each(|game| run_game(game, &mut frames));
                    frames
                }));
            }
            Ok(Frames::concatenate(chunk_frames))
        })
    }

    /// Applies `process_chunk` to `chunks` in parallel, and returns the results in order.
    pub fn map<P: Send, R: Send>(
        &self,
        chunks: Vec<P>,
        process_chunk: impl Fn(P) -> R + Send + Sync,
    ) -> Vec<R> {
        let Some(pool) = (chunks.len() > 1).then(|| self.get_workers(usize::MAX)).flatten() else {
            return chunks.into_iter().map(process_chunk).collect();
        };
        let mut results: Vec<Option<R>> = chunks.iter().map(|_| None).collect();
        let queue = Mutex::new(chunks.into_iter().zip(&mut results));
        // The calling thread takes job chunks from the front of the queue and the workers from the
        // back, so that most battles stay in one CPU core's cache between steps.
        let drain_queue = |is_caller: bool| {
            let pop_chunk = || {
                let mut remaining = queue.lock().ok()?;
                if is_caller { remaining.next() } else { remaining.next_back() }
            };
            while let Some((chunk, result)) = pop_chunk() {
                *result = Some(process_chunk(chunk));
            }
        };
        pool.in_place_scope(|scope| {
            scope.spawn_broadcast(|_, _| drain_queue(false));
            drain_queue(true);
        });
        results.into_iter().flatten().collect()
    }
}
