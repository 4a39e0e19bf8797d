//! Embeds the TOML files of the data directory at build time.

use include_dir::{Dir, include_dir};

static DATA_DIRECTORY: Dir = include_dir!("$CARGO_MANIFEST_DIR");

/// Returns the relative path and the text of every rules file.
pub fn files() -> impl Iterator<Item = (&'static str, &'static str)> {
    DATA_DIRECTORY
        .find("**/*.toml")
        .expect("the pattern is valid")
        .filter_map(|entry| entry.as_file())
        .filter_map(|file| Some((file.path().to_str()?, file.contents_utf8()?)))
        .filter(|(path, _)| *path != "Cargo.toml")
}
