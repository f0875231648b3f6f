//! Everything that is known about index files: from memory, else the cache, else the network.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::debug_span;

use super::code::SourceCode;
use crate::base::error::{Error, Result};
use crate::base::hash;
use crate::base::limits;
use crate::base::pep::{Metadata, PackageName, Version};
use crate::base::read_at::ReadAt;
use crate::base::sync::{Memo, locked};
use crate::extract::elf::Detail;
use crate::extract::wheel::{KnownLibraries, Strategy, Wheel};
use crate::extract::{device, sdist};
use crate::model::address::Address;
use crate::model::device::Coverage;
use crate::model::facts::{Depth, WheelFacts};
use crate::model::index_file::IndexFile;
use crate::model::knowledge::projects;
use crate::model::release::MetadataOutcome;
use crate::sources::cache::{Bucket, Cache};
use crate::sources::index::{Index, Page};
use crate::sources::net::Listed;
use crate::sources::net::{Client, Fetched, Identity, RemoteFile};

/// Files stay open between their metadata and their facts, within these bounds.
const MOST_OPEN_FILES: usize = 160;
const MOST_SPOOLED_BYTES: u64 = 16 << 30;

pub struct Store {
    pub client: Arc<Client>,
    pub cache: Arc<Cache>,
    /// Revalidate pages that the server still calls fresh.
    refresh: bool,
    pub wheels_read: Arc<AtomicU64>,
    pages: Memo<String, Result<Option<Arc<Page>>>>,
    keys: Memo<String, Result<String>>,
    identities: Memo<String, Identity>,
    hashes: Memo<String, String>,
    open_files: Memo<String, Result<Arc<RemoteFile>>>,
    open_wheels: Memo<String, Result<Arc<Wheel>>>,
    open_order: Mutex<VecDeque<(String, u64)>>,
    metadata: Memo<String, Result<MetadataOutcome>>,
    /// Shared only among one project's files on one server, which can be trusted as far as each other.
    libraries: Memo<String, Arc<KnownLibraries>>,
    facts: Memo<(String, Depth), Result<Arc<WheelFacts>>>,
    listed_files: Memo<String, Result<Arc<WheelFacts>>>,
    outlines: Memo<String, Result<Arc<WheelFacts>>>,
    source_code: Memo<String, Result<Option<Arc<SourceCode>>>>,
}

impl Store {
    pub fn new(client: Arc<Client>, cache: Arc<Cache>, refresh: bool) -> Self {
        Self {
            client,
            cache,
            refresh,
            wheels_read: Arc::default(),
            pages: Memo::default(),
            keys: Memo::default(),
            identities: Memo::default(),
            hashes: Memo::default(),
            open_files: Memo::default(),
            open_wheels: Memo::default(),
            open_order: Mutex::default(),
            metadata: Memo::default(),
            libraries: Memo::default(),
            facts: Memo::default(),
            listed_files: Memo::default(),
            outlines: Memo::default(),
            source_code: Memo::default(),
        }
    }

    pub fn page(&self, index: &Index, project: &PackageName) -> Result<Option<Arc<Page>>> {
        let read = || {
            Ok(index
                .read(project, &self.client, &self.cache, self.refresh)?
                .map(Arc::new))
        };
        self.pages
            .get(&index.page_address(project).expose().to_string(), read)
    }

    pub fn metadata(
        &self,
        file: &IndexFile,
        project: &PackageName,
        version: &Version,
    ) -> Result<MetadataOutcome> {
        let read = || {
            if !file.is_wheel() {
                let found = sdist::metadata(
                    self.open_file(file)?,
                    &file.filename,
                    (project, version),
                    projects(),
                );
                return Ok(Ok(Arc::new(found.map_err(|error| about(file, error))?)));
            }
            if let Some(served) = self.served_metadata(file)? {
                return Ok(Ok(Arc::new(served)));
            }
            let wheel = self.open_wheel(file)?;
            let contents = wheel
                .metadata(project.as_str())
                .map_err(|error| about(file, error))?;
            if !wheel.has_libraries() {
                // The directory is all that such a wheel's facts need, and it is at hand.
                self.facts(file, Depth::Whole)?;
                self.close(&file.url);
            }
            let parsed = contents
                .ok_or_else(|| "it has no METADATA".to_owned())
                .and_then(|contents| Metadata::parse(&contents));
            Ok(parsed.map(Arc::new))
        };
        self.metadata
            .get(&file.url, || self.cached(Bucket::Metadata, file, read))
    }

