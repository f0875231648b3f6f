//! Judges the libraries of one package: one member of each of its groups.

use std::collections::{BTreeMap, BTreeSet};

use super::excuses::failure;
use super::side_features::{is_held_by_another, side_features};
use super::trial::{self, LoadResult};
use crate::base::error::Result;
use crate::base::text;
use crate::check::evidence::Evidence;
use crate::check::native::inquiry::Inquiry;
use crate::check::native::plan::{LibraryId, LibraryNeed, Loading, Plan, StackIndex, Supply};
use crate::check::question::Question;
use crate::check::reader::Reader;
use crate::check::report::{Doubt, Drawback, Fault, Report};
use crate::model::accelerator::Accelerator;
use crate::model::facts::VersionNeed;
use crate::model::finding::{Excuse, Finding, Problem, Severity};
use crate::stack::{Analysis, Group, PackageId};

/// The report so far, and what the later steps need to know about it.
pub struct Judge<'a> {
    pub plan: &'a Plan<'a>,
    pub report: Report,
    /// Each checked library, with a root that loads it: one of its own package if there is one.
    pub checked: BTreeMap<LibraryId, LibraryId>,
    /// The paths that one wheel loads from another, each with the library that needs it and a root that loads that.
    pub linked: BTreeMap<&'a str, [LibraryId; 2]>,
}

impl<'a> Judge<'a> {
    /// For a fault that stops `package` from loading. An optional package gets one warning, however many it has.
    pub fn add_fault_of(&mut self, package: PackageId, mut fault: Fault) {
        let Some(user) = self.plan.stack.context.reach.guarded_by(package) else {
            return self.report.add(fault);
        };
        let is_told = self.report.findings.iter().any(|finding| {
            matches!(finding.excuse, Some(Excuse::Guarded { .. }))
                && finding.package.name == fault.finding.package.name
        });
        if fault.drawback.is_none() && !is_told {
            fault
                .finding
                .excuse_with(Excuse::Guarded { by: user.clone() });
            self.report.add(fault);
        }
    }

    pub fn package(
        &mut self,
        package: PackageId,
        wheel: &'a Analysis,
        accelerator: Accelerator,
        reader: &Reader<'_>,
    ) -> Result<()> {
        let stack = self.plan.stack;
        let in_use: Vec<(&Group, Loading, LoadResult)> = wheel
            .groups
            .iter()
            .filter_map(|group| {
                self.member_in_use(package, wheel, group, accelerator)
                    .map(|(loading, result)| (group, loading, result))
            })
            .collect();
        let (dormant, awake): (Vec<_>, Vec<_>) = in_use
            .into_iter()
            .partition(|(_, _, result)| result.dormant_without.is_some());
        let required = required_sonames(
            stack,
            awake
                .iter()
                .filter(|(group, ..)| group.only_choice().is_some())
                .map(|(_, loading, _)| loading),
        );
        let side_features = side_features(stack, wheel, &awake);
        let is_minor = |fault: &Fault| match &fault.finding.problem {
            Problem::NotOnMachine { soname, .. } => !required.contains(soname),
            Problem::NotShipped { soname, provider } => {
                side_features.contains(soname) && is_held_by_another(stack, &provider.name)
            }
            _ => false,
        };
        // However few of its libraries need one, an import that opens them fails without it.
        let mut imported = BTreeSet::new();
        if awake
            .iter()
            .any(|(.., result)| result.failures().any(is_minor))
        {
            imported = reader.extensions_at_import(package, None)?;
        }
        self.note_unchecked(package, wheel, &dormant, &awake);
        for (_, loading, result) in awake {
            self.record(&loading, &required);
            self.report.oldest_driver = self.report.oldest_driver.max(result.oldest_driver);
            for mut fault in result.faults {
                if is_minor(&fault) && !imported.contains(stack.path(loading.root)) {
                    fault.finding.excuse_with(Excuse::Optional);
                }
                if may_be_loaded_by_hand(stack, &fault, reader)? {
                    fault.finding.severity = Severity::Warning;
                }
                if let Problem::NotShipped { soname, provider } = &fault.finding.problem
                    && side_features.contains(soname)
                    && !is_held_by_another(stack, &provider.name)
                {
                    let mut inquiry = Inquiry::new(stack);
                    inquiry.assume_no_other(Question::Requires(provider.name.clone()), []);
                    fault.evidence.add(inquiry.evidence);
                }
                if leaves_it_to_the_cpu(stack, &loading, &fault) {
                    let mut warning = fault.finding.clone();
                    warning.excuse_with(Excuse::Optional);
                    self.report.findings.push(warning);
                    fault.drawback = Some(Drawback::CpuOnly(stack.name(package).clone()));
                }
                self.add_fault_of(package, fault);
            }
        }
        Ok(())
    }

