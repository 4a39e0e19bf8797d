//! Sets `ENGINE_DIGEST` to a hash of the engine's source, which is the same on every machine.

use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    let mut digest = xxhash_rust::xxh3::Xxh3::new();
    for path in glob::glob("../engine/src/**/*.rs")? {
        digest.update(&std::fs::read(path?)?);
    }
    println!("cargo::rerun-if-changed=../engine/src");
    println!("cargo::rustc-env=ENGINE_DIGEST={:016x}", digest.digest());
    Ok(())
}
