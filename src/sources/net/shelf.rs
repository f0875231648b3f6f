//! Ranges of a large wheel, kept on disk. A second look at a library starts with the same ranges as the first.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

use bytes::Bytes;

/// A larger range is from the middle of a library, and is seldom wanted again.
const LARGEST_RANGE: usize = 2 << 20;
const MOST_BYTES: u64 = 64 << 20;

/// A fault here only costs a request.
#[derive(Default)]
pub(super) struct Shelf {
    file: Option<File>,
    offsets: HashMap<Range<u64>, u64>,
}

impl Shelf {
    pub fn get(&mut self, range: &Range<u64>) -> Option<Bytes> {
        let (offset, file) = (self.offsets.get(range)?, self.file.as_mut()?);
        let mut bytes = vec![0; (range.end - range.start) as usize];
        file.seek(SeekFrom::Start(*offset)).and_then(|_| file.read_exact(&mut bytes)).ok()?;
        Some(bytes.into())
    }

    pub fn put(&mut self, range: Range<u64>, bytes: &[u8], folder: &Path) -> Option<()> {
        let file = self.file.take().or_else(|| tempfile::tempfile_in(folder).ok())?;
        let file = self.file.insert(file);
        let offset =
            file.seek(SeekFrom::End(0)).ok().filter(|end| *end < MOST_BYTES && bytes.len() <= LARGEST_RANGE)?;
        file.write_all(bytes).ok()?;
        self.offsets.insert(range, offset);
        Some(())
    }
}
