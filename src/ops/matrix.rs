//! `stacklock matrix`

use std::sync::Arc;

use super::target::TargetOverrides;
use super::workspace::{Settings, Workspace};
use crate::base::error::{Error, Result};
use crate::base::pep::{PackageName, Requirement, Specifier};
use crate::base::sync::parallel_map;
use crate::check::history::{Pairing, ReleaseHistory};
use crate::check::{Question, Releases};
use crate::console::Ui;
use crate::model::facts::Depth;
use crate::model::finding::Severity;
use crate::model::imports::Check;
use crate::model::release::Candidate;
use crate::model::release::Prerelease;
use crate::model::target::Target;
use crate::report;
use crate::solve::matrix::{Axis, Cell, Compatibility, Matrix};
use crate::solve::{Catalog, Refusal, Request, Resolution, Solver};

#[derive(Clone, Copy)]
pub enum MatrixFormat {
    Text,
    Json,
    Markdown,
    Html,
}

pub struct MatrixOptions {
    /// The rows, and the columns.
    pub pair: [Requirement; 2],
    pub most_versions: usize,
    pub format: MatrixFormat,
    pub target: Option<String>,
    pub overrides: TargetOverrides,
}

/// Says whether any pair fits.
pub fn matrix(ui: Ui, settings: &Settings, options: &MatrixOptions) -> Result<bool> {
    let (workspace, target) = options
        .overrides
        .open(options.target.as_deref(), settings)?;
    let matrix = ui.with_progress("Reading", &workspace.store, None, || {
        compute(&workspace, &target, options)
    })?;
    match options.format {
        MatrixFormat::Text => ui.result(&report::matrix::as_text(&matrix, &target))?,
        MatrixFormat::Json => ui.json(&report::matrix::as_json(&matrix, &target))?,
        MatrixFormat::Markdown => ui.result(&report::matrix::as_markdown(&matrix, &target))?,
        MatrixFormat::Html => ui.result(&report::matrix::as_html(&matrix, &target))?,
    }
    ui.tell(report::matrix::omissions(&matrix))?;
    Ok(matrix.any_holds())
}

/// Each cell is a solve of just the pair, so it counts all that the two bring with them.
fn compute(workspace: &Workspace, target: &Target, options: &MatrixOptions) -> Result<Matrix> {
    let [first, second] = &options.pair;
    let mut request = workspace
        .manifest
        .request(target)
        .without_verifying_assumptions();
    request.imports.check = Check::Off;
    request.requirements = options.pair.to_vec();
    request
        .constraints
        .retain(|name, _| *name != first.name && *name != second.name);
    request.ignore_declared = Some((first.name.clone(), second.name.clone()));
    // This spells out short names.
    let catalog = workspace.catalog(&mut request)?;
    let [first, second] = [0, 1].map(|at| request.requirements[at].clone());
    if first.name == second.name {
        return Err(
            Error::input(format!("both requirements name {}", first.name))
                .with_hint("name an extension and what it links to, like `sgl-kernel torch`"),
        );
    }
    request.ignore_declared = Some((first.name.clone(), second.name.clone()));
    let (rows, row_files) = axis(&catalog, &request, &first, options.most_versions)?;
    let (columns, column_files) = axis(&catalog, &request, &second, options.most_versions)?;
    for candidate in column_files.iter().chain(&row_files) {
        catalog.prefetch_analysis(candidate, Depth::Whole);
    }

    let by_imports = pairings(
        ReleaseHistory::new(&catalog, request.policy()),
        &row_files,
        &column_files,
    )?;
    let mut solver = Solver::new(&catalog);
    let mut cells = Vec::new();
    for (row, pairings) in row_files.iter().zip(by_imports) {
        let declared = declared_on(&catalog, row, &second.name, target)?;
        let mut of_row = Vec::new();
        for (column, pairing) in column_files.iter().zip(pairings) {
            let verdict = match (by_libraries(&mut solver, &request, row, column)?, pairing) {
                (fails @ Compatibility::Fails(_), _) => fails,
                (_, Pairing::Fails(finding)) => Compatibility::Fails(Refusal::of(*finding)),
                (Compatibility::Unrelated, Pairing::Imports) => Compatibility::Links,
                (verdict, _) => verdict,
            };
            of_row.push(Cell {
                verdict,
                is_declared: declared
                    .as_ref()
                    .map(|allowed| allowed.contains(&column.version)),
            });
        }
        cells.push(of_row);
    }
    for cell in cells.iter_mut().flatten() {
        if let Compatibility::Fails(refusal) = &mut cell.verdict {
            solver.add_symbol_history(refusal);
        }
    }
    Ok(Matrix {
        axes: [rows, columns],
        cells,
    })
}

/// `None` if the release does not mention that package.
fn declared_on(
    releases: &dyn Releases,
    release: &Candidate,
    other: &PackageName,
    target: &Target,
) -> Result<Option<Specifier>> {
    let Ok(metadata) = releases.metadata(release)? else {
        return Ok(None);
    };
    let markers = target.markers()?;
    let on_it = metadata
        .requires
        .iter()
        .filter(|wanted| wanted.name == *other && wanted.applies(&markers, None));
    Ok(on_it
        .map(|wanted| wanted.specifier.clone())
        .reduce(|all, more| all.and(&more)))
}

fn by_libraries(
    solver: &mut Solver<'_>,
    request: &Request,
    row: &Candidate,
    column: &Candidate,
) -> Result<Compatibility> {
    let mut request = request.clone();
    if solver.catalog().analysis(row)?.has_code() {
        // Installers take the native wheel, so a pure-Python one beside it says nothing.
        request.demands.push((row.name.clone(), Question::HasCode));
    } else if !solver.catalog().analysis(column)?.has_code() {
        return Ok(Compatibility::Unrelated);
    }
    for release in [row, column] {
        request.respecify(&release.name, &Specifier::identical(&release.version));
    }
    let solution = match solver.solve(&request)? {
        Resolution::Solved(solution) => solution,
        Resolution::Refused(refusal) => return Ok(Compatibility::Fails(refusal)),
    };
    if !solution.links(&row.name, &column.name) && !solution.links(&column.name, &row.name) {
        return Ok(Compatibility::Unrelated);
    }
    let is_open = solution
        .report
        .of_severity(Severity::Unproven)
        .any(|finding| finding.package.name == row.name);
    Ok(if is_open {
        Compatibility::Unproven
    } else {
        Compatibility::Links
    })
}

/// What the rows import from the columns, and the other way round if a column declares the rows' package.
fn pairings(
    history: ReleaseHistory<'_>,
    rows: &[Arc<Candidate>],
    columns: &[Arc<Candidate>],
) -> Result<Vec<Vec<Pairing>>> {
    let declares = |column: &Arc<Candidate>| {
        let metadata = history.releases.metadata(column)?;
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
    if request.preferences.prerelease != Prerelease::Allow
        && !specifier.names_prerelease()
        && files.iter().any(|file| !file.version.any_prerelease())
    {
        files.retain(|file| !file.version.any_prerelease());
    }
    if files.is_empty() {
        return Err(report::no_wheel(requirement, &listing, &request.target));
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
