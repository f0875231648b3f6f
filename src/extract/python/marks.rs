//! What the strings in an extension module show of its names, and of the NumPy that it was built against.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use memchr::memmem;

use crate::base::error::Result;
use crate::base::text;
use crate::extract::elf::Image;
use crate::model::python::{Marks, Text};

/// NumPy 2's headers try this module first.
const NUMPY_2: &str = "numpy._core";
/// From `import_array`. A mere `numpy.core` may be imported on first use, or never.
const NUMPY_1: [&str; 2] = ["numpy.core.multiarray failed to import", "module compiled against ABI version"];
/// Names are not collected from a larger file.
const MOST_BYTES_FOR_NAMES: u64 = 16 << 20;
const OVERLAP: usize = 64;

pub fn marks(image: &mut dyn Image, file_name: &str) -> Result<Marks> {
    let (size, mut held, mut numpy) = (image.size(), Vec::new(), None);
    let keeps_all = size <= MOST_BYTES_FOR_NAMES;
    image.stream(0..size, &mut |_, piece| {
        let start = held.len().saturating_sub(OVERLAP);
        held.extend_from_slice(piece);
        let has = |mark: &&str| memmem::find(&held[start..], mark.as_bytes()).is_some();
        numpy = numpy.max(if has(&NUMPY_2) { Some(2) } else { NUMPY_1.iter().any(has).then_some(1) });
        if !keeps_all {
            held.drain(..held.len().saturating_sub(OVERLAP));
        }
        if numpy == Some(2) && !keeps_all { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    let is_dotted_name = |bytes: &&[u8]| {
        (2..200).contains(&bytes.len()) && bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || b"._".contains(byte))
    };
    let strings =
        || held.split(|byte| *byte == 0).filter(is_dotted_name).filter_map(|bytes| std::str::from_utf8(bytes).ok());
    let (infix, is_cython) = (format!(".{}.", text::stem(file_name)), memmem::find(&held, b"__pyx").is_some());
    let in_module = strings()
        .filter(|_| is_cython)
        .filter_map(|string| Some(format!(".{string}").split_once(&infix)?.1.split('.').next()?.into()));
    let functions: BTreeSet<Text> = in_module.collect();
    let words: BTreeSet<Text> =
        strings().filter(|string| !functions.is_empty() && !string.contains('.')).map(Into::into).collect();
    Ok(Marks { numpy, functions: Vec::from_iter(functions), words: Vec::from_iter(words) })
}
