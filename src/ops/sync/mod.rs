//! Makes an environment match a lock, by changing only what differs. The install script does the work.

mod compare;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

pub use compare::Comparison;
use serde::{Deserialize, Serialize};

use super::export;
use super::workspace::Workspace;
use crate::base::error::{Error, Result};
use crate::base::pep::{PackageName, Version};
use crate::formats::export::script::Update;
use crate::formats::export::sources::needed_by;
use crate::formats::lock::{LockedPackage, Selected};
use crate::model::knowledge::projects;
use crate::model::source::PackageSource;
use crate::sources::installed::{Distribution, Environment};
use crate::sources::{files, folder, installer};

const STAMP: &str = "share/stacklock.json";
const BASE_HOOK: &str = "_stacklock_base.pth";

/// What the last sync did, of which the installed files do not tell everything.
#[derive(Default, Serialize, Deserialize)]
struct Stamp {
    selection: String,
    builds: BTreeMap<PackageName, String>,
}

pub struct Plan<'a> {
    selected: &'a Selected,
    folder: PathBuf,
    /// Whether the environment is to be made anew, because there is none or it cannot serve.
    pub is_new: bool,
    pub install: Vec<&'a LockedPackage>,
    pub remove: Vec<(PackageName, Version)>,
    /// Whether the last sync was of this very selection, and ended well.
    is_confirmed: bool,
}

/// Which of the installed packages that the selection does not have are to go.
pub enum Removal {
    All,
    Only(BTreeSet<PackageName>),
}

impl Default for Removal {
    fn default() -> Self {
        Self::Only(BTreeSet::new())
    }
}

pub fn plan<'a>(root: &Path, selected: &'a Selected, folder: &Path, removal: &Removal) -> Result<Plan<'a>> {
    let own = || selected.lock.packages.iter().filter(|package| !package.is_in_base());
    let mut plan = Plan {
        selected,
        folder: folder.to_owned(),
        is_new: true,
        install: own().collect(),
        remove: Vec::new(),
        is_confirmed: false,
    };
    if !folder.join("pyvenv.cfg").is_file() {
        return Ok(plan);
    }
    let environment = Environment::open(folder, Vec::new())?;
    let comparison = Comparison {
        environment: &environment,
        selected,
        root,
        accepts_project: !selected.lock.inputs.derived.from_pyproject,
    };
    let named = |installed: &Distribution| (installed.metadata.name.clone(), installed.metadata.version.clone());
    let mut removed: Vec<&Distribution> = comparison.strangers().filter(|installed| installed.is_own()).collect();
    plan.is_new = comparison.has_other_python()
        || !folder.join("bin/python").exists()
        || has_moved(folder)
        || environment.site_packages.join(BASE_HOOK).exists() != selected.has_base();
    if let Removal::Only(names) = removal {
        removed.retain(|installed| plan.is_new || names.contains(&installed.metadata.name));
    }
    // A copy in the environment would hide the base image's.
    let in_base = selected.lock.packages.iter().filter(|package| package.is_in_base());
    removed.extend(in_base.flat_map(|package| comparison.copies(package)).filter(|installed| installed.is_own()));
    plan.remove = removed.iter().copied().map(named).collect();
    if plan.is_new {
        return Ok(plan);
    }
    let stamp: Stamp = std::fs::read(folder.join(STAMP))
        .ok()
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .unwrap_or_default();
    let mut lost = BTreeSet::new();
    for installed in removed {
        lost.extend(installed.record()?.into_iter().map(|entry| entry.path));
    }
    // Removing one of two packages that share a path takes the other's file along.
    let loses_files = |installed: &Distribution| {
        !lost.is_empty() && installed.record().is_ok_and(|own| own.iter().any(|entry| lost.contains(&entry.path)))
    };
    let differs = |package: &&LockedPackage| {
        !comparison.faults(package).is_empty()
            || comparison.copies(package).any(|installed| !installed.is_own() || loses_files(installed))
            || stamp.builds.get(&package.name).is_some_and(|known| *known != build_of(root, selected, package))
    };
    plan.install = own().filter(differs).collect();
    let mut in_base = selected.lock.packages.iter().filter(|package| package.is_in_base());
    plan.is_confirmed =
        stamp.selection == selection(selected) && in_base.all(|package| comparison.faults(package).is_empty());
    Ok(plan)
}

