//! Stands in for the 32 KiB before a block, and follows the bytes that were copied from there to their origin.

use fixedbitset::FixedBitSet;

use super::inflate::HISTORY_BYTES;

/// Two stand-ins for the history before a block. They differ at every position, and the two values
/// of a byte copied from them tell which position that was.
pub static STAND_INS: [[u8; HISTORY_BYTES]; 2] = {
    let (mut histories, mut at) = ([[0; HISTORY_BYTES]; 2], 0);
    while at < HISTORY_BYTES {
        histories[0][at] = at as u8;
        histories[1][at] = at as u8 ^ (0x80 | (at >> 8) as u8);
        at += 1;
    }
    histories
};

/// Where in the history a byte with these two values came from, if it did.
pub fn position(first: u8, second: u8) -> Option<usize> {
    (first != second).then(|| usize::from((first ^ second) & 0x7f) << 8 | usize::from(first))
}

/// The history before one block, as far as the blocks before it have told.
pub struct History([Vec<u8>; 2]);

/// Positions in a history.
pub struct Wanted {
    pub bytes: FixedBitSet,
    /// Those that land where the format has a zero.
    pub zeros: FixedBitSet,
}

impl Default for History {
    fn default() -> Self {
        Self(STAND_INS.map(Vec::from))
    }
}

impl History {
    /// Takes both copies of the next piece of output.
    pub fn append(&mut self, pieces: [&[u8]; 2]) {
        for (kept, piece) in self.0.iter_mut().zip(pieces) {
            let piece = &piece[piece.len().saturating_sub(HISTORY_BYTES)..];
            kept.drain(..piece.len());
            kept.extend_from_slice(piece);
        }
    }

    /// Takes what one more block leaves behind, which is where all that is unknown here came from.
    pub fn go_back(&mut self, Self(earlier): &Self) {
        let [first, second] = &mut self.0;
        for (first, second) in first.iter_mut().zip(second) {
            if let Some(at) = position(*first, *second) {
                (*first, *second) = (earlier[0][at], earlier[1][at]);
            }
        }
    }

    /// Runs of zeros are copied along for ever. But a byte that shares its origin with a zero is one too.
    pub fn tells(&self, Wanted { bytes, zeros }: &Wanted) -> bool {
        let mut zero_origins = FixedBitSet::with_capacity(HISTORY_BYTES);
        zero_origins.extend(zeros.ones().filter_map(|at| self.origin(at)));
        bytes
            .ones()
            .filter_map(|at| self.origin(at))
            .all(|origin| zero_origins[origin])
    }

    /// Zero if it is unknown.
    pub fn byte(&self, at: usize) -> u8 {
        self.origin(at).map_or(self.0[0][at], |_| 0)
    }

    fn origin(&self, at: usize) -> Option<usize> {
        position(self.0[0][at], self.0[1][at])
    }
}
