//! Does without `.dynamic` where it lies deep in a large library.
//!
//! The section headers locate the symbol tables. All else that `.dynamic` could say is among the
//! strings that no symbol uses. If those are only the file's own name, system libraries and a search
//! path, no verdict can depend on it. A sketch takes any other string for a need, since patchelf leaves old ones behind.

use fixedbitset::FixedBitSet;
use object::elf;

use super::headers::Headers;
use super::image::Image;
use super::symbols::{GnuHash, Layout, Tables, folders_in};
use crate::base::error::{Kind, Result};
use crate::model::facts::Library;
use crate::model::knowledge;

/// What patchelf writes over a search path that it replaces.
const ERASED: u8 = b'X';

/// The tables, if the section headers lead to them for less than `.dynamic` costs.
pub fn tables(image: &mut dyn Image, headers: &Headers, may_guess: bool) -> Result<Option<Tables>> {
    unless_malformed(find_tables(image, headers, may_guess))
}

/// `None` means that `.dynamic` has to be read after all.
pub fn read(
    tables: &Tables,
    headers: &Headers,
    file_name: &str,
    may_guess: bool,
) -> Result<Option<Library>> {
    let Some(Library {
        soname,
        needed,
        runpath,
        ..
    }) = explain_other_strings(tables, file_name, may_guess)
    else {
        return Ok(None);
    };
    unless_malformed(tables.library(headers).map(|library| {
        Some(Library {
            soname,
            needed,
            runpath,
            ..library
        })
    }))
}

/// The loader ignores section headers, so they may be wrong in a library that works.
fn unless_malformed<T>(outcome: Result<Option<T>>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.is(Kind::Malformed) => Ok(None),
        outcome => outcome,
    }
}

fn find_tables(
    image: &mut dyn Image,
    headers: &Headers,
    may_guess: bool,
) -> Result<Option<Tables>> {
    let dynamic_cost = headers
        .dynamic
        .as_ref()
        .map_or(0, |location| image.cost(location));
    let sections = headers
        .sections(
            image,
            if may_guess {
                dynamic_cost
            } else {
                dynamic_cost / 4
            },
        )?
        .unwrap_or_default();
    let find = |kind| sections.iter().find(|section| section.kind == kind);
    let range = |kind| find(kind).map_or(0..0, |section| section.range.clone());
    let Some((symbols, strings)) = find(elf::SHT_DYNSYM)
        .and_then(|symbols| Some((symbols, sections.get(symbols.link as usize)?)))
    else {
        return Ok(None);
    };
    let layout = Layout {
        symbols: symbols.range.clone(),
        strings: strings.range.clone(),
        versions: range(elf::SHT_GNU_VERSYM),
        definitions: range(elf::SHT_GNU_VERDEF),
        needs: range(elf::SHT_GNU_VERNEED),
        gnu_hash: GnuHash::read(image, range(elf::SHT_GNU_HASH))?,
    };
    Tables::read(image, layout).map(Some)
}

fn explain_other_strings(tables: &Tables, file_name: &str, may_guess: bool) -> Option<Library> {
    let mut is_used = FixedBitSet::with_capacity(tables.strings.len());
    tables
        .used_strings()
        .filter(|at| (*at as usize) < tables.strings.len())
        .for_each(|at| is_used.insert(at as usize));
    let (mut stated, mut start, soname_mark) =
        (Library::default(), 0, memchr::memmem::Finder::new(".so"));
    for end in memchr::memchr_iter(0, &tables.strings) {
        let (offset, string) = (start, &tables.strings[start..end]);
        start = end + 1;
        // Linkers let one string end another, so a symbol's name could hide a soname.
        let may_hold_soname = || soname_mark.find(string).is_some();
        if string.is_empty() || is_used[offset] && !may_hold_soname() {
            continue;
        }
        let string = std::str::from_utf8(string)
            .ok()
            .filter(|string| !string.contains(crate::base::text::is_unprintable))?;
        if string == file_name || may_guess && may_hold_soname() && file_name.starts_with(string) {
            stated.soname = Some(string.to_owned());
        } else if knowledge::system().is_system_library(string) {
            stated.needed.push(string.to_owned());
        } else if string.starts_with(['$', '/']) && !may_hold_soname() {
            stated.runpath.extend(folders_in(string));
        } else if !may_guess {
            return None;
        } else if !string.bytes().all(|byte| byte == ERASED) {
            stated.needed.push(string.to_owned());
        }
    }
    Some(stated)
}
