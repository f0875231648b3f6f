//! What a pass is given, and what it gives back.

use crate::base::error::Result;
use crate::solve::request::Request;
use crate::solve::search::Solver;
use crate::solve::solution::Solution;

/// A solution, with the request that leads to it. A pass adds to the request what the later ones must not undo.
pub struct Draft {
    pub request: Request,
    pub solution: Solution,
}

impl Draft {
    /// `None` if the request has no fully checked solution.
    pub fn solve(solver: &mut Solver<'_>, request: Request) -> Result<Option<Self>> {
        let solution = solver.solve_strictly(&request)?.solution();
        Ok(solution.map(|solution| Self { request, solution }))
    }
}
