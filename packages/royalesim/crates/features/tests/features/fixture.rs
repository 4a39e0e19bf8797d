//! Builds battle-state tables and observation kernels for the tests.

use features::frames::{Entity, Game, Memory, NONE, Player, Spell, TILE};
use features::kernels::{Dtype, Kernel, Spec};
use features::{AgentView, Frames};
use proptest::test_runner::{Config, RngSeed};

pub const BLUE: i32 = 0;
pub const RED: i32 = 1;
pub const TILE_COUNT: usize = 32 * 18;

/// Returns a proptest configuration that generates the same `case_count` cases on every run.
pub fn create_seeded_config(case_count: u32) -> Config {
    let rng_seed = RngSeed::Fixed(0);
    Config { cases: case_count, rng_seed, failure_persistence: None, ..Config::default() }
}

/// The state of one test game, as rows of the battle-state tables.
#[derive(Clone, Debug)]
pub struct Scene {
    pub game: Game,
    pub players: [Player; 2],
    pub memory: [Memory; 2],
    pub entities: Vec<Entity>,
    pub spells: Vec<Spell>,
}

impl Default for Scene {
    /// An empty arena at tick 200. Each team has 5 elixir, and cards 0 to 3 at costs 2, 4, 5 and 6.
    fn default() -> Self {
        let player = Player {
            elixir_milli: 5000,
            hand: [0, 1, 2, 3],
            hand_costs: [2, 4, 5, 6],
            next_card: 4,
            deck: [0, 1, 2, 3, 4, 5, 6, 7],
            tower_hp: [1000; 3],
            tower_max_hp: [1000; 3],
            mirror_target: NONE,
            ..Player::default()
        };
        Self {
            game: Game { tick: 200, regular_ticks: 3600, overtime_ticks: 2400, ..Game::default() },
            players: [player; 2],
            memory: [Memory::new(200, 5000); 2],
            entities: Vec::new(),
            spells: Vec::new(),
        }
    }
}

impl Scene {
    pub fn build_frames(&self) -> Frames {
        let mut frames =
            Frames { games: vec![self.game], players: vec![self.players], ..Frames::default() };
        frames.entities.push_game(self.entities.iter().copied());
        frames.spells.push_game(self.spells.iter().copied());
        frames
    }

    /// Returns the observation array that `kernel` writes for `team`, flattened and converted to
    /// `f32`.
    pub fn run_kernel(&self, kernel: &dyn Kernel, team: i32) -> Vec<f32> {
        fn run<T: bytemuck::Pod + Into<f32>>(kernel: &dyn Kernel, view: &AgentView) -> Vec<f32> {
            let mut output = vec![T::zeroed(); kernel.build_layout().shape.iter().product()];
            kernel.write(view, bytemuck::cast_slice_mut(&mut output));
            output.into_iter().map(T::into).collect()
        }
        let (frames, memories) = (self.build_frames(), [self.memory]);
        let view = AgentView::new(&frames, &memories, team as usize);
        match kernel.build_layout().dtype {
            Dtype::Float32 => run::<f32>(kernel, &view),
            Dtype::Int16 => run::<i16>(kernel, &view),
            Dtype::Int8 => run::<i8>(kernel, &view),
            Dtype::Uint8 => run::<u8>(kernel, &view),
        }
    }

    /// Returns the slice named `key` of the observation array that `kernel` writes for `team`.
    pub fn read_field(&self, kernel: &dyn Kernel, team: i32, key: &str) -> Vec<f32> {
        let layout = kernel.build_layout();
        let stride: usize = layout.shape[layout.axis + 1..].iter().product();
        let index = layout.fields.iter().position(|field| field.key == key).expect(key);
        let offset: usize = layout.fields[..index].iter().map(|field| field.size).sum();
        let range = offset * stride..(offset + layout.fields[index].size) * stride;
        let output = self.run_kernel(kernel, team);
        let rows = output.chunks(layout.shape[layout.axis] * stride);
        rows.flat_map(|row| &row[range.clone()]).copied().collect()
    }
}

/// Returns a troop with card id 2 and 500 of 1000 hitpoints, at the centre of a tile.
pub fn create_troop(team: i32, column: i32, row: i32) -> Entity {
    let (x, y) = (column * TILE + TILE / 2, row * TILE + TILE / 2);
    let defaults = Entity { target_uid: NONE, last_stunned_tick: NONE, ..Entity::default() };
    Entity { team, x, y, card_id: 2, hp: 500, max_hp: 1000, ..defaults }
}

/// Builds the observation kernel `name` from `settings` in TOML, or returns its validation error.
pub fn try_create_kernel(name: &str, settings: &str) -> Result<Box<dyn Kernel>, &'static str> {
    toml::from_str::<Spec>(&format!("[{name}]\n{settings}")).unwrap().into_kernel()
}

/// Builds the observation kernel `name` for 10 cards, with every optional feature enabled, and
/// exposing the hidden information that `reveal` lists.
pub fn create_kernel(name: &str, reveal: &str) -> Box<dyn Kernel> {
    let planes = if name == "planes" { vec![0.0; 4 * TILE_COUNT] } else { Vec::new() };
    let settings = format!(
        "card_count = 10
        row_count = 12
        max_row_count = 12
        units = true
        spells = true
        compact = false
        enemy_last_card = true
        unit_status = true
        terrain = {planes:?}
        troop_zones = {planes:?}
        reveal = {{ {reveal} }}
        extras.evolutions = true
        extras.evolution_progress = true
        extras.heroes = true
        extras.buttons = true
        extras.tower_troops = 4"
    );
    try_create_kernel(name, &settings).unwrap()
}

/// Builds an action mask kernel for 10 cards, with every tile legal and plays allowed from tick
/// 100. Card 0 is a 3 by 3 building, which is legal only where its footprint is free.
pub fn create_mask_kernel() -> Box<dyn Kernel> {
    let settings = format!(
        "can_play = {{ first_play_tick = 100, buttons = true }}
        position_count = {TILE_COUNT}
        placements = {:?}
        mirrors = []
        zones = {:?}
        fixed_buildings = [{{ size = 3, buildable_tiles = {:?} }}]",
        [0; 10],
        [1; 8 * TILE_COUNT],
        [[(1 << 18) - 1; 32]; 2],
    );
    try_create_kernel("mask", &settings).unwrap()
}

/// Returns the index of each non-zero element of `values`.
pub fn find_nonzero_indices(values: &[f32]) -> Vec<usize> {
    (0..values.len()).filter(|&index| values[index] != 0.0).collect()
}
