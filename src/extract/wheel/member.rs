//! Random access to one zip member, from whichever end is nearer.

use std::ops::{ControlFlow, Range};

use bytes::Bytes;
use zip::CompressionMethod;

use super::capture::Capture;
use super::compressed::{Compressed, LARGEST_FETCH};
use super::directory::Entry;
use super::inflate::{BUFFER_BYTES, Inflater};
use super::tail::{self, Tail};
use crate::base::error::{Error, Result};
use crate::base::read_at::ReadAt;
use crate::extract::elf::{Image, Pattern};

const LOCAL_HEADER_BYTES: usize = 30;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Strategy {
    HeadAndTail,
    /// From the head only: the fallback, and the oracle for tests.
    Streaming,
}

pub struct Member<'a> {
    bytes: Compressed<'a>,
    size: u64,
    crc32: u32,
    /// `None` for a stored member, which is read in place.
    head: Option<Head>,
    tail: Option<Tail>,
}

struct Head {
    inflater: Inflater,
    offset: u64,
    /// The furthest offset ever inflated. Going there again fetches nothing.
    reach: u64,
    /// Of all before `offset`.
    hasher: crc32fast::Hasher,
}

impl<'a> Member<'a> {
    /// `opening` is the member's first bytes, from its local header on.
    pub(super) fn open(
        source: &'a dyn ReadAt,
        entry: &Entry,
        opening: Bytes,
        strategy: Strategy,
    ) -> Result<Self> {
        let Some([b'P', b'K', 3, 4, .., a, b, c, d]) =
            opening.first_chunk::<LOCAL_HEADER_BYTES>().copied()
        else {
            return Err(damaged());
        };
        let skipped = LOCAL_HEADER_BYTES
            + usize::from(u16::from_le_bytes([a, b]))
            + usize::from(u16::from_le_bytes([c, d]));
        let data =
            entry.start + skipped as u64..entry.start + skipped as u64 + entry.compressed_size;
        if data.end > entry.end {
            return Err(damaged());
        }
        let first = opening.slice(
            skipped.min(opening.len())..opening.len().min((data.end - entry.start) as usize),
        );
        let bytes = Compressed::new(source, data, first);
        let head = match entry.method {
            CompressionMethod::STORE if entry.size == entry.compressed_size => None,
            CompressionMethod::DEFLATE => Some(Head {
                inflater: Inflater::new()?,
                offset: 0,
                reach: 0,
                hasher: Default::default(),
            }),
            other => {
                return Err(Error::input(format!(
                    "its compression method, {other}, is not supported"
                ))
                .with_hint("repack the wheel with deflate"));
            }
        };
        let use_tail =
            strategy == Strategy::HeadAndTail && head.is_some() && !bytes.is_all_fetched();
        Ok(Self {
            tail: use_tail.then(|| Tail::new(bytes.size(), entry.size)),
            bytes,
            size: entry.size,
            crc32: entry.crc32,
            head,
        })
    }

    /// Checks the whole member against its CRC, and reads only from the head from now on.
    pub(super) fn verify_and_stream(&mut self) -> Result<()> {
        self.tail = None;
        let mut hasher = crc32fast::Hasher::new();
        self.stream(0..self.size, &mut |_, piece| {
            hasher.update(piece);
            ControlFlow::Continue(())
        })?;
        if hasher.finalize() == self.crc32 {
            Ok(())
        } else {
            Err(damaged())
        }
    }

    /// A member that has been fetched whole is checked against its CRC. It is returned, unless it is large.
    pub(super) fn verified_if_at_hand(&mut self) -> Result<Option<Bytes>> {
        const MOST_BYTES: u64 = 4 << 20;
        if !self.bytes.is_all_fetched() {
            return Ok(None);
        }
        if self.size > MOST_BYTES {
            return self.verify_and_stream().map(|()| None);
        }
        let whole = self
            .read(std::slice::from_ref(&(0..self.size)))?
            .pop()
            .unwrap_or_default();
        if crc32fast::hash(&whole) == self.crc32 {
            Ok(Some(whole.into()))
        } else {
            Err(damaged())
        }
    }

    /// How many bytes must be inflated anew to reach `range`: from the head, and from the tail.
    fn distances(&self, range: &Range<u64>) -> (u64, u64) {
        let from_head = self
            .head
            .as_ref()
            .map_or(0, |head| range.end.saturating_sub(head.reach));
        (
            from_head,
            self.tail
                .as_ref()
                .map_or(u64::MAX, |tail| tail.distance_to(range.start)),
        )
    }

    fn ratio(&self) -> f64 {
        self.size.max(1) as f64 / self.bytes.size().max(1) as f64
    }

    /// Returns false if it would take inflating more than `budget` new bytes.
    fn fill(&mut self, capture: &mut Capture, budget: u64) -> Result<bool> {
        let span = capture.span();
        let (from_head, from_tail) = self.distances(&span);
        if from_tail < from_head.min(budget)
            && let Some(tail) = &mut self.tail
            && tail.read(
                &mut self.bytes,
                capture,
                span.start.saturating_sub(from_head.min(budget) - from_tail),
            )?
        {
            return Ok(true);
        }
        if from_head > budget {
            return Ok(false);
        }
        capture.clear();
        self.stream(span, &mut |offset, piece| {
            capture.take(offset, piece, piece);
            ControlFlow::Continue(())
        })?;
        Ok(true)
    }
}

