//! Random access to a wheel, wherever it is and whatever its server supports.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use reqwest::blocking::Response;
use reqwest::header;
use xxhash_rust::xxh3::xxh3_64;

use super::client::{Client, refusal};
use super::local::{Identity, LocalFile, unnamed_file};
use super::range_cache::RangeCache;
use super::response::{hides_total_size, total_size, validator};
use super::retry::Fault;
use crate::base::error::{Error, Result};
use crate::base::hash;
use crate::base::limits;
use crate::base::read_at::{ReadAt, within};
use crate::base::sync::{locked, parallel_map};
use crate::extract;
use crate::model::address::Address;
use crate::model::index_file::IndexFile;

/// Up to this, reading something twice costs less than the round trip.
const CHEAP_BYTES: u64 = 1 << 20;
/// Up to this, a file whose server gives it two names is downloaded, so that its hash can tell.
const MOST_BYTES_TO_SETTLE: u64 = 16 << 20;
const LARGEST_OPENING: u64 = 64 << 10;

/// What an index says of a file.
#[derive(Clone, Default)]
pub struct Listed {
    pub size: Option<u64>,
    pub sha256: Option<String>,
    /// To check a download that has no hash by the checksums inside it.
    pub archive_name: Option<String>,
}

pub struct RemoteFile {
    listed: Listed,
    /// The ranges that nothing has vouched for yet, each with a digest of what arrived.
    unconfirmed: Mutex<Vec<(Range<u64>, u64)>>,
    client: Arc<Client>,
    url: Address,
    spool_folder: PathBuf,
    identity: OnceLock<Identity>,
    /// Where the last redirect led. Signed addresses expire, so it is dropped on any refusal.
    redirected: Mutex<Option<Address>>,
    /// The file on disk: its own path, or the one download from a server without ranges.
    whole: Mutex<Option<Arc<LocalFile>>>,
    /// The end of the file, if it came with the first request.
    opening: OnceLock<(u64, Bytes)>,
    range_cache: Mutex<RangeCache>,
}

impl RemoteFile {
    /// Opens `url` with one request. HEAD and suffix ranges are never used: many servers refuse them.
    pub fn open(
        client: &Arc<Client>,
        url: &Address,
        listed: Listed,
        spool_folder: &Path,
    ) -> Result<Self> {
        let file = Self {
            listed,
            unconfirmed: Mutex::default(),
            client: client.clone(),
            url: url.clone(),
            spool_folder: spool_folder.to_owned(),
            identity: OnceLock::new(),
            redirected: Mutex::new(None),
            whole: Mutex::new(None),
            opening: OnceLock::new(),
            range_cache: Mutex::new(RangeCache::new(client.shelves.clone())),
        };
        if let Some(path) = url.local_path() {
            let local = LocalFile::open(&path)?;
            file.identity.get_or_init(|| local.identity.clone());
            *locked(&file.whole) = Some(Arc::new(local));
        } else {
            // The zip directory is at the end, and tends to grow with the wheel.
            let length = |size: u64| {
                if size <= LARGEST_OPENING {
                    size
                } else {
                    (size / 64).clamp(16 << 10, LARGEST_OPENING)
                }
            };
            let range = file
                .listed
                .size
                .filter(|size| *size > 0)
                .map_or(0..1, |size| size - length(size)..size);
            if let Some(bytes) = file.fetch(range.clone())? {
                if bytes.len() as u64 == file.size() && file.listed.sha256.is_some() {
                    file.check_hash(&hash::sha256(&bytes))?;
                } else {
                    file.note(&range, &bytes);
                }
                file.opening.get_or_init(|| (range.start, bytes));
            }
        }
        limits::check(file.size(), limits::FILE_BYTES, "bytes")
            .map_err(|error| error.context(url))?;
        Ok(file)
    }

    pub fn identity(&self) -> Identity {
        self.identity.get().cloned().unwrap_or(Identity {
            size: 0,
            validator: None,
        })
    }

    /// Where the bytes that came with the first request begin.
    pub fn fetched_from(&self) -> Option<u64> {
        self.opening
            .get()
            .filter(|(start, bytes)| start + bytes.len() as u64 == self.size())
            .map(|(start, _)| *start)
    }

    pub fn is_on_disk(&self) -> bool {
        locked(&self.whole).is_some()
    }

    /// Hashes the file, downloading it if need be. Later reads see exactly the hashed bytes.
    pub fn sha256(&self) -> Result<String> {
        let mut whole = locked(&self.whole);
        let file = match &mut *whole {
            Some(file) => file,
            absent => absent.insert(self.spool(None)?),
        };
        file.sha256()
    }

