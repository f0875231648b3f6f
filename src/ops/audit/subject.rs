//! The file to audit, and the project around it.

use std::path::{Path, PathBuf};

use super::contents::Contents;
use super::list;
use super::uv::UvProject;
use crate::base::error::{Error, Result};
use crate::base::pep::{PackageName, Requirement, Specifier};
use crate::formats::foreign::uv::{Outdated, ProjectFile};
use crate::formats::foreign::{
    PdmLock, Pinned, PipfileLock, PixiLock, PoetryLock, Pylock, Selection,
};
use crate::formats::manifest::{Choice, Manifest, PYPROJECT};
use crate::model::target::Python;
use crate::ops::import::{self, Draft};
use crate::ops::{project, python};
use crate::report::audit::NextStep;
use crate::sources::{files, folder};

/// In the order in which a folder is searched.
pub const NAMES: [&str; 7] = [
    "uv.lock",
    "pylock.toml",
    "poetry.lock",
    "pdm.lock",
    "Pipfile.lock",
    "pixi.lock",
    "requirements.txt",
];

pub enum Kind {
    /// A project's or a script's.
    Uv(Box<UvProject>),
    Pylock(Pylock),
    Poetry(PoetryLock),
    Pdm(PdmLock),
    Pipenv(PipfileLock),
    Pixi(PixiLock),
    Requirements,
}

pub struct Subject {
    pub path: PathBuf,
    pub kind: Kind,
    /// The member of a workspace whose folder was named.
    pub member: Option<PackageName>,
    /// `[tool.stacklock]`
    pub settings: Manifest,
}

impl Subject {
    /// `path` is a file, or a folder to look in.
    pub fn find(path: &Path) -> Result<Self> {
        let mut member = None;
        let mut path = path.to_owned();
        if path == Path::new(".") {
            path = nearest_project();
        }
        if path.is_dir() {
            if let Some(up) =
                import::way_to_root(&path).filter(|up| path.join(up).join(NAMES[0]).is_file())
            {
                member = folder::name(&path);
                path = path_clean::clean(path.join(up));
            }
            path = first_in(&path)?;
        } else if files::has_extension(&path, "py") {
            path = lock_of_script(&path)?;
        }
        let path = path.strip_prefix(".").unwrap_or(&path).to_owned();
        let mut subject = Self {
            kind: open(&path)?,
            path,
            member,
            settings: Manifest::default(),
        };
        subject.settings = project::settings(subject.folder())?;
        Ok(subject)
    }

    /// Whether the project that one is in has any file that `find` looks for.
    pub fn is_at_hand() -> bool {
        first_in(&import::root_of(&nearest_project())).is_ok()
    }

    pub fn folder(&self) -> &Path {
        let parent = self.path.parent().filter(|folder| *folder != "");
        parent.unwrap_or(Path::new("."))
    }

    pub fn pyproject(&self) -> PathBuf {
        self.path.with_file_name(PYPROJECT)
    }

    pub fn constraints_file(&self) -> PathBuf {
        self.path.with_file_name("constraints.txt")
    }

    /// The file that constraints go into, and how the lock's own tool takes them up.
    pub fn place_for_constraints(&self) -> (PathBuf, NextStep) {
        let list = self.constraints_file();
        match &self.kind {
            Kind::Uv(project) => match &project.script {
                Some(script) => (script.path.clone(), NextStep::UvLockScript),
                None => (self.pyproject(), NextStep::UvLock),
            },
            Kind::Poetry(_) => (list, NextStep::Add("Poetry", "poetry add")),
            Kind::Pdm(_) => (list, NextStep::Add("PDM", "pdm add")),
            Kind::Pipenv(_) => (list, NextStep::Add("Pipenv", "pipenv install")),
            Kind::Pixi(_) => (list, NextStep::Add("pixi", "pixi add --pypi")),
            Kind::Pylock(_) | Kind::Requirements => (list, NextStep::Compile),
        }
    }

    pub fn uv(&self) -> Option<&UvProject> {
        match &self.kind {
            Kind::Uv(project) => Some(project),
            _ => None,
        }
    }

    pub fn is_list(&self) -> bool {
        matches!(self.kind, Kind::Requirements)
    }

    /// The Python that the file says it is for.
    pub fn python(&self, selection: &Selection) -> Result<Option<Python>> {
        Ok(match &self.kind {
            Kind::Pipenv(lock) => lock.python(),
            Kind::Pixi(lock) => lock.python(&self.path, selection)?,
            Kind::Requirements => import::python_in_header(&files::read_text(&self.path)?),
            Kind::Uv(_) | Kind::Pylock(_) | Kind::Poetry(_) | Kind::Pdm(_) => None,
        })
    }

    pub fn requires_python(&self) -> Specifier {
        let locked = match &self.kind {
            Kind::Uv(project) => project.lock.pythons(),
            Kind::Pylock(lock) => lock.pythons(),
            _ => None,
        };
        locked
            .cloned()
            .unwrap_or_else(|| python::requires_python(&self.pyproject()))
    }

