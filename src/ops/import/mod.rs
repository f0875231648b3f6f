//! Reads what to lock from a `requirements.txt`, a `pyproject.toml`, setuptools' files or a conda environment.

mod conda;
mod indexes;
mod line;
mod members;
mod other_tools;
mod pyproject;
mod requirements;
mod setuptools;
mod sources;
mod uv;
mod workspace;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use conda::{is_conda_file, read_environment};
pub use line::{Line, path_from};
pub use requirements::{expand_variables, python_in_header, requirements_in};
pub use setuptools::{is_setup_file, requires_python as requires_python_of_setup};
pub use workspace::{members, root_of, way_to_root};

use crate::base::error::{Error, Result};
use crate::base::pep::{MarkerEnvironment, PackageName, Specifier, Version};
use crate::formats::foreign::Selection;
use crate::formats::foreign::uv::{ResolverSettings, UvSettings};
use crate::formats::manifest::{
    Choice, DEFAULT, Manifest, Name, Names, PYPROJECT, PackageEntry, PackageTable, Part,
};
use crate::model::knowledge::Vendor;
use crate::model::location::Location;
use crate::model::target::CudaConstraint;
use crate::model::target::Rocm;
use crate::sources::files;
use crate::sources::project_files::ProjectFiles;

/// A manifest in the making.
pub struct Draft {
    pub manifest: Manifest,
    /// What an index's address says about CUDA.
    pub cuda: Option<CudaConstraint>,
    pub rocm: Option<Rocm>,
    /// What could not be carried over.
    pub notes: Vec<String>,
    /// The addresses among that, by name where they have one.
    pub unreleased: Vec<String>,
    /// Packages that the project does not list, and whose source cannot be followed. None of them may be needed.
    pub unfollowed: BTreeMap<PackageName, Error>,
    /// The workspace's projects that are not installed, with their versions.
    pub unbuilt_projects: BTreeMap<PackageName, Option<Version>>,
    /// Of two packages that cannot both be newest, uv has the one that is earlier here so.
    pub order: Vec<PackageName>,
    /// Packages that conda has, and that PyPI may not.
    pub from_conda: BTreeSet<PackageName>,
    /// Whether `${NAME}` in a requirements file is filled in. It is not for a draft that gets written down.
    pub expands_variables: bool,
    files: Arc<ProjectFiles>,
    resolver: ResolverSettings,
    selection: Selection,
    /// The folder that the manifest is for. Relative paths start there.
    root: PathBuf,
    /// Whether the project is the manifest itself, and not only the source of one.
    is_whole: bool,
    /// The table that requirements go into.
    part: Option<Part>,
    /// Which part, or the project itself, takes in which other.
    includes: BTreeSet<(Option<Part>, Part)>,
    /// Indexes that should serve more than the packages that name them, each with its vendor.
    extra_indexes: Vec<(Name, Option<&'static Vendor>)>,
    /// Overridden only for other machines.
    overridden_elsewhere: BTreeSet<PackageName>,
    /// Only folders and pages of files may serve.
    has_no_index: bool,
    open_files: Vec<PathBuf>,
    /// The packages in the project's own lists.
    own_listed: BTreeSet<PackageName>,
    /// Where the workspace's other projects are, for those that no source names.
    member_sources: BTreeMap<PackageName, PackageEntry>,
    /// An index's project of that name is a stranger's.
    own_name: Option<PackageName>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Wanted,
    Constraint,
    Override,
}

impl Draft {
    pub fn new(markers: MarkerEnvironment) -> Self {
        Self {
            manifest: Manifest::default(),
            cuda: None,
            rocm: None,
            notes: Vec::new(),
            unreleased: Vec::new(),
            unfollowed: BTreeMap::new(),
            unbuilt_projects: BTreeMap::new(),
            order: Vec::new(),
            from_conda: BTreeSet::new(),
            expands_variables: false,
            files: Arc::default(),
            resolver: ResolverSettings::default(),
            selection: Selection::usual(markers),
            root: PathBuf::new(),
            is_whole: false,
            part: None,
            includes: BTreeSet::new(),
            extra_indexes: Vec::new(),
            overridden_elsewhere: BTreeSet::new(),
            has_no_index: false,
            open_files: Vec::new(),
            own_listed: BTreeSet::new(),
            member_sources: BTreeMap::new(),
            own_name: None,
        }
    }

    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        if files::has_extension(path, "toml") {
            self.add_pyproject(path)
        } else if is_setup_file(path) {
            self.add_setup_files(path)
        } else if is_conda_file(path) {
            self.add_conda_environment(path)
        } else {
            self.add_requirements(path, Role::Wanted)
        }
    }

