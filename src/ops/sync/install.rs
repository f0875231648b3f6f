//! Carries out the changes to an environment, in the order of the install plan.

use std::path::Path;

use super::changes::{build_of, comparison};
use super::host;
use super::packages::{Packages, Step};
use crate::base::error::Error;
use crate::base::pep::PackageName;
use crate::console::Ui;
use crate::formats::export::plan::{CUDA_HOME, IMPORT_TEST, InstallPlan, LAY_OUT_TOOLKIT};
use crate::formats::lock::LockedPackage;
use crate::model::source::PackageSource;
use crate::ops::workspace::Workspace;
use crate::report;
use crate::report::sync::{Changes, Failure, HostProblem};
use crate::sources::file_lock::FolderLock;
use crate::sources::installed::{Environment, SEEDED};
use crate::sources::installer::Installer;
use crate::sources::venv::{self, BASE_HOOK, Stamp, Venv};

pub struct Installation<'a> {
    pub ui: Ui,
    pub workspace: &'a Workspace,
    pub plan: InstallPlan<'a>,
    pub changes: Changes<'a>,
    pub venv: &'a Venv,
    pub lock: Option<&'a FolderLock>,
    pub wheelhouse: Option<&'a Path>,
    pub skips_host_checks: bool,
    /// A folder whose `pyproject.toml` is about to change, so that no build of it counts yet.
    pub edited: Option<&'a LockedPackage>,
}

