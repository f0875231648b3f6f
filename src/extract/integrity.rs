//! Whether an archive is whole, by the checksums inside it.

use std::sync::Arc;

use super::sdist;
use super::wheel::Wheel;
use crate::base::error::{Error, Kind, Result};
use crate::base::read_at::ReadAt;

/// Damage is never `Malformed` here, since it may have happened on the way.
pub fn check_archive(source: Arc<dyn ReadAt>, filename: &str) -> Result<()> {
    let checked = match filename.ends_with(".tar.gz") {
        true => sdist::check_trailer(&*source),
        false => Wheel::open(source, None).and_then(|archive| archive.check_members()),
    };
    checked.map_err(|error| match error.is(Kind::Malformed) {
        true => Error::network(error.to_string())
            .with_hint("the download was cut or damaged; run the command again"),
        false => error,
    })
}
