//! What a response tells of the file that it is a part of.

use reqwest::blocking::Response;
use reqwest::header;

use super::client::header_text;

pub(super) fn validator(response: &Response) -> Option<String> {
    let etag =
        header_text(response, header::ETAG).map(|etag| etag.trim_start_matches("W/").to_owned());
    etag.or_else(|| header_text(response, header::LAST_MODIFIED))
}

/// The file's size from `Content-Range`, if the range begins at `start`.
pub(super) fn total_size(response: &Response, start: u64) -> Option<u64> {
    let value = header_text(response, header::CONTENT_RANGE)?;
    let (range, size) = value.strip_prefix("bytes ")?.split_once('/')?;
    size.parse().ok().filter(|size| {
        *size > start
            && range
                .split_once('-')
                .is_some_and(|(first, _)| first.parse() == Ok(start))
    })
}

pub(super) fn hides_total_size(response: &Response) -> bool {
    header_text(response, header::CONTENT_RANGE).is_some_and(|value| value.ends_with("/*"))
}
