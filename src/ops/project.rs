//! Finds a project's manifest, and reads it with all that it refers to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::import::{self, Draft};
use super::python::{self, PythonChoice};
use crate::base::error::{Error, Result};
use crate::base::hash;
use crate::base::pep::{PackageName, Version};
use crate::formats::lock;
use crate::formats::lock::InstallSelection;
use crate::formats::manifest::{self, FILE_NAME, Manifest, Names, PYPROJECT, Part, TargetEntry};
use crate::model::release::ResolutionMode;
use crate::model::target::{CudaConstraint, Python};
use crate::sources::project_files::ProjectFiles;
use crate::sources::{files, folder, host, project, transaction};

/// The nearest folder that has chosen stacklock: with a `stack.toml`, or with a `pyproject.toml` and a lock or settings.
pub fn find_adopted(start: &Path) -> Option<PathBuf> {
    let is_adopted = |folder: &&Path| {
        let has_settings = |file: toml::Value| {
            file.get("tool")
                .is_some_and(|tools| tools.get("stacklock").is_some())
        };
        folder.join(FILE_NAME).is_file()
            || pyproject_in(folder)
                .is_some_and(|file| has_settings(file) || is_locked_from_pyproject(folder))
    };
    std::path::absolute(start)
        .ok()?
        .ancestors()
        .find(is_adopted)
        .map(Path::to_owned)
}

pub fn is_locked_from_pyproject(folder: &Path) -> bool {
    project::read_lock(&ProjectFiles::default(), folder).is_ok_and(|stored| {
        stored
            .lock()
            .is_some_and(|lock| lock.inputs.derived.from_pyproject)
    })
}

/// Whether the folder has a `pyproject.toml` that could be its manifest.
pub fn lists_packages(folder: &Path) -> bool {
    pyproject_in(folder).is_some_and(|file| import::names_packages(&file))
}

fn pyproject_in(folder: &Path) -> Option<toml::Value> {
    files::read_toml(&folder.join(PYPROJECT)).ok()
}

/// A `stack.toml` further up comes before a `pyproject.toml` that knows nothing of stacklock.
pub fn find_root(start: &Path) -> Result<PathBuf> {
    let start = std::path::absolute(start).unwrap_or(start.to_owned());
    // One that does not parse is the project too, so that its mistake is told.
    let is_project = |folder: &&Path| {
        folder.join(PYPROJECT).is_file()
            && pyproject_in(folder).is_none_or(|file| import::names_packages(&file))
    };
    let nearest = start.ancestors().find(is_project).map(import::root_of);
    let is_its_own = |adopted: &PathBuf| adopted.join(FILE_NAME).is_file() || nearest.is_none();
    let adopted = find_adopted(&start).filter(is_its_own);
    adopted.or(nearest).ok_or_else(|| {
        Error::input(format!(
            "there is no stack.toml or pyproject.toml in {} or any folder above it",
            start.display()
        ))
        .with_hint("write one with `stacklock init torch`")
    })
}

/// Whether the lock in `root` was written for a `stack.toml` that is no longer there.
pub fn has_lost_its_manifest(root: &Path, stored: &lock::Stored) -> bool {
    let is_for_stack_toml = stored
        .lock()
        .is_some_and(|lock| !lock.inputs.derived.from_pyproject);
    !root.join(FILE_NAME).is_file() && (is_for_stack_toml || !root.join(PYPROJECT).is_file())
}

/// A project's manifest, and what was left out of it.
#[derive(Default)]
pub struct ProjectManifest {
    pub manifest: Manifest,
    pub notes: Vec<String>,
    /// Packages that the project does not list, and whose source cannot be followed.
    pub unfollowed: BTreeMap<PackageName, Error>,
    /// The workspace's projects that are not installed, with their versions. A dependency on one is met without an index.
    pub unbuilt_projects: BTreeMap<PackageName, Option<Version>>,
    /// The order in which uv comes across the listed packages.
    pub order: Vec<PackageName>,
}

