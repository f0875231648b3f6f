//! NVIDIA's libraries that a library uses without listing them as needed.

use super::vendored;
use crate::base::text;
use crate::model::facts::{Library, LibraryFile};
use crate::model::knowledge::{Knowledge, Owner};

fn nvidias(soname: &str, knowledge: &Knowledge) -> Option<Owner> {
    knowledge
        .projects
        .owner_of_soname(soname)
        .filter(|owner| !owner.is_framework())
}

/// Those that only its symbol versions name. Its package must open them first.
pub fn only_in_versions(library: &Library, knowledge: &Knowledge) -> Vec<String> {
    let files = library.version_needs.iter().map(|need| &need.file);
    let mut files: Vec<String> = files
        .filter(|file| !library.needed.contains(file) && nvidias(file, knowledge).is_some())
        .cloned()
        .collect();
    files.dedup();
    files
}

/// Those that it is sure to use, and those that it may.
///
/// A name in its strings is often optional. But a private copy of one of NVIDIA's libraries needs that project's other parts.
pub fn opened_by_hand(
    LibraryFile { path, library }: &LibraryFile,
    knowledge: &Knowledge,
) -> (Vec<String>, Vec<String>) {
    let (named, copy_of) = (
        &library.hints.sonames,
        vendored::original_name(text::file_name(path)),
    );
    let has_no_choice = |soname: &&String| {
        named
            .iter()
            .all(|other| other == *soname || text::stem(other) != text::stem(soname))
    };
    let is_other = |soname: &&String| {
        copy_of
            .as_ref()
            .is_none_or(|own| text::stem(own) != text::stem(soname))
    };
    let project = copy_of.as_ref().and_then(|own| nvidias(own, knowledge));
    let named = named
        .iter()
        .filter(|soname| nvidias(soname, knowledge).is_some())
        .filter(has_no_choice)
        .filter(is_other);
    let (parts, others): (Vec<_>, _) = named
        .cloned()
        .partition(|soname| nvidias(soname, knowledge) == project);
    (
        [parts, only_in_versions(library, knowledge)].concat(),
        others,
    )
}
