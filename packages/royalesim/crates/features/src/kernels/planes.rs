//! Computes the spatial observation: the arena as feature planes of 32 by 18 tiles.

use engine::{COLUMNS, ROWS};
use serde::Deserialize;

use super::{Dtype, ExtraFeatures, Field, Kernel, Layout, to_fraction};
use crate::AgentView;
use crate::frames::{Entity, Spell, kind, status};
use crate::visibility::Reveal;

const GRID: [usize; 2] = [ROWS as usize, COLUMNS as usize];
const TILE_COUNT: usize = GRID[0] * GRID[1];
const MAX_VALUE: f32 = 64.0;
const SIDES: [&str; 2] = ["own", "enemy"];

type Plane = [f32; TILE_COUNT];

/// The number of planes per team (own, then enemy) at the start of the spatial observation: four
/// entity counts and the hitpoints.
const PLANES_PER_SIDE: usize = 5;
// The channel indices of the planes that every spatial observation has. In an (own, enemy) pair of
// planes, the enemy's plane is second.
const HP: usize = 4;
const DEPLOYING: usize = 10;
const TERRAIN: usize = 12;
const TROOP_ZONE: usize = 14;
const SPELLS: usize = 15;
const OWN_AIM: usize = 17;
const STUNNED: usize = 18;
const STANDARD_PLANE_COUNT: usize = 20;

type StatusPredicate = fn(&Entity, Option<&Entity>) -> bool;

/// The name, description and predicate of each (own, enemy) pair of planes that count the units
/// with a status. A predicate receives a unit and the building or tower that it targets.
const STATUS_COUNTS: [(&str, &str, StatusPredicate); 7] = [
    ("shield", "Units with a shield", |unit, _| unit.shield > 0),
    ("raged", "Units with a speed boost", |unit, _| unit.has_status(status::RAGED)),
    ("slowed", "Units slowed", |unit, _| unit.has_status(status::SLOWED)),
    ("on_tower", "Units targeting a tower", |_, target| target.is_some_and(Entity::is_tower)),
    ("on_building", "Units targeting a building", |_, target| {
        target.is_some_and(|target| target.kind == kind::BUILDING)
    }),
    ("underground", "Units tunnelling", |unit, _| unit.has_status(status::UNDERGROUND)),
    ("hidden", "Buildings retracted underground", |unit, _| unit.has_status(status::HIDDEN)),
];
/// The number of `unit_status` planes: the count pairs, the `hp_frac` pair and `own_invisible`.
const STATUS_PLANE_COUNT: usize = 2 * STATUS_COUNTS.len() + 3;

/// Writes the float planes of the spatial observation.
#[derive(Deserialize)]
pub struct Planes {
    /// The terrain planes, indexed `[team, water or no-deploy, tile]`.
    terrain: Vec<f32>,
    /// The tiles on which the enemy can deploy a troop, flattened from the axes `[bit mask of
    /// destroyed own princess towers, tile]`.
    troop_zones: Vec<f32>,
    reveal: Reveal,
    spell_aim_after_ticks: Option<i32>,
    unit_status: bool,
    extras: ExtraFeatures,
}

fn increment_tile(plane: &mut Plane, tile: usize) {
    plane[tile] = (plane[tile] + 1.0).min(MAX_VALUE);
}

/// Sums `get_value(entity)` per team (own, enemy) and tile. The sums are integers, so they do not
/// depend on the order of `entities`.
fn sum_by_tile<'a>(
    view: &AgentView,
    entities: impl Iterator<Item = &'a Entity>,
    get_value: impl Fn(&Entity) -> i32,
) -> [[i32; TILE_COUNT]; 2] {
    let mut sums = [[0i32; TILE_COUNT]; 2];
    for entity in entities {
        let sum = &mut sums[usize::from(view.is_enemy(entity.team))]
            [view.get_tile_index(entity.x, entity.y)];
        *sum = sum.saturating_add(get_value(entity).max(0));
    }
    sums
}

impl Planes {
    /// Iterates over the (key, description, side, status flag) of the evolution and hero planes.
    fn iter_form_planes(&self) -> impl Iterator<Item = (&'static str, &'static str, usize, i32)> {
        let evolution_planes = [
            ("own_evolved", "Evolved units", 0, status::EVOLVED),
            ("enemy_evolved", "Evolved units", 1, status::EVOLVED),
        ];
        let hero_planes = [
            ("own_hero", "Heroes", 0, status::HERO),
            ("enemy_hero", "Heroes", 1, status::HERO),
            (
                "enemy_hero_unspent",
                "Heroes and champions with an ability charge",
                1,
                status::UNSPENT,
            ),
        ];
        let evolution_planes = evolution_planes.into_iter().filter(|_| self.extras.evolutions);
        evolution_planes.chain(hero_planes.into_iter().filter(|_| self.extras.heroes))
    }

