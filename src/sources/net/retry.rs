//! Which faults are worth another try, and when.

use std::time::Duration;

use crate::base::error::{Error, Result};
use crate::model::address::Address;

const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub(super) enum Fault {
    Transient {
        cause: String,
        retry_after: Option<Duration>,
    },
    /// A transient fault after new bytes arrived. The next try resumes, so it uses up no retry.
    Interrupted(String),
    Fatal(Error),
}

impl Fault {
    pub fn transient(cause: impl Into<String>) -> Self {
        Self::Transient {
            cause: cause.into(),
            retry_after: None,
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Retries {
    pub count: u32,
    pub first_wait: Duration,
}

impl Retries {
    pub fn run<T>(self, url: &Address, mut attempt: impl FnMut() -> Result<T, Fault>) -> Result<T> {
        const MOST_RESUMES: u32 = 200;
        let (mut failures, mut resumes) = (0, 0);
        loop {
            let (cause, retry_after) = match attempt() {
                Ok(value) => return Ok(value),
                Err(Fault::Fatal(error)) => return Err(error),
                Err(Fault::Interrupted(_)) if resumes < MOST_RESUMES => {
                    resumes += 1;
                    continue;
                }
                Err(Fault::Interrupted(cause)) => (cause, None),
                Err(Fault::Transient { cause, retry_after }) => (cause, retry_after),
            };
            let is_too_long = retry_after.is_some_and(|wait| wait > LONGEST_WAIT);
            if failures >= self.count || is_too_long {
                let cause = if is_too_long {
                    format!("{cause}, and asks for a wait of over {LONGEST_WAIT:?}")
                } else {
                    cause
                };
                let message = format!(
                    "cannot fetch {url}: {cause} ({})",
                    crate::base::text::count(failures as usize + 1, "try")
                );
                return Err(Error::network(message).with_hint(
                    "check the address, the network and any proxy, then run the command again",
                ));
            }
            // Requests that failed together must not all come back together.
            let backoff = (self.first_wait * 2u32.pow(failures.min(10))).min(LONGEST_WAIT);
            std::thread::sleep(
                retry_after.unwrap_or(backoff / 2) + backoff.mul_f64(fastrand::f64()),
            );
            failures += 1;
        }
    }
}
