//! Which accelerators a wheel can run on, going by what its libraries need and not by its name.

use std::collections::BTreeSet;

use super::alternatives::Group;
use super::contents::Contents;
use crate::model::accelerator::RuntimeNeed;
use crate::model::family::Family;
use crate::model::knowledge::Projects;

/// One need for each family that any of `groups` is built for. Those are the groups that Python opens.
pub fn needs(wheel: &Contents, groups: &[&Group], projects: &Projects) -> Vec<RuntimeNeed> {
    let of_family = |family: Family| {
        let (mut plain, mut choices) = (Vec::new(), Vec::new());
        for (group, need) in groups
            .iter()
            .filter_map(|group| Some((group, of_group(wheel, group, family)?)))
        {
            if group.only_choice().is_some() {
                &mut plain
            } else {
                &mut choices
            }
            .push(need);
        }
        let is_main = |need: &RuntimeNeed| projects.is_main_library(&need.library);
        // Many wheels carry a plugin for other hardware, and do without it.
        let is_plugin = family != Family::Cuda
            && plain.len() + choices.len() < groups.len()
            && !plain.iter().chain(&choices).any(is_main);
        plain.sort_by_key(|need| (need.majors.is_none(), !is_main(need)));
        // A wheel with unrelated files for two majors picks between them at run time.
        let plain = plain
            .into_iter()
            .reduce(|first, other| merge(first, other, |a, b| a | b));
        let in_common =
            |a: &BTreeSet<u32>, b: &BTreeSet<u32>| if a.is_disjoint(b) { a.clone() } else { a & b };
        let need = plain
            .into_iter()
            .chain(choices)
            .reduce(|first, other| merge(first, other, in_common))?;
        Some(RuntimeNeed {
            is_optional: need.is_optional || is_plugin,
            ..need
        })
    };
    [Family::Cuda, Family::Rocm, Family::Other]
        .into_iter()
        .filter_map(of_family)
        .collect()
}

/// A group needs an accelerator if each of its members does.
fn of_group(wheel: &Contents, group: &Group, family: Family) -> Option<RuntimeNeed> {
    let all: Option<Vec<&RuntimeNeed>> = group
        .members
        .iter()
        .map(|at| wheel.profiles[*at].runtime.as_ref())
        .collect();
    let needs: Vec<&RuntimeNeed> = all?
        .into_iter()
        .filter(|need| need.family == family)
        .collect();
    let majors: Option<Vec<&BTreeSet<u32>>> =
        needs.iter().map(|need| need.majors.as_ref()).collect();
    let majors = majors.map(|majors| majors.into_iter().flatten().copied().collect());
    Some(RuntimeNeed {
        majors,
        is_optional: group.has_cpu_twin,
        ..(*needs.first()?).clone()
    })
}

fn merge(
    a: RuntimeNeed,
    b: RuntimeNeed,
    combine: impl Fn(&BTreeSet<u32>, &BTreeSet<u32>) -> BTreeSet<u32>,
) -> RuntimeNeed {
    let is_optional = a.is_optional && b.is_optional;
    match (&a.majors, &b.majors) {
        (Some(first), Some(second)) => RuntimeNeed {
            majors: Some(combine(first, second)),
            is_optional,
            ..a
        },
        (None, Some(_)) => RuntimeNeed { is_optional, ..b },
        _ => RuntimeNeed { is_optional, ..a },
    }
}
