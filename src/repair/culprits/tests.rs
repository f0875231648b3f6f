//! Generated histories, small enough to try every set of versions.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::{Holds, Lab, Left, Outcome, Symptom, Trial, Versions, narrow};
use crate::base::error::Result;
use crate::base::pep::{PackageName, Version};

const PACKAGES: usize = 6;
const RELEASES: usize = 5;

/// The position of each package's release.
type Set = [usize; PACKAGES];

/// A package and the first of its releases that something holds for.
type Since = (usize, usize);

struct History {
    /// From the first on, the second is required.
    requirements: Vec<(Since, Since)>,
    /// Each fails once all of its parts hold.
    faults: Vec<Vec<Since>>,
    /// Whom the error of each fault points at, rightly or not.
    blamed: Vec<usize>,
    runs: BTreeSet<Set>,
}

fn name(package: usize) -> PackageName {
    format!("p{package}").parse().unwrap()
}

fn version(release: usize) -> Version {
    Version::new([1, release as u64 / 2, release as u64 % 2])
}

fn holds_in(set: &Set, (package, release): Since) -> bool {
    set[package] >= release
}

impl History {
    fn generate(random: &mut Rng, most_parts: usize) -> Self {
        let since = |random: &mut Rng| (random.usize(..PACKAGES), random.usize(1..RELEASES));
        let mut history = Self {
            requirements: Vec::new(),
            faults: Vec::new(),
            blamed: Vec::new(),
            runs: BTreeSet::new(),
        };
        for _ in 0..random.usize(..5) {
            history.requirements.push((since(random), since(random)));
        }
        for _ in 0..random.usize(1..=3) {
            let parts = random.usize(1..=most_parts);
            let fault = Vec::from_iter((0..parts).map(|_| since(random)));
            let anyone = random.usize(..PACKAGES);
            history
                .blamed
                .push(if random.bool() { fault[0].0 } else { anyone });
            history.faults.push(fault);
        }
        history
    }

    fn broken_requirement(&self, set: &Set) -> Option<Since> {
        let mut all = self.requirements.iter();
        let broken = all.find(|(user, needed)| holds_in(set, *user) && !holds_in(set, *needed));
        broken.map(|(user, _)| *user)
    }

    fn first_fault(&self, set: &Set) -> Option<usize> {
        let mut faults = self.faults.iter();
        faults.position(|parts| parts.iter().all(|part| holds_in(set, *part)))
    }

    fn solve(&self, holds: &Holds) -> Set {
        let mut set: Set = std::array::from_fn(|package| {
            let held = holds.get(&name(package));
            let position = (0..RELEASES).position(|release| Some(&version(release)) == held);
            position.unwrap_or(RELEASES - 1)
        });
        while let Some((package, release)) = self.broken_requirement(&set) {
            set[package] = release - 1;
        }
        set
    }

    fn passing_sets(&self) -> impl Iterator<Item = Set> {
        let all = (0..RELEASES.pow(PACKAGES as u32))
            .map(|number| std::array::from_fn(|at| number / RELEASES.pow(at as u32) % RELEASES));
        all.filter(|set| self.broken_requirement(set).is_none() && self.first_fault(set).is_none())
    }
}

impl Lab for History {
    fn trial(&mut self, holds: &Holds, _: &Left) -> Result<Trial> {
        let set = self.solve(holds);
        self.runs.insert(set);
        let outcome = match self.first_fault(&set) {
            None => Outcome::Passes,
            Some(fault) => Outcome::Fails(Symptom {
                suspects: vec![name(self.blamed[fault])],
                ..Symptom::default()
            }),
        };
        let versions = Versions::from_iter((0..PACKAGES).map(|at| (name(at), version(set[at]))));
        Ok(Trial { versions, outcome })
    }

    fn releases(&self, _: &PackageName) -> Result<Vec<Version>> {
        Ok(Vec::from_iter((0..RELEASES).map(version)))
    }
}

fn oldest() -> Holds {
    Holds::from_iter((0..PACKAGES).map(|package| (name(package), version(0))))
}

#[test]
fn no_passing_set_is_newer_than_the_answer_and_no_hold_is_needless() {
    let mut runs = Vec::new();
    for seed in 0..300 {
        let most_parts = 1 + seed as usize % 2;
        let mut history = History::generate(&mut Rng::with_seed(seed), most_parts);
        let answer = narrow(&mut history, &oldest()).unwrap();
        runs.push(history.runs.len());

        let found = history.solve(&answer.holds);
        assert_eq!(history.first_fault(&found), None, "seed {seed}");
        let is_newer = |set: &Set| *set != found && set.iter().zip(found).all(|(a, b)| *a >= b);
        assert_eq!(
            history.passing_sets().find(is_newer),
            None,
            "seed {seed}: {found:?}"
        );
        for culprit in &answer.culprits {
            let mut fewer = answer.holds.clone();
            fewer.remove(&culprit.name);
            assert!(
                history.first_fault(&history.solve(&fewer)).is_some(),
                "seed {seed}"
            );
            assert!(!culprit.first_bad.passes(), "seed {seed}");
        }
        assert_eq!(answer.culprits.len(), answer.holds.len(), "seed {seed}");
    }
    runs.sort_unstable();
    assert!(runs[runs.len() / 2] <= 15, "{runs:?}");
}