    /// PEP 658. If it is absent or wrong, the wheel itself is asked.
    fn served_metadata(&self, file: &IndexFile) -> Result<Option<Metadata>> {
        let url = file.address()?;
        let Some(hash) = file
            .metadata
            .as_ref()
            .filter(|_| url.local_path().is_none())
        else {
            return Ok(None);
        };
        let mut url = url.expose().clone();
        url.set_path(&format!("{}.metadata", url.path()));
        let Fetched::New {
            document,
            may_be_cut,
            ..
        } = self
            .client
            .document(&Address::new(url), "*/*", None, limits::METADATA_BYTES)?
        else {
            return Ok(None);
        };
        let is_intact = hash
            .as_ref()
            .map_or(!may_be_cut, |hash| *hash == hash::sha256(&document.body));
        Ok(Metadata::parse(&document.body).ok().filter(|_| is_intact))
    }

    pub fn facts(&self, file: &IndexFile, depth: Depth) -> Result<Arc<WheelFacts>> {
        let (detail, suffix) = if depth == Depth::Whole {
            (Detail::ForVerdicts, "")
        } else {
            (Detail::Sketch, " sketch")
        };
        let read = || {
            let _span = debug_span!("wheel", file = file.filename, ?depth).entered();
            let project = file.filename.split('-').next().unwrap_or_default();
            let known = self.libraries.get(
                &format!("{} {project}", file.address()?.expose().authority()),
                Arc::default,
            );
            let facts = self
                .open_wheel(file)?
                .facts(Strategy::HeadAndTail, detail, &known);
            self.wheels_read.fetch_add(1, Relaxed);
            self.listed_files.forget(&file.url);
            // A large wheel's directory takes megabytes, and it is in the range cache if it is wanted again.
            self.open_wheels.forget(&file.url);
            facts.map(Arc::new).map_err(|error| about(file, error))
        };
        self.facts.get(&(file.url.clone(), depth), || {
            self.cached_as(Bucket::Facts, file, suffix, read)
        })
    }

    /// A wheel's files, at the price of its directory.
    pub fn outline(&self, file: &IndexFile) -> Result<Arc<WheelFacts>> {
        let read = || Ok(Arc::new(self.open_wheel(file)?.outline()));
        self.outlines.get(&file.url, || {
            self.cached_as(Bucket::Facts, file, " files", read)
        })
    }

    /// `None` unless it is small, and lists its modules.
    pub fn source_code(&self, file: &IndexFile) -> Result<Option<Arc<SourceCode>>> {
        let read = || match self.size(file)? {
            ..=limits::WALKED_ARCHIVE_BYTES => {
                Ok(sdist::python_files(self.open_file(file)?, &file.filename)?
                    .map(|files| Arc::new(SourceCode::of(files))))
            }
            _ => Ok(None),
        };
        self.source_code
            .get(&file.url, || self.cached(Bucket::Python, file, read))
    }

    /// Its files, without waiting for its libraries or writing a second list of them.
    pub fn files_at_hand(&self, file: &IndexFile) -> Result<Arc<WheelFacts>> {
        let known =
            [Depth::Whole, Depth::Sketch].map(|depth| self.facts.known(&(file.url.clone(), depth)));
        match known
            .into_iter()
            .flatten()
            .next()
            .or_else(|| self.outlines.known(&file.url))
        {
            Some(known) => known,
            None if self.cache.has(Bucket::Facts, &self.key(file)?) => {
                self.facts(file, Depth::Whole)
            }
            None => self
                .listed_files
                .get(&file.url, || Ok(Arc::new(self.open_wheel(file)?.outline()))),
        }
    }

