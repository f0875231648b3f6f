//! What a library's text tells beyond its tables. Only small libraries are searched, which are fetched whole anyway.

use std::io::Read;

use memchr::memmem;

use crate::base::text;
use crate::model::facts::{Assertion, Hints, Library};

pub const MOST_BYTES: u64 = 1 << 20;
const MOST_OF_A_KIND: usize = 64;
const ASSERTION: &str = " INTERNAL ASSERT FAILED at \"";
const CYTHON_IMPORT: &[u8] = b"does not export expected C ";
const ZLIB_HEADER: [u8; 2] = [0x78, 0xda];

pub fn hints(file: &[u8], library: &Library) -> Hints {
    let mut hints = Hints::default();
    if library.imports.iter().any(|import| import.name == "dlopen") {
        let is_other = |name: &&str| {
            is_numbered_soname(name)
                && !library
                    .needed
                    .iter()
                    .chain(&library.soname)
                    .any(|known| known == name)
        };
        hints.sonames = distinct(
            strings_with(file, b".so.")
                .filter(is_other)
                .map(str::to_owned),
        );
    }
    hints.assertions = distinct(strings_with(file, ASSERTION.as_bytes()).filter_map(assertion));
    if memmem::find(file, CYTHON_IMPORT).is_some() {
        let is_module = |name: &&str| {
            name.contains('.') && name.split('.').all(is_identifier) && !name.ends_with(".pyx")
        };
        let own = strings_with(file, b"init ")
            .find_map(|string| string.strip_prefix("init "))
            .unwrap_or("?");
        hints.cython_modules = distinct(
            strings(file)
                .filter(is_module)
                .filter(|name| !name.starts_with(own))
                .map(str::to_owned),
        );
        hints.cython_functions = functions(&packed_strings(file).unwrap_or(file.to_vec()));
    }
    hints
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.fold(Vec::new(), |mut kept, item| {
        kept.extend((kept.len() < MOST_OF_A_KIND && !kept.contains(&item)).then_some(item));
        kept
    })
}

fn strings(bytes: &[u8]) -> impl Iterator<Item = &str> {
    bytes
        .split(|byte| *byte == 0)
        .filter(|string| !string.is_empty())
        .map(|string| std::str::from_utf8(string).unwrap_or("?"))
}

fn strings_with<'a>(file: &'a [u8], part: &'a [u8]) -> impl Iterator<Item = &'a str> {
    const LONGEST: usize = 1024;
    memmem::find_iter(file, part).filter_map(|at| {
        let before = &file[at.saturating_sub(LONGEST)..at];
        let start = at - before.len() + memchr::memrchr(0, before)? + 1;
        let end = at + memchr::memchr(0, &file[at..file.len().min(at + LONGEST)])?;
        std::str::from_utf8(&file[start..end])
            .ok()
            .filter(|string| !string.contains(text::is_unprintable))
    })
}

fn is_identifier(name: &str) -> bool {
    (2..100).contains(&name.len())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn is_numbered_soname(name: &str) -> bool {
    let is_number = |version: &str| version.split('.').all(|part| part.parse::<u32>().is_ok());
    name.split_once(".so.").is_some_and(|(stem, version)| {
        stem.starts_with("lib") && is_identifier(stem) && is_number(version)
    })
}

/// A bare `false` or `0` would match too many lines.
fn assertion(message: &str) -> Option<Assertion> {
    let (condition, place) = message.split_once(ASSERTION)?;
    let (path, line) = place.split_once("\":")?;
    let (folder, header) = path
        .split_once("-packages/")
        .map(|(_, rest)| rest)
        .unwrap_or(path)
        .split_once("/include/")?;
    let (header, line) = (
        format!("{}/include/{header}", text::file_name(folder)),
        *text::numbers(line).first()?,
    );
    (condition.len() > 8).then(|| Assertion {
        header,
        line,
        condition: condition.split_whitespace().collect(),
    })
}

/// From 3.2 on, Cython compresses its strings.
fn packed_strings(file: &[u8]) -> Option<Vec<u8>> {
    memmem::find_iter(file, &ZLIB_HEADER)
        .take(MOST_OF_A_KIND)
        .find_map(|at| {
            let mut table = Vec::new();
            flate2::read::ZlibDecoder::new(&file[at..])
                .take(MOST_BYTES)
                .read_to_end(&mut table)
                .ok()
                .map(|_| table)
        })
}

/// Cython keeps the names of the C functions that it imports beside their signatures.
fn functions(table: &[u8]) -> Vec<String> {
    let is_signature = |string: &str| {
        string.ends_with(')')
            && (string.contains(" (") || string.contains("*("))
            && !string.contains('%')
    };
    let all: Vec<&str> = strings(table).collect();
    let runs = all.split(|string| !is_identifier(string) && !is_signature(string));
    let names = runs.flat_map(|run| {
        run.iter()
            .skip_while(|string| !is_signature(string))
            .filter(|string| is_identifier(string))
    });
    distinct(names.map(|name| (*name).to_owned()))
}
