//! Random access to bytes, wherever they are.

use std::ops::Range;

use bytes::Bytes;

use super::error::{Error, Result};

pub trait ReadAt: Send + Sync {
    fn size(&self) -> u64;
    fn read_at(&self, range: Range<u64>) -> Result<Bytes>;

    /// For a range that will be read in many parts.
    fn bring_near(&self, _range: Range<u64>) -> Result<()> {
        Ok(())
    }

    /// For after reading what has no checksum. It fails if those bytes turn out to be wrong.
    fn confirm_reads(&self) -> Result<()> {
        Ok(())
    }
}

impl ReadAt for Bytes {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, range: Range<u64>) -> Result<Bytes> {
        within(&range, self.size())?;
        Ok(self.slice(range.start as usize..range.end as usize))
    }
}

pub fn within(range: &Range<u64>, size: u64) -> Result<()> {
    if range.start <= range.end && range.end <= size {
        Ok(())
    } else {
        Err(Error::malformed("an offset points outside the file"))
    }
}
