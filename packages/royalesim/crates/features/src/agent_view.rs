//! One team's view of one game's state, from which that team's observation is computed.

use engine::{COLUMNS, MAX_ABILITIES, ROWS};

use crate::frames::{Entity, Frames, Game, HEIGHT, Memory, NONE, Player, Spell, TILE, WIDTH};
use crate::visibility::Reveal;

/// The rows of one game, from the perspective of `team`.
///
/// The enemy's player row and the entities are private, so that kernels get them only through the
/// methods that remove hidden information.
pub struct AgentView<'a> {
    pub team: usize,
    pub game: &'a Game,
    pub own: &'a Player,
    pub own_memory: &'a Memory,
    pub enemy_memory: &'a Memory,
    /// Both teams' active spells. Read a spell's target position with [`Self::get_spell_aim`].
    pub spells: &'a [Spell],
    enemy: &'a Player,
    entities: &'a [Entity],
}

impl<'a> AgentView<'a> {
    /// Creates the view for `agent_index`, which is `2 * game + team`.
    pub fn new(frames: &'a Frames, memories: &'a [[Memory; 2]], agent_index: usize) -> Self {
        let (game, team) = (agent_index / 2, agent_index % 2);
        Self {
            team,
            game: &frames.games[game],
            own: &frames.players[game][team],
            own_memory: &memories[game][team],
            enemy_memory: &memories[game][1 - team],
            spells: frames.spells.get_rows(game),
            enemy: &frames.players[game][1 - team],
            entities: frames.entities.get_rows(game),
        }
    }

    pub fn is_enemy(&self, team: i32) -> bool {
        team != self.team as i32
    }

    /// Returns the enemy player's state, with [`NONE`] in each hidden field that `reveal` does not
    /// expose.
    // Forced inlining lets the compiler skip the fields of `Player` that the caller does not read.
    #[inline(always)]
    pub fn get_enemy(&self, reveal: Reveal) -> Player {
        self.enemy.redact(reveal)
    }

    /// Iterates over the entities that this team can observe or that `reveal` exposes.
    pub fn iter_entities(&self, reveal: Reveal) -> impl Iterator<Item = &'a Entity> + Clone {
        let team = self.team as i32;
        self.entities.iter().filter(move |entity| entity.is_visible_to(team, reveal))
    }

    /// Returns the target position (x, y) of `spell`, or `None` if that position is hidden from the
    /// observing team.
    pub fn get_spell_aim(&self, spell: &Spell, reveal: Reveal) -> Option<(i32, i32)> {
        spell.is_aim_visible_to(self.team as i32, reveal).then_some((spell.aim_x, spell.aim_y))
    }

    /// Returns the card id of each of the observing team's hero and champion abilities, padded with
    /// [`NONE`].
    pub fn get_ability_cards(&self) -> [i32; MAX_ABILITIES] {
        let Player { buttons, ability_card, .. } = self.own;
        std::array::from_fn(
            |index| if (index as i32) < *buttons { ability_card[index] } else { NONE },
        )
    }

    /// Returns whether `entity` was stunned at any time since the previous observation.
    pub fn was_recently_stunned(&self, entity: &Entity) -> bool {
        entity.stun_ticks > 0 || entity.last_stunned_tick >= self.own_memory.previous_tick
    }

    /// Clamps (`x`, `y`) to the arena, and rotates the point so that the observing team's king
    /// tower is at low y.
    pub fn to_own_coordinates(&self, x: i32, y: i32) -> (i32, i32) {
        let (x, y) = (x.clamp(0, WIDTH), y.clamp(0, HEIGHT));
        if self.team == 0 { (x, y) } else { (WIDTH - x, HEIGHT - y) }
    }

    /// Returns the row-major index, from the observing team's perspective, of the tile at (`x`,
    /// `y`).
    pub fn get_tile_index(&self, x: i32, y: i32) -> usize {
        let (x, y) = self.to_own_coordinates(x, y);
        ((y / TILE).min(ROWS - 1) * COLUMNS + (x / TILE).min(COLUMNS - 1)) as usize
    }
}