    /// The first member that loads; else the first that only lacks a project, which will be added; else the first.
    fn member_in_use(
        &mut self,
        package: PackageId,
        wheel: &Analysis,
        group: &Group,
        accelerator: Accelerator,
    ) -> Option<(Loading, LoadResult)> {
        let (stack, fitting) = (self.plan.stack, group.fitting(&wheel.contents, accelerator));
        let (mut failed, mut dormant) = (Vec::new(), Vec::new());
        if fitting.is_empty() {
            self.note_waived_accelerator(
                LibraryId {
                    package,
                    at: group.members[0],
                },
                accelerator,
            );
        }
        for at in fitting {
            let profile = &wheel.contents.profiles[at];
            let may_count = profile.is_entry() || !profile.outside.is_empty();
            let loading = may_count
                .then(|| self.plan.open(LibraryId { package, at }))
                .flatten();
            let Some(loading) =
                loading.filter(|it| profile.is_entry() || it.other_packages().next().is_some())
            else {
                self.note_too_new_for_system(LibraryId { package, at });
                continue;
            };
            let result = trial::judge(stack, &loading);
            if result.dormant_without.is_some() {
                dormant.push((loading, result));
            } else if result.failures().next().is_some() {
                failed.push((loading, result));
            } else {
                return Some((loading, result));
            }
        }
        if failed.is_empty() {
            return dormant.into_iter().next();
        }
        let shared = (group.members.len() > 1).then(|| evidence_of_all(stack, &failed, &dormant));
        let chosen = failed
            .iter()
            .position(|(_, result)| conflict(result).is_none())
            .unwrap_or(0);
        let (loading, mut result) = failed.swap_remove(chosen);
        if let Some(evidence) = shared {
            result
                .faults
                .iter_mut()
                .for_each(|fault| fault.evidence = evidence.clone());
        }
        Some((loading, result))
    }

    /// Nothing shows that such a library is ever opened, but its package may do so through `ctypes`.
    fn note_too_new_for_system(&mut self, id: LibraryId) {
        let (stack, contents) = (self.plan.stack, &self.plan.stack.wheel(id).contents);
        let is_from_system = |file: &str| {
            contents.copies(file).is_empty()
                && stack.context.knowledge.system.is_system_library(file)
        };
        if let Some(problem) = trial::too_new_for(
            &stack.context.target.system,
            contents.library(id.at),
            is_from_system,
        ) {
            let mut fault = failure(stack, [id, id], problem, Inquiry::new(stack));
            fault.finding.excuse_with(Excuse::Optional);
            self.report.add(fault);
        }
    }

    /// A waived library has no say in the accelerator, and is told of if it does not fit.
    fn note_waived_accelerator(&mut self, id: LibraryId, accelerator: Accelerator) {
        let (stack, wheel) = (self.plan.stack, self.plan.stack.wheel(id));
        let unmet = wheel.contents.profiles[id.at]
            .runtime
            .clone()
            .filter(|need| !need.is_met_by(accelerator));
        if let Some(need) = unmet.filter(|_| wheel.waiver(stack.path(id)).is_some()) {
            self.report.add(failure(
                stack,
                [id, id],
                Problem::OtherAccelerator { need },
                Inquiry::new(stack),
            ));
        }
    }

