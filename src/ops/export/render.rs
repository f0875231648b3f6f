//! The text of each export.

use std::path::Path;

use super::supply::{self, Supply};
use crate::base::error::{Error, Result};
use crate::base::sync::parallel_map;
use crate::base::{paths, text};
use crate::formats::export::address::{self, encode};
use crate::formats::export::plan::InstallPlan;
use crate::formats::export::script::{self, Script, ScriptIndex};
use crate::formats::export::{self as exports, cyclonedx, dockerfile, pylock};
use crate::formats::lock::{LockedPackage, Selected};
use crate::model::source::PackageSource;
use crate::ops::workspace::Workspace;
use crate::report;
use crate::sources::files;
use crate::sources::index::Index;
use crate::sources::output::Output;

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
    /// A Dockerfile that builds an image with the environment
    Dockerfile,
}

impl Format {
    pub fn of(path: &Path) -> Self {
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("txt") => Self::Requirements,
            Some("toml") => Self::Pylock,
            Some("json") => Self::Cyclonedx,
            _ if is_named_for_an_image(path) => Self::Dockerfile,
            _ => Self::Sh,
        }
    }
}

/// `Dockerfile`, `Dockerfile.gpu`, `gpu.Dockerfile` or `Containerfile`.
fn is_named_for_an_image(path: &Path) -> bool {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let mut parts = name.split('.');
    !name.ends_with(".sh") && parts.any(|part| ["dockerfile", "containerfile"].contains(&part))
}

pub struct Export {
    pub text: String,
    /// What the user should know before installing it.
    pub remarks: Vec<String>,
}

/// Whether a file is what `export` would write there now.
pub fn is_current(workspace: &Workspace, selected: &Selected, path: &Path) -> Result<bool> {
    if !path.exists() {
        return Ok(false);
    }
    let written = files::read_text(path)?;
    Ok(written
        == export(
            workspace,
            selected,
            Format::of(path),
            Some(path),
            written.contains("--hash="),
        )?
        .text)
}

pub fn write(workspace: &Workspace, path: &Path, text: &str, force: bool) -> Result<()> {
    let is_ours = |old: &Path| files::read_text(old).is_ok_and(|old| exports::is_export(&old));
    Output {
        inputs: &workspace.inputs(),
        is_ours: &is_ours,
        force,
    }
    .write(path, text.as_bytes())
}

/// Relative paths start beside `output`, except in a list of requirements, where they start at the project.
pub fn export(
    workspace: &Workspace,
    selected: &Selected,
    format: Format,
    output: Option<&Path>,
    has_hashes: bool,
) -> Result<Export> {
    let folder = Path::new(".").join(output.and_then(Path::parent).unwrap_or(Path::new("")));
    let destination = &folder
        .canonicalize()
        .map_err(|cause| Error::io("write to", &folder, cause))?;
    let root = workspace
        .root
        .canonicalize()
        .map_err(|cause| Error::io("open", &workspace.root, cause))?;
    let mut remarks = Vec::new();
    if matches!(format, Format::Requirements | Format::Pylock) {
        remarks.extend(report::export::pip_objections(&selected.lock));
    }
    let text = match format {
        Format::Cyclonedx => cyclonedx::render(selected),
        Format::Pylock => {
            remarks.extend(output.and_then(report::export::unusual_pylock_name));
            pylock_text(workspace, selected, &root, destination)?
        }
        Format::Sh | Format::Requirements | Format::Dockerfile => {
            let downloads = Downloads::of(workspace, selected)?;
            remarks.extend(
                downloads
                    .settings_needed()
                    .iter()
                    .map(|need| format!("note: {need}")),
            );
            match format {
                Format::Sh => downloads.script(&paths::relative(&root, destination))?,
                Format::Dockerfile => {
                    let script = downloads.script(Path::new("."))?;
                    let file = dockerfile::render(&InstallPlan::of(selected), &script)?;
                    let has_ignore_file = root.join(".dockerignore").is_file();
                    remarks.extend(report::export::about_image(&file.unmet, has_ignore_file));
                    file.text
                }
                _ => downloads.requirements_file(has_hashes),
            }
        }
    };
    if text.contains(" @ file://") {
        remarks.push(report::export::LOCAL_FILES.to_owned());
    }
    Ok(Export { text, remarks })
}

/// This format has no way to name a file but by its address.
fn pylock_text(
    workspace: &Workspace,
    selected: &Selected,
    root: &Path,
    destination: &Path,
) -> Result<String> {
    let packages = selected.downloads();
    let addresses = parallel_map(&packages, 16, |package| {
        let address = workspace.address(package)?;
        if supply::is_private(workspace, package, &address)? {
            return Err(Error::input(format!("a pylock would have to hold {address} in full, and that may have a token in it"))
                .with_hint("export a script or a requirements.txt; or, if the address is no secret, name its index in the manifest"));
        }
        Ok(address)
    })?;
    Ok(pylock::render(selected, &addresses, root, destination))
}

/// The files of a selection, each with the way that an installer is led to it.
struct Downloads<'a> {
    workspace: &'a Workspace,
    selected: &'a Selected,
    files: Vec<(&'a LockedPackage, Supply)>,
    /// Absent if the installer's own setting is to count.
    default_index: Option<Index>,
    /// Whether the command line or the manifest names one, even if it cannot be written.
    is_default_named: bool,
}

