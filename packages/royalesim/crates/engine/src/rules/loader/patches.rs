//! Applies a user's data files and overrides to the built-in entries.

use std::collections::{BTreeMap, BTreeSet};

use toml::{Table, Value};

use super::aliases::Aliases;
use super::case_folding::{
    Spellings, convert_integral_floats, convert_keys_to_lowercase, join_dotted_name,
};
use super::entries::{Entries, Entry, merge_values};
use crate::rules::RulesError;

/// The data-file sections whose entries have ids, and the entry count of each in release 1.0. A
/// built-in entry with a higher id was added later, so an older user file may use its name for an
/// unrelated entry.
const NUMBERED_SECTIONS: [(&str, i64); 2] = [("card", 123), ("tower_troop", 4)];

/// The values that one of the user's override files sets for one card-data entry.
struct Change<'a> {
    file: &'a str,
    key: String,
    value: Value,
}

fn get_section(key: &str) -> &str {
    key.split('.').next().unwrap_or_default()
}

fn get_id(value: &Value) -> Option<i64> {
    value.get("id")?.as_integer()
}

fn has_required_keys(key: &str, value: &Value) -> bool {
    let required_keys: &[&str] = match get_section(key) {
        "card" => &["title", "kind", "rarity", "elixir"],
        "tower_troop" => &["title", "king", "princess"],
        "unit" => &["hitpoints", "radius_tiles"],
        "projectile" => &["tiles_per_second", "on"],
        "area" => &["covers"],
        _ => &[],
    };
    value.get("extends").is_some() || required_keys.iter().all(|key| value.get(key).is_some())
}

fn collect_strings(value: &Value, strings: &mut BTreeSet<String>) {
    match value {
        Value::String(text) => _ = strings.insert(text.to_lowercase()),
        Value::Array(items) => items.iter().for_each(|item| collect_strings(item, strings)),
        Value::Table(table) => table.values().for_each(|item| collect_strings(item, strings)),
        _ => {}
    }
}

fn merge_entry(entries: &mut Table, key: &str, value: &Value) {
    let previous = entries.remove(key).unwrap_or_else(|| Table::new().into());
    entries.insert(key.into(), merge_values(previous, value.clone()));
}

fn create_duplicate_error(file: &str, key: &str, duplicate: &str) -> RulesError {
    let problem =
        format!("the key `{duplicate}` is set twice, in different spellings. Remove one spelling");
    RulesError { file: file.into(), key: key.into(), problem }
}

impl<'a> Entries<'a> {
    /// Merges the (file, TOML text) overrides in `patches` into the card data in order, and assigns
    /// ids to the cards and tower troops that they add.
    pub fn apply_patches(&mut self, patches: &[(&'a str, &'a str)]) -> Result<(), RulesError> {
        if patches.is_empty() {
            return Ok(());
        }
        let changes = self.parse_changes(patches)?;
        let mut merged_changes = Table::new();
        changes
            .iter()
            .for_each(|change| merge_entry(&mut merged_changes, &change.key, &change.value));
        let standard_entries = self.copy_values();
        let known_entries = self.preview_entries(&merged_changes);
        let aliases = Aliases::new(&known_entries);
        let replaced_keys = self.clear_replaced_entries(&merged_changes)?;

        let mut patched_targets = BTreeSet::new();
        for Change { file, key: written_key, mut value } in changes {
            let (key, form) = written_key
                .split_once('.')
                .filter(|_| !known_entries.contains_key(&written_key))
                .and_then(|(section, name)| aliases.resolve_name(section, name))
                .unwrap_or((&written_key, None));
            if !patched_targets.insert((file, key.to_owned(), form)) {
                return Err(create_duplicate_error(file, key, &written_key));
            }
            if let Some(form) = form {
                value = Table::from_iter([(form.into(), value)]).into();
            }
            let mut entry = match self.0.remove(key) {
                Some(previous) => Entry { value: merge_values(previous.value, value), ..previous },
                None => Entry { value, file: None, patches: Vec::new() },
            };
            entry.patches.push(file);
            self.0.insert(key.into(), entry);
        }
        self.resolve_references();
        NUMBERED_SECTIONS.iter().try_for_each(|(section, _)| {
            self.assign_ids(section, &standard_entries, &replaced_keys)
        })
    }

    fn copy_values(&self) -> Table {
        self.0.iter().map(|(key, entry)| (key.clone(), entry.value.clone())).collect()
    }

