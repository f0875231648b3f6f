//! Weighs each need of a walk, and says for which releases a failure holds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::evidence::Evidence;
use super::history::ReleaseHistory;
use super::policy::Policy;
use super::question::{Answer, Question};
use super::releases::Releases;
use super::report::Fault;
use crate::base::error::{Error, Result};
use crate::base::pep::{self, PackageName, Specifier, Version};
use crate::base::sync::parallel_map;
use crate::base::text;
use crate::check::python::{self, Need, Package, Presence, Site};
use crate::model::finding::{Excuse, Finding, MissingImport, Party, Problem, Severity};
use crate::model::imports::{Check, Want};
use crate::model::release::Candidate;
use crate::model::source::unknown_version;
use crate::stack::PackageId;

/// What findings and waivers call the user's own code.
const OWN_CODE: &str = "project";

#[derive(Default)]
pub struct Judgement {
    pub findings: Vec<Finding>,
    /// The failures again, each with the packages that lead to it, outermost first.
    pub faults: Vec<(Fault, Vec<PackageName>)>,
    /// Likewise, the warnings that another release of one of their two packages might mend.
    pub preferences: Vec<(Fault, Vec<PackageName>)>,
    /// Who imports from whom.
    pub uses: BTreeSet<(PackageId, PackageId)>,
}

impl Judgement {
    /// Nobody has tried whether other versions help, so what only a package's programs need is a warning.
    pub fn of_a_given_stack(mut self) -> Vec<Finding> {
        for finding in &mut self.findings {
            if matches!(&finding.problem, Problem::Import(missing) if missing.is_optional && finding.package.name.as_str() != OWN_CODE)
            {
                finding.excuse_with(Excuse::Optional);
            }
        }
        self.findings
    }
}

/// Without a catalog there are no witnesses, and a name that is plainly absent only warns.
pub fn judge(
    packages: &[Package],
    policy: Policy<'_>,
    catalog: Option<&dyn Releases>,
) -> Result<Judgement> {
    if policy.imports.check == Check::Off {
        return Ok(Judgement::default());
    }
    let site = Site::new(packages, policy.target, policy.knowledge);
    let walk = python::walk(&site, policy.imports)?;
    let history = catalog.map(|catalog| ReleaseHistory {
        catalog,
        target: policy.target,
        knowledge: policy.knowledge,
    });
    let mut judge = Judge {
        site: &site,
        policy,
        history,
        worst: BTreeMap::new(),
        judgement: Judgement {
            uses: walk.uses,
            ..Judgement::default()
        },
    };
    let hearings = parallel_map(&walk.needs, 16, |need| {
        let provider = need.provider.filter(|_| takes_a_witness(&need.want));
        provider
            .map(|provider| hear(&site, history, need, provider, None))
            .transpose()
    })?;
    walk.needs
        .iter()
        .zip(hearings)
        .try_for_each(|(need, hearing)| judge.weigh(need, hearing))?;
    for (need, missing) in std::mem::take(&mut judge.worst).into_values() {
        judge.fail_on_evidence(need, missing);
    }
    let unread = walk.unread.into_iter().map(|(id, path, reason)| {
        Finding::new(
            Severity::Unproven,
            judge.party(Some(id)),
            &path,
            Problem::Unreadable { reason },
        )
    });
    let unread: Vec<Finding> = unread.collect();
    judge.judgement.findings.extend(unread);
    Ok(judge.judgement)
}

/// What a provider shows of a need, and another release of it that has what it lacks.
struct ProbeResult {
    seen: Presence,
    witness: Option<Arc<Candidate>>,
}

fn takes_a_witness(want: &Want) -> bool {
    !matches!(
        want,
        Want::NumPy1 | Want::OtherVersion { .. } | Want::SameCuda { .. } | Want::Compiler { .. }
    )
}

/// `known` is a witness that has been found already.
fn hear(
    site: &Site<'_>,
    history: Option<ReleaseHistory<'_>>,
    need: &Need,
    provider: PackageId,
    known: Option<Arc<Candidate>>,
) -> Result<ProbeResult> {
    let (provider, consumer) = (
        site.package(provider),
        need.consumer.map(|id| site.package(id)),
    );
    let seen =
        python::Probe::new(&Site::alone(provider, site.target, site.knowledge)).ask(&need.want)?;
    let witness = match history.filter(|_| matches!(seen, Presence::Absent | Presence::Open)) {
        Some(_) if known.is_some() => known,
        Some(history) => history.witness(consumer, provider, &need.want, seen)?,
        None => None,
    };
    Ok(ProbeResult { seen, witness })
}

