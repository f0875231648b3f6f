//! A wheel's Python files. A package's modules lie side by side, so each request brings a stretch of them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_128;

use super::archive::Wheel;
use super::directory::Entry;
use crate::base::error::Result;
use crate::base::limits;
use crate::base::sync::Memo;

const STRETCH_BYTES: u64 = 192 << 10;

pub struct Sources {
    pub wheel: Arc<Wheel>,
    /// Positions among the wheel's entries, by a digest of the installed path.
    places: HashMap<u128, u32>,
    /// From the first Python file that starts in each stretch to the end of the last.
    spans: HashMap<u64, Range<u64>>,
    fetched: Memo<u64, Result<()>>,
}

impl Sources {
    pub fn new(wheel: Arc<Wheel>) -> Self {
        let (mut places, mut spans) = (HashMap::new(), HashMap::<u64, Range<u64>>::new());
        for (at, entry) in wheel.entries().iter().enumerate() {
            let is_python = [".py", ".pyi", ".pxd"]
                .iter()
                .any(|end| entry.name.ends_with(end));
            places.extend(
                (is_python || entry.name.contains(".so") || entry.name.ends_with(".pth"))
                    .then(|| entry.installed_path())
                    .flatten()
                    .map(|path| (xxh3_128(path.as_bytes()), at as u32)),
            );
            if is_python && entry.extent() <= STRETCH_BYTES {
                spans
                    .entry(entry.start / STRETCH_BYTES)
                    .or_insert(entry.start..entry.end)
                    .end = entry.end;
            }
        }
        Self {
            wheel,
            places,
            spans,
            fetched: Memo::default(),
        }
    }

    pub fn entry(&self, path: &str) -> Option<&Entry> {
        self.places
            .get(&xxh3_128(path.as_bytes()))
            .map(|at| &self.wheel.entries()[*at as usize])
    }

    pub fn contents(&self, entry: &Entry) -> Result<Vec<u8>> {
        let stretch = entry.start / STRETCH_BYTES;
        if let Some(span) = self
            .spans
            .get(&stretch)
            .filter(|span| span.start <= entry.start && entry.end <= span.end)
        {
            self.fetched
                .get(&stretch, || self.wheel.bring_near(span.clone()))?;
        }
        self.wheel.contents(entry, limits::PYTHON_BYTES)
    }
}
