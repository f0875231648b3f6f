//! One wheel: its members, its metadata and its libraries.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;

use super::directory::{self, Entry};
use super::member::{Member, Strategy};
use crate::base::error::{Error, Kind, Result};
use crate::base::read_at::ReadAt;
use crate::base::sync::{Gate, Memo, parallel_map};
use crate::base::{limits, text};
use crate::extract::elf::Plain;
use crate::extract::elf::{self, Detail, Image};
use crate::model::facts::{self, InstalledFile, Library, LibraryFile, WheelFacts};

/// Members up to this size are fetched whole: their head and tail would cost nearly as much.
const SMALL_BYTES: u64 = 256 << 10;
/// Small members this close together come in one request, up to `BATCH_BYTES`.
const GAP_BYTES: u64 = 32 << 10;
const BATCH_BYTES: u64 = 2 << 20;
const THREADS: usize = 12;

/// Bounds memory across all wheels being read.
static READERS: Gate = Gate::new(32);

pub struct Wheel {
    source: Arc<dyn ReadAt>,
    /// In the order of the file.
    entries: Vec<Entry>,
}

impl Wheel {
    /// `fetched_from` is where the bytes that `source` already holds begin.
    pub fn open(source: Arc<dyn ReadAt>, fetched_from: Option<u64>) -> Result<Self> {
        let entries = directory::read(&*source, fetched_from)?;
        source.confirm_reads().map(|()| Self { entries, source })
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn has_libraries(&self) -> bool {
        self.entries
            .iter()
            .any(|entry| facts::is_library_name(&entry.name))
    }

    pub fn member(&self, entry: &Entry, strategy: Strategy) -> Result<Member<'_>> {
        const HEAD_BYTES: u64 = 32 << 10;
        let length = if entry.extent() <= SMALL_BYTES {
            entry.extent()
        } else {
            HEAD_BYTES
        };
        Member::open(
            &*self.source,
            entry,
            self.source.read_at(entry.start..entry.start + length)?,
            strategy,
        )
    }

    /// Runs `read` on the library that is installed at `path`.
    pub fn with_library<T>(
        &self,
        path: &str,
        read: impl FnOnce(&mut dyn Image) -> Result<T>,
    ) -> Result<T> {
        let entry = self.entries.iter().find(|entry| {
            entry.name.ends_with(text::file_name(path))
                && entry.installed_path().as_deref() == Some(path)
        });
        let entry = entry.ok_or_else(|| Error::network(format!("it no longer holds {path}")))?;
        let checked = || {
            let mut member = self.member(entry, Strategy::HeadAndTail)?;
            match member.verified_if_at_hand()? {
                Some(whole) => read(&mut Plain(&whole)),
                None => read(&mut member),
            }
        };
        READERS.pass(checked).map_err(|error| error.context(path))
    }

    /// A whole member, checked against its CRC.
    pub fn contents(&self, entry: &Entry, limit: u64) -> Result<Vec<u8>> {
        limits::check(entry.size, limit, "bytes").map_err(|error| error.context(&entry.name))?;
        let read = || {
            let mut member = self.member(entry, Strategy::Streaming)?;
            let bytes = member
                .read(std::slice::from_ref(&(0..entry.size)))?
                .pop()
                .unwrap_or_default();
            if crc32fast::hash(&bytes) == entry.crc32 {
                Ok(bytes)
            } else {
                Err(Error::network("its checksum is wrong"))
            }
        };
        read().map_err(|error| error.context(&entry.name))
    }

    pub(super) fn bring_near(&self, range: std::ops::Range<u64>) -> Result<()> {
        self.source.bring_near(range)
    }

    pub fn check_members(&self) -> Result<()> {
        let check = |entry: &Entry| {
            self.member(entry, Strategy::Streaming)?
                .verify_and_stream()
                .map_err(|error| error.context(&entry.name))
        };
        parallel_map(&self.entries, 4, check).map(drop)
    }

    /// Found by scanning: in a renamed wheel the folder's name differs from the file's.
    pub fn metadata(&self, project: &str) -> Result<Option<Vec<u8>>> {
        let folder = |entry: &Entry| {
            entry
                .name
                .strip_suffix(".dist-info/METADATA")
                .filter(|folder| !folder.contains('/'))
                .map(|folder| folder.to_lowercase().replace(['_', '.'], "-"))
        };
        let found = self
            .entries
            .iter()
            .filter_map(|entry| Some((folder(entry)?.starts_with(project), entry)))
            .max_by_key(|(is_named, _)| *is_named);
        found
            .map(|(_, entry)| self.contents(entry, limits::METADATA_BYTES))
            .transpose()
    }

    /// Its files, without reading any.
    pub fn outline(&self) -> WheelFacts {
        let installed = |entry: &Entry| {
            Some(InstalledFile {
                path: entry.installed_path()?,
                crc32: entry.crc32,
            })
        };
        let mut files: Vec<InstalledFile> = self.entries.iter().filter_map(installed).collect();
        files.sort_by(|a, b| a.path.cmp(&b.path));
        files.shrink_to_fit();
        WheelFacts {
            size: self.source.size(),
            files,
            ..WheelFacts::default()
        }
    }

