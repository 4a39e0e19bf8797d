//! Tests the game rules through the engine's public interface.
//!
//! Expected stats are for level 11, and come from the RoyaleSim project (see `data/README.md`).

mod abilities;
mod attacks;
mod buildings;
mod card_names;
mod champions;
mod custom_ids;
mod data_files;
mod economy;
mod evolutions;
mod extreme_values;
mod formations;
mod forms;
mod heroes;
mod knockback;
mod levels;
mod movement;
mod outcome;
mod placement;
mod properties;
mod random_battles;
mod scene;
mod snapshots;
mod spawning;
mod special_motion;
mod special_plays;
mod spells;
mod targeting;
mod tower_troops;
mod weapons;
