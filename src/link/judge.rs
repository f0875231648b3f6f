//! Decides which libraries of each wheel are in use, and gathers the outcome of loading them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::alternatives::Group;
use super::layout::{Binding, Id, Layout};
use super::loading::{Loader, Loading};
use super::{Analysis, Context, Excuse, Finding, Outcome, Package, PackageOutcome, Problem, Severity, clash, cuda};
use crate::model::facts::VersionNeed;
use crate::model::knowledge::projects;
use crate::model::target::Driver;

pub fn check(packages: &[Package<'_>], context: Context<'_>) -> Outcome {
    let layout = Layout::new(packages, context);
    let judge = Judge { layout: &layout, loader: Loader::new(&layout) };
    let mut outcome = Outcome { packages: vec![PackageOutcome::default(); packages.len()], ..Outcome::default() };
    outcome.oldest_driver = context.cuda_major.and_then(Driver::oldest_for_cuda);
    let mut linked = BTreeMap::new();
    for (at, package) in packages.iter().enumerate() {
        if let Some(wheel) = package.analysis.filter(|_| !cuda::is_spare(package, packages, context.cuda_major)) {
            judge.package(at, wheel, &mut outcome, &mut linked);
        }
    }
    if judge.loader.is_all_read {
        // A clash comes first: it leaves open which of two files was judged.
        outcome.findings.splice(..0, clash::find(packages, &linked));
    }
    let mut seen = HashSet::new();
    outcome.findings.sort_by_key(|finding| {
        (
            finding.severity,
            !matches!(finding.problem, Problem::Clash { .. }),
            !projects().is_main_library(&finding.library),
        )
    });
    outcome.findings.retain(|finding| seen.insert(identity(finding)));
    outcome
}

/// Many roots reach one library. Its problem is told once.
fn identity(finding: &Finding) -> impl std::hash::Hash + Eq + use<> {
    let (library, detail) = match &finding.problem {
        Problem::NeedsProject { project, .. } => ("", project.to_string()),
        Problem::NotShipped { soname, .. } | Problem::NotOnMachine { soname, .. } => ("", soname.clone()),
        Problem::Shadowed { by, .. } => ("", by.clone()),
        _ => (finding.library.as_str(), finding.counterpart().map(|party| party.name.to_string()).unwrap_or_default()),
    };
    (finding.package.name.clone(), std::mem::discriminant(&finding.problem), library.to_owned(), detail)
}

struct Judge<'a> {
    layout: &'a Layout<'a>,
    loader: Loader<'a>,
}

