//! What a failed verification teaches: a rule about facts, so that it covers versions not yet seen.
//!
//! A lesson is a set of packages, each with a test. No solution may hold a candidate of every one of
//! them that passes its test. A test that does not describe the failed candidate falls back to
//! naming it, so every lesson rules out the solution that it came from.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::Chosen;
use super::order::Ranks;
use crate::base::pep::{PackageName, Requirement};
use crate::base::text;
use crate::link::{Analysis, Finding, MissingSymbol, Problem};
use crate::model::knowledge::projects;

#[derive(Default)]
pub struct Learned {
    pub lessons: Vec<Lesson>,
    /// The candidates that this solver has read, by package and ordinal.
    pub read: HashMap<(PackageName, usize), Arc<Analysis>>,
    /// Packages whose candidates are read as soon as the search reaches them.
    pub watched: BTreeSet<PackageName>,
    /// Packages such as `nixl-cu13` for which no twin stands in, so that their own CUDA need binds.
    pub without_twin: BTreeSet<PackageName>,
    pub ranks: Ranks,
}

impl Learned {
    pub fn extent(&self) -> usize {
        self.lessons.len() + self.read.len() + self.watched.len() + self.without_twin.len()
    }

    /// Whether any release of the package has been found at fault.
    pub fn blames(&self, name: &PackageName) -> bool {
        self.watched.contains(name)
            || self.lessons.iter().any(|lesson| lesson.unless_with.is_none() && lesson.cause.package.name == *name)
    }

    pub fn add(&mut self, lesson: Lesson) {
        self.watched.extend(lesson.members.iter().filter(|(_, test)| test.needs_facts()).map(|(name, _)| name.clone()));
        self.lessons.push(lesson);
    }
}

pub struct Lesson {
    pub members: Vec<(PackageName, Test)>,
    /// If set, the members may stand together as long as this project does too.
    pub unless_with: Option<PackageName>,
    pub cause: Finding,
}

pub enum Test {
    Is(usize),
    Imports { symbol: Symbol, partner: Option<PackageName> },
    Lacks { symbol: Symbol, offers: Vec<String> },
    Needs { soname: String, partner: PackageName },
    DoesNotShip(String),
    Ships { path: String, crc32: u32, is_that_one: bool },
    NeedsCuda(u32),
    DoesNotPin([PackageName; 2]),
}

#[derive(Clone)]
pub struct Symbol {
    name: String,
    version: Option<String>,
    /// The sonames that the failed candidate needs. Another one could lead to a supplier outside the lesson.
    sonames: BTreeSet<String>,
}

impl Symbol {
    fn leads_nowhere_new(&self, wheel: &Analysis) -> bool {
        let has_owner = self.version.is_some() || projects().owner_of_symbol(&self.name).is_some();
        wheel.external().into_iter().all(|soname| {
            self.sonames.contains(soname)
                || has_owner && projects().owner_of_soname(soname).is_some()
                || has_owner && crate::model::knowledge::system().is_driver_library(soname)
        })
    }
}

impl Test {
    fn needs_facts(&self) -> bool {
        !matches!(self, Self::Is(_) | Self::DoesNotPin(_))
    }

    pub fn passes(&self, ordinal: usize, requires: &[Requirement], wheel: Option<&Analysis>) -> bool {
        match (self, wheel) {
            (Self::Is(failed), _) => *failed == ordinal,
            (Self::DoesNotPin(pair), _) => {
                !pair.iter().all(|name| requires.iter().any(|requirement| requirement.pins(name)))
            }
            (_, None) => false,
            (Self::Imports { symbol, partner }, Some(wheel)) => {
                wheel.certainly_imports(&symbol.name, symbol.version.as_deref(), partner.as_ref())
                    && symbol.leads_nowhere_new(wheel)
            }
            (Self::Lacks { symbol, offers }, Some(wheel)) => {
                !wheel.defines(&symbol.name, symbol.version.as_deref())
                    && offers.iter().all(|soname| wheel.offers(soname).is_some())
                    && symbol.leads_nowhere_new(wheel)
            }
            (Self::Needs { soname, partner }, Some(wheel)) => wheel.certainly_needs(soname, Some(partner)),
            (Self::DoesNotShip(soname), Some(wheel)) => !wheel.ships(soname),
            (Self::Ships { path, crc32, is_that_one }, Some(wheel)) => {
                wheel.facts.file(path).is_some_and(|file| (file.crc32 == *crc32) == *is_that_one)
            }
            (Self::NeedsCuda(major), Some(wheel)) => {
                wheel.cuda.as_ref().and_then(|need| need.only_major()) == Some(*major)
            }
        }
    }
}

