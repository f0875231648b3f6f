//! The installer's runs: removing packages, installing wheels and building source packages.
//!
//! Each run that changes the environment begins a journal. If it fails, that is repaired at once. If it succeeds, the
//! caller notes the result, and ends the journal.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::base::pep::{self, PackageName};
use crate::base::sync::parallel_map;
use crate::console::Ui;
use crate::formats::export::address::{self, encode};
use crate::formats::export::builds::{Isolation, SourceBuild};
use crate::formats::export::plan::InstallPlan;
use crate::formats::lock::LockedPackage;
use crate::model::address::Address;
use crate::model::source::PackageSource;
use crate::ops::export::variable_for;
use crate::ops::workspace::Workspace;
use crate::report;
use crate::report::sync::Failure;
use crate::sources::files;
use crate::sources::installed::Environment;
use crate::sources::installer::{Installer, Invocation, Shown, Variables, with_login};
use crate::sources::venv::{Change, Journal, Venv};

const LIST: &str = ".stacklock-requirements.txt";
const PINS: &str = ".stacklock-pins.txt";
const TOOLS: &str = ".stacklock-build";

/// Why a sync ends early: with an answer, or without one.
pub enum Stop {
    Failed(Failure),
    Error(Error),
}

pub type Step<T = ()> = std::result::Result<T, Stop>;

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

pub struct Packages<'a> {
    ui: Ui,
    workspace: &'a Workspace,
    plan: &'a InstallPlan<'a>,
    venv: &'a Venv,
    pub installer: Installer<'a>,
    wheelhouse: Option<Wheelhouse>,
}

/// uv takes a `#` or a comma in a path for a separator, so it is given a link with a plain name.
struct Wheelhouse {
    folder: PathBuf,
    link: PathBuf,
    _holds_link: tempfile::TempDir,
}

impl<'a> Packages<'a> {
    pub fn new(
        ui: Ui,
        workspace: &'a Workspace,
        plan: &'a InstallPlan<'a>,
        venv: &'a Venv,
        installer: Installer<'a>,
        wheelhouse: Option<&Path>,
    ) -> Result<Self> {
        let linked = |folder: &Path| {
            let scratch = tempfile::tempdir()?;
            let link = scratch.path().join("wheelhouse");
            std::os::unix::fs::symlink(folder.canonicalize()?, &link)?;
            Ok(Wheelhouse {
                folder: folder.to_owned(),
                link,
                _holds_link: scratch,
            })
        };
        let wheelhouse = wheelhouse.map(|folder| {
            linked(folder).map_err(|cause: std::io::Error| Error::io("open", folder, cause))
        });
        Ok(Self {
            ui,
            workspace,
            plan,
            venv,
            installer,
            wheelhouse: wheelhouse.transpose()?,
        })
    }

    /// Runs the environment's interpreter, and says whether it succeeded.
    pub fn python(&self, arguments: &[&str]) -> Result<bool> {
        self.installer
            .python(&self.invocation(Variables::default(), arguments))
    }