    pub fn read(&self, selection: &Selection) -> Result<Contents> {
        let path = &self.path;
        let of_pins = |pins| Contents {
            pins,
            ..Contents::default()
        };
        let mut contents = match &self.kind {
            Kind::Uv(project) => project.read(path, selection)?,
            Kind::Pylock(lock) => of_pins(lock.pins(path, selection)?),
            Kind::Poetry(lock) => of_pins(lock.pins(path, selection)?),
            Kind::Pdm(lock) => of_pins(lock.pins(path, selection)?),
            Kind::Pipenv(lock) => of_pins(lock.pins(path, selection, import::expand_variables)?),
            Kind::Pixi(lock) => Contents {
                has_conda: true,
                ..of_pins(lock.pins(path, selection)?)
            },
            Kind::Requirements => list::read(path, selection)?,
        };
        if matches!(self.kind, Kind::Poetry(_) | Kind::Pdm(_)) && !selection.choice.only_groups {
            let unmet = self.unmet_requirement(&contents.pins, selection);
            contents.outdated = unmet.map(Outdated::Package);
        }
        if !self.is_list() {
            // The lock alone gives the verdict. A project file that cannot be read only makes a fix less informed.
            contents.manifest = self.project(selection).unwrap_or_default();
        }
        contents.manifest.waiver.clone_from(&self.settings.waiver);
        contents.manifest.imports = self.settings.imports.clone();
        Ok(contents)
    }

    fn project(&self, selection: &Selection) -> Result<Manifest> {
        let mut draft = Draft::new(selection.markers.clone());
        match self.uv().and_then(|project| project.script.as_ref()) {
            Some(script) => draft.add_script(script.block.clone(), self.folder())?,
            None => draft.add_file(&self.pyproject())?,
        }
        // The selection may name parts that only a member has.
        let mut parts = draft.manifest.parts();
        parts.retain(|part| selection.choice.takes(part, false));
        draft.finish(&Choice {
            parts,
            ..Choice::default()
        })?;
        Ok(draft.manifest)
    }

    fn unmet_requirement(&self, pins: &[Pinned], selection: &Selection) -> Option<PackageName> {
        let file: ProjectFile = files::read_toml(&self.pyproject()).ok()?;
        let meets = |pin: &Pinned, wanted: &Requirement| {
            pin.name == wanted.name
                && pin
                    .version
                    .as_ref()
                    .is_none_or(|it| wanted.specifier.contains(it))
        };
        let mut requirements = file.requirements(selection).into_iter();
        let unmet = requirements.find(|wanted| !pins.iter().any(|pin| meets(pin, wanted)))?;
        Some(unmet.name)
    }
}

/// This folder, unless it has nothing to audit and lies inside a project.
fn nearest_project() -> PathBuf {
    let mut way_up = PathBuf::from(".");
    for folder in files::real_path(Path::new(".")).ancestors() {
        let has_file = NAMES.iter().any(|name| folder.join(name).is_file());
        if folder.join(PYPROJECT).is_file() || has_file && way_up == Path::new(".") {
            return way_up;
        }
        way_up = path_clean::clean(way_up.join(".."));
    }
    PathBuf::from(".")
}

fn first_in(folder: &Path) -> Result<PathBuf> {
    let mut paths = NAMES.iter().map(|name| folder.join(name));
    paths.find(|file| file.is_file()).ok_or_else(|| {
        Error::input(format!(
            "there is no {} in {}",
            NAMES.join(", "),
            folder.display()
        ))
        .with_hint("name the file to audit; for a stack.lock, use `stacklock check`")
    })
}

fn lock_of_script(script: &Path) -> Result<PathBuf> {
    let lock = script.with_extension("py.lock");
    if lock.is_file() {
        return Ok(lock);
    }
    Err(
        Error::input(format!("{} has no lock", script.display())).with_hint(format!(
            "write one with `uv lock --script {}`",
            script.display()
        )),
    )
}

fn open(path: &Path) -> Result<Kind> {
    let in_file = |error: Error| error.context(path.display());
    let name = path.file_name().and_then(|name| name.to_str());
    Ok(match name.unwrap_or_default() {
        name if name == "uv.lock" || name.ends_with(".py.lock") => {
            Kind::Uv(Box::new(UvProject::open(path)?))
        }
        "poetry.lock" => Kind::Poetry(files::read_toml(path)?),
        "pdm.lock" => Kind::Pdm(files::read_toml(path)?),
        "Pipfile.lock" => {
            Kind::Pipenv(PipfileLock::parse(&files::read_text(path)?).map_err(in_file)?)
        }
        "pixi.lock" => Kind::Pixi(PixiLock::parse(&files::read_text(path)?).map_err(in_file)?),
        name if name.starts_with("pylock.") => Kind::Pylock(files::read_toml(path)?),
        name if name.ends_with(".toml")
            || name == "stack.lock"
            || import::is_conda_file(path)
            || import::is_setup_file(path) =>
        {
            return Err(Error::input(format!("{name} cannot be audited"))
                .with_hint(format!("name one of {}", NAMES.join(", "))));
        }
        _ => Kind::Requirements,
    })
}
