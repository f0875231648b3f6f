//! Turns declared requirements into sets of candidates. The results last for all runs of one request.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use pubgrub::VersionSet;

use super::catalog::Catalog;
use super::choices::Choices;
use super::node::Node;
use super::prereleases::Prereleases;
use super::refusal::Unusable;
use super::request::Request;
use crate::base::error::Result;
use crate::base::pep::{
    self, ExtraName, MarkerEnvironment, Metadata, PackageName, Requirement, Specifier, Version,
};
use crate::model::release::{Candidate, Exclusion, Listing};

/// What the root, a candidate or one of its extras asks for.
pub struct Declared {
    pub release: Option<(Arc<Candidate>, Arc<Metadata>)>,
    pub requires: Vec<Requirement>,
    pub edges: Vec<(Node, Choices)>,
}

pub struct Declarations<'a> {
    catalog: &'a dyn Catalog,
    request: &'a Request,
    markers: MarkerEnvironment,
    known: HashMap<(Node, usize), Result<Rc<Declared>, Unusable>>,
    pub prereleases: Prereleases,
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
            prereleases: Prereleases::default(),
            needs_build: BTreeMap::new(),
        })
    }

    pub fn forget(&mut self) {
        self.known.clear();
    }

    pub fn of(&mut self, node: &Node, ordinal: usize) -> Result<Result<Rc<Declared>, Unusable>> {
        let key = (node.clone(), ordinal);
        if !self.known.contains_key(&key) {
            let declared = self.read(node, ordinal)?.map(Rc::new);
            self.known.insert(key.clone(), declared);
        }
        Ok(self.known[&key].clone())
    }

    /// What has been read already, for explanations.
    pub fn known(&self, node: &Node, ordinal: usize) -> Option<&Declared> {
        self.known.get(&(node.clone(), ordinal))?.as_deref().ok()
    }

    fn read(&mut self, node: &Node, ordinal: usize) -> Result<Result<Declared, Unusable>> {
        let (release, mut requires) = match node.name() {
            None => (
                None,
                if *node == Node::Root {
                    self.request.requirements.clone()
                } else {
                    Vec::new()
                },
            ),
            Some(name) => {
                let candidate = self.catalog.listing(name)?.candidates[ordinal].clone();
                let metadata = match self.metadata(&candidate)? {
                    Ok(metadata) => metadata,
                    Err(reason) => return Ok(Err(reason)),
                };
                if let Some(extra) = self.lost_extra(&metadata)? {
                    return Ok(Err(Unusable::Metadata(format!(
                        "it lacks the extra `{extra}`, which is asked for"
                    ))));
                }
                let requires = self.requirements(node, &metadata);
                (Some((candidate, metadata)), requires)
            }
        };
        // PubGrub takes no dependency of a package on itself.
        let is_on_itself = |requirement: &Requirement| Some(&requirement.name) == node.name();
        if let Some((candidate, _)) = &release
            && let Some(impossible) = requires.iter().find(|requirement| {
                is_on_itself(requirement) && !requirement.specifier.contains(&candidate.version)
            })
        {
            return Ok(Err(Unusable::Metadata(format!(
                "it requires {impossible}, which is another version of itself"
            ))));
        }
        requires.retain(|requirement| !is_on_itself(requirement) || !requirement.extras.is_empty());
        Ok(self.edges(&requires)?.map(|mut edges| {
            edges.retain(|(other, _)| other != node);
            Declared {
                release,
                requires,
                edges,
            }
        }))
    }

    fn metadata(&mut self, candidate: &Candidate) -> Result<Result<Arc<Metadata>, Unusable>> {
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
            return Ok(Err(Unusable::NeedsBuild));
        }
        Ok(match self.catalog.metadata(candidate)? {
            Ok(metadata) if is_strict && metadata.needs_build() => {
                self.needs_build
                    .entry(name.clone())
                    .or_insert(version.clone());
                Err(Unusable::NeedsBuild)
            }
            Err(reason) => Err(Unusable::Metadata(reason)),
            // Vendors add a local version by renaming the file, so only the public part must agree.
            Ok(metadata)
                if metadata.name != *name || !pep::same_release(&metadata.version, version) =>
            {
                Err(Unusable::Metadata(format!(
                    "its METADATA is that of {} {}",
                    metadata.name, metadata.version
                )))
            }
            Ok(metadata) => match metadata.requires_python.as_ref().filter(|range| {
                !pep::python_is_new_enough(range, &self.request.target.python.version())
            }) {
                Some(range) => Err(Unusable::Metadata(format!("it requires Python {range}"))),
                None => Ok(metadata),
            },
        })
    }

    fn requirements(&self, node: &Node, metadata: &Metadata) -> Vec<Requirement> {
        if let Some((_, partner)) = self
            .request
            .ignore_declared
            .as_ref()
            .filter(|(name, _)| Some(name) == node.name())
        {
            return vec![Requirement::new(partner.clone(), Specifier::default())];
        }
        let applies = |requirement: &&Requirement| match node {
            Node::Extra(_, extra) => {
                requirement.applies(&self.markers, Some(extra))
                    && !requirement.applies(&self.markers, None)
            }
            _ => requirement.applies(&self.markers, None),
        };
        metadata
            .requires
            .iter()
            .filter(|wanted| !self.request.excluded.contains(&wanted.name))
            .filter(applies)
            .map(|requirement| self.overridden(requirement))
            .collect()
    }

    /// What a release requires of other packages, with these extras on and any that they turn on.
    pub fn with_extras(&self, metadata: &Metadata, extras: &[ExtraName]) -> Vec<Requirement> {
        let name = &metadata.name;
        let mut nodes = vec![Node::Package(name.clone())];
        nodes.extend(
            extras
                .iter()
                .map(|extra| Node::Extra(name.clone(), extra.clone())),
        );
        let (mut requires, mut next) = (Vec::new(), 0);
        while let Some(node) = nodes.get(next) {
            let (own, others): (Vec<_>, Vec<_>) = self
                .requirements(node, metadata)
                .into_iter()
                .partition(|wanted| wanted.name == *name);
            let turned_on = own
                .into_iter()
                .flat_map(|wanted| wanted.extras)
                .map(|extra| Node::Extra(name.clone(), extra));
            nodes.extend(
                turned_on
                    .filter(|node| !nodes.contains(node))
                    .collect::<Vec<_>>(),
            );
            requires.extend(others);
            next += 1;
        }
        requires
    }

    pub fn overridden(&self, requirement: &Requirement) -> Requirement {
        let mut requirement = requirement.clone();
        if let Some(specifier) = self.request.overrides.get(&requirement.name) {
            requirement.is_overridden = requirement.specifier != *specifier;
            (requirement.specifier, requirement.is_url) = (specifier.clone(), false);
        }
        requirement
    }

    pub fn edges(
        &mut self,
        requirements: &[Requirement],
    ) -> Result<Result<Vec<(Node, Choices)>, Unusable>> {
        self.catalog.prefetch_requirements(requirements);
        let mut edges = Vec::new();
        for requirement in requirements {
            let name = &requirement.name;
            // Metadata never decides where files come from. The manifest must list the package itself.
            if requirement.is_url
                && self.request.requirement(name).is_none()
                && !self.request.sourced.contains(name)
            {
                return Ok(Err(Unusable::UrlDependency(name.clone())));
            }
            let listing = self.catalog.listing(name)?;
            let choices = self.choices(requirement, &listing);
            if choices == Choices::empty() {
                return Ok(Err(self.nothing_fits(requirement, &listing)));
            }
            edges.extend(
                requirement
                    .extras
                    .iter()
                    .map(|extra| (Node::Extra(name.clone(), extra.clone()), choices.clone())),
            );
            edges.push((Node::Package(name.clone()), choices));
        }
        Ok(Ok(edges))
    }

    fn wanted(&self, requirement: &Requirement) -> Specifier {
        self.request
            .constraints
            .get(&requirement.name)
            .map_or(requirement.specifier.clone(), |constraint| {
                constraint.and(&requirement.specifier)
            })
    }

    fn choices(&mut self, requirement: &Requirement, listing: &Listing) -> Choices {
        let (name, wanted, request) = (&requirement.name, self.wanted(requirement), self.request);
        let users_own = [
            request.requirement(name).map(|own| &own.specifier),
            request.constraints.get(name),
            request.overrides.get(name),
        ];
        let may_be_yanked = |candidate: &Candidate| {
            users_own
                .iter()
                .flatten()
                .any(|own| own.is_pin() && own.contains(&candidate.version))
                || request.preferences.is_pinned(candidate)
        };
        let counts = |candidate: &Candidate| !candidate.file.is_yanked || may_be_yanked(candidate);
        let fitting: Vec<usize> = listing
            .fitting(&wanted)
            .filter(|at| counts(&listing.candidates[*at]))
            .collect();
        // A source archive counts only for a release without a wheel.
        let releases = fitting
            .chunk_by(|a, b| listing.candidates[*a].version == listing.candidates[*b].version);
        let usable = releases.flat_map(|files| {
            let has_wheel = files
                .iter()
                .any(|at| listing.candidates[*at].file.is_wheel());
            files
                .iter()
                .copied()
                .filter(move |at| listing.candidates[*at].file.is_wheel() == has_wheel)
        });
        self.prereleases
            .filter(listing, usable.collect(), &request.preferences)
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
        let (listing, wanted) = (
            self.catalog.listing(&metadata.name)?,
            self.wanted(requested),
        );
        let fitting = (0..listing.candidates.len())
            .filter(|at| wanted.contains(&listing.candidates[*at].version));
        let Some(first) = self
            .request
            .preferences
            .best(&listing, fitting, &self.request.target)
        else {
            return Ok(None);
        };
        let first = self.catalog.metadata(&listing.candidates[first])?;
        Ok(lacking
            .into_iter()
            .find(|extra| first.as_ref().is_ok_and(|first| first.has_extra(extra)))
            .cloned())
    }

    fn nothing_fits(&self, requirement: &Requirement, listing: &Listing) -> Unusable {
        let wanted = self.wanted(requirement);
        let yanked = listing
            .candidates
            .iter()
            .map(|candidate| (candidate.version.clone(), Exclusion::Yanked));
        let near = yanked
            .chain(listing.excluded.clone())
            .filter(|(version, _)| wanted.contains(version))
            .max();
        let usable = || {
            listing
                .candidates
                .iter()
                .filter(|candidate| !candidate.file.is_yanked)
                .map(|candidate| candidate.version.clone())
        };
        Unusable::NothingFits {
            requirement: Box::new(requirement.clone()),
            constraint: self.request.constraints.get(&requirement.name).cloned(),
            is_unknown: listing.is_unknown(),
            near,
            available: usable().next().zip(usable().next_back()),
        }
    }
}
