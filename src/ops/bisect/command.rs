//! `stacklock bisect`

use std::path::Path;

use super::lab::{Lab, Runner, versions_of};
use super::options::BisectOptions;
use super::project::Project;
use super::{past, write};
use crate::base::error::{Error, Result};
use crate::base::hash;
use crate::base::pep::{PackageName, Requirement, Version};
use crate::console::Ui;
use crate::formats::lock::Selected;
use crate::model::target::Python;
use crate::ops::lock::{self, LockOptions};
use crate::ops::workspace::Settings;
use crate::repair::culprits::{self, Answer, Holds, Left, Outcome, Symptom};
use crate::report::bisect::{
    self as report, Bisection, Break, Conclusion, Constraint, Found, Release,
};
use crate::sources::scratch::Scratch;

/// Says whether the command works with the project as it is left.
pub fn bisect(ui: Ui, settings: &Settings, options: &BisectOptions) -> Result<bool> {
    refuse_a_fixed_environment(Path::new(&options.command[0]))?;
    let settings = Settings {
        refresh: true,
        ..settings.clone()
    };
    let project = Project::find(&settings, &options.selection.choice)?;
    let workspace = &project.workspace;
    let lock_options = LockOptions {
        as_json: options.as_json,
        ..LockOptions::default()
    };
    let Some(start) = lock::resolve_aloud(ui, workspace, &project.stored, &lock_options)? else {
        return Ok(false);
    };
    let scratch = Scratch::open(&workspace.root, || ui.status(report::WAITING))?;
    let subject = format!(
        "{:?} {:?} {}",
        options.command,
        options.timeout,
        workspace.own_code()?.digest
    );
    let mut runner = Runner {
        ui,
        options,
        scratch: &scratch,
        journal: scratch.journal(hash::sha256(subject.as_bytes())),
        runs: 0,
    };
    let is_as_locked = project.stored.is(&start.lock);
    let conclusion = Lab::new(&project, &mut runner, start.lock)
        .and_then(|mut lab| search(&mut lab, is_as_locked));
    scratch.remove_environment();
    let conclusion = conclusion?;
    // After a dry run, the same command without the flag need not search again.
    if !(options.is_dry_run && matches!(conclusion, Conclusion::Found(_))) {
        scratch.forget_journal();
    }
    let bisection = Bisection {
        conclusion,
        trials: runner.journal.runs,
        logs: scratch.folder.clone(),
        is_dry_run: options.is_dry_run,
    };
    if options.as_json {
        ui.json(&bisection.as_json())?;
    } else {
        ui.tell(bisection.messages())?;
    }
    Ok(bisection.is_ok())
}

/// Every trial would run with the same packages.
fn refuse_a_fixed_environment(program: &Path) -> Result<()> {
    let environment = program
        .parent()
        .filter(|it| it.ends_with("bin"))
        .and_then(Path::parent);
    if environment.is_some_and(|it| it.join("pyvenv.cfg").is_file()) {
        let name = program.file_name().unwrap_or_default().display();
        return Err(Error::input(format!(
            "{} would not see the versions that are tried",
            program.display()
        ))
        .with_hint(format!("name the program without its folder: `{name}`")));
    }
    Ok(())
}

fn search(lab: &mut Lab<'_, '_>, is_as_locked: bool) -> Result<Conclusion> {
    let symptom = match first_run(lab)? {
        Outcome::Fails(symptom) => symptom,
        Outcome::Skipped => {
            return Err(Error::input(
                "the locked versions could not be tried, so there is nothing to start from",
            )
            .with_hint("they must install, and the command must not exit with 125 for them"));
        }
        Outcome::Passes if lab.project.foreign.is_none() => {
            return Ok(Conclusion::AlreadyPasses { is_as_locked });
        }
        Outcome::Passes if write::starts_as_locked(lab)? => {
            return Ok(Conclusion::AlreadyPasses { is_as_locked: true });
        }
        Outcome::Passes => {
            let answer = culprits::narrow(lab, &Holds::new())?;
            return conclude(lab, &answer, None);
        }
    };
    if let Some(passing) = past::passing_holds(lab, &symptom)? {
        let answer = culprits::narrow(lab, &passing)?;
        return match unless_it_repeats(lab, &answer)? {
            Some(doubt) => Ok(doubt),
            None => conclude(lab, &answer, None),
        };
    }
    if let Some(conclusion) = with_other_pythons(lab)? {
        return Ok(conclusion);
    }
    let start = solved(lab, &Holds::new())?;
    Ok(match lab.run(&start, &Left::Nothing)? {
        Outcome::Fails(again) => Conclusion::NeverPasses {
            errors: [symptom.error, again.error],
            was_told_where: lab.runner.options.good.is_some(),
        },
        Outcome::Passes | Outcome::Skipped => Conclusion::Unsteady,
    })
}

