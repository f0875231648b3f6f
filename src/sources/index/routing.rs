//! Which indexes serve a project.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::configured::{self, Configured};
use super::default::installers_own;
use super::source::Index;
use crate::base::error::{Error, Result};
use crate::base::pep::PackageName;
use crate::formats::manifest::{DEFAULT, Manifest};
use crate::model::address::Address;
use crate::model::index_file::{EXTRA_PREFIX, IndexFile, URLS};
use crate::model::knowledge::{self, Route, Vendor};
use crate::model::location::Location;
use crate::model::target::Rocm;
use crate::model::target::{CudaVersion, Target};
use crate::sources::cache::Cache;
use crate::sources::net::{self, Client};
use crate::sources::settings::{FileRules, InstallerSettings, Restrictions};

/// The indexes of one manifest.
pub struct Indexes {
    manifest: Manifest,
    root: PathBuf,
    given_default: Option<Location>,
    default: OnceLock<Result<Index>>,
    pub settings: InstallerSettings,
    pub restrictions: Restrictions,
    configured: OnceLock<Result<Configured>>,
    client: Arc<Client>,
    cache: Arc<Cache>,
}

pub enum Routing {
    Files(Vec<IndexFile>),
    Only(Index),
    Vendors(Vec<Folders>),
}

/// What one vendor has for a project.
pub struct Folders {
    pub exact: Vec<Index>,
    /// For other minors of the same major, whose builds may still link. They serve if no exact one lists the project.
    pub nearby: Vec<Index>,
    pub also_default: bool,
}

impl Indexes {
    /// `given_default` is the command line's choice, which outranks the manifest's.
    pub fn new(
        manifest: &Manifest,
        root: &Path,
        given_default: Option<Location>,
        settings: InstallerSettings,
        client: Arc<Client>,
        cache: Arc<Cache>,
    ) -> Result<Self> {
        configured::add_credentials(&settings, &client);
        for location in manifest.locations() {
            if let Some(credentials) = &location.credentials {
                client.add_credentials(&location.address(root)?, credentials.clone());
            }
        }
        let named = manifest
            .index
            .iter()
            .map(|index| (&index.name, &index.url))
            .chain(&manifest.resolve.mirrors);
        for (name, location) in named {
            if let Some(credentials) = net::credentials_from_environment(name.as_str()) {
                client.add_credentials(&location.address(root)?, credentials);
            }
        }
        Ok(Self {
            manifest: manifest.clone(),
            root: root.to_owned(),
            given_default,
            default: OnceLock::new(),
            restrictions: settings.restrictions.clone().with_manifest(manifest),
            settings,
            configured: OnceLock::new(),
            client,
            cache,
        })
    }

    /// The default index, if the command line or the manifest names it.
    pub fn named_default(&self) -> Result<Option<Index>> {
        match (&self.given_default, self.manifest.default_index()) {
            (Some(location), _) => self.as_default(location, Path::new("."), false).map(Some),
            (None, Some(entry)) => self
                .as_default(&entry.url, &self.root, entry.flat)
                .map(Some),
            (None, None) => Ok(None),
        }
    }

    pub fn is_default_in_manifest(&self) -> bool {
        self.given_default.is_none() && self.manifest.default_index().is_some()
    }

    /// The default index, unless nothing names one, so that the installer's own serves.
    pub fn chosen_default(&self) -> Result<Option<Index>> {
        if let Some(index) = self.named_default()? {
            return Ok(Some(index));
        }
        match (&self.configured()?.default, &self.settings.no_index) {
            (Some(index), _) => {
                // Its name's variables outrank a login in its address, and are known to the client already.
                let mut location = index.location.clone();
                location.credentials = None;
                self.as_default(&location, &index.base, index.is_flat)
                    .map(Some)
            }
            (None, Some(origin)) => Err(Error::input(format!(
                "{origin} allows no index, and no `find-links` is set"
            ))
            .with_hint("set one, or pass --default-index URL")),
            (None, None) => Ok(None),
        }
    }

    /// Found on first use, so that a stack without default packages needs no installer.
    pub fn default_index(&self) -> Result<Index> {
        let find = || match self.chosen_default()? {
            Some(index) => Ok(index),
            None => self.as_default(&installers_own(&self.cache)?, Path::new("."), false),
        };
        self.default.get_or_init(find).clone()
    }

    /// The indexes that only the installer's settings name.
    pub fn extras(&self) -> Result<&[Index]> {
        Ok(&self.configured()?.extras)
    }

