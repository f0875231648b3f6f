//! A distribution's list of its files.

use base64::Engine;

use crate::model::facts::is_library_name;

pub struct RecordEntry {
    pub path: String,
    pub sha256: Option<String>,
    pub size: Option<u64>,
}

pub fn parse(record: &str) -> Vec<RecordEntry> {
    let entry = |(path, hash, size): (String, String, String)| {
        let digest = hash.strip_prefix("sha256=").and_then(|digest| {
            base64::engine::general_purpose::URL_SAFE_NO_PAD
                .decode(digest)
                .ok()
        });
        RecordEntry {
            path,
            sha256: digest.map(hex::encode),
            size: size.parse().ok(),
        }
    };
    let rows = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .from_reader(record.as_bytes());
    // Bytecode comes and goes, and scripts are rewritten on install.
    rows.into_deserialize()
        .flatten()
        .map(entry)
        .filter(|entry| {
            !entry.path.ends_with(".pyc")
                && (!entry.path.starts_with(['.', '/']) || is_library_name(&entry.path))
        })
        .collect()
}

impl RecordEntry {
    pub fn unmeasured(path: String) -> Self {
        Self {
            path,
            sha256: None,
            size: None,
        }
    }
}
