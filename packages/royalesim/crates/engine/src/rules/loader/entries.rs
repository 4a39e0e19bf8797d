//! Parses the TOML data files into named entries, applies inheritance (`extends`), and reports the
//! file that caused each error.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;
use toml::Value;
use xxhash_rust::xxh3::Xxh3;

use crate::rules::table::suggest_name;
use crate::rules::{Effect, EntryType, Step, Table};

/// The sections of the data files that consist of a single TOML table.
const SINGLE_SECTIONS: [&str; 5] = ["arena", "clock", "tiebreak", "levels", "deck_limits"];
/// The sections of the data files that contain any number of named entries, such as `[card.Name]`.
const NAMED_SECTIONS: [&str; 7] =
    ["card", "tower_troop", "unit", "projectile", "area", "buff", "deck"];
const MAX_EXTENDS_DEPTH: usize = 16;
/// The maximum total size of all card-data entries as text, including inherited values. The limit
/// keeps every entry id within 16 bits.
const MAX_BYTES: usize = 512 << 10;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{file}: {key}: {problem}")]
pub struct RulesError {
    pub(in crate::rules) file: String,
    pub(in crate::rules) key: String,
    pub(in crate::rules) problem: String,
}

pub struct Entry<'a> {
    pub value: Value,
    /// The built-in data file that defines this entry, or `None` if a user's override adds the
    /// entry.
    pub file: Option<&'a str>,
    pub patches: Vec<&'a str>,
}

impl Entry<'_> {
    /// Returns the key of the entry that this entry inherits from through `extends`. `key` supplies
    /// the section prefix, such as "unit".
    pub fn get_parent_key(&self, key: &str) -> Option<String> {
        Some(format!("{}.{}", key.split('.').next()?, self.value.get("extends")?.as_str()?))
    }
}

/// The entries of all data files, by keys such as "clock" and "unit.Name".
pub struct Entries<'a>(pub BTreeMap<String, Entry<'a>>);

