//! Files of which a wheel loads only one: `_cuda128` or `_cuda130`, one per torch, one per FFmpeg.

use std::collections::{BTreeMap, BTreeSet};

use super::contents::Contents;
use crate::base::text;
use crate::model::accelerator::Accelerator;

/// After these words a number is the version of something that the file needs.
const VERSIONED: [&str; 10] = [
    "cuda", "cu", "torch", "pt", "pytorch", "ffmpeg", "rocm", "xpu", "trt", "tensorrt",
];
/// After these it names a GPU or a feature, and each such file must link.
const FEATURES: [&str; 4] = ["sm", "fa", "compute", "arch"];

pub struct Group {
    /// Newest first.
    pub members: Vec<usize>,
    /// Whether these are for CUDA and the wheel has a CPU build of the same thing.
    pub has_cpu_twin: bool,
}

impl Group {
    /// The member, if the wheel has no other way.
    pub fn only_choice(&self) -> Option<usize> {
        (self.members.len() == 1 && !self.has_cpu_twin).then(|| self.members[0])
    }

    /// The members that could be in use on this accelerator.
    pub fn fitting(&self, wheel: &Contents, accelerator: Accelerator) -> Vec<usize> {
        let is_replaced = self.has_cpu_twin && accelerator.cuda_major().is_none();
        let fits = |at: &usize| {
            wheel.profiles[*at]
                .runtime
                .as_ref()
                .is_none_or(|need| need.is_met_by(accelerator))
        };
        self.members
            .iter()
            .copied()
            .filter(|at| !is_replaced && fits(at))
            .collect()
    }
}

pub fn groups(wheel: &Contents) -> Vec<Group> {
    let mut is_needed = vec![false; wheel.profiles.len()];
    for at in wheel.usable() {
        for needed in wheel.profiles[at].reach.ones() {
            is_needed[needed] = is_needed[needed] || !wheel.profiles[needed].reach[at];
        }
    }
    let roots = wheel
        .usable()
        .filter(|at| wheel.profiles[*at].is_module || !is_needed[*at]);
    let cpu_builds: BTreeSet<String> = wheel
        .usable()
        .map(|at| wheel.path(at))
        .filter(|path| path.contains("cpu"))
        .map(|path| without_numbers(path, |_, _| true))
        .collect();
    let mut groups = Vec::new();
    for alike in group_by(roots, |at| without_numbers(wheel.path(at), |_, _| true)) {
        let by_needs = needs_differ_in_version(wheel, &alike);
        let use_framework = alike
            .iter()
            .all(|at| wheel.profiles[*at].frameworks().next().is_some());
        let is_version = |word: &str, number: &str| {
            VERSIONED.contains(&word)
                || !FEATURES.contains(&word)
                    && (by_needs || use_framework && reads_as_torch_version(number))
        };
        for mut members in group_by(alike.into_iter(), |at| {
            without_numbers(wheel.path(at), is_version)
        }) {
            members.sort_by_cached_key(|at| std::cmp::Reverse(text::numbers(wheel.path(*at))));
            let has_cpu_twin = cpu_spellings(&without_numbers(wheel.path(members[0]), |_, _| true))
                .any(|twin| cpu_builds.contains(&twin));
            groups.push(Group {
                members,
                has_cpu_twin,
            });
        }
    }
    adopt_defaults(wheel, &mut groups);
    groups
}

/// `hook.so` beside `hook_cu12.so` and `hook_cu13.so` is one of them under its former name.
fn adopt_defaults(wheel: &Contents, groups: &mut Vec<Group>) {
    for at in (0..groups.len())
        .filter(|at| groups[*at].members.len() > 1)
        .collect::<Vec<_>>()
    {
        let pattern = without_numbers(wheel.path(groups[at].members[0]), |word, _| {
            VERSIONED.contains(&word)
        });
        let plain = VERSIONED.iter().fold(pattern, |path, word| {
            path.replace(&format!("_{word}#"), "")
                .replace(&format!("-{word}#"), "")
        });
        let needs_alike = |default: usize| {
            groups[at]
                .members
                .iter()
                .any(|member| wheel.profiles[*member].outside == wheel.profiles[default].outside)
        };
        let is_default = |group: &Group| matches!(group.members[..], [only] if wheel.path(only) == plain && needs_alike(only));
        if let Some(default) = groups.iter().position(is_default) {
            let adopted = std::mem::take(&mut groups[default].members);
            groups[at].members.extend(adopted);
        }
    }
    groups.retain(|group| !group.members.is_empty());
}

fn group_by(
    items: impl Iterator<Item = usize>,
    key: impl Fn(usize) -> String,
) -> impl Iterator<Item = Vec<usize>> {
    let mut groups: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    items.for_each(|item| groups.entry(key(item)).or_default().push(item));
    groups.into_values()
}

/// Whether two of them need different sonames of one library, such as `libavutil.so.58` and `.59`.
fn needs_differ_in_version(wheel: &Contents, members: &[usize]) -> bool {
    let first = &wheel.profiles[members[0]].outside;
    let mut others = members[1..]
        .iter()
        .flat_map(|at| wheel.profiles[*at].outside.difference(first));
    others.any(|soname| {
        first
            .iter()
            .any(|other| text::stem(other) == text::stem(soname))
    })
}

/// `2_9_1`, `2.10` or `1_13_0`, and `29`, `210` or `2101` without separators. Sizes such as `256` do not.
fn reads_as_torch_version(number: &str) -> bool {
    match *text::numbers(number) {
        [1 | 2, 0..30] | [1 | 2, 0..30, 0..10] | [20..30 | 210..230] => true,
        [joined @ (200..300 | 2100..2300)] => joined % 10 < 2,
        _ => false,
    }
}

/// `path` with `#` for each number that passes `is_dropped`, together with the word before it.
fn without_numbers(path: &str, is_dropped: impl Fn(&str, &str) -> bool) -> String {
    let (mut kept, mut rest) = (String::new(), path);
    while let Some(start) = rest.find(|c: char| c.is_ascii_digit()) {
        kept.push_str(&rest[..start]);
        let run = rest[start..]
            .find(|c: char| !c.is_ascii_digit() && c != '.' && c != '_')
            .map_or(&rest[start..], |end| &rest[start..start + end]);
        let number = run.trim_end_matches(['.', '_']);
        let word = kept
            .trim_end_matches(['_', '-'])
            .rsplit(|c: char| !c.is_ascii_alphabetic())
            .next()
            .unwrap_or_default();
        // `libtorch25` counts as `torch`.
        let is_dropped = is_dropped(word.trim_start_matches("lib"), number);
        kept.push_str(if is_dropped { "#" } else { number });
        rest = &rest[start + number.len()..];
    }
    kept + rest
}

/// What a CUDA build's path, without its numbers, would be for the CPU.
fn cpu_spellings(path: &str) -> impl Iterator<Item = String> {
    let words = ["cuda#", "cuda", "cu#", "gpu"]
        .into_iter()
        .flat_map(|word| path.match_indices(word));
    words.map(|(at, word)| format!("{}cpu{}", &path[..at], &path[at + word.len()..]))
}
