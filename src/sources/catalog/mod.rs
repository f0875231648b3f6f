//! Serves the solver from indexes, and prefetches to hide the network.

use std::sync::{Arc, Mutex};

use super::code::{self, KnownModules, WheelCode};
use super::given::{Base, Trees};
use crate::base::error::{Error, Kind, Result};
use crate::base::pep;
use crate::base::pep::{MarkerEnvironment, Metadata, Origin, PackageName, Requirement, Source, Version};
use crate::base::sync::{Memo, Pool, locked, parallel_map};
use crate::base::text;
use crate::extract::wheel::Sources;
use crate::formats::manifest::{DeclaredMetadata, Manifest};
use crate::link::imports::Code;
use crate::link::{self, Analysis};
use crate::model::device::Coverage;
use crate::model::facts::WheelFacts;
use crate::model::index_file::{IndexFile, URLS};
use crate::model::release::{Candidate, Given, Listing, MetadataOutcome, version_in_filename};
use crate::model::target::Target;
use crate::solve::{Catalog, Request};
use crate::sources::backend::{self, Build};
use crate::sources::index::Folders;
use crate::sources::index::{Filter, Index, Indexes, Page, Routing};
use crate::sources::store::Store;
use std::collections::BTreeSet;
use std::collections::{HashMap, HashSet};
use std::path::Path;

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
    analyses: Memo<String, Result<Arc<Analysis>>>,
    followed: Mutex<HashSet<Requirement>>,
    /// Each run of the solver repeats its hints, and a thread for each would cost more than the run.
    hinted_metadata: Mutex<HashSet<String>>,
    histories: Memo<PackageName, Result<Arc<Vec<Arc<Candidate>>>>>,
    code: Mutex<HashMap<String, Arc<WheelCode>>>,
    modules: Memo<String, Arc<KnownModules>>,
    reading_ahead: Arc<Pool>,
    light_work: Pool,
    heavy_work: Pool,
}

impl IndexCatalog {
    pub fn new(
        Supplies { store, indexes, trees, base }: Supplies,
        manifest: &Manifest,
        request: &Request,
    ) -> Result<Self> {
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
                cutoff: manifest.resolve.exclude_newer.clone(),
            },
            markers: target.markers()?,
            light_work: Pool::new(threads(48)),
            heavy_work: Pool::new(threads(24)),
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
            reading_ahead: Arc::new(Pool::new(8)),
            followed: Mutex::default(),
            hinted_metadata: Mutex::default(),
        })))
    }
}

