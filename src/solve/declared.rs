//! Turns declared requirements into sets of candidates.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexSet;
use pubgrub::VersionSet;

use super::catalog::Catalog;
use super::choices::Choices;
use super::node::Node;
use super::refusal::Unusable;
use super::request::Request;
use crate::base::error::{Error, Result};
use crate::base::pep::{
    self, ExtraName, MarkerEnvironment, Metadata, PackageName, Requirement, Specifier, Version,
};
use crate::model::release::{Candidate, Exclusion, Listing, Prerelease};

/// For each node that something depends on, the versions that it may have.
pub type Edges = Vec<(Node, Choices)>;

/// What the root, a candidate or one of its extras asks for.
pub struct Declared {
    /// `None` for the root.
    pub release: Option<(Arc<Candidate>, Arc<Metadata>)>,
    pub requires: Vec<Requirement>,
    pub edges: Edges,
    pub dead_ends: DeadEnds,
}

/// The requirements that nothing fits. Each has an edge to a candidate that does not exist, one past the last.
type DeadEnds = Vec<(PackageName, Unusable)>;

/// Why a candidate's dependencies cannot be given.
pub enum Rejection {
    /// The search goes on without this candidate.
    Unusable(Unusable),
    /// The search ends.
    Error(Error),
}

impl From<Unusable> for Rejection {
    fn from(why: Unusable) -> Self {
        Self::Unusable(why)
    }
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// What metadata says, in PubGrub's terms. It lasts for all runs of one request.
///
/// `torch>=2.9` becomes the set of torch's candidates that fit it and the request's constraints, without those that are
/// yanked.
pub struct Declarations<'a> {
    catalog: &'a dyn Catalog,
    request: &'a Request,
    markers: MarkerEnvironment,
    known: HashMap<(Node, usize), Result<Rc<Declared>, Unusable>>,
    /// The newest sdist of each package that turned out to need a build. Older ones are not fetched to ask.
    needs_build: BTreeMap<PackageName, Version>,
}

impl<'a> Declarations<'a> {
    pub fn new(catalog: &'a dyn Catalog, request: &'a Request) -> Result<Self> {
        Ok(Self {
            catalog,
            request,
            markers: request.target.markers()?,
            known: HashMap::new(),
            needs_build: BTreeMap::new(),
        })
    }

    pub fn of(&mut self, node: &Node, ordinal: usize) -> Result<Rc<Declared>, Rejection> {
        let key = (node.clone(), ordinal);
        if !self.known.contains_key(&key) {
            let declared = match self.read(node, ordinal) {
                Ok(declared) => Ok(Rc::new(declared)),
                Err(Rejection::Unusable(why)) => Err(why),
                Err(error) => return Err(error),
            };
            self.known.insert(key.clone(), declared);
        }
        Ok(self.known[&key].clone()?)
    }

    /// What has been read already.
    pub fn known(&self, node: &Node, ordinal: usize) -> Option<&Rc<Declared>> {
        self.known.get(&(node.clone(), ordinal))?.as_ref().ok()
    }

    fn read(&mut self, node: &Node, ordinal: usize) -> Result<Declared, Rejection> {
        let Some(name) = node.name() else {
            let requires = self.request.requirements.clone();
            return Ok(Declared {
                release: None,
                edges: self.edges(&requires)?,
                dead_ends: Vec::new(),
                requires,
            });
        };
        let candidate = self.catalog.listing(name)?.candidates[ordinal].clone();
        let metadata = self.metadata(&candidate)?;
        if let Some(extra) = self.lost_extra(&metadata)? {
            return Err(Unusable::Metadata(format!(
                "it lacks the extra `{extra}`, which is asked for"
            ))
            .into());
        }
        let mut requires = self.requirements(node, &metadata);
        // PubGrub takes no dependency of a package on itself. One on its own extras is fine.
        let mut on_itself = requires.iter().filter(|wanted| wanted.name == *name);
        if let Some(impossible) =
            on_itself.find(|wanted| !wanted.specifier.contains(&candidate.version))
        {
            let why = format!("it requires {impossible}, which is another version of itself");
            return Err(Unusable::Metadata(why).into());
        }
        requires.retain(|wanted| wanted.name != *name || !wanted.extras.is_empty());
        let (mut edges, dead_ends) = self.edges_and_dead_ends(&requires)?;
        // A package's own extras are of the same candidate.
        for (other, choices) in &mut edges {
            if let Node::Proxy(own, Some(extra), _) = &*other
                && own == name
            {
                *other = Node::Extra(name.clone(), extra.clone());
                *choices = Choices::singleton(ordinal);
            }
        }
        edges.retain(|(other, _)| other != node);
        Ok(Declared {
            release: Some((candidate, metadata)),
            requires,
            edges,
            dead_ends,
        })
    }

