//! PEP 503 pages, and the find-links pages and directory listings that resemble them.

use html5gum::{Token, Tokenizer};

use super::collector::Collector;
use super::fields::{check_api_version, upload_time};
use crate::base::error::{Error, Result};
use crate::base::{pep, text};
use crate::model::index_file::{IndexFile, valid_hash};
use crate::sources::net::Document;

const ARCHIVES: [&str; 5] = [".whl", ".tar.", ".zip", ".egg", ".exe"];
const LISTING_TITLES: [&str; 5] = [
    "links for",
    "index of",
    "directory listing",
    "simple index",
    "wheels",
];
const LOGIN_PHRASES: [&str; 6] = [
    "log in",
    "login ",
    " login",
    "sign in",
    "sign-in",
    "unauthorized",
];

/// Returns false for markup without a word, which is an empty page or the start of any other.
pub fn parse(document: &Document, files: &mut Collector) -> Result<bool> {
    let (mut base, mut is_interactive) = (document.url.clone(), false);
    let (mut prose, mut links_to_archives) = (Vec::<String>::new(), false);
    let (mut headings, mut is_in_heading) = (Vec::new(), false);
    for Ok(token) in Tokenizer::new(document.body.as_slice()) {
        let tag = match token {
            Token::StartTag(tag) => tag,
            Token::String(words) if files.is_empty() => {
                prose.push(String::from_utf8_lossy(&words).trim().to_lowercase());
                headings.extend(prose.last().filter(|_| is_in_heading).cloned());
                continue;
            }
            _ => {
                is_in_heading = false;
                continue;
            }
        };
        is_in_heading = matches!(tag.name.as_slice(), b"title" | b"h1" | b"h2");
        let attribute = |name: &str| {
            tag.attributes
                .get(name.as_bytes())
                .map(|value| String::from_utf8_lossy(value).into_owned())
        };
        links_to_archives |= attribute("href")
            .is_some_and(|href| ARCHIVES.iter().any(|extension| href.contains(extension)));
        match tag.name.as_slice() {
            b"base" => {
                let moved = attribute("href").and_then(|href| document.url.join(&href).ok());
                base = moved
                    .filter(|moved| moved.scheme() != "file" || document.url.scheme() == "file")
                    .unwrap_or(base);
            }
            b"meta" if attribute("name").as_deref() == Some("pypi:repository-version") => {
                check_api_version(&attribute("content").unwrap_or_default())?
            }
            b"meta" => {
                is_interactive |=
                    attribute("http-equiv").is_some_and(|name| name.eq_ignore_ascii_case("refresh"))
            }
            b"input" => {
                is_interactive |=
                    attribute("type").is_some_and(|kind| kind.eq_ignore_ascii_case("password"))
            }
            b"a" => {
                let Some(linked) =
                    attribute("href").and_then(|href| IndexFile::linked(&base, &href))
                else {
                    continue;
                };
                let metadata = attribute("data-core-metadata")
                    .or_else(|| attribute("data-dist-info-metadata"));
                files.add(IndexFile {
                    uploaded: attribute("data-upload-time")
                        .as_deref()
                        .and_then(upload_time),
                    requires_python: attribute("data-requires-python"),
                    is_yanked: attribute("data-yanked").is_some(),
                    metadata: metadata
                        .filter(|value| value != "false")
                        .map(|value| value.strip_prefix("sha256=").and_then(valid_hash)),
                    ..linked
                });
            }
            _ => {}
        }
    }
    // Taking any other page for an empty project would turn a network fault into a verdict.
    let asks_to_log_in = |words: &String| {
        words == "login" || LOGIN_PHRASES.iter().any(|phrase| words.contains(phrase))
    };
    let what = match () {
        () if !files.is_empty() => return Ok(true),
        () if !is_interactive
            && is_headed_as_listing(document, &headings.join(" "))
            && !headings.iter().any(asks_to_log_in) =>
        {
            return Ok(true);
        }
        () if is_interactive || prose.iter().any(asks_to_log_in) => "what looks like a login page",
        () if links_to_archives || document.url.scheme() == "file" => return Ok(true),
        () if !prose.concat().contains(char::is_alphanumeric) && document.body.contains(&b'<') => {
            return Ok(false);
        }
        () => "something other than an index page",
    };
    Err(
        Error::network(format!("it answered with {what}, and no files"))
            .with_hint("check that the index is up, its credentials and any proxy"),
    )
}

/// A listing without usable files has a heading that names its project or what it is.
fn is_headed_as_listing(document: &Document, headings: &str) -> bool {
    let project = pep::package_name(text::file_name(document.url.path().trim_end_matches('/')));
    LISTING_TITLES.iter().any(|title| headings.contains(title))
        || project.is_ok()
            && headings
                .split([' ', '/'])
                .any(|word| pep::package_name(word) == project)
}

/// Whether a page stops inside a tag or, where its length was not told, before closing what it opened.
pub fn is_unfinished(page: &[u8], may_be_cut: bool) -> bool {
    let has_any = |tags: &[&str]| {
        tags.iter().any(|tag| {
            page.windows(tag.len())
                .any(|it| it.eq_ignore_ascii_case(tag.as_bytes()))
        })
    };
    !page.starts_with(b"{")
        && (memchr::memrchr(b'<', page) > memchr::memrchr(b'>', page)
            || may_be_cut
                && (has_any(&["<html", "<body"]) || has_any(&["<!doctype"]) && !has_any(&["<a "]))
                && !has_any(&["</html", "</body"]))
}
