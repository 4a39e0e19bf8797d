//! Normalizes a user's card-data overrides, so that keys, names and enum values may have any letter
//! case, and integers may be written as floats.

use std::collections::BTreeMap;

use toml::Value;

use super::aliases::Aliases;

/// Maps each lowercased card-data key, such as "unit.name", to the first spelling seen for that
/// key.
pub struct Spellings(BTreeMap<String, String>);

impl Spellings {
    pub fn from_keys<'a>(keys: impl Iterator<Item = &'a String>) -> Self {
        Self(keys.map(|key| (key.to_lowercase(), key.clone())).collect())
    }

    pub fn get_or_insert_spelling(&mut self, key: &str) -> String {
        self.0.entry(key.to_lowercase()).or_insert_with(|| key.into()).clone()
    }

    /// Rewrites each reference to a card-data entry in `value` with that entry's exact name, and
    /// lowercases other strings, except titles and deck lists. `key` is the TOML key of `value`.
    pub fn normalize_strings(
        &self,
        value: &mut Value,
        key: &str,
        own_section: &str,
        aliases: &Aliases,
    ) {
        let section = match key {
            "title" => return,
            "extends" => Some(own_section),
            "spawn" | "become" | "unit" | "king" | "princess" => Some("unit"),
            "buff" | "dispel" | "under" | "not_under" | "last_under" => Some("buff"),
            "launch" | "then" => Some("projectile"),
            "area" => Some("area"),
            _ => None,
        };
        match (value, section) {
            (Value::Table(table), _) => {
                table.iter_mut().for_each(|(key, item)| {
                    self.normalize_strings(item, key, own_section, aliases)
                });
            }
            (Value::Array(items), _) if own_section != "deck" => {
                items
                    .iter_mut()
                    .for_each(|item| self.normalize_strings(item, key, own_section, aliases));
            }
            (Value::String(name), Some(section)) => {
                let exact_key = self.0.get(&format!("{section}.{name}").to_lowercase());
                if let Some((key, None)) = exact_key
                    .map(|key| (key.as_str(), None))
                    .or_else(|| aliases.resolve_name(section, name))
                {
                    *name = key[section.len() + 1..].into();
                }
            }
            (Value::String(choice), None) => *choice = choice.to_lowercase(),
            _ => {}
        }
    }
}

/// Returns `value` with all table keys in lowercase. If two keys of a table differ only in letter
/// case, returns one of them as the error.
pub fn convert_keys_to_lowercase(value: Value) -> Result<Value, String> {
    match value {
        Value::Array(items) => items
            .into_iter()
            .map(convert_keys_to_lowercase)
            .collect::<Result<_, _>>()
            .map(Value::Array),
        Value::Table(table) => {
            let mut lowercase_table = toml::Table::new();
            for (key, item) in table {
                if lowercase_table
                    .insert(key.to_lowercase(), convert_keys_to_lowercase(item)?)
                    .is_some()
                {
                    return Err(key);
                }
            }
            Ok(Value::Table(lowercase_table))
        }
        other => Ok(other),
    }
}

/// Rejoins a name with initials, such as `card.A.B.C`, which TOML parses as nested tables. A
/// one-letter key is taken as an initial, because no schema key starts with a one-letter word.
pub fn join_dotted_name(key: String, value: Value) -> Vec<(String, Value)> {
    let is_name_part = |part: &str| {
        let first_word = part.split([' ', '-', '_']).next().unwrap_or_default();
        first_word.chars().count() <= 1 && first_word.chars().all(char::is_alphabetic)
    };
    match value {
        Value::Table(table) if key.contains('.') && table.keys().any(|part| is_name_part(part)) => {
            let (name_parts, other_keys): (toml::Table, toml::Table) =
                table.into_iter().partition(|(part, _)| is_name_part(part));
            let own_entry = (!other_keys.is_empty()).then(|| (key.clone(), other_keys.into()));
            let join_part = |(part, value)| join_dotted_name(format!("{key}.{part}"), value);
            name_parts.into_iter().flat_map(join_part).chain(own_entry).collect()
        }
        value => vec![(key, value)],
    }
}

/// Converts floats such as `750.0` to integers, except under keys that contain "tiles", which are
/// the only float values in the schema.
pub fn convert_integral_floats(value: &mut Value, key: &str) {
    match value {
        Value::Float(number) if !key.contains("tiles") && (*number as i32) as f64 == *number => {
            *value = Value::Integer(*number as i64);
        }
        Value::Array(items) => items.iter_mut().for_each(|item| convert_integral_floats(item, key)),
        Value::Table(table) => {
            for (item_key, item) in table.iter_mut() {
                let is_index = item_key.parse::<usize>().is_ok();
                convert_integral_floats(item, if is_index { key } else { item_key });
            }
        }
        _ => {}
    }
}
