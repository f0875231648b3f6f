//! Reads the formats of earlier releases into today's. Nothing else knows of them.

use serde::Deserialize;

use super::checksum;
use super::types::{FORMAT_VERSION, Lock};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::model::finding::{Finding, Party, Problem, Severity};
use crate::model::index_file::EXTRA_PREFIX;

/// What format 1 has in place of findings: sentences such as "torch 2.9.1: ...".
#[derive(Deserialize)]
struct Sentences {
    #[serde(default)]
    warnings: Vec<String>,
    #[serde(default)]
    unproven: Vec<String>,
}

/// Formats 1 and 2 have one checksum, of all other values.
pub fn is_whole(values: &serde_json::Value) -> bool {
    values["checksum"] == checksum::of_all_but_checksum(values)
}

/// `lock` has those of the file's `values` that today's format has too.
pub fn migrate(mut lock: Lock, values: &serde_json::Value) -> Result<Lock> {
    for (at, target) in lock.targets.iter_mut().enumerate() {
        let sentences = Sentences::deserialize(&values["target"][at])
            .map_err(|cause| Error::input(cause.to_string()))?;
        for (severity, sentences) in [
            (Severity::Warning, sentences.warnings),
            (Severity::Unproven, sentences.unproven),
        ] {
            for sentence in sentences {
                target.findings.push(as_finding(severity, &sentence)?);
            }
        }
    }
    // Format 2 named an index of the installer's settings by its address, token and all.
    for package in &mut lock.packages {
        if let Some((host, _)) = package
            .index
            .strip_prefix(EXTRA_PREFIX)
            .and_then(|address| address.split_once('/'))
        {
            package.index = format!("{EXTRA_PREFIX}{host}");
        }
    }
    lock.version = FORMAT_VERSION;
    lock.with_inferred_marked().seal()
}

fn as_finding(severity: Severity, line: &str) -> Result<Finding> {
    let (package, sentence) = split_off_package(line)
        .ok_or_else(|| Error::input(format!("`{}` names no package", text::printable(line))))?;
    Ok(Finding::new(
        severity,
        package,
        "",
        Problem::Recorded {
            sentence: sentence.to_owned(),
        },
    ))
}

fn split_off_package(line: &str) -> Option<(Party, &str)> {
    let (package, sentence) = line.split_once(": ")?;
    let (name, version) = package.split_once(' ').unwrap_or((package, "0"));
    Some((
        Party {
            name: name.parse().ok()?,
            version: version.parse().ok()?,
        },
        sentence,
    ))
}