/// Its programs then start an interpreter that is somewhere else, or gone.
fn has_moved(folder: &Path) -> bool {
    let activate = files::read_text(&folder.join("bin/activate")).unwrap_or_default();
    let stated =
        activate.lines().filter_map(|line| line.trim().trim_start_matches("export ").strip_prefix("VIRTUAL_ENV="));
    let mut paths = stated.filter_map(|word| shlex::split(word)?.pop()).filter(|path| path.starts_with('/'));
    paths.next_back().is_some_and(|path| Path::new(&path).canonicalize().ok() != folder.canonicalize().ok())
}

fn selection(selected: &Selected) -> String {
    format!("{}-{}", selected.lock.checksum, selected.target.name)
}

/// What is built here is built again when its framework or its own settings change.
fn build_of(root: &Path, Selected { lock, target }: &Selected, package: &LockedPackage) -> String {
    let needed = needed_by(lock, target, package).into_iter();
    let frameworks = needed.filter(|other| package.is_built() && projects().is_framework(other.name.as_str()));
    let digest = match &package.source {
        Some(PackageSource::Folder { path, .. }) => folder::settings_digest(&root.join(path.to_string())),
        _ => None,
    };
    let parts: Vec<String> = [package]
        .into_iter()
        .chain(frameworks)
        .map(|it| format!("{} {}", it.version, it.identity()))
        .chain(digest)
        .collect();
    parts.join(" ")
}

/// The folders with the environment's programs: its own, and then its base image's.
pub fn programs(folder: &Path) -> Vec<PathBuf> {
    let hooks = files::children(&folder.join("lib"))
        .into_iter()
        .filter_map(|python| files::read_text(&python.join("site-packages").join(BASE_HOOK)).ok());
    let sites: String = hooks.collect();
    let prefixes =
        sites.lines().filter(|line| line.starts_with('/')).filter_map(|site| Path::new(site).ancestors().nth(3));
    [folder].into_iter().chain(prefixes).map(|prefix| prefix.join("bin")).collect()
}

impl Plan<'_> {
    pub fn reinstall(&mut self, name: &PackageName) -> Result<()> {
        let package = self.selected.lock.package(&self.selected.target, name).filter(|package| !package.is_in_base());
        let package = package.ok_or_else(|| {
            Error::input(format!("{name} is not among the packages to install"))
                .with_hint("`stacklock tree` lists them")
        })?;
        self.install.extend((!self.install.contains(&package)).then_some(package));
        Ok(())
    }

    pub fn is_done(&self) -> bool {
        self.is_confirmed && self.install.is_empty() && self.remove.is_empty()
    }

    /// False if the script failed, which has then said why. `options` are the script's.
    pub fn carry_out(&self, workspace: &Workspace, options: &[String], is_quiet: bool) -> Result<bool> {
        let removed: Vec<PackageName> = self.remove.iter().map(|(name, _)| name.clone()).collect();
        let update = (!self.is_new).then_some(Update { install: &self.install, remove: &removed });
        let script = export::script(workspace, self.selected, &workspace.root, update)?;
        let arguments = options.iter().map(Into::into).chain([self.folder.clone().into_os_string()]);
        if !installer::run_script(&script, arguments, workspace.store.client.offline, is_quiet)? {
            return Ok(false);
        }
        let builds = self
            .selected
            .lock
            .packages
            .iter()
            .map(|package| (package.name.clone(), build_of(&workspace.root, self.selected, package)));
        let (stamp, path) =
            (Stamp { selection: selection(self.selected), builds: builds.collect() }, self.folder.join(STAMP));
        std::fs::create_dir_all(path.with_file_name("")).map_err(|cause| Error::io("write", &path, cause))?;
        files::write_atomically(&path, serde_json::json!(stamp).to_string().as_bytes()).map(|()| true)
    }
}
