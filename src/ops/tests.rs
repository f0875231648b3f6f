//! The facts that locking reads from real wheels, against `readelf` on the unpacked files.

use std::collections::BTreeSet;
use std::path::Path;

use crate::extract::elf::Detail;
use crate::extract::wheel::{KnownLibraries, Strategy};
use crate::model::facts::Depth;
use crate::model::facts::{Library, WheelFacts};
use crate::ops::workspace::{Settings, Workspace};
use crate::test_support::readelf;

fn lines(library: &Library) -> Vec<String> {
    let mut lines = Vec::from_iter(
        library
            .soname
            .iter()
            .map(|soname| format!("SONAME {soname}")),
    );
    for (tag, values) in [
        ("NEEDED", &library.needed),
        ("RPATH", &library.rpath),
        ("RUNPATH", &library.runpath),
    ] {
        lines.extend(values.iter().map(|value| format!("{tag} {value}")));
    }
    let exports = library.exports.containing("").into_iter();
    lines
        .extend(exports.map(|export| {
            readelf::export(&export.name, export.version.as_deref(), export.default)
        }));
    lines.extend(library.imports.iter().map(|import| {
        readelf::import(
            &import.name,
            library.version_of(import).map(|need| need.name.as_str()),
            import.is_weak,
        )
    }));
    lines.sort();
    lines
}

#[test]
#[ignore = "needs PyPI, and downloads 5 GB"]
fn every_library_of_the_committed_lock_reads_as_readelf_prints_it() {
    let (root, work) = (
        Path::new(env!("CARGO_MANIFEST_DIR")),
        tempfile::tempdir().unwrap(),
    );
    let settings = Settings {
        cache_dir: Some(work.path().join("cache")),
        ..Settings::default()
    };
    let workspace = Workspace::find(root, &settings).unwrap();
    let mut compared = 0;
    for package in &workspace.read_lock().unwrap().lock().unwrap().packages {
        let file = workspace.listed_file(package).unwrap().unwrap();
        let facts = workspace.store.facts(&file, Depth::Whole).unwrap();
        let wheel = workspace.store.open_wheel(&file).unwrap();
        let exact = wheel
            .facts(
                Strategy::HeadAndTail,
                Detail::Exact,
                &KnownLibraries::default(),
            )
            .unwrap();
        let mut whole = tempfile::tempfile_in(&work).unwrap();
        workspace
            .store
            .client
            .download(&file.address().unwrap(), &mut whole, None)
            .unwrap();
        let unpacked = tempfile::tempdir_in(&work).unwrap();
        zip::ZipArchive::new(whole)
            .unwrap()
            .extract(&unpacked)
            .unwrap();
        for path in facts
            .files
            .iter()
            .map(|file| &file.path)
            .filter(|path| crate::model::facts::is_library_name(path))
        {
            let read = |facts: &WheelFacts| {
                facts
                    .libraries
                    .iter()
                    .find(|file| file.path == *path)
                    .map(|file| lines(&file.library))
                    .unwrap_or_default()
            };
            let printed = readelf::facts(&unpacked.path().join(path));
            assert!(read(&exact) == printed, "{path}");
            // Where locking does without `.dynamic`, it knows a search path but not its tag.
            let untagged = |lines: Vec<String>| {
                BTreeSet::from_iter(lines.iter().map(|line| line.replace("RPATH ", "RUNPATH ")))
            };
            assert!(untagged(read(&facts)) == untagged(printed), "{path}");
            compared += 1;
        }
    }
    println!("{compared} libraries agree");
    assert!(compared > 50);
}
