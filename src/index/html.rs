//! PEP 503 pages, and the find-links pages and directory listings that resemble them.

use html5gum::{Token, Tokenizer};

use super::page::{IndexFile, check_api_version, upload_time, valid_hash};
use crate::error::{Error, Result};
use crate::net::Document;

pub fn parse(document: &Document) -> Result<Vec<IndexFile>> {
    let (mut base, mut files, mut looks_like_login) = (document.url.clone(), Vec::new(), false);
    for Ok(token) in Tokenizer::new(document.body.as_slice()) {
        let tag = match token {
            Token::StartTag(tag) => tag,
            Token::String(words) if files.is_empty() => {
                let words = String::from_utf8_lossy(&words).to_lowercase();
                looks_like_login |= ["log in", "login ", " login", "sign in", "sign-in", "unauthorized"]
                    .iter()
                    .any(|phrase| words.contains(phrase))
                    || words.trim() == "login";
                continue;
            }
            _ => continue,
        };
        let attribute =
            |name: &str| tag.attributes.get(name.as_bytes()).map(|value| String::from_utf8_lossy(value).into_owned());
        match tag.name.as_slice() {
            b"base" => {
                let moved = attribute("href").and_then(|href| document.url.join(&href).ok());
                base =
                    moved.filter(|moved| moved.scheme() != "file" || document.url.scheme() == "file").unwrap_or(base);
            }
            b"meta" if attribute("name").as_deref() == Some("pypi:repository-version") => {
                check_api_version(&attribute("content").unwrap_or_default())?
            }
            b"meta" => {
                looks_like_login |= attribute("http-equiv").is_some_and(|name| name.eq_ignore_ascii_case("refresh"))
            }
            b"form" | b"input" | b"script" => looks_like_login = true,
            b"a" => files.extend(attribute("href").and_then(|href| IndexFile::linked(&base, &href)).map(|linked| {
                let metadata = attribute("data-core-metadata").or_else(|| attribute("data-dist-info-metadata"));
                IndexFile {
                    uploaded: attribute("data-upload-time").as_deref().and_then(upload_time),
                    requires_python: attribute("data-requires-python"),
                    is_yanked: attribute("data-yanked").is_some(),
                    metadata: metadata
                        .filter(|value| value != "false")
                        .map(|value| value.strip_prefix("sha256=").and_then(valid_hash)),
                    ..linked
                }
            })),
            _ => {}
        }
    }
    // Taking a login page for an empty project would turn a network fault into a verdict.
    if files.is_empty() && looks_like_login {
        return Err(Error::network("it answered with what looks like a login page, and no files")
            .with_hint("check the index's credentials and any proxy"));
    }
    Ok(files)
}
