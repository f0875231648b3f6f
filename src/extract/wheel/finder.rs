//! Guesses where deflate blocks begin. Guesses are cheap and often wrong; decoding judges them.

/// How many bit positions one look at 128 bits covers.
const STRIDE_BITS: usize = 48;

/// How much of the code space, in 128ths, four code lengths of three bits take. Zero takes none.
static SPACE_TAKEN: [u16; 1 << 12] = {
    let (mut table, mut lengths) = ([0; 1 << 12], 1);
    while lengths < table.len() {
        table[lengths] = table[lengths >> 3] + ((128 >> (lengths & 7)) & 127);
        lengths += 1;
    }
    table
};

/// Bit positions in `bytes` at which a plausible, non-final block header stands.
pub fn block_starts(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes
        .array_windows()
        .zip(0u64..)
        .step_by(STRIDE_BITS / 8)
        .flat_map(|(window, at)| {
            let bits = u128::from_le_bytes(*window);
            let dynamic =
                ones(dynamic_headers(bits as u64)).filter(|shift| has_complete_code(bits >> shift));
            let stored = (0..STRIDE_BITS as u32)
                .step_by(8)
                .filter(|shift| precedes_stored_length(bits >> shift));
            let found = dynamic
                .chain(stored.map(|shift| shift + 5))
                .fold(0, |found, shift| found | 1 << shift);
            ones(found).map(move |shift| at * 8 + u64::from(shift))
        })
}

fn ones(mut bits: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros())?;
        bits &= bits - 1;
        Some(lowest)
    })
}

/// A bit for each position from which the bits say: not final, type 2, and both code counts below 30.
fn dynamic_headers(bits: u64) -> u64 {
    let four_ones = bits & bits >> 1 & bits >> 2 & bits >> 3;
    !bits
        & !(bits >> 1)
        & bits >> 2
        & !(four_ones >> 4)
        & !(four_ones >> 9)
        & ((1 << STRIDE_BITS) - 1)
}

/// Whether the lengths of the code for the code lengths fill the code space.
fn has_complete_code(header: u128) -> bool {
    let count = ((header >> 13) as u32 & 15) + 4;
    let lengths = (header >> 17) as u64 & ((1 << (3 * count)) - 1);
    (0..5)
        .map(|group| SPACE_TAKEN[(lengths >> (12 * group)) as usize & 0xfff])
        .sum::<u16>()
        == 128
}

/// A byte that ends in a stored block's header or padding, then a length and its complement.
fn precedes_stored_length(bits: u128) -> bool {
    (bits as u8) >> 5 == 0 && (bits >> 8) as u16 == !((bits >> 24) as u16)
}
