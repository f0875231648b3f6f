//! Serves the solver from indexes, and prefetches to hide the network.

mod pages;
mod prefetch;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::backend::{self, Build};
use super::cache::Bucket;
use super::code::{self, KnownModules, ReadAhead, WheelCode};
use super::given::{Base, Trees};
use super::index::{Filter, Indexes};
use super::store::Store;
use crate::base::error::{Error, Kind, Result};
use crate::base::pep::{
    MarkerEnvironment, Metadata, Origin, PackageName, Requirement, Source, Specifier, Version,
};
use crate::base::sync::{Memo, Pool, locked};
use crate::base::text;
use crate::check::python::Walk;
use crate::check::{self, Releases};
use crate::extract::wheel::Sources;
use crate::formats::manifest::{DeclaredMetadata, Manifest};
use crate::model::device::{Certainty, Coverage};
use crate::model::facts::{Depth, WheelFacts};
use crate::model::index_file::IndexFile;
use crate::model::release::{Candidate, Given, Listing, MetadataOutcome};
use crate::model::target::Target;
use crate::solve::{Catalog, Request};
use crate::stack::{Analysis, Code};

/// The catalog of a manifest's indexes, for one target.
pub struct IndexCatalog(Arc<Shared>);

/// Where candidates come from.
pub struct Supplies {
    pub store: Arc<Store>,
    pub indexes: Arc<Indexes>,
    pub trees: Arc<Trees>,
    pub base: Option<Arc<Base>>,
}

struct Shared {
    store: Arc<Store>,
    indexes: Arc<Indexes>,
    trees: Arc<Trees>,
    base: Option<Arc<Base>>,
    /// It has no extras or groups.
    manifest: Manifest,
    /// Only steers guesses at what the solver will choose.
    request: Request,
    target: Target,
    filter: Filter,
    markers: MarkerEnvironment,
    listings: Memo<PackageName, Result<Arc<Listing>>>,
    analyses: Memo<(String, Depth), Result<Arc<Analysis>>>,
    followed: Mutex<HashSet<Requirement>>,
    pins: Mutex<HashMap<PackageName, Specifier>>,
    /// Counts the stacks whose imports were prefetched, and the walks. Only the latest is worth going on with.
    walks: AtomicUsize,
    /// Each run of the solver repeats its hints, and a thread for each would cost more than the run.
    hinted_metadata: Mutex<HashSet<String>>,
    histories: Memo<PackageName, Result<Arc<Vec<Arc<Candidate>>>>>,
    code: Mutex<HashMap<String, Arc<WheelCode>>>,
    modules: Memo<String, Arc<KnownModules>>,
    reading_ahead: Arc<ReadAhead>,
    light_work: Pool,
    heavy_work: Pool,
}

impl IndexCatalog {
    pub fn new(
        Supplies {
            store,
            indexes,
            trees,
            base,
        }: Supplies,
        manifest: &Manifest,
        request: &Request,
    ) -> Result<Self> {
        let target = request.target.clone();
        Ok(Self(Arc::new(Shared {
            filter: Filter {
                tags: target.tags()?,
                python: target.python.version(),
            },
            markers: target.markers()?,
            light_work: Pool::new(threads(&store, 48)),
            heavy_work: Pool::new(threads(&store, 24)),
            reading_ahead: ReadAhead::new(threads(&store, 24)),
            store,
            indexes,
            trees,
            base,
            manifest: manifest.clone(),
            request: request.clone(),
            target,
            listings: Memo::default(),
            analyses: Memo::default(),
            histories: Memo::default(),
            code: Mutex::default(),
            modules: Memo::default(),
            followed: Mutex::default(),
            pins: Mutex::default(),
            walks: AtomicUsize::new(0),
            hinted_metadata: Mutex::default(),
        })))
    }
}

impl IndexCatalog {
    /// Every file that the project's indexes list, whether or not it may be installed.
    pub fn files(&self, name: &PackageName) -> Result<Vec<Arc<IndexFile>>> {
        Ok(self
            .0
            .pages(name)?
            .iter()
            .flat_map(|(_, page)| page.files.iter().cloned())
            .collect())
    }
}

impl Drop for IndexCatalog {
    fn drop(&mut self) {
        self.0.light_work.clear();
        self.0.heavy_work.clear();
        self.0.reading_ahead.pool.clear();
        locked(&self.0.code).values().for_each(|code| code.save());
    }
}