    pub fn add_constraints(&mut self, path: &Path) -> Result<()> {
        self.add_requirements(path, Role::Constraint)
    }

    /// All of the `pyproject.toml` in `root`, for one machine.
    pub fn of_project(
        root: &Path,
        files: Arc<ProjectFiles>,
        markers: MarkerEnvironment,
    ) -> Result<Self> {
        let mut draft = Self {
            root: root.to_owned(),
            files,
            is_whole: true,
            ..Self::new(markers)
        };
        draft.add_pyproject(Path::new(PYPROJECT))?;
        draft.settle();
        Ok(draft)
    }

    /// Takes the selected extras and groups into `packages`, and leaves the others out.
    pub fn finish(&mut self, choice: &Choice) -> Result<()> {
        self.settle();
        let parts = choice.among(&self.manifest.parts(), PYPROJECT, |_| false)?;
        let is_in = |part: &Part| {
            parts.contains(part)
                || self.includes.iter().any(|(by, other)| {
                    other == part && by.as_ref().is_none_or(|by| parts.contains(by))
                })
        };
        let left_out = self
            .manifest
            .parts()
            .into_iter()
            .filter(|part| !is_in(part));
        let notes: Vec<_> = left_out
            .map(|part| {
                format!(
                    "{part} was left out; `--{} {}` takes it in",
                    part.kind(),
                    part.name()
                )
            })
            .collect();
        self.notes.extend(notes);
        self.manifest = self.manifest.flat(DEFAULT, &parts)?;
        Ok(())
    }

    /// Settles what depends on all files together.
    fn settle(&mut self) {
        self.share_out_extra_indexes();
        let manifest = &mut self.manifest;
        // In uv, an override that applies nowhere on this machine removes the dependency.
        let removed = self
            .overridden_elsewhere
            .iter()
            .filter(|name| !manifest.overrides.contains_key(name));
        manifest
            .resolve
            .exclude_dependencies
            .0
            .extend(removed.cloned());
        let extras = manifest.resolve.override_extras.clone();
        let (excluded, overrides) = (
            manifest.resolve.exclude_dependencies.clone(),
            manifest.overrides.clone(),
        );
        for part in [None]
            .into_iter()
            .chain(manifest.parts().into_iter().map(Some))
        {
            manifest.packages_mut(part.as_ref()).retain(|name, entry| {
                // It replaces the project's own requirement too.
                if let Some(version) = overrides.get(name) {
                    entry.version = version.clone();
                    entry.extras = extras.get(name).cloned().unwrap_or_default();
                }
                !excluded.0.contains(name)
            });
        }
    }

    /// A requirement, `name @ URL`, or the address of a wheel, a folder or a repository.
    pub fn add(&mut self, written: &str) -> Result<()> {
        self.add_as(written, Role::Wanted, Path::new(""))
    }

    fn add_as(&mut self, written: &str, role: Role, folder: &Path) -> Result<()> {
        self.add_line(Line::parse(written, &self.root, folder), role)
    }

