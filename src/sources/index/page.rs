//! One project's files, from a PEP 503 or PEP 691 page.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::fields::{check_api_version, upload_time};
use super::html;
use crate::base::error::{Error, Result};
use crate::model::index_file::{IndexFile, valid_hash};
use crate::sources::net::Document;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Page {
    pub files: Vec<IndexFile>,
    /// Its address, if it lists nothing and does not show itself to be an index's page.
    pub doubtful: Option<String>,
}

impl Page {
    pub fn parse(document: &Document) -> Result<Self> {
        if document.content_type.contains("json") {
            return parse_json(document).map(Self::new);
        }
        Ok(html::parse(document)?.map_or_else(|| Self::doubtful(&document.url), Self::new))
    }

    pub fn of(files: Vec<IndexFile>) -> Self {
        Self { files, doubtful: None }
    }

    pub fn doubtful(url: &url::Url) -> Self {
        Self { files: Vec::new(), doubtful: Some(crate::sources::net::shown(url)) }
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
        Self::of(files)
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
