//! The one candidate of a package that comes from a commit, a folder or the base image.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::cache::{Bucket, Cache};
use super::folder;
use super::git::Checkout;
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
    cache: Arc<Cache>,
    is_offline: bool,
    /// The commit that each revision stands for. One lock has one, whatever is pushed meanwhile.
    commits: Mutex<Vec<(Repository, Option<Revision>, Revision)>>,
}

impl Trees {
    pub fn new(root: &Path, cache: Arc<Cache>, is_offline: bool) -> Self {
        Self { root: root.to_owned(), cache, is_offline, commits: Mutex::default() }
    }

    /// Takes `commit` for whatever `entry` names.
    pub fn keep(&self, entry: &PackageEntry, commit: &Revision) {
        locked(&self.commits).extend(entry.git.clone().map(|git| (git, entry.rev.clone(), commit.clone())));
    }

    /// `None` if the entry names neither a repository nor a folder.
    pub fn read(&self, name: &PackageName, entry: &PackageEntry) -> Result<Option<(PackageSource, Metadata)>> {
        if let Some(path) = &entry.path {
            let source = PackageSource::Folder { path: path.clone(), editable: entry.editable };
            let metadata =
                folder::metadata(&self.root.join(path.to_string()), name).map_err(|error| error.context(&source))?;
            return Ok(Some((source, metadata)));
        }
        let Some(git) = &entry.git else { return Ok(None) };
        let source = |commit| PackageSource::Git { git: git.clone(), commit, subdirectory: entry.subdirectory.clone() };
        let key = |source: &PackageSource| format!("{name} {source}");
        let kept =
            locked(&self.commits).iter().find(|(url, rev, _)| (url, rev) == (git, &entry.rev)).map(|it| it.2.clone());
        let wanted = kept.or(entry.rev.clone());
        if let Some(source) = wanted.clone().filter(Revision::is_whole_commit).map(source)
            && let Some(metadata) = self.cache.get(Bucket::Metadata, &key(&source))
        {
            return Ok(Some((source, metadata)));
        }
        let checkout = self.check_out(git, wanted.as_ref(), false)?;
        let commit = checkout.commit()?;
        self.keep(entry, &commit);
        let source = source(commit);
        let metadata = folder::metadata(&project_in(&checkout, entry.subdirectory.as_ref()), name)
            .map_err(|error| error.context(&source))?;
        self.cache.put(Bucket::Metadata, &key(&source), &metadata);
        Ok(Some((source, metadata)))
    }

    /// What a build back end says. `setting` names all else that this depends on.
    pub fn built_metadata(
        &self,
        (name, source): (&PackageName, &PackageSource),
        setting: &str,
        build: impl FnOnce(&Path) -> Result<Metadata>,
    ) -> Result<Metadata> {
        let (git, commit, subdirectory) = match source {
            PackageSource::Git { git, commit, subdirectory } => (git, commit, subdirectory),
            // A folder's build may read any of its files, so its answer is not kept.
            PackageSource::Folder { path, .. } | PackageSource::Base { base: path } => {
                return build(&self.root.join(path.to_string()));
            }
        };
        let key = format!("built {name} {source} {setting}");
        if let Some(known) = self.cache.get(Bucket::Settings, &key) {
            return Ok(known);
        }
        let checkout = self.check_out(git, Some(commit), true)?;
        build(&project_in(&checkout, subdirectory.as_ref()))
            .inspect(|metadata| self.cache.put(Bucket::Settings, &key, metadata))
    }

    fn check_out<'a>(&self, git: &'a Repository, revision: Option<&Revision>, for_build: bool) -> Result<Checkout<'a>> {
        if self.is_offline && git.url().scheme() != "file" {
            return Err(Error::network(format!("{git} is not in the cache"))
                .with_hint("run the command once without --offline"));
        }
        Checkout::new(git, revision, for_build)
    }
}

fn project_in(checkout: &Checkout<'_>, subdirectory: Option<&Subdirectory>) -> PathBuf {
    checkout.path().join(subdirectory.map(ToString::to_string).unwrap_or_default())
}

/// The name that the project in a repository gives itself.
pub fn name_in_repository(entry: &PackageEntry) -> Result<Option<PackageName>> {
    let checkout = entry.git.as_ref().map(|git| Checkout::new(git, entry.rev.as_ref(), false)).transpose()?;
    Ok(checkout.and_then(|checkout| folder::name(&project_in(&checkout, entry.subdirectory.as_ref()))))
}

/// A base image, and the file that records it.
pub struct Base {
    pub file: Location,
    pub record: Record,
}

impl Base {
    pub fn package(&self, name: &PackageName) -> Result<Option<Given>> {
        let found = self.record.package(name).map_err(|error| error.context(&self.file))?;
        Ok(found.map(|(metadata, facts)| Given {
            source: PackageSource::Base { base: self.file.clone() },
            metadata: Arc::new(metadata),
            facts: Arc::new(facts),
        }))
    }
}
