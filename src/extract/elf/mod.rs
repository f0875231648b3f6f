//! Reads a library's dynamic linking tables through as few of its bytes as possible.

mod dynamic;
mod headers;
mod image;
mod shortcut;
mod strings;
mod symbols;

use headers::Headers;
pub use headers::Section;
pub use image::{Image, Pattern, Plain};

use crate::base::error::Result;
use crate::model::facts::Library;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Detail {
    Exact,
    /// May skip a costly `.dynamic` when no verdict can depend on it.
    ForVerdicts,
    /// Skips it even then. A library may seem to need more than it does, and its search path may be of the other kind.
    Sketch,
}

pub const CUDA_SECTION: &str = ".nv_fatbin";
pub const HIP_SECTION: &str = ".hip_fatbin";

/// Below this, `.dynamic` is cheaper to fetch than to do without.
const COSTLY_BYTES: u64 = 1 << 20;

/// `None` for a file that is not a dynamically linked ELF library.
pub fn read_library(
    image: &mut dyn Image,
    file_name: &str,
    detail: Detail,
) -> Result<Option<Library>> {
    let Some(headers) = Headers::read(image)? else {
        return Ok(None);
    };
    if headers.machine == 0 {
        return Ok(Some(Library::default()));
    }
    let Some(location) = headers.dynamic.clone() else {
        return Ok(None);
    };
    let may_guess = detail == Detail::Sketch;
    let is_costly = image.cost(&location)
        > if may_guess {
            COSTLY_BYTES / 8
        } else {
            COSTLY_BYTES
        };
    let tables = if detail != Detail::Exact && is_costly {
        shortcut::tables(image, &headers, may_guess)?
    } else {
        None
    };
    if let Some(tables) = &tables
        && let Some(library) = shortcut::read(tables, &headers, file_name, may_guess)?
    {
        return Ok(Some(library));
    }
    let library = dynamic::read(image, &headers, location, tables)?;
    let is_at_hand = image.cost(&(0..image.size())) == 0;
    let lacks_device_code = matches!(headers.named_sections(image, 0), Ok(Some(sections)) if sections.iter().all(|(name, _)| name != CUDA_SECTION && name != HIP_SECTION));
    let size = image.size();
    let whole = (is_at_hand && size <= strings::MOST_BYTES)
        .then(|| image::read_range(image, 0..size))
        .transpose()?;
    let hints = whole
        .map(|file| strings::hints(&file, &library))
        .unwrap_or_default();
    Ok(Some(Library {
        lacks_device_code,
        hints,
        ..library
    }))
}

/// The sections with their names. `None` if the file has none, or if they cost more than `budget` to reach.
pub fn read_sections(image: &mut dyn Image, budget: u64) -> Result<Option<Vec<(String, Section)>>> {
    match Headers::read(image)? {
        Some(headers) => headers.named_sections(image, budget),
        None => Ok(None),
    }
}
