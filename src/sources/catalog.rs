//! Serves the solver from indexes, and prefetches to hide the network.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use crate::base::error::{Error, Kind, Result};
use crate::base::pep::{MarkerEnvironment, Metadata, Origin, PackageName, Requirement, Source};
use crate::base::sync::{Memo, Pool, locked, parallel_map};
use crate::base::text;
use crate::formats::manifest::Manifest;
use crate::link::{self, Analysis};
use crate::model::device::Coverage;
use crate::model::index_file::{IndexFile, URLS};
use crate::model::release::{Candidate, Listing, MetadataOutcome, version_in_filename};
use crate::model::target::Target;
use crate::solve::{Catalog, Request};
use crate::sources::backend::{self, Build};
use crate::sources::index::{Filter, Index, Indexes, Page, Routing};
use crate::sources::store::Store;

/// The catalog of a manifest's indexes, for one target.
pub struct IndexCatalog(Arc<Shared>);

struct Shared {
    store: Arc<Store>,
    indexes: Arc<Indexes>,
    manifest: Manifest,
    /// Only steers guesses at what the solver will choose.
    request: Request,
    target: Target,
    filter: Filter,
    markers: MarkerEnvironment,
    listings: Memo<PackageName, Result<Arc<Listing>>>,
    analyses: Memo<String, Result<Arc<Analysis>>>,
    followed: Mutex<HashSet<Requirement>>,
    /// Each run of the solver repeats its hints, and a thread for each would cost more than the run.
    hinted_metadata: Mutex<HashSet<String>>,
    light_work: Pool,
    heavy_work: Pool,
}

impl IndexCatalog {
    pub fn new(store: Arc<Store>, indexes: Arc<Indexes>, manifest: &Manifest, request: &Request) -> Result<Self> {
        let target = request.target.clone();
        // Offline, nothing waits on a network, and more threads than cores only cost.
        let threads = |online| {
            if store.client.offline {
                std::thread::available_parallelism().map_or(2, usize::from).min(online)
            } else {
                online
            }
        };
        Ok(Self(Arc::new(Shared {
            filter: Filter {
                tags: target.tags()?,
                python: target.python.version(),
                cutoff: manifest.resolve.exclude_newer,
            },
            markers: target.markers()?,
            light_work: Pool::new(threads(48)),
            heavy_work: Pool::new(threads(24)),
            store,
            indexes,
            manifest: manifest.clone(),
            request: request.clone(),
            target,
            listings: Memo::default(),
            analyses: Memo::default(),
            followed: Mutex::default(),
            hinted_metadata: Mutex::default(),
        })))
    }
}

impl Drop for IndexCatalog {
    fn drop(&mut self) {
        self.0.light_work.clear();
        self.0.heavy_work.clear();
    }
}

impl Catalog for IndexCatalog {
    fn listing(&self, name: &PackageName) -> Result<Arc<Listing>> {
        self.0.listing(name)
    }

    fn metadata(&self, candidate: &Candidate) -> Result<MetadataOutcome> {
        // Only here, since no guess of the prefetcher's may run a package's code.
        match self.0.metadata(candidate)? {
            Ok(metadata) if metadata.needs_build() && self.0.request.builds_metadata => {
                self.0.build_metadata(candidate, &metadata.source.clone().unwrap_or_default()).map(Ok)
            }
            outcome => Ok(outcome),
        }
    }

    fn analysis(&self, candidate: &Candidate) -> Result<Arc<Analysis>> {
        self.0.analysis(candidate)
    }

    fn coverage(&self, candidate: &Candidate, path: &str) -> Result<Coverage> {
        self.0.store.coverage(&candidate.file, path, |coverage| {
            link::is_served(&candidate.name, coverage, &self.0.target, &self.0.request.knowledge)
        })
    }

    fn prefetch_requirements(&self, requirements: &[Requirement]) {
        requirements.iter().for_each(|requirement| self.0.follow(requirement));
    }

