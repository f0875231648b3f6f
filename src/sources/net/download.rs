//! Whole files, with resume.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};

use reqwest::blocking::Response;
use reqwest::header;

use super::client::{Client, refusal};
use super::local::{Identity, LocalFile};
use super::response::{total_size, validator};
use super::retry::Fault;
use crate::base::error::{Error, Kind, Result};
use crate::base::limits;
use crate::model::address::Address;

impl Client {
    /// Completes `file` from `url`, keeping the bytes it already has if the server allows.
    /// It stops as soon as there is more than `listed_size`, which the caller's checks then find.
    pub fn download(&self, url: &Address, file: &mut File, listed_size: Option<u64>) -> Result<()> {
        let Some(path) = url.local_path() else {
            return self.download_from(url, file, listed_size, None).map(drop);
        };
        LocalFile::open(&path)?
            .read_from(0, |source| {
                file.set_len(0)
                    .and_then(|()| file.rewind())
                    .and_then(|()| std::io::copy(source, file))
            })
            .map(drop)
    }

    pub(super) fn download_from(
        &self,
        url: &Address,
        file: &mut File,
        listed_size: Option<u64>,
        mut started: Option<Response>,
    ) -> Result<Identity> {
        let io_error =
            |cause: std::io::Error| Error::new(Kind::Io, format!("cannot store {}: {cause}", url));
        let is_too_long = |size: u64| listed_size.is_some_and(|listed| size > listed);
        let mut earlier_validator = None;
        self.retries.run(url, || {
            let had = file.seek(SeekFrom::End(0)).map_err(io_error)?;
            let range = format!("bytes={had}-");
            let headers = [
                (header::ACCEPT_ENCODING, "identity"),
                (header::RANGE, range.as_str()),
            ];
            let response = started.take().map_or_else(
                || self.get(url, &headers[..if had > 0 { 2 } else { 1 }]),
                Ok,
            )?;
            let seen = validator(&response);
            let is_same_upload = earlier_validator
                .replace(seen.clone())
                .is_none_or(|earlier| earlier == seen);
            let resumed =
                total_size(&response, had).filter(|_| response.status() == 206 && is_same_upload);
            if resumed.is_none() {
                file.set_len(0)
                    .and_then(|()| file.rewind())
                    .map_err(io_error)?;
                match response.status().as_u16() {
                    200 => {}
                    _ if had > 0 => {
                        return Err(Fault::Interrupted("the server cannot resume".into()));
                    }
                    _ => return Err(refusal(url, response.status()).into()),
                }
            }
            let expected = resumed.or(response.content_length());
            let mut size = if resumed.is_some() { had } else { 0 };
            let outcome = self.drain(response, |piece| {
                // Some servers call every file text/html, so the bytes must tell.
                if size == 0 && piece.trim_ascii_start().starts_with(b"<") {
                    let message = format!("{} answered with a web page in place of the file", url);
                    return Err(
                        Error::network(message).with_hint("a proxy or the index may want a login")
                    );
                }
                size += piece.len() as u64;
                limits::check(size, limits::FILE_BYTES, "bytes")
                    .map_err(|error| error.context(url))?;
                file.write_all(piece).map_err(io_error)?;
                if is_too_long(size) {
                    Err(Error::network("it is too long"))
                } else {
                    Ok(())
                }
            });
            match outcome {
                _ if is_too_long(size) => Ok(Identity {
                    size,
                    validator: seen,
                }),
                Ok(()) if expected.is_none_or(|expected| expected == size) => Ok(Identity {
                    size,
                    validator: seen,
                }),
                Err(Fault::Fatal(error)) => Err(Fault::Fatal(error)),
                _ if size > had => Err(Fault::Interrupted("the download ended early".into())),
                other => other.and(Err(Fault::transient("the download ended early"))),
            }
        })
    }
}
