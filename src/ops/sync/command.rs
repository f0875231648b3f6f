//! `stacklock sync` and `stacklock run`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::changes::{self, Removal};
use super::install::Installation;
use super::packages::Stop;
use crate::base::error::{Error, Result};
use crate::base::pep::PackageName;
use crate::console::Ui;
use crate::formats::export::plan::CUDA_HOME;
use crate::formats::export::plan::InstallPlan;
use crate::formats::lock::{InstallSelection, LockedPackage, Selected};
use crate::model::source::PackageSource;
use crate::ops::lock::{self, LockPolicy, MOST_ATTEMPTS};
use crate::ops::project;
use crate::ops::workspace::{Settings, Workspace};
use crate::report;
use crate::report::sync::Failure;
use crate::sources::file_lock::FolderLock;
use crate::sources::files;
use crate::sources::settings::variable;
use crate::sources::toolchain::Toolkit;
use crate::sources::venv::{self, Journal, Venv};

/// What every command that installs takes.
#[derive(Clone)]
pub struct InstallOptions {
    pub environment: Option<PathBuf>,
    pub skips_host_checks: bool,
    pub wheelhouse: Option<PathBuf>,
}

pub struct SyncOptions {
    pub install: InstallOptions,
    pub selection: InstallSelection,
    pub lock_policy: LockPolicy,
    pub removal: Removal,
    pub reinstalls: Vec<PackageName>,
    pub is_dry_run: bool,
    /// Whether it prepares for `run`, which removes nothing and says nothing if there is nothing to do.
    pub is_for_run: bool,
}

/// Says whether the environment now matches.
pub fn sync(ui: Ui, settings: &Settings, options: &SyncOptions) -> Result<bool> {
    let policy = match options.lock_policy {
        LockPolicy::Update if options.is_dry_run => LockPolicy::Locked,
        policy => policy,
    };
    for _ in 0..MOST_ATTEMPTS {
        let Some((workspace, lock)) = lock::usable_lock(ui, settings, policy)? else {
            return Ok(false);
        };
        let selected = lock.select(&project::with_members(
            &options.selection,
            &lock.inputs,
            &workspace.root,
        ))?;
        if options.is_dry_run {
            return dry_run(ui, &workspace, &selected, options);
        }
        let session = Session::begin(ui, &workspace, &selected, &options.install)?;
        // The run that this one has waited for may have been an `add`.
        if session.has_waited && workspace.files.changed_file().is_some() {
            continue;
        }
        let mut changes = changes::changes(&workspace, &selected, &session.venv, &options.removal)?;
        for name in &options.reinstalls {
            changes::add_reinstall(&mut changes, &selected, name)?;
        }
        if options.is_for_run
            && let Some((name, _)) = changes.remove.first()
        {
            ui.alert(&Failure::HidesBaseImage(name.clone()).describe());
            return Ok(false);
        }
        let matches = session.carry_out(&workspace, &selected, changes, None)?;
        if matches && !options.is_for_run {
            ui.confirmation(&report::sync::matches(
                &session.venv.folder,
                selected.lock.packages.len(),
            ))?;
        }
        return Ok(matches);
    }
    Err(lock::never_settles())
}

fn dry_run(
    ui: Ui,
    workspace: &Workspace,
    selected: &Selected,
    options: &SyncOptions,
) -> Result<bool> {
    let venv = Venv {
        folder: environment_folder(&workspace.root, &options.install)?,
        python: selected.target.python,
    };
    venv.check_usable()?;
    let mut changes = changes::changes(workspace, selected, &venv, &options.removal)?;
    for name in &options.reinstalls {
        changes::add_reinstall(&mut changes, selected, name)?;
    }
    if changes.are_none() {
        ui.confirmation(&report::sync::matches(
            &venv.folder,
            selected.lock.packages.len(),
        ))?;
    } else {
        ui.status(&changes.describe(&venv.folder, true));
    }
    Ok(true)
}

/// An environment that this process has to itself, and in which nothing is left half done.
pub struct Session {
    ui: Ui,
    venv: Venv,
    options: InstallOptions,
    lock: Option<FolderLock>,
    is_folder_new: bool,
    has_waited: bool,
}

impl Session {
    pub fn begin(
        ui: Ui,
        workspace: &Workspace,
        selected: &Selected,
        options: &InstallOptions,
    ) -> Result<Self> {
        let venv = Venv {
            folder: environment_folder(&workspace.root, options)?,
            python: selected.target.python,
        };
        venv.check_usable()?;
        let is_folder_new = !venv.folder.exists();
        let has_waited = std::cell::Cell::new(false);
        let lock = FolderLock::acquire(&venv.folder, || {
            if !has_waited.replace(true) {
                ui.status(&report::sync::waiting(&venv.folder));
            }
        })?;
        let session = Self {
            ui,
            venv,
            options: options.clone(),
            lock,
            is_folder_new,
            has_waited: has_waited.get(),
        };
        venv::undo_killed_script(&session.venv.folder)?;
        Journal::repair(&session.venv.folder)?;
        Ok(session)
    }

