//! One member's compressed bytes, fetched on demand and kept so that none is fetched twice.

use std::ops::Range;

use bytes::Bytes;

use crate::base::error::Result;
use crate::base::read_at::ReadAt;

pub const LARGEST_FETCH: u64 = 4 << 20;
/// Past this, the reader is crossing the middle of a member and will not come back, so only the
/// latest fetches are kept beside the early ones.
const KEPT_BYTES: usize = 8 << 20;
const KEPT_LATEST: usize = 3;

pub struct Compressed<'a> {
    source: &'a dyn ReadAt,
    in_source: Range<u64>,
    /// In the order of fetching, each with its position in the member.
    chunks: Vec<(u64, Bytes)>,
}

impl<'a> Compressed<'a> {
    pub fn new(source: &'a dyn ReadAt, in_source: Range<u64>, first: Bytes) -> Self {
        Self {
            source,
            in_source,
            chunks: vec![(0, first)],
        }
    }

    pub fn size(&self) -> u64 {
        self.in_source.end - self.in_source.start
    }

    pub fn is_all_fetched(&self) -> bool {
        self.chunks[0].1.len() as u64 == self.size()
    }

    /// Some bytes from `at` on, fetching up to `length` if there are none. Empty only at the end.
    pub fn piece(&mut self, at: u64, length: u64) -> Result<Bytes> {
        if at >= self.size() {
            return Ok(Bytes::new());
        }
        if let Some((start, chunk)) = self
            .chunks
            .iter()
            .find(|(start, chunk)| (*start..start + chunk.len() as u64).contains(&at))
        {
            return Ok(chunk.slice((at - start) as usize..));
        }
        let next_held = self
            .chunks
            .iter()
            .map(|(start, _)| *start)
            .filter(|start| *start > at)
            .min()
            .unwrap_or(self.size());
        let end = next_held.min(at + length.clamp(1, LARGEST_FETCH));
        let chunk = self
            .source
            .read_at(self.in_source.start + at..self.in_source.start + end)?;
        let older = self.chunks.len().saturating_sub(KEPT_LATEST - 1);
        if self.chunks[..older]
            .iter()
            .map(|(_, chunk)| chunk.len())
            .sum::<usize>()
            > KEPT_BYTES
            && older > 1
        {
            self.chunks.remove(older - 1);
        }
        self.chunks.push((at, chunk.clone()));
        Ok(chunk)
    }

    pub fn read(&mut self, range: Range<u64>) -> Result<Vec<u8>> {
        let length = range.end.min(self.size()).saturating_sub(range.start) as usize;
        let mut bytes = Vec::with_capacity(length);
        while bytes.len() < length {
            let missing = length - bytes.len();
            // Tables come in runs of small reads.
            let piece = self.piece(
                range.start + bytes.len() as u64,
                (missing as u64).max(32 << 10),
            )?;
            bytes.extend_from_slice(&piece[..missing.min(piece.len())]);
        }
        Ok(bytes)
    }
}
