//! Reads what to lock from a `requirements.txt` or a `pyproject.toml`.

mod indexes;
mod other_tools;
mod pyproject;
mod requirements;
mod uv;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub use pyproject::python_for;

use crate::base::error::{Error, Result};
use crate::base::pep::{self, PackageName, Requirement, Specifier};
use crate::formats::foreign::Selection;
use crate::formats::manifest::{Manifest, Name};
use crate::model::address::Location;
use crate::model::index_file::IndexFile;
use crate::model::knowledge::Vendor;
use crate::model::release::version_in_filename;
use crate::model::target::CudaConstraint;
use crate::sources::files;

/// A manifest in the making.
pub struct Draft {
    pub manifest: Manifest,
    /// What an index's address says about CUDA.
    pub cuda: Option<CudaConstraint>,
    /// What could not be carried over.
    pub notes: Vec<String>,
    /// The repositories and folders among that, by name where they have one.
    pub unreleased: Vec<String>,
    selection: Selection,
    /// Indexes that should serve more than the packages that name them, each with its vendor.
    extra_indexes: Vec<(Name, Option<&'static Vendor>)>,
    /// Overridden only for other machines.
    overridden_elsewhere: BTreeSet<PackageName>,
    /// Only folders and pages of files may serve.
    has_no_index: bool,
    open_files: Vec<PathBuf>,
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
    pub fn new(selection: Selection) -> Self {
        Self {
            manifest: Manifest::default(),
            cuda: None,
            notes: Vec::new(),
            unreleased: Vec::new(),
            selection,
            extra_indexes: Vec::new(),
            overridden_elsewhere: BTreeSet::new(),
            has_no_index: false,
            open_files: Vec::new(),
            own_name: None,
        }
    }

    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        if files::has_extension(path, "toml") {
            self.add_pyproject(path)
        } else {
            self.add_requirements(path, Role::Wanted)
        }
    }

    /// Settles what depends on all files together.
    pub fn finish(&mut self) {
        self.share_out_extra_indexes();
        let manifest = &mut self.manifest;
        // In uv, an override that applies nowhere on this machine removes the dependency.
        let removed = self.overridden_elsewhere.iter().filter(|name| !manifest.overrides.contains_key(name));
        manifest.resolve.exclude_dependencies.0.extend(removed.cloned());
        manifest.packages.retain(|name, _| !manifest.resolve.exclude_dependencies.0.contains(name));
    }

    /// A requirement, `name @ URL`, or a wheel's path or URL.
    pub fn add(&mut self, written: &str) -> Result<()> {
        self.add_as(written, Role::Wanted)
    }

    fn add_as(&mut self, written: &str, role: Role) -> Result<()> {
        let (body, marker) = written
            .split_once(';')
            .map_or((written.trim(), String::new()), |(body, marker)| (body.trim(), format!(";{marker}")));
        let (named, address) = match body.split_once('@').filter(|(name, _)| !name.contains([':', '/'])) {
            Some((name, address)) => (Some(name.trim()), Some(address.trim())),
            None if body.contains('/') || body.ends_with(".whl") || body.starts_with('.') => (None, Some(body)),
            None => (Some(body), None),
        };
        let location = address.and_then(|address| self.location(address, Path::new("")).ok());
        let project = location.as_ref().and_then(project_of);
        let Some(named) = named.or(project.as_deref()).filter(|_| address.is_none() || project.is_some()) else {
            let last_part = body.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/').rsplit_once('/');
            let shown = named.unwrap_or(last_part.map_or(body, |(_, last)| last));
            self.notes.push(format!("`{shown}` was left out: only wheels and released source archives can be locked"));
            self.unreleased.push(shown.to_owned());
            return Ok(());
        };
        let requirement: Requirement = format!("{named}{marker}").parse().map_err(Error::input)?;
        if Some(&requirement.name) == self.own_name.as_ref() {
            self.notes.push(format!("`{named}` was left out: it is the project itself"));
            return Ok(());
        }
        if !requirement.applies(&self.selection.markers, None) {
            self.overridden_elsewhere.extend((role == Role::Override).then_some(requirement.name));
            return Ok(());
        }
        let manifest = &mut self.manifest;
        if let Some(location) = location.clone().filter(|_| role != Role::Wanted) {
            if !manifest.packages.contains_key(&requirement.name) {
                self.notes.push(format!("`{named}` was added to [packages], the only place for its address"));
            }
            manifest.packages.entry(requirement.name.clone()).or_default().urls.0.insert(location);
        }
        let specifier: &mut Specifier = match role {
            Role::Constraint => manifest.constraints.entry(requirement.name).or_default(),
            Role::Override => manifest.overrides.entry(requirement.name).or_default(),
            Role::Wanted => {
                let entry = manifest.packages.entry(requirement.name).or_default();
                entry.extras.0.extend(requirement.extras);
                entry.urls.0.extend(location);
                &mut entry.version
            }
        };
        *specifier = specifier.and(&requirement.specifier);
        Ok(())
    }

    fn location(&mut self, address: &str, folder: &Path) -> Result<Location> {
        let location: Location = address.parse().map_err(Error::input)?;
        if location.credentials.is_some() {
            self.notes
                .push(format!("the credentials for {location} were left out; put them in ~/.netrc or the environment"));
        }
        if location.is_path() {
            folder.join(address).to_string_lossy().parse().map_err(Error::input)
        } else {
            Ok(location)
        }
    }
}

fn list<'t>(table: &'t toml::Value, key: &str) -> impl Iterator<Item = &'t toml::Value> + use<'t> {
    table.get(key).and_then(toml::Value::as_array).into_iter().flatten()
}

fn entries<'t>(table: &'t toml::Value, key: &str) -> impl Iterator<Item = (&'t String, &'t toml::Value)> + use<'t> {
    table.get(key).and_then(toml::Value::as_table).into_iter().flatten()
}

fn one_or_many(value: &toml::Value) -> std::slice::Iter<'_, toml::Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter()
}

fn setting<'t>(table: &'t toml::Value, key: &str) -> Option<&'t str> {
    table.get(key)?.as_str()
}

/// The project that a wheel or an sdist is named for. A repository's `main.zip` has none.
fn project_of(location: &Location) -> Option<String> {
    let url = location.url(Path::new(".")).ok()?;
    let filename = IndexFile::linked(&url, url.as_str())?.filename;
    let name = if filename.ends_with(".whl") { filename.split_once('-')?.0 } else { filename.rsplit_once('-')?.0 };
    version_in_filename(&pep::package_name(name).ok()?, &filename).map(|_| name.to_owned())
}
