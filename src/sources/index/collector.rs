//! Takes a page's files as they are parsed. It merges repeated links, and drops most files for other systems.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::model::index_file::IndexFile;

/// It keeps digests in place of names, which would double its size.
#[derive(Default)]
pub struct Collector {
    files: Vec<Arc<IndexFile>>,
    positions: FxHashMap<u128, u32>,
    releases: FxHashSet<u64>,
}

impl Collector {
    /// One file for another system is enough to show that a release exists.
    pub fn wants(&self, filename: &str) -> bool {
        !is_for_other_system(filename) || !self.releases.contains(&release(filename))
    }

    pub fn add(&mut self, file: IndexFile) {
        if !self.wants(&file.filename) {
            return;
        }
        self.releases.insert(release(&file.filename));
        let at = *self
            .positions
            .entry(xxh3_128(file.url.as_bytes()))
            .or_insert(self.files.len() as u32);
        match self.files.get_mut(at as usize).map(Arc::make_mut) {
            Some(known) => {
                known.hashes.retain(|hash| !file.hashes.contains(hash));
                known.hashes.extend(file.hashes);
            }
            None => self.files.push(Arc::new(file)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub fn finish(self) -> Vec<Arc<IndexFile>> {
        self.files
    }
}

fn release(filename: &str) -> u64 {
    xxh3_64(
        &filename.as_bytes()[..filename
            .match_indices('-')
            .nth(1)
            .map_or(filename.len(), |(at, _)| at)],
    )
}

fn is_for_other_system(filename: &str) -> bool {
    let Some((_, platform)) = filename
        .strip_suffix(".whl")
        .and_then(|stem| stem.rsplit_once('-'))
    else {
        return false;
    };
    !platform.split('.').any(|tag| {
        tag == "any"
            || (tag.starts_with("manylinux") || tag.starts_with("linux"))
                && (tag.ends_with("x86_64") || tag.ends_with("aarch64"))
    })
}