/// The lessons of one failure in `stack`.
pub fn lessons_of(cause: &Finding, stack: &[Chosen], cuda_major: Option<u32>) -> Vec<Lesson> {
    let find = |name: &PackageName| stack.iter().find(|chosen| chosen.name() == name);
    let Some(failed) = find(&cause.package.name) else { return Vec::new() };
    let involved: Vec<&Chosen> = [failed].into_iter().chain(cause.suspects.iter().filter_map(find)).collect();
    let is_failed = |chosen: &Chosen| chosen.name() == failed.name();
    let lesson = |test_for: &dyn Fn(&Chosen) -> Option<Test>| {
        let fitted = |chosen: &&Chosen| {
            test_for(chosen).filter(|test| test.passes(chosen.ordinal, &chosen.requires, chosen.analysis.as_deref()))
        };
        // If the failed library is one alternative of several, the others may depend on any detail of the rest.
        let is_general = fitted(&failed).is_some();
        let member = |chosen: &&Chosen| {
            (chosen.name().clone(), fitted(chosen).filter(|_| is_general).unwrap_or(Test::Is(chosen.ordinal)))
        };
        let mut members: Vec<_> = involved.iter().map(member).collect();
        if !is_general {
            members.extend(
                cuda_decider(stack, &involved, cuda_major)
                    .filter(|_| failed.analysis.as_ref().is_some_and(|wheel| wheel.cuda.is_some())),
            );
        }
        Lesson { members, unless_with: None, cause: cause.clone() }
    };
    match &cause.problem {
        Problem::Symbol(missing) => {
            let mut lesson = lesson(&|chosen| symbol_test(missing, chosen, is_failed(chosen), &involved));
            if let Some(provider) = missing.provider.as_ref().filter(|provider| provider.name != *failed.name()) {
                // Another version of whatever brings the failed package in might vouch for the pair.
                let may_vouch = |chosen: &&Chosen| {
                    chosen.requires.iter().any(|requirement| requirement.name == *failed.name())
                        && involved.iter().all(|other| other.name() != chosen.name())
                };
                lesson.members.extend(stack.iter().filter(may_vouch).map(|chosen| {
                    (chosen.name().clone(), Test::DoesNotPin([failed.name().clone(), provider.name.clone()]))
                }));
            }
            vec![lesson]
        }
        Problem::NotShipped { soname, provider } => vec![lesson(&|chosen| {
            let needs = Test::Needs { soname: soname.clone(), partner: provider.name.clone() };
            if is_failed(chosen) {
                Some(needs)
            } else {
                (*chosen.name() == provider.name).then(|| Test::DoesNotShip(soname.clone()))
            }
        })],
        // One lesson from each side: these bytes clash with any others at that path.
        Problem::Clash { other, .. } => [failed.name(), &other.name]
            .into_iter()
            .filter_map(|side| Some((side, find(side)?.analysis.as_ref()?.facts.file(&cause.library)?.crc32)))
            .map(|(side, crc32)| {
                lesson(&|chosen| match is_failed(chosen) || *chosen.name() == other.name {
                    true => {
                        Some(Test::Ships { path: cause.library.clone(), crc32, is_that_one: chosen.name() == side })
                    }
                    false => Some(Test::Needs {
                        soname: text::file_name(&cause.library).to_owned(),
                        partner: other.name.clone(),
                    }),
                })
            })
            .collect(),
        Problem::NeedsProject { project, .. } => {
            vec![Lesson { unless_with: Some(project.clone()), ..lesson(&|_| None) }]
        }
        _ => vec![lesson(&|_| None)],
    }
}

fn symbol_test(missing: &MissingSymbol, chosen: &Chosen, is_importer: bool, involved: &[&Chosen]) -> Option<Test> {
    let wheel = chosen.analysis.as_deref()?;
    let symbol = Symbol {
        name: missing.name.clone(),
        version: missing.version.clone(),
        sonames: wheel.external().into_iter().map(str::to_owned).collect(),
    };
    let has_owner = missing.version.is_some() || projects().owner_of_symbol(&missing.name).is_some();
    let is_known_provider = |chosen: &Chosen| projects().is_provider(chosen.name().as_str());
    if is_importer {
        // Without an owner, whether a symbol fails turns on every library in reach and on what declares them.
        let is_plain = has_owner && involved[1..].iter().all(|other| is_known_provider(other));
        return is_plain.then(|| Test::Imports {
            symbol,
            partner: missing.provider.as_ref().map(|provider| provider.name.clone()),
        });
    }
    let wanted = involved[0].analysis.as_deref()?.external();
    let offers = wanted
        .into_iter()
        .filter(|soname| wheel.offers(soname).is_some() && projects().owner_of_soname(soname).is_none())
        .map(str::to_owned)
        .collect();
    Some(Test::Lacks { symbol, offers })
}

/// For a wheel with files for several CUDA majors, the package that made it use this one.
fn cuda_decider(stack: &[Chosen], involved: &[&Chosen], cuda_major: Option<u32>) -> Option<(PackageName, Test)> {
    let test = Test::NeedsCuda(cuda_major?);
    let decides = |chosen: &Chosen| test.passes(chosen.ordinal, &chosen.requires, chosen.analysis.as_deref());
    if involved.iter().any(|chosen| decides(chosen)) {
        return None;
    }
    let name = stack
        .iter()
        .filter(|chosen| decides(chosen))
        .min_by_key(|chosen| projects().framework(chosen.name().as_str()).is_none())?
        .name()
        .clone();
    Some((name, test))
}
