//! One project's files, from a PEP 503 or PEP 691 page.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::collector::Collector;
use super::{html, json};
use crate::base::error::Result;
use crate::base::sync::Gate;
use crate::model::address::Address;
use crate::model::index_file::IndexFile;
use crate::sources::net::Document;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Page {
    pub files: Vec<Arc<IndexFile>>,
    /// Its address, if it lists nothing and does not show itself to be an index's page.
    pub doubtful: Option<String>,
}

/// A parsed page is several times its size, and parsing waits for nothing.
static PARSERS: Gate = Gate::new(4);

impl Page {
    /// `address` is the one that was asked, before any redirect.
    pub fn parse(document: &Document, address: &Address) -> Result<Self> {
        let mut files = Collector::default();
        let is_index_page = PARSERS.pass(|| match document.content_type.contains("json") {
            true => json::parse(document, &mut files).map(|()| true),
            false => html::parse(document, &mut files),
        })?;
        Ok(if is_index_page {
            Self {
                files: files.finish(),
                doubtful: None,
            }
        } else {
            Self::doubtful(address)
        })
    }

    pub fn of(listed: impl IntoIterator<Item = IndexFile>) -> Self {
        Self {
            files: listed.into_iter().map(Arc::new).collect(),
            doubtful: None,
        }
    }

    pub fn doubtful(address: &Address) -> Self {
        Self {
            files: Vec::new(),
            doubtful: Some(address.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(content_type: &str, body: &str) -> Result<Page> {
        let url: url::Url = "https://wheels.example.com/simple/a/".parse().unwrap();
        Page::parse(
            &Document {
                url: url.clone(),
                content_type: content_type.into(),
                body: body.into(),
            },
            &Address::new(url),
        )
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
        let [first, second] = page.files.as_slice() else {
            panic!("{page:?}")
        };
        assert_eq!(first.filename, "a-1+cu130-py3-none-any.whl");
        assert_eq!(
            first.url,
            "https://wheels.example.com/x/a-1%2Bcu130-py3-none-any.whl"
        );
        assert_eq!(
            (first.hashes.len(), first.sha256(), first.is_yanked),
            (2, None, true)
        );
        assert_eq!(first.requires_python.as_deref(), Some(">=3.9,<4"));
        assert_eq!(
            second.url,
            "https://wheels.example.com/files/a-2+cu130-py3-none-any.whl?x=1&y=2"
        );
        assert_eq!(
            (second.sha256(), &second.metadata),
            (None, &Some(Some(old)))
        );
        assert!(second.uploaded.is_some());
    }

    #[test]
    fn json_with_optional_parts() {
        let body = r#"{"meta": {"api-version": "1.9"}, "new": 1, "files": [
            {"filename": "a-1-py3-none-any.whl", "url": "a-1-py3-none-any.whl", "hashes": {}, "yanked": "", "core-metadata": true, "size": 7}]}"#;
        let file = &parse("application/vnd.pypi.simple.v1+json", body)
            .unwrap()
            .files[0];
        assert_eq!(
            (file.is_yanked, file.size, &file.metadata),
            (true, Some(7), &Some(None))
        );
        assert!(
            parse("application/json", &body.replace("1.9", "2.0"))
                .unwrap_err()
                .to_string()
                .contains("version 2.0")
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
        let page = parse(
            "text/html",
            &links.map(|href| format!("<a href='{href}'>a</a>")).concat(),
        )
        .unwrap();
        assert!(page.files.is_empty(), "{page:?}");
    }

    #[test]
    fn a_login_page_is_not_an_empty_project() {
        assert!(
            parse("text/html", "<h1>Wheels for CUDA 13.0</h1>")
                .unwrap()
                .files
                .is_empty()
        );
        assert!(parse("text/html", "<form><input type=password></form>").is_err());
        assert!(parse("text/html", "<title>Sign in</title>").is_err());
    }
}
