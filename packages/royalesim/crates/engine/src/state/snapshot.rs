//! Serializes, deserializes and hashes a battle.
//!
//! A snapshot consists of the magic bytes, a format version, a MessagePack body, and a checksum of
//! all preceding bytes. The body refers to cards and other rule entries by name, so a snapshot
//! still loads after entries are added to the rules.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::rules::{EntryType, Id, NameError, Table};
use crate::{Battle, Rules};

const MAGIC: &[u8] = b"ROYALESIM";
const FORMAT_VERSION: u8 = 1;
const MAX_BYTES: usize = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum SnapshotError {
    #[error("This is not a royalesim snapshot: it does not start with 'ROYALESIM'.")]
    InvalidMagic,
    #[error(
        "The snapshot has format version {0}, but the maximum supported version is \
        {FORMAT_VERSION}. Upgrade royalesim."
    )]
    UnsupportedVersion(u8),
    #[error("The snapshot is over the limit of {MAX_BYTES} bytes.")]
    TooLarge,
    #[error("The snapshot is corrupt: {0}.")]
    Corrupt(String),
    #[error("The snapshot is incompatible with the current rules, which have {0}")]
    UnknownName(#[from] NameError),
}

#[derive(Serialize, Deserialize)]
struct SnapshotBody<'a> {
    engine_version: &'a str,
    rules_digest: u64,
    /// The names of the cards, unit types and other card-data entries that the snapshot uses. Every
    /// such id in `battle` is an index into this list.
    #[serde(borrow)]
    names: Vec<&'a str>,
    battle: Battle,
}

/// Converts the id of a card, unit type or other card-data entry to or from an index into a
/// snapshot's list of names. `table` is the table of entries that `id` belongs to.
trait Translator<'a> {
    fn translate_id<T: EntryType>(
        &mut self,
        id: &mut Id<T>,
        table: &'a Table<T>,
    ) -> Result<(), SnapshotError>;
}

/// When a snapshot is saved, replaces each card-data id with an index into the list of names that
/// this encoder builds.
struct IdEncoder<'a>(Vec<&'a str>);

impl<'a> Translator<'a> for IdEncoder<'a> {
    fn translate_id<T: EntryType>(
        &mut self,
        id: &mut Id<T>,
        table: &'a Table<T>,
    ) -> Result<(), SnapshotError> {
        let name = table.get_name(*id);
        let existing_index = self.0.iter().position(|&listed_name| listed_name == name);
        *id = Id::new(existing_index.unwrap_or(self.0.len()));
        self.0.extend(existing_index.is_none().then_some(name));
        Ok(())
    }
}

/// Replaces each index into a snapshot's list of names with the id of that name in the current
/// rules.
struct IdDecoder<'a>(Vec<&'a str>);

impl<'a> Translator<'a> for IdDecoder<'_> {
    fn translate_id<T: EntryType>(
        &mut self,
        id: &mut Id<T>,
        table: &'a Table<T>,
    ) -> Result<(), SnapshotError> {
        let name = self
            .0
            .get(id.to_index())
            .ok_or_else(|| create_corrupt_error("an id is outside the snapshot's list of names"))?;
        *id = table.find_id(name)?;
        Ok(())
    }
}

fn create_corrupt_error(reason: impl ToString) -> SnapshotError {
    SnapshotError::Corrupt(reason.to_string())
}

impl Battle {
    /// Returns a platform-independent hash of the complete battle state.
    pub fn compute_state_hash(&self) -> u64 {
        xxh3_64(&rmp_serde::to_vec(self).expect("serializing a battle to memory cannot fail"))
    }

    /// Serializes the battle into bytes that [`Battle::load_snapshot`] accepts.
    pub fn save_snapshot(&self, rules: &Rules) -> Vec<u8> {
        let (mut battle, mut names) = (self.clone(), IdEncoder(Vec::new()));
        battle.translate_ids(rules, &mut names).expect("every id has a name");
        let engine_version = env!("CARGO_PKG_VERSION");
        let body =
            SnapshotBody { engine_version, rules_digest: rules.digest, names: names.0, battle };
        let mut bytes = [MAGIC, &[FORMAT_VERSION]].concat();
        rmp_serde::encode::write(&mut bytes, &body)
            .expect("serializing a battle to memory cannot fail");
        bytes.extend(xxh3_64(&bytes).to_le_bytes());
        bytes
    }

    /// Deserializes and validates a snapshot. The battle continues under `rules`, even if the
    /// snapshot was saved under different rules.
    pub fn load_snapshot(rules: &Rules, bytes: &[u8]) -> Result<Self, SnapshotError> {
        if !bytes.starts_with(MAGIC) {
            return Err(SnapshotError::InvalidMagic);
        }
        if bytes.len() > MAX_BYTES {
            return Err(SnapshotError::TooLarge);
        }
        let has_valid_checksum =
            |(content, checksum): &(&[u8], &[u8; 8])| xxh3_64(content).to_le_bytes() == **checksum;
        let verified = bytes.split_last_chunk().filter(has_valid_checksum);
        let (&format, body) = verified
            .and_then(|(content, _)| content.get(MAGIC.len()..)?.split_first())
            .ok_or_else(|| {
                create_corrupt_error(
                    "its checksum does not match, so the data was truncated or modified",
                )
            })?;
        if format > FORMAT_VERSION {
            return Err(SnapshotError::UnsupportedVersion(format));
        }
        let SnapshotBody { names, mut battle, .. } =
            rmp_serde::from_slice(body).map_err(create_corrupt_error)?;
        // Drops each scheduled script effect whose definition no longer exists in `rules`.
        battle.delayed_steps.retain(|delayed| {
            names.get(delayed.step.to_index()).is_none_or(|name| rules.steps.contains_name(name))
        });
        battle.translate_ids(rules, &mut IdDecoder(names))?;
        battle.check_invariants(rules).map_err(|violation| {
            create_corrupt_error(format!("the battle state has {violation}"))
        })?;
        battle.obstacles.rebuild_cells();
        Ok(battle)
    }

    fn translate_ids<'a>(
        &mut self,
        rules: &'a Rules,
        translator: &mut impl Translator<'a>,
    ) -> Result<(), SnapshotError> {
        let mut cards = Vec::new();
        for player in &mut self.players {
            translator.translate_id(&mut player.tower_troop, &rules.tower_troops)?;
            cards.extend(
                player.deck.iter_mut().chain(player.last_play.as_mut().map(|play| &mut play.card)),
            );
        }
        cards.extend(
            self.accepted_plays
                .iter_mut()
                .flat_map(|play| [&mut play.card, &mut play.resolved.card]),
        );
        for unit in &mut self.units {
            translator.translate_id(&mut unit.type_id, &rules.units)?;
            cards.extend(&mut unit.card);
            for active_buff in &mut unit.buffs {
                translator.translate_id(&mut active_buff.buff, &rules.buffs)?;
                cards.extend(&mut active_buff.context.card);
            }
        }
        for projectile in &mut self.projectiles {
            translator.translate_id(&mut projectile.type_id, &rules.projectiles)?;
            cards.extend(&mut projectile.context.card);
        }
        for area in &mut self.areas {
            translator.translate_id(&mut area.type_id, &rules.areas)?;
            cards.extend(&mut area.context.card);
        }
        for delayed in &mut self.delayed_steps {
            translator.translate_id(&mut delayed.step, &rules.steps)?;
            cards.extend(&mut delayed.context.card);
        }
        cards.into_iter().try_for_each(|card| translator.translate_id(card, &rules.cards))
    }
}
