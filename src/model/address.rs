//! Network addresses, and what in them may be a secret.

use std::fmt;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use url::Url;

use super::knowledge;
use crate::base::paths;

/// Folders that indexes commonly have. Any other part of a path could be a token.
const COMMON_FOLDERS: [&str; 16] = [
    "",
    "+simple",
    "api",
    "artifactory",
    "download",
    "files",
    "index.html",
    "packages",
    "pypi",
    "python",
    "releases",
    "repository",
    "root",
    "simple",
    "wheels",
    "whl",
];
const FILE_ENDINGS: [&str; 6] = [".whl", ".tar.gz", ".zip", ".metadata", ".so", ".ptx"];
/// With these keys, a query only says which file is meant, or that it is to be sent as it is.
const HARMLESS_QUERY_KEYS: [&str; 7] =
    ["dl", "download", "inline", "job", "raw", "ref", "ref_type"];
const HIDDEN: &str = "***";

/// A URL whose printed form is safe to show.
///
/// Indexes take tokens in a login, in the path and in the query, and nothing tells a token from a folder's name. So
/// `https://me:pw@host/t/abc/simple/?key=xyz` prints as `https://host/***/simple/`. The whole of it is only to be had
/// from [`Address::expose`].
#[derive(Clone, PartialEq)]
pub struct Address {
    url: Url,
    /// How many of the path's last segments stacklock has added itself, such as a project's name.
    own_segments: usize,
}

impl Address {
    pub fn new(url: Url) -> Self {
        Self {
            url,
            own_segments: 0,
        }
    }

    /// For a request or an installer. It must not reach a message or a file that is kept.
    pub fn expose(&self) -> &Url {
        &self.url
    }

    pub fn local_path(&self) -> Option<PathBuf> {
        paths::local_path(&self.url)
    }

    /// The address of something below this one.
    pub fn join<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Self {
        let mut joined = self.clone();
        if let Ok(mut path) = joined.url.path_segments_mut() {
            path.pop_if_empty();
            for segment in segments {
                path.push(segment);
                joined.own_segments += 1;
            }
        }
        joined
    }

    /// Whether both name one place, with or without a final slash.
    pub fn is_same_place(&self, other: &Self) -> bool {
        self.url.as_str().trim_end_matches('/') == other.url.as_str().trim_end_matches('/')
    }

    pub fn vendor(&self) -> Option<&'static knowledge::Vendor> {
        let vendors = knowledge::vendors()
            .iter()
            .filter(|vendor| self.url.as_str().starts_with(&vendor.url));
        vendors.max_by_key(|vendor| vendor.url.len())
    }

    /// Whether it has a query that may be a token or a signature.
    pub fn is_signed(&self) -> bool {
        self.url
            .query_pairs()
            .any(|(key, _)| !HARMLESS_QUERY_KEYS.contains(&key.as_ref()))
    }

    /// The segments of the path that may be tokens.
    pub fn private_segments(&self) -> Vec<&str> {
        let segments = self.segments().into_iter();
        segments
            .filter(|(_, is_public)| !is_public)
            .map(|(segment, _)| segment)
            .collect()
    }

    /// Each segment of the path, and whether it is sure not to be a token.
    fn segments(&self) -> Vec<(&str, bool)> {
        let segments: Vec<&str> = self.url.path().split('/').skip(1).collect();
        let is_all_public = self.url.scheme() == "file" || self.vendor().is_some();
        let first_own = segments.len().saturating_sub(self.own_segments);
        let mut judged = Vec::new();
        for (position, segment) in segments.into_iter().enumerate() {
            let is_file = FILE_ENDINGS.iter().any(|ending| segment.ends_with(ending));
            let is_public = is_all_public
                || position >= first_own
                || is_file
                || COMMON_FOLDERS.contains(&segment);
            judged.push((segment, is_public));
        }
        judged
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}://{}",
            self.url.scheme(),
            self.url.host_str().unwrap_or_default()
        )?;
        if let Some(port) = self.url.port() {
            write!(f, ":{port}")?;
        }
        let mut was_public = true;
        for (segment, is_public) in self.segments() {
            if is_public {
                write!(f, "/{segment}")?;
            } else if was_public {
                write!(f, "/{HIDDEN}")?;
            }
            was_public = is_public;
        }
        Ok(())
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Another program's words, with each web address in its printed form.
pub fn redact(text: &str) -> String {
    let mut redacted = String::new();
    let mut rest = text;
    while let Some(start) = ["https://", "http://"]
        .iter()
        .filter_map(|scheme| rest.find(scheme))
        .min()
    {
        let (before, from_address) = rest.split_at(start);
        let length = from_address.find(|c: char| c.is_whitespace() || "`\"'<>)".contains(c));
        let (address, after) = from_address.split_at(length.unwrap_or(from_address.len()));
        redacted += before;
        match Url::parse(address) {
            Ok(url) => redacted += &Address::new(url).to_string(),
            Err(_) => redacted += HIDDEN,
        }
        rest = after;
    }
    redacted + rest
}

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
        let credentials = Self {
            user: decode(url.username()),
            password: url.password().map(decode),
        };
        url.set_username("")
            .and(url.set_password(None))
            .ok()
            .map(|()| credentials)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(text: &str) -> Address {
        Address::new(text.parse().unwrap())
    }

    #[test]
    fn only_what_cannot_be_a_token_is_printed() {
        let index = address("https://me:pw@host.example:81/t/abc/simple?key=xyz");
        assert_eq!(
            index.join(["torch", ""]).to_string(),
            "https://host.example:81/***/simple/torch/"
        );
        assert_eq!(index.private_segments(), ["t", "abc"]);
        assert_eq!(
            address("https://host.example/abc").to_string(),
            "https://host.example/***"
        );
        assert!(
            index.is_signed() && !address("https://host.example/a.whl?download=true").is_signed()
        );
    }

    #[test]
    fn addresses_in_other_programs_words_are_redacted() {
        let said = "cannot fetch `http://host.example/abc/a-1.whl?sig=x` (https://me:pw@host.example/simple/)";
        assert_eq!(
            redact(said),
            "cannot fetch `http://host.example/***/a-1.whl` (https://host.example/simple/)"
        );
    }
}