    fn add_line(&mut self, line: Line, role: Role) -> Result<()> {
        let Some(requirement) = line.requirement()? else {
            if !line.applies(&self.selection.markers) {
                return Ok(());
            }
            let cause = match line.source {
                Some(_) => "its name is not known; write it as `NAME @ ADDRESS`",
                None => {
                    "only wheels, source archives that end in .zip or .tar.gz, folders and git repositories can be locked"
                }
            };
            self.unreleased.push(line.shown().to_owned());
            return self.leave_out(&format!("`{}`", line.shown()), cause);
        };
        if Some(&requirement.name) == self.own_name.as_ref() {
            self.notes.push(format!(
                "`{}` was left out: it is the project itself",
                line.shown()
            ));
            return Ok(());
        }
        let extra = match &self.part {
            Some(Part::Extra(name)) => Some(name),
            _ => None,
        };
        if !requirement.applies(&self.selection.markers, extra) {
            self.overridden_elsewhere
                .extend((role == Role::Override).then_some(requirement.name));
            return Ok(());
        }
        line.source
            .iter()
            .for_each(|source| self.note_credentials(source));
        let (manifest, name) = (&mut self.manifest, requirement.name);
        if role != Role::Wanted {
            manifest
                .sources
                .extend(line.source.clone().map(|source| (name.clone(), source)));
        }
        let specifier: &mut Specifier = match role {
            Role::Constraint => manifest.constraints.entry(name).or_default(),
            Role::Override => {
                if !requirement.extras.is_empty() {
                    let extras = manifest.resolve.override_extras.entry(name.clone());
                    extras.or_default().0.extend(requirement.extras);
                }
                manifest.overrides.entry(name).or_default()
            }
            Role::Wanted => {
                let entry = manifest
                    .packages_mut(self.part.as_ref())
                    .entry(name)
                    .or_default();
                entry.extras.0.extend(requirement.extras);
                if let Some(source) = line.source {
                    entry.combine(&source);
                    entry.urls.0.extend(source.urls.iter().cloned());
                }
                &mut entry.version
            }
        };
        *specifier = specifier.and(&requirement.specifier);
        Ok(())
    }

    /// A lock is whole, or there is none. Only a `stack.toml` that the user is yet to finish may lack something.
    fn leave_out(&mut self, what: &str, cause: &str) -> Result<()> {
        if self.is_whole {
            return Err(Error::input(format!("{what} cannot be locked: {cause}")));
        }
        self.notes.push(format!("{what} was left out: {cause}"));
        Ok(())
    }

    /// Only a file that is written from the draft loses them.
    fn note_credentials(&mut self, source: &PackageEntry) {
        let of_files = source
            .urls
            .iter()
            .filter(|url| url.has_secret())
            .map(ToString::to_string);
        let of_git = source
            .git
            .iter()
            .filter(|git| git.credentials.is_some())
            .map(ToString::to_string);
        let note = |place| {
            format!(
                "the credentials for {place} were left out; put them in ~/.netrc or the environment"
            )
        };
        self.notes
            .extend(of_files.chain(of_git).filter(|_| !self.is_whole).map(note));
    }

    fn read_toml(&self, path: &Path) -> Result<toml::Value> {
        self.files.read_toml(&self.root.join(path))
    }

    fn location(&mut self, address: &str, folder: &Path) -> Result<Location> {
        let location: Location = address.parse().map_err(Error::input)?;
        self.note_credentials(
            &PackageTable {
                urls: Names([location.clone()].into()),
                ..PackageTable::default()
            }
            .into(),
        );
        if location.is_path() {
            folder
                .join(address)
                .to_string_lossy()
                .parse()
                .map_err(Error::input)
        } else {
            Ok(location)
        }
    }
}

fn list<'t>(table: &'t toml::Value, key: &str) -> impl Iterator<Item = &'t toml::Value> + use<'t> {
    table
        .get(key)
        .and_then(toml::Value::as_array)
        .into_iter()
        .flatten()
}

fn entries<'t>(
    table: &'t toml::Value,
    key: &str,
) -> impl Iterator<Item = (&'t String, &'t toml::Value)> + use<'t> {
    table
        .get(key)
        .and_then(toml::Value::as_table)
        .into_iter()
        .flatten()
}

fn one_or_many(value: &toml::Value) -> std::slice::Iter<'_, toml::Value> {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
        .iter()
}

fn setting<'t>(table: &'t toml::Value, key: &str) -> Option<&'t str> {
    table.get(key)?.as_str()
}

/// Whether a `pyproject.toml` is more than other tools' settings.
pub fn names_packages(file: &toml::Value) -> bool {
    let is_workspace = file
        .get("tool")
        .and_then(|tools| tools.get("uv")?.get("workspace"))
        .is_some();
    is_workspace
        || ["project", "dependency-groups"]
            .iter()
            .any(|key| file.get(key).is_some())
}

/// As in uv, a project is installed if it says how it is built.
fn is_package(file: &toml::Value, settings: &UvSettings) -> bool {
    settings
        .package
        .unwrap_or(file.get("build-system").is_some())
}

/// The name and version of a `pyproject.toml`'s project.
fn project_of(file: &toml::Value) -> Option<(PackageName, Option<Version>)> {
    let project = file.get("project")?;
    let version = setting(project, "version").and_then(|it| it.parse().ok());
    Some((setting(project, "name")?.parse().ok()?, version))
}