impl<'a> Entries<'a> {
    pub fn from_files(
        files: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, RulesError> {
        let mut entries = BTreeMap::new();
        for (file, text) in files {
            let create_error =
                |key: &str, problem| RulesError { file: file.into(), key: key.into(), problem };
            let sections: toml::Table =
                text.parse().map_err(|error| create_error("syntax", format!("{error}")))?;
            for (section, value) in sections {
                let section = section.to_lowercase().replace([' ', '-'], "_");
                let section_entries = match value {
                    Value::Table(named_entries) if NAMED_SECTIONS.contains(&section.as_str()) => {
                        named_entries
                            .into_iter()
                            .map(|(name, value)| (format!("{section}.{name}"), value))
                            .collect()
                    }
                    _ if SINGLE_SECTIONS.contains(&section.as_str()) => vec![(section, value)],
                    _ => {
                        let hint = suggest_name(
                            &section,
                            SINGLE_SECTIONS.into_iter().chain(NAMED_SECTIONS),
                        );
                        return Err(create_error(&section, format!("no such section.{hint}")));
                    }
                };
                for (key, value) in section_entries {
                    let entry = Entry { value, file: Some(file), patches: Vec::new() };
                    if let Some(other_file) =
                        entries.insert(key.clone(), entry).and_then(|entry| entry.file)
                    {
                        return Err(create_error(
                            &key,
                            format!(
                                "this entry is also defined in {other_file}. Remove one definition"
                            ),
                        ));
                    }
                }
            }
        }
        Ok(Self(entries))
    }

    /// Creates an error for the card-data entry at `key`. The error names the override files that
    /// changed the entry or its `extends` ancestors or, if there are none, the entry's built-in
    /// file.
    pub fn create_error(&self, key: &str, problem: impl ToString) -> RulesError {
        let entry = self.0.iter().rfind(|(entry, _)| key.starts_with(entry.as_str()));
        let entry = entry.map(|(_, entry)| entry);
        let ancestors =
            std::iter::successors(entry, |entry| self.0.get(&entry.get_parent_key(key)?));
        let patches: BTreeSet<&str> =
            ancestors.take(MAX_EXTENDS_DEPTH).flat_map(|entry| entry.patches.clone()).collect();
        RulesError {
            file: match entry.and_then(|entry| entry.file) {
                _ if !patches.is_empty() => Vec::from_iter(patches).join(" or "),
                file => file.unwrap_or("the rules").into(),
            },
            key: key.into(),
            problem: problem.to_string().split_whitespace().collect::<Vec<_>>().join(" "),
        }
    }

    /// Returns error text saying that the user's entry `key` is not a built-in name and may be
    /// misspelled. Returns an empty string for a built-in entry.
    fn build_new_entry_hint(&self, key: &str) -> String {
        let Some((section, name)) = key.split_once('.') else { return String::new() };
        let is_standard = |name: &&str| self.0[&format!("{section}.{name}")].file.is_some();
        if is_standard(&name) {
            return String::new();
        }
        let hint = suggest_name(name, self.iter_names(section).filter(is_standard));
        format!(" No standard {section} has this name, so the entry defines a new {section}.{hint}")
    }

    /// Returns the entry at `key`, merged over the entries that it extends. `depth` is the
    /// recursion depth.
    pub fn resolve_extends(&self, key: &str, depth: usize) -> Result<Value, RulesError> {
        let entry = self.0.get(key).ok_or_else(|| {
            self.create_error(key, "this section is required, but no file defines it")
        })?;
        let mut value = entry.value.clone();
        let Some(parent) = value.as_table_mut().and_then(|table| table.remove("extends")) else {
            return Ok(value);
        };
        let section = key.split('.').next().unwrap_or_default();
        let name = parent.as_str().unwrap_or_default();
        let parent = format!("{section}.{name}");
        if !self.0.contains_key(&parent) {
            let hint = suggest_name(name, self.iter_names(section));
            return Err(self.create_error(
                key,
                format!("`extends` is '{name}', but no {section} has this name.{hint}"),
            ));
        }
        if depth == MAX_EXTENDS_DEPTH {
            return Err(self.create_error(
                key,
                format!(
                    "the `extends` chain is circular, or is longer than {MAX_EXTENDS_DEPTH} entries"
                ),
            ));
        }
        let mut inherited = self.resolve_extends(&parent, depth + 1)?;
        // A card that `extends` a parent card must not inherit the parent's `title` or `game_id`.
        // Otherwise, a deck that names the parent card could resolve to the derived card.
        if let Value::Table(table) = &mut inherited
            && let Some(title) = table.get_mut("title")
        {
            *title = key[section.len() + 1..].into();
            table.remove("game_id");
        }
        Ok(merge_values(inherited, value))
    }

    pub fn resolve_all_extends(&self) -> Result<toml::Table, RulesError> {
        let mut byte_count = 0;
        let resolve_entry = |key: &String| {
            let value = self.resolve_extends(key, 0)?;
            byte_count += key.len() + value.to_string().len();
            if byte_count > MAX_BYTES {
                return Err(self.create_error(
                    key,
                    format!("with this entry, the rules exceed the limit of {MAX_BYTES} bytes"),
                ));
            }
            Ok((key.clone(), value))
        };
        self.0.keys().map(resolve_entry).collect()
    }

    fn iter_names(&self, section: &str) -> impl Iterator<Item = &str> {
        self.0.keys().filter_map(move |key| key.strip_prefix(section)?.strip_prefix('.'))
    }

    pub fn parse_entry<T: DeserializeOwned>(&self, key: &str) -> Result<T, RulesError> {
        let create_parse_error = |error: toml::de::Error| {
            let mut problem = append_suggestion(&error.to_string());
            if problem.starts_with("missing field") {
                problem += &self.build_new_entry_hint(key);
            }
            self.create_error(key, problem)
        };
        self.resolve_extends(key, 0)?.try_into().or_else(|error| {
            // If the entry named by `extends` also fails to parse, reports that entry's error as
            // the root cause.
            self.0[key]
                .get_parent_key(key)
                .map(|parent| self.parse_entry::<T>(&parent))
                .transpose()?;
            Err(create_parse_error(error))
        })
    }

    pub fn parse_section<T: DeserializeOwned, C: FromIterator<(String, T)>>(
        &self,
        section: &str,
    ) -> Result<C, RulesError> {
        let parse =
            |name: &str| Ok((name.to_owned(), self.parse_entry(&format!("{section}.{name}"))?));
        self.iter_names(section).map(parse).collect()
    }

    /// Parses a data-file section whose entries have an `id` key, such as the cards. The ids must
    /// be consecutive from 0.
    pub fn parse_numbered_section<T: EntryType + DeserializeOwned>(
        &self,
        get_id: fn(&T) -> u16,
    ) -> Result<Table<T>, RulesError> {
        let mut rows: Vec<(String, T)> = self.parse_section(T::SECTION)?;
        rows.sort_by_key(|(_, row)| get_id(row));
        match rows.iter().zip(0..).find(|((_, row), expected_id)| get_id(row) != *expected_id) {
            Some(((name, row), expected_id)) => {
                let problem =
                    format!("`id` is {}, but the next free id is {expected_id}", get_id(row));
                Err(self.create_error(&format!("{}.{name}", T::SECTION), problem))
            }
            None => Ok(rows.into_iter().collect()),
        }
    }

    /// Returns the name of the entry at the root of the `extends` chain of `name`.
    pub fn find_root_name(&self, section: &str, name: &str) -> Option<String> {
        let ancestors = std::iter::successors(Some(format!("{section}.{name}")), |key| {
            self.0[key].get_parent_key(key)
        });
        Some(ancestors.last()?[section.len() + 1..].into())
    }

    /// Returns an error if a user's override adds a buff that no script applies and no other buff
    /// extends. A buff has no required keys, so this is the only way to detect a misspelled buff
    /// name.
    pub fn check_new_buffs_are_used(&self, steps: &[Step]) -> Result<(), RulesError> {
        let parents: BTreeSet<_> =
            self.0.iter().filter_map(|(key, entry)| entry.get_parent_key(key)).collect();
        for name in self.iter_names("buff") {
            let key = format!("buff.{name}");
            let applies_buff =
                |step: &Step| matches!(&step.effect, Effect::Buff(add) if add.buff.name == name);
            if self.0[&key].file.is_none()
                && !parents.contains(&key)
                && !steps.iter().any(applies_buff)
            {
                let hint = self.build_new_entry_hint(&key);
                return Err(
                    self.create_error(&key, format!("no `buff` effect applies this buff.{hint}"))
                );
            }
        }
        Ok(())
    }

    pub fn compute_digest(&self) -> u64 {
        let mut digest = Xxh3::new();
        for (key, Entry { value, .. }) in self.0.iter().filter(|(key, _)| !key.starts_with("deck."))
        {
            digest.update(format!("{key}={value}").as_bytes());
        }
        digest.digest()
    }
}

/// Appends the most similar valid name to a serde message such as "unknown field `a`, expected one
/// of `b`, `c`".
fn append_suggestion(problem: &str) -> String {
    let mut quoted =
        problem.split("\nin `").next().unwrap_or(problem).split('`').skip(1).step_by(2);
    let unknown = quoted.next().filter(|_| problem.starts_with("unknown"));
    let hint = unknown.map(|unknown| suggest_name(unknown, quoted)).unwrap_or_default();
    if problem.starts_with("invalid type: map, expected a sequence") {
        return format!(
            "{}. Use a list, or a table whose keys are zero-based indices into the existing list.",
            problem.trim_end()
        );
    }
    format!("{}.{hint}", problem.trim_end())
}

/// Returns `base` with `changes` merged into it recursively.
pub fn merge_values(base: Value, changes: Value) -> Value {
    match (base, changes) {
        (Value::Table(mut base), Value::Table(changes)) => {
            for (key, change) in changes {
                let merged = match base.remove(&key) {
                    Some(old_value) => merge_values(old_value, change),
                    None => change,
                };
                base.insert(key, merged);
            }
            Value::Table(base)
        }
        // Merges a TOML table with integer keys into an array: each key is the index of the item to
        // change.
        (Value::Array(mut items), Value::Table(changes))
            if changes
                .keys()
                .all(|key| key.parse().is_ok_and(|index: usize| index < items.len())) =>
        {
            for (key, change) in changes {
                let item = &mut items[key.parse::<usize>().unwrap_or_default()];
                *item = merge_values(item.clone(), change);
            }
            Value::Array(items)
        }
        (_, changes) => changes,
    }
}
