//! The one candidate of a package that comes from a commit, a folder, an archive or the base image.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::archive;
use super::cache::Bucket;
use super::folder;
use super::git::Checkout;
use super::project_files::ProjectFiles;
use super::store::Store;
use crate::base::error::{Error, Result};
use crate::base::pep::{Metadata, PackageName};
use crate::base::sync::locked;
use crate::formats::base::Record;
use crate::formats::manifest::PackageEntry;
use crate::model::location::Location;
use crate::model::release::Given;
use crate::model::source::{PackageSource, Repository, Revision, Subdirectory};

pub struct Trees {
    root: PathBuf,
    files: Arc<ProjectFiles>,
    store: Arc<Store>,
    /// The sha256 that the lock has for each archive on a server.
    archives: Mutex<BTreeMap<Location, String>>,
    /// The commit that each revision stands for. One lock has one, whatever is pushed meanwhile.
    commits: Mutex<Vec<(Repository, Option<Revision>, Revision)>>,
}

impl Trees {
    pub fn new(root: &Path, files: Arc<ProjectFiles>, store: Arc<Store>) -> Self {
        Self {
            root: root.to_owned(),
            files,
            store,
            archives: Mutex::default(),
            commits: Mutex::default(),
        }
    }

    /// Takes the archive with this hash for that address, whatever is served there by now.
    pub fn keep_archive(&self, archive: &Location, sha256: &str) {
        if !archive.is_path() {
            locked(&self.archives).insert(archive.clone(), sha256.to_owned());
        }
    }

    /// Takes `commit` for whatever `entry` names.
    pub fn keep(&self, entry: &PackageEntry, commit: &Revision) {
        locked(&self.commits).extend(
            entry
                .git
                .clone()
                .map(|git| (git, entry.rev.clone(), commit.clone())),
        );
    }

    /// `None` if the entry names no repository, folder or archive.
    pub fn read(
        &self,
        name: &PackageName,
        entry: &PackageEntry,
    ) -> Result<Option<(PackageSource, Metadata)>> {
        if let Some(path) = &entry.path {
            let source = PackageSource::Folder {
                path: path.clone(),
                editable: entry.editable,
            };
            let metadata = folder::metadata(&self.files, &self.root.join(path.to_string()), name)
                .map_err(|error| error.context(&source))?;
            return Ok(Some((source, metadata)));
        }
        if let Some(location) = entry.archive(name) {
            return self
                .read_archive(name, location, entry.subdirectory.as_ref())
                .map(Some);
        }
        let Some(git) = &entry.git else {
            return Ok(None);
        };
        let source = |commit| PackageSource::Git {
            git: git.clone(),
            commit,
            subdirectory: entry.subdirectory.clone(),
        };
        let key = |source: &PackageSource| format!("{name} {source}");
        let kept = locked(&self.commits)
            .iter()
            .find(|(url, rev, _)| (url, rev) == (git, &entry.rev))
            .map(|it| it.2.clone());
        let wanted = kept.or(entry.rev.clone());
        if let Some(source) = wanted.clone().filter(Revision::is_whole_commit).map(source)
            && let Some(metadata) = self.store.cache.get(Bucket::Metadata, &key(&source))
        {
            return Ok(Some((source, metadata)));
        }
        let checkout = self.check_out(git, wanted.as_ref(), false)?;
        let commit = checkout.commit()?;
        self.keep(entry, &commit);
        let source = source(commit);
        let metadata = folder::metadata(
            &ProjectFiles::default(),
            &project_in(&checkout, entry.subdirectory.as_ref()),
            name,
        )
        .map_err(|error| error.context(&source))?;
        self.store
            .cache
            .put(Bucket::Metadata, &key(&source), &metadata);
        Ok(Some((source, metadata)))
    }

