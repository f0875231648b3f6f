//! Reads what to lock from a `requirements.txt` or a `pyproject.toml`.

mod pyproject;
mod requirements;

use std::path::{Path, PathBuf};

pub use pyproject::python_for;

use crate::base::error::{Error, Result};
use crate::base::pep::{self, MarkerEnvironment, PackageName, Requirement, Specifier};
use crate::formats::manifest::{IndexEntry, Manifest, Name};
use crate::model::address::Location;
use crate::model::index_file::IndexFile;
use crate::model::knowledge::{self, Vendor};
use crate::model::release::version_in_filename;
use crate::model::target::{CudaConstraint, CudaVersion};

/// A manifest in the making.
pub struct Draft {
    pub manifest: Manifest,
    /// What an index's address says about CUDA.
    pub cuda: Option<CudaConstraint>,
    /// What could not be carried over.
    pub notes: Vec<String>,
    markers: MarkerEnvironment,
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
    pub fn new(markers: MarkerEnvironment) -> Self {
        Self {
            manifest: Manifest::default(),
            cuda: None,
            notes: Vec::new(),
            markers,
            open_files: Vec::new(),
            own_name: None,
        }
    }

    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        if path.extension().is_some_and(|extension| extension == "toml") {
            self.add_pyproject(path)
        } else {
            self.add_requirements(path, Role::Wanted)
        }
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
            return Ok(());
        };
        let requirement: Requirement = format!("{named}{marker}").parse().map_err(Error::input)?;
        if Some(&requirement.name) == self.own_name.as_ref() {
            self.notes.push(format!("`{named}` was left out: it is the project itself"));
            return Ok(());
        }
        if !requirement.applies(&self.markers, None) {
            return Ok(());
        }
        let manifest = &mut self.manifest;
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

    /// A vendor's address becomes its preset. Returns the name of any other index.
    pub fn add_index(&mut self, name: Option<&str>, url: Location, flat: bool, default: bool) -> Result<Option<Name>> {
        let address = url.to_string();
        let vendor = knowledge::vendors().iter().filter(|vendor| address.starts_with(&vendor.url));
        let below = |vendor: &Vendor| address[vendor.url.len()..].split('/').nth(1).unwrap_or_default();
        // ROCm folders and test channels are not what a preset serves.
        let is_preset = |vendor: &&Vendor| match below(vendor) {
            "" | "cpu" => true,
            folder => folder.ends_with(".html") || CudaVersion::from_label(folder).is_some(),
        };
        if let Some(vendor) = vendor.max_by_key(|vendor| vendor.url.len()).filter(is_preset) {
            self.manifest.resolve.vendor_indexes.0.insert(vendor.name.parse().map_err(Error::input)?);
            match (below(vendor).parse::<CudaConstraint>().ok().filter(|cuda| !cuda.is_any()), &self.cuda) {
                (Some(cuda), Some(earlier)) if cuda != *earlier => {
                    self.notes
                        .push("its indexes are for different CUDA versions; set `cuda` to the one you want".to_owned());
                    self.cuda = Some(CudaConstraint::Any);
                }
                (cuda, _) => self.cuda = cuda.or(self.cuda.take()),
            }
            return Ok(None);
        }
        let indexes = &mut self.manifest.index;
        let name: Name =
            name.map_or(format!("index-{}", indexes.len() + 1), str::to_owned).parse().map_err(Error::input)?;
        indexes.iter_mut().for_each(|earlier| earlier.default &= !default);
        if !default && name.as_str().starts_with("index-") {
            self.notes.push(format!("{url} serves only the packages that name it; give them `index = \"{name}\"`"));
        }
        indexes.push(IndexEntry { name: name.clone(), url, flat, default });
        Ok(Some(name))
    }
}

/// The project that a wheel or an sdist is named for. A repository's `main.zip` has none.
fn project_of(location: &Location) -> Option<String> {
    let url = location.url(Path::new(".")).ok()?;
    let filename = IndexFile::linked(&url, url.as_str())?.filename;
    let name = if filename.ends_with(".whl") { filename.split_once('-')?.0 } else { filename.rsplit_once('-')?.0 };
    version_in_filename(&pep::package_name(name).ok()?, &filename).map(|_| name.to_owned())
}
