//! What the strings in an extension module show of its names, and of the NumPy that it was built against.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use memchr::memmem;

use crate::base::error::Result;
use crate::base::text;
use crate::extract::elf::Image;
use crate::model::python::{ExtensionStrings, Text};

/// NumPy 2's headers try this module first.
const NUMPY_2: &str = "numpy._core";
/// From `import_array`. A mere `numpy.core` may be imported on first use, or never.
const NUMPY_1: [&str; 2] = [
    "numpy.core.multiarray failed to import",
    "module compiled against ABI version",
];
/// Names are not collected from a larger file.
const MOST_BYTES_FOR_NAMES: u64 = 16 << 20;
const LONGEST_NAME: usize = 199;

pub fn extension_strings(image: &mut dyn Image, file_name: &str) -> Result<ExtensionStrings> {
    let (size, mut held, mut numpy) = (image.size(), Vec::new(), None);
    let (wants_names, mut names, mut is_cython) =
        (size <= MOST_BYTES_FOR_NAMES, String::new(), false);
    image.stream(0..size, &mut |_, piece| {
        let carried = held.len();
        held.extend_from_slice(piece);
        let has = |mark: &&str| memmem::find(&held, mark.as_bytes()).is_some();
        numpy = numpy.max(if has(&NUMPY_2) {
            Some(2)
        } else {
            NUMPY_1.iter().any(has).then_some(1)
        });
        is_cython |= has(&"__pyx");
        for end in memchr::memchr_iter(0, piece).filter(|_| wants_names) {
            name_at_end(&held[..carried + end]).inspect(|name| names.extend([name, " "]));
        }
        held.drain(..held.len().saturating_sub(LONGEST_NAME + 1));
        if numpy == Some(2) && !wants_names {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    })?;
    let (strings, infix) = (
        || names.split_terminator(' '),
        format!(".{}.", text::stem(file_name)),
    );
    let in_module = strings().filter(|_| is_cython).filter_map(|string| {
        let dotted = format!(".{string}");
        let (_, within) = dotted.split_once(&infix)?;
        Some(without_specialisation(within.split('.').next()?).into())
    });
    let functions: BTreeSet<Text> = in_module.collect();
    let words: BTreeSet<Text> = strings()
        .filter(|string| !functions.is_empty() && !string.contains('.'))
        .map(Into::into)
        .collect();
    Ok(ExtensionStrings {
        numpy,
        functions: Vec::from_iter(functions),
        words: Vec::from_iter(words),
    })
}

/// Cython compiles a function for several types as `__pyx_fuse_0name`, `__pyx_fuse_1_0name` and so on.
fn without_specialisation(name: &str) -> &str {
    let Some(numbered) = name.strip_prefix("__pyx_fuse_") else {
        return name;
    };
    let start = numbered.find(|c: char| !c.is_ascii_digit() && c != '_');
    let numbers = &numbered[..start.unwrap_or(numbered.len())];
    &numbered[numbers.trim_end_matches('_').len()..]
}

/// The string that `bytes` end with, if it is a dotted name.
fn name_at_end(bytes: &[u8]) -> Option<&str> {
    let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"._".contains(byte);
    let length = bytes
        .iter()
        .rev()
        .take(LONGEST_NAME)
        .take_while(is_in_name)
        .count();
    let (before, name) = bytes.split_at(bytes.len() - length);
    (length >= 2 && before.last() == Some(&0)).then(|| std::str::from_utf8(name).ok())?
}
