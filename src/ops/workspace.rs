//! A manifest together with the network, cache and indexes that serve it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::project::{Flags, ProjectManifest};
use crate::base::error::{Error, Kind, Result};
use crate::base::pep::{self, PackageName, Requirement, Version};
use crate::base::sync::Memo;
use crate::check::Releases;
use crate::formats::foreign::uv::IndexStrategy;
use crate::formats::lock::{self, Difference, LockedPackage, Stored};
use crate::formats::manifest::{self, Manifest, Variant};
use crate::model::address::Address;
use crate::model::imports::Check;
use crate::model::index_file::{IndexFile, URLS};
use crate::model::knowledge::projects;
use crate::model::location::Location;
use crate::model::own_code::OwnCode;
use crate::model::release::{Exclusion, ResolutionMode};
use crate::model::source::PackageSource;
use crate::report;
use crate::solve::{Catalog, Request};
use crate::sources::cache::Cache;
use crate::sources::catalog::{IndexCatalog, Supplies};
use crate::sources::given::{Base, Trees};
use crate::sources::index::Indexes;
use crate::sources::net::Client;
use crate::sources::project_files::ProjectFiles;
use crate::sources::settings::InstallerSettings;
use crate::sources::store::Store;
use crate::sources::{files, own, project};
use std::sync::OnceLock;

#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub cache_dir: Option<PathBuf>,
    /// A read-only cache to take facts from.
    pub shared_cache: Option<Location>,
    pub default_index: Option<Location>,
    pub offline: bool,
    /// Revalidate index pages that their server still calls fresh.
    pub refresh: bool,
    /// Run build back ends to learn dependencies, whatever the manifest says.
    pub builds_metadata: bool,
    pub flags: Flags,
}

pub struct Workspace {
    pub root: PathBuf,
    pub manifest: Manifest,
    pub store: Arc<Store>,
    pub indexes: Arc<Indexes>,
    pub trees: Arc<Trees>,
    pub builds_metadata: bool,
    /// What was left out on reading the manifest.
    pub notes: Vec<String>,
    pub unfollowed: BTreeMap<PackageName, Error>,
    pub unbuilt_projects: BTreeMap<PackageName, Option<Version>>,
    order: Vec<PackageName>,
    pub files: Arc<ProjectFiles>,
    bases: Memo<String, Result<Arc<Base>>>,
    own_code: OnceLock<Result<Arc<OwnCode>>>,
}

impl Workspace {
    pub fn find(start: &Path, settings: &Settings) -> Result<Self> {
        let root = super::project::find_root(start)?;
        super::project::finish_interrupted_edit(&root)?;
        Self::open(root, Arc::default(), settings)
    }

    /// The project in `root`, as `files` show it.
    pub fn open(root: PathBuf, files: Arc<ProjectFiles>, settings: &Settings) -> Result<Self> {
        let ProjectManifest {
            manifest,
            notes,
            unfollowed,
            unbuilt_projects,
            order,
        } = super::project::read_with(&root, &files, &settings.flags)?;
        let mut workspace = Self::with_files(manifest, root, files, settings)?;
        workspace.notes = notes;
        workspace.order = order;
        workspace.unfollowed = unfollowed;
        workspace.unbuilt_projects = unbuilt_projects;
        Ok(workspace)
    }

    /// For commands that work from the lock. A manifest beside it must match it, and names the default index.
    pub fn with_lock(settings: &Settings) -> Result<(Self, Stored, Vec<Difference>)> {
        let (here, found) = (Path::new("."), super::project::find_root(Path::new(".")));
        let has_own_files = |root: &PathBuf| {
            [manifest::FILE_NAME, lock::FILE_NAME]
                .iter()
                .any(|name| root.join(name).is_file())
        };
        let root = found
            .clone()
            .ok()
            .filter(has_own_files)
            .or_else(|| project::find(here, lock::FILE_NAME))
            .map_or(found, Ok)?;
        super::project::finish_interrupted_edit(&root)?;
        let files = Arc::<ProjectFiles>::default();
        let stored = project::read_lock(&files, &root)?;
        if super::project::has_lost_its_manifest(&root, &stored) {
            let inputs = stored
                .lock()
                .map(|lock| lock.inputs.clone())
                .unwrap_or_default();
            let workspace = Self::with_files(inputs, root, files, settings)?;
            let differences = workspace.or_restricted(&stored, lock::differences(&stored, None))?;
            return Ok((workspace, stored, differences));
        }
        let workspace = Self::open(root, files, settings)?;
        let differences = workspace.differences(&stored)?;
        Ok((workspace, stored, differences))
    }

    pub fn read_lock(&self) -> Result<Stored> {
        project::read_lock(&self.files, &self.root)
    }

    /// How a lock is damaged, is not for this manifest, or has something that this machine's settings rule out.
    pub fn differences(&self, stored: &Stored) -> Result<Vec<Difference>> {
        self.or_restricted(stored, lock::differences(stored, Some(&self.manifest)))
    }