    /// One finding of each kind for the package, and one for each file that could not be read.
    fn note_unchecked(
        &mut self,
        package: PackageId,
        wheel: &Analysis,
        dormant: &[(&Group, Loading, LoadResult)],
        awake: &[(&Group, Loading, LoadResult)],
    ) {
        let stack = self.plan.stack;
        let mut note = |path: &str, problem| {
            self.report.findings.push(Finding::new(
                Severity::Unproven,
                stack.packages[package].party(),
                path,
                problem,
            ));
        };
        let with = |count: fn(&LoadResult) -> usize| {
            let loadings: Vec<&Loading> = awake
                .iter()
                .filter(|(.., result)| count(result) > 0)
                .map(|(_, loading, _)| loading)
                .collect();
            Some((
                stack.path(loadings.last()?.root),
                awake.iter().map(|(.., result)| count(result)).sum(),
                loadings,
            ))
        };
        if let Some((path, symbols, loadings)) = with(|result| result.left_to_host) {
            let sonames = loadings
                .iter()
                .flat_map(|loading| loading.host_sonames())
                .map(str::to_owned)
                .collect();
            note(path, Problem::LeftToHost { symbols, sonames });
        }
        with(|result| result.left_to_sibling)
            .inspect(|(path, symbols, _)| note(path, Problem::LeftToSibling { symbols: *symbols }));
        with(|result| result.uses_unread.into())
            .inspect(|(path, ..)| note(path, Problem::ProviderUnread));
        if let Some((
            _,
            loading,
            LoadResult {
                dormant_without: Some(owner),
                ..
            },
        )) = dormant.first()
        {
            let (projects, major) = (
                &stack.context.knowledge.projects,
                stack.context.accelerator.cuda_major(),
            );
            let project = projects
                .project_of(*owner, major.or(Some(12)))
                .unwrap_or_default();
            note(stack.path(loading.root), Problem::Dormant { project });
        }
        for (path, reason) in &wheel.facts().unreadable {
            note(
                path,
                Problem::Unreadable {
                    reason: reason.clone(),
                },
            );
        }
    }

    fn record(&mut self, loading: &Loading, required: &BTreeSet<String>) {
        let (stack, root) = (self.plan.stack, loading.root);
        for need in &loading.needs {
            if let Some(to) = need
                .supply
                .library()
                .filter(|to| to.package != need.from.package)
            {
                self.link(need.from.package, to.package);
                if loading.opened.is_new(need.object) {
                    self.linked
                        .entry(stack.path(to))
                        .or_insert([need.from, root]);
                }
            }
            match need.supply {
                Supply::Unloaded(id) if loading.opened.is_new(need.object) => {
                    self.report.packages[root.package]
                        .preload
                        .insert((stack.path(root).to_owned(), stack.path(id).to_owned()));
                }
                Supply::Host => {
                    // A package that no metadata relates to this one may still load it.
                    let is_required =
                        required.contains(&need.soname) && stack.any_offer(&need.soname).is_none();
                    *self
                        .report
                        .host_libraries
                        .entry(need.soname.clone())
                        .or_default() |= is_required;
                    self.report.doubts.extend(doubts(stack, loading, need));
                }
                _ => {}
            }
        }
        for owner in &stack.wheel(root).contents.profiles[root.at].unnamed_owners {
            stack
                .providers(*owner)
                .first()
                .inspect(|provider| self.link(root.package, **provider));
        }
        for &(object, id) in &loading.libraries {
            let first_root = self.checked.entry(id).or_insert(root);
            if first_root.package != id.package && root.package == id.package {
                *first_root = root;
            }
            if self.report.packages[id.package]
                .checked
                .insert(stack.path(id).to_owned())
            {
                let needs = &loading.process.object(object).library.version_needs;
                VersionNeed::keep_newest_of_system(needs, &mut self.report.system_versions);
            }
        }
    }

    fn link(&mut self, from: PackageId, to: PackageId) {
        let (stack, about) = (self.plan.stack, &mut self.report.packages[from]);
        if about.links.insert(to)
            && stack.as_owner(to).is_some()
            && !stack.packages[from].declares(stack.name(to))
        {
            about.inferred.insert(to);
        }
    }
}