    fn metadata(&mut self, candidate: &Candidate) -> Result<Arc<Metadata>, Rejection> {
        let Candidate {
            name,
            version,
            file,
            ..
        } = candidate;
        let is_strict = !self.request.takes_unknown_sources;
        if is_strict
            && !file.is_wheel()
            && self
                .needs_build
                .get(name)
                .is_some_and(|newest| version < newest)
        {
            return Err(Unusable::NeedsBuild.into());
        }
        let metadata = self
            .catalog
            .metadata(candidate)?
            .map_err(Unusable::Metadata)?;
        if is_strict && metadata.needs_build() {
            self.needs_build
                .entry(name.clone())
                .or_insert(version.clone());
            return Err(Unusable::NeedsBuild.into());
        }
        // Vendors add a local version by renaming the file, so only the public part must agree.
        if metadata.name != *name || !pep::same_release(&metadata.version, version) {
            let why = format!(
                "its METADATA is that of {} {}",
                metadata.name, metadata.version
            );
            return Err(Unusable::Metadata(why).into());
        }
        if let Some(range) = &metadata.requires_python
            && !pep::python_is_new_enough(range, &self.request.target.python.version())
        {
            return Err(Unusable::Metadata(format!("it requires Python {range}")).into());
        }
        Ok(metadata)
    }

    /// Those of a package, or those that one of its extras adds.
    fn requirements(&self, node: &Node, metadata: &Metadata) -> Vec<Requirement> {
        if let Some((name, partner)) = &self.request.ignore_declared
            && node.name() == Some(name)
        {
            return vec![Requirement::new(partner.clone(), Specifier::default())];
        }
        let mut requires = Vec::new();
        for wanted in &metadata.requires {
            let mut wanted = Cow::Borrowed(wanted);
            if self.request.whole_overrides.contains_key(&wanted.name) {
                wanted = Cow::Owned(wanted.for_any_machine());
            }
            let always = wanted.applies(&self.markers, None);
            let applies = match node {
                Node::Extra(_, extra) => !always && wanted.applies(&self.markers, Some(extra)),
                _ => always,
            };
            if applies && !self.request.excluded.contains(&wanted.name) {
                requires.push(self.overridden(&wanted));
            }
        }
        requires
    }

    /// What a release requires of other packages, with these extras on and any that they turn on.
    pub fn with_extras(&self, metadata: &Metadata, extras: &[ExtraName]) -> Vec<Requirement> {
        let name = &metadata.name;
        let mut nodes = IndexSet::from([Node::Package(name.clone())]);
        nodes.extend(
            extras
                .iter()
                .map(|extra| Node::Extra(name.clone(), extra.clone())),
        );
        let mut requires = Vec::new();
        let mut next = 0;
        while let Some(node) = nodes.get_index(next) {
            for wanted in self.requirements(node, metadata) {
                if wanted.name == *name {
                    nodes.extend(
                        wanted
                            .extras
                            .into_iter()
                            .map(|extra| Node::Extra(name.clone(), extra)),
                    );
                } else {
                    requires.push(wanted);
                }
            }
            next += 1;
        }
        requires
    }

    pub fn overridden(&self, requirement: &Requirement) -> Requirement {
        let mut requirement = requirement.clone();
        if let Some(specifier) = self.request.overrides.get(&requirement.name) {
            requirement.is_overridden = requirement.specifier != *specifier;
            requirement.specifier = specifier.clone();
            requirement.is_url = false;
        }
        if let Some(extras) = self.request.whole_overrides.get(&requirement.name) {
            requirement.extras.clone_from(extras);
        }
        requirement
    }

    /// Fails if there is one that nothing fits.
    pub fn edges(&self, requirements: &[Requirement]) -> Result<Edges, Rejection> {
        let (edges, dead_ends) = self.edges_and_dead_ends(requirements)?;
        match dead_ends.into_iter().next() {
            Some((_, why)) => Err(why.into()),
            None => Ok(edges),
        }
    }

