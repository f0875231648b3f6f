//! Names this build by its sources. The cache holds verdicts, and those of another build must not count.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for input in ["src", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={input}");
        add(Path::new(input), &mut hasher)?;
    }
    println!("cargo::rustc-env=SOURCES_DIGEST={:016x}", hasher.finish());
    Ok(())
}

fn add(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_dir() {
        let children = path.read_dir()?.map(|entry| Ok(entry?.path()));
        let mut children = children.collect::<io::Result<Vec<_>>>()?;
        children.sort();
        for child in children {
            add(&child, hasher)?;
        }
    } else if path.is_file() {
        (path, std::fs::read(path)?).hash(hasher);
    }
    Ok(())
}