    pub fn validate(self) -> Result<Self, &'static str> {
        let is_valid =
            self.terrain.len() == 4 * TILE_COUNT && self.troop_zones.len() == 4 * TILE_COUNT;
        is_valid
            .then_some(self)
            .ok_or("`terrain` and `troop_zones` must each hold 4 planes of 32 by 18 tiles")
    }

    fn write_standard(&self, view: &AgentView, planes: &mut [Plane]) {
        let terrain = &self.terrain[view.team * 2 * TILE_COUNT..][..2 * TILE_COUNT];
        planes[TERRAIN..TERRAIN + 2].as_flattened_mut().copy_from_slice(terrain);
        let zone =
            &self.troop_zones[view.own.get_destroyed_princess_mask() * TILE_COUNT..][..TILE_COUNT];
        planes[TROOP_ZONE].copy_from_slice(zone);

        let entities = view.iter_entities(self.reveal);
        let hp = sum_by_tile(view, entities.clone(), |entity| entity.hp);
        for entity in entities {
            let (side, tile) =
                (usize::from(view.is_enemy(entity.team)), view.get_tile_index(entity.x, entity.y));
            let class = match entity.kind {
                kind::TROOP => usize::from(entity.flying != 0),
                kind::BUILDING => 2,
                _ => 3,
            };
            increment_tile(&mut planes[side * PLANES_PER_SIDE + class], tile);
            planes[side * PLANES_PER_SIDE + HP][tile] =
                (hp[side][tile] as f32 / 1000.0).min(MAX_VALUE);
            if entity.deploy_ticks > 0 {
                increment_tile(&mut planes[DEPLOYING + side], tile);
            }
            if view.was_recently_stunned(entity) {
                increment_tile(&mut planes[STUNNED + side], tile);
            }
        }
        for spell in view.spells {
            let side = usize::from(view.is_enemy(spell.team));
            increment_tile(&mut planes[SPELLS + side], view.get_tile_index(spell.x, spell.y));
            if side == 0 {
                increment_tile(&mut planes[OWN_AIM], view.get_tile_index(spell.aim_x, spell.aim_y));
            }
        }
    }

    fn write_status(&self, view: &AgentView, planes: &mut [Plane]) {
        let entities = view.iter_entities(self.reveal);
        let hp = sum_by_tile(view, entities.clone(), |entity| entity.hp);
        let max_hp = sum_by_tile(view, entities.clone(), |entity| entity.max_hp);
        let structures: Vec<_> = entities.clone().filter(|unit| unit.kind != kind::TROOP).collect();
        for entity in entities {
            let (side, tile) =
                (usize::from(view.is_enemy(entity.team)), view.get_tile_index(entity.x, entity.y));
            let target = structures.iter().copied().find(|other| other.uid == entity.target_uid);
            for (pair, (_, _, predicate)) in STATUS_COUNTS.iter().enumerate() {
                if predicate(entity, target) {
                    increment_tile(&mut planes[2 * pair + side], tile);
                }
            }
            planes[2 * STATUS_COUNTS.len() + side][tile] =
                to_fraction(hp[side][tile], max_hp[side][tile]);
            if side == 0 && entity.has_status(status::INVISIBLE) {
                increment_tile(&mut planes[STATUS_PLANE_COUNT - 1], tile);
            }
        }
    }
}

fn count_flagged(view: &AgentView, reveal: Reveal, side: usize, bit: i32, plane: &mut Plane) {
    let is_counted =
        |unit: &&Entity| unit.has_status(bit) && usize::from(view.is_enemy(unit.team)) == side;
    let entities = view.iter_entities(reveal).filter(is_counted);
    entities.for_each(|entity| increment_tile(plane, view.get_tile_index(entity.x, entity.y)));
}

/// Increments `plane` at each enemy spell's target position, `get_aim(spell)`. Skips a spell for
/// which `get_aim` returns `None`.
fn write_enemy_aims(
    view: &AgentView,
    plane: &mut Plane,
    get_aim: impl Fn(&Spell) -> Option<(i32, i32)>,
) {
    let enemy_spells = view.spells.iter().filter(|spell| view.is_enemy(spell.team));
    enemy_spells
        .filter_map(get_aim)
        .for_each(|(x, y)| increment_tile(plane, view.get_tile_index(x, y)));
}