    fn or_restricted(
        &self,
        stored: &Stored,
        mut differences: Vec<Difference>,
    ) -> Result<Vec<Difference>> {
        let restrictions = &self.indexes.restrictions;
        let Some(lock) = stored.lock().filter(|_| !restrictions.is_empty()) else {
            return Ok(differences);
        };
        for package in &lock.packages {
            let objection = match &package.source {
                Some(PackageSource::Base { .. }) => None,
                Some(source) => restrictions
                    .ban_on_building(&package.name, source.is_own_code())
                    .map(Exclusion::Banned),
                None => {
                    let uploaded = package.uploaded.map(|uploaded| uploaded.as_microsecond());
                    self.indexes
                        .rules(&package.name, &package.index)?
                        .objection(package.is_wheel(), uploaded)
                }
            };
            let Some(objection) = objection else { continue };
            // Whoever solved this manifest has kept to its own cut-off.
            if matches!(objection, Exclusion::Undated(_))
                && restrictions.is_cutoff_in_manifest(&package.name)
            {
                continue;
            }
            let message = report::excluded(&package.name, &package.version, &objection);
            differences.push(Difference::new(
                "restricted",
                Some(&package.name),
                message,
                "stacklock lock",
            ));
        }
        Ok(differences)
    }

    /// The files that this command has read, or that its lock stands on, by real path.
    pub fn inputs(&self) -> Vec<PathBuf> {
        let named = self
            .manifest
            .entries()
            .flat_map(|(_, entry)| entry.urls.iter())
            .filter(|location| location.is_path());
        let named = named.map(|location| self.root.join(location.to_string()));
        let others = named
            .chain(self.indexes.settings.files.iter().cloned())
            .map(|path| files::real_path(&path));
        self.files.paths().into_iter().chain(others).collect()
    }

    /// Each solve that the manifest asks for, with what its base image has.
    pub fn variants(&self) -> Result<Vec<Variant>> {
        let mut variants = self.manifest.variants()?;
        for variant in &mut variants {
            if let Some(base) = self.base(&variant.machine)? {
                variant.target.libraries = Arc::new(
                    base.record
                        .host_libraries()
                        .map_err(|error| error.context(&base.file))?,
                );
            }
        }
        Ok(variants)
    }

    pub fn own_code(&self) -> Result<Arc<OwnCode>> {
        if self.manifest.imports.check == Check::Off {
            return Ok(Arc::default());
        }
        let read = || own::read_folder(&self.root).map(Arc::new);
        self.own_code.get_or_init(read).clone()
    }

    pub fn base(&self, machine: &str) -> Result<Option<Arc<Base>>> {
        let entry = self
            .manifest
            .target_entries()
            .find(|(name, _)| *name == machine);
        let Some(file) = entry.and_then(|(_, entry)| entry.base.clone()) else {
            return Ok(None);
        };
        let read = || {
            Ok(Arc::new(Base {
                record: project::read_base(&self.files, &self.root, &file)?.0,
                file: file.clone(),
            }))
        };
        self.bases.get(&file.to_string(), read).map(Some)
    }

    pub fn new(manifest: Manifest, root: PathBuf, settings: &Settings) -> Result<Self> {
        Self::with_files(manifest, root, Arc::default(), settings)
    }

    fn with_files(
        manifest: Manifest,
        root: PathBuf,
        files: Arc<ProjectFiles>,
        settings: &Settings,
    ) -> Result<Self> {
        let of_installer = InstallerSettings::read(&root, manifest.derived.from_pyproject);
        let client = Arc::new(Client::new(
            settings.offline,
            of_installer.connection.clone(),
        )?);
        let mut cache = Cache::new(settings.cache_dir.clone());
        if let Some(location) = &settings.shared_cache {
            let (url, client) = (location.address(Path::new("."))?, client.impatient()?);
            location
                .credentials
                .iter()
                .for_each(|credentials| client.add_credentials(&url, credentials.clone()));
            cache.read_also_from(url, client);
        }
        let cache = Arc::new(cache);
        let indexes = Indexes::new(
            &manifest,
            &root,
            settings.default_index.clone(),
            of_installer,
            client.clone(),
            cache.clone(),
        )?;
        let store = Arc::new(Store::new(client, cache, settings.refresh));
        Ok(Self {
            trees: Arc::new(Trees::new(&root, files.clone(), store.clone())),
            files,
            unfollowed: BTreeMap::new(),
            unbuilt_projects: BTreeMap::new(),
            notes: Vec::new(),
            order: Vec::new(),
            bases: Memo::default(),
            own_code: OnceLock::new(),
            root,
            manifest,
            store,
            indexes: Arc::new(indexes),
            builds_metadata: settings.builds_metadata,
        })
    }

    /// The catalog for a request, whose short names are then spelled out where no index lists them.
    pub fn catalog(&self, request: &mut Request) -> Result<IndexCatalog> {
        self.catalog_with(&self.manifest, None, request)
    }

