//! The state of many games, as flat tables of 32-bit integers.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use engine::InformationCategory;

use crate::visibility::Reveal;

/// The number of position units per tile in the battle-state tables.
pub const TILE: i32 = 18_000;
pub const WIDTH: i32 = engine::COLUMNS * TILE;
pub const HEIGHT: i32 = engine::ROWS * TILE;
/// The table value for an absent card, target or tower slot, and for a value that is hidden from
/// the observer.
pub const NONE: i32 = -1;

pub mod kind {
    pub const TROOP: i32 = 0;
    pub const BUILDING: i32 = 1;
    pub const KING_TOWER: i32 = 2;
    pub const PRINCESS_TOWER: i32 = 3;
}

pub mod motion {
    pub const FLIGHT: i32 = 0;
    pub const AIRBORNE: i32 = 1;
    pub const ROLLING: i32 = 2;
    pub const AREA: i32 = 3;
    pub const PULSING: i32 = 4;
    pub const FUSE: i32 = 5;
    pub const STRIKES: i32 = 6;
    pub const SCHEDULED: i32 = 7;
}

pub mod status {
    pub const UNDERGROUND: i32 = 1;
    pub const INVISIBLE: i32 = 2;
    pub const HIDDEN: i32 = 4;
    pub const EVOLVED: i32 = 8;
    pub const HERO: i32 = 16;
    pub const CLONE: i32 = 32;
    pub const WINDUP: i32 = 64;
    pub const ABILITY_ACTIVE: i32 = 128;
    pub const CHARGED: i32 = 256;
    pub const GROUNDED: i32 = 512;
    pub const RAGED: i32 = 1024;
    pub const SLOWED: i32 = 2048;
    pub const UNSPENT: i32 = 4096;
    pub const INTANGIBLE: i32 = 8192;
}

/// The description of one field of a [`Row`].
#[derive(Clone, Copy, Debug)]
pub struct Column {
    pub name: &'static str,
    /// The number of 32-bit integers in the field.
    pub width: usize,
    /// The kind of information in the field, which determines whether the opposing player can
    /// observe it.
    pub category: InformationCategory,
}

/// A row of a battle-state table. Python builds the table's NumPy dtype from `COLUMNS`, so the
/// layout is defined once.
pub trait Row: Pod {
    const COLUMNS: &[Column];
}

