//! Enters a deflate stream near its end, in the manner of pugz and rapidgzip.
//!
//! First the blocks are indexed backwards: a guessed block start is accepted when decoding from it
//! arrives exactly at a known boundary. The member's size then gives each block's offset.
//!
//! To read from such a block, the missing 32 KiB of history is faked twice, differently at every
//! byte. A byte that comes out the same both times did not come from that history, so it is right.
//! Any other is followed back, block by block, to where it was first written.

use std::ops::Range;

use super::capture::Capture;
use super::compressed::{Compressed, LARGEST_FETCH};
use super::finder;
use super::history::{History, STAND_INS};
use super::inflate::{BUFFER_BYTES, HISTORY_BYTES, Inflater, Stop};
use crate::base::error::Result;

/// About two blocks of compressed data.
const SMALLEST_STEP: u64 = 96 << 10;
/// A window with no block start this early is better widened than searched.
const SEARCHED_BYTES: u64 = 256 << 10;

#[derive(Clone, Copy)]
struct Block {
    bit: u64,
    offset: u64,
}

pub struct Tail {
    /// From the end of the stream backwards. The first entry is the end itself.
    blocks: Vec<Block>,
    /// The first compressed byte that has been looked at.
    fetched_from: u64,
    /// Output that may still be spent, so that wrong guesses cannot cost much more than streaming.
    budget: u64,
    /// Output bytes per input byte in the latest step.
    ratio: f64,
    smallest_step: u64,
    /// Tables come in runs of small reads, which enter at the same block.
    latest: Option<Trail>,
}

/// The way back from a block that was entered.
struct Trail {
    entry: Block,
    reached: Block,
    history: History,
}

impl Tail {
    pub fn new(compressed_size: u64, size: u64) -> Self {
        let blocks = vec![Block {
            bit: compressed_size * 8,
            offset: size,
        }];
        Self {
            blocks,
            fetched_from: compressed_size,
            budget: 8 * size + (16 << 20),
            ratio: 10.0,
            smallest_step: SMALLEST_STEP,
            latest: None,
        }
    }

    fn earliest(&self) -> Block {
        self.blocks[self.blocks.len() - 1]
    }

    /// How many output bytes lie between `offset` and the indexed part.
    pub fn distance_to(&self, offset: u64) -> u64 {
        self.earliest().offset.saturating_sub(offset)
    }

    /// Fills `capture`. Returns false if that would take entering before offset `give_up_at`.
    pub fn read(
        &mut self,
        bytes: &mut Compressed<'_>,
        capture: &mut Capture,
        give_up_at: u64,
    ) -> Result<bool> {
        let wanted = capture.span();
        let Some(entry) = self.block_at(bytes, wanted.start)? else {
            return Ok(false);
        };
        capture.clear();
        if !self.decode(bytes, entry, wanted.end, |offset, pieces| {
            capture.take(offset, pieces[0], pieces[1])
        })? {
            return Ok(false);
        }
        let wanted = capture.wanted_history();
        let known = self
            .latest
            .take()
            .filter(|trail| trail.entry.bit == entry.bit);
        let mut trail = known.unwrap_or_else(|| Trail {
            entry,
            reached: entry,
            history: History::default(),
        });
        while !trail.history.tells(&wanted) {
            let end = trail.reached.offset;
            let earlier = if end > give_up_at {
                self.block_at(bytes, end - 1)?
            } else {
                None
            };
            let Some(earlier) = earlier else {
                return Ok(false);
            };
            let mut left_behind = History::default();
            if !self.decode(bytes, earlier, end, |_, pieces| left_behind.append(pieces))? {
                return Ok(false);
            }
            trail.history.go_back(&left_behind);
            trail.reached = earlier;
        }
        capture.fill_in(&self.latest.insert(trail).history);
        Ok(true)
    }

    /// The last block that begins at or before `offset`.
    fn block_at(&mut self, bytes: &mut Compressed<'_>, offset: u64) -> Result<Option<Block>> {
        while self.earliest().offset > offset {
            if !self.extend(bytes, offset)? {
                return Ok(None);
            }
        }
        Ok(self
            .blocks
            .get(self.blocks.partition_point(|block| block.offset > offset))
            .copied())
    }

