//! Finds a card-data entry by its name or title, ignoring letter case, spaces and punctuation.

use std::collections::BTreeMap;

use toml::{Table, Value};

use crate::rules::table::normalize_name;

/// Each prefix or suffix that marks a card name as an evolution or a hero, paired with the TOML key
/// of that version in the card's entry.
const FORM_AFFIXES: [(&str, &str); 5] = [
    ("evolution", "evolution"),
    ("evolved", "evolution"),
    ("evo", "evolution"),
    ("heroic", "hero"),
    ("hero", "hero"),
];

/// The key of a card-data entry and, optionally, its "evolution" or "hero" sub-table.
type Target<'a> = (&'a str, Option<&'static str>);

pub struct Aliases<'a> {
    entries: &'a Table,
    /// Maps (TOML section, normalized name or title) to the keys of the card-data entries with that
    /// spelling. An ambiguous spelling has several keys.
    keys: BTreeMap<(&'a str, String), Vec<&'a str>>,
}

impl<'a> Aliases<'a> {
    pub fn new(entries: &'a Table) -> Self {
        let [mut names, mut titles] = [const { BTreeMap::<_, Vec<&str>>::new() }; 2];
        for (key, value) in entries {
            let Some((section, name)) = key.split_once('.') else { continue };
            names.entry((section, normalize_name(name))).or_default().push(key);
            let title = value.get("title").and_then(Value::as_str);
            let last_word = title
                .filter(|_| section == "tower_troop")
                .and_then(|title| Some(title.rsplit_once(' ')?.1));
            for spelling in title.into_iter().chain(last_word) {
                titles.entry((section, normalize_name(spelling))).or_default().push(key);
            }
        }
        // A card-data entry can be looked up by its internal name or its display title. If one
        // entry's name equals another entry's title, the lookup returns the entry with that name.
        titles.append(&mut names);
        Self { entries, keys: titles }
    }

    /// Returns the entry in the TOML `section` that `name` refers to. A card's name also resolves
    /// to the unit, projectile or area effect that the card's `play` script creates, if there is
    /// only one.
    pub fn resolve_name(&self, section: &str, name: &str) -> Option<Target<'a>> {
        if let Some(key) = self.find_key(section, name) {
            return Some((key, None));
        }
        let (card_key, form) = self.find_card(name)?;
        let effect_key = match section {
            "card" => return Some((card_key, form)),
            "unit" => "spawn",
            "projectile" => "launch",
            "area" => "area",
            _ => return None,
        };
        let card = &self.entries[card_key];
        let script = form.map_or(Some(card), |form| card.get(form))?.get("play")?.as_array()?;
        let mut keys = script
            .iter()
            .filter_map(|step| Some(self.find_key(section, step.get(effect_key)?.as_str()?)));
        let first_key = keys.next()??;
        keys.all(|key| key == Some(first_key)).then_some((first_key, None))
    }

    fn find_key(&self, section: &str, name: &str) -> Option<&'a str> {
        match self.keys.get(&(section, normalize_name(name)))?[..] {
            [key] => Some(key),
            _ => None,
        }
    }

    fn find_card(&self, name: &str) -> Option<Target<'a>> {
        let name = normalize_name(name);
        let find_form = |(affix, form)| {
            let card_name = name.strip_prefix(affix).or_else(|| name.strip_suffix(affix))?;
            Some((self.find_key("card", card_name)?, Some(form)))
        };
        let base_form = self.find_key("card", &name).map(|key| (key, None));
        base_form.or_else(|| FORM_AFFIXES.into_iter().find_map(find_form))
    }
}
