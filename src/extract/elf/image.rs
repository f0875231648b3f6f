//! A file's bytes, and bounded reads of the tables in them.

use std::ops::{ControlFlow, Range};

use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::read_at::ReadAt;

/// A file's bytes, some of which may be costly to reach.
pub trait Image {
    fn size(&self) -> u64;

    /// Reads ranges that lie within the file.
    fn read(&mut self, ranges: &[Range<u64>]) -> Result<Vec<Vec<u8>>>;

    /// Reads one table, unless that takes fetching much more than `budget` bytes.
    fn read_within(
        &mut self,
        range: Range<u64>,
        _pattern: Pattern,
        _budget: u64,
    ) -> Result<Option<Vec<u8>>> {
        Ok(self.read(&[range])?.pop())
    }

    /// Roughly how many more bytes must be fetched to read `range`.
    fn cost(&self, _range: &Range<u64>) -> u64 {
        0
    }

    /// Passes the bytes of `range` to `sink`, each piece with its offset, until it breaks.
    fn stream(
        &mut self,
        range: Range<u64>,
        sink: &mut dyn FnMut(u64, &[u8]) -> ControlFlow<()>,
    ) -> Result<()> {
        const PIECE_BYTES: usize = 1 << 20;
        for offset in range.clone().step_by(PIECE_BYTES) {
            let piece = offset..range.end.min(offset + PIECE_BYTES as u64);
            if self
                .read(std::slice::from_ref(&piece))?
                .iter()
                .any(|bytes| sink(offset, bytes).is_break())
            {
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

/// The bytes of a table's records that need not be found out, which can spare a long way back into a compressed stream.
/// Each field has a bit for each of 64 bytes, and repeats from there.
#[derive(Clone, Copy, Default)]
pub struct Pattern {
    zeros: u64,
    unused: u64,
}

impl Pattern {
    /// For records of `length` bytes. `zeros` hold no more than the top of a small number, and nobody reads `unused`.
    pub(super) fn new(length: u64, zeros: &[Range<u64>], unused: &[Range<u64>]) -> Self {
        let bits = |fields: &[Range<u64>]| {
            (0..64)
                .filter(|at| fields.iter().any(|field| field.contains(&(at % length))))
                .map(|at| 1 << at)
                .sum()
        };
        Self {
            zeros: bits(zeros),
            unused: bits(unused),
        }
    }

    pub fn is_zero(self, at: usize) -> bool {
        self.zeros >> (at % 64) & 1 == 1
    }

    pub fn is_unused(self, at: usize) -> bool {
        self.unused >> (at % 64) & 1 == 1
    }
}

/// An image whose bytes are all equally near.
pub struct Plain<'a>(pub &'a dyn ReadAt);

impl Image for Plain<'_> {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read(&mut self, ranges: &[Range<u64>]) -> Result<Vec<Vec<u8>>> {
        ranges
            .iter()
            .map(|range| self.0.read_at(range.clone()).map(Vec::from))
            .collect()
    }
}

/// No header may ask for more than the file or the limit holds.
fn checked(image: &dyn Image, range: &Range<u64>) -> Result<()> {
    if range.start > range.end || range.end > image.size() {
        return Err(Error::malformed("a table lies outside the file"));
    }
    limits::check(
        range.end - range.start,
        limits::TABLE_BYTES,
        "bytes in one ELF table",
    )
}

pub(super) fn read_ranges<const N: usize>(
    image: &mut dyn Image,
    ranges: [Range<u64>; N],
) -> Result<[Vec<u8>; N]> {
    ranges.iter().try_for_each(|range| checked(image, range))?;
    image
        .read(&ranges)?
        .try_into()
        .map_err(|_| Error::malformed("a table is missing"))
}

pub(super) fn read_records(
    image: &mut dyn Image,
    range: Range<u64>,
    pattern: Pattern,
    budget: u64,
) -> Result<Option<Vec<u8>>> {
    checked(image, &range)?;
    image.read_within(range, pattern, budget)
}

pub(super) fn read_range(image: &mut dyn Image, range: Range<u64>) -> Result<Vec<u8>> {
    read_ranges(image, [range]).map(|[bytes]| bytes)
}

pub(super) fn span(start: u64, length: u64) -> Range<u64> {
    start..start.saturating_add(length)
}

/// As many whole records as `bytes` holds.
pub(super) fn records<T: object::Pod>(bytes: &[u8]) -> &[T] {
    object::slice_from_bytes(bytes, bytes.len() / size_of::<T>())
        .map_or(&[], |(records, _)| records)
}

pub(super) fn record_at<T: object::Pod>(bytes: &[u8], at: usize) -> Result<&T> {
    bytes
        .get(at..)
        .and_then(|rest| records(rest).first())
        .ok_or_else(|| Error::malformed("a table ends early"))
}
