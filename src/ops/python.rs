//! The Python that uv would take for a project that names no target.

use std::path::{Path, PathBuf};

use super::import;
use crate::base::error::{Error, Result};
use crate::base::pep::Specifier;
use crate::formats::foreign::uv::ProjectFile;
use crate::formats::manifest::Choice;
use crate::model::target::{NoRequest, Python, PythonRequest};
use crate::sources::settings::{user_folder, variable};
use crate::sources::{files, host, interpreters};

/// All that has a say, the strongest first.
pub struct PythonChoice<'a> {
    /// By a flag, or by the file that is read.
    pub named: Option<Python>,
    /// Where `.python-version` and `.venv` are looked for.
    pub project: &'a Path,
    pub requires_python: Specifier,
    /// What the groups that will be installed ask for.
    pub of_groups: Specifier,
    /// The one that was locked for. It stays if it still fits, so that every machine finds the lock fresh.
    pub locked: Option<Python>,
}

impl PythonChoice<'_> {
    pub fn choose(&self) -> Result<Python> {
        let python = self.likeliest()?;
        if !python.is_among(&self.of_groups) {
            let limit = &self.of_groups;
            return Err(Error::input(format!(
                "a dependency group requires Python {limit}, and the project is to run on {python}"
            ))
            .with_hint("choose another Python, or leave the group out"));
        }
        Ok(python)
    }

    /// Whether nothing names a Python, so that any that `requires_python` allows would do.
    pub fn is_open(&self) -> Result<bool> {
        Ok(self.request()? == PythonRequest::default())
    }

    fn likeliest(&self) -> Result<Python> {
        let request = self.request()?;
        if let Some(exact) = request.exact() {
            return Ok(exact);
        }
        let allowed = self.requires_python.and(&self.of_groups);
        let fits = |python: Python| request.allows(python) && python.is_among(&allowed);
        let root = import::root_of(self.project);
        if let Some(python) = self
            .locked
            .filter(|it| fits(*it))
            .or_else(|| interpreters::find(&root, fits))
        {
            return Ok(python);
        }
        let here = host::python();
        let mut series = Vec::from_iter((6..=40).map(|minor| Python {
            minor,
            patch: None,
            free_threaded: request.free_threaded,
        }));
        // If none fits both, whoever compares the answer with `requires-python` says so.
        series.sort_by_key(|it| {
            (
                !fits(*it),
                !request.allows(*it),
                it.minor.abs_diff(here.minor),
            )
        });
        let nearest = series[0];
        let mut patches = (0..40).map(|patch| Python {
            patch: Some(patch),
            ..nearest
        });
        Ok(patches
            .find(|it| fits(*it))
            .filter(|it| it.patch != Some(0))
            .unwrap_or(nearest))
    }

    fn request(&self) -> Result<PythonRequest> {
        if let Some(named) = self.named {
            return Ok(named.into());
        }
        let (origin, written) = if let Some(written) = variable("UV_PYTHON") {
            ("UV_PYTHON".to_owned(), written)
        } else if let Some(path) = version_file(self.project) {
            let text = files::read_text(&path)?;
            let mut lines = text.lines().map(str::trim);
            let first = lines.find(|line| !line.is_empty() && !line.starts_with('#'));
            (
                path.display().to_string(),
                first.unwrap_or_default().to_owned(),
            )
        } else {
            return Ok(PythonRequest::default());
        };
        if written.contains('/') {
            let python = interpreters::at(&self.project.join(&written)).ok_or_else(|| {
                Error::input(format!(
                    "{origin} names {written}, and no Python was found there"
                ))
                .with_hint("name a version with --python")
            })?;
            return Ok(python.into());
        }
        match written.parse() {
            Ok(request) => Ok(request),
            // uv passes over it too.
            Err(NoRequest::Unknown) => Ok(PythonRequest::default()),
            Err(NoRequest::OtherImplementation) => Err(Error::input(format!(
                "{origin} asks for `{written}`, and stacklock knows only CPython"
            ))
            .with_hint("name a version with --python")),
        }
    }
}

/// The one in the workspace's folder, or else the user's own.
pub fn version_file(project: &Path) -> Option<PathBuf> {
    let project = path_clean::clean(std::path::absolute(project).ok()?);
    let folders = [import::root_of(&project)]
        .into_iter()
        .chain(user_folder().map(|it| it.join("uv")));
    let mut paths =
        folders.flat_map(|it| [".python-version", ".python-versions"].map(|name| it.join(name)));
    paths.find(|path| path.is_file())
}

/// That of a `pyproject.toml`. Whatever is wrong with the file is told where it is read in full.
pub fn requires_python(path: &Path) -> Specifier {
    let read = || {
        let file: toml::Value = files::read_toml(path).ok()?;
        file.get("project")?
            .get("requires-python")?
            .as_str()?
            .parse()
            .ok()
    };
    read().unwrap_or_default()
}

/// What the groups that are installed unasked allow.
pub fn requires_python_of_groups(root: &Path) -> Specifier {
    let file = files::read_toml::<ProjectFile>(&root.join("pyproject.toml"));
    file.map(|it| it.requires_python_for(&Choice::default()))
        .unwrap_or_default()
}

/// What every project of the workspace allows.
pub fn requires_python_of_workspace(root: &Path) -> Specifier {
    let folders = import::members(root).into_values().chain([PathBuf::new()]);
    let all =
        Vec::from_iter(folders.map(|it| requires_python(&root.join(it).join("pyproject.toml"))));
    Specifier::all(&all)
}