    pub fn catalog_for(&self, variant: &Variant, request: &mut Request) -> Result<IndexCatalog> {
        request.imports.own = self.own_code()?;
        request.preferences.order.clone_from(&self.order);
        self.catalog_with(&variant.manifest, self.base(&variant.machine)?, request)
    }

    pub fn catalog_with(
        &self,
        manifest: &Manifest,
        base: Option<Arc<Base>>,
        request: &mut Request,
    ) -> Result<IndexCatalog> {
        let supplies = Supplies {
            store: self.store.clone(),
            indexes: self.indexes.clone(),
            trees: self.trees.clone(),
            base,
        };
        request
            .excluded
            .extend(self.unbuilt_projects.keys().cloned());
        if self.indexes.settings.index_strategy == Some(IndexStrategy::UnsafeFirstMatch) {
            let searched = self.indexes.searched()?.into_iter();
            request.preferences.index_order = searched.map(|index| index.name).collect();
        }
        let catalog = IndexCatalog::new(supplies, manifest, request)?;
        for requirement in &mut request.requirements {
            requirement.name = meaning(&catalog, &requirement.name)?;
        }
        for name in &mut request.imports.packages {
            *name = meaning(&catalog, name)?;
        }
        for limits in [&mut request.constraints, &mut request.overrides] {
            for (name, specifier) in std::mem::take(limits) {
                let known = limits.entry(meaning(&catalog, &name)?).or_default();
                *known = known.and(&specifier);
            }
        }
        let preferences = &mut request.preferences;
        if preferences.resolution == ResolutionMode::LowestDirect {
            preferences.direct = direct_packages(manifest, &request.requirements, &catalog)?;
        }
        for name in std::mem::take(&mut preferences.upgrade) {
            preferences.upgrade.insert(meaning(&catalog, &name)?);
        }
        for (name, rule) in std::mem::take(&mut preferences.prerelease_package) {
            let name = meaning(&catalog, &name)?;
            preferences.prerelease_package.insert(name, rule);
        }
        Ok(catalog)
    }

    /// The locked file as its index lists it today.
    pub fn listed_file(&self, package: &LockedPackage) -> Result<Option<IndexFile>> {
        if package.index == URLS {
            let locked: Location = package
                .url
                .as_deref()
                .unwrap_or_default()
                .parse()
                .map_err(Error::input)?;
            return self
                .indexes
                .direct_file(self.manifest.with_secrets(&locked))
                .map(Some);
        }
        for index in self.indexes.for_locked(&package.index)? {
            let Some(page) = self.store.page(&index, &package.name)? else {
                continue;
            };
            let named = page
                .files
                .iter()
                .filter(|file| file.filename == package.filename);
            let likeness = |file: &&Arc<IndexFile>| {
                (
                    package.url.as_ref() == Some(&file.url),
                    file.hashes.contains(&package.sha256),
                )
            };
            if let Some(file) = named.max_by_key(likeness) {
                return Ok(Some(IndexFile::clone(file)));
            }
        }
        Ok(None)
    }

    /// Where to download a locked file. A locked address is used as it is: delisted files often stay there.
    pub fn address(&self, package: &LockedPackage) -> Result<Address> {
        if let Some(PackageSource::Archive { archive, .. }) = &package.source {
            return self.manifest.with_secrets(archive).address(&self.root);
        }
        if package.index != URLS
            && let Some(url) = package
                .url
                .as_deref()
                .and_then(|url| url::Url::parse(url).ok())
        {
            return Ok(Address::new(url));
        }
        let gone = || {
            Error::new(
                Kind::Gone,
                format!(
                    "index `{}` no longer lists {}",
                    package.index, package.filename
                ),
            )
            .with_hint(format!(
                "run `stacklock lock --upgrade-package {}`",
                package.name
            ))
        };
        self.listed_file(package)?.ok_or_else(gone)?.address()
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        self.store.client.cancel();
    }
}

/// The requested packages, and those that the user's own folders require.
fn direct_packages(
    manifest: &Manifest,
    requirements: &[Requirement],
    catalog: &IndexCatalog,
) -> Result<BTreeSet<PackageName>> {
    let mut direct = BTreeSet::new();
    let mut open = Vec::from_iter(requirements.iter().map(|wanted| wanted.name.clone()));
    while let Some(name) = open.pop() {
        if direct.insert(name.clone()) && manifest.entry(&name).is_some_and(|it| it.path.is_some())
        {
            for folder in &catalog.listing(&name)?.candidates {
                let requires = folder.given.iter().flat_map(|it| &it.metadata.requires);
                open.extend(requires.map(|wanted| wanted.name.clone()));
            }
        }
    }
    Ok(direct)
}

/// `flashinfer-python` for `flashinfer`, unless an index has a project of that very name.
pub fn meaning(catalog: &dyn Catalog, name: &PackageName) -> Result<PackageName> {
    match projects().alias(name.as_str()) {
        Some(full) if catalog.listing(name)?.is_unknown() => {
            pep::package_name(full).map_err(Error::input)
        }
        _ => Ok(name.clone()),
    }
}
