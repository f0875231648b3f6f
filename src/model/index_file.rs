//! A file as its index lists it.

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use url::Url;

use super::address::{Address, Credentials};
use crate::base::error::{Error, Result};
use crate::base::hash;

/// The index name of files that the manifest lists by address.
pub const URLS: &str = "urls";
/// What a lock puts before the name of an index that only uv's or pip's settings have.
pub const EXTRA_PREFIX: &str = "extra/";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct IndexFile {
    pub filename: String,
    /// Absolute, without fragment or credentials, and otherwise as the index wrote it. It may hold a token, so
    /// messages show `address`.
    pub url: String,
    /// Every sha256 listed for this URL. Indexes that re-upload leave old ones behind.
    pub hashes: Vec<String>,
    pub size: Option<u64>,
    /// In microseconds since 1970.
    pub uploaded: Option<i64>,
    pub requires_python: Option<String>,
    pub is_yanked: bool,
    /// Whether PEP 658 metadata is served, and then its sha256 if that is given.
    pub metadata: Option<Option<String>>,
    /// Those in its link. They are never stored.
    #[serde(skip)]
    pub credentials: Option<Credentials>,
    pub had_credentials: bool,
}

impl IndexFile {
    /// The file behind a link, unless it is no distribution or is unsafe to use.
    pub fn linked(base: &Url, href: &str) -> Option<Self> {
        Self::at(base, href).filter(|file| Self::is_safe_name(&file.filename))
    }

    /// The file at an address that the user has given.
    pub fn at_address(address: &Address) -> Option<Self> {
        Self::linked(address.expose(), address.expose().as_str())
    }

    /// A JSON page names each file, so its address need not. It must not name another one.
    pub fn named(base: &Url, href: &str, filename: String) -> Option<Self> {
        let file = Self::at(base, href)
            .filter(|file| file.filename == filename || !Self::is_safe_name(&file.filename))?;
        Self::is_safe_name(&filename).then_some(Self { filename, ..file })
    }

    fn at(base: &Url, href: &str) -> Option<Self> {
        let mut url = base.join(href.trim()).ok()?;
        // A remote page must not make the tool read local files.
        if !matches!(url.scheme(), "http" | "https")
            && (url.scheme(), base.scheme()) != ("file", "file")
        {
            return None;
        }
        let hashes = url
            .fragment()
            .and_then(|fragment| fragment.strip_prefix("sha256="))
            .and_then(valid_hash)
            .into_iter()
            .collect();
        url.set_fragment(None);
        let credentials = Credentials::take_from(&mut url);
        let filename = percent_decode_str(url.path_segments()?.next_back()?)
            .decode_utf8()
            .ok()?
            .into_owned();
        Some(Self {
            filename,
            url: url.into(),
            hashes,
            had_credentials: credentials.is_some(),
            credentials,
            ..Self::default()
        })
    }

    /// The hash to trust, if the index gives exactly one.
    pub fn sha256(&self) -> Option<&str> {
        match self.hashes.as_slice() {
            [only] => Some(only),
            _ => None,
        }
    }

    pub fn is_wheel(&self) -> bool {
        self.filename.ends_with(".whl")
    }

    pub fn is_signed(&self) -> bool {
        self.url.contains('?') && self.address().is_ok_and(|address| address.is_signed())
    }

    /// Its link without any signature, which changes from one day to the next.
    pub fn unsigned_url(&self) -> &str {
        match self.url.split_once('?') {
            Some((unsigned, _)) if self.is_signed() => unsigned,
            _ => &self.url,
        }
    }

    pub fn address(&self) -> Result<Address> {
        Url::parse(&self.url).map(Address::new).map_err(|cause| {
            Error::input(format!(
                "the address of {} is not a URL: {cause}",
                self.filename
            ))
        })
    }

    /// Whether `name` is a plain wheel or sdist name, safe in a path, a script and a terminal.
    pub fn is_safe_name(name: &str) -> bool {
        [".whl", ".tar.gz", ".zip"]
            .iter()
            .any(|extension| name.ends_with(extension))
            && name.len() <= 255
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"._-+!".contains(&byte))
    }
}

pub fn valid_hash(hash: &str) -> Option<String> {
    hash::is_sha256(hash).then(|| hash.to_ascii_lowercase())
}
