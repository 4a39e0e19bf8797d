//! Checks that each module of the engine imports only from its own layer or a lower one.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

/// The engine's top-level modules, grouped by dependency layer, lowest layer first.
const LAYERS: [&[&str]; 5] = [
    &["rules"],
    &["spatial"],
    &["state"],
    &[
        "combat",
        "commands",
        "lifecycle",
        "movement",
        "outcome",
        "pathfinding",
        "scratch",
        "script",
        "setup",
        "tick",
    ],
    &["information"],
];

fn get_layer_index(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

fn list_source_files(path: &Path) -> Vec<PathBuf> {
    if path.is_file() {
        return vec![path.to_owned()];
    }
    fs::read_dir(path)
        .unwrap()
        .flat_map(|entry| list_source_files(&entry.unwrap().path()))
        .collect()
}

fn read_code_without_comments(path: &Path) -> String {
    let text = fs::read_to_string(path).unwrap();
    text.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

fn split_identifiers(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Maps each name that `lib.rs` re-exports to the layer index of the module that defines the name.
fn parse_reexports(lib_code: &str) -> HashMap<&str, usize> {
    let mut layer_indices = HashMap::new();
    for statement in lib_code.split("pub use ").skip(1) {
        let (path, names) = statement.split_once(';').unwrap().0.rsplit_once("::").unwrap();
        let layer_index = get_layer_index(split_identifiers(path).next().unwrap()).unwrap();
        layer_indices.extend(split_identifiers(names).map(|name| (name, layer_index)));
    }
    layer_indices
}

/// Returns the first segment of each `crate::` path, and each name in a `crate::{...}` list.
fn parse_crate_imports(code: &str) -> Vec<&str> {
    let get_names = |path| match str::strip_prefix(path, '{') {
        Some(list) => split_identifiers(list.split_once(';').unwrap().0).collect::<Vec<_>>(),
        None => split_identifiers(path).take(1).collect(),
    };
    code.split("crate::").skip(1).flat_map(get_names).collect()
}

#[test]
fn modules_do_not_import_from_higher_layers() {
    let source_directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let lib_code = read_code_without_comments(&source_directory.join("lib.rs"));
    let reexports = parse_reexports(&lib_code);
    let mut violations = Vec::new();
    for path in list_source_files(&source_directory) {
        let relative_path = path.strip_prefix(&source_directory).unwrap().with_extension("");
        let module = relative_path.iter().next().unwrap().to_str().unwrap();
        if module == "lib" {
            continue;
        }
        let layer_index =
            get_layer_index(module).unwrap_or_else(|| panic!("add `{module}` to LAYERS"));
        let code = read_code_without_comments(&path);
        for name in parse_crate_imports(&code) {
            // A module must not import from a higher layer in `LAYERS`. A constant defined in
            // `lib.rs` belongs to no layer (`None`), so any module may import it.
            if get_layer_index(name).or(reexports.get(name).copied()) > Some(layer_index) {
                violations.push(format!("{} imports `{name}`", relative_path.display()));
            }
        }
    }
    assert!(violations.is_empty(), "imports from a higher layer: {violations:#?}");
}
