//! Tables of named card-data entries (cards, unit types, buffs and others), and typed ids that
//! index them.

use std::collections::HashMap;
use std::fmt::{self, Debug};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};

/// A type of named entry in the data files. `SECTION` is the name of its TOML section, such as
/// "unit".
pub trait EntryType {
    const SECTION: &'static str;
}

/// An index into a [`Table`] of `T`.
#[derive(Serialize, Deserialize)]
#[serde(transparent, bound = "")]
pub struct Id<T>(pub u16, #[serde(skip)] PhantomData<fn() -> T>);

impl<T> Id<T> {
    pub fn new(index: usize) -> Self {
        Self(index as u16, PhantomData)
    }

    pub fn to_index(self) -> usize {
        usize::from(self.0)
    }
}

impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Id<T> {}

impl<T> PartialEq for Id<T> {
    fn eq(&self, candidate: &Self) -> bool {
        self.0 == candidate.0
    }
}

impl<T> Default for Id<T> {
    fn default() -> Self {
        Self::new(0)
    }
}

impl<T> Debug for Id<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A reference to a card-data entry, such as a unit type: its `name` in the data file, and the `id`
/// that the name resolves to when the rules are loaded.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent, bound = "")]
pub struct Link<T> {
    pub name: String,
    #[serde(skip)]
    pub id: Id<T>,
}

#[derive(Debug)]
pub struct Table<T> {
    rows: Vec<T>,
    names: Vec<String>,
    ids: HashMap<String, u16>,
}

impl<T> Table<T> {
    pub fn get_names(&self) -> &[String] {
        &self.names
    }

    pub fn get_name(&self, id: Id<T>) -> &str {
        &self.names[id.to_index()]
    }

    pub fn contains_name(&self, name: &str) -> bool {
        self.ids.contains_key(name)
    }

    pub fn iter_ids(&self) -> impl Iterator<Item = Id<T>> + use<T> {
        (0..self.rows.len()).map(Id::new)
    }

    /// Returns a table with the same names and ids but no rows, for resolving names while the rows
    /// are mutably borrowed.
    pub(super) fn clone_names(&self) -> Self {
        Self { rows: Vec::new(), names: self.names.clone(), ids: self.ids.clone() }
    }
}

impl<T: EntryType> Table<T> {
    pub fn find_id(&self, name: &str) -> Result<Id<T>, NameError> {
        self.ids.get(name).map(|&index| Id::new(index.into())).ok_or_else(|| {
            let hint = suggest_name(name, self.names.iter().map(String::as_str));
            NameError { section: T::SECTION, name: name.to_owned(), hint }
        })
    }
}

impl<T> FromIterator<(String, T)> for Table<T> {
    fn from_iter<I: IntoIterator<Item = (String, T)>>(entries: I) -> Self {
        let (names, rows): (Vec<String>, Vec<T>) = entries.into_iter().unzip();
        let ids = names.iter().cloned().zip(0..).collect();
        Self { rows, names, ids }
    }
}

impl<T> Deref for Table<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.rows
    }
}

impl<T> DerefMut for Table<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.rows
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("no {section} named '{name}'.{hint}")]
pub struct NameError {
    section: &'static str,
    name: String,
    hint: String,
}

/// Returns `name` in lowercase, without spaces and punctuation.
pub(super) fn normalize_name(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Returns " Did you mean '…'?" with the candidate that is most similar to `name`, or an empty
/// string if no candidate is similar.
pub(super) fn suggest_name<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> String {
    let name: String = normalize_name(name).chars().take(64).collect();
    candidates
        .map(|candidate| (strsim::jaro_winkler(&name, &normalize_name(candidate)), candidate))
        .filter(|(similarity, _)| *similarity > 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, best_match)| format!(" Did you mean '{best_match}'?"))
        .unwrap_or_default()
}
