//! SARIF 2.1.0, which code hosts and editors show on the lines that it names.

use std::collections::BTreeSet;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use super::results::{Entry, location};
use crate::model::finding::Severity;

const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

/// `lock_path` starts at the project, and `lock` is that file's text.
pub fn render(entries: &[Entry], lock_path: &Path, lock: &str) -> Value {
    let kinds = BTreeSet::from_iter(entries.iter().map(|it| &it.kind));
    let rules = kinds
        .iter()
        .map(|kind| json!({ "id": kind, "shortDescription": { "text": kind.replace('-', " ") } }));
    let results = entries.iter().map(|entry| {
        let (file, line) = location(entry, lock_path, lock);
        let uri = percent_encode(file.as_os_str().as_encoded_bytes(), ESCAPED_IN_PATHS).to_string();
        json!({
            "ruleId": entry.kind,
            "level": if entry.severity == Severity::Failure { "error" } else { "warning" },
            // A viewer takes square brackets for a link.
            "message": { "text": entry.message.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]") },
            "locations": [{ "physicalLocation": {
                "artifactLocation": { "uri": uri, "uriBaseId": "%SRCROOT%" },
                "region": { "startLine": line },
            }}],
            "partialFingerprints": { "stacklock/v1": entry.fingerprint },
        })
    });
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "stacklock", "version": env!("CARGO_PKG_VERSION"), "rules": Vec::from_iter(rules) } },
            "results": Vec::from_iter(results),
        }],
    })
}
