//! A manifest together with the network, cache and indexes that serve it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::error::{Error, Kind, Result};
use crate::base::pep::{self, PackageName};
use crate::formats::lock::{self, Difference, LockedPackage, Stored};
use crate::formats::manifest::{self, Manifest};
use crate::model::address::Location;
use crate::model::index_file::{IndexFile, URLS};
use crate::model::knowledge::projects;
use crate::solve::{Catalog, Request};
use crate::sources::cache::Cache;
use crate::sources::catalog::IndexCatalog;
use crate::sources::index::Indexes;
use crate::sources::net::Client;
use crate::sources::project;
use crate::sources::store::Store;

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
}

pub struct Workspace {
    pub root: PathBuf,
    pub manifest: Manifest,
    pub store: Arc<Store>,
    pub indexes: Arc<Indexes>,
    pub builds_metadata: bool,
}

/// The folder of the nearest `stack.toml`.
pub fn find_root(start: &Path) -> Result<PathBuf> {
    project::find(start, manifest::FILE_NAME).ok_or_else(|| {
        let start = std::path::absolute(start).unwrap_or(start.to_owned());
        Error::input(format!("there is no stack.toml in {} or any folder above it", start.display()))
            .with_hint("write one with `stacklock init torch`")
    })
}

impl Workspace {
    pub fn find(start: &Path, settings: &Settings) -> Result<Self> {
        let root = find_root(start)?;
        Self::new(project::read_manifest(&root)?, root, settings)
    }

    /// For commands that work from the lock. A `stack.toml` beside it must match it, and names the default index.
    pub fn with_lock(settings: &Settings) -> Result<(Self, Stored, Vec<Difference>)> {
        let here = Path::new(".");
        let root = find_root(here).or_else(|error| project::find(here, lock::FILE_NAME).ok_or(error))?;
        let manifest = root.join(manifest::FILE_NAME).is_file().then(|| project::read_manifest(&root)).transpose()?;
        let stored = project::read_lock(&root)?;
        let differences = lock::differences(&stored, manifest.as_ref());
        let manifest = manifest.or_else(|| Some(stored.lock()?.inputs.clone())).unwrap_or_default();
        Ok((Self::new(manifest, root, settings)?, stored, differences))
    }

    pub fn new(manifest: Manifest, root: PathBuf, settings: &Settings) -> Result<Self> {
        let client = Arc::new(Client::new(settings.offline)?);
        let mut cache = Cache::new(settings.cache_dir.clone());
        if let Some(location) = &settings.shared_cache {
            let (url, client) = (location.url(Path::new("."))?, client.impatient()?);
            location.credentials.iter().for_each(|credentials| client.add_credentials(&url, credentials.clone()));
            cache.read_also_from(url, client);
        }
        let cache = Arc::new(cache);
        let indexes = Indexes::new(&manifest, &root, settings.default_index.clone(), client.clone(), cache.clone())?;
        Ok(Self {
            root,
            manifest,
            store: Arc::new(Store::new(client, cache, settings.refresh)),
            indexes: Arc::new(indexes),
            builds_metadata: settings.builds_metadata,
        })
    }

    /// The catalog for a request, whose short names are then spelled out where no index lists them.
    pub fn catalog(&self, request: &mut Request) -> Result<IndexCatalog> {
        let catalog = IndexCatalog::new(self.store.clone(), self.indexes.clone(), &self.manifest, request)?;
        for requirement in &mut request.requirements {
            requirement.name = meaning(&catalog, &requirement.name)?;
        }
        for limits in [&mut request.constraints, &mut request.overrides] {
            for (name, specifier) in std::mem::take(limits) {
                let known = limits.entry(meaning(&catalog, &name)?).or_default();
                *known = known.and(&specifier);
            }
        }
        for names in [&mut request.preferences.allow_prereleases, &mut request.preferences.upgrade] {
            *names = names.iter().map(|name| meaning(&catalog, name)).collect::<Result<_>>()?;
        }
        Ok(catalog)
    }

    /// The locked file as its index lists it today.
    pub fn listed_file(&self, package: &LockedPackage) -> Result<Option<IndexFile>> {
        if package.index == URLS {
            return self
                .indexes
                .direct_file(&package.url.as_deref().unwrap_or_default().parse().map_err(Error::input)?)
                .map(Some);
        }
        let page = self.store.page(&self.indexes.by_name(&package.index)?, &package.name)?;
        let named = page.iter().flat_map(|page| &page.files).filter(|file| file.filename == package.filename);
        Ok(named
            .max_by_key(|file| (package.url.as_ref() == Some(&file.url), file.hashes.contains(&package.sha256)))
            .cloned())
    }

    /// Where to download a locked file. A locked address is used as it is: delisted files often stay there.
    pub fn address(&self, package: &LockedPackage) -> Result<url::Url> {
        if let Some(url) = package.url.as_deref().and_then(|url| url::Url::parse(url).ok()) {
            return Ok(url);
        }
        let gone = || {
            Error::new(Kind::Gone, format!("index `{}` no longer lists {}", package.index, package.filename))
                .with_hint(format!("run `stacklock lock --upgrade-package {}`", package.name))
        };
        self.listed_file(package)?.ok_or_else(gone)?.parsed_url()
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        self.store.client.cancel();
    }
}

/// `flashinfer-python` for `flashinfer`, unless an index has a project of that very name.
pub fn meaning(catalog: &dyn Catalog, name: &PackageName) -> Result<PackageName> {
    match projects().alias(name.as_str()) {
        Some(full) if catalog.listing(name)?.is_unknown() => pep::package_name(full).map_err(Error::input),
        _ => Ok(name.clone()),
    }
}