impl Installation<'_> {
    /// The stamp confirms nothing from the first change until the last check, so a run that is cut off is not taken for done.
    pub fn carry_out(&self) -> Step {
        let Self {
            venv,
            changes,
            plan,
            ..
        } = self;
        let is_own_code =
            |package: &&LockedPackage| matches!(package.source, Some(PackageSource::Folder { .. }));
        let only_rebuilds_own_code = changes.is_confirmed
            && changes.remove.is_empty()
            && changes.install.iter().all(is_own_code);
        let is_checked =
            !self.skips_host_checks && (changes.needs_interpreter || !only_rebuilds_own_code);
        if is_checked {
            self.refuse_for(&host::problems(&plan.selected.target, venv))?;
        }
        let needs_interpreter = changes.needs_interpreter || plan.selected.has_base();
        let interpreter = if needs_interpreter {
            Some(host::interpreter(plan, venv)?)
        } else {
            None
        };
        if is_checked {
            let program = interpreter.as_ref().map(|it| it.executable.clone());
            let program = program.unwrap_or(venv.interpreter());
            self.refuse_for(&host::missing_tools(plan, &program))?;
        }
        let installer = Installer::find(venv.interpreter(), self.lock)?;

        if let Some(place) = &changes.moved_from {
            venv::relocate(&venv.folder, place, &venv.folder)?;
        }
        let mut stamp = Stamp::read(&venv.folder);
        stamp.selection.clear();
        if Venv::exists(&venv.folder) {
            stamp.write(&venv.folder)?;
        }
        if let Some(interpreter) = &interpreter {
            if changes.needs_interpreter {
                venv::make_skeleton(venv, interpreter, installer.uv.as_deref(), self.lock)?;
            }
            let hook = plan
                .selected
                .has_base()
                .then(|| host::base_hook(interpreter));
            venv.set_hook(BASE_HOOK, hook.as_deref())?;
        }
        stamp.turn_to(&venv.python.series());
        self.note_what_is_there(&mut stamp);
        stamp.write(&venv.folder)?;

        let packages = self.change_packages(installer)?;
        self.verify()?;
        if is_checked
            && !packages.python(&[
                "-c",
                IMPORT_TEST,
                &plan.modules.join(" "),
                &plan.tested_builds.join(" "),
            ])?
        {
            return Err(Failure::ImportTest.into());
        }
        self.finish()
    }

    fn refuse_for(&self, problems: &[HostProblem]) -> Step {
        for problem in problems {
            if problem.is_warning() {
                self.ui.status(&problem.describe());
            } else {
                self.ui.alert(&problem.describe());
            }
        }
        if problems.iter().all(|problem| problem.is_warning()) {
            Ok(())
        } else {
            Err(Failure::UnfitHost.into())
        }
    }

    /// A package that another tool has installed, and that matches, is taken to be the locked build.
    fn note_what_is_there(&self, stamp: &mut Stamp) {
        for package in self
            .plan
            .selected
            .lock
            .packages
            .iter()
            .filter(|package| !package.is_in_base())
        {
            if !self.changes.install.contains(&package) && self.edited != Some(package) {
                stamp.builds.insert(
                    package.name.clone(),
                    build_of(self.workspace, self.plan.selected, package),
                );
            }
        }
    }

    fn change_packages<'i>(&'i self, installer: Installer<'i>) -> Step<Packages<'i>> {
        let Self {
            venv,
            changes,
            plan,
            ..
        } = self;
        let mut packages = Packages::new(
            self.ui,
            self.workspace,
            plan,
            venv,
            installer,
            self.wheelhouse,
        )?;
        if !changes.remove.is_empty() {
            packages.remove(changes.remove.iter().map(|(name, _)| name))?;
            // uv itself may have been among them.
            packages.installer = Installer::find(venv.interpreter(), self.lock)?;
        }
        let wheels: Vec<&LockedPackage> = plan
            .wheels
            .iter()
            .copied()
            .filter(|wheel| changes.install.contains(wheel))
            .collect();
        if !wheels.is_empty() {
            packages.install_wheels(&wheels)?;
            self.note_installed(&wheels)?;
        }
        venv.set_python_hook("_stacklock_preload", "", plan.preload_hook.as_deref())?;
        let activation = "; _stacklock_toolkit.activate()";
        venv.set_python_hook("_stacklock_toolkit", activation, plan.toolkit_hook)?;
        venv.set_hook(CUDA_HOME, None)?;
        if let Some(folder) = &plan.toolkit_folder
            && !packages.python(&["-c", LAY_OUT_TOOLKIT, folder])?
        {
            return Err(
                Error::input(format!("nvcc's wheels have no toolkit in {folder}"))
                    .with_hint(
                        "install the CUDA toolkit, and set `cuda-toolkit = true` in the target",
                    )
                    .into(),
            );
        }
        for build in plan
            .builds
            .iter()
            .filter(|build| changes.install.contains(&build.package))
        {
            packages.build(build)?;
            self.note_installed(&[build.package])?;
        }
        Ok(packages)
    }

    fn note_installed(&self, packages: &[&LockedPackage]) -> Step {
        let mut stamp = Stamp::read(&self.venv.folder);
        for &package in packages {
            stamp.builds.insert(
                package.name.clone(),
                build_of(self.workspace, self.plan.selected, package),
            );
            if self.edited == Some(package) {
                stamp.distrust(&package.name);
            }
        }
        stamp.write(&self.venv.folder)?;
        Ok(venv::Journal::end(self.venv)?)
    }

    /// An installer's success is not taken for a match. A build may also give a version that its users rule out.
    fn verify(&self) -> Step {
        let environment = Environment::open(&self.venv.site_packages(), Vec::new())?;
        let comparison = comparison(self.workspace, self.plan.selected, &environment);
        let due = self
            .plan
            .selected
            .lock
            .packages
            .iter()
            .filter(|package| self.edited != Some(package));
        let faults: Vec<String> = due
            .flat_map(|package| comparison.faults(package))
            .map(|(_, message)| message)
            .collect();
        if faults.is_empty() {
            Ok(())
        } else {
            Err(Failure::StillDiffers(faults).into())
        }
    }

    fn finish(&self) -> Step {
        let mut stamp = Stamp::read(&self.venv.folder);
        let is_ours = |name: &PackageName| {
            stamp.builds.contains_key(name)
                || stamp
                    .earlier
                    .values()
                    .any(|builds| builds.contains_key(name))
                || SEEDED.contains(&name.as_str())
        };
        for place in venv::retire_other_pythons(self.venv, is_ours)? {
            self.ui.alert(&report::sync::set_aside(&place));
        }
        stamp.earlier.clear();
        stamp.builds.retain(|name, _| {
            self.changes
                .remove
                .iter()
                .all(|(removed, _)| removed != name)
        });
        stamp.selection = self.plan.selected.digest();
        Ok(stamp.write(&self.venv.folder)?)
    }
}
