//! The pass that gives up having one CUDA major, for a requested package's sake.

use super::draft::Draft;
use crate::base::error::Result;
use crate::base::pep::{PackageName, Specifier};
use crate::check::Drawback;
use crate::solve::departures::ByMetadata;
use crate::solve::request::Request;
use crate::solve::search::{Resolution, Solver};

/// With `cupy-cuda12x` and `torch`, one major means an old torch. cupy can have CUDA 12's libraries beside torch's 13.
pub fn allow_a_second_cuda(solver: &mut Solver<'_>, draft: &Draft) -> Result<Option<Draft>> {
    let Draft { request, solution } = draft;
    let lessons = &solver.learned.lessons;
    let mut drawbacks = lessons.iter().filter_map(|it| it.drawback.as_ref());
    if !drawbacks.any(|drawback| is_bearable(drawback, solver, request)) {
        return Ok(None);
    }
    let ByMetadata::Solved(plain) = solver.by_metadata_alone(request)? else {
        return Ok(None);
    };
    let mut floors = request.without_verifying_assumptions();
    // NVIDIA's wheels of one library for two majors share their paths in all releases, and there are dozens to read.
    floors.gives_up_at_a_clash = true;
    let mut behind = Vec::new();
    for wanted in &request.requirements {
        if let (Some(own), Some(newest)) = (solution.get(&wanted.name), plain.get(&wanted.name)) {
            floors.constrain(own.name(), &Specifier::at_least(own.version()));
            if Specifier::newer_than(own.version()).contains(newest.version()) {
                behind.push(own);
            }
        }
    }
    for own in behind {
        let mut raised = floors.clone();
        raised.constrain(own.name(), &Specifier::newer_than(own.version()));
        // Solve on a copy: the drawbacks stay accepted only if its answer is kept.
        let mut lenient = solver.clone();
        loop {
            match lenient.solve_strictly(&raised)? {
                Resolution::Solved(better) => {
                    *solver = lenient;
                    return Ok(Some(Draft {
                        request: raised,
                        solution: *better,
                    }));
                }
                Resolution::Refused(refusal) => {
                    let mut drawbacks = refusal.drawbacks.into_iter();
                    match drawbacks.find(|it| is_bearable(it, &lenient, request)) {
                        Some(drawback) => lenient.learned.accept(drawback),
                        None => break,
                    }
                }
            }
        }
    }
    Ok(None)
}

fn is_bearable(drawback: &Drawback, solver: &Solver<'_>, request: &Request) -> bool {
    matches!(drawback, Drawback::SecondCuda(name) if stands_alone(name, solver, request))
}

/// A framework and its extensions hand each other streams and memory, so they keep to one CUDA if they can.
fn stands_alone(name: &PackageName, solver: &Solver<'_>, request: &Request) -> bool {
    let mut wheels = solver.learned.wheels(name);
    !request.knowledge.projects.is_framework(name.as_str())
        && !wheels.any(|(_, wheel)| wheel.extends_a_framework())
}
