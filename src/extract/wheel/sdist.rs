//! Static metadata from a source archive. No build is ever run.

use std::io::{self, Read};
use std::sync::Arc;

use super::Wheel;
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::pep::{Metadata, Version};
use crate::base::read_at::ReadAt;

/// `None` if only a build could tell the dependencies.
pub fn static_metadata(source: Arc<dyn ReadAt>, filename: &str, version: &Version) -> Result<Option<Metadata>> {
    let parse = |path: &str, contents: &[u8]| match top_level_name(path) {
        Some("PKG-INFO") => Metadata::from_pkg_info(contents),
        _ => Metadata::from_pyproject(std::str::from_utf8(contents).ok()?, version),
    };
    let is_wanted = |path: &str| matches!(top_level_name(path), Some("PKG-INFO" | "pyproject.toml"));
    if filename.ends_with(".zip") {
        let archive = Wheel::open(source, None)?;
        let wanted = archive.entries().iter().filter(|entry| is_wanted(&entry.name));
        let parsed: Vec<_> = wanted
            .map(|entry| Ok(parse(&entry.name, &archive.contents(entry, limits::METADATA_BYTES)?)))
            .collect::<Result<_>>()?;
        return Ok(parsed.into_iter().flatten().next());
    }
    let mut reader = Sequential { source: &*source, position: 0, failure: None };
    let mut search = || -> io::Result<Option<Metadata>> {
        let inflated = flate2::bufread::GzDecoder::new(io::BufReader::with_capacity(1 << 20, &mut reader));
        let mut archive = tar::Archive::new(inflated.take(limits::MEMBER_BYTES));
        for entry in archive.entries()?.raw(true) {
            let entry = entry?;
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            if is_wanted(&path) {
                let mut contents = Vec::new();
                entry.take(limits::METADATA_BYTES).read_to_end(&mut contents)?;
                if let Some(metadata) = parse(&path, &contents) {
                    return Ok(Some(metadata));
                }
            }
        }
        Ok(None)
    };
    search().map_err(|cause| {
        reader.failure.unwrap_or_else(|| Error::network(format!("it is not a readable source archive ({cause})")))
    })
}

fn top_level_name(path: &str) -> Option<&str> {
    path.trim_start_matches("./").split_once('/').map(|(_, name)| name)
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