    /// Makes the environment match, and says whether it does. `edited` is a folder whose
    /// `pyproject.toml` is about to change. It is built only if it is not installed at all, and then again the next time.
    pub fn install(
        &self,
        workspace: &Workspace,
        selected: &Selected,
        removal: &Removal,
        edited: Option<&Path>,
    ) -> Result<bool> {
        let is_edited = |package: &&LockedPackage| match (&package.source, edited) {
            (Some(PackageSource::Folder { path, .. }), Some(folder)) => {
                files::real_path(&workspace.root.join(path.to_string())) == folder
            }
            _ => false,
        };
        let edited = selected.lock.packages.iter().find(is_edited);
        let mut changes = changes::changes(workspace, selected, &self.venv, removal)?;
        let installed = self.installed();
        changes
            .install
            .retain(|package| Some(*package) != edited || !installed.contains(&package.name));
        self.carry_out(workspace, selected, changes, edited)
    }

    /// The packages that the environment has of its own.
    pub fn installed(&self) -> Vec<PackageName> {
        self.venv.package_names()
    }

    fn carry_out<'a>(
        &'a self,
        workspace: &'a Workspace,
        selected: &'a Selected,
        changes: report::sync::Changes<'a>,
        edited: Option<&'a LockedPackage>,
    ) -> Result<bool> {
        if changes.are_none() {
            return Ok(true);
        }
        self.ui.status(&changes.describe(&self.venv.folder, false));
        let installation = Installation {
            ui: self.ui,
            workspace,
            plan: InstallPlan::of(selected),
            changes,
            venv: &self.venv,
            lock: self.lock.as_ref(),
            wheelhouse: self.options.wheelhouse.as_deref(),
            skips_host_checks: self.options.skips_host_checks,
            edited,
        };
        match installation.carry_out() {
            Ok(()) => Ok(true),
            Err(Stop::Error(error)) => Err(error),
            Err(Stop::Failed(failure)) => {
                self.ui.alert(&failure.describe());
                Ok(false)
            }
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.lock = None;
        if self.is_folder_new {
            let _holds_something = std::fs::remove_dir(&self.venv.folder);
        }
    }
}

/// As in uv, a relative `UV_PROJECT_ENVIRONMENT` starts at the project.
fn environment_folder(root: &Path, options: &InstallOptions) -> Result<PathBuf> {
    let of_project = || root.join(variable("UV_PROJECT_ENVIRONMENT").unwrap_or(".venv".to_owned()));
    let folder = options.environment.clone().unwrap_or_else(of_project);
    std::path::absolute(&folder)
        .map(path_clean::clean)
        .map_err(|cause| Error::io("open", &folder, cause))
}

/// The program takes this process's place, and so gets its signals and gives its exit status. It returns only if the
/// program cannot start.
pub fn run(options: &InstallOptions, words: &[OsString]) -> Result<std::convert::Infallible> {
    let folder = environment_folder(&project::find_root(Path::new("."))?, options)?;
    if !Venv::exists(&folder) {
        return Err(
            Error::input(format!("there is no environment in {}", folder.display()))
                .with_hint("run `stacklock sync`"),
        );
    }
    let mut command = command_in(&folder, words)?;
    let cause = command.exec();
    Err(Error::io("run", Path::new(command.get_program()), cause)
        .with_hint("if a package brings it, add that package or name its group"))
}

/// A command as it would run with the environment in `folder` active.
pub fn command_in(folder: &Path, words: &[OsString]) -> Result<Command> {
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let folders = Venv::program_folders(folder)
        .into_iter()
        .chain(std::env::split_paths(&inherited));
    let path = std::env::join_paths(folders).map_err(|cause| Error::io("use", folder, cause))?;
    let mut words = words.to_vec();
    if files::has_extension(Path::new(&words[0]), "py") {
        words.insert(0, "python".into());
    }
    let mut command = Command::new(&words[0]);
    if let Some(home) = cuda_home(folder).filter(|_| Toolkit::named().is_none()) {
        command
            .env("CUDA_HOME", &home)
            .env("STACKLOCK_CUDA_HOME", &home);
    }
    command
        .args(&words[1..])
        .env("PATH", path)
        .env("VIRTUAL_ENV", folder)
        .env_remove("PYTHONHOME");
    Ok(command)
}

/// Python finds it by itself. This is for other programs, such as `make`.
fn cuda_home(environment: &Path) -> Option<PathBuf> {
    let libraries = files::children(&environment.join("lib")).into_iter();
    let mut homes = libraries.map(|it| it.join("site-packages").join(CUDA_HOME));
    homes.find(|home| home.is_dir())
}
