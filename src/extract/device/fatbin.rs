//! Fat-binary entry headers, found in one forward pass. Payloads are skipped, not decompressed.

use std::io::Read;

use crate::base::limits;
use crate::model::device::{ArchSuffix, Code, Form};

/// The magic number, version 1, and a header size of 16.
const CONTAINER_START: [u8; 8] = [0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0];
const CONTAINER_HEADER_BYTES: usize = 16;
const ENTRY_HEADER_BYTES: usize = 64;
const LARGEST_HEADER_BYTES: u64 = 1 << 20;

const KIND_PTX: u64 = 1;
const KIND_CUBIN: u64 = 2;
const KIND_GROUP: u64 = 0x100;
const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
const FLAG_SPECIFIC: u64 = 0x10_0000;
const FLAG_FAMILY: u64 = 0x20_0000;

pub struct FatEntry {
    pub code: Code,
    /// Where the payload lies in the file.
    pub payload: std::ops::Range<u64>,
    is_lz4: bool,
    unpacked_size: u64,
}

impl FatEntry {
    pub fn unpack(&self, payload: &[u8]) -> Option<Vec<u8>> {
        let size = usize::try_from(self.unpacked_size)
            .ok()
            .filter(|_| self.unpacked_size <= limits::PTX_BYTES)?;
        if self.code.is_zstd {
            let mut text = Vec::new();
            zstd::Decoder::new(payload)
                .ok()?
                .single_frame()
                .take(self.unpacked_size)
                .read_to_end(&mut text)
                .ok()?;
            Some(text)
        } else if self.is_lz4 {
            lz4_flex::block::decompress(payload, size).ok()
        } else {
            Some(payload.to_vec())
        }
    }
}

/// Takes a file piece by piece, and holds only the bytes of an unfinished header.
#[derive(Default)]
pub struct Scanner {
    pending: Vec<u8>,
    /// The offset of `pending`, or of the next byte of interest.
    at: u64,
    container_end: u64,
}

impl Scanner {
    pub fn feed(&mut self, offset: u64, piece: &[u8], mut found: impl FnMut(FatEntry)) {
        if self.pending.is_empty() {
            self.at = self.at.max(offset);
        }
        let skipped = (self.at + self.pending.len() as u64).saturating_sub(offset);
        self.pending
            .extend_from_slice(&piece[skipped.min(piece.len() as u64) as usize..]);
        let (pending, base) = (std::mem::take(&mut self.pending), self.at);
        while let Some(rest) = pending.get((self.at - base) as usize..) {
            let step = if self.at < self.container_end {
                self.entry(rest, &mut found)
            } else {
                self.container(rest)
            };
            let Some(step) = step else {
                self.pending = rest.to_vec();
                return;
            };
            self.at += step;
        }
    }

    /// These two return how far to advance, or `None` to wait for more bytes.
    fn container(&mut self, bytes: &[u8]) -> Option<u64> {
        match memchr::memmem::find(bytes, &CONTAINER_START) {
            Some(0) => {
                let length = field(bytes.get(..CONTAINER_HEADER_BYTES)?, 8, 8);
                if length <= limits::MEMBER_BYTES {
                    self.container_end = self.at + CONTAINER_HEADER_BYTES as u64 + length;
                }
                Some(CONTAINER_HEADER_BYTES as u64)
            }
            Some(start) => Some(start as u64),
            None => bytes
                .len()
                .checked_sub(CONTAINER_START.len())
                .filter(|step| *step > 0)
                .map(|step| step as u64),
        }
    }