    /// The GPU code that the nvcc flags in a wheel's file ask for. There is none if there is no such file.
    pub fn coverage_by_flags(&self, file: &IndexFile, path: &str) -> Result<Coverage> {
        self.cached_as(Bucket::Device, file, &format!(" {path}"), || {
            let wheel = self.open_wheel(file)?;
            let entry = wheel.entries().iter().find(|entry| entry.name == path);
            let text = entry
                .map(|entry| wheel.contents(entry, limits::METADATA_BYTES))
                .transpose()?;
            Ok(device::coverage_by_flags(&String::from_utf8_lossy(
                &text.unwrap_or_default(),
            )))
        })
    }

    /// The GPU code of the library installed at `path`: all of it, or as much as makes `is_enough` hold.
    pub fn coverage(
        &self,
        file: &IndexFile,
        path: &str,
        is_enough: impl Fn(&Coverage) -> bool,
    ) -> Result<Coverage> {
        let key = format!("{} {path}", self.key(file)?);
        let known: Coverage = self.cache.get(Bucket::Device, &key).unwrap_or_default();
        if known.is_complete || is_enough(&known) {
            return Ok(known);
        }
        let mut found = self
            .open_wheel(file)?
            .with_library(path, |image| device::scan(image, is_enough))
            .map_err(|error| about(file, error))?;
        if !found.is_complete {
            found.code.extend(known.code);
            found.unlinked.extend(known.unlinked);
        }
        self.cache.put(Bucket::Device, &key, &found);
        Ok(found)
    }

    /// What a build back end said, which holds for this machine alone. `setting` names all else that it depends on.
    pub fn built_metadata(
        &self,
        file: &IndexFile,
        setting: &str,
        build: impl FnOnce(&std::path::Path) -> Result<Metadata>,
    ) -> Result<Metadata> {
        let key = format!("built {} {setting}", self.key(file)?);
        if let Some(known) = self.cache.get(Bucket::Settings, &key) {
            return Ok(known);
        }
        let folder = tempfile::tempdir()
            .map_err(|cause| Error::io("create", &std::env::temp_dir(), cause))?;
        let path = folder.path().join(&file.filename);
        let cannot_write = |cause| Error::io("write", &path, cause);
        self.client.download(
            &file.address()?,
            &mut std::fs::File::create_new(&path).map_err(cannot_write)?,
            file.size,
        )?;
        check_hash(
            file,
            &std::fs::File::open(&path)
                .and_then(hash::sha256_of_reader)
                .map_err(cannot_write)?,
        )?;
        build(&path).inspect(|metadata| self.cache.put(Bucket::Settings, &key, metadata))
    }

    /// The hash to lock: the index's if it gives exactly one, else that of the file's bytes.
    pub fn sha256(&self, file: &IndexFile) -> Result<String> {
        if let Some(claimed) = trusted_hash(file) {
            return Ok(claimed.to_owned());
        }
        let actual = self.cached(Bucket::Identities, file, || {
            self.hashes
                .known(&file.url)
                .map_or_else(|| self.hash_of(file, &*self.open_file(file)?), Ok)
        })?;
        check_hash(file, &actual).map(|()| actual)
    }

    /// A file that is downloaded a second time must be the same.
    fn hash_of(&self, file: &IndexFile, opened: &RemoteFile) -> Result<String> {
        let actual = opened.sha256()?;
        match self.hashes.get(&file.url, || actual.clone()) == actual {
            true => Ok(actual),
            false => Err(about(
                file,
                Error::network("two downloads of it differ").with_hint("run the command again"),
            )),
        }
    }

    pub fn size(&self, file: &IndexFile) -> Result<u64> {
        match file.size {
            Some(size) => Ok(size),
            None if file.is_wheel() => Ok(self.facts(file, Depth::Whole)?.size),
            None => self.cached(Bucket::Settings, file, || Ok(self.open_file(file)?.size())),
        }
    }

    fn cached<T: Serialize + DeserializeOwned>(
        &self,
        bucket: Bucket,
        file: &IndexFile,
        read: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.cached_as(bucket, file, "", read)
    }

    /// `suffix` tells several entries about one file apart.
    fn cached_as<T: Serialize + DeserializeOwned>(
        &self,
        bucket: Bucket,
        file: &IndexFile,
        suffix: &str,
        read: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let key = self.key(file)? + suffix;
        self.cache.get(bucket, &key).map_or_else(
            || read().inspect(|value| self.cache.put(bucket, &key, value)),
            Ok,
        )
    }

