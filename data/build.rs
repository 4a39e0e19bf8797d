fn main() {
    // Rebuild on any change in this directory, because `include_dir!` does not track new files.
    println!("cargo::rerun-if-changed=.");
}