impl<'a> Judge<'a> {
    /// `linked` collects the paths that one wheel loads from another, each with a package that does.
    fn package(&self, at: usize, wheel: &'a Analysis, outcome: &mut Outcome, linked: &mut BTreeMap<&'a str, usize>) {
        let party = self.layout.packages[at].party();
        let loadings: Vec<(bool, Loading<'a>)> = wheel
            .groups
            .iter()
            .filter_map(|group| Some((group.only_choice().is_some(), self.group(at, wheel, group)?)))
            .collect();
        // ELF files do not say which of them Python loads. What the main library or most of them need is required.
        let certain = || loadings.iter().filter(|(is_certain, _)| *is_certain).map(|(_, loading)| loading);
        let is_required = |soname: &str| {
            let needing = || certain().filter(|loading| loading.needs.iter().any(|(_, needed, _)| *needed == soname));
            needing().any(|loading| projects().is_main_library(self.layout.path(loading.root)))
                || 2 * needing().count() > certain().count()
        };
        let loaded: HashSet<Id> = self.layout.loaded_for(at).collect();
        let mut left_to_host = (0, BTreeSet::new(), "");
        for (_, loading) in &loadings {
            self.record_needs(loading, &loaded, outcome, linked);
            for soname in loading.unmet() {
                let required = outcome.host_libraries.entry(soname.to_owned()).or_default();
                // A package that no metadata relates to this one may still load it.
                *required = *required || is_required(soname) && self.layout.any_offer(soname).is_none();
            }
            if !loading.left_to_host.is_empty() {
                outcome.findings.extend(self.loader.check_undeclared(loading));
                left_to_host.0 += loading.left_to_host.len();
                left_to_host.1.extend(loading.unmet().map(str::to_owned));
                left_to_host.2 = self.layout.path(loading.root);
            }
            outcome.oldest_driver = outcome.oldest_driver.max(loading.oldest_driver);
            for mut finding in loading.findings.iter().cloned() {
                if matches!(&finding.problem, Problem::NotOnMachine { soname, .. } if !is_required(soname)) {
                    finding.excuse_with(Excuse::Optional);
                }
                outcome.findings.push(finding);
            }
        }
        if let (symbols @ 1.., sonames, library) = left_to_host {
            outcome.findings.push(Finding::new(
                Severity::Unproven,
                party.clone(),
                library,
                Problem::LeftToHost { symbols, sonames },
            ));
        }
        for (path, reason) in &wheel.facts.unreadable {
            outcome.findings.push(Finding::new(
                Severity::Unproven,
                party.clone(),
                path,
                Problem::Unreadable { reason: reason.clone() },
            ));
        }
    }

    fn record_needs(
        &self,
        loading: &Loading<'a>,
        loaded: &HashSet<Id>,
        outcome: &mut Outcome,
        linked: &mut BTreeMap<&'a str, usize>,
    ) {
        let (layout, root) = (self.layout, loading.root);
        let mut link = |from: usize, to: usize| {
            let (user, provider) = (&layout.packages[from], layout.packages[to].name);
            if from != to
                && outcome.packages[from].links.insert(to)
                && projects().is_provider(provider.as_str())
                && user.requires.iter().all(|requirement| requirement.name != *provider)
            {
                outcome.packages[from].inferred.insert(to);
            }
        };
        let across = || {
            loading
                .needs
                .iter()
                .filter_map(|(from, _, binding)| Some((*from, binding.library()?)))
                .filter(|(from, to)| from.package != to.package && !layout.is_host(*to))
        };
        across().for_each(|(from, to)| link(from.package, to.package));
        for (from, to) in across() {
            linked.entry(layout.path(to)).or_insert(from.package);
        }
        for owner in &layout.wheel(root).objects[root.object].owners {
            layout.packages_of(*owner).first().inspect(|provider| link(root.package, **provider));
        }
        for (_, _, binding) in &loading.needs {
            if let Binding::Offered(id) = binding
                && !loaded.contains(id)
            {
                outcome.packages[root.package]
                    .preload
                    .insert((layout.path(root).to_owned(), layout.path(*id).to_owned()));
            }
        }
        for &id in layout.closure(root).iter().filter(|id| !layout.is_host(**id)) {
            if outcome.packages[id.package].checked.insert(id.object) {
                VersionNeed::keep_newest_of_system(&layout.library(id).version_needs, &mut outcome.system_versions);
            }
        }
    }

    /// The loading of the member that the wheel would use, or `None` if the group does not count.
    fn group(&self, package: usize, wheel: &Analysis, group: &Group) -> Option<Loading<'a>> {
        let cuda_major = self.layout.context.cuda_major;
        if group.has_cpu_twin && cuda_major.is_none() || group.members.len() > 1 && !self.loader.is_all_read {
            return None;
        }
        let counted: Vec<Id> =
            group.members.iter().map(|&object| Id { package, object }).filter(|id| self.loader.counts(*id)).collect();
        let wrong_cuda = |id: &Id| {
            wheel.objects[id.object]
                .cuda
                .clone()
                .filter(|(_, major)| cuda_major.is_none() || major.is_some() && *major != cuda_major)
        };
        // On a real machine the loader decides, and it may well find a second CUDA major.
        let is_loader_to_judge = self.layout.context.machine.is_some()
            && group.only_choice().is_some()
            && wheel.cuda.as_ref().is_some_and(|need| need.only_major().is_some());
        let mut tried: Vec<Loading<'a>> = Vec::new();
        for &id in counted.iter().filter(|id| is_loader_to_judge || wrong_cuda(id).is_none()) {
            let loading = self.loader.load(id);
            if !loading.fails() {
                return Some(loading);
            }
            tried.push(loading);
        }
        if tried.is_empty() {
            // Skipped if the wheel has other files for this CUDA.
            let (id, (soname, major)) = counted.first().and_then(|id| Some((*id, wrong_cuda(id)?)))?;
            let is_waived = wheel.waiver(wheel.path(id.object)).is_some();
            if !is_waived && wheel.cuda.as_ref().is_none_or(|need| need.allows(cuda_major)) {
                return None;
            }
            let findings = vec![self.loader.failure(id, id, Problem::OtherCuda { soname, major }, [])];
            return Some(Loading { findings, ..Loading::new(id) });
        }
        // Whatever could mend any member could mend the group.
        let suspects: BTreeSet<_> = tried
            .iter()
            .flat_map(|loading| &loading.findings)
            .flat_map(|finding| finding.suspects.iter().cloned())
            .collect();
        let (is_choice, mut first) = (tried.len() > 1, tried.swap_remove(0));
        first.findings.iter_mut().filter(|_| is_choice).for_each(|finding| finding.suspects.clone_from(&suspects));
        // With the projects that it asks for in place, a dormant member may wake and link.
        let is_project = |finding: &Finding| matches!(finding.problem, Problem::NeedsProject { .. });
        if counted.len() < group.members.len() && first.findings.iter().any(is_project) {
            first.findings.retain(is_project);
        }
        Some(first)
    }
}
