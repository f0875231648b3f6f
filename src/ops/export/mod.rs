//! Turns a lock into something that installs it without stacklock.
//!
//! No text from an index or a wheel can become a command or an extra line: file names and hashes are
//! checked when the lock is read, URLs are percent-encoded, and all else is quoted.

pub mod wheelhouse;

use std::path::Path;

use crate::base::error::{Error, Result};
use crate::base::sync::parallel_map;
use crate::base::{paths, text};
use crate::formats::export::address::encode;
use crate::formats::export::cyclonedx;
use crate::formats::export::script::{Script, Update};
use crate::formats::export::{address, pylock, script};
use crate::formats::lock::{LockedPackage, LockedTarget, Selected};
use crate::formats::manifest::DEFAULT;
use crate::ops::workspace::Workspace;
use crate::sources::files;
use crate::sources::index::Index;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// A POSIX script that builds the environment
    Sh,
    /// requirements.txt with hashes, for pip and uv
    Requirements,
    /// pylock.toml (PEP 751)
    Pylock,
    /// A bill of materials in CycloneDX's JSON
    Cyclonedx,
}

impl Format {
    pub fn of(path: &Path) -> Self {
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("txt") => Self::Requirements,
            Some("toml") => Self::Pylock,
            Some("json") => Self::Cyclonedx,
            _ => Self::Sh,
        }
    }
}

/// What would keep an installer from taking this export as it is.
pub fn cautions(selected: &Selected, format: Format, output: Option<&Path>) -> Vec<String> {
    let mut cautions = Vec::new();
    let refused: Vec<_> =
        selected.lock.packages.iter().filter(|it| !it.pip_objects_to.is_empty()).map(|it| &it.name).collect();
    if !refused.is_empty() && matches!(format, Format::Requirements | Format::Pylock) {
        let (names, flags) = (text::join(refused, ", "), selected.lock.pip_flags().join(" "));
        cautions.push(format!("pip refuses the metadata of {names} unless it is given {flags}; uv takes it as it is"));
    }
    if let Some(name) =
        output.and_then(Path::file_name).map(|name| name.to_string_lossy()).filter(|_| format == Format::Pylock)
    {
        let label = name.trim_end_matches(".toml").trim_start_matches("pylock").trim_matches('.').replace('.', "-");
        let usual = if label.is_empty() { "pylock.toml".to_owned() } else { format!("pylock.{label}.toml") };
        cautions.extend((name != usual).then(|| format!("installers take no pylock named {name}; name it {usual}")));
    }
    cautions
}

/// Whether a file is what `export` would write there now.
pub fn is_current(workspace: &Workspace, selected: &Selected, path: &Path) -> Result<bool> {
    let Some(written) = path.exists().then(|| files::read_text(path)).transpose()? else { return Ok(false) };
    Ok(written == export(workspace, selected, Format::of(path), Some(path), written.contains("--hash="))?)
}

/// Relative paths start beside `output`, except in a list of requirements, where they start at the project.
pub fn export(
    workspace: &Workspace,
    selected: &Selected,
    format: Format,
    output: Option<&Path>,
    has_hashes: bool,
) -> Result<String> {
    let folder = Path::new(".").join(output.and_then(Path::parent).unwrap_or(Path::new("")));
    let destination = &folder.canonicalize().map_err(|cause| Error::io("write to", &folder, cause))?;
    let files = selected.files();
    let root = workspace.root.canonicalize().map_err(|cause| Error::io("open", &workspace.root, cause))?;
    match format {
        Format::Sh => script(workspace, selected, &paths::relative(&root, destination), None),
        Format::Requirements => {
            let mut lines = requirement_lines(workspace, &files, has_hashes)?;
            for package in &selected.lock.packages {
                lines.extend(
                    package
                        .source
                        .as_ref()
                        .and_then(|source| address::requirement(&package.name, source))
                        .map(|line| line + "\n"),
                );
            }
            Ok(header(selected, has_hashes) + &lines)
        }
        Format::Cyclonedx => Ok(cyclonedx::render(selected)),
        Format::Pylock => {
            let addresses = parallel_map(&files, 16, |package| workspace.address(package))?;
            Ok(pylock::render(selected, &addresses, &root, destination))
        }
    }
}

