//! Reads a library's dynamic linking tables through as few of its bytes as possible.

mod dynamic;
mod headers;
mod shortcut;
mod symbols;

use std::ops::{ControlFlow, Range};

use headers::Headers;
pub use headers::Section;

use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::model::facts::Library;
use crate::sources::net::ReadAt;

/// A file's bytes, some of which may be costly to reach.
pub trait Image {
    fn size(&self) -> u64;

    /// Reads ranges that lie within the file.
    fn read(&mut self, ranges: &[Range<u64>]) -> Result<Vec<Vec<u8>>>;

    /// Reads one table, unless that takes fetching much more than `budget` bytes. Its byte `i` is zero by
    /// the format if bit `i % 64` of `zeros` is set, which can spare a long way back into a compressed stream.
    fn read_within(&mut self, range: Range<u64>, _zeros: u64, _budget: u64) -> Result<Option<Vec<u8>>> {
        Ok(self.read(&[range])?.pop())
    }

    /// Roughly how many more bytes must be fetched to read `range`.
    fn cost(&self, _range: &Range<u64>) -> u64 {
        0
    }

    /// Passes the bytes of `range` to `sink`, each piece with its offset, until it breaks.
    fn stream(&mut self, range: Range<u64>, sink: &mut dyn FnMut(u64, &[u8]) -> ControlFlow<()>) -> Result<()> {
        const PIECE_BYTES: usize = 1 << 20;
        for offset in range.clone().step_by(PIECE_BYTES) {
            let piece = offset..range.end.min(offset + PIECE_BYTES as u64);
            if self.read(std::slice::from_ref(&piece))?.iter().any(|bytes| sink(offset, bytes).is_break()) {
                break;
            }
        }
        Ok(())
    }

    /// A glimpse from about `fraction` of the way in, at the cost of `fetched` bytes, if that saves anything.
    /// It comes as two copies, and a byte is right where they agree.
    fn sample(&mut self, _fraction: f64, _fetched: u64) -> Result<Option<(Vec<u8>, Vec<u8>)>> {
        Ok(None)
    }
}

/// An image whose bytes are all equally near.
pub struct Plain<'a>(pub &'a dyn ReadAt);

impl Image for Plain<'_> {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read(&mut self, ranges: &[Range<u64>]) -> Result<Vec<Vec<u8>>> {
        ranges.iter().map(|range| self.0.read_at(range.clone()).map(Vec::from)).collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Detail {
    Exact,
    /// May skip a costly `.dynamic` when no verdict can depend on it.
    ForVerdicts,
}

pub const DEVICE_SECTION: &str = ".nv_fatbin";

/// Below this, `.dynamic` is cheaper to fetch than to do without.
const COSTLY_BYTES: u64 = 1 << 20;

/// `None` for a file that is not a dynamically linked ELF library.
pub fn read_library(image: &mut dyn Image, file_name: &str, detail: Detail) -> Result<Option<Library>> {
    let Some(headers) = Headers::read(image)? else { return Ok(None) };
    if headers.machine == 0 {
        return Ok(Some(Library::default()));
    }
    let Some(location) = headers.dynamic.clone() else { return Ok(None) };
    if detail == Detail::ForVerdicts
        && image.cost(&location) > COSTLY_BYTES
        && let Some(library) = shortcut::read(image, &headers, file_name)?
    {
        return Ok(Some(library));
    }
    let library = dynamic::read(image, &headers, location)?;
    let is_at_hand = image.cost(&(0..image.size())) == 0;
    let lacks_device_code = is_at_hand
        && matches!(headers.named_sections(image, 0), Ok(Some(sections)) if sections.iter().all(|(name, _)| name != DEVICE_SECTION));
    Ok(Some(Library { lacks_device_code, ..library }))
}

/// The sections with their names. `None` if the file has none, or if they cost more than `budget` to reach.
pub fn read_sections(image: &mut dyn Image, budget: u64) -> Result<Option<Vec<(String, Section)>>> {
    match Headers::read(image)? {
        Some(headers) => headers.named_sections(image, budget),
        None => Ok(None),
    }
}

/// No header may ask for more than the file or the limit holds.
fn checked(image: &dyn Image, range: &Range<u64>) -> Result<()> {
    if range.start > range.end || range.end > image.size() {
        return Err(Error::malformed("a table lies outside the file"));
    }
    limits::check(range.end - range.start, limits::TABLE_BYTES, "bytes in one ELF table")
}

fn read_ranges<const N: usize>(image: &mut dyn Image, ranges: [Range<u64>; N]) -> Result<[Vec<u8>; N]> {
    ranges.iter().try_for_each(|range| checked(image, range))?;
    image.read(&ranges)?.try_into().map_err(|_| Error::malformed("a table is missing"))
}

/// Reads records of `length` bytes whose `high_bytes` hold no more than the top of a small number.
fn read_records(
    image: &mut dyn Image,
    range: Range<u64>,
    length: u64,
    high_bytes: &[Range<u64>],
    budget: u64,
) -> Result<Option<Vec<u8>>> {
    checked(image, &range)?;
    let zeros = (0..64)
        .filter(|at| high_bytes.iter().any(|field| field.contains(&(at % length))))
        .fold(0, |bits, at| bits | 1 << at);
    image.read_within(range, zeros, budget)
}

fn read_range(image: &mut dyn Image, range: Range<u64>) -> Result<Vec<u8>> {
    read_ranges(image, [range]).map(|[bytes]| bytes)
}

fn span(start: u64, length: u64) -> Range<u64> {
    start..start.saturating_add(length)
}

/// As many whole records as `bytes` holds.
fn records<T: object::Pod>(bytes: &[u8]) -> &[T] {
    object::slice_from_bytes(bytes, bytes.len() / size_of::<T>()).map_or(&[], |(records, _)| records)
}

fn record_at<T: object::Pod>(bytes: &[u8], at: usize) -> Result<&T> {
    bytes.get(at..).and_then(|rest| records(rest).first()).ok_or_else(|| Error::malformed("a table ends early"))
}
