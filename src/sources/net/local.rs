//! Random access to a file on disk.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Kind, Result};
use crate::base::hash;
use crate::base::read_at::{ReadAt, within};
use crate::base::sync::locked;

/// What tells one upload of a file from the next.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub size: u64,
    /// The ETag, or else the time of the last change.
    pub validator: Option<String>,
}

pub struct LocalFile {
    file: Mutex<File>,
    /// For messages.
    name: String,
    pub(super) identity: Identity,
}

impl LocalFile {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let about = std::fs::metadata(path)?;
            if !about.is_file() {
                return Err(std::io::Error::other("it is not a file"));
            }
            let identity = Identity {
                size: about.len(),
                validator: Some(format!("{:?}", about.modified()?)),
            };
            Ok(Self::new(
                File::open(path)?,
                path.display().to_string(),
                identity,
            ))
        };
        open().map_err(|cause| match cause.kind() {
            std::io::ErrorKind::NotFound => {
                Error::new(Kind::Gone, format!("{} does not exist", path.display()))
            }
            _ => Error::io("read", path, cause),
        })
    }

    pub(super) fn new(file: File, name: String, identity: Identity) -> Self {
        Self {
            file: Mutex::new(file),
            name,
            identity,
        }
    }

    pub(super) fn sha256(&self) -> Result<String> {
        self.read_from(0, |file| hash::sha256_of_reader(file))
    }

    pub(super) fn read_from<T>(
        &self,
        offset: u64,
        read: impl FnOnce(&mut File) -> std::io::Result<T>,
    ) -> Result<T> {
        let mut file = locked(&self.file);
        file.seek(SeekFrom::Start(offset))
            .and_then(|_| read(&mut file))
            .map_err(|cause| Error::io("read", self.name.as_ref(), cause))
    }
}

impl ReadAt for LocalFile {
    fn size(&self) -> u64 {
        self.identity.size
    }

    fn read_at(&self, range: Range<u64>) -> Result<Bytes> {
        within(&range, self.size())?;
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.read_from(range.start, |file| file.read_exact(&mut bytes))?;
        Ok(bytes.into())
    }
}

/// In the cache, which tends to have more room than the folder for temporary files, unless that is read-only.
pub(super) fn unnamed_file(cache: &Path) -> std::io::Result<File> {
    std::fs::create_dir_all(cache)
        .and_then(|()| tempfile::tempfile_in(cache))
        .or_else(|_| tempfile::tempfile())
}