    fn read_archive(
        &self,
        name: &PackageName,
        location: &Location,
        subdirectory: Option<&Subdirectory>,
    ) -> Result<(PackageSource, Metadata)> {
        let source = |sha256| PackageSource::Archive {
            archive: location.clone(),
            sha256,
            subdirectory: subdirectory.cloned(),
        };
        let key = |sha256: &str| format!("{name} archive {sha256} {subdirectory:?}");
        let kept = locked(&self.archives).get(location).cloned();
        if let Some(sha256) = &kept
            && let Some(metadata) = self.store.cache.get(Bucket::Metadata, &key(sha256))
        {
            return Ok((source(sha256.clone()), metadata));
        }
        let address = location.address(&self.root)?;
        let (sha256, metadata) = archive::read(&self.store, &address, name, subdirectory)?;
        if kept.is_some_and(|kept| kept != sha256) {
            return Err(Error::input(format!(
                "{address} is no longer the archive that was locked"
            ))
            .with_hint(format!(
                "to take it as it is now, run `stacklock lock --upgrade-package {name}`"
            )));
        }
        self.keep_archive(location, &sha256);
        self.store
            .cache
            .put(Bucket::Metadata, &key(&sha256), &metadata);
        Ok((source(sha256), metadata))
    }

    /// What a build back end says. `setting` names all else that this depends on.
    pub fn built_metadata(
        &self,
        (name, source): (&PackageName, &PackageSource),
        setting: &str,
        build: impl FnOnce(&Path) -> Result<Metadata>,
    ) -> Result<Metadata> {
        let cached = |identity: String, build: Box<dyn FnOnce() -> Result<Metadata> + '_>| {
            let key = format!("built {name} {identity} {setting}");
            match self.store.cache.get(Bucket::Settings, &key) {
                Some(known) => Ok(known),
                None => build()
                    .inspect(|metadata| self.store.cache.put(Bucket::Settings, &key, metadata)),
            }
        };
        match source {
            PackageSource::Git {
                git,
                commit,
                subdirectory,
            } => {
                let in_checkout = || {
                    build(&project_in(
                        &self.check_out(git, Some(commit), true)?,
                        subdirectory.as_ref(),
                    ))
                };
                cached(source.to_string(), Box::new(in_checkout))
            }
            PackageSource::Archive {
                archive,
                sha256,
                subdirectory,
            } => {
                let in_archive =
                    || archive::with_download(&self.store, &archive.address(&self.root)?, build);
                cached(format!("{sha256} {subdirectory:?}"), Box::new(in_archive))
            }
            // A folder's build may read any of its files, so its answer is not kept.
            PackageSource::Folder { path, .. } | PackageSource::Base { base: path } => {
                build(&self.root.join(path.to_string()))
            }
        }
    }

    fn check_out<'a>(
        &self,
        git: &'a Repository,
        revision: Option<&Revision>,
        for_build: bool,
    ) -> Result<Checkout<'a>> {
        if self.store.client.offline && git.url().scheme() != "file" {
            return Err(Error::network(format!("{git} is not in the cache"))
                .with_hint("run the command once without --offline"));
        }
        Checkout::new(git, revision, for_build)
    }
}

fn project_in(checkout: &Checkout<'_>, subdirectory: Option<&Subdirectory>) -> PathBuf {
    checkout
        .path()
        .join(subdirectory.map(ToString::to_string).unwrap_or_default())
}

/// The name that the project in a repository gives itself.
pub fn name_in_repository(entry: &PackageEntry) -> Result<Option<PackageName>> {
    let checkout = entry
        .git
        .as_ref()
        .map(|git| Checkout::new(git, entry.rev.as_ref(), false))
        .transpose()?;
    Ok(checkout
        .and_then(|checkout| folder::name(&project_in(&checkout, entry.subdirectory.as_ref()))))
}

/// A base image, and the file that records it.
pub struct Base {
    pub file: Location,
    pub record: Record,
}

impl Base {
    pub fn package(&self, name: &PackageName) -> Result<Option<Given>> {
        let found = self
            .record
            .package(name)
            .map_err(|error| error.context(&self.file))?;
        Ok(found.map(|(metadata, facts)| Given {
            source: PackageSource::Base {
                base: self.file.clone(),
            },
            metadata: Arc::new(metadata),
            facts: Arc::new(facts),
        }))
    }
}