    fn configured(&self) -> Result<&Configured> {
        let is_known = |address: &Address| {
            let is_it = |location: &Location| {
                location
                    .address(&self.root)
                    .is_ok_and(|own| own.is_same_place(address))
            };
            self.manifest.index.iter().any(|entry| is_it(&entry.url))
                || self
                    .vendors()
                    .any(|vendor| address.expose().as_str().starts_with(&vendor.url))
        };
        let read = || Configured::new(self.settings.unless_faulty()?, is_known);
        self.configured
            .get_or_init(read)
            .as_ref()
            .map_err(Clone::clone)
    }

    /// What the installer's settings have had to do with this run.
    pub fn notes(&self) -> &[String] {
        self.configured
            .get()
            .and_then(|read| read.as_ref().ok())
            .map_or(&[], |configured| &configured.notes)
    }

    fn vendors(&self) -> impl Iterator<Item = &'static Vendor> {
        let enabled = &self.manifest.resolve.vendor_indexes;
        knowledge::vendors()
            .iter()
            .filter(|vendor| enabled.iter().any(|name| name.as_str() == vendor.name))
    }

    fn as_default(&self, location: &Location, base: &Path, is_flat: bool) -> Result<Index> {
        let url = location.address(base)?;
        if let Some(credentials) =
            net::credentials_from_environment(DEFAULT).or_else(|| location.credentials.clone())
        {
            self.client.add_credentials(&url, credentials);
        }
        Ok(Index::new(DEFAULT, url, is_flat))
    }

    /// The indexes that are asked for every package, ahead of the default one.
    pub fn searched(&self) -> Result<Vec<Index>> {
        let mut searched = Vec::new();
        for entry in self
            .manifest
            .index
            .iter()
            .filter(|entry| entry.search && !entry.default)
        {
            searched.push(Index {
                hides_later: !self.settings.merges_indexes(),
                ..self.by_name(entry.name.as_str())?
            });
        }
        let configured = self.configured()?;
        let own = searched.len();
        searched.extend(configured.extras.iter().cloned());
        // In uv, its variables go before a `pyproject.toml`.
        if self.manifest.derived.from_pyproject {
            searched[..own + configured.from_variables].rotate_left(own);
        }
        Ok(searched)
    }

    /// `wanted` is the manifest with the extras and groups that are being solved.
    /// `series_of` gives the series, such as `2.9.0`, that a package may have in the stack.
    pub fn route(
        &self,
        project: &PackageName,
        target: &Target,
        wanted: &Manifest,
        series_of: impl Fn(&str) -> Result<Vec<String>>,
    ) -> Result<Routing> {
        let entry = wanted.entry(project);
        if let Some(entry) = entry.filter(|entry| !entry.urls.is_empty()) {
            return entry
                .urls
                .iter()
                .map(|location| self.direct_file(location))
                .collect::<Result<_>>()
                .map(Routing::Files);
        }
        if let Some(name) = entry.and_then(|entry| entry.index.as_ref()) {
            return self.by_name(name.as_str()).map(Routing::Only);
        }
        let mut vendors = Vec::new();
        for vendor in self.vendors() {
            let Some(route) = vendor.route(project.as_str()) else {
                continue;
            };
            let mut pages = vec![("".to_owned(), "")];
            if let Some(other) = &route.page_for_each {
                pages = series_of(other)?
                    .iter()
                    .map(|series| (format!("{other}-{series}+"), ".html"))
                    .collect();
            }
            let [exact, nearby] = folders(route, target, Self::wants_cpu_builds(wanted, target))
                .map(|folders| {
                    let places = folders.iter().flat_map(|folder| {
                        pages
                            .iter()
                            .map(move |(start, end)| format!("{start}{folder}{end}"))
                    });
                    places
                        .map(|place| {
                            self.by_name(format!("{}/{place}", vendor.name).trim_end_matches('/'))
                        })
                        .collect::<Result<_>>()
                });
            vendors.push(Folders {
                exact: exact?,
                nearby: nearby?,
                also_default: route.also_default,
            });
        }
        Ok(Routing::Vendors(vendors))
    }

    fn wants_cpu_builds(manifest: &Manifest, target: &Target) -> bool {
        let requested = manifest.requirements(&target.name);
        let mut limits = requested
            .iter()
            .map(|it| &it.specifier)
            .chain(manifest.constraints.values())
            .chain(manifest.overrides.values());
        target.is_for_cpu()
            || target.cuda.allows_no_cuda()
                && limits.any(|specifier| specifier.to_string().contains("+cpu"))
    }

    /// The restrictions on a package's files from the index of this name. That index need not be set on this machine.
    pub fn rules(&self, package: &PackageName, index: &str) -> Result<FileRules> {
        if self.restrictions.is_empty() {
            return Ok(FileRules::default());
        }
        let known = match index {
            URLS => return Ok(self.restrictions.for_files(package, None, true)),
            DEFAULT => self.chosen_default()?,
            _ => self
                .for_locked(index)
                .ok()
                .and_then(|indexes| indexes.into_iter().next()),
        };
        let is_flat = known.as_ref().is_some_and(|index| index.is_flat);
        Ok(self.restrictions.for_files(
            package,
            known.as_ref().map(|index| &index.address),
            is_flat,
        ))
    }

    /// Where to look for a file that a lock has from the index `name`.
    ///
    /// Each machine names the indexes of its settings in its own way, and a file is known by its hash. So any of them
    /// may stand in for the one that the lock names.
    pub fn for_locked(&self, name: &str) -> Result<Vec<Index>> {
        let Some(setting) = name.strip_prefix(EXTRA_PREFIX) else {
            return Ok(vec![self.by_name(name)?]);
        };
        let mut extras = self.extras()?.to_vec();
        if extras.is_empty() {
            let message = format!(
                "the lock uses index `{setting}`, which uv's and pip's settings here do not have"
            );
            return Err(Error::input(message).with_hint(
                "set UV_INDEX to its address, or name it in the manifest as an [[index]]",
            ));
        }
        extras.sort_by_key(|index| index.name != name);
        Ok(extras)
    }

    /// An index of the manifest, the default one, or a preset's folder such as `pytorch/cu130`.
    pub fn by_name(&self, name: &str) -> Result<Index> {
        match self
            .manifest
            .index
            .iter()
            .find(|entry| entry.name.as_str() == name)
        {
            Some(entry) if !entry.default => {
                return Ok(Index::new(name, entry.url.address(&self.root)?, entry.flat));
            }
            None if name != DEFAULT => {}
            _ => return self.default_index(),
        }
        let (preset, folder) = name.split_once('/').unwrap_or((name, ""));
        let vendor = knowledge::vendors()
            .iter()
            .find(|vendor| vendor.name == preset);
        let vendor = vendor.ok_or_else(|| {
            Error::input(format!("no index is named `{name}`")).with_hint("run `stacklock lock`")
        })?;
        let mirror = self
            .manifest
            .resolve
            .mirrors
            .iter()
            .find(|(name, _)| name.as_str() == preset);
        let location = mirror.map_or_else(
            || vendor.url.parse().map_err(Error::input),
            |(_, mirror)| Ok(mirror.clone()),
        )?;
        let url = location.address(&self.root)?.join([folder]);
        Ok(Index {
            forbidden_means_absent: vendor.forbidden_means_absent,
            ..Index::new(name, url, folder.ends_with(".html"))
        })
    }

    pub fn direct_file(&self, location: &Location) -> Result<IndexFile> {
        let url = location.address(&self.root)?;
        IndexFile::at_address(&url).ok_or_else(|| {
            Error::input(format!("`{url}` does not name a wheel or a source archive"))
                .with_hint("list files that end in .whl, under their original names")
        })
    }
}