impl Catalog for IndexCatalog {
    fn analysis_at(&self, candidate: &Candidate, depth: Depth) -> Result<Arc<Analysis>> {
        self.0.analysis(
            candidate,
            if candidate.given.is_none() && candidate.file.is_wheel() {
                depth
            } else {
                Depth::Whole
            },
        )
    }

    fn prefetch_requirements(&self, requirements: &[Requirement]) {
        requirements
            .iter()
            .for_each(|requirement| self.0.follow(requirement));
    }

    fn prefetch_metadata(&self, candidate: &Arc<Candidate>) {
        if locked(&self.0.hinted_metadata).insert(candidate.file.url.clone()) {
            let (shared, candidate) = (self.0.clone(), candidate.clone());
            self.0
                .light_work
                .spawn(move || drop(shared.metadata(&candidate)));
        }
    }

    fn prefetch_analysis(&self, candidate: &Arc<Candidate>, depth: Depth) {
        self.0.prefetch_analysis(candidate, depth);
    }

    fn prefetch_pins_of(&self, candidate: &Arc<Candidate>) {
        self.0.prefetch_pins_of(candidate);
    }

    fn prefetch_imports(&self, stack: Vec<Arc<Candidate>>) {
        self.0.prefetch_imports(stack);
    }
}

impl Releases for IndexCatalog {
    fn listing(&self, name: &PackageName) -> Result<Arc<Listing>> {
        self.0.listing(name)
    }

    fn metadata(&self, candidate: &Candidate) -> Result<MetadataOutcome> {
        // Only here, since no guess of the prefetcher's may run a package's code.
        match self.0.metadata(candidate)? {
            Ok(metadata) if metadata.needs_build() && self.0.request.builds_metadata => {
                let file = &candidate.file;
                let built = self
                    .0
                    .build_metadata(&metadata, &file.filename, |setting, build| {
                        self.0.store.built_metadata(file, setting, build)
                    });
                built.map(|metadata| Ok(Arc::new(metadata)))
            }
            outcome => Ok(outcome),
        }
    }

    fn analysis(&self, candidate: &Candidate) -> Result<Arc<Analysis>> {
        self.0.analysis(candidate, Depth::Whole)
    }

    fn coverage(
        &self,
        Candidate { name, file, .. }: &Candidate,
        path: &str,
        certainty: Certainty,
    ) -> Result<Coverage> {
        let Shared {
            store,
            target,
            request: Request { knowledge, .. },
            ..
        } = &*self.0;
        let is_served = |coverage: &Coverage| check::is_served(name, coverage, target, knowledge);
        let recorded = knowledge
            .projects
            .record_of_flags(path)
            .map(|record| store.coverage_by_flags(file, record));
        // Flags do not tell which drivers can load the code.
        let settles_it = |recorded: &Coverage| {
            !recorded.code.is_empty() && (target.driver.is_none() || !is_served(recorded))
        };
        match recorded.transpose()?.filter(settles_it) {
            Some(recorded) => Ok(recorded),
            None => store.coverage(file, path, |seen| {
                is_served(seen) || certainty == Certainty::Likely && seen.is_uniform
            }),
        }
    }

    fn code(&self, candidate: &Candidate) -> Result<Option<Arc<dyn Code>>> {
        self.0.code(candidate)
    }

    fn history(&self, name: &PackageName) -> Result<Arc<Vec<Arc<Candidate>>>> {
        self.0.histories.get(name, || {
            let listing = self.0.listing(name)?;
            if listing
                .candidates
                .iter()
                .any(|candidate| candidate.given.is_some())
            {
                return Ok(Arc::default());
            }
            let pages = self.0.pages(name)?;
            Ok(Arc::new(self.0.filter.history(
                &listing,
                name,
                pages.iter().flat_map(|(_, page)| &page.files),
            )))
        })
    }

    fn outline(&self, candidate: &Candidate) -> Result<Arc<WheelFacts>> {
        if candidate.file.is_wheel() {
            return self.0.store.outline(&candidate.file);
        }
        Ok(Arc::new(
            self.0
                .store
                .source_code(&candidate.file)?
                .map(|code| code.outline())
                .unwrap_or_default(),
        ))
    }

    fn walk_begins(&self) {
        self.0.walks.fetch_add(1, Relaxed);
    }

