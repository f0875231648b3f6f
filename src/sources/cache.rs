//! The disk cache. A fault in it only costs time.
//!
//! Each entry is one file, written by rename and guarded by a checksum, so any number of processes
//! can share the folder, and a static server can publish it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::error::{Error, Result};
use crate::base::hash;
use crate::model::address::Address;
use crate::sources::files;
use crate::sources::net::{Client, Fetched};
use etcetera::BaseStrategy;

/// A kind of entry. Raise a folder's number whenever its type, or the code that fills it, changes.
#[derive(Clone, Copy, PartialEq)]
pub enum Bucket {
    Pages,
    Identities,
    Metadata,
    Facts,
    Device,
    Python,
    Settings,
    /// Each key covers all that its verdict rests on. Only this very build of stacklock finds its entries.
    Verdicts,
}

impl Bucket {
    const ALL: [Self; 8] = [
        Self::Pages,
        Self::Identities,
        Self::Metadata,
        Self::Facts,
        Self::Device,
        Self::Python,
        Self::Settings,
        Self::Verdicts,
    ];

    fn folder(self) -> &'static str {
        match self {
            Self::Pages => "pages-v3",
            Self::Identities => "identities-v3",
            Self::Metadata => "metadata-v3",
            Self::Facts => "facts-v4",
            Self::Device => "device-v3",
            Self::Python => "python-v14",
            Self::Settings => "settings-v1",
            Self::Verdicts => "verdicts-v1",
        }
    }

    /// Entries that hold for as long as their key does, on any machine.
    fn is_shareable(self) -> bool {
        matches!(
            self,
            Self::Metadata | Self::Facts | Self::Device | Self::Python
        )
    }
}

pub struct Cache {
    root: PathBuf,
    published: Option<Published>,
}

struct Published {
    url: Address,
    client: Client,
    has_failed: AtomicBool,
}

#[derive(Default, Serialize)]
pub struct Usage {
    pub files: u64,
    pub bytes: u64,
}

impl Cache {
    pub fn new(root: Option<PathBuf>) -> Self {
        let named = std::env::var_os("STACKLOCK_CACHE_DIR")
            .filter(|value| !value.is_empty())
            .map(PathBuf::from);
        let usual = etcetera::choose_base_strategy()
            .map_or_else(|_| std::env::temp_dir(), |folders| folders.cache_dir());
        let root = root.or(named).unwrap_or(usual.join("stacklock"));
        Self {
            root: std::path::absolute(&root).unwrap_or(root),
            published: None,
        }
    }

