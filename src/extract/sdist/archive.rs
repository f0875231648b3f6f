//! Takes the few files that describe a project out of its source archive.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::Arc;

use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::read_at::ReadAt;
use crate::extract::wheel::Wheel;

/// Each wanted file's text, by its path below the archive's one folder.
pub fn read(
    source: Arc<dyn ReadAt>,
    filename: &str,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<BTreeMap<String, String>> {
    let wanted = |path: &str| {
        path.trim_start_matches("./")
            .split_once('/')
            .map(|(_, below)| below.to_owned())
            .filter(|path| is_wanted(path))
    };
    let (mut files, mut total) = (BTreeMap::new(), 0);
    let mut keep = |path: String, contents: &[u8]| {
        total += contents.len() as u64;
        files.insert(path, String::from_utf8_lossy(contents).into_owned());
        limits::check(total, limits::METADATA_BYTES, "bytes of metadata")
    };
    if filename.ends_with(".zip") {
        let archive = Wheel::open(source, None)?;
        for (path, entry) in archive
            .entries()
            .iter()
            .filter_map(|entry| Some((wanted(&entry.name)?, entry)))
        {
            keep(path, &archive.contents(entry, limits::METADATA_BYTES)?)?;
        }
        return Ok(files);
    }
    let mut reader = Sequential {
        source: &*source,
        position: 0,
        failure: None,
    };
    let mut search = || -> io::Result<Result<()>> {
        let inflated =
            flate2::bufread::GzDecoder::new(io::BufReader::with_capacity(4 << 20, &mut reader));
        let mut archive = tar::Archive::new(inflated.take(limits::MEMBER_BYTES));
        // With raw entries, a long name is read into memory only as far as we say.
        let mut long_name = None;
        for entry in archive.entries()?.raw(true) {
            let (mut entry, mut contents) = (entry?, Vec::new());
            let name = long_name
                .take()
                .unwrap_or_else(|| entry.path_bytes().into_owned());
            let kind = entry.header().entry_type();
            if kind.is_gnu_longname() || kind.is_pax_local_extensions() {
                entry
                    .by_ref()
                    .take(limits::PATH_BYTES)
                    .read_to_end(&mut contents)?;
                long_name = if kind.is_gnu_longname() {
                    contents.strip_suffix(&[0]).map(Vec::from)
                } else {
                    pax_path(&contents)
                };
                continue;
            }
            let Some(path) = wanted(&String::from_utf8_lossy(&name)).filter(|_| kind.is_file())
            else {
                continue;
            };
            entry
                .take(limits::METADATA_BYTES + 1)
                .read_to_end(&mut contents)?;
            if let Err(error) = keep(path, &contents) {
                return Ok(Err(error));
            }
        }
        // The checksum comes last.
        io::copy(&mut archive.into_inner(), &mut io::sink()).map(|_| Ok(()))
    };
    let unreadable =
        |cause| Error::malformed(format!("it is not a readable source archive ({cause})"));
    search()
        .map_err(|cause| reader.failure.unwrap_or_else(|| unreadable(cause)))?
        .map(|()| files)
}

fn pax_path(records: &[u8]) -> Option<Vec<u8>> {
    let path = tar::PaxExtensions::new(records)
        .flatten()
        .find(|record| record.key() == Ok("path"))?;
    Some(path.value_bytes().to_vec())
}

pub fn check_trailer(source: &dyn ReadAt) -> Result<()> {
    let packed = io::BufReader::with_capacity(
        1 << 20,
        Sequential {
            source,
            position: 0,
            failure: None,
        },
    );
    let copied = io::copy(
        &mut flate2::bufread::GzDecoder::new(packed).take(limits::MEMBER_BYTES),
        &mut io::sink(),
    );
    copied
        .map(drop)
        .map_err(|cause| Error::malformed(format!("it is not a readable source archive ({cause})")))
}

struct Sequential<'a> {
    source: &'a dyn ReadAt,
    position: u64,
    failure: Option<Error>,
}

impl Read for Sequential<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let end = self.source.size().min(self.position + buffer.len() as u64);
        let bytes = self
            .source
            .read_at(self.position..end)
            .map_err(|error| io::Error::other(self.failure.insert(error).clone()))?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        self.position = end;
        Ok(bytes.len())
    }
}
