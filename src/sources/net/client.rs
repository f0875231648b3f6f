//! One GET: redirects, credentials, status codes and accounting.

use std::io::Read;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use reqwest::StatusCode;
use reqwest::blocking::Response;
use reqwest::header::{self, HeaderName};

use super::auth::Keyring;
use super::connection::{Connection, root_cause};
use super::range_cache;
use super::retry::{Fault, Retries};
use crate::base::error::{Error, Kind, Result};
use crate::model::address::{Address, Credentials};

const MOST_REDIRECTS: usize = 10;
/// One of dozens of transfers on a slow line still gets more than this.
const SLOWEST_BYTES_PER_SECOND: f64 = 1000.0;

/// Running totals, for statistics and progress bars.
#[derive(Default)]
pub struct Traffic {
    pub bytes: AtomicU64,
    pub requests: AtomicU64,
}

pub struct Client {
    /// Built on first use: loading certificates would dominate an offline run.
    /// The second checks no certificate.
    http: [OnceLock<Result<reqwest::blocking::Client>>; 2],
    connection: Connection,
    keyring: Keyring,
    timeout: Duration,
    cancelled: AtomicBool,
    pub(super) retries: Retries,
    pub(super) shelves: range_cache::Storage,
    pub offline: bool,
    pub traffic: Arc<Traffic>,
}

impl Client {
    pub fn new(offline: bool, connection: Connection) -> Result<Self> {
        let seconds = |name, default| setting(name, default).map(Duration::from_secs_f64);
        let retries = Retries {
            count: setting("STACKLOCK_HTTP_RETRIES", 5.0)? as u32,
            first_wait: seconds("STACKLOCK_HTTP_BACKOFF", 0.1)?,
        };
        Ok(Self {
            http: Default::default(),
            connection,
            keyring: Keyring::default(),
            timeout: seconds("STACKLOCK_HTTP_TIMEOUT", 30.0)?,
            cancelled: AtomicBool::new(false),
            retries,
            shelves: range_cache::Storage::default(),
            offline,
            traffic: Arc::default(),
        })
    }

    /// A client for something optional: it gives up soon, and counts into the same totals.
    pub fn impatient(&self) -> Result<Self> {
        Ok(Self {
            timeout: self.timeout.min(Duration::from_secs(5)),
            retries: Retries {
                count: 0,
                ..self.retries
            },
            traffic: self.traffic.clone(),
            ..Self::new(self.offline, self.connection.clone())?
        })
    }

    pub fn add_credentials(&self, url: &Address, credentials: Credentials) {
        self.keyring.add(url.expose(), credentials);
    }

    /// The login that a request to `url` would carry.
    pub fn credentials_for(&self, url: &Address) -> Option<Credentials> {
        self.keyring.for_url(url.expose())
    }

