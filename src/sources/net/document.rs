//! Small whole files: index pages, metadata, cache entries.

use std::io::Read;

use reqwest::header;
use url::Url;

use super::client::{Client, header_text, refusal};
use super::retry::Fault;
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::model::address::Address;

pub struct Document {
    /// After redirects. Relative links start here.
    pub url: Url,
    pub content_type: String,
    pub body: Vec<u8>,
}

pub enum Fetched {
    /// With `may_be_cut`, only the connection's closing marked the end of the body.
    New {
        document: Document,
        etag: Option<String>,
        max_age: u64,
        may_be_cut: bool,
    },
    Unchanged {
        max_age: u64,
    },
    Refused {
        status: u16,
        error: Error,
        /// Whether a redirect led to something of another name, such as an error page.
        is_elsewhere: bool,
    },
}

impl Client {
    /// Fetches `url`, or learns that the copy with `etag` is still current.
    pub fn document(
        &self,
        url: &Address,
        accept: &str,
        etag: Option<&str>,
        most_bytes: u64,
    ) -> Result<Fetched> {
        let mut headers = vec![(header::ACCEPT, accept), (header::ACCEPT_ENCODING, "gzip")];
        headers.extend(etag.map(|etag| (header::IF_NONE_MATCH, etag)));
        self.retries.run(url, || {
            let response = self.get(url, &headers)?;
            let max_age =
                max_age(&header_text(&response, header::CACHE_CONTROL).unwrap_or_default());
            match response.status().as_u16() {
                200 => {}
                304 if etag.is_some() => return Ok(Fetched::Unchanged { max_age }),
                // That a login page is missing says nothing of what was asked for.
                status if is_login(response.url()) && !is_login(url.expose()) => {
                    let message =
                        format!("{} redirects to a login page, which answers {status}", url);
                    return Err(Error::network(message)
                        .with_hint("check the index's credentials and any proxy")
                        .into());
                }
                status => {
                    let is_elsewhere = last_name(response.url()) != last_name(url.expose());
                    return Ok(Fetched::Refused {
                        status,
                        error: refusal(url, response.status()),
                        is_elsewhere,
                    });
                }
            }
            let (final_url, etag) = (response.url().clone(), header_text(&response, header::ETAG));
            let content_type = header_text(&response, header::CONTENT_TYPE).unwrap_or_default();
            let is_gzip = header_text(&response, header::CONTENT_ENCODING)
                .is_some_and(|name| name.contains("gzip"));
            let has_known_end = is_gzip
                || response.content_length().is_some()
                || response.headers().contains_key(header::TRANSFER_ENCODING)
                || response.version() > reqwest::Version::HTTP_11;
            let mut body = Vec::new();
            self.drain(response, |piece| {
                body.extend_from_slice(piece);
                within_limit(url, &body, most_bytes)
            })?;
            if is_gzip {
                let compressed = std::mem::take(&mut body);
                let mut decoder =
                    flate2::read::MultiGzDecoder::new(compressed.as_slice()).take(most_bytes + 1);
                decoder
                    .read_to_end(&mut body)
                    .map_err(|cause| Fault::transient(cause.to_string()))?;
                within_limit(url, &body, most_bytes)?;
            }
            Ok(Fetched::New {
                document: Document {
                    url: final_url,
                    content_type,
                    body,
                },
                etag,
                max_age,
                may_be_cut: !has_known_end,
            })
        })
    }
}

fn is_login(url: &Url) -> bool {
    let names = [
        "login",
        "signin",
        "sign_in",
        "sign-in",
        "sso",
        "auth",
        "authorize",
    ];
    url.path()
        .to_lowercase()
        .split('/')
        .any(|part| names.contains(&part.trim_end_matches(".html")))
}

fn last_name(url: &Url) -> String {
    crate::base::text::file_name(url.path().trim_end_matches('/'))
        .to_lowercase()
        .replace(['_', '.'], "-")
}

fn within_limit(url: &Address, body: &[u8], most_bytes: u64) -> Result<()> {
    limits::check(body.len() as u64, most_bytes, "bytes").map_err(|error| error.context(url))
}

fn max_age(cache_control: &str) -> u64 {
    let directives = || cache_control.split(',').map(str::trim);
    if directives().any(|directive| matches!(directive, "no-store" | "no-cache")) {
        return 0;
    }
    directives()
        .find_map(|directive| directive.strip_prefix("max-age=")?.parse().ok())
        .unwrap_or(0)
}
