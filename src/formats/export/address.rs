//! Addresses that stay one word in any export.

use crate::base::pep::PackageName;
use crate::formats::lock::LockedPackage;
use crate::model::address::Address;
use crate::model::source::{PackageSource, Subdirectory};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

/// What a requirements file would read as a separator, an option, a comment or a variable.
const UNSAFE_IN_REQUIREMENTS: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'\'')
    .add(b'#')
    .add(b'$')
    .add(b';')
    .add(b'\\')
    .add(b'`')
    .add(b'{')
    .add(b'}');

pub fn encode(address: &Address) -> String {
    let mut url = address.expose().clone();
    url.set_fragment(None);
    utf8_percent_encode(url.as_str(), UNSAFE_IN_REQUIREMENTS).to_string()
}

/// What follows a package's name to ask for its locked version. `==1.0` also matches `1.0+cu128`, which uv would prefer.
pub fn exact_version(package: &LockedPackage) -> String {
    let is_spelled_as_locked = package.filename.contains(&format!("-{}-", package.version));
    let operator = if !package.version.is_local() && is_spelled_as_locked {
        "==="
    } else {
        "=="
    };
    format!("{operator}{}", package.version)
}

/// What follows the address of a source archive in a requirements file.
pub fn archive_ending(sha256: &str, subdirectory: Option<&Subdirectory>) -> String {
    let folder = subdirectory
        .map(|folder| format!("#subdirectory={folder}"))
        .unwrap_or_default();
    format!("{folder} --hash=sha256:{sha256}")
}

/// The line of a requirements file that installs a commit or a folder.
pub fn requirement(name: &PackageName, source: &PackageSource) -> Option<String> {
    match source {
        PackageSource::Git {
            git,
            commit,
            subdirectory,
        } => {
            let commit = utf8_percent_encode(commit.as_str(), UNSAFE_IN_REQUIREMENTS);
            let address = format!(
                "git+{}@{commit}",
                encode(&Address::new(git.url().clone())).trim_end_matches('/')
            );
            let folder = |lead| {
                subdirectory
                    .as_ref()
                    .map(|folder| format!("{lead}subdirectory={folder}"))
                    .unwrap_or_default()
            };
            // Older releases of pip take no address without a host after an `@`.
            Some(match git.url().has_host() {
                true => format!("{name} @ {address}{}", folder('#')),
                false => format!("{address}#egg={name}{}", folder('&')),
            })
        }
        PackageSource::Folder { path, editable } => {
            let path = path.to_string();
            let path = utf8_percent_encode(&path, UNSAFE_IN_REQUIREMENTS).to_string();
            // Only an address can be escaped.
            let start = if path.contains('%') {
                "file:"
            } else if path.starts_with(['.', '/']) {
                ""
            } else {
                "./"
            };
            Some(format!(
                "{}{start}{path}",
                if *editable { "-e " } else { "" }
            ))
        }
        PackageSource::Archive { .. } | PackageSource::Base { .. } => None,
    }
}