/// Whether the failure is of a library on no search path, and the code of a package at fault names that library or the
/// private folder that it lies in.
fn may_be_loaded_by_hand(
    stack: &StackIndex<'_>,
    fault: &Fault,
    reader: &Reader<'_>,
) -> Result<bool> {
    let Problem::NotOnMachine {
        soname,
        installed_at: Some(path),
    } = &fault.finding.problem
    else {
        return Ok(false);
    };
    if fault.finding.severity != Severity::Failure {
        return Ok(false);
    }
    let folder = text::file_name(text::folder(path));
    let name = if folder.ends_with(".libs") {
        folder
    } else {
        text::stem(soname)
    };
    for suspect in fault
        .evidence
        .suspects
        .iter()
        .filter_map(|suspect| stack.named(suspect.as_str()))
    {
        if reader.mentions(suspect, name)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether the failure is of a library that is opened on the first GPU call, where neither the stack nor the target is for one.
fn leaves_it_to_the_cpu(stack: &StackIndex<'_>, loading: &Loading, fault: &Fault) -> bool {
    let Problem::NeedsProject { soname, .. } = &fault.finding.problem else {
        return false;
    };
    let is_linked = loading.libraries.iter().any(|(object, _)| {
        let library = &loading.process.object(*object).library;
        library.needed.contains(soname) || library.version_needs.iter().any(|it| it.file == *soname)
    });
    fault.finding.severity == Severity::Failure
        && !is_linked
        && stack.context.accelerator.family().is_none()
        && stack.context.target.gpus.is_empty()
}

/// A failure that no added project mends.
fn conflict(result: &LoadResult) -> Option<&Fault> {
    result
        .failures()
        .find(|fault| fault.evidence.unless_with.is_empty())
}

/// A group fails for as long as each member fails or stays dormant.
fn evidence_of_all(
    stack: &StackIndex<'_>,
    failed: &[(Loading, LoadResult)],
    dormant: &[(Loading, LoadResult)],
) -> Evidence {
    let mut inquiry = Inquiry::new(stack);
    for owner in dormant
        .iter()
        .filter_map(|(_, result)| result.dormant_without)
    {
        inquiry.ask_owner(owner, &Question::IsPresent);
    }
    for fault in failed
        .iter()
        .filter_map(|(_, result)| conflict(result).or(result.failures().next()))
    {
        inquiry.evidence.add(fault.evidence.clone());
    }
    inquiry.evidence
}

/// ELF files do not say which of them Python loads. What a main library or most of them need is required.
fn required_sonames<'l>(
    stack: &StackIndex<'_>,
    loadings: impl Iterator<Item = &'l Loading>,
) -> BTreeSet<String> {
    let loadings: Vec<&Loading> = loadings.collect();
    let mut votes: BTreeMap<&str, usize> = BTreeMap::new();
    for loading in &loadings {
        let is_main = stack
            .context
            .knowledge
            .projects
            .is_main_library(stack.path(loading.root));
        let unmet = loading
            .needs
            .iter()
            .filter(|need| matches!(need.supply, Supply::Host | Supply::Unloaded(_)));
        for soname in unmet
            .map(|need| need.soname.as_str())
            .collect::<BTreeSet<_>>()
        {
            *votes.entry(soname).or_default() += if is_main { loadings.len() } else { 1 };
        }
    }
    votes
        .into_iter()
        .filter(|(_, votes)| 2 * votes > loadings.len())
        .map(|(soname, _)| soname.to_owned())
        .collect()
}

/// The dependencies that a host library might belong to: one that it is named after, one in whose
/// folder it is looked for, or one that has another of the libraries in scope.
fn doubts(stack: &StackIndex<'_>, loading: &Loading, need: &LibraryNeed) -> Vec<Doubt> {
    let (user, searched) = (
        need.from.package,
        stack.wheel(need.from).contents.searched_by(need.from.at),
    );
    let might_own = |id: &PackageId| {
        text::stem(&need.soname).contains(&stack.name(*id).as_str().replace('-', "_"))
            || loading.other_packages().any(|other| other == *id)
            || stack
                .analysis(*id)
                .is_some_and(|wheel| wheel.contents.is_entered_by(&searched))
    };
    let is_doubtful = !stack
        .context
        .knowledge
        .system
        .is_known_host_library(&need.soname)
        && stack.as_owner(user).is_none();
    let dependencies = stack
        .dependencies(user)
        .iter()
        .map(|dependency| dependency.package);
    let owners = dependencies
        .filter(|id| is_doubtful && stack.as_owner(*id).is_none())
        .filter(might_own);
    owners
        .map(|dependency| Doubt {
            soname: need.soname.clone(),
            user,
            dependency,
        })
        .collect()
}
