//! The solver against brute force, on generated indexes.

mod world;

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use fastrand::Rng;
use world::{NAMES, Release, World, describe, library, requirement, some};

use super::search::Resolution;
use super::{Chosen, Request, Solver, Step, Unusable};
use crate::base::pep::{ExtraName, MarkerEnvironment, Requirement, Specifier};
use crate::base::text;
use crate::check::Report;
use crate::model::accelerator::{Accelerator, Claim};
use crate::model::knowledge::Knowledge;
use crate::model::target::Target;
use crate::stack::{Package, Preloads, Source, Stack, Trusted};

fn check(
    world: &World,
    packages: Vec<Package>,
    request: &Request,
    accelerator: Accelerator,
) -> Report {
    let stack = Stack {
        packages,
        accelerator,
        host: Rc::new(Trusted::new(&request.target)),
        preloads: Preloads::AsNeeded,
    };
    crate::check::check(&stack, request.policy(), world).unwrap()
}

/// Tries every stack that the request leads to, through metadata and through the projects that the check asks for.
struct BruteForce<'a> {
    world: &'a World,
    request: &'a Request,
    markers: MarkerEnvironment,
    accelerator: Accelerator,
}

type Picks<'a> = Vec<(&'a Release, BTreeSet<ExtraName>)>;

impl<'a> BruteForce<'a> {
    fn requires(&self, (release, extras): &(&Release, BTreeSet<ExtraName>)) -> Vec<Requirement> {
        let applies = |wanted: &&Requirement| {
            extras
                .iter()
                .map(Some)
                .chain([None])
                .any(|extra| wanted.applies(&self.markers, extra))
        };
        release
            .metadata
            .requires
            .iter()
            .filter(applies)
            .cloned()
            .collect()
    }