/// Puts in place the lock of an `add` or `remove` that was killed after it had saved the manifest.
pub fn finish_interrupted_edit(root: &Path) -> Result<()> {
    transaction::recover(root, |pending| {
        let manifest = read(root, &Arc::default())?.manifest;
        Ok(lock::differences(&lock::parse(pending)?, Some(&manifest)).is_empty())
    })
}

/// What one command's flags say in the manifest's place.
#[derive(Debug, Clone, Default)]
pub struct Flags {
    pub python: Option<Python>,
    pub resolution: Option<ResolutionMode>,
}

pub fn read(root: &Path, files: &Arc<ProjectFiles>) -> Result<ProjectManifest> {
    read_with(root, files, &Flags::default())
}

pub fn read_with(root: &Path, files: &Arc<ProjectFiles>, flags: &Flags) -> Result<ProjectManifest> {
    let mut read = if root.join(FILE_NAME).is_file() {
        let manifest = manifest::parse(&files.read_text(&root.join(FILE_NAME))?)?;
        ProjectManifest {
            manifest,
            ..ProjectManifest::default()
        }
    } else {
        read_pyproject(root, files, flags)?
    };
    let manifest = &mut read.manifest;
    manifest.resolve.resolution = flags.resolution.unwrap_or(manifest.resolve.resolution);
    if let Some(python) = flags.python
        && let Some((_, other)) = manifest
            .target_entries()
            .find(|(_, it)| it.python.series() != python.series())
    {
        let file = manifest.file_name();
        return Err(Error::input(format!(
            "--python is {python}, and {file} has a target with Python {}",
            other.python
        ))
        .with_hint("change the target, or leave the flag out"));
    }
    // A folder or an archive that cannot be read is told of if the solver needs it.
    let mut digests = BTreeMap::new();
    for (name, entry) in manifest.entries() {
        if let Some(path) = entry.path.as_ref().map(ToString::to_string) {
            let digest = folder::digest(files, &root.join(&path), name);
            digests.insert(path, digest.unwrap_or_default());
        } else if let Some(path) = entry
            .archive(name)
            .filter(|archive| archive.is_path())
            .map(ToString::to_string)
        {
            let digest = std::fs::File::open(root.join(&path)).and_then(hash::sha256_of_reader);
            digests.insert(path, digest.unwrap_or_default());
        }
    }
    let derived = &mut manifest.derived;
    derived.digests.extend(digests);
    for target in manifest
        .target
        .iter_mut()
        .chain(manifest.targets.values_mut())
    {
        let Some(file) = &target.base else { continue };
        let (record, digest) = project::read_base(files, root, file)?;
        if record.python.series() != target.python.series() {
            return Err(Error::input(format!(
                "{file} has Python {}, and its target has {}",
                record.python, target.python
            ))
            .with_hint(format!("set python = \"{}\"", record.python)));
        }
        target.platform = target
            .platform
            .or(Some(record.platform).filter(|_| target.os.is_none()));
        target.cuda_toolkit |= record.cuda_toolkit.is_some();
        derived.digests.insert(file.to_string(), digest);
    }
    Ok(read)
}

/// `[tool.stacklock]` of the `pyproject.toml` in a folder.
pub fn settings(folder: &Path) -> Result<Manifest> {
    let path = folder.join(PYPROJECT);
    let found = path
        .is_file()
        .then(|| manifest::parse_tool_table(&files::read_text(&path)?))
        .transpose()?;
    Ok(found.flatten().unwrap_or_default())
}

