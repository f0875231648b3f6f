//! Collects wanted ranges from output that passes by, and tells known bytes from unknown ones.

use std::collections::HashSet;
use std::ops::Range;

use super::inflate::HISTORY_BYTES;

/// Two stand-ins for the history before a block. They differ at every position, and the two values
/// of a byte copied from them tell which position that was.
pub static HISTORIES: [[u8; HISTORY_BYTES]; 2] = {
    let (mut histories, mut at) = ([[0; HISTORY_BYTES]; 2], 0);
    while at < HISTORY_BYTES {
        histories[0][at] = at as u8;
        histories[1][at] = at as u8 ^ (0x80 | (at >> 8) as u8);
        at += 1;
    }
    histories
};

pub struct Capture {
    tables: Vec<(Range<u64>, Vec<u8>)>,
    /// Byte `i` of the first table is known to be zero if bit `i % 64` is set.
    zeros: u64,
    /// Its bytes that came from the history: where each is, and its two values.
    unknown: Vec<(usize, (u8, u8))>,
}

impl Capture {
    pub fn new(ranges: impl IntoIterator<Item = Range<u64>>, zeros: u64) -> Self {
        Self { tables: ranges.into_iter().map(|range| (range, Vec::new())).collect(), zeros, unknown: Vec::new() }
    }

    pub fn span(&self) -> Range<u64> {
        let ranges = || self.tables.iter().map(|(range, _)| range);
        ranges().map(|range| range.start).min().unwrap_or(0)..ranges().map(|range| range.end).max().unwrap_or(0)
    }

    pub fn clear(&mut self) {
        self.tables.iter_mut().for_each(|(_, bytes)| bytes.clear());
        self.unknown.clear();
    }

    /// Takes both copies of the piece at `offset`. Returns false if a wanted byte cannot be known.
    pub fn take(&mut self, offset: u64, first: &[u8], second: &[u8]) -> bool {
        const MOST_UNKNOWN: usize = 1 << 16;
        let position = |at: u64| at.saturating_sub(offset).min(first.len() as u64) as usize;
        for (range, bytes) in &mut self.tables {
            let part = position(range.start)..position(range.end);
            let (first, second) = (&first[part.clone()], &second[part]);
            if first != second {
                if self.zeros == 0 || self.unknown.len() > MOST_UNKNOWN {
                    return false;
                }
                let pairs = first.iter().copied().zip(second.iter().copied());
                self.unknown.extend((bytes.len()..).zip(pairs).filter(|(_, (a, b))| a != b));
            }
            if !first.is_empty() {
                bytes.reserve_exact((range.end - range.start) as usize - bytes.len());
                bytes.extend_from_slice(first);
            }
        }
        true
    }

    /// Runs of zeros are copied along for ever, so their marks may never fade. But a history byte that
    /// lands where the format has a zero is zero wherever else it lands. Returns whether that explains all.
    pub fn settle(&mut self) -> bool {
        let is_zero_by_format = |at: usize| self.zeros >> (at % 64) & 1 == 1;
        let zero_sources: HashSet<(u8, u8)> =
            self.unknown.iter().filter(|(at, _)| is_zero_by_format(*at)).map(|(_, source)| *source).collect();
        self.unknown.iter().for_each(|(at, _)| self.tables[0].1[*at] = 0);
        self.unknown.iter().all(|(_, source)| zero_sources.contains(source))
    }

    pub fn into_tables(self) -> impl Iterator<Item = Vec<u8>> {
        self.tables.into_iter().map(|(_, bytes)| bytes)
    }
}