    /// Names a file's contents. A partial read verifies no hash, so a claimed hash counts only
    /// together with the origin that claimed it.
    pub fn key(&self, file: &IndexFile) -> Result<String> {
        let compute = || {
            let url = file.address()?;
            if let Some(claimed) = trusted_hash(file) {
                return Ok(format!(
                    "claimed {} {claimed} {:?}",
                    url.expose().origin().ascii_serialization(),
                    file.size
                ));
            }
            if let Some(last_seen) = self
                .client
                .offline
                .then(|| self.cache.get(Bucket::Identities, file.unsigned_url()))
                .flatten()
                .filter(|_| url.local_path().is_none())
            {
                return Ok(last_seen);
            }
            let opened = self.open_file(file)?;
            let key = match opened.identity() {
                Identity {
                    size,
                    validator: Some(validator),
                } => {
                    // The key itself is kept in the cache, and the address may hold a token.
                    let place = hash::sha256(file.unsigned_url().as_bytes());
                    format!("validated {place} {size} {validator} {:?}", file.hashes)
                }
                _ => format!("verified {}", self.hash_of(file, &opened)?),
            };
            self.cache
                .put(Bucket::Identities, file.unsigned_url(), &key);
            Ok(key)
        };
        self.keys.get(&file.url, compute)
    }

    pub fn open_wheel(&self, file: &IndexFile) -> Result<Arc<Wheel>> {
        self.open_wheels.get(&file.url, || {
            let opened = self.open_file(file)?;
            Wheel::open(opened.clone(), opened.fetched_from())
                .map(Arc::new)
                .map_err(|error| about(file, error))
        })
    }

    pub fn open_file(&self, file: &IndexFile) -> Result<Arc<RemoteFile>> {
        self.open_files.get(&file.url, || {
            let url = file.address()?;
            let opened = RemoteFile::open(&self.client, &url, Listed::of(file), self.cache.root())?;
            let spooled = if opened.is_on_disk() && url.local_path().is_none() {
                opened.size()
            } else {
                0
            };
            let is_other = file.sha256().is_none()
                && self.identities.get(&file.url, || opened.identity()) != opened.identity();
            if is_other || file.size.is_some_and(|size| size != opened.size()) {
                return Err(Error::network(format!(
                    "{} is not the file that its index lists",
                    url
                ))
                .with_hint("it may have just been replaced; run the command again"));
            }
            if spooled > 0 && file.sha256().is_none() {
                self.hash_of(file, &opened)?;
            }
            let mut order = locked(&self.open_order);
            order.push_back((file.url.clone(), spooled));
            while order.len() > MOST_OPEN_FILES
                || order.len() > 1
                    && order.iter().map(|(_, size)| size).sum::<u64>() > MOST_SPOOLED_BYTES
            {
                order.pop_front().inspect(|(oldest, _)| self.forget(oldest));
            }
            Ok(Arc::new(opened))
        })
    }

    /// Frees a file's memory and disk space. It is opened again if it is needed again.
    pub fn close(&self, url: &str) {
        locked(&self.open_order).retain(|(open, _)| open != url);
        self.forget(url);
    }

    fn forget(&self, url: &str) {
        self.open_files.forget(&url.to_owned());
        self.open_wheels.forget(&url.to_owned());
        self.listed_files.forget(&url.to_owned());
    }
}

/// A local file is cheap to hash and easy to rebuild, so a claim about it is never relied on.
fn trusted_hash(file: &IndexFile) -> Option<&str> {
    file.sha256().filter(|_| !file.url.starts_with("file:"))
}

fn check_hash(file: &IndexFile, actual: &str) -> Result<()> {
    Listed::of(file)
        .check_hash(actual)
        .map_err(|error| about(file, error))
}

/// Names the file in an error, unless it does so already.
pub fn about(file: &IndexFile, error: Error) -> Error {
    let address = file
        .address()
        .map_or(file.filename.clone(), |address| address.to_string());
    if error.to_string().contains(&address) {
        error
    } else {
        error.context(address)
    }
}
