//! A wheel's Python files. A package's modules lie side by side, so each request brings a stretch of them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::archive::Wheel;
use super::directory::Entry;
use crate::base::error::Result;
use crate::base::read_at::ReadAt;
use crate::base::sync::Memo;

const STRETCH_BYTES: u64 = 192 << 10;

pub struct Sources {
    pub wheel: Arc<Wheel>,
    /// Positions among the wheel's entries, by installed path.
    places: HashMap<String, usize>,
    /// From the first Python file that starts in each stretch to the end of the last.
    spans: HashMap<u64, Range<u64>>,
    fetched: Memo<u64, Result<Bytes>>,
}

impl Sources {
    pub fn new(wheel: Arc<Wheel>) -> Self {
        let (mut places, mut spans) = (HashMap::new(), HashMap::<u64, Range<u64>>::new());
        for (at, entry) in wheel.entries().iter().enumerate() {
            let is_python = entry.name.ends_with(".py") || entry.name.ends_with(".pyi");
            places.extend(
                (is_python || entry.name.contains(".so"))
                    .then(|| entry.installed_path())
                    .flatten()
                    .map(|path| (path, at)),
            );
            if is_python && entry.extent() <= STRETCH_BYTES {
                spans.entry(entry.start / STRETCH_BYTES).or_insert(entry.start..entry.end).end = entry.end;
            }
        }
        Self { wheel, places, spans, fetched: Memo::default() }
    }

    pub fn entry(&self, path: &str) -> Option<&Entry> {
        self.places.get(path).map(|at| &self.wheel.entries()[*at])
    }

    pub fn contents(&self, entry: &Entry) -> Result<Vec<u8>> {
        let stretch = entry.start / STRETCH_BYTES;
        let Some(span) = self.spans.get(&stretch).filter(|span| span.start <= entry.start && entry.end <= span.end)
        else {
            return self.wheel.contents(entry, u64::MAX);
        };
        let bytes = self.fetched.get(&stretch, || self.wheel.read_at(span.clone()))?;
        self.wheel.unpack(entry, Some(bytes.read_at(entry.start - span.start..entry.end - span.start)?))
    }
}