impl Head {
    /// Symbol tables shrink at least fourfold; further in, the ratio so far is the better guess.
    fn next_fetch(&self, remaining: u64) -> u64 {
        let consumed = self.inflater.input_at;
        let shrinkage = if consumed > 1 << 20 {
            consumed as f64 / self.offset.max(1) as f64
        } else {
            0.25
        };
        ((remaining as f64 * shrinkage) as u64 + (32 << 10)).min(2 * consumed + (384 << 10))
    }
}

impl Image for Member<'_> {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&mut self, ranges: &[Range<u64>]) -> Result<Vec<Vec<u8>>> {
        /// Tables closer than this are decoded in one pass.
        const NEAR_BYTES: u64 = 1 << 20;
        let mut order: Vec<usize> = (0..ranges.len())
            .filter(|at| !ranges[*at].is_empty())
            .collect();
        order.sort_by_key(|at| ranges[*at].start);
        let mut tables = vec![Vec::new(); ranges.len()];
        let near = if self.head.is_some() { NEAR_BYTES } else { 0 };
        for group in order.chunk_by(|a, b| ranges[*b].start <= ranges[*a].end + near) {
            let mut capture = Capture::new(
                group.iter().map(|at| ranges[*at].clone()),
                Pattern::default(),
            );
            self.fill(&mut capture, u64::MAX)?;
            group
                .iter()
                .zip(capture.into_tables())
                .for_each(|(at, bytes)| tables[*at] = bytes);
        }
        Ok(tables)
    }

    fn read_within(
        &mut self,
        range: Range<u64>,
        pattern: Pattern,
        budget: u64,
    ) -> Result<Option<Vec<u8>>> {
        let mut capture = Capture::new([range], pattern);
        let budget = if self.bytes.is_all_fetched() {
            u64::MAX
        } else {
            (budget as f64 * self.ratio()) as u64
        };
        Ok(self
            .fill(&mut capture, budget)?
            .then(|| capture.into_tables().flatten().collect()))
    }

    fn stream(
        &mut self,
        range: Range<u64>,
        sink: &mut dyn FnMut(u64, &[u8]) -> ControlFlow<()>,
    ) -> Result<()> {
        let Some(head) = &mut self.head else {
            let mut offset = range.start;
            while offset < range.end {
                let piece = self
                    .bytes
                    .read(offset..range.end.min(offset + LARGEST_FETCH))?;
                if sink(offset, &piece).is_break() {
                    break;
                }
                offset += LARGEST_FETCH;
            }
            return Ok(());
        };
        if head.offset > range.start {
            (head.inflater, head.offset, head.hasher) = (Inflater::new()?, 0, Default::default());
        }
        let mut buffer = vec![0; (range.end - head.offset).min(BUFFER_BYTES as u64) as usize];
        while head.offset < range.end {
            let (start, remaining) = (head.offset, range.end - head.offset);
            let piece = &mut buffer[..remaining.min(BUFFER_BYTES as u64) as usize];
            let fetch = head.next_fetch(remaining);
            if !head.inflater.fill(&mut self.bytes, piece, fetch)? {
                return Err(damaged());
            }
            head.offset += piece.len() as u64;
            head.reach = head.reach.max(head.offset);
            head.hasher.update(piece);
            if head.offset == self.size && head.hasher.clone().finalize() != self.crc32 {
                return Err(damaged());
            }
            if head.offset > range.start
                && sink(
                    start.max(range.start),
                    &piece[range.start.saturating_sub(start) as usize..],
                )
                .is_break()
            {
                break;
            }
        }
        Ok(())
    }

    fn sample(&mut self, fraction: f64, fetched: u64) -> Result<Option<(Vec<u8>, Vec<u8>)>> {
        if self.tail.is_none() || self.bytes.size() < 8 * fetched {
            return Ok(None);
        }
        let start = ((self.bytes.size() - fetched) as f64 * fraction.clamp(0.0, 1.0)) as u64;
        tail::sample(
            &mut self.bytes,
            start..start + fetched,
            8 * fetched as usize,
        )
        .map(Some)
    }

    fn cost(&self, range: &Range<u64>) -> u64 {
        let (from_head, from_tail) = self.distances(range);
        let inflated = if self.head.is_some() {
            from_head.min(from_tail)
        } else {
            range.end - range.start
        };
        if self.bytes.is_all_fetched() {
            0
        } else {
            (inflated as f64 / self.ratio()).ceil() as u64
        }
    }
}

/// Not `Malformed`: damage in transit looks the same, and must not become a fact.
fn damaged() -> Error {
    Error::network("its compressed data is damaged")
        .with_hint("run the command again; if this persists, the file on the index is broken")
}
