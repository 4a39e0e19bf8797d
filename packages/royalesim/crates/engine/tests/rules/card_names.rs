//! Tests that no crate's source contains a card name: card behaviour is defined only in data.

use std::path::{Path, PathBuf};

use crate::scene::*;

/// Card names that are also ordinary words in the source code, each with its meaning there. These
/// names fail the test only if they appear as a string literal.
const COMMON_WORDS: [(&str, &str); 4] = [
    ("clone", "Rust's `Clone` trait"),
    ("heal", "a script effect type"),
    ("mirror", "a placement type that any card may use"),
    ("princess", "a crown tower"),
];
/// Identifiers from Rust's standard library that contain a card name.
const LIBRARY_NAMES: [&str; 2] = ["PoisonError", "MutexGuard"];

fn list_files(directory: &Path) -> Vec<PathBuf> {
    let paths = directory.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { list_files(&path) } else { vec![path] }).collect()
}

/// Converts `text` to space-delimited, lowercase, singular words: `HogRider`, `HOG_RIDER` and "Hog
/// Riders" all become " hog rider ".
fn normalize_words(text: &str) -> String {
    let mut spaced = String::new();
    for (previous, character) in " ".chars().chain(text.chars()).zip(text.chars()) {
        if previous.is_lowercase() && character.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if character.is_alphabetic() { character.to_ascii_lowercase() } else { ' ' });
    }
    let singulars = spaced.split_whitespace().map(|word| word.strip_suffix('s').unwrap_or(word));
    format!(" {} ", Vec::from_iter(singulars).join(" "))
}

fn find_card_names(source: &str) -> Vec<&'static str> {
    let text = normalize_words(
        &LIBRARY_NAMES.iter().fold(source.to_owned(), |s, name| s.replace(name, "")),
    );
    let titles = RULES.cards.iter().map(|card| &card.title);
    let is_named = |name: &&str| {
        let is_common = COMMON_WORDS.iter().any(|(word, _)| name.eq_ignore_ascii_case(word));
        if is_common {
            source.contains(&format!("{name:?}"))
        } else {
            text.contains(&normalize_words(name))
        }
    };
    RULES.cards.get_names().iter().chain(titles).map(String::as_str).filter(is_named).collect()
}

#[test]
fn crate_sources_contain_no_card_names() {
    let crates_directory = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    for name in ["engine", "features", "bindings"] {
        for file in list_files(&crates_directory.join(name).join("src")) {
            let card_names = find_card_names(&std::fs::read_to_string(&file).unwrap());
            assert!(
                card_names.is_empty(),
                "{} contains the card names {card_names:?}",
                file.display()
            );
        }
    }
}

#[test]
fn card_name_search_ignores_case_separators_and_plurals() {
    for source in ["HOG_RIDER_SPEED", "fn is_zapOver", "// Like an archer.", r#"find("Mirror")"#] {
        assert!(!find_card_names(source).is_empty(), "{source}");
    }
    assert!(find_card_names("unit.clone().logic").is_empty());
}