    fn note(&self, range: &Range<u64>, bytes: &[u8]) {
        // The one byte that was fetched to learn the size says nothing.
        if bytes.len() > 1 {
            locked(&self.unconfirmed).push((
                range.start..range.start + bytes.len() as u64,
                xxh3_64(bytes),
            ));
        }
    }

    fn fetch_once(&self, range: Range<u64>) -> Result<Option<Bytes>> {
        if let Some(kept) = locked(&self.range_cache).get(&range) {
            return Ok(Some(kept));
        }
        Ok(self.fetch(range.clone())?.inspect(|bytes| {
            self.note(&range, bytes);
            locked(&self.range_cache).put(range.start, bytes, &self.spool_folder);
        }))
    }

    /// Fetches a range, resuming after interruptions. `None` means that the file is now on disk.
    fn fetch(&self, range: Range<u64>) -> Result<Option<Bytes>> {
        let wanted = (range.end - range.start) as usize;
        let mut bytes = Vec::with_capacity(wanted);
        self.client.retries.run(&self.url, || {
            let (had, start) = (bytes.len(), range.start + bytes.len() as u64);
            let response = self.request(start..range.end)?;
            let seen = total_size(&response, start).map(|size| Identity {
                size,
                validator: validator(&response),
            });
            let is_in_doubt = seen.as_ref().is_some_and(|seen| {
                self.has_other_validator(seen) && seen.size <= MOST_BYTES_TO_SETTLE
            });
            if response.status() != 206
                || hides_total_size(&response)
                || is_in_doubt && self.listed.sha256.is_some()
            {
                // A 200 is the whole file. After any other refusal, ask once without a range.
                let mut whole = locked(&self.whole);
                if whole.is_none() {
                    *whole = Some(
                        self.spool(Some(response).filter(|response| response.status() == 200))?,
                    );
                }
                return Ok(None);
            }
            let seen = seen.ok_or_else(|| {
                Fault::transient("the server sent another range than was asked for")
            })?;
            let wanted = wanted.min(seen.size.saturating_sub(range.start) as usize);
            self.check_identity(seen)?;
            let outcome = self.client.drain(response, |piece| {
                bytes.extend_from_slice(piece);
                if bytes.len() > wanted {
                    Err(Error::network(format!(
                        "{} sent more than the range asked for",
                        &self.url
                    )))
                } else {
                    Ok(())
                }
            });
            match outcome {
                Err(Fault::Fatal(error)) => Err(Fault::Fatal(error)),
                _ if bytes.len() == wanted => Ok(Some(std::mem::take(&mut bytes).into())),
                _ if bytes.len() > had => Err(Fault::Interrupted("the range ended early".into())),
                other => other.and(Err(Fault::transient("the range was empty"))),
            }
        })
    }

    fn request(&self, range: Range<u64>) -> Result<Response, Fault> {
        let range = format!("bytes={}-{}", range.start, range.end - 1);
        let headers = [
            (header::RANGE, range.as_str()),
            (header::ACCEPT_ENCODING, "identity"),
        ];
        let shortcut = locked(&self.redirected).clone();
        if let Some(response) = shortcut
            .and_then(|url| self.client.get(&url, &headers).ok())
            .filter(|response| response.status().is_success())
        {
            return Ok(response);
        }
        let response = self.client.get(&self.url, &headers)?;
        if response.status() == 401 {
            return Err(refusal(&self.url, response.status()).into());
        }
        let is_redirected = response.url() != self.url.expose()
            && response.url().scheme() == self.url.expose().scheme();
        *locked(&self.redirected) = (is_redirected && response.status() == 206)
            .then(|| Address::new(response.url().clone()));
        Ok(response)
    }

    /// Downloads the file, and checks it in every way that there is.
    fn spool(&self, started: Option<Response>) -> Result<Arc<LocalFile>> {
        let file = self.download(started)?;
        let reads = std::mem::take(&mut *locked(&self.unconfirmed));
        if self.listed.sha256.is_some() {
            self.check_hash(&file.sha256()?)?;
        } else if let Some(name) = &self.listed.archive_name {
            extract::check_archive(file.clone(), name).map_err(|error| error.context(&self.url))?;
            // Those checksums leave an archive's headers out.
            let is_guarded = self.url.expose().scheme() == "https" || file.size() > CHEAP_BYTES;
            if !is_guarded && self.download(None)?.sha256()? != file.sha256()? {
                return Err(self.changed());
            }
        }
        for (range, digest) in reads {
            if xxh3_64(&file.read_at(range)?) != digest {
                return Err(self.changed());
            }
        }
        Ok(file)
    }

