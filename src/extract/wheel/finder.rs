//! Guesses where deflate blocks begin. Guesses are cheap and often wrong; decoding judges them.

/// Bit positions in `bytes` at which a plausible, non-final block header stands.
pub fn block_starts(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.windows(16).zip(0u64..).flat_map(|(window, at)| {
        let bits = window.try_into().map_or(0, u128::from_le_bytes);
        let dynamic = (0..8).filter(move |shift| is_dynamic_header(bits >> shift));
        dynamic.chain(precedes_stored_length(bits).then_some(5)).map(move |shift| at * 8 + shift)
    })
}

/// Not final, type 2, code counts in range, and a complete code for the code lengths.
fn is_dynamic_header(bits: u128) -> bool {
    let head = bits as u32;
    if head & 7 != 0b100 || (head >> 3) & 31 > 29 || (head >> 8) & 31 > 29 {
        return false;
    }
    let (count, lengths) = (((head >> 13) & 15) + 4, (bits >> 17) as u64);
    // Each length takes 2^-length of the code space. Zero takes none.
    (0..count).map(|at| (128u32 >> ((lengths >> (3 * at)) & 7)) & 127).sum::<u32>() == 128
}

/// A byte that ends in a stored block's header or padding, then a length and its complement.
fn precedes_stored_length(bits: u128) -> bool {
    (bits as u8) >> 5 == 0 && (bits >> 8) as u16 == !((bits >> 24) as u16)
}
