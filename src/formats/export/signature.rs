//! Tells stacklock's own exports from anyone else's files.

use super::requirements::FIRST_WORDS;

const SCRIPT_START: &str =
    "#!/bin/sh\n# Installs a stack that stacklock locked. Written by `stacklock export`";

/// Each format names its maker in a fixed place, and has done so in every release. A mere mention does not count.
pub fn is_export(text: &str) -> bool {
    let is_pylock = || {
        text.parse::<toml::Table>()
            .is_ok_and(|file| file.get("created-by") == Some(&"stacklock".into()))
    };
    let is_bill_of_materials = || {
        serde_json::from_str::<serde_json::Value>(text)
            .is_ok_and(|file| file["metadata"]["tools"]["components"][0]["name"] == "stacklock")
    };
    text.starts_with(SCRIPT_START)
        || text.starts_with(FIRST_WORDS)
        || text.starts_with(super::dockerfile::FIRST_WORDS)
        || is_pylock()
        || is_bill_of_materials()
}