impl Kernel for Planes {
    fn build_layout(&self) -> Layout {
        let build_count_field = |key: &str, doc| Field::new(key, doc, MAX_VALUE);
        let build_pair =
            |key: &str, doc, high| SIDES.map(|side| Field::new(format!("{side}_{key}"), doc, high));
        let build_terrain_field = |key| Field {
            is_static: true,
            ..Field::new(key, "The fraction of the tile with this terrain", 1.0)
        };
        let mut fields = Vec::new();
        for side in SIDES {
            for class in ["ground_troops", "air_troops", "buildings", "towers"] {
                fields.push(build_count_field(
                    &format!("{side}_{class}"),
                    "The number of such entities on the tile",
                ));
            }
            fields.push(build_count_field(
                &format!("{side}_hp"),
                "Hitpoints / 1000, towers included",
            ));
        }
        fields.extend(build_pair("deploying", "Units still deploying", MAX_VALUE));
        fields.extend(["water", "no_deploy"].map(build_terrain_field));
        fields.push(Field::new("enemy_troop_zone", "1 where the enemy can deploy a troop", 1.0));
        fields.extend(build_pair("spells", "Active spells, by current position", MAX_VALUE));
        fields.push(build_count_field("own_spell_aim", "Active spells, by target position"));
        fields.extend(build_pair("stunned", "Units stunned since the last observation", MAX_VALUE));
        fields.extend(self.iter_form_planes().map(|(key, doc, ..)| build_count_field(key, doc)));
        if self.spell_aim_after_ticks.is_some() {
            fields.push(build_count_field(
                "enemy_spell_aim_seen",
                "Enemy spells whose target can be inferred",
            ));
        }
        if self.unit_status {
            fields.extend(
                STATUS_COUNTS.iter().flat_map(|(key, doc, _)| build_pair(key, doc, MAX_VALUE)),
            );
            fields.extend(build_pair("hp_frac", "Hitpoints as a fraction of the maximum", 1.0));
            fields.push(build_count_field("own_invisible", "Invisible units"));
        }
        if self.reveal.enemy_invisible {
            fields.push(build_count_field("enemy_invisible", "Invisible units").mark_revealed());
        }
        if self.reveal.enemy_spell_aim {
            fields.push(
                build_count_field("enemy_spell_aim", "Active spells, by target position")
                    .mark_revealed(),
            );
        }
        Layout::new(Dtype::Float32, &GRID, 0, fields)
    }

    fn write(&self, view: &AgentView, output: &mut [u8]) {
        let (mut remaining, _) =
            bytemuck::cast_slice_mut::<u8, f32>(output).as_chunks_mut::<TILE_COUNT>();
        let mut take_planes = |planes| {
            remaining
                .split_off_mut(..planes)
                .expect("the output must have every plane of the layout")
        };
        self.write_standard(view, take_planes(STANDARD_PLANE_COUNT));
        for (.., side, bit) in self.iter_form_planes() {
            count_flagged(view, self.reveal, side, bit, &mut take_planes(1)[0]);
        }
        if let Some(after_ticks) = self.spell_aim_after_ticks {
            write_enemy_aims(view, &mut take_planes(1)[0], |spell| {
                spell.is_aim_inferable(after_ticks).then_some((spell.aim_x, spell.aim_y))
            });
        }
        if self.unit_status {
            self.write_status(view, take_planes(STATUS_PLANE_COUNT));
        }
        if self.reveal.enemy_invisible {
            count_flagged(view, self.reveal, 1, status::INVISIBLE, &mut take_planes(1)[0]);
        }
        if self.reveal.enemy_spell_aim {
            write_enemy_aims(view, &mut take_planes(1)[0], |spell| {
                view.get_spell_aim(spell, self.reveal)
            });
        }
    }
}

/// Writes the card of the unit on each tile. If several units share a tile, the oldest is used.
#[derive(Deserialize)]
pub struct CardPlanes {
    card_count: u8,
    reveal: Reveal,
}

impl Kernel for CardPlanes {
    fn build_layout(&self) -> Layout {
        let doc = "0 if empty, 1 for a tower, otherwise card id + 2";
        let plane =
            |side| Field::new(format!("{side}_cards"), doc, f32::from(self.card_count) + 1.0);
        Layout::new(Dtype::Uint8, &GRID, 0, SIDES.map(plane).to_vec())
    }

    fn write(&self, view: &AgentView, output: &mut [u8]) {
        let mut entities: Vec<_> = view.iter_entities(self.reveal).collect();
        entities.sort_by_key(|entity| entity.uid);
        for entity in entities.into_iter().rev() {
            let tile = usize::from(view.is_enemy(entity.team)) * TILE_COUNT
                + view.get_tile_index(entity.x, entity.y);
            let card = u8::try_from(entity.card_id).ok().filter(|&card| card < self.card_count);
            output[tile] = card.map_or(1, |card| card.saturating_add(2));
        }
    }
}
