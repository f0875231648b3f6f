//! Weighs each need that the walk over imports finds, and says for which releases a failure holds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::evidence::Evidence;
use super::policy::Policy;
use super::python::{self, Need, Presence, Site};
use super::question::{Answer, Question};
use super::reader::Reader;
use super::report::{Drawback, Fault};
use crate::base::error::{Error, Result};
use crate::base::pep::{self, PackageName, Specifier, Version};
use crate::base::sync::parallel_map;
use crate::base::text;
use crate::check::history::ReleaseHistory;
use crate::model::finding::{Excuse, Finding, Party, Problem, Severity};
use crate::model::imports::{Check, Want};
use crate::model::release::Candidate;
use crate::model::source::unknown_version;
use crate::stack::PackageId;

/// What findings and waivers call the user's own code.
const OWN_CODE: &str = "project";

#[derive(Default)]
pub struct ImportReport {
    pub findings: Vec<Finding>,
    pub faults: Vec<Fault>,
    /// Who imports from whom.
    pub uses: BTreeSet<(PackageId, PackageId)>,
    pub named_by_user: BTreeSet<PackageId>,
}

pub fn check(reader: &Reader<'_>) -> Result<ImportReport> {
    let policy = reader.policy;
    if policy.imports.check == Check::Off {
        return Ok(ImportReport::default());
    }
    let ids = (0..reader.packages.len()).map(PackageId);
    let packages: Vec<_> = ids.map(|id| reader.python(id)).collect::<Result<_>>()?;
    let site = Site::new(&packages, policy.target, policy.knowledge);
    let walk = python::walk(&site, policy.imports)?;
    let history = ReleaseHistory::new(reader.releases, policy);
    let probes = parallel_map(&walk.needs, 16, |need| match need.provider {
        Some(provider) if takes_a_witness(&need.want) => {
            probe(&site, history, need, provider, None).map(Some)
        }
        _ => Ok(None),
    })?;

    let mut judge = Judge {
        site: &site,
        reader,
        policy,
        history,
        farthest: BTreeMap::new(),
        report: ImportReport::default(),
    };
    for (need, probe) in walk.needs.iter().zip(probes) {
        match probe {
            Some(probe) => judge.weigh_probe(need, probe)?,
            None => judge.weigh_without_probe(need)?,
        }
    }
    for (dispute, Witnessed { need, nearest }) in std::mem::take(&mut judge.farthest) {
        judge.fail_as_witnessed(need, dispute.provider, &nearest);
    }
    let mut report = judge.report;
    for (id, path, reason) in walk.unread {
        let party = site.package(id).party();
        report.findings.push(Finding::new(
            Severity::Unproven,
            party,
            &path,
            Problem::Unreadable { reason },
        ));
    }
    report.uses = walk.uses;
    report.named_by_user = walk.named_by_user;
    Ok(report)
}

/// The others are settled by version numbers alone.
fn takes_a_witness(want: &Want) -> bool {
    !matches!(
        want,
        Want::NumPy1 | Want::OtherVersion { .. } | Want::SameCuda { .. } | Want::Compiler { .. }
    )
}

/// What a provider shows of a need, and another release of it that has what it lacks.
struct ProbeResult {
    provider: PackageId,
    seen: Presence,
    witness: Option<Arc<Candidate>>,
}

/// `known_witness` spares the search for one.
fn probe(
    site: &Site<'_>,
    history: ReleaseHistory<'_>,
    need: &Need,
    provider: PackageId,
    known_witness: Option<Arc<Candidate>>,
) -> Result<ProbeResult> {
    let package = site.package(provider);
    let seen = history.ask(package, &need.want)?;
    let witness = if !matches!(seen, Presence::Absent | Presence::Open) {
        None
    } else if known_witness.is_some() {
        known_witness
    } else {
        history.witness(
            need.consumer.map(|id| site.package(id)),
            package,
            &need.want,
            seen,
        )?
    };
    Ok(ProbeResult {
        provider,
        seen,
        witness,
    })
}

/// Turns needs into findings.
///
/// A package may miss a dozen names of one provider. Only the one whose release is farthest away is reported, since
/// going there mends the others too.
struct Judge<'a> {
    site: &'a Site<'a>,
    reader: &'a Reader<'a>,
    policy: Policy<'a>,
    history: ReleaseHistory<'a>,
    farthest: BTreeMap<Dispute, Witnessed<'a>>,
    report: ImportReport,
}

/// The needs that one move of a provider would mend together.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Dispute {
    consumer: Option<PackageId>,
    provider: PackageId,
    /// Whether the names were removed. Otherwise they came later.
    is_removed: bool,
    only_warns: bool,
}

