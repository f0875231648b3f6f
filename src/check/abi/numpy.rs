//! A module that was built for NumPy 1 does not import beside NumPy 2.

use crate::base::text;
use crate::check::python::site::starting_with;
use crate::check::python::walker::Walker;
use crate::model::facts::{Library, WheelFacts};
use crate::model::imports::Want;
use crate::stack::PackageId;

/// NumPy 1 has no build for a later Python.
const LAST_PYTHON_OF_NUMPY_1: u8 = 12;
/// When NumPy 2.0 came out, in microseconds since 1970. A later wheel is seldom for NumPy 1 alone, so less of it is read.
const NUMPY_2_RELEASED: i64 = 1_718_496_000_000_000;
const BYTES_OF_AN_OLDER_MODULE: u64 = 96 << 20;
const BYTES_OF_A_LATER_MODULE: u64 = 2 << 20;

/// NumPy 2 has moved its core, and left a Python file in the old place.
pub fn has_numpy_2(facts: &WheelFacts) -> bool {
    starting_with(&facts.files, "numpy/_core/_multiarray_umath.")
        .iter()
        .any(|file| file.path.ends_with(".so"))
}

/// For a compiled module that is about to load. A wheel's modules are all built against one NumPy, so the first that
/// tells settles it.
pub fn check(walker: &mut Walker<'_>, owner: PackageId, path: &str) {
    let site = walker.site;
    let package = site.package(owner);
    let numpy = site
        .named("numpy")
        .filter(|numpy| has_numpy_2(&site.package(*numpy).facts));
    let is_older = package
        .uploaded
        .is_none_or(|uploaded| uploaded < NUMPY_2_RELEASED);
    let may_use_it = is_older
        || package
            .requires
            .iter()
            .any(|wanted| wanted.name.as_str() == "numpy");
    let may_clash = (numpy.is_some() || site.is_partial)
        && numpy != Some(owner)
        && site.target.python.minor <= LAST_PYTHON_OF_NUMPY_1;
    if !may_use_it || !may_clash || walker.knows_numpy_of.contains(&owner) {
        return;
    }
    let Some(code) = &package.code else { return };
    let budget = if is_older {
        BYTES_OF_AN_OLDER_MODULE
    } else {
        BYTES_OF_A_LATER_MODULE
    };
    // A thin module may leave the work to a library of its wheel.
    let libraries = &package.facts.libraries;
    let needed = libraries
        .iter()
        .find(|file| file.path == path)
        .map_or(&[][..], |file| &file.library.needed);
    for file in libraries {
        let is_loaded = file.path == path
            || needed
                .iter()
                .any(|soname| soname == text::file_name(&file.path));
        if !is_loaded || !could_import_numpy(&file.library) {
            continue;
        }
        let strings = walker
            .unless_faulty(code.extension_strings(&file.path, budget))
            .flatten();
        if let Some(major) = strings.and_then(|strings| strings.numpy) {
            walker.knows_numpy_of.insert(owner);
            walker.frame().line = 0;
            if major == 1 {
                walker.need(Want::NumPy1, Vec::from_iter(numpy));
            }
            return;
        }
    }
}

/// NumPy's C API is a capsule in one of its modules.
fn could_import_numpy(library: &Library) -> bool {
    ["PyImport_ImportModule", "PyCapsule_GetPointer"]
        .iter()
        .all(|name| library.imports.iter().any(|import| import.name == *name))
}