/// `project` leads from the script's folder to the project's.
pub fn script(
    workspace: &Workspace,
    selected: &Selected,
    project: &Path,
    update: Option<Update<'_>>,
) -> Result<String> {
    let mut packages = update.map_or(selected.lock.packages.iter().collect(), |update| update.install.to_vec());
    let build_index = workspace.indexes.named_default()?.filter(|_| packages.iter().any(|package| package.is_built()));
    packages.retain(|package| package.is_file());
    let (requirements, build_index) =
        (requirement_lines(workspace, &packages, true)?, build_index.as_ref().map(index_option).unwrap_or_default());
    let named = workspace
        .manifest
        .index
        .iter()
        .map(|index| (&index.name, &index.url))
        .chain(&workspace.manifest.resolve.mirrors);
    let remote = named
        .filter(|(_, location)| !location.is_path())
        .filter_map(|(name, location)| Some((name, location.address(project).ok()?)));
    let indexes = text::join(remote.map(|(name, url)| format!("{name}={}", encode(&url))), " ");
    Ok(script::render(
        selected,
        &Script { requirements: &requirements, build_index: &build_index, indexes: &indexes, project, update },
    ))
}

fn header(Selected { lock, target }: &Selected, has_hashes: bool) -> String {
    let LockedTarget { python, platform, cuda, .. } = target;
    let mut header = format!("# Written by `stacklock export` for Python {python} on {platform}, CUDA {cuda}.\n");
    header += match (has_hashes, lock.packages.iter().any(|package| package.is_built() && !package.is_file())) {
        (true, false) => "# Install with: pip install --no-deps --require-hashes -r FILE\n",
        (true, true) => "# Install with: uv pip install --no-deps -r FILE. For pip, export with --no-hashes.\n",
        (false, _) => "# Install with: pip install --no-deps -r FILE\n",
    };
    if !lock.pip_flags().is_empty() {
        header += &format!("# pip also needs: {}\n", lock.pip_flags().join(" "));
    }
    let named = |is_wanted: fn(&LockedPackage) -> bool| {
        lock.packages.iter().filter(|it| is_wanted(it)).map(|it| it.name.to_string()).collect()
    };
    for (what, items) in [
        (
            "Built from source, and not against these versions as the install script would",
            &named(LockedPackage::is_built),
        ),
        ("The base image must supply", &named(LockedPackage::is_in_base)),
        ("The host must supply", &target.host_libraries),
        ("Put on LD_LIBRARY_PATH, from site-packages", &target.library_paths),
    ] {
        header.extend(items.iter().map(|item| format!("# {what}: {}\n", text::printable(item).replace('\\', "/"))));
    }
    header
}

/// The default index's files go by name and hash, so that any mirror serves them. Others go by URL,
/// as do renamed wheels, which pip rejects when it finds them by name.
fn requirement_lines(workspace: &Workspace, packages: &[&LockedPackage], has_hashes: bool) -> Result<String> {
    let named = workspace.indexes.named_default()?;
    // Installers cannot read every folder layout that stacklock can.
    let is_by_name = |package: &LockedPackage| {
        package.index == DEFAULT
            && package.installed_version.is_none()
            && named.as_ref().is_none_or(|index| index.address.local_path().is_none())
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
        let hash = if has_hashes { format!(" \\\n    --hash=sha256:{}", package.sha256) } else { String::new() };
        Ok(format!("{}{source}{hash}\n", package.name))
    };
    let option = named.as_ref().filter(|_| packages.iter().any(|package| is_by_name(package))).map(index_option);
    Ok(option.unwrap_or_default() + &parallel_map(packages, 16, line)?.concat())
}

fn index_option(index: &Index) -> String {
    format!("{} {}\n", if index.is_flat { "--no-index\n--find-links" } else { "--index-url" }, encode(&index.address))
}
