//! Where an index or a file is, as the user wrote it.

use std::cmp::Ordering;
use std::fmt;
use std::path::Path;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use url::Url;

use super::address::{Address, Credentials};
use crate::base::error::{Error, Result};
use crate::base::text::{self, written_as_string};

/// A URL or a path, from a manifest or a setting.
///
/// A login and a signed query are split off, so that a manifest's location can be compared and copied into the lock.
/// `https://me:pw@host/a.whl?token=x` is written there as `https://host/a.whl`.
#[derive(Clone)]
pub struct Location {
    /// Without a final slash, which does not count in comparisons.
    written: String,
    /// A flat page's links are relative to it.
    ends_in_slash: bool,
    signed_query: Option<String>,
    pub credentials: Option<Credentials>,
}

impl Location {
    pub fn is_path(&self) -> bool {
        !self.written.contains("://")
    }

    /// Whether it was written with something that is left out when it is written again.
    pub fn has_secret(&self) -> bool {
        self.credentials.is_some() || self.signed_query.is_some()
    }

    pub fn file_name(&self) -> String {
        let place = self.written.split(['?', '#']).next().unwrap_or_default();
        percent_decode_str(text::file_name(place))
            .decode_utf8_lossy()
            .into_owned()
    }

    pub fn is_source_archive(&self) -> bool {
        [".zip", ".tar.gz", ".tgz"]
            .iter()
            .any(|ending| self.file_name().ends_with(ending))
    }

    /// As `to_string`, with any final slash.
    pub fn with_final_slash(&self) -> String {
        format!(
            "{}{}",
            self.written,
            if self.ends_in_slash { "/" } else { "" }
        )
    }

    /// A path is taken from `base`.
    pub fn address(&self, base: &Path) -> Result<Address> {
        let url = if self.is_path() {
            let absolute = std::path::absolute(base.join(&self.written)).ok();
            absolute
                .and_then(|path| Url::from_file_path(path).ok())
                .and_then(|url| Url::parse(url.as_str()).ok())
        } else {
            Url::parse(&self.with_final_slash()).ok()
        };
        let mut url =
            url.ok_or_else(|| Error::input(format!("`{self}` is neither a URL nor a path")))?;
        if let Some(query) = &self.signed_query {
            url.set_query(Some(query));
        }
        Ok(Address::new(url))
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
                return Err(
                    "this looks like a URL without its scheme; start it with https://".to_owned(),
                );
            }
            let written = written.trim_start_matches("./").to_owned();
            return Ok(Self {
                written,
                ends_in_slash: false,
                signed_query: None,
                credentials: None,
            });
        }
        // The text stays out of these messages: it may hold a password.
        let mut url =
            Url::parse(written).map_err(|cause| format!("this is not a valid URL: {cause}"))?;
        if !matches!(url.scheme(), "https" | "http" | "file") {
            return Err(format!(
                "`{}` addresses are not supported; use https, http, file or a path",
                url.scheme()
            ));
        }
        let credentials = Credentials::take_from(&mut url);
        let mut signed_query = None;
        if Address::new(url.clone()).is_signed() {
            signed_query = url.query().map(str::to_owned);
            url.set_query(None);
        }
        Ok(Self {
            written: url.as_str().trim_end_matches('/').to_owned(),
            ends_in_slash: url.as_str().ends_with('/'),
            signed_query,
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
