//! What each node depends on, in PubGrub's terms: by its metadata, by its name, and by the lessons that it matches.
//!
//! PubGrub cannot say "conflicts with". A lesson is therefore a package with one version for each member, and a matching
//! candidate of member i depends on every version but i. When all members match, only the lesson's escapes are left, each
//! a further version that depends on what it takes.

use pubgrub::VersionSet;

use super::catalog::Catalog;
use super::choices::Choices;
use super::declared::{Declarations, Edges, Rejection};
use super::learned::{Learned, Match};
use super::lesson::Escape;
use super::node::Node;
use super::refusal::Unusable;
use super::request::Request;
use super::run_state::RunState;
use crate::base::pep::{Metadata, Requirement, Specifier};
use crate::model::accelerator::{Accelerator, Claim};
use crate::model::release::Candidate;
use crate::model::target::Rocm;

/// All that one run of PubGrub reads and changes.
pub struct Run<'a, 'd> {
    pub catalog: &'a dyn Catalog,
    pub request: &'a Request,
    /// The versions of `Node::Accelerator`.
    pub accelerators: Vec<Accelerator>,
    pub learned: &'a mut Learned,
    pub declarations: &'a mut Declarations<'d>,
    pub mode: Mode,
    pub state: RunState,
}

/// What a run heeds.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// No more than uv does.
    MetadataAlone,
    /// Also the lessons, and what names and labels say of the accelerator.
    Informed,
}

impl Run<'_, '_> {
    pub fn edges(&mut self, node: &Node, ordinal: usize) -> Result<Edges, Rejection> {
        match node {
            Node::Lesson(at) => return self.edges_of_lesson(*at, ordinal),
            Node::Accelerator | Node::Family(_) => return Ok(Vec::new()),
            Node::Proxy(name, extra, _) => {
                let mut nodes = vec![Node::Package(name.clone())];
                nodes.extend(extra.clone().map(|extra| Node::Extra(name.clone(), extra)));
                let same = Choices::singleton(ordinal);
                return Ok(nodes.into_iter().map(|it| (it, same.clone())).collect());
            }
            // A source archive meets no demand, and need not be fetched to tell.
            Node::Package(name) if self.request.has_demands_on(name) => {
                if !self.catalog.listing(name)?.candidates[ordinal]
                    .file
                    .is_wheel()
                {
                    return Err(Unusable::LessToCheck.into());
                }
            }
            Node::Root | Node::Package(_) | Node::Extra(..) => {}
        }
        let declared = self.declarations.of(node, ordinal)?;
        if let Some((_, why)) = declared.dead_ends.first() {
            // uv notices only when that dependency has its turn, and what it has tried until then changes its order.
            if self.learned.blames_any() || !self.request.demands.is_empty() {
                return Err(why.clone().into());
            }
            self.learned.note_unlisted(node, ordinal, why);
        }
        let mut edges = declared.edges.clone();
        let Some((candidate, metadata)) = &declared.release else {
            edges.push(self.accelerators_where(|_| true));
            return Ok(edges);
        };
        if self.mode == Mode::MetadataAlone {
            return Ok(edges);
        }
        if let Node::Package(_) = node {
            self.learned.see(&candidate.name, ordinal, metadata);
            self.read_if_wanted(candidate, metadata, ordinal, &declared.edges)?;
            edges.extend(self.edge_to_family(candidate));
            edges.extend(self.edge_to_accelerator(candidate)?);
        }
        edges.extend(self.edges_to_lessons(node, ordinal, candidate, metadata)?);
        Ok(edges)
    }

    pub fn claim(&self, candidate: &Candidate) -> Option<Claim> {
        Claim::of(
            &candidate.name,
            &candidate.version,
            &self.request.knowledge.projects,
        )
    }

    fn accelerators_where(&self, is_allowed: impl Fn(Accelerator) -> bool) -> (Node, Choices) {
        let allowed = (0..self.accelerators.len()).filter(|at| is_allowed(self.accelerators[*at]));
        (Node::Accelerator, allowed.collect())
    }

    /// Reads a candidate if the request makes demands of it, or if it is watched and its metadata does not rule it out.
    fn read_if_wanted(
        &mut self,
        candidate: &Candidate,
        metadata: &Metadata,
        ordinal: usize,
        edges: &Edges,
    ) -> Result<(), Rejection> {
        let name = &candidate.name;
        let is_worth_watching = self.learned.is_watched(name) && !self.state.contradicts(edges);
        if !is_worth_watching && !self.request.has_demands_on(name) {
            return Ok(());
        }
        let wheel = self
            .catalog
            .analysis_at(candidate, self.learned.first_look(name, self.request))?;
        let wheel = self.learned.keep(name, ordinal, wheel);
        if self
            .request
            .demands_on(name)
            .all(|demand| self.request.is_met(demand, &wheel, metadata))
        {
            Ok(())
        } else {
            Err(Unusable::LessToCheck.into())
        }
    }

    fn edge_to_family(&mut self, candidate: &Candidate) -> Option<(Node, Choices)> {
        let family = self
            .request
            .knowledge
            .projects
            .family(candidate.name.as_str())?;
        let (version, _) = self
            .state
            .family_versions
            .insert_full(candidate.version.clone().without_local());
        Some((Node::Family(family), Choices::singleton(version)))
    }

    /// The accelerators that its name and version leave.
    fn edge_to_accelerator(
        &self,
        candidate: &Candidate,
    ) -> Result<Option<(Node, Choices)>, Unusable> {
        let (node, choices) = if let Some(label) = Rocm::of(&candidate.version) {
            self.accelerators_where(|option| option.suits_rocm_label(label))
        } else if let Some(claim) = self.claim(candidate) {
            self.accelerators_where(|option| claim.allows(option, &self.request.target))
        } else {
            return Ok(None);
        };
        if choices.is_empty() {
            Err(Unusable::Accelerator)
        } else {
            Ok(Some((node, choices)))
        }
    }

    fn edges_to_lessons(
        &mut self,
        node: &Node,
        ordinal: usize,
        candidate: &Candidate,
        metadata: &Metadata,
    ) -> Result<Edges, Unusable> {
        let wheel = self.learned.wheel(&candidate.name, ordinal).cloned();
        let matches = self.learned.matches(node, ordinal, |member| {
            let requires = self.declarations.with_extras(metadata, &member.extras);
            member.matches(
                &candidate.version,
                &requires,
                wheel.as_deref(),
                &self.request.knowledge,
            )
        });
        let mut edges = Vec::new();
        for Match { lesson, member } in matches {
            let others: Choices = self.learned.lessons[lesson]
                .versions()
                .filter(|version| *version != member)
                .collect();
            if others.is_empty() {
                return Err(Unusable::Lesson(lesson));
            }
            edges.push((Node::Lesson(lesson), others));
        }
        Ok(edges)
    }

    fn edges_of_lesson(&mut self, at: usize, version: usize) -> Result<Edges, Rejection> {
        match self.learned.lessons[at].escape_at(version) {
            None => Ok(Vec::new()),
            Some(Escape::On(kinds)) => {
                Ok(vec![self.accelerators_where(|option| {
                    kinds.contains(&option.kind())
                })])
            }
            Some(Escape::Unlike(bystander)) => Ok(vec![(
                Node::Package(bystander.name.clone()),
                bystander.unlike().collect(),
            )]),
            Some(Escape::With(project)) => {
                let any_version = Requirement::new(project.clone(), Specifier::default());
                let requirement = self.declarations.overridden(&any_version);
                self.declarations.edges(&[requirement])
            }
        }
    }
}