struct Judge<'a> {
    site: &'a Site<'a>,
    policy: Policy<'a>,
    history: Option<ReleaseHistory<'a>>,
    /// Of what one package wants from another in one direction, that which is the most releases away.
    worst: BTreeMap<Dispute, (&'a Need, Missing)>,
    judgement: Judgement,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Dispute {
    consumer: Option<PackageId>,
    provider: PackageId,
    is_removed: bool,
    only_warns: bool,
}

struct Missing {
    provider: PackageId,
    nearest: Arc<Candidate>,
}

impl<'a> Judge<'a> {
    fn weigh(&mut self, need: &'a Need, hearing: Option<ProbeResult>) -> Result<()> {
        match (&need.want, need.provider) {
            (Want::NumPy1, Some(numpy)) => self.fail(
                need,
                Some(numpy),
                None,
                Specifier::at_least(&Version::new([2])),
            ),
            (Want::OtherVersion { refused }, Some(provider)) => {
                self.fail(need, Some(provider), None, refused.clone())
            }
            (Want::SameCuda { .. }, Some(provider)) => self.fail(
                need,
                Some(provider),
                None,
                Specifier::identical(&self.site.package(provider).version),
            ),
            (Want::Compiler { cuda }, Some(provider)) => self.fail(
                need,
                Some(provider),
                None,
                format!("!={cuda}.*").parse().map_err(Error::input)?,
            ),
            (Want::Module { module }, None) => self.find_provider(need, module)?,
            (_, Some(provider)) => hearing.map_or(Ok(()), |hearing| {
                self.weigh_hearing(need, provider, hearing)
            })?,
            (_, None) => {}
        }
        Ok(())
    }

    fn weigh_hearing(
        &mut self,
        need: &'a Need,
        id: PackageId,
        ProbeResult { seen, witness }: ProbeResult,
    ) -> Result<()> {
        let provider = self.site.package(id);
        let Some((history, mut witness)) = self.history.zip(witness) else {
            if self.history.is_none()
                && seen == Presence::Absent
                && !matches!(need.want, Want::CythonFunction { .. })
            {
                self.suspect(need, Some(id));
            }
            return Ok(());
        };
        let is_removed = witness.version < provider.version;
        let only_warns =
            need.is_optional || need.want.is_preference() || self.excuse(need).is_some();
        let key = Dispute {
            consumer: need.consumer,
            provider: id,
            is_removed,
            only_warns,
        };
        let mut lacking = provider.version.clone();
        if let Some((_, Missing { nearest, .. })) = self.worst.get(&key) {
            if history.may_have(nearest, &need.want, seen)?
                || (witness.version < nearest.version) != is_removed
            {
                return Ok(());
            }
            lacking = nearest.version.clone();
        }
        witness = history.nearest(&witness, &lacking, &need.want, seen)?;
        self.worst.insert(
            key,
            (
                need,
                Missing {
                    provider: id,
                    nearest: witness,
                },
            ),
        );
        Ok(())
    }

    /// For a module whose place no package has.
    fn find_provider(&mut self, need: &'a Need, module: &str) -> Result<()> {
        let consumer = need.consumer.map(|id| self.site.package(id));
        let preinstalled = self
            .site
            .knowledge
            .projects
            .preinstalled_with(module)
            .and_then(|project| pep::package_name(project).ok());
        let former = match (consumer.zip(self.history), &preinstalled) {
            (Some((consumer, history)), None) => {
                match history.former_provider(consumer, module, self.site.packages)? {
                    None => history.later_provider(consumer, module)?,
                    former => former,
                }
            }
            _ => None,
        };
        let project = preinstalled.or(former.as_ref().map(|release| release.name.clone()));
        match project
            .as_ref()
            .map(|project| (project, self.site.named(project.as_str())))
        {
            Some((_, Some(provider))) => {
                return self.weigh_hearing(
                    need,
                    provider,
                    hear(self.site, self.history, need, provider, former)?,
                );
            }
            Some((project, None))
                if consumer.is_some() && !self.policy.excluded.contains(project) =>
            {
                self.infer(need, module, project)
            }
            // The user's own files may be for other environments, and a package that is built may bring any module.
            _ if need.is_optional
                || self
                    .site
                    .packages
                    .iter()
                    .any(|package| package.code.is_none())
                    && !need.chain.is_empty() => {}
            _ => self.suspect(need, None),
        }
        Ok(())
    }

    fn party(&self, id: Option<PackageId>) -> Party {
        match id.map(|id| self.site.package(id)) {
            Some(package) => Party {
                name: package.name.clone(),
                version: package.version.clone(),
            },
            None => Party {
                name: pep::package_name(OWN_CODE).expect("it is a valid name"),
                version: unknown_version(),
            },
        }
    }

    fn finding(
        &self,
        need: &Need,
        provider: Option<PackageId>,
        witness: Option<&Candidate>,
    ) -> Finding {
        let renamed =
            provider
                .zip(witness)
                .zip(self.history)
                .and_then(|((id, having), history)| {
                    history.renamed(self.site.package(id), having, &need.want)
                });
        let found_in = witness.map(|release| release.version.clone());
        let missing = MissingImport {
            found_in,
            renamed,
            ..need.missing_from(provider.map(|id| self.party(Some(id))))
        };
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

    fn excuse(&self, need: &Need) -> Option<Excuse> {
        let consumer = self.party(need.consumer).name;
        let waiver = self
            .policy
            .waivers
            .iter()
            .find(|waiver| waiver.package == consumer && waiver.files.matches(&need.file));
        let is_tolerated = need.is_optional && self.policy.tolerated.contains(&need.want);
        let excuse = waiver
            .map(|waiver| Excuse::Waived {
                reason: waiver.reason.clone(),
            })
            .or(is_tolerated.then_some(Excuse::OffThePath));
        excuse.or((self.policy.imports.check == Check::Warn).then_some(Excuse::OnlyWarns))
    }

    fn suspect(&mut self, need: &Need, provider: Option<PackageId>) {
        let mut finding = self.finding(need, provider, None);
        finding.excuse_with(self.excuse(need).unwrap_or(if need.want.is_preference() {
            Excuse::OnlyWarns
        } else {
            Excuse::Unwitnessed
        }));
        self.judgement.findings.push(finding);
    }

    fn fail_on_evidence(&mut self, need: &Need, Missing { provider, nearest }: Missing) {
        let own = &self.site.package(provider).version;
        let lacking = match nearest.version < *own {
            true => Specifier::newer_than(&nearest.version).and(&Specifier::at_most(own)),
            false => Specifier::older_than(&nearest.version),
        };
        self.fail(need, Some(provider), Some(&nearest), lacking);
    }

    /// `lacking` are the provider's releases for which it holds.
    fn fail(
        &mut self,
        need: &Need,
        provider: Option<PackageId>,
        witness: Option<&Candidate>,
        lacking: Specifier,
    ) {
        let mut evidence = self.evidence(need);
        if let Some(Package { name, version, .. }) = provider.map(|id| self.site.package(id)) {
            // A pre-release falls between the bounds.
            let lacking = if lacking.contains(version) {
                lacking
            } else {
                Specifier::release_of(version)
            };
            evidence
                .answers
                .entry(name.clone())
                .or_default()
                .push((Question::IsAmong(lacking), Answer::Yes));
            evidence.suspects.insert(name.clone());
        }
        self.add(
            need,
            provider,
            Fault {
                finding: self.finding(need, provider, witness),
                evidence,
            },
        );
    }

    fn infer(&mut self, need: &Need, module: &str, project: &PackageName) {
        let problem = Problem::NeedsProject {
            soname: module.to_owned(),
            project: project.clone(),
        };
        let finding = Finding::new(
            Severity::Failure,
            self.party(need.consumer),
            &text::printable(&need.file),
            problem,
        );
        let evidence = Evidence {
            unless_with: [project.clone()].into(),
            ..self.evidence(need)
        };
        self.add(need, None, Fault { finding, evidence });
    }

    /// Another release of any package on the way may never get there.
    fn evidence(&self, need: &Need) -> Evidence {
        let mut evidence = Evidence::default();
        for Package { name, version, .. } in need.via.iter().map(|id| self.site.package(*id)) {
            let alike = if matches!(need.want, Want::SameCuda { .. }) {
                Specifier::identical(version)
            } else {
                Specifier::release_of(version)
            };
            evidence
                .answers
                .insert(name.clone(), vec![(Question::IsAmong(alike), Answer::Yes)]);
            evidence.suspects.insert(name.clone());
        }
        for (id, versions) in &need.premises {
            let Package { name, version, .. } = self.site.package(*id);
            let versions = if versions.contains(version) {
                versions.clone()
            } else {
                Specifier::release_of(version)
            };
            evidence
                .answers
                .entry(name.clone())
                .or_default()
                .push((Question::IsAmong(versions), Answer::Yes));
        }
        evidence
    }

    fn add(&mut self, need: &Need, provider: Option<PackageId>, mut fault: Fault) {
        self.excuse(need)
            .into_iter()
            .for_each(|excuse| fault.finding.excuse_with(excuse));
        let (mut finding, is_preference) = (fault.finding.clone(), need.want.is_preference());
        if finding.severity == Severity::Failure {
            let way = need
                .via
                .iter()
                .chain(&provider)
                .map(|id| self.site.package(*id).name.clone());
            if is_preference {
                &mut self.judgement.preferences
            } else {
                &mut self.judgement.faults
            }
            .push((fault, way.collect()));
        }
        if is_preference {
            finding.excuse_with(Excuse::OnlyWarns);
        }
        self.judgement.findings.push(finding);
    }
}