    fn contents_key(&self, candidate: &Candidate) -> Result<String> {
        self.0.store.key(&candidate.file)
    }

    // As JSON, since the cache's own encoding has no tagged enums.
    fn recall_walk(&self, key: u128) -> Option<Walk> {
        let cache = &self.0.store.cache;
        let json: String = cache.get(Bucket::Verdicts, &format!("walk {key}"))?;
        serde_json::from_str(&json).ok()
    }

    fn keep_walk(&self, key: u128, walk: &Walk) {
        if let Ok(json) = serde_json::to_string(walk) {
            let cache = &self.0.store.cache;
            cache.put(Bucket::Verdicts, &format!("walk {key}"), &json);
        }
    }
}

impl Shared {
    fn listing(&self, name: &PackageName) -> Result<Arc<Listing>> {
        self.listings.get(name, || {
            if let Some(given) = self.given(name)? {
                return Ok(Arc::new(Listing {
                    candidates: vec![Arc::new(Candidate::given(given))],
                    ..Listing::default()
                }));
            }
            let pages = self.pages(name)?;
            let rules: Vec<_> = pages
                .iter()
                .map(|(index, _)| self.indexes.rules(name, index))
                .collect::<Result<_>>()?;
            let files = pages.iter().zip(&rules).flat_map(|((index, page), rules)| {
                page.files
                    .iter()
                    .map(move |file| (index.as_str(), rules, file))
            });
            let doubtful_page = pages.iter().find_map(|(_, page)| page.doubtful.clone());
            Ok(Arc::new(Listing {
                doubtful_page,
                ..self.filter.listing(name, files)
            }))
        })
    }

    /// The manifest names each of these itself, so asking one's back end here is no guess of the prefetcher's.
    fn given(&self, name: &PackageName) -> Result<Option<Given>> {
        let entry = self.manifest.entry(name).and_then(|entry| entry.source());
        let Some(entry) = entry else {
            return self
                .base
                .as_ref()
                .map_or(Ok(None), |base| base.package(name));
        };
        let Some((source, read)) = self.trees.read(name, &entry)? else {
            return Ok(None);
        };
        if let Some(setting) = self
            .indexes
            .restrictions
            .ban_on_building(name, source.is_own_code())
        {
            return Err(Error::input(format!(
                "{name} has to be built from {source}, and {setting} forbids that"
            ))
            .with_hint(format!(
                "take a wheel of it, or allow this one build with no-binary-package = [\"{name}\"]"
            )));
        }
        let metadata = match self.declared(name, &read.version) {
            Some(entry) => entry.metadata(&read.version, read.source),
            None if read.needs_build() && self.request.builds_metadata => {
                self.build_metadata(&read, &source.to_string(), |setting, build| {
                    self.trees.built_metadata((name, &source), setting, build)
                })?
            }
            None => read,
        };
        Ok(Some(Given {
            source,
            metadata: Arc::new(metadata),
            facts: Arc::default(),
        }))
    }

    fn declared(&self, name: &PackageName, version: &Version) -> Option<&DeclaredMetadata> {
        let fits = |entry: &&DeclaredMetadata| {
            entry.package == *name && entry.version.as_ref().is_none_or(|only| only == version)
        };
        self.manifest
            .metadata
            .iter()
            .filter(fits)
            .max_by_key(|entry| entry.version.is_some())
    }

    fn metadata(&self, candidate: &Candidate) -> Result<MetadataOutcome> {
        let Candidate {
            name,
            version,
            file,
            given,
            ..
        } = candidate;
        if let Some(given) = given {
            return Ok(Ok(given.metadata.clone()));
        }
        let read = self.store.metadata(file, name, version);
        let Some(entry) = self
            .declared(name, version)
            .filter(|it| it.wheels || !file.is_wheel())
        else {
            return read;
        };
        if file.is_wheel() {
            let declared = Metadata::new(name.clone(), version.clone(), entry.requires.clone());
            return Ok(Ok(Arc::new(declared)));
        }
        // The archive is still asked what its build needs.
        let source = match read {
            Err(error) if error.is(Kind::Malformed) => None,
            read => read?.ok().and_then(|metadata| metadata.source.clone()),
        };
        Ok(Ok(Arc::new(entry.metadata(version, source))))
    }

