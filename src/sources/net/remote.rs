//! Random access to a wheel, wherever it is and whatever its server supports.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use reqwest::blocking::Response;
use reqwest::header;
use url::Url;

use super::client::{Client, header_text, refusal, shown};
use super::local::{Identity, LocalFile};
use super::retry::Fault;
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::paths::local_path;
use crate::base::read_at::{ReadAt, within};
use crate::base::sync::locked;

pub struct RemoteFile {
    client: Arc<Client>,
    url: Url,
    spool_folder: PathBuf,
    identity: OnceLock<Identity>,
    /// Where the last redirect led. Signed addresses expire, so it is dropped on any refusal.
    redirected: Mutex<Option<Url>>,
    /// The file on disk: its own path, or the one download from a server without ranges.
    whole: Mutex<Option<LocalFile>>,
    /// The end of the file, if it came with the first request.
    opening: OnceLock<(u64, Bytes)>,
}

impl RemoteFile {
    /// Opens `url` with one request. HEAD and suffix ranges are never used: many servers refuse them.
    pub fn open(client: &Arc<Client>, url: &Url, listed_size: Option<u64>, spool_folder: &Path) -> Result<Self> {
        let file = Self {
            client: client.clone(),
            url: url.clone(),
            spool_folder: spool_folder.to_owned(),
            identity: OnceLock::new(),
            redirected: Mutex::new(None),
            whole: Mutex::new(None),
            opening: OnceLock::new(),
        };
        if let Some(path) = local_path(url) {
            let local = LocalFile::open(&path)?;
            file.identity.get_or_init(|| local.identity.clone());
            *locked(&file.whole) = Some(local);
        } else {
            // The zip directory is at the end, and tends to grow with the wheel.
            let range = listed_size
                .filter(|size| *size > 0)
                .map_or(0..1, |size| size.saturating_sub((size / 64).clamp(16 << 10, 64 << 10))..size);
            if let Some(bytes) = file.fetch(range.clone())? {
                file.opening.get_or_init(|| (range.start, bytes));
            }
        }
        limits::check(file.size(), limits::FILE_BYTES, "bytes").map_err(|error| error.context(shown(url)))?;
        Ok(file)
    }

    pub fn identity(&self) -> Identity {
        self.identity.get().cloned().unwrap_or(Identity { size: 0, validator: None })
    }

    /// Where the bytes that came with the first request begin.
    pub fn fetched_from(&self) -> Option<u64> {
        self.opening.get().filter(|(start, bytes)| start + bytes.len() as u64 == self.size()).map(|(start, _)| *start)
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

    /// Fetches a range, resuming after interruptions. `None` means that the file is now on disk.
    fn fetch(&self, range: Range<u64>) -> Result<Option<Bytes>> {
        let wanted = (range.end - range.start) as usize;
        let mut bytes = Vec::with_capacity(wanted);
        self.client.retries.run(&shown(&self.url), || {
            let (had, start) = (bytes.len(), range.start + bytes.len() as u64);
            let response = self.request(start..range.end)?;
            if response.status() != 206 {
                // A 200 is the whole file. After any other refusal, ask once without a range.
                let mut whole = locked(&self.whole);
                if whole.is_none() {
                    *whole = Some(self.spool(Some(response).filter(|response| response.status() == 200))?);
                }
                return Ok(None);
            }
            let size = total_size(&response, start)
                .ok_or_else(|| Fault::transient("the server sent another range than was asked for"))?;
            self.confirm(Identity { size, validator: validator(&response) })?;
            let wanted = wanted.min(size.saturating_sub(range.start) as usize);
            let outcome = self.client.drain(response, |piece| {
                bytes.extend_from_slice(piece);
                if bytes.len() > wanted {
                    Err(Error::network(format!("{} sent more than the range asked for", shown(&self.url))))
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
        let headers = [(header::RANGE, range.as_str()), (header::ACCEPT_ENCODING, "identity")];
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
        let is_redirected = response.url() != &self.url && response.url().scheme() == self.url.scheme();
        *locked(&self.redirected) = (is_redirected && response.status() == 206).then(|| response.url().clone());
        Ok(response)
    }

    fn spool(&self, started: Option<Response>) -> Result<LocalFile> {
        let in_cache =
            std::fs::create_dir_all(&self.spool_folder).and_then(|()| tempfile::tempfile_in(&self.spool_folder));
        let mut file = in_cache
            .or_else(|_| tempfile::tempfile())
            .map_err(|cause| Error::io("write to", &self.spool_folder, cause))?;
        let identity = self.client.download_from(&self.url, &mut file, started)?;
        self.confirm(identity.clone())?;
        Ok(LocalFile::new(file, shown(&self.url), identity))
    }

    fn confirm(&self, seen: Identity) -> Result<()> {
        let first = self.identity.get_or_init(|| seen.clone());
        let validators_differ = matches!((&first.validator, &seen.validator), (Some(a), Some(b)) if a != b);
        if first.size != seen.size || validators_differ {
            return Err(Error::network(format!("{} changed while it was being read", shown(&self.url)))
                .with_hint("run the command again"));
        }
        Ok(())
    }
}

impl ReadAt for RemoteFile {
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
            (Some(start), Some(_)) if range.end > start => {
                Ok([self.read_at(range.start..start)?, self.read_at(start..range.end)?].concat().into())
            }
            _ => self.fetch(range.clone())?.map_or_else(|| self.read_at(range), Ok),
        }
    }
}

pub(super) fn validator(response: &Response) -> Option<String> {
    let etag = header_text(response, header::ETAG).map(|etag| etag.trim_start_matches("W/").to_owned());
    etag.or_else(|| header_text(response, header::LAST_MODIFIED))
}

/// The file's size from `Content-Range`, if the range begins at `start`.
pub(super) fn total_size(response: &Response, start: u64) -> Option<u64> {
    let value = header_text(response, header::CONTENT_RANGE)?;
    let (range, size) = value.strip_prefix("bytes ")?.split_once('/')?;
    size.parse()
        .ok()
        .filter(|size| *size > start && range.split_once('-').is_some_and(|(first, _)| first.parse() == Ok(start)))
}