    fn prefetch_metadata(&self, candidate: &Arc<Candidate>) {
        if locked(&self.0.hinted_metadata).insert(candidate.file.url.clone()) {
            let (shared, candidate) = (self.0.clone(), candidate.clone());
            self.0.light_work.spawn(move || drop(shared.metadata(&candidate)));
        }
    }

    fn prefetch_analysis(&self, candidate: &Arc<Candidate>) {
        self.0.prefetch_analysis(candidate);
    }
}

impl Shared {
    fn listing(&self, name: &PackageName) -> Result<Arc<Listing>> {
        self.listings.get(name, || {
            let pages = self.pages(name)?;
            let files =
                pages.iter().flat_map(|(index, page)| page.files.iter().map(move |file| (index.as_str(), file)));
            Ok(Arc::new(self.filter.listing(name, files)))
        })
    }

    fn pages(&self, name: &PackageName) -> Result<Vec<(String, Arc<Page>)>> {
        let read = |index: &Index| Ok(self.store.page(index, name)?.map(|page| (index.name.clone(), page)));
        match self.indexes.route(name, &self.target)? {
            Routing::Files(files) => {
                let is_stranger = |file: &&IndexFile| version_in_filename(name, &file.filename).is_none();
                match files.iter().find(is_stranger) {
                    Some(file) => Err(Error::input(format!("{} is not named like a file of {name}", file.filename))
                        .with_hint("list it under its own project, with its original name")),
                    None => Ok(vec![(URLS.to_owned(), Arc::new(Page { files }))]),
                }
            }
            Routing::Only(index) => Ok(Vec::from_iter(read(&index)?)),
            Routing::Vendors { indexes, also_default } => {
                // The newest folder first: it wins ties between unlabelled builds.
                let mut pages: Vec<_> = parallel_map(&indexes, 8, read)?.into_iter().rev().flatten().collect();
                if also_default || pages.iter().all(|(_, page)| page.files.is_empty()) {
                    pages.extend(read(&self.indexes.default_index()?)?);
                }
                Ok(pages)
            }
        }
    }

    fn metadata(&self, candidate: &Candidate) -> Result<MetadataOutcome> {
        let Candidate { name, version, file, .. } = candidate;
        let declared = self
            .manifest
            .metadata
            .iter()
            .filter(|entry| entry.package == *name && entry.version.as_ref().is_none_or(|only| only == version));
        let read = self.store.metadata(file, name, version);
        let Some(entry) = declared.max_by_key(|entry| entry.version.is_some()).filter(|_| !file.is_wheel()) else {
            return read;
        };
        // The archive is still asked what its build needs.
        let source = match read {
            Err(error) if error.is(Kind::Malformed) => None,
            read => read?.ok().and_then(|metadata| metadata.source.clone()),
        };
        let source = Some(Source { origin: Some(Origin::Manifest), ..source.unwrap_or_default() });
        Ok(Ok(Arc::new(Metadata { source, ..Metadata::new(name.clone(), version.clone(), entry.requires.clone()) })))
    }

    /// Asks the back end of a source archive that does not tell its dependencies.
    fn build_metadata(&self, Candidate { name, file, .. }: &Candidate, source: &Source) -> Result<Arc<Metadata>> {
        let settings = self.manifest.build.get(name);
        let mut requires = self.manifest.build_requires(name, source, &self.markers);
        // A framework is taken in a version that the stack may have.
        for wanted in
            requires.iter_mut().filter(|wanted| self.request.knowledge.projects.is_framework(wanted.name.as_str()))
        {
            let limits = [
                self.request.requirement(&wanted.name).map(|own| &own.specifier),
                self.request.constraints.get(&wanted.name),
            ];
            wanted.specifier = limits.into_iter().flatten().fold(wanted.specifier.clone(), |all, limit| all.and(limit));
        }
        let variables = settings
            .into_iter()
            .flat_map(|settings| &settings.env)
            .map(|(name, value)| (name.as_str(), value.as_str()))
            .collect();
        let build = Build {
            source,
            requires: &requires,
            variables,
            python: self.target.python,
            index: self.indexes.named_default()?,
            is_offline: self.store.client.offline,
        };
        let setting = format!(
            "{} {:?} {} {:?}",
            build.python,
            backend::interpreter(build.python),
            text::join(&requires, " "),
            build.variables
        );
        let built = self.store.built_metadata(file, &setting, |archive| {
            build.metadata(archive).map_err(|error| {
                let hint = format!("name what it lacks under [build.{name}], as `requires` or `env`; or list its dependencies under [[metadata]]");
                error.context(&file.filename).with_hint(hint)
            })
        })?;
        Ok(Arc::new(Metadata { source: Some(Source { origin: Some(Origin::Build), ..source.clone() }), ..built }))
    }