impl Drop for IndexCatalog {
    fn drop(&mut self) {
        self.0.light_work.clear();
        self.0.heavy_work.clear();
        self.0.reading_ahead.clear();
        locked(&self.0.code).values().for_each(|code| code.save());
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
                let file = &candidate.file;
                let built = self.0.build_metadata(&metadata, &file.filename, |setting, build| {
                    self.0.store.built_metadata(file, setting, build)
                });
                built.map(|metadata| Ok(Arc::new(metadata)))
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

    fn code(&self, Candidate { name, file, given, .. }: &Candidate) -> Result<Option<Arc<dyn Code>>> {
        let Shared { store, code, modules, reading_ahead, .. } = &*self.0;
        if given.is_some() {
            return Ok(None);
        }
        if !file.is_wheel() {
            return Ok(store.source_code(file)?.map(|code| code as _));
        }
        let (to_open, to_list) = ((store.clone(), file.clone()), (store.clone(), file.clone()));
        let origin = code::Origin {
            open: Box::new(move || to_open.0.open_wheel(&to_open.1).map(Sources::new)),
            outline: Box::new(move || to_list.0.files_at_hand(&to_list.1)),
            cache: Some((store.cache.clone(), store.key(file)?)),
            known: modules.get(&format!("{} {name}", file.parsed_url()?.authority()), Arc::default),
            ahead: reading_ahead.clone(),
        };
        Ok(Some(locked(code).entry(file.url.clone()).or_insert_with(|| WheelCode::new(origin)).clone()))
    }

    fn history(&self, name: &PackageName) -> Result<Arc<Vec<Arc<Candidate>>>> {
        self.0.histories.get(name, || {
            let listing = self.0.listing(name)?;
            if listing.candidates.iter().any(|candidate| candidate.given.is_some()) {
                return Ok(Arc::default());
            }
            let pages = self.0.pages(name)?;
            Ok(Arc::new(self.0.filter.history(&listing, name, pages.iter().flat_map(|(_, page)| &page.files))))
        })
    }

    fn outline(&self, candidate: &Candidate) -> Result<Arc<WheelFacts>> {
        if candidate.file.is_wheel() {
            return self.0.store.outline(&candidate.file);
        }
        Ok(Arc::new(self.0.store.source_code(&candidate.file)?.map(|code| code.outline()).unwrap_or_default()))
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
            if let Some(given) = self.given(name)? {
                return Ok(Arc::new(Listing {
                    candidates: vec![Arc::new(Candidate::given(given))],
                    ..Listing::default()
                }));
            }
            let pages = self.pages(name)?;
            let files =
                pages.iter().flat_map(|(index, page)| page.files.iter().map(move |file| (index.as_str(), file)));
            let doubtful_page = pages.iter().find_map(|(_, page)| page.doubtful.clone());
            Ok(Arc::new(Listing { doubtful_page, ..self.filter.listing(name, files) }))
        })
    }

    /// The manifest names each of these itself, so asking one's back end here is no guess of the prefetcher's.
    fn given(&self, name: &PackageName) -> Result<Option<Given>> {
        let entry = self.manifest.entry(name).and_then(|entry| entry.source());
        let Some(entry) = entry else { return self.base.as_ref().map_or(Ok(None), |base| base.package(name)) };
        let Some((source, read)) = self.trees.read(name, &entry)? else { return Ok(None) };
        let metadata = match self.declared(name, &read.version) {
            Some(entry) => entry.metadata(&read.version, read.source),
            None if read.needs_build() && self.request.builds_metadata => {
                self.build_metadata(&read, &source.to_string(), |setting, build| {
                    self.trees.built_metadata((name, &source), setting, build)
                })?
            }
            None => read,
        };
        Ok(Some(Given { source, metadata: Arc::new(metadata), facts: Arc::default() }))
    }

    fn declared(&self, name: &PackageName, version: &Version) -> Option<&DeclaredMetadata> {
        let fits = |entry: &&DeclaredMetadata| {
            entry.package == *name && entry.version.as_ref().is_none_or(|only| only == version)
        };
        self.manifest.metadata.iter().filter(fits).max_by_key(|entry| entry.version.is_some())
    }

    fn pages(&self, name: &PackageName) -> Result<Vec<(String, Arc<Page>)>> {
        let read = |index: &Index| Ok(self.store.page(index, name)?.map(|page| (index.name.clone(), page)));
        match self.indexes.route(name, &self.target, &self.manifest, |other| self.series_of(other))? {
            Routing::Files(files) => {
                let is_stranger = |file: &&IndexFile| version_in_filename(name, &file.filename).is_none();
                match files.iter().find(is_stranger) {
                    Some(file) => Err(Error::input(format!("{} is not named like a file of {name}", file.filename))
                        .with_hint("list it under its own project, with its original name")),
                    None => Ok(vec![(URLS.to_owned(), Arc::new(Page::of(files)))]),
                }
            }
            Routing::Only(index) => Ok(Vec::from_iter(read(&index)?)),
            Routing::Vendors(vendors) => {
                let (mut pages, lists_any) = (Vec::new(), |(_, page): &(String, Arc<Page>)| !page.files.is_empty());
                for Folders { exact, nearby, .. } in &vendors {
                    let mut found: Vec<_> = parallel_map(exact, 8, read)?.into_iter().flatten().collect();
                    if !found.iter().any(lists_any) {
                        found = parallel_map(nearby, 8, read)?.into_iter().flatten().collect();
                    }
                    pages.extend(found);
                }
                // The newest folder first: it wins ties between unlabelled builds.
                pages.reverse();
                let mut others = self.unrouted_pages(read)?;
                if vendors.iter().all(|vendor| !vendor.also_default) && pages.iter().any(lists_any) {
                    keep_what_vendors_lack(name, &mut others, &pages);
                }
                Ok([pages, others].concat())
            }
        }
    }

    /// As in uv, the first index that has the project hides the later ones, and a flat one hides none.
    fn unrouted_pages(
        &self,
        read: impl Fn(&Index) -> Result<Option<(String, Arc<Page>)>>,
    ) -> Result<Vec<(String, Arc<Page>)>> {
        let (mut pages, mut flat, mut is_found) = (Vec::new(), Vec::new(), false);
        for index in self.indexes.searched()? {
            if is_found && !index.is_flat {
                continue;
            }
            let page = read(&index)?;
            is_found |= index.hides_later && page.as_ref().is_some_and(|(_, page)| !page.files.is_empty());
            // Of two copies of a file, one in a folder of this machine is the worse to lock.
            if index.is_flat && index.name.contains('/') { &mut flat } else { &mut pages }.extend(page);
        }
        if !is_found {
            pages.extend(read(&self.indexes.default_index()?)?);
        }
        Ok([pages, flat].concat())
    }

    /// The newest few that the manifest allows.
    fn series_of(&self, project: &str) -> Result<Vec<String>> {
        const MOST: usize = 8;
        let name = pep::package_name(project).map_err(Error::input)?;
        let limits =
            [self.request.requirement(&name).map(|wanted| &wanted.specifier), self.request.constraints.get(&name)];
        let listing = self.listing(&name)?;
        let versions = listing.candidates.iter().rev().map(|candidate| &candidate.version);
        let allowed = versions.filter(|version| {
            !version.any_prerelease() && limits.iter().flatten().all(|limit| limit.contains(version))
        });
        let mut series: Vec<String> =
            allowed.map(|version| format!("{}.0", text::join(version.release().iter().take(2), "."))).collect();
        series.dedup();
        series.truncate(MOST);
        Ok(series)
    }

    fn metadata(&self, candidate: &Candidate) -> Result<MetadataOutcome> {
        let Candidate { name, version, file, given, .. } = candidate;
        if let Some(given) = given {
            return Ok(Ok(given.metadata.clone()));
        }
        let read = self.store.metadata(file, name, version);
        let Some(entry) = self.declared(name, version).filter(|_| !file.is_wheel()) else { return read };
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
        let built = fetch(&setting, &|archive| {
            build.metadata(archive).map_err(|error| {
                let hint = format!("name what it lacks under [{}.{name}], as `requires` or `env`; or list its dependencies under [[{}]]", self.manifest.table("build"), self.manifest.table("metadata"));
                error.context(label).with_hint(hint)
            })
        })?;
        Ok(Metadata { source: Some(Source { origin: Some(Origin::Build), ..source.clone() }), ..built })
    }

    fn analysis(&self, candidate: &Candidate) -> Result<Arc<Analysis>> {
        self.analyses.get(&candidate.file.url, || {
            let facts = match &candidate.given {
                Some(given) => given.facts.clone(),
                None if candidate.file.is_wheel() => self.store.facts(&candidate.file)?,
                None => Arc::default(),
            };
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

/// A vendor's builds replace the default index's, but its folders begin later than the project did.
fn keep_what_vendors_lack(name: &PackageName, others: &mut [(String, Arc<Page>)], vendors: &[(String, Arc<Page>)]) {
    let release = |file: &IndexFile| version_in_filename(name, &file.filename).map(Version::without_local);
    let listed: BTreeSet<Version> = vendors.iter().flat_map(|(_, page)| &page.files).filter_map(release).collect();
    let newest = listed.iter().rfind(|version| !version.any_prerelease());
    let is_lacking =
        |file: &&IndexFile| release(file).is_some_and(|version| Some(&version) < newest && !listed.contains(&version));
    for (_, page) in others {
        *page = Arc::new(Page::of(page.files.iter().filter(is_lacking).cloned().collect()));
    }
}