    /// Makes prefetches that nobody waits for any more end early.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Sends a GET and follows redirects. Statuses that may pass (429, 5xx) are faults; all others are returned.
    pub(super) fn get(
        &self,
        url: &Address,
        headers: &[(HeaderName, &str)],
    ) -> Result<Response, Fault> {
        if self.offline {
            let message = format!("{} is not in the cache", url);
            return Err(Error::network(message)
                .with_hint("run the command once without --offline")
                .into());
        }

        let mut current = url.expose().clone();
        for _ in 0..=MOST_REDIRECTS {
            self.check_cancelled()?;
            let is_unverified = self.connection.is_unverified(&current);
            let http = self.http[usize::from(is_unverified)]
                .get_or_init(|| self.connection.build(self.timeout, is_unverified))
                .clone()?;
            let mut request = headers
                .iter()
                .fold(http.get(current.clone()), |request, (name, value)| {
                    request.header(name, *value)
                });
            let is_downgrade = url.expose().scheme() == "https" && current.scheme() != "https";
            if let Some(credentials) = self.keyring.for_url(&current).filter(|_| !is_downgrade) {
                request = request.basic_auth(credentials.user, credentials.password);
            }
            self.traffic.requests.fetch_add(1, Relaxed);
            let response =
                request
                    .send()
                    .map_err(|cause| match root_cause(&cause.without_url()) {
                        cause if cause.contains("invalid peer certificate") => {
                            Error::network(format!("cannot fetch {}: {cause}", url))
                                .with_hint(self.connection.hint_on_certificates())
                                .into()
                        }
                        cause => Fault::transient(cause),
                    })?;
            let status = response.status();
            if status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED
                || matches!(status.as_u16(), 408 | 429)
            {
                return Err(Fault::Transient {
                    cause: format!("the server answered {status}"),
                    retry_after: retry_after(&response),
                });
            }
            let Some(location) =
                header_text(&response, header::LOCATION).filter(|_| status.is_redirection())
            else {
                return Ok(response);
            };
            let next = current
                .join(&location)
                .ok()
                .filter(|next| matches!(next.scheme(), "http" | "https"));
            current = next.ok_or_else(|| {
                Error::network(format!("{} redirects to an address that is not HTTP", url))
            })?;
        }
        Err(Error::network(format!(
            "{} redirects in a loop, or over {MOST_REDIRECTS} times",
            url
        ))
        .with_hint("check the address and its credentials")
        .into())
    }

    /// Passes the body to `sink` piece by piece.
    pub(super) fn drain(
        &self,
        mut response: Response,
        mut sink: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<(), Fault> {
        let mut buffer = vec![
            0;
            response
                .content_length()
                .unwrap_or(u64::MAX)
                .clamp(1024, 1 << 17) as usize
        ];
        let (mut deadline, url) = (
            Instant::now() + 2 * self.timeout,
            Address::new(response.url().clone()),
        );
        loop {
            self.check_cancelled()?;
            if Instant::now() > deadline {
                let error = Error::network(format!("{url} is sent too slowly to ever arrive"));
                return Err(error
                    .with_hint("check the network and any proxy, or raise STACKLOCK_HTTP_TIMEOUT")
                    .into());
            }
            let read = response
                .read(&mut buffer)
                .map_err(|cause| Fault::transient(root_cause(&cause)))?;
            if read == 0 {
                return Ok(());
            }
            self.traffic.bytes.fetch_add(read as u64, Relaxed);
            deadline += Duration::from_secs_f64(read as f64 / SLOWEST_BYTES_PER_SECOND);
            sink(&buffer[..read])?;
        }
    }

    fn check_cancelled(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) {
            Err(Error::network("the request was cancelled"))
        } else {
            Ok(())
        }
    }
}

pub(super) fn header_text(response: &Response, name: HeaderName) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.to_owned())
}

pub(super) fn refusal(url: &Address, status: StatusCode) -> Error {
    let message = format!("{} answered {status}", url);
    match status.as_u16() {
        404 | 410 => Error::new(Kind::Gone, message),
        401 | 403 => Error::network(message).with_hint(
            "give credentials in STACKLOCK_INDEX_<NAME>_USERNAME and _PASSWORD, in the index's URL, or in ~/.netrc",
        ),
        _ => Error::network(message),
    }
}

fn retry_after(response: &Response) -> Option<Duration> {
    let value = header_text(response, header::RETRY_AFTER)?;
    value
        .trim()
        .parse()
        .map(Duration::from_secs)
        .ok()
        .or_else(|| {
            let when = jiff::fmt::rfc2822::parse(&value).ok()?.timestamp();
            when.duration_since(jiff::Timestamp::now()).try_into().ok()
        })
}

fn setting(name: &str, default: f64) -> Result<f64> {
    let Ok(value) = std::env::var(name) else {
        return Ok(default);
    };
    let number = value
        .trim()
        .parse()
        .ok()
        .filter(|number| (0.0..1e6).contains(number));
    number.ok_or_else(|| {
        Error::input(format!("{name} is `{value}`, not a number"))
            .with_hint(format!("its default is {default}"))
    })
}
