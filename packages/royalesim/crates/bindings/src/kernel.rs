//! Runs observation kernels (functions that each compute one observation array) on battle-state
//! tables, and writes the results into the caller's arrays.

use engine::rules::Periods;
use features::AgentView;
use features::frames::Memory;
use features::kernels::{Dtype, Layout, Spec};
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1, PyReadwriteArrayDyn};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::frames::{Frames, cast_rows};
use crate::to_value_error;

#[pyclass(frozen, module = "royalesim._native")]
pub struct Kernel {
    kernel: Box<dyn features::kernels::Kernel>,
    layout: Layout,
}

#[pymethods]
impl Kernel {
    /// Creates an observation kernel from `spec`, its name and settings ([`Spec`]) in MessagePack.
    #[new]
    fn new(spec: &[u8]) -> PyResult<Self> {
        let spec: Spec = rmp_serde::from_slice(spec).map_err(to_value_error)?;
        let kernel = spec.into_kernel().map_err(to_value_error)?;
        Ok(Self { layout: kernel.build_layout(), kernel })
    }

    /// Returns the dtype, shape and fields of the kernel's output ([`Layout`]) in MessagePack.
    fn encode_layout<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &rmp_serde::to_vec_named(&self.layout).map_err(to_value_error)?))
    }
}

enum Output<'py> {
    Float32(PyReadwriteArrayDyn<'py, f32>),
    Int16(PyReadwriteArrayDyn<'py, i16>),
    Int8(PyReadwriteArrayDyn<'py, i8>),
    Uint8(PyReadwriteArrayDyn<'py, u8>),
}

impl<'py> Output<'py> {
    fn borrow(array: &Bound<'py, PyAny>, dtype: Dtype) -> PyResult<Self> {
        fn borrow_typed<'py, T: numpy::Element>(
            array: &Bound<'py, PyAny>,
        ) -> PyResult<PyReadwriteArrayDyn<'py, T>> {
            Ok(array.cast::<numpy::PyArrayDyn<T>>()?.try_readwrite()?)
        }
        match dtype {
            Dtype::Float32 => borrow_typed(array).map(Self::Float32),
            Dtype::Int16 => borrow_typed(array).map(Self::Int16),
            Dtype::Int8 => borrow_typed(array).map(Self::Int8),
            Dtype::Uint8 => borrow_typed(array).map(Self::Uint8),
        }
    }

    /// Returns the array's element count and its bytes.
    fn get_bytes(&mut self) -> PyResult<(usize, &mut [u8])> {
        Ok(match self {
            Self::Float32(array) => (array.len(), bytemuck::cast_slice_mut(array.as_slice_mut()?)),
            Self::Int16(array) => (array.len(), bytemuck::cast_slice_mut(array.as_slice_mut()?)),
            Self::Int8(array) => (array.len(), bytemuck::cast_slice_mut(array.as_slice_mut()?)),
            Self::Uint8(array) => (array.len(), array.as_slice_mut()?),
        })
    }
}

fn cast_memories<'a>(
    frames: &Frames,
    memory: &'a PyReadonlyArray1<i32>,
) -> PyResult<&'a [[Memory; 2]]> {
    let memories = cast_rows(memory.as_slice()?, "memory")?;
    if memories.len() == frames.tables.games.len() {
        Ok(memories)
    } else {
        Err(to_value_error("memory and frames must hold the same number of games."))
    }
}

/// Fills each observation array in `outputs` by running the kernel that is paired with the array.
/// Row `i` is the observation of the agent `agent_indices[i]` (`2 * game + team`).
#[pyfunction]
pub fn write_observations(
    py: Python,
    frames: &Frames,
    memory: PyReadonlyArray1<i32>,
    agent_indices: PyReadonlyArray1<i64>,
    outputs: Vec<(Bound<Kernel>, Bound<PyAny>)>,
) -> PyResult<()> {
    let (memories, agent_indices) = (cast_memories(frames, &memory)?, agent_indices.as_slice()?);
    if let Some(index) =
        agent_indices.iter().find(|&&index| index as u64 >= 2 * memories.len() as u64)
    {
        return Err(to_value_error(format!(
            "Agent index {index} is out of range for {} games.",
            memories.len()
        )));
    }
    let borrow =
        |(kernel, array): &(Bound<Kernel>, _)| Output::borrow(array, kernel.get().layout.dtype);
    let mut arrays = outputs.iter().map(borrow).collect::<PyResult<Vec<_>>>()?;
    let chunk_size = frames.thread_pool.get_chunk_size(agent_indices.len());
    let mut chunks: Vec<_> =
        agent_indices.chunks(chunk_size).map(|agent_indices| (agent_indices, Vec::new())).collect();
    for ((kernel, _), array) in outputs.iter().zip(&mut arrays) {
        let (Kernel { kernel, layout }, (value_count, bytes)) = (kernel.get(), array.get_bytes()?);
        if value_count != agent_indices.len() * layout.shape.iter().product::<usize>() {
            return Err(to_value_error(format!(
                "Each output array must have one row of shape {:?} per agent.",
                layout.shape
            )));
        }
        if let Some(row_bytes) =
            bytes.len().checked_div(agent_indices.len()).filter(|&bytes| bytes > 0)
        {
            for ((_, jobs), rows) in chunks.iter_mut().zip(bytes.chunks_mut(chunk_size * row_bytes))
            {
                jobs.push((kernel, rows.chunks_exact_mut(row_bytes)));
            }
        }
    }
    py.detach(|| {
        frames.thread_pool.map(chunks, |(agent_indices, mut jobs)| {
            for &agent_index in agent_indices {
                let view = AgentView::new(&frames.tables, memories, agent_index as usize);
                for (kernel, rows) in &mut jobs {
                    let row = rows.next().expect("the output has one row per agent");
                    row.fill(0);
                    kernel.write(&view, row);
                }
            }
        })
    });
    Ok(())
}

/// Updates match memory (the elixir and card-cycle counts tracked from public plays), using an
/// engine's elixir regeneration schedule.
#[pyclass(frozen, module = "royalesim._native")]
pub struct MatchMemoryUpdater(Periods);

#[pymethods]
impl MatchMemoryUpdater {
    /// Creates an updater from `periods`, the elixir regeneration schedule ([`Periods`]) in
    /// MessagePack.
    #[new]
    fn new(periods: &[u8]) -> PyResult<Self> {
        rmp_serde::from_slice(periods).map(Self).map_err(to_value_error)
    }

    /// Returns each team's initial elixir and card-cycle counts as a flat array, for games that
    /// start in the state `frames`.
    #[staticmethod]
    fn create_memory<'py>(py: Python<'py>, frames: &Frames) -> Bound<'py, PyArray1<i32>> {
        let games = frames.tables.games.iter().zip(&frames.tables.players);
        let memories: Vec<_> = games
            .map(|(game, teams)| teams.map(|team| Memory::new(game.tick, team.elixir_milli)))
            .collect();
        PyArray1::from_slice(py, bytemuck::cast_slice(&memories))
    }

    /// Returns a copy of `memory` (the flattened elixir and card-cycle counts), advanced to each
    /// game's tick in `frames`.
    fn advance_memory<'py>(
        &self,
        memory: PyReadonlyArray1<'py, i32>,
        frames: &Frames,
    ) -> PyResult<Bound<'py, PyArray1<i32>>> {
        let mut memories = cast_memories(frames, &memory)?.to_vec();
        features::memory::advance_memories(&mut memories, &frames.tables, &self.0);
        Ok(PyArray1::from_slice(memory.py(), bytemuck::cast_slice(&memories)))
    }
}
