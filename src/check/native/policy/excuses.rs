//! What makes a failure a warning: the user's waiver, a package's pins, or that only a plugin fails.

use crate::check::native::inquiry::Inquiry;
use crate::check::native::plan::{LibraryId, StackIndex};
use crate::check::question::{Answer, Question};
use crate::check::report::Fault;
use crate::model::finding::{Excuse, Finding, Problem, Severity};
use crate::stack::PackageId;

/// A failure of `id` when `root` is opened, unless a waiver covers either or the root is a plugin.
pub fn failure(
    stack: &StackIndex<'_>,
    [id, root]: [LibraryId; 2],
    problem: Problem,
    inquiry: Inquiry<'_>,
) -> Fault {
    let mut finding = Finding::new(
        Severity::Failure,
        stack.packages[id.package].party(),
        stack.path(id),
        problem,
    );
    if let Some(waiver) = [id, root]
        .into_iter()
        .find_map(|id| stack.wheel(id).waiver(stack.path(id)))
    {
        finding.excuse_with(Excuse::Waived {
            reason: waiver.reason.clone(),
        });
    }
    if stack.wheel(root).is_plugin(root.at) {
        finding.excuse_with(Excuse::Plugin);
    }
    Fault::new(finding, inquiry.evidence)
}

/// A package that pins both sides, at the versions that are here, has been tried with them. For a library
/// that is one build among several, it is enough to pin the provider and to bring the wheel in.
pub fn voucher(
    stack: &StackIndex<'_>,
    id: LibraryId,
    provider: PackageId,
    inquiry: &mut Inquiry<'_>,
) -> Option<Excuse> {
    if provider == id.package || stack.context.distrusted == Some(stack.name(id.package)) {
        return None;
    }
    let is_alternative = stack.wheel(id).is_alternative(id.at);
    let pinned = if is_alternative {
        vec![provider]
    } else {
        vec![provider, id.package]
    };
    let pinners = pinners(stack, &pinned, inquiry);
    if !pinners.is_empty() {
        inquiry.assume_no_other(Question::Requires(stack.name(id.package).clone()), []);
    }
    let brings_it = |other: &PackageId| {
        stack
            .dependencies(*other)
            .iter()
            .any(|dependency| dependency.package == id.package)
    };
    pinners
        .into_iter()
        .find(brings_it)
        .map(|by| Excuse::Vouched {
            by: stack.packages[by].party(),
        })
}

/// The packages that pin all of these, at the versions that are here.
pub fn pinners(
    stack: &StackIndex<'_>,
    pinned: &[PackageId],
    inquiry: &mut Inquiry<'_>,
) -> Vec<PackageId> {
    let pins = Question::PinsAll(pinned.iter().map(|id| stack.name(*id).clone()).collect());
    let mut found = Vec::new();
    for other in stack.ids() {
        let package = &stack.packages[other];
        let is_met = |id: &PackageId| {
            let mut on_it = package
                .requires
                .iter()
                .filter(|wanted| wanted.pins(stack.name(*id)));
            on_it.any(|wanted| wanted.specifier.contains(&stack.packages[*id].version))
        };
        if pins.ask(package, stack.context.knowledge) == Some(Answer::Yes)
            && pinned.iter().all(is_met)
        {
            found.push(other);
        }
    }
    inquiry.assume_no_other(pins, []);
    found
}