    fn complete(&self, stack: &Picks<'a>, mut open: Vec<Requirement>) -> Option<Picks<'a>> {
        let Some(wanted) = open.pop() else {
            return self.judge(stack);
        };
        let known = stack
            .iter()
            .position(|(release, _)| release.candidate.name == wanted.name);
        let releases: Vec<&Release> = known.map_or_else(
            || {
                self.world
                    .0
                    .get(&wanted.name)
                    .into_iter()
                    .flatten()
                    .collect()
            },
            |at| vec![stack[at].0],
        );
        releases
            .into_iter()
            .filter(|release| wanted.specifier.contains(&release.candidate.version))
            .find_map(|release| {
                let mut stack = stack.clone();
                let mut entry = known.map_or((release, BTreeSet::new()), |at| stack.remove(at));
                let is_news =
                    known.is_none() || !wanted.extras.iter().all(|extra| entry.1.contains(extra));
                entry.1.extend(wanted.extras.iter().cloned());
                let more = if is_news {
                    self.requires(&entry)
                } else {
                    Vec::new()
                };
                stack.push(entry);
                self.complete(&stack, [open.clone(), more].concat())
            })
    }

    fn judge(&self, stack: &Picks<'a>) -> Option<Picks<'a>> {
        let mut stack = stack.clone();
        stack.sort_by_key(|(release, _)| &release.candidate.name);
        let packages = stack.iter().map(
            |entry @ (
                Release {
                    candidate,
                    analysis,
                    ..
                },
                extras,
            )| Package {
                name: candidate.name.clone(),
                version: candidate.version.clone(),
                extras: extras.iter().cloned().collect(),
                requires: self.requires(entry),
                analysis: Some(analysis.clone()),
                source: Source::Index(candidate.clone()),
                built_from: None,
            },
        );
        let packages: Vec<_> = packages.collect();
        let mut claims = packages.iter().filter_map(|package| {
            Claim::of(
                &package.name,
                &package.version,
                &self.request.knowledge.projects,
            )
        });
        claims
            .all(|claim| claim.allows(self.accelerator, &self.request.target))
            .then_some(())?;
        let outcome = check(self.world, packages, self.request, self.accelerator);
        let projects: BTreeSet<_> = outcome
            .failures()
            .flat_map(|fault| &fault.evidence.unless_with)
            .collect();
        let with = |project: &_| {
            self.complete(
                &stack,
                vec![Requirement::new(
                    Clone::clone(project),
                    Specifier::default(),
                )],
            )
        };
        if outcome.failures().next().is_none() {
            Some(stack)
        } else {
            projects.into_iter().find_map(with)
        }
    }
}

fn brute_force<'a>(world: &'a World, request: &'a Request) -> Option<(Accelerator, Picks<'a>)> {
    let cuda = |major, minor| Accelerator::Cuda {
        major,
        minor: Some(minor),
    };
    let options = Accelerator::options(&request.target);
    [Accelerator::None, cuda(12, 8), cuda(13, 0)]
        .into_iter()
        .filter(|it| options.contains(it))
        .find_map(|accelerator| {
            let search = BruteForce {
                world,
                request,
                markers: request.target.markers().unwrap(),

                accelerator,
            };
            Some((
                accelerator,
                search.complete(&Vec::new(), request.requirements.clone())?,
            ))
        })
}

#[test]
fn the_solver_finds_a_stack_exactly_when_brute_force_does() {
    let seeds = std::env::var("SOLVER_SEEDS").map_or(400, |count| count.parse().unwrap());
    let mut outcomes = [0; 4];
    for seed in 0..seeds {
        let random = &mut Rng::with_seed(seed);
        let target = Target {
            cuda: random
                .choice(["12", ">=12, <14", "*"])
                .unwrap()
                .parse()
                .unwrap(),
            ..Target::for_tests()
        };
        let wanted = some(random, &NAMES, 0.3)
            .iter()
            .map(|name| requirement(random, name, ""))
            .collect();
        let request = Request::new(&target, Knowledge::built_in(), wanted);
        let world = World::generate(random, &request);
        let asked = format!(
            "seed {seed}, cuda {}, {}",
            target.cuda,
            text::join(&request.requirements, " ")
        );
        match Solver::new(&world)
            .solve(&request)
            .unwrap_or_else(|error| panic!("{asked}: {error}"))
        {
            Resolution::Solved(solution) => {
                let holds = |wanted: &Requirement| {
                    solution
                        .get(&wanted.name)
                        .is_some_and(|it| wanted.specifier.contains(it.version()))
                };
                assert!(
                    solution
                        .packages
                        .iter()
                        .flat_map(|chosen| &chosen.requires)
                        .chain(&request.requirements)
                        .all(holds),
                    "{asked}"
                );
                let packages: Vec<_> = solution.packages.iter().map(Chosen::package).collect();
                let outcome = check(&world, packages, &request, solution.accelerator);
                assert!(
                    outcome.failures().next().is_none(),
                    "{asked}: this is no solution"
                );
                outcomes[usize::from(
                    outcome
                        .findings
                        .iter()
                        .any(|finding| finding.excuse.is_some()),
                )] += 1;
            }
            Resolution::Refused(refusal) => {
                // An empty placeholder links with anything, and is refused on purpose.
                let is_placeholder = |release: &Release| {
                    let is_told = |step: &Step| matches!(step, Step::Unusable { who: Some(who), why: Unusable::LessToCheck } if who.name == release.candidate.name);
                    !release.analysis.has_module() && refusal.steps.iter().any(is_told)
                };
                let found = brute_force(&world, &request);
                if let Some((accelerator, missed)) = found
                    .filter(|(_, stack)| !stack.iter().any(|(release, _)| is_placeholder(release)))
                {
                    let missed: String = missed
                        .iter()
                        .map(|(release, _)| describe(release))
                        .collect();
                    panic!(
                        "{asked}: on {accelerator:?} it missed{missed}\nbecause {}",
                        crate::report::explain(&refusal, &target)
                    );
                }
                outcomes[2 + usize::from(refusal.is_about_binaries())] += 1;
            }
        }
    }
    assert!(
        outcomes.iter().all(|count| *count > seeds / 200),
        "each kind of answer must be common: {outcomes:?}"
    );
}

#[test]
fn a_framework_that_only_the_given_knowledge_has_is_inferred_and_checked() {
    let ours = "[[frameworks]]\nproject = 'engine'\nsonames = ['libengine.so']\nnamespaces = []\nprefixes = ['engine_']";
    let solve = |knowledge: Arc<Knowledge>| {
        let request = Request::new(
            &Target::for_tests(),
            knowledge,
            vec!["app".parse().unwrap()],
        );
        let mut world = World::default();
        world.publish(
            &request,
            "app==1",
            Vec::new(),
            vec![library(
                "app/_C.abi3.so",
                &["libengine.so"],
                &["engine_old"],
                &[],
            )],
            0,
        );
        for (pin, symbol) in [("engine==1", "engine_old"), ("engine==2", "engine_new")] {
            world.publish(
                &request,
                pin,
                Vec::new(),
                vec![library("engine/libengine.so", &[], &[], &[symbol])],
                0,
            );
        }
        let solution = Solver::new(&world)
            .solve(&request)
            .unwrap()
            .solution()
            .unwrap();
        text::join(
            solution
                .packages
                .iter()
                .map(|chosen| format!("{}=={}", chosen.name(), chosen.version())),
            " ",
        )
    };
    assert_eq!(solve(Knowledge::built_in()), "app==1");
    assert_eq!(
        solve(Arc::new(Knowledge::with_more_projects(ours))),
        "app==1 engine==1"
    );
}