/// What was seen before an interruption holds only if the start still fails in the same way.
fn first_run(lab: &mut Lab<'_, '_>) -> Result<Outcome> {
    let start = solved(lab, &Holds::new())?;
    let outcome = lab.run(&start, &Left::Nothing)?;
    match (lab.remembered(&start), &outcome) {
        (Some(Outcome::Fails(before)), Outcome::Fails(now)) if is_alike(before, now) => {
            // A full disk or a lost connection may have been what kept a set from installing.
            let outcomes = &mut lab.runner.journal.outcomes;
            outcomes.retain(|_, outcome| *outcome != Outcome::Skipped);
            lab.runner.ui.status(&report::resuming(outcomes.len()));
        }
        _ => lab.runner.journal.outcomes.clear(),
    }
    lab.remember(&start, &outcome)?;
    Ok(outcome)
}

/// A message may hold an address or a time, which differs from run to run.
fn is_alike(a: &Symptom, b: &Symptom) -> bool {
    a.suspects == b.suspects && a.error.split(':').next() == b.error.split(':').next()
}

fn solved(lab: &mut Lab<'_, '_>, holds: &Holds) -> Result<Selected> {
    let lock = lab.solve(holds)?.expect("these holds have been tried");
    lab.select(&lock)
}

/// Runs both sides of the answer once more. A command that fails at random, or only the first time, would otherwise get
/// some package blamed.
fn unless_it_repeats(lab: &mut Lab<'_, '_>, answer: &Answer) -> Result<Option<Conclusion>> {
    for culprit in &answer.culprits {
        let mut holds = answer.holds.clone();
        holds.remove(&culprit.name);
        let first_bad = culprit.first_bad.versions.get(&culprit.name);
        holds.extend(first_bad.map(|it| (culprit.name.clone(), it.clone())));
        if let Some(lock) = lab.solve(&holds)?
            && lab.run(&lab.select(&lock)?, &Left::Nothing)? == Outcome::Passes
        {
            return Ok(Some(Conclusion::Unsteady));
        }
    }
    let last = solved(lab, &answer.holds)?;
    Ok((lab.run(&last, &Left::Nothing)? != Outcome::Passes).then_some(Conclusion::Unsteady))
}

fn with_other_pythons(first: &mut Lab<'_, '_>) -> Result<Option<Conclusion>> {
    for python in first.project.other_pythons() {
        first.runner.ui.status(&report::turning_to(python));
        let project = first
            .project
            .with_python(python, &first.runner.options.selection.choice)?;
        let Some(start) = lock::solve_adjusted(&project.workspace, &project.stored, |_| ())? else {
            continue;
        };
        let mut lab = Lab::new(&project, first.runner, start)?;
        let start = solved(&mut lab, &Holds::new())?;
        let passing = match lab.outcome(&start, &Left::Nothing)? {
            Outcome::Passes => Some(Holds::new()),
            Outcome::Fails(symptom) => past::passing_holds(&mut lab, &symptom)?,
            Outcome::Skipped => None,
        };
        let Some(passing) = passing else {
            continue;
        };
        let answer = culprits::narrow(&mut lab, &passing)?;
        if let Some(doubt) = unless_it_repeats(&mut lab, &answer)? {
            return Ok(Some(doubt));
        }
        return conclude(&mut lab, &answer, Some(python)).map(Some);
    }
    Ok(None)
}

fn conclude(lab: &mut Lab<'_, '_>, answer: &Answer, python: Option<Python>) -> Result<Conclusion> {
    let mut breaks = Vec::new();
    let mut constraints = Vec::new();
    for culprit in &answer.culprits {
        let name = &culprit.name;
        let held = &answer.holds[name];
        let first_bad = culprit.first_bad.versions.get(name);
        let broken = Break {
            package: name.clone(),
            last_good: dated(lab, name, answer.versions.get(name).unwrap_or(held))?,
            first_bad: first_bad.map(|it| dated(lab, name, it)).transpose()?,
            error: culprit.first_bad.symptom().error,
        };
        constraints.push(Constraint {
            requirement: Requirement::new(name.clone(), lab.constraint(name, held)?),
            reason: broken.reason(),
        });
        breaks.push(broken);
    }
    let written = match &lab.project.foreign {
        Some(subject) => write::for_another_tool(lab, subject, &mut constraints, &answer.versions)?,
        None => write::into_manifest(lab, &constraints)?,
    };
    Ok(Conclusion::Found(Box::new(Found {
        breaks,
        constraints,
        python,
        before: versions_of(&lab.start),
        after: answer.versions.clone(),
        written,
    })))
}

fn dated(lab: &Lab<'_, '_>, name: &PackageName, version: &Version) -> Result<Release> {
    let listed = lab
        .dated_releases(name)?
        .into_iter()
        .find(|it| it.version == *version);
    Ok(listed.unwrap_or(Release {
        version: version.clone(),
        uploaded: None,
    }))
}