impl<'a> Downloads<'a> {
    fn of(workspace: &'a Workspace, selected: &'a Selected) -> Result<Self> {
        let packages = selected.downloads();
        let supplies = parallel_map(&packages, 16, |package| supply::supply(workspace, package))?;
        Ok(Self {
            workspace,
            selected,
            files: packages.into_iter().zip(supplies).collect(),
            default_index: supply::public_default(workspace)?,
            is_default_named: workspace.indexes.named_default()?.is_some(),
        })
    }

    fn requirements_file(&self, has_hashes: bool) -> String {
        let mut text =
            exports::requirements::header(self.selected, has_hashes, &self.settings_needed());
        text += &self.index_option_if(self.uses_default_index());
        for (package, supply) in &self.files {
            text += &self.line(package, supply, has_hashes);
            text.push('\n');
        }
        for package in &self.selected.lock.packages {
            if let Some(line) = package
                .source
                .as_ref()
                .and_then(|source| address::requirement(&package.name, source))
            {
                text += &line;
                text.push('\n');
            }
        }
        text
    }

    /// `project` leads from the script's folder to the project's.
    fn script(&self, project: &Path) -> Result<String> {
        let plan = InstallPlan::of(self.selected);
        let mut requirements = self.index_option_if(self.uses_default_index());
        let mut archives = Vec::new();
        for (package, supply) in &self.files {
            let line = self.line(package, supply, true);
            if package.is_file() {
                requirements += &format!("{line}\n");
            } else {
                archives.push((*package, line));
            }
        }
        let from_other_indexes = self.on_other_indexes();
        let script = Script {
            requirements: &requirements,
            archives: &archives,
            build_index: &self.index_option_if(!plan.builds.is_empty()),
            indexes: &self.manifests_indexes(&from_other_indexes)?,
            from_other_indexes: &from_other_indexes,
            variables: &self.variables(),
            project,
        };
        Ok(script::render(&plan, &script))
    }

    fn line(&self, package: &LockedPackage, supply: &Supply, has_hashes: bool) -> String {
        let place = match supply {
            Supply::Address(address) => format!(" @ {}", encode(address)),
            Supply::Variable(name) => format!(" @ ${{{name}}}"),
            // Only other indexes than PyPI have labelled builds.
            Supply::DefaultIndex if !self.is_default_named => format!("=={}", package.version),
            Supply::DefaultIndex | Supply::OtherIndex => address::exact_version(package),
        };
        match &package.source {
            Some(PackageSource::Archive {
                sha256,
                subdirectory,
                ..
            }) => {
                let ending = address::archive_ending(sha256, subdirectory.as_ref());
                let ending = if has_hashes {
                    &ending
                } else {
                    ending.split(' ').next().unwrap_or_default()
                };
                format!("{}{place}{ending}", package.name)
            }
            _ if has_hashes => format!(
                "{}{place} \\\n    --hash=sha256:{}",
                package.name, package.sha256
            ),
            _ => format!("{}{place}", package.name),
        }
    }

    fn uses_default_index(&self) -> bool {
        self.files
            .iter()
            .any(|(_, supply)| matches!(supply, Supply::DefaultIndex))
    }

    fn on_other_indexes(&self) -> Vec<&'a LockedPackage> {
        self.files
            .iter()
            .filter(|(_, supply)| matches!(supply, Supply::OtherIndex))
            .map(|(package, _)| *package)
            .collect()
    }

    /// Each variable, with the file that it must lead to.
    fn variables(&self) -> Vec<(String, String)> {
        let mut variables = Vec::new();
        for (package, supply) in &self.files {
            if let Supply::Variable(name) = supply {
                variables.push((name.clone(), package.file_name()));
            }
        }
        variables
    }

    /// What has to be set where the export is installed, since it does not hold those addresses.
    fn settings_needed(&self) -> Vec<String> {
        let is_default_withheld = self.is_default_named && self.default_index.is_none();
        report::export::settings_needed(
            is_default_withheld,
            &self.on_other_indexes(),
            &self.variables(),
        )
    }

    fn index_option_if(&self, is_needed: bool) -> String {
        match &self.default_index {
            Some(index) if is_needed && index.is_flat => {
                format!("--no-index\n--find-links {}\n", encode(&index.address))
            }
            Some(index) if is_needed => format!("--index-url {}\n", encode(&index.address)),
            _ => String::new(),
        }
    }

    fn manifests_indexes(&self, by_name: &[&LockedPackage]) -> Result<Vec<ScriptIndex>> {
        let manifest = &self.workspace.manifest;
        let indexes = manifest
            .index
            .iter()
            .map(|index| (&index.name, &index.url, index.flat));
        let mirrors = manifest
            .resolve
            .mirrors
            .iter()
            .map(|(name, location)| (name, location, false));
        let mut found = Vec::new();
        for (name, location, is_flat) in indexes.chain(mirrors) {
            found.push(ScriptIndex {
                name: name.to_string(),
                // A folder needs no login, and its files go by address.
                address: if location.is_path() {
                    String::new()
                } else {
                    text::printable(&location.with_final_slash()).into_owned()
                },
                is_flat,
                is_searched: by_name.iter().any(|package| package.index == name.as_str()),
            });
        }
        Ok(found)
    }
}
