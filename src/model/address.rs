//! Where an index or a file is, and how to log in there.

use std::cmp::Ordering;
use std::fmt;
use std::path::Path;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::base::error::{Error, Result};
use crate::base::text::{self, written_as_string};

/// Deliberately not `Display` or `Serialize`.
#[derive(Clone, PartialEq)]
pub struct Credentials {
    pub user: String,
    pub password: Option<String>,
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Credentials")
    }
}

impl Credentials {
    /// Moves the user and password out of `url`.
    pub fn take_from(url: &mut Url) -> Option<Self> {
        if url.username().is_empty() && url.password().is_none() {
            return None;
        }
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let credentials = Self { user: decode(url.username()), password: url.password().map(decode) };
        url.set_username("").and(url.set_password(None)).ok().map(|()| credentials)
    }
}

/// A URL or a path. Credentials are split off, so that it can be printed, compared and locked.
#[derive(Clone)]
pub struct Location {
    /// Without a final slash, which does not count in comparisons.
    written: String,
    /// A flat page's links are relative to it.
    ends_in_slash: bool,
    pub credentials: Option<Credentials>,
}

impl Location {
    pub fn is_path(&self) -> bool {
        !self.written.contains("://")
    }

    /// The address, with a path taken from `base`.
    pub fn url(&self, base: &Path) -> Result<Url> {
        let url = if self.is_path() {
            let absolute = std::path::absolute(base.join(&self.written)).ok();
            absolute.and_then(|path| Url::from_file_path(path).ok()).and_then(|url| Url::parse(url.as_str()).ok())
        } else {
            Url::parse(&format!("{}{}", self.written, if self.ends_in_slash { "/" } else { "" })).ok()
        };
        url.ok_or_else(|| Error::input(format!("`{self}` is neither a URL nor a path")))
    }
}

impl FromStr for Location {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let written = written.trim();
        if written.is_empty() || written.contains(text::is_unprintable) {
            return Err("an address cannot be empty or hold control characters".to_owned());
        }
        if !written.contains("://") {
            if text::credentials_length(written).is_some() {
                return Err("this looks like a URL without its scheme; start it with https://".to_owned());
            }
            return Ok(Self {
                written: written.trim_start_matches("./").to_owned(),
                ends_in_slash: false,
                credentials: None,
            });
        }
        // The text stays out of these messages: it may hold a password.
        let mut url = Url::parse(written).map_err(|cause| format!("this is not a valid URL: {cause}"))?;
        if !matches!(url.scheme(), "https" | "http" | "file") {
            return Err(format!("`{}` addresses are not supported; use https, http, file or a path", url.scheme()));
        }
        let credentials = Credentials::take_from(&mut url);
        Ok(Self {
            written: url.as_str().trim_end_matches('/').to_owned(),
            ends_in_slash: url.as_str().ends_with('/'),
            credentials,
        })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.written.fmt(f)
    }
}

impl PartialEq for Location {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}

impl Eq for Location {}

impl PartialOrd for Location {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Location {
    fn cmp(&self, other: &Self) -> Ordering {
        self.written.cmp(&other.written)
    }
}

written_as_string!(Location, { "type": "string", "minLength": 1 });