    fn edges_and_dead_ends(
        &self,
        requirements: &[Requirement],
    ) -> Result<(Edges, DeadEnds), Rejection> {
        self.catalog.prefetch_requirements(requirements);
        let mut edges = Vec::new();
        let mut dead_ends = Vec::new();
        for requirement in requirements {
            let name = &requirement.name;
            // Metadata never decides where files come from. The manifest must list the package itself.
            if requirement.is_url
                && self.request.requirement(name).is_none()
                && !self.request.sourced.contains(name)
            {
                return Err(Unusable::UrlDependency(name.clone()).into());
            }
            let listing = self.catalog.listing(name)?;
            let mut choices = self.choices(requirement, &listing);
            if choices.is_empty() {
                dead_ends.push((name.clone(), self.nothing_fits(requirement, &listing)));
                choices = Choices::singleton(listing.candidates.len());
            }
            let marker = requirement.machine_marker();
            for extra in &requirement.extras {
                let proxy = Node::Proxy(name.clone(), Some(extra.clone()), marker);
                edges.push((proxy, choices.clone()));
            }
            match marker {
                _ if !requirement.extras.is_empty() => {}
                Some(_) => edges.push((Node::Proxy(name.clone(), None, marker), choices)),
                None => edges.push((Node::Package(name.clone()), choices)),
            }
        }
        Ok((edges, dead_ends))
    }

    pub fn constrained(&self, requirement: &Requirement) -> Specifier {
        match self.request.constraints.get(&requirement.name) {
            Some(constraint) => constraint.and(&requirement.specifier),
            None => requirement.specifier.clone(),
        }
    }

    fn choices(&self, requirement: &Requirement, listing: &Listing) -> Choices {
        let candidates = &listing.candidates;
        let mut fitting: Vec<usize> = listing.fitting(&self.constrained(requirement)).collect();
        fitting.retain(|at| {
            !candidates[*at].file.is_yanked || self.is_pinned_by_user(&candidates[*at])
        });
        let preferences = &self.request.preferences;
        // A package that is named explicitly has a rule of its own by now.
        if let Prerelease::Disallow | Prerelease::Explicit =
            preferences.prerelease_of(&requirement.name)
        {
            fitting.retain(|at| !candidates[*at].version.any_prerelease());
        }
        // A source archive counts only for a release without a wheel.
        let mut usable: Vec<usize> = Vec::new();
        for files in fitting.chunk_by(|a, b| candidates[*a].version == candidates[*b].version) {
            let has_wheel = files.iter().any(|at| candidates[*at].file.is_wheel());
            usable.extend(
                files
                    .iter()
                    .filter(|at| candidates[**at].file.is_wheel() == has_wheel),
            );
        }
        usable.into_iter().collect()
    }

    fn is_pinned_by_user(&self, candidate: &Candidate) -> bool {
        let request = self.request;
        let name = &candidate.name;
        let requested = request.requirement(name).map(|own| &own.specifier);
        let mut limits = [
            requested,
            request.constraints.get(name),
            request.overrides.get(name),
        ]
        .into_iter()
        .flatten();
        request.preferences.is_pinned(candidate)
            || limits.any(|own| own.is_pin() && own.contains(&candidate.version))
    }

    /// A release that lacks a requested extra, though the first choice has it, would install less than was asked for.
    fn lost_extra(&self, metadata: &Metadata) -> Result<Option<ExtraName>> {
        let Some(requested) = self.request.requirement(&metadata.name) else {
            return Ok(None);
        };
        let lacking: Vec<&ExtraName> = requested
            .extras
            .iter()
            .filter(|extra| !metadata.has_extra(extra))
            .collect();
        if lacking.is_empty() || metadata.needs_build() {
            return Ok(None);
        }
        let listing = self.catalog.listing(&metadata.name)?;
        let wanted = self.constrained(requested);
        let Some(first) =
            self.request
                .preferences
                .best(&listing, listing.fitting(&wanted), &self.request.target)
        else {
            return Ok(None);
        };
        let Ok(first) = self.catalog.metadata(&listing.candidates[first])? else {
            return Ok(None);
        };
        Ok(lacking
            .into_iter()
            .find(|extra| first.has_extra(extra))
            .cloned())
    }

    fn nothing_fits(&self, requirement: &Requirement, listing: &Listing) -> Unusable {
        let wanted = self.constrained(requirement);
        // Any candidate that fits does not count, for one of two reasons.
        let uncounted = listing.candidates.iter().map(|candidate| {
            let why = if candidate.file.is_yanked {
                Exclusion::Yanked
            } else {
                Exclusion::Prerelease
            };
            (candidate.version.clone(), why)
        });
        let near = uncounted
            .chain(listing.excluded.clone())
            .filter(|(version, _)| wanted.contains(version))
            .max();
        let usable: Vec<_> = listing
            .candidates
            .iter()
            .filter(|candidate| !candidate.file.is_yanked)
            .collect();
        let ends = usable.first().zip(usable.last());
        Unusable::NothingFits {
            requirement: Box::new(requirement.clone()),
            constraint: self.request.constraints.get(&requirement.name).cloned(),
            is_unknown: listing.is_unknown(),
            near,
            available: ends
                .map(|(oldest, newest)| (oldest.version.clone(), newest.version.clone())),
        }
    }
}
