//! Weighs each need that the walk over imports finds, and says for which releases a failure holds.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use tracing::{debug, debug_span};

use super::evidence::Evidence;
use super::policy::Policy;
use super::python::{self, Need, Presence, Reached, Site};
use super::question::{Answer, Question};
use super::reader::Reader;
use super::remembered;
use super::report::{Drawback, Fault};
use crate::base::error::{Error, Result};
use crate::base::pep::{self, PackageName, Specifier, Version};
use crate::base::sync::parallel_map;
use crate::base::{limits, text};
use crate::check::history::{ReleaseHistory, is_named_like};
use crate::model::finding::{Excuse, Finding, OWN_CODE, Party, Problem, Severity};
use crate::model::imports::{Check, Want};
use crate::model::knowledge::python::series_with;
use crate::model::release::Candidate;
use crate::model::source::unknown_version;
use crate::model::waiver::Waiver;
use crate::stack::PackageId;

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
    let mut walk = debug_span!("walk").in_scope(|| remembered::walk(reader, &site))?;
    let history = ReleaseHistory {
        stack: &packages,
        ..ReleaseHistory::new(reader.releases, policy)
    };
    walk.needs.sort_by_key(|need| Reverse(need.reached));
    let beyond_budget = cut_to_budget(&mut walk.needs);
    let probes = parallel_map(&walk.needs, 16, |need| {
        debug!(
            "{}:{} seems to lack {:?} ({:?})",
            need.file, need.line, need.want, need.reached
        );
        probe_providers(&site, history, need, &need.providers)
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
    if let Some(need) = beyond_budget.iter().find(|need| !need.is_optional()) {
        let reason = format!(
            "more than {} names seem to be missing",
            limits::PROBED_NEEDS
        );
        judge.leave_unread(need.consumer, &need.file, reason);
    }
    for (id, path, reason) in std::mem::take(&mut walk.unread) {
        judge.leave_unread(id, &path, reason);
    }
    let mut report = judge.report;
    report.uses = walk.uses;
    report.named_by_user = walk.named_by_user;
    Ok(report)
}

/// A Cython module seems to lack dozens of functions that are its own. One header settles them all, so they cost nothing.
fn cut_to_budget(needs: &mut Vec<Need>) -> Vec<Need> {
    let mut counted = 0;
    Vec::from_iter(needs.extract_if(.., |need| {
        if matches!(need.want, Want::CythonFunction { .. }) {
            return false;
        }
        counted += 1;
        counted > limits::PROBED_NEEDS
    }))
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

/// That of the first provider that has a witness, or else that of the first.
fn probe_providers(
    site: &Site<'_>,
    history: ReleaseHistory<'_>,
    need: &Need,
    providers: &[PackageId],
) -> Result<Option<ProbeResult>> {
    let mut first = None;
    for provider in providers.iter().filter(|_| takes_a_witness(&need.want)) {
        let result = probe(site, history, need, *provider, None)?;
        if result.witness.is_some() {
            return Ok(Some(result));
        }
        first.get_or_insert(result);
    }
    Ok(first)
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
    let witness = if !matches!(seen, Presence::Absent | Presence::Unlisted | Presence::Open) {
        None
    } else if known_witness.is_some() {
        known_witness
    } else {
        let consumer = need.consumer.filter(|id| *id != provider);
        history.witness(consumer.map(|id| site.package(id)), package, need, seen)?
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
/// going there mends the others too. In the user's own code each is, since they may rather edit it.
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
    /// In the user's own code: the file, the cell, the line and what is wanted there.
    own_place: Option<(String, Option<u32>, u32, Option<String>)>,
}

struct Witnessed<'a> {
    need: &'a Need,
    /// The nearest release of the provider that has it.
    nearest: Arc<Candidate>,
}

impl<'a> Judge<'a> {
    fn weigh_without_probe(&mut self, need: &'a Need) -> Result<()> {
        let Some(&provider) = need.providers.first() else {
            match &need.want {
                Want::Module { module } => self.look_for_provider(need, module)?,
                Want::Importable { .. } => self.weigh_raise(need)?,
                Want::Standard { .. } | Want::Syntax { .. } => {
                    self.fail_for_python(need, need.want.clone())
                }
                _ => {}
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
            if seen == Presence::Absent && drawback_of(need).is_none() && need.is_plain {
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
            own_place: need
                .consumer
                .is_none()
                .then(|| (need.file.clone(), need.cell, need.line, need.want.path())),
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
        let pythons = series_with(module);
        if need.consumer.is_none()
            && let Some(probe) =
                probe_providers(self.site, self.history, need, &self.namesakes(module))?
            && probe.witness.is_some()
        {
            return self.weigh_probe(need, probe);
        }
        if let (None, Some(consumer)) = (&project, need.consumer)
            && pythons.is_none_or(|series| !series.is_empty())
        {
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
        if pythons.is_some_and(<[_]>::is_empty) && need.consumer.is_none() {
            // That part of the user's code is for another system.
        } else if pythons.is_some() {
            let name = module.to_owned();
            self.fail_for_python(need, Want::Standard { name });
        } else if need.is_plain
            && !need.is_optional()
            && (need.chain.is_empty() || !self.builds_others())
        {
            self.warn_without_witness(need, None)?;
        }
        Ok(())
    }

    /// The packages of the stack that a module of this name would belong to.
    fn namesakes(&self, module: &str) -> Vec<PackageId> {
        let mut found = self.site.sharing_top_of(module).to_vec();
        for (at, package) in self.site.packages.iter().enumerate() {
            if is_named_like(&package.name, text::stem(module)) && !found.contains(&PackageId(at)) {
                found.push(PackageId(at));
            }
        }
        found
    }

    /// A package that is built may bring any module, unless it is the user's own.
    fn builds_others(&self) -> bool {
        let own = &self.policy.imports.own.names;
        let mut unread = self.site.packages.iter().filter(|it| it.code.is_none());
        unread.any(|package| !own.contains(package.name.as_str().replace('-', "_").as_str()))
    }

    /// A module that raises by itself is at fault if another release of it does not.
    fn weigh_raise(&mut self, need: &Need) -> Result<()> {
        if let Some(package) = need.consumer
            && probe(self.site, self.history, need, package, None)?
                .witness
                .is_some()
        {
            let finding = self.finding(need, None, None);
            self.add(need, Fault::new(finding, self.evidence_of_the_way(need)));
        }
        Ok(())
    }

    /// Another release of a package may do without it. No version mends the user's own file, so there it is a warning.
    fn fail_for_python(&mut self, need: &Need, want: Want) {
        let mut finding = self.finding(need, None, None);
        if let Problem::Import(missing) = &mut finding.problem {
            missing.want = want;
        }
        if need.consumer.is_some() {
            return self.add(need, Fault::new(finding, self.evidence_of_the_way(need)));
        }
        self.warn(need, finding, Excuse::OnlyWarns);
    }

    /// The user's own file is always worth a warning, so that no check passes on code that it has not read.
    fn leave_unread(&mut self, package: Option<PackageId>, path: &str, reason: String) {
        let party = self.party(package);
        if package.is_none() && self.waiver(&party.name, path).is_some() {
            return;
        }
        let severity = package.map_or(Severity::Warning, |_| Severity::Unproven);
        let problem = Problem::Unreadable { reason };
        self.report.findings.push(Finding::new(
            severity,
            party,
            &text::printable(path),
            problem,
        ));
    }

    fn warn(&mut self, need: &Need, mut finding: Finding, excuse: Excuse) {
        finding.excuse_with(self.excuse(need).unwrap_or(excuse));
        self.report.findings.push(finding);
    }

    fn warn_without_witness(&mut self, need: &Need, provider: Option<PackageId>) -> Result<()> {
        if let Some(provider) = provider
            && self.may_make_names(provider)?
        {
            return Ok(());
        }
        let is_undeclared = need.consumer.is_none() && provider.is_none();
        let excuse = if is_undeclared {
            Excuse::OnlyWarns
        } else {
            Excuse::Unwitnessed
        };
        self.warn(need, self.finding(need, provider, None), excuse);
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
            self.party(need.consumer),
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
                Some(_) if need.reached == Reached::MayBeCalled => {
                    finding.excuse_with(Excuse::MayNotRun)
                }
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
        if let Some(waiver) = self.waiver(&self.party(need.consumer).name, &need.file) {
            return Some(Excuse::Waived {
                reason: waiver.reason.clone(),
            });
        }
        (self.policy.imports.check == Check::Warn).then_some(Excuse::OnlyWarns)
    }

    fn waiver(&self, package: &PackageName, file: &str) -> Option<&'a Waiver> {
        let mut waivers = self.policy.waivers.iter();
        waivers.find(|waiver| waiver.package == *package && waiver.files.matches(file))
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
            missing.signatures = self
                .history
                .signatures(provider, witness, &need.want)
                .map(Box::new);
        }
        let file = if need.chain.is_empty() {
            "[imports]"
        } else {
            &need.file
        };
        Finding::new(
            Severity::Failure,
            self.party(need.consumer),
            &text::printable(file),
            Problem::Import(missing),
        )
    }

    fn party(&self, package: Option<PackageId>) -> Party {
        match package {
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
    } else if need.is_optional() {
        Some(Drawback::OptionalImport(need.want.clone()))
    } else {
        None
    }
}
