//! PEP 691 pages.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::collector::Collector;
use super::fields::{check_api_version, upload_time};
use crate::base::error::{Error, Result};
use crate::model::index_file::{IndexFile, valid_hash};
use crate::sources::net::Document;

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(default)]
    meta: BTreeMap<String, serde_json::Value>,
    #[serde(borrow)]
    files: Vec<File<'a>>,
}

/// serde borrows a string only if it is a field of its own.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", bound(deserialize = "'de: 'a"))]
struct File<'a> {
    filename: Text<'a>,
    url: Text<'a>,
    hashes: Option<Hashes<'a>>,
    size: Option<u64>,
    upload_time: Option<Text<'a>>,
    requires_python: Option<Text<'a>>,
    yanked: Option<Flag<'a>>,
    core_metadata: Option<Flag<'a>>,
    dist_info_metadata: Option<Flag<'a>>,
}

#[derive(Deserialize)]
struct Hashes<'a> {
    #[serde(borrow)]
    sha256: Option<Text<'a>>,
}

/// In place of `true`, an index may give a reason or hashes.
#[derive(Deserialize)]
#[serde(untagged)]
enum Flag<'a> {
    Plain(bool),
    Hashes(#[serde(borrow)] Hashes<'a>),
    Other(IgnoredAny),
}

pub fn parse(document: &Document, files: &mut Collector) -> Result<()> {
    let page: Page<'_> = serde_json::from_slice(&document.body)
        .map_err(|cause| Error::network(format!("it is not a valid index page: {cause}")))?;
    check_api_version(
        page.meta
            .get("api-version")
            .and_then(|version| version.as_str())
            .unwrap_or("1"),
    )?;
    for file in page.files {
        if let Some(file) = files
            .wants(&file.filename.0)
            .then(|| convert(file, &document.url))
            .flatten()
        {
            files.add(file);
        }
    }
    Ok(())
}

fn convert(file: File<'_>, base: &url::Url) -> Option<IndexFile> {
    let sha256 = |hashes: Hashes<'_>| valid_hash(&hashes.sha256?.0);
    let linked = IndexFile::named(base, &file.url.0, file.filename.0.into_owned())?;
    Some(IndexFile {
        hashes: file
            .hashes
            .and_then(sha256)
            .map_or(linked.hashes.clone(), |hash| vec![hash]),
        size: file.size,
        uploaded: file.upload_time.and_then(|time| upload_time(&time.0)),
        requires_python: file.requires_python.map(|range| range.0.into_owned()),
        is_yanked: !matches!(file.yanked, None | Some(Flag::Plain(false))),
        metadata: match file.core_metadata.or(file.dist_info_metadata) {
            Some(Flag::Plain(true)) => Some(None),
            Some(Flag::Hashes(hashes)) => Some(sha256(hashes)),
            _ => None,
        },
        ..linked
    })
}