    fn analysis(&self, candidate: &Candidate) -> Result<Arc<Analysis>> {
        self.analyses.get(&candidate.file.url, || {
            let facts = if candidate.file.is_wheel() { self.store.facts(&candidate.file)? } else { Arc::default() };
            let requires = self.metadata(candidate)?.map(|metadata| metadata.requires.clone()).unwrap_or_default();
            let requires: Vec<_> = requires.into_iter().filter(|wanted| wanted.applies(&self.markers, None)).collect();
            Ok(Arc::new(Analysis::new(
                facts,
                (&candidate.name, &candidate.version, &requires),
                &self.target,
                &self.request.knowledge,
                &self.manifest.waiver,
            )))
        })
    }

    fn prefetch_analysis(self: &Arc<Self>, candidate: &Arc<Candidate>) {
        if !self.analyses.has(&candidate.file.url) {
            let (shared, candidate) = (self.clone(), candidate.clone());
            self.heavy_work.spawn(move || drop(shared.analysis(&candidate)));
        }
    }

    /// Guesses the solver's choice for a requirement, and fetches its metadata and its dependencies in turn.
    fn follow(self: &Arc<Self>, requirement: &Requirement) {
        if requirement.is_url || !locked(&self.followed).insert(requirement.clone()) {
            return;
        }
        let (shared, requirement) = (self.clone(), requirement.clone());
        self.light_work.spawn(move || {
            let Some(candidate) = shared.guess(&requirement) else { return };
            // Verifying starts with what the manifest names, so that need not wait for the rest of the metadata.
            if shared.request.requirements.contains(&requirement) {
                shared.prefetch_analysis(&candidate);
            }
            let Ok(Ok(metadata)) = shared.metadata(&candidate) else { return };
            if shared.request.ignore_declared.as_ref().is_some_and(|(name, _)| *name == requirement.name) {
                return;
            }
            let extras = || [None].into_iter().chain(requirement.extras.iter().map(Some));
            for dependency in metadata
                .requires
                .iter()
                .filter(|dependency| extras().any(|extra| dependency.applies(&shared.markers, extra)))
            {
                shared.follow(dependency);
            }
        });
    }

    fn guess(&self, requirement: &Requirement) -> Option<Arc<Candidate>> {
        let Request { overrides, constraints, preferences, .. } = &self.request;
        let name = &requirement.name;
        let listing = self.listing(name).ok()?;
        // A package that something pins is seldom chosen in any other version.
        let pin = locked(&self.followed)
            .iter()
            .filter(|other| other.name == *name && other.specifier.is_pin())
            .map(|other| other.specifier.clone())
            .next();
        let own = Some(overrides.get(name).unwrap_or(&requirement.specifier));
        let limits = [
            own,
            constraints.get(name),
            self.request.requirement(name).map(|requested| &requested.specifier),
            pin.as_ref().filter(|_| !requirement.specifier.is_pin()),
        ];
        let fits = |candidate: &Candidate| {
            !candidate.file.is_yanked && limits.iter().flatten().all(|limit| limit.contains(&candidate.version))
        };
        let best = preferences.best(
            &listing,
            (0..listing.candidates.len()).filter(|at| fits(&listing.candidates[*at])),
            &self.target,
        )?;
        Some(listing.candidates[best].clone())
    }
}