/// The folders for the target's versions, and those for other minors of their majors.
fn folders(route: &Route, target: &Target, wants_cpu: bool) -> [Vec<String>; 2] {
    let cuda = |folder: &str| {
        CudaVersion::from_label(folder).map(|(major, minor)| CudaVersion {
            major,
            minor: minor.unwrap_or(0),
        })
    };
    let is_exact = |folder: &String| match (cuda(folder), Rocm::from_label(folder)) {
        (Some(version), _) => target.allows_cuda(version),
        (_, Some(version)) => target.rocm.is_some_and(|wanted| wanted.allows(version)),
        _ => folder != "cpu" || wants_cpu,
    };
    let (mut exact, mut nearby): (Vec<String>, Vec<String>) =
        route.folders.iter().cloned().partition(is_exact);
    nearby.retain(|folder| {
        cuda(folder).is_some_and(|version| {
            target
                .cuda_versions()
                .any(|allowed| allowed.major == version.major)
        }) || Rocm::from_label(folder)
            .zip(target.rocm)
            .is_some_and(|(version, wanted)| wanted.allows_major(version.major))
    });
    // A version newer than the preset's list may have a folder by now.
    if let [only] = target.cuda_versions().collect::<Vec<_>>()[..]
        && route
            .folders
            .iter()
            .filter_map(|folder| cuda(folder))
            .max()
            .is_some_and(|newest| newest < only)
    {
        exact.push(format!("cu{}{}", only.major, only.minor));
    }
    let newest_rocm = route
        .folders
        .iter()
        .filter_map(|folder| Rocm::from_label(folder))
        .max();
    let is_newer = |wanted: &Rocm| {
        wanted.minor.is_some() && newest_rocm.is_some_and(|newest| newest < *wanted)
    };
    exact.extend(
        target
            .rocm
            .filter(is_newer)
            .map(|wanted| format!("rocm{wanted}")),
    );
    [exact, nearby]
}
