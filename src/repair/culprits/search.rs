//! First which packages must be held, and then at which release.

use std::collections::BTreeSet;

use super::lab::{Holds, Lab, Left, Outcome, Trial, Versions};
use crate::base::error::Result;
use crate::base::pep::{PackageName, Version};

/// How likely a release is to break something, by the first part of its version that is new. Most breaks come with a
/// new major or minor version, so halving by these takes fewer trials than halving by count.
const WEIGHTS: [usize; 3] = [24, 12, 1];

pub struct Answer {
    pub holds: Holds,
    /// What they solve to.
    pub versions: Versions,
    pub culprits: Vec<Culprit>,
}

pub struct Culprit {
    pub name: PackageName,
    /// The trial that differs from the answer by the next release that could be tried.
    pub first_bad: Trial,
}

/// The command passes under `passing`, and fails under no holds.
///
/// In the answer no hold can be dropped, and none can be raised by one release.
pub fn narrow(lab: &mut impl Lab, passing: &Holds) -> Result<Answer> {
    let mut holds = fewest(lab, passing)?;
    let mut seen = BTreeSet::new();
    loop {
        let culprits = raise_all(lab, &mut holds)?;
        let versions = lab.trial(&holds, &Left::Nothing)?.versions;
        if seen.insert(holds.clone())
            && let Some(others) = without_a_proxy(lab, &holds, &versions, &culprits)?
        {
            holds = fewest(lab, &others)?;
            continue;
        }
        return Ok(Answer {
            holds,
            versions,
            culprits,
        });
    }
}

/// Puts the packages in order of suspicion, and finds the shortest start of that list that is enough. Its last package
/// is needed. The error that is left with that one held then orders the rest anew.
fn fewest(lab: &mut impl Lab, passing: &Holds) -> Result<Holds> {
    let mut needed = Holds::new();
    let mut open = Vec::from_iter(passing.clone());
    while !open.is_empty() {
        let so_far = lab.trial(&needed, &Left::Packages(open.len()))?;
        if so_far.passes() {
            break;
        }
        let symptom = so_far.symptom();
        let likely = [&symptom.suspects[..], &symptom.neighbours].concat();
        open.sort_by_key(|(name, held)| {
            let rank = likely.iter().position(|it| it == name);
            let locked = so_far.versions.get(name);
            let step = locked.map_or(usize::MAX, |locked| shared_parts(held, locked));
            (rank.unwrap_or(likely.len()), step)
        });
        let among =
            |names: &[PackageName]| open.iter().filter(|(it, _)| names.contains(it)).count();
        let guesses = [
            among(&likely).min(1),
            among(&symptom.suspects),
            among(&likely),
        ];

        let (mut too_few, mut enough) = (0, open.len());
        while enough - too_few > 1 {
            let guess = guesses.iter().find(|it| too_few < **it && **it < enough);
            let count = guess.copied().unwrap_or(too_few.midpoint(enough));
            let mut holds = needed.clone();
            holds.extend(open[..count].iter().cloned());
            if lab
                .trial(&holds, &Left::Packages(enough - too_few))?
                .passes()
            {
                enough = count;
            } else {
                too_few = count;
            }
        }
        open.truncate(enough);
        needed.extend(open.pop());
    }
    Ok(needed)
}

/// Raising one hold may make another needless, or let it rise further. So this goes round until nothing changes.
fn raise_all(lab: &mut impl Lab, holds: &mut Holds) -> Result<Vec<Culprit>> {
    let mut is_first_round = true;
    loop {
        let before = holds.clone();
        let mut culprits = Vec::new();
        for name in before.keys() {
            let mut others = holds.clone();
            others.remove(name);
            let unheld = lab.trial(&others, &Left::Packages(holds.len()))?;
            if unheld.passes() {
                *holds = others;
                continue;
            }
            let first_bad = raise(lab, holds, name, unheld, is_first_round)?;
            culprits.push(Culprit {
                name: name.clone(),
                first_bad,
            });
        }
        if *holds == before {
            return Ok(culprits);
        }
        is_first_round = false;
    }
}

/// Moves one hold up to the last release that passes, and gives the trial of the one after it.
fn raise(
    lab: &mut impl Lab,
    holds: &mut Holds,
    name: &PackageName,
    unheld: Trial,
    is_first_round: bool,
) -> Result<Trial> {
    let mut untried = lab.releases(name)?;
    let mut bad = unheld.versions.get(name).cloned();
    untried.retain(|it| *it > holds[name] && bad.as_ref().is_none_or(|bad| it < bad));
    let mut first_bad = unheld;
    // In a later round the hold is most likely where it belongs.
    let mut tries_the_next = !is_first_round;
    while !untried.is_empty() {
        let at = if std::mem::take(&mut tries_the_next) {
            0
        } else {
            middle(&holds[name], &untried, bad.as_ref())
        };
        let mut raised = holds.clone();
        raised.insert(name.clone(), untried[at].clone());
        let trial = lab.trial(&raised, &Left::Releases(name.clone(), untried.len()))?;
        match trial.outcome {
            Outcome::Passes => {
                *holds = raised;
                untried.drain(..=at);
            }
            Outcome::Fails(_) => {
                bad = Some(untried[at].clone());
                first_bad = trial;
                untried.truncate(at);
            }
            Outcome::Skipped => drop(untried.remove(at)),
        }
    }
    Ok(first_bad)
}

/// The release that has as much of the likelihood before it as after it.
fn middle(good: &Version, between: &[Version], bad: Option<&Version>) -> usize {
    let versions = Vec::from_iter([good].into_iter().chain(between).chain(bad));
    let steps = versions.array_windows();
    let weights = Vec::from_iter(steps.map(|[a, b]| WEIGHTS[shared_parts(a, b).min(2)]));
    let whole: usize = weights.iter().sum();
    let imbalance = |at: &usize| (2 * weights[..=*at].iter().sum::<usize>()).abs_diff(whole);
    (0..between.len()).min_by_key(imbalance).unwrap_or(0)
}

fn shared_parts(a: &Version, b: &Version) -> usize {
    let (a, b) = (a.release(), b.release());
    a.iter().zip(b.iter()).take_while(|(a, b)| a == b).count()
}

/// A hold may work only because it keeps another package down with it. Then its next release passes once the others are
/// held too, and these are the holds to go on from.
fn without_a_proxy(
    lab: &mut impl Lab,
    holds: &Holds,
    versions: &Versions,
    culprits: &[Culprit],
) -> Result<Option<Holds>> {
    for Culprit { name, first_bad } in culprits {
        let mut risen = versions.clone();
        risen.retain(|other, now| first_bad.versions.get(other).is_some_and(|then| then > now));
        risen.remove(name);
        // The next release may require some of them, so each is also tried alone.
        let alone = risen
            .iter()
            .map(|(other, now)| Holds::from([(other.clone(), now.clone())]));
        for more in [risen.clone()].into_iter().chain(alone) {
            let mut others = holds.clone();
            others.remove(name);
            others.extend(
                first_bad
                    .versions
                    .get(name)
                    .map(|next| (name.clone(), next.clone())),
            );
            others.extend(more);
            let trial = lab.trial(&others, &Left::Packages(risen.len() + 1))?;
            if trial.passes() && trial.versions != *versions {
                return Ok(Some(others));
            }
        }
    }
    Ok(None)
}