    fn parse_changes(&self, patches: &[(&'a str, &'a str)]) -> Result<Vec<Change<'a>>, RulesError> {
        let mut spellings = Spellings::from_keys(self.0.keys());
        let mut changes = Vec::new();
        for &(file, text) in patches {
            let entries = Self::from_files([(file, text)])?.0.into_iter();
            for (key, value) in entries.flat_map(|(key, entry)| join_dotted_name(key, entry.value))
            {
                let key = spellings.get_or_insert_spelling(&key);
                let mut value = convert_keys_to_lowercase(value)
                    .map_err(|duplicate| create_duplicate_error(file, &key, &duplicate))?;
                convert_integral_floats(&mut value, "");
                changes.push(Change { file, key, value });
            }
        }
        Ok(changes)
    }

    /// Returns the built-in card-data entries plus the new entries that the user's overrides
    /// define. Any other key in `merged_changes` may be an alternative spelling of one of these
    /// entries.
    fn preview_entries(&self, merged_changes: &Table) -> Table {
        let mut references = BTreeSet::new();
        for (_, value) in merged_changes.iter().filter(|(key, _)| get_section(key) != "deck") {
            collect_strings(value, &mut references);
        }
        let mut entries = self.copy_values();
        for (key, value) in merged_changes {
            let (section, name) = key.split_once('.').unwrap_or_default();
            // A user's card-data entry with an unknown name may be a built-in entry spelled
            // differently. It is added as new only if it has all required keys and is in use: it is
            // a card or tower troop, has `extends`, or is referenced in the user's data.
            let is_used = NUMBERED_SECTIONS.iter().any(|(numbered, _)| *numbered == section)
                || value.get("extends").is_some()
                || references.contains(&name.to_lowercase());
            if self.0.contains_key(key) || (is_used && has_required_keys(key, value)) {
                merge_entry(&mut entries, key, value);
            }
        }
        entries
    }

    /// Clears each built-in entry whose name a user's override reuses for an unrelated entry, so
    /// that the two entries are not merged. Returns the keys of the cleared entries.
    fn clear_replaced_entries(&mut self, changes: &Table) -> Result<BTreeSet<String>, RulesError> {
        let get_definition = |key: &str| changes.get(key).filter(|new| has_required_keys(key, new));
        let mut replaced_keys = BTreeSet::new();
        // Keys: the TOML files of the built-in cards that the user's card data replaces, or that
        // were added after release 1.0. Values: whether the user's card data replaces the file's
        // card.
        let mut card_files = BTreeMap::new();
        for (key, Entry { value, file, .. }) in &self.0 {
            let section = get_section(key);
            let Some((_, original_count)) = NUMBERED_SECTIONS.iter().find(|(s, _)| *s == section)
            else {
                continue;
            };
            let is_newer = get_id(value) >= Some(*original_count);
            let is_replaced = get_definition(key).is_some_and(|new| {
                let is_copy = new.get("game_id").is_some_and(|id| value.get("game_id") == Some(id));
                !is_copy && (is_newer || get_id(new).is_some_and(|id| get_id(value) != Some(id)))
            });
            replaced_keys.extend(is_replaced.then(|| key.clone()));
            if section == "card" && (is_newer || is_replaced) {
                card_files.insert(*file, is_replaced);
            }
        }
        for (key, Entry { value, file, .. }) in &self.0 {
            if let Some(&is_card_replaced) = card_files.get(file)
                && let Some(new) = get_definition(key)
                && (is_card_replaced
                    || new.get("extends").is_some_and(|name| value.get("extends") != Some(name)))
            {
                replaced_keys.insert(key.clone());
            }
        }
        // Clears each built-in card-data entry that the user's data replaces. An entry that
        // inherits from a cleared entry through `extends` keeps a copy of the inherited values.
        let mut new_values = Vec::new();
        for (key, entry) in &self.0 {
            if replaced_keys.contains(key) {
                new_values.push((key.clone(), Table::new().into()));
            } else if entry
                .get_parent_key(key)
                .is_some_and(|parent| replaced_keys.contains(&parent))
            {
                new_values.push((key.clone(), self.resolve_extends(key, 0)?));
            }
        }
        for (key, value) in new_values {
            self.0.entry(key).and_modify(|entry| entry.value = value);
        }
        Ok(replaced_keys)
    }

    fn resolve_references(&mut self) {
        let (spellings, entries) = (Spellings::from_keys(self.0.keys()), self.copy_values());
        let aliases = Aliases::new(&entries);
        for (key, entry) in self.0.iter_mut().filter(|(_, entry)| !entry.patches.is_empty()) {
            spellings.normalize_strings(&mut entry.value, "", get_section(key), &aliases);
        }
    }

    /// Assigns an id to each card or tower troop in `section`. Built-in entries keep their ids, and
    /// the user's entries follow, ordered by declared id and then by name.
    fn assign_ids(
        &mut self,
        section: &str,
        standard_entries: &Table,
        replaced_keys: &BTreeSet<String>,
    ) -> Result<(), RulesError> {
        let (mut ids, mut added_entries) = (Vec::new(), Vec::new());
        for (key, Entry { value, .. }) in self.0.iter().filter(|(k, _)| get_section(k) == section) {
            let declared_id = get_id(value);
            if let Some(id) = value.get("id")
                && declared_id.is_none_or(i64::is_negative)
            {
                let problem = format!("`id` is {id}, but must be an integer from 0, or omitted");
                return Err(self.create_error(key, problem));
            }
            match standard_entries.get(key).and_then(get_id) {
                Some(id) if declared_id != Some(id) && !replaced_keys.contains(key) => {
                    let problem = format!(
                        "the `id` of this standard entry is {id}, and cannot change. Remove `id`"
                    );
                    return Err(self.create_error(key, problem));
                }
                Some(id) => ids.push((key.clone(), id)),
                None => {
                    added_entries.push((declared_id.unwrap_or(i64::MAX), key.to_lowercase(), key))
                }
            }
        }
        added_entries.sort();
        let first_added_id = ids.len() as i64;
        ids.extend(added_entries.into_iter().map(|(_, _, key)| key.clone()).zip(first_added_id..));
        for (key, id) in ids {
            if let Some(Entry { value: Value::Table(table), .. }) = self.0.get_mut(&key) {
                table.insert("id".into(), id.into());
            }
        }
        Ok(())
    }
}
