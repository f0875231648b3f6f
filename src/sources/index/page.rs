//! One project's files, from a PEP 503 or PEP 691 page.

use std::collections::{BTreeMap, HashMap, HashSet};

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use url::Url;

use super::html;
use crate::base::error::{Error, Result};
use crate::sources::files;
use crate::sources::net::{Credentials, Document};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Page {
    pub files: Vec<IndexFile>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct IndexFile {
    pub filename: String,
    /// Absolute, without fragment or credentials, and otherwise as the index wrote it.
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
}

impl IndexFile {
    /// The file behind a link, unless it is no distribution or is unsafe to use.
    pub fn linked(base: &Url, href: &str) -> Option<Self> {
        Self::at(base, href).filter(|file| Self::is_safe_name(&file.filename))
    }

    /// A JSON page names each file, so its address need not. It must not name another one.
    fn named(base: &Url, href: &str, filename: String) -> Option<Self> {
        let file =
            Self::at(base, href).filter(|file| file.filename == filename || !Self::is_safe_name(&file.filename))?;
        Self::is_safe_name(&filename).then_some(Self { filename, ..file })
    }

    fn at(base: &Url, href: &str) -> Option<Self> {
        let mut url = base.join(href.trim()).ok()?;
        // A remote page must not make the tool read local files.
        if !matches!(url.scheme(), "http" | "https") && (url.scheme(), base.scheme()) != ("file", "file") {
            return None;
        }
        let hashes = url
            .fragment()
            .and_then(|fragment| fragment.strip_prefix("sha256="))
            .and_then(valid_hash)
            .into_iter()
            .collect();
        url.set_fragment(None);
        Credentials::take_from(&mut url);
        let filename = percent_decode_str(url.path_segments()?.next_back()?).decode_utf8().ok()?.into_owned();
        Some(Self { filename, url: url.into(), hashes, ..Self::default() })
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

    pub fn parsed_url(&self) -> Result<Url> {
        Url::parse(&self.url)
            .map_err(|cause| Error::input(format!("the address of {} is not a URL: {cause}", self.filename)))
    }

    /// Whether `name` is a plain wheel or sdist name, safe in a path, a script and a terminal.
    pub fn is_safe_name(name: &str) -> bool {
        [".whl", ".tar.gz", ".zip"].iter().any(|extension| name.ends_with(extension))
            && name.len() <= 255
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-+!".contains(&byte))
    }
}

pub(super) fn valid_hash(hash: &str) -> Option<String> {
    files::is_sha256(hash).then(|| hash.to_ascii_lowercase())
}

pub(super) fn upload_time(written: &str) -> Option<i64> {
    written.parse::<jiff::Timestamp>().ok().map(jiff::Timestamp::as_microsecond)
}

pub(super) fn check_api_version(version: &str) -> Result<()> {
    match version.split('.').next().and_then(|major| major.parse::<u32>().ok()) {
        Some(2..) => Err(Error::input(format!("it speaks version {version} of the index API, and stacklock knows 1"))
            .with_hint("upgrade stacklock")),
        _ => Ok(()),
    }
}

impl Page {
    pub fn parse(document: &Document) -> Result<Self> {
        let files = if document.content_type.contains("json") { parse_json(document)? } else { html::parse(document)? };
        Ok(Self::new(files))
    }

    /// Merges repeated links, and drops most files for other systems: one per version shows that it exists.
    pub fn new(listed: Vec<IndexFile>) -> Self {
        let (mut files, mut positions, mut releases) = (Vec::<IndexFile>::new(), HashMap::new(), HashSet::new());
        for file in listed {
            let release: String = file.filename.split_inclusive('-').take(2).collect();
            if !releases.insert(release) && is_for_other_system(&file.filename) {
                continue;
            }
            let at = *positions.entry(file.url.clone()).or_insert(files.len());
            match files.get_mut(at) {
                Some(known) => {
                    known.hashes.retain(|hash| !file.hashes.contains(hash));
                    known.hashes.extend(file.hashes);
                }
                None => files.push(file),
            }
        }
        Self { files }
    }
}

fn is_for_other_system(filename: &str) -> bool {
    let Some((_, platform)) = filename.strip_suffix(".whl").and_then(|stem| stem.rsplit_once('-')) else {
        return false;
    };
    !platform.split('.').any(|tag| {
        tag == "any"
            || (tag.starts_with("manylinux") || tag.starts_with("linux"))
                && (tag.ends_with("x86_64") || tag.ends_with("aarch64"))
    })
}

#[derive(Deserialize)]
struct JsonPage {
    #[serde(default)]
    meta: BTreeMap<String, serde_json::Value>,
    files: Vec<JsonFile>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct JsonFile {
    filename: String,
    url: String,
    hashes: Option<JsonHashes>,
    size: Option<u64>,
    upload_time: Option<String>,
    requires_python: Option<String>,
    #[serde(default)]
    yanked: serde_json::Value,
    #[serde(default)]
    core_metadata: serde_json::Value,
    #[serde(default)]
    dist_info_metadata: serde_json::Value,
}

#[derive(Deserialize)]
struct JsonHashes {
    sha256: Option<String>,
}

fn parse_json(document: &Document) -> Result<Vec<IndexFile>> {
    let page: JsonPage = serde_json::from_slice(&document.body)
        .map_err(|cause| Error::network(format!("it is not a valid index page: {cause}")))?;
    check_api_version(page.meta.get("api-version").and_then(|version| version.as_str()).unwrap_or("1"))?;
    let convert = |file: JsonFile| {
        let metadata = if file.core_metadata.is_null() { file.dist_info_metadata } else { file.core_metadata };
        let linked = IndexFile::named(&document.url, &file.url, file.filename)?;
        Some(IndexFile {
            hashes: file
                .hashes
                .and_then(|hashes| valid_hash(&hashes.sha256?))
                .map_or(linked.hashes.clone(), |hash| vec![hash]),
            size: file.size,
            uploaded: file.upload_time.as_deref().and_then(upload_time),
            requires_python: file.requires_python,
            is_yanked: file.yanked == true || file.yanked.is_string(),
            metadata: (metadata == true || metadata.is_object())
                .then(|| metadata["sha256"].as_str().and_then(valid_hash)),
            ..linked
        })
    };
    Ok(page.files.into_iter().filter_map(convert).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(content_type: &str, body: &str) -> Result<Page> {
        let url = "https://wheels.example.com/simple/a/".parse().unwrap();
        Page::parse(&Document { url, content_type: content_type.into(), body: body.into() })
    }

    #[test]
    fn html_as_vendors_write_it() {
        let (old, new) = ("a".repeat(64), "b".repeat(64));
        let page = parse(
            "text/html",
            &format!(
                "<base href='/files/'><a\n href=\"../x/a-1%2Bcu130-py3-none-any.whl#sha256={old}\" data-requires-python=\">=3.9,&lt;4\" data-yanked> a </a>\
                 <a href='/x/a-1%2Bcu130-py3-none-any.whl#sha256={new}'>a</a>\
                 <a href='a-2+cu130-py3-none-any.whl?x=1&amp;y=2#md5=00' data-dist-info-metadata='sha256={old}' data-upload-time='2026-04-01T00:00:00Z'>a</a>"
            ),
        )
        .unwrap();
        let [first, second] = page.files.as_slice() else { panic!("{page:?}") };
        assert_eq!(first.filename, "a-1+cu130-py3-none-any.whl");
        assert_eq!(first.url, "https://wheels.example.com/x/a-1%2Bcu130-py3-none-any.whl");
        assert_eq!((first.hashes.len(), first.sha256(), first.is_yanked), (2, None, true));
        assert_eq!(first.requires_python.as_deref(), Some(">=3.9,<4"));
        assert_eq!(second.url, "https://wheels.example.com/files/a-2+cu130-py3-none-any.whl?x=1&y=2");
        assert_eq!((second.sha256(), &second.metadata), (None, &Some(Some(old))));
        assert!(second.uploaded.is_some());
    }

    #[test]
    fn json_with_optional_parts() {
        let body = r#"{"meta": {"api-version": "1.9"}, "new": 1, "files": [
            {"filename": "a-1-py3-none-any.whl", "url": "a-1-py3-none-any.whl", "hashes": {}, "yanked": "", "core-metadata": true, "size": 7}]}"#;
        let file = &parse("application/vnd.pypi.simple.v1+json", body).unwrap().files[0];
        assert_eq!((file.is_yanked, file.size, &file.metadata), (true, Some(7), &Some(None)));
        assert!(
            parse("application/json", &body.replace("1.9", "2.0")).unwrap_err().to_string().contains("version 2.0")
        );
    }

    #[test]
    fn unsafe_links_are_dropped() {
        let links = [
            "file:///tmp/a-1-py3-none-any.whl",
            "..%2F..%2Fa-1-py3-none-any.whl",
            "a-1-py3-none-any%0A.whl",
            "a-1-$(id)-none-any.whl",
            "-a.whl",
        ];
        let page = parse("text/html", &links.map(|href| format!("<a href='{href}'>a</a>")).concat()).unwrap();
        assert!(page.files.is_empty(), "{page:?}");
    }

    #[test]
    fn a_login_page_is_not_an_empty_project() {
        assert!(parse("text/html", "<h1>Wheels for CUDA 13.0</h1>").unwrap().files.is_empty());
        assert!(parse("text/html", "<form><input type=password></form>").is_err());
        assert!(parse("text/html", "<title>Sign in</title>").is_err());
    }
}
