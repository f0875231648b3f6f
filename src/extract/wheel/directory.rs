//! The zip directory, read in at most a few ranges.

use std::io::{self, Read, Seek, SeekFrom};

use bytes::Bytes;
use zip::read::{ArchiveOffset, Config};
use zip::{CompressionMethod, ZipArchive};

use crate::base::error::{Error, Result};
use crate::base::read_at::ReadAt;
use crate::base::{limits, text};

#[derive(Debug, Clone)]
pub struct Entry {
    pub name: String,
    /// From the local header to the next member.
    pub start: u64,
    pub end: u64,
    pub compressed_size: u64,
    pub size: u64,
    pub crc32: u32,
    pub method: CompressionMethod,
}

impl Entry {
    pub fn extent(&self) -> u64 {
        self.end - self.start
    }

    pub fn contents_key(&self) -> (u32, u64) {
        (self.crc32, self.size)
    }

    /// The path from `site-packages`, for a file that installing puts where a loader or an import could find it.
    pub fn installed_path(&self) -> Option<String> {
        match self.name.split_once('/') {
            Some((top, _)) if top.ends_with(".dist-info") => None,
            Some((top, rest)) if top.ends_with(".data") => match rest.split_once('/')? {
                ("purelib" | "platlib", path) => Some(path.to_owned()),
                ("data", path) => Some(format!("../../../{path}")),
                _ => None,
            },
            _ => Some(self.name.clone()),
        }
    }
}

pub fn read(source: &dyn ReadAt, fetched_from: Option<u64>) -> Result<Vec<Entry>> {
    const FIRST_READ_BYTES: u64 = 64 << 10;
    let start = fetched_from.unwrap_or(source.size().saturating_sub(FIRST_READ_BYTES));
    let mut ending = Ending {
        source,
        bytes: source.read_at(start..source.size())?,
        position: 0,
        failure: None,
    };
    let config = Config {
        archive_offset: ArchiveOffset::Known(0),
    };
    let entries = ZipArchive::with_config(config, &mut ending)
        .map_err(not_a_zip)
        .and_then(|archive| list(&archive));
    ending.failure.map_or(entries, Err)
}

fn not_a_zip(cause: zip::result::ZipError) -> Error {
    Error::network(format!("it is not a readable zip archive ({cause})"))
        .with_hint("the file is damaged, or a proxy answered in its place")
}

fn list(archive: &ZipArchive<impl Read + Seek>) -> Result<Vec<Entry>> {
    limits::check(archive.len() as u64, limits::MEMBERS, "members")?;
    let mut entries = Vec::with_capacity(archive.len());
    for index in 0..archive.len() {
        let entry = archive.by_index_data(index).map_err(not_a_zip)?;
        let name = text::printable_bytes(entry.name_raw());
        limits::check(entry.size(), limits::MEMBER_BYTES, "bytes in one member")?;
        if name.starts_with('/') || name.split('/').any(|part| part == "..") {
            return Err(Error::input(format!(
                "its member `{name}` would be installed outside the environment"
            ))
            .with_hint("exclude this release with a version constraint"));
        }
        let (start, compressed_size) = (entry.header_start(), entry.compressed_size());
        entries.push(Entry {
            name,
            start,
            end: 0,
            compressed_size,
            size: entry.size(),
            crc32: entry.crc32(),
            method: entry.compression(),
        });
    }
    limits::check(
        entries.iter().map(|entry| entry.size).sum(),
        limits::INFLATED_BYTES,
        "bytes when unpacked",
    )?;
    entries.sort_by_key(|entry| entry.start);
    let mut next = archive.central_directory_start();
    for entry in entries.iter_mut().rev() {
        if entry.start.saturating_add(entry.compressed_size) >= next {
            return Err(not_a_zip(zip::result::ZipError::InvalidArchive(
                "members overlap".into(),
            )));
        }
        entry.end = std::mem::replace(&mut next, entry.start);
    }
    entries.retain(|entry| !entry.name.ends_with('/'));
    Ok(entries)
}

/// The end of the file, which grows backwards on demand. `zip` makes many tiny reads.
struct Ending<'a> {
    source: &'a dyn ReadAt,
    bytes: Bytes,
    position: u64,
    /// `zip` would report a network fault as a bad archive.
    failure: Option<Error>,
}

impl Ending<'_> {
    fn start(&self) -> u64 {
        self.source.size() - self.bytes.len() as u64
    }

    fn reach_position(&mut self) -> Result<()> {
        let held = self.bytes.len() as u64;
        // A search for the end record creeps backwards, so grow by at least half.
        let start = self.position.min(self.start().saturating_sub(held / 2));
        limits::check(
            self.source.size() - start,
            limits::DIRECTORY_BYTES,
            "bytes of zip directory",
        )?;
        self.bytes = [
            self.source.read_at(start..self.start())?,
            self.bytes.clone(),
        ]
        .concat()
        .into();
        Ok(())
    }
}

impl Read for Ending<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position < self.start() && self.failure.is_none() {
            self.failure = self.reach_position().err();
        }
        let skip = self
            .position
            .checked_sub(self.start())
            .ok_or(io::ErrorKind::Other)?;
        let read = self
            .bytes
            .get(skip as usize..)
            .unwrap_or_default()
            .read(buffer)?;
        self.position += read as u64;
        Ok(read)
    }
}

impl Seek for Ending<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(distance) => self.source.size().checked_add_signed(distance),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
