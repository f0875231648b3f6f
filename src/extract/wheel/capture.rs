//! Collects wanted ranges from output that passes by, and tells known bytes from unknown ones.

use std::ops::Range;

use fixedbitset::FixedBitSet;

use super::history::{self, History, Wanted};
use super::inflate::HISTORY_BYTES;
use crate::extract::elf::Pattern;

pub struct Capture {
    tables: Vec<Table>,
    pattern: Pattern,
}

struct Table {
    range: Range<u64>,
    bytes: Vec<u8>,
    /// The same after the other stand-in, up to the last piece that differs.
    twin: Vec<u8>,
}

impl Capture {
    pub fn new(ranges: impl IntoIterator<Item = Range<u64>>, pattern: Pattern) -> Self {
        let table = |range| Table {
            range,
            bytes: Vec::new(),
            twin: Vec::new(),
        };
        Self {
            tables: ranges.into_iter().map(table).collect(),
            pattern,
        }
    }

    pub fn span(&self) -> Range<u64> {
        let ranges = || self.tables.iter().map(|table| &table.range);
        ranges().map(|range| range.start).min().unwrap_or(0)
            ..ranges().map(|range| range.end).max().unwrap_or(0)
    }

    pub fn clear(&mut self) {
        self.tables
            .iter_mut()
            .for_each(|table| (table.bytes, table.twin) = Default::default());
    }

    /// Takes both copies of the piece at `offset`.
    pub fn take(&mut self, offset: u64, first: &[u8], second: &[u8]) {
        let position = |at: u64| at.saturating_sub(offset).min(first.len() as u64) as usize;
        for Table { range, bytes, twin } in &mut self.tables {
            let part = position(range.start)..position(range.end);
            let (first, second, length) = (
                &first[part.clone()],
                &second[part],
                (range.end - range.start) as usize,
            );
            if !std::ptr::eq(first, second) && first != second {
                twin.reserve_exact(length - twin.len());
                twin.extend_from_slice(&bytes[twin.len()..]);
                twin.extend_from_slice(second);
            }
            if !first.is_empty() {
                bytes.reserve_exact(length - bytes.len());
                bytes.extend_from_slice(first);
            }
        }
    }

    /// What must be found out of the history, for the tables to be right.
    pub fn wanted_history(&self) -> Wanted {
        let [mut wanted, mut zeros] = [(); 2].map(|()| FixedBitSet::with_capacity(HISTORY_BYTES));
        for Table { bytes, twin, .. } in &self.tables {
            for (at, (first, second)) in bytes.iter().zip(twin).enumerate() {
                match history::position(*first, *second) {
                    Some(origin) if self.pattern.is_zero(at) => zeros.insert(origin),
                    Some(origin) if !self.pattern.is_unused(at) => wanted.insert(origin),
                    _ => {}
                }
            }
        }
        Wanted {
            bytes: wanted,
            zeros,
        }
    }

    pub fn fill_in(&mut self, history: &History) {
        for Table { bytes, twin, .. } in &mut self.tables {
            for (first, second) in bytes.iter_mut().zip(std::mem::take(twin)) {
                *first =
                    history::position(*first, second).map_or(*first, |origin| history.byte(origin));
            }
        }
    }

    pub fn into_tables(self) -> impl Iterator<Item = Vec<u8>> {
        self.tables.into_iter().map(|table| table.bytes)
    }
}
