//! Values that HTML and JSON pages both have.

use crate::base::error::{Error, Result};

pub(super) fn upload_time(written: &str) -> Option<i64> {
    written
        .parse::<jiff::Timestamp>()
        .ok()
        .map(jiff::Timestamp::as_microsecond)
}

pub(super) fn check_api_version(version: &str) -> Result<()> {
    match version
        .split('.')
        .next()
        .and_then(|major| major.parse::<u32>().ok())
    {
        Some(2..) => Err(Error::input(format!(
            "it speaks version {version} of the index API, and stacklock knows 1"
        ))
        .with_hint("upgrade stacklock")),
        _ => Ok(()),
    }
}
