//! Turns a lock into something that installs it without stacklock.
//!
//! No text from an index or a wheel can become a command or an extra line: file names and hashes are
//! checked when the lock is read, URLs are percent-encoded, and all else is quoted.

pub mod wheelhouse;

use std::path::Path;

use crate::base::error::Result;
use crate::base::paths::local_path;
use crate::base::sync::parallel_map;
use crate::base::text;
use crate::formats::export::address::encode;
use crate::formats::export::{pylock, script};
use crate::formats::lock::{Lock, LockedPackage, LockedTarget};
use crate::formats::manifest::DEFAULT;
use crate::ops::workspace::Workspace;
use crate::sources::index::Index;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// A POSIX script that builds the environment
    Sh,
    /// requirements.txt with hashes, for pip and uv
    Requirements,
    /// pylock.toml (PEP 751)
    Pylock,
}

/// Relative paths in a pylock start at `destination`.
pub fn export(
    workspace: &Workspace,
    lock: &Lock,
    target: &LockedTarget,
    format: Format,
    destination: &Path,
) -> Result<String> {
    let packages = lock.packages_for(target);
    match format {
        Format::Sh => {
            let build_index =
                workspace.indexes.named_default()?.filter(|_| packages.iter().any(|package| !package.is_wheel()));
            Ok(script::render(
                lock,
                target,
                &requirement_lines(workspace, &packages)?,
                &build_index.as_ref().map(index_option).unwrap_or_default(),
            ))
        }
        Format::Requirements => {
            let LockedTarget { python, platform, cuda, .. } = target;
            let mut header = format!(
                "# Written by `stacklock export` for Python {python} on {platform}, CUDA {cuda}.\n# Install with: pip install --no-deps --require-hashes -r FILE\n"
            );
            let sources =
                packages.iter().filter(|package| !package.is_wheel()).map(|package| package.name.to_string()).collect();
            for (what, items) in [
                ("Built from source, and not against these versions as the install script would", &sources),
                ("The host must supply", &target.host_libraries),
                ("Put on LD_LIBRARY_PATH, from site-packages", &target.library_paths),
            ] {
                header.extend(
                    items.iter().map(|item| format!("# {what}: {}\n", text::printable(item).replace('\\', "/"))),
                );
            }
            Ok(header + &requirement_lines(workspace, &packages)?)
        }
        Format::Pylock => Ok(pylock::render(
            target,
            &packages,
            &parallel_map(&packages, 16, |package| workspace.address(package))?,
            destination,
        )),
    }
}

/// The default index's files go by name and hash, so that any mirror serves them. Others go by URL,
/// as do renamed wheels, which pip rejects when it finds them by name.
fn requirement_lines(workspace: &Workspace, packages: &[&LockedPackage]) -> Result<String> {
    let named = workspace.indexes.named_default()?;
    // Installers cannot read every folder layout that stacklock can.
    let is_by_name = |package: &LockedPackage| {
        package.index == DEFAULT
            && package.installed_version.is_none()
            && named.as_ref().is_none_or(|index| local_path(&index.url).is_none())
    };
    let line = |package: &&LockedPackage| {
        let source = if is_by_name(package) {
            // `==1.0` also matches `1.0+cu128`, which uv would then prefer. Only other indexes than PyPI have those.
            let is_ambiguous = named.is_some()
                && !package.version.is_local()
                && package.filename.contains(&format!("-{}-", package.version));
            format!("{}{}", if is_ambiguous { "===" } else { "==" }, package.version)
        } else {
            format!(" @ {}", encode(&workspace.address(package)?))
        };
        Ok(format!("{}{source} \\\n    --hash=sha256:{}\n", package.name, package.sha256))
    };
    let option = named.as_ref().filter(|_| packages.iter().any(|package| is_by_name(package))).map(index_option);
    Ok(option.unwrap_or_default() + &parallel_map(packages, 16, line)?.concat())
}

fn index_option(index: &Index) -> String {
    format!("{} {}\n", if index.is_flat { "--no-index\n--find-links" } else { "--index-url" }, encode(&index.url))
}