struct Witnessed<'a> {
    need: &'a Need,
    /// The nearest release of the provider that has it.
    nearest: Arc<Candidate>,
}

impl<'a> Judge<'a> {
    fn weigh_without_probe(&mut self, need: &'a Need) -> Result<()> {
        let Some(provider) = need.provider else {
            if let Want::Module { module } = &need.want {
                self.look_for_provider(need, module)?;
            }
            return Ok(());
        };
        let lacking = match &need.want {
            Want::NumPy1 => Specifier::at_least(&Version::new([2])),
            Want::OtherVersion { refused } => refused.clone(),
            Want::SameCuda { .. } => Specifier::identical(&self.site.package(provider).version),
            Want::Compiler { cuda } => format!("!={cuda}.*").parse().map_err(Error::input)?,
            _ => return Ok(()),
        };
        self.fail(need, provider, None, lacking);
        Ok(())
    }

    fn weigh_probe(&mut self, need: &'a Need, probe: ProbeResult) -> Result<()> {
        let ProbeResult {
            provider,
            seen,
            witness,
        } = probe;
        let Some(witness) = witness else {
            if seen == Presence::Absent && drawback_of(need).is_none() && !need.is_optional {
                self.warn_without_witness(need, Some(provider))?;
            }
            return Ok(());
        };
        let mut lacking = &self.site.package(provider).version;
        let is_removed = witness.version < *lacking;
        let only_warns = drawback_of(need).is_some() || self.excuse(need).is_some();
        let dispute = Dispute {
            consumer: need.consumer,
            provider,
            is_removed,
            only_warns,
        };
        if let Some(Witnessed { nearest, .. }) = self.farthest.get(&dispute) {
            let is_farther = (witness.version < nearest.version) == is_removed;
            if !is_farther || self.history.may_have(nearest, &need.want, seen)? {
                return Ok(());
            }
            lacking = &nearest.version;
        }
        let nearest = self.history.nearest(&witness, lacking, &need.want, seen)?;
        self.farthest.insert(dispute, Witnessed { need, nearest });
        Ok(())
    }

    /// For a module whose place no package has.
    fn look_for_provider(&mut self, need: &'a Need, module: &str) -> Result<()> {
        let preinstalled = self.policy.knowledge.projects.preinstalled_with(module);
        let mut project = preinstalled.and_then(|project| pep::package_name(project).ok());
        let mut witness = None;
        if let (None, Some(consumer)) = (&project, need.consumer) {
            let consumer = self.site.package(consumer);
            witness = self
                .history
                .former_provider(consumer, module, self.site.packages)?;
            if witness.is_none() {
                witness = self.history.later_provider(consumer, module)?;
            }
            project = witness.as_ref().map(|release| release.name.clone());
        }
        if let Some(project) = project {
            if let Some(provider) = self.site.named(project.as_str()) {
                let probe = probe(self.site, self.history, need, provider, witness)?;
                return self.weigh_probe(need, probe);
            }
            if need.consumer.is_some() && !self.policy.excluded.contains(&project) {
                self.fail_without(need, module, project);
                return Ok(());
            }
        }
        // The user's own files may be for other environments, and a package that is built may bring any module.
        let may_be_built = !need.chain.is_empty()
            && self
                .site
                .packages
                .iter()
                .any(|package| package.code.is_none());
        if !need.is_optional && !may_be_built {
            self.warn_without_witness(need, None)?;
        }
        Ok(())
    }

    fn warn_without_witness(&mut self, need: &Need, provider: Option<PackageId>) -> Result<()> {
        if let Some(provider) = provider
            && self.may_make_names(provider)?
        {
            return Ok(());
        }
        let mut finding = self.finding(need, provider, None);
        finding.excuse_with(self.excuse(need).unwrap_or(Excuse::Unwitnessed));
        self.report.findings.push(finding);
        Ok(())
    }

    /// toolz serves all of `tlz` from an import hook, and a Cython module's enums are in no table.
    fn may_make_names(&self, provider: PackageId) -> Result<bool> {
        let analysis = self.reader.packages[provider].analysis.as_ref();
        Ok(
            analysis.is_some_and(|wheel| !wheel.facts().libraries.is_empty())
                || self.reader.mentions(provider, "meta_path")?,
        )
    }

    fn fail_as_witnessed(&mut self, need: &Need, provider: PackageId, nearest: &Candidate) {
        let own = &self.site.package(provider).version;
        let lacking = if nearest.version < *own {
            Specifier::newer_than(&nearest.version).and(&Specifier::at_most(own))
        } else {
            Specifier::older_than(&nearest.version)
        };
        self.fail(need, provider, Some(nearest), lacking);
    }