    /// Also reads from another cache folder, on disk or on a static server.
    pub fn read_also_from(&mut self, url: Address, client: Client) {
        self.published = Some(Published {
            url,
            client,
            has_failed: AtomicBool::new(false),
        });
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn published_has_failed(&self) -> bool {
        self.published
            .as_ref()
            .is_some_and(|published| published.has_failed.load(Relaxed))
    }

    pub fn get<T: DeserializeOwned>(&self, bucket: Bucket, key: &str) -> Option<T> {
        let entry = entry_name(bucket, key);
        std::fs::read(self.root.join(&entry))
            .ok()
            .and_then(|bytes| decode(&entry, &bytes))
            .or_else(|| {
                let bytes = self
                    .published
                    .as_ref()
                    .filter(|_| bucket.is_shareable())?
                    .fetch(&entry)?;
                decode(&entry, &bytes).inspect(|_| self.write(&entry, &bytes))
            })
    }

    pub fn has(&self, bucket: Bucket, key: &str) -> bool {
        self.root.join(entry_name(bucket, key)).exists()
    }

    pub fn put<T: Serialize>(&self, bucket: Bucket, key: &str, value: &T) {
        let entry = entry_name(bucket, key);
        if let Ok(mut bytes) = postcard::to_stdvec(value) {
            bytes.extend(checksum(&entry, &bytes));
            self.write(&entry, &bytes);
        }
    }

    fn write(&self, entry: &str, bytes: &[u8]) {
        let path = self.root.join(entry);
        let write = || -> std::io::Result<()> {
            std::fs::create_dir_all(path.parent().unwrap_or(&self.root))?;
            let mut file = files::temporary_beside(&path)?;
            file.write_all(bytes)?;
            file.persist(&path)
                .map(drop)
                .map_err(|failure| failure.error)
        };
        // A full or read-only cache must not fail the run.
        let _ = write();
    }

    pub fn usage(&self) -> Usage {
        let mut usage = Usage::default();
        self.entries().for_each(|(_, about, _)| usage.add(&about));
        usage
    }

    /// Removes entries of other stacklock versions, and those unused for `age`.
    pub fn remove_unused(&self, age: Duration) -> Result<Usage> {
        let mut removed = Usage::default();
        for (path, about, is_current) in self.entries() {
            let last_used = about
                .accessed()
                .into_iter()
                .chain(about.modified())
                .max()
                .unwrap_or(SystemTime::UNIX_EPOCH);
            if !is_current || last_used.elapsed().unwrap_or_default() >= age {
                match std::fs::remove_file(&path) {
                    Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => {
                        return Err(Error::io("remove", &path, cause));
                    }
                    _ => removed.add(&about),
                }
            }
        }
        Ok(removed)
    }

    /// Only files that stacklock wrote, in case the cache was pointed at a folder with other things in it.
    fn entries(&self) -> impl Iterator<Item = (PathBuf, std::fs::Metadata, bool)> {
        let list = |folder: &Path| std::fs::read_dir(folder).into_iter().flatten().flatten();
        let kind = |folder: &str| folder.rsplit_once("-v").map(|(kind, _)| kind.to_owned());
        list(&self.root).flat_map(move |folder| {
            let name = folder.file_name().to_string_lossy().into_owned();
            let is_ours = Bucket::ALL
                .iter()
                .any(|bucket| kind(bucket.folder()) == kind(&name));
            let is_current = Bucket::ALL.iter().any(|bucket| bucket.folder() == name);
            let is_entry = move |name: &str| {
                is_ours && (hash::is_sha256(name) || name.starts_with(".stacklock-"))
            };
            let entries = list(&folder.path())
                .filter(move |file| is_entry(&file.file_name().to_string_lossy()));
            entries.filter_map(move |file| Some((file.path(), file.metadata().ok()?, is_current)))
        })
    }
}

impl Usage {
    fn add(&mut self, file: &std::fs::Metadata) {
        self.files += 1;
        self.bytes += file.len();
    }
}

impl Published {
    fn fetch(&self, entry: &str) -> Option<Vec<u8>> {
        let url = self.url.join(entry.split('/'));
        if let Some(path) = url.local_path() {
            return std::fs::read(path).ok();
        }
        if self.client.offline || self.has_failed.load(Relaxed) {
            return None;
        }
        match self
            .client
            .document(&url, "*/*", None, crate::base::limits::DOCUMENT_BYTES)
        {
            Ok(Fetched::New { document, .. }) => Some(document.body),
            // Buckets answer 403 for a missing object.
            Ok(Fetched::Refused {
                status: 403 | 404, ..
            }) => None,
            _ => {
                self.has_failed.store(true, Relaxed);
                None
            }
        }
    }
}

fn entry_name(bucket: Bucket, key: &str) -> String {
    let build = if bucket == Bucket::Verdicts {
        env!("SOURCES_DIGEST")
    } else {
        ""
    };
    let name = hash::sha256([build, key].concat().as_bytes());
    format!("{}/{name}", bucket.folder())
}

/// Covers the name too, so that an entry served under another's name is rejected.
fn checksum(entry: &str, payload: &[u8]) -> [u8; 8] {
    use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};
    xxh3_64_with_seed(payload, xxh3_64(entry.as_bytes())).to_le_bytes()
}

fn decode<T: DeserializeOwned>(entry: &str, bytes: &[u8]) -> Option<T> {
    let (payload, stored) = bytes.split_last_chunk::<8>()?;
    (checksum(entry, payload) == *stored).then(|| postcard::from_bytes(payload).ok())?
}
