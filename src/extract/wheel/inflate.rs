//! A deflate decoder that can start at any bit and stop at block boundaries.
//!
//! zlib-rs offers both only through its C interface, so this is the project's one unsafe file.
#![allow(unsafe_code)]

use libz_rs_sys as z;

use super::compressed::Compressed;
use crate::base::error::{Error, Result};

pub const HISTORY_BYTES: usize = 32 << 10;
pub const BUFFER_BYTES: usize = 128 << 10;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stop {
    /// Input or output ran out.
    Paused,
    /// A block ended, and the next begins at this bit of the stream.
    Boundary(u64),
    End,
    Corrupt,
}

pub struct Inflater {
    /// Boxed because zlib's state may refer to it.
    stream: Box<z::z_stream>,
    /// The next byte of compressed input.
    pub input_at: u64,
}

impl Inflater {
    /// A decoder at the start of a raw deflate stream.
    pub fn new() -> Result<Self> {
        let mut stream = Box::new(z::z_stream::default());
        // SAFETY: the stream is default-initialised, which selects Rust's allocator.
        let status = unsafe {
            z::inflateInit2_(
                &mut *stream,
                -15,
                z::zlibVersion(),
                size_of::<z::z_stream>() as i32,
            )
        };
        if status == z::Z_OK {
            Ok(Self {
                stream,
                input_at: 0,
            })
        } else {
            Err(Error::input("there is not enough memory to inflate"))
        }
    }

    /// Moves to a block that begins at `bit`, and pretends that the output before it was `history`.
    pub fn enter(
        &mut self,
        bytes: &mut Compressed<'_>,
        bit: u64,
        history: &[u8; HISTORY_BYTES],
    ) -> Result<()> {
        let first = bytes
            .piece(bit / 8, 64 << 10)?
            .first()
            .copied()
            .unwrap_or(0);
        let skipped = (bit % 8) as i32;
        // SAFETY: the stream was initialised in `new`, and the dictionary is copied during the call.
        unsafe {
            z::inflateReset(&mut *self.stream);
            z::inflatePrime(&mut *self.stream, 8 - skipped, i32::from(first) >> skipped);
            z::inflateSetDictionary(&mut *self.stream, history.as_ptr(), HISTORY_BYTES as u32);
        }
        self.input_at = bit / 8 + 1;
        Ok(())
    }

    /// Decodes until a block ends or `output` is full, fetching up to `fetch` bytes if none are at hand.
    pub fn step(
        &mut self,
        bytes: &mut Compressed<'_>,
        output: &mut [u8],
        fetch: u64,
    ) -> Result<(usize, Stop)> {
        let input = bytes.piece(self.input_at, fetch)?;
        let (offered, room) = (
            input.len().min(1 << 30) as u32,
            output.len().min(1 << 30) as u32,
        );
        let stream = &mut *self.stream;
        (stream.next_in, stream.avail_in) = (input.as_ptr(), offered);
        (stream.next_out, stream.avail_out) = (output.as_mut_ptr(), room);
        // SAFETY: both buffers are valid for the lengths just set, and are set again before any later call.
        let status = unsafe { z::inflate(stream, z::Z_BLOCK) };
        self.input_at += u64::from(offered - stream.avail_in);
        let (unused_bits, is_last_block, is_between_blocks) = (
            stream.data_type & 63,
            stream.data_type & 64 != 0,
            stream.data_type & 128 != 0,
        );
        let stop = match status {
            z::Z_STREAM_END => Stop::End,
            z::Z_OK | z::Z_BUF_ERROR if is_between_blocks && is_last_block => Stop::End,
            z::Z_OK | z::Z_BUF_ERROR if is_between_blocks => {
                Stop::Boundary(self.input_at * 8 - unused_bits as u64)
            }
            z::Z_OK => Stop::Paused,
            // With input and room, no progress means bad data. Without input, the stream is cut short.
            _ => Stop::Corrupt,
        };
        Ok(((room - stream.avail_out) as usize, stop))
    }

    /// Fills `output`, or returns false if the stream ends or breaks first.
    pub fn fill(
        &mut self,
        bytes: &mut Compressed<'_>,
        output: &mut [u8],
        fetch: u64,
    ) -> Result<bool> {
        let mut filled = 0;
        while filled < output.len() {
            let (produced, stop) = self.step(bytes, &mut output[filled..], fetch)?;
            filled += produced;
            if stop == Stop::Corrupt || stop == Stop::End && filled < output.len() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Drop for Inflater {
    fn drop(&mut self) {
        // SAFETY: the stream was initialised in `new`, and is not used again.
        unsafe { z::inflateEnd(&mut *self.stream) };
    }
}