/// Markers make it a manifest of its own for each target. Mostly those are all alike.
fn read_pyproject(
    root: &Path,
    files: &Arc<ProjectFiles>,
    flags: &Flags,
) -> Result<ProjectManifest> {
    files.note_input(&root.join(PYPROJECT));
    let mut settings = settings(root)?;
    settings.derived.from_pyproject = true;
    if settings.target_entries().next().is_none() {
        (settings.target, settings.derived.target_is_implied) =
            (Some(implied_target(root, files, flags)?), true);
    }
    let mut drafts = Vec::new();
    let mut notes = Vec::new();
    let mut unfollowed = BTreeMap::new();
    let mut unbuilt_projects = BTreeMap::new();
    let mut order = Vec::new();
    let named = settings
        .targets
        .iter_mut()
        .map(|(name, entry)| (name.as_str(), entry));
    for (name, entry) in settings
        .target
        .iter_mut()
        .map(|entry| (manifest::DEFAULT, entry))
        .chain(named)
    {
        if !entry
            .python
            .is_among(&python::requires_python_of_workspace(root))
        {
            return Err(Error::input(format!(
                "the project's requires-python rules out Python {}",
                entry.python
            ))
            .with_hint("change one of the two"));
        }
        let draft = Draft::of_project(root, files.clone(), entry.named(name).markers()?)?;
        entry.cuda = draft
            .cuda
            .filter(|_| entry.cuda.is_any())
            .unwrap_or(entry.cuda.clone());
        notes.extend(
            draft
                .notes
                .into_iter()
                .filter(|note| !notes.contains(note))
                .collect::<Vec<_>>(),
        );
        unfollowed.extend(draft.unfollowed);
        order.extend(draft.order);
        unbuilt_projects.extend(draft.unbuilt_projects);
        entry.rocm = entry.rocm.or(draft.rocm.filter(|_| entry.cuda.is_any()));
        drafts.push((name.to_owned(), draft.manifest));
    }
    let mut whole = drafts[0].1.clone();
    if drafts.iter().any(|(_, draft)| *draft != whole) {
        for index in drafts.iter().flat_map(|(_, draft)| &draft.index) {
            whole.index.extend(
                whole
                    .index
                    .iter()
                    .all(|known| known.name != index.name)
                    .then(|| index.clone()),
            );
        }
        whole = Manifest {
            index: whole.index,
            resolve: whole.resolve,
            build: whole.build,
            metadata: whole.metadata,
            ..Manifest::default()
        };
        for (name, draft) in drafts {
            let mut own = draft.overlaid(&settings);
            (own.target, own.targets, own.index, own.derived) = Default::default();
            whole.derived.per_target.insert(name, own);
        }
    }
    Ok(ProjectManifest {
        manifest: whole.overlaid(&settings),
        notes,
        unfollowed,
        unbuilt_projects,
        order,
    })
}

/// Once locked, it is the lock's, so that every machine finds the lock fresh.
fn implied_target(root: &Path, files: &ProjectFiles, flags: &Flags) -> Result<TargetEntry> {
    files.note_input(&root.join(".python-version"));
    let stored = project::read_lock(files, root).ok();
    let inputs = stored
        .as_ref()
        .and_then(lock::Stored::lock)
        .map(|lock| &lock.inputs);
    let locked = inputs
        .filter(|inputs| inputs.derived.target_is_implied)
        .and_then(|inputs| inputs.target.as_ref());
    let choice = PythonChoice {
        named: flags.python,
        project: root,
        requires_python: python::requires_python_of_workspace(root),
        of_groups: python::requires_python_of_groups(root),
        locked: locked.map(|target| target.python),
    };
    Ok(TargetEntry {
        python: choice.choose()?,
        platform: locked.map_or_else(|| Some(host::platform()), |target| target.platform),
        os: None,
        cuda: CudaConstraint::Any,
        gpus: Names::default(),
        rocm: None,
        driver: None,
        cuda_toolkit: false,
        base: None,
    })
}

/// In a member's folder, the workspace's members are wanted too.
pub fn with_members(
    selection: &InstallSelection,
    manifest: &Manifest,
    root: &Path,
) -> InstallSelection {
    let is_in_member = project::find(Path::new("."), PYPROJECT)
        .is_some_and(|folder| folder != root && import::root_of(&folder) == root);
    let mut selection = selection.clone();
    selection
        .choice
        .parts
        .extend(manifest.parts().into_iter().filter(|part| {
            is_in_member
                && matches!(part, Part::Group(name) if name.as_str() == manifest::MEMBERS_GROUP)
        }));
    selection
}
