//! Real trials: a solve, an install into the scratch environment, and a run.

use std::collections::BTreeMap;
use std::process::ExitStatus;

use indexmap::IndexSet;

use super::options::BisectOptions;
use super::project::Project;
use crate::base::error::{Error, Result};
use crate::base::pep::{PackageName, Specifier, Version};
use crate::base::{hash, text};
use crate::check::Releases;
use crate::console::Ui;
use crate::formats::lock::{Lock, Selected};
use crate::formats::traceback;
use crate::ops::lock::{self, Upgrade};
use crate::ops::project::with_members;
use crate::ops::sync::{self, InstallOptions, Removal, Session};
use crate::repair::culprits::{self, Holds, Left, Outcome, Symptom, Trial, Versions};
use crate::report::bisect::{self as report, Release};
use crate::solve::{Pin, Request};
use crate::sources::catalog::IndexCatalog;
use crate::sources::scratch::{Journal, Scratch};
use crate::sources::trial;

/// As for `git bisect run`.
const CANNOT_TELL: i32 = 125;

/// Runs the command, and remembers how it went. One serves all the Pythons of a search.
pub struct Runner<'a> {
    pub ui: Ui,
    pub options: &'a BisectOptions,
    pub scratch: &'a Scratch,
    pub journal: Journal,
    /// By this process.
    pub runs: usize,
}

/// The trials of one project with one Python.
pub struct Lab<'a, 'r> {
    pub project: &'a Project,
    pub runner: &'a mut Runner<'r>,
    /// What the project's lock comes to, under no holds.
    pub start: Selected,
    /// The request that `start` answers, and where its releases are listed.
    pub request: Request,
    pub catalog: IndexCatalog,
    solved: BTreeMap<Holds, Option<Lock>>,
}

pub fn versions_of(selected: &Selected) -> Versions {
    let files = selected.lock.packages.iter().filter(|it| it.is_file());
    Versions::from_iter(files.map(|it| (it.name.clone(), it.version.clone().without_local())))
}

fn key_of(selected: &Selected) -> String {
    let files = selected.lock.packages.iter().map(|it| it.identity());
    hash::sha256(format!("{} {}", selected.target.python, text::join(files, " ")).as_bytes())
}

impl<'a, 'r> Lab<'a, 'r> {
    pub fn new(project: &'a Project, runner: &'a mut Runner<'r>, start: Lock) -> Result<Self> {
        let workspace = &project.workspace;
        let selected = select(project, runner.options, &start)?;
        let mut variants = workspace.variants()?;
        variants.retain(|variant| variant.target.name == selected.target.name.as_str());
        let variant = variants.first().expect("the lock was solved from these");
        let mut request =
            lock::first_request(workspace, variant, &project.stored, &Upgrade::Nothing).0;
        Ok(Self {
            catalog: workspace.catalog_for(variant, &mut request)?,
            project,
            runner,
            start: selected,
            request,
            solved: BTreeMap::from([(Holds::new(), Some(start))]),
        })
    }

    pub fn select(&self, lock: &Lock) -> Result<Selected> {
        select(self.project, self.runner.options, lock)
    }

    /// Each release once, oldest first. Where some have a wheel, those that would have to be built are left out.
    pub fn dated_releases(&self, name: &PackageName) -> Result<Vec<Release>> {
        let listing = self.catalog.listing(name)?;
        let mut files = Vec::from_iter(listing.candidates.iter().filter(|it| !it.file.is_yanked));
        if files.iter().any(|it| !it.version.any_prerelease()) {
            files.retain(|it| !it.version.any_prerelease());
        }
        if files.iter().any(|it| it.file.is_wheel()) {
            files.retain(|it| it.file.is_wheel());
        }
        let mut releases = Vec::from_iter(files.iter().map(|it| Release {
            version: it.version.clone().without_local(),
            uploaded: it.file.uploaded,
        }));
        releases.dedup_by(|a, b| a.version == b.version);
        Ok(releases)
    }

    /// A hold as a constraint. A release that is newer than the locked one can only have come from `--good`.
    pub fn constraint(&self, name: &PackageName, held: &Version) -> Result<Specifier> {
        let locked = self.start.lock.package(&self.start.target, name);
        if locked.is_some_and(|locked| *held > locked.version) {
            return Ok(Specifier::release_of(held));
        }
        let listing = self.catalog.listing(name)?;
        let versions = listing
            .candidates
            .iter()
            .map(|it| it.version.clone().without_local());
        let mut later =
            versions.filter(|it| it > held && (held.any_prerelease() || !it.any_prerelease()));
        Ok(later.next().map_or(Specifier::at_most(held), |next| {
            Specifier::older_than(&next)
        }))
    }

    /// What `lock` would give with these holds in the manifest.
    pub fn solve(&mut self, holds: &Holds) -> Result<Option<Lock>> {
        if let Some(known) = self.solved.get(holds) {
            return Ok(known.clone());
        }
        let mut constraints = Vec::new();
        for (name, held) in holds {
            constraints.push((name, self.constraint(name, held)?));
        }
        let lock = self.solve_with(|request| {
            for (name, limit) in &constraints {
                request.constrain(name, limit);
            }
        })?;
        self.solved.insert(holds.clone(), lock.clone());
        Ok(lock)
    }

    /// The versions that come nearest to `wanted`, within all that the project asks for.
    pub fn nearest_to(&self, wanted: &Versions) -> Result<Option<Versions>> {
        let lock = self.solve_with(|request| {
            request.preferences.stay_near_pins = true;
            for (name, version) in wanted {
                request
                    .preferences
                    .pins
                    .insert(name.clone(), Pin::of_version(version));
            }
        })?;
        lock.map(|lock| Ok(versions_of(&self.select(&lock)?)))
            .transpose()
    }