    pub fn remove<'n>(&self, names: impl Iterator<Item = &'n PackageName>) -> Step {
        self.ensure_pip()?;
        let changes: Vec<Change> = names
            .map(|name| Change {
                name: name.clone(),
                module: None,
            })
            .collect();
        let mut run = self.invocation(self.variables(), &["--quiet"]);
        if self.installer.uv.is_none() {
            run.arguments.push("--yes".into());
        }
        run.arguments
            .extend(changes.iter().map(|change| change.name.as_str().into()));
        if !self.journaled(&changes, || self.installer.pip("uninstall", &run))? {
            return Err(Failure::Installer.into());
        }
        Ok(Journal::end(self.venv)?)
    }

    pub fn install_wheels(&self, wheels: &[&LockedPackage]) -> Step {
        self.ensure_pip()?;
        let mut run = self.installing(&["--no-deps", "--require-hashes"])?;
        let lines = self.file_lines(wheels, &mut run.variables)?;
        self.add_list(&mut run, "-r", LIST, &lines)?;
        let changes: Vec<Change> = wheels.iter().map(|wheel| change(wheel)).collect();
        // When uv reinstalls a package it asks for its file again, and many mirrors answer by sending all of it. So that
        // is kept for packages that are already there, and for a second try.
        if self.installer.uv.is_some() {
            let mut first_try = run.clone();
            for installed in self
                .environment()?
                .distributions
                .iter()
                .map(|installed| &installed.metadata.name)
            {
                if wheels.iter().any(|wheel| wheel.name == *installed) {
                    first_try
                        .arguments
                        .push(format!("--reinstall-package={installed}").into());
                }
            }
            if self.journaled(&changes, || self.installer.pip("install", &first_try))? {
                return Ok(());
            }
            self.ui.status(report::sync::RETRYING);
        }
        run.arguments.push("--force-reinstall".into());
        if self.journaled(&changes, || self.installer.pip("install", &run))? {
            Ok(())
        } else {
            Err(Failure::Installer.into())
        }
    }

    pub fn build(&self, build: &SourceBuild<'_>) -> Step {
        self.ensure_pip()?;
        let package = build.package;
        self.ui.status(&report::sync::building(&package.name));
        let mut run = self.building(build)?;
        let restrictions = self.restriction_flags(&package.name)?;
        let tools = self.venv.cleared(TOOLS)?;
        if build.isolation != Isolation::Isolated && !build.tools.is_empty() {
            self.install_tools(build, with_flags(&run, &restrictions), &tools)?;
        }
        run.arguments
            .extend(["--no-deps".into(), "--force-reinstall".into()]);
        let line = match package.source.as_ref().filter(|_| !package.is_download()) {
            Some(source) => self.tree_line(&package.name, source)?,
            None => self.file_lines(&[package], &mut run.variables)?,
        };
        self.add_list(&mut run, "-r", LIST, &line)?;

        let changes = [change(package)];
        if build.isolation != Isolation::Isolated {
            let against_environment = self.against_environment(&run, &tools);
            if self.journaled(&changes, || {
                self.installer.pip("install", &against_environment)
            })? {
                return Ok(());
            }
            if build.isolation == Isolation::Locked {
                return Err(Failure::Build(package.name.clone()).into());
            }
            self.ui.status(&report::sync::building_apart(&package.name));
        }
        let isolated = with_flags(&run, &restrictions);
        if self.journaled(&changes, || self.installer.pip("install", &isolated))? {
            Ok(())
        } else {
            Err(Failure::Build(package.name.clone()).into())
        }
    }

    /// Build tools are not locked, so they may come from any of the user's indexes.
    fn building(&self, build: &SourceBuild<'_>) -> Result<Invocation> {
        let mut run = self.installing(&[])?;
        if self.wheelhouse.is_none() {
            for index in self.workspace.indexes.extras()? {
                run.variables
                    .add_index(index, false, &self.workspace.store.client);
            }
        }
        for (name, value) in &build.variables {
            run.variables.set(name, *value);
        }
        Ok(run)
    }

    /// The locked files have been held against the user's restrictions. With these flags, build tools are too.
    fn restriction_flags(&self, package: &PackageName) -> Step<Vec<String>> {
        let restrictions = &self.workspace.indexes.restrictions;
        if self.installer.uv.is_some() {
            return Ok(restrictions.uv_flags(self.plan.has_upload_times()));
        }
        let flags = restrictions.pip_flags(self.plan.has_upload_times());
        if let Some(cutoff) = flags
            .iter()
            .find(|flag| flag.starts_with("--uploaded-prior-to"))
        {
            let probe = Invocation {
                shown: Shown::Never,
                ..self.invocation(self.variables(), &[cutoff, "--help"])
            };
            if !self.installer.pip("install", &probe)? {
                return Err(Failure::PipLacksCutoff(package.clone()).into());
            }
        }
        Ok(flags)
    }

    fn install_tools(&self, build: &SourceBuild<'_>, mut run: Invocation, folder: &Path) -> Step {
        let tools: Vec<String> = build
            .tools
            .iter()
            .map(|tool| tool.without_marker().to_string())
            .collect();
        run.arguments
            .extend(["--quiet".into(), "--target".into(), folder.into()]);
        self.add_list(&mut run, "-r", LIST, &tools.join("\n"))?;
        // The tools' own dependencies would hide the locked ones, so they get the locked versions where they can.
        let mut pins = String::new();
        for installed in self
            .environment()?
            .distributions
            .iter()
            .map(|installed| &installed.metadata)
        {
            let is_named = build.tools.iter().any(|tool| tool.name == installed.name)
                || self.plan.frameworks.contains(&installed.name.as_str());
            if !is_named && !installed.version.is_local() {
                pins += &format!("{}=={}\n", installed.name, installed.version);
            }
        }
        let mut pinned = Invocation {
            shown: Shown::Never,
            ..run.clone()
        };
        self.add_list(&mut pinned, "-c", PINS, &pins)?;
        if !self.installer.pip("install", &pinned)? && !self.installer.pip("install", &run)? {
            self.ui
                .alert(&report::sync::no_build_tools(&build.package.name, &tools));
        }
        // A tool may have brought its own torch along.
        for entry in files::children(folder) {
            let name = entry.file_name().unwrap_or_default().to_string_lossy();
            if self
                .plan
                .frameworks
                .contains(&name.split('-').next().unwrap_or_default())
            {
                self.venv.cleared(&format!("{TOOLS}/{name}"))?;
            }
        }
        Ok(())
    }

    /// No cache is used, since a cached wheel may have been built for another torch.
    fn against_environment(&self, run: &Invocation, tools: &Path) -> Invocation {
        let mut run = with_flags(run, &["--no-build-isolation", "--no-cache-dir"]);
        if self.installer.uv.is_none() {
            run.arguments.push("--use-pep517".into());
        }
        let inherited = std::env::var("PATH").unwrap_or_default();
        run.variables.set("PYTHONPATH", tools.to_string_lossy());
        run.variables.set(
            "PATH",
            format!(
                "{}/bin:{}/bin:{inherited}",
                tools.display(),
                self.venv.folder.display()
            ),
        );
        run
    }

    /// A line of a requirements file for each download. Their addresses go into `variables`.
    fn file_lines(&self, packages: &[&LockedPackage], variables: &mut Variables) -> Step<String> {
        let is_default_remote = self.wheelhouse.is_none()
            && self
                .workspace
                .indexes
                .chosen_default()?
                .is_none_or(|index| index.address.local_path().is_none());
        // pip rejects a renamed wheel when it finds it by name. An index of another name could serve a source archive first.
        let has_extras = self.wheelhouse.is_none() && !self.workspace.indexes.extras()?.is_empty();
        let goes_by_name = |package: &LockedPackage| {
            is_default_remote
                && package.is_from_default_index()
                && package.installed_version.is_none()
                && (package.is_wheel() || !has_extras)
        };
        let addresses = parallel_map(packages, 16, |package| match &self.wheelhouse {
            _ if goes_by_name(package) => Ok(None),
            Some(wheelhouse) if package.is_file() => {
                file_address(&wheelhouse.link.join(&package.filename)).map(Some)
            }
            _ => self.workspace.address(package).map(Some),
        })?;
        let mut lines = String::new();
        for (package, address) in packages.iter().zip(addresses) {
            if let Some(Wheelhouse { folder, .. }) = &self.wheelhouse
                && package.is_file()
                && !folder.join(&package.filename).is_file()
            {
                return Err(Failure::NotInWheelhouse {
                    file: package.filename.clone(),
                    folder: folder.display().to_string(),
                }
                .into());
            }
            let place = match address {
                None => address::exact_version(package),
                Some(address) => {
                    let variable = variable_for(&package.name);
                    variables.hide(&address);
                    variables.set(
                        &variable,
                        with_login(&address, &self.workspace.store.client),
                    );
                    format!(" @ ${{{variable}}}")
                }
            };
            let subdirectory = match &package.source {
                Some(PackageSource::Archive { subdirectory, .. }) => subdirectory.as_ref(),
                _ => None,
            };
            lines += &format!(
                "{}{place}{}\n",
                package.name,
                address::archive_ending(&package.identity(), subdirectory)
            );
        }
        Ok(lines)
    }

    fn tree_line(&self, name: &PackageName, source: &PackageSource) -> Result<String> {
        let PackageSource::Folder { path, editable } = source else {
            return Ok(address::requirement(name, source).unwrap_or_default());
        };
        let folder = encode(&file_address(&files::real_path(
            &self.workspace.root.join(path.to_string()),
        ))?);
        Ok(if *editable {
            format!("--editable {folder}")
        } else {
            format!("{name} @ {folder}")
        })
    }

    /// A run of `pip install` that knows the default index, or the wheelhouse alone.
    fn installing(&self, flags: &[&str]) -> Result<Invocation> {
        let mut run = self.invocation(self.variables(), flags);
        let indexes = &self.workspace.indexes;
        if let Some(wheelhouse) = &self.wheelhouse {
            run.variables.add_links(&wheelhouse.link.to_string_lossy());
            run.arguments.push("--no-index".into());
        } else {
            for index in indexes.extras()? {
                run.variables.hide_index(index);
            }
            if let Some(index) = indexes.chosen_default()? {
                run.variables
                    .add_index(&index, true, &self.workspace.store.client);
                if index.is_flat {
                    run.arguments.push("--no-index".into());
                }
            }
        }
        if self.installer.uv.is_none() {
            run.arguments.push("--ignore-requires-python".into());
            run.arguments.extend(
                self.plan
                    .selected
                    .lock
                    .pip_flags()
                    .into_iter()
                    .map(OsString::from),
            );
        }
        Ok(run)
    }

    fn variables(&self) -> Variables {
        Variables::of(
            &self.workspace.indexes.settings,
            self.workspace.store.client.offline,
        )
    }

    fn invocation(&self, variables: Variables, arguments: &[&str]) -> Invocation {
        let shown = if self.ui.is_quiet {
            Shown::OnFailure
        } else {
            Shown::Always
        };
        Invocation {
            arguments: arguments.iter().map(OsString::from).collect(),
            variables,
            shown,
        }
    }

    fn add_list(&self, run: &mut Invocation, flag: &str, name: &str, lines: &str) -> Result<()> {
        let path = self.venv.folder.join(name);
        std::fs::write(&path, lines).map_err(|cause| Error::io("write", &path, cause))?;
        run.arguments.extend([flag.into(), path.into()]);
        Ok(())
    }

    fn environment(&self) -> Result<Environment> {
        Environment::open(&self.venv.site_packages(), Vec::new())
    }

    fn journaled(&self, changes: &[Change], run: impl FnOnce() -> Result<bool>) -> Result<bool> {
        Journal::begin(self.venv, changes)?;
        let has_succeeded = run()?;
        if !has_succeeded {
            Journal::repair(&self.venv.folder)?;
        }
        Ok(has_succeeded)
    }

    fn ensure_pip(&self) -> Step {
        if self.installer.uv.is_some()
            || self.venv.site_packages().join("pip/__main__.py").is_file()
        {
            return Ok(());
        }
        let seeds = ["pip", "setuptools"]
            .into_iter()
            .filter_map(|name| pep::package_name(name).ok());
        let changes: Vec<Change> = seeds.map(|name| Change { name, module: None }).collect();
        let run = Invocation {
            shown: Shown::OnFailure,
            ..self.invocation(self.variables(), &["-m", "ensurepip", "--default-pip"])
        };
        if !self.journaled(&changes, || self.installer.python(&run))? {
            return Err(Failure::NoPip(self.venv.python.series()).into());
        }
        Ok(Journal::end(self.venv)?)
    }
}

impl Drop for Packages<'_> {
    fn drop(&mut self) {
        for name in [LIST, PINS, TOOLS] {
            // What stays is cleared by the next run.
            let _ = self.venv.cleared(name);
        }
    }
}

fn change(package: &LockedPackage) -> Change {
    Change {
        name: package.name.clone(),
        module: package.module.clone(),
    }
}

fn with_flags(run: &Invocation, flags: &[impl AsRef<str>]) -> Invocation {
    let mut run = run.clone();
    run.arguments
        .extend(flags.iter().map(|flag| flag.as_ref().into()));
    run
}

fn file_address(path: &Path) -> Result<Address> {
    url::Url::from_file_path(path)
        .map(Address::new)
        .map_err(|()| Error::io("use", path, "it is not an absolute path"))
}
