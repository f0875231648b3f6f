//! Ranges of wheels, kept on disk. Python files are fetched in stretches, and a second look at a library starts with
//! the same ranges as the first.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use super::local::unnamed_file;
use crate::base::sync::locked;

/// A larger range is from the middle of a library, and is seldom wanted again.
const LARGEST_RANGE: u64 = 2 << 20;
const MOST_BYTES: u64 = 2 << 30;

/// The file that the range caches of all wheels share, since hundreds of wheels are open at once.
#[derive(Clone, Default)]
pub(super) struct Storage(Arc<Mutex<Option<File>>>);

/// One wheel's ranges. A fault here only costs a request.
pub(super) struct RangeCache {
    storage: Storage,
    /// By the range's start and end.
    offsets: BTreeMap<(u64, u64), u64>,
}

impl RangeCache {
    pub fn new(storage: Storage) -> Self {
        Self {
            storage,
            offsets: BTreeMap::new(),
        }
    }

    fn offset_of(&self, range: &Range<u64>) -> Option<u64> {
        let mut near = self
            .offsets
            .range((range.start.saturating_sub(LARGEST_RANGE), 0)..=(range.start, u64::MAX));
        near.rfind(|((_, end), _)| range.end <= *end)
            .map(|((start, _), offset)| offset + range.start - start)
    }

    pub fn get(&self, range: &Range<u64>) -> Option<Bytes> {
        let (offset, mut bytes) = (
            self.offset_of(range)?,
            vec![0; (range.end - range.start) as usize],
        );
        let mut file = locked(&self.storage.0);
        let file = file.as_mut()?;
        file.seek(SeekFrom::Start(offset))
            .and_then(|_| file.read_exact(&mut bytes))
            .ok()?;
        Some(bytes.into())
    }

    pub fn put(&mut self, start: u64, bytes: &[u8], folder: &Path) -> Option<()> {
        let (mut stored, length) = (locked(&self.storage.0), bytes.len() as u64);
        let file = stored.take().or_else(|| unnamed_file(folder).ok())?;
        let file = stored.insert(file);
        let offset = file
            .seek(SeekFrom::End(0))
            .ok()
            .filter(|end| *end < MOST_BYTES && length <= LARGEST_RANGE)?;
        file.write_all(bytes).ok()?;
        self.offsets.insert((start, start + length), offset);
        Some(())
    }
}