    fn solve_with(&self, adjust: impl Fn(&mut Request)) -> Result<Option<Lock>> {
        let Project {
            workspace, stored, ..
        } = self.project;
        let solve = || lock::solve_adjusted(workspace, stored, &adjust);
        self.runner
            .ui
            .with_progress("Resolving", &workspace.store, None, solve)
    }

    /// Runs the command, whether or not it has been run with these versions.
    pub fn run(&mut self, selected: &Selected, left: &Left) -> Result<Outcome> {
        let runner = &mut *self.runner;
        if runner.runs >= runner.options.max_trials {
            return Err(Error::input(format!(
                "the search has not ended after {}",
                text::count(runner.runs, "trial")
            ))
            .with_hint("run the same command again to go on, or raise --max-trials"));
        }
        runner.runs += 1;
        runner.journal.runs += 1;
        runner.scratch.save(&runner.journal)?;
        let number = runner.journal.runs;
        let log = runner.scratch.log(number);
        let (start, versions) = (versions_of(&self.start), versions_of(selected));
        runner
            .ui
            .status(&report::trial_begins(number, &start, &versions, left, &log));

        let outcome = if runner.install(self.project, selected)? {
            let mut command = runner.command()?;
            let status = trial::run(&mut command, &log, runner.options.timeout)?;
            outcome_of(status, &trial::tail(&log)?, selected)
        } else {
            Outcome::Skipped
        };
        runner.ui.status(&report::trial_ends(&outcome));
        Ok(outcome)
    }

    pub fn remembered(&self, selected: &Selected) -> Option<&Outcome> {
        self.runner.journal.outcomes.get(&key_of(selected))
    }

    pub fn remember(&mut self, selected: &Selected, outcome: &Outcome) -> Result<()> {
        let Runner {
            journal, scratch, ..
        } = self.runner;
        journal.outcomes.insert(key_of(selected), outcome.clone());
        scratch.save(journal)
    }

    pub fn outcome(&mut self, selected: &Selected, left: &Left) -> Result<Outcome> {
        if let Some(known) = self.remembered(selected) {
            return Ok(known.clone());
        }
        let outcome = self.run(selected, left)?;
        self.remember(selected, &outcome)?;
        Ok(outcome)
    }
}

impl culprits::Lab for Lab<'_, '_> {
    fn trial(&mut self, holds: &Holds, left: &Left) -> Result<Trial> {
        let Some(lock) = self.solve(holds)? else {
            return Ok(Trial {
                versions: Versions::new(),
                outcome: Outcome::Skipped,
            });
        };
        let selected = self.select(&lock)?;
        Ok(Trial {
            versions: versions_of(&selected),
            outcome: self.outcome(&selected, left)?,
        })
    }

    fn releases(&self, name: &PackageName) -> Result<Vec<Version>> {
        Ok(Vec::from_iter(
            self.dated_releases(name)?.into_iter().map(|it| it.version),
        ))
    }
}

impl Runner<'_> {
    /// It skips the import test, so that nothing runs but builds and the user's command.
    fn install(&self, project: &Project, selected: &Selected) -> Result<bool> {
        let options = InstallOptions {
            environment: Some(self.scratch.environment()),
            skips_host_checks: true,
            wheelhouse: None,
        };
        let quiet = Ui {
            is_quiet: !self.ui.is_verbose,
            ..self.ui.with_stdout_kept_free()
        };
        let session = Session::begin(quiet, &project.workspace, selected, &options)?;
        session.install(&project.workspace, selected, &Removal::All, None)
    }

    /// A `uv run` or a `stacklock run` inside the command uses the scratch environment too, as it is.
    fn command(&self) -> Result<std::process::Command> {
        let environment = self.scratch.environment();
        let mut command = sync::command_in(&environment, &self.options.command)?;
        command
            .env("UV_PROJECT_ENVIRONMENT", &environment)
            .env("STACKLOCK_ENVIRONMENT", &environment)
            .env("UV_NO_SYNC", "1");
        Ok(command)
    }
}

fn select(project: &Project, options: &BisectOptions, lock: &Lock) -> Result<Selected> {
    let mut selection = with_members(&options.selection, &lock.inputs, &project.workspace.root);
    // A manifest that was made from another tool's lock has the chosen parts in its packages.
    if project.foreign.is_some() && !lock.inputs.derived.from_pyproject {
        selection.choice = Default::default();
    }
    lock.select(&selection)
}

fn outcome_of(status: Option<ExitStatus>, output: &str, selected: &Selected) -> Outcome {
    let error = match status {
        Some(status) if status.success() => return Outcome::Passes,
        Some(status) if status.code() == Some(CANNOT_TELL) => return Outcome::Skipped,
        Some(status) => traceback::error_in(output)
            .filter(|_| status.code().is_some())
            .unwrap_or(status.to_string()),
        None => report::TIMED_OUT.to_owned(),
    };
    let packages = &selected.lock.packages;
    let mut suspects = IndexSet::new();
    for clue in traceback::clues(&error, output) {
        let named = packages.iter().filter(|it| {
            it.module.as_deref().map(text::stem) == Some(clue)
                || it.name.as_str().replace('-', "_") == clue
        });
        suspects.extend(named.map(|it| &it.name));
    }
    let mut neighbours = IndexSet::new();
    for package in suspects
        .iter()
        .filter_map(|name| selected.lock.package(&selected.target, name))
    {
        neighbours.extend(package.dependencies.iter().map(|it| &it.name));
    }
    Outcome::Fails(Symptom {
        suspects: Vec::from_iter(suspects.into_iter().cloned()),
        neighbours: Vec::from_iter(neighbours.into_iter().cloned()),
        error,
    })
}