    fn download(&self, started: Option<Response>) -> Result<Arc<LocalFile>> {
        let mut file = unnamed_file(&self.spool_folder)
            .map_err(|cause| Error::io("write to", &self.spool_folder, cause))?;
        let size = self
            .listed
            .size
            .or(self.identity.get().map(|identity| identity.size));
        let identity = self
            .client
            .download_from(&self.url, &mut file, size, started)?;
        self.check_identity(identity.clone())?;
        Ok(Arc::new(LocalFile::new(
            file,
            self.url.to_string(),
            identity,
        )))
    }

    fn has_other_validator(&self, seen: &Identity) -> bool {
        let first = self
            .identity
            .get()
            .and_then(|first| first.validator.as_ref());
        first
            .zip(seen.validator.as_ref())
            .is_some_and(|(first, seen)| first != seen)
    }

    /// The servers behind one address may each give a file an ETag of their own. With a hash, that is no matter.
    fn check_identity(&self, seen: Identity) -> Result<()> {
        if self.listed.size.is_some_and(|size| size != seen.size) {
            return Err(Error::network(format!(
                "{} is not the file that its index lists",
                &self.url
            ))
            .with_hint("it may have just been replaced; run the command again"));
        }
        let first = self.identity.get_or_init(|| seen.clone());
        let differs = first.size != seen.size
            || self.listed.sha256.is_none() && self.has_other_validator(&seen);
        if differs { Err(self.changed()) } else { Ok(()) }
    }

    fn check_hash(&self, actual: &str) -> Result<()> {
        self.listed
            .check_hash(actual)
            .map_err(|error| error.context(&self.url))
    }

    fn changed(&self) -> Error {
        Error::network(format!("{} changed while it was being read", &self.url))
            .with_hint("run the command again")
    }
}

impl Listed {
    pub fn of(file: &IndexFile) -> Self {
        Self {
            size: file.size,
            sha256: file.sha256().map(str::to_owned),
            archive_name: Some(file.filename.clone()),
        }
    }

    pub fn check_hash(&self, actual: &str) -> Result<()> {
        match &self.sha256 {
            Some(claimed) if claimed != actual => Err(Error::network(format!(
                "its sha256 is {actual}, but its index says {claimed}"
            ))
            .with_hint("the download was damaged, or the index is out of date")),
            _ => Ok(()),
        }
    }
}

impl ReadAt for RemoteFile {
    /// Reads again what has been read in ranges, where that is cheap and nothing else guards it.
    /// TLS does, and damage at the source would only come back the same.
    fn confirm_reads(&self) -> Result<()> {
        let reads = std::mem::take(&mut *locked(&self.unconfirmed));
        if self.url.expose().scheme() == "https"
            || reads
                .iter()
                .map(|(range, _)| range.end - range.start)
                .sum::<u64>()
                > CHEAP_BYTES
        {
            *locked(&self.unconfirmed) = reads;
            return Ok(());
        }
        let again = |(range, digest): &(Range<u64>, u64)| {
            let bytes = self
                .fetch(range.clone())?
                .map_or_else(|| self.read_at(range.clone()), Ok)?;
            if xxh3_64(&bytes) == *digest {
                Ok(())
            } else {
                Err(self.changed())
            }
        };
        parallel_map(&reads, 4, again).map(drop)
    }

    fn size(&self) -> u64 {
        self.identity.get().map_or(0, |identity| identity.size)
    }

    fn read_at(&self, range: Range<u64>) -> Result<Bytes> {
        within(&range, self.size())?;
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        if let Some(file) = &*locked(&self.whole) {
            return file.read_at(range);
        }
        match (self.fetched_from(), self.opening.get()) {
            (Some(start), Some((_, held))) if range.start >= start => {
                held.read_at(range.start - start..range.end - start)
            }
            (Some(start), Some(_)) if range.end > start => Ok([
                self.read_at(range.start..start)?,
                self.read_at(start..range.end)?,
            ]
            .concat()
            .into()),
            _ => self
                .fetch_once(range.clone())?
                .map_or_else(|| self.read_at(range), Ok),
        }
    }

    fn bring_near(&self, range: Range<u64>) -> Result<()> {
        let range = range.start..range.end.min(self.fetched_from().unwrap_or(self.size()));
        if range.is_empty() || self.is_on_disk() {
            Ok(())
        } else {
            self.fetch_once(range).map(drop)
        }
    }
}