    /// `known` holds libraries already read from other wheels of the project, and takes the new ones.
    pub fn facts(
        &self,
        strategy: Strategy,
        detail: Detail,
        known: &KnownLibraries,
    ) -> Result<WheelFacts> {
        let libraries = || {
            self.entries
                .iter()
                .filter(|entry| facts::is_library_name(&entry.name))
        };
        let mut seen = HashSet::new();
        let mut batches = batches(libraries().filter(|entry| {
            seen.insert(entry.contents_key()) && !known.0.has(&key(entry, detail))
        }));
        batches.sort_by_key(|batch| std::cmp::Reverse(batch[0].size));
        parallel_map(&batches, THREADS, |batch| {
            self.read_batch(batch, strategy, detail, known)
        })?;

        let mut facts = WheelFacts {
            is_sketch: detail == Detail::Sketch,
            ..self.outline()
        };
        for (entry, path) in libraries().filter_map(|entry| Some((entry, entry.installed_path()?)))
        {
            match self.library(entry, None, strategy, detail, known)? {
                Ok(None) if facts::is_module_name(&path) => {
                    facts.unreadable.push((path, facts::NOT_ELF.to_owned()))
                }
                Ok(library) => facts
                    .libraries
                    .extend(library.map(|library| LibraryFile { path, library })),
                Err(reason) => facts.unreadable.push((path, reason)),
            }
        }

        facts.libraries.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(facts)
    }

    fn read_batch(
        &self,
        batch: &[&Entry],
        strategy: Strategy,
        detail: Detail,
        known: &KnownLibraries,
    ) -> Result<()> {
        let (first, last) = (batch[0], batch[batch.len() - 1]);
        let together = (batch.len() > 1)
            .then(|| READERS.pass(|| self.source.read_at(first.start..last.end)))
            .transpose()?;
        for entry in batch {
            let bytes = together
                .as_ref()
                .map(|bytes| bytes.read_at(entry.start - first.start..entry.end - first.start));
            let _kept_in_known =
                self.library(entry, bytes.transpose()?, strategy, detail, known)?;
        }
        Ok(())
    }

    fn library(
        &self,
        entry: &Entry,
        bytes: Option<Bytes>,
        strategy: Strategy,
        detail: Detail,
        known: &KnownLibraries,
    ) -> Result<Report> {
        let read = || {
            let member = bytes.map_or_else(
                || self.member(entry, strategy),
                |bytes| Member::open(&*self.source, entry, bytes, strategy),
            )?;
            let is_partial = entry.extent() > SMALL_BYTES;
            let outcome = read_library(member, entry, detail)?;
            if is_partial {
                self.source.confirm_reads()?;
            }
            Ok(outcome)
        };
        known.0.get(&key(entry, detail), || {
            READERS
                .pass(read)
                .map_err(|error: Error| error.context(&entry.name))
        })
    }
}

/// Libraries by checksum and size. Wheels cannot hold symlinks, so they repeat a library under each of
/// its names, and a rebuilt wheel often differs from the last only in its metadata.
#[derive(Default)]
pub struct KnownLibraries(Memo<((u32, u64), bool), Result<Report>>);

/// A small library is read exactly, whatever is asked for.
fn key(entry: &Entry, detail: Detail) -> ((u32, u64), bool) {
    (
        entry.contents_key(),
        detail == Detail::Sketch && entry.extent() > SMALL_BYTES,
    )
}

/// A library, no library at all, or what is wrong with it.
type Report = Result<Option<Arc<Library>>, String>;

fn read_library(mut member: Member<'_>, entry: &Entry, detail: Detail) -> Result<Report> {
    let name = text::file_name(&entry.name);
    if let Some(whole) = member.verified_if_at_hand()? {
        return as_outcome(elf::read_library(&mut Plain(&whole), name, detail));
    }
    let outcome = match elf::read_library(&mut member, name, detail) {
        // On any doubt, stream the whole member. Its CRC tells a bad file from a bad transfer.
        Err(error) if error.is(Kind::Malformed) => {
            member.verify_and_stream()?;
            elf::read_library(&mut member, name, Detail::Exact)
        }
        outcome => outcome,
    };
    as_outcome(outcome)
}

fn as_outcome(read: Result<Option<Library>>) -> Result<Report> {
    match read {
        Err(error) if error.is(Kind::Malformed) => Ok(Err(error.to_string())),
        outcome => outcome.map(|library| Ok(library.map(Arc::new))),
    }
}

fn batches<'e>(entries: impl Iterator<Item = &'e Entry>) -> Vec<Vec<&'e Entry>> {
    let mut batches: Vec<Vec<&Entry>> = Vec::new();
    for entry in entries {
        let joins = |batch: &&mut Vec<&Entry>| {
            let (first, last) = (batch[0], batch[batch.len() - 1]);
            first.extent().max(entry.extent()) <= SMALL_BYTES
                && entry.start.saturating_sub(last.end) <= GAP_BYTES
                && entry.end - first.start <= BATCH_BYTES
        };
        match batches.last_mut().filter(joins) {
            Some(batch) => batch.push(entry),
            None => batches.push(vec![entry]),
        }
    }
    batches
}
