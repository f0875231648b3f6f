//! Fills a matrix.

use std::sync::Arc;

use crate::base::error::{Error, Result};
use crate::base::pep::{Requirement, Specifier};
use crate::base::sync::parallel_map;
use crate::check::history::{Pairing, ReleaseHistory};
use crate::check::{Question, Releases};
use crate::model::facts::Depth;
use crate::model::finding::{Finding, Severity};
use crate::model::imports::Check;
use crate::model::knowledge::Knowledge;
use crate::model::release::Candidate;
use crate::model::target::Target;
use crate::ops::workspace::Workspace;
use crate::solve::matrix::{Axis, Cell, Compatibility, Matrix};
use crate::solve::{Catalog, Refusal, Request, Solver};

/// Each cell is a solve of just the pair, so it counts all that the two bring with them.
pub fn compute(
    workspace: &Workspace,
    target: &Target,
    pair: [&Requirement; 2],
    most_versions: usize,
) -> Result<Matrix> {
    let mut request = workspace.manifest.request(target);
    (request.verifies_assumptions, request.imports.check) = (false, Check::Off);
    request.requirements = pair.map(Clone::clone).into();
    request
        .constraints
        .retain(|name, _| pair.iter().all(|requirement| requirement.name != *name));
    request.ignore_declared = Some((pair[0].name.clone(), pair[1].name.clone()));
    let catalog = workspace.catalog(&mut request)?;
    let [first, second] = [0, 1].map(|at| request.requirements[at].clone());
    if first.name == second.name {
        return Err(
            Error::input(format!("both requirements name {}", first.name))
                .with_hint("name an extension and what it links to, like `sgl-kernel torch`"),
        );
    }
    request.ignore_declared = Some((first.name.clone(), second.name.clone()));
    let (rows, row_files) = axis(&catalog, &request, &first, most_versions)?;
    let (columns, column_files) = axis(&catalog, &request, &second, most_versions)?;
    column_files
        .iter()
        .chain(&row_files)
        .for_each(|candidate| catalog.prefetch_analysis(candidate, Depth::Whole));

    let (mut solver, markers) = (Solver::new(&catalog), target.markers()?);
    let mut cells = Vec::new();
    let history = ReleaseHistory {
        catalog: &catalog,
        target,
        knowledge: &Knowledge::built_in(),
    };
    for (row, pairings) in row_files
        .iter()
        .zip(pairings(history, &row_files, &column_files)?)
    {
        let requires = catalog
            .metadata(row)?
            .map(|metadata| metadata.requires.clone())
            .unwrap_or_default();
        let declared = requires.iter().filter(|requirement| {
            requirement.name == second.name && requirement.applies(&markers, None)
        });
        let declared = declared
            .map(|requirement| requirement.specifier.clone())
            .reduce(|a, b| a.and(&b));
        // Installers take the native wheel, so a pure-Python one beside it says nothing.
        let has_code = catalog.analysis(row)?.has_code();
        request.demands = Vec::from_iter(has_code.then(|| (first.name.clone(), Question::HasCode)));
        let cell = |(column, pairing): (&Arc<Candidate>, Pairing)| {
            let has_binaries = has_code || catalog.analysis(column)?.has_code();
            let column = &column.version;
            for (requirement, version) in
                request.requirements.iter_mut().zip([&row.version, column])
            {
                requirement.specifier = Specifier::identical(version);
            }
            let verdict = match has_binaries.then(|| solver.solve(&request)).transpose()? {
                None => Compatibility::Unrelated,
                Some(Ok(solution))
                    if solution.links(&first.name, &second.name)
                        || solution.links(&second.name, &first.name) =>
                {
                    let is_open = |finding: &Finding| {
                        finding.severity == Severity::Unproven && finding.package.name == first.name
                    };
                    if solution.outcome.findings.iter().any(is_open) {
                        Compatibility::Unproven
                    } else {
                        Compatibility::Links
                    }
                }
                Some(Ok(_)) => Compatibility::Unrelated,
                Some(Err(refusal)) => Compatibility::Fails(refusal),
            };
            let verdict = match (verdict, pairing) {
                (fails @ Compatibility::Fails(_), _) => fails,
                (_, Pairing::Fails(finding)) => Compatibility::Fails(Refusal::of(*finding)),
                (Compatibility::Unrelated, Pairing::Imports) => Compatibility::Links,
                (verdict, _) => verdict,
            };
            Ok(Cell {
                verdict,
                is_declared: declared
                    .as_ref()
                    .map(|specifier| specifier.contains(column)),
            })
        };
        cells.push(
            column_files
                .iter()
                .zip(pairings)
                .map(cell)
                .collect::<Result<Vec<_>>>()?,
        );
    }
    for cell in cells.iter_mut().flatten() {
        if let Compatibility::Fails(refusal) = &mut cell.verdict {
            solver.add_evidence(refusal);
        }
    }
    Ok(Matrix {
        axes: [rows, columns],
        cells,
    })
}

/// What the rows import from the columns, and the other way round if a column declares the rows' package.
fn pairings(
    history: ReleaseHistory<'_>,
    rows: &[Arc<Candidate>],
    columns: &[Arc<Candidate>],
) -> Result<Vec<Vec<Pairing>>> {
    let declares = |column: &Arc<Candidate>| {
        let metadata = history.catalog.metadata(column)?;
        Ok(metadata.is_ok_and(|metadata| {
            metadata
                .requires
                .iter()
                .any(|wanted| wanted.name == rows[0].name)
        }))
    };
    let mut table = history.pairings(rows, columns)?;
    if parallel_map(columns, 16, declares)?.contains(&true) {
        for (column, backwards) in history.pairings(columns, rows)?.into_iter().enumerate() {
            for (row, pairing) in table.iter_mut().zip(backwards) {
                if matches!(
                    (&row[column], &pairing),
                    (Pairing::Unrelated, _) | (Pairing::Imports, Pairing::Fails(_))
                ) {
                    row[column] = pairing;
                }
            }
        }
    }
    Ok(table)
}

/// The matching versions, and the best file of each.
fn axis(
    catalog: &dyn Catalog,
    request: &Request,
    requirement: &Requirement,
    most: usize,
) -> Result<(Axis, Vec<Arc<Candidate>>)> {
    let (listing, specifier) = (catalog.listing(&requirement.name)?, &requirement.specifier);
    let fits = |candidate: &&Arc<Candidate>| {
        candidate.file.is_wheel()
            && specifier.contains(&candidate.version)
            && (specifier.is_pin() || !candidate.file.is_yanked)
    };
    let mut files: Vec<Arc<Candidate>> = listing
        .candidates
        .iter()
        .rev()
        .filter(fits)
        .cloned()
        .collect();
    files.dedup_by(|a, b| a.version == b.version);
    if !request.preferences.allow_all_prereleases
        && !specifier.names_prerelease()
        && files.iter().any(|file| !file.version.any_prerelease())
    {
        files.retain(|file| !file.version.any_prerelease());
    }
    if files.is_empty() {
        return Err(crate::report::no_wheel(
            requirement,
            &listing,
            &request.target,
        ));
    }
    let omitted = files.split_off(files.len().min(most)).len();
    Ok((
        Axis {
            name: requirement.name.clone(),
            versions: files.iter().map(|file| file.version.clone()).collect(),
            omitted,
        },
        files,
    ))
}