    /// Asks the back end of a source that does not tell its dependencies. `fetch` puts the source on disk.
    fn build_metadata(
        &self,
        Metadata { name, source, .. }: &Metadata,
        label: &str,
        fetch: impl FnOnce(&str, &dyn Fn(&Path) -> Result<Metadata>) -> Result<Metadata>,
    ) -> Result<Metadata> {
        let source = &source.clone().unwrap_or_default();
        let settings = self.manifest.build.get(name);
        let mut requires = self.manifest.build_requires(name, source, &self.markers);
        // A framework is taken in a version that the stack may have.
        for wanted in requires.iter_mut().filter(|wanted| {
            self.request
                .knowledge
                .projects
                .is_framework(wanted.name.as_str())
        }) {
            let limits = [
                self.request
                    .requirement(&wanted.name)
                    .map(|own| &own.specifier),
                self.request.constraints.get(&wanted.name),
            ];
            wanted.specifier = limits
                .into_iter()
                .flatten()
                .fold(wanted.specifier.clone(), |all, limit| all.and(limit));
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
            subdirectory: text::join(
                self.manifest
                    .entry(name)
                    .and_then(|entry| entry.subdirectory.as_ref()),
                "",
            ),
            python: self.target.python,
            index: self.indexes.named_default()?,
            restrictions: &self.indexes.restrictions,
            is_offline: self.store.client.offline,
        };
        let setting = format!(
            "{} {:?} {} {:?}",
            build.python,
            backend::interpreter(build.python),
            text::join(&requires, " "),
            build.variables
        );
        let built = fetch(&setting, &|archive| {
            build.metadata(archive).map_err(|error| {
                let hint = format!("name what it lacks under [{}.{name}], as `requires` or `env`; or list its dependencies under [[{}]]", self.manifest.table("build"), self.manifest.table("metadata"));
                error.context(label).with_hint(hint)
            })
        })?;
        Ok(Metadata {
            source: Some(Source {
                origin: Some(Origin::Build),
                ..source.clone()
            }),
            ..built
        })
    }

    fn code(&self, candidate: &Candidate) -> Result<Option<Arc<dyn Code>>> {
        Ok(match candidate {
            Candidate { given: Some(_), .. } => None,
            Candidate { file, .. } if file.is_wheel() => Some(self.wheel_code(candidate)?),
            Candidate { file, .. } => self.store.source_code(file)?.map(|code| code as _),
        })
    }

    fn wheel_code(&self, Candidate { name, file, .. }: &Candidate) -> Result<Arc<WheelCode>> {
        let Self {
            store,
            code,
            modules,
            reading_ahead,
            ..
        } = self;
        let (to_open, to_list) = ((store.clone(), file.clone()), (store.clone(), file.clone()));
        let origin = code::Origin {
            open: Box::new(move || to_open.0.open_wheel(&to_open.1).map(Sources::new)),
            outline: Box::new(move || to_list.0.files_at_hand(&to_list.1)),
            cache: Some((store.cache.clone(), store.key(file)?)),
            known: modules.get(
                &format!("{} {name}", file.address()?.expose().authority()),
                Arc::default,
            ),
            ahead: reading_ahead.clone(),
        };
        Ok(locked(code)
            .entry(file.url.clone())
            .or_insert_with(|| WheelCode::new(origin))
            .clone())
    }

    fn analysis(&self, candidate: &Candidate, depth: Depth) -> Result<Arc<Analysis>> {
        self.analyses.get(&(candidate.file.url.clone(), depth), || {
            let facts = match &candidate.given {
                Some(given) => given.facts.clone(),
                None if candidate.file.is_wheel() => self.store.facts(&candidate.file, depth)?,
                None => Arc::default(),
            };
            let requires = self
                .metadata(candidate)?
                .map(|metadata| metadata.requires.clone())
                .unwrap_or_default();
            let requires: Vec<_> = requires
                .into_iter()
                .filter(|wanted| wanted.applies(&self.markers, None))
                .collect();
            Ok(Arc::new(Analysis::new(
                facts,
                (&candidate.name, &candidate.version, &requires),
                &self.target,
                &self.request.knowledge,
                &self.manifest.waiver,
            )))
        })
    }
}

/// Offline, nothing waits on a network, and more threads than cores only cost.
fn threads(store: &Store, online: usize) -> usize {
    if store.client.offline {
        std::thread::available_parallelism()
            .map_or(2, usize::from)
            .min(online)
    } else {
        online
    }
}