    fn entry(&mut self, bytes: &[u8], found: &mut impl FnMut(FatEntry)) -> Option<u64> {
        let header = bytes.get(..ENTRY_HEADER_BYTES)?;
        let (header_size, payload_size) = (field(header, 4, 4), field(header, 8, 8));
        let length = header_size.saturating_add(payload_size);
        if field(header, 2, 2) != 0x0101
            || !(48..=LARGEST_HEADER_BYTES).contains(&header_size)
            || length > self.container_end - self.at
        {
            self.container_end = 0;
            return Some(0);
        }
        let entry = |header: &[u8], payload| FatEntry {
            code: code(header),
            payload,
            is_lz4: field(header, 40, 8) & FLAG_LZ4 != 0,
            unpacked_size: field(header, 56, 8),
        };
        if field(header, 0, 2) == KIND_GROUP {
            group_members(bytes.get(..header_size as usize)?)
                .for_each(|inner| found(entry(inner, self.at..self.at)));
        } else {
            let packed_size = Some(field(header, 16, 4))
                .filter(|size| (1..=payload_size).contains(size))
                .unwrap_or(payload_size);
            found(entry(
                header,
                self.at + header_size..self.at + header_size + packed_size,
            ));
        }
        Some(length)
    }
}

/// What a scan finds in a file that arrives in pieces of this length.
#[cfg(any(test, fuzzing))]
pub fn code_in_pieces(file: &[u8], length: usize) -> Vec<Code> {
    let (mut scanner, mut found) = (Scanner::default(), Vec::new());
    let mut bundles = super::bundle::Scanner::default();
    for (at, piece) in file.chunks(length).enumerate() {
        scanner.feed((at * length) as u64, piece, |entry| found.push(entry.code));
        // Samples and AMD's bundles are judged by other rules, and must merely get through.
        bundles.feed(piece, piece.len() < length);
        code_in_sample(piece, piece).count();
    }
    found
}

/// The headers inside an entry made by `nvcc --concat`.
fn group_members(group: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut at = 72;
    (0..field(group, 64, 4)).map_while(move |_| {
        let header = group.get(at..)?;
        let options = field(header, 20, 4) as usize;
        let end_of_options =
            (field(header, options, 4) + field(header, options + 4, 4) + 1).next_multiple_of(8);
        at += if options == 0 {
            ENTRY_HEADER_BYTES
        } else {
            ENTRY_HEADER_BYTES.max(end_of_options as usize)
        };
        header.get(..ENTRY_HEADER_BYTES)
    })
}

/// Code whose header is wholly known in a sample, where there is no container to walk from.
pub fn code_in_sample<'a>(first: &'a [u8], second: &'a [u8]) -> impl Iterator<Item = Code> + 'a {
    memchr::memmem::find_iter(first, &[0u8, 1, 1]).filter_map(|found| {
        let at = found.checked_sub(1)?;
        let (header, twin) = (
            first.get(at..at + ENTRY_HEADER_BYTES)?,
            second.get(at..at + ENTRY_HEADER_BYTES)?,
        );
        let is_known = [0..6, 8..11, 24..29, 41..43]
            .into_iter()
            .all(|part| header[part.clone()] == twin[part]);
        let (header_size, payload_size) = (field(header, 4, 4), field(header, 8, 8));
        let is_plausible = matches!(field(header, 0, 2), KIND_PTX | KIND_CUBIN)
            && (64..=1024).contains(&header_size)
            && (1..1 << 32).contains(&payload_size)
            && (header_size | payload_size) % 8 == 0
            && (1..32).contains(&field(header, 26, 2))
            && (30..300).contains(&field(header, 28, 4));
        (is_known && is_plausible).then(|| code(header))
    })
}

fn code(header: &[u8]) -> Code {
    let flags = field(header, 40, 8);
    let form = match field(header, 0, 2) {
        KIND_PTX => Form::Ptx {
            isa: (field(header, 26, 2) as u16, field(header, 24, 2) as u16),
        },
        KIND_CUBIN => Form::Cubin,
        _ => Form::Other,
    };
    let suffix = match (flags & FLAG_SPECIFIC, flags & FLAG_FAMILY) {
        (0, 0) => ArchSuffix::Plain,
        (0, _) => ArchSuffix::Family,
        _ => ArchSuffix::Specific,
    };
    Code {
        form,
        arch: field(header, 28, 4) as u32,
        suffix,
        is_zstd: flags & FLAG_ZSTD != 0,
    }
}

/// A little-endian number, or 0 past the end.
fn field(bytes: &[u8], at: usize, length: usize) -> u64 {
    bytes
        .get(at..at + length)
        .unwrap_or_default()
        .iter()
        .rev()
        .fold(0, |value, byte| value << 8 | u64::from(*byte))
}
