//! How much the cache holds.

use crate::base::text;
use crate::sources::cache::Usage;

pub fn held(usage: &Usage) -> String {
    format!(
        "{} in {}",
        text::size(usage.bytes),
        text::count(usage.files as usize, "file")
    )
}

pub fn removed(usage: &Usage) -> String {
    format!("Removed {}", held(usage))
}