/// Defines row structs. Each field is `name: type => InformationCategory variant`, so a column
/// without a category does not compile. The field names are stored in trace files.
macro_rules! rows {
    ($($(#[$row_doc:meta])* $name:ident {
        $($(#[$field_doc:meta])* $field:ident: $type:ty => $category:ident,)*
    })*) => {$(
        $(#[$row_doc])*
        #[repr(C)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
        pub struct $name { $($(#[$field_doc])* pub $field: $type,)* }

        impl Row for $name {
            const COLUMNS: &[Column] = &[$(Column {
                name: stringify!($field),
                width: size_of::<$type>() / 4,
                category: InformationCategory::$category,
            }),*];
        }

        impl $name {
            /// Returns a copy with [`NONE`] in each hidden column that `reveal` does not expose.
            #[inline(always)]
            pub fn redact(&self, reveal: Reveal) -> Self {
                Self {$(
                    $field: if reveal.allows(InformationCategory::$category) {
                        self.$field
                    } else {
                        bytemuck::cast([NONE; size_of::<$type>() / 4])
                    },
                )*}
            }
        }
    )*};
}

rows! {
    Game {
        tick: i32 => Board,
        regular_ticks: i32 => Board,
        overtime_ticks: i32 => Board,
        elixir_rate: i32 => Board,
        overtime: i32 => Board,
        game_over: i32 => Board,
        winner: i32 => Board,
    }

    /// One team's state. The tower arrays are ordered king, left, right, from that team's
    /// perspective.
    Player {
        elixir_milli: i32 => Elixir,
        hand: [i32; 4] => Hand,
        next_card: i32 => Queue,
        crowns: i32 => Board,
        tower_hp: [i32; 3] => Board,
        tower_max_hp: [i32; 3] => Board,
        king_active: i32 => Board,
        hand_costs: [i32; 4] => Hand,
        /// 1 for each hand slot that is unplayable for a reason other than elixir or the clock.
        hand_blocked: [i32; 4] => Hand,
        deck: [i32; 8] => Deck,
        /// The card that a Mirror would copy.
        mirror_target: i32 => PlayHistory,
        /// 1 for each hand slot whose play is accepted, but still within the command delay.
        hand_pending: [i32; 4] => Commands,
        pending_cost: i32 => Commands,
        tower_troop: i32 => Board,
        /// The form (base, evolution or hero) of each deck card. `next_forms`, `evo_plays` and
        /// `evo_cycle` are also indexed by deck slot.
        forms: [i32; 8] => Forms,
        next_forms: [i32; 8] => Forms,
        evo_plays: [i32; 8] => Forms,
        evo_cycle: [i32; 8] => Forms,
        /// The number of hero and champion abilities in the deck. Later elements of the `ability_*`
        /// arrays are zero.
        buttons: i32 => Abilities,
        /// 1 for each ability that can be activated, ignoring elixir and the clock.
        ability_available: [i32; 3] => Abilities,
        ability_spent: [i32; 3] => Abilities,
        ability_cost: [i32; 3] => Abilities,
        ability_card: [i32; 3] => Abilities,
        ability_cooldown: [i32; 3] => Abilities,
    }

    Entity {
        game: i32 => Board,
        uid: i32 => Board,
        team: i32 => Board,
        kind: i32 => Board,
        card_id: i32 => Board,
        tower_slot: i32 => Board,
        x: i32 => Board,
        y: i32 => Board,
        hp: i32 => Board,
        max_hp: i32 => Board,
        radius: i32 => Board,
        flying: i32 => Board,
        deploy_ticks: i32 => Board,
        stun_ticks: i32 => Board,
        knockback_ticks: i32 => Board,
        footprint: [i32; 4] => Board,
        target_uid: i32 => Board,
        attack_phase: i32 => Board,
        facing: [i32; 2] => Board,
        shield: i32 => Board,
        status_flags: i32 => Board,
        level: i32 => Board,
        unit_type: i32 => Board,
        last_stunned_tick: i32 => Board,
        /// The entity's part of its card's cost, in thousandths of an elixir.
        elixir_milli: i32 => Board,
        mount_uid: i32 => Board,
        ability_ticks: i32 => Board,
    }

    Buff {
        game: i32 => Board,
        uid: i32 => Board,
        buff_id: i32 => Board,
        ms_left: i32 => Board,
    }

    Spell {
        game: i32 => Board,
        team: i32 => Board,
        card_id: i32 => Board,
        motion: i32 => Board,
        x: i32 => Board,
        y: i32 => Board,
        aim_x: i32 => SpellAim,
        aim_y: i32 => SpellAim,
        delay_ticks: i32 => Board,
        travelled: i32 => Board,
        length: i32 => Board,
        hits: i32 => Board,
        ticks_flown: i32 => Board,
        /// The radius of the spell's effect.
        radius: i32 => Board,
        form: i32 => Board,
    }

    Projectile {
        game: i32 => Board,
        team: i32 => Board,
        x: i32 => Board,
        y: i32 => Board,
        aim_x: i32 => Board,
        aim_y: i32 => Board,
        target_uid: i32 => Board,
        splash: i32 => Board,
        firer_card_id: i32 => Board,
    }

    /// The result of a command submitted during the latest step. `status` is 0 if the command was
    /// accepted.
    Play {
        game: i32 => Board,
        team: i32 => Board,
        hand_slot: i32 => Commands,
        card_id: i32 => Commands,
        status: i32 => Commands,
        tick: i32 => Commands,
        x: i32 => Commands,
        y: i32 => Commands,
        cost: i32 => Commands,
    }

    /// A change to a team's elixir that both players observe: a card play, an ability cost or an
    /// elixir grant.
    LedgerEntry {
        game: i32 => PlayHistory,
        team: i32 => PlayHistory,
        card_id: i32 => PlayHistory,
        tick: i32 => PlayHistory,
        elixir_milli: i32 => PlayHistory,
        form: i32 => PlayHistory,
    }

    Death {
        game: i32 => Board,
        uid: i32 => Board,
        team: i32 => Board,
        kind: i32 => Board,
        card_id: i32 => Board,
        tick: i32 => Board,
        x: i32 => Board,
        y: i32 => Board,
        elixir_milli: i32 => Board,
    }

    /// Match memory: one team's elixir and card-cycle counts, which both players can infer from the
    /// observed plays and elixir changes.
    Memory {
        /// The tick of the latest update. `previous_tick` is the tick of the update before it.
        tick: i32 => PlayHistory,
        previous_tick: i32 => PlayHistory,
        /// The team's elixir as estimated from its observed elixir changes, in ten-thousandths of
        /// an elixir.
        elixir: i32 => PlayHistory,
        leaked: i32 => PlayHistory,
        plays: i32 => PlayHistory,
        /// The tick of the first memory update that included the team's latest card play.
        last_play_tick: i32 => PlayHistory,
        /// The card ids of the team's most recent plays, newest first.
        recent: [i32; 8] => PlayHistory,
        /// The distinct card ids that the team has played, in order of first play.
        seen: [i32; 8] => PlayHistory,
        /// The play count of each card in `seen`. `seen_forms` holds whether each card was played
        /// as an evolution or a hero.
        seen_plays: [i32; 8] => PlayHistory,
        seen_forms: [i32; 8] => PlayHistory,
        /// The number of observed card plays and ability activations that cost more than the team's
        /// estimated elixir.
        unaffordable: i32 => PlayHistory,
        /// 1 if the estimated elixir has equalled the true elixir at every update so far, and
        /// otherwise 0.
        exact: i32 => Elixir,
        /// The number of env steps that the team both began and ended at maximum elixir.
        full_steps: i32 => PlayHistory,
    }
}

/// One battle-state table: the rows of all games, in game order. The first column of each row is
/// its game index.
#[derive(Clone, Debug)]
pub struct Table<R> {
    pub rows: Vec<R>,
    /// Game `i` has the rows from `offsets[i]` up to `offsets[i + 1]`.
    pub offsets: Vec<i32>,
}

impl<R> Default for Table<R> {
    fn default() -> Self {
        Self::with_capacity(1, 0)
    }
}

impl<R> Table<R> {
    fn with_capacity(game_count: usize, rows_per_game: usize) -> Self {
        let mut offsets = Vec::with_capacity(game_count + 1);
        offsets.push(0);
        Self { rows: Vec::with_capacity(game_count * rows_per_game), offsets }
    }
}

fn get_game_column_mut<R: Row>(row: &mut R) -> &mut i32 {
    &mut bytemuck::cast_slice_mut(std::slice::from_mut(row))[0]
}

impl<R: Row> Table<R> {
    pub fn get_rows(&self, game: usize) -> &[R] {
        &self.rows[self.offsets[game] as usize..self.offsets[game + 1] as usize]
    }

    /// Appends `rows` as the next game, and sets their `game` column.
    pub fn push_game(&mut self, rows: impl IntoIterator<Item = R>) {
        let (game, start) = (self.offsets.len() as i32 - 1, self.rows.len());
        self.rows.extend(rows);
        self.rows[start..].iter_mut().for_each(|row| *get_game_column_mut(row) = game);
        self.offsets.push(self.rows.len() as i32);
    }

    fn append(&mut self, other: &Self, games: Range<usize>) {
        let (offsets, start) = (&other.offsets[games.start..=games.end], self.rows.len());
        let game_shift = (self.offsets.len() - 1) as i32 - games.start as i32;
        self.rows
            .extend_from_slice(&other.rows[offsets[0] as usize..offsets[games.len()] as usize]);
        if game_shift != 0 {
            self.rows[start..].iter_mut().for_each(|row| *get_game_column_mut(row) += game_shift);
        }
        self.offsets.extend(offsets[1..].iter().map(|end| end - offsets[0] + start as i32));
    }

    /// Builds a table, or returns `None` unless the `game` column is sorted and below `game_count`.
    pub fn from_rows(mut rows: Vec<R>, game_count: usize) -> Option<Self> {
        let game_indices: Vec<i32> = rows.iter_mut().map(|row| *get_game_column_mut(row)).collect();
        let find_offset = |game| game_indices.partition_point(|&index| index < game) as i32;
        let is_ordered = game_indices.is_sorted()
            && game_indices.iter().all(|&index| (index as usize) < game_count);
        is_ordered
            .then(|| Self { rows, offsets: (0..=game_count as i32).map(find_offset).collect() })
    }
}

/// The state tables of a batch of games, and the events (plays, elixir changes and deaths) of the
/// latest step.
#[derive(Clone, Debug, Default)]
pub struct Frames {
    pub games: Vec<Game>,
    pub players: Vec<[Player; 2]>,
    pub entities: Table<Entity>,
    pub buffs: Table<Buff>,
    pub spells: Table<Spell>,
    pub projectiles: Table<Projectile>,
    pub plays: Table<Play>,
    pub ledger: Table<LedgerEntry>,
    pub deaths: Table<Death>,
}

impl Frames {
    /// Returns empty state tables with enough capacity for `game_count` typical games.
    pub fn with_capacity(game_count: usize) -> Self {
        Self {
            games: Vec::with_capacity(game_count),
            players: Vec::with_capacity(game_count),
            entities: Table::with_capacity(game_count, 20),
            buffs: Table::with_capacity(game_count, 2),
            spells: Table::with_capacity(game_count, 1),
            projectiles: Table::with_capacity(game_count, 2),
            plays: Table::with_capacity(game_count, 1),
            ledger: Table::with_capacity(game_count, 1),
            deaths: Table::with_capacity(game_count, 1),
        }
    }

    /// Returns state tables that hold the games of all `chunks`, in order.
    pub fn concatenate(mut chunks: Vec<Self>) -> Self {
        if chunks.len() <= 1 {
            return chunks.pop().unwrap_or_default();
        }
        let mut frames = Self::with_capacity(chunks.iter().map(|chunk| chunk.games.len()).sum());
        chunks.iter().for_each(|chunk| frames.append(chunk, 0..chunk.games.len()));
        frames
    }

    /// Appends the games of `other` whose indices are in the range `games`.
    pub fn append(&mut self, other: &Self, games: Range<usize>) {
        self.games.extend_from_slice(&other.games[games.clone()]);
        self.players.extend_from_slice(&other.players[games.clone()]);
        self.entities.append(&other.entities, games.clone());
        self.buffs.append(&other.buffs, games.clone());
        self.spells.append(&other.spells, games.clone());
        self.projectiles.append(&other.projectiles, games.clone());
        self.plays.append(&other.plays, games.clone());
        self.ledger.append(&other.ledger, games.clone());
        self.deaths.append(&other.deaths, games);
    }
}

impl Player {
    /// Returns each tower's hitpoints as a fraction of its maximum.
    pub fn get_tower_health(&self) -> [f64; 3] {
        [0, 1, 2].map(|tower| f64::from(self.tower_hp[tower]) / f64::from(self.tower_max_hp[tower]))
    }

    /// Returns a bit mask of the player's destroyed princess towers: 1 for the left and 2 for the
    /// right, from that player's perspective.
    #[inline(always)]
    pub fn get_destroyed_princess_mask(&self) -> usize {
        usize::from(self.tower_hp[1] <= 0) + 2 * usize::from(self.tower_hp[2] <= 0)
    }
}

impl Entity {
    /// Returns whether any of `flags` is set. A negative `status_flags` means no flags.
    pub fn has_status(&self, flags: i32) -> bool {
        self.status_flags > 0 && self.status_flags & flags != 0
    }

    pub fn is_tower(&self) -> bool {
        self.kind >= kind::KING_TOWER
    }
}