    /// Passes both copies of all from `entry` to offset `end` to `sink`. Returns false if that fails, or costs too much.
    fn decode(
        &mut self,
        bytes: &mut Compressed<'_>,
        entry: Block,
        end: u64,
        mut sink: impl FnMut(u64, [&[u8]; 2]),
    ) -> Result<bool> {
        if !self.spend(end - entry.offset + HISTORY_BYTES as u64) {
            return Ok(false);
        }
        let mut twins = Twins::enter(bytes, entry.bit)?;
        for offset in (entry.offset..end).step_by(BUFFER_BYTES) {
            let Some(pieces) =
                twins.next(bytes, (end - offset).min(BUFFER_BYTES as u64) as usize)?
            else {
                return Ok(false);
            };
            sink(offset, pieces.into());
        }
        Ok(true)
    }

    /// Indexes one more window, aimed at `goal`. Returns false if there is no use going on.
    fn extend(&mut self, bytes: &mut Compressed<'_>, goal: u64) -> Result<bool> {
        let (known, fetched) = (self.earliest(), bytes.size() - self.fetched_from);
        let aimed = (self.distance_to(goal) as f64 / self.ratio) as u64 + self.smallest_step / 2;
        let step = aimed
            .max((fetched / 8).max(fetched.min(1 << 20) / 2))
            .clamp(
                self.smallest_step,
                (2 * fetched + (1 << 20)).min(LARGEST_FETCH),
            );
        let Some(from) = self.fetched_from.checked_sub(step) else {
            return Ok(false);
        };
        bytes.piece(from, step)?;
        let window = bytes.read(from..self.fetched_from.min(from + SEARCHED_BYTES))?;
        self.fetched_from = from;

        let (mut inflater, mut scratch) = (Inflater::new()?, vec![0; BUFFER_BYTES]);
        for guess in finder::block_starts(&window) {
            inflater.enter(bytes, from * 8 + guess, &STAND_INS[0])?;
            if let Some(found) = self.walk(bytes, &mut inflater, &mut scratch)? {
                self.blocks.extend(found.into_iter().rev());
                if self.earliest().bit < known.bit {
                    self.ratio = ((known.offset - self.earliest().offset) as f64 * 8.0
                        / (known.bit - self.earliest().bit) as f64)
                        .max(1.0);
                }
                break;
            }
            if !self.spend(HISTORY_BYTES as u64 / 8) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Decodes from a guess. If that arrives at the earliest known block, returns the blocks on the way.
    /// The guess is not among them: a false start can rejoin a true boundary.
    fn walk(
        &mut self,
        bytes: &mut Compressed<'_>,
        inflater: &mut Inflater,
        scratch: &mut [u8],
    ) -> Result<Option<Vec<Block>>> {
        let (goal, mut produced, mut passed) = (self.earliest(), 0, Vec::new());
        loop {
            let (length, stop) = inflater.step(bytes, scratch, LARGEST_FETCH)?;
            produced += length as u64;
            let bit = match stop {
                _ if !self.spend(length as u64 + 64) || produced > goal.offset => return Ok(None),
                Stop::Paused if inflater.input_at <= goal.bit / 8 + 16 => continue,
                Stop::Boundary(bit) if bit <= goal.bit => bit,
                Stop::End if inflater.input_at * 8 == goal.bit && self.blocks.len() == 1 => {
                    goal.bit
                }
                _ => return Ok(None),
            };
            if bit == goal.bit {
                return Ok(Some(
                    passed
                        .into_iter()
                        .map(|(bit, before)| Block {
                            bit,
                            offset: goal.offset - (produced - before),
                        })
                        .collect(),
                ));
            }
            // Real blocks are tens of kilobytes, and a stream of empty ones must not fill memory.
            if passed.last().is_none_or(|(last, _)| bit - last > 4096) {
                passed.push((bit, produced));
            }
        }
    }

    fn spend(&mut self, bytes: u64) -> bool {
        self.budget = self.budget.saturating_sub(bytes);
        self.budget > 0
    }
}

/// Decodes up to `most` bytes from somewhere in `window`, with both histories.
pub fn sample(
    bytes: &mut Compressed<'_>,
    window: Range<u64>,
    most: usize,
) -> Result<(Vec<u8>, Vec<u8>)> {
    const BLOCKS_TO_TRUST: usize = 3;
    const MOST_GUESSES: usize = 4096;
    let searched = bytes.read(window.clone())?;
    let (mut inflater, mut scratch) = (Inflater::new()?, vec![0; BUFFER_BYTES]);
    let mut sample = (Vec::new(), Vec::new());
    for guess in finder::block_starts(&searched).take(MOST_GUESSES) {
        inflater.enter(bytes, window.start * 8 + guess, &STAND_INS[0])?;
        let (mut boundaries, mut produced) = (Vec::new(), 0);
        while boundaries.len() < BLOCKS_TO_TRUST
            && inflater.input_at < window.end
            && produced < most
        {
            let (length, stop) = inflater.step(bytes, &mut scratch, SMALLEST_STEP)?;
            produced += length;
            match stop {
                Stop::Boundary(bit) => boundaries.push(bit),
                Stop::Paused => {}
                Stop::End | Stop::Corrupt => break,
            }
        }
        if boundaries.len() == BLOCKS_TO_TRUST {
            let mut twins = Twins::enter(bytes, boundaries[0])?;
            while twins.first.0.input_at + (HISTORY_BYTES as u64) < window.end
                && sample.0.len() < most
                && let Some((first, second)) = twins.next(bytes, HISTORY_BYTES)?
            {
                sample.0.extend_from_slice(first);
                sample.1.extend_from_slice(second);
            }
            break;
        }
    }
    Ok(sample)
}

/// Two decoders in step, one with each history.
struct Twins {
    first: (Inflater, Vec<u8>),
    /// Dropped once a whole history's worth of output agrees: all that follows is right.
    second: Option<(Inflater, Vec<u8>)>,
}

impl Twins {
    fn enter(bytes: &mut Compressed<'_>, bit: u64) -> Result<Self> {
        let mut decoder = |history| -> Result<_> {
            let mut inflater = Inflater::new()?;
            inflater.enter(bytes, bit, history)?;
            Ok((inflater, Vec::new()))
        };
        Ok(Self {
            first: decoder(&STAND_INS[0])?,
            second: Some(decoder(&STAND_INS[1])?),
        })
    }

    fn next(
        &mut self,
        bytes: &mut Compressed<'_>,
        length: usize,
    ) -> Result<Option<(&[u8], &[u8])>> {
        let history = |output: &[u8]| {
            output
                .len()
                .checked_sub(HISTORY_BYTES)
                .map(|start| start..output.len())
        };
        self.second.take_if(|(_, second)| {
            history(second).is_some_and(|recent| second[recent.clone()] == self.first.1[recent])
        });
        for (inflater, output) in std::iter::once(&mut self.first).chain(&mut self.second) {
            output.resize(length, 0);
            if !inflater.fill(bytes, output, LARGEST_FETCH)? {
                return Ok(None);
            }
        }
        Ok(Some((
            &self.first.1,
            &self.second.as_ref().unwrap_or(&self.first).1,
        )))
    }
}

/// Reads `range` from the tail alone, in steps small enough for a fuzzer's inputs.
#[cfg(any(test, fuzzing))]
pub fn read_from_tail(stream: &[u8], size: u64, range: Range<u64>) -> Option<Vec<u8>> {
    let (source, length) = (bytes::Bytes::copy_from_slice(stream), stream.len() as u64);
    let mut bytes = Compressed::new(&source, 0..length, bytes::Bytes::new());
    sample(&mut bytes, 0..length, 1 << 16).ok()?;
    let mut tail = Tail {
        smallest_step: 64,
        budget: 1 << 20,
        ..Tail::new(length, size)
    };
    let mut capture = Capture::new([range], Default::default());
    tail.read(&mut bytes, &mut capture, 0)
        .ok()?
        .then(|| capture.into_tables().flatten().collect())
}