    /// `lacking` are the provider's releases for which it holds.
    fn fail(
        &mut self,
        need: &Need,
        provider: PackageId,
        witness: Option<&Candidate>,
        lacking: Specifier,
    ) {
        let name = &self.site.package(provider).name;
        let mut evidence = self.evidence_of_the_way(need);
        self.note_version(&mut evidence, provider, lacking);
        evidence.suspects.insert(name.clone());
        evidence.import_chain.push(name.clone());
        let finding = self.finding(need, Some(provider), witness);
        self.add(need, Fault::new(finding, evidence));
    }

    /// For a module of a project that nothing declares.
    fn fail_without(&mut self, need: &Need, module: &str, project: PackageName) {
        let mut evidence = self.evidence_of_the_way(need);
        evidence.unless_with.insert(project.clone());
        let problem = Problem::NeedsProject {
            soname: module.to_owned(),
            project,
        };
        let finding = Finding::new(
            Severity::Failure,
            self.consumer(need),
            &text::printable(&need.file),
            problem,
        );
        self.add(need, Fault::new(finding, evidence));
    }

    /// Another release of any package on the way may never get there.
    fn evidence_of_the_way(&self, need: &Need) -> Evidence {
        let mut evidence = Evidence::default();
        for &id in &need.via {
            let package = self.site.package(id);
            let alike = match need.want {
                Want::SameCuda { .. } => Specifier::identical(&package.version),
                _ => Specifier::release_of(&package.version),
            };
            self.note_version(&mut evidence, id, alike);
            evidence.suspects.insert(package.name.clone());
            evidence.import_chain.push(package.name.clone());
        }
        for (id, versions) in &need.premises {
            self.note_version(&mut evidence, *id, versions.clone());
        }
        evidence
    }

    /// Notes that a package is among `versions`. A pre-release falls between the bounds, and then stands alone.
    fn note_version(&self, evidence: &mut Evidence, id: PackageId, versions: Specifier) {
        let package = self.site.package(id);
        let versions = if versions.contains(&package.version) {
            versions
        } else {
            Specifier::release_of(&package.version)
        };
        evidence.note(&package.name, Question::IsAmong(versions), Answer::Yes);
    }

    fn add(&mut self, need: &Need, mut fault: Fault) {
        let mut finding = fault.finding.clone();
        if let Some(excuse) = self.excuse(need) {
            finding.excuse_with(excuse);
        } else {
            fault.drawback = drawback_of(need);
            match fault.drawback {
                Some(Drawback::OptionalImport(_)) => finding.excuse_with(Excuse::OffThePath),
                Some(_) => finding.excuse_with(Excuse::OnlyWarns),
                None => {}
            }
            self.report.faults.push(fault);
        }
        self.report.findings.push(finding);
    }

    /// What the user has said to let it pass.
    fn excuse(&self, need: &Need) -> Option<Excuse> {
        let consumer = self.consumer(need).name;
        let mut waivers = self.policy.waivers.iter();
        if let Some(waiver) =
            waivers.find(|waiver| waiver.package == consumer && waiver.files.matches(&need.file))
        {
            return Some(Excuse::Waived {
                reason: waiver.reason.clone(),
            });
        }
        (self.policy.imports.check == Check::Warn).then_some(Excuse::OnlyWarns)
    }

    fn finding(
        &self,
        need: &Need,
        provider: Option<PackageId>,
        witness: Option<&Candidate>,
    ) -> Finding {
        let provider = provider.map(|id| self.site.package(id));
        let mut missing = need.missing_from(provider.map(python::Package::party));
        if let (Some(provider), Some(witness)) = (provider, witness) {
            missing.found_in = Some(witness.version.clone());
            missing.renamed = self.history.renamed(provider, witness, &need.want);
        }
        let file = if need.chain.is_empty() {
            "[imports]"
        } else {
            &need.file
        };
        Finding::new(
            Severity::Failure,
            self.consumer(need),
            &text::printable(file),
            Problem::Import(missing),
        )
    }

    fn consumer(&self, need: &Need) -> Party {
        match need.consumer {
            Some(id) => self.site.package(id).party(),
            None => Party {
                name: pep::package_name(OWN_CODE).expect("it is a valid name"),
                version: unknown_version(),
            },
        }
    }
}

/// `None` for a need that the stack must meet.
fn drawback_of(need: &Need) -> Option<Drawback> {
    if need.want.is_preference() {
        Some(Drawback::OtherBuild)
    } else if need.is_optional && need.consumer.is_some() {
        Some(Drawback::OptionalImport(need.want.clone()))
    } else {
        None
    }
}
